"""Find values that no biology would give, such as a failed segmentation's.

Each function returns an array like its first argument, people by columns, with a robust z where a
value is a gross outlier and 0 elsewhere.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

FAR = 6.0  # robust SDs
_CONFIRMED = 4.0  # suffice where there is other evidence too
_EXCUSED = 3.0  # residual SDs
_LEAST_BULK = 0.6  # of the people
_Z90 = 1.2816


def far_out(values: np.ndarray) -> np.ndarray:
    """Each value judged by its own column: far from the median, or beyond a wide gap."""
    values = _less_skewed(values)
    z, beyond = _robust_z(values), np.zeros(values.shape)
    for column, own in enumerate(values.T):
        beyond[:, column] = _beyond_gap(own) - _beyond_gap(-own)
    return np.where(np.abs(z) > FAR, z, beyond)


def unexplained(values: np.ndarray, predictors: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """`far_out`, less the values that the predictors account for, such as a small site's."""
    found = far_out(values)
    for column in np.flatnonzero(np.count_nonzero(found[usable], axis=0)):
        own, suspect, fitted = values[:, column], found[:, column] != 0, usable.copy()

        def residuals(rows: np.ndarray, own: np.ndarray = own) -> np.ndarray:
            return np.abs(own - predictors @ np.linalg.lstsq(predictors[rows], own[rows])[0])

        bar = _EXCUSED * np.sqrt(np.mean(residuals(usable & ~suspect)[usable & ~suspect] ** 2))
        # The worst go first, since they bend the fit for the rest.
        while (left := residuals(fitted) * (suspect & fitted)).max() > bar:
            fitted &= left <= max(bar, left.max() / 2)
        found[fitted, column] = 0
    return found


def out_of_step(values: np.ndarray, predictors: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Values that are far from what the person's other columns predict."""
    if usable.sum() < 3 * (values.shape[1] + predictors.shape[1]):
        return np.zeros(values.shape)

    def given_others(x: np.ndarray) -> np.ndarray:
        x = x - predictors @ np.linalg.lstsq(predictors[usable], x[usable])[0]
        # Times the precision matrix, a column is in proportion to its residual given the others.
        return _robust_z(x @ np.linalg.pinv(x[usable].T @ x[usable], hermitian=True))

    z = given_others(_less_skewed(values))
    z[:, np.count_nonzero(_robust_z(values), axis=0) == 0] = 0  # mostly ties
    # A curved relation also leaves large residuals, but not on the scale of normal scores.
    by_rank = given_others(ndtri(pd.DataFrame(values).rank().to_numpy() / (len(values) + 1)))
    # One wrong value disturbs its neighbours' residuals, so only a person's worst is named.
    worst = np.abs(z) == np.abs(z).max(axis=1, keepdims=True)
    far = (np.abs(z) > FAR) & (np.abs(by_rank) > _CONFIRMED)
    return np.where(worst & usable[:, None] & far, z, 0)


def _less_skewed(values: np.ndarray) -> np.ndarray:
    """A long right tail is usual in a biomarker, so above its median it is put on a log scale."""
    result = values.astype(float)
    for own in result.T:
        low = np.quantile(own, 0.05)
        if len(np.unique(above := own[own > low])) < 10:
            continue
        middle, high = np.quantile(above, [0.5, 0.9])
        if high - middle > 0.95 * (middle - low):  # for a normal column, the ratio is 0.75
            upper = own > middle
            own[upper] = middle + (middle - low) * np.log((own[upper] - low) / (middle - low))
    return result


def _robust_z(values: np.ndarray) -> np.ndarray:
    """Each side of the median has its own spread. It is 0 for a column of mostly ties."""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9], axis=0)
    spread = np.where(values > middle, high - middle, middle - low) / _Z90
    spread = np.maximum(spread, (high - low) / (4 * _Z90))
    varied = (low < middle) & (middle < high)
    return np.where(varied, (values - middle) / np.where(varied, spread, 1), 0)


def _beyond_gap(column: np.ndarray) -> np.ndarray:
    """For the upper side. It holds where quantiles fail: with ties, or with many bad values."""
    ordered, count = np.sort(column) - np.median(column), np.arange(1, len(column))
    steps, below = np.diff(ordered), ordered[:-1]
    mean = np.cumsum(below) / count
    sd = np.sqrt(np.maximum(np.cumsum(below**2) / count - mean**2, 0))
    span, levels = below - below[0], np.cumsum(steps > 0) - (steps > 0)
    # Among continuous values, one that repeats is a code or a failure.
    spike = (np.searchsorted(ordered, ordered[1:], "right") - count >= 5) & (levels >= 20)
    far = ordered[1:] - mean > np.where(spike, _CONFIRMED, FAR) * sd
    # In a column of a few whole numbers, a step of one or two is no gap.
    least = np.maximum(np.where(spike, 1, 3) * sd, 3 * span / np.maximum(levels, 1))
    # The values beyond it must stand apart, and not merely be the rest of a sparse tail.
    least = np.maximum(least, ordered[(count + len(column) - 1) // 2] - ordered[1:])
    bulk = (levels > 0) & (count >= _LEAST_BULK * len(column))
    bulk &= (levels >= 10) | (levels[-1] - levels < 3)  # a few ties say little of the spread
    wide = np.flatnonzero(far & (steps > least) & bulk)
    if not len(wide):
        return np.zeros(len(column))
    centred, first = column - np.median(column), wide[0]
    return np.where(centred > below[first], (centred - mean[first]) / sd[first], 0)
