"""Separate effects from confounding, by assuming that most causes have none.

The adjusted slopes are effects + H g, as in hidden.py. Their posterior is summarised by its mean
and covariance, and the effects have a spike-and-slab prior. HMC cannot sample a spike, so this is
a Gibbs sampler, run on many chains at once. Slopes are in units of the residual SD.
"""

from dataclasses import dataclass

import numpy as np

from pyorch.stan.diagnostics import Diagnosis, diagnose

_MEAN_R2 = 0.5  # as under `substitute`
_SLAB = (1.0, 0.02)  # the inverse gamma prior on the variance of an effect that is not zero
_SHARE = (1.0, 3.0)  # the beta prior on the share of such effects
_CHAINS, _WARMUP, _SWEEPS, _MOST_SWEEPS = 16, 100, 250, 8000


@dataclass(frozen=True)
class Sparse:
    effects: np.ndarray  # draws by causes
    r2: np.ndarray  # the confounder's share of the residual variance, in each draw
    diagnosis: Diagnosis


def sparse(slopes: np.ndarray, directions: np.ndarray, rng: np.random.Generator) -> Sparse:
    """`slopes` are draws by causes, and `directions` draws of H."""
    mean, covariance = slopes.mean(axis=0), np.atleast_2d(np.cov(slopes.T))
    chains = _Chains(mean, covariance, directions.mean(axis=0), rng)
    gamma = chains.run(_WARMUP)[1][:, _WARMUP // 2 :].reshape(-1, directions.shape[2])
    # The error in H would otherwise pass for small effects.
    own = gamma[rng.integers(len(gamma), size=len(directions))]
    errors = np.einsum("ndk,nk->nd", directions - chains.directions, own)
    chains.widen(errors.T @ errors / len(errors))
    chains.run(_WARMUP)
    effects, gamma = chains.run(_SWEEPS)
    while True:
        # An effect that is nearly always zero has no tail to diagnose, but the bias has.
        diagnosis = diagnose(gamma @ chains.directions.T, 0)
        if diagnosis.passed or effects.shape[1] >= _MOST_SWEEPS:
            return Sparse(
                np.concatenate(effects), (np.concatenate(gamma) ** 2).sum(axis=1), diagnosis
            )
        more = chains.run(effects.shape[1])
        effects, gamma = (np.hstack(pair) for pair in zip((effects, gamma), more, strict=True))


class _Chains:
    def __init__(
        self,
        mean: np.ndarray,
        covariance: np.ndarray,
        directions: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.mean, self.directions, self._rng = mean, directions, rng
        self._gamma_variance = _MEAN_R2 / directions.shape[1]
        self._base = self._gamma_variance * directions @ directions.T
        self.widen(covariance)
        self._nonzero = rng.random((_CHAINS, len(mean))) < rng.random((_CHAINS, 1))
        self._slab = np.full(_CHAINS, max(np.mean(mean**2), _SLAB[1]))

    def widen(self, covariance: np.ndarray) -> None:
        self._base = self._base + covariance
        errors = self._base - self._gamma_variance * self.directions @ self.directions.T
        self._root = np.linalg.cholesky(errors)

    def run(self, sweeps: int) -> tuple[np.ndarray, np.ndarray]:
        """The effects and g, each chains by sweeps by entries."""
        effects, gamma = zip(*(self._sweep() for _ in range(sweeps)), strict=True)
        return np.stack(effects, axis=1), np.stack(gamma, axis=1)

    def _sweep(self) -> tuple[np.ndarray, np.ndarray]:
        rng, nonzero, slab, causes = self._rng, self._nonzero, self._slab, len(self.mean)
        precision = np.linalg.inv(self._base + (slab[:, None] * nonzero)[:, None] * np.eye(causes))
        solved, count = precision @ self.mean, nonzero.sum(axis=1)
        # Each indicator is switched with the effects, g and the share all integrated out.
        for j, bar in enumerate(np.log(rng.random((causes, _CHAINS)))):
            sign, others = 1 - 2 * nonzero[:, j], count - nonzero[:, j]
            growth = 1 + sign * slab * precision[:, j, j]
            gain = sign * slab / growth
            odds = np.log((_SHARE[0] + others) / (_SHARE[1] + causes - 1 - others))
            ratio = 0.5 * (gain * solved[:, j] ** 2 - np.log(growth)) + sign * odds
            if len(moved := np.flatnonzero(bar < ratio)):
                column = precision[moved, j]
                step = gain[moved, None] * column
                solved[moved] -= step * solved[moved, j, None]
                precision[moved] -= step[:, :, None] * column[:, None, :]
                nonzero[moved, j] ^= True
                count[moved] += sign[moved]

        # A draw from the prior, corrected by what it leaves unexplained, is one from the posterior.
        variances = slab[:, None] * nonzero
        effects = np.sqrt(variances) * rng.normal(size=nonzero.shape)
        gamma = rng.normal(0, self._gamma_variance**0.5, (_CHAINS, self.directions.shape[1]))
        noise = rng.normal(size=nonzero.shape) @ self._root.T
        unexplained = self.mean - effects - gamma @ self.directions.T - noise
        correction = (precision @ unexplained[:, :, None])[:, :, 0]
        effects += variances * correction
        gamma += self._gamma_variance * correction @ self.directions
        self._slab = (_SLAB[1] + (effects**2).sum(axis=1) / 2) / rng.gamma(_SLAB[0] + count / 2)
        return effects, gamma
