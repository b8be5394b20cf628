"""The spline, and its penalties, which are averaged over by their marginal likelihood.

The curve is a line plus a bend. The bend's slope is linear between knots at the exposure's
quantiles, and level beyond the outer ones. Its coefficients are that slope at each knot, in SDs
of the outcome for one SD of the exposure. Each penalty is a normal prior on them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import ndtr, ndtri

from pyorch.mendelian.algebra import triangle

_SCORES = np.linspace(-3.2, 3.2, 25)  # the knots, as normal scores
_STEADY, _WANDERING, _STEP = (0.05, 0.15, 0.5), (0.15, 0.5, 1.2), (0.4, 1.2)  # prior SDs
_REACH = 1.5  # the normal scores over which a wandering slope stays alike
_LAST_STEP, _LOGARITHM, _JUMP = 2.3, 0.5, 0.7
_FLOOR = (
    0.05  # the share of people at the least exposure, such as none at all, that may set it apart
)


class Basis:
    def __init__(self, x: np.ndarray) -> None:
        self._centre, self._sd = float(x.mean()), float(x.std())
        standard = np.sort(self.line(x))
        self._knots = np.unique(np.quantile(standard, ndtr(_SCORES), method="inverted_cdf"))
        if len(self._knots) < 2:
            self._knots = standard[[0, -1]]
        below, up_to = (np.searchsorted(standard, self._knots, side) for side in ("left", "right"))
        self.scores = ndtri((below + up_to) / (2 * len(x)))
        # Normal scores for one SD of the exposure, near each knot. It is 1 if that is normal.
        lower, upper = (np.clip(np.arange(len(below)) + by, 0, len(below) - 1) for by in (-1, 1))
        self.stretch = (self.scores[upper] - self.scores[lower]) / (
            self._knots[upper] - self._knots[lower]
        )
        self.has_floor, self.first_gap = up_to[0] > _FLOOR * len(x), np.diff(self._knots)[0]
        self._areas = make_interp_spline(self._knots, np.eye(len(below)), 1).antiderivative()

    def line(self, x: np.ndarray) -> np.ndarray:
        return (x - self._centre) / self._sd

    def bends(self, x: np.ndarray) -> np.ndarray:
        standard = self.line(x)
        inside = standard.clip(self._knots[0], self._knots[-1])
        columns = self._areas(inside)
        columns[:, 0] += np.minimum(standard - inside, 0)
        columns[:, -1] += np.maximum(standard - inside, 0)
        return columns


@dataclass(frozen=True)
class Penalties:
    covariances: np.ndarray
    chances: np.ndarray

    def fit(
        self, design: np.ndarray, target: np.ndarray, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """Coefficients for equations with unit noise. The last ones are the bend's.

        Resampling shows a penalised fit's variance but not its bias. With `rng`, the result also
        has the error that the penalty would make on a bend drawn from its prior.
        """
        free = design.shape[1] - self.covariances.shape[1]
        solver = np.linalg.pinv(design[:, :free], 1e-9)
        left = np.column_stack([design[:, free:], target])
        left = triangle(left - design[:, :free] @ (solver @ left))
        bends, seen = left[:, :-1], left[:, -1]
        shared = self.covariances @ bends.T
        spread = bends @ shared + np.eye(len(seen))
        solved = np.linalg.solve(spread, seen)
        evidence = -0.5 * (np.linalg.slogdet(spread)[1] + solved @ seen)
        weights = self.chances * np.exp(evidence - evidence.max())
        weights /= weights.sum()
        bend = np.einsum("k,kij,kj->i", weights, shared, solved)
        if rng is not None:
            k = rng.choice(len(weights), p=weights)
            sizes, shapes = np.linalg.eigh(self.covariances[k])
            # The symmetric root, which does not depend on how eigh signs its vectors.
            drawn = shapes * np.sqrt(sizes.clip(0)) @ shapes.T @ rng.normal(size=len(bend))
            bend += drawn - shared[k] @ np.linalg.solve(spread[k], bends @ drawn)
        return np.r_[solver @ (target - design[:, free:] @ bend), bend]


def penalties(basis: Basis) -> Penalties:
    """The slope is constant, changes steadily, wanders (a Matérn process), or steps once.

    It may do so against the exposure or, as a logarithm's does, against its normal score.
    Where many people have the least exposure, the curve may also jump as it leaves that.
    """
    scores, stretch = basis.scores, np.outer(basis.stretch, basis.stretch)
    distance = np.abs(scores[:, None] - scores) / _REACH * np.sqrt(3)
    steps = [scores > place for place in scores[:-1] if abs(place) < _LAST_STEP]
    steady = [size**2 * np.outer(scores, scores) for size in _STEADY]
    wandering = [size**2 * (1 + distance) * np.exp(-distance) for size in _WANDERING]
    stepping = [size**2 * np.outer(step, step) for size in _STEP for step in steps]
    kinds = [
        (0.4, [0 * distance]),
        (0.5, steady),
        (0.5, [stretch * (_LOGARITHM**2 + prior) for prior in steady]),
        (0.5, wandering),
        (0.5, [stretch * (_LOGARITHM**2 + prior) for prior in wandering]),
        (1, stepping),
        (basis.has_floor, [np.diag(scores == scores[0]) * (2 * _JUMP / basis.first_gap) ** 2]),
    ]
    each = [(prior, chance / len(kind)) for chance, kind in kinds if chance for prior in kind]
    return Penalties(*map(np.array, zip(*each, strict=True)))
