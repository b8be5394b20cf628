"""Scores, equivalence classes and searches, against brute force."""

from functools import cache
from itertools import combinations, permutations
from typing import get_args

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import colliders, data_of, equivalents, mixed, plain_bic
from scipy import stats

from pyorch.networks.graphs import cpdag, extension
from pyorch.networks.independence import p_values
from pyorch.networks.knowledge import Knowledge
from pyorch.networks.learning import Votes, learn
from pyorch.networks.likelihood import IMPOSSIBLE, node_scores, score
from pyorch.networks.partial import graphical_lasso, partial_correlations
from pyorch.networks.spec import Method, Spec

SEEDS = st.integers(0, 10**6)


def random_dag(rng, count, share=0.5):
    order = rng.permutation(count)
    return np.triu(rng.random((count, count)) < share, 1)[np.ix_(order, order)]


def free(levels):
    allowed = ~np.eye(len(levels), dtype=bool) & ~np.outer(levels == 0, levels > 0)
    return Knowledge(allowed, np.zeros_like(allowed))


@settings(max_examples=25)
@given(SEEDS, st.sampled_from([(0, 5), (2, 3), (8, 0)]), st.integers(250, 330))
def test_a_score_is_the_plain_bic(seed, kinds, people):
    table, rng = mixed(seed, people, *kinds), np.random.default_rng(seed)
    last = table.shape[1] - 1
    for parents in (rng.permutation(last)[: rng.integers(last)], np.arange(last)):
        expected = plain_bic(table, table.columns[last], list(table.columns[parents]))
        assert score(data_of(table), last, parents, len(parents)) == pytest.approx(expected)


def test_parents_that_cannot_be_fitted_score_as_impossible():
    table = mixed(0).assign(f=lambda t: t["c"] + t["d"])
    data = data_of(table)
    for node, parents in ((0, [2]), (5, [2, 3])):
        assert score(data, node, np.array(parents), len(parents)) <= IMPOSSIBLE


@given(SEEDS, st.sampled_from([0, 0.3]))
def test_an_arc_is_directed_only_if_every_allowed_equivalent_has_it(seed, barred):
    rng = np.random.default_rng(seed)
    dag = random_dag(rng, 5, 0.6)
    allowed = dag | (rng.random((5, 5)) >= barred)
    graph = cpdag(dag, allowed)
    assert (graph == np.any(list(equivalents(dag, allowed)), axis=0)).all()
    member = extension(graph)
    assert colliders(member) == colliders(dag) and not (member & ~graph).any()


@pytest.mark.parametrize("kinds", [(0, 5), (2, 3), (5, 0)])
@settings(max_examples=8)
@given(SEEDS)
def test_the_order_search_finds_the_best_of_all_graphs(kinds, seed):
    data = data_of(mixed(seed, 300, *kinds))

    @cache
    def best(node, earlier):
        sets = (own for size in range(5) for own in combinations(earlier, size))
        return max(score(data, node, np.array(own, int), len(own)) for own in sets)

    most = max(
        sum(best(node, frozenset(order[:place])) for place, node in enumerate(order))
        for order in permutations(range(5))
    )
    found = learn(data, free(data.levels), Spec(), np.random.default_rng(0), lambda: None)
    assert node_scores(data, found.dag).sum() == pytest.approx(most, abs=1e-5)


@pytest.mark.parametrize("method", get_args(Method))
@settings(max_examples=40)
@given(SEEDS)
def test_every_method_obeys_any_lists_and_makes_no_cycle(method, seed):
    rng, data = np.random.default_rng(seed), data_of(mixed(seed, 200, 0, 7))
    arcs, edges = random_dag(rng, 7, 0.15), np.triu(rng.random((7, 7)) < 0.1, 1)
    edges = (edges | edges.T) & ~(arcs | arcs.T)
    allowed = (free(data.levels).allowed & (rng.random((7, 7)) < 0.6) | arcs | edges) & ~arcs.T
    effort = {"hc": {"tabu": 5, "restarts": 3}, "order": {"restarts": 5}}.get(method, {})
    spec, knowledge = Spec(method=method, **effort), Knowledge(allowed, arcs | edges)
    found = learn(data, knowledge, spec, rng, lambda: None)
    for graph in (found.graph, found.member):
        assert not (graph & ~allowed).any() and graph[arcs].all() and (graph | graph.T)[edges].all()
    assert nx.is_directed_acyclic_graph(nx.DiGraph(found.member))


