"""Curves, intervals and tests, against the simulator's truth."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import pyorch
from pyorch.mendelian.analysis import analyse
from pyorch.mendelian.closed_form import ClosedForm
from pyorch.mendelian.index import FirstStage
from pyorch.mendelian.resampling import Resampled
from pyorch.mendelian.sample import Sample
from pyorch.mendelian.screening import screen
from pyorch.parallel import Workers

X = np.linspace(-1.9, 1.9, 39)
QUADRATIC = 0.2 * (X - 1) ** 2


def simulated(covariates=(), **options):
    table = pyorch.simulate_mr(**options)[0]
    g = table.filter(like="variant")
    f = np.column_stack([np.ones(len(table)), table[list(covariates)] - 0.5])
    x, y = (table[name].to_numpy(float) for name in ("exposure", "outcome"))
    sample = Sample(x, y, g.to_numpy(float), f, options.get("binary", False))
    return screen(sample, list(g)).sample


def fit(sample, method="spline", resamples=0, points=X):
    workers = Workers(1)
    return analyse(
        sample, method, points, lambda n: sample.resample(workers.rng("r", n)), resamples, workers
    )


def error(sample, truth, method="spline"):
    return np.sqrt(np.mean((fit(sample, method).curve.estimate - truth) ** 2))


def halved(sample):
    first = np.arange(len(sample)) < len(sample) // 2
    return replace(sample, x=np.where(first, sample.x, np.nan), y=np.where(first, np.nan, sample.y))


def test_the_simulator_has_the_stated_moments():
    table, truth = pyorch.simulate_mr(people=100_000, heritability=0.2, confounding=-0.6)
    g = np.column_stack([table.filter(like="variant"), np.ones(len(table))])
    x = table["exposure"].to_numpy()
    left, noise = x - g @ np.linalg.lstsq(g, x)[0], table["outcome"] - 0.2 * (x - 1) ** 2
    found = [x.var(), left.var(), noise.var(), np.corrcoef(left, noise)[0, 1]]
    assert found == pytest.approx([1, 0.8, 1, -0.6], abs=0.02)
    assert len(truth) == 2000 and (x < truth["exposure"][0]).mean() == pytest.approx(0.025)
    assert truth["outcome"].to_numpy() == pytest.approx(0.2 * (truth["exposure"] - 1) ** 2)


@pytest.mark.parametrize(
    "scenario", ["talk", "heteroscedastic", "nonlinear-confounding", "modifier"]
)
def test_the_spline_finds_the_curve_in_every_scenario(scenario):
    sample = simulated(["male"], scenario=scenario, people=100_000, confounding=0.6)
    assert error(sample, QUADRATIC) < 0.04 and error(halved(sample), QUADRATIC) < 0.06
    assert np.abs(ClosedForm("observational", sample, X).curve() - QUADRATIC).max() > 0.4


def test_a_control_function_needs_equal_spread():
    options = {"people": 100_000, "confounding": 0.6}
    assert error(simulated(**options), QUADRATIC, "control-function") < 0.03
    unequal = simulated(scenario="heteroscedastic", **options)
    assert error(unequal, QUADRATIC, "control-function") > 0.08


def test_a_control_function_averages_a_binary_outcomes_risks():
    sample = simulated(["male"], curve="linear", binary=True, confounding=0.9, people=100_000)
    assert error(sample, norm.cdf(0.4 * X - 1), "control-function") < 0.01


def test_a_skewed_exposure_is_followed():
    sample = simulated(curve="none", people=100_000)
    skewed = replace(sample, x=np.exp(0.7 * sample.x), y=sample.y + 0.5 * sample.x)
    found = fit(skewed, points=np.exp(0.7 * X)).curve.estimate
    assert np.sqrt(np.mean((found - 0.5 * X) ** 2)) < 0.06


def test_many_instruments_do_not_bias_the_spline_as_they_do_least_squares():
    options = {"curve": "none", "variants": 300, "heritability": 0.2, "confounding": 0.9}
    fits = [fit(simulated(people=5000, seed=seed, **options)) for seed in range(10)]
    curves = [ClosedForm("spline", each.sample, X).curve() for each in fits]
    assert np.mean([each.linear.estimate for each in fits]) > 0.12
    assert abs(np.polyfit(X, np.mean(curves, axis=0), 1)[0]) < 0.04


def test_the_index_leaves_each_person_out():
    sample = simulated(people=300, variants=5)
    g, x = sample.g - sample.g.mean(axis=0), sample.x - sample.x.mean()
    refitted = [g[i] @ np.linalg.lstsq(np.delete(g, i, 0), np.delete(x, i))[0] for i in range(300)]
    assert FirstStage(sample).index(np.ones(300)).held_out == pytest.approx(refitted)


@pytest.mark.parametrize("method", ["2sls", "spline", "control-function"])
@settings(max_examples=10)
@given(st.integers(0, 10**6), st.floats(1e-4, 1e4), st.floats(-1e3, 1e3))
def test_units_alleles_and_order_do_not_matter(method, seed, scale, shift):
    sample = simulated(["male"], people=1000, seed=seed)
    order = np.random.default_rng(seed).permutation(1000)
    changed = replace(
        sample, x=(sample.x + shift) * scale, y=shift - sample.y / scale, g=-sample.g[:, ::-1]
    ).take(order)
    expected = ClosedForm(method, sample, X).curve()
    found = ClosedForm(method, changed, (X + shift) * scale).curve()
    assert (shift - found) * scale == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("people", "variants"), [(1000, 10), (40_000, 60)])
def test_a_resample_by_counts_is_a_resample_by_rows(people, variants):
    sample = halved(simulated(["male"], people=people, variants=variants))
    counts = sample.resample(np.random.default_rng(0))
    assert counts[: people // 2].sum() == counts[people // 2 :].sum() == people // 2
    copied = sample.take(np.repeat(np.arange(people), counts.astype(int)))
    found = ClosedForm("2sls", sample, X).curves(counts[None], [np.random.default_rng(0)])[0]
    assert found == pytest.approx(ClosedForm("2sls", copied, X).curve())


@pytest.mark.parametrize("arrange", [lambda sample: sample, halved])
def test_the_tests_keep_their_size_and_have_power(arrange):
    def p_values(curve, count):
        options = {"curve": curve, "scenario": "modifier" if curve != "none" else "heteroscedastic"}
        samples = (simulated(["male"], people=3000, seed=seed, **options) for seed in range(count))
        return np.array([(a.p_any, a.p_nonlinear) for a in map(fit, map(arrange, samples))])

    assert (p_values("none", 150)[:, 0] < 0.05).mean() < 0.105  # 3 SEs
    linear = p_values("linear", 150)
    assert (linear[:, 1] < 0.05).mean() < 0.105 and (linear[:, 0] < 0.05).all()
    assert (p_values("quadratic", 20)[:, 1] < 0.05).mean() > 0.7


@pytest.mark.parametrize("arrange", [lambda sample: sample, halved])
@pytest.mark.parametrize("strength", [0.25, 0.02])
def test_a_rare_outcome_and_rare_variants_give_no_false_effect(strength, arrange):
    p = []
    for rng in np.random.default_rng(0).spawn(100):
        g = rng.binomial(2, [0.3] * 8 + [0.003] * 2, (10_000, 10)).astype(float)
        x, y = strength * g.sum(axis=1) + rng.normal(size=10_000), rng.random(10_000) < 0.01
        found = fit(arrange(Sample(x, 1.0 * y, g, np.ones((10_000, 1)), True)))
        p.append(found.p_any)
    assert np.mean(np.array(p) < 0.05) < 0.115 and min(p) > 1e-5


def test_a_control_function_holds_together_with_few_cases():
    for seed in range(6):
        sample = simulated(people=4000, seed=seed)
        y = np.random.default_rng(seed).random(4000) < 0.009
        found = fit(replace(sample, y=1.0 * y, binary=True), "control-function", 40)
        assert found.curve.resamples[:, len(X) // 2].max() < 0.06


def test_the_average_curve_allows_a_covariate_to_change_the_bend():
    sample = simulated(["male"], curve="none", scenario="modifier", people=100_000)
    y = sample.y + 0.4 * (sample.f[:, 1] + 0.5) * sample.x**2
    assert error(replace(sample, y=y), 0.2 * X**2) < 0.04


def test_intervals_cover_a_logarithm_of_a_skewed_exposure():
    covered = []
    for seed in range(20):
        sample = simulated(curve="none", heritability=0.3, seed=seed)
        skewed = replace(sample, x=np.exp(sample.x), y=sample.y + sample.x)
        quartiles = fit(skewed, resamples=40, points=np.exp([-0.67, 0.67])).curve
        lower, upper = quartiles.map(np.diff).interval(0.9)
        covered.append(lower < 1.34 < upper)
    assert np.mean(covered) >= 0.7  # 3 SEs below 0.9


def test_intervals_cover():
    covered = []
    for seed in range(30):
        lower, upper = fit(simulated(people=3000, seed=seed), resamples=60).curve.interval(0.9)
        covered.append(np.mean((lower <= QUADRATIC) & (upper >= QUADRATIC)))
    assert 0.8 < np.mean(covered) < 0.99


def test_the_band_of_independent_points_is_sidaks():
    draws = np.random.default_rng(0).normal(size=(20_000, 10))
    curve = Resampled(np.zeros(10), draws)
    assert curve.interval(0.9)[1] == pytest.approx(1.645, abs=0.05)
    assert curve.band(0.9)[1] == pytest.approx(2.560, abs=0.08)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda s: replace(s, x=1.0 * (s.x > 0)), "exposure takes only two values"),
        (
            lambda s: replace(s, g=1.0 * (s.g.sum(axis=1, keepdims=True) > 0)),
            "instrument takes only",
        ),
        (lambda s: replace(s, g=np.roll(s.g, 1, axis=0)), "instruments are weak"),
        (lambda s: replace(s, x=s.x + 7 * np.roll(s.x, 1)), "too narrow a range"),
    ],
)
def test_a_curve_that_is_not_identified_becomes_a_line(change, reason):
    found = fit(change(simulated(["age"])), resamples=20)
    assert found.method == "2sls" and reason in found.strength.obstacle
    assert np.diff(found.curve.estimate) / 0.1 == pytest.approx(found.linear.estimate)


def test_one_strong_variant_identifies_a_quadratic():
    rng = np.random.default_rng(0)
    g, (u, e) = rng.binomial(2, 0.5, (100_000, 1)) - 1.0, rng.normal(size=(2, 100_000))
    x = g[:, 0] + 0.7 * u
    found = fit(Sample(x, 0.2 * (x - 1) ** 2 + u + e, g, np.ones((len(x), 1))))
    assert found.spline.degrees == [1, 2]
    assert np.sqrt(np.mean((found.curve.estimate - QUADRATIC) ** 2)) < 0.08
