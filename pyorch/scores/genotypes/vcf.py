"""VCF and BCF files.

They are slow to decode and hard to seek in, so the wanted records are decoded once, into a pgen
file in the run's private scratch folder.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pgenlib
import polars as pl

from pyorch.errors import InputError
from pyorch.scores.genotypes.plink import read_pgen
from pyorch.scores.genotypes.source import (
    MISSING_CALL,
    RECORDS,
    Fill,
    Wanted,
    decoding,
    library,
    person_ids,
    record_rows,
)
from pyorch.scores.variants import X, chromosome_number
from pyorch.tables.stream import check_bgzip

_NEAR = 20_000  # base pairs: an index cannot seek more finely than this
_ROWS_A_SITE = 16  # on average, at most


class Vcf:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.companions: list[Path] = []
        self.chromosomes: set[int] = set()
        check_bgzip(path)
        with self._open() as reader:
            self.people = person_ids(path, list(reader.samples))

    def find(self, wanted: Wanted, spool: Path, tick: Callable[[], None]) -> pl.DataFrame:
        sites, ids, rows = set(wanted.sites), set(wanted.ids), list[tuple[object, ...]]()
        self._spool = spool
        limit = _ROWS_A_SITE * (len(sites) + len(ids)) + 1000
        writer = pgenlib.PgenWriter(
            os.fsencode(self._spool), len(self.people), variant_ct_limit=limit, dosage_present=True
        )
        with self._open() as reader, writer:
            writer.append_dosages(np.zeros(len(self.people)))  # a pgen file cannot be empty
            for chromosome, record in self._records(reader, wanted):
                tick()
                if chromosome * 2**32 + record.POS not in sites and record.ID not in ids:
                    continue
                alleles = [record.REF, *record.ALT]
                for _, *row in record_rows(0, chromosome, record.POS, record.ID, alleles):
                    rows.append((len(rows) + 1, *row))
                if len(rows) >= limit:
                    raise InputError(f"{self.path.name} repeats its sites too often to be matched.")
                writer.append_dosages_batch(self._dosages(record, chromosome))
        return pl.DataFrame(rows, RECORDS, orient="row")

    @contextmanager
    def reading(self) -> Iterator[Fill]:
        with read_pgen(self._spool) as fill:
            yield fill

    @contextmanager
    def _open(self) -> Iterator[Any]:
        cyvcf2 = library("cyvcf2", self.path)
        cyvcf2.cyvcf2.set_htslib_log_level(0)
        try:
            reader = cyvcf2.VCF(self.path.absolute(), lazy=True)
        except Exception:
            raise InputError(f"{self.path.name} has no readable VCF or BCF header.") from None
        with decoding(self.path), closing(reader):
            yield reader

    def _records(self, reader: Any, wanted: Wanted) -> Iterator[tuple[int, Any]]:
        """Through an index, only those near a wanted site."""
        indexes = [Path(f"{self.path}{ending}") for ending in (".csi", ".tbi")]
        # An index that is older than its file may point anywhere.
        made = self.path.stat().st_mtime
        if wanted.ids.len() or not any(i.is_file() and i.stat().st_mtime >= made for i in indexes):
            numbers: dict[str, int] = {}
            for record in reader:
                if record.CHROM not in numbers:
                    numbers[record.CHROM] = chromosome_number(record.CHROM)
                    self.chromosomes.add(numbers[record.CHROM])
                yield numbers[record.CHROM], record
            return
        sites = wanted.sites.unique().sort().to_numpy()
        for name in reader.seqnames:
            chromosome = chromosome_number(name)
            positions = sites[sites >> 32 == chromosome] % 2**32
            if not len(positions) or next(reader(name), None) is None:
                continue
            self.chromosomes.add(chromosome)
            for near in np.split(positions, np.flatnonzero(np.diff(positions) > _NEAR) + 1):
                for record in reader(f"{name}:{near[0]}-{near[-1]}"):
                    if near[0] <= record.POS:  # not a deletion that began before
                        yield chromosome, record

    def _dosages(self, record: Any, chromosome: int) -> np.ndarray:
        """A row for each ALT allele: DS where it is given, and otherwise the count in GT.

        A single X chromosome counts twice, as it does in PLINK.
        """
        ranks = np.arange(1, max(len(record.ALT), 1) + 1)[:, None]
        dosages = np.full((len(ranks), len(self.people)), np.nan)
        fields, place = record.FORMAT, f"{self.path.name}, {record.CHROM}:{record.POS}"
        if "GT" not in fields and "DS" not in fields:
            raise InputError(f"{place} has neither genotypes (GT) nor dosages (DS).")
        stated = record.format("DS") if "DS" in fields and record.ALT else None
        if stated is not None:
            if stated.dtype.kind != "f" or stated.shape[1] != len(ranks):
                raise InputError(f"{place}: DS must be a declared Float, one for each ALT allele.")
            dosages[:] = stated.T
        if "GT" in fields and (chromosome == X or np.isnan(dosages).any()):
            calls = record.genotype.array()[:, :-1].T
            if len(calls) > 2:
                raise InputError(f"{place} is neither haploid nor diploid.")
            haploid = (calls[-1] == -2) | (len(calls) == 1)
            one, two = calls[0], np.where(haploid, calls[0], calls[-1])
            counts = np.where((one < 0) | (two < 0), np.nan, 1.0 * (one == ranks) + (two == ranks))
            single = haploid & (one >= 0)
            if not (dosages[:, single] > 1).any():
                dosages[:, single] *= 2
            dosages = np.where(np.isnan(dosages), counts, dosages)
        if ((dosages < -0.01) | (dosages > 2.01)).any():
            raise InputError(f"{place} has a dosage outside 0 to 2.")
        return np.nan_to_num(dosages.clip(0, 2), nan=MISSING_CALL)
