"""Genotypes in any format, in one file or many, read in blocks and only where they are needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from pyorch.errors import InputError
from pyorch.parallel import Workers
from pyorch.scores.genotypes.bgen import Bgen
from pyorch.scores.genotypes.paths import Paths, ending, genotype_files
from pyorch.scores.genotypes.plink import Plink
from pyorch.scores.genotypes.source import MISSING_CALL, Source, Wanted
from pyorch.scores.genotypes.vcf import Vcf
from pyorch.scores.variants import SITE

Result = TypeVar("Result")

FEWEST_FOR_FREQUENCY = 50  # people
_BLOCK_CELLS = 2**19  # small enough to stay in the processor's cache


@dataclass(frozen=True)
class Block:
    """The next block overwrites `dosages`."""

    rows: slice
    dosages: np.ndarray  # variants by people, with the mean in place of a missing call
    means: np.ndarray
    calls: np.ndarray
    uncalled: np.ndarray  # the person of each missing call


class Genotypes:
    """`role` is what messages call them: "panel" or "cohort"."""

    def __init__(self, given: Paths, role: str, workers: Workers) -> None:
        self.role, self._workers = role, workers
        self.sources = [_open(path.absolute()) for path in genotype_files(given)]
        first = self.sources[0]
        self.people = first.people
        self._ones = np.ones(len(self.people))
        self._orders = [_order(first, source) for source in self.sources]
        more = len(self.sources) - 1
        self.name = first.path.name + (f" and {more} more" if more else "")

    @property
    def paths(self) -> list[Path]:
        return [path for source in self.sources for path in (source.path, *source.companions)]

    @property
    def chromosomes(self) -> set[int]:
        return set().union(*(source.chromosomes for source in self.sources))

    def find(self, wanted: Wanted, scratch: Path) -> pl.DataFrame:
        """The wanted records, each with its `file` and `site`. Unknown text is null."""

        def search(file: int) -> tuple[Source, pl.DataFrame]:
            source, spool = self.sources[file], scratch / f"{self.role}_{file}.spool"
            found = source.find(wanted, spool, self._workers.check_running)
            return source, found.with_columns(file=pl.lit(file, pl.UInt16))

        # A source learns where its records are, so one that was searched elsewhere comes back.
        each = self._workers.map(self._workers.anywhere(search), range(len(self.sources)))
        self.sources = [source for source, _ in each]
        found = pl.concat([found for _, found in each], rechunk=True)
        alleles, name = pl.col("first", "second"), pl.col("id")
        return found.filter(pl.col("chromosome") > 0).with_columns(
            SITE,
            pl.when(~alleles.is_in(["0", ".", ""])).then(alleles.str.to_uppercase()),
            pl.when(~name.is_in([".", ""])).then(name),
        )

    def blocks(self, records: pl.DataFrame) -> Iterator[Block]:
        """Counts of each record's `second` allele.

        With too few calls for a mean, a missing call takes the record's `expected` count, if any.
        """
        people = len(self.people)
        expected = records.get_column("expected", default=None)
        given = np.full(records.height, np.nan) if expected is None else expected.to_numpy()
        known = ~np.isnan(given)
        for rows, dosages in self._read(records):
            gaps, starts = np.flatnonzero(dosages < 0), np.arange(len(dosages) + 1) * people
            bounds = np.searchsorted(gaps, starts)
            missing = bounds[1:] - bounds[:-1]
            means, calls = self._means(dosages, missing)
            if len(gaps):
                fill = np.where((calls < FEWEST_FOR_FREQUENCY) & known[rows], given[rows], means)
                dosages.ravel()[gaps] = fill.repeat(missing)
                gaps -= starts[:-1].repeat(missing)
            yield Block(rows, dosages, means, calls, gaps)

    def by_file(
        self, work: Callable[[pl.DataFrame], Result], records: pl.DataFrame
    ) -> list[Result]:
        """Work on each file's records, in parallel. They gain their `row` in `records`."""
        parts = records.with_row_index("row").partition_by("file", maintain_order=True)
        return self._workers.map(self._workers.anywhere(work), parts)

    def survey(self, records: pl.DataFrame) -> pl.DataFrame:
        """Each record's `mean` count and number of `calls`, and for a panel whether it `varies`."""

        def work(part: pl.DataFrame) -> np.ndarray:
            found = np.ones((4, part.height))
            rows, means, calls, varies = found
            rows[:] = part["row"].to_numpy()
            for own, dosages in self._read(part):
                missing = np.bitwise_count(np.packbits(dosages < 0, axis=1)).sum(axis=1, dtype=int)
                means[own], calls[own] = self._means(dosages, missing)
                if self.role == "panel":
                    varies[own] = dosages.max(axis=1) > means[own] + 1e-9
            return found

        parts = self.by_file(work, records.select("file", "index", "allele"))
        found = np.hstack([np.empty((4, 0)), *parts])
        _, means, calls, varies = found[:, found[0].argsort()]
        return pl.DataFrame({"mean": means, "calls": calls, "varies": varies > 0})

    def _read(self, records: pl.DataFrame) -> Iterator[tuple[slice, np.ndarray]]:
        files, indexes, alleles = (
            records[name].to_numpy(writable=True) for name in ("file", "index", "allele")
        )
        size = max(min(_BLOCK_CELLS // len(self.people), records.height), 4)
        buffer = np.empty((size, len(self.people)))
        changes = [0, *np.flatnonzero(np.diff(files)) + 1, records.height] if len(files) else []
        for begin, end in pairwise(changes):
            with self.sources[files[begin]].reading() as fill:
                for start in range(begin, end, size):
                    self._workers.check_running()
                    rows = slice(start, min(start + size, end))
                    dosages = buffer[: rows.stop - start]
                    fill(indexes[rows], alleles[rows], dosages)
                    if (order := self._orders[files[begin]]) is not None:
                        dosages[:] = dosages[:, order]
                    yield rows, dosages

    def _means(self, dosages: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        calls = len(self.people) - missing
        return (dosages @ self._ones - MISSING_CALL * missing) / np.maximum(calls, 1), calls


def _open(path: Path) -> Source:
    readers: dict[str, Callable[[Path], Source]] = {".bed": Plink, ".pgen": Plink, ".bgen": Bgen}
    try:
        return readers.get(ending(path), Vcf)(path)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def _order(first: Source, other: Source) -> np.ndarray | None:
    """Where `other` has each of the people of `first`, if not in the same places."""
    if other.people == first.people:
        return None
    if differing := set(other.people) ^ set(first.people):
        raise InputError(
            f"{first.path.name} and {other.path.name} must hold the same people, but "
            f"{len(differing):,} are in only one of them. Score each batch of people apart."
        )
    place = {person: number for number, person in enumerate(other.people)}
    return np.array([place[person] for person in first.people])
