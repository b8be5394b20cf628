"""Use allele frequencies to settle A/T and C/G variants, and to catch mislabelled alleles."""

import polars as pl

from pyorch.errors import InputError
from pyorch.scores.genotypes import FEWEST_FOR_FREQUENCY, Genotypes
from pyorch.scores.variants import Ledger

AMBIGUOUS = "A/T or C/G"
PANEL = "the panel"
WIDEST_GAP = 0.4  # cases differ from a panel by almost this much in the HLA region
WIDEST_AMBIGUOUS_GAP = 0.2
_NEARBY = 1_000_000  # base pairs

_GIVEN, _OWN = pl.col("frequency"), pl.col("own_frequency")
GAP = (_GIVEN - _OWN).abs()
NOISE = 2 / (2 * pl.col("calls")).sqrt()  # four standard errors of a frequency, at most


def settle(ledger: Ledger, genotypes: Genotypes, reference: str, final: bool, joint: bool) -> None:
    """Turn or drop each `ambiguous` variant, and drop others whose frequency cannot be theirs."""
    ambiguous, role = pl.col("ambiguous"), genotypes.role
    # Saved weights hold the panel's frequencies, so a contradiction is the cohort's fault.
    checked = reference == PANEL or (final and joint)
    reliable = _check_labels(ledger.kept.filter(~ambiguous), genotypes, reference, checked)
    far = GAP.round(6) > WIDEST_GAP + NOISE
    if joint:
        ledger.drop(~ambiguous & far, f"a very different frequency in the {role}")
    ledger.drop(
        ambiguous & _GIVEN.is_null(), f"{AMBIGUOUS}, with no frequency to settle its strand"
    )
    if not ledger.kept["ambiguous"].any():
        return

    turn = ambiguous & ((_GIVEN > 0.5) != (_OWN > 0.5)).fill_null(False)
    ledger.kept = ledger.kept.with_columns(
        sign=pl.when(turn).then(-pl.col("sign")).otherwise("sign"),
        own_frequency=pl.when(turn).then(1 - _OWN).otherwise(_OWN),
        flipped=pl.col("flipped") | turn,
    )
    # The strand is wrong only if the frequency has truly moved this far, across a half.
    crossing = (_GIVEN + _OWN - 1).abs()
    # Ancestry, or a cohort of cases, moves the neighbours' frequencies too.
    seen = pl.when(~ambiguous & ~far).then(GAP)
    drift = pl.max_horizontal(seen.max().over(pl.col("site") // _NEARBY), 3 * seen.median(), 0)
    # Saved weights passed the wider margin once, and should not be lost to sampling error.
    margin = 0.05 if final and joint else 0.1
    safe = (
        (pl.min_horizontal((_GIVEN - 0.5).abs(), (_OWN - 0.5).abs()).round(6) >= margin)
        & (crossing.round(6) > pl.max_horizontal(NOISE, 1.5 * drift).round(6))
        & (GAP.round(6) <= WIDEST_AMBIGUOUS_GAP + NOISE)
    )
    ledger.drop(
        ambiguous & ~(safe & reliable).fill_null(False),
        f"{AMBIGUOUS}, and its frequency does not settle its strand in the {role}",
    )


def _check_labels(plain: pl.DataFrame, genotypes: Genotypes, reference: str, checked: bool) -> bool:
    """Stop if many alleles are common on one side and rare on the other.

    Returns whether so few are that frequencies can be trusted to settle a strand.
    """
    crossed = (_GIVEN > 0.5) != (_OWN > 0.5)
    clear = plain.filter(
        ((_GIVEN - 0.5).abs() > 0.1) & ((_OWN - 0.5).abs() > pl.max_horizontal(0.1, NOISE))
    )
    opposite, count = clear.filter(crossed).height, clear.height
    # Cases can cross a half all over one locus, and the drift of its neighbours allows for that.
    loci = clear.filter(crossed).select((pl.col("site") // _NEARBY).n_unique()).item()
    minor = not checked and bool((plain["frequency"] <= 0.5).all())
    exchanged = opposite >= max(3, (0.03 if minor else 0.3) * count)
    if len(genotypes.people) < FEWEST_FOR_FREQUENCY and not exchanged:
        # A few people say little at any one locus, but seldom carry mostly rare alleles at many.
        leaning = ((_OWN - 0.5) * (_GIVEN - 0.5).sign()).mean().alias("leaning")
        rare = plain.filter((_GIVEN - 0.5).abs() > 0.2)
        leanings = rare.group_by(pl.col("site") // _NEARBY).agg(leaning)["leaning"].drop_nulls()
        if exchanged := (leanings < 0).sum() >= max(5, 0.5 * leanings.len()):
            opposite, count, minor = rare.filter(crossed).height, rare.height, False
    if not exchanged:
        return loci < 3 or opposite < 0.005 * count
    if checked:
        cause = (
            "The cohort's two alleles were probably exchanged when its file was converted, as "
            "when a BGEN file is imported with the wrong one of ref-first and ref-last."
        )
    elif minor and opposite < 0.8 * count:
        cause = (
            "The frequency column is probably the minor allele's. Leave it out by adding "
            "frequency= to --columns."
        )
    else:
        cause = (
            "The effect allele is probably the other column, which would reverse every score: "
            "name both with --columns. If only the frequency is the other allele's, add "
            "frequency= there."
        )
    raise InputError(
        f"For {opposite:,} of {count:,} variants, the allele that is the commoner in "
        f"{reference} is the rarer in {genotypes.name}. {cause}"
    )
