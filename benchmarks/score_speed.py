"""Time `pyorch score` beside plink2, and measure its memory on large inputs.

Usage: score_speed.py [FOLDER], which keeps the simulated files between runs. It needs plink2 on
the PATH, linked to OpenBLAS: with the reference BLAS, plink2 is several times slower.
"""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pgenlib
import polars as pl
from process_tree import run_measured

import pyorch

REPEATS, SIZE = 7, 100  # variants in a region
PYORCH = [sys.executable, "-m", "pyorch", "score", "--quiet", "--overwrite"]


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
    write_genotypes("biobank", table.filter(associated), 100_000, 0.01)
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
    subprocess.run(
        ["plink2", "--silent", "--pfile", "cohort", "--make-bed", "--out", "cohort"], check=True
    )


def side_by_side(title: str, ours: dict[str, object], plink: list[str]) -> None:
    """Median times over interleaved runs. plink2 gets the better of one thread and all."""
    flags = [f"--{k.replace('_', '-')}" + ("" if v is True else f"={v}") for k, v in ours.items()]
    peer = ["plink2", "--silent", "--out", "plink", *plink]
    one = ["env", "OPENBLAS_NUM_THREADS=1", *peer, "--threads", "1"]

    def in_python() -> tuple[float, float]:
        cpu, wall = time.process_time(), time.perf_counter()
        pyorch.score(**ours, name="timed", overwrite=True, quiet=True)
        return time.process_time() - cpu, time.perf_counter() - wall

    def command(arguments: list[str]) -> tuple[float, float]:
        cpu, wall = sum(os.times()[2:4]), time.perf_counter()
        subprocess.run(arguments, check=True)
        return sum(os.times()[2:4]) - cpu, time.perf_counter() - wall

    ways = {
        "plink2": lambda: command(peer),
        "plink2, one thread": lambda: command(one),
        "command": lambda: command([*PYORCH, *flags, "--name=timed"]),
        "command, --no-report": lambda: command([*PYORCH, *flags, "--name=timed", "--no-report"]),
        "Python": in_python,
    }
    runs = [[way() for way in ways.values()] for _ in range(REPEATS)]
    cpu, wall = np.median(runs, axis=0).T
    print(f"\n{title}")
    for name, own, elapsed in zip(ways, cpu, wall, strict=True):
        print(f"| {name} | {own:.2f} | {elapsed:.2f} | {own / cpu[:2].min():.2f} |")
    theirs = (
        pl.read_csv("plink.sscore", separator="\t")
        .select("^.*_SUM$")
        .drop("NAMED_ALLELE_DOSAGE_SUM", strict=False)
    )
    scores = pyorch.load_run("timed").frame("scores").drop("id").to_numpy()
    difference = np.abs(scores[:, : theirs.width] - theirs.to_numpy()).max()
    print(f"Largest difference in a score: {difference:.1g}")


def main() -> None:
    library = subprocess.run(["plink2", "--version"], capture_output=True, text=True, check=True)
    print(library.stdout.strip(), "at", shutil.which("plink2"))
    if not Path("cohort.bed").exists():
        simulate()
    cases = [("cohort.pgen", "gwas.tsv"), ("cohort.bed", "gwas.tsv"), ("small.pgen", "small.tsv")]
    for genotypes, sumstats in cases:
        source = ["--pfile" if genotypes.endswith("pgen") else "--bfile", Path(genotypes).stem]
        panel = "panel" if sumstats == "gwas.tsv" else "small"
        ours = {"sumstats": sumstats, "panel": panel, "genotypes": genotypes}
        run = pyorch.score(**ours, name="timed", overwrite=True, quiet=True, report=False)
        pyorch.export(run, "regions.txt", overwrite=True)
        last = 3 + run.results["regions"]
        plink = [*source, "--score", "regions.txt", "header-read", "cols=scoresums"]
        title = "{genotypes}: {regions} regions, {variants:,} variants, {people:,} people"
        side_by_side(
            title.format(genotypes=genotypes, **run.results),
            ours,
            [*plink, "--score-col-nums", f"4-{last}"],
        )
        if panel == "panel":
            side_by_side(
                f"{genotypes}: one score of 200,000 variants",
                {"weights": "dense.tsv", "genotypes": genotypes, "same_strand": True},
                [*source, "--score", "dense.tsv", "1", "4", "6", "header", "cols=scoresums"],
            )
    print("\nCPU s, wall s, peak MB")
    for title, sumstats, genotypes in (
        ("10,000,000 rows", "large.tsv.gz", "cohort.pgen"),
        ("100,000 people", "gwas.tsv", "biobank.pgen"),
    ):
        flags = ["--sumstats", sumstats, "--panel", "panel", "--genotypes", genotypes]
        print("| {} | {:.1f} | {:.1f} | {:,.0f} |".format(title, *run_measured([*PYORCH, *flags])))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(sys.argv[1] if sys.argv[1:] else scratch)
        main()
