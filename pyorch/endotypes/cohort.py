"""From a study and its tables to the people, designs and outcomes that are fitted."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from pyorch.endotypes.added import AddedData, read_added
from pyorch.endotypes.outcome import Measured
from pyorch.endotypes.scaling import measure
from pyorch.endotypes.study import Study
from pyorch.errors import InputError, listed, suggestion
from pyorch.tables.column import fold
from pyorch.tables.design import Design, check_identified, learn_design, read_variables
from pyorch.tables.expression import Expression, is_missing, is_text
from pyorch.tables.formula import Formula, parse_formula
from pyorch.tables.reader import from_frame, read_table
from pyorch.tables.table import Table, left_join

MOST_PEOPLE = 1_000_000
MOST_PARAMETERS = 2_000


@dataclass(frozen=True)
class Cohort:
    """Arrays have one entry for each person included, in the table's order."""

    study: Study
    classes: int  # the study's largest number, until it is replaced by the one being fitted
    table: Table  # everyone, left out or not
    reasons: np.ndarray  # for each row of `table`, why it was left out, or ""
    ids: np.ndarray
    variables: dict[str, np.ndarray]  # the columns that the formulas read
    gate: Design
    experts: Design  # one formula an outcome
    z: np.ndarray
    x: np.ndarray  # 0 where a covariate is missing; the outcomes that use it are then missing too
    anchor: int | None  # its column of z
    outcomes: list[Measured]
    unusable: list[int]  # for each outcome, the values lost to a missing covariate
    added: AddedData

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def informed(self) -> np.ndarray:
        """Whether each person has any outcome."""
        return np.any([outcome.present for outcome in self.outcomes], axis=0)

    @property
    def blocks(self) -> list[slice]:
        """Each outcome's rows of the model's `beta`."""
        ends = np.cumsum([0, *map(len, self.experts.uses)])
        return [slice(start, end) for start, end in pairwise(ends)]

    @cached_property
    def continuous(self) -> list[str]:
        """The covariates that take enough values to have a curve drawn against them."""
        return [
            name
            for name, values in self.variables.items()
            if not is_text(values) and len(np.unique(values[~np.isnan(values)])) > 5
        ]


def prepare(study: Study, folder: Path, frame: pd.DataFrame | None = None) -> Cohort:
    """Read and check everything. `frame` takes the place of the study's first table."""
    gate = parse_formula(study.gate)
    experts = [
        parse_formula(study.covariates if spec.covariates is None else spec.covariates)
        for spec in study.outcomes.values()
    ]
    where = Expression(study.where) if study.where else None
    names = list(dict.fromkeys(name for formula in (gate, *experts) for name in formula.columns))

    table = load_tables(study, folder, frame, [*names, *study.outcomes])
    ids = table.ids(study.id) if study.id else table.rows
    table = table.with_missing_codes(study.missing_codes)
    _check_roles(study, table, gate, experts)
    reasons = _reasons(table, where, gate, study.id)
    people = table.take(reasons == "")
    if not len(people):
        raise InputError(f"{table.source}: everyone is left out ({listed(sorted(set(reasons)))}).")

    variables = read_variables([gate, *experts], people)
    gate_design = learn_design([gate], variables, people)
    design = learn_design(experts, variables, people)
    z = gate_design.standardised(variables, len(people))
    x = design.standardised(variables, len(people))

    outcomes, unusable = [], []
    for (name, spec), columns in zip(study.outcomes.items(), design.uses, strict=True):
        usable = ~np.isnan(x[:, columns]).any(axis=1)
        _check_enough(study, people, name, int((people[name].present & usable).sum()), len(columns))
        outcome = measure(name, spec, people[name], usable)
        among = f"the {outcome.present.sum():,} people with {name}"
        labels = [design.names[column] for column in columns]
        check_identified(x[outcome.present][:, columns], labels, table.source, among)
        outcomes.append(outcome)
        unusable.append(int((people[name].present & ~usable).sum()))

    informed = np.any([outcome.present for outcome in outcomes], axis=0)
    _check_size(study, table.source, z, design, informed, outcomes)
    among = f"the {informed.sum():,} people with an outcome"
    check_identified(z[informed], gate_design.names, table.source, among)
    cohort = Cohort(
        study=study,
        classes=max(study.counts),
        table=table,
        reasons=reasons,
        ids=ids[reasons == ""],
        variables=variables,
        gate=gate_design,
        experts=design,
        z=z,
        x=np.nan_to_num(x),
        anchor=_anchor_column(study, gate_design),
        outcomes=outcomes,
        unusable=unusable,
        added=read_added(study.stan_data, people),
    )
    if study.plot_against and study.plot_against not in cohort.continuous:
        hint = suggestion(study.plot_against, cohort.continuous) if cohort.continuous else ""
        raise InputError(
            f'plot_against: "{study.plot_against}" is not a continuous covariate. {hint}'.strip()
        )
    return cohort


