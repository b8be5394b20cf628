"""The pass, warn and fail lines of a score. Anything worse has already stopped the run."""

import math
from itertools import pairwise

import polars as pl

from pyorch.errors import counted, listed
from pyorch.reporting.privacy import shown_counts
from pyorch.runs.run import Check, doubt
from pyorch.scores.genotypes import FEWEST_FOR_FREQUENCY, Genotypes
from pyorch.scores.regions import lacks_lead, with_regions
from pyorch.scores.spec import Spec
from pyorch.scores.statistics import Statistics
from pyorch.scores.strand import AMBIGUOUS
from pyorch.scores.sums import LEAST_CALLED
from pyorch.scores.variants import CHROMOSOME_NAME, PLACE, Ledger
from pyorch.scores.weights import BROKEN, DISCORDANT

SIDES = {"given": "the statistics", "panel": "the panel", "cohort": "the cohort"}
_SMALL_PANEL = 200
_FAR = 0.15  # in frequency
_INFLATED = 3  # times the lead variant's SD
_WIDER = 2  # times the SD in the panel

Tables = dict[str, pl.DataFrame]


def checks(
    statistics: Statistics,
    ledger: Ledger,
    tables: Tables,
    panel: Genotypes | None,
    cohort: Genotypes,
    spec: Spec,
) -> list[Check]:
    reasons, layout = tables["dropped"]["reason"], statistics.layout
    effect = next(r for r in ("weight", "beta", "odds_ratio", "z") if r in layout.columns)
    read = (
        f"{counted(statistics.rows, 'row')}, {layout.name}. The effect allele is "
        f'"{layout.heading("effect_allele")}", and the effect is "{layout.heading(effect)}"'
        f"{', logged' * (effect == 'odds_ratio')}."
    )
    notes = list(statistics.notes)
    if layout.name == "mapped" and not ledger.kept["given_frequency"].count():
        top = ledger.kept.sort("neg_log10_p" if panel else pl.col("beta").abs()).row(-1, named=True)
        verb = "raises" if top["beta"] > 0 else "lowers"
        notes.append(
            "With no frequencies, nothing confirms the effect allele. Check that allele "
            f"{top['effect_allele']} of {top['variant']} {verb} the trait."
        )
    found = [
        doubt("Format", bool(notes), " ".join([read, *notes])),
        _matching(ledger, [each for each in (panel, cohort) if each]),
        _strand(ledger.kept, reasons, spec, layout.final),
        _frequencies(tables["frequencies"], frequency_pairs(tables["frequencies"], panel, cohort)),
    ]
    if panel:
        found += [
            _signals(ledger, spec),
            _ld(ledger.kept, reasons, len(panel.people), spec),
            _spread(tables["regions"], len(cohort.people)),
        ]
    elif ledger.kept["share"].is_not_null().any():
        found.append(_whole_regions(ledger))
    return [check for check in (*found, _calls(tables["scores"])) if check]


def _matching(ledger: Ledger, sets: list[Genotypes]) -> Check:
    selected, shared = ledger.steps["selected"], ledger.steps["in the cohort"]
    where = " and the ".join(each.role for each in sets)
    share = f"{shared:,} of {counted(selected, 'variant')} ({shared / selected:.0%})"
    message = f"{share} can be used in the {where}."
    doubtful = shared < (0.5 if len(sets) > 1 else 0.95) * selected
    wanted = ledger.selected.select("chromosome").filter(pl.col("chromosome") > 0).unique()
    for each in sets:
        absent = wanted.filter(~pl.col("chromosome").is_in(each.chromosomes)).sort("chromosome")
        if names := absent.select(CHROMOSOME_NAME).to_series().to_list():
            message += (
                f" The {each.role} lacks chromosome{'s' * (len(names) > 1)} {listed(names, 23)}."
            )
            doubtful |= names != ["X"]
        wanted = wanted.filter(pl.col("chromosome").is_in(each.chromosomes))
    return doubt("Matching", doubtful, message + " dropped.csv has the rest." * (shared < selected))


def _strand(used: pl.DataFrame, reasons: pl.Series, spec: Spec, final: bool) -> Check:
    if spec.same_strand:
        return doubt("Strand", False, "All files were taken to be on one strand, as you stated.")
    flipped = used.select(pl.any_horizontal(pl.col("^.*flipped$")).sum()).item()
    settled, lost = used["ambiguous"].sum(), reasons.str.starts_with(AMBIGUOUS).sum()
    message = (
        f"{counted(flipped, 'variant was', 'variants were')} on the other strand in some file. Of "
        f"the {AMBIGUOUS} variants, frequency settled {settled:,}, and {lost:,} "
        f"{'was' if lost == 1 else 'were'} dropped."
    )
    if lost and not flipped:
        message += " If you know that all files are on one strand, --same-strand keeps them."
    return doubt("Strand", final and bool(lost), message)


def frequency_pairs(
    table: pl.DataFrame, panel: Genotypes | None, cohort: Genotypes
) -> list[tuple[str, str]]:
    """The columns of frequencies.csv that can be compared. A few people's would describe them."""
    few = [g.role for g in (panel, cohort) if g and len(g.people) < FEWEST_FOR_FREQUENCY]
    sides = [side for side in SIDES if side in table.columns and table[side].count()]
    return list(pairwise(side for side in sides if side not in few))


