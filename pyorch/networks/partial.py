"""The partial-correlation network by the EBIC graphical lasso, and items that nearly repeat."""

import numpy as np

from pyorch.networks.compiled import compiled

_GAMMA, _PENALTIES, _LEAST_PENALTY = 0.5, 100, 0.01
_TOLERANCE = 1e-5
OVERLAP, CORRELATION = 0.25, 0.5  # two items that reach both are near-duplicates


def partial_correlations(correlation: np.ndarray, people: int) -> np.ndarray:
    """At the penalty with the least extended BIC (Foygel and Drton 2010)."""
    count = len(correlation)
    largest = np.abs(correlation - np.eye(count)).max(initial=1e-9)
    fitted, slopes = np.eye(count), np.zeros((count, count))
    cost, least, best = np.log(people) + 4 * _GAMMA * np.log(count), np.inf, np.eye(count)
    last = largest
    for penalty in np.geomspace(largest, _LEAST_PENALTY * largest, _PENALTIES):
        # The last fit, drawn towards the data until it is within the new penalty of them.
        fitted, last = correlation + penalty / last * (fitted - correlation), penalty
        precision = graphical_lasso(correlation, penalty, fitted, slopes)
        misfit = np.sum(correlation * precision) - np.linalg.slogdet(precision)[1]
        edges = np.count_nonzero(np.triu(precision, 1))
        if (ebic := people * misfit + edges * cost) < least:
            least, best = ebic, precision
        elif people * (count + np.linalg.slogdet(correlation)[1]) + edges * cost > least:
            break  # even a perfect fit with this many edges would lose
    scale = np.sqrt(np.diag(best))
    return np.where(np.eye(count), 0, -best / np.outer(scale, scale)) + 0.0


def graphical_lasso(
    correlation: np.ndarray, penalty: float, fitted: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """The precision matrix. `fitted` and `slopes` are where to start, and are updated."""
    _descend(correlation, penalty, fitted, slopes)
    diagonal = 1 / (1 - (fitted * slopes).sum(axis=1))
    precision = (np.eye(len(slopes)) - slopes) * diagonal[:, None]
    return (precision + precision.T) / 2


@compiled
def _descend(
    correlation: np.ndarray, penalty: float, fitted: np.ndarray, slopes: np.ndarray
) -> None:
    """A lasso of each variable on the rest, in turn (Friedman, Hastie and Tibshirani 2008)."""
    count = len(correlation)
    for _ in range(500):
        moved = 0.0
        for node in range(count):
            own, predicted = slopes[node], np.zeros(count)
            for other in range(count):
                if own[other]:
                    for each in range(count):
                        predicted[each] += own[other] * fitted[other, each]
            for _ in range(5000):
                largest = 0.0
                for other in range(count):
                    free = correlation[node, other] - predicted[other] + own[other]
                    change = max(free - penalty, 0.0) + min(free + penalty, 0.0) - own[other]
                    if change and other != node:
                        own[other] += change
                        largest = max(largest, abs(change))
                        for each in range(count):
                            predicted[each] += change * fitted[other, each]
                if largest < _TOLERANCE:
                    break
            for other in range(count):
                if other != node:
                    moved = max(moved, abs(predicted[other] - fitted[node, other]))
                    fitted[node, other] = fitted[other, node] = predicted[other]
        if moved < 10 * _TOLERANCE:
            return


def overlap(partial: np.ndarray) -> np.ndarray:
    """Weighted topological overlap: how far two items are tied together and to the same others."""
    weight = np.abs(partial)
    total = weight.sum(axis=1)
    return (weight @ weight + weight) / (np.minimum.outer(total, total) + 1 - weight)
