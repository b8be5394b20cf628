"""Arithmetic and conditions over columns. The text is interpreted here and never run as Python.

Numbers are floats with NaN for missing, and truth is 1 or 0. Text is an object array with ""
for missing. A condition on a missing value is itself missing, unless the rest decides it.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from pyorch.errors import InputError, suggestion
from pyorch.tables.column import TRUTH, fold

Variables = Mapping[str, np.ndarray]


def is_text(values: np.ndarray) -> bool:
    return values.dtype == object


def is_missing(values: np.ndarray) -> np.ndarray:
    return values == "" if is_text(values) else np.isnan(values)


FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "log": (1, np.log),
    "log2": (1, np.log2),
    "log10": (1, np.log10),
    "log1p": (1, np.log1p),
    "exp": (1, np.exp),
    "sqrt": (1, np.sqrt),
    "abs": (1, np.abs),
    "min": (2, np.minimum),
    "max": (2, np.maximum),
    "I": (1, np.positive),
    "missing": (1, is_missing),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: lambda x: np.where(np.isnan(x), np.nan, x == 0),
    ast.And: lambda x, y: np.where((x == 0) | (y == 0), 0.0, np.abs(np.sign(x * y))),
    ast.Or: lambda x, y: np.where((abs(x) > 0) | (abs(y) > 0), 1.0, x + y),
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
# R's spellings become Python's, so that they bind as an R user expects.
_RESPELLED = {"^": "**", "&": " and ", "|": " or ", "!": " not ", "%in%": " in "}
_TOKEN = re.compile(
    r"""'[^']*'|"[^"]*"|`(?P<quoted>[^`]+)`|!=|&&?|\|\|?|[!^]|%in%"""
    r"|(?<![\w.])(?P<dotted>[^\W\d]\w*(\.\w+)+)"
)
_LONGEST = 1000


