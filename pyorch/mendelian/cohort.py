"""From tables to the sample of each analysis: everyone, each subgroup and each negative control."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pyorch.errors import InputError, listed
from pyorch.mendelian.people import People, gather
from pyorch.mendelian.sample import Sample
from pyorch.mendelian.screening import Screened, screen
from pyorch.mendelian.spec import MOST_LISTED, Spec
from pyorch.mendelian.subgroups import Subgroup, subgroups
from pyorch.tables.column import fold
from pyorch.tables.design import Design, check_identified, learn_design, read_variables
from pyorch.tables.expression import Expression
from pyorch.tables.formula import Formula, parse_formula
from pyorch.tables.table import Table


@dataclass(frozen=True)
class Control:
    name: str  # with the level that counts as 1, if it has two categories
    rows: np.ndarray
    y: np.ndarray
    f: np.ndarray  # without the terms that use the control itself


@dataclass(frozen=True)
class Cohort:
    spec: Spec
    exposure: str
    outcome: str
    covariates: list[str]
    terms: list[str]  # their columns
    sample: Sample
    instruments: list[str]  # those that are used
    dropped: dict[str, str]  # the others, each with its reason
    subgroups: dict[str, Subgroup]
    controls: list[Control]
    left_out: pd.DataFrame

    def observed(self) -> Sample | None:
        """The people with both measurements, if they can be analysed."""
        if self.sample.is_one:
            return self.sample
        both = screen(self.sample.take(~np.isnan(self.sample.x + self.sample.y)), self.instruments)
        return None if both.problem else both.sample

    def subgroup(self, name: str) -> Screened:
        return screen(self.sample.take(self.subgroups[name].members), self.instruments)

    def control(self, control: Control) -> Screened:
        sample = self.sample.take(control.rows)
        y = np.where(np.isnan(sample.y), np.nan, control.y)
        changed = replace(sample, y=y, f=control.f, binary=_is_binary(y))
        return screen(changed, self.instruments)


def prepare(first: Table, second: Table | None, joins: Sequence[Table], spec: Spec) -> Cohort:
    formula, rules = parse_formula(spec.covariates), [Expression(text) for text in spec.subgroups]
    others = [*formula.columns, *spec.by, *(name for rule in rules for name in rule.columns)]
    people = gather(first, second, joins, spec, others)
    if len(people.controls) > MOST_LISTED:
        raise InputError(f"Name at most {MOST_LISTED} negative controls.")
    table = people.table
    x, y = table[people.exposure].numbers(), table[people.outcome].numbers()

    reasons = _reasons(people, formula, x, y, two_tables=second is not None)
    rows = np.flatnonzero(reasons == "")
    rows = rows[np.argsort(np.isnan(x[rows]).astype(int) - np.isnan(y[rows]), kind="stable")]
    lost = pd.Series(reasons[reasons != ""]).value_counts().head(3)
    losses = "".join(f" {count:,} had {reason}." for reason, count in lost.items())
    if not len(rows):
        raise InputError(f"{table.source}: nobody has complete data.{losses}")
    table = table.take(rows)
    design, f = _covariates(formula, table)
    g = np.column_stack([table[name].stored for name in people.instruments])
    screened = screen(Sample(x[rows], y[rows], g, f, _is_binary(y[rows])), people.instruments)
    if screened.problem:
        dropped = [f"{name} is {why}" for name, why in screened.dropped.items()]
        raise InputError(
            f"{table.source}: {screened.problem}.{losses}"
            + f" Of the instruments, {listed(dropped)}." * bool(dropped)
        )
    sample = screened.sample
    for part, whose in ((sample.first, people.exposure), (sample.second, people.outcome)):
        among = f"the {len(f[part]):,} people with {whose}"
        check_identified(f[part], design.names, table.source, among, "--covariates")
    if spec.method == "control-function" and not sample.is_one:
        raise InputError(
            "control-function needs the exposure and the outcome of each person, so it cannot use "
            "two samples. Use --method spline."
        )
    low, high = np.nanmin(sample.x), np.nanmax(sample.x)
    for start, end in spec.contrasts:
        if not (low <= start <= high and low <= end <= high):
            raise InputError(
                f"--contrast {start:g}:{end:g} goes outside the values of {people.exposure}, "
                f"which run from {low:.4g} to {high:.4g}."
            )
    left_out = {"id" if spec.id else "row": people.ids, "table": people.sources, "reason": reasons}
    return Cohort(
        spec=spec,
        exposure=people.exposure,
        outcome=people.outcome,
        covariates=design.variables,
        terms=design.names[1:],
        sample=sample,
        instruments=screened.instruments,
        dropped=screened.dropped,
        subgroups=subgroups(table, spec.by, rules),
        controls=[_control(table, name, formula, sample) for name in people.controls],
        left_out=pd.DataFrame(left_out)[reasons != ""],
    )


def _is_binary(y: np.ndarray) -> bool:
    return bool(np.isin(y[~np.isnan(y)], (0, 1)).all())


def _reasons(
    people: People, formula: Formula, x: np.ndarray, y: np.ndarray, two_tables: bool
) -> np.ndarray:
    """Why each person is left out. With two tables, either measurement is enough."""
    table, reasons = people.table, np.full(len(x), "", dtype=object)
    for name in reversed([*formula.columns, *people.instruments]):
        if table[name].present.any() or name not in people.instruments:
            reasons[~table[name].present] = f"no {table[name].name}"
    if two_tables:
        reasons[np.isnan(x) & np.isnan(y)] = f"neither {people.exposure} nor {people.outcome}"
    else:
        reasons[np.isnan(y)] = f"no {people.outcome}"
        reasons[np.isnan(x)] = f"no {people.exposure}"
    return reasons


def _covariates(formula: Formula, table: Table) -> tuple[Design, np.ndarray]:
    variables = read_variables([formula], table)
    design = learn_design([formula], variables, table)
    f = design.standardised(variables, len(table))
    f[:, 0] = 1
    return design, f


def _control(table: Table, name: str, formula: Formula, sample: Sample) -> Control:
    column = table[name]
    if column.is_numeric:
        y = column.numbers()
    else:
        labels = column.categories()
        if len(levels := sorted(set(labels) - {""})) != 2:
            raise InputError(
                f'{column.source}, column "{name}": a negative control must hold numbers or two '
                f"categories, and this has {len(levels)}."
            )
        y = np.where(labels == "", np.nan, labels == levels[1])
        name = f"{name} = {levels[1]}"
    terms = [
        term
        for term in formula.terms
        if not any(fold(c) == fold(column.name) for f in term for c in f.expression.columns)
    ]
    rows = np.isnan(sample.y) | ~np.isnan(y)
    return Control(name, rows, y[rows], _covariates(Formula(formula.text, terms), table)[1][rows])
