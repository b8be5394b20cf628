"""One network by any method, and the share of resamples that have each arc."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyorch.networks.climbing import hill_climb
from pyorch.networks.graphs import cpdag, extension, orient
from pyorch.networks.imputing import imputed
from pyorch.networks.independence import Skeleton, oriented, skeleton
from pyorch.networks.knowledge import Knowledge
from pyorch.networks.likelihood import Data, prepared
from pyorch.networks.ordering import order_search
from pyorch.networks.spec import Spec
from pyorch.parallel import Workers

LEANING = 0.55  # the least direction that is drawn as an arrow; nearer a half is a tie
_BATCH, _IMPUTING_ROUNDS = 10, 4
BRIEF = 100  # a resample's order search has this many times fewer restarts


@dataclass(frozen=True)
class Learned:
    graph: np.ndarray  # undirected where the data cannot decide
    dag: np.ndarray | None  # PC has none
    stopped_at: int | None = None

    @property
    def member(self) -> np.ndarray:
        """One DAG that the graph stands for."""
        return extension(self.graph) if self.dag is None else self.dag


def learn(
    data: Data,
    knowledge: Knowledge,
    spec: Spec,
    rng: np.random.Generator,
    poll: Callable[[], None],
    effort: int = 1,
    found: Skeleton | None = None,
) -> Learned:
    """`found` is the skeleton of these data, if that is already known."""
    within, stopped_at = knowledge, None
    if spec.method in ("pc", "hybrid"):
        found = found or skeleton(data, knowledge, spec.alpha, poll)
        if spec.method == "pc":
            return Learned(oriented(found, knowledge), None, found.stopped_at)
        within = Knowledge(knowledge.allowed & found.linked, knowledge.required)
        stopped_at = found.stopped_at
    if spec.method == "order":
        usual = int(np.clip(200_000 // len(data.levels) ** 2, 5, 300))
        restarts = usual if spec.restarts is None else spec.restarts
        dag = order_search(data, knowledge, restarts // effort, rng, poll)
    else:
        dag = hill_climb(data, within, spec.tabu, spec.restarts or 0, rng)
    return Learned(cpdag(dag, knowledge.allowed), dag, stopped_at)


@dataclass(frozen=True)
class Votes:
    """Shares of the resamples. An undirected edge counts half each way."""

    strength: np.ndarray
    direction: np.ndarray  # among the resamples that have the edge
    undirected: np.ndarray

    def averaged(self, threshold: float, fit: np.ndarray) -> np.ndarray:
        """The surest directions go in first, and one that would close a cycle is left open."""
        graph = self.strength > threshold
        # Resampling makes chance colliders. They must not direct an edge that most resamples
        # leave open, or that the `fit` to everyone does.
        decided = (self.direction - self.undirected / 2 > self.undirected) & ~(fit & fit.T)
        arrows = np.argwhere(graph & (self.direction > LEANING) & decided)
        for a, b in sorted(arrows.tolist(), key=lambda arc: -self.direction[arc[0], arc[1]]):
            if not orient(graph, a, b) and self.direction[a, b] == 1:
                graph[a, b] = graph[b, a] = False  # its other way may be forbidden
        return graph


def bootstrap(
    values: np.ndarray,
    missing: np.ndarray,
    levels: np.ndarray,
    knowledge: Knowledge,
    spec: Spec,
    workers: Workers,
    advance: Callable[[int], None],
) -> Votes:
    """Each resample draws people, imputes afresh, and shuffles the variables to break ties."""
    count, people = values.shape
    values = values.astype(np.uint8) if levels.all() else values
    incomplete = missing.any()

    def batch(numbers: range) -> np.ndarray:
        votes = np.zeros((2, count, count), np.uint8)
        for number in numbers:
            workers.check_running()
            rng = workers.rng("resample", number)
            rows, nodes = rng.integers(people, size=people), rng.permutation(count)
            own, known = values[nodes].take(rows, axis=1), knowledge.take(nodes)
            gaps = missing[nodes].take(rows, axis=1) if incomplete else None
            if gaps is not None:
                own = imputed(own, gaps, levels[nodes], known, _IMPUTING_ROUNDS, rng)
            data = prepared(own, levels[nodes], gaps)
            graph = learn(data, known, spec, rng, workers.check_running, BRIEF).graph
            votes[:, nodes[:, None], nodes] += np.array([graph & ~graph.T, graph & graph.T])
        return votes

    batches = workers.in_batches("resamples", batch, spec.bootstrap, _BATCH, advance)
    arcs, undirected = np.sum(batches, axis=0, dtype=int)
    found = arcs + arcs.T + undirected
    among = np.maximum(found, 1)
    return Votes(found / spec.bootstrap, (arcs + undirected / 2) / among, undirected / among)
