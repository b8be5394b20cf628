"""Search over orders of the variables, in the manner of BOSS and FLOP.

Given an order, each node picks its parents from those before it. A move takes one node to its best
place. That can turn many arcs at once, so it escapes optima at which hill climbing stops.
"""

from collections.abc import Callable

import numpy as np

from pyorch.networks.climbing import hill_climb
from pyorch.networks.compiled import compiled, uncounted
from pyorch.networks.graphs import topological
from pyorch.networks.knowledge import Knowledge
from pyorch.networks.likelihood import Data, likeliest_parent, score

_MARGIN = 1e-6
_KICKS = 4  # random moves before each restart
_BARRED, _FREE, _REQUIRED = range(3)


def order_search(
    data: Data,
    knowledge: Knowledge,
    restarts: int,
    rng: np.random.Generator,
    poll: Callable[[], None],
) -> np.ndarray:
    """It starts from hill climbing's graph, so it never scores less."""
    dag = hill_climb(data, knowledge, 0, 0, rng)
    count = len(dag)
    rules = np.ascontiguousarray((1 * knowledge.allowed + knowledge.required).T, np.int8)
    # A row of `families` has a node's parents, and in its last cell their number.
    order, families = topological(dag), np.zeros((count, count + 1), np.int64)
    for node, column in enumerate(dag.T):
        families[node, : column.sum()], families[node, -1] = np.flatnonzero(column), column.sum()
    best = -np.inf
    for restart in range(restarts + 1):
        poll()
        trial, theirs = order.copy(), families.copy()
        kicks = rng.integers(count, size=(_KICKS if restart else 0, 2))
        found = _settle(data, rules, trial, theirs, kicks, rng.permutation(count))
        if found > best - _MARGIN:
            best, order, families = max(found, best), trial, theirs
    dag = np.zeros_like(dag)
    for node, family in enumerate(families):
        dag[family[: family[-1]], node] = True
    return dag


@compiled
def _settle(
    data: Data,
    rules: np.ndarray,
    order: np.ndarray,
    families: np.ndarray,
    kicks: np.ndarray,
    turns: np.ndarray,
) -> float:
    """Send each node in `kicks` to its place there, and then move nodes until none gains."""
    passed, turn, idle = families.copy(), 0, 0
    while idle < len(order):
        if turn < len(kicks):
            node, place = kicks[turn, 0], kicks[turn, 1]
        else:
            node, place = turns[turn % len(order)], -1
        gain = _move(data, rules, order, families, passed, node, place)
        idle = 0 if gain > _MARGIN or turn < len(kicks) else idle + 1
        turn += 1
    total = 0.0
    for node in range(len(order)):
        total += score(data, node, families[node], families[node, -1])
    return total


@compiled
def _move(
    data: Data,
    rules: np.ndarray,
    order: np.ndarray,
    families: np.ndarray,
    passed: np.ndarray,
    node: int,
    forced: int,
) -> float:
    """Slide a node each way, and leave it at its best place, or as near `forced` as it can go.

    `passed` gets the family that each other node would have once this one had gone past it.
    """
    start = 0
    while order[start] != node:
        start += 1
    most, end, family, trial = 0.0, start, families[node].copy(), order.copy()
    for step in (-1, 1):
        own, gain, place = families[node].copy(), 0.0, start
        while 0 <= place + step < len(order) and (forced < 0 or (forced - place) * step > 0):
            other = order[place + step]
            first, last = (node, other) if step < 0 else (other, node)
            if rules[first, last] == _REQUIRED and rules[last, first] == _BARRED:
                break
            trial[place], trial[place + step] = other, node
            place += step
            _copy(families[other], passed[other])
            ahead, behind = (own, passed[other]) if step < 0 else (passed[other], own)
            at = min(place, place - step)
            gain += _lose(data, rules, first, ahead, last, trial, at)
            gain += _gain(data, rules, last, behind, first, trial, at + 1)
            if gain > most + _MARGIN or forced >= 0:
                most, end = gain, place
                _copy(own, family)
        for at in range(len(order)):
            trial[at] = order[at]
    step = 1 if end > start else -1
    for place in range(start, end, step):
        order[place] = order[place + step]
        _copy(passed[order[place]], families[order[place]])
    order[end] = node
    _copy(family, families[node])
    return most


@uncounted
def _copy(family: np.ndarray, to: np.ndarray) -> None:
    to[-1] = family[-1]
    for at in range(family[-1]):
        to[at] = family[at]


@uncounted
def _lose(
    data: Data,
    rules: np.ndarray,
    node: int,
    family: np.ndarray,
    other: int,
    order: np.ndarray,
    place: int,
) -> float:
    """The change in a node's score when `other` may no longer be its parent."""
    for at in range(family[-1]):
        if family[at] == other:
            before = score(data, node, family, family[-1])
            family[-1] -= 1
            family[at] = family[family[-1]]
            return _choose(data, rules, node, family, order, place) - before
    return 0.0


@uncounted
def _gain(
    data: Data,
    rules: np.ndarray,
    node: int,
    family: np.ndarray,
    other: int,
    order: np.ndarray,
    place: int,
) -> float:
    """The change when `other` may now be a parent: as one more, or in the place of another."""
    if rules[node, other] == _BARRED:
        return 0.0
    count = family[-1]
    before = score(data, node, family, count)
    family[count] = other
    if rules[node, other] == _REQUIRED or score(data, node, family, count + 1) > before + _MARGIN:
        family[-1] += 1
        return _choose(data, rules, node, family, order, place) - before
    # A second parent multiplies the size of a table, so a better one may only fit in exchange.
    for at in range(count):
        parent = family[at]
        if data.levels[parent] and rules[node, parent] == _FREE:
            family[at] = other
            if score(data, node, family, count) > before + _MARGIN:
                return _choose(data, rules, node, family, order, place) - before
            family[at] = parent
    return 0.0


@uncounted
def _choose(
    data: Data, rules: np.ndarray, node: int, family: np.ndarray, order: np.ndarray, place: int
) -> float:
    """Add or drop whichever of the nodes before `place` helps most, until none does."""
    best = score(data, node, family, family[-1])
    while True:
        count, added, dropped = family[-1], -1, -1
        for at in range(count):
            parent = family[at]
            if rules[node, parent] == _FREE:
                family[at] = family[count - 1]
                found = score(data, node, family, count - 1)
                family[at] = parent
                if found > best + _MARGIN:
                    best, dropped = found, at
        if dropped >= 0:
            family[dropped], family[-1] = family[count - 1], count - 1
            continue
        gaussian = not data.codes.shape[1]
        for at in range(1 if gaussian else place):
            other = order[at]
            if gaussian:
                other = likeliest_parent(data, node, family[:count], order[:place], rules[node])
            new = other >= 0 and rules[node, other] == _FREE
            for held in range(count):
                new &= family[held] != other
            if new:
                family[count] = other
                found = score(data, node, family, count + 1)
                if found > best + _MARGIN:
                    best, added = found, other
        if added < 0:
            return best
        family[count], family[-1] = added, count + 1
