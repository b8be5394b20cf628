"""Read a table as spreadsheets and statistics packages save it, or a DataFrame."""

import csv
import hashlib
import io
import os
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from charset_normalizer import from_bytes
from numpy.dtypes import StringDType

from pyorch.errors import InputError, listed
from pyorch.tables.column import Column, fold
from pyorch.tables.formats import TYPED, WORKBOOKS, labelled, sheet_rows, typed_frame
from pyorch.tables.opening import opened
from pyorch.tables.spelling import decimal_mark, spell
from pyorch.tables.table import Table
from pyorch.tables.totals import refuse_plain_totals, refuse_totals

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS, MOST_COLUMNS, MOST_CELLS, MOST_BYTES = 5_000_000, 50_000, 250_000_000, 4 * 10**9
_SMALLER = "Save only the columns and people that the analysis needs."
# With more code pages to choose from, one accent in a table of numbers picks the wrong one.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp1251"]
_SEPARATORS = "\t;|,"  # a tie goes to the one that is least likely inside a cell
_SAMPLE_ROWS, _TITLE_ROWS, _BLOCK_CELLS = 200, 30, 100_000
_LARGE_BYTES, _LARGE_ROWS = 4_000_000, 2000

Record = tuple[int, list[str]]  # a row's number and its cells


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
    if path.suffix.lower() in TYPED:
        frame, labels = typed_frame(path)
        plain = from_frame(frame, path.name).columns
        return Table(path.name, [labelled(column, labels.get(column.name, {})) for column in plain])
    if path.suffix.lower() in WORKBOOKS:
        separator, content = "", b""
        cells = enumerate(sheet_rows(path, expected), 1)
        records: Iterator[Record] = ((number, row) for number, row in cells if any(row))
    else:
        content = _utf8(path)
        opening = content[:1_000_000].decode(errors="ignore")
        separator = max(_SEPARATORS, key=lambda mark: _regularity(opening, mark))
        records = _records(content, separator, path.name)
    top = list(islice(records, _TITLE_ROWS))
    start = _header_position(top, {fold(name) for name in expected})
    if not (following := [*top[start + 1 :], *islice(records, 1)]):
        raise InputError(f"{path.name} has no rows of data.")
    header = top[start][1]
    named = max(position for position, name in enumerate(header) if name) + 1
    _check_size(path.name, named, 0)
    parts = None
    if len(following[0][1]) == len(header) == named and _is_large(content, named):
        from pyorch.tables.regular import regular_body

        parts = regular_body(content, separator, *following[0])
    if parts:
        rows = following[0][0] + np.arange(len(parts[0][0]))
    else:
        rows, grid = _body(chain(following, records), len(header), named, path.name)
        parts = [(cells, None) for cells in grid.T]

    @cache
    def table_decimal() -> str | None:
        first = np.arange(min(len(rows), 10 * _SAMPLE_ROWS))
        if mark := decimal or decimal_mark({cell for c in every for cell in c.take(first).cells}):
            return mark
        # With no comma in any cell and no semicolons, nothing suggests a decimal comma.
        commas = (np.strings.count(c.stored, ",").any() for c in every if not c.spelled)
        return "." if separator != ";" and not any(commas) else None

    every: list[Column] = [
        Column(path.name, name, stored, rows, table_decimal, spelled=spelled)
        for name, (stored, spelled) in zip(header[:named], parts, strict=True)
    ]
    columns = [column for column in every if column.name]
    refuse_totals(columns)
    return Table(path.name, columns)


