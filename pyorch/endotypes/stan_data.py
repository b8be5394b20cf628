"""The data block of the mixture model."""

from typing import Any

import numpy as np

from pyorch.endotypes.cohort import Cohort

# The values of the model's `per_person` switch.
MEMBERSHIP, LOG_LIK, REPLICATES, PREDICTIONS = 1, 2, 3, 4

_FAMILIES = {"normal": 1, "lognormal": 1, "student_t": 2, "bernoulli": 3, "poisson": 4, "beta": 5}

Rows = slice | np.ndarray


def stan_data(
    cohort: Cohort, people: Rows = slice(None), anchored: bool = False, per_person: int = 0
) -> dict[str, Any]:
    outcomes, uses = cohort.outcomes, cohort.experts.uses
    return {
        "N": len(cohort.ids[people]),
        "K": cohort.classes,
        "J": len(outcomes),
        "Q": cohort.z.shape[1],
        "Z": cohort.z[people],
        "anchor": cohort.anchor + 1 if anchored and cohort.anchor else 0,
        "P": cohort.x.shape[1],
        "X": cohort.x[people],
        "B": sum(map(len, uses)),
        "outcome_of": [j + 1 for j, columns in enumerate(uses) for _ in columns],
        "column_of": [column + 1 for columns in uses for column in columns],
        "family": [_FAMILIES[outcome.family] for outcome in outcomes],
        "shape": [outcome.shape for outcome in outcomes],
        "link": [[outcome.centre, outcome.scale] for outcome in outcomes],
        "y": np.array([outcome.y[people] for outcome in outcomes]),
        "exact": np.array([outcome.exact[people] for outcome in outcomes]).T,
        "side": np.array([outcome.side[people] for outcome in outcomes], dtype=int),
        "half_width": np.array([outcome.half_width[people] for outcome in outcomes]),
        "sigma_floor": [outcome.sigma_floor for outcome in outcomes],
        "log_jacobian": np.sum([outcome.log_jacobian[people] for outcome in outcomes], axis=0),
        **{f"prior_{name}": value for name, value in cohort.study.priors},
        "use_priors": 1,
        "use_likelihood": 1,
        "per_person": per_person,
        **cohort.added.of(people),
    }


def without_outcomes(data: dict[str, Any]) -> dict[str, Any]:
    """The same people, with every outcome missing."""
    blank = ("exact", "side", "half_width", "log_jacobian")
    return data | {name: np.zeros_like(data[name]) for name in blank}


def grid_data(cohort: Cohort, z: np.ndarray, x: np.ndarray) -> dict[str, Any]:
    """Data that ask for predictions at these rows of the designs, with no outcomes."""
    data = stan_data(cohort, np.zeros(len(z), dtype=int), per_person=PREDICTIONS)
    return without_outcomes(data) | {"Z": z, "X": x} | cohort.added.typical(len(z))
