"""Columns found by name, and tables joined by id."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyorch.errors import InputError, listed, suggestion
from pyorch.tables.column import Column, fold
from pyorch.tables.totals import is_summary

MissingCodes = Sequence[str | float] | Mapping[str, Sequence[str | float]]


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[Column]

    @property
    def rows(self) -> np.ndarray:
        return self.columns[0].rows

    @cached_property
    def _by_name(self) -> dict[str, list[Column]]:
        found: dict[str, list[Column]] = {}
        for column in self.columns:
            found.setdefault(fold(column.name), []).append(column)
        return found

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return fold(name) in self._by_name

    def __getitem__(self, name: str) -> Column:
        """The column with this name. Case and stray spaces matter only to break a tie."""
        found = self._by_name.get(fold(name), [])
        if len({column.source for column in found}) > 1:
            raise InputError(
                f'{self.source}: column "{name}" is in both {found[0].source} and '
                f"{found[-1].source}. Rename one, or in a study file give one table a prefix: "
                'data = ["first.csv", { path = "second.csv", prefix = "second_" }].'
            )
        found = [column for column in found if column.name == name] or found
        if len(found) > 1:
            raise InputError(f'{self.source}: {len(found)} columns are named "{name}". Rename one.')
        if not found:
            known = [column.name for column in self.columns]
            raise InputError(f'{self.source} has no column "{name}". {suggestion(name, known)}')
        return found[0]

    def select(self, patterns: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
        """The names of these columns, where * is any text. Columns in `taken` have another part."""
        found: list[str] = []
        for pattern in patterns:
            if "*" not in pattern or pattern in self:
                if (name := self[pattern].name) in taken:
                    raise InputError(
                        f'{self.source}, column "{name}": it is given two parts to play.'
                    )
                if name in found:
                    raise InputError(f'{self.source}, column "{name}": it is listed twice.')
                found.append(name)
                continue
            names = matching(pattern, [column.name for column in self.columns])
            if not (names := [name for name in names if name not in taken]):
                known = listed([column.name for column in self.columns], 12)
                raise InputError(f'{self.source}: no column matches "{pattern}". It has {known}.')
            found += [name for name in dict.fromkeys(names) if name not in found]
        if not found:
            raise InputError("Name at least one column.")
        return found

    def take(self, people: np.ndarray) -> "Table":
        return Table(self.source, [column.take(people) for column in self.columns])

    def with_missing_codes(self, codes: MissingCodes) -> "Table":
        """Codes for every column, or by column name."""
        if isinstance(codes, Mapping):
            named = {id(self[name]): own for name, own in codes.items()}
        else:
            named = {id(column): codes for column in self.columns}
        columns = [replace(c, missing_codes=named.get(id(c), ())) for c in self.columns]
        return Table(self.source, columns)

    def join_key(self, name: str) -> Column:
        """The column by which this table is joined: `name`, or else "id", as in scores.csv."""
        return self["id" if name not in self and "id" in self else name]

    def ids(self, name: str) -> np.ndarray:
        """The id column as text, checked to name each row once."""
        column = self[name]
        if not column.present.all():
            raise column.error(~column.present, "missing", ", and every row needs an id.")
        totals = np.array([is_summary(cell) for cell in column.cells])
        if totals.any():
            raise column.error(totals, "a summary, not a person", ". Delete the row.")
        counts = Counter(column.cells)
        repeated = np.array([counts[cell] > 1 for cell in column.cells])
        if repeated.any():
            raise column.error(
                repeated, "repeated", ", and there must be one row a person. Keep one of each."
            )
        return column.cells


def matching(pattern: str, names: Sequence[str]) -> list[str]:
    """Letter case and stray spaces are ignored unless a name is exact, and * is any text."""
    if pattern in names:
        return [pattern]
    form = re.compile(".*".join(map(re.escape, re.split(r"\*+", fold(pattern)))))
    return [name for name in names if form.fullmatch(fold(name))]


def left_join(first: Table, other: Table, id_name: str, prefix: str = "") -> Table:
    """`first`, with the columns of `other` beside it, missing where `other` lacks the person."""
    key = other.join_key(id_name)
    ours, theirs = first.ids(id_name), other.ids(key.name)
    # pyorch's own tables put an apostrophe before an id that a spreadsheet would run.
    known = set(ours)
    theirs = np.array([p if p in known else p.removeprefix("'") for p in theirs], dtype=object)
    position = {person: row for row, person in enumerate(theirs)}
    rows = np.array([position.get(person, -1) for person in ours])

    def loosely(person: str) -> str:
        return fold(person).removesuffix(".0").lstrip("0")

    unmatched = {loosely(person) for person in ours[rows < 0]}
    respelled = np.array([p not in known and loosely(p) in unmatched for p in theirs])
    if respelled.any():
        raise key.error(
            respelled,
            f"the same as ids in {first.source} but for letter case or zeros",
            ". Ids are text: spell them alike in both tables.",
        )
    if (rows < 0).all():
        raise InputError(f'{other.source}, column "{key.name}": no id is also in {first.source}.')
    joined = [
        replace(column.take(rows), name=prefix + column.name)
        for column in other.columns
        if column is not key
    ]
    return Table(f"{first.source} with {other.source}", first.columns + joined)
