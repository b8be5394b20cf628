"""`pyorch mr`: check the inputs, claim a run, and write it with its report."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from pyorch.mendelian.spec import Contrast, Method, Spec, parse_contrasts
from pyorch.options import check_options, column_list
from pyorch.runs.run import RUNS, Run, load_run, name_from

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | Path | pd.DataFrame"


def mr(
    table: Source,
    exposure: str,
    outcome: str,
    instruments: str | Sequence[str],
    *,
    covariates: str = "1",
    method: Method = "spline",
    bootstrap: int = 200,
    level: float = 0.9,
    contrast: Contrast | Sequence[Contrast] = (),
    by: str | Sequence[str] = (),
    subgroup: str | Sequence[str] = (),
    negative_controls: str | Sequence[str] = (),
    outcome_table: "Source | None" = None,
    join: "Source | Run | Sequence[Source | Run]" = (),
    id: str | None = None,
    missing_codes: str | Sequence[str | float] = (),
    name: str | None = None,
    seed: int = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
    quiet: bool = False,
) -> Run:
    """Estimate an exposure's causal curve from genetic instruments, and write a run and its report.

    Args:
        table: A file or a DataFrame, with one row a person.
        exposure: Its column.
        outcome: Its column, of numbers or of 0 and 1.
        instruments: Their columns, as a list or between commas. A * matches any text.
        covariates: A formula for what to adjust for, such as "age + sex".
        method: How the curve is fitted. The last three need the neural extra.
        bootstrap: How many resamples, or 0 for one fit alone.
        level: That of the intervals and the band.
        contrast: Two exposures, from and to, as a pair or "25:30", or a list of them. By default,
            the quartiles.
        by: Columns whose categories, or thirds, are subgroups.
        subgroup: A condition such as "age >= 60", or a list of them. Each is set against the rest.
        negative_controls: Columns that the exposure cannot affect, such as age and sex.
        outcome_table: A second sample, which has the outcome, the instruments and the covariates.
        join: A further table, a run of `score`, or a list of them, to join by `id`.
        id: The column that names people. By default, their row numbers do.
        missing_codes: Values that mean unknown in any column, such as -9, between commas.
        name: The run's name. By default, the table's.

    The other arguments are those of `fit`.
    """
    check_options(seed=seed, jobs=jobs)
    spec = Spec(
        exposure=exposure,
        outcome=outcome,
        instruments=column_list(instruments),
        covariates=covariates or "1",
        method=method,
        bootstrap=bootstrap,
        level=level,
        contrasts=parse_contrasts(contrast),
        by=column_list(by),
        subgroups=[subgroup] if isinstance(subgroup, str) else list(subgroup),
        negative_controls=column_list(negative_controls),
        id=id,
        missing_codes=column_list(missing_codes),
    )
    further = [_scores(one) for one in (join if isinstance(join, list | tuple) else [join])]

    # Imported in this order so that each kind of mistake is reported before heavier code loads.
    from pyorch.mendelian.cohort import prepare
    from pyorch.parallel import Workers
    from pyorch.runs.draft import Draft, carry_out
    from pyorch.runs.timings import Timings, timed
    from pyorch.tables.reader import fingerprint, open_table

    timings: Timings = {}
    expected = [exposure, outcome, *spec.instruments, *([id] if id else [])]
    with timed(timings, "prepare"):
        cohort = prepare(
            open_table(table, expected),
            None if outcome_table is None else open_table(outcome_table, expected),
            [open_table(one, expected) for one in further],
            spec,
        )
    identity = {
        "analysis": "mr",
        "spec": asdict(spec) | {"bootstrap": int(bootstrap), "level": float(level)},
        "seed": int(seed),
        "inputs": [
            {"role": role, **fingerprint(one)}
            for role, one in [("table", table), ("outcome_table", outcome_table)]
            + [("join", one) for one in further]
            if one is not None
        ],
    }
    workers = Workers(jobs, seed, quiet, scheduler)

    def stages(draft: Draft) -> Run:
        from pyorch.mendelian.pipeline import run_stages

        return run_stages(draft, cohort, workers, timings)

    name, writer = name or name_from(table, "mr"), _write_report if report else None
    return carry_out(name, identity, overwrite, workers, timings, stages, writer)


def _write_report(run: Run) -> None:
    from pyorch.mendelian.report import write_report

    write_report(run)


def _scores(source: "Source | Run") -> Source:
    """A run, its name or its folder stands for its scores."""
    named = isinstance(source, str | os.PathLike) and any(
        (folder / source / "run.json").is_file() for folder in (Path(), RUNS)
    )
    if isinstance(source, Run) or (named and not Path(source).is_file()):
        return load_run(source, "score").table_path("scores")
    return source
