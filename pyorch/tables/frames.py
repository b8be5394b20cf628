"""The CSV files of writer.py, for tables with millions of cells, which Polars holds."""

import re
from pathlib import Path

import polars as pl

from pyorch.tables import ACTIVE


def write_frame(table: pl.DataFrame, path: Path) -> list[str]:
    """Returns the names of the text columns."""
    text = [name for name, kind in table.schema.items() if kind == pl.String]
    start = f"^([{re.escape(''.join(ACTIVE))}])"
    active = [name for name in text if table[name].str.contains(start).any()]
    with path.open("wb") as file:
        table.with_columns(pl.col(active).str.replace(start, "'$1")).write_csv(file)
    return text


def read_frame(path: Path, text: list[str], columns: list[str] | None) -> pl.DataFrame:
    def typed(column: pl.Series) -> pl.Series:
        if column.name in text:
            return column.str.strip_prefix("'")
        if (first := column.first()) in ("true", "false"):
            return column == "true"
        return column.cast(pl.Int64 if str(first).isdigit() else pl.Float64)

    table = pl.read_csv(path.read_bytes(), columns=columns, infer_schema=False)
    return pl.DataFrame([typed(column) for column in table])
