"""Importance sampling, bridge sampling and LOO, on arrays with known answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter

from pyorch.stan import evidence, importance
from pyorch.stan.weighing import reaches


def log_ratios(target, points):
    """For a target with evidence exp(2), against a standard normal proposal."""
    return 2 + (target.logpdf(points) - stats.norm.logpdf(points)).sum(axis=-1)


def test_importance_sampling_is_within_its_stated_error():
    rng, target = np.random.default_rng(0), stats.norm(0.2, 1.05)
    found = [
        evidence.by_importance(log_ratios(target, rng.normal(size=(2000, 4)))) for _ in range(200)
    ]
    z = [(one.log - 2) / one.se for one in found]
    assert abs(np.mean(z)) < 0.25 and 0.8 < np.std(z) < 1.25
    assert all(one.reliable for one in found)


@pytest.mark.parametrize("target", [stats.norm(0, 3), stats.norm(1.5, 1), stats.cauchy()])
def test_a_proposal_that_misses_the_mass_is_not_trusted(target):
    points = np.random.default_rng(0).normal(size=(3000, 6))
    assert not evidence.by_importance(log_ratios(target, points)).reliable


def test_pareto_k_is_the_shape_of_the_weights_tail():
    rng = np.random.default_rng(0)
    for shape in (0.2, 0.9):
        _, k = importance.smoothed(np.log(stats.genpareto(shape).rvs(200_000, rng)))
        assert k == pytest.approx(shape, abs=0.15)


def test_bridge_sampling_is_within_its_stated_error_on_autocorrelated_chains():
    rng, target, z = np.random.default_rng(0), stats.norm(0.7, 1.5), []
    for _ in range(200):
        chains = lfilter([0.6], [1, -0.8], rng.normal(size=(4, 550, 3)), axis=1)[:, 50:]
        estimate, se = evidence.bridge(
            log_ratios(target, 0.7 + 1.5 * chains), log_ratios(target, rng.normal(size=(2000, 3)))
        )
        z.append((estimate - 2) / se)
    assert abs(np.mean(z)) < 0.25 and 0.8 < np.std(z) < 1.25


def test_loo_matches_the_exact_refits_of_a_normal_mean():
    rng = np.random.default_rng(0)
    y = np.r_[rng.normal(size=19), 4]
    mean = rng.normal(y.mean(), 20**-0.5, (20_000, 1))
    elpd, in_sample, k = importance.leave_one_out(stats.norm(mean).logpdf(y))
    exact = stats.norm((y.sum() - y) / 19, np.sqrt(1 + 1 / 19)).logpdf(y)
    assert elpd == pytest.approx(exact, abs=0.03)
    assert in_sample[-1] > elpd[-1] + 0.5 and k[-1] < 0.7


@given(st.lists(st.floats(-30, 30), min_size=1, max_size=40), st.integers(1, 500))
def test_resampling_gives_each_draw_its_share_to_within_one(log_weights, count):
    weights = np.exp(log_weights)
    rows = importance.resample(np.array(log_weights), count, np.random.default_rng(0))
    counts = np.bincount(rows, minlength=len(weights))
    assert np.abs(counts - count * weights / weights.sum()).max() < 1 + 1e-9


def test_chains_reach_a_point_in_their_cloud_and_not_one_beside_it():
    draws = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.98], [0.98, 1]], 2000)
    points = np.array([[1.5, 1.5], [1, -1], [6, 6]])
    assert reaches(draws, points).tolist() == [True, False, False]


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(1, 40))
def test_weights_add_up_to_one_however_the_draws_repeat(seed, rank, copies):
    log_ratios = np.sort(np.random.default_rng(seed).normal(size=160))
    log_ratios[-rank - copies : -rank] = log_ratios[-rank]
    assert np.exp(importance.smoothed(log_ratios)[0]).sum() == pytest.approx(1)
