"""Arguments in, a short summary out."""

import os
from dataclasses import dataclass
from pathlib import Path

from cyclopts import App, Parameter

import pyorch
from pyorch.options import DRAWS, FigureFormat, Method
from pyorch.runs.run import Run

app = App(
    name="pyorch",
    help="Find disease endotypes with versioned, hand-editable Stan models.",
    help_epilogue="Exit status: 0 done; 2 bad input; 3 done, but the computation failed a check.",
    version=lambda: pyorch.__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)


@Parameter(name="*")
@dataclass
class Common:
    name: str | None = None
    "The run's name, as in runs/NAME/ and reports/NAME.html."
    seed: int = 1
    "The same seed gives the same tables."
    jobs: int | None = None
    "Cores to use. By default, all."
    overwrite: bool = False
    "Replace a finished run of this name."
    quiet: bool = False
    "Print only errors and failed checks."


@app.command(sort_key=1)
def demo(*, common: Common | None = None) -> int:
    """Simulate a diabetes cohort of 5,998 in demo/, and fit it."""
    common = common or Common()
    common.name = common.name or "demo"
    return _summarise(pyorch.demo(**vars(common)), common.quiet)


@app.command(sort_key=2)
def init(table: Path, /, *, out: Path = Path("study.toml"), overwrite: bool = False) -> None:
    """Write a commented study file from a table's columns.

    Args:
        table: A CSV or TSV file with one row a person.
        out: Where to write the study file.
        overwrite: Replace it if it exists.
    """
    written = pyorch.init(table, out, overwrite=overwrite)
    print(f"Wrote {written}. Check its outcomes and formulas, then run: pyorch fit {written}")


@app.command(sort_key=3)
def fit(
    study: Path,
    /,
    *,
    method: Method = "laplace",
    starts: int | None = None,
    draws: int = DRAWS,
    model: Path | None = None,
    common: Common | None = None,
) -> int:
    """Find endotypes: search for modes, sample the best and write a report.

    Args:
        study: The study file.
        method: How each start approximates the posterior.
        starts: Make exactly this many. By default, 20 and then more until the best mode repeats.
        draws: Draws in each of the four chains, before any extension.
        model: An edited copy of the Stan model.
    """
    common = common or Common()
    run = pyorch.fit(study, method=method, starts=starts, draws=draws, model=model, **vars(common))
    return _summarise(run, common.quiet)


@app.command(sort_key=4)
def report(run: str, /, *, figures: FigureFormat = "svg") -> None:
    """Write a finished run's report again.

    Args:
        run: A name under runs/, or a path.
        figures: Also save each figure in this format.
    """
    print(f"Report: {os.path.relpath(pyorch.report(run, figures=figures))}")


@app.command(sort_key=5)
def setup(*, jobs: int | None = None, quiet: bool = False) -> None:
    """Install CmdStan and its compiler if they are missing, and compile the models.

    Args:
        jobs: Cores to use. By default, all.
        quiet: Print only errors.
    """
    home = pyorch.setup(jobs=jobs, quiet=quiet)
    if not quiet:
        print(f"Ready, with CmdStan at {home}")


def _summarise(run: Run, quiet: bool) -> int:
    if not quiet:
        shares = ", ".join(f"{share:.1%}" for share in run.results["shares"])
        print(f"\n{run.results['people']:,} people; class shares {shares}\n")
    for check in run.checks:
        if not quiet or check.status == "fail":
            print(f"  {check.status.upper()}  {check.name}: {check.message}")
    if not quiet:
        print(f"\nTables: {os.path.relpath(run.path)}\nReport: {os.path.relpath(run.report_path)}")
    return 0 if run.passed else 3
