"""`pyorch predict` and `pyorch export`."""

import json
import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import FAMILIES, every_family, fitted, two_classes
from scipy import stats
from scipy.special import expit

import pyorch
from pyorch import InputError

COHORT, NEW = two_classes(1500), two_classes(1500, seed=1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("fit")):
        return fitted(COHORT, covariates="bs(duration, df=4) + sex")


def predicted(model, frame, **options):
    return pyorch.predict(model, frame, quiet=True, **options)


def true_membership(frame, outcomes):
    odds = 0.08 * (frame["onset"] - 35)
    residuals = {
        "marker": (np.log(frame["marker"]) - 1 + 0.03 * frame["duration"], 2.5, 0.6),
        "bmi": (frame["bmi"] - 24 - 0.05 * frame["duration"], 6, 2.5),
    }
    for y, gap, sd in map(residuals.get, outcomes):
        odds += stats.norm(gap, sd).logpdf(y) - stats.norm(0, sd).logpdf(y)
    return expit(odds)


@pytest.mark.parametrize("rows", [slice(None), slice(7, 8)], ids=["everyone", "one row"])
def test_the_fitted_people_get_their_own_memberships_back(run, rows):
    found, stored = predicted(run, COHORT[rows]), run.table("membership")[rows]
    assert found["person"].tolist() == stored["person"].tolist()
    assert found["p_2"].to_numpy() == pytest.approx(stored["p_2"].to_numpy(), abs=1e-5)


@pytest.mark.parametrize("known", [[], ["bmi"], ["marker", "bmi"]])
def test_new_people_get_near_their_true_membership_with_any_of_their_outcomes(run, known):
    found = predicted(run, NEW[["onset", "duration", "sex", *known]])
    assert np.abs(found["p_2"] - true_membership(NEW, known)).mean() < 0.025
    assert found["row"].tolist() == list(range(1, 1501))


def test_an_unseen_outcome_is_predicted_from_the_others_with_honest_intervals(run):
    found = predicted(run, NEW.drop(columns="bmi"), intervals=True)
    expected = 24 + 6 * true_membership(NEW, ["marker"]) + 0.05 * NEW["duration"]
    assert np.abs(found["bmi_predicted"] - expected).mean() < 0.3
    covered = NEW["bmi"].between(found["bmi_lower"], found["bmi_upper"]).mean()
    assert covered == pytest.approx(0.95, abs=0.02)


def test_each_family_is_predicted_in_its_own_units():
    frame = every_family(2, 600)[0]
    found = predicted(fitted(frame, outcomes=FAMILIES), frame)
    for name in FAMILIES:
        error = (found[f"{name}_predicted"] - frame[name]).groupby(frame["late"])
        assert (error.mean().abs() < 3 * error.sem()).all(), name


def test_a_missing_covariate_empties_only_what_needs_it(run):
    frame = NEW.head(3).copy()
    frame.loc[0, "onset"] = frame.loc[1, "duration"] = np.nan
    found = predicted(run, frame)
    assert found["note"].tolist() == ["no onset", "no duration", ""]
    assert found["p_1"].isna().tolist() == [True, False, False]
    assert found["bmi_predicted"].isna().tolist() == [True, True, False]


def test_a_censored_cell_counts_as_a_tail(run):
    frame = pd.DataFrame({"onset": 35, "duration": 10, "sex": "F", "marker": ["<8", ">8"]})
    below = stats.norm([0.7, 3.2], 0.6).cdf(np.log(8))
    expected = [below[1] / below.sum(), (1 - below[1]) / (1 - below).sum()]
    assert predicted(run, frame)["p_2"].tolist() == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="onset"), 'no column "onset"'),
        (lambda frame: frame.assign(sex="X"), "sex"),
        (lambda frame: frame.assign(marker=0), "0 or negative"),
        (lambda frame: frame.assign(duration="long"), "duration"),
    ],
)
def test_unusable_people_are_refused_and_nothing_is_written(run, change, message):
    with pytest.raises(InputError, match=message):
        pyorch.predict(run, change(NEW.head(3)), "out.csv")
    assert not list(Path().iterdir())


