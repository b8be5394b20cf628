"""Whole fits of small cohorts."""

import numpy as np
import pandas as pd
import pytest
from cohorts import fitted, prepared, statuses, two_classes

from pyorch.endotypes.labels import Labels
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.stan_data import stan_data
from pyorch.parallel import Workers
from pyorch.stan.draws import Draws
from pyorch.stan.search import Hooks, search
from pyorch.stan.source import Source


def test_the_same_seed_gives_the_same_tables_on_any_number_of_cores():
    one, three = (fitted(options={"name": f"j{n}", "jobs": n}) for n in (1, 3))
    for path in one.path.glob("*.csv"):
        assert path.read_bytes() == (three.path / path.name).read_bytes(), path.name
    other = fitted(options={"name": "other", "seed": 2})
    assert not other.table("estimates").equals(one.table("estimates"))


def test_one_class_agrees_with_least_squares_in_the_users_units():
    frame = two_classes(1500)
    run = fitted(frame, classes=1, covariates="duration + sex")
    x = np.column_stack([np.ones(1500), frame["duration"], frame["sex"] == "M"])
    for name, y in (("bmi", frame["bmi"]), ("marker", np.log(frame["marker"]))):
        beta, (squares,), *_ = np.linalg.lstsq(x, y)
        sd = np.sqrt(squares / 1497)
        se = sd * np.sqrt(np.diag(np.linalg.inv(x.T @ x)))
        found = run.table("estimates").query(f"outcome == {name!r}")
        assert found["term"].tolist() == ["Intercept", "duration", "sex[M]", "sigma"]
        assert (np.abs(found["mean"] - [*beta, sd]) < 0.12 * found["sd"]).all()
        assert found["sd"][:3].tolist() == pytest.approx(se, rel=0.08)


def test_mirror_images_count_as_one_mode(program, tmp_path):
    mixture = Mixture(program, prepared(), tmp_path, Workers())
    best, twin, *_ = search(mixture.free, Hooks(), starts=20).modes
    assert best.height == pytest.approx(twin.height, abs=0.01)
    ordered = search(mixture.free, Hooks(relabel=mixture.labels.in_order), starts=20).modes
    assert len(ordered[0].starts) == len(best.starts) + len(twin.starts)


@pytest.mark.parametrize("method", ["pathfinder", "advi", "fullrank"])
def test_every_method_finds_the_classes(method):
    frame = two_classes()
    run = fitted(frame, {"method": method, "starts": 4})
    assert run.passed and set(run.table("starts")["method"]) == {method}
    assert ((run.table("membership")["p_2"] > 0.5) == frame["late"]).mean() > 0.97


def test_an_anchor_that_separates_nothing_is_left_off_and_does_not_blur_the_classes():
    frame = two_classes()
    frame["noise"] = np.random.default_rng(3).normal(size=len(frame))
    run = fitted(frame, gate="noise", anchor="noise")
    estimates = run.table("estimates")
    assert run.passed and statuses(run)["Anchor"] == "warn" and not estimates["constrained"].any()
    intercepts = estimates.query("outcome == 'marker' and term == 'Intercept'")
    assert sorted(intercepts["mean"]) == pytest.approx([1, 3.5], abs=0.25)
    assert intercepts["sd"].max() < 0.15


def test_switched_labels_are_aligned_by_membership(program, tmp_path):
    mixture = Mixture(program, prepared(), tmp_path, Workers())
    mode = mixture.search("laplace", 4).modes[0]
    draws = mode.approximation.draws
    orders = np.array([[0, 1], [1, 0]])[np.arange(len(draws)) % 2]
    aligned = mixture._aligner(mode)(mixture.labels.permute(draws, orders))
    assert aligned.values == pytest.approx(draws.values)


