"""One outcome's cells as the model sees them: exact, censored, rounded or missing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from pyorch.endotypes.study import Outcome
from pyorch.endotypes.ties import Ties, find_ties
from pyorch.errors import InputError
from pyorch.tables.column import Column

# A rounded value wider than this many SDs gets the probability of its interval. A narrower one
# is treated as exact, which is faster, and is then kept from a spike by the floor on sigma.
COARSE = 0.15
_HIGHEST_FLOOR = 0.3


@dataclass(frozen=True)
class Measured:
    """Arrays have one entry a person. Those on the model's scale are 0 where missing."""

    name: str
    logged: bool
    values: np.ndarray  # in the user's units: the value or its limit, or NaN
    side: np.ndarray  # 1: at most that; -1: at least that
    centre: float
    scale: float
    y: np.ndarray
    half_width: np.ndarray
    sigma_floor: float

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @property
    def exact(self) -> np.ndarray:
        return self.present & (self.side == 0) & (self.half_width == 0)

    @property
    def log_jacobian(self) -> np.ndarray:
        """What makes each term a density in the user's units, or a probability if censored."""
        result = np.zeros(len(self.y))
        result[self.exact] = -np.log(self.scale * (self.values[self.exact] if self.logged else 1))
        rounded = self.half_width > 0
        middle, half = self.y[rounded], self.half_width[rounded]
        result[rounded] = -np.log(self.to_user(middle + half) - self.to_user(middle - half))
        return result

    def to_model(self, values: np.ndarray) -> np.ndarray:
        return ((np.log(values) if self.logged else values) - self.centre) / self.scale

    def to_user(self, y: np.ndarray) -> np.ndarray:
        values = y * self.scale + self.centre
        return np.exp(values) if self.logged else values

    def limit(self, side: int) -> float | None:
        """The commonest limit on one side, in the user's units."""
        limits, counts = np.unique(self.values[self.side == side], return_counts=True)
        return float(limits[counts.argmax()]) if len(limits) else None

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "family": "lognormal" if self.logged else "normal",
            "centre": self.centre,
            "scale": self.scale,
            "sigma_floor": self.sigma_floor,
            "lower_limit": self.limit(1),
            "upper_limit": self.limit(-1),
        }


def measure(name: str, spec: Outcome, column: Column, usable: np.ndarray) -> Measured:
    """Read an outcome for the people whose covariates make it `usable`."""
    values, side = column.measurements()
    values, side = np.where(usable, values, np.nan), np.where(usable, side, 0.0)
    marked = side != 0
    for sign, limit in ((1, spec.lower_limit), (-1, spec.upper_limit)):
        if limit is not None:
            beyond = (sign * values <= sign * limit) & (side != -sign)
            values[beyond], side[beyond] = limit, sign

    logged = spec.family == "lognormal"
    if logged and (values <= 0).any():
        raise column.error(
            values <= 0,
            "0 or negative",
            ', and a lognormal outcome must be positive. If they mean "not detected", set '
            f"lower_limit for {name}.",
        )
    seen = ~np.isnan(values) & (side == 0)
    if len(np.unique(values[seen])) < 3:
        raise InputError(
            f'{column.source}, column "{column.name}": the people included have '
            f"{len(np.unique(values[seen]))} distinct uncensored values, and a {spec.family} "
            "outcome needs at least 3. Check its limits, or remove it from [outcomes]."
        )
    widths = np.zeros(len(values))
    if spec.rounded_to:  # every value then gets its interval, and no pile can make a spike
        widths[seen], heap_spacing = spec.rounded_to, 0.0
    else:
        ties = _explained_ties(name, column, values, seen, logged)
        widths[seen], heap_spacing = ties.widths, ties.heap_spacing

    transform = np.log if logged else np.asarray
    centre, scale = _centre_and_scale(transform(values), side)
    low, high = values - widths / 2, values + widths / 2
    if logged:
        low = np.maximum(low, values / 1000)
    low, high = (transform(low) - centre) / scale, (transform(high) - centre) / scale
    coarse = ((high - low) * scale > COARSE * np.nanstd(transform(values))) | (
        seen & (spec.rounded_to is not None)
    )
    y = np.where(coarse, (low + high) / 2, (transform(values) - centre) / scale)

    # On a coarse grid, a value recorded at the limit stands for all that rounds to it.
    for sign, edge in ((1, low), (-1, high)):
        first = np.flatnonzero(seen)[np.argmin(sign * values[seen])]
        adjacent = sign * (values[first] - values) <= 1.001 * widths[first]
        if coarse[first]:
            y[(side == sign) & ~marked & adjacent] = edge[first]

    # With sigma at least half the grid's step, a normal density gives the grid's points
    # probabilities that add to at most 1.015, so a spike gains nothing.
    floor = float(np.max((high - low)[seen & ~coarse], initial=0.0)) / 2
    # A heap's interval overlaps its neighbours', and a narrow class could feed on the overlap.
    floor = max(floor, min(heap_spacing / scale / 4, _HIGHEST_FLOOR))
    half_width = np.where(coarse, (high - low) / 2, 0.0)
    return Measured(name, logged, values, side, centre, scale, np.nan_to_num(y), half_width, floor)


def _centre_and_scale(values: np.ndarray, side: np.ndarray) -> tuple[float, float]:
    """The mean and SD that the priors are set against.

    Values counted at their limits would understate the SD, and make the priors far too tight. So
    a censored outcome gets the line through its uncensored values on a normal probability plot.
    """
    side, values = side[~np.isnan(values)], values[~np.isnan(values)]
    if side.any():
        order = np.lexsort([-side, values])
        scores, seen = ndtri((np.arange(len(values)) + 0.5) / len(values)), side[order] == 0
        slope, intercept = np.polyfit(scores[seen], values[order][seen], 1)
        if slope > values.std():
            return float(intercept), float(slope)
    return float(values.mean()), float(values.std())


def _explained_ties(
    name: str, column: Column, values: np.ndarray, seen: np.ndarray, logged: bool
) -> Ties:
    """Refuses piles that rounding cannot explain."""
    ties = find_ties(values[seen], logged)
    for piled, value, end, key in (
        (ties.at_lowest, values[seen].min(), "lowest", "lower_limit"),
        (ties.at_highest, values[seen].max(), "highest", "upper_limit"),
    ):
        if piled:
            raise column.error(
                seen & (values == value),
                f"exactly {value:.10g}, the {end} value",
                f", far more than near it. If that is a limit of measurement, set {key} = "
                f'{value:.10g} for {name}. If it means "unknown", list it in missing_codes.',
            )
    if ties.unexplained is not None:
        raise column.error(
            seen & (values == ties.unexplained),
            f"exactly {ties.unexplained:.10g}",
            ", far more than rounding explains. If that value was filled in for unknown ones, "
            f"list it in missing_codes. If values were rounded, set rounded_to for {name}.",
        )
    return ties
