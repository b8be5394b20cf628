"""What the Stan model predicts along one covariate, with credible bands."""

import numpy as np
import pandas as pd

from pyorch.endotypes.cohort import Cohort
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.stan_data import grid_data
from pyorch.reporting.privacy import inner_range
from pyorch.stan.draws import Draws
from pyorch.tables.design import Design

DRAWS = 1000
_POINTS = 30
_PEOPLE = 2000  # over whom the other covariates are averaged


def outcome_curves(mixture: Mixture, draws: Draws, membership: np.ndarray) -> pd.DataFrame:
    """Each outcome's median in each class, with other covariates at that class's average."""
    cohort = mixture.cohort
    name = cohort.study.plot_against or _most_flexible(cohort)
    parts = []
    for k, weights in enumerate(membership.T):
        grid, x = _average_rows(mixture, cohort.experts, name, weights)
        z = np.tile(cohort.z.mean(axis=0), (len(grid), 1))
        typical = _predict(mixture, draws, z, x)["typical"][:, k]
        for j, outcome in enumerate(cohort.outcomes):
            band = _band(outcome.to_user(typical[:, :, j]), name, grid)
            parts.append(pd.DataFrame({"outcome": outcome.name, "class": k + 1, **band}))
    return pd.concat(parts, ignore_index=True)


def gate_curves(mixture: Mixture, draws: Draws) -> pd.DataFrame:
    """Each class's probability along the anchor, with the gate's other covariates at their mean."""
    cohort = mixture.cohort
    names = [name for name in cohort.gate.formulas[0].columns if name in cohort.continuous]
    anchor = cohort.gate.names[cohort.anchor or 0]
    name = anchor if anchor in names else next(iter(names), None)
    grid, z = _average_rows(mixture, cohort.gate, name, np.ones(len(cohort)))
    x = np.tile(cohort.x.mean(axis=0), (len(grid), 1))
    probability = _predict(mixture, draws, z, x)["gate_probability"]
    parts = [
        pd.DataFrame({"class": k + 1, **_band(probability[:, :, k], name, grid)})
        for k in range(cohort.classes)
    ]
    return pd.concat(parts, ignore_index=True)


def _most_flexible(cohort: Cohort) -> str | None:
    """The continuous covariate in the most factors, preferring splines, then those off the gate."""
    factors = [factor for formula in cohort.experts.formulas for factor in formula.factors]

    def flexibility(name: str) -> tuple[int, bool]:
        weight = sum(2 if f.function else 1 for f in factors if name in f.expression.columns)
        return weight, name not in cohort.gate.formulas[0].columns

    used = [name for name in cohort.continuous if flexibility(name)[0]]
    return max(used, key=flexibility, default=None)


def _average_rows(
    mixture: Mixture, design: Design, name: str | None, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A grid over `name`, and the weighted mean row of the design with `name` set to each point."""
    cohort = mixture.cohort
    people = mixture.sample_of_people(_PEOPLE)
    variables = {other: values[people] for other, values in cohort.variables.items()}
    grid = np.array([np.nan])
    if name:
        grid = np.linspace(*inner_range(cohort.variables[name], weights), _POINTS)
    rows = []
    for value in grid:
        at_value = variables | ({name: np.full(len(people), value)} if name else {})
        matrix = np.ma.masked_invalid(design.standardised(at_value, len(people)))
        rows.append(np.ma.filled(np.ma.average(matrix, axis=0, weights=weights[people] + 1e-12), 0))
    return grid, np.array(rows)


def _predict(mixture: Mixture, draws: Draws, z: np.ndarray, x: np.ndarray) -> Draws:
    model = mixture.model(grid_data(mixture.cohort, z, x))
    return model.generate(draws, mixture.workers.seed("curves"))


def _band(values: np.ndarray, name: str | None, grid: np.ndarray) -> dict[str, object]:
    lower, median, upper = np.quantile(values, [0.025, 0.5, 0.975], axis=0)
    return {"covariate": name or "", "at": grid, "estimate": median, "lower": lower, "upper": upper}
