"""The factor and outcome models against SciPy, closed forms and published fits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from pyorch.deconfounder import factors, hidden
from pyorch.deconfounder.engine import Engine
from pyorch.deconfounder.outcome import Outcome
from pyorch.deconfounder.predictive import p_values, predictive_check
from pyorch.deconfounder.regression import Regression
from pyorch.parallel import Workers
from pyorch.stan.build import build
from pyorch.stan.draws import from_arrays
from pyorch.stan.source import find_model, read_source

FLAT = dict.fromkeys(["prior_intercept", "prior_effect", "prior_scale_spread"], 1e6)


def engine(name):
    return Engine(build(read_source(find_model(name)), Workers()), Path(), Workers())


def measures(people, causes=9, count=3, seed=0):
    rng = np.random.default_rng(seed)
    loadings, noise = rng.normal(0, 0.6, (causes, count)), rng.uniform(0.4, 0.8, causes)
    z = rng.normal(size=(people, count))
    return z @ loadings.T + noise * rng.normal(size=(people, causes)), z, loadings, noise


@pytest.mark.parametrize(
    ("family", "scale"),
    [("beta", 0.7), ("beta", 15), ("beta", 900), ("binary", 1), ("continuous", 2)],
)
def test_the_outcome_density_matches_scipy(family, scale):
    rng = np.random.default_rng(0)
    x, weight, side = rng.normal(size=(30, 2)), rng.random(30), np.zeros(30, int)
    y, eta = rng.uniform(0.05, 0.95, 30), -0.4 + x @ [0.8, -0.3]
    point = {"intercept": np.array([-0.4]), "beta": np.array([[0.8, -0.3]])}
    prior = stats.norm(0, 2.5).logpdf([-0.4, 0.8, -0.3]).sum()
    if family == "binary":
        y = y.round()
        terms = stats.bernoulli(expit(eta)).logpmf(y)
    else:
        point["log_scale"] = np.log([[scale]])
        prior += stats.norm(np.log(20 if family == "beta" else 0.5), 2).logpdf(np.log(scale))
        terms = stats.norm(eta, scale).logpdf(y)
    if family == "beta":
        eta[:4], x[:4] = -0.4 + 0.8 * (far := np.array([-4, -3, 5, 4])), np.outer(far, [1, 0])
        y[:4], side[:4] = [0.05, 0.01, 0.97, 0.99], [-1, -1, 1, 1]
        beta = stats.beta(scale * expit(eta), scale * expit(-eta))
        terms = np.select([side < 0, side > 0], [beta.logcdf(y), beta.logsf(y)], beta.logpdf(y))
    fit = Regression(engine("beta_regression"), Outcome("y", family, y, side, 0, 1), x, 2, weight)
    model, point = fit.engine.model(fit.data(per_person=1)), from_arrays(point)
    assert model.generate(point, 1, 15)["log_lik"][0] == pytest.approx(terms, abs=1e-8)
    assert model.log_density(point)[0] == pytest.approx(prior + weight @ terms, abs=1e-7)


@pytest.mark.parametrize("shared", [False, True])
def test_the_factor_density_matches_scipy(shared):
    x, rng = measures(40, 5, 2)[0], np.random.default_rng(1)
    f = np.column_stack([np.ones(40), rng.normal(size=40)])
    data, ppca = factors.stan_data(x + f @ rng.normal(size=(2, 5)), f, 2, shared), engine("ppca")
    pivot, below, noise = (
        np.array([1.2, 0.7]),
        rng.normal(size=7),
        rng.uniform(0.2, 1, 1 if shared else 5),
    )
    triangle = np.column_stack([[pivot[0], *below[:4]], [0, pivot[1], *below[4:]]])
    loadings = data["basis"] @ triangle
    # What is left of x once anything that f could explain has been projected out.
    contrasts = np.linalg.qr(f, mode="complete")[0][:, 2:].T @ x
    covariance = loadings @ loadings.T + noise * np.eye(5)
    expected = stats.multivariate_normal(cov=covariance).logpdf(contrasts).sum() + np.log(pivot[0])
    expected += stats.norm.logpdf([*pivot, *below]).sum()
    expected += stats.invgamma(1, scale=0.1).logpdf(noise).sum()
    point = from_arrays({"pivot": pivot[None], "below": below[None], "noise": noise[None]})
    assert ppca.model(data).log_density(point, jacobian=False)[0] == pytest.approx(expected)


def test_the_covariates_coefficients_are_drawn_around_least_squares():
    x, rng, ppca = measures(400, 4, 1)[0], np.random.default_rng(1), engine("ppca")
    f = np.column_stack([np.ones(400), rng.normal(2, 1, 400)])
    draws = factors.fit_factors(ppca, x, f, 1, False).fit.draws
    data = factors.stan_data(x, f, 1, False) | {"with_coefficients": 1}
    found = ppca.model(data).generate(draws, 1)["coefficients"]
    fits = [stats.linregress(f[:, 1], column) for column in x.T]
    assert found.mean(axis=0)[1] == pytest.approx([fit.slope for fit in fits], abs=0.005)
    assert found.std(axis=0)[0] == pytest.approx([fit.intercept_stderr for fit in fits], rel=0.1)


def test_with_shared_noise_the_mode_is_tipping_and_bishops():
    x = measures(500)[0]
    values, vectors = np.linalg.eigh(x.T @ x / 500)
    noise = values[:-3].mean()
    expected = (vectors[:, -3:] * (values[-3:] - noise)) @ vectors[:, -3:].T
    # The same covariance for a million people, beside whom the priors are flat.
    data = factors.stan_data(x, x[:, :0], 3, True) | {"N": 10**6, "xx": 2000 * x.T @ x}
    found = engine("ppca").optimum(data, {})
    assert found["loadings"][0] @ found["loadings"][0].T == pytest.approx(expected, abs=1e-3)
    assert found["noise_sd"][0] ** 2 == pytest.approx(noise, abs=1e-4)


def flat_fit(y, x):
    """The intercept and slopes, the precision, and the log-likelihood."""
    x = x.to_numpy(float)
    centre, sd = x.mean(axis=0), x.std(axis=0)
    outcome = Outcome("y", "beta", y.to_numpy(), np.zeros(len(y), int), 0, 1)
    fit = Regression(engine("beta_regression"), outcome, (x - centre) / sd, 1)
    found = fit.engine.optimum(fit.data(per_person=1, **FLAT), fit.start())
    slopes = found["beta"][0] / sd
    coefficients = [found["intercept"][0] - slopes @ centre, *slopes]
    return coefficients, np.exp(found["log_scale"][0, 0]), found["log_lik"].sum()


def test_the_gasoline_and_food_tables_of_ferrari_and_cribari_neto(public_data):
    oil = pd.read_csv(public_data / "causal/gasoline_yield.csv")
    x = oil[["temp"]].join(pd.get_dummies(oil["batch"]).drop(columns=10))
    coefficients, phi, log_lik = flat_fit(oil["yield"], x)
    assert coefficients[:2] == pytest.approx([-6.15957, 0.0109669], rel=2e-5)
    assert phi == pytest.approx(440.3, abs=0.1) and log_lik == pytest.approx(84.80, abs=0.005)
    food = pd.read_csv(public_data / "causal/food_expenditure.csv")
    coefficients, phi, log_lik = flat_fit(
        food["food"] / food["income"], food[["income", "persons"]]
    )
    assert coefficients == pytest.approx([-0.622548, -0.012299, 0.118462], abs=2e-5)
    assert phi == pytest.approx(35.61, abs=0.01) and log_lik == pytest.approx(45.33, abs=0.005)


def test_held_out_fit_finds_the_true_count_and_the_check_fails_with_fewer():
    x, ppca = measures(2000, 12)[0], engine("ppca")
    assert factors.choose_factors(ppca, x, False)[0] == 3
    found = [p_values(predictive_check(ppca, x, count, False)[0])["both"] for count in (1, 2, 3)]
    assert max(found[:2]) < 0.01 and found[2] > 0.1


@pytest.mark.parametrize("family", ["continuous", "binary", "beta"])
def test_the_bounds_at_the_true_r2_reach_the_true_bias(family):
    """The confounder is turned to harm the first cause most. No cause has an effect."""
    (x, z, loadings, noise), rng = measures(40_000), np.random.default_rng(1)
    spread = np.linalg.inv(np.eye(3) + loadings.T / noise**2 @ loadings)
    shift = (spread @ loadings.T / noise**2)[:, 0]
    gamma = np.linalg.solve(spread, shift)
    gamma *= {"beta": 0.15, "binary": 0.5, "continuous": 0.5}[family] / np.sqrt(
        gamma @ spread @ gamma
    )
    eta = z @ gamma
    y = {
        "continuous": eta + rng.normal(size=len(x)),
        "binary": 1.0 * (rng.random(len(x)) < expit(eta)),
        "beta": rng.beta(20 * expit(eta), 20 * expit(-eta)),
    }[family]
    outcome = Outcome("y", family, y, np.zeros(len(y), int), 0, 1)
    mode = Regression(engine("beta_regression"), outcome, x, 9).at_mode
    fitted = factors.fit_factors(engine("ppca"), x, x[:, :0], 3, False)
    own = {"continuous": 1, "binary": np.pi**2 / 3, "beta": 1 / (21 * 0.24)}[family]
    r2 = (hidden_part := gamma @ spread @ gamma) / (hidden_part + own)
    bounds, values = hidden.sensitivity(
        mode["beta"], fitted.bias_directions, mode["residual_sd"][0, 0]
    )
    assert values["robustness_value"][0] == pytest.approx(r2, rel=0.25)
    first = bounds.query("cause == 0").set_index("r2")
    assert first["lower"][0.01] > 0 > first["lower"][0.5]


def test_the_stored_calibration_is_of_the_shipped_models_and_can_fail():
    path = Path(__file__).parents[1] / "benchmarks/results/deconfound_calibration.json"
    for case, stored in json.loads(path.read_text()).items():
        model = find_model("ppca" if case.startswith("factors") else "beta_regression")
        assert stored["fingerprint"] == read_source(model).fingerprint, "make deconfound-benchmark"
        assert stored["calibrated"] != case.endswith("doubled")
