"""Write result tables as CSV files in which text stays text, and read them back."""

from pathlib import Path

import pandas as pd

from pyorch.tables import ACTIVE


def write_csv(table: pd.DataFrame, path: Path, digits: int = 10) -> None:
    def guard(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(ACTIVE) else cell

    guarded = table.rename(columns=guard)
    for name in text_columns(guarded):
        guarded[name] = guarded[name].map(guard)
    guarded.to_csv(path, index=False, float_format=f"%.{digits}g", lineterminator="\n")


def text_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]


def read_csv(path: Path, text: list[str]) -> pd.DataFrame:
    """A table that `write_csv` wrote, given the names of its text columns."""
    written = list(pd.read_csv(path, nrows=0).columns)
    names = [name.removeprefix("'") for name in written]
    table = pd.read_csv(
        path,
        header=0,
        names=names,
        dtype=dict.fromkeys(text, str),
        keep_default_na=False,
        na_values={name: [""] for name in names if name not in text},
    )
    for name in text:
        table[name] = table[name].str.removeprefix("'")
    return table
