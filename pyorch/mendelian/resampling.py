"""The bootstrap, which refits both stages, and the intervals that come from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pyorch.parallel import Workers

Counts = Callable[[int], np.ndarray]  # how often each person is drawn, in the resample of a number


class Estimator(Protocol):
    batch: int

    def curves(self, counts: np.ndarray, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        """A curve for each row of `counts`."""


@dataclass(frozen=True)
class Resampled:
    """An estimate, and its value in each resample along a first axis."""

    estimate: np.ndarray
    resamples: np.ndarray

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Resampled":
        """`function` works along the last axis."""
        return Resampled(function(self.estimate), function(self.resamples))

    def __sub__(self, other: "Resampled") -> "Resampled":
        return Resampled(self.estimate - other.estimate, self.resamples - other.resamples)

    def summary(self, level: float) -> dict[str, np.ndarray]:
        """With a percentile interval. Without resamples, there is only the estimate."""
        lower, upper = self.interval(level)
        se = self.resamples.std(axis=0, ddof=1) if len(self.resamples) else lower
        return {"estimate": self.estimate, "se": se, "lower": lower, "upper": upper}

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        if not len(self.resamples):
            return self.estimate * np.nan, self.estimate * np.nan
        ordered = np.sort(self.resamples, axis=0)
        rank = max(round((len(ordered) + 1) * (1 - level) / 2), 1)
        return ordered[rank - 1], ordered[-rank]

    def band(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """The intervals, widened until they hold `level` of the resampled curves whole."""
        lower, upper = self.interval(level)
        if not len(self.resamples):
            return lower, upper
        middle, reach = (lower + upper) / 2, (upper - lower) / 2
        worst = (np.abs(self.resamples - middle) / np.where(reach > 0, reach, np.inf)).max(axis=1)
        reach = reach * max(np.quantile(worst, level, method="weibull"), 1)
        return middle - reach, middle + reach


def bootstrap(
    estimator: Estimator,
    estimate: np.ndarray,
    counts: Counts,
    resamples: int,
    workers: Workers,
    stage: str,
    advance: Callable[[int], None],
) -> Resampled:
    def refit(numbers: range) -> np.ndarray:
        rngs = [workers.rng("refit", number) for number in numbers]
        return estimator.curves(np.array([counts(number) for number in numbers]), rngs)

    batches = workers.in_batches(stage, refit, resamples, estimator.batch, advance)
    return Resampled(estimate, np.vstack([np.empty((0, len(estimate))), *batches]))
