"""`pyorch network`, and the commands that question a learned network."""

import sys
from typing import Annotated

from cyclopts import App, Parameter

import pyorch
from pyorch.cli.common import (
    Bootstrap,
    Common,
    MissingCodes,
    OutCsv,
    OverwriteFile,
    RunName,
    Seed,
    Table,
)
from pyorch.cli.printing import summarise
from pyorch.networks.spec import Method, Missing, Which

WhichNetwork = Annotated[
    Which, Parameter(help="The network of the stable edges, or the one fit to everyone.")
]

graph = App(name="graph", help="Ask about the network of a run.", sort_key=5.5)


def network(
    table: Table,
    /,
    *,
    method: Method = "order",
    bootstrap: Bootstrap = 200,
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
    missing_codes: MissingCodes = "",
    common: Common | None = None,
) -> int:
    """Learn a Bayesian network, and how stable each edge is.

    Args:
        method: Search over orders, hill climbing, climbing within PC's edges, or PC-stable.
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
        **vars(common),
    )
    return summarise(run, common.quiet)


@graph.command
def blanket(run: RunName, node: str, /, *, which: WhichNetwork = "stable") -> None:
    """Print a node's Markov blanket, one name a line."""
    for name in pyorch.load_network(run, which).markov_blanket(node):
        print(name)


@graph.command
def separated(
    run: RunName, first: str, second: str, /, *, given: str = "", which: WhichNetwork = "stable"
) -> None:
    """Print yes if two nodes are d-separated, given others between commas, and otherwise no."""
    print("yes" if pyorch.load_network(run, which).d_separated(first, second, given) else "no")
    if which == "stable":
        print(
            "A dependence can run through edges that are not stable: try --which fit.",
            file=sys.stderr,
        )


@graph.command
def distance(run: RunName, other: RunName, /, *, which: WhichNetwork = "stable") -> None:
    """Print how many pairs of nodes are joined differently in two runs."""
    print(pyorch.load_network(run, which).distance(pyorch.load_network(other, which)))


def simulate_network(
    run: RunName,
    /,
    *,
    out: OutCsv,
    people: int = 1000,
    which: WhichNetwork = "stable",
    seed: Seed = 1,
    overwrite: OverwriteFile = False,
) -> None:
    """Write a table drawn from the network of a run.

    Args:
        people: How many.
    """
    from pyorch.runs.output import replacing
    from pyorch.tables.writer import write_csv

    with replacing(out, overwrite) as temporary:
        write_csv(pyorch.load_network(run, which).simulate(people, seed), temporary)
    print(f"Wrote {out}.")
