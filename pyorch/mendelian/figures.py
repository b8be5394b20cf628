"""The figures of the report of `mr`, each drawn from a table in the run folder."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyorch.reporting.theme import (
    GREY,
    INK,
    PALE,
    WIDTH,
    colour,
    dashes,
    legend,
    marker,
    panels,
    short,
)

MOST_NAMED = 30  # instruments


def curve(
    table: pd.DataFrame, bins: pd.DataFrame, method: str, level: float, x_label: str, y_label: str
) -> Figure:
    figure = Figure(figsize=(WIDTH, 4.8), layout="constrained")
    axes, below = figure.subplots(2, sharex=True, height_ratios=[5, 1])
    x = table["exposure"]
    axes.plot(x, table["estimate"], color=colour(1), lw=2.2, label=f"Causal ({method})", zorder=4)
    _shade(axes, table, colour(1), level)
    if method != "2sls":
        axes.plot(x, table["linear"], "--", color=INK, lw=1.1, label="Linear (2sls)")
    if table["control_function"].notna().any():
        axes.plot(
            x, table["control_function"], ":", color=colour(3), lw=1.8, label="Control function"
        )
    if table["observational"].notna().any():
        axes.plot(
            x, table["observational"], "-.", color=colour(2), lw=1.6, label="Naive association"
        )
    axes.set(ylabel=y_label, xlim=(x.iloc[0], x.iloc[-1]))
    # The end bins hold the tails, so their height would not be a density.
    inner = bins[1:-1] if len(bins) > 4 else bins
    width = inner["upper"] - inner["lower"]
    below.bar(inner["lower"], inner["people"] / width, width, align="edge", color=PALE, ec="white")
    below.set(xlabel=x_label, ylabel="People", yticks=[])
    figure.align_ylabels()
    legend(figure, 3 if table["control_function"].notna().any() else 5)
    return figure


def _shade(axes: Axes, table: pd.DataFrame, shade: str, level: float | None) -> None:
    """The intervals and, given their level, the band too."""
    if table["lower"].isna().all():
        return
    x, style = table["exposure"], {"color": shade, "lw": 0}
    label = f"{100 * level:g}% intervals" if level else None
    axes.fill_between(x, table["lower"], table["upper"], alpha=0.2, label=label, **style)  # type: ignore[arg-type]
    if level:
        ends = table["band_lower"], table["band_upper"]
        axes.fill_between(x, *ends, alpha=0.09, label="Simultaneous band", **style)  # type: ignore[arg-type]


def slopes(estimates: pd.DataFrame, label: str) -> Figure:
    figure, (axes,) = panels(1, 0.6 + 0.35 * len(estimates), most_across=1)
    _intervals(axes, estimates, "", estimates["method"], colour(1))
    axes.axvline(0, color=GREY, lw=0.7, zorder=0)
    axes.set_xlabel(label)
    return figure


def _intervals(axes: Axes, table: pd.DataFrame, prefix: str, names: pd.Series, shade: str) -> None:
    y = np.arange(len(table))
    axes.hlines(y, table[f"{prefix}lower"], table[f"{prefix}upper"], shade, lw=1.4)
    axes.plot(table[f"{prefix}estimate"], y, "o", color=shade, ms=4)
    axes.set_yticks(y, map(short, names))
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(len(table) - 0.5, -0.5)


def subgroup_curves(
    table: pd.DataFrame, families: list[list[str]], x_label: str, y_label: str
) -> Figure:
    figure, each = panels(len(families), 3.1, most_across=2)
    for axes, names in zip(each, families, strict=True):
        for number, name in enumerate(names, 1):
            own, shade = table[table["subgroup"] == name], colour(number)
            axes.plot(
                own["exposure"], own["estimate"], dashes(number), c=shade, label=f" {short(name)}"
            )
            _shade(axes, own, shade, None)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return figure


def effects(table: pd.DataFrame, label: str) -> Figure:
    contrasts = table.groupby(["from", "to"], sort=False)
    figure, each = panels(contrasts.ngroups, 0.9 + 0.26 * table["subgroup"].nunique())
    across = each[0].get_gridspec().ncols  # type: ignore[union-attr]
    for place, (axes, ((start, end), own)) in enumerate(zip(each, contrasts, strict=True)):
        _intervals(axes, own, "", own["subgroup"], colour(1))
        axes.axvline(0, color=GREY, lw=0.7, zorder=0)
        axes.axvline(own["estimate"].iloc[0], color=colour(1), lw=0.7, ls=":", zorder=0)
        axes.set(title=f"From {start:g} to {end:g}".replace("-", "−"), xlabel=label)
        axes.tick_params(labelleft=place % across == 0)
    return figure


def control_curves(table: pd.DataFrame, level: float, x_label: str) -> Figure:
    controls = table.groupby("control", sort=False)
    figure, each = panels(controls.ngroups, 2.6)
    for axes, (name, own) in zip(each, controls, strict=True):
        axes.plot(own["exposure"], own["estimate"], color=colour(1))
        _shade(axes, own, colour(1), level)
        axes.axhline(own["estimate"].median(), color=GREY, lw=0.8, ls="--")
        axes.set(xlabel=x_label, ylabel=short(name))
    legend(figure)
    return figure


def instruments(table: pd.DataFrame, slope: float, z: float, x_name: str, y_name: str) -> Figure:
    shown = table.loc[
        (table["without_estimate"] - slope).abs().nlargest(MOST_NAMED).index
    ].sort_index()
    figure, (left, right) = panels(2, max(3.0, 0.7 + 0.17 * len(shown)))
    sign = np.where(table["on_exposure"] < 0, -1, 1)
    x, y = sign * table["on_exposure"], sign * table["on_outcome"]
    errors = z * table["on_outcome_se"], z * table["on_exposure_se"]
    left.errorbar(x, y, *errors, fmt="o", color=colour(1), ecolor=PALE, ms=3.5, elinewidth=1)
    left.axline((0, 0), slope=slope, color=INK, lw=1, ls="--")
    left.set(title="Each instrument's effects", xlabel=f"On {x_name}", ylabel=f"On {y_name}")
    _intervals(right, shown, "without_", shown["instrument"], colour(1))
    right.axvline(slope, color=INK, lw=1, ls="--", zorder=0)
    right.set(title="Leaving one out", xlabel="Linear estimate without it")
    return figure


def omitted(table: pd.DataFrame, whole: pd.DataFrame, x_label: str, y_label: str) -> Figure:
    figure, (axes,) = panels(1, 3.2, most_across=1)
    _shade(axes, whole, GREY, None)
    axes.plot(whole["exposure"], whole["estimate"], color=INK, lw=2, label="All instruments")
    for number, (name, own) in enumerate(table.dropna().groupby("without", sort=False), 1):
        style: dict = {"color": colour(number), "marker": marker(number), "markevery": (number, 22)}
        label = f"Without {short(name)}"
        axes.plot(own["exposure"], own["estimate"], lw=0.9, ms=3, label=label, **style)
    axes.set(xlabel=x_label, ylabel=y_label)
    figure.legend(loc="outside right upper")
    return figure
