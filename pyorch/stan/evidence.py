"""The log marginal likelihood of one mode, by importance sampling or by bridge sampling."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp

from pyorch.stan import diagnostics
from pyorch.stan.importance import effective_size, most_k, smoothed
from pyorch.stan.model import Model, StanError
from pyorch.stan.sampling import CHAINS, Posterior

# Pareto k alone passes some Gaussians that miss most of the mass. Their ELBO gives them away.
MOST_GAP = 0.5
_IMPORTANCE_ERROR = 0.05
_BRIDGE_ERROR = 0.25
_MIXED = 1.05  # the largest R-hat
_BRIDGE_DRAWS = 1000  # from each chain


@dataclass(frozen=True)
class Evidence:
    log: float
    se: float
    method: str
    reliable: bool
    pareto_k: float = np.nan


def by_importance(log_ratios: np.ndarray, log_copies: float = 0.0) -> Evidence:
    """From log p - log q at draws from q. An unreliable estimate is usually too low."""
    count = len(log_ratios)
    log_weights, k = smoothed(log_ratios)
    estimate = logsumexp(log_ratios) - np.log(count)
    se = np.sqrt(max(1 / effective_size(log_weights) - 1 / count, 0))
    exact = np.ptp(log_ratios) < 0.05  # where k would describe rounding errors
    bounded = exact or k <= most_k(count)
    reliable = bounded and estimate - log_ratios.mean() <= MOST_GAP and se <= _IMPORTANCE_ERROR
    return Evidence(float(estimate + log_copies), float(se), "importance", bool(reliable), k)


def by_bridge(model: Model, posterior: Posterior, offset: float) -> Evidence:
    """Meng and Wong's estimator, between the chains and a Gaussian fitted to their first halves.

    `offset` is what the model's log density lacks: dropped constants and mirror images.
    """
    length = len(posterior.draws) // CHAINS
    kept = np.linspace(0, length - 1, min(length, _BRIDGE_DRAWS) // 2 * 2).round().astype(int)
    chains = [posterior.draws.take(chain * length + kept) for chain in range(CHAINS)]
    points = np.array(model.workers.map(lambda c: model.unconstrain(model.parameters(c)), chains))
    fitting, held = (half.reshape(-1, points.shape[2]) for half in np.split(points, 2, axis=1))
    log_p = np.concatenate([chain["lp__"][len(kept) // 2 :] for chain in chains])

    mean, root = fitting.mean(axis=0), _covariance_root(fitting)
    noise = model.workers.rng("bridge").normal(size=held.shape)
    proposals = np.split(mean + noise @ root.T, CHAINS)
    at_proposals = np.concatenate(model.workers.map(model.unconstrained_log_density, proposals))

    def log_q(z: np.ndarray) -> np.ndarray:
        return -0.5 * (z**2 + np.log(2 * np.pi)).sum(axis=1) - np.log(np.diag(root)).sum()

    of_chains = log_p - log_q(solve_triangular(root, (held - mean).T, lower=True).T)
    estimate, se = bridge(of_chains.reshape(CHAINS, -1), at_proposals - log_q(noise))
    found = posterior.reported.diagnosis
    mixed = found.r_hat <= _MIXED and found.divergences <= 0.01 * len(posterior.draws)
    return Evidence(estimate + offset, se, "bridge", bool(mixed and se <= _BRIDGE_ERROR))


def bridge(of_chains: np.ndarray, of_proposals: np.ndarray) -> tuple[float, float]:
    """The log evidence and its standard error, from log p - log q on each side of the bridge.

    `of_chains` is shaped (chains, draws), and there are as many proposals.
    """
    if not np.isfinite(of_proposals).any():
        raise StanError("The model rejected every proposal for bridge sampling.")
    estimate = float(np.median(of_chains))
    for _ in range(1000):
        # Each side's log probability of having come from the other.
        forward = -np.logaddexp(0, estimate - of_proposals)
        backward = -np.logaddexp(0, of_chains - estimate)
        change = logsumexp(forward) - logsumexp(backward)
        estimate += change
        if abs(change) < 1e-8:
            break
    # Fruehwirth-Schnatter's relative error, with the chains counted at their effective size.
    ahead, behind = np.exp(forward - forward.max()), np.exp(backward - backward.max())
    with np.errstate(all="ignore"):
        size = np.fmax(diagnostics.effective_size(diagnostics.in_halves(behind[None]))[0], 1)
    variance = (
        ahead.var() / ahead.mean() ** 2 / ahead.size + behind.var() / behind.mean() ** 2 / size
    )
    return float(estimate), float(np.sqrt(variance))


def _covariance_root(points: np.ndarray) -> np.ndarray:
    count, size = points.shape
    covariance = np.atleast_2d(np.cov(points.T))
    # Too few draws give a covariance that is singular, or nearly so.
    shrinkage = size / (size + count) if count < 3 * size else 1e-9
    diagonal = np.diag(np.diag(covariance) + 1e-300)
    return np.linalg.cholesky((1 - shrinkage) * covariance + shrinkage * diagonal)
