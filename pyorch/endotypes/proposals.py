"""Starting points for the search, each made from a rough random division of the people."""

from typing import Any

import numpy as np
from scipy.special import softmax

from pyorch.endotypes.cohort import Cohort


class Proposer:
    """Divides the people in one of two ways, and fits each part by least squares.

    Cuts along random directions find small classes that stand apart. Lines through a few random
    people find classes that differ in their slopes, which no cut shows.
    """

    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort
        everyone = np.ones(len(cohort))
        residuals = [self._regress(j, everyone)[1] for j in range(len(cohort.outcomes))]
        self._spreads = [
            max(residual[outcome.present].std(), 1e-6) if outcome.present.any() else 1.0
            for residual, outcome in zip(residuals, cohort.outcomes, strict=True)
        ]
        self._features = np.column_stack([np.transpose(residuals) / self._spreads, cohort.z[:, 1:]])

    def __call__(self, rng: np.random.Generator) -> dict[str, Any]:
        weights = self._cut(rng) if rng.random() < 0.5 else self._nearest_line(rng)
        return self._fit(weights, rng.choice([0.02, 0.2, 0.6]), rng)

    def rearranged(self, membership: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
        """A solution with one class merged into the others, and another split in two."""
        sizes = np.sqrt(membership.sum(axis=0) + 1)
        merged = rng.choice(len(sizes), p=(1 / sizes) / (1 / sizes).sum())
        weights = np.delete(membership, merged, axis=1) + 1e-100
        weights /= weights.sum(axis=1, keepdims=True)
        sizes = np.sqrt(weights.sum(axis=0))
        split = rng.choice(len(sizes), p=sizes / sizes.sum())
        leaving = weights[:, split] * self._part_of(weights[:, split], rng)
        weights[:, split] -= leaving
        return self._fit(np.column_stack([weights, leaving]), 0.02, rng)

    def _part_of(self, weight: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One end of a class, or the people nearest to one who fits it badly."""
        residuals = np.transpose([self._regress(j, weight)[1] for j in range(len(self._spreads))])
        residuals /= np.sqrt(weight @ residuals**2 / weight.sum() + 1e-12)
        if rng.random() < 0.5:
            score = _along_a_direction(np.hstack([residuals, self._cohort.z[:, 1:]]), rng)
        else:
            misfit = weight * (residuals**2).sum(axis=1) + 1e-12
            centre = residuals[rng.choice(len(weight), p=misfit / misfit.sum())]
            score = -np.linalg.norm(residuals - centre, axis=1)
        share = np.exp(rng.uniform(np.log(0.02), np.log(0.5)))
        return score >= np.quantile(score, 1 - share, weights=weight, method="inverted_cdf")

    def _fit(self, weights: np.ndarray, noise: float, rng: np.random.Generator) -> dict[str, Any]:
        cohort = self._cohort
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
        beta += rng.normal(size=beta.shape) * noise
        return {"gate_step": np.diff(gamma, axis=1), "beta": beta, "sigma": sigma}

    def _cut(self, rng: np.random.Generator) -> np.ndarray:
        """Soft memberships: each class but the first takes one end of a random direction."""
        log_weights = np.zeros((len(self._cohort), self._cohort.classes))
        for k in range(1, self._cohort.classes):
            score = _along_a_direction(self._features, rng)
            cut = np.quantile(score, 1 - np.exp(rng.uniform(np.log(0.04), np.log(0.5))))
            log_weights[:, k] = 4 * (score - cut) / max(score.std(), 1e-6)
        return softmax(log_weights, axis=1)

    def _nearest_line(self, rng: np.random.Generator) -> np.ndarray:
        """Soft memberships, by distance from regressions through a few people for each class."""
        cohort = self._cohort
        informed = np.flatnonzero(cohort.informed)
        few = min(rng.choice([1, 2, 4]) * (cohort.x.shape[1] + 1), len(informed))
        distances = np.zeros((len(cohort), cohort.classes))
        for k in range(cohort.classes):
            weight = np.zeros(len(cohort))
            weight[rng.choice(informed, few, replace=False)] = 10  # enough to outweigh the ridge
            for j, spread in enumerate(self._spreads):
                distances[:, k] += (self._regress(j, weight)[1] / spread) ** 2
        return softmax(-2 * distances, axis=1)

    def _regress(self, j: int, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ridge coefficients for one outcome, and residuals that are 0 where it is missing."""
        outcome = self._cohort.outcomes[j]
        x = self._cohort.x[:, self._cohort.experts.uses[j]]
        weighted = x.T * (weight * outcome.present)
        beta = np.linalg.solve(weighted @ x + np.eye(x.shape[1]), weighted @ outcome.linear)
        return beta, (outcome.linear - x @ beta) * outcome.present


def _along_a_direction(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random combination of up to three features."""
    count = features.shape[1]
    chosen = rng.choice(count, rng.integers(1, min(count, 3) + 1), replace=False)
    return features[:, chosen] @ rng.normal(size=len(chosen))
