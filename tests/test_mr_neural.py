"""The three neural methods."""

import numpy as np
import pytest

import pyorch
from pyorch.mendelian import neural, training


def error(run, truth):
    curve = run.table("curve")
    found = np.interp(truth["exposure"], curve["exposure"], curve["estimate"])
    return np.sqrt(np.mean((found - truth["outcome"]) ** 2))


def fit(table, method, **options):
    options = {"bootstrap": 0, "quiet": True} | options
    return pyorch.mr(table, "exposure", "outcome", "variant_*", method=method, **options)


@pytest.mark.parametrize("method", ["quantile-iv", "deep-iv"])
def test_a_network_removes_the_confounding_and_bends(method):
    table, truth = pyorch.simulate_mr(people=3000, heritability=0.7, confounding=0.9)
    run = fit(table[:1500].drop(columns="outcome"), method, outcome_table=table[1500:])
    assert error(run, truth) < 0.17  # the best line has 0.23, and the naive curve about 0.55
    assert run.table("estimates")["method"][0] == method


def test_a_binary_outcome_gets_a_curve_of_risks():
    table, truth = pyorch.simulate_mr(people=3000, curve="linear", confounding=0.6, binary=True)
    run = fit(table, "quantile-iv", covariates="male")
    curve = run.table("curve")
    naive = np.interp(truth["exposure"], curve["exposure"], curve["observational"])
    assert error(run, truth) < 0.5 * np.sqrt(np.mean((naive - truth["outcome"]) ** 2))
    assert curve["estimate"].between(0, 1).all()


def test_probabilities_are_averaged_over_quantiles_and_not_logits():
    identity = [(np.ones((1, 1)), np.zeros(1))]
    quantiles, case = np.array([[0, np.log(9) / 2]]), np.ones(1)  # risks of 0.5 and 0.9
    loss = neural._squared_error(identity, (0.5, 0.5), None, quantiles, np.zeros((1, 0)), case)
    assert loss == pytest.approx(((1 - 0.7) / 0.5) ** 2)


def test_delivr_has_intervals_and_held_out_tests():
    table, _ = pyorch.simulate_mr(people=2000, heritability=0.7)
    run = fit(table, "delivr", bootstrap=20)
    p = run.table("tests").set_index("test")["p"]
    assert p["delivr_any_effect"] < 1e-6 and p["delivr_nonlinearity"] < 1e-3
    # A bootstrap's error for the mean slope is near that of least squares.
    errors = run.table("estimates").set_index("method")["se"]
    assert 0.5 < errors["delivr"] / errors["2sls"] < 2.5


def constant(layers, constants, key, y):
    return (y - layers[0][1][0]) ** 2


def test_networks_in_a_batch_follow_their_own_counts_and_ignore_each_other():
    y = np.repeat([-0.2, 0.2], 50)
    counts = np.array([np.where(y > 0, 3, 0), np.where(y > 0, 0, 1)])

    def means(rows):
        rngs = [np.random.default_rng(row) for row in rows]
        layers, _ = training.train(constant, (100, 1), [y], None, counts[rows], rngs, lambda: None)
        return np.asarray(layers[0][1]).ravel()

    together = means([0, 1])
    assert together == pytest.approx([0.2, -0.2], abs=0.02)
    assert means([1]) == pytest.approx(together[1], abs=1e-6)
