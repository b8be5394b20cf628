"""Small networks with known answers, and slow but plain ways to work those out."""

from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
from scipy import stats

import pyorch
from pyorch.networks.likelihood import prepared


def learn(table, **options):
    defaults = {"bootstrap": 0, "report": False, "overwrite": True, "quiet": True}
    return pyorch.network(table, **defaults | options)


def arcs(table):
    """As pairs, with an undirected edge both ways."""
    forward = set(zip(table["from"], table["to"], strict=True))
    undirected = table[~table["directed"].astype(bool)] if "directed" in table else table[:0]
    return forward | set(zip(undirected["to"], undirected["from"], strict=True))


def skeleton(pairs):
    return set(map(frozenset, pairs))


def linear(text, people=2000, seed=0):
    """A table from arcs such as "ab bc", which are listed with parents first."""
    rng, pairs = np.random.default_rng(seed), text.split()
    table = pd.DataFrame({name: rng.normal(size=people) for name in sorted(set("".join(pairs)))})
    for parent, *child in pairs:
        if child:
            table[child[0]] += 0.8 * table[parent]
    return table


def mixed(seed, people=300, discrete=2, continuous=3):
    """Discrete columns first. Each column depends on some of those before it."""
    rng, table = np.random.default_rng(seed), pd.DataFrame()
    for place, name in enumerate("abcdefgh"[: discrete + continuous]):
        latent = rng.normal(size=people)
        for earlier in table:
            latent += rng.choice([0, 0, 0.7, -0.7]) * table[earlier].to_numpy()
        levels = 2 + place % 2
        table[name] = pd.qcut(latent, levels, labels=False) if place < discrete else latent
    return table


def data_of(table):
    levels = np.array([c.nunique() if c.dtype.kind != "f" else 0 for _, c in table.items()])
    codes = [
        pd.factorize(c)[0] if n else c for (_, c), n in zip(table.items(), levels, strict=True)
    ]
    return prepared(np.array(codes, float), levels)


def plain_bic(table, node, parents):
    groups = [name for name in parents if table[name].dtype.kind != "f"]
    slopes = [name for name in parents if name not in groups]
    parts = [part for _, part in table.groupby(groups)] if groups else [table]
    total, size = 0, table[node].nunique() - 1
    for part in parts:
        if table[node].dtype.kind != "f":
            total += np.log(part[node].map(part[node].value_counts(normalize=True))).sum()
            continue
        x, size = np.column_stack([np.ones(len(part)), part[slopes]]), len(slopes) + 2
        left = part[node] - x @ np.linalg.lstsq(x, part[node])[0]
        total += stats.norm.logpdf(left, 0, np.sqrt(left @ left / (len(x) - x.shape[1]))).sum()
    return total - size * table[groups].nunique().prod() * np.log(len(table)) / 2


def colliders(dag):
    return {
        (a, b, middle)
        for middle, column in enumerate(dag.T)
        for a, b in combinations(np.flatnonzero(column), 2)
        if not (dag[a, b] or dag[b, a])
    }


def equivalents(dag, allowed):
    """Every way of turning its arcs that keeps its colliders, is allowed and makes no cycle."""
    ends = np.argwhere(dag)
    for turns in product([1, -1], repeat=len(ends)):
        other = np.zeros_like(dag)
        for arc, turn in zip(ends, turns, strict=True):
            other[tuple(arc[::turn])] = True
        same = not (other & ~allowed).any() and colliders(other) == colliders(dag)
        if same and nx.is_directed_acyclic_graph(nx.DiGraph(other)):
            yield other
