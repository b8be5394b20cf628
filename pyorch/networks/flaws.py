"""Columns that cannot be nodes: the empty, the constant, ids, dates and free text."""

import re

import numpy as np

from pyorch.tables.column import Column

MOST_LEVELS = 30
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|[efipr]id|ptid|u?subjid|seqn|mrn)|"
    r"(subj|subject|patient|participant|person|record|study|nhs|hospital)[\W_]?(id|no|num|number)?)"
    r"|.*[a-z]I[Dd]"
)
_DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/. ])\w{1,9}\3\d{2,4})([ T].*)?")
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")


def flaw_of(column: Column, kind: str | None, named: bool) -> str:
    """`kind` is the one that the user asked for, and `named` whether by the column's own name."""
    if not column.present.any():
        return "empty"
    numeric = column.is_numeric and kind != "discrete"
    values = (column.numbers() if numeric else column.categories())[column.present]
    distinct = np.unique(values) if numeric else set(values)
    if len(distinct) == 1:
        return "constant"
    if not numeric and len(distinct) > MOST_LEVELS and (kind or len(distinct) < len(values) / 2):
        return f"made of {len(distinct):,} categories, where the limit is {MOST_LEVELS}"
    if named and kind:
        return ""
    if not numeric:
        if all(map(_DATE.fullmatch, distinct)):
            return "a date"
        return "like an id or free text" if len(distinct) > max(len(values) / 2, 5) else ""
    return _numbering(column.name, values, len(distinct)) if (values % 1 == 0).all() else ""


def _numbering(name: str, values: np.ndarray, distinct: int) -> str:
    if all(_PACKED_DATE.fullmatch(f"{value:.0f}") for value in values):
        return "a date"
    by_name = _ID_NAME.fullmatch(name) and distinct > min(len(values) / 2, 11)
    if distinct < len(values):
        return "like an id, and its repeats suggest rows that are not independent" * bool(by_name)
    digits = len(f"{values.min():.0f}")
    of_one_length = digits >= 5 and digits == len(f"{values.max():.0f}")
    counting = (np.diff(values) > 0).all() or np.ptp(values) < distinct
    return "like an id" * bool(by_name or of_one_length or counting)