def test_the_tests_are_the_t_test_and_g_squared():
    table = mixed(1, 300, 0, 3)
    left = [table[n] - np.polyval(np.polyfit(table["c"], table[n], 1), table["c"]) for n in "ab"]
    r = np.corrcoef(left)[0, 1]
    expected = 2 * stats.t.sf(abs(r) * np.sqrt(297 / (1 - r**2)), 297)
    assert p_values(data_of(table), 0, 1, np.array([[2]])) == pytest.approx(expected)

    table = mixed(1, 300, 3, 0)
    counts = [
        part.groupby(["a", "b"]).size().unstack(fill_value=0) for _, part in table.groupby("c")
    ]
    g = sum(stats.chi2_contingency(own, False, "log-likelihood").statistic for own in counts)
    assert p_values(data_of(table), 0, 1, np.array([[2]])) == pytest.approx(stats.chi2.sf(g, 4))


def test_an_edge_that_most_resamples_leave_open_gets_no_arrow():
    pair = np.array([[0.0, 1], [1, 0]])
    assert (
        Votes(pair, np.array([[0, 0.62], [0.38, 0]]), 0.76 * pair).averaged(0.85, pair < 0).sum()
        == 2
    )
    leaning = Votes(pair, np.array([[0, 0.8], [0.2, 0]]), 0.1 * pair)
    assert [leaning.averaged(0.85, fit).sum() for fit in (pair < 0, pair > 0)] == [1, 2]


def test_averaging_keeps_ties_and_breaks_cycles():
    strength, direction = np.zeros((2, 5, 5))
    for a, b, share, lean in [
        (0, 1, 1, 0.9),
        (1, 2, 1, 0.8),
        (2, 0, 1, 0.7),
        (3, 4, 0.9, 0.5),
        (0, 3, 0.85, 1),
    ]:
        strength[a, b] = strength[b, a] = share
        direction[a, b], direction[b, a] = lean, 1 - lean
    graph = Votes(strength, direction, 0 * strength).averaged(0.85, strength < 0)
    assert np.argwhere(graph).tolist() == [[0, 1], [0, 2], [1, 2], [2, 0], [3, 4], [4, 3]]


@given(SEEDS, st.floats(0.01, 0.5))
def test_the_graphical_lasso_meets_its_optimality_conditions(seed, penalty):
    correlation = mixed(seed, 100, 0, 7).corr().to_numpy(copy=True)
    precision = graphical_lasso(correlation, penalty, correlation.copy(), np.zeros((7, 7)))
    gap, off = np.linalg.inv(precision) - correlation, ~np.eye(7, dtype=bool)
    assert np.abs(gap[off]).max() < penalty + 2e-3 and np.abs(np.diag(gap)).max() < 2e-3
    used = off & (np.abs(precision) > 1e-3)
    assert gap[used] == pytest.approx(penalty * np.sign(precision[used]), abs=2e-3)


def test_the_ebic_keeps_a_chains_links():
    correlation = 0.6 ** np.abs(np.arange(6)[:, None] - np.arange(6))
    precision = np.linalg.inv(correlation)
    true = np.eye(6) - precision / np.sqrt(np.outer(np.diag(precision), np.diag(precision)))
    assert partial_correlations(correlation, 100_000) == pytest.approx(true, abs=0.02)
    assert not partial_correlations(0.95 * np.eye(6) + 0.05, 100).any()
