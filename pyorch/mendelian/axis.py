"""The exposures at which curves are evaluated. They are round, so none is a person's own value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyorch.mendelian.resampling import Resampled
from pyorch.tables.formula import round_step


@dataclass(frozen=True)
class Axis:
    grid: np.ndarray  # even, over at least the central 95%
    contrasts: np.ndarray  # a row for each: from, to

    @property
    def points(self) -> np.ndarray:
        return np.r_[self.grid, self.contrasts.ravel()]

    def along(self, curve: Resampled, within: np.ndarray | slice = slice(None)) -> Resampled:
        return curve.map(lambda values: values[..., : len(self.grid)][..., within])

    def ends(self, curve: Resampled) -> tuple[Resampled, Resampled]:
        """The curve at the start of each contrast, and at its end."""
        first = len(self.grid)
        return curve.map(lambda v: v[..., first::2]), curve.map(lambda v: v[..., first + 1 :: 2])

    def covering(self, x: np.ndarray) -> slice:
        """The part of the grid that these people's central 95% spans."""
        low, high = _central(x)
        first = int(np.clip(np.searchsorted(self.grid, low, "right") - 1, 0, len(self.grid) - 2))
        return slice(first, max(int(np.searchsorted(self.grid, high)) + 1, first + 2))

    def average_slope(self, curve: Resampled, x: np.ndarray) -> Resampled:
        """Over the people who are on the grid."""
        people = np.histogram(x, self.grid)[0]
        weights = people / people.sum() / np.diff(self.grid)
        return self.along(curve).map(lambda values: np.diff(values) @ weights)


def exposure_axis(x: np.ndarray, contrasts: Sequence[tuple[float, float]]) -> Axis:
    """By default, the contrasts are between the quartiles."""
    low, high = _central(x)
    step = round_step((high - low) / 60)

    def tidy(steps: np.ndarray) -> np.ndarray:
        return np.array([float(f"{step * count:.12g}") for count in steps]) + 0.0

    grid = tidy(np.arange(np.floor(low / step), np.ceil(high / step) + 1))
    if not contrasts:
        quartiles = np.unique(tidy(np.round(np.quantile(x, [0.25, 0.5, 0.75]) / step)))
        a, *middle, b = quartiles if len(quartiles) > 1 else grid[[0, -1]]
        contrasts = [(a, b), *((a, m) for m in middle), *((m, b) for m in middle)]
    return Axis(grid, np.array(contrasts, float))


def _central(x: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(x, [0.025, 0.975])
    return (low, high) if low < high else (x.min(), x.max())