def load_tables(study: Study, folder: Path, frame: pd.DataFrame | None, names: list[str]) -> Table:
    def read(path: str) -> Table:
        return read_table(folder / path, [*names, study.id or ""], study.decimal)

    if frame is not None and not isinstance(frame, pd.DataFrame):
        raise InputError('data must be a DataFrame. A file goes in the study: data = "cohort.csv".')
    if frame is None and not study.data:
        raise InputError('The study names no table. Add a line such as data = "cohort.csv".')
    table = read(study.data[0].path) if frame is None else from_frame(frame)
    if len(table) > MOST_PEOPLE:
        raise InputError(f"{table.source} has {len(table):,} rows; the limit is {MOST_PEOPLE:,}.")
    for file in study.data[1:]:
        table = left_join(table, read(file.path), study.id or "", file.prefix)
    return table


def _check_roles(study: Study, table: Table, gate: Formula, experts: list[Formula]) -> None:
    """Find every column, and refuse one that has two parts to play."""
    outcomes = [table[name].name for name in study.outcomes]
    covariates = [table[name].name for formula in (gate, *experts) for name in formula.columns]
    id_name = table[study.id].name if study.id else None
    if study.id and re.fullmatch(r"p_\d+", study.id):
        raise InputError(
            f'id: "{study.id}" would clash with a column of membership.csv. Rename it.'
        )
    for name in dict.fromkeys([*outcomes, *covariates]):
        if name == id_name:
            reason = "it is the id, so it cannot be in the model"
        elif outcomes.count(name) > 1:
            reason = "it is under [outcomes] twice"
        elif name in outcomes and name in covariates:
            reason = "it is both an outcome and a covariate. Give it one of the two parts"
        else:
            continue
        raise InputError(f'{table.source}, column "{name}": {reason}.')


def _reasons(
    table: Table, where: Expression | None, gate: Formula, id_name: str | None
) -> np.ndarray:
    reasons = np.full(len(table), "", dtype=object)
    if where:
        if not where.columns:
            raise InputError(f'where: "{where.text}" uses no column.')
        variables = {}
        for name in where.columns:
            column = table[name]
            is_id = id_name is not None and column is table[id_name]
            variables[name] = column.cells if is_id else column.values()
        kept = where.as_condition(variables, "where:")
        reasons[kept == 0] = "did not meet the inclusion rule"
        reasons[np.isnan(kept)] = "lacked a value that the inclusion rule needs"
    for factor in gate.factors:
        eligible = np.flatnonzero(reasons == "")
        variables = read_variables([Formula(gate.text, [[factor]])], table.take(eligible))
        undefined = is_missing(factor.expression(variables))
        for name, values in reversed(variables.items()):
            reasons[eligible[undefined & is_missing(values)]] = f"had no {name}"
    return reasons


def _check_enough(study: Study, people: Table, name: str, values: int, columns: int) -> None:
    parameters = max(study.counts) * (columns + 1)
    if values < 2 * parameters:
        raise InputError(
            f'{people[name].source}, column "{name}": {values:,} people have it and its '
            f"covariates, too few for its {parameters} parameters ({2 * parameters} are needed). "
            "Use fewer classes or covariates, or remove the outcome."
        )


def _check_size(
    study: Study,
    source: str,
    z: np.ndarray,
    design: Design,
    informed: np.ndarray,
    outcomes: list[Measured],
) -> None:
    each = sum(map(len, design.uses)) + len(outcomes)
    parameters = max(study.counts) * each + (max(study.counts) - 1) * z.shape[1]
    if parameters > MOST_PARAMETERS:
        raise InputError(
            f"The model has {parameters:,} parameters, and the limit is {MOST_PARAMETERS:,}. "
            "Use fewer classes, outcomes or covariates."
        )
    if informed.sum() <= max(parameters, z.shape[1]):
        raise InputError(
            f"{source}: {informed.sum():,} people have an outcome, too few for {parameters} "
            "parameters. Use fewer classes, outcomes or covariates."
        )


def _anchor_column(study: Study, gate: Design) -> int | None:
    if study.anchor is None:
        return None

    def plain(name: str) -> str:
        return fold(name).replace("`", "").replace(" ", "")

    wanted = plain(study.anchor)
    found = [
        column
        for column, name in enumerate(gate.names)
        if column and (plain(name) == wanted or plain(name).rpartition("[")[0] == wanted)
    ]
    if len(found) != 1:
        hint = suggestion(study.anchor, gate.names[1:]) if gate.names[1:] else "The gate is empty."
        raise InputError(
            f'anchor: "{study.anchor}" must be a term of the gate with a single effect, so not a '
            f"spline or a category of three or more levels. {hint}"
        )
    return found[0]
