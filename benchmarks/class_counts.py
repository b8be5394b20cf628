"""Does a default fit pick the true number of classes, and refuse to see classes in misfit?

Usage: python benchmarks/class_counts.py [COHORTS] [SCENARIO ...]
"""

import contextlib
import json
import sys
import tempfile
import tomllib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

import pyorch
from pyorch.endotypes.simulate import STUDY, simulate_cohort, true_values

PEOPLE = 2000
RESULT = Path(__file__).resolve().parent / "results" / "class_counts.csv"
MISFITS = ("correlated", "skewed", "curved")
SCENARIOS = {"one": 1, "two": 2, "three": 3} | dict.fromkeys(MISFITS, 1)
OUTCOMES = ["cpeptide", "gad", "bmi", "hba1c", "hdl"]
# A third class, as far from the demo's two as they are from each other: antibodies, preserved
# C-peptide, a low BMI and a high HbA1c. Each outcome has an intercept and an SD.
THIRD = {"cpeptide": (5, 1), "gad": (6, 1), "bmi": (22, 3), "hba1c": (4.4, 0.2), "hdl": (0.5, 0.25)}
# As strong as those between C-peptide, BMI, HDL and triglycerides in NHANES.
CORRELATION = [
    [1.0, -0.3, 0.45, -0.1, -0.35],
    [-0.3, 1.0, -0.2, 0.1, 0.15],
    [0.45, -0.2, 1.0, 0.15, -0.45],
    [-0.1, 0.1, 0.15, 1.0, -0.15],
    [-0.35, 0.15, -0.45, -0.15, 1.0],
]


def errors(scenario: str, number: int, rng: np.random.Generator) -> np.ndarray:
    """Each has mean 0 and SD 1. Skewed ones are gamma in even cohorts and lognormal in odd."""
    size = (PEOPLE, len(OUTCOMES))
    if scenario == "correlated":
        return rng.multivariate_normal(np.zeros(len(OUTCOMES)), CORRELATION, PEOPLE)
    if scenario == "skewed":
        drawn = rng.lognormal(0, 0.5, size) if number % 2 else rng.gamma(2, size=size)
        return (drawn - drawn.mean(axis=0)) / drawn.std(axis=0)
    return rng.normal(size=size)


def simulate(scenario: str, number: int) -> tuple[dict, pd.DataFrame]:
    """The demo's covariates, missing cells and limits, with new outcomes."""
    seed = 1000 * (1 + list(SCENARIOS).index(scenario)) + number
    cohort, rng = simulate_cohort(PEOPLE, seed), np.random.default_rng([seed, 1])
    terms = cohort.assign(Intercept=1.0, **{"min(duration, 7)": cohort["duration"].clip(upper=7)})
    truth = true_values().set_index(["part", "class", "outcome", "term"])["truth"].sort_index()

    def line(part: str, k: int, outcome: str) -> np.ndarray:
        effects = truth[part, k, outcome]
        return terms[effects.index].fillna(0).to_numpy() @ effects.to_numpy()

    third = -3.2 + 0.04 * terms["onset_age"] + 0.5 * terms["t1d_score"].fillna(0)
    odds = np.column_stack([np.zeros(PEOPLE), -line("gate", 1, ""), third])
    shares = softmax(odds[:, : SCENARIOS[scenario]], axis=1)
    classes = (rng.random((PEOPLE, 1)) > shares.cumsum(axis=1)).sum(axis=1)
    for name, error in zip(OUTCOMES, errors(scenario, number, rng).T, strict=True):
        options = [
            line("outcome", k, name) + truth["scale", k, name, "sigma"] * error for k in (1, 2)
        ]
        y = np.choose(classes, [*options, THIRD[name][0] + THIRD[name][1] * error])
        if scenario == "curved" and name == "bmi":
            y += 6 * np.exp(-cohort["duration"] / 8)
        cohort[name] = np.where(cohort[name] == "", np.nan, y if name == "bmi" else np.exp(y))

    study = tomllib.loads(STUDY)
    study["classes"] = [1, 2, 3, 4] if scenario == "three" else [1, 2, 3]
    if scenario in MISFITS and number % 5:  # three wrong classes are slow to sample
        study["classes"] = [1, 2]
    study["outcomes"]["cpeptide"]["lower_limit"] = 3
    if scenario == "curved":
        study["covariates"] = "male + onset_age + duration"
    return study, cohort


def fit(scenario: str, number: int) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run = pyorch.fit(*simulate(scenario, number), jobs=1, quiet=True)
        table = run.table("classes").set_index("classes")
    chosen = table.loc[run.results["classes"]]
    row = {
        "scenario": scenario,
        "cohort": number,
        "picked": run.results["classes"],
        "verdict": run.results["verdict"],
        "passed": run.passed,
        "evidence_over_one": round(chosen["log_evidence"] - table["log_evidence"][1], 1),
        "over_rival": round(chosen["over_rival"], 1),
        "over_rival_se": round(chosen["over_rival_se"], 1),
        "cpu_s": round(sum(stage["cpu_s"] for stage in run.manifest["timings"].values())),
    }
    print(json.dumps(row), file=sys.stderr, flush=True)
    return row


def main(cohorts: str = "20", *scenarios: str) -> None:
    pyorch.setup(quiet=True)
    tasks = [(name, n) for n in range(int(cohorts)) for name in scenarios or SCENARIOS]
    with ProcessPoolExecutor() as pool:
        table = pd.DataFrame(pool.map(fit, *zip(*tasks, strict=True)))
    if not scenarios:
        RESULT.parent.mkdir(exist_ok=True)
        table.to_csv(RESULT, index=False)
    table["true_count"] = table["picked"] == table["scenario"].map(SCENARIOS)
    table["endotypes"] = table["verdict"] == "endotypes"
    totals = table.groupby("scenario", sort=False)[["true_count", "endotypes", "passed", "cpu_s"]]
    print(totals.sum().to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