def from_frame(frame: "pd.DataFrame", source: str = "The DataFrame") -> Table:
    """A DataFrame as a table, with its rows numbered from 1 and any named index as a column."""
    if frame.empty:
        raise InputError(f"{source} has no rows of data.")
    _check_size(source, frame.shape[1], len(frame))
    if all(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    rows = np.arange(1, len(frame) + 1)

    @cache
    def table_decimal() -> str:
        text = (column.stored[:_SAMPLE_ROWS] for column in columns if column.stored.dtype == object)
        return decimal_mark(set(chain(*text))) or "."

    columns: list[Column] = []
    for name, series in frame.items():
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
            cells = series.to_numpy()
            if cells.dtype == np.float32:  # its 6.1 must equal a typed 6.1
                cells = cells.astype(str).astype(float)
        else:
            cells = np.array([spell(value) for value in series], dtype=object)
            cells[series.isna().to_numpy()] = ""
        levels = [spell(v) for v in series.cat.categories] if series.dtype == "category" else None
        columns.append(Column(source, str(name).strip(), cells, rows, table_decimal, levels=levels))
    refuse_plain_totals(columns)
    return Table(source, columns)


def _check_size(source: str, columns: int, rows: int) -> None:
    for count, most, what in (
        (columns, MOST_COLUMNS, "columns"),
        (rows, MOST_ROWS, "rows"),
        (rows * columns, MOST_CELLS, "cells"),
    ):
        if count > most:
            raise InputError(f"{source} is over the limit of {most:,} {what}. {_SMALLER}")


def _is_large(content: bytes, columns: int) -> bool:
    """Enough for Polars to save more time than it costs. `_body` refuses what is too large."""
    most = min(MOST_ROWS, MOST_CELLS // columns)
    return len(content) > _LARGE_BYTES and _LARGE_ROWS <= content.count(b"\n") <= most


def _utf8(path: Path) -> bytes:
    content = bytearray()
    with opened(path) as file:
        size = path.stat().st_size  # which a compressed file may yet exceed
        while size <= MOST_BYTES and (block := file.read(2**24)):
            content += block
            size = max(size, len(content))
    if size > MOST_BYTES:
        raise InputError(f"{path.name} is over the limit of {MOST_BYTES // 10**9} GB. {_SMALLER}")
    decoded = from_bytes(content, cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise InputError(f"{path.name} is not a text file. Give it the ending of its format.")
    return str(decoded).encode()


def _regularity(text: str, separator: str) -> int:
    """How many of the first rows this separator cuts into the same number of cells."""
    lines = islice(io.StringIO(text, newline=None), _SAMPLE_ROWS)
    try:
        widths = Counter(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    except csv.Error:
        return 0
    return max((count for width, count in widths.items() if width > 1), default=0)


def _records(content: bytes, separator: str, source: str) -> Iterator[Record]:
    """The rows that are not empty."""
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for number, row in enumerate(reader, 1):
            cells, several_lines = list(map(str.strip, row)), reader.line_num > line + 1
            line, usual = reader.line_num, max(len(cells) - 1, 1)
            # An unclosed quote swallows the rows after it, and their people would vanish.
            if several_lines and any("\n" in c and c.count(separator) >= usual for c in cells):
                raise InputError(
                    f"{source}, row {number}: a quote opens and runs into the next rows."
                )
            if any(cells):
                yield number, cells
    except csv.Error as error:
        raise InputError(
            f"{source}, row {reader.line_num}: {error}. Look for a stray quote."
        ) from None


def _body(
    records: Iterator[Record], width: int, named: int, source: str
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' numbers and their cells, packed as they are read, in a third of the memory."""
    shapes: list[tuple[int, int, bool]] = []
    blocks = []
    while block := list(islice(records, 1 + _BLOCK_CELLS // named)):
        _check_size(source, named, len(shapes) + len(block))
        shapes += [(row, len(cells), any(cells[width:])) for row, cells in block]
        if min(len(cells) for _, cells in block) >= named:
            columns = islice(zip(*(cells for _, cells in block), strict=False), named)
            blocks.append(np.array(list(columns), dtype=StringDType()))
    usual = max(Counter(count for _, count, _ in shapes).most_common(1)[0][0], named)
    if ragged := [row for row, count, beyond in shapes if count != usual or beyond]:
        raise InputError(
            f"{source}: the header has {named} columns, but the number of cells differs in "
            f"row{'s' * (len(ragged) > 1)} {listed(ragged)}. Look for an unquoted separator in a "
            "cell, a note below the table, row names with no heading, or a file that was cut short."
        )
    return np.array([row for row, *_ in shapes]), np.concatenate(blocks, axis=1).T


def _header_position(records: list[Record], expected: set[str]) -> int:
    """The first row with the most expected names, or failing that the first full-looking row."""
    top = [cells for _, cells in records]
    if not top:
        return 0
    usual = Counter(map(len, reversed(top))).most_common(1)[0][0]
    fullest = max(sum(map(bool, cells)) for cells in top if len(cells) == usual)

    def likeness(row: int) -> tuple[int, bool]:
        return len(expected & set(map(fold, top[row]))), sum(map(bool, top[row])) >= 0.75 * fullest

    return max(range(len(top)), key=likeness)
