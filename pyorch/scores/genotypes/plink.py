"""PLINK's bed and pgen files."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pgenlib
import polars as pl

from pyorch.errors import InputError
from pyorch.scores.genotypes.source import RECORDS, Fill, Wanted, decoding, person_ids, read_rows
from pyorch.scores.variants import SITE, chromosome_numbers
from pyorch.tables.opening import cut_short
from pyorch.tables.stream import Stream

_HEADINGS = {"chromosome": "#CHROM", "position": "POS", "id": "ID", "first": "REF", "second": "ALT"}


class Plink:
    def __init__(self, path: Path) -> None:
        self.path = path
        bed = path.suffix.lower() == ".bed"
        self._variants = _beside(path, [".bim"] if bed else [".pvar", ".pvar.zst", ".bim"])
        self._people = _beside(path, [".fam"] if bed else [".psam", ".fam"])
        self.companions = [self._variants, self._people]
        self.people = _read_people(self._people)
        self.chromosomes: set[int] = set()
        self._shape: dict[str, Any] = {}

    def find(self, wanted: Wanted, spool: Path, tick: Callable[[], None]) -> pl.DataFrame:
        parts, alternatives, total = [], [], 0
        chosen = SITE.is_in(wanted.sites.implode())
        if wanted.ids.len():
            chosen |= pl.col("id").is_in(wanted.ids.implode())
        for text in self._chunks():
            tick()
            records = text.with_row_index("index", total).with_columns(
                chromosome_numbers(text["chromosome"]),
                pl.col("position").cast(pl.Float64, strict=False).cast(pl.Int64, strict=False),
            )
            commas = text["second"].str.count_matches(",", literal=True).fill_null(0)
            alternatives.append(commas.cast(pl.UInt8).to_numpy() + 1)
            self.chromosomes |= set(records["chromosome"].unique().drop_nulls())
            parts.append(records.with_columns(multiallelic=commas > 0).filter(chosen))
            total += text.height
        if not total:
            raise InputError(f"{self._variants.name} lists no variants.")
        self._shape = {"raw_sample_ct": len(self.people), "variant_ct": total}
        if (counts := np.concatenate(alternatives)).max() > 1:
            offsets = np.pad(np.cumsum(counts.astype(np.uintp) + 1), (1, 0))
            self._shape["allele_idx_offsets"] = offsets
        self._check_whole(total)

        found = pl.concat(parts).with_columns(allele=1)
        if found["multiallelic"].any():
            each = pl.col("second").fill_null(".").str.split(",")
            found = found.with_columns(second=each, allele=pl.int_ranges(1, each.list.len() + 1))
            found = found.explode("second", "allele")
        return found.select(RECORDS.names()).cast(RECORDS)

    @contextmanager
    def reading(self) -> Iterator[Fill]:
        def fill(index: np.ndarray, allele: np.ndarray, out: np.ndarray) -> None:
            reader.read_dosages_list(index, out)
            if "allele_idx_offsets" in self._shape:
                for row in np.flatnonzero(allele > 1):
                    reader.read_dosages(index[row], out[row], allele[row])

        name = os.fsencode(self.path)
        with decoding(self.path), pgenlib.PgenReader(name, **self._shape) as reader:
            yield fill

    def _chunks(self) -> Iterator[pl.DataFrame]:
        stream = Stream(self._variants)
        lines = stream.opening()
        skip = next((n for n, line in enumerate(lines) if line.strip() and line[:2] != "##"), 0)
        cells = lines[skip].split() if lines else []
        if cells[:1] == ["#CHROM"] and set(cells) >= set(_HEADINGS.values()):
            columns = {role: cells.index(heading) for role, heading in _HEADINGS.items()}
            separator = "\t" if "\t" in lines[skip] else None
            return stream.chunks(skip + 1, separator, len(cells), columns)
        if len(cells) not in (5, 6):
            raise InputError(f"{self._variants.name} is not a PLINK list of variants.")
        width = len(cells)  # the genetic distance is optional
        columns = {"chromosome": 0, "id": 1, "position": width - 3, "second": width - 2}
        return stream.chunks(skip, None, width, columns | {"first": width - 1})

    def _check_whole(self, total: int) -> None:
        last = np.array([total - 1], np.uint32)
        try:
            with self.reading() as fill:
                fill(last, np.ones(1), np.empty((1, len(self.people))))
        except InputError:
            raise cut_short(
                self.path,
                f"it does not hold the {total:,} variants of {self._variants.name} for the "
                f"{len(self.people):,} people of {self._people.name}, so one of the three is wrong",
            ) from None


def _beside(path: Path, endings: list[str]) -> Path:
    for ending in endings:
        if (found := path.with_suffix(ending)).is_file():
            return found
    raise InputError(f"{path} needs {path.with_suffix(endings[0]).name} beside it.")


def _read_people(path: Path) -> list[str]:
    rows = read_rows(path)
    header = ["FID", "IID"]
    if rows and rows[0][0] in ("#FID", "#IID"):
        header = [name.lstrip("#") for name in rows.pop(0)]
    if "IID" not in header or any(len(row) < len(header) for row in rows):
        raise InputError(f"{path.name} is not a PLINK list of people.")
    own = header.index("IID")
    return person_ids(path, [row[own] for row in rows], [row[0] for row in rows] if own else None)
