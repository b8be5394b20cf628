"""Read the columns under [validate], which the model must never see."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyorch.endotypes.cohort import Cohort
from pyorch.errors import InputError
from pyorch.reporting.privacy import SMALLEST_COUNT
from pyorch.tables.column import Column
from pyorch.tables.design import check_identified, learn_design, read_variables
from pyorch.tables.formula import parse_formula

_MOST_LEVELS = 10
_FEWEST_PEOPLE = 20


@dataclass(frozen=True)
class Unseen:
    """Arrays have an entry for each of `people`, who have the column and its adjusters."""

    name: str
    people: np.ndarray
    values: np.ndarray
    binary: bool
    adjust: str
    adjusters: np.ndarray  # standardised, with no intercept


def read_unseen(cohort: Cohort) -> list[Unseen]:
    """A column of categories gives one entry for each level that enough people have."""
    study = cohort.study
    if not study.validation:
        return []
    people = cohort.table.take(cohort.reasons == "")
    added = [value for value in study.stan_data.values() if isinstance(value, str)]
    seen = [
        people[name]
        for name in (*study.outcomes, *cohort.variables, *added, *filter(None, [study.id]))
    ]
    found = []
    for name, spec in study.validation.items():
        column, formula = people[name], parse_formula(spec.adjust)
        place = f'{column.source}, column "{column.name}"'
        if any(column is other for other in (*seen, *(people[c] for c in formula.columns))):
            raise InputError(
                f"{place}: it is in the model or its own adjustment, so it cannot be under "
                "[validate]. Give it one of the two parts."
            )
        variables = read_variables([formula], people)
        design = learn_design([formula], variables, people)
        x = design.standardised(variables, len(people))
        rows = np.flatnonzero(column.present & ~np.isnan(x).any(axis=1))
        needed = max(_FEWEST_PEOPLE, 2 * (x.shape[1] + cohort.z.shape[1] + cohort.classes))
        if len(rows) < needed:
            raise InputError(
                f"{place}: {len(rows)} people have it and its adjusters, and {needed} are needed. "
                "Remove it from [validate]."
            )
        check_identified(x[rows], design.names, column.source, f"the people with {name}")
        own = [
            Unseen(
                label, rows, values, bool(np.isin(values, (0, 1)).all()), spec.adjust, x[rows, 1:]
            )
            for label, values in _readings(name, column.take(rows))
            if len(rows) - np.unique(values, return_counts=True)[1].max() >= SMALLEST_COUNT
        ]
        if not own:
            raise InputError(
                f"{place}: all but fewer than {SMALLEST_COUNT} people have the same value. Remove "
                "it from [validate]."
            )
        found += own
    return found


def _readings(name: str, column: Column) -> Iterator[tuple[str, np.ndarray]]:
    if np.isin(indicator := column.indicator(), (0, 1)).all():
        yield name, indicator
    elif column.is_numeric and len(np.unique(column.numbers())) > 2:
        yield name, column.numbers()
    else:
        labels = column.categories()
        levels = sorted(set(labels))
        if len(levels) > _MOST_LEVELS:
            raise InputError(
                f'{column.source}, column "{column.name}": it has {len(levels):,} categories, and '
                f"the limit under [validate] is {_MOST_LEVELS}. Group them, or convert to numbers."
            )
        for level in levels[1:] if len(levels) == 2 else levels:
            yield f"{name}[{level}]", 1.0 * (labels == level)
