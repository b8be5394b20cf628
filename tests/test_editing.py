"""Hand-editing: the manual's edits, the `models` commands and the contract."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import STUDY, fitted, two_classes
from scipy.special import expit

import pyorch
from pyorch import InputError
from pyorch.stan.source import MIXTURE, SHIPPED, read_source

ROOT = Path(__file__).parents[1]
# A changed density needs a new file. Add its fingerprint here, and never replace one.
PINNED = {
    "beta_regression_v1": "827f2a707c701135d1355679baf34ed5175b6fd8ee7fac26aa17681c013c8b7c",
    "ppca_v1": "83e193ca54948c9ab8d554deed7342f5203e53f83c6fe2f63b09e62ae7b43dba",
    "mixture_by_outcome_v1": "6869f33050a20ab7fff2dc7cfffc5c41e7cd4de31ff70c9bd46999c223dc8e52",
    "mixture_of_experts_v1": "3f46005b1f22f49f6ecb0940b58433c9313e0b7ab062cd5679f12798c8385ac9",
    "mixture_of_experts_v2": "480a2d976806454b968be6cda3b262b60d477694a356203727d363ea58393995",
    "one_population_v1": "3e11e9503d17176104bdf9d55a74d9f255a40219b3b568a711e2e4e0857a0af8",
}


def blocks(heading):
    """The language and text of each example in one section of the manual."""
    page = (ROOT / "docs" / "editing-the-model.md").read_text()
    section = page.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL)


def apply_diff(text):
    header, *lines = text.splitlines(keepends=True)
    path = Path(header.removeprefix("+++ ").strip())
    old, new = ("".join(line[1:] for line in lines if line[0] in (" ", sign)) for sign in "-+")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_manuals_edit_runs_from_copy_to_compare(status, capsys):
    for language, text in blocks("One edit, from copy to compare"):
        if language == "diff":
            apply_diff(text)
        for line in text.splitlines() if language == "sh" else ():
            program, _, arguments = line.partition(" ")
            if program == "cp":
                shutil.copy(*arguments.split())
            else:
                assert status(arguments) == 0, line
    assert "+  vector<lower=0>[J] effect_scale;" in capsys.readouterr().out

    comparison, edited = pyorch.load_run("demo+shrunk"), pyorch.load_run("shrunk")
    runs = comparison.table("runs").set_index("run")
    assert runs["evidence_diff"]["demo"] < -30 and runs["elpd_diff"].abs().max() < 5
    assert comparison.table("memberships")["same_class"][0] > 0.99
    assert edited.table("estimates")["term"].tail(5).str.startswith("effect_scale").all()
    assert (edited.path / "model/shrunk.stan").read_text() == Path("shrunk.stan").read_text()


def clinic_model():
    """The manual's second edit, with faults that a switch turns on, to be compiled once."""
    path = pyorch.copy_model("mixture_of_experts", "clinics.stan")
    for language, text in blocks("Passing a column"):
        if language == "diff":
            apply_diff(text)
    code = path.read_text().replace("\ndata {", "\ndata {\n  int fault;")
    code = code.replace("if (use_likelihood) {", "if (use_likelihood) { target += (fault==4)*N*N;")
    faults = """
      log_lik += (fault == 1) * 0.001 + (fault == 4) * N;
      membership *= 1 + (fault == 2);
      if (fault == 3) replicate *= not_a_number();
    }"""
    path.write_text(code.rstrip().removesuffix("}") + faults)
    return path


def clinic_cohort():
    frame, rng = two_classes(800), np.random.default_rng(1)
    clinic, effects = rng.integers(0, 8, len(frame)), np.linspace(-1.5, 1.5, 8)
    late = rng.random(len(frame)) < expit(0.08 * (frame["onset"] - 35) + effects[clinic])
    change = late - frame["late"]
    return frame.assign(
        clinic=np.array(list("ABCDEFGH"))[clinic],
        marker=frame["marker"] * np.exp(2.5 * change),
        bmi=frame["bmi"] + 6 * change,
    ), effects


def added(fault=0):
    return {"clinic": "clinic", "clinics": 8, "fault": fault}


