"""Tables that are not text: Excel workbooks, Parquet, and the files of Stata, SPSS and SAS."""

import datetime
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pyorch.errors import InputError, listed, needs_extra
from pyorch.tables.column import Column, fold
from pyorch.tables.spelling import spell

if TYPE_CHECKING:
    import pandas as pd

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PACKAGES = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_NOTES = 5  # a sheet that is this many times shorter than another holds only notes
TYPED = (".parquet", *_PACKAGES)


def sheet_rows(path: Path, expected: Collection[str]) -> list[list[str]]:
    """The cells of the one sheet that has any, or else of the one with the `expected` names."""
    needs_extra("formats", f"Reading {path.name}", "python_calamine")
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with _reading(path), CalamineWorkbook.from_path(path) as book:
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        each = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
        sheets = {s.name: s.to_python(skip_empty_area=False, preserve_errors=True) for s in each}
    wanted = set(map(fold, expected)) - {""}
    matches = {
        name: max(len(wanted & {fold(str(cell)) for cell in row}) for row in rows[:30])
        for name, rows in sheets.items()
        if rows
    }
    best = [name for name, count in matches.items() if count == max(matches.values())]
    longest = max((len(sheets[name]) for name in best), default=0)
    best = [name for name in best if len(sheets[name]) > longest / _NOTES]
    if len(best) > 1:
        raise InputError(
            f"{path.name}: the table may be in any of the sheets {listed(best)}. Save it alone."
        )
    return [[_cell(value) for value in row] for name in best for row in sheets[name]]


def _cell(value: object) -> str:
    value = getattr(value, "value", value)  # an error, such as #DIV/0!
    if isinstance(value, datetime.date):
        return value.isoformat()
    # Written with three decimals, a number could be taken for thousands.
    return spell(value) + "0" * (
        isinstance(value, float) and bool(re.search(r"\.\d{3}$", str(value)))
    )


def typed_frame(path: Path) -> tuple["pd.DataFrame", dict[str, dict[float, str]]]:
    """The values, and each column's labels. Values that the file declares missing are missing."""
    import pandas as pd

    if (package := _PACKAGES.get(path.suffix.lower())) is None:
        import polars as pl

        with _reading(path):
            stored = pl.read_parquet(path.read_bytes())
        # As objects, whole numbers keep their digits beside an empty cell.
        columns = {
            column.name: column.to_numpy()
            if column.dtype.is_float()
            else pd.Series(column.to_list(), dtype=object)
            for column in stored
            if not column.name.startswith("__index_level_")
        }
        return pd.DataFrame(columns), {}
    needs_extra("formats", f"Reading {path.name}", "pyreadstat")
    import pyreadstat

    with _reading(path):
        if package == "xport" and path.stat().st_size % 80:  # it has no count of rows to check
            raise ValueError("it ends in the middle of a record.")
        frame, about = getattr(pyreadstat, f"read_{package}")(str(path))
    kinds = about.readstat_variable_types
    singles = [name for name in frame if kinds[name] == "float" and frame[name].dtype.kind == "f"]
    return frame.astype(dict.fromkeys(singles, "float32")), about.variable_value_labels


def labelled(column: Column, labels: dict[float, str]) -> Column:
    """A column whose every value has a label is read as its labels, in the order of their codes."""
    if not labels or not all(isinstance(code, Real) for code in labels):
        return column
    values = column.numbers()
    found = np.unique(values[column.present]).tolist()
    names = {code: labels[code].strip() for code in found if labels.get(code, "").strip()}
    if plain := [value for value in found if value not in names]:
        # Labels then mark the ends of a scale, or codes such as "refused", which lie apart from it.
        margin = 1 + (plain[-1] - plain[0]) / 20
        names = {c: n for c, n in names.items() if not plain[0] - margin <= c <= plain[-1] + margin}
    if not names:
        return column
    cells = [names.get(value, cell) for value, cell in zip(values, column.cells, strict=True)]
    column = replace(column, stored=np.array(cells, object))
    if plain or column.is_numeric:
        return column
    # A scale's codes may stand for it where numbers are needed, but those of yes and no may not.
    scale = len(set(names.values())) == len(names) > 2 and np.isnan(column.indicator()).all()
    codes = {name: code for code, name in names.items()} if scale else None
    return replace(column, levels=list(dict.fromkeys(names.values())), codes=codes)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        yield
    except Exception as error:  # each library has its own kinds
        raise InputError(
            f"{path.name} is damaged, has a password, or is not a {path.suffix} file: {error}"
        ) from None
