"""The tables and draws of a run of `deconfound`."""

import numpy as np
import pandas as pd

from pyorch.deconfounder import hidden
from pyorch.deconfounder.cohort import Cohort
from pyorch.deconfounder.engine import Fit
from pyorch.deconfounder.estimate import Effects
from pyorch.deconfounder.factors import Factors
from pyorch.runs.draft import Draft, write_json
from pyorch.stan import summary

_QUANTILES = {"lower": 0.025, "upper": 0.975, "lower_90": 0.05, "upper_90": 0.95}


def effects_table(cohort: Cohort, effects: Effects) -> pd.DataFrame:
    parts = []
    for method, standardised in effects.draws.items():
        draws = standardised * cohort.units + 0.0  # which turns -0 into 0
        ends = {name: np.quantile(draws, share, axis=0) for name, share in _QUANTILES.items()}
        columns = {"method": method, "cause": cohort.causes, "mean": draws.mean(axis=0), **ends}
        columns |= {"sd": draws.std(axis=0, ddof=1), "cause_sd": cohort.sd}
        columns["p_nonzero"] = (draws != 0).mean(axis=0) if method == "sparse" else np.nan
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def factor_tables(cohort: Cohort, effects: Effects, factors: Factors) -> dict[str, pd.DataFrame]:
    causes, count = np.array(cohort.causes), factors.loadings.shape[2]
    bounds, values = hidden.sensitivity(
        effects.draws["adjusted"], factors.bias_directions, effects.residual_sd
    )
    position = bounds["cause"].to_numpy()
    bounds[["lower", "upper"]] *= cohort.units[position, None]
    lower, upper = np.quantile(factors.loadings, [0.025, 0.975], axis=0)
    loadings = {
        "cause": causes.repeat(count),
        "factor": np.tile(np.arange(count) + 1, len(causes)),
        "mean": factors.loadings.mean(axis=0).ravel(),
        "lower": lower.ravel(),
        "upper": upper.ravel(),
        "noise_sd": np.sqrt(factors.noise).mean(axis=0).repeat(count),
    }
    z = cohort.people.residuals @ factors.score_weights.mean(axis=0)
    labels = [f"z_{k + 1}" for k in range(count)]
    return {
        "sensitivity": bounds.assign(cause=causes[position]),
        "robustness": pd.DataFrame({"cause": causes}).join(values),
        "loadings": pd.DataFrame(loadings),
        "confounder": pd.concat([cohort.ids, pd.DataFrame(z, columns=labels)], axis=1),
    }


def estimates_table(fits: dict[str, tuple[Fit, list[str]]]) -> pd.DataFrame:
    """Each model's parameters, on its own standardised scale."""
    parts = []
    for model, (fit, names) in fits.items():
        terms, values = summary.scalars(fit.draws, names)
        described = pd.DataFrame({"model": model, "term": terms})
        parts.append(described.join(summary.summarise(values, fit.posterior)))
    return pd.concat(parts, ignore_index=True)


def write_draws(draft: Draft, cohort: Cohort, effects: Effects, factors: Factors | None) -> None:
    """posterior.nc holds the adjusted regression's parameters, and every method's effects."""
    adjusted = effects.regressions["adjusted"]
    fit, names = adjusted.fit, adjusted.engine.program.blocks["parameters"]
    variables = {name: fit.draws[name] for name in names if name in fit.draws.variables}
    rows = np.linspace(0, 1, len(fit.draws))
    each = [d[(rows * (len(d) - 1)).round().astype(int)] for d in effects.draws.values()]
    summary.write_posterior(
        draft.path / "posterior.nc",
        fit.posterior,
        variables | {"effect": np.stack(each, axis=1) * cohort.units},
        # Not "method", which xarray's sel() takes for one of its own options.
        {"effect": ["estimator", "cause"], "beta": ["column"]},
        {
            "estimator": list(effects.draws),
            "cause": cohort.causes,
            "column": [*cohort.causes, *cohort.design.names[1:]],
        },
    )
    if factors:
        summary.write_posterior(
            draft.path / "factors.nc",
            factors.fit.posterior,
            {"loadings": factors.loadings, "noise_sd": np.sqrt(factors.noise)},
            {"loadings": ["cause", "factor"], "noise_sd": ["cause"]},
            {"cause": cohort.causes, "factor": list(range(1, factors.loadings.shape[2] + 1))},
        )
    outcome = cohort.people.outcome
    scaling = {
        "causes": {"names": cohort.causes, "centre": list(cohort.centre), "sd": list(cohort.sd)},
        "covariates": cohort.design.describe(),
        "outcome": {key: getattr(outcome, key) for key in ("name", "family", "centre", "scale")},
    }
    write_json(draft.path / "design.json", scaling)
