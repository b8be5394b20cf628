"""The columns and constants that a study's [stan_data] passes to an edited model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyorch.errors import InputError, suggestion
from pyorch.reporting.privacy import is_small
from pyorch.tables.column import Column, fold
from pyorch.tables.formula import folded
from pyorch.tables.table import Table

Levels = dict[str, list[str]]


@dataclass(frozen=True)
class AddedData:
    """A column of text arrives as whole numbers: 1 for the first of its `levels`, and so on."""

    constants: dict[str, Any]
    columns: dict[str, np.ndarray]
    levels: Levels

    @property
    def names(self) -> list[str]:
        return [*self.constants, *self.columns]

    @property
    def rare(self) -> list[str]:
        """The columns of categories in which some level has too few people to be shown."""
        return [n for n in self.levels if any(map(is_small, np.bincount(self.columns[n])))]

    def of(self, people: slice | np.ndarray) -> dict[str, Any]:
        return self.constants | {name: values[people] for name, values in self.columns.items()}

    def typical(self, rows: int) -> dict[str, np.ndarray]:
        """Each column at its mean, or at its commonest value if it holds whole numbers."""
        found = {}
        for name, values in self.columns.items():
            distinct, counts = np.unique(values, return_counts=True)
            whole = values.dtype.kind == "i"
            found[name] = np.full(rows, distinct[counts.argmax()] if whole else values.mean())
        return found


def read_added(given: dict[str, Any], people: Table, known: Levels | None = None) -> AddedData:
    """`known` holds the levels of a finished fit, if these are new people."""
    constants = {name: value for name, value in given.items() if not isinstance(value, str)}
    for name, value in constants.items():
        try:
            np.array(value)
        except ValueError:
            raise InputError(f"stan_data.{name}: its rows differ in length.") from None
    columns, levels = {}, {}
    for name in (name for name in given if name not in constants):
        column = people[given[name]]
        if not column.present.all():
            remedy = (
                f'Fill them in, or leave these people out: where = "not missing({column.name})".'
            )
            raise column.error(~column.present, "missing", f", and Stan needs them all. {remedy}")
        if column.is_numeric if known is None else name not in known:
            values = column.numbers()
            whole = (values == values.round()).all() and np.abs(values).max() < 2**31
            columns[name] = values.astype(int) if whole else values
        else:
            levels[name] = known[name] if known else sorted(set(column.categories()), key=fold)
            columns[name] = _codes(column, levels[name])
    return AddedData(constants, columns, levels)


def _codes(column: Column, levels: list[str]) -> np.ndarray:
    code, labels = (
        {fold(level): n for n, level in enumerate(levels, 1)},
        folded(column.categories()),
    )
    codes = np.array([code.get(label, 0) for label in labels])
    if not codes.all():
        hint = suggestion(labels[codes == 0][0], levels)
        raise column.error(codes == 0, "in a category that the fit never saw", f". {hint}")
    return codes
