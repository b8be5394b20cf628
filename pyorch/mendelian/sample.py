"""The arrays that every estimator takes, for one sample of people or two."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np


@dataclass(frozen=True)
class Sample:
    """A row for each person: first those with only an exposure, last those with only an outcome.

    So one sample, two, and two that overlap are all one case.
    """

    x: np.ndarray  # the exposure, NaN where it was not measured
    y: np.ndarray  # the outcome, likewise
    g: np.ndarray  # instruments
    f: np.ndarray  # the intercept, and then covariates
    binary: bool = False

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def first(self) -> slice:
        """The people of the first stage, who have an exposure."""
        return slice(0, int(np.isfinite(self.x).sum()))

    @cached_property
    def second(self) -> slice:
        """Those who have an outcome."""
        return slice(int(np.isnan(self.y).sum()), len(self))

    @property
    def is_one(self) -> bool:
        return self.first == self.second

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(self.x[rows], self.y[rows], self.g[rows], self.f[rows], self.binary)

    def resample(self, rng: np.random.Generator) -> np.ndarray:
        """How often each person is drawn. Each sample keeps its size, as does their overlap."""
        edges = [0, self.second.start, self.first.stop, len(self)]
        drawn = [rng.integers(a, b, b - a) for a, b in pairwise(edges) if b > a]
        return np.bincount(np.concatenate(drawn), minlength=len(self)).astype(float)
