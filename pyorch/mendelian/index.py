"""The genetic index: the exposure that the instruments predict, beyond what the covariates do."""

from dataclasses import dataclass

import numpy as np

from pyorch.mendelian.algebra import least_squares, redundant, whitener
from pyorch.mendelian.sample import Sample

DEGREE = 5
_WIDEST = 3.5  # SDs; a few people far out must not decide the higher powers
_LARGE = 1_000_000  # cells
_LOST = 1e-4  # a direction with less of its variance left in a resample is not refitted
_DISTINCT = 1e-3  # the share of a power's variance that the lower ones must leave


@dataclass(frozen=True)
class Index:
    """A value for everyone."""

    fitted: np.ndarray
    held_out: np.ndarray  # with each person left out of the first stage that predicts them
    residual: np.ndarray  # of the exposure, for those who have one


class FirstStage:
    """A resample's fit is a small correction to the whole sample's, on orthonormal columns.

    That is well enough conditioned for single precision, which halves the time of a large one.
    """

    def __init__(self, sample: Sample) -> None:
        self._sample, first = sample, sample.first
        design, f = np.hstack([sample.f[first], sample.g[first]]), sample.f[first]
        self._root = whitener(design.T @ design)
        columns = design @ self._root
        self._fit = columns.T @ sample.x[first]
        leverage = np.einsum("ij,ij->i", columns, columns) - ((f @ whitener(f.T @ f)) ** 2).sum(1)
        self._pull = leverage / np.maximum(1 - leverage, 1e-3)
        self._left = sample.x[first] - columns @ self._fit
        self._columns = columns.astype(np.float32 if columns.size > _LARGE else float, copy=False)

    def index(self, counts: np.ndarray) -> Index:
        sample, first = self._sample, self._sample.first
        counts, fit, p = counts[first], self._fit, sample.f.shape[1]
        if (counts != 1).any():
            rows, kind = np.flatnonzero(counts), self._columns.dtype
            scaled, root = self._columns[rows], np.sqrt(counts[rows])
            scaled *= root[:, None].astype(kind)
            solver = whitener((scaled.T @ scaled).astype(float), _LOST)
            fit = fit + solver @ (solver.T @ (scaled.T @ (root * self._left[rows]).astype(kind)))
        weights = self._root @ fit
        score = sample.g @ weights[p:]
        fitted = score - sample.f @ least_squares(sample.f[first], score[first], counts)
        residual = (sample.x - score - sample.f @ weights[:p])[first]
        held_out = fitted.copy()
        held_out[first] -= counts * self._pull * residual
        return Index(fitted, held_out, residual)


def powers(values: np.ndarray, degrees: list[int]) -> np.ndarray:
    """Standardised values, and the other powers of them with their tails drawn in."""
    standard = (values - values.mean()) / (values.std() or 1)
    inner, columns = standard.clip(-_WIDEST, _WIDEST), [standard]
    power = inner
    for degree in range(2, max(degrees) + 1):
        power = power * inner
        if degree in degrees:
            columns.append(power)
    return np.array(columns).T


def distinct_degrees(sample: Sample, index: Index) -> list[int]:
    """The powers of the index that tell something new. A variant's three values allow two."""
    degrees = list(range(1, DEGREE + 1))
    columns = np.hstack([sample.f[:, 1:], powers(index.fitted, degrees)])
    lost = {
        at - sample.f.shape[1] + 2
        for part in (sample.first, sample.second)
        for at in redundant(columns[part], _DISTINCT)
    }
    degrees = [degree for degree in degrees if degree == 1 or degree not in lost]
    # Adjusting for covariates blurs the index's values, but adds no equations.
    return degrees[: max(distinct_rows(sample.g, DEGREE + 1) - 1, 1)]


def distinct_rows(g: np.ndarray, most: int) -> int:
    """How many different values the instruments take together, up to `most`."""
    if len(g) > 1000 and distinct_rows(g[:1000], most) == most:
        return most
    left = np.ones(len(g), bool)
    for count in range(most):
        if not left.any():
            return count
        left &= (g != g[left.argmax()]).any(axis=1)
    return most