class Expression:
    """A checked expression. `columns` names what it reads."""

    def __init__(self, text: str, outermost: tuple[str, ...] = ()) -> None:
        """`outermost` names functions that may wrap the whole, with constant options.

        The caller applies such a `function` and its `options` to the value.
        """
        self.text = text
        self.function = ""
        self.options: tuple[list[Any], dict[str, Any]] = [], {}
        self.columns: list[str] = []
        self._outermost = outermost
        self._quoted: dict[str, str] = {}
        self._compared: list[list[Callable[[Variables], np.ndarray]]] = []
        try:
            if len(text) > _LONGEST:
                raise self._error(f"it is longer than {_LONGEST} characters")
            node = ast.parse(_TOKEN.sub(self._respell, text).strip(), mode="eval").body
            if isinstance(node, ast.Call) and ast.unparse(node.func) in outermost and node.args:
                self.function = ast.unparse(node.func)
                self.options = (
                    [_constant(option) for option in node.args[1:]],
                    {str(option.arg): _constant(option.value) for option in node.keywords},
                )
                node = node.args[0]
            self.is_column = isinstance(node, ast.Name)
            self._evaluate = self._compile(node)
        except InputError:
            raise
        except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
            raise self._error(
                "it cannot be read. Write == to compare, give options as plain numbers or quoted "
                "text, and put `backticks` round a column name that has spaces or symbols"
            ) from None

    def __call__(self, variables: Variables) -> np.ndarray:
        """The value for each person. A category that nobody has is taken for a typing mistake."""
        result = self.evaluate(variables)
        with np.errstate(all="ignore"):
            pairs = [[side(variables) for side in pair] for pair in self._compared]
        for word, column in (sorted(pair, key=np.ndim) for pair in pairs):
            if is_text(word) and is_text(column) and word.ndim < column.ndim:
                known = sorted(set(column) - {""})
                if fold(word.item()) not in map(fold, known):
                    raise self._error(f'nobody has "{word}". {suggestion(word.item(), known)}')
        return result

    def as_condition(self, variables: Variables, option: str) -> np.ndarray:
        """1, 0 or NaN for each person. `option` is where the user wrote it."""
        met = self(variables)
        if not self.columns or is_text(met) or not np.isin(met[~np.isnan(met)], (0, 1)).all():
            raise InputError(f'{option} "{self.text}" is not a condition, such as "age >= 16".')
        return met

    def evaluate(self, variables: Variables) -> np.ndarray:
        """The same without that check, for people who may be only a few."""
        with np.errstate(all="ignore"):
            return np.asarray(self._evaluate(variables))

    def _error(self, reason: str) -> InputError:
        return InputError(f'In "{self.text[:200]}": {reason.rstrip(".")}.'.replace("?.", "?"))

    def _respell(self, match: re.Match[str]) -> str:
        if name := match["quoted"] or match["dotted"]:
            alias = f"_quoted_{len(self._quoted)}_"
            self._quoted[alias] = name
            return alias
        token = match[0]
        return _RESPELLED.get(token[0] if token in ("&&", "||") else token, token)

    def _compile(self, node: ast.expr) -> Callable[[Variables], np.ndarray]:
        match node:
            case ast.Constant(value=str(text)):
                return lambda _: np.array(text, dtype=object)
            case ast.Constant(value=int(number) | float(number)):
                value = np.array(float(number))
                return lambda _: value
            case ast.Name(id="TRUE" | "FALSE" as word):
                return self._compile(ast.Constant(word == "TRUE"))
            case ast.Name(id=alias):
                name = self._quoted.get(alias, alias)
                if name not in self.columns:
                    self.columns.append(name)
                return lambda variables: variables[name]
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)], [operand])
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)], [left, right])
            case ast.BoolOp(op, values):
                return self._apply(lambda *xs: reduce(_OPERATORS[type(op)], xs), values)
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [choices]):
                tests: list[ast.expr] = [
                    ast.Compare(left, [ast.Eq()], [ast.Constant(choice)])
                    for choice in _constant(choices) or [None]
                ]
                any_of = ast.BoolOp(ast.Or(), tests)
                negated = ast.UnaryOp(ast.Not(), any_of)
                return self._compile(any_of if isinstance(op, ast.In) else negated)
            case ast.Compare(left, [test], [right]) if type(test) in _COMPARISONS:
                first, second = self._compile(left), self._compile(right)
                self._compared.append([first, second])
                return lambda variables: self._compare(test, first(variables), second(variables))
            case ast.Compare(left, [op, *ops], [right, *others]) if ops:
                links = [ast.Compare(left, [op], [right]), ast.Compare(right, ops, others)]
                return self._compile(ast.BoolOp(ast.And(), list(links)))
            case ast.Call(ast.Name(id=alias), arguments, keywords):
                return self._call(self._quoted.get(alias, alias), arguments, bool(keywords))
        raise self._error(
            "only columns, numbers, arithmetic, comparisons and transforms are allowed"
        )

    def _call(
        self, name: str, arguments: list[ast.expr], has_keywords: bool
    ) -> Callable[[Variables], np.ndarray]:
        if name in self._outermost:
            raise self._error(f"{name}() takes a column first, and cannot go inside a transform")
        if name not in FUNCTIONS:
            known = [*FUNCTIONS, *self._outermost]
            raise self._error(f'"{name}" is not a transform. {suggestion(name, known)}')
        count, function = FUNCTIONS[name]
        if has_keywords or len(arguments) != count:
            raise self._error(f"{name}() takes {count} unnamed argument{'s' * (count > 1)}")
        return self._apply(function, arguments, allow_text=name == "missing")

    def _apply(
        self, function: Callable[..., Any], nodes: list[ast.expr], allow_text: bool = False
    ) -> Callable[[Variables], np.ndarray]:
        parts = [self._compile(node) for node in nodes]

        def apply(variables: Variables) -> np.ndarray:
            values = [part(variables) for part in parts]
            if not allow_text and any(map(is_text, values)):
                raise self._error("it does arithmetic on a column of text")
            return np.asarray(function(*values), dtype=float)

        return apply

    def _compare(self, op: ast.cmpop, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if is_text(left) != is_text(right):
            left, right = self._as_numbers(left), self._as_numbers(right)
        missing = is_missing(left) | is_missing(right)
        if is_text(left):
            if not isinstance(op, ast.Eq | ast.NotEq):
                raise self._error("text can be compared only with ==, != and in")
            left, right = (np.vectorize(fold, otypes=[object])(side) for side in (left, right))
        return np.where(missing, np.nan, _COMPARISONS[type(op)](left, right))

    def _as_numbers(self, values: np.ndarray) -> np.ndarray:
        """Numbers for text that is compared with numbers, such as "yes" or "000123"."""
        if not is_text(values):
            return values
        try:
            numbers = [TRUTH.get(fold(cell), cell or "nan") for cell in values.ravel()]
            return np.array(numbers, dtype=float).reshape(values.shape)
        except ValueError:
            raise self._error("it compares text with a number") from None


def _constant(node: ast.expr) -> Any:
    """A literal value. R's c(1, 2) is a list."""
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "c":
        node = ast.List(node.args)
    return ast.literal_eval(node)
