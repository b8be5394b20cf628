"""One column of text cells, read as numbers or categories on demand."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import nan

import numpy as np

from pyorch.errors import InputError, counted, listed
from pyorch.tables.spelling import dots_are_decimal, readings_of, spell

MISSING = {"", ".", "na", "n/a", "#n/a", "nan", "null", "<na>"}
BLANK = ("", "NA")  # how a program writes a missing number
TRUTH = {"yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_INDICATORS = TRUTH | {
    word: float(position < 5)
    for position, word in enumerate(
        ["y", "t", "pos", "positive", "present", "n", "f", "neg", "negative", "absent"]
    )
}

_NINES = (9, 99, 999, 9999, 99999)
_LIMIT = re.compile(r"(<=?|≤|>=?|≥)\s*")


def fold(text: str) -> str:
    """A spelling that ignores letter case and stray spaces."""
    return " ".join(text.split()).casefold()


@dataclass(frozen=True)
class Column:
    source: str  # the file, for messages
    name: str
    stored: np.ndarray  # text without surrounding spaces, or numbers that are already parsed
    rows: np.ndarray  # each cell's row as a spreadsheet numbers it
    # The mark that settles a cell like "1,234" when its own column does not.
    decimal: Callable[[], str | None] = lambda: "."
    missing_codes: Sequence[str | float] = ()
    levels: Sequence[str] | None = None  # the order of a DataFrame's categories
    codes: Mapping[str, float] | None = None  # the number behind each label of a scale
    spelled: Callable[[np.ndarray], np.ndarray] | None = None  # a file's text for parsed `rows`

    def take(self, people: np.ndarray) -> "Column":
        """These people's cells. A position of -1 gives an empty one."""
        stored = self.stored[people]
        if people.dtype != bool and (people < 0).any():
            stored = np.where(people < 0, np.nan if stored.dtype.kind in "iuf" else "", stored)
        return replace(self, stored=stored, rows=self.rows[people])

    @cached_property
    def cells(self) -> np.ndarray:
        """The text of each cell."""
        if self.stored.dtype.kind not in "iuf":
            return self.stored.astype(object)
        if self.spelled:
            return np.where(np.isnan(self.stored), "", self.spelled(self.rows))
        spelled = [spell(value) if value == value else "" for value in self.stored.tolist()]
        return np.array(spelled, dtype=object)

    @cached_property
    def _plain(self) -> np.ndarray | None:
        """The numbers, if all are written as a program writes them. These are read in one step."""
        stored = self.stored
        if self.levels is not None or stored.dtype == object:
            return None
        if stored.dtype.kind in "iuf":
            values = stored.astype(float)
        else:
            cells = stored.tolist()
            if not dots_are_decimal(cells) or "_" in "".join(cells):
                return None
            try:
                values = np.array([nan if c in BLANK else float(c) for c in cells], float)
            except ValueError:
                return None
        if np.isinf(values).any():
            return None
        values[np.isin(values, list(self._missing_numbers))] = np.nan
        return values

    @cached_property
    def _missing_numbers(self) -> set[float]:
        readings = (readings_of(str(code)) for code in self.missing_codes)
        return {found["."] for found in readings if "." in found}

    def error(self, bad: np.ndarray, what: str, rest: str) -> InputError:
        """An error in the form: file, column: 2 values are `what` (rows 3, 9)`rest`."""
        rows = self.rows[bad].tolist()
        return InputError(
            f'{self.source}, column "{self.name}": {counted(len(rows), "value is", "values are")} '
            f"{what} (row{'s' * (len(rows) > 1)} {listed(rows)}){rest}"
        )

    @cached_property
    def present(self) -> np.ndarray:
        if self._plain is not None:
            return ~np.isnan(self._plain)
        words = MISSING | {fold(code) for code in self.missing_codes if isinstance(code, str)}
        words -= {fold(level) for level in self.levels or ()} & MISSING - {""}

        def is_present(cell: str) -> bool:
            return fold(cell) not in words and not (self._missing_numbers & self._meanings(cell))

        return self._each(is_present, bool)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most cells, or most spellings, are numbers, so that any text is a mistake."""
        if self.levels is not None or self._plain is not None:
            return self.levels is None
        cells = self._counts
        if all(fold(cell) in TRUTH for cell in cells):
            return True
        numbers = [n for cell, n in cells.items() if readings_of(_LIMIT.sub("", cell, count=1))]
        return 2 * sum(numbers) > cells.total() or 2 * len(numbers) > len(cells)

    def measurements(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers (NaN if missing), and their sides: 1 for "<3", -1 for ">3", else 0."""
        if self._plain is not None:
            return self._plain.copy(), np.zeros(len(self.rows))
        if codes := self.codes:
            coded = self._each(lambda cell: codes.get(cell, np.nan), float)
            return np.where(self.present, coded, np.nan), np.zeros(len(self.rows))
        distinct = set(self._counts)
        if all(fold(cell) in TRUTH for cell in distinct):
            truth = self._each(lambda cell: TRUTH.get(fold(cell), np.nan), float)
            return np.where(self.present, truth, np.nan), np.zeros(len(self.cells))

        limits = {cell: found for cell in distinct if (found := _LIMIT.match(cell))}
        readings = {c: readings_of(c[limits[c].end() :] if c in limits else c) for c in distinct}
        if text := sorted(cell for cell, found in readings.items() if not found):
            raise self.error(
                self._each(set(text).__contains__, bool),
                "text in a column of numbers",
                f', such as "{text[0][:40]}". Correct the cells, or if they mean "unknown", list '
                "them in missing_codes. For categories, use C() in a formula, or --discrete in a "
                "network.",
            )
        marks = {mark for found in readings.values() if len(found) == 1 for mark in found}
        mark = next(iter(marks)) if len(marks) == 1 else None
        unclear = sorted(cell for cell, found in readings.items() if len(set(found.values())) > 1)
        if unclear and not (mark := mark or (None if marks else self.decimal())):
            raise self.error(
                self._each(set(unclear).__contains__, bool),
                "ambiguous",
                f': the mark in "{unclear[0]}" may set off decimals or thousands. Save the column '
                'without thousands separators, or in a study file set decimal = "." or ",".',
            )
        numbers = {c: found.get(mark or ".", max(found.values())) for c, found in readings.items()}
        sides = {cell: 1 if found[1][0] in "<≤" else -1 for cell, found in limits.items()}
        return (
            self._each(lambda cell: numbers.get(cell, np.nan), float),
            self._each(lambda cell: sides.get(cell, 0), float),
        )

    def numbers(self) -> np.ndarray:
        values, sides = self.measurements()
        if sides.any():
            raise self.error(
                sides != 0,
                f'censored, such as "{self.cells[sides != 0][0]}"',
                ", and only an outcome of a study can be. Replace the cells with numbers. If they "
                "name bands, use C() in a formula, or --discrete in a network.",
            )
        return values

    def indicator(self) -> np.ndarray:
        """1 or 0 for words such as yes and negative, a number as it is, and otherwise NaN."""

        def meaning(cell: str) -> float:
            return _INDICATORS.get(fold(cell), max(readings_of(cell).values(), default=np.nan))

        return np.where(self.present, self._each(meaning, float), np.nan)

    def responses(self) -> np.ndarray:
        """An outcome's numbers, where words such as yes and negative are 1 and 0."""
        if self._plain is not None or self.codes:
            return self.numbers()
        values = self.indicator()
        if not (other := self.present & ~np.isin(values, (0, 1))).any():
            return values
        if not self.is_numeric:
            raise self.error(
                other,
                "neither a number nor yes or no",
                ". Code a binary outcome as 1 and 0, so that its direction is known.",
            )
        return self.numbers()

    def without_stray_codes(self, values: np.ndarray, scale: Sequence[int] = ()) -> np.ndarray:
        """These numbers, unless some look like codes for unknown, such as -3 or 999.

        If the rest take just the values of `scale`, such as 0 and 1, then -1 is a code too.
        """
        nines, whole = np.isin(np.abs(values), _NINES), values == values.round()
        stray, negative, rest = nines & False, values < 0, values[values >= 0]
        if nines.any() and len(others := values[~nines & ~np.isnan(values)]):
            low, high = others.min(), others.max()
            stray = nines & ((values < (2 * low - high) * (low < 0)) | (values > 2 * high - low))
        if negative.any() and whole[negative].all() and len(rest) and np.ptp(rest):
            # They are codes if they do not carry on the scale of the rest.
            apart = not whole[values >= 0].all() or rest.min() - values[negative].max() > 1
            few = len(np.unique(values[negative])) <= 5 and negative.sum() < len(rest) / 2
            stray |= negative & (few and (apart or np.array_equal(np.unique(rest), scale)))
        if stray.any():
            codes = [f"{code:g}" for code in np.unique(values[stray])]
            raise self.error(
                stray,
                f"{listed(codes)}, apart from all the rest",
                f". If that means unknown, add --missing-codes={','.join(codes)}. If it is real, "
                "add a constant such as 0.5 to the column.",
            )
        return values

    def categories(self) -> np.ndarray:
        """Each cell in its category's commonest spelling, or "" if missing."""

        def label(cell: str) -> str:
            return re.sub(r"^(\d+)\.0$", r"\1", cell)  # a code that was saved as a float

        spelling: dict[str, str] = {}
        for cell, _ in self._counts.most_common():
            spelling.setdefault(fold(label(cell)), label(cell))
        return self._each(lambda cell: spelling.get(fold(label(cell)), ""), object)

    def values(self) -> np.ndarray:
        """Floats if the column is numeric, and otherwise text."""
        return self.numbers() if self.is_numeric else self.categories()

    def _meanings(self, cell: str) -> set[float]:
        """The number in a cell, for comparison with the missing codes."""
        found = readings_of(cell) if self.missing_codes else {}
        if len(set(found.values())) > 1:
            return {found[self.decimal() or "."]}
        return set(found.values())

    def _each(self, function: Callable[[str], object], kind: type) -> np.ndarray:
        distinct, places = self._distinct
        return np.array([function(cell) for cell in distinct], dtype=kind)[places]

    @cached_property
    def _distinct(self) -> tuple[list[str], np.ndarray]:
        """The different cells as they first appear, and each cell's place among them."""
        place = {cell: number for number, cell in enumerate(dict.fromkeys(self.cells))}
        return list(place), np.fromiter(map(place.__getitem__, self.cells), np.int32)

    @cached_property
    def _counts(self) -> Counter[str]:
        """Of the cells that are present."""
        distinct, places = self._distinct
        counts = np.bincount(places[self.present], minlength=len(distinct)).tolist()
        return Counter({cell: n for cell, n in zip(distinct, counts, strict=True) if n})