def test_nobody_is_dropped_for_a_missing_outcome_or_its_covariate():
    frame = two_classes()
    frame.loc[:29, ["marker", "bmi"]] = np.nan
    frame.loc[30:39, "duration"] = np.nan
    frame.loc[40:49, "onset"] = np.nan
    run = fitted(frame)
    membership = run.table("membership")
    assert membership["person"].tolist() == frame["person"].drop(range(40, 50)).tolist()
    assert run.table("left_out").to_numpy().tolist() == [["had no onset", 10]]
    assert run.table("cells")["covariate_missing"].tolist() == [10, 10]
    # With no outcome, the gate alone decides.
    intercept, slope = run.table("estimates").query("part == 'gate'")["mean"]
    gate = 1 / (1 + np.exp(-intercept - slope * frame["onset"][:40]))
    assert membership["p_1"][:40].to_numpy() == pytest.approx(gate, abs=0.02)


def one_population(people=1500):
    rng = np.random.default_rng(7)
    frame = two_classes(people)
    return frame.assign(bmi=rng.normal(27, 4, people), marker=rng.lognormal(1, 0.8, people)), rng


ROUNDINGS = {
    "to one SD": lambda y, rng: (y / 4).round() * 4,
    "to a quarter SD": lambda y, rng: y.round(),
    "to an eighth of an SD": lambda y, rng: (y * 2).round() / 2,
    "heaped on fives": lambda y, rng: y.round(1).mask(
        rng.random(len(y)) < 0.4, (y / 5).round() * 5
    ),
    "half of them, unrounded": lambda y, rng: y.mask(rng.random(len(y)) < 0.5, (y / 5).round() * 5),
}


@pytest.mark.parametrize("family", ["normal", "lognormal"])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_rounded_values_make_no_spike_even_from_a_start_on_one(program, tmp_path, rounding, family):
    frame, rng = one_population()
    if family == "lognormal":
        frame["bmi"] = 27 * np.exp((frame["bmi"] - 27) / 27)
    frame["bmi"] = ROUNDINGS[rounding](frame["bmi"], rng)
    study = {"gate": "1", "anchor": None, "covariates": "1", "outcomes": {"bmi": family}}
    one, two = (
        Mixture(program, prepared(frame, classes=k, **study), tmp_path, Workers()) for k in (1, 2)
    )
    (outcome,) = two.cohort.outcomes
    on_the_grid = outcome.to_model(frame["bmi"].to_numpy())

    def gain_from_a_spike(changes):
        floor = changes.get("sigma_floor", [outcome.sigma_floor])[0]
        tie = outcome.to_model(frame["bmi"].mode()[0])
        spike = {"gate_step": [[-2.0]], "beta": [[0, tie]], "sigma": [[1, floor + 1e-3]]}
        heights = [
            m.model(stan_data(m.cohort) | changes).optimize(init, 1)[1]
            for m, init in ((two, spike), (one, {}))
        ]
        return heights[0] - heights[1]

    as_if_exact = {
        "y": [on_the_grid],
        "exact": np.ones((len(frame), 1)),
        "half_width": np.zeros((1, len(frame))),
        "sigma_floor": [1e-4],
    }
    assert gain_from_a_spike(as_if_exact) > 100
    assert gain_from_a_spike({}) < 3
    elbos = [mixture.search("laplace", None).modes[0].best.elbo for mixture in (one, two)]
    assert elbos[0] > elbos[1]  # there is one population, and one class has the better evidence


def test_leftover_correlation_and_curvature_are_found():
    frame, rng = one_population()
    shared = rng.normal(size=len(frame))
    frame["marker"] = np.exp(shared + rng.normal(size=len(frame)))
    frame["bmi"] = 25 + 2 * shared + 2 * rng.normal(size=len(frame))
    frame["curved"] = 2 * np.exp(-frame["duration"] / 4) + rng.normal(size=len(frame))
    run = fitted(
        frame, classes=1, outcomes={"marker": "lognormal", "bmi": "normal", "curved": "normal"}
    )
    messages = {check.name: check.message for check in run.checks if check.status == "warn"}
    assert "marker and bmi in class 1" in messages["Correlation within classes"]
    assert "curved against duration" in messages["Curvature within classes"]
    assert run.table("ppc_correlation")["observed"][0] == pytest.approx(0.5, abs=0.06)
    assert run.passed  # a doubt about the model is not a failed computation

    outcomes = {"curved": {"covariates": "bs(duration, df=5)"}}
    mended = fitted(frame, {"name": "spline"}, classes=1, outcomes=outcomes)
    assert statuses(mended)["Curvature within classes"] == "pass"


