"""Design matrices, with the levels, knots and scaling that reproduce them for other people."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyorch.errors import InputError, listed, suggestion
from pyorch.tables.expression import Variables, is_missing, is_text
from pyorch.tables.formula import Factor, Formula, State, folded, parse_formula
from pyorch.tables.table import Table

INTERCEPT = "Intercept"
MOST_COLUMNS = 100


@dataclass(frozen=True)
class Design:
    """The columns of one or more formulas, side by side after one intercept.

    The standardised columns are (raw - centre) @ transform. The transform scales each column, and
    first removes from it the earlier columns built from the same variables. Otherwise year:age
    would be nearly a copy of age, and a prior on standardised effects would crush the difference.
    """

    formulas: Sequence[Formula]
    states: dict[str, State]
    names: list[str]
    uses: list[list[int]]  # each formula's columns, with the intercept first
    centre: np.ndarray
    transform: np.ndarray
    step: np.ndarray  # a natural change in each column: one SD, or an indicator's whole range
    text: list[str]  # the variables that are read as categories

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(name for formula in self.formulas for name in formula.columns))

    def read(self, table: Table) -> dict[str, np.ndarray]:
        """The variables of new people, read and spelled as the cohort's were."""
        factors = {f.label: f for formula in self.formulas for f in formula.factors}.values()
        variables = {
            name: table[name].categories() if name in self.text else table[name].numbers()
            for name in self.variables
        }
        for factor in factors:
            values = _defined(factor, factor.expression.evaluate(variables), variables, table)
            if levels := self.states[factor.label].get("levels"):
                unseen = ~is_missing(values) & ~np.isin(
                    folded(values), folded(np.array(levels, object))
                )
                if unseen.any():
                    raise table[factor.expression.columns[0]].error(
                        unseen,
                        "in a category that the fit never saw",
                        f". {suggestion(folded(values)[unseen][0], levels)}",
                    )
        return variables

    def raw(self, variables: Variables, people: int) -> np.ndarray:
        """The columns in the user's units, NaN where a variable is missing."""
        found: dict[str, np.ndarray] = {}
        for formula in {formula.text: formula for formula in self.formulas}.values():
            found |= _expand(formula, self.states, variables, people)[0]
        return np.column_stack([found[name] for name in self.names])

    def standardised(self, variables: Variables, people: int) -> np.ndarray:
        centred = self.raw(variables, people) - self.centre
        return np.where(np.isnan(centred), np.nan, np.nan_to_num(centred) @ self.transform)

    def in_user_units(self, coefficients: np.ndarray, formula: int = 0) -> np.ndarray:
        """Convert one formula's coefficients, which run along the last axis."""
        columns = self.uses[formula]
        converted = coefficients @ self.transform[np.ix_(columns, columns)].T
        converted[..., 0] -= converted @ self.centre[columns]
        return converted

    def describe(self) -> dict[str, Any]:
        return {
            "formulas": [formula.text for formula in self.formulas],
            "factors": self.states,
            "columns": self.names,
            "uses": self.uses,
            "centre": self.centre.tolist(),
            "transform": self.transform.tolist(),
            "step": self.step.tolist(),
            "text": self.text,
        }


def load_design(described: dict[str, Any]) -> Design:
    """The inverse of `Design.describe`."""
    formulas, states = [parse_formula(text) for text in described["formulas"]], described["factors"]
    text = described.get("text")
    if text is None:  # runs of 0.1.0 do not list it, so it is read from the factors
        text = [
            name
            for factor in (factor for formula in formulas for factor in formula.factors)
            if ("levels" in states[factor.label] and factor.expression.is_column)
            or set(factor.label) & set("'\"")
            for name in factor.expression.columns
        ]
    arrays = (np.array(described[name], float) for name in ("centre", "transform", "step"))
    centre, transform, step = arrays
    return Design(
        formulas, states, described["columns"], described["uses"], centre, transform, step, text
    )


def read_variables(formulas: Sequence[Formula], table: Table) -> dict[str, np.ndarray]:
    """The columns that the formulas use. One that appears only as C(name) is read as labels."""
    factors = [factor for formula in formulas for factor in formula.factors]
    valued = {c for f in factors if not f.is_plain_category for c in f.expression.columns}
    names = dict.fromkeys(name for factor in factors for name in factor.expression.columns)
    return {n: table[n].values() if n in valued else table[n].categories() for n in names}


