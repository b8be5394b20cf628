"""Read delimited text, as spreadsheets and statistics packages save it, or a DataFrame."""

import csv
import hashlib
import io
import os
from collections import Counter
from collections.abc import Collection
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from charset_normalizer import from_bytes

from pyorch.errors import InputError, listed
from pyorch.tables.column import Column, decimal_mark, fold
from pyorch.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

_SEPARATORS = "\t;|,"  # a tie goes to the one that is least likely inside a cell
_SAMPLE_ROWS = 200


def open_table(table: "str | Path | pd.DataFrame", expected: Collection[str] = ()) -> Table:
    if isinstance(table, str | os.PathLike):
        return read_table(Path(table), expected)
    if not hasattr(table, "to_csv"):
        raise InputError("The table must be a file's path or a pandas DataFrame.")
    return from_frame(table)


def fingerprint(table: "str | Path | pd.DataFrame") -> dict[str, str]:
    """What run.json keeps of a table, to know it again."""
    if isinstance(table, str | os.PathLike):
        name, content = Path(table).name, Path(table).read_bytes()
    else:  # the types matter too: a categorical column of numbers is not a numeric one
        name, content = "DataFrame", f"{table.to_csv()}{list(table.dtypes)}".encode()
    return {"file": name, "sha256": hashlib.sha256(content).hexdigest()}


def read_table(path: Path, expected: Collection[str] = (), decimal: str | None = None) -> Table:
    """Read a file. `expected` column names help to tell the header from a title above it."""
    try:
        decoded = from_bytes(path.read_bytes()).best()
    except OSError as error:
        raise InputError(f"{path}: cannot read the table ({error.strerror}).") from error
    if decoded is None:
        raise InputError(f"{path.name} is not a text file. Save the table as CSV or TSV.")
    text = str(decoded)
    separator = max(_SEPARATORS, key=lambda mark: _regularity(text, mark))
    records = _records(text, separator, path.name)
    start = _header_position(records, {fold(name) for name in expected})
    if len(records) < start + 2:
        raise InputError(f"{path.name} has no rows of data.")
    header, body = records[start][1], records[start + 1 :]

    width = len(header)
    named = max(position for position, name in enumerate(header) if name) + 1
    usual = max(Counter(len(cells) for _, cells in body).most_common(1)[0][0], named)
    if ragged := [row for row, cells in body if len(cells) != usual or any(cells[width:])]:
        raise InputError(
            f"{path.name}: the header has {named} columns, but the number of cells differs in "
            f"row{'s' * (len(ragged) > 1)} {listed(ragged)}. Look for an unquoted separator in a "
            "cell, a note below the table, row names with no heading, or a file that was cut short."
        )
    grid = np.array([cells[:named] for _, cells in body], dtype=object)
    rows = np.array([row for row, _ in body])

    @cache
    def table_decimal() -> str | None:
        if mark := decimal or decimal_mark(set(grid[: 10 * _SAMPLE_ROWS].ravel())):
            return mark
        # With no comma in any cell and no semicolons, nothing suggests a decimal comma.
        plain = separator != ";" and not any("," in cell for cell in grid.ravel())
        return "." if plain else None

    columns = [
        Column(path.name, name, grid[:, position], rows, table_decimal)
        for position, name in enumerate(header[:named])
        if name
    ]
    return Table(path.name, columns)


def from_frame(frame: "pd.DataFrame") -> Table:
    """A DataFrame as a table, with its rows numbered from 1 and any named index as a column."""
    if frame.empty:
        raise InputError("The DataFrame has no rows of data.")
    if all(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    source, rows = "The DataFrame", np.arange(1, len(frame) + 1)

    def spell(value: object) -> str:
        return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()

    columns = []
    for name, series in frame.items():
        cells = np.array([spell(value) for value in series], dtype=object)
        cells[series.isna().to_numpy()] = ""
        levels = [spell(v) for v in series.cat.categories] if series.dtype == "category" else None
        columns.append(Column(source, str(name).strip(), cells, rows, levels=levels))
    return Table(source, columns)


def _regularity(text: str, separator: str) -> int:
    """How many of the first rows this separator cuts into the same number of cells."""
    lines = islice(io.StringIO(text[:1_000_000], newline=None), _SAMPLE_ROWS)
    try:
        widths = Counter(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    except csv.Error:
        return 0
    return max((count for width, count in widths.items() if width > 1), default=0)


def _records(text: str, separator: str, source: str) -> list[tuple[int, list[str]]]:
    """The rows that are not empty, each with its number."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        rows = [[cell.strip() for cell in cells] for cells in reader]
    except csv.Error as error:
        raise InputError(
            f"{source}, row {reader.line_num}: {error}. Look for a stray quote."
        ) from None
    for number, cells in enumerate(rows, 1):
        # An unclosed quote swallows the rows after it, and their people would vanish.
        if any("\n" in cell and cell.count(separator) >= max(len(cells) - 1, 1) for cell in cells):
            raise InputError(f"{source}, row {number}: a quote opens and runs into the next rows.")
    return [(number, cells) for number, cells in enumerate(rows, 1) if any(cells)]


def _header_position(records: list[tuple[int, list[str]]], expected: set[str]) -> int:
    """The first row with the most expected names, or failing that the first full-looking row."""
    top = [cells for _, cells in records[:30]]
    if not top:
        return 0
    usual = Counter(map(len, reversed(top))).most_common(1)[0][0]
    fullest = max(sum(map(bool, cells)) for cells in top if len(cells) == usual)

    def likeness(row: int) -> tuple[int, bool]:
        return len(expected & set(map(fold, top[row]))), sum(map(bool, top[row])) >= 0.75 * fullest

    return max(range(len(top)), key=likeness)
