"""Descriptions of groups of people: the classes, and those who were left out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyorch.endotypes.cohort import Cohort
from pyorch.errors import InputError
from pyorch.tables.expression import is_text
from pyorch.tables.formula import MOST_LEVELS


@dataclass(frozen=True)
class _Variable:
    name: str
    role: str
    values: np.ndarray  # NaN where missing; a limit where censored
    side: np.ndarray
    logged: bool = False

    @property
    def binary(self) -> bool:
        return bool(np.isin(self.values[~np.isnan(self.values)], (0, 1)).all())

    def describe(self, weights: np.ndarray) -> dict[str, object]:
        """Summaries in which each person counts by their weight."""
        present = ~np.isnan(self.values)
        values, weights = self.values[present], weights[present]
        found = {"variable": self.name, "role": self.role, "binary": self.binary}
        if weights.sum() <= 0:
            return found | {"people": 0.0}
        mean = np.average(values, weights=weights)
        quartiles = np.quantile(values, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
        scaled = np.log(values) if self.logged else values
        return found | {
            "people": weights.sum(),
            "mean": mean,
            "sd": np.sqrt(np.average((values - mean) ** 2, weights=weights)),
            **dict(zip(("q25", "median", "q75"), quartiles, strict=True)),
            "below_limit": np.average(self.side[present] > 0, weights=weights),
            "above_limit": np.average(self.side[present] < 0, weights=weights),
            "z": (np.average(scaled, weights=weights) - scaled.mean()) / (scaled.std() or 1.0),
        }


_COLUMNS = [
    *("variable", "role", "binary", "people", "mean", "sd", "q25", "median", "q75"),
    *("below_limit", "above_limit", "z"),
]


def profiles_table(cohort: Cohort, membership: np.ndarray) -> pd.DataFrame:
    """Each class's covariates and outcomes. `z` is its distance from the cohort's mean, in SDs."""
    variables = [v for item in cohort.variables.items() for v in _covariate(*item)]
    variables += [_Variable(o.name, "outcome", o.values, o.side, o.logged) for o in cohort.outcomes]
    rows = [
        {"class": k, **variable.describe(weights)}
        for variable in variables
        for k, weights in enumerate(membership.T, 1)
    ]
    return pd.DataFrame(rows, columns=["class", *_COLUMNS])


def left_out_table(cohort: Cohort) -> pd.DataFrame:
    counts = Counter(cohort.reasons[cohort.reasons != ""])
    return pd.DataFrame(counts.most_common(), columns=["reason", "people"])


def comparison_table(cohort: Cohort) -> pd.DataFrame:
    """The model's variables among those included and those left out."""
    included = cohort.reasons == ""
    groups = {"included": included, "left out": ~included} if not included.all() else {}
    rows = [
        {"group": group, **variable.describe(members.astype(float))}
        for variable in (_everyone(cohort) if groups else ())
        for group, members in groups.items()
    ]
    return pd.DataFrame(rows, columns=["group", *_COLUMNS])


def cells_table(cohort: Cohort) -> pd.DataFrame:
    """How each outcome's cells entered the likelihood."""
    return pd.DataFrame(
        {
            "outcome": outcome.name,
            "family": outcome.family,
            "exact": int(outcome.exact.sum()),
            "rounded": int((outcome.half_width > 0).sum()),
            "censored": int((outcome.side != 0).sum()),
            "missing": int((~outcome.present).sum()) - unusable,
            "covariate_missing": unusable,
        }
        for outcome, unusable in zip(cohort.outcomes, cohort.unusable, strict=True)
    )


def _covariate(name: str, values: np.ndarray) -> Iterator[_Variable]:
    uncensored = np.zeros(len(values))
    if not is_text(values):
        yield _Variable(name, "covariate", values, uncensored)
        return
    levels = sorted(set(values) - {""})
    for level in levels if len(levels) <= MOST_LEVELS else ():
        share = np.where(values == "", np.nan, values == level)
        yield _Variable(f"{name}[{level}]", "covariate", share, uncensored)


def _everyone(cohort: Cohort) -> Iterator[_Variable]:
    """The variables over the whole table, less any that cannot be read for those left out."""
    for name in [*cohort.variables, *cohort.study.outcomes]:
        try:
            if name in cohort.variables:
                column, labelled = cohort.table[name], is_text(cohort.variables[name])
                yield from _covariate(name, column.categories() if labelled else column.numbers())
            else:
                yield _Variable(name, "outcome", *cohort.table[name].measurements())
        except InputError:
            continue
