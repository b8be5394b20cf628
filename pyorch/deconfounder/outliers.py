"""Find values that no biology would give, such as a failed segmentation's."""

import numpy as np

FAR = 6.0  # robust SDs
_Z90 = 1.2816


def gross_outliers(values: np.ndarray, covariates: np.ndarray, causes: int) -> np.ndarray:
    """For people by columns, a robust z where it is beyond `FAR`, and otherwise 0.

    A value is judged alone, and each of the first `causes` columns also given the others.
    """
    values = np.column_stack([_less_skewed(column) for column in values.T])
    alone = _robust_z(values)
    found = np.where(np.abs(alone) > FAR, alone, 0)
    usual = np.count_nonzero(found, axis=1) == 0
    if usual.sum() < 3 * (causes + covariates.shape[1]):
        return found
    x = values[:, :causes]
    x = x - covariates @ np.linalg.lstsq(covariates[usual], x[usual])[0]
    # Times the precision matrix, each column is in proportion to its residual given the others.
    given = _robust_z(x @ np.linalg.pinv(x[usual].T @ x[usual], hermitian=True))
    given[:, ~alone[:, :causes].any(axis=0)] = 0
    # One wrong value disturbs its neighbours' residuals, so only a person's worst is named.
    worst = np.abs(given) == np.abs(given).max(axis=1, keepdims=True)
    found[:, :causes] += np.where(worst & usual[:, None] & (np.abs(given) > FAR), given, 0)
    return found


def _less_skewed(column: np.ndarray) -> np.ndarray:
    """A long right tail is usual in a biomarker, so it is judged on the log scale."""

    def skew(values: np.ndarray) -> float:
        low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
        return abs(high + low - 2 * middle) / (high - low or 1)

    if column.min() < 0 or np.quantile(column, 0.05) <= 0:
        return column
    logged = np.log(column + 0.1 * np.quantile(column, 0.05))
    return logged if skew(logged) < skew(column) - 0.05 else column


def _robust_z(values: np.ndarray) -> np.ndarray:
    """Each side of the median has its own spread. A column of mostly ties has no outliers."""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9], axis=0)
    spread = np.where(values > middle, high - middle, middle - low) / _Z90
    spread = np.maximum(spread, (high - low) / (4 * _Z90))
    varied = (low < middle) & (middle < high)
    return np.where(varied, (values - middle) / np.where(varied, spread, 1), 0)
