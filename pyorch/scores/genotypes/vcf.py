"""VCF and BCF files.

They are slow to decode and hard to seek in, so the wanted records are decoded once, into a
file in the run's private scratch folder.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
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
    record_rows,
)
from pyorch.scores.variants import X, chromosome_number
from pyorch.tables.opening import check_bgzip

_NEAR = 20_000  # base pairs: an index cannot seek more finely than this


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
        self._spool, self._ends = spool, [0]
        with spool.open("wb") as file, self._open() as reader:
            for chromosome, record in self._records(reader, wanted):
                tick()
                if chromosome * 2**32 + record.POS not in sites and record.ID not in ids:
                    continue
                alleles = [record.REF, *record.ALT]
                described = record_rows(0, chromosome, record.POS, record.ID, alleles)
                for row, dosages in zip(described, self._dosages(record, chromosome), strict=True):
                    rows.append((len(rows), *row[1:]))
                    self._ends.append(self._ends[-1] + file.write(_packed(dosages)))
        return pl.DataFrame(rows, RECORDS, orient="row")

    @contextmanager
    def reading(self) -> Iterator[Fill]:
        def fill(index: np.ndarray, allele: np.ndarray, out: np.ndarray) -> None:
            for row, number in enumerate(index.tolist()):
                start = file.seek(self._ends[number])
                packed = zlib.decompress(file.read(self._ends[number + 1] - start))
                kind = np.int8 if len(packed) == len(self.people) else np.float32
                out[row] = np.frombuffer(packed, kind)

        with self._spool.open("rb") as file:
            yield fill

    @contextmanager
    def _open(self) -> Iterator[Any]:
        cyvcf2 = library("cyvcf2", self.path)
        cyvcf2.cyvcf2.set_htslib_log_level(0)
        try:
            reader = cyvcf2.VCF(self.path.absolute())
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
            # htslib marks a missing value with a signalling NaN, which would raise a warning.
            dosages[:] = np.where(np.isnan(stated), np.float32("nan"), stated).T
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


def _packed(dosages: np.ndarray) -> bytes:
    calls = dosages.astype(np.int8)
    return zlib.compress(
        (calls if (calls == dosages).all() else dosages.astype(np.float32)).data, 1
    )