def test_a_wrong_family_is_found():
    run = fitted(one_population()[0], classes=1, outcomes={"marker": "normal", "bmi": "normal"})
    assert [c.message for c in run.checks if c.name == "Outcome distributions"] == [
        "The model misses the shape of marker."
    ]


def test_priors_reach_stan():
    run = fitted(classes=1, priors={"effect": 1e-4})
    assert run.table("estimates").query("term == 'duration'")["mean"].abs().max() < 1e-4


def test_a_cohort_with_no_covariates_or_ids_is_fitted():
    frame = pd.DataFrame({"y": np.log(two_classes()["marker"])})
    run = fitted(frame, id=None, gate="1", anchor=None, covariates="1", outcomes={"y": "normal"})
    assert run.passed and run.table("membership")["row"].tolist() == list(range(1, 401))
    assert run.results["shares"][0] > run.results["shares"][1]


def test_priors_do_not_crush_products_and_powers_of_uncentred_covariates():
    frame, rng = one_population()
    year, height = rng.integers(2015, 2020, len(frame)), rng.normal(170, 5, len(frame))
    mean = 0.05 * (year - 2017) * (frame["onset"] - 30) + 0.04 * (height - 170) ** 2
    frame = frame.assign(year=year, height=height, bmi=rng.normal(mean, 2))
    covariates = "year * onset + height + I(height^2)"
    run = fitted(frame, classes=1, covariates=covariates, outcomes={"bmi": "normal"})
    found = run.table("estimates").set_index("term")
    for term, truth in (("year:onset", 0.05), ("I(height ^ 2)", 0.04), ("height", -13.6)):
        assert abs(found["mean"][term] - truth) < 3 * found["sd"][term] < 0.2 * abs(truth)


def test_heavy_censoring_does_not_tighten_the_priors():
    frame, rng = one_population()
    frame["bmi"] = rng.normal(10, 4, len(frame))
    outcomes = {"bmi": {"lower_limit": 15}}  # nine in ten are below it
    run = fitted(frame, classes=1, covariates="1", outcomes=outcomes)
    assert prepared(frame, outcomes=outcomes).outcomes[0].scale == pytest.approx(4, rel=0.2)
    found = run.table("estimates")
    assert (np.abs(found["mean"] - [10, 4]) < 3 * found["sd"]).all()


def test_a_class_that_is_wholly_below_a_limit_gets_a_warning():
    frame = two_classes(200)
    frame["bmi"] += 10 * frame["late"]
    frame["marker"] *= np.where(frame["late"], 1, 0.05)
    outcomes = {"marker": {"family": "lognormal", "lower_limit": 3}, "bmi": "normal"}
    run = fitted(frame, covariates="1", outcomes=outcomes)
    (warning,) = [check for check in run.checks if check.name == "Uncensored values"]
    assert warning.status == "warn" and "marker in class 1" in warning.message
    intercept = run.table("estimates").query("outcome == 'marker'").iloc[0]
    assert intercept["lower"] < 1 - 0.45 + np.log(0.05) < intercept["upper"]


def test_added_parameters_with_a_class_dimension_move_with_the_labels():
    declared = "vector<lower=0>[K] a, b;\n array[2, K] real c; vector[J] d;"
    labels = Labels(Source("m.stan", {"m.stan": f"parameters {{ {declared} }} model {{}}"}), None)
    names = "gate_step.1.1 a.1 a.2 b.1 b.2 c.1.1 c.2.1 c.1.2 c.2.2 d.1 d.2"
    draws = Draws(tuple(names.split()), np.arange(1.0, 12)[None])
    swapped = labels.permute(draws, np.array([[1, 0]]))
    assert swapped.values[0].tolist() == [-1, 3, 2, 5, 4, 8, 9, 6, 7, 10, 11]
