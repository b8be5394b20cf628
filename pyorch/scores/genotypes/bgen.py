"""BGEN files. An allele is known by its letters, so it does not matter which is listed first."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pyorch.errors import InputError
from pyorch.scores.genotypes.source import (
    MISSING_CALL,
    RECORDS,
    Fill,
    Wanted,
    decoding,
    library,
    person_ids,
    read_rows,
    record_rows,
)
from pyorch.scores.variants import SITE, chromosome_number, chromosome_numbers


class Bgen:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.chromosomes: set[int] = set()
        listing = path.with_suffix(".sample")
        self.companions = [listing] if listing.is_file() else []
        with self._open() as reader:
            count, named = reader.header.nsamples, reader.header.has_sample_ids
            embedded = reader.samples if named else []
            last = reader[len(reader) - 1]
            if last.next_variant_offset != path.stat().st_size:
                raise ValueError("its size is not what its last variant or its .bgi index says")
        if self.companions:
            self.people = _read_people(listing, count, embedded)
        elif named:
            self.people = person_ids(path, embedded)
        else:
            raise InputError(f"{path} does not name its people. Put {listing.name} beside it.")

    def find(self, wanted: Wanted, spool: Path, tick: Callable[[], None]) -> pl.DataFrame:
        rows = []
        with self._open() as reader:
            listed = pl.DataFrame(
                {
                    "chromosome": chromosome_numbers(pl.Series(reader.chroms())),
                    "position": np.asarray(reader.positions(), np.int64),
                }
            )
            self.chromosomes = set(listed["chromosome"].unique())
            chosen = listed.select(SITE.is_in(wanted.sites.implode())).to_series()
            if wanted.ids.len():
                chosen |= pl.Series(reader.rsids()).is_in(wanted.ids.implode())
            for index in chosen.arg_true():
                tick()
                record = reader[index]
                if record.pos != listed["position"][index]:
                    raise ValueError("its .bgi index belongs to another file")
                place = chromosome_number(record.chrom), record.pos
                rows += record_rows(index, *place, record.rsid or record.varid, record.alleles)
        return pl.DataFrame(rows, RECORDS, orient="row")

    @contextmanager
    def reading(self) -> Iterator[Fill]:
        def fill(index: np.ndarray, allele: np.ndarray, out: np.ndarray) -> None:
            for row, (record, rank) in enumerate(zip(index, allele, strict=True)):
                out[row] = _dosages(reader[record], rank)
            out[np.isnan(out)] = MISSING_CALL

        with self._open() as reader:
            yield fill

    @contextmanager
    def _open(self) -> Iterator[Any]:
        bgen = library("bgen", self.path)
        with decoding(self.path), bgen.BgenReader(self.path.absolute()) as reader:
            yield reader


def _dosages(record: Any, rank: int) -> np.ndarray:
    """Copies of one allele. A single X chromosome counts twice, as it does in PLINK."""
    alleles, ploidy = len(record.alleles), record.ploidy
    if ploidy.max() > 2:
        raise ValueError(f"{record.rsid} is neither haploid nor diploid")
    if alleles == 2 and ploidy.min() == 2:
        return record.alt_dosage
    chances = record.probabilities
    haploid = np.where(ploidy == 1, 2 * chances[:, rank], np.nan)
    if ploidy.max() < 2:
        return haploid
    if record.is_phased:
        diploid = chances[:, rank] + chances[:, alleles + rank]
    else:
        pairs = np.array(np.tril_indices(alleles))  # the order that BGEN stores
        diploid = chances @ (pairs == rank).sum(axis=0)
    return np.where(ploidy == 2, diploid, haploid)


def _read_people(path: Path, count: int, embedded: list[str]) -> list[str]:
    lines = read_rows(path)
    rows = lines[2:]  # after the columns' names and types
    if len(rows) != count:
        raise InputError(
            f"{path.name} lists {len(rows):,} people, but its BGEN file has {count:,}."
        )
    if [name.upper() for name in lines[0][1:2]] == ["ID_2"]:
        people = person_ids(path, [row[1] for row in rows], [row[0] for row in rows])
    else:
        people = person_ids(path, [row[0] for row in rows])
    if people != embedded and set(people) == set(embedded):
        raise InputError(f"{path.name} lists its people in another order than its BGEN file does.")
    return people
