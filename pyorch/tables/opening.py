"""Open a file that may be compressed."""

import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from xopen import xopen

from pyorch.errors import InputError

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


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        if not path.is_fifo():  # which can be read only once
            check_bgzip(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if path.suffix.lower() != ".zip":
        # Opened without its name, a file is decompressed according to its content.
        with (
            _decompressing(path),
            io.BufferedReader(io.FileIO(os.open(path, os.O_RDONLY))) as raw,
            xopen(raw, "rb", threads=0) as file,
        ):
            yield file
        return
    with _decompressing(path), zipfile.ZipFile(path) as archive:
        members = [n for n in archive.namelist() if n[-1] != "/" and "__MACOSX" not in n]
        if len(members) != 1:
            raise InputError(f"{path.name} holds {len(members)} files. Unzip it first.")
        with archive.open(members[0]) as member:
            yield cast(BinaryIO, member)


@contextmanager
def _decompressing(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each decompressor has its own kinds
        raise cut_short(path, str(error).rstrip(".")) from None
