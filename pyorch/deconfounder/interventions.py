"""The mean outcome when causes are set to given values for everyone."""

import numpy as np
import pandas as pd
from scipy.special import chdtri

from pyorch.deconfounder.cohort import Cohort
from pyorch.deconfounder.estimate import Effects
from pyorch.parallel import Workers
from pyorch.reporting.privacy import inner_range

CURVE_METHODS = ("adjusted", "substitute", "sparse")
_POINTS, _CURVE_DRAWS, _SETTING_DRAWS = 9, 400, 2000
_CURVE_CELLS = 150_000  # people times points, which bounds the curves' cost
_PLAUSIBLE = 0.99


def settings_table(cohort: Cohort, effects: Effects, workers: Workers) -> pd.DataFrame:
    """Every method's mean outcome under each of the user's settings."""
    settings = np.full((len(cohort.settings), len(cohort.causes)), np.nan)
    for row, setting in enumerate(cohort.settings):
        settings[row, list(setting)] = list(setting.values())
    labels = [
        ", ".join(f"{cohort.causes[j]} = {value:g}" for j, value in setting.items())
        for setting in cohort.settings
    ]
    described = _support(cohort, settings).assign(setting=labels)
    everyone = np.arange(len(cohort.people))

    def one(method: str) -> pd.DataFrame:
        observed, under = _averages(cohort, effects, method, settings, everyone, _SETTING_DRAWS)
        parts = [("", under), ("effect", under - observed), ("against_first", under - under[:, :1])]
        summaries = [_summary(name, draws) for name, draws in parts]
        return pd.concat([*summaries, described], axis=1).assign(method=method)

    table = pd.concat(workers.map(one, effects.draws), ignore_index=True)
    return table[["setting", "method", *table.columns.drop(["setting", "method"])]]


def curves_table(cohort: Cohort, effects: Effects, workers: Workers) -> pd.DataFrame:
    """Each cause in turn, over its central 95%."""
    causes, people = len(cohort.causes), cohort.people
    grids = [_grid(column) for column in (cohort.centre + cohort.sd * people.x).T]
    position, values = np.repeat(range(causes), [len(g) for g in grids]), np.concatenate(grids)
    settings = np.full((len(values), causes), np.nan)
    settings[range(len(values)), position] = values
    described = pd.DataFrame({"cause": np.array(cohort.causes)[position], "value": values})
    described["implausible"] = _support(cohort, settings)["implausible"]

    # Each change is averaged over people spread evenly across the predictions, and added to the
    # mean of everyone.
    adjusted = effects.regressions["adjusted"]
    order = np.argsort(adjusted.x @ adjusted.fit.draws["beta"].mean(axis=0), kind="stable")
    count = min(max(_CURVE_CELLS // len(values), 300), len(people))
    some = order[((np.arange(count) + 0.5) * len(people) / count).astype(int)]
    level = _averages(cohort, effects, "adjusted", settings[:1], order, _CURVE_DRAWS)[0]

    def one(method: str) -> pd.DataFrame:
        observed, under = _averages(cohort, effects, method, settings, some, _CURVE_DRAWS)
        draws, outcome = level + under - observed, people.outcome
        if outcome.family != "continuous":
            draws = draws.clip(0, outcome.scale)
        return described.join(_summary("", draws)).assign(method=method)

    methods = [method for method in CURVE_METHODS if method in effects.draws]
    table = pd.concat(workers.map(one, methods), ignore_index=True)
    return table[["cause", "method", "value", "mean", "lower", "upper", "implausible"]]


def _grid(values: np.ndarray) -> np.ndarray:
    """Rounded, so that no end is a person's own value."""
    low, high = inner_range(values)
    low, high = (
        (low, high) if high > low else (values.mean() - values.std(), values.mean() + values.std())
    )
    step = 10 ** np.floor(np.log10((high - low) / 20))
    return np.linspace(
        np.ceil(low / step - 1e-9) * step, np.floor(high / step + 1e-9) * step, _POINTS
    )


def _averages(
    cohort: Cohort, effects: Effects, method: str, settings: np.ndarray, rows: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    regression = effects.regressions.get(method, effects.regressions["adjusted"])
    draws, outcome = effects.draws[method], cohort.people.outcome
    count = min(most, len(draws), len(regression.fit.draws))
    # Thinned as the regression's own draws are, so that the two stay paired.
    own = draws[np.linspace(0, len(draws) - 1, count).round().astype(int)]
    standardised = (settings - cohort.centre) / cohort.sd
    observed, under = regression.averages(cohort.people.x, standardised, own, rows)
    return outcome.centre + outcome.scale * observed, outcome.centre + outcome.scale * under


def _summary(name: str, draws: np.ndarray) -> pd.DataFrame:
    columns = [name, f"{name}_lower", f"{name}_upper"] if name else ["mean", "lower", "upper"]
    values = np.vstack([draws.mean(axis=0), np.quantile(draws, [0.025, 0.975], axis=0)])
    return pd.DataFrame(values.T, columns=columns)


def _support(cohort: Cohort, settings: np.ndarray) -> pd.DataFrame:
    """Whether a setting is beyond all that was seen, and the share for whom it is implausible.

    It is implausible for someone if it lies outside the 99% region of the causes that are set,
    given that person's covariates and other causes.
    """
    people, rows = cohort.people, []
    precision = np.linalg.inv(np.atleast_2d(np.cov(people.residuals.T)))
    pulled = people.residuals @ precision
    low, high = people.x.min(axis=0) - 1e-9, people.x.max(axis=0) + 1e-9
    for setting in (settings - cohort.centre) / cohort.sd:
        own = np.flatnonzero(~np.isnan(setting))
        block = precision[np.ix_(own, own)]
        gaps = setting[own] - people.x[:, own] + np.linalg.solve(block, pulled[:, own].T).T
        far = ((gaps @ block) * gaps).sum(axis=1) > chdtri(len(own), 1 - _PLAUSIBLE)
        rows.append((bool(((setting < low) | (setting > high)).any()), round(far.mean(), 2)))
    return pd.DataFrame(rows, columns=["outside_range", "implausible"])
