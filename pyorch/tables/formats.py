"""Tables that are not text: Excel workbooks, Parquet, and the files of Stata, SPSS and SAS."""

import datetime
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pyorch.errors import InputError, listed, needs_extra
from pyorch.tables.column import fold
from pyorch.tables.spelling import spell

if TYPE_CHECKING:
    import pandas as pd

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PACKAGES = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
TYPED = (".parquet", *_PACKAGES)


def sheet_rows(path: Path, expected: Collection[str]) -> list[list[str]]:
    """The cells of the one sheet that has any, or else of the one with the `expected` names."""
    needs_extra("formats", f"Reading {path.name}", "python_calamine")
    from python_calamine import CalamineWorkbook

    with _reading(path), CalamineWorkbook.from_path(path) as book:
        each = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        sheets = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in each}
    wanted = set(map(fold, expected)) - {""}
    matches = {
        name: max(len(wanted & {fold(str(cell)) for cell in row}) for row in rows[:30])
        for name, rows in sheets.items()
        if rows
    }
    best = [name for name, count in matches.items() if count == max(matches.values())]
    if len(best) > 1:
        raise InputError(
            f"{path.name}: the table may be in any of the sheets {listed(best)}. Save it alone."
        )
    return [[_cell(value) for value in row] for name in best for row in sheets[name]]


def _cell(value: object) -> str:
    if isinstance(value, datetime.date):
        return value.isoformat()
    # Written with three decimals, a number could be taken for thousands.
    return spell(value) + "0" * (
        isinstance(value, float) and bool(re.search(r"\.\d{3}$", str(value)))
    )


def typed_frame(path: Path) -> "pd.DataFrame":
    """Values that the file declares missing are missing. Its codes are read, not their labels."""
    import pandas as pd

    if (package := _PACKAGES.get(path.suffix.lower())) is None:
        import polars as pl

        with _reading(path):
            stored = pl.read_parquet(path.read_bytes())
        # As text, a long id keeps its digits beside an empty cell, and a single keeps its spelling.
        columns = {
            column.name: (
                column if column.dtype == pl.Float64 else column.cast(pl.String)
            ).to_numpy()
            for column in stored
            if not column.dtype.is_nested() and not column.name.startswith("__index_level_")
        }
        return pd.DataFrame(columns)
    needs_extra("formats", f"Reading {path.name}", "pyreadstat")
    import pyreadstat

    with _reading(path):
        if package == "xport" and path.stat().st_size % 80:  # it has no count of rows to check
            raise ValueError("it ends in the middle of a record.")
        return getattr(pyreadstat, f"read_{package}")(str(path))[0]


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
