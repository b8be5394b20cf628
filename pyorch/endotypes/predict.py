"""Memberships and predicted outcomes for new people, from a finished fit."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pyorch.endotypes.added import read_added
from pyorch.endotypes.cohort import Cohort, load_tables
from pyorch.endotypes.fitted import Fitted, load_fitted
from pyorch.endotypes.membership import membership_table, memberships
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.outcome import Cells, read_cells
from pyorch.endotypes.stan_data import PREDICTIONS, REPLICATES
from pyorch.endotypes.study import DataFile
from pyorch.errors import InputError, counted, listed
from pyorch.options import check_options
from pyorch.parallel import Workers
from pyorch.runs.output import replacing
from pyorch.runs.run import Run
from pyorch.stan.build import build
from pyorch.stan.draws import Draws
from pyorch.tables.expression import is_missing
from pyorch.tables.table import Table
from pyorch.tables.writer import write_csv

Tables: TypeAlias = str | Path | pd.DataFrame | Sequence[str | Path]

_TYPICAL_DRAWS = 100
_REPLICATES_A_DRAW = 3
_FAR = 6  # SDs from the fitted cohort's mean, beyond which a value may be in other units


@threadpool_limits.wrap(limits=1)
def predict(
    run: str | Path | Run,
    table: Tables,
    out: str | Path | None = None,
    *,
    intervals: bool = False,
    seed: int = 1,
    jobs: int | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """Each new person's membership and predicted outcomes, with a row for each row of `table`.

    Args:
        run: A finished fit, by name or path, or a file that `export` wrote.
        table: The people, with their covariates and any of their outcomes. If the study joins
            several tables, either a list of them or one table that is already joined.
        out: Also write the result to this CSV file.
        intervals: Add a 95% prediction interval for each outcome. They come from simulation.
        seed: The seed of that simulation.
        jobs: Cores to use. By default, all that this process may use.
        overwrite: Replace `out` if it exists.
        quiet: Show no progress.
    """
    check_options(seed=seed, jobs=jobs)
    fitted, workers = load_fitted(run), Workers(jobs, seed, quiet)
    with ExitStack() as stack:
        inputs = [*_paths(run), *_paths(table)]
        target = stack.enter_context(replacing(Path(out), overwrite, inputs)) if out else None
        cohort, notes = _new_people(fitted, _read(fitted, table))
        _note_extremes(cohort, notes, workers)
        _tell(fitted, cohort, workers)
        program = build(fitted.source, workers)
        # Beside the output, since the system's temporary folder may be outside an enclave.
        scratch = tempfile.TemporaryDirectory(
            prefix=".pyorch-", dir=target.parent if target else None
        )
        mixture = Mixture(program, cohort, Path(stack.enter_context(scratch)), workers)
        with workers.progress.bar(f"Predicting for {counted(len(cohort), 'person', 'people')}"):
            result = _predictions(mixture, fitted.draws, intervals).assign(note=notes)
        if target:
            write_csv(result, target)
    return result


def _paths(given: Tables | Run) -> list[str | Path]:
    if isinstance(given, pd.DataFrame | Run):
        return []
    return [given] if isinstance(given, str | Path) else list(given)


def _read(fitted: Fitted, tables: Tables) -> Table:
    study = fitted.study
    names = [*fitted.gate.variables, *fitted.experts.variables, *study.outcomes]
    if isinstance(tables, pd.DataFrame):
        return load_tables(study.model_copy(update={"data": []}), Path(), tables, names)
    tables = _paths(tables)
    if len(tables) not in (1, len(study.data) or 1):
        raise InputError(
            f"Give one table, or as many as the study joined; there are {len(tables)}."
        )
    prefixes = [file.prefix for file in study.data] or [""]
    files = [
        DataFile(path=str(path), prefix=prefix)
        for path, prefix in zip(tables, prefixes, strict=False)
    ]
    return load_tables(study.model_copy(update={"data": files}), Path(), None, names)


def _new_people(fitted: Fitted, table: Table) -> tuple[Cohort, np.ndarray]:
    """The people on the fit's own scales, and for each a note of the covariates that they lack."""
    study = fitted.study
    if study.id and study.id not in table:
        study = study.model_copy(update={"id": None})
    ids = table.ids(study.id) if study.id else table.rows
    codes = study.missing_codes
    if isinstance(codes, dict):
        codes = {name: own for name, own in codes.items() if name in table}
    table = table.with_missing_codes(codes)

    for_gate, for_outcomes = fitted.gate.read(table), fitted.experts.read(table)
    z = fitted.gate.standardised(for_gate, len(table))
    x = fitted.experts.standardised(for_outcomes, len(table))
    outcomes, nothing = [], np.zeros(len(table))
    for scaling, columns in zip(fitted.outcomes, fitted.experts.uses, strict=True):
        spec, usable = study.outcomes[scaling.name], ~np.isnan(x[:, columns]).any(axis=1)
        cells = Cells(nothing + np.nan, nothing, nothing > 0)
        if scaling.name in table:
            cells = read_cells(scaling.name, spec, table[scaling.name], usable)
        outcomes.append(scaling.apply(cells, spec.rounded_to))

    variables = for_gate | for_outcomes
    notes = np.full(len(table), "", dtype=object)
    for person in np.flatnonzero(np.isnan(z).any(axis=1) | np.isnan(x).any(axis=1)):
        lacking = [name for name, v in variables.items() if is_missing(v[person : person + 1])[0]]
        notes[person] = f"no {', '.join(lacking)}"
    cohort = Cohort(
        study=study,
        classes=study.counts[0],
        table=table,
        reasons=np.where(np.isnan(z).any(axis=1), notes, ""),
        ids=ids,
        variables=variables,
        gate=fitted.gate,
        experts=fitted.experts,
        z=np.nan_to_num(z),
        x=np.nan_to_num(x),
        anchor=None,
        outcomes=outcomes,
        unusable=[],
        added=read_added(study.stan_data, table, fitted.added_levels),
    )
    return cohort, notes


