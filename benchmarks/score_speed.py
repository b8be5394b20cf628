"""Time `score` at three sizes, and beside plink2.

plink2 must be linked to OpenBLAS: with the reference BLAS it is several times slower.
"""

import gzip
from pathlib import Path

import numpy as np
import pgenlib
import polars as pl
from measure import Cost, Row, Rows, call, command, peer_row, run_measured, size_row

import pyorch

REPEATS, SIZE = 3, 100  # variants in a region
QUIET = {"name": "timed", "overwrite": True, "quiet": True}


def variants(count: int) -> pl.DataFrame:
    """Blocks of 100 variants, 1.2 Mb apart. One in six is A/T, and none is near a half."""
    rng, number = np.random.default_rng(0), np.arange(count)
    block, per_chromosome = number // SIZE, -(-count // SIZE // 22)
    frequency = np.repeat(rng.uniform(0.1, 0.3, count // SIZE), SIZE)
    return pl.DataFrame(
        {
            "#CHROM": 1 + block // per_chromosome,
            "POS": 35_000_000 + 1_200_000 * (block % per_chromosome) + 500 * (number % SIZE),
            "ID": [f"rs{n + 1}" for n in number],
            "REF": "A",
            "ALT": rng.choice(list("CCGGGT"), count),
            "frequency": frequency,
        }
    )


def write_genotypes(prefix: str, table: pl.DataFrame, people: int, missing: float) -> None:
    """Each allele copies the one before it with probability 0.98, so LD decays along a block."""
    rng, alleles = np.random.default_rng(people), np.zeros((2, people), np.int8)
    with pgenlib.PgenWriter(f"{prefix}.pgen".encode(), people, table.height) as writer:
        for number, frequency in enumerate(table["frequency"]):
            renewed = 2 * people if number % SIZE == 0 else int(0.04 * people)
            where = rng.choice(2 * people, renewed, replace=False)
            alleles.ravel()[where] = rng.random(renewed) < frequency
            calls = alleles[0] + alleles[1]
            calls[rng.integers(people, size=int(missing * people))] = -9
            writer.append_biallelic(calls)
    table.drop("frequency").write_csv(f"{prefix}.pvar", separator="\t")
    Path(f"{prefix}.psam").write_text("#IID\n" + "".join(f"p{n}\n" for n in range(people)))


def summary_statistics(table: pl.DataFrame, associated: np.ndarray) -> pl.DataFrame:
    from scipy.stats import norm

    rng, number = np.random.default_rng(1), np.arange(table.height)
    z = np.where(associated, 16 * 0.98 ** np.abs(number % SIZE - 50), 0)
    z += np.where(associated, 0.2, 0.8) * rng.normal(size=len(z))
    return table.select(
        chromosome="#CHROM",
        base_pair_location="POS",
        effect_allele="ALT",
        other_allele="REF",
        beta=(0.005 * z).round(6),
        standard_error=0.005,
        effect_allele_frequency=pl.col("frequency").round(4),
        p_value=pl.Series(2 * norm.sf(np.abs(z))).round_sig_figs(3),
        rsid="ID",
    )


def simulate() -> None:
    table = variants(200_000)
    associated = np.arange(table.height) // SIZE % 5 == 0
    write_genotypes("cohort", table, 6000, 0.01)
    write_genotypes("panel", table, 500, 0)
    write_genotypes("biobank", table.filter(associated), 60_000, 0.01)
    small = table.head(2000)
    write_genotypes("small", small, 500, 0.01)
    stats = summary_statistics(table, associated)
    stats.write_csv("gwas.tsv", separator="\t")
    stats.head(2000).write_csv("small.tsv", separator="\t")
    with gzip.open("large.tsv.gz", "wb", compresslevel=1) as file:
        stats.write_csv(file, separator="\t")
        rest = summary_statistics(table, np.zeros(table.height, bool))
        for step in range(1, 50):
            shifted = rest.with_columns(
                pl.col("base_pair_location") + step, rsid=pl.col("rsid") + f"{step:03}"
            )
            shifted.write_csv(file, separator="\t", include_header=False)
    dense = table.select(
        rsID="ID",
        chr_name="#CHROM",
        chr_position="POS",
        effect_allele="ALT",
        other_allele="REF",
        effect_weight=np.random.default_rng(2).normal(0, 0.01, table.height).round(7),
    )
    dense.write_csv("dense.tsv", separator="\t")


def ours(options: dict[str, object], more: str = "") -> Cost:
    flags = [
        f"--{k.replace('_', '-')}" + ("" if v is True else f"={v}")
        for k, v in (options | QUIET).items()
    ]
    return command(f"score {' '.join(flags)} {more}")


def side_by_side(job: str, options: dict[str, object], plink: str) -> tuple[str, Row]:
    """Medians of interleaved runs. Neither side writes a report."""
    peer = f"plink2 --silent --out plink --threads 1 --pfile cohort --score {plink}".split()
    runs = [
        (
            run_measured(peer).cpu,
            call(pyorch.score, **options, **QUIET, report=False),
            *ours(options, "--no-report"),
        )
        for _ in range(REPEATS)
    ]
    theirs, python, *cost = np.median(runs, axis=0).tolist()
    sums = (
        pl.read_csv("plink.sscore", separator="\t")
        .select("^.*_SUM$")
        .drop("NAMED_ALLELE_DOSAGE_SUM", strict=False)
    )
    scores = pyorch.load_run("timed").frame("scores").drop("id").to_numpy()
    np.testing.assert_allclose(scores[:, : sums.width], sums.to_numpy(), rtol=1e-4, atol=1e-4)
    return peer_row(job, "plink2", theirs, Cost(*cost), python)


def measure() -> Rows:
    simulate()
    rows: Rows = []
    pyorch.score("small.tsv", "small", "small.pgen", **QUIET)  # which imports
    for size, sumstats, panel, genotypes in (
        ("500 people, 4 regions", "small.tsv", "small", "small.pgen"),
        ("60,000 people, 400 regions", "gwas.tsv", "panel", "biobank.pgen"),
        ("6,000, and 10 million gzipped statistics", "large.tsv.gz", "panel", "cohort.pgen"),
        ("6,000 people, 400 regions", "gwas.tsv", "panel", "cohort.pgen"),
    ):
        usual = {"sumstats": sumstats, "panel": panel, "genotypes": genotypes}
        rows.append(size_row("score", size, ours(usual), call(pyorch.score, **usual, **QUIET)))
    rows.insert(1, rows.pop())
    pyorch.export("timed", "regions.txt")
    last = 3 + pyorch.load_run("timed").results["regions"]
    regions = f"regions.txt header-read cols=scoresums --score-col-nums 4-{last}"
    dense = {"weights": "dense.tsv", "genotypes": "cohort.pgen", "same_strand": True}
    return [
        *rows,
        side_by_side("`score`, 400 regions of 100 variants", usual, regions),
        side_by_side(
            "`score`, 200,000 given weights", dense, "dense.tsv 1 4 6 header cols=scoresums"
        ),
    ]
