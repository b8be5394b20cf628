"""Read delimited text that is too large to hold, plain or compressed, a chunk at a time."""

import csv
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import polars as pl

from pyorch.errors import InputError
from pyorch.tables.opening import cut_short, opened

SEPARATORS = ("\t", ";", ",", None)  # None is any run of spaces and tabs
MISSING = [
    "",
    ".",
    "-",
    "NA",
    "#NA",
    "#N/A",
    "N/A",
    "n/a",
    "na",
    "NaN",
    "nan",
    "-nan",
    "NULL",
    "None",
]

_CHUNK_BYTES = 2**24
_OPENING_LINES = 50


def split(line: str, separator: str | None) -> list[str]:
    cells = line.split(separator)
    if '"' in line:
        spaced = line if separator else " ".join(cells)
        cells = next(csv.reader([spaced], delimiter=separator or " ", skipinitialspace=True))
    return [cell.strip() for cell in cells]


@dataclass
class Stream:
    path: Path
    content: bytes | None = None  # if given, the path only names it in messages
    ended: bool = True  # whether the last line that `chunks` read had its end

    def opening(self) -> list[str]:
        """The first lines, which go past any number of # comments."""
        lines, plain = [], 0
        with self._open() as file, io.TextIOWrapper(file, "utf-8-sig", "replace") as text:
            for line in text:
                if "\0" in line:
                    raise InputError(
                        f"{self.path.name} is binary or UTF-16. Save it as plain UTF-8 text."
                    )
                lines.append(line.rstrip("\n"))
                plain += not line.startswith("#")
                if plain == _OPENING_LINES:
                    break
        return lines

    def chunks(
        self, skip: int, separator: str | None, width: int, columns: Mapping[str, int]
    ) -> Iterator[pl.DataFrame]:
        """Some columns as text, under new names and with each row's `line`, after `skip` lines."""
        line, previous = 1, b""
        for block in self._blocks():
            if line <= skip:
                *skipped, block = block.split(b"\n", skip - line + 1)
                line += len(skipped)
                if line <= skip:
                    continue
            if block and not block.endswith(b"\n"):
                self._check_last_line(previous, block, separator, width)
                block, self.ended = block + b"\n", not block.strip()
            if rows := block.count(b"\n"):
                frame = self._parse(block, rows, line, separator, width, columns)
                filled = pl.any_horizontal(pl.exclude("line").is_not_null())
                yield frame.with_row_index("line", line).filter(filled)
            line, previous = line + rows, block

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        if self.content is not None:
            yield io.BytesIO(self.content)
            return
        with opened(self.path) as file:
            yield file

    def _blocks(self) -> Iterator[bytes]:
        """Whole lines. A last line that has no end comes alone."""
        with self._open() as file:
            while block := file.read(_CHUNK_BYTES) + file.readline():
                if b"\r" in block:
                    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                end = block.rfind(b"\n") + 1
                yield from filter(None, (block[:end], block[end:]))

    def _check_last_line(
        self, before: bytes, line: bytes, separator: str | None, width: int
    ) -> None:
        """Editors often leave off the last line's end, so that alone does not show a cut."""
        *others, last = (
            split(text, separator)
            for text in (before[-100_000:] + line).decode(errors="replace").split("\n")
        )
        if not any(last):
            return
        lengths = [len(cells[-1]) for cells in others[1:] if len(cells) == width]
        if len(last) < width or (len(lengths) > 100 and len(last[-1]) < min(lengths)):
            raise cut_short(self.path, "it ends in the middle of a row")

    def _parse(
        self,
        block: bytes,
        rows: int,
        line: int,
        separator: str | None,
        width: int,
        columns: Mapping[str, int],
    ) -> pl.DataFrame:
        mark = separator or ("\t" if b"\t" in block else " ")
        aligned = not separator and (b" " if mark == "\t" else b"  ") in block
        if aligned or block.count(mark.encode()) != rows * (width - 1):
            block, mark = self._regular(block, line, separator, width), "\t"
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=mark,
                schema=dict.fromkeys(map(str, range(width)), pl.String),
                columns=sorted(set(columns.values())),
                null_values=MISSING,
                encoding="utf8-lossy",
            )
        except pl.exceptions.PolarsError:
            frame = None
        if frame is None or frame.height != rows:
            raise InputError(
                f"{self.path.name}: lines {line:,} to {line + rows - 1:,} do not split into rows "
                f"of {width} cells. Look for a stray quote."
            )
        frame = frame.select(pl.col(str(at)).alias(name) for name, at in columns.items())
        if mark != " " and b" " in block:
            bare = pl.all().str.strip_chars()
            frame = frame.select(pl.when(~bare.is_in(MISSING)).then(bare))
        return frame

    def _regular(self, block: bytes, first: int, separator: str | None, width: int) -> bytes:
        """The same lines, each with `width` cells between tabs."""
        lines = []
        for number, text in enumerate(block.decode(errors="replace").split("\n")[:-1], first):
            cells = [] if text.startswith("#") else split(text, separator)
            # Between spaces, a missing cell would move every later one into the wrong column.
            if any(cells[width:]) or (not separator and 0 < len(cells) < width):
                raise InputError(
                    f"{self.path.name}, line {number:,}: there are {len(cells)} cells, where "
                    f"{width} are expected. Look for an empty cell between spaces, row names with "
                    "no heading, or a file that was cut short."
                )
            lines.append("\t".join((cells + [""] * width)[:width]).replace('"', ""))
        return "\n".join([*lines, ""]).encode()
