"""Small cohorts with known answers, and short ways to prepare and fit them."""

import numpy as np
import pandas as pd
from scipy.special import expit

import pyorch
from pyorch.endotypes.cohort import prepare
from pyorch.endotypes.study import read_study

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


def statuses(run):
    return {check.name: check.status for check in run.checks}
