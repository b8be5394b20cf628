"""Least squares that tolerates redundant columns, as a resample or a subgroup can have."""

import numpy as np

_NEGLIGIBLE = 1e-11  # of the largest eigenvalue


def whitener(gram: np.ndarray, negligible: float = _NEGLIGIBLE) -> np.ndarray:
    """W with W' gram W = I, less the directions in which the columns barely vary."""
    scale = np.sqrt(np.diag(gram))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    kept = values > negligible * values.max(initial=0)
    return vectors[:, kept] / np.sqrt(values[kept]) / scale[:, None]


def inverse(gram: np.ndarray) -> np.ndarray:
    root = whitener(gram)
    return root @ root.T


def least_squares(
    design: np.ndarray, targets: np.ndarray, counts: np.ndarray | None = None
) -> np.ndarray:
    """Coefficients, where each row stands for `counts` people."""
    weighted = design if counts is None else design * counts[:, None]
    return inverse(weighted.T @ design) @ (weighted.T @ targets)


def redundant(columns: np.ndarray, least: float) -> dict[int, list[int]]:
    """Each column that earlier ones explain but for `least` of its variance, and which they are."""
    centred = columns - columns.mean(axis=0)
    gram = centred.T @ centred
    scale = np.sqrt(np.diag(gram)) + 1e-150
    swept, found = gram / np.outer(scale, scale), {}
    for at in range(len(gram)):
        if swept[at, at] < least:
            found[at] = [other for other in range(at) if abs(swept[other, at]) > 0.01]
            swept[at] = 0
            continue
        row = swept[at] / swept[at, at]
        swept -= np.outer(swept[:, at], row)
        swept[at] = row
    return found


def triangle(rows: np.ndarray) -> np.ndarray:
    """A few rows with the same sums of squares and products."""
    return np.asarray(np.linalg.qr(rows, mode="r"))