def test_an_added_column_and_parameters_are_fitted_and_carried_to_new_people():
    frame, effects = clinic_cohort()
    run = fitted(frame, {"model": clinic_model()}, stan_data=added())
    posterior = run.posterior()["posterior"]
    shifts = np.diff(posterior["clinic_z"])[..., 0] * posterior["clinic_sd"].to_numpy()[..., None]
    assert run.passed and np.corrcoef(shifts.mean(axis=(0, 1)), effects)[0, 1] > 0.9

    person = {"onset": 35, "duration": 5}
    model = pyorch.export(run, "model.json")
    new = pyorch.predict(model, pd.DataFrame(person | {"clinic": ["h", "A"]}), quiet=True)
    assert new["p_2"].tolist() == pytest.approx(expit(effects[[-1, 0]]), abs=0.12)
    with pytest.raises(InputError, match="category that the fit never saw"):
        pyorch.predict(model, pd.DataFrame(person | {"clinic": ["Z"]}))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (1, "likelihood does not agree with log_lik"),
        (2, "each row of membership must add up to 1"),
        (3, "when per_person is 3, replicate must be filled in"),
        (4, "depends on who else is in the data"),
    ],
)
def test_a_model_that_misbehaves_is_refused_by_check_and_by_fit(fault, message):
    model, frame = clinic_model(), clinic_cohort()[0]
    with pytest.raises(InputError, match=message):
        pyorch.check_model(model, STUDY | {"stan_data": added(fault)}, frame)
    with pytest.raises(InputError, match=message):
        fitted(frame, {"model": model}, stan_data=added(fault))


def test_added_data_outside_the_models_bounds_get_stans_reason():
    with pytest.raises(InputError, match=r"clinic\[\d+\] is \d"):
        fitted(clinic_cohort()[0], {"model": clinic_model()}, stan_data=added() | {"clinics": 3})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("membership", "posterior_class", "generated quantities block must keep membership"),
        ("use_likelihood", "use_data", "data block must keep use_likelihood"),
        ("\ndata {", "\ndata { real dose;", r"asks for dose.*\[stan_data\]"),
        ("\nparameters {", "\nparameters { vector[N] frailty;", "frailty has an entry for each"),
    ],
)
def test_a_broken_contract_is_refused_before_compiling(monkeypatch, old, new, message):
    monkeypatch.setattr("pyorch.stan.build._make", lambda *_: pytest.fail("it compiled"))
    Path("mine.stan").write_text(MIXTURE.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        pyorch.check_model("mine.stan")


def test_a_syntax_error_is_reported_at_the_users_own_line(status, capsys):
    lines = pyorch.copy_model("mixture_of_experts", "mine.stan").read_text().splitlines()
    at = lines.index("model {") + 1
    Path("mine.stan").write_text("\n".join([*lines[:at], "  bta ~ normal(0, 1);", *lines[at:]]))
    assert status("models check mine.stan") == 2
    assert re.search(rf"mine\.stan', line {at + 1}\b", capsys.readouterr().err)


def test_added_data_need_a_model_that_asks_for_them_and_no_empty_cell():
    frame = clinic_cohort()[0]
    with pytest.raises(InputError, match="Fit your edited file with --model"):
        fitted(frame, stan_data=added())
    frame.loc[4, "clinic"] = None
    with pytest.raises(InputError, match=r"row 5.*not missing\(clinic\)"):
        fitted(frame, stan_data=added())


@pytest.mark.parametrize("name", ["mixture_of_experts", "mixture_by_outcome"])
def test_the_shipped_mixtures_keep_the_contract(status, name):
    assert status(f"models check {name}") == 0


def test_a_copy_differs_only_by_its_edits_and_is_never_overwritten(status):
    assert status("models copy mixture_by_outcome mine.stan") == 0
    assert pyorch.diff_models("mine.stan") == ""
    edited = Path("mine.stan").read_text().replace("\nmodel {", "\nmodel { // mine")
    Path("mine.stan").write_text(edited)
    changes = [line for line in pyorch.diff_models("mine.stan").splitlines()[2:] if line[0] in "+-"]
    assert changes == ["-model {", "+model { // mine"]
    assert status("models copy mixture_of_experts mine.stan") == 2
    assert Path("mine.stan").read_text() == edited


def test_shipped_densities_are_pinned():
    assert {model["name"]: model["fingerprint"] for model in pyorch.list_models()} == PINNED


def test_the_pin_sees_an_included_density_and_ignores_comments():
    shutil.copytree(SHIPPED, "copy")
    path, included = Path("copy", MIXTURE.name), Path("copy/functions/families.stan")
    path.write_text(f"// A remark.\n{path.read_text()}")
    assert read_source(path).fingerprint == PINNED[MIXTURE.stem]
    included.write_text(included.read_text().replace("return ", "return 2 * ", 1))
    assert read_source(path).fingerprint != PINNED[MIXTURE.stem]


def test_the_stored_calibration_is_of_the_default_model_and_can_fail():
    stored = json.loads((ROOT / "benchmarks/results/calibration.json").read_text())
    shipped = stored["shipped"]
    assert shipped["fingerprint"] == read_source(MIXTURE).fingerprint, "run `make calibration`"
    assert shipped["cohorts"] == sum(shipped["fits"].values()) >= 200
    assert shipped["calibrated"] and "log_lik" in shipped["p_values"]
    assert not stored["broken"]["calibrated"] and stored["broken"]["p_values"]["log_lik"] < 1e-6
