"""Public data, against maximum-likelihood fits that were made independently of pyorch."""

import numpy as np
import pandas as pd
import pytest

import pyorch
from pyorch.endotypes.cohort import prepare
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.stan_data import MEMBERSHIP, stan_data
from pyorch.endotypes.study import read_study
from pyorch.parallel import Workers

NHANES = {"id": "seqn", "gate": "age_dx", "anchor": "age_dx", "covariates": "male + duration"}
WITHOUT_HBA1C = {
    "cpeptide_nmol_l": {"family": "lognormal", "lower_limit": 0.03},
    "bmi": "lognormal",
    "hdl_mmol_l": "lognormal",
    "trig_mmol_l": "lognormal",
}
STUDIES = {
    "A": NHANES
    | {
        "data": "nhanes_1999_2018_diabetes.csv",
        "outcomes": WITHOUT_HBA1C | {"hba1c_pct": "lognormal"},
    },
    "B": NHANES | {"data": "nhanes_1999_2004_cpeptide.csv", "outcomes": WITHOUT_HBA1C},
    "CO2": {"data": "co2data.csv", "covariates": "GNP", "outcomes": {"CO2": "normal"}},
    "npreg": {
        "data": "flexmix_npreg.csv",
        "gate": "yb",
        "outcomes": {
            "yn": {"covariates": "x + I(x^2)"},
            "yp": {"family": "poisson", "covariates": "x"},
        },
    },
    "nregfix": {
        "data": "flexmix_nregfix.csv",
        "gate": "w",
        "covariates": "x1 + x2",
        "outcomes": {"y": "normal"},
    },
}


def study(reference, case, classes):
    return STUDIES[case] | {"data": reference / STUDIES[case]["data"], "classes": classes}


@pytest.mark.parametrize(
    ("case", "classes", "expected"),
    [
        ("A", 2, -1972.9),
        ("A", 3, -1515.4),
        ("B", 1, -1197.6),
        ("B", 2, -967.6),
        ("B", 3, -857.3),
        ("CO2", 2, -66.9398),
        ("npreg", 2, -1044.7),  # the published fit stops at -1085.995
        ("nregfix", 3, -399.396),
    ],
)
def test_best_mode_polishes_to_the_reference_likelihood(
    program, reference, tmp_path, case, classes, expected
):
    cohort = prepare(*read_study(study(reference, case, classes)))
    mixture = Mixture(program, cohort, tmp_path, Workers())
    best = mixture.search("laplace", None).modes[0].optimum
    flat = mixture.model(stan_data(cohort) | {"use_priors": 0})
    polished, log_likelihood = flat.optimize(best.point(), 1, jacobian=False)
    # The references are densities of the logged outcomes.
    logs = sum(
        np.log(o.values[o.present & (o.side == 0)]).sum() for o in cohort.outcomes if o.logged
    )
    assert log_likelihood + logs == pytest.approx(expected, abs=0.1)
    if (case, classes) == ("B", 3):
        early = mixture.generate(polished, slice(None), MEMBERSHIP)["membership"][0, :, 0]
        assert early.mean() == pytest.approx(0.04, abs=0.005)
        assert np.average(cohort.variables["age_dx"], weights=early) == pytest.approx(15, abs=0.5)


def class_means(run, path, column):
    people = run.table("membership").merge(pd.read_csv(path, dtype={"seqn": str}), on="seqn")
    people = people.dropna(subset=column)
    weights = people.filter(regex="^p_")
    return (weights.T @ people[column] / weights.sum()).tolist()


@pytest.mark.parametrize("seed", range(1, 11))
def test_nhanes_has_two_modes_and_the_better_gives_the_reference_classes(reference, seed):
    spec = study(reference, "A", 2)
    run = pyorch.fit(spec, seed=seed, quiet=True)
    assert run.passed
    assert run.table("modes")["behind"][1] == pytest.approx(2023.7 - 1972.9, abs=2)
    assert run.results["shares"][0] == pytest.approx(0.467, abs=0.01)
    assert class_means(run, spec["data"], "age_dx") == pytest.approx([40.7, 56.0], abs=0.3)
    assert class_means(run, spec["data"], "hba1c_pct") == pytest.approx([8.4, 6.6], abs=0.1)

    # The heat map must tell the modes apart, though their raw parameters correlate at 0.98.
    pairs, mode_of = run.table("agreement"), run.table("starts").set_index("start")["mode"]
    same = pairs["start"].map(mode_of) == pairs["other"].map(mode_of)
    assert pairs["correlation"][same].min() > 0.99 > 0.9 > pairs["correlation"][~same].max()


def test_three_classes_find_the_early_onset_class_that_is_on_insulin(reference):
    spec = study(reference, "B", 3)
    run = pyorch.fit(spec, quiet=True)
    assert run.passed and 0.03 <= run.results["shares"][0] <= 0.07
    first, *others = class_means(run, spec["data"], "age_dx")
    assert 2 * first < min(others)
    first, *others = class_means(run, spec["data"], "on_insulin")
    assert first > 0.55 and max(others) < 0.3


def test_nhanes_fill_value_is_caught_when_its_limit_is_not_declared(reference):
    spec = study(reference, "B", 2) | {"outcomes": {"cpeptide_nmol_l": "lognormal"}}
    with pytest.raises(pyorch.InputError, match=r"set lower_limit = 0\.021"):
        pyorch.fit(spec)


def test_the_28_countries_get_longer_chains_and_their_overlapping_optima_count_once(reference):
    run = pyorch.fit(study(reference, "CO2", 2), quiet=True)
    assert run.passed and len(run.table("sampling")) > 1
    (mode,) = run.table("modes").query("weight > 0.01").itertuples()
    assert mode.optima > 1 and mode.evidence_method == "bridge"
