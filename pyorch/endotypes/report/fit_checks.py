"""The section on posterior predictive checks."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pyorch.endotypes.report.summaries import class_table
from pyorch.reporting import theme
from pyorch.reporting.numbers import number
from pyorch.reporting.page import Grid, Plot, Section
from pyorch.reporting.privacy import SMALLEST_COUNT, shown_share
from pyorch.runs.run import Run

_MOST_PAIRS = 15
_MOST_TRENDS = 3


def prior_section(run: Run) -> Section:
    rows = [
        [
            row.outcome,
            {"mean": "Mean", "sd": "SD"}[row.statistic],
            number(row.observed),
            f"{number(row.q25, 2)} to {number(row.q75, 2)}",
            f"{number(row.lower, 2)} to {number(row.upper, 2)}",
        ]
        for row in run.table("prior_predictive").itertuples()
    ]
    header = ["Outcome", "Statistic", "Data", "Prior, middle 50%", "Prior, middle 95%"]
    return Section(
        "Prior predictive checks",
        "Cohorts were drawn from the priors alone, with these people's covariates. The ranges "
        "should hold every value that you find plausible, and little that is absurd. A lognormal "
        "outcome has its geometric mean and the SD of its log. A censored value counts as its "
        "limit.",
        [Grid(header, rows, 2) if rows else "The prior could not be sampled."],
    )


def predictive_section(run: Run) -> Section:
    bins, families = (
        run.table("ppc_distribution"),
        run.table("cells").set_index("outcome")["family"],
    )
    correlation, curvature = class_table(run, "ppc_correlation"), class_table(run, "ppc_curvature")
    binned = families[families != "bernoulli"]
    parts: list[str | Plot | Grid] = [
        Plot(
            "ppc_distribution",
            "People in each bin of an outcome, against the 95% range of the model's replicates. "
            f"Counts below {SMALLEST_COUNT} are not drawn. The table has the open-ended bins, "
            "which hold any censored values.",
            "ppc_distribution.csv",
            lambda: _distributions(bins, binned),
        )
    ] * bool(len(binned))
    parts.append(_tails(bins, families))
    if len(correlation):
        caption = (
            "Correlation between outcomes that is left within each class, against the 95% range "
            f"of the replicates. At most the {_MOST_PAIRS} worst pairs are shown."
        )
        parts.append(
            Plot("ppc_correlation", caption, "ppc_correlation.csv", lambda: _pairs(correlation))
        )
    if len(curvature):
        caption = (
            "Mean residuals along a covariate within each class, against the 95% range of the "
            f"replicates. At most the {_MOST_TRENDS} worst trends are shown."
        )
        parts.append(
            Plot(
                "ppc_curvature",
                caption,
                "ppc_residuals.csv, ppc_curvature.csv",
                lambda: _trends(curvature, class_table(run, "ppc_residuals")),
            )
        )
    return Section(
        "Posterior predictive checks",
        "Points are the data, and shaded ranges are what the model produces. About one point "
        "in twenty falls outside by chance. Correlation or curvature that is left within classes "
        "matters most, because a mixture can form classes just to absorb it.",
        parts,
    )


def _distributions(bins: pd.DataFrame, families: pd.Series) -> Figure:
    figure, all_axes = theme.panels(len(families), 2.1)
    for axes, (name, family) in zip(all_axes, families.items(), strict=True):
        own = bins[bins["outcome"] == name].iloc[1:-1]
        axes.set(title=theme.short(name), ylabel="People")
        if own.empty:
            continue
        edges = np.r_[own["from"], own["to"].iloc[-1]]
        scaled = np.log(edges) if family == "lognormal" else edges
        middles = (scaled[1:] + scaled[:-1]) / 2
        # Bins differ a little in width, to fit the rounding, so heights are evened out.
        even = np.median(np.diff(scaled)) / np.diff(scaled)
        band: dict[str, Any] = {"fill": True, "color": theme.PALE, "label": "Model, 95% range"}
        axes.stairs(own["upper"] * even, edges, baseline=own["lower"] * even, **band)
        observed = own["observed"].where(own["observed"] >= SMALLEST_COUNT) * even
        middles = np.exp(middles) if family == "lognormal" else middles
        axes.plot(middles, observed, "o", color=theme.INK, ms=3, label="Data")
        axes.set_ylim(0, None)
        if family == "lognormal":
            axes.set_xscale("log")
            theme.plain_log_ticks(axes.xaxis)
    theme.legend(figure)
    return figure


def _tails(bins: pd.DataFrame, families: pd.Series) -> Grid:
    rows = []
    for name, own in bins.groupby("outcome", sort=False):
        people = own["observed"].sum()
        for end, row in (
            (f"up to {own['to'].iloc[0]:.4g}", own.iloc[0]),
            (f"from {own['from'].iloc[-1]:.4g}", own.iloc[-1]),
        ):
            model = f"{row['lower'] / people:.1%} to {row['upper'] / people:.1%}"
            if families[name] == "bernoulli":
                end = "yes" if row["from"] > 0 else "no"
            rows.append([name, end, shown_share(row["observed"] / people, people), model])
    return Grid(["Outcome", "Bin", "Data", "Model, 95% range"], rows, 2, "The open-ended bins")


def _worst(table: pd.DataFrame, keys: list[str], most: int) -> list[tuple[str, str]]:
    return (
        table["z"].abs().groupby([table[key] for key in keys]).max().nlargest(most).index.tolist()
    )


def _pairs(correlation: pd.DataFrame) -> Figure:
    pairs = _worst(correlation, ["outcome", "other"], _MOST_PAIRS)
    classes = correlation["class"].unique()
    height = 0.9 + len(pairs) * (0.12 + 0.08 * len(classes))
    figure, (axes,) = theme.panels(1, height, most_across=1)
    axes.axvline(0, color=theme.GREY, linewidth=0.8)
    for position, k in enumerate(classes):
        own = correlation[correlation["class"] == k].set_index(["outcome", "other"]).reindex(pairs)
        rows = np.arange(len(pairs)) + 0.7 * ((position + 0.5) / len(classes) - 0.5)
        axes.hlines(rows, own["lower"], own["upper"], theme.colour(k), linewidth=5, alpha=0.22)
        axes.plot(own["observed"], rows, theme.marker(k), c=theme.colour(k), label=f"Class {k}")
    labels = [" and ".join(theme.short(name).replace("\n", " ")[:28] for name in p) for p in pairs]
    axes.set_yticks(range(len(pairs)), labels)
    reach = max(0.2, *np.abs(axes.get_xlim()))
    axes.set(xlabel="Correlation of residuals", xlim=(-reach, reach), ylim=(len(pairs) - 0.5, -0.5))
    theme.legend(figure)
    return figure


def _trends(curvature: pd.DataFrame, residuals: pd.DataFrame) -> Figure:
    worst = _worst(curvature, ["outcome", "covariate"], _MOST_TRENDS)
    figure, all_axes = theme.panels(len(worst))
    residuals = residuals[residuals["people"] >= 2 * SMALLEST_COUNT]
    for axes, (outcome, covariate) in zip(all_axes, worst, strict=False):
        axes.axhline(0, color=theme.GREY, linewidth=0.8)
        shown = residuals[(residuals["outcome"] == outcome) & (residuals["covariate"] == covariate)]
        for k, own in shown.groupby("class"):
            axes.fill_between(own["at"], own["lower"], own["upper"], fc=theme.colour(k), alpha=0.15)
            style: dict[str, Any] = {
                "color": theme.colour(k),
                "linewidth": 0.8,
                "label": f"Class {k}",
            }
            axes.plot(own["at"], own["observed"], marker=theme.marker(k), **style)
        axes.set(title=theme.short(outcome), xlabel=theme.short(covariate))
    all_axes[0].set_ylabel("Mean residual, in SDs")
    theme.legend(figure)
    return figure
