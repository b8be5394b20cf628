"""Starting points for the search, each made from a rough random division of the people."""

from typing import Any

import numpy as np
from scipy.special import softmax

from pyorch.endotypes.cohort import Cohort


class Proposer:
    """Divides people along a random direction, and fits each part by least squares.

    A direction mixes a random subset of the outcomes' residuals and the gate's covariates, so
    that starts differ in which variables drive the classes.
    """

    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort
        everyone = np.ones(len(cohort))
        residuals = [self._regress(j, everyone)[1] for j in range(len(cohort.outcomes))]
        scores = [
            residual / max(residual[outcome.present].std(), 1e-6)
            for residual, outcome in zip(residuals, cohort.outcomes, strict=True)
        ]
        self._features = np.column_stack([*scores, cohort.z[:, 1:]])

    def __call__(self, rng: np.random.Generator) -> dict[str, Any]:
        cohort = self._cohort
        weights = self._divide(rng)
        beta = np.empty((cohort.blocks[-1].stop, cohort.classes))
        sigma = np.empty((len(cohort.outcomes), cohort.classes))
        for j, outcome in enumerate(cohort.outcomes):
            for k, weight in enumerate(weights.T):
                beta[cohort.blocks[j], k], residual = self._regress(j, weight)
                # One imaginary person with a residual of 1 keeps a tiny part from a tiny scale.
                variance = (weight @ residual**2 + 1) / (weight @ outcome.present + 1)
                sigma[j, k] = outcome.sigma_floor + np.sqrt(variance)
        log_weights = np.log(np.clip(weights, 0.02, 1))
        gamma = np.linalg.lstsq(cohort.z, log_weights)[0]
        # Noise lets starts also differ in their slopes, which no division of residuals shows.
        beta += rng.normal(size=beta.shape) * rng.choice([0.02, 0.2, 0.6])
        return {"gate_step": np.diff(gamma, axis=1), "beta": beta, "sigma": sigma}

    def _divide(self, rng: np.random.Generator) -> np.ndarray:
        """Soft memberships: each class but the first takes a share from one end of a direction."""
        count = self._features.shape[1]
        log_weights = np.zeros((len(self._cohort), self._cohort.classes))
        for k in range(1, self._cohort.classes):
            direction = np.zeros(count)
            chosen = rng.choice(count, rng.integers(1, min(count, 3) + 1), replace=False)
            direction[chosen] = rng.normal(size=len(chosen))
            score = self._features @ direction
            cut = np.quantile(score, 1 - np.exp(rng.uniform(np.log(0.04), np.log(0.5))))
            log_weights[:, k] = 4 * (score - cut) / max(score.std(), 1e-6)
        return softmax(log_weights, axis=1)

    def _regress(self, j: int, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ridge coefficients for one outcome, and residuals that are 0 where it is missing."""
        outcome = self._cohort.outcomes[j]
        x = self._cohort.x[:, self._cohort.experts.uses[j]]
        weighted = x.T * (weight * outcome.present)
        beta = np.linalg.solve(weighted @ x + np.eye(x.shape[1]), weighted @ outcome.y)
        return beta, (outcome.y - x @ beta) * outcome.present
