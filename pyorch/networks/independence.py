"""PC-stable: remove the edges that tests of independence explain away, and orient the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np
from scipy.special import chdtrc, fdtrc

from pyorch.networks.compiled import compiled
from pyorch.networks.graphs import orient, propagated
from pyorch.networks.knowledge import Knowledge
from pyorch.networks.likelihood import IMPOSSIBLE, Data, likelihood

MOST_TESTS = 5_000_000  # with one size of conditioning set


@dataclass(frozen=True)
class Skeleton:
    linked: np.ndarray
    separators: dict[tuple[int, int], tuple[float, set[int]]]  # the largest p, and its set
    stopped_at: int | None  # the size of set for which there were too many tests


def skeleton(data: Data, knowledge: Knowledge, alpha: float, poll: Callable[[], None]) -> Skeleton:
    """Pairs that may not be joined are tested too, since being forbidden is not independence."""
    linked, required = knowledge.allowed | knowledge.allowed.T, knowledge.required
    undecided = [(a, b) for a, b in np.argwhere(np.triu(~(required | required.T), 1)).tolist()]
    separators: dict[tuple[int, int], tuple[float, set[int]]] = {}
    for size in range(len(linked) - 1):
        near = [np.flatnonzero(row).tolist() for row in linked]
        sides = {
            (a, b): [[n for n in near[a] if n != b], [n for n in near[b] if n != a]]
            for a, b in undecided
        }
        tests = sum(comb(len(side), size) for pair in sides.values() for side in pair)
        if not tests or tests > MOST_TESTS:
            return Skeleton(linked, separators, size if tests else None)
        for (a, b), pair in sides.items():
            poll()
            sets = list(dict.fromkeys(given for side in pair for given in combinations(side, size)))
            if sets:
                p = p_values(data, a, b, np.array(sets, np.int64).reshape(len(sets), size))
                if p[best := p.argmax()] > alpha:
                    linked[a, b] = linked[b, a] = False
                    separators[a, b] = p[best], set(sets[best])
        undecided = [pair for pair in sides if pair not in separators]
    return Skeleton(linked, separators, None)


def oriented(found: Skeleton, knowledge: Knowledge) -> np.ndarray:
    """Colliders go in from the surest down. One that contradicts what is there is passed over."""
    graph, apart = found.linked & knowledge.allowed, np.zeros_like(found.linked)
    _break_cycles(graph, knowledge)
    for (a, b), (_, given) in sorted(found.separators.items(), key=lambda item: -item[1][0]):
        apart[a, b] = apart[b, a] = True
        for middle in np.flatnonzero(graph[a] & graph[b]).tolist():
            if middle not in given:
                trial = graph.copy()
                if orient(trial, a, middle) and orient(trial, b, middle):
                    graph = trial
    return propagated(graph, apart)


def _break_cycles(graph: np.ndarray, knowledge: Knowledge) -> None:
    """Edges that may each point only one way can form a cycle. Then the last of them is dropped."""
    arcs = np.argwhere(graph & ~graph.T & ~knowledge.required)
    graph[arcs[:, 1], arcs[:, 0]] = True
    for a, b in arcs:
        if not orient(graph, a, b):
            graph[a, b] = graph[b, a] = False


def p_values(data: Data, a: int, b: int, sets: np.ndarray) -> np.ndarray:
    """The partial correlation's t test if all are continuous, and otherwise G²."""
    statistic, df = _likelihood_ratios(data, a, b, sets)
    statistic *= data.seen[a, b]
    if data.levels.any():
        p = chdtrc(df, statistic)
    else:
        residual = data.people - 2 - sets.shape[1]
        p = fdtrc(1, residual, residual * np.expm1(statistic / data.people))
    return np.where(np.isnan(p), 0, p)  # a test that cannot be made removes nothing


@compiled
def _likelihood_ratios(data: Data, a: int, b: int, sets: np.ndarray) -> np.ndarray:
    """Twice the gain from making `b` a parent of `a`, and the parameters that it costs."""
    if data.levels[a]:
        a, b = b, a
    found, parents = np.zeros((2, len(sets))), np.empty(sets.shape[1] + 2, np.int64)
    for row, given in enumerate(sets):
        count = np.int64(0)
        for node in given:
            if data.levels[node] or not data.levels[a]:
                parents[count] = node
                count += 1
        parents[count] = b
        _add(data, a, parents[: count + 1], 1.0, found, row)
        _add(data, a, parents[:count], -1.0, found, row)
        # Two discrete nodes take no continuous parent, so such a node is tested as their child.
        for node in given:
            if data.levels[a] and not data.levels[node]:
                parents[count], parents[count + 1] = a, b
                _add(data, node, parents[: count + 2], 1.0, found, row)
                _add(data, node, parents[: count + 1], -1.0, found, row)
                parents[count] = b
                _add(data, node, parents[: count + 1], -1.0, found, row)
                _add(data, node, parents[:count], 1.0, found, row)
                parents[count] = node
                count += 1
        if found[0, row] < 0:
            found[0, row] = 0
    return found


@compiled
def _add(
    data: Data, node: int, parents: np.ndarray, sign: float, found: np.ndarray, row: int
) -> None:
    best, _, size = likelihood(data, node, parents)
    found[0, row] += np.nan if best == IMPOSSIBLE else 2 * sign * best
    found[1, row] += sign * size
