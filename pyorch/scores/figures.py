"""The figures of a score's report, each drawn from a table in the run folder."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from pyorch.reporting.theme import GREY, PALE, colour, row_of_panels, short
from pyorch.scores.doubts import SIDES
from pyorch.scores.statistics import SKYLINE_BIN
from pyorch.scores.variants import X, chromosome_numbers

# In megabases: the longer of GRCh37 and GRCh38.
_LENGTHS = [250, 244, 199, 192, 182, 172, 160, 147, 142, 136, 136, 134]
_LENGTHS += [116, 108, 103, 91, 84, 81, 60, 65, 49, 52, 157]
_MOST_POINTS = 1500
_MOST_LABELS = 6


def manhattan(skyline: pl.DataFrame, regions: pl.DataFrame, p_lead: float) -> Figure:
    figure, (axes,) = row_of_panels(1, 3.1)
    chromosomes, own = (chromosome_numbers(t["chromosome"]).to_numpy() for t in (skyline, regions))
    lengths = np.array([0, *_LENGTHS]) * 1e6
    np.maximum.at(lengths, chromosomes, skyline["position"].to_numpy() + SKYLINE_BIN)
    ends = np.cumsum(lengths)
    x, y = ends[chromosomes - 1] + skyline["position"].to_numpy(), skyline["neg_log10_p"].to_numpy()
    for parity, shade in enumerate((PALE, "#a9b1bb")):
        half = chromosomes % 2 == parity
        stems = np.column_stack([0 * y[half], y[half], np.nan * y[half]]).ravel()
        axes.plot(np.repeat(x[half] + SKYLINE_BIN / 2, 3), stems, color=shade, lw=0.9)
    x, y = ends[own - 1] + regions["lead_position"].to_numpy(), regions["neg_log10_p"].to_numpy()
    hla, top = regions["hla"].to_numpy(), skyline["neg_log10_p"].to_numpy().max(initial=10)
    axes.plot(x[~hla], y[~hla], "o", color=colour(1), ms=5 if len(x) < 100 else 3, mew=0)
    axes.plot(x[hla], y[hla], "D", color=colour(2), mew=0)
    axes.axhline(-np.log10(p_lead), color=GREY, lw=0.7, ls="--")
    last = X if X in chromosomes else X - 1
    axes.set(xlim=(0, ends[last]), xlabel="Chromosome", ylabel="−log₁₀ p")
    axes.set_yscale("function", functions=(lambda v: np.sqrt(np.abs(v)), np.square))
    axes.set_ylim(0, 1.3 * top)
    steps = [0, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000]
    axes.set_yticks([step for step in steps if not step or top / 60 < step <= 1.3 * top])
    named = [n for n in range(1, last + 1) if n < 16 or n in (17, 19, 21, X)]
    axes.set_xticks(
        [ends[n] - lengths[n] / 2 for n in named], ["X" if n == X else str(n) for n in named]
    )
    spots, placed = np.column_stack([x / ends[last], np.sqrt(y / top)]), list[int]()
    for region in np.argsort(-y, kind="stable"):
        if all((np.abs(spots[region] - spots[other]) > (0.15, 0.08)).any() for other in placed):
            side = (
                "left"
                if spots[region, 0] < 0.06
                else "right"
                if spots[region, 0] > 0.94
                else "center"
            )
            name, at = regions["region"][int(region)], (x[region], y[region])
            axes.annotate(name, at, (0, 5), textcoords="offset points", ha=side, size=8)
            placed.append(region)
        if len(placed) == _MOST_LABELS:
            break
    return figure


def effects(weights: pl.DataFrame) -> Figure:
    figure, (axes,) = row_of_panels(1, 3.6, width=0.62)
    lead = weights.select(
        pl.col("neg_log10_p").rank("ordinal", descending=True).over("region") == 1
    )
    for is_lead, style in (
        (False, {"color": GREY, "ms": 3, "alpha": 0.6, "label": "Other variants"}),
        (True, {"color": colour(1), "ms": 5, "label": "A region's lead variant"}),
    ):
        own = weights.filter(lead.to_series() == is_lead)
        # Each effect is shown for the allele that raises the trait.
        turned = own.select(pl.col("beta").abs(), pl.col("weight") * pl.col("beta").sign())
        axes.plot(*_thinned(turned), "o", mew=0, **style)  # type: ignore[arg-type]
    axes.axline((0, 0), slope=1, color=GREY, lw=0.7, ls="--")
    axes.axhline(0, color=GREY, lw=0.7)
    axes.set_xlim(left=0)
    axes.set(xlabel="Marginal effect of the raising allele", ylabel="Joint weight")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return figure


def funnel(steps: pl.DataFrame) -> Figure:
    figure, (axes,) = row_of_panels(1, 0.3 * steps.height + 0.2, left=1.4, bottom=0.1, top=0.1)
    counts = steps["variants"].to_list()
    bars = axes.barh(
        steps["step"].str.to_uppercase().str.head(1) + steps["step"].str.slice(1),
        counts,
        color=PALE,
    )
    bars[-1].set_color(colour(1))
    axes.bar_label(bars, [f"{count:,}" for count in counts], padding=4)
    axes.set(xlim=(0, 1.12 * counts[0]), ylim=(len(counts) - 0.5, -0.5), xticks=[])
    axes.spines["bottom"].set_visible(False)
    return figure


def frequencies(table: pl.DataFrame, pairs: list[tuple[str, str]]) -> Figure:
    figure, panels = row_of_panels(len(pairs), 3.4, width=0.44 * len(pairs))
    for axes, pair in zip(panels, pairs, strict=True):
        for ambiguous, mark, label in ((False, "o", "Other variants"), (True, "^", "A/T or C/G")):
            points = table.filter(ambiguous=ambiguous).select((pl.col(*pair) * 100).round() / 100)
            shade = colour(1 + ambiguous)
            axes.plot(*_thinned(points.drop_nulls()), mark, color=shade, ms=3.5, mew=0, label=label)
        axes.plot([0, 1], [0, 1], color=GREY, lw=0.7, ls="--")
        axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        axes.set(xlabel=f"Frequency in {SIDES[pair[0]]}", ylabel=f"Frequency in {SIDES[pair[1]]}")
    panels[0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return figure


def distributions(table: pl.DataFrame) -> Figure:
    parts = table.partition_by("score", maintain_order=True)
    figure, panels = row_of_panels(
        len(parts), 2.3, width=min(0.5 * len(parts), 1), left=0.2, between=0.3
    )
    for number, (axes, bins) in enumerate(zip(panels, parts, strict=True)):
        _histogram(axes, bins, GREY if number else colour(1))
        axes.set(title=short(bins["score"][0]), xlabel="Score", yticks=[])
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.spines["left"].set_visible(False)
    return figure


def _histogram(axes: Axes, bins: pl.DataFrame, shade: str) -> None:
    heights = (bins["people"] / (bins["upper"] - bins["lower"])).to_numpy()
    edges = [bins["lower"][0], *bins["upper"]]
    outline = np.column_stack([np.repeat(edges, 2), [0, *np.repeat(heights, 2), 0]])
    axes.add_artist(PathPatch(Path(outline), facecolor=shade, lw=0))
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, 1.03 * heights.max()))


def _thinned(points: pl.DataFrame) -> np.ndarray:
    """The two columns, with one point kept of those that would be drawn on each other."""
    x, y = (pl.col(name) for name in points.columns)
    cells = 256
    while points.height > _MOST_POINTS:
        row, column = (
            ((v - v.min()) / (v.max() - v.min()) * cells).fill_nan(0).floor() for v in (x, y)
        )
        points = points.filter((row * (cells + 1) + column).is_first_distinct())
        cells = int(cells * 0.75)
    return points.to_numpy().T