def _note_extremes(cohort: Cohort, notes: np.ndarray, workers: Workers) -> None:
    """Add to `notes` in place."""
    standardised = {
        **dict(zip(cohort.gate.names, cohort.z.T, strict=True)),
        **dict(zip(cohort.experts.names, cohort.x.T, strict=True)),
        **{outcome.name: outcome.linear * (outcome.side == 0) for outcome in cohort.outcomes},
    }
    far = pd.DataFrame(standardised).abs() > _FAR
    people = np.flatnonzero(far.any(axis=1))
    if len(people):
        workers.progress.say(
            f"{counted(len(people), 'person is', 'people are')} far outside the fitted cohort in "
            f"{listed(far.columns[far.any()].tolist())}. Check the units. Their rows have a note."
        )
    for person, own in zip(people, far.to_numpy()[people], strict=True):
        extreme = f"extreme {', '.join(far.columns[own])}"
        notes[person] = "; ".join(filter(None, [notes[person], extreme]))


def _tell(fitted: Fitted, cohort: Cohort, workers: Workers) -> None:
    if not fitted.passed:
        workers.progress.say("This fit failed a check on its computation. Do not rely on it.")
    if absent := [o.name for o in cohort.outcomes if o.name not in cohort.table]:
        workers.progress.say(f"The table has no {listed(absent)}, so memberships do without.")
    if lacking := int((cohort.reasons != "").sum()):
        people = counted(lacking, "person lacks", "people lack")
        workers.progress.say(f"{people} a gate covariate. Their rows are empty, with a note.")


def _predictions(mixture: Mixture, draws: Draws, intervals: bool) -> pd.DataFrame:
    cohort, everyone = mixture.cohort, np.arange(len(mixture.cohort))
    membership = memberships(mixture, draws)[0]
    membership[cohort.reasons != ""] = np.nan
    typical = mixture.in_blocks(
        draws.thin(_TYPICAL_DRAWS), everyone, PREDICTIONS, lambda g: g["typical"].mean(axis=0)
    )
    parts = {"predicted": np.einsum("nk,knj->nj", membership, np.hstack(typical))}
    if intervals:
        repeated = draws.take(np.repeat(np.arange(len(draws)), _REPLICATES_A_DRAW))
        ends = mixture.in_blocks(
            repeated,
            everyone,
            REPLICATES,
            lambda g: np.quantile(g["replicate"], [0.025, 0.975], axis=0, method="inverted_cdf"),
        )
        parts["lower"], parts["upper"] = np.hstack(ends)

    result = membership_table(cohort.study.id or "row", cohort.ids, membership)
    lacking = np.isnan(cohort.experts.raw(cohort.variables, len(cohort)))
    columns = {}
    for j, outcome in enumerate(cohort.outcomes):
        unknown = (cohort.reasons != "") | lacking[:, cohort.experts.uses[j]].any(axis=1)
        for suffix, values in parts.items():
            columns[f"{outcome.name}_{suffix}"] = np.where(
                unknown, np.nan, outcome.to_user(values[:, j])
            )
    return pd.concat([result, pd.DataFrame(columns)], axis=1)
