"""The tables of a run of `network`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pyorch.networks.cohort import Variables
from pyorch.networks.knowledge import Knowledge
from pyorch.networks.learning import Learned, Votes
from pyorch.networks.likelihood import IMPOSSIBLE, Data, node_scores
from pyorch.networks.model import Network, arcs_table, distance, edges
from pyorch.networks.partial import CORRELATION, OVERLAP, overlap, partial_correlations


def stable_arcs(network: Network, votes: Votes | None, knowledge: Knowledge) -> pd.DataFrame:
    a, b = edges(network.graph)
    signs = np.zeros(network.graph.shape, int)
    for local in network.locals:
        if len(local.continuous):
            signs[local.continuous, local.node] = np.sign(local.estimates[-1, 1:])
    table = network.arcs.assign(
        strength=votes.strength[a, b] if votes else np.nan,
        direction=votes.direction[a, b] if votes else np.nan,
        assumed=~knowledge.allowed[b, a],
        sign=(signs + signs.T)[a, b],
    )
    return table.sort_values("strength", ascending=False, kind="stable")


def strengths_table(names: list[str], votes: Votes) -> pd.DataFrame:
    """Each pair that any resample joined, in both orders."""
    (a, b), labels = np.nonzero(votes.strength), np.array(names, object)
    shares = {key: values[a, b] for key, values in vars(votes).items()}
    return pd.DataFrame({"from": labels[a], "to": labels[b], **shares})


def nodes_table(
    variables: Variables, network: Network, votes: Votes | None, places: np.ndarray
) -> pd.DataFrame:
    graph = network.graph
    weights = graph * (votes.strength if votes else 1.0)
    return pd.DataFrame(
        {
            "node": variables.names,
            "kind": np.where(variables.levels > 0, "discrete", "continuous"),
            "why": variables.why,
            "levels": variables.levels,
            "missing": variables.absent,
            "in_strength": (weights * ~graph.T).sum(axis=0),
            "out_strength": (weights * ~graph.T).sum(axis=1),
            "undirected_strength": (weights * graph.T).sum(axis=1),
            "markov_blanket": [", ".join(network.markov_blanket(name)) for name in variables.names],
            "x": places[:, 0],
            "y": places[:, 1],
        }
    )


def scores_table(network: Network, scores: np.ndarray) -> pd.DataFrame:
    parents = [", ".join(network.parents(name)) for name in network.nodes]
    possible = np.where(scores > IMPOSSIBLE, scores, np.nan)
    return pd.DataFrame({"node": network.nodes, "parents": parents, "bic": possible})


def method_tables(
    names: list[str], fits: Mapping[str, Learned], chosen: str, data: Data
) -> dict[str, pd.DataFrame]:
    """Each method's one fit to everyone."""
    arcs, rows = [], []
    for method, fit in fits.items():
        arcs.append(arcs_table(names, fit.graph))
        arcs[-1].insert(0, "method", method)
        scores = node_scores(data, fit.member)
        rows.append(
            {
                "method": method,
                "edges": len(arcs[-1]),
                "directed": arcs[-1]["directed"].sum(),
                "bic": scores.sum() if scores.min() > IMPOSSIBLE else np.nan,
                "distance": distance(fit.graph, fits[chosen].graph),
            }
        )
    return {"methods": pd.DataFrame(rows), "fits": pd.concat(arcs, ignore_index=True)}


def partial_tables(variables: Variables, values: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The partial correlations, and the near-duplicates. Three or more categories have neither."""
    ordered = variables.levels <= 2
    names = np.array(variables.names, object)[ordered]
    correlation = np.corrcoef(values[ordered]) if len(names) > 1 else np.eye(1)
    partial = partial_correlations(correlation, values.shape[1])
    a, b = np.nonzero(np.triu(partial, 1))
    columns = {
        "partial_correlation": partial,
        "correlation": correlation,
        "overlap": overlap(partial),
    }
    table = pd.DataFrame(
        {"from": names[a], "to": names[b]} | {k: v[a, b] for k, v in columns.items()}
    )
    alike = (table["overlap"] >= OVERLAP) & (table["correlation"].abs() >= CORRELATION)
    return table, table[alike].sort_values("overlap", ascending=False)


def closeness(network: Network, votes: Votes | None, partial: pd.DataFrame) -> np.ndarray:
    """How much it matters that two nodes are drawn near each other."""
    weights = np.zeros(network.graph.shape)
    a, b = ([network.nodes.index(name) for name in partial[end]] for end in ("from", "to"))
    size = partial["partial_correlation"].abs().to_numpy()
    weights[a, b] = weights[b, a] = np.where(size > 0.05, size.clip(max=0.35), 0)
    if votes:
        weights[votes.strength > 0.5] = 0.5
    weights[network.graph | network.graph.T] = 1
    return weights
