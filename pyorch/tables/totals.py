"""Notice a closing row of totals or means, which would otherwise be analysed as a person."""

import re
from contextlib import suppress

import numpy as np

from pyorch.errors import InputError
from pyorch.tables.column import Column, fold

_LABEL = re.compile(r"((grand )?totals?|sum|mean|average)($|\s*[:(])")
_LAST_ROWS, _MOST_COMPARED, _FEWEST_ABOVE = 3, 12, 10
_CLOSE = 0.01  # SDs


def is_summary(cell: str) -> bool:
    return bool(_LABEL.match(fold(cell)))


def refuse_totals(columns: list[Column]) -> None:
    first = columns[0]
    labelled = is_summary(label := first.cells[-1]) and (first.cells == label).sum() == 1
    _refuse(first, len(first.rows) - 1 if labelled else _summing_row(columns))


def refuse_plain_totals(columns: list[Column]) -> None:
    """For a table that a program made, where an imputed person or an "average" one is likelier.

    The numbers must say so, and the first cell must be empty or say so too.
    """
    first = columns[0]
    doubtful = [
        not cell or is_summary(cell)
        for cell in first.take(np.arange(len(first.rows))[-_LAST_ROWS:]).cells
    ]
    if any(doubtful) and (row := _summing_row(columns)) and doubtful[row - len(first.rows)]:
        _refuse(first, row)


def _refuse(first: Column, row: int | None) -> None:
    if row is not None:
        found = np.arange(len(first.rows)) == row
        raise first.error(found, "a summary, not a person", ". Delete the row.")


def _summing_row(columns: list[Column]) -> int | None:
    """One in which at least two of the numbers, and most, are the sums or means of those above."""
    people, numbers = len(columns[0].rows), []
    for column in columns[:_MOST_COMPARED] if people > _FEWEST_ABOVE + _LAST_ROWS else ():
        with suppress(InputError):
            if column.take(np.arange(people - _LAST_ROWS, people)).is_numeric:
                numbers.append(column.numbers())
    for row in range(people - _LAST_ROWS, people) if numbers else ():
        agree = []
        for values in numbers:
            above = values[:row][~np.isnan(values[:row])]
            if not np.isnan(values[row]) and len(above) >= _FEWEST_ABOVE and above.std():
                gap = min(abs(values[row] - above.sum()), abs(values[row] - above.mean()))
                # A value that others have too, such as 0, is no sign of a summary.
                if not (gap < _CLOSE * above.std() and (above == values[row]).mean() > 0.02):
                    agree.append(gap < _CLOSE * above.std())
        if sum(agree) >= 2 and np.mean(agree) > 0.6:
            return row
    return None
