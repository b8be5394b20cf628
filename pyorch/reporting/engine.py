"""Figures and sections that any Stan run has: the starts, and convergence."""

from functools import partial

import h5netcdf
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from pyorch.errors import series
from pyorch.reporting.numbers import fixed, with_error
from pyorch.reporting.page import Grid, Plot, Section
from pyorch.reporting.theme import GREY, INK, PALE, WIDTH, colour, panels
from pyorch.runs.run import Run
from pyorch.stan.diagnostics import LEAST_ESS, MOST_R_HAT
from pyorch.stan.evidence import MOST_GAP
from pyorch.stan.sampling import IMPORTANCE

_MOST_MODES = 10  # listed in the report
_PANELS = [
    ("correlation", "Correlation of posterior means", "Blues"),
    ("same_class", "Share in the same class", "Greens"),
    ("distance", "Distance, in posterior SDs", "Greens_r"),
]


def reported_modes(run: Run) -> list[tuple[int, float, str]]:
    """The number, the weight and the tables' prefix of each mode that has its own tables."""
    modes = run.table("modes")
    if "weight" not in modes:
        return [(1, np.nan, "")]
    reported = modes[modes["reported"]].itertuples()
    return [(m.mode, m.weight, f"mode_{m.mode}/" * (m.mode > 1)) for m in reported]


def starts_section(run: Run) -> Section:
    starts, modes, pairs = run.table("starts"), run.table("modes"), run.table("agreement")
    shown = modes.head(_MOST_MODES)
    columns = {
        "Mode": shown["mode"].map(str),
        "Starts": shown["starts"].map(str),
        "ELBO": list(map(partial(with_error, decimals=2), shown["elbo"], shown["elbo_se"])),
    }
    if "weight" in modes:
        columns["Log evidence"] = [
            with_error(mode.log_evidence, mode.log_evidence_se, 2) + " ‡" * (not mode.reliable)
            for mode in shown.itertuples()
        ]
        columns["By"] = shown["evidence_method"] + " sampling"
        columns["Weight"] = [f"{w:.1%}" if w >= 0.001 else "under 0.1%" for w in shown["weight"]]
    caption = (
        "The starts, ordered by mode. Left: correlations between their posterior means, {}in "
        "posterior SDs. Middle: their ELBOs, with two standard errors. Right: {}."
    )
    if "same_class" in pairs:
        against_best = pairs[pairs["start"] == modes["best_start"][0]].set_index("other")
        columns["Same class as best"] = against_best["same_class"][shown["best_start"]].map(
            "{:.0%}".format
        )
        caption = caption.format(
            "taken as differences between classes ",
            "the share of people whom two starts put in the same class",
        )
    else:
        caption = caption.format("", "the root mean square of the differences between those means")
    parts: list[str | Plot | Grid] = [
        Plot("starts", caption, "agreement.csv, starts.csv", lambda: heat_map(starts, pairs)),
        Grid(list(columns), list(zip(*columns.values(), strict=True))),
    ]
    if "weight" in modes and not shown["reliable"].all():
        parts.append(
            "‡ Rough, and usually too low. Modes with no hope of 1% of the mass get no HMC."
        )
    if "weight" in modes and (merged := modes["mode"][modes["optima"] > 1].tolist()):
        parts.append(
            f"Mode {series(list(map(str, merged)))}: the chains move between several optima, "
            "which count once."
        )
    if "moved_from" in starts and (moves := int(starts["moved_from"].notna().sum())):
        parts.append(
            f"{moves} of the starts began at an earlier mode, with two of its classes merged and "
            "another split."
        )
    if len(modes) > _MOST_MODES:
        parts.append(f"modes.csv lists all {len(modes)} modes.")
    if failed := int(starts["mode"].isna().sum()):
        parts.append(f"Failed starts: {failed}. starts.csv gives the reason for each.")
    return Section(
        "Starts and modes",
        "Each start climbs to a mode from a different place, and starts that reach the same mode "
        "form a block. The ELBO is a lower bound on a mode's log evidence, and a mode that is 5 "
        "units behind has about 1% of the best one's weight. Standard errors are in brackets. Look "
        "for a large block at the top left.",
        parts,
    )


def heat_map(starts: pd.DataFrame, pairs: pd.DataFrame) -> Figure:
    ordered = starts.set_index("start").loc[pairs["start"].unique()]
    count, modes = len(ordered), ordered["mode"].to_numpy(dtype=int)
    edges = np.r_[0, np.flatnonzero(np.diff(modes)) + 1, count]
    labelled = np.diff(edges) >= count / 25
    centres, names = ((edges[1:] + edges[:-1]) / 2)[labelled], modes[edges[:-1]][labelled]

    figure = Figure(figsize=(WIDTH, 4.1), layout="constrained")
    left, middle, right = figure.subplots(1, 3, sharey=True, width_ratios=[1, 0.55, 1])
    for axes, (column, title, colours) in zip(
        (left, right), (panel for panel in _PANELS if panel[0] in pairs), strict=True
    ):
        values = pairs[column].to_numpy(dtype=float).reshape(count, count)
        image = draw_matrix(axes, values, edges, colours, distances=column == "distance")
        axes.set(title=title, aspect="auto", xlabel="Starts, by mode")
        axes.set_xticks(centres, names)
        figure.colorbar(image, ax=axes, location="bottom", shrink=0.8, pad=0.02)
    left.set_yticks(centres, [f"Mode {name}" for name in names])

    behind = ordered["elbo"] - ordered["elbo"].max()
    for best, shade in ((True, colour(1)), (False, GREY)):
        own = (modes == 1) == best
        errors = 2 * ordered["elbo_se"][own]
        middle.errorbar(behind[own], np.flatnonzero(own) + 0.5, xerr=errors, fmt="o", ms=3, c=shade)
    middle.hlines(edges[1:-1], 0, 1, GREY, linewidth=0.4, transform=middle.get_yaxis_transform())
    span = max(-behind.min(), 1)
    middle.set(title="ELBO", xlabel="Log units from the best", xlim=(-1.12 * span, 0.12 * span))
    middle.xaxis.set_major_locator(MaxNLocator(3))
    middle.tick_params(axis="y", length=0)
    left.set(xlim=(0, count), ylim=(count, 0))
    return figure


