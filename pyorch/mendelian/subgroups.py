"""Who is in each subgroup. Someone who lacks a value that defines it is in none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyorch.errors import InputError
from pyorch.mendelian.spec import MOST_LISTED
from pyorch.reporting.privacy import is_small
from pyorch.tables.column import Column
from pyorch.tables.expression import Expression, is_text
from pyorch.tables.spelling import spell
from pyorch.tables.table import Table

_MOST_CODES = 6  # a column of numbers with more is cut into thirds


@dataclass(frozen=True)
class Subgroup:
    members: np.ndarray
    split: str  # the column or the condition that it comes from
    versus: str  # the subgroup of that split which it is set against


def subgroups(table: Table, by: Sequence[str], rules: Sequence[Expression]) -> dict[str, Subgroup]:
    splits = {table[name].name: _levels(table[name]) for name in by}
    for rule in rules:
        meets = rule.as_condition(
            {name: table[name].values() for name in rule.columns}, "--subgroup"
        )
        splits[f"({rule.text})"] = {f"not ({rule.text})": meets == 0, rule.text: meets == 1}
    found = {
        name: Subgroup(members, split, next(iter(groups)) if place else "")
        for split, groups in splits.items()
        for place, (name, members) in enumerate(groups.items())
    }
    if len(found) > MOST_LISTED:
        raise InputError(f"There are {len(found)} subgroups, and the limit is {MOST_LISTED}.")
    return found


def _levels(column: Column) -> dict[str, np.ndarray]:
    values, name = column.values(), column.name
    distinct = np.unique(values[column.present])
    if not 1 < len(distinct) <= (MOST_LISTED if is_text(values) else np.inf):
        raise InputError(
            f'{column.source}, column "{name}": --by needs from 2 to {MOST_LISTED} categories, or '
            f"numbers that vary, and this has {len(distinct):,} distinct."
        )
    if is_text(values) or len(distinct) <= _MOST_CODES:
        groups = {f"{name} = {spell(level)}": values == level for level in distinct.tolist()}
        # To name a category that only a few people have could identify them.
        return {label: members for label, members in groups.items() if not is_small(members.sum())}
    # Round cuts, which are no one's own value.
    decimals = 1 - int(np.floor(np.log10(np.nanstd(values))))
    low, high = np.nanquantile(values, [1 / 3, 2 / 3]).round(decimals)
    thirds = {
        f"{name} <= {low:g}": values <= low,
        f"{low:g} < {name} <= {high:g}": (low < values) & (values <= high),
        f"{name} > {high:g}": values > high,
    }
    return {label: members for label, members in thirds.items() if members.any()}
