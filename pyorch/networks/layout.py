"""Places for the nodes, on a staggered grid so that no two labels can overlap."""

import networkx as nx
import numpy as np
from scipy.optimize import linear_sum_assignment

from pyorch.networks.compiled import compiled, uncounted

ROW_HEIGHT = 0.62  # in columns
_CELLS = 1.6  # for each node
_THROUGH, _CROSSING = 8.0, 1.5  # what each costs, in lengths of edge
_MOST_POLISHED = 80


def layout(weights: np.ndarray) -> np.ndarray:
    """An x and y for each node. `weights` says how much it matters that each pair is close."""
    count = len(weights)
    across = max(round(np.sqrt(_CELLS * count * ROW_HEIGHT / 1.05)), 2)
    cells = np.array(
        [
            (column + row % 2 / 2, ROW_HEIGHT * row)
            for row in range(int(np.ceil(_CELLS * count / across)))
            for column in range(across)
        ]
    )
    rough = nx.spring_layout(nx.from_numpy_array(weights + 0.3 / count), seed=0, iterations=200)
    ranks = np.array(list(rough.values())).argsort(axis=0).argsort(axis=0)
    wanted = ranks / (count - 1) * cells.max(axis=0)
    places = linear_sum_assignment(((wanted[:, None] - cells) ** 2).sum(axis=2))[1]
    if count <= _MOST_POLISHED:
        ends = np.ascontiguousarray(np.argwhere(np.triu(weights, 1)))
        moves = np.random.default_rng(0).random((1000 * count, 3))
        _anneal(cells, places, ends, weights, moves)
    return cells[places]


@compiled
def _anneal(
    cells: np.ndarray, places: np.ndarray, ends: np.ndarray, weights: np.ndarray, moves: np.ndarray
) -> None:
    """Swap the contents of two cells if that tidies the drawing, or at first if it nearly does."""
    for step in range(len(moves)):
        node, cell = int(moves[step, 0] * len(places)), int(moves[step, 1] * len(cells))
        home, other = places[node], node
        for each in range(len(places)):
            if places[each] == cell:
                other = each
        before = _cost(cells, places, ends, weights, node, other)
        places[other], places[node] = home, cell
        worse = _cost(cells, places, ends, weights, node, other) - before
        if worse > -1.5 * (1 - step / len(moves)) ** 2 * np.log(moves[step, 2]):
            places[other], places[node] = cell, home


@uncounted
def _cost(
    cells: np.ndarray, places: np.ndarray, ends: np.ndarray, weights: np.ndarray, u: int, v: int
) -> float:
    """The terms that depend on where nodes u and v are. Only the firm edges must stay clear."""
    total = 0.0
    for edge in range(len(ends)):
        a, b = ends[edge, 0], ends[edge, 1]
        moved, weight = a == u or a == v or b == u or b == v, weights[a, b] ** 2  # noqa: SIM109
        x, y = cells[places[a], 0], cells[places[a], 1]
        dx, dy = cells[places[b], 0] - x, cells[places[b], 1] - y
        total += moved * weight * np.sqrt(dx * dx + dy * dy)
        if weight < 0.2:
            continue
        for at in range(len(places) if moved else 1 + (u != v)):
            node = at if moved else v if at else u
            px, py = cells[places[node], 0] - x, cells[places[node], 1] - y
            along = (px * dx + py * dy) / (dx * dx + dy * dy)
            # A label is a box, wider than it is tall.
            if 0.01 < along < 0.99 and abs(px * dy - py * dx) < 0.14 * abs(dx) + 0.36 * abs(dy):
                total += _THROUGH * weight
        for second in range(len(ends) if moved else 0):
            c, d = ends[second, 0], ends[second, 1]
            if weights[c, d] >= 0.5:
                cx, cy = cells[places[c], 0] - x, cells[places[c], 1] - y
                ex, ey = cells[places[d], 0] - x, cells[places[d], 1] - y
                first_side, second_side = cx * dy - cy * dx, ex * dy - ey * dx
                area = cx * ey - cy * ex
                if (
                    first_side * second_side < -1e-9
                    and area * (area - first_side + second_side) < -1e-9
                ):
                    total += _CROSSING * weight * weights[c, d] ** 2
    return total
