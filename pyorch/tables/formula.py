"""Formulas: their terms, and the columns that each factor of a term expands to."""

import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pyorch.errors import InputError, suggestion
from pyorch.tables.column import fold
from pyorch.tables.expression import Expression, is_missing, is_text

MOST_LEVELS = 50
MOST_BASIS_COLUMNS = 20
# The transforms that learn from the data, with their options in positional order.
_OPTIONS = {"bs": ("df", "knots", "degree"), "ns": ("df",), "poly": ("degree",), "C": ("ref",)}

State = dict[str, Any]  # what a factor learned from the cohort, in a form that JSON holds


class Factor:
    """A column or a transform of columns."""

    def __init__(self, label: str, is_column: bool) -> None:
        self.label = label
        self.expression = Expression(f"`{label}`" if is_column else label, tuple(_OPTIONS))
        self.function = self.expression.function
        positional, named = self.expression.options
        known = _OPTIONS.get(self.function, ())
        if len(positional) > len(known) or set(named) - set(known):
            raise self._error(f"the options of {self.function}() are {', '.join(known)}.")
        self.options = dict(zip(known, positional, strict=False)) | named
        self.is_plain_category = self.function == "C" and self.expression.is_column
        degree, knots = self.options.get("degree", 3), self.options.get("knots", [0])
        for name, least in (("degree", 1), ("df", degree if self.function == "bs" else 2)):
            size = self.options.get(name, least)
            if not isinstance(size, int) or not least <= size <= MOST_BASIS_COLUMNS:
                raise self._error(
                    f"{name} must be a whole number from {least} to {MOST_BASIS_COLUMNS}."
                )
        if not isinstance(knots, list | tuple) or not all(isinstance(k, Real) for k in knots):
            raise self._error("knots must be a list of numbers, such as knots=[5, 10].")

    def learn(self, values: np.ndarray, order: list[str] | None = None) -> State:
        """Levels, knots or a centre. `order` is the user's order of the levels, if any."""
        values = values[~is_missing(values)]
        if self.function == "C" or (is_text(values) and not self.function):
            return {"levels": self._levels(values, order)}
        if is_text(values):
            raise self._error(f"{self.function}() needs numbers, and the column holds text.")
        if self.function == "poly":
            return {"centre": float(values.mean())}
        state: State = {}
        if self.function:
            self._spline(values, state)
            margin = self.options.get("degree", 3) if self.function == "bs" else 0
            knots = np.array(state["knots"][margin : len(state["knots"]) - margin])
            if (np.diff(knots) <= 0).any():
                raise self._error(
                    "the knots must rise, strictly inside the values' range. If many people share "
                    "one value, lower df or choose the knots, as in bs(x, knots=[5, 10])."
                )
            low, *inner, high = _round_knots(knots)
            placed = {"df": None, "knots": self.options.get("knots", inner)}
            state = {}
            self._spline(values, state, placed | {"lower_bound": low, "upper_bound": high})
        return {name: np.asarray(value).tolist() for name, value in state.items()}

    def expand(self, values: np.ndarray, state: State, all_levels: bool) -> dict[str, np.ndarray]:
        """Named columns, NaN where the value is missing."""
        present = ~is_missing(values)
        values = values[present]
        if "levels" in state:
            labels = folded(values)
            levels = state["levels"][0 if all_levels else 1 :]
            found = {f"{self.label}[{level}]": labels == fold(level) for level in levels}
        elif self.function == "poly":
            powers = range(1, self.options.get("degree", 2) + 1)
            found = {f"{self.label}[{n}]": (values - state["centre"]) ** n for n in powers}
        elif self.function:
            # formulaic refuses an empty column, so it is given one value more than is needed.
            basis = self._spline(np.r_[state["knots"][0], values], _revived(state))
            found = {f"{self.label}[{n}]": column[1:] for n, column in enumerate(basis, 1)}
        else:
            found = {self.label: values}
        columns = np.full((len(found), len(present)), np.nan)
        columns[:, present] = np.reshape(list(found.values()), (len(found), len(values)))
        return dict(zip(found, columns, strict=True))

    def _levels(self, values: np.ndarray, order: list[str] | None) -> list[str]:
        distinct = np.array(list(set(values)), dtype=values.dtype)
        if len(distinct) > MOST_LEVELS:
            raise self._error(
                f"there are {len(distinct):,} categories, and the limit is {MOST_LEVELS}. "
                "If it holds dates or measurements, convert them to numbers."
            )
        if len(distinct) < 2:
            raise self._error("everyone has the same value, so it can explain nothing. Remove it.")
        if is_text(values):
            rank = {fold(level): position for position, level in enumerate(order or ())}
            levels = sorted(distinct, key=lambda level: (rank.get(fold(level), 0), natural(level)))
        else:
            levels = _labels(np.sort(distinct)).tolist()
        if "ref" in self.options:
            wanted = fold(str(self.options["ref"]))
            if wanted not in map(fold, levels):
                raise self._error(f'nobody has "{wanted}". {suggestion(wanted, levels)}')
            levels.sort(key=lambda level: fold(level) != wanted)
        return levels

    def _spline(
        self, values: np.ndarray, state: State, placed: State | None = None
    ) -> list[np.ndarray]:
        """The basis. Beyond its outer knots, bs stays level and ns goes on in a line."""
        from formulaic.transforms import basis_spline, natural_cubic_spline

        options = (
            self.options if self.options.keys() & {"df", "knots"} else self.options | {"df": 4}
        )
        options = options | (placed or {})
        try:
            if self.function == "bs":
                basis = basis_spline(values, **options, extrapolation="clip", _state=state)
            else:
                basis = natural_cubic_spline(values, **options, constraints="center", _state=state)
        except (ValueError, TypeError) as error:
            raise self._error(str(error)) from None
        return [np.asarray(column, dtype=float) for column in basis.values()]

    def _error(self, reason: str) -> InputError:
        return InputError(f'In "{self.label}": {reason}')


