"""Arguments in, a short summary out."""

import os
import shlex
from pathlib import Path

from cyclopts import App, Parameter

import pyorch
from pyorch.cli.common import (
    Common,
    Engine,
    Jobs,
    OutCsv,
    OverwriteFile,
    OverwriteRun,
    Quiet,
    RunName,
    Seed,
    Table,
)
from pyorch.cli.deconfound import deconfound, simulate
from pyorch.cli.models import models
from pyorch.cli.mr import mr, simulate_mr
from pyorch.cli.network import graph, network, simulate_network
from pyorch.cli.printing import print_table, summarise
from pyorch.cli.score import score
from pyorch.options import FigureFormat

app = App(
    name="pyorch",
    help="Find disease endotypes with versioned, hand-editable Stan models.",
    help_epilogue="Exit status: 0 done; 2 bad input; 3 done, but the computation failed a check.",
    version=lambda: pyorch.__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)


@app.command(sort_key=1)
def demo(*, common: Common | None = None) -> int:
    """Simulate a diabetes cohort of 5,998 in demo/, score its genotypes, and fit it."""
    common = common or Common()
    return summarise(pyorch.demo(**vars(common)), common.quiet)


@app.command(sort_key=2)
def init(
    table: Table, /, *, out: Path = Path("study.toml"), overwrite: OverwriteFile = False
) -> None:
    """Write a commented study file from a table's columns.

    Args:
        out: Where to write the study file.
    """
    written = pyorch.init(table, out, overwrite=overwrite)
    print(f"Wrote {written}. Check its outcomes and formulas, then run: pyorch fit {written}")


@app.command(sort_key=3)
def fit(
    study: Path,
    /,
    *,
    model: str | None = None,
    quick: bool = False,
    stability: bool = False,
    engine: Engine | None = None,
    common: Common | None = None,
) -> int:
    """Find endotypes: search for modes, weigh and sample them, and write a report.

    Args:
        study: The study file.
        model: An edited copy of the Stan model, or the name of a shipped one.
        quick: Use importance sampling, and HMC only if that is unreliable.
        stability: Also refit with resampled people, without each outcome, and with other priors.
    """
    common = common or Common()
    options = vars(engine or Engine()) | vars(common)
    run = pyorch.fit(study, model=model, quick=quick, stability=stability, **options)
    return summarise(run, common.quiet)


@app.command(sort_key=4)
def predict(
    run: str,
    table: Path,
    /,
    *joined: Path,
    out: OutCsv,
    intervals: bool = False,
    seed: Seed = 1,
    jobs: Jobs = None,
    overwrite: OverwriteFile = False,
    quiet: Quiet = False,
) -> None:
    """Give new people their memberships and predicted outcomes, without refitting.

    Args:
        run: A name under runs/, a path, or a file from `pyorch export`.
        table: The people, with their covariates and any of their outcomes.
        joined: Further tables, if the study joins several.
        intervals: Add a 95% prediction interval for each outcome.
    """
    pyorch.predict(
        run,
        [table, *joined],
        out,
        intervals=intervals,
        seed=seed,
        jobs=jobs,
        overwrite=overwrite,
        quiet=quiet,
    )
    if not quiet:
        print(f"Wrote {out}")


@app.command(sort_key=5)
def export(
    run: RunName, /, *, out: Path, by_position: bool = False, overwrite: OverwriteFile = False
) -> None:
    """Write a fit's model for another centre, a score's weights for plink2, or a network.

    Args:
        out: The file to write, with no person in it. For a network: .graphml, .dot or .txt.
        by_position: For a score, name variants by their place and alleles, and not by id.
    """
    opened = pyorch.load_run(run)
    pyorch.export(opened, out, by_position=by_position, overwrite=overwrite)
    if opened.analysis == "network":
        print(f"Wrote {out}.")
        return
    command = ["pyorch", "predict", str(out), "TABLE", "--out", "FILE"]
    if opened.analysis == "score":
        from pyorch.scores.export import plink_command

        command = ["plink2", "--pfile", "COHORT", *plink_command(opened, out, by_position)]
    print(f"Wrote {out}. To use it: {shlex.join(command)}")


app.command(score, sort_key=5.1)
app.command(deconfound, sort_key=5.2)
app.command(mr, sort_key=5.3)
app.command(network, sort_key=5.4)
app.command(graph)
app.command(simulate)
simulate.command(simulate_network, name="network")
simulate.command(simulate_mr, name="mr")


@app.command(sort_key=6)
def compare(
    *runs: str, name: str | None = None, overwrite: OverwriteRun = False, quiet: Quiet = False
) -> int:
    """Set runs side by side: evidence, LOO, memberships, estimates and starts.

    Args:
        runs: Two or more names under runs/, or paths.
        name: The comparison's name. By default, the runs' names joined by +.
    """
    return summarise(pyorch.compare(*runs, name=name, overwrite=overwrite), quiet)


@app.command(sort_key=7)
def runs() -> None:
    """List the runs under runs/."""
    if found := pyorch.list_runs():
        print_table([record | {"created": (record["created"] or "")[:10]} for record in found])
    else:
        print("There are no runs in this folder. `pyorch demo` makes one.")


@app.command(sort_key=8)
def report(run: RunName, /, *, figures: FigureFormat = "svg") -> None:
    """Write a finished run's report again.

    Args:
        figures: Also save each figure in this format.
    """
    print(f"Report: {os.path.relpath(pyorch.report(run, figures=figures))}")


app.command(models)


@app.command(sort_key=10)
def sample(
    model: Path,
    /,
    *,
    data: Path | None = None,
    engine: Engine | None = None,
    common: Common | None = None,
) -> int:
    """Find, weigh and sample the modes of any Stan program.

    Args:
        model: The Stan file.
        data: Its data, as JSON in CmdStan's format.
    """
    common = common or Common()
    run = pyorch.sample(model, data, **vars(engine or Engine()), **vars(common))
    return summarise(run, common.quiet)


@app.command(sort_key=11)
def setup(*, jobs: Jobs = None, quiet: Quiet = False) -> None:
    """Install CmdStan and its compiler if they are missing, and compile the models."""
    home = pyorch.setup(jobs=jobs, quiet=quiet)
    if not quiet:
        print(f"Ready, with CmdStan at {home}")
