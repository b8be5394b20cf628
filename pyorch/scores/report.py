"""The report of `pyorch score`."""

import math
from functools import partial
from pathlib import Path

import polars as pl

from pyorch.errors import counted
from pyorch.options import FigureFormat
from pyorch.reporting.numbers import number
from pyorch.reporting.page import Grid, Plot, Section, warning_notice, write_page
from pyorch.reporting.privacy import SMALLEST_COUNT
from pyorch.runs.run import Run
from pyorch.scores import figures as draw
from pyorch.scores.genotypes import FEWEST_FOR_FREQUENCY

_REGIONS_SHOWN = 12
_METHODS = {
    "ridge": "with a ridge of size {:.3g}",
    "truncate": "without the components that hold the last {:.3g} of the panel's variance",
    "floor": "with the components whose eigenvalue is at least {:.3g} of the largest",
    "exact": "with the full pseudoinverse of the panel's correlations",
}


def write_report(run: Run, figures: FigureFormat = "svg") -> Path:
    regions, shapes = run.frame("regions"), run.frame("distributions")
    solved = "manhattan" in run.tables
    sections = [
        _regions(run, regions, solved, not shapes.is_empty()) if run.results["regions"] else None,
        _effects(run) if solved else None,
        _matching(run),
        _frequencies(run),
        _distributions(shapes),
    ]
    finding = _finding(run, regions, solved, not shapes.is_empty())
    return write_page(run, "Genotypic scores", finding, list(filter(None, sections)), figures)


def _finding(run: Run, regions: pl.DataFrame, solved: bool, described: bool) -> list[str]:
    results, settings = run.results, run.manifest["settings"]
    source = run.manifest["inputs"][0]["file"]
    people = (
        counted(results["people"], "person", "people")
        if results["people"] >= 5
        else "fewer than 5 people"
    )
    scores = (
        f"{counted(results['regions'], 'regional score')} and their total"
        if results["regions"]
        else "One score"
    )
    finding = [
        f"{scores}, from {counted(results['variants'], 'variant')} in {source}, for {people}."
    ]
    finding += [f"Do not use the total. {c.message}" for c in run.checks if c.status == "fail"]
    if regions.height > 1 and described:
        name, variance = regions.select("region", pl.col("sd") ** 2).sort("sd").row(-1)
        finding.append(
            f"The region that varies most is {name}, with "
            f"{variance / (regions['sd'] ** 2).sum():.1%} of the regions' summed variance."
        )
    if solved:
        method = _METHODS[settings["ld"]].format(settings["shrinkage"])
        finding.append(
            f"Each region's effects were adjusted for LD {method}. A score is on the scale of the "
            "effects, such as log odds, and a higher score means more of the trait."
        )
    else:
        finding.append("The weights were applied as they are, with no further adjustment for LD.")
    return [*finding, *warning_notice(run)]


def _regions(run: Run, regions: pl.DataFrame, solved: bool, described: bool) -> Section:
    settings = run.manifest["settings"]
    header = [
        "Region",
        *["Lead variant", "p", "SD of the lead alone", "SD in the panel"] * solved,
    ]
    header.insert(3 if solved else 1, "Variants")
    rows, large = [], (run.results["panel_people"] or 0) >= FEWEST_FOR_FREQUENCY
    for row in regions.sort(
        "neg_log10_p" if solved else "variants", descending=True, maintain_order=True
    ).iter_rows(named=True):
        cells = [f"{row['variants']:,}"]
        if solved:
            spreads = (number(row[key], 2) if large else "–" for key in ("lead_sd", "panel_sd"))
            cells = [row["lead"], _p(row["neg_log10_p"]), *cells, *spreads]
        rows.append([row["region"], *cells, *([number(row["sd"], 2)] if described else ())])
    grid = partial(Grid, header + ["SD in the cohort"] * described, labels=1 + solved)
    parts: list[Plot | Grid] = [grid(rows[:_REGIONS_SHOWN])]
    if rest := rows[_REGIONS_SHOWN:]:
        parts.append(grid(rest, folded=counted(len(rest), "more region")))
    if not solved:
        return Section("Regions", "These are the regions of the run that made the weights.", parts)
    caption = (
        "Bars show the least p in each 2 Mb, on a square-root scale. Dots are the regions' lead "
        "variants, and a diamond is the HLA region's. A bar above the dashed line with no dot on "
        "it is a signal that the score lacks."
    )
    figure = partial(draw.manhattan, run.frame("manhattan"), regions, settings["p_lead"])
    p_variant, p_lead = (_p(-math.log10(settings[key])) for key in ("p_variant", "p_lead"))
    return Section(
        "Regions",
        f"Variants with p below {p_variant} that all three inputs share form a region until a gap "
        f"of over {settings['gap'] / 1e6:g} Mb. It needs one with p below {p_lead}. A region is "
        "named for where it starts, and chr6:25–34 Mb is always one region, chr6_HLA. An SD well "
        "above the lead variant's means several signals.",
        [Plot("manhattan", caption, "manhattan.csv, regions.csv", figure), *parts],
    )


