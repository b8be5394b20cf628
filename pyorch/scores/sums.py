"""Apply weights to a cohort, in one pass."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pyorch.errors import InputError
from pyorch.scores.genotypes import Genotypes

MOST_CELLS = 1_000_000_000  # people times regions
LEAST_CALLED = 0.5  # below this share of variants, a person's scores would be mostly averages
_FEWEST_TO_JUDGE = 10  # variants


@dataclass(frozen=True)
class Sums:
    regions: list[str]
    scores: np.ndarray  # regions by people; NaN for those who were called too seldom
    called: np.ndarray  # each person's share of the variants
    frequency: np.ndarray  # of each variant's effect allele
    calls: np.ndarray  # for each variant


def weighted_sums(cohort: Genotypes, variants: pl.DataFrame) -> Sums:
    """Each region's sum of `weight` times the copies of the effect allele."""
    regions, people = variants["region"].unique(maintain_order=True).to_list(), len(cohort.people)
    if len(regions) * people > MOST_CELLS:
        raise InputError(
            f"{people:,} people by {len(regions):,} regions is over the limit of {MOST_CELLS:,} "
            "scores. Score the people in batches, with --weights for all but the first."
        )
    counted, given = pl.col("sign") > 0, 2 * pl.col("frequency")
    records = variants.select(
        "file",
        "index",
        "allele",
        group=pl.col("region").cast(pl.Enum(regions)).to_physical(),
        weight=pl.col("weight") * pl.col("sign"),
        base=pl.when(counted).then(0).otherwise(2 * pl.col("weight"))
        + pl.col("offset") * pl.col("region").is_first_distinct(),
        expected=pl.when(counted).then(given).otherwise(2 - given),
    )

    def work(
        part: pl.DataFrame,
    ) -> tuple[dict[int, np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
        part = part.sort("group", "index")
        rows, group, weight = (part[name].to_numpy() for name in ("row", "group", "weight"))
        bases = np.bincount(group, part["base"].to_numpy())
        sums = {int(number): np.full(people, bases[number]) for number in np.unique(group)}
        seen, uncalled = np.empty((2, len(rows))), np.zeros(people, np.int64)
        for block in cohort.blocks(part):
            groups, weights = group[block.rows], weight[block.rows]
            for number in range(groups[0], int(groups[-1]) + 1):
                start, end = np.searchsorted(groups, [number, number + 1])
                if end > start:
                    sums[number] += weights[start:end] @ block.dosages[start:end]
            seen[0, block.rows], seen[1, block.rows] = block.means, block.calls
            if len(block.uncalled):
                np.add.at(uncalled, block.uncalled, 1)
        return sums, rows, seen, uncalled

    scores, uncalled = np.zeros((len(regions), people)), np.zeros(people, np.int64)
    means, calls = np.empty((2, records.height))
    for sums, rows, seen, missed in cohort.by_file(work, records):
        means[rows], calls[rows] = seen
        uncalled += missed
        while sums:
            number, values = sums.popitem()
            scores[number] += values
    called = 1 - uncalled / records.height
    if records.height >= _FEWEST_TO_JUDGE:
        scores[:, called < LEAST_CALLED] = np.nan
    frequency = np.where(variants["sign"].to_numpy() > 0, means / 2, 1 - means / 2)
    return Sums(regions, scores, called, np.where(calls > 0, frequency, np.nan), calls)
