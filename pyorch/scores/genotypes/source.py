"""What the reader of each genotype format provides."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Protocol

import numpy as np
import polars as pl

from pyorch.errors import InputError, listed, needs_extra
from pyorch.tables.opening import cut_short

MISSING_CALL = -9.0

# A row for each allele but the first of a record. `allele` is the rank of `second` in the record,
# and `second` is the allele that is counted.
RECORDS = pl.Schema(
    {
        "index": pl.UInt32,
        "allele": pl.UInt8,
        "multiallelic": pl.Boolean,
        "chromosome": pl.Int8,
        "position": pl.Int64,
        "id": pl.String,
        "first": pl.String,
        "second": pl.String,
    }
)

# Given each row's `index` and `allele`, fills a variants-by-people array with dosages from 0 to 2.
Fill = Callable[[np.ndarray, np.ndarray, np.ndarray], None]


@dataclass(frozen=True)
class Wanted:
    sites: pl.Series
    ids: pl.Series


class Source(Protocol):
    path: Path
    companions: list[Path]  # the other files that it reads
    people: list[str]
    chromosomes: set[int]  # those that `find` saw

    def find(self, wanted: Wanted, spool: Path, tick: Callable[[], None]) -> pl.DataFrame:
        """The RECORDS at a wanted site or with a wanted id.

        It may keep what it has decoded in the file `spool`. It calls `tick` now and then.
        """

    def reading(self) -> AbstractContextManager[Fill]:
        """For the records of the last `find`."""


def record_rows(
    index: int, chromosome: int, position: int, name: str | None, alleles: Sequence[str]
) -> list[tuple[object, ...]]:
    first, *others = alleles
    return [
        (index, rank, len(others) > 1, chromosome, position, name, first, second)
        for rank, second in enumerate(others or [None], 1)
    ]


def person_ids(path: Path, own: list[str], families: list[str] | None = None) -> list[str]:
    """Each person's own id, or FAMILY_OWN for everyone if those repeat."""
    if families and len(set(own)) < len(own):
        own = [f"{family}_{person}" for family, person in zip(families, own, strict=True)]
    if not own:
        raise InputError(f"{path.name} lists no people.")
    if repeated := [person for person, count in Counter(own).items() if count > 1]:
        raise InputError(f"{path.name} lists {listed(repeated)} twice. Give each person one id.")
    return own


def read_rows(path: Path) -> list[list[str]]:
    """A small file of people, with the same number of cells on each line."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    lines = [line for line in lines if line.strip() and not line.startswith("##")]
    separator = "\t" if all("\t" in line for line in lines) else None
    rows = [line.strip().split(separator) for line in lines]
    if len({len(row) for row in rows}) > 1:
        rows = [line.split() for line in lines]
    if len({len(row) for row in rows}) > 1:
        raise cut_short(path, "its lines have different numbers of cells")
    return rows


def library(name: str, path: Path) -> ModuleType:
    needs_extra("genetics", f"Reading {path.name}", name)
    return import_module(name)


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn a library's complaint about a file, of whatever type, into a message."""
    try:
        yield
    except (InputError, MemoryError, OSError):
        raise
    except Exception as error:
        said = error.args[0] if error.args else error
        text = said.decode(errors="replace") if isinstance(said, bytes) else str(said)
        raise cut_short(path, " ".join(text.split()).rstrip(".")) from None
