"""Figures and sections that any Stan run has: the starts, and convergence."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pyorch.reporting.page import Grid, Plot, Section
from pyorch.reporting.theme import GREY, INK, WIDTH, colour, panels
from pyorch.runs.run import Run
from pyorch.stan.diagnostics import LEAST_ESS, MOST_R_HAT

_MOST_MODES = 10  # listed in the report


def starts_section(run: Run) -> Section:
    starts, modes, pairs = run.table("starts"), run.table("modes"), run.table("agreement")
    against_best = pairs[pairs["start"] == modes["best_start"][0]].set_index("other")
    rows = [
        [
            str(mode.mode),
            str(mode.starts),
            f"{mode.elbo:,.1f}".replace("-", "−"),
            f"{mode.elbo_se:.2f}",
            f"{mode.behind:,.1f}",
            f"{against_best['same_class'][mode.best_start]:.0%}",
        ]
        for mode in modes.head(_MOST_MODES).itertuples()
    ]
    header = ["Mode", "Starts", "ELBO", "Standard error", "Behind the best", "Same class as best"]
    parts: list[str | Plot | Grid] = [
        Plot(
            "starts",
            "The starts, ordered by mode. Left: correlations between their posterior means, taken "
            "as differences between classes in posterior SDs. Middle: their ELBOs, with two "
            "standard errors. Right: the share of people whom two starts put in the same class.",
            "agreement.csv, starts.csv",
            lambda: heat_map(starts, pairs),
        ),
        Grid(header, rows),
    ]
    if len(modes) > _MOST_MODES:
        parts.append(f"modes.csv lists all {len(modes)} modes.")
    if failed := int(starts["mode"].isna().sum()):
        parts.append(f"Failed starts: {failed}. starts.csv gives the reason for each.")
    return Section(
        "Starts and modes",
        "Each start climbs to a mode from a different place, and starts that reach the same mode "
        "form a block. The ELBO is a lower bound on a mode's log evidence: one that is 5 units "
        "behind has about 1% of the best one's weight. Look for a large block at the top left.",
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
    for axes, column, title, colours in (
        (left, "correlation", "Correlation of posterior means", "Blues"),
        (right, "same_class", "Share in the same class", "Greens"),
    ):
        values = pairs[column].to_numpy().reshape(count, count)
        # The scale ends just below the least value, so that similar modes still look different.
        low = min(0.5, np.floor(10 * pairs[column].min()) / 10 - 0.05)
        image = axes.imshow(
            values, colours, vmin=low, vmax=1, extent=(0, count, count, 0), interpolation="none"
        )
        cells = np.arange(count + 1) if count <= 40 else edges
        for lines, width in ((cells, 0.25), (edges, min(1.8, 40 / count))):
            axes.hlines(lines, 0, count, "white", linewidth=width)
            axes.vlines(lines, 0, count, "white", linewidth=width)
        axes.set(title=title, aspect="auto", xlabel="Starts, by mode")
        axes.set_xticks(centres, names)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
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


def convergence_section(run: Run) -> Section:
    attempts = run.table("sampling")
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


def _convergence(run: Run) -> Figure:
    figure, (trace, scatter) = panels(2)
    density = run.posterior()["sample_stats"]["lp"].to_numpy()
    shown = np.arange(0, density.shape[1], -(-density.shape[1] // 400))
    for chain, values in enumerate(density - density.mean(), 1):
        trace.plot(shown + 1, values[shown], color=colour(chain), linewidth=0.5, alpha=0.8)
    trace.set(title="Traces", xlabel="Draw", ylabel="Log density, about its mean")

    estimates = run.table("estimates")
    least = estimates[["ess_bulk", "ess_tail"]].min(axis=1)
    scatter.plot(least, estimates["r_hat"], "o", color=colour(1), ms=3.5, alpha=0.6, mew=0)
    scatter.axhline(MOST_R_HAT, color=INK, linestyle="--", linewidth=0.8)
    scatter.axvline(LEAST_ESS, color=INK, linestyle="--", linewidth=0.8)
    scatter.set(title="Estimates", xlabel="Effective sample size", ylabel="R-hat", xlim=(0, None))
    scatter.ticklabel_format(useOffset=False)
    return figure