def test_another_centre_gets_the_same_predictions_from_the_export_alone(run, status):
    NEW.head(20).rename(columns=str.upper).to_csv("new.csv", sep=";", decimal=",", index=False)
    assert status(f"export '{run.path}' --out model.json") == 0
    assert status("predict model.json new.csv --out out.csv") == 0
    numbers = ["p_1", "p_2", "marker_predicted", "bmi_predicted"]
    expected = predicted(run, NEW.head(20))[numbers].to_numpy()
    assert pd.read_csv("out.csv")[numbers].to_numpy() == pytest.approx(expected, rel=1e-5)
    for command in (
        "predict model.json new.csv --out out.csv",
        "predict model.json new.csv --out new.csv --overwrite",
        "predict model.json new.csv --out model.json --overwrite",
        "predict new.csv model.json --out other.csv",
    ):
        assert status(command) == 2, command


def test_an_export_holds_no_id_and_no_persons_value(run):
    text, numbers = pyorch.export(run, "model.json").read_text(), []
    json.loads(text, parse_float=lambda number: numbers.append(float(number)))
    own = COHORT[["onset", "duration", "marker", "bmi"]].to_numpy()
    # A knot is rounded, so it may meet a round value by chance.
    assert len(numbers) > 1000 and not np.isin(own[own != own.round()], numbers).any()
    assert not any(person in text for person in COHORT["person"])


def test_an_effect_that_rests_on_a_few_people_is_not_exported():
    frame = two_classes()
    frame.loc[:2, "sex"] = "X"
    with pytest.raises(InputError, match=r"sex\[X\] rests on fewer than 5"):
        pyorch.export(fitted(frame, classes=1, covariates="sex"), "model.json")
    assert not Path("model.json").exists()


def test_a_classs_lone_member_of_a_category_or_outcome_is_neither_reported_nor_exported():
    frame = two_classes()
    early, lone = frame.index[frame["late"] == 0], frame["marker"].idxmax()
    frame["site"], frame["rarely"] = "A", np.nan
    frame.loc[[*early[:60], lone], "site"] = "C"
    frame.loc[[*early[:60], lone], "rarely"] = np.random.default_rng(0).normal(50, 5, 61)
    outcomes = {"marker": "lognormal", "bmi": {"covariates": "site"}, "rarely": "normal"}
    run = fitted(frame, outcomes=outcomes, covariates="1")
    cells = re.sub(r"\s*(<[^>]+>\s*)+", "|", run.report_path.read_text())
    for row in (r"bmi\|site\[C\]", r"rarely\|Intercept", r"rarely\|residual SD"):
        assert re.search(row + r"\|[^|]+to[^|]+\|–\|", cells), row
    with pytest.raises(InputError, match=r"site\[C\] on bmi in class 2, rarely in class 2"):
        pyorch.export(run, "model.json")


def test_values_in_other_units_get_a_note(run):
    frame = NEW.head(3).assign(onset=[30, 30 * 365, 30], bmi=[25, 25, 250])
    assert predicted(run, frame)["note"].tolist() == ["", "extreme onset", "extreme bmi"]


def test_an_export_cannot_write_outside_its_build_folder(run):
    content = json.loads(pyorch.export(run, "model.json").read_text())
    content["model"]["files"]["../other.stan"] = ""
    Path("model.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="reach outside"):
        predicted("model.json", NEW)


def test_a_run_of_the_first_release_predicts():
    shutil.copytree(Path(__file__).parent / "stored_runs" / "format_1", "runs/old")
    frame = NEW.head(300)
    found = predicted("old", frame)
    assert ((found["p_2"] > 0.5) == frame["late"]).mean() > 0.95
    with pytest.raises(InputError, match="Fit it again"):
        pyorch.export("old", "model.json")
