"""From a table to standardised causes, covariates and an outcome."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pyorch.deconfounder.outcome import Outcome, read_outcome, scaled_outcome
from pyorch.deconfounder.outliers import far_out, out_of_step, unexplained
from pyorch.deconfounder.spec import Spec
from pyorch.errors import InputError, counted, listed, suggestion
from pyorch.tables.column import fold
from pyorch.tables.design import Design, check_identified, learn_design, read_variables
from pyorch.tables.expression import is_text
from pyorch.tables.formula import parse_formula
from pyorch.tables.table import Table

MOST_CAUSES = 150
MOST_CELLS = 10_000_000  # people times causes
MOST_LOADINGS = 1500
OUTLIER = "a gross outlier"
_MOST_OUTLIERS = 0.1  # of the people


@dataclass(frozen=True)
class People:
    """A row for each person. The columns are standardised, and `f` starts with the intercept."""

    x: np.ndarray
    f: np.ndarray
    outcome: Outcome

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: np.ndarray) -> "People":
        return replace(self, x=self.x[rows], f=self.f[rows], outcome=self.outcome.take(rows))

    @cached_property
    def residuals(self) -> np.ndarray:
        """The causes, less what the covariates predict."""
        return self.x - self.f @ np.linalg.lstsq(self.f, self.x)[0]


@dataclass(frozen=True)
class Cohort:
    spec: Spec
    causes: list[str]
    centre: np.ndarray  # of each cause
    sd: np.ndarray
    design: Design
    people: People  # those who are fitted
    otherwise: People | None  # the same with the opposite choice about outliers, if there are any
    ids: pd.Series  # of those who are fitted
    left_out: pd.DataFrame
    outliers: pd.DataFrame
    at_ends: tuple[int, int]  # how many fitted people have an outcome of 0, and of the maximum
    settings: list[dict[int, float]]  # by the position of each cause, in its own units

    @property
    def units(self) -> np.ndarray:
        """What turns each standardised slope into one on the link scale, a unit of its cause."""
        return self.people.outcome.link_unit / self.sd


def most_factors(causes: int, noise: str) -> int:
    """Beyond this, the model has more parameters than the covariances that could fix them."""
    if noise == "shared":
        return causes - 1
    return max(k for k in range(causes) if (causes - k) ** 2 >= causes + k)


def prepare(table: Table, spec: Spec) -> Cohort:
    id_name = table[spec.id].name if spec.id else "row"
    ids = pd.Series(table.ids(spec.id) if spec.id else table.rows, name=id_name)
    table = table.with_missing_codes(spec.missing_codes)
    formula, outcome = parse_formula(spec.covariates), table[spec.outcome]
    covariates = [table[name].name for name in formula.columns]
    if outcome.name in covariates:
        raise InputError(f'"{outcome.name}" cannot be both the outcome and a covariate.')
    causes = table.select(spec.causes, [outcome.name, id_name, *covariates])
    _check_size(len(table), causes, spec)
    x = np.column_stack([table[name].numbers() for name in causes])
    y, family, top = read_outcome(outcome, spec)

    reasons = np.full(len(table), "", dtype=object)
    for name in reversed([outcome.name, *covariates, *causes]):
        reasons[~table[name].present] = f"no {name}"
    complete = reasons == ""
    _check_enough(table, reasons, len(causes) + len(covariates))
    table, x, y = table.take(complete), x[complete], y[complete]

    variables = read_variables([formula], table)
    numeric = {name: values for name, values in variables.items() if not is_text(values)}
    judged = np.column_stack([x, y, *numeric.values()])
    z = np.zeros(judged.shape)
    z[:, len(causes) + 1 :] = far_out(judged[:, len(causes) + 1 :])
    shaping = _unflagged(z) | spec.keep_outliers
    design = learn_design(
        [formula], {n: v[shaping] for n, v in variables.items()}, table.take(shaping)
    )
    f = design.standardised(variables, len(table))
    f[:, 0] = 1
    _check_enough(table, reasons, len(causes) + f.shape[1])
    z[:, : len(causes)] = unexplained(x, f, _unflagged(z))
    z[:, : len(causes)] += out_of_step(x, f, _unflagged(z))
    if family == "continuous":
        z[:, [len(causes)]] = unexplained(y[:, None], np.hstack([x, f]), _unflagged(z))
    flagged, (rows, columns) = ~_unflagged(z), np.nonzero(z)
    outliers = pd.DataFrame(
        {
            id_name: ids[complete].to_numpy()[rows],
            "column": np.array([*causes, outcome.name, *numeric])[columns],
            "value": judged[rows, columns],
            "robust_z": z[rows, columns],
        }
    )
    fitted = ~flagged | spec.keep_outliers
    if fitted.mean() < 1 - _MOST_OUTLIERS:
        raise InputError(
            f"{table.source}: {flagged.sum():,} of {len(x):,} people have a gross outlier, most "
            f"often in {listed(outliers['column'].value_counts().index.tolist(), 3)}. Look for "
            "mixed units, or codes to list in --missing-codes. Or add --keep-outliers."
        )
    reasons[np.flatnonzero(complete)[~fitted]] = OUTLIER
    _check_enough(table, reasons, len(causes) + f.shape[1])

    centre, sd = x[fitted].mean(axis=0), x[fitted].std(axis=0)
    sd[np.ptp(x[fitted], axis=0) == 0] = 1  # for check_identified to name
    everyone = People((x - centre) / sd, f, scaled_outcome(outcome.name, y, family, top, fitted))
    people = everyone.take(fitted)
    check_identified(
        np.hstack([people.f, people.x]),
        [*design.names, *causes],
        table.source,
        f"the {len(people):,} people who are fitted"
        + " (--keep-outliers would add those with a gross outlier)" * (not fitted.all()),
        "--causes or --covariates",
    )
    return Cohort(
        spec=spec,
        causes=causes,
        centre=centre,
        sd=sd,
        design=design,
        people=people,
        otherwise=everyone.take(~flagged | ~fitted) if flagged.any() else None,
        ids=ids[reasons == ""].reset_index(drop=True),
        left_out=pd.DataFrame({id_name: ids, "reason": reasons})[reasons != ""],
        outliers=outliers,
        at_ends=(int((y[fitted] == 0).sum()), int((y[fitted] == top).sum())),
        settings=[_positions(setting, causes) for setting in spec.settings],
    )


def _unflagged(z: np.ndarray) -> np.ndarray:
    return np.count_nonzero(z, axis=1) == 0


def _check_size(people: int, causes: list[str], spec: Spec) -> None:
    if len(causes) > MOST_CAUSES or people * len(causes) > MOST_CELLS:
        raise InputError(
            f"There are {people:,} people and {len(causes):,} causes. The limits are "
            f"{MOST_CAUSES} causes, and {MOST_CELLS:,} for people times causes."
        )
    most = most_factors(len(causes), spec.noise)
    if (spec.factors or 0) > most:
        raise InputError(
            f"{counted(len(causes), 'cause')} can identify at most {counted(most, 'factor')}, not "
            f"{spec.factors}. Lower --factors, or leave it out to have it chosen."
        )
    if (spec.factors or 0) * len(causes) > MOST_LOADINGS:
        raise InputError(f"Factors times causes is limited to {MOST_LOADINGS:,}. Lower --factors.")


def _check_enough(table: Table, reasons: np.ndarray, columns: int) -> None:
    if (kept := int((reasons == "").sum())) < (needed := max(2 * columns, 20)):
        common = pd.Series(reasons[reasons != ""]).value_counts().head(3)
        lost = "".join(f" {count:,} had {reason}." for reason, count in common.items())
        raise InputError(
            f"{table.source}: {kept:,} people can be used, and {columns} columns of causes and "
            f"covariates need at least {needed}.{lost}"
        )


def _positions(setting: dict[str, float], causes: list[str]) -> dict[int, float]:
    folded = [fold(name) for name in causes]
    for name in setting:
        if fold(name) not in folded:
            raise InputError(f'--set: "{name}" is not a cause. {suggestion(name, causes)}')
    return {folded.index(fold(name)): value for name, value in setting.items()}
