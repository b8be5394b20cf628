"""`pyorch deconfound` from table to report."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pyorch
from pyorch.deconfounder.spec import METHODS

TABLE, TRUTH = pyorch.simulate_confounding(family="continuous", strength=3)
CAUSES = list(TRUTH["cause"])
SETTINGS = [{"measure_03": 90}, {"measure_03": 110, "measure_09": 100}, {"measure_01": 999}]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    table = TABLE.assign(person=[f"ID{n:05d}" for n in TABLE.index])
    extra = table[:3].assign(
        person=["IDa", "IDb", "IDc"], measure_04=[np.nan, 9000, 100], age=[50, 50, None]
    )
    with contextlib.chdir(tmp_path_factory.mktemp("deconfound")):
        return pyorch.deconfound(
            pd.concat([table, extra]).rename(columns={"outcome": "<b>y</b>"}),
            "measure_*",
            "<b>y</b>",
            covariates="age",
            set=SETTINGS,
            id="person",
            quiet=True,
        )


def least_squares(x, y, weight=1):
    root = np.sqrt(np.broadcast_to(weight, len(y)))
    x = np.column_stack([x, np.ones(len(y))]) * root[:, None]
    slopes, (squares,), *_ = np.linalg.lstsq(x, y * root)
    return slopes, np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * squares / (root @ root - x.shape[1]))


def test_the_methods_without_a_hidden_confounder_are_least_squares(run):
    x, y, age = TABLE[CAUSES].to_numpy(), TABLE["outcome"].to_numpy(), TABLE[["age"]].to_numpy()
    residuals = [v - np.polyval(np.polyfit(age[:, 0], v, 1), age[:, 0]) for v in (*x.T, y)]
    left = residuals.pop()
    weight = np.exp(0.5 * left**2 / left.var() - 0.5 * (y - y.mean()) ** 2 / y.var())
    expected = {
        "unadjusted": least_squares(x, y),
        "adjusted": least_squares(np.hstack([x, age]), y),
        "regress_out": least_squares(np.transpose(residuals), y),
        "ipw": least_squares(x, y, weight * weight.sum() / (weight @ weight)),
    }
    effects = run.table("effects").groupby("method")
    for method, (slopes, errors) in expected.items():
        own = effects.get_group(method)
        assert own["cause"].tolist() == CAUSES
        assert (np.abs(own["mean"] - slopes[:19]) < 0.15 * errors[:19]).all(), method
        assert own["sd"].to_numpy() == pytest.approx(errors[:19], rel=0.1), method


def test_sparse_removes_the_bias_and_substitute_covers_it(run):
    effects = run.table("effects").merge(TRUTH)
    errors = ((effects["mean"] - effects["effect"]) ** 2).groupby(effects["method"]).mean() ** 0.5
    covered = (
        effects["effect"]
        .between(effects["lower_90"], effects["upper_90"])
        .groupby(effects["method"])
        .mean()
    )
    assert set(errors.index) == set(METHODS) and run.passed and run.results["factors"] == 3
    assert errors["sparse"] < 0.5 * errors["adjusted"]
    assert covered["substitute"] >= 0.85 > 0.6 > covered["adjusted"]
    z = run.table("confounder").drop(columns="person")
    assert np.corrcoef(z @ np.linalg.lstsq(z, TABLE["hidden"])[0], TABLE["hidden"])[0, 1] > 0.85


def test_a_linear_outcomes_averages_follow_from_its_slopes(run):
    slopes = run.table("effects").set_index(["method", "cause"])
    table, curves = run.table("settings"), run.table("curves")
    for method in METHODS:
        own, slope = table[table["method"] == method], slopes["mean"][method]
        changes = [
            sum(slope[c] * (v - TABLE[c].mean()) for c, v in s.items()) for s in SETTINGS[:2]
        ]
        assert own["effect"][:2].tolist() == pytest.approx(changes, abs=0.01)
        assert own["against_first"].iloc[1] == pytest.approx(changes[1] - changes[0], abs=0.01)
    assert table["outside_range"][:3].tolist() == [False, False, True]
    curve = curves.query("cause == 'measure_03' and method == 'sparse'")
    line = slopes["mean"]["sparse", "measure_03"] * (curve["value"] - TABLE["measure_03"].mean())
    assert curve["mean"].to_numpy() == pytest.approx(TABLE["outcome"].mean() + line, abs=0.04)


def test_who_was_left_out_is_named_in_the_run_folder_and_not_in_the_report(run):
    assert run.table("left_out").to_numpy().tolist() == [
        ["IDa", "no measure_04"],
        ["IDb", "a gross outlier"],
        ["IDc", "no age"],
    ]
    assert run.table("outliers").iloc[:, :3].to_numpy().tolist() == [["IDb", "measure_04", 9000]]
    assert {c.name for c in run.checks if c.status == "warn"} >= {"Outliers", "Settings"}
    page = re.sub('base64,[^"]*', "", pyorch.report(run).read_text())
    assert not re.search(r"ID\w|9,?000\b|<b>", page) and page.count("<img") == 6
    assert all(f"<td>{method}</td>" in page for method in METHODS)
    draws = run.posterior()["posterior"]["effect"].sel(estimator="adjusted").mean(["chain", "draw"])
    assert draws.to_numpy() == pytest.approx(
        run.table("effects").query("method == 'adjusted'")["mean"]
    )


def test_a_scores_average_is_the_mean_of_its_predictions_whatever_the_jobs(status, capsys):
    frame = pyorch.simulate_confounding(people=400, seed=2)[0]
    frame.loc[:9, "outcome"] = [0] * 8 + [85] * 2
    frame.to_csv("t.csv", sep=";", decimal=",", index=False)
    command = "deconfound t.csv --causes measure_01,measure_02 --outcome outcome --max 85"
    command += " --set measure_01=80"
    assert status(command) == 0 and "No factors were fitted" in capsys.readouterr().out
    assert status(command) == 0 and "already finished" in capsys.readouterr().err
    assert status(f"{command} --jobs 1 --name one --no-report --missing-codes -9,-8") == 0
    assert not (page := Path("reports/one.html")).exists()
    assert status("report one") == 0 and "measure_02" in page.read_text()
    run = pyorch.load_run("t")
    assert run.table("settings").equals(pyorch.load_run("one").table("settings"))
    assert (run.results["people"], run.results["at_ceiling"]) == (400, 2)
    draws, x = (
        run.posterior()["posterior"].to_dataset().stack(n=["chain", "draw"]),
        frame[CAUSES[:2]],
    )
    moved = ((x.assign(measure_01=80) - x.mean()) / x.std(ddof=0)).to_numpy()
    expected = 85 * expit(draws["intercept"].to_numpy() + moved @ draws["beta"].to_numpy()).mean()
    assert run.table("settings")["mean"][0] == pytest.approx(expected, abs=0.02)


def test_an_edited_link_changes_the_fit_and_the_averages_together(status, capsys):
    """One compilation serves both edits: the fault is switched on by the number of people."""
    assert status("models copy beta_regression mine.stan") == 0
    code = (
        Path("mine.stan")
        .read_text()
        .replace("? eta : inv_logit(eta)", "? 2 * eta : inv_logit(eta)")
    )
    code = code.replace("square((y - eta)", "square((y - response(family, eta))")
    Path("mine.stan").write_text(
        code.replace("\nmodel {", "\nmodel { target += (N == 200) * weight[1];")
    )
    assert (
        status("models check mine.stan") == 2 and "not the sum of weight" in capsys.readouterr().err
    )
    options = {"set": "measure_03=80", "quiet": True}
    usual = pyorch.deconfound(TABLE[:300], CAUSES[2:4], "outcome", **options)
    mine = pyorch.deconfound(
        TABLE[:300], CAUSES[2:4], "outcome", outcome_model="mine.stan", name="mine", **options
    )
    assert 2 * mine.table("effects")["mean"][0] == pytest.approx(
        usual.table("effects")["mean"][0], rel=0.05
    )
    assert mine.table("settings")["mean"][0] == pytest.approx(
        usual.table("settings")["mean"][0], abs=0.02
    )
    assert (mine.path / "model/outcome/mine.stan").is_file()
    assert status("models check ppca") == status("models check beta_regression") == 0


def test_the_factors_of_abide_stand_in_for_its_hidden_site(public_data):
    path = public_data / "causal/abide1_freesurfer6.csv"
    run = pyorch.deconfound(
        path,
        "lh_*_thickness",
        "FIQ",
        covariates="AGE_AT_SCAN + SEX",
        factors=3,
        id="FILE_ID",
        quiet=True,
    )
    z = run.table("confounder").merge(pd.read_csv(path)[["FILE_ID", "SITE_ID"]])
    assert (
        run.passed and z.groupby("SITE_ID")["z_1"].transform("mean").var() > 0.25 * z["z_1"].var()
    )
    assert (run.table("outliers")["value"] == 0).any()  # a failed segmentation


def test_the_mice_data_run_with_one_factor(public_data):
    mice = pd.read_csv(public_data / "causal/mice_obesity.csv")
    run = pyorch.deconfound(
        mice, list(mice.columns[1:18]), "y", factors=1, keep_outliers=True, quiet=True
    )
    slopes, errors = least_squares(mice.iloc[:, 1:18], mice["y"].to_numpy())
    adjusted = run.table("effects").query("method == 'adjusted'")
    assert run.passed and (np.abs(adjusted["mean"] - slopes[:17]) < 0.2 * errors[:17]).all()
