"""Rows of Stan output, addressed by variable name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import stanio
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Draws:
    """A row a draw, a column a scalar, named as in Stan's CSV files. A point is one row."""

    columns: tuple[str, ...]
    values: np.ndarray

    @cached_property
    def variables(self) -> dict[str, stanio.Variable]:
        return stanio.parse_header(",".join(self.columns))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, name: str) -> np.ndarray:
        """One variable, shaped (draws, *its dimensions)."""
        return self.variables[name].extract_reshape(self.values)

    def only(self, names: Iterable[str]) -> "Draws":
        """Those of the variables that are here, in the order given."""
        kept = [
            c for name in names if name in self.variables for c in self.variables[name].columns()
        ]
        return Draws(tuple(self.columns[c] for c in kept), self.values[:, kept])

    def take(self, rows: Sequence[int] | slice | np.ndarray) -> "Draws":
        return Draws(self.columns, self.values[rows])

    def thin(self, most: int) -> "Draws":
        return self.take(np.linspace(0, len(self) - 1, min(most, len(self))).round().astype(int))

    def mean(self) -> "Draws":
        return Draws(self.columns, self.values.mean(axis=0, keepdims=True))

    def replace(self, arrays: dict[str, ArrayLike]) -> "Draws":
        values = self.values.copy()
        for name, array in arrays.items():
            flat = np.reshape(array, (len(self), -1), order="F")
            values[:, list(self.variables[name].columns())] = flat
        return Draws(self.columns, values)

    def point(self, row: int = 0) -> dict[str, Any]:
        """One row in the form that Stan takes as initial values."""
        return {name: v.extract_reshape(self.values[row]) for name, v in self.variables.items()}

    def write(self, path: Path) -> None:
        np.savetxt(path, self.values, "%.17g", ",", header=",".join(self.columns), comments="")


def stack(parts: Sequence[Draws]) -> Draws:
    return Draws(parts[0].columns, np.concatenate([part.values for part in parts]))


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Draws:
    """From variables shaped (draws, *their dimensions)."""
    columns = [
        ".".join([name, *(str(i + 1) for i in reversed(index))])
        for name, array in arrays.items()
        for index in np.ndindex(array.shape[:0:-1])
    ]
    flat = [array.reshape(len(array), -1, order="F") for array in arrays.values()]
    return Draws(tuple(columns), np.hstack(flat))


def read_draws(path: Path) -> Draws | None:
    """The rows of a Stan CSV file, or None if it has none."""
    if not path.exists():
        return None
    with path.open() as file:
        lines = [line for line in file if line.strip() and not line.startswith("#")]
    if len(lines) < 2:
        return None
    return Draws(tuple(lines[0].strip().split(",")), np.loadtxt(lines[1:], delimiter=",", ndmin=2))
