"""One outcome's cells as the model sees them: exact, censored, rounded or missing."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from pyorch.endotypes.study import LINKED, Family, Outcome
from pyorch.tables.column import Column


@dataclass(frozen=True)
class Cells:
    """A column as it was read. Arrays have one entry a person."""

    values: np.ndarray  # in the user's units: the value or its limit, or NaN
    side: np.ndarray  # 1: at most that; -1: at least that
    marked: np.ndarray  # whether the cell itself said so, as "<3" does

    @property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.values) & (self.side == 0)


@dataclass(frozen=True, kw_only=True)
class Scaling:
    """What a fit learns about an outcome, and applies unchanged to new people.

    `centre` and `scale` standardise the outcome, or the linear predictor if it has a link.
    """

    name: str
    family: Family
    centre: float
    scale: float
    sigma_floor: float = 0.0
    shape: float = 0.0  # Student-t: its degrees of freedom; beta: its precision when sigma is 1
    coarse: list[list[float]] = field(default_factory=list)  # rounded values, with their widths
    edges: list[list[float]] = field(default_factory=list)  # sides, with where their limits act

    @property
    def logged(self) -> bool:
        return self.family == "lognormal"

    @property
    def linked(self) -> bool:
        return self.family in LINKED

    def to_model(self, values: np.ndarray) -> np.ndarray:
        if self.linked:
            return values
        return ((np.log(values) if self.logged else values) - self.centre) / self.scale

    def to_user(self, y: np.ndarray) -> np.ndarray:
        if self.linked:
            return y
        values = y * self.scale + self.centre
        return np.exp(values) if self.logged else values

    def interval(self, values: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends, on the model's scale, of what rounds to each value."""
        low = values - widths / 2
        low = np.maximum(low, values / 1000) if self.logged else low
        return self.to_model(low), self.to_model(values + widths / 2)

    def apply(self, cells: Cells, rounded_to: float | None) -> "Measured":
        width_of = {pair[0]: pair[1] for pair in self.coarse}
        widths = cells.seen * np.array([rounded_to or width_of.get(v, 0.0) for v in cells.values])
        low, high = self.interval(cells.values, widths)
        y = (low + high) / 2
        for side, edge in self.edges:
            y[(cells.side == side) & ~cells.marked] = edge
        # Stan evaluates a missing cell before it drops it, so the cell must be in range.
        y = np.nan_to_num(y, nan=0.5 if self.family == "beta" else 0.0)
        half_width = np.nan_to_num(high - low) / 2
        return Measured(cells.values, cells.side, y, half_width, **self._learned())

    def _learned(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(Scaling)}


def load_scaling(described: dict[str, Any]) -> Scaling:
    """The inverse of `Measured.describe`."""
    names = [own.name for own in fields(Scaling)]
    return Scaling(**{name: described[name] for name in names if name in described})


@dataclass(frozen=True)
class Measured(Scaling):
    """Arrays have one entry a person. `y` and `half_width` are on the model's scale."""

    values: np.ndarray
    side: np.ndarray
    y: np.ndarray
    half_width: np.ndarray

    @cached_property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def exact(self) -> np.ndarray:
        return self.present & (self.side == 0) & (self.half_width == 0)

    @cached_property
    def log_jacobian(self) -> np.ndarray:
        """What makes each term a density in the user's units, or a probability if censored."""
        result = np.zeros(len(self.y))
        if self.linked:
            return result
        result[self.exact] = -np.log(self.scale * (self.values[self.exact] if self.logged else 1))
        rounded = self.half_width > 0
        middle, half = self.y[rounded], self.half_width[rounded]
        result[rounded] = -np.log(self.to_user(middle + half) - self.to_user(middle - half))
        return result

    @cached_property
    def linear(self) -> np.ndarray:
        """Roughly the outcome on the scale of X * beta, for least squares. It is 0 if missing."""
        if self.family == "bernoulli":
            mean = expit(self.centre)
            linear = np.clip((self.y - mean) / (mean * (1 - mean)), -4, 4)
        elif self.linked:
            on_link = logit(self.y) if self.family == "beta" else np.log(self.y + 0.5)
            linear = (on_link - self.centre) / self.scale
        else:
            linear = self.y
        return linear * self.present

    def limit(self, side: int) -> float | None:
        """The commonest limit on one side, in the user's units."""
        limits, counts = np.unique(self.values[self.side == side], return_counts=True)
        return float(limits[counts.argmax()]) if len(limits) else None

    def describe(self) -> dict[str, Any]:
        return self._learned() | {"lower_limit": self.limit(1), "upper_limit": self.limit(-1)}


def read_cells(name: str, spec: Outcome, column: Column, usable: np.ndarray) -> Cells:
    """Read an outcome for the people whose covariates make it `usable`."""
    if spec.family == "bernoulli":
        values, side = column.indicator(), np.zeros(len(usable))
    else:
        values, side = column.measurements()
    values, side = np.where(usable, values, np.nan), np.where(usable, side, 0.0)
    marked = side != 0
    for sign, limit in ((1, spec.lower_limit), (-1, spec.upper_limit)):
        if limit is not None:
            beyond = (sign * values <= sign * limit) & (side != -sign)
            values[beyond], side[beyond] = limit, sign

    if spec.family in LINKED and marked.any():
        raise column.error(marked, "censored", f", and a {spec.family} outcome cannot be.")
    domains = {
        "lognormal": (
            values > 0,
            "0 or negative",
            f'positive. If they mean "not detected", set lower_limit for {name}.',
        ),
        "bernoulli": (
            (values == 0) | (values == 1),
            "neither 0 nor 1",
            "coded 0 and 1, no and yes, or negative and positive. Recode them, or list them in "
            "missing_codes.",
        ),
        "poisson": (
            (values >= 0) & (values == values.round()),
            "negative or fractional",
            "a count. Correct them, or choose another family.",
        ),
        "beta": (
            (values > 0) & (values < 1),
            "not between 0 and 1",
            "strictly between them. Divide percentages by 100. For exact 0s or 1s, use family = "
            '"normal" with lower_limit = 0 and upper_limit = 1.',
        ),
    }
    if spec.family in domains:
        allowed, what, rule = domains[spec.family]
        if (wrong := usable & column.present & ~allowed).any():
            raise column.error(wrong, what, f", and a {spec.family} outcome must be {rule}")
    return Cells(values, side, marked)
