"""Read delimited text that is too large to hold, plain or compressed, a chunk at a time."""

import csv
import io
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl
from xopen import xopen

from pyorch.errors import InputError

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
_BGZIP_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def cut_short(path: Path, sign: str) -> InputError:
    return InputError(f"{path.name} is truncated or damaged: {sign}. Download or copy it again.")


def check_bgzip(path: Path) -> None:
    """A bgzip file that is cut between two blocks is valid gzip, and only lacks its end marker."""
    with path.open("rb") as file:
        start = file.read(16)
        if start[:4] == _BGZIP_END[:4] and start[12:14] == b"BC":
            file.seek(max(path.stat().st_size - len(_BGZIP_END), 0))
            if file.read() != _BGZIP_END:
                raise cut_short(path, "it lacks bgzip's end marker")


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
        try:
            check_bgzip(self.path)
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None
        if self.path.suffix.lower() != ".zip":
            # Opened without its name, a file is decompressed according to its content.
            with (
                self._decompressing(),
                io.BufferedReader(io.FileIO(os.open(self.path, os.O_RDONLY))) as raw,
                xopen(raw, "rb", threads=0) as file,
            ):
                yield file
            return
        with self._decompressing(), zipfile.ZipFile(self.path) as archive:
            members = [n for n in archive.namelist() if n[-1] != "/" and "__MACOSX" not in n]
            if len(members) != 1:
                raise InputError(f"{self.path.name} holds {len(members)} files. Unzip it first.")
            with archive.open(members[0]) as member:
                yield cast(BinaryIO, member)

    @contextmanager
    def _decompressing(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # each decompressor has its own kinds
            raise cut_short(self.path, str(error).rstrip(".")) from None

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
