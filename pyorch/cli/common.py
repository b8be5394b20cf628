"""The options that commands share, each with its one type and wording."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pyorch.options import DRAWS, Method

Table = Annotated[Path, Parameter(help="A CSV or other table, with one row a person.")]
RunName = Annotated[str, Parameter(help="A name under runs/, or a path.")]
Covariates = Annotated[
    str, Parameter(help='A formula for what to adjust for, such as "age + sex".')
]
Id = Annotated[
    str | None, Parameter(help="The column that names people. By default, their row numbers do.")
]
MissingCodes = Annotated[
    str,
    Parameter(
        help="Values that mean unknown in any column, such as -9, between commas.",
        allow_leading_hyphen=True,
    ),
]
Bootstrap = Annotated[int, Parameter(help="How many resamples, or 0 for one fit alone.")]
Seed = Annotated[int, Parameter(help="The same seed gives the same tables.")]
Jobs = Annotated[int | None, Parameter(help="Cores to use. By default, all.")]
Quiet = Annotated[bool, Parameter(help="Print only errors and failed checks.")]
OutCsv = Annotated[Path, Parameter(help="The CSV file to write.")]
OverwriteFile = Annotated[bool, Parameter(help="Replace what it writes, if that exists.")]
OverwriteRun = Annotated[bool, Parameter(help="Replace a finished run of this name.")]


@Parameter(name="*")
@dataclass
class Common:
    name: str | None = None
    "The run's name, as in runs/NAME/ and reports/NAME.html."
    seed: Seed = 1
    jobs: Jobs = None
    scheduler: str | None = None
    "The address of a Dask scheduler, whose workers then do the heavy steps, --jobs at a time."
    report: Annotated[bool, Parameter(negative="--no-report")] = True
    "Write the report now, or leave it for `pyorch report`."
    overwrite: OverwriteRun = False
    quiet: Quiet = False


@Parameter(name="*")
@dataclass
class Engine:
    method: Method = "laplace"
    "How each start approximates the posterior."
    starts: int | None = None
    "Make exactly this many. By default, enough to repeat the best mode and fail to better it."
    draws: int = DRAWS
    "Draws in each of the four chains, before any extension."
