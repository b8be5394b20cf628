"""Design matrices, with the levels, knots and scaling that reproduce them for other people."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from pyorch.errors import InputError, listed
from pyorch.tables.expression import Variables, is_missing, is_text
from pyorch.tables.formula import Formula, State
from pyorch.tables.table import Table

INTERCEPT = "Intercept"
MOST_COLUMNS = 100


@dataclass(frozen=True)
class Design:
    """The columns of one or more formulas, side by side after one intercept."""

    formulas: Sequence[Formula]
    states: dict[str, State]
    names: list[str]
    uses: list[list[int]]  # each formula's columns, with the intercept first
    centre: np.ndarray
    scale: np.ndarray
    step: np.ndarray  # a natural change in each column: one SD, or an indicator's whole range

    def raw(self, variables: Variables, people: int) -> np.ndarray:
        """The columns in the user's units, NaN where a variable is missing."""
        found: dict[str, np.ndarray] = {}
        for formula in {formula.text: formula for formula in self.formulas}.values():
            found |= _expand(formula, self.states, variables, people)
        return np.column_stack([found[name] for name in self.names])

    def standardised(self, variables: Variables, people: int) -> np.ndarray:
        return (self.raw(variables, people) - self.centre) / self.scale

    def in_user_units(self, coefficients: np.ndarray, formula: int = 0) -> np.ndarray:
        """Convert one formula's coefficients, which run along the last axis."""
        columns = self.uses[formula]
        converted = coefficients / self.scale[columns]
        converted[..., 0] -= converted @ self.centre[columns]
        return converted

    def describe(self) -> dict[str, Any]:
        return {
            "formulas": [formula.text for formula in self.formulas],
            "factors": self.states,
            "columns": self.names,
            "uses": self.uses,
            "centre": self.centre.tolist(),
            "scale": self.scale.tolist(),
            "step": self.step.tolist(),
        }


def learn_design(formulas: Sequence[Formula], variables: Variables, table: Table) -> Design:
    """Learn from `variables`, which are columns of `table`."""
    states: dict[str, State] = {}
    for factor in {f.label: f for formula in formulas for f in formula.factors}.values():
        column = table[factor.expression.columns[0]]
        values = factor.expression(variables)
        if not is_text(values):
            given = ~np.any([is_missing(variables[c]) for c in factor.expression.columns], axis=0)
            if (undefined := (given & np.isnan(values)) | np.isinf(values)).any():
                raise column.error(
                    undefined,
                    f"outside the domain of {factor.label}",
                    ". Use another transform, or leave these people out with `where`.",
                )
        if is_missing(values).all():
            raise InputError(f'{column.source}, column "{column.name}": every value is missing.')
        try:
            states[factor.label] = factor.learn(values, list(column.levels or ()))
        except InputError as error:
            raise InputError(f"{column.source}. {error}") from None

    expanded = [_expand(formula, states, variables, len(table)) for formula in formulas]
    columns = {name: values for found in expanded for name, values in found.items()}
    names = list(columns)
    centre, scale, step = np.zeros(len(names)), np.ones(len(names)), np.ones(len(names))
    for position, values in enumerate(columns.values()):
        values = values[~np.isnan(values)]
        if position and len(values):
            centre[position] = values.mean()
            # An indicator is scaled as if balanced, so a rare level does not get a vague prior.
            indicator = len(np.unique(values)) == 2
            step[position] = np.ptp(values) if indicator else values.std()
            if np.ptp(values):
                scale[position] = step[position] / 2 if indicator else step[position]
    uses = [[names.index(name) for name in found] for found in expanded]
    return Design(formulas, states, names, uses, centre, scale, step)


def _expand(
    formula: Formula, states: dict[str, State], variables: Variables, people: int
) -> dict[str, np.ndarray]:
    columns = {INTERCEPT: np.ones(people)}
    terms = [set(), *({factor.label for factor in term} for term in formula.terms)]
    for term, labels in zip(formula.terms, terms[1:], strict=True):
        product: dict[str, np.ndarray] = {"": np.ones(people)}
        for factor in term:
            # R's rule: a category keeps its reference level if the term without it is absent.
            all_levels = labels - {factor.label} not in terms
            parts = factor.expand(factor.expression(variables), states[factor.label], all_levels)
            if len(columns) + len(product) * len(parts) > MOST_COLUMNS:
                raise InputError(
                    f'The formula "{formula.text}" has more than the limit of {MOST_COLUMNS} '
                    "columns. Use fewer terms, levels or interactions."
                )
            product = {
                f"{left}:{right}" if left else right: a * b
                for left, a in product.items()
                for right, b in parts.items()
            }
        columns |= product
    return columns


def check_identified(matrix: np.ndarray, names: list[str], source: str, among: str) -> None:
    """Refuse a standardised design in which a column adds nothing to those before it."""
    triangle = np.asarray(np.linalg.qr(matrix, mode="r"))
    # The tolerance also catches a sum of columns that was rounded when the file was saved.
    redundant = np.abs(np.diag(triangle)) < 1e-3 * np.maximum(np.linalg.norm(matrix, axis=0), 1e-3)
    if not redundant.any():
        return
    first = int(redundant.argmax())
    weights = solve_triangular(triangle[:first, :first], triangle[:first, first])
    others = [f'"{names[c]}"' for c in np.flatnonzero(np.abs(weights) > 1e-2) if c]
    if not others:
        raise InputError(
            f'{source}, column "{names[first]}": it is constant among {among}, so its effect '
            "cannot be estimated. Remove it from the formula."
        )
    raise InputError(
        f'{source}, column "{names[first]}": it is collinear with {listed(others)} among {among}, '
        "so their effects cannot be told apart. Remove one from the formula."
    )