def _frequencies(table: pl.DataFrame, pairs: list[tuple[str, str]]) -> Check | None:
    parts, doubtful = [], False
    for first, second in pairs:
        gaps = (table[first] - table[second]).abs().drop_nulls()
        far = int((gaps > _FAR).sum())
        doubtful |= far > 0.1 * gaps.len()
        parts.append(f"{far:,} of {gaps.len():,} between {SIDES[first]} and {SIDES[second]}")
    message = f"Allele frequencies differ by over {_FAR} for {', and for '.join(parts)}."
    if doubtful:
        message += " The ancestries may differ, and then so does LD."
    return doubt("Frequencies", doubtful, message) if parts else None


def _signals(ledger: Ledger, spec: Spec) -> Check:
    """Compare the regions with those that the statistics alone would give."""
    placed = ledger.selected.filter(pl.col("chromosome") > 0)
    loci = with_regions(placed, spec.gap).filter(~lacks_lead(spec.p_lead))
    if loci.is_empty():
        return _unplaced_signals(ledger, spec)
    used = pl.col("line").is_in(ledger.kept["line"].implode())
    loci = (
        loci.group_by("region", maintain_order=True)
        .agg(
            best=pl.max("neg_log10_p"),
            place=PLACE.get(pl.col("neg_log10_p").arg_max()),
            best_used=pl.col("neg_log10_p").filter(used).max(),
        )
        .sort("best", descending=True, maintain_order=True)
    )
    lost = loci.filter(pl.col("best_used").is_null())
    weakened = loci.filter(pl.col("best_used") < 0.5 * pl.col("best"))
    scored = loci.height - lost.height
    message = f"Associated loci in the statistics that have a score: {scored:,} of {loci.height:,}."
    if lost.height:
        message += f" Missing, strongest first: {listed(lost['place'].to_list(), 4)}."
    if weakened.height:
        message += f" Only much weaker variants remain at {listed(weakened['place'].to_list(), 4)}."
    # In the tail, -log10 p is about proportional to the variance that a variant explains.
    captured = loci["best_used"].sum() / loci["best"].sum()  # type: ignore[operator]
    return doubt("Signals", captured < 0.9, message)


def _unplaced_signals(ledger: Ledger, spec: Spec) -> Check:
    """Without positions, a variant that is not found may be a locus of its own."""
    lost = ledger.dropped.filter(pl.col("neg_log10_p") > -math.log10(spec.p_lead))
    names = lost.sort("neg_log10_p", descending=True)["source_id"].to_list()
    message = f"Every variant with p below {spec.p_lead:g} is in a score."
    if names:
        message = (
            f"These have p below {spec.p_lead:g} and are in no score, strongest first: "
            f"{listed(names)}. The file has no positions to show whether a region covers them."
        )
    return doubt("Signals", bool(names), message)


def _ld(used: pl.DataFrame, reasons: pl.Series, panel_people: int, spec: Spec) -> Check:
    discordant = int((reasons == DISCORDANT).sum())
    message = "Every effect agrees with the panel's LD."
    if spec.keep_discordant:
        message = "The effects were not checked against the panel's LD."
    elif discordant:
        message = (
            f"{counted(discordant, 'variant was', 'variants were')} dropped for an effect that "
            "disagrees with the panel's LD. Many would point to mislabelled alleles, or to a panel "
            "of another ancestry."
        )
    if masked := used.filter("masked")["variant"].to_list():
        message = message * bool(discordant) + (
            f" These were kept, but oppose their weak LD with others: {listed(masked)}. Either two "
            "signals mask each other, or a sign is wrong."
        )
    if small := panel_people < _SMALL_PANEL:
        message += f" A panel of fewer than {_SMALL_PANEL} people estimates LD poorly."
    return doubt("LD", spec.keep_discordant or bool(discordant or masked) or small, message.strip())


def _spread(regions: pl.DataFrame, people: int) -> Check:
    inflated = pl.col("panel_sd") > _INFLATED * pl.col("lead_sd")
    wider = (pl.col("sd") > _WIDER * pl.col("panel_sd")) & (people >= FEWEST_FOR_FREQUENCY)
    names = regions.filter(inflated | wider)["region"].to_list()
    limits = f"{_INFLATED} times that of its lead variant, or {_WIDER} times its own in the panel"
    message = f"No region's score has an SD over {limits}."
    if names:
        message = (
            f"In {listed(names)}, the score's SD is over {limits}. Noise in the LD may dominate "
            "there: use --ld ridge, more --shrinkage, or a panel more like the cohort."
        )
    return doubt("Spread", bool(names), message)


def _whole_regions(ledger: Ledger) -> Check:
    wanted, kept = ledger.selected["region"].unique(maintain_order=True), ledger.kept["region"]
    if lost := wanted.filter(~wanted.is_in(kept.implode())).to_list():
        return Check(
            "Joint weights",
            "fail",
            f"{listed(lost)} cannot be scored ({BROKEN}), so the total is not the original's. For "
            "this cohort, start again from --sumstats and --panel.",
        )
    absent = ledger.selected.height - ledger.kept.height
    message = "Every variant is here, so the scores are on the original scale."
    if absent:
        message = (
            f"{counted(absent, 'absent variant')} counted as the panel's mean. Each region's score "
            "still correlates at least 0.86 with the whole one, if LD is as in the panel."
        )
    return doubt("Joint weights", bool(absent), message)


def _calls(scores: pl.DataFrame) -> Check:
    blank = scores["total"].null_count()
    message = "Everyone has scores. A missing call counts as the mean."
    if blank:
        message = (
            f"People with calls for under {LEAST_CALLED:.0%} of the variants have no scores: "
            f"{shown_counts([blank])[0]}. people.csv has each person's call rate."
        )
    return doubt("Calls", bool(blank), message)
