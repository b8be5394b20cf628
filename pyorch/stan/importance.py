"""Pareto-smoothed importance sampling, of a posterior and of leave-one-out predictions."""

import numpy as np
from scipy.special import exprel, logsumexp, softmax

# Log weights with a smaller SD than this are too even for smoothing to change anything.
_EVEN = 0.3


def smoothed(log_ratios: np.ndarray) -> tuple[np.ndarray, float]:
    """Log weights that sum to 1, and the Pareto k of their tail, or NaN if it has no shape."""
    count, log_weights, k = len(log_ratios), log_ratios - log_ratios.max(), np.nan
    size = int(3 * np.sqrt(count)) if count > 225 else count // 5
    if size >= 5:
        order = np.argsort(log_weights)
        tail, cutoff = order[-size:], np.exp(log_weights[order[-size - 1]])
        k, scale = _pareto(np.exp(log_weights[tail]) - cutoff)
        if np.isfinite(k):
            exponential = -np.log1p(-(np.arange(size) + 0.5) / size)
            quantiles = cutoff + scale * exponential * exprel(k * exponential)
            log_weights[tail] = np.log(np.minimum(quantiles, 1))
    return log_weights - np.logaddexp.reduce(log_weights), k


@np.errstate(all="ignore")
def _pareto(excesses: np.ndarray) -> tuple[float, float]:
    """The shape and scale of sorted excesses, by Zhang and Stephens (2009).

    The shape is drawn towards 0.5 by ten imaginary draws, as in Vehtari et al. (2024).
    """
    size = len(excesses)
    quartile, points = excesses[int(size / 4 + 0.5) - 1], 30 + int(np.sqrt(size))
    if not quartile > excesses[0]:  # repeated draws can tie
        return np.nan, np.nan
    grid = (np.sqrt(points / (np.arange(points) + 0.5)) - 1) / (3 * quartile) - 1 / excesses[-1]
    shapes = np.log1p(np.outer(grid, excesses)).mean(axis=1)
    ratio = grid @ softmax(size * (np.log(grid / shapes) - shapes - 1))  # of shape to scale
    shape = np.log1p(ratio * excesses).mean()
    if np.isnan(shape):  # the weights span more than the range of a float
        return np.inf, np.nan
    return float((size * shape + 5) / (size + 10)), float(shape / ratio)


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
