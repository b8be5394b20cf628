"""A learned network with its local distributions, and the questions that it can answer."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from pyorch.errors import InputError, listed, suggestion
from pyorch.networks.local import Local
from pyorch.networks.spec import Which
from pyorch.options import check_choice, check_options, check_whole, column_list
from pyorch.runs.run import Run, load_run
from pyorch.tables.column import fold

_MOST_SIMULATED = 100_000_000  # cells


@dataclass(frozen=True, repr=False, eq=False)
class Network:
    """`graph[a, b]` is an arc from node a to node b, and an undirected edge is both ways.

    The local distributions are those of one DAG that the graph stands for.
    """

    nodes: list[str]
    levels: list[list[str]]  # none for a continuous node
    graph: np.ndarray
    locals: list[Local]

    def __repr__(self) -> str:
        return f"<Network of {len(self.nodes)} nodes and {len(self.arcs)} edges>"

    @property
    def arcs(self) -> pd.DataFrame:
        """A row for each edge: `from`, `to` and `directed`."""
        return arcs_table(self.nodes, self.graph)

    def parents(self, node: str) -> list[str]:
        """In the DAG of the local distributions."""
        local = self.locals[self._place(node)]
        return [self.nodes[place] for place in sorted([*local.discrete, *local.continuous])]

    def markov_blanket(self, node: str) -> list[str]:
        """The nodes given which this one is independent of all the rest."""
        place = self._place(node)
        families = [{local.node, *local.discrete, *local.continuous} for local in self.locals]
        found = set().union(*(family for family in families if place in family)) - {place}
        return [self.nodes[other] for other in sorted(found)]

    def d_separated(
        self,
        first: str | Sequence[str],
        second: str | Sequence[str],
        given: str | Sequence[str] = (),
    ) -> bool:
        """Whether the network makes two nodes, or sets of them, independent given others."""
        sets = [
            {
                self.nodes[self._place(name)]
                for name in ([own] if own in self.nodes else column_list(own))
            }
            for own in (first, second, given)
        ]
        if not (sets[0] and sets[1]) or sum(map(len, sets)) > len(set().union(*sets)):
            raise InputError("Name two nodes, or sets of them. No node may be named twice.")
        return nx.is_d_separator(self._dag(), *sets)

    def distance(self, other: "Network") -> int:
        """The structural Hamming distance: how many pairs are joined differently in the two."""
        if unshared := set(map(fold, self.nodes)) ^ set(map(fold, other.nodes)):
            raise InputError(f"Only one of the two networks has {listed(sorted(unshared))}.")
        places = [other._place(node) for node in self.nodes]
        return distance(self.graph, other.graph[np.ix_(places, places)])

    def distribution(self, node: str) -> pd.DataFrame:
        """A row for each chance or coefficient, in each configuration of the discrete parents."""
        local = self.locals[self._place(node)]
        given = [
            ", ".join(
                f"{self.nodes[parent]} = {self.levels[parent][code]}"
                for parent, code in zip(local.discrete, codes, strict=True)
            )
            for codes in local.configurations
        ]
        terms, estimates, errors = self.levels[local.node], local.estimates, local.errors
        if len(local.sd):
            terms = ["(intercept)", *(self.nodes[place] for place in local.continuous), "(sd)"]
            estimates = np.column_stack([estimates, local.sd])
            errors = np.column_stack([errors, np.nan * local.sd])
        return pd.DataFrame(
            {
                "node": self.nodes[local.node],
                "given": np.repeat([*given, "(pooled)" if len(local.discrete) else ""], len(terms)),
                "people": local.people.repeat(len(terms)),
                "term": terms * len(estimates),
                "estimate": estimates.ravel(),
                "se": errors.ravel(),
            }
        )

    def simulate(self, people: int, seed: int = 1) -> pd.DataFrame:
        """A table drawn from the local distributions. A scale's values come out as any number."""
        check_options(seed=seed)
        check_whole("people", people, 1, _MOST_SIMULATED // len(self.nodes))
        rng, values = np.random.default_rng(seed), np.zeros((len(self.nodes), people))
        for place in map(self.nodes.index, nx.topological_sort(self._dag())):
            values[place] = self.locals[place].draw(values, rng)
        return pd.DataFrame(
            {
                node: pd.Categorical.from_codes(row.astype(int), levels) if levels else row
                for node, levels, row in zip(self.nodes, self.levels, values, strict=True)
            }
        )

    def model_string(self) -> str:
        """The DAG as bnlearn's model2network reads it."""
        if unfit := [node for node in self.nodes if set(node) & set("[]|:\n")]:
            raise InputError(f"A model string cannot hold [ ] | or : in a name: {listed(unfit)}.")
        return "".join(
            f"[{node}{'|' * bool(self.parents(node))}{':'.join(self.parents(node))}]"
            for node in nx.topological_sort(self._dag())
        )

    def describe(self) -> dict[str, Any]:
        """In a form that JSON holds."""
        return {
            "nodes": self.nodes,
            "levels": self.levels,
            "arcs": np.argwhere(self.graph).tolist(),
            "locals": [
                {
                    field.name: np.asarray(getattr(local, field.name)).tolist()
                    for field in fields(Local)
                }
                for local in self.locals
            ],
        }

    def _dag(self) -> nx.DiGraph:
        dag: nx.DiGraph = nx.DiGraph()
        dag.add_nodes_from(self.nodes)
        dag.add_edges_from((parent, node) for node in self.nodes for parent in self.parents(node))
        return dag

    def _place(self, node: str) -> int:
        if node in self.nodes:
            return self.nodes.index(node)
        if fold(node) in (folded := list(map(fold, self.nodes))):
            return folded.index(fold(node))
        raise InputError(f'The network has no node "{node}". {suggestion(node, self.nodes)}')


def load_network(run: str | Path | Run, which: Which = "stable") -> Network:
    """Open the network of a run.

    Args:
        run: A name under runs/, a path, or what `network` returned.
        which: The network of the stable edges, or the one fit to everyone. With no bootstrap,
            they are the same.
    """
    check_choice("which", which, Which)
    path = load_run(run, "network").path / "network.json"
    try:
        saved = json.loads(path.read_text(encoding="utf-8"))[which]
    except (OSError, ValueError):
        raise InputError(f"{path} cannot be read. Restore it, or run again.") from None
    graph = np.zeros((len(saved["nodes"]),) * 2, bool)
    for a, b in saved["arcs"]:
        graph[a, b] = True
    kinds = dict.fromkeys(["estimates", "errors", "sd"], float)
    fitted = [
        Local(own.pop("node"), **{key: np.array(v, kinds.get(key, int)) for key, v in own.items()})
        for own in saved["locals"]
    ]
    return Network(saved["nodes"], saved["levels"], graph, fitted)


def edges(graph: np.ndarray) -> tuple[np.ndarray, ...]:
    """The ends of each edge, with an undirected one given once."""
    return np.nonzero(graph & ~np.tril(graph.T))


def arcs_table(nodes: Sequence[str], graph: np.ndarray) -> pd.DataFrame:
    (a, b), names = edges(graph), np.array(nodes, object)
    return pd.DataFrame({"from": names[a], "to": names[b], "directed": ~graph[b, a]})


def distance(first: np.ndarray, second: np.ndarray) -> int:
    differs = first != second
    return int((differs | differs.T).sum()) // 2
