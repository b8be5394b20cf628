"""`pyorch network`: check the inputs, claim a run, and write it with its report."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyorch.networks.spec import Method, Missing, Spec
from pyorch.options import check_options, column_list
from pyorch.runs.run import Run, name_from

if TYPE_CHECKING:
    import pandas as pd

Columns = str | Sequence[str]


def network(
    table: "str | Path | pd.DataFrame",
    *,
    method: Method = "order",
    bootstrap: int = 200,
    threshold: float = 0.85,
    columns: Columns = "*",
    exclude: Columns = (),
    discrete: Columns = (),
    continuous: Columns = (),
    blacklist: Any = (),
    whitelist: Any = (),
    tier: Sequence[Columns] = (),
    alpha: float = 0.05,
    tabu: int = 0,
    restarts: int | None = None,
    missing: Missing = "auto",
    missing_codes: str | Sequence[str | float] = (),
    name: str | None = None,
    seed: int = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
    quiet: bool = False,
) -> Run:
    """Learn a Bayesian network and its stable edges, and write a run and its report.

    Args:
        table: A file or a DataFrame, with one row a person.
        method: Search over orders, hill climbing, climbing within PC's edges, or PC-stable.
        bootstrap: How many resamples, or 0 for one fit alone.
        threshold: An edge is stable if it is in more than this share of them.
        columns: The variables, as a list or between commas. A * matches any text.
        exclude: Columns to leave out.
        discrete: Columns of numbers that stand for categories.
        continuous: Columns to take as numbers, though they have only two values.
        blacklist: Arcs that may not be, as "a->b,c--d", as pairs, or as a table of from and to.
        whitelist: Arcs that must be, likewise.
        tier: Groups of variables, earliest first. No arc points to an earlier one.
        alpha: The level of the tests of independence.
        tabu: How many moves hill climbing makes past an optimum.
        restarts: How often the search starts again near its best graph.
        missing: Use complete rows, or impute. By default, impute if over a tenth would be lost.
        missing_codes: Values that mean unknown in any column, such as -9, between commas.
        name: The run's name. By default, the table's.

    The other arguments are those of `fit`.
    """
    check_options(seed=seed, jobs=jobs)
    spec = Spec(
        columns=column_list(columns),
        exclude=column_list(exclude),
        discrete=column_list(discrete),
        continuous=column_list(continuous),
        tiers=[column_list(one) for one in ([tier] if isinstance(tier, str) else tier)],
        method=method,
        bootstrap=bootstrap,
        threshold=threshold,
        alpha=alpha,
        tabu=tabu,
        restarts=restarts,
        missing=missing,
        missing_codes=column_list(missing_codes),
    )

    # Imported in this order so that each kind of mistake is reported before heavier code loads.
    from pyorch.networks.cohort import prepare
    from pyorch.networks.lists import constraints, parse_arcs
    from pyorch.parallel import Workers
    from pyorch.runs.draft import Draft, carry_out
    from pyorch.runs.timings import Timings, timed
    from pyorch.tables.reader import fingerprint, open_table

    black, white = parse_arcs(blacklist, "--blacklist"), parse_arcs(whitelist, "--whitelist")
    spec = replace(spec, blacklist=black, whitelist=white)
    timings: Timings = {}
    with timed(timings, "prepare"):
        variables = prepare(open_table(table, [*spec.columns, *spec.exclude]), spec)
        known = constraints(variables, spec)
    identity = {
        "analysis": "network",
        "spec": asdict(spec),
        "seed": int(seed),
        "inputs": [fingerprint(table)],
    }
    workers = Workers(jobs, seed, quiet, scheduler)

    def stages(draft: Draft) -> Run:
        from pyorch.networks.knowledge import Knowledge
        from pyorch.networks.pipeline import run_stages

        return run_stages(draft, variables, Knowledge(*known), spec, workers, timings)

    name, writer = name or name_from(table, "network"), _write_report if report else None
    return carry_out(name, identity, overwrite, workers, timings, stages, writer)


def _write_report(run: Run) -> None:
    from pyorch.networks.report import write_report

    write_report(run)
