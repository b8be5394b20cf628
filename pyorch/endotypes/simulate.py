"""A simulated diabetes cohort with two known endotypes.

Its size, durations, missing antibodies and undetectable C-peptide follow McKeigue's description
of the Scottish Diabetes Research Network Type 1 Bioresource. No real person is in it.
"""

import tomllib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

PEOPLE = 5998

STUDY = """\
# A simulated diabetes cohort. truth.csv holds the values that generated it.
data = "cohort.csv"
id = "person"
classes = 2

# The scores are the standardised totals that `pyorch score` gave for the genotypes in this folder.
gate = "onset_age + t1d_score + t2d_score"
anchor = "onset_age"
# C-peptide falls for about seven years and then levels off.
covariates = "male + onset_age + duration + min(duration, 7)"

[outcomes]
cpeptide = { family = "lognormal" }  # pmol/L; cells that read <3 are censored
gad = { family = "lognormal", upper_limit = 2000 }  # U/mL; measured in half the cohort
bmi = { family = "normal" }
hba1c = { family = "lognormal" }  # mmol/mol
hdl = { family = "lognormal" }  # mmol/L
"""

# The log odds of class 1 (classic type 1) against class 2 (with type 2 features).
_GATE = {"Intercept": 4.6, "onset_age": -0.08, "t1d_score": 0.7, "t2d_score": -0.35}
_TERMS = ("Intercept", "male", "onset_age", "duration", "min(duration, 7)")
# For each class: the coefficients of _TERMS, then the residual SD. All but bmi are logged.
_EXPERTS: dict[str, list[tuple[float, ...]]] = {
    "cpeptide": [(2.1, 0.25, 0.07, 0, -0.45, 1.5), (6.1, 0, 0, -0.02, 0, 0.9)],
    "gad": [(4.6, -0.3, 0.02, -0.04, 0, 1.5), (1.8, 0, 0, -0.01, 0, 1.2)],
    "bmi": [(24.6, 0.2, 0.01, 0.03, 0.1, 3.8), (30.5, -0.6, -0.01, 0, 0, 4.8)],
    "hba1c": [(4.2, -0.02, -0.002, -0.002, 0.015, 0.2), (4.05, 0, 0, 0.003, 0, 0.24)],
    "hdl": [(0.42, -0.17, 0.002, 0.002, 0, 0.25), (0.2, -0.15, 0.001, 0, 0, 0.26)],
}
_MISSING = {"cpeptide": 0.02, "gad": 0.5, "bmi": 0.03, "hba1c": 0.02, "hdl": 0.08}
_DECIMALS = {"cpeptide": 1, "gad": 2, "bmi": 1, "hba1c": 0, "hdl": 2}


def simulate_cohort(
    people: int = PEOPLE, seed: int = 0, scores: Mapping[str, pd.Series] | None = None
) -> pd.DataFrame:
    """The cohort as a clinic would export it, and each person's `true_class`.

    `scores`, by person, take the place of random ones. They do not change who lacks scores.
    """
    rng = np.random.default_rng(seed)
    cohort = pd.DataFrame(
        {
            "person": [f"{number:06d}" for number in range(1, people + 1)],
            "male": (rng.random(people) < 0.56).astype(int),
            "onset_age": np.minimum(rng.gamma(2.3, 9.9, people), 85).round(1),
            "duration": (25.3 * rng.weibull(1.55, people)).round(1),
            "t1d_score": rng.normal(size=people).round(3),
            "t2d_score": rng.normal(size=people).round(3),
        }
    )
    for name, given in (scores or {}).items():
        cohort[name] = cohort["person"].map(given).fillna(cohort[name])
    terms = cohort.assign(Intercept=1.0, **{"min(duration, 7)": cohort["duration"].clip(upper=7)})
    second = rng.random(people) > expit(terms[list(_GATE)].to_numpy() @ list(_GATE.values()))
    for name, experts in _EXPERTS.items():
        own = np.array(experts)[second.astype(int)]
        y = rng.normal((terms[list(_TERMS)].to_numpy() * own[:, :-1]).sum(axis=1), own[:, -1])
        y = y if name == "bmi" else np.exp(y)
        if name == "gad":
            y = y.clip(0.01, 2000)
        cells = np.char.mod(f"%.{_DECIMALS[name]}f", y).astype(object)
        if name == "cpeptide":
            cells[y < 3] = "<3"
        cohort[name] = np.where(rng.random(people) < _MISSING[name], "", cells)
    # Genotyping fails for a few people, who then have no scores for the gate.
    cohort.loc[rng.random(people) < 0.015, ["t1d_score", "t2d_score"]] = np.nan
    return cohort.assign(true_class=1 + second)


def awkward_study(every_family: bool) -> tuple[dict[str, Any], pd.DataFrame]:
    """A small study and its table, with every kind of cell, on which to try an edited model."""
    cohort, rng = simulate_cohort(300), np.random.default_rng(0)
    study = tomllib.loads(STUDY)
    study.update(classes=[1, 2, 3], covariates="male + duration")
    study["outcomes"]["hba1c"]["rounded_to"] = 1.0
    if every_family:
        cohort = cohort.assign(
            student_t=rng.standard_t(4, len(cohort)),
            bernoulli=rng.integers(0, 2, len(cohort)),
            poisson=rng.poisson(3, len(cohort)),
            beta=rng.beta(2, 5, len(cohort)),
        )
        study["outcomes"] |= {family: {"family": family} for family in cohort.columns[-4:]}
    return study, cohort


def true_values() -> pd.DataFrame:
    """The generating values, keyed as in estimates.csv."""
    rows = [("gate", 1, "", term, value) for term, value in _GATE.items()]
    for name, experts in _EXPERTS.items():
        for k, (*coefficients, sd) in enumerate(experts, 1):
            rows += [("outcome", k, name, *pair) for pair in zip(_TERMS, coefficients, strict=True)]
            rows.append(("scale", k, name, "sigma", sd))
    return pd.DataFrame(rows, columns=["part", "class", "outcome", "term", "truth"])