def round_step(size: float) -> float:
    """The largest of 1, 2, 5, 10 and so on that fits in `size`."""
    power = 10 ** np.floor(np.log10(size))
    return float(max(n * power for n in (1, 2, 5) if n * power <= 1.001 * size))


def _round_knots(knots: np.ndarray) -> list[float]:
    """Round numbers near the knots. A minimum, a maximum or a median is someone's own value."""
    coarse, fine = round_step(np.ptp(knots) / 10), round_step(np.diff(knots).min() / 10)
    low, high = np.floor(knots[0] / coarse) * coarse, np.ceil(knots[-1] / coarse) * coarse
    return [float(f"{knot:.12g}") for knot in (low, *(knots[1:-1] / fine).round() * fine, high)]


def natural(label: str) -> list[str]:
    """A key that sorts 2 before 10, and 3a before 3b."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", fold(label))]


def _revived(state: State) -> State:
    """A spline's state as formulaic left it, with its lists as arrays again."""
    return {name: np.array(v) if isinstance(v, list) else v for name, v in state.items()}


def _labels(values: np.ndarray) -> np.ndarray:
    return values if is_text(values) else np.array([f"{v:.12g}" for v in values], dtype=object)


def folded(values: np.ndarray) -> np.ndarray:
    """Labels in the spelling by which categories are matched."""
    labels = _labels(values)
    spelling = {label: fold(label) for label in set(labels)}
    return np.array([spelling[label] for label in labels], dtype=object)


@dataclass(frozen=True)
class Formula:
    """The right-hand side of a regression. It always has an intercept, which is not a term."""

    text: str
    terms: list[list[Factor]]

    @property
    def factors(self) -> list[Factor]:
        return list({factor.label: factor for term in self.terms for factor in term}.values())

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(c for f in self.factors for c in f.expression.columns))


def parse_formula(text: str) -> Formula:
    if text == "1":  # the usual default, which is not worth loading formulaic for
        return Formula(text, [])
    from formulaic import Formula as ParsedFormula
    from formulaic import SimpleFormula
    from formulaic.errors import FormulaicError

    def error(reason: str) -> InputError:
        return InputError(f'In the formula "{text[:200]}": {reason}')

    outside = re.sub(r"`[^`]*`", "x", text)
    while (shorter := re.sub(r"\([^()]*\)|\{[^{}]*\}", "#", outside)) != outside:
        outside = shorter
    if re.search(r"\^|\*\*", outside):
        raise error("write I(x^2) for a square, and a * b for an interaction.")
    if outside.count("*") > 6:
        raise error("it has more than six * operators. Write the interactions you need with a:b.")
    try:
        parsed = ParsedFormula(text.strip().removeprefix("~"), _ordering="degree")
    except (FormulaicError, SyntaxError, ValueError, RecursionError):
        raise error(
            "it cannot be read. Join terms with +, and put `backticks` round a column name that "
            "has spaces or symbols."
        ) from None
    if not isinstance(parsed, SimpleFormula):
        raise error('give only the right-hand side, such as "age + sex".')
    if not any(str(term) == "1" for term in parsed):
        raise error("the intercept cannot be removed.")
    terms = [
        [Factor(factor.expr, factor.eval_method.value == "lookup") for factor in term.factors]
        for term in parsed
        if str(term) != "1"
    ]
    if any(not factor.expression.columns for term in terms for factor in term):
        raise error("every term must use a column.")
    return Formula(text, terms)
