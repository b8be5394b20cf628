"""How far two divisions of the same people agree, whatever their labels."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From two tables of memberships, the people with each pair of likeliest classes."""
    counts = np.zeros((first.shape[1], second.shape[1]), dtype=int)
    np.add.at(counts, (first.argmax(axis=1), second.argmax(axis=1)), 1)
    return counts


def agreement(counts: np.ndarray) -> dict[str, float]:
    """The share of people in matching classes, and Hubert and Arabie's adjusted Rand index."""

    def pairs(sizes: np.ndarray) -> float:
        return float((sizes * (sizes - 1.0)).sum() / 2)

    first, second = pairs(counts.sum(axis=1)), pairs(counts.sum(axis=0))
    chance = first * second / max(pairs(counts.sum(keepdims=True)), 1)
    room = (first + second) / 2 - chance
    return {
        "same_class": counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum(),
        "adjusted_rand": (pairs(counts) - chance) / room if room > 0 else 1.0,
    }


def jaccard(counts: np.ndarray) -> np.ndarray:
    """For each class of the first division, its overlap with its match over their union."""
    union = counts.sum(axis=1, keepdims=True) + counts.sum(axis=0) - counts
    overlap = counts / np.maximum(union, 1)
    return overlap[linear_sum_assignment(overlap, maximize=True)]
