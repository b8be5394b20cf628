"""A fit's evidence, its number of classes, its lesser modes and its quick form."""

import numpy as np
import pandas as pd
import pytest
from cohorts import fitted, prepared, statuses, two_classes
from scipy import stats
from scipy.special import logsumexp


def test_one_classs_evidence_and_loo_are_those_of_a_regression():
    frame = two_classes(150)
    study = {"classes": 1, "outcomes": {"marker": "lognormal"}}
    run, logs = fitted(frame, **study), np.log(frame["marker"].to_numpy())
    cohort = prepared(frame, **study)
    x, (outcome,) = cohort.x, cohort.outcomes
    # Given sigma the coefficients integrate out, and sigma is summed over a grid.
    grid, step = np.linspace(0.5, 1.6, 200, retstep=True)
    marginals = [stats.multivariate_normal(cov=x * [4, 1] @ x.T + s**2 * np.eye(150)) for s in grid]
    joint = [m.logpdf(outcome.y) for m in marginals] + stats.lognorm(1, scale=0.5).logpdf(grid)
    exact = logsumexp(joint) + np.log(step) - logs.sum() - 150 * np.log(outcome.scale)
    assert run.results["log_evidence"] == pytest.approx(exact, abs=0.05)

    hat = np.diag(x @ np.linalg.pinv(x))
    deleted = (logs - x @ np.linalg.lstsq(x, logs)[0]) / (1 - hat)
    squares = (deleted**2 * (1 - hat) ** 2).sum() - deleted**2 * (1 - hat)
    left_out = stats.t(147, scale=np.sqrt(squares / 147 / (1 - hat))).logpdf(deleted) - logs
    assert run.table("loo")["elpd_loo"].to_numpy() == pytest.approx(left_out, abs=0.03)


def test_the_true_count_is_picked_from_a_list():
    run = fitted(classes=[3, 1, 2])
    table = run.table("classes").set_index("classes")
    assert run.passed and run.results["classes"] == 2 and run.results["verdict"] == "endotypes"
    assert table["chosen"].to_dict() == {1: False, 2: True, 3: False}
    assert table["elpd_diff"][1] < -100 and abs(table["elpd_diff"][3]) < 6
    assert len(run.table("classes_3/starts")) >= 20


def test_one_population_gets_one_class():
    frame, rng = two_classes(600), np.random.default_rng(1)
    frame = frame.assign(bmi=rng.normal(27, 4, 600), marker=rng.lognormal(1, 0.8, 600))
    run = fitted(frame, classes=[1, 2])
    assert run.passed and run.results["verdict"] == "one class"
    assert "There is no evidence of endotypes" in run.report_path.read_text()


def test_a_class_of_a_few_outliers_is_flagged_and_not_picked():
    frame = two_classes()
    frame.loc[:1, "bmi"] = [150, 160]
    run = fitted(frame, classes=[2, 3], covariates="1")
    table = run.table("classes").set_index("classes")
    assert table["empty_class"][3] and table["log_evidence"].idxmax() == 3
    assert run.results["classes"] == 2 and statuses(run)["Number of classes"] == "warn"


def test_two_equal_ways_to_divide_people_are_both_sampled_and_reported():
    rng = np.random.default_rng(0)
    a, b = rng.normal(8 * rng.integers(0, 2, (2, 100)))
    # Swapping the outcomes leaves the table as it was, so the two modes have equal mass.
    frame = pd.DataFrame({"a": np.r_[a, b], "b": np.r_[b, a]})
    study = {"id": None, "gate": "1", "anchor": None, "covariates": "1"}
    run = fitted(frame, outcomes={"a": "normal", "b": "normal"}, **study)
    assert run.table("modes")["weight"][:2].tolist() == pytest.approx([0.5, 0.5], abs=0.02)
    assert run.passed and statuses(run)["Other modes"] == "warn"
    splits = {
        frame.corrwith(run.table(name)["p_1"]).abs().idxmax()
        for name in ("membership", "mode_2/membership")
    }
    assert splits == {"a", "b"} and "<h2>Other modes</h2>" in run.report_path.read_text()


def test_a_quick_fit_gives_the_full_fits_answer_without_hmc():
    frame = two_classes(1000)
    quick, full = fitted(frame, {"quick": True}), fitted(frame, {"name": "full", "draws": 3000})
    assert quick.passed and quick.table("sampling")["sampler"].tolist() == ["importance sampling"]
    ours, theirs = quick.table("estimates"), full.table("estimates")
    assert (np.abs(ours["mean"] - theirs["mean"]) < 0.1 * theirs["sd"]).all()
    assert ours["sd"].tolist() == pytest.approx(theirs["sd"].tolist(), rel=0.1)
    assert ours["constrained"].equals(theirs["constrained"])
    assert np.abs(quick.table("membership")["p_1"] - full.table("membership")["p_1"]).max() < 0.05


def test_a_quick_fit_goes_on_to_hmc_where_the_gaussian_is_poor():
    run = fitted(two_classes(30), {"quick": True})
    assert "R-hat" in statuses(run) and run.posterior()["posterior"].sizes["chain"] == 4


def test_the_prior_predictive_follows_the_stated_prior():
    frame = two_classes()
    run = fitted(frame, classes=1, outcomes={"bmi": "normal"}, priors={"intercept": 5.0})
    mean = run.table("prior_predictive").query("statistic == 'mean'").iloc[0]
    assert mean["observed"] == pytest.approx(frame["bmi"].mean())
    quartiles = 2 * stats.norm(0, 5 * frame["bmi"].std()).ppf(0.75)
    assert mean["q75"] - mean["q25"] == pytest.approx(quartiles, rel=0.3)
