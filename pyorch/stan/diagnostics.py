"""Whether a set of chains can be trusted, by the measures of Vehtari et al. (2021).

The tests hold them equal to ArviZ's, which takes longer to import than a small fit takes to sample.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import fft
from scipy.special import ndtri

MOST_R_HAT = 1.01
LEAST_ESS = 400
APART = 1.1  # the R-hat of chains that disagree, and are not merely short
_CELLS = 200_000  # worked on at a time


@dataclass(frozen=True)
class Diagnosis:
    """The worst R-hat and effective sample sizes over all quantities."""

    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int

    @property
    def least_ess(self) -> float:
        return min(self.ess_bulk, self.ess_tail)

    @property
    def passed(self) -> bool:
        return self.r_hat <= MOST_R_HAT and self.least_ess >= LEAST_ESS and self.divergences == 0


def convergence(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Unrounded diagnostics for draws shaped (chains, draws, quantities).

    A quantity that never moves has an infinite R-hat and no effective draws.
    """
    series = np.moveaxis(draws, 2, 0)
    blocks = np.array_split(series, min(1 + series.size // _CELLS, max(len(series), 1)))
    with np.errstate(all="ignore"):
        r_hat, bulk, tail = np.hstack([_measures(np.ascontiguousarray(own)) for own in blocks])
    stuck = ~np.isfinite(r_hat + bulk + tail)
    return {
        "ess_bulk": np.where(stuck, 0.0, bulk),
        "ess_tail": np.where(stuck, 0.0, tail),
        "r_hat": np.where(stuck, np.inf, r_hat),
    }


def _measures(series: np.ndarray) -> np.ndarray:
    """R-hat, bulk ESS and tail ESS. Here and below, arrays are (quantities, chains, draws)."""
    if not len(series) or series.shape[2] < 4:
        return np.full((3, len(series)), np.nan)
    halves, flat = in_halves(series), (len(series), 1, -1)
    scores = _normal_scores(halves)
    folded = _normal_scores(np.abs(halves - np.median(halves.reshape(flat), 2, keepdims=True)))
    ends = np.quantile(series.reshape(flat), [0.05, 0.95], axis=2, keepdims=True)
    tails = [effective_size(halves <= end) for end in ends]
    found = [np.fmax(_r_hat(scores), _r_hat(folded)), effective_size(scores), np.minimum(*tails)]
    return np.where(np.isnan(series).any(axis=(1, 2)), np.nan, found)


def in_halves(series: np.ndarray) -> np.ndarray:
    half = series.shape[2] // 2
    return np.concatenate([series[..., :half], series[..., -half:]], axis=1)


def _normal_scores(series: np.ndarray) -> np.ndarray:
    ranks = pd.DataFrame(series.reshape(len(series), -1).T).rank().to_numpy().T
    return ndtri((ranks - 3 / 8) / (ranks.shape[1] + 1 / 4)).reshape(series.shape)


def _variances(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within the chains, and with the spread between them added."""
    within, length = series.var(axis=2, ddof=1).mean(axis=1), series.shape[2]
    return within, within * (1 - 1 / length) + series.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(series: np.ndarray) -> np.ndarray:
    within, pooled = _variances(series)
    return np.sqrt(pooled / within)


def effective_size(series: np.ndarray) -> np.ndarray:
    """Of each quantity's mean, by Geyer's initial monotone sequence of pairs of lags."""
    (count, chains, length), (within, pooled) = series.shape, _variances(series)
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(series - series.mean(axis=2, keepdims=True), padded)
    covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), padded) / length
    lags = 2 * max((length - 1) // 2, 1)
    correlation = 1 - (within[:, None] - covariance[:, :lags]) / pooled[:, None]
    correlation[:, 0] = 1
    pairs = correlation[:, ::2] + correlation[:, 1::2]
    counted = np.logical_and.accumulate(pairs[:, :-1] > 0, axis=1)
    time = 2 * (np.minimum.accumulate(pairs[:, :-1], axis=1) * counted).sum(axis=1) - 1
    # The next lag alone steadies the estimate for chains that are antithetic.
    rows, stop = np.arange(count), counted.sum(axis=1)
    following = correlation[rows, 2 * stop]
    time += np.where(pairs[rows, stop] >= 0, following, np.maximum(following, 0))
    draws = chains * length
    return np.where(pooled > 0, draws / np.maximum(time, 1 / np.log10(draws)), draws)


def moves(draws: np.ndarray) -> np.ndarray:
    """Fixed entries, such as a correlation matrix's diagonal, have nothing to converge to."""
    return np.ptp(draws, axis=(0, 1)) > 1e-12 * np.abs(draws).max(axis=(0, 1))


def diagnose(draws: np.ndarray, divergences: int) -> Diagnosis:
    moving = moves(draws)
    if not moving.any():
        return Diagnosis(np.inf, 0.0, 0.0, divergences)
    found = convergence(draws[:, :, moving])
    return Diagnosis(
        float(found["r_hat"].max()),
        float(found["ess_bulk"].min()),
        float(found["ess_tail"].min()),
        divergences,
    )