def learn_design(formulas: Sequence[Formula], variables: Variables, table: Table) -> Design:
    """Learn from `variables`, which are columns of `table`."""
    states: dict[str, State] = {}
    for factor in {f.label: f for formula in formulas for f in formula.factors}.values():
        column = table[factor.expression.columns[0]]
        values = _defined(factor, factor.expression(variables), variables, table)
        if is_missing(values).all():
            raise InputError(f'{column.source}, column "{column.name}": every value is missing.')
        try:
            states[factor.label] = factor.learn(values, list(column.levels or ()))
        except InputError as error:
            raise InputError(f"{column.source}. {error}") from None

    # Formulas share a column if they give it the same earlier columns to be set apart from.
    position: dict[tuple[str, ...], int] = {}
    columns: list[tuple[str, np.ndarray, list[int]]] = []
    uses = []
    for formula in formulas:
        found, related = _expand(formula, states, variables, len(table))
        own: dict[str, int] = {}
        for name, values in found.items():
            own[name] = position.setdefault((name, *related[name]), len(columns))
            if own[name] == len(columns):
                columns.append((name, values, [own[other] for other in related[name]]))
        uses.append(list(own.values()))
    names, raw, earlier = zip(*columns, strict=True)
    scaling = _scaling(np.column_stack(raw), earlier)
    used = dict.fromkeys(name for formula in formulas for name in formula.columns)
    text = [name for name in used if is_text(variables[name])]
    return Design(formulas, states, list(names), uses, *scaling, text)


def _defined(factor: Factor, values: np.ndarray, variables: Variables, table: Table) -> np.ndarray:
    """A factor's values, unless its transform is undefined for someone."""
    if not is_text(values):
        given = ~np.any([is_missing(variables[c]) for c in factor.expression.columns], axis=0)
        if (undefined := (given & np.isnan(values)) | np.isinf(values)).any():
            raise table[factor.expression.columns[0]].error(
                undefined,
                f"outside the domain of {factor.label}",
                ". Use another transform, or leave these people out: in a study, with `where`.",
            )
    return values


def _scaling(
    raw: np.ndarray, earlier: Sequence[list[int]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A design's centre, transform and step."""
    centre, transform, step = np.zeros(len(earlier)), np.eye(len(earlier)), np.ones(len(earlier))
    for column in range(1, len(earlier)):
        present = ~np.isnan(raw[:, column])
        values, before = raw[present, column], earlier[column]
        centre[column] = values.mean() if len(values) else 0.0
        if not len(values) or not np.ptp(values):
            continue
        # An indicator is scaled as if balanced, so a rare level does not get a vague prior.
        indicator = len(np.unique(values)) == 2
        step[column] = np.ptp(values) if indicator else values.std()
        scale = step[column] / 2 if indicator else step[column]
        basis = (raw[np.ix_(present, before)] - centre[before]) @ transform[np.ix_(before, before)]
        weights = np.linalg.lstsq(basis, values - centre[column])[0]
        left = (values - centre[column] - basis @ weights).std() / values.std()
        if left > 1e-8:  # a redundant column stays as it is, for check_identified to name
            transform[before, column] = -transform[np.ix_(before, before)] @ weights
            scale *= left
        transform[:, column] /= scale
    return centre, transform, step


def _expand(
    formula: Formula, states: dict[str, State], variables: Variables, people: int
) -> tuple[dict[str, np.ndarray], dict[str, list[str]]]:
    """A formula's columns, and for each the earlier ones that use only its variables."""
    columns = {INTERCEPT: np.ones(people)}
    related: dict[str, list[str]] = {INTERCEPT: []}
    sources: dict[str, set[str]] = {}
    terms = [set(), *({factor.label for factor in term} for term in formula.terms)]
    for term, labels in zip(formula.terms, terms[1:], strict=True):
        product: dict[str, np.ndarray] = {"": np.ones(people)}
        for factor in term:
            # R's rule: a category keeps its reference level if the term without it is absent.
            all_levels = labels - {factor.label} not in terms
            values = factor.expression.evaluate(variables)
            parts = factor.expand(values, states[factor.label], all_levels)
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
        if INTERCEPT in product:
            raise InputError(f'A covariate cannot be named "{INTERCEPT}". Rename the column.')
        used = {name for factor in term for name in factor.expression.columns}
        # A category's levels are left on an equal footing with each other.
        levels = len(term) == 1 and "levels" in states[term[0].label]
        for name in product:
            before = [other for other, own in sources.items() if own <= used]
            related[name] = [other for other in before if not (levels and other in product)]
            sources[name] = used
        columns |= product
    return columns, related


def check_identified(
    matrix: np.ndarray, names: list[str], source: str, among: str, where: str = "the formula"
) -> None:
    """Refuse a standardised design in which a column adds nothing to those before it."""
    triangle = np.asarray(np.linalg.qr(matrix, mode="r"))
    # The tolerance also catches a sum of columns that was rounded when the file was saved.
    redundant = np.abs(np.diag(triangle)) < 1e-3 * np.maximum(np.linalg.norm(matrix, axis=0), 1e-3)
    if not redundant.any():
        return
    first = int(redundant.argmax())
    weights = np.linalg.solve(triangle[:first, :first], triangle[:first, first])
    others = [f'"{names[c]}"' for c in np.flatnonzero(np.abs(weights) > 1e-2) if c]
    if not others:
        raise InputError(
            f'{source}, column "{names[first]}": it is constant among {among}, so its effect '
            f"cannot be estimated. Remove it from {where}."
        )
    raise InputError(
        f'{source}, column "{names[first]}": it is collinear with {listed(others)} among {among}, '
        f"so their effects cannot be told apart. Remove one from {where}."
    )
