"""The genetic index: the exposure that the instruments predict, beyond what the covariates do."""

from dataclasses import dataclass

import numpy as np

from pyorch.mendelian.algebra import inverse, redundant, whitener
from pyorch.mendelian.sample import Sample

DEGREE = 5
_WIDEST = 3.5  # SDs; a few people far out must not decide the higher powers
_DISTINCT = 1e-3  # the share of a power's variance that the lower ones must leave


@dataclass(frozen=True)
class Index:
    """A value for everyone."""

    fitted: np.ndarray
    held_out: np.ndarray  # with each person left out of the first stage that predicts them
    residual: np.ndarray  # of the exposure, for those who have one


class FirstStage:
    def __init__(self, sample: Sample) -> None:
        self._sample, self._covariates = sample, sample.f.shape[1]
        first = sample.first
        self._columns = np.column_stack([sample.f[first], sample.g[first], sample.x[first]])
        design, f = self._columns[:, :-1], sample.f[first]
        whole, own = (((a @ whitener(a.T @ a)) ** 2).sum(axis=1) for a in (design, f))
        self._pull = (whole - own) / np.maximum(1 - whole + own, 1e-3)

    def index(self, counts: np.ndarray) -> Index:
        sample, p = self._sample, self._covariates
        counts = counts[sample.first]
        rows = np.flatnonzero(counts)
        scaled = self._columns[rows]
        scaled *= np.sqrt(counts[rows, None])
        gram = scaled.T @ scaled
        weights = inverse(gram[:-1, :-1]) @ gram[:-1, -1]
        score = sample.g @ weights[p:]
        fitted = score - sample.f @ (inverse(gram[:p, :p]) @ gram[:p, p:-1] @ weights[p:])
        residual = (sample.x - score - sample.f @ weights[:p])[sample.first]
        held_out = fitted.copy()
        held_out[sample.first] -= counts * self._pull * residual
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
