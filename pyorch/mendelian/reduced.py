"""The reduced form: the outcome, and functions of the exposure, regressed on instruments.

If h(x) = b(x)·θ, then `outcome` = `exposure` @ θ but for noise. Every closed-form estimate and
test comes from that equation and its variance, whether there is one sample or two.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from pyorch.mendelian.algebra import inverse, whitener
from pyorch.mendelian.sample import Sample

LEAST_SHARE = 0.7


@dataclass(frozen=True)
class _Stage:
    """One sample's instruments, less what its covariates predict."""

    f: np.ndarray
    z: np.ndarray
    counts: np.ndarray
    on_f: np.ndarray  # the instruments' coefficients
    f_inverse: np.ndarray
    gram: np.ndarray
    inverse: np.ndarray

    def regress(self, values: np.ndarray) -> np.ndarray:
        return self.inverse @ ((self.z.T * self.counts) @ values)

    def on_covariates(self, values: np.ndarray) -> np.ndarray:
        return self.f_inverse @ (self.f.T @ (self.counts * values))

    def residuals(self, values: np.ndarray, of_instruments_too: bool) -> np.ndarray:
        left = values - self.f @ self.on_covariates(values)
        return left - self.z @ self.regress(values) if of_instruments_too else left


def _stage(f: np.ndarray, z: np.ndarray, counts: np.ndarray) -> _Stage:
    weighted = f.T * counts
    f_inverse = inverse(weighted @ f)
    on_f = f_inverse @ (weighted @ z)
    z = z - f @ on_f
    gram = (z.T * counts) @ z
    return _Stage(f, z, counts, on_f, f_inverse, gram, inverse(gram))


class Reduced:
    """`z` has a row for everyone, and `b` for those with an exposure."""

    def __init__(
        self, sample: Sample, z: np.ndarray, b: np.ndarray, counts: np.ndarray | None = None
    ) -> None:
        self.sample, self.b, self.y = sample, b, sample.y[sample.second]
        self.counts = np.ones(len(sample)) if counts is None else counts
        first, second = sample.first, sample.second
        self.first = self.second = _stage(sample.f[first], z[first], self.counts[first])
        if not sample.is_one:
            self.second = _stage(sample.f[second], z[second], self.counts[second])
        self.exposure, self.outcome = self.first.regress(b), self.second.regress(self.y)

    def influence(self, theta: np.ndarray, outcome: bool = True) -> np.ndarray:
        """Each person's part in `outcome` - `exposure` @ theta, or in its second term alone."""
        sample, h = self.sample, self.b @ theta
        if sample.is_one:  # with the structural residuals, as is usual
            return self._levers[0] * self.first.residuals(outcome * self.y - h, False)[:, None]
        parts = np.zeros((len(sample), len(self.outcome)))
        parts[sample.first] = self._levers[0] * -self.first.residuals(h, True)[:, None]
        if outcome:
            parts[sample.second] += self._levers[1] * self.second.residuals(self.y, True)[:, None]
        return parts

    def variance(self, theta: np.ndarray) -> np.ndarray:
        """Of `outcome` - `exposure` @ theta. It is robust to unequal spread."""
        parts = self.influence(theta)
        return (parts.T * self.counts) @ parts + self.shortfall(theta)

    def shortfall(self, theta: np.ndarray) -> np.ndarray:
        """What lifts a robust variance to LEAST_SHARE of the classical one, in every direction.

        A robust variance collapses where a rare instrument meets no case of a rare outcome.
        """
        stage, one = self.second, self.sample.is_one
        left = stage.residuals(self.y - self.b @ theta if one else self.y, not one)
        squares, root = stage.counts * left**2, whitener(stage.gram)
        sizes, ways = np.linalg.eigh(root.T @ ((stage.z.T * squares) @ stage.z) @ root)
        lacking = np.maximum(LEAST_SHARE * squares.sum() / stage.counts.sum() - sizes, 0)
        return (root @ ways * lacking) @ (root @ ways).T

    def level(self, theta: np.ndarray) -> float:
        """The outcome's mean less that of b·theta, among the people with an outcome."""
        first, second, h = self.first, self.second, self.b @ theta
        shares = second.counts / second.counts.sum()
        shift = (second.on_f - first.on_f) @ (self.exposure @ theta)
        return float(shares @ (self.y - second.f @ (first.on_covariates(h) + shift)))

    def misfit(self, offset: np.ndarray | None = None) -> tuple[float, int, float]:
        """Hansen's J, its degrees of freedom and its p value: can any theta solve the equation?

        The last columns of `b` have the known coefficients `offset`.
        """
        offset = np.zeros(0) if offset is None else offset
        free = self.exposure.shape[1] - len(offset)
        target = self.outcome - self.exposure[:, free:] @ offset
        root = self.second.gram @ whitener(self.second.gram)
        theta = np.linalg.lstsq(root.T @ self.exposure[:, :free], root.T @ target)[0]
        root = whitener(self.variance(np.r_[theta, offset]))
        design, target = root.T @ self.exposure[:, :free], root.T @ target
        theta, _, rank, _ = np.linalg.lstsq(design, target)
        statistic, df = float(np.sum((target - design @ theta) ** 2)), len(target) - int(rank)
        return statistic, df, float(chdtrc(df, statistic)) if df else np.nan

    @cached_property
    def _levers(self) -> list[np.ndarray]:
        if self.sample.is_one:
            return [self.first.z @ self.first.inverse]
        # Residuals from the instruments are too small where these are rare, so they are scaled up.
        stages = [(stage.z, stage.z @ stage.inverse) for stage in (self.first, self.second)]
        return [a / np.maximum(1 - (a * z).sum(axis=1, keepdims=True), 0.2) for z, a in stages]
