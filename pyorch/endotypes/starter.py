"""Write a commented study file from a table's columns."""

import json
import keyword
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from pyorch.endotypes.ties import find_ties
from pyorch.errors import InputError
from pyorch.tables.column import Column
from pyorch.tables.formula import MOST_LEVELS
from pyorch.tables.reader import from_frame, read_table

_ID_NAME = re.compile(
    r"(.*[_ .])?(id|seqn|eid|iid|person|patient|subject|participant)([_ .]?(id|no))?"
)
_COVARIATE_NAME = re.compile(
    r"(.*[_ .(])?(age|onset|duration|year|years|score|grs|prs|pc\d+|wt|psu|stratum|hours)"
    r"([_ .)].*)?"
)
_MOST_CHOSEN = 8
_BERNOULLI = 'family = "bernoulli"'


def init(
    table: str | Path | pd.DataFrame, out: str | Path = "study.toml", *, overwrite: bool = False
) -> Path:
    """Write a study file to edit, with every column described and likely outcomes filled in.

    Args:
        table: A CSV or TSV file, or a DataFrame that will also be passed to `fit`.
        out: Where to write the study file.
        overwrite: Replace `out` if it exists.
    """
    out = Path(out)
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another --out, or replace it with --overwrite.")
    if isinstance(table, pd.DataFrame):
        columns, data = from_frame(table).columns, "# The table is passed as fit(study, data=...)."
    else:
        if out.resolve() == Path(table).resolve():
            raise InputError(f"{out} is the table itself. Choose another --out.")
        columns = read_table(Path(table)).columns
        path = os.path.relpath(Path(table).resolve(), out.resolve().parent)
        path = str(table) if Path(table).is_absolute() else path
        data = f"data = {_quoted(Path(path).as_posix())}"

    unique = [c for c in columns if c.present.all() and len(set(c.cells)) == len(c.cells)]
    ids = [c for c in unique if _ID_NAME.fullmatch(c.name.lower())]
    ids += [c for c in unique if not c.is_numeric]
    id_line = f"id = {_quoted(ids[0].name)}" if ids else '# id = "person"  # otherwise, row numbers'
    others = [column for column in columns if not ids or column is not ids[0]]
    described = [(column, *_describe(column)) for column in others]
    # A yes or no is more often a covariate, so it is offered and not chosen.
    measures = [c for c, _, settings in described if settings and settings != _BERNOULLI]
    chosen = [c.name for c in measures if not _COVARIATE_NAME.fullmatch(c.name.lower())]
    chosen = chosen[:_MOST_CHOSEN] or [column.name for column in measures[-1:]]
    example = next((_in_formula(c.name) for c in measures if c.name not in chosen), "age")

    lines = [
        "# A pyorch study. Edit it, then fit it with: pyorch fit FILE",
        data,
        id_line,
        "classes = 2  # or [1, 2, 3], to fit each and compare",
        "",
        "# Formulas join columns with +. They may use a:b, log(x), C(x) for a coded category and",
        "# bs(x, df=4) for a spline. A column cannot be both in a formula and an outcome.",
        f"# gate = {_quoted(example)}  # predicts the class",
        f"# anchor = {_quoted(example)}  # a gate term; class 1 is likelier where it is low",
        f"# covariates = {_quoted(f'bs({example}, df=4)')}  # predict each outcome within a class",
        f"# where = {_quoted(f'{example} >= 16')}  # who is included",
        "# missing_codes = [999]  # besides empty cells, NA and .",
        "",
        "# The columns:",
        *(f"#   {_quoted(column.name)[1:-1]}: {text}" for column, text, _ in described),
        "",
        "# What the classes are to explain. Check these guesses from the names and values.",
        "[outcomes]",
        *(
            f"{'' if column.name in chosen else '# '}{_key(column.name)} = {{ {settings} }}"
            for column, _, settings in described
            if settings
        ),
        "",
        "# Columns that the model never sees, to relate to the classes afterwards.",
        "# [validate]",
        f"# treatment = {{ adjust = {_quoted(example)} }}",
    ]
    try:
        out.write_text("\n".join(lines) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
    return out


def _describe(column: Column) -> tuple[str, str]:
    """A description that quotes no person's value, and the column's settings as an outcome."""
    missing = "" if column.present.all() else f", {(~column.present).sum():,} missing"
    if not column.present.any():
        return "empty", ""
    if set(column.indicator()[column.present]) == {0, 1}:
        return f"yes or no{missing}", _BERNOULLI
    if not column.is_numeric:
        levels = len(set(column.categories()) - {""})
        return (f"{levels} categories" if levels <= MOST_LEVELS else "text") + missing, ""
    try:
        values, side = column.measurements()
    except InputError:
        return f"numbers, with some cells that cannot be read{missing}", ""
    seen = values[~np.isnan(values) & (side == 0)]
    distinct = len(np.unique(seen))
    if distinct < 10:
        return f"numbers with {distinct} distinct value{'s' * (distinct != 1)}{missing}", ""

    def skew(x: np.ndarray) -> float:
        return float(abs(np.mean((x - x.mean()) ** 3)) / x.std() ** 3)

    inner = seen[(seen > seen.min()) & (seen < seen.max())]  # the ends may be filled-in limits
    logged = bool(np.nanmin(values) > 0 and skew(np.log(inner)) < skew(inner) - 0.2)
    ties = find_ties(seen, logged)
    settings = f'family = "{"lognormal" if logged else "normal"}"'
    settings += f", lower_limit = {seen.min():.10g}" if ties.at_lowest else ""
    settings += f", upper_limit = {seen.max():.10g}" if ties.at_highest else ""
    return f"numbers{missing}{', some censored' if side.any() else ''}", settings


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _quoted(name)


def _in_formula(name: str) -> str:
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"
