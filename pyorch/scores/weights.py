"""Solve each region against the panel, over the variants that all three inputs share."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from pyorch.errors import InputError
from pyorch.scores import ld
from pyorch.scores.genotypes import Genotypes
from pyorch.scores.regions import lacks_lead, with_regions
from pyorch.scores.spec import Spec
from pyorch.scores.variants import Ledger

DISCORDANT = "its effect disagrees with the panel's LD"
BROKEN = "its region lacks variants that carry much of the joint weights"
_MOST_LOST = 0.5  # of a score's SD, which leaves a correlation of at least 0.86
MOST_REGIONS = 5000
MOST_LD_CELLS = 100_000_000  # a region's variants times the panel's people
MOST_LD_RANK = 8000


def solve_regions(ledger: Ledger, panel: Genotypes, spec: Spec) -> None:
    """Give each kept variant a `region` and a `weight`, and columns that describe both.

    The variants carry the panel's record and sign under names that start with `panel_`.
    """
    weak = f"no variant in its region has p below {spec.p_lead:g}"
    ledger.kept = with_regions(ledger.kept, spec.gap)
    ledger.drop(lacks_lead(spec.p_lead), weak)
    ledger.end_step("in a region")
    sizes = _sizes(ledger, panel, spec)
    variants = ledger.kept
    sign, z = variants["panel_sign"].to_numpy(), _z(variants)
    beta, n = variants["beta"].to_numpy(writable=True), variants["n"].to_numpy()
    records = variants.select(file="panel_file", index="panel_index", allele="panel_allele")

    solutions, start = [], 0
    for dosages in _regions(panel, records, sizes):
        own = slice(start, start := start + len(dosages))
        if (unscaled := np.isnan(beta[own])).any():  # only z is given: the unit is the trait's SD
            beta[own][unscaled] = (z[own] / np.sqrt(n[own]) / dosages.std(axis=1))[unscaled]
        checked = None if spec.keep_discordant else z[own]
        solutions.append(ld.solve(dosages, sign[own] * beta[own], checked, spec.ld, spec.amount))

    def each(name: str) -> np.ndarray:
        values = [getattr(solution, name) for solution in solutions]
        return np.concatenate(values) if np.ndim(values[0]) else np.repeat(values, sizes)

    ledger.kept = variants.with_columns(
        beta=beta,
        weight=sign * each("weights"),
        **{name: each(name) for name in ("sd", "score_sd", "masked")},
    ).with_columns(share=(pl.col("weight") * pl.col("sd") / pl.col("score_sd")).abs().fill_nan(0))
    discordant = ~each("kept")
    if discordant.sum() >= max(0.3 * len(discordant), 10) or discordant.all():
        raise InputError(
            f"The effects of {discordant.sum():,} of {len(discordant):,} variants disagree with "
            f"the LD in {panel.name}. Most likely the effects are not all for the column taken as "
            "the effect allele, or have lost their signs. Or the panel is of another ancestry."
        )
    ledger.drop(pl.Series(discordant), DISCORDANT)
    ledger.drop(lacks_lead(spec.p_lead), weak)
    _check_any(ledger, spec)
    ledger.kept = _for_plink(ledger.kept.with_columns(offset=0.0)).with_columns(offset=0.0)


def keep_whole_regions(ledger: Ledger) -> None:
    """For final weights. Joint ones are wrong without members that carry much of their score.

    The SD of what is lost is at most the sum of the lost variants' `share` of the score's SD.
    They count as their mean, which is added to the `offset` that keeps the score on its scale.
    """
    lost = (
        ledger.dropped.drop_nulls("share")
        .group_by("region")
        .agg(lost=pl.sum("share"), mean=(2 * pl.col("beta") * pl.col("frequency")).sum())
    )
    kept = ledger.kept.join(lost, on="region", how="left").sort("line")
    ledger.kept = kept.with_columns(pl.col("offset") + pl.col("mean").fill_null(0), weight="beta")
    ledger.drop(pl.col("lost") > _MOST_LOST, BROKEN)
    if ledger.kept.is_empty():
        raise InputError(
            f"No region can be scored. Dropped: {ledger.summary()}. For this cohort, start again "
            "from --sumstats and --panel."
        )
    ledger.kept = _for_plink(ledger.kept)


def _for_plink(variants: pl.DataFrame) -> pl.DataFrame:
    """At a site with three alleles, plink2 agrees with us only on the count of the second.

    So the weight moves to that allele, and the `offset` makes up the difference.
    """
    if not variants["multiallelic"].any():
        return variants
    turn = pl.col("multiallelic") & (pl.col("sign") < 0)
    signed, shares = pl.col("weight", "beta", "sign"), pl.col("frequency", "given_frequency")
    return variants.with_columns(
        pl.when(turn).then(-signed).otherwise(signed),
        pl.when(turn).then(-shares + 1).otherwise(shares),
        effect_allele=pl.when(turn).then("other_allele").otherwise("effect_allele"),
        other_allele=pl.when(turn).then("effect_allele").otherwise("other_allele"),
        offset=pl.col("offset") + (2 * pl.col("weight") * turn).sum().over("region"),
    )


def _check_any(ledger: Ledger, spec: Spec) -> None:
    if ledger.kept.is_empty():
        raise InputError(
            f"No variant with p below {spec.p_lead:g} is left to lead a region. Dropped: "
            f"{ledger.summary()}. --p-lead sets that bar."
        )


def _sizes(ledger: Ledger, panel: Genotypes, spec: Spec) -> np.ndarray:
    _check_any(ledger, spec)
    runs = ledger.kept["region"].rle().struct.unnest()
    (size, name), people = runs.sort("len").row(-1), len(panel.people)
    if runs.height > MOST_REGIONS:
        raise InputError(
            f"There are {runs.height:,} regions, and the limit is {MOST_REGIONS:,}. Lower --p-lead "
            "or widen --gap."
        )
    if size * people > MOST_LD_CELLS or min(size, people) > MOST_LD_RANK:
        raise InputError(
            f"Region {name} has {size:,} variants, and the panel {people:,} people. The limits are "
            f"{MOST_LD_CELLS:,} for their product and {MOST_LD_RANK:,} for the smaller. Use a "
            "smaller panel, or lower --p-variant."
        )
    return runs["len"].to_numpy().astype(int)


def _z(variants: pl.DataFrame) -> np.ndarray:
    """From the p-value where there is no standard error. Its sign is then not needed."""
    z = variants["z"].to_numpy(writable=True)
    if (unknown := np.isnan(z)).any():
        from scipy.special import ndtri_exp

        log_p = -np.log(10) * variants["neg_log10_p"].to_numpy()[unknown]
        z[unknown] = -ndtri_exp(log_p - np.log(2))
    return z


def _regions(panel: Genotypes, records: pl.DataFrame, sizes: np.ndarray) -> Iterator[np.ndarray]:
    """Each region's dosages, in one pass over the panel."""
    blocks, rest = panel.blocks(records), np.empty((0, 0))
    for size in sizes:
        dosages, filled = np.empty((size, len(panel.people))), 0
        while filled < size:
            rest = rest if len(rest) else next(blocks).dosages
            taken = min(len(rest), size - filled)
            dosages[filled : filled + taken] = rest[:taken]
            filled, rest = filled + taken, rest[taken:]
        yield dosages