def draw_matrix(
    axes: Axes, values: np.ndarray, edges: np.ndarray, colours: str, distances: bool = False
) -> AxesImage:
    """A square of starts against starts, with `edges` between the modes. NaN is grey."""
    count, known = len(values), values[np.isfinite(values)]
    # The scale ends just below the least value, so that similar modes still look different.
    limits = (min(0.5, np.floor(10 * known.min(initial=1)) / 10 - 0.05), 1)
    if distances:
        limits = (0, 1.1 * known.max(initial=1))
    shades = colormaps[colours].with_extremes(bad=PALE)
    image = axes.imshow(
        values, shades, clim=limits, extent=(0, count, count, 0), interpolation="none"
    )
    cells = np.arange(count + 1) if count <= 40 else edges
    for lines, width in ((cells, 0.25), (edges, min(1.8, 40 / count))):
        axes.hlines(lines, 0, count, "white", linewidth=width)
        axes.vlines(lines, 0, count, "white", linewidth=width)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return image


def convergence_section(run: Run) -> Section:
    attempts = run.table("sampling")
    if attempts["sampler"][0] == IMPORTANCE:
        return _importance_section(run, attempts.iloc[0])
    rows = [
        [
            attempt.sampler + (" (reported)" if attempt.reported and len(attempts) > 1 else ""),
            f"{attempt.draws:,}",
            f"{attempt.r_hat:.4f}",
            f"{int(attempt.ess_bulk):,}",
            f"{int(attempt.ess_tail):,}",
            str(attempt.divergences),
        ]
        for attempt in attempts.itertuples()
    ]
    header = ["Sampler", "Draws a chain", "Largest R-hat", "Bulk ESS", "Tail ESS", "Divergences"]
    return Section(
        "Convergence",
        "Four chains start at different points in the best mode. Their traces should overlap, and "
        "every estimate should lie below and to the right of the dashed lines. These checks speak "
        "for that mode alone. A run that falls short is extended or tuned again, as listed.",
        [
            Plot(
                "convergence",
                "Left: the log density along each chain. Right: each estimate's R-hat against the "
                "lesser of its bulk and tail effective sample sizes.",
                "posterior.nc, estimates.csv",
                lambda: _convergence(run),
            ),
            Grid(header, rows),
        ],
    )


def _importance_section(run: Run, attempt: pd.Series) -> Section:
    mode = run.table("modes").iloc[0]
    row = [
        f"{attempt['draws']:,}",
        f"{int(attempt['ess_bulk']):,}",
        fixed(mode["pareto_k"], 2),
        fixed(max(mode["log_evidence"] - mode["elbo"], 0), 2),
    ]
    return Section(
        "Importance sampling",
        "This is a quick fit: draws from the mode's Gaussian were weighted to match the posterior, "
        f"and no HMC was run. That needs an effective sample size of {LEAST_ESS}, a Pareto k of at "
        f"most 0.7, and evidence within {MOST_GAP} of the ELBO.",
        [Grid(["Draws", "Effective sample size", "Pareto k", "Evidence less ELBO"], [row], 0)],
    )


def _convergence(run: Run) -> Figure:
    figure, (trace, scatter) = panels(2)
    with h5netcdf.File(run.path / "posterior.nc") as file:
        density = file["sample_stats/lp"][:]
    shown = np.arange(0, density.shape[1], -(-density.shape[1] // 400))
    for chain, values in enumerate(density - density.mean(), 1):
        trace.plot(shown + 1, values[shown], color=colour(chain), linewidth=0.5, alpha=0.8)
    trace.set(title="Traces", xlabel="Draw", ylabel="Log density, about its mean")

    estimates = run.table("estimates")
    estimates = estimates[np.isfinite(estimates["r_hat"])]
    least = estimates[["ess_bulk", "ess_tail"]].min(axis=1)
    scatter.plot(least, estimates["r_hat"], "o", color=colour(1), ms=3.5, alpha=0.6, mew=0)
    scatter.axhline(MOST_R_HAT, color=INK, linestyle="--", linewidth=0.8)
    scatter.axvline(LEAST_ESS, color=INK, linestyle="--", linewidth=0.8)
    scatter.set(title="Estimates", xlabel="Effective sample size", ylabel="R-hat", xlim=(0, None))
    scatter.ticklabel_format(useOffset=False)
    return figure
