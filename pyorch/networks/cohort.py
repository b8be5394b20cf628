"""From a table to the network's variables, each discrete or continuous."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyorch.errors import InputError, listed
from pyorch.networks.flaws import flaw_of
from pyorch.networks.spec import Spec
from pyorch.tables.column import Column, fold
from pyorch.tables.design import check_identified
from pyorch.tables.formula import natural
from pyorch.tables.table import Table

MOST_VARIABLES, MOST_CELLS = 500, 100_000_000
FEWEST_PEOPLE = 20
MOST_LOST = 0.1  # of the people, before their missing cells are imputed instead
_LEAST_PRESENT = 0.5


@dataclass(frozen=True)
class Variables:
    names: list[str]
    labels: list[list[str]]  # each one's levels; a continuous one has none
    why: list[str]  # why each has its kind
    values: np.ndarray  # a row for each variable, with NaN for a cell that is to be imputed
    absent: np.ndarray  # each one's empty cells, in the whole table
    rows: int  # in the whole table
    left_out: dict[str, str]  # columns, each with its reason

    @property
    def levels(self) -> np.ndarray:
        return np.array([len(own) for own in self.labels])


def prepare(table: Table, spec: Spec) -> Variables:
    table = table.with_missing_codes(spec.missing_codes)
    excluded = table.select(spec.exclude) if spec.exclude else []
    names = [name for name in table.select(spec.columns) if name not in excluded]
    if len(names) > MOST_VARIABLES or len(names) * len(table) > MOST_CELLS:
        raise InputError(
            f"There are {len(table):,} people and {len(names):,} columns. The limits are "
            f"{MOST_VARIABLES} columns, and {MOST_CELLS:,} cells. Choose some with --columns."
        )
    if spec.method != "hc":  # whose ties are broken by the file's order, as in bnlearn
        names.sort(key=lambda name: (natural(name), name))
    asked = _asked_kinds(table, spec)
    by_name = set(map(fold, [*spec.columns, *spec.discrete, *spec.continuous]))
    found, left_out = {}, {}
    for name in names:
        column = table[name]
        flaw = flaw_of(column, asked.get(name), fold(name) in by_name)
        if not flaw and spec.missing != "complete" and column.present.mean() < _LEAST_PRESENT:
            flaw = "over half empty, which only --missing complete allows"
        if not flaw:
            found[name] = _read(column, asked.get(name))
        elif fold(name) in by_name:
            raise InputError(f'{table.source}, column "{name}": it is {flaw}. Leave it out.')
        else:
            left_out[name] = flaw
    if len(found) < 2:
        flaws = listed([f"{name} is {flaw}" for name, flaw in left_out.items()])
        raise InputError(f"{table.source}: a network needs two usable columns. {flaws}".strip())

    whole = np.array([values for values, *_ in found.values()])
    empty = np.isnan(whole)
    anything, complete = ~empty.all(axis=0), ~empty.any(axis=0)
    few_lost = complete.sum() >= (1 - MOST_LOST) * anything.sum()
    impute = spec.missing == "impute" or (spec.missing == "auto" and not few_lost)
    values = whole[:, anything if impute else complete]
    if values.shape[1] < (needed := max(FEWEST_PEOPLE, 2 * len(found))):
        raise InputError(
            f"{table.source}: {values.shape[1]:,} people can be used, and {len(found)} variables "
            f"need at least {needed}. Choose fewer with --columns"
            + ", or use --missing impute" * bool(values.shape[1] < anything.sum())
            + "."
        )
    labels = [
        _renumbered(row, own) for row, (_, own, _) in zip(values, found.values(), strict=True)
    ]
    _check_varied(table, list(found), values, labels)
    why = [why for *_, why in found.values()]
    return Variables(list(found), labels, why, values, empty.sum(axis=1), len(table), left_out)


def _asked_kinds(table: Table, spec: Spec) -> dict[str, str]:
    """A column's own name outranks a pattern."""
    kinds: dict[str, str] = {}
    for exact in (False, True):
        level: dict[str, str] = {}
        for kind in ("discrete", "continuous"):
            own = [name for name in getattr(spec, kind) if ("*" not in name) == exact]
            for name in table.select(own) if own else ():
                if level.setdefault(name, kind) != kind:
                    raise InputError(f'"{name}" cannot be both --discrete and --continuous.')
        kinds |= level
    return kinds


def _read(column: Column, kind: str | None) -> tuple[np.ndarray, list[str], str]:
    if kind == "continuous":
        return column.without_stray_codes(column.responses()), [], "as asked"
    if column.is_numeric and not kind:
        values = column.without_stray_codes(column.numbers())
        distinct = np.unique(values[column.present])
        if len(distinct) > 2:
            scale = len(distinct) <= 11 and (distinct == distinct.round()).all()
            return values, [], "a scale of whole numbers" if scale else "numbers"
    cells = column.categories()
    labels = sorted(set(cells) - {""}, key=natural)
    place = {label: number for number, label in enumerate(labels)}
    codes = np.array([place.get(cell, np.nan) for cell in cells], float)
    return codes, labels, "as asked" if kind else "two values" if len(labels) == 2 else "categories"


def _renumbered(codes: np.ndarray, labels: list[str]) -> list[str]:
    """Drop the levels that only people who were left out had."""
    if not labels:
        return []
    present = ~np.isnan(codes)
    kept, codes[present] = np.unique(codes[present], return_inverse=True)
    return [labels[int(code)] for code in kept]


def _check_varied(
    table: Table, names: list[str], values: np.ndarray, labels: Sequence[list[str]]
) -> None:
    for name, row in zip(names, values, strict=True):
        if np.nanmin(row) == np.nanmax(row):
            raise InputError(
                f'{table.source}, column "{name}": it is constant among the people with complete '
                "data. Leave it out with --exclude."
            )
    continuous = [place for place, own in enumerate(labels) if not own]
    rows = values[continuous].T
    rows = rows[np.isfinite(rows).all(axis=1)]
    if continuous and len(rows) > len(continuous) + FEWEST_PEOPLE // 2:
        standard = (rows - rows.mean(axis=0)) / np.nanstd(values[continuous], axis=1)
        check_identified(
            np.column_stack([np.ones(len(rows)), standard]),
            ["", *(names[place] for place in continuous)],
            table.source,
            f"the {len(rows):,} people with complete data",
            "the network, with --exclude",
        )
