"""Cohorts of many shapes, for timing `fit` and for trying its search."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from pyorch.endotypes.simulate import STUDY, simulate_cohort

MIXED = ("normal", "bernoulli", "poisson", "student_t", "lognormal", "beta")
Case = tuple[dict[str, Any], pd.DataFrame]  # a study, and its table


@dataclass(frozen=True)
class Shape:
    """With `gaps`, a third of the first outcome is censored, and a fifth of all cells are empty."""

    people: int
    classes: int
    outcomes: int
    mixed: bool = False
    gaps: bool = False
    apart: float = 4.0  # the usual distance between two classes' means, in residual SDs
    smallest: float = 0.3  # about the last class's share over the first's

    def __str__(self) -> str:
        kinds = ["mixed"] * self.mixed + ["gaps"] * self.gaps
        return ", ".join([f"{self.people:,} × {self.classes} × {self.outcomes}", *kinds])

    def __call__(self, seed: int) -> Case:
        rng, people, classes = np.random.default_rng(seed), self.people, self.classes
        table = simulate_cohort(people, seed)[["person", "male", "onset_age", "duration"]]
        table["score"] = rng.normal(size=people).round(3)
        z = table.iloc[:, 1:].apply(lambda column: (column - column.mean()) / column.std())
        rank = np.linspace(0, 1, classes)
        odds = np.log(self.smallest) * rank + np.outer(z["onset_age"], 1.5 * rank)
        odds += np.outer(z["score"], rng.normal(0, 0.5, classes))
        own = (rng.random((people, 1)) > softmax(odds, axis=1).cumsum(axis=1)).sum(axis=1)

        means = rng.normal(size=(classes, self.outcomes))
        if classes > 1:
            distances = np.linalg.norm(means[:, None] - means, axis=2)
            means *= self.apart / distances[distances > 0].mean()
        outcomes: dict[str, Any] = {}
        for j in range(self.outcomes):
            slopes, family = rng.normal(0, 0.25, (classes, 3)), MIXED[j % 6 if self.mixed else 0]
            centre = means[own, j] - means[:, j].mean() + (z.iloc[:, :3] * slopes[own]).sum(axis=1)
            y = _draw(family, centre.to_numpy(), rng.uniform(0.7, 1.3, classes)[own], rng)
            outcomes[f"y{j}"] = {"family": family}
            if self.gaps and j == 0:
                outcomes["y0"]["lower_limit"] = limit = round(float(np.quantile(y, 1 / 3)), 2)
                y = y.clip(limit)
            table[f"y{j}"] = np.where(self.gaps & (rng.random(people) < 0.2), np.nan, y.round(5))
        study = {"id": "person", "classes": classes, "covariates": "male + onset_age + duration"}
        gate = {"gate": "onset_age + score", "anchor": "onset_age"} if classes > 1 else {}
        return study | gate | {"outcomes": outcomes}, table


def _draw(family: str, centre: np.ndarray, sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if family == "bernoulli":
        return 1.0 * (rng.random(len(centre)) < expit(centre))
    if family == "poisson":
        return 1.0 * rng.poisson(np.exp(1 + 0.4 * centre))
    if family == "beta":
        return rng.beta(20 * expit(0.4 * centre), 20 * expit(-0.4 * centre)).clip(1e-4, 1 - 1e-4)
    if family == "student_t":
        return centre + sd * rng.standard_t(4, len(centre))
    y = rng.normal(centre, sd)
    return np.exp(0.3 * y) if family == "lognormal" else y


def like_the_demo(people: int, seed: int) -> Case:
    return tomllib.loads(STUDY), simulate_cohort(people, seed)


def nhanes(classes: int, small: bool = False) -> Case:
    """People with diabetes in NHANES. The small table has those with a C-peptide."""
    name = "nhanes_1999_2004_cpeptide.csv" if small else "nhanes_1999_2018_diabetes.csv"
    logged = ["bmi", "hdl_mmol_l", "trig_mmol_l", *["hba1c_pct"] * (not small)]
    outcomes = {"cpeptide_nmol_l": {"family": "lognormal", "lower_limit": 0.03}}
    outcomes |= {column: {"family": "lognormal"} for column in logged}
    study = {"id": "seqn", "classes": classes, "gate": "age_dx", "anchor": "age_dx"}
    table = pd.read_csv(Path(os.environ["PYORCH_REFERENCE_DATA"], "endotypes", name))
    return study | {"covariates": "male + duration", "outcomes": outcomes}, table
