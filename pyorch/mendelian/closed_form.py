"""The methods that need no training: two-stage least squares, the spline and a control function."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from pyorch.mendelian.algebra import least_squares, triangle, whitener
from pyorch.mendelian.index import FirstStage, Index, distinct_degrees, powers
from pyorch.mendelian.reduced import Reduced
from pyorch.mendelian.sample import Sample
from pyorch.mendelian.smoothing import Basis, penalties

# The prior SD of a covariate's effect on the slope, in SDs. It matters only for a rare category.
_MODIFICATION = 0.5
_CONTROL_DEGREES = [1, 2, 3, 4]


class ClosedForm:
    """h is a curve in the exposure, plus the covariates, plus their effects on its slope.

    `method` may also be "observational", for the same model fitted with no instruments.
    """

    batch = 10

    def __init__(self, method: str, sample: Sample, points: np.ndarray) -> None:
        x, y = sample.x[sample.first], sample.y[sample.second]
        self._method, self._points = method, points
        self._level, self._unit = y.mean(), y.std()
        self._sample = replace(sample, y=(sample.y - self._level) / self._unit)
        self._first_stage, self.basis = FirstStage(sample), Basis(x)
        self._penalties = penalties(self.basis.scores)
        self._terms = self.terms(x, sample.f[sample.first])
        self.index = self._first_stage.index(np.ones(len(sample)))
        self.degrees = distinct_degrees(sample, self.index)

    def terms(self, x: np.ndarray, f: np.ndarray) -> np.ndarray:
        line = self.basis.line(x)[:, None]
        return line if self._method == "2sls" else np.hstack([line * f, self.basis.bends(x)])

    def curves(self, counts: np.ndarray, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        return np.array(
            [
                self.curve() if (own == 1).all() else self._resampled(own, rng)
                for own, rng in zip(counts, rngs, strict=True)
            ]
        )

    def curve(self) -> np.ndarray:
        return self._averaged(*self._whole, np.ones(len(self._sample)))

    def fitted(self) -> np.ndarray:
        """h at each person's own exposure, but for the covariates' main effects."""
        return self._unit * self._terms @ self._whole[0]

    @cached_property
    def _whole(self) -> tuple[np.ndarray, float]:
        return self._fit(self.index, np.ones(len(self._sample)), None)

    def _resampled(self, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._averaged(*self._fit(self._first_stage.index(counts), counts, rng), counts)

    def _fit(
        self, index: Index, counts: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, float]:
        fit = {"2sls": self._line, "spline": self._spline}.get(self._method, self._regression)
        return fit(index, counts, rng)

    def _averaged(self, theta: np.ndarray, level: float, counts: np.ndarray) -> np.ndarray:
        sample = self._sample
        typical = np.average(sample.f[sample.second], axis=0, weights=counts[sample.second])
        curve = self._level + self._unit * (level + self.terms(self._points, typical) @ theta)
        return curve.clip(0, 1) if sample.binary and self._method != "2sls" else curve

    def _line(self, index: Index, counts: np.ndarray, _: object) -> tuple[np.ndarray, float]:
        reduced = Reduced(self._sample, index.fitted[:, None], self._terms, counts)
        theta = np.linalg.lstsq(reduced.exposure, reduced.outcome)[0]
        return theta, reduced.level(theta)

    def _spline(
        self, index: Index, counts: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, float]:
        z = instruments(self._sample, index, self.degrees)
        reduced = Reduced(self._sample, z, self._terms, counts)

        def fit(variance: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
            root = whitener(variance)
            return self._smoothed(root.T @ reduced.exposure, root.T @ reduced.outcome, rng)

        # A fit as if the noise were alike for all gives the residuals that weight the final one.
        theta = fit(reduced.variance(fit(reduced.second.inverse, None)), rng)
        return theta, reduced.level(theta)

    def _regression(
        self, index: Index, counts: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, float]:
        """On the exposure as it was observed. The first stage's residual stands for confounders."""
        sample, known = self._sample, self._sample.f
        if self._method == "control-function":
            known = np.hstack([known, powers(index.residual, _CONTROL_DEGREES)])
        columns = np.column_stack([self._terms, sample.y])
        left = columns - known @ least_squares(known, columns, counts)
        left = triangle(left * np.sqrt(counts)[:, None])
        left /= abs(left[-1, -1]) / np.sqrt(len(sample) - len(left))  # by the residual SD
        theta = self._smoothed(left[:, :-1], left[:, -1], rng)
        return theta, np.average(sample.y - self._terms @ theta, weights=counts)

    def _smoothed(
        self, design: np.ndarray, target: np.ndarray, rng: np.random.Generator | None
    ) -> np.ndarray:
        modifiers = self._sample.f.shape[1] - 1
        pull = np.eye(modifiers, design.shape[1], 1) / _MODIFICATION
        design, target = np.vstack([design, pull]), np.r_[target, np.zeros(modifiers)]
        return self._penalties.fit(design, target, rng)


def instruments(sample: Sample, index: Index, degrees: list[int]) -> np.ndarray:
    """Powers of the index, and its product with each covariate."""
    columns = powers(index.held_out, degrees)
    return np.hstack([columns, columns[:, :1] * sample.f[:, 1:]])
