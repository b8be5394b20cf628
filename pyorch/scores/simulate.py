"""Simulated genotypes, a panel and summary statistics for type 1 and type 2 diabetes.

The loci lie where well-known ones do in GRCh37. Their variants, LD and effects are invented.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import log_ndtr, ndtri

# Chromosome, position in Mb, and the effect of each causal variant in log odds for one SD.
_LOCI = {
    "t1d": [
        (1, 114.3, [0.28]),
        (2, 204.7, [0.14]),
        (6, 32.6, [0.55, 0.4, -0.3]),
        (10, 6.1, [-0.17, 0.12]),
        (11, 2.2, [0.33]),
        (12, 111.9, [0.17]),
        (18, 12.8, [0.13]),
    ],
    "t2d": [
        (3, 12.4, [-0.05]),
        (3, 185.5, [0.07]),
        (6, 20.7, [0.09]),
        (8, 118.2, [-0.07]),
        (9, 22.1, [0.09, 0.06]),
        (10, 114.7, [0.19, 0.05]),
        (11, 17.4, [0.05]),
        (16, 53.8, [0.08]),
    ],
}
_GWAS_INFORMATION = {"t1d": 5000, "t2d": 40_000}  # 1 / variance of an effect for one SD
_VARIANTS, _PANEL, _POPULATION, _UNASSOCIATED = 40, 500, 4000, 150
_PAIRS = ["AG", "GA", "CT", "TC", "AC", "TG", "AT", "CG"]
_OTHER_STRAND = str.maketrans("ACGT", "TGCA")


def simulate_genetics(people: Sequence[str]) -> dict[str, bytes]:
    """The content of each file, by name."""
    rng, files = np.random.default_rng(0), {}
    tables, cohorts, panels = [], [], []
    for trait, loci in _LOCI.items():
        table, calls = zip(*(_locus(rng, *locus, len(people)) for locus in loci), strict=True)
        variants = pl.concat(table)
        population, panel, cohort = np.split(np.vstack(calls), np.cumsum([_POPULATION, _PANEL]), 1)
        cohorts.append(cohort)
        files[f"{trait}_gwas.tsv"] = _statistics(
            rng, variants, population, _GWAS_INFORMATION[trait]
        )
        tables.append(variants)
        panels.append(panel)

    variants = pl.concat(tables).with_row_index().sort("chromosome", "position")
    panel, cohort = np.vstack(panels)[variants["index"]], np.vstack(cohorts)[variants["index"]]
    files |= _plink("panel", [f"reference{n + 1}" for n in range(_PANEL)], variants, panel)
    # The cohort's array misses some variants and some calls, and reads some from the other strand.
    cohort[rng.random(cohort.shape) < 0.003] = -1
    typed, flipped = rng.random((2, variants.height)) < [[0.95], [0.05]]
    variants = variants.with_columns(
        pl.Series(
            [
                a.translate(_OTHER_STRAND) if f else a
                for a, f in zip(variants[name], flipped, strict=True)
            ]
        ).alias(name)
        for name in ("ref", "alt")
    )
    return files | _plink("genotypes", people, variants.filter(typed), cohort[typed])


def _locus(
    rng: np.random.Generator, chromosome: int, megabase: float, effects: list[float], people: int
) -> tuple[pl.DataFrame, np.ndarray]:
    """An allele is a threshold on a hidden value that drifts along each chromosome."""
    hidden = rng.normal(size=(_VARIANTS, 2, _POPULATION + _PANEL + people))
    for row, kept in enumerate(rng.uniform(0.93, 1, _VARIANTS - 1), 1):
        hidden[row] = kept * hidden[row - 1] + np.sqrt(1 - kept**2) * hidden[row]
    frequency = np.clip(rng.uniform(0.15, 0.45) + rng.normal(0, 0.05, _VARIANTS), 0.05, 0.95)
    causal = np.zeros(_VARIANTS)
    causal[np.linspace(0, _VARIANTS, 2 * len(effects) + 1).astype(int)[1::2]] = effects
    pairs = rng.choice(_PAIRS, _VARIANTS)
    table = {
        "chromosome": chromosome,
        "position": round(megabase * 1e6) + np.cumsum(rng.integers(200, 4000, _VARIANTS)),
        "ref": [pair[0] for pair in pairs],
        "alt": [pair[1] for pair in pairs],
        "effect": causal,
    }
    calls = (hidden < ndtri(frequency)[:, None, None]).sum(axis=1, dtype=np.int8)
    return pl.DataFrame(table), calls


def _statistics(
    rng: np.random.Generator, variants: pl.DataFrame, population: np.ndarray, information: float
) -> bytes:
    """Marginal effects in the GWAS-SSF format, among unassociated variants on every chromosome."""
    sd = population.std(axis=1)
    unit = (population - population.mean(axis=1, keepdims=True)) / sd[:, None] / _POPULATION**0.5
    trait = variants["effect"].to_numpy() @ unit * information**0.5 + rng.normal(size=_POPULATION)
    chromosomes = np.repeat(np.arange(1, 23), _UNASSOCIATED)
    lengths = 250e6 * np.exp(-0.076 * (chromosomes - 1))
    unassociated = {
        "chromosome": chromosomes,
        "position": rng.integers(1, lengths),
        "ref": "A",
        "alt": "G",
        "z": rng.normal(size=len(chromosomes)),
        "sd": 0.6,
        "frequency": 0.24,
    }
    associated = variants.with_columns(z=unit @ trait, sd=sd, frequency=population.mean(axis=1) / 2)
    rows = pl.concat([associated, pl.DataFrame(unassociated)], how="diagonal_relaxed")
    error = 1 / information**0.5 / pl.col("sd")
    table = rows.select(
        "chromosome",
        base_pair_location="position",
        effect_allele="alt",
        other_allele="ref",
        beta=(pl.col("z") * error).round(5),
        standard_error=error.round(5),
        effect_allele_frequency=pl.col("frequency").round(4),
        neg_log_10_p_value=(
            -log_ndtr(-np.abs(rows["z"].to_numpy())) / np.log(10) - np.log10(2)
        ).round(3),
    )
    return table.sort("chromosome", "base_pair_location").write_csv(separator="\t").encode()


def _plink(
    prefix: str, people: Sequence[str], variants: pl.DataFrame, calls: np.ndarray
) -> dict[str, bytes]:
    codes = np.array([3, 2, 0, 1], np.uint8)[calls]  # no, one and two copies of ALT, then missing
    fours = np.pad(codes, ((0, 0), (0, -len(people) % 4))).reshape(len(codes), -1, 4)
    name = pl.format("sim{}_{}", "chromosome", "position").alias("name")
    bim = variants.select("chromosome", name, pl.lit(0), "position", "alt", "ref")
    return {
        f"{prefix}.bed": b"\x6c\x1b\x01" + (fours @ np.array([1, 4, 16, 64], np.uint8)).tobytes(),
        f"{prefix}.bim": bim.write_csv(separator="\t", include_header=False).encode(),
        f"{prefix}.fam": "".join(f"0 {person} 0 0 0 -9\n" for person in people).encode(),
    }
