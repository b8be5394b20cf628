"""The outcome, on the scale that the Stan model takes."""

from dataclasses import dataclass, replace

import numpy as np

from pyorch.deconfounder.spec import Family, Spec
from pyorch.errors import InputError
from pyorch.tables.column import Column

FEWEST_EVENTS = 10
_LIMITS = (0.005, 0.05)  # of the maximum: how near to an end the censoring limit may lie


@dataclass(frozen=True)
class Outcome:
    """The user's value is centre + scale * y. `side` is -1 at the floor and 1 at the ceiling."""

    name: str
    family: Family
    y: np.ndarray
    side: np.ndarray
    centre: float
    scale: float

    @property
    def link_unit(self) -> float:
        """What turns a coefficient into one on the link scale in the user's units."""
        return self.scale if self.family == "continuous" else 1.0

    def take(self, people: np.ndarray) -> "Outcome":
        return replace(self, y=self.y[people], side=self.side[people])


def read_outcome(column: Column, spec: Spec) -> tuple[np.ndarray, Family, float]:
    """The values as given, their family, and their maximum."""
    values = column.responses()
    present, top = values[column.present], spec.max or 1.0
    distinct = np.unique(present)
    if len(distinct) < 2:
        raise InputError(f'{column.source}, column "{column.name}": the outcome does not vary.')
    family = spec.family or (
        "binary"
        if len(distinct) == 2 and (not spec.max or set(distinct) == {0, top})
        else "beta"
        if spec.max or (distinct[0] >= 0 and distinct[-1] <= 1)
        else "continuous"
    )
    if family == "continuous" and not spec.family:
        _check_not_coded(column, values)
    if family == "binary" and (other := column.present & ~np.isin(values, (0, top))).any():
        raise column.error(other, "neither 0 nor 1", ". Code a binary outcome as 1 and 0.")
    if family == "beta" and (outside := (values < 0) | (values > top)).any():
        raise column.error(
            outside,
            f"outside 0 to {top:g}",
            ". Give the score's maximum with --max, or list codes for unknown in --missing-codes.",
        )
    return values, family, top


def scaled_outcome(
    name: str, values: np.ndarray, family: Family, top: float, fitted: np.ndarray
) -> Outcome:
    """The scaling is learned from the people who are `fitted`."""
    own, side = values[fitted], np.zeros(len(values), int)
    if not np.ptp(own):
        raise InputError(f'"{name}" does not vary among the people with complete data.')
    if family == "continuous":
        return Outcome(name, family, (values - own.mean()) / own.std(), side, own.mean(), own.std())
    y = values / top
    if family == "binary" and min((own > 0).sum(), (own == 0).sum()) < FEWEST_EVENTS:
        raise InputError(f'"{name}" needs at least {FEWEST_EVENTS} people with each of its values.')
    if family == "beta":
        if not ((own > 0) & (own < top)).any():
            raise InputError(f'"{name}" is always 0 or its maximum. Use --family binary.')
        for end, distance in ((-1, y), (1, 1 - y)):
            if (distance == 0).any():
                # A score of 0 stands for all that would round to it.
                # Among values that run right up to the end, a hair's breadth would have leverage.
                inside = distance[distance > 0]
                least = min(_LIMITS[0], np.quantile(inside, 0.01))
                limit = np.clip(inside.min() / 2, least, _LIMITS[1])
                side[distance < limit] = end
                y = np.where(distance < limit, limit if end < 0 else 1 - limit, y)
    return Outcome(name, family, y, side, 0.0, top)


def _check_not_coded(column: Column, values: np.ndarray) -> None:
    """A code for unknown must not make a binary outcome or a proportion pass for continuous."""
    stray = (values < 0) | (values > 1)
    coded = len(np.unique(values[stray])) <= 3 and (np.abs(values[stray] - 0.5) >= 1.5).all()
    if coded and 0 < stray.sum() < 0.4 * column.present.sum():
        raise column.error(
            stray,
            "outside 0 to 1",
            ", where all the rest lie. If they mean unknown, list them in --missing-codes. If "
            "not, give --max or --family continuous.",
        )
