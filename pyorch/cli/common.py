"""The options of every analysis."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

Codes = Annotated[str, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*")
@dataclass
class Common:
    name: str | None = None
    "The run's name, as in runs/NAME/ and reports/NAME.html."
    seed: int = 1
    "The same seed gives the same tables."
    jobs: int | None = None
    "Cores to use. By default, all. With a scheduler, how many steps run at once."
    scheduler: str | None = None
    "The address of a Dask scheduler, whose workers then do the heavy steps."
    overwrite: bool = False
    "Replace a finished run of this name."
    quiet: bool = False
    "Print only errors and failed checks."
