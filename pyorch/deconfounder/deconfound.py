"""`pyorch deconfound`: check the inputs, claim a run, and write it with its report."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from pyorch.deconfounder.spec import Family, Noise, Setting, Spec, parse_settings
from pyorch.options import check_options, column_list
from pyorch.runs.run import Run, name_from
from pyorch.stan.source import SHIPPED, find_model, read_source

if TYPE_CHECKING:
    import pandas as pd


def deconfound(
    table: "str | Path | pd.DataFrame",
    causes: str | Sequence[str],
    outcome: str,
    *,
    covariates: str = "1",
    max: float | None = None,
    family: Family | None = None,
    factors: int | None = None,
    noise: Noise = "separate",
    set: Setting | Sequence[Setting] = (),
    id: str | None = None,
    missing_codes: str | Sequence[str | float] = (),
    keep_outliers: bool = False,
    factor_model: str | Path = "ppca",
    outcome_model: str | Path = "beta_regression",
    name: str | None = None,
    seed: int = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
    quiet: bool = False,
) -> Run:
    """Estimate many causes' effects on an outcome by six methods, and write a run and its report.

    Args:
        table: A file or a DataFrame, with one row a person.
        causes: Their columns, as a list or between commas. A * matches any text.
        outcome: Its column.
        covariates: A formula for what to adjust for, such as "age + sex".
        max: The maximum of a score that starts at 0.
        family: By default, beta for a score or a proportion, binary for 0 and 1, or continuous.
        factors: How many. By default, held-out fit chooses.
        noise: Whether each cause has its own noise level in the factor model.
        set: Values to give some causes for everyone, as a mapping or "a=1,b=2", or a list of them.
        id: The column that names people. By default, their row numbers do.
        missing_codes: Values that mean unknown in any column, such as -9, between commas.
        keep_outliers: Fit people who have a gross outlier.
        factor_model: An edited copy of ppca_v1.stan.
        outcome_model: An edited copy of beta_regression_v1.stan.
        name: The run's name. By default, the table's.

    The other arguments are those of `fit`.
    """
    check_options(seed=seed, jobs=jobs)
    spec = Spec(
        causes=column_list(causes),
        outcome=outcome,
        covariates=covariates or "1",
        max=max,
        family=family,
        factors=factors,
        noise=noise,
        settings=parse_settings(set),
        id=id,
        missing_codes=column_list(missing_codes),
        keep_outliers=bool(keep_outliers),
    )
    paths = {"factor": find_model(factor_model), "outcome": find_model(outcome_model)}
    sources = {role: read_source(path) for role, path in paths.items()}

    # Imported in this order so that each kind of mistake is reported before heavier code loads.
    from pyorch.deconfounder.cohort import prepare
    from pyorch.parallel import Workers
    from pyorch.runs.draft import Draft, carry_out
    from pyorch.runs.timings import Timings, timed
    from pyorch.tables.reader import fingerprint, open_table

    timings: Timings = {}
    with timed(timings, "prepare"):
        cohort = prepare(open_table(table, [outcome, *spec.causes]), spec)
    identity = {
        "analysis": "deconfound",
        "spec": asdict(spec) | {"max": max and float(max), "factors": factors and int(factors)},
        "seed": int(seed),
        "inputs": [fingerprint(table)],
        "models": {
            role: {"file": s.name, "sha256": s.digest, "shipped": paths[role].parent == SHIPPED}
            for role, s in sources.items()
        },
    }
    workers = Workers(jobs, seed, quiet, scheduler)

    def stages(draft: Draft) -> Run:
        from pyorch.deconfounder.pipeline import run_stages

        return run_stages(draft, cohort, sources, workers, timings)

    name, writer = name or name_from(table, "deconfound"), _write_report if report else None
    return carry_out(name, identity, overwrite, workers, timings, stages, writer)


def _write_report(run: Run) -> None:
    from pyorch.deconfounder.report import write_report

    write_report(run)
