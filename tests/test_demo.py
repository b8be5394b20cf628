"""`pyorch demo`, run once as a user would run it."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pyorch
from pyorch.endotypes.simulate import simulate_cohort


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder, with spaces")
    command = [sys.executable, "-W", "error", "-m", "pyorch", "demo"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Report: reports/demo.html" in done.stdout and "Sampling" in done.stderr
    return folder


@pytest.fixture(scope="module")
def run(folder):
    return pyorch.load_run(folder / "runs" / "demo")


def test_the_cohort_is_like_the_published_one():
    cohort = simulate_cohort()
    assert len(cohort) == 5998
    assert cohort["duration"].quantile([0.25, 0.5, 0.75]).tolist() == pytest.approx(
        [11, 20, 31], abs=1
    )
    assert (cohort["gad"] != "").mean() == pytest.approx(0.5, abs=0.03)
    detected = cohort["cpeptide"] != "<3"
    assert 0.1 < detected[(cohort["onset_age"] < 15) & (cohort["duration"] > 15)].mean() < 0.3
    assert detected[(cohort["onset_age"] > 35) & (cohort["duration"] < 5)].mean() > 0.85


@pytest.mark.parametrize("trait", ["t1d", "t2d"])
def test_the_gate_takes_the_scores_that_the_genotypes_gave(trait, folder):
    scored = pyorch.load_run(folder / "runs" / f"demo_{trait}")
    cohort = pd.read_csv(folder / "demo" / "cohort.csv", dtype={"person": str}, index_col="person")
    total = scored.table("scores").set_index("id")["total"]
    assert cohort[f"{trait}_score"].count() == len(total) > 5800
    assert cohort[f"{trait}_score"].corr(total) > 0.99999
    assert {check.status for check in scored.checks} == {"pass"} and scored.report_path.exists()


def test_the_true_parameters_are_recovered(run, folder):
    truth = pd.read_csv(folder / "demo" / "truth.csv", keep_default_na=False)
    both = run.table("estimates").merge(truth, on=["part", "class", "outcome", "term"])
    z = (both["mean"] - both["truth"]) / both["sd"]
    assert len(both) == len(truth) == 64
    assert z.abs().max() < 3.7  # the 1.4% point of the largest of 64
    assert 0.7 < np.sqrt((z**2).mean()) < 1.3
    assert both["truth"].between(both["lower"], both["upper"]).mean() > 0.87


def test_memberships_are_calibrated_and_keep_the_tables_ids_and_order(run, folder):
    cohort = pd.read_csv(folder / "demo" / "cohort.csv", dtype={"person": str})
    cohort = cohort.dropna(subset="t1d_score").reset_index()
    membership = run.table("membership")
    assert membership["person"].tolist() == cohort["person"].tolist()
    assert membership["person"][0].startswith("0000")
    p, second = membership["p_2"], cohort["true_class"] == 2
    assert (membership["p_1"] + p).to_numpy() == pytest.approx(1)
    for _, own in p.groupby(pd.cut(p, [0, 0.05, 0.5, 0.95, 1])):
        assert abs(second[own.index].sum() - own.sum()) < 4 * np.sqrt((own * (1 - own)).sum())
    shares = run.table("shares")
    assert shares["lower"][1] < second.mean() < shares["upper"][1]


def test_the_curves_follow_the_generating_lines(run):
    curve = run.table("curves").query("outcome == 'cpeptide' and `class` == 2")
    assert set(curve["covariate"]) == {"duration"}
    error = np.log(curve["estimate"]) - (6.1 - 0.02 * curve["at"])
    sd = np.log(curve["upper"] / curve["lower"]) / (2 * 1.96)
    assert (error.abs() < 3 * sd).all() and sd.median() < 0.08


def test_a_correct_model_raises_no_doubts(run):
    assert {check.status for check in run.checks} == {"pass"}


def test_the_run_folder_is_private_plain_and_whole(run):
    assert run.path.stat().st_mode & 0o777 == 0o700
    assert (run.path / ".gitignore").read_text() == "*\n"
    kinds = {path.suffix for path in run.path.rglob("*.*")}
    assert kinds == {"", ".csv", ".json", ".nc", ".stan", ".svg"}
    assert (run.path / "model" / "functions" / "normal.stan").is_file()
    manifest = json.loads((run.path / "run.json").read_text())
    assert manifest["format"] == 1 and manifest["status"] == "finished"
    assert {"search", "sampling", "report"} <= manifest["timings"].keys()
    assert manifest["timings"]["sampling"]["cpu_s"] > 1  # Stan's own time is counted


def test_posterior_file_agrees_with_the_estimates(run):
    posterior = run.posterior()["posterior"]
    assert posterior["sigma"].dims == ("chain", "draw", "outcome", "class")
    assert posterior.sizes["chain"] == 4
    means = posterior["estimate"].mean(["chain", "draw"]).to_numpy()
    assert means == pytest.approx(run.table("estimates")["mean"].to_numpy())
    assert (posterior["gamma"].sel(gate_term="onset_age", **{"class": 1}) < 0).all()


def test_the_report_has_every_section_and_marks_the_anchor(run):
    page = run.report_path.read_text()
    assert re.findall("<h2>(.*?)</h2>", page) == [
        "Who was included",
        "How many classes?",
        "Starts and modes",
        "Class profiles",
        "The gate",
        "Outcomes by class",
        "Certainty of membership",
        "Prior predictive checks",
        "Posterior predictive checks",
        "Convergence",
        "The model",
    ]
    assert page.count("<img") == len(list(run.path.glob("figures/*.svg"))) == 9
    assert "onset_age †" in page and "had no t1d_score" in page


def test_the_demo_keeps_a_users_edit_to_its_study(tmp_path):
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo" / "study.toml").write_text("classes = 3")
    with pytest.raises(pyorch.InputError, match="differs from the demo's own"):
        pyorch.demo()
    assert (tmp_path / "demo" / "study.toml").read_text() == "classes = 3"
