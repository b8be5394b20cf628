"""`pyorch network`, and the commands that question a learned network."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import pyorch
from pyorch.cli.common import Codes, Common
from pyorch.cli.printing import summarise
from pyorch.networks.spec import Method, Missing, Which

graph = App(name="graph", help="Ask about the network of a run.", sort_key=5.5)


def network(
    table: Path,
    /,
    *,
    method: Method = "order",
    bootstrap: int = 200,
    threshold: float = 0.85,
    columns: str = "*",
    exclude: str = "",
    discrete: str = "",
    continuous: str = "",
    blacklist: list[str] | None = None,
    whitelist: list[str] | None = None,
    tier: list[str] | None = None,
    alpha: float = 0.05,
    tabu: int = 0,
    restarts: int | None = None,
    missing: Missing = "auto",
    missing_codes: Codes = "",
    report: Annotated[bool, Parameter(negative="--no-report")] = True,
    common: Common | None = None,
) -> int:
    """Learn a Bayesian network, and how stable each edge is.

    Args:
        table: A CSV or TSV file with one row a person.
        method: Search over orders, hill climbing, climbing within PC's edges, or PC-stable.
        bootstrap: How many resamples, or 0 for one fit.
        threshold: An edge is stable if it is in more than this share of them.
        columns: The variables, between commas. In quotes, a star matches any text.
        exclude: Columns to leave out.
        discrete: Columns of numbers that stand for categories.
        continuous: Columns to take as numbers, though they have only two values.
        blacklist: Arcs that may not be, in quotes as `a->b,c--d`, or a file of from and to.
        whitelist: Arcs that must be, likewise.
        tier: Variables between commas. Repeat it, earliest first. No arc points to an earlier one.
        alpha: The level of the tests of independence.
        tabu: How many moves hill climbing makes past an optimum.
        restarts: How often the search starts again near its best graph.
        missing: Use complete rows, or impute. By default, impute if over a tenth would be lost.
        missing_codes: Values that mean unknown in any column, such as -9, between commas.
        report: Whether to write the report.
    """
    common = common or Common()
    run = pyorch.network(
        table,
        method=method,
        bootstrap=bootstrap,
        threshold=threshold,
        columns=columns,
        exclude=exclude,
        discrete=discrete,
        continuous=continuous,
        blacklist=blacklist or (),
        whitelist=whitelist or (),
        tier=tier or (),
        alpha=alpha,
        tabu=tabu,
        restarts=restarts,
        missing=missing,
        missing_codes=missing_codes,
        report=report,
        **vars(common),
    )
    return summarise(run, common.quiet)


@graph.command
def blanket(run: str, node: str, /, *, which: Which = "stable") -> None:
    """Print a node's Markov blanket, one name a line."""
    for name in pyorch.load_network(run, which).markov_blanket(node):
        print(name)


@graph.command
def separated(
    run: str, first: str, second: str, /, *, given: str = "", which: Which = "stable"
) -> None:
    """Print yes if two nodes are d-separated, given others between commas, and otherwise no."""
    print("yes" if pyorch.load_network(run, which).d_separated(first, second, given) else "no")
    if which == "stable":
        print(
            "A dependence can run through edges that are not stable: try --which fit.",
            file=sys.stderr,
        )


@graph.command
def distance(run: str, other: str, /, *, which: Which = "stable") -> None:
    """Print how many pairs of nodes are joined differently in two runs."""
    print(pyorch.load_network(run, which).distance(pyorch.load_network(other, which)))


def simulate_network(
    run: str,
    /,
    *,
    out: Path,
    people: int = 1000,
    which: Which = "stable",
    seed: int = 1,
    overwrite: bool = False,
) -> None:
    """Write a table drawn from the network of a run.

    Args:
        run: A name under runs/, or a path.
        out: The CSV file to write.
        people: How many.
        which: The network of the stable edges, or the one fit to everyone.
        seed: The same seed gives the same table.
        overwrite: Replace the file if it exists.
    """
    from pyorch.runs.output import replacing
    from pyorch.tables.writer import write_csv

    with replacing(out, overwrite) as temporary:
        write_csv(pyorch.load_network(run, which).simulate(people, seed), temporary)
    print(f"Wrote {out}.")
