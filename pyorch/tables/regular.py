"""Read the rows of a large file in one step, if a program wrote them and nothing is odd.

Anything else is left to the general reader, which also words every error.
"""

import io
import re
from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.dtypes import StringDType

from pyorch.tables.column import BLANK
from pyorch.tables.spelling import dots_are_decimal

_SAMPLE = 100  # more cells than dots_are_decimal looks at

Part = tuple[np.ndarray, Callable[[np.ndarray], np.ndarray] | None]  # a Column's stored and spelled


def regular_body(content: bytes, separator: str, row: int, cells: list[str]) -> list[Part] | None:
    """Each column from `row` on, whose `cells` the general reader has found."""
    if b"\r" in content and re.search(rb"\r(?!\n)", content):
        return None
    lines = io.BytesIO(content)
    for _ in range(row - 1):
        lines.readline()
    body = lines.read().rstrip(b"\r\n")
    try:
        frame = pl.read_csv(
            body, has_header=False, separator=separator, quote_char=None, infer_schema=False
        ).fill_null("")
    except (pl.exceptions.PolarsError, OSError):  # the latter if the text starts as zlib does
        return None
    # Polars refuses a long row but pads a short one, which only the count of separators shows.
    height = body.count(b"\n") + 1
    separators = body.count(separator.encode())
    if frame.shape != (height, len(cells)) or separators != height * (len(cells) - 1):
        return None
    if b'"' in body:
        frame = frame.select(pl.all().str.extract(r'^(?:"[^"]*"|[^"]*)$', 0).str.strip_chars('"'))
        if any(column.has_nulls() for column in frame):  # a quote that does not wrap one cell
            return None
    blank = pl.all_horizontal(pl.all().str.strip_chars() == "").any()
    if [cell.strip() for cell in frame.row(0)] != cells or frame.select(blank).item():
        return None
    return [_part(column, row) for column in frame]


def _part(text: pl.Series, first_row: int) -> Part:
    def spelled(rows: np.ndarray) -> np.ndarray:
        return np.array([cell.strip() for cell in text[rows - first_row].to_list()], object)

    numbers = text.cast(pl.Float64, strict=False)
    plain = (numbers.is_finite().fill_null(False) | text.is_in(BLANK)).all()
    if plain and dots_are_decimal(text.filter(text.str.contains(".", literal=True)).head(_SAMPLE)):
        return numbers.to_numpy(), spelled
    return np.array([cell.strip() for cell in text.to_list()], StringDType()), None
