"""The methods that need no training: least squares, the spline and a control function."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from pyorch.mendelian.algebra import triangle, whitener
from pyorch.mendelian.index import FirstStage, Index, distinct_degrees, powers
from pyorch.mendelian.reduced import Reduced
from pyorch.mendelian.sample import Sample
from pyorch.mendelian.smoothing import Basis, penalties

# The prior SD of a covariate's effect on the curve, in SDs. It matters only for a rare category.
_MODIFICATION = 0.5
_CONTROL_DEGREES = [1, 2, 3, 4]
_LOGISTIC_SD, _MOST_STEPS = 1.8, 30

Rng = np.random.Generator | None  # given for a resample, and not for the estimate


@dataclass(frozen=True)
class Fit:
    theta: np.ndarray  # of the terms
    curve: np.ndarray


class ClosedForm:
    """h is a curve in the exposure, plus the covariates, plus their effects on its slope and bend.

    `method` may also be "observational", for the same model fitted with no instruments.
    """

    batch = 10

    def __init__(
        self, method: str, sample: Sample, points: np.ndarray, like: "ClosedForm | None" = None
    ) -> None:
        """`like` is another fit to the same sample, whose first stage is then used again."""
        x, y = sample.x[sample.first], sample.y[sample.second]
        self._method, self._points = method, points
        self._level, self._unit = y.mean(), y.std()
        self._sample = replace(sample, y=(sample.y - self._level) / self._unit)
        self._first_stage: FirstStage = like._first_stage if like else FirstStage(sample)
        self.basis = Basis(x)
        self._penalties = penalties(self.basis)
        self._terms = self._terms_at(x, sample.f[sample.first])
        self.index = self._first_stage.index(np.ones(len(sample)))
        self.degrees = distinct_degrees(sample, self.index)

    def curve(self) -> np.ndarray:
        return self._whole.curve

    def curves(self, counts: np.ndarray, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        fits = [
            self._whole if (own == 1).all() else self._fit(self._first_stage.index(own), own, rng)
            for own, rng in zip(counts, rngs, strict=True)
        ]
        return np.array([fit.curve for fit in fits])

    def fitted(self) -> np.ndarray:
        """The spline's h at each person's own exposure, but for the covariates' main effects."""
        return self._unit * self._terms @ self._whole.theta

    @cached_property
    def _whole(self) -> Fit:
        return self._fit(self.index, np.ones(len(self._sample)), None)

    def _fit(self, index: Index, counts: np.ndarray, rng: Rng) -> Fit:
        if self._method == "2sls":
            reduced = Reduced(self._sample, index.fitted[:, None], self._terms, counts)
            theta = np.linalg.lstsq(reduced.exposure, reduced.outcome)[0]
            return self._averaged(theta, reduced.level(theta), counts)
        if self._method == "spline":
            return self._spline(index, counts, rng)
        known = self._sample.f
        if self._method == "control-function":  # the residual stands for the confounders
            known = np.hstack([known, powers(index.residual, _CONTROL_DEGREES)])
        return (self._logistic if self._sample.binary else self._regression)(known, counts, rng)

    def _spline(self, index: Index, counts: np.ndarray, rng: Rng) -> Fit:
        z = instruments(self._sample, index, self.degrees, 2)
        reduced = Reduced(self._sample, z, self._terms, counts)

        def fit(variance: np.ndarray, rng: Rng) -> np.ndarray:
            root = whitener(variance)
            return self._smoothed(root.T @ reduced.exposure, root.T @ reduced.outcome, rng)

        # A fit as if the noise were alike for all gives the residuals that weight the final one.
        theta = fit(reduced.variance(fit(reduced.second.inverse, None)), rng)
        found = self._averaged(theta, reduced.level(theta), counts)
        return replace(found, curve=found.curve.clip(0, 1)) if self._sample.binary else found

    def _regression(self, known: np.ndarray, counts: np.ndarray, rng: Rng) -> Fit:
        y = self._sample.y
        rows = triangle(np.column_stack([known, self._terms, y]) * np.sqrt(counts)[:, None])
        left = rows[:, -1] - rows[:, :-1] @ np.linalg.lstsq(rows[:, :-1], rows[:, -1], 1e-9)[0]
        rows /= np.linalg.norm(left) / np.sqrt(len(y) - len(rows))
        theta = self._smoothed(rows[:, :-1], rows[:, -1], rng)[known.shape[1] :]
        return self._averaged(theta, np.average(y - self._terms @ theta, weights=counts), counts)

    def _logistic(self, known: np.ndarray, counts: np.ndarray, rng: Rng) -> Fit:
        """Log odds add, by reweighted least squares, and then the risks are averaged."""
        drawn = counts > 0
        counts, y, f = counts[drawn], self._sample.y[drawn] > 0, self._sample.f[drawn]
        design = _LOGISTIC_SD * np.hstack([known, self._terms])[drawn]

        def misfit(fitted: np.ndarray) -> float:
            return counts @ np.logaddexp(0, np.where(y, -1, 1) * (design @ fitted))

        fitted = np.eye(design.shape[1])[0] * logit(self._level) / _LOGISTIC_SD
        for _ in range(_MOST_STEPS):
            odds, before = design @ fitted, misfit(fitted)
            variance = np.maximum(expit(odds) * expit(-odds), 1e-8)
            working = np.column_stack([design, odds + (y - expit(odds)) / variance])
            rows = triangle(working * np.sqrt(counts * variance)[:, None])
            aim = self._smoothed(rows[:, :-1], rows[:, -1], None)
            step = aim - fitted
            while misfit(fitted + step) > before + 0.5:  # with few cases, a whole step overshoots
                step /= 2
            fitted = fitted + step
            if abs(misfit(fitted) - before) < 1e-3:
                break
        fitted = _LOGISTIC_SD * (fitted + self._smoothed(rows[:, :-1], rows[:, -1], rng) - aim)
        others, theta = np.split(fitted, [known.shape[1]])
        # The terms are linear in the covariates, so these rows give them for anyone.
        offset, unit = known[drawn] @ others, np.eye(f.shape[1])
        at_centre, *shifted = (
            self._terms_at(self._points, np.maximum(unit[0], row)) @ theta for row in unit
        )
        effects = np.array([at_centre, *(each - at_centre for each in shifted)])
        curve = [np.average(expit(offset + f @ effect), weights=counts) for effect in effects.T]
        return Fit(theta, np.array(curve))

    def _smoothed(self, design: np.ndarray, target: np.ndarray, rng: Rng) -> np.ndarray:
        """The last columns of `design` are the terms, and any before them have no penalty."""
        modifiers, before = 2 * self._sample.f.shape[1] - 2, design.shape[1] - self._terms.shape[1]
        pull = np.eye(modifiers, design.shape[1], before + 1) / _MODIFICATION
        design, target = np.vstack([design, pull]), np.r_[target, np.zeros(modifiers)]
        return self._penalties.fit(design, target, rng)

    def _averaged(self, theta: np.ndarray, level: float, counts: np.ndarray) -> Fit:
        second = self._sample.second
        typical = np.average(self._sample.f[second], axis=0, weights=counts[second])
        curve = level + self._terms_at(self._points, typical) @ theta
        return Fit(theta, self._level + self._unit * curve)

    def _terms_at(self, x: np.ndarray, f: np.ndarray) -> np.ndarray:
        line = self.basis.line(x)[:, None]
        if self._method == "2sls":
            return line
        bends = self.basis.bends(x)
        steady = (bends @ self.basis.scores)[:, None]
        return np.hstack([line * f, steady * f[..., 1:], bends])


def instruments(sample: Sample, index: Index, degrees: list[int], modified: int = 1) -> np.ndarray:
    """Powers of the index, and the product of the first `modified` with each covariate."""
    columns = powers(index.held_out, degrees)
    products = [column[:, None] * sample.f[:, 1:] for column in columns.T[:modified]]
    return np.hstack([columns, *products])
