"""Hill climbing over single arcs, with a tabu list and restarts."""

import numpy as np

from pyorch.networks.compiled import compiled
from pyorch.networks.graphs import reachable
from pyorch.networks.knowledge import Knowledge
from pyorch.networks.likelihood import Data, node_scores, score

# A later move must win by this. With the order of the scan, it breaks ties as bnlearn does.
_MARGIN = 1.4901161193847656e-08
_ADD, _DELETE, _REVERSE = range(3)


def hill_climb(
    data: Data, knowledge: Knowledge, tabu: int, restarts: int, rng: np.random.Generator
) -> np.ndarray:
    """Each restart drops a fifth of the best graph's arcs, and reverses a fifth where it may."""
    allowed, required = knowledge.allowed, knowledge.required
    best = _climb(data, knowledge.least_dag(), allowed, required, tabu)
    for _ in range(restarts):
        start = best & (required | (rng.random(best.shape) > 0.2))
        for a, b in np.argwhere(start & allowed.T & (rng.random(best.shape) < 0.2)):
            start[a, b] = False
            start[(a, b) if reachable(start)[a, b] else (b, a)] = True
        found = _climb(data, start, allowed, required, tabu)
        if node_scores(data, found).sum() > node_scores(data, best).sum() + _MARGIN:
            best = found
    return best


@compiled
def _climb(
    data: Data, dag: np.ndarray, allowed: np.ndarray, required: np.ndarray, tabu: int
) -> np.ndarray:
    """It goes on for `tabu` moves past an optimum, and avoids that many of the last graphs."""
    count, best = len(dag), dag.copy()
    gains = np.zeros((count, count))  # from adding or deleting each arc
    for node in range(count):
        _update(data, dag, allowed, node, gains)
    recent, key = np.zeros(tabu, np.int64), 0
    behind, idle, moves = 0.0, 0, 0
    while True:
        below, most = reachable(dag), -np.inf if idle < tabu else -behind
        chosen, source, target, chosen_key = -1, 0, 0, 0
        for move in range(3):
            for a in range(count):
                for b in range(count):
                    if dag[a, b] == (move == _ADD):
                        continue
                    gain = gains[a, b] + (gains[b, a] if move == _REVERSE else 0)
                    if not gain > most + _MARGIN:
                        continue
                    if move == _ADD:
                        legal = allowed[a, b] and not below[b, a]
                    elif move == _DELETE:
                        legal = not required[a, b]
                    else:
                        legal = allowed[b, a]
                        for other in range(count):
                            legal &= not (dag[a, other] and below[other, b])
                    after = key ^ data.salts[0, a] * data.salts[1, b]
                    if move == _REVERSE:
                        after ^= data.salts[0, b] * data.salts[1, a]
                    for earlier in recent:
                        legal &= earlier != after
                    if legal:
                        most, chosen, source, target, chosen_key = gain, move, a, b, after
        if chosen < 0:
            return best
        dag[source, target] = chosen == _ADD
        if chosen == _REVERSE:
            dag[target, source] = True
            _update(data, dag, allowed, source, gains)
        _update(data, dag, allowed, target, gains)
        if tabu:
            recent[moves % tabu] = key
        key, moves, behind, idle = chosen_key, moves + 1, behind + most, idle + 1
        if behind > _MARGIN:
            best, behind, idle = dag.copy(), 0.0, 0


@compiled
def _update(data: Data, dag: np.ndarray, allowed: np.ndarray, node: int, gains: np.ndarray) -> None:
    parents, count = np.empty(len(dag), np.int64), 0
    for other in range(len(dag)):
        parents[count] = other
        count += dag[other, node]
    now = score(data, node, parents, count)
    for other in range(len(dag)):
        if allowed[other, node] and not dag[other, node]:
            parents[count] = other
            gains[other, node] = score(data, node, parents, count + 1) - now
    for at in range(count):
        parent = parents[at]
        parents[at] = parents[count - 1]
        gains[parent, node] = score(data, node, parents, count - 1) - now
        parents[at] = parent