def _p(neg_log10: float) -> str:
    power = math.ceil(round(neg_log10, 2))
    return f"{max(10 ** (power - neg_log10), 1):.2g}e−{power}"


def _effects(run: Run) -> Section:
    weights = run.frame("weights", ["region", "weight", "beta", "neg_log10_p"])
    caption = "Each point is a variant. On the dashed line, LD has changed nothing."
    return Section(
        "Marginal and joint effects",
        "Variants in LD share one signal, so their joint weights lie well below their marginal "
        "effects, and some turn negative. Weights far above the dashed line, in opposite pairs, "
        "would mean that noise in the panel's LD is being amplified.",
        [Plot("effects", caption, "weights.csv", partial(draw.effects, weights))],
    )


def _matching(run: Run) -> Section:
    steps = run.frame("funnel")
    caption = f"The variants left after each step, of {counted(run.results['rows'], 'row')} read."
    parts: list[Plot | Grid] = [Plot("funnel", caption, "funnel.csv", partial(draw.funnel, steps))]
    reasons = run.frame("dropped", ["reason"])["reason"].value_counts()
    if reasons.height:
        ordered = reasons.sort("count", "reason", descending=True).rows()
        rows = [[reason[0].upper() + reason[1:], f"{count:,}"] for reason, count in ordered]
        parts.append(Grid(["Why a variant was dropped", "Variants"], rows))
    return Section(
        "Matching",
        "A variant is used if its place and alleles are in every input, in either order and on "
        "either strand. dropped.csv names each of the others.",
        parts,
    )


def _frequencies(run: Run) -> Section | None:
    if not (pairs := run.results["frequency_pairs"]):
        return None
    table = run.frame("frequencies", ["ambiguous", *{side for pair in pairs for side in pair}])
    for side, key in (("panel", "panel_people"), ("cohort", "people")):
        if side in table.columns:  # a lower frequency could be that of under five carriers
            least = SMALLEST_COUNT / run.results[key]
            table = table.with_columns(pl.col(side).clip(least, 1 - least))
    caption = (
        "The frequency of each effect allele, after matching and to the nearest 0.01. An allele "
        "with very few carriers is drawn as if it had five."
    )
    return Section(
        "Allele frequencies",
        "Points should hug the dashed line. A wide cloud means different ancestries, and points "
        "along the other diagonal mean exchanged alleles. A cohort of cases leaves the line where "
        "effects are large.",
        [Plot("frequencies", caption, "frequencies.csv", partial(draw.frequencies, table, pairs))],
    )


def _distributions(shapes: pl.DataFrame) -> Section | None:
    if shapes.is_empty():
        return None
    caption = (
        "Area is proportional to people. A bar with fewer than five is merged with its neighbour, "
        "and the end bars take in the tails."
    )
    return Section(
        "Distributions",
        "The total, and any regions that vary most. A region with one signal has three humps, for "
        "no, one and two copies. A total of many is close to normal.",
        [Plot("distributions", caption, "distributions.csv", partial(draw.distributions, shapes))],
    )
