"""Small cohorts with known answers, and short ways to prepare and fit them."""

import numpy as np
import pandas as pd
from scipy.special import expit

import pyorch
from pyorch.endotypes.cohort import prepare
from pyorch.endotypes.study import read_study
from pyorch.stan.draws import from_arrays

STUDY = {
    "id": "person",
    "gate": "onset",
    "anchor": "onset",
    "covariates": "duration",
    "outcomes": {"marker": "lognormal", "bmi": "normal"},
}
STUDY_FILE = """
data = "cohort.csv"
id = "person"
gate = "onset"
anchor = "onset"
covariates = "duration"

[outcomes]
marker = { family = "lognormal" }
bmi = { family = "normal" }
"""


def two_classes(people=400, seed=0):
    """Class 2 is likelier at later onset, and has higher marker and bmi."""
    rng = np.random.default_rng(seed)
    onset, duration = rng.uniform(5, 60, people), rng.uniform(0, 30, people)
    late = rng.random(people) < expit(0.08 * (onset - 35))
    return pd.DataFrame(
        {
            "person": [f"P{n:05d}" for n in range(people)],
            "onset": onset.round(2),
            "duration": duration.round(2),
            "sex": rng.choice(["F", "M"], people),
            "marker": np.exp(rng.normal(1 + 2.5 * late - 0.03 * duration, 0.6)).round(4),
            "bmi": rng.normal(24 + 6 * late + 0.05 * duration, 2.5).round(3),
            "late": late.astype(int),
        }
    )


def prepared(frame=None, **changes):
    return prepare(*read_study(STUDY | changes), two_classes() if frame is None else frame)


def fitted(frame=None, options=None, **changes):
    frame = two_classes() if frame is None else frame
    return pyorch.fit(STUDY | changes, frame, quiet=True, **(options or {}))


FAMILIES = {
    "heavy": {"family": "student_t", "df": 5, "lower_limit": -2.0, "upper_limit": 9.0},
    "coarse": {"family": "Student-t", "rounded_to": 1.0},
    "positive": {"family": "bernoulli"},
    "visits": {"family": "poisson", "covariates": "duration + sex"},
    "share": {"family": "beta"},
    "bmi": {"family": "normal"},
}


def every_family(classes, people=300):
    """A table with an outcome of each family and a tenth of their cells empty, and its cohort."""
    frame, rng = two_classes(people), np.random.default_rng(5)
    late, duration = frame["late"].to_numpy(), frame["duration"].to_numpy()
    mean = expit(-1 + 1.5 * late + 0.02 * duration)
    frame = frame.assign(
        heavy=5 * late + 0.05 * duration + 1.5 * rng.standard_t(5, people),
        coarse=(3 * late + 2 * rng.standard_t(4, people)).round(),
        positive=1.0 * (rng.random(people) < expit(1 - 2 * late - 0.03 * duration)),
        visits=1.0
        * rng.poisson(np.exp(0.5 + late + 0.02 * duration + 0.3 * (frame["sex"] == "M"))),
        share=rng.beta(20 * mean, 20 * (1 - mean)),
    )
    for name in FAMILIES:
        frame.loc[rng.random(people) < 0.1, name] = np.nan
    return frame, prepared(frame, classes=classes, outcomes=FAMILIES)


def point_for(cohort):
    rng, classes = np.random.default_rng(0), cohort.classes
    arrays = {
        "gate_step": rng.normal(size=(1, cohort.z.shape[1], classes - 1)),
        "beta": rng.normal(0, 0.6, (1, cohort.blocks[-1].stop, classes)),
        "sigma": rng.uniform(0.5, 1.5, (1, len(cohort.outcomes), classes)),
    }
    return from_arrays(arrays)


def statuses(run):
    return {check.name: check.status for check in run.checks}
