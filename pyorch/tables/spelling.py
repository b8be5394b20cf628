"""How numbers are spelled in cells."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np

# A number's whole form, for each decimal mark. Thousands are grouped by the other mark or a space.
_FORMS = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{other}\s'’]\d{{3}})+|\d+)(\{mark}\d*)?|\{mark}\d+)([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in ((".", ","), (",", "."))
}


def spell(value: object) -> str:
    """A DataFrame's value as a cell."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def readings_of(cell: str) -> dict[str, float]:
    """The number that a cell spells under each decimal mark that fits it."""
    cell = " ".join(cell.replace("−", "-").split())
    found = {
        mark: float(re.sub(rf"[^\d{mark}eE+-]", "", cell).replace(mark, "."))
        for mark, form in _FORMS.items()
        if form.fullmatch(cell)
    }
    return {mark: number for mark, number in found.items() if np.isfinite(number)}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells use, if they show exactly one."""
    marks = {mark for cell in cells if len(found := readings_of(cell)) == 1 for mark in found}
    return marks.pop() if len(marks) == 1 else None


def dots_are_decimal(cells: Iterable[str]) -> bool:
    """Whether the first cells that have a dot, if there are any, show it to be the decimal mark."""
    dotted = list(islice((cell for cell in cells if "." in cell), 50))
    return not dotted or decimal_mark(dotted) == "."
