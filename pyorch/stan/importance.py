"""Pareto-smoothed importance sampling, of a posterior and of leave-one-out predictions."""

from contextlib import suppress

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import logsumexp

# Log weights with a smaller SD than this are too even for smoothing to change anything.
_EVEN = 0.3


def smoothed(log_ratios: np.ndarray) -> tuple[np.ndarray, float]:
    """Log weights that sum to 1, and the Pareto k of their tail, or NaN if it has no shape."""
    # Repeated draws can tie in the tail, for which ArviZ raises an error or returns NaN.
    with np.errstate(all="ignore"), suppress(ValueError):
        log_weights, k = array_stats.psislw(-log_ratios)  # it takes a log-likelihood's sign
        if not np.isnan(log_weights).any():
            return log_weights, float(k)
    return log_ratios - logsumexp(log_ratios), np.nan


def most_k(draws: int) -> float:
    """The largest Pareto k at which this many draws can be trusted."""
    return min(1 - 1 / np.log10(draws), 0.7)


def effective_size(log_weights: np.ndarray) -> float:
    return float(np.exp(2 * logsumexp(log_weights) - logsumexp(2 * log_weights)))


def resample(log_weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows in proportion to their weights, by systematic resampling, which adds little noise."""
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
    return np.searchsorted(cumulative, (np.arange(count) + rng.random()) / count * cumulative[-1])


def leave_one_out(log_lik: np.ndarray) -> np.ndarray:
    """From (draws, people), three rows: each one's elpd, its in-sample value and its Pareto k."""
    log_weights = -log_lik - logsumexp(-log_lik, axis=0)
    k = np.full(log_lik.shape[1], np.nan)
    for person in np.flatnonzero(log_lik.std(axis=0) > _EVEN):
        log_weights[:, person], k[person] = smoothed(-log_lik[:, person])
    in_sample = logsumexp(log_lik, axis=0) - np.log(len(log_lik))
    return np.array([logsumexp(log_weights + log_lik, axis=0), in_sample, k])


def total(pointwise: np.ndarray) -> tuple[float, float]:
    """A sum over people, and its standard error."""
    return float(pointwise.sum()), float(np.sqrt(len(pointwise)) * pointwise.std(ddof=1))
