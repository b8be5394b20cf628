"""Graphs as square boolean arrays. [a, b] is an arc from a to b, and an undirected edge is both."""

import numpy as np

from pyorch.networks.compiled import compiled


@compiled
def reachable(dag: np.ndarray) -> np.ndarray:
    """Whether a path leads from each node to each other."""
    below, order = dag.copy(), topological(dag)
    for a in order[::-1]:
        for child in range(len(dag)):
            if dag[a, child]:
                for b in range(len(dag)):
                    below[a, b] |= below[child, b]
    return below


@compiled
def topological(dag: np.ndarray) -> np.ndarray:
    """The nodes with parents first. Any on or after a cycle are missing."""
    count, done = len(dag), 0
    waiting, order = np.zeros(count, np.int64), np.empty(count, np.int64)
    for a in range(count):
        for b in range(count):
            waiting[b] += dag[a, b]
    for node in range(count):
        if not waiting[node]:
            order[done] = node
            done += 1
    for at in range(count):
        if at < done:
            for child in range(count):
                if dag[order[at], child]:
                    waiting[child] -= 1
                    if not waiting[child]:
                        order[done] = child
                        done += 1
    return order[:done]


def cpdag(dag: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
    """Directed only where every equivalent graph of `allowed` arcs agrees."""
    linked = dag | dag.T
    apart = ~linked & ~np.eye(len(dag), dtype=bool)
    colliding = dag & (apart.astype(np.float32) @ dag.astype(np.float32) > 0)
    graph = linked & ~colliding.T
    return propagated(graph if allowed is None else graph & allowed, apart)


@compiled
def propagated(graph: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """Apply Meek's four rules. `apart` marks the pairs that are known to be separated."""
    changed = True
    while changed:
        changed = False
        for a in range(len(graph)):
            for b in range(len(graph)):
                if graph[a, b] and graph[b, a] and _compelled(graph, apart, a, b):
                    # Tests on finite data can contradict each other, and no cycle may come of it.
                    changed |= orient(graph, a, b)
    return graph


@compiled
def _compelled(graph: np.ndarray, apart: np.ndarray, a: int, b: int) -> bool:
    for c in range(len(graph)):
        if graph[c, a] and not graph[a, c] and apart[c, b]:
            return True
        if not graph[c, b] or graph[b, c]:
            continue
        if graph[a, c] and not graph[c, a]:
            return True
        for d in range(len(graph)):
            if graph[a, d] and graph[d, a] and d != b:
                if graph[a, c] and graph[d, b] and not graph[b, d] and apart[c, d]:
                    return True
                if graph[d, c] and not graph[c, d] and apart[d, b] and not apart[a, c]:
                    return True
    return False


@compiled
def orient(graph: np.ndarray, a: int, b: int) -> bool:
    """Make an edge an arc from a to b, unless that closes a cycle."""
    seen, stack = np.zeros(len(graph), np.bool_), np.full(len(graph), b)
    waiting = 1
    while waiting:
        waiting -= 1
        node = stack[waiting]
        for child in range(len(graph)):
            if graph[node, child] and not graph[child, node] and not seen[child]:
                seen[child], stack[waiting] = True, child
                waiting += 1
    if not seen[a]:
        graph[b, a] = False
    return not seen[a]


def extension(graph: np.ndarray) -> np.ndarray:
    """A DAG with this graph's arcs and, if that can be, no new collider (Dor and Tarsi 1992)."""
    arcs, linked = graph & ~graph.T, graph | graph.T
    dag, left = arcs.copy(), np.ones(len(graph), bool)

    def new_colliders(node: int) -> int:
        loose = graph[node] & graph[:, node] & left
        return int((~linked[np.ix_(loose, linked[node] & left)]).sum() - loose.sum())

    while left.any():
        sinks = np.flatnonzero(left & ~(arcs & left).any(axis=1))[::-1]
        last = next((n for n in sinks if not new_colliders(n)), None)
        last = min(sinks, key=new_colliders) if last is None else last
        left[last] = False
        dag[linked[last] & left, last] = True
    return dag
