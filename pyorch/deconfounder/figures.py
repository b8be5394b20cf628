"""The figures of the report of `deconfound`, each drawn from a table in the run folder."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pyorch.deconfounder.predictive import p_values
from pyorch.deconfounder.spec import METHODS
from pyorch.errors import counted
from pyorch.reporting.theme import GREY, INK, PALE, colour, dashes, legend, marker, panels, short

# The three methods that the curves show get the first colours.
_GROUP = {"adjusted": 1, "substitute": 2, "sparse": 3, "unadjusted": 4, "regress_out": 5, "ipw": 6}


def graph(outcome: str, causes: int, covariates: list[str], factors: int) -> Figure:
    figure, (axes,) = panels(1, 2.3, most_across=1)
    figure.set_figwidth(6.4)
    nodes = {"x": (0.14, 0.5, counted(causes, "cause")), "y": (0.86, 0.5, short(outcome))}
    arrows = [("x", "y", colour(1), "-")]
    if covariates:
        nodes["f"] = (0.5, 0.1, f"Measured: {short(', '.join(covariates))}")
        arrows += [("f", "x", GREY, "-"), ("f", "y", GREY, "-")]
    if factors:
        nodes["z"] = (0.5, 0.9, f"Hidden: {counted(factors, 'factor')}")
        arrows += [("z", "x", colour(2), "--"), ("z", "y", colour(2), "--")]
    boxes = {}
    for key, (x, y, label) in nodes.items():
        edge = {"ec": colour(2), "ls": "--"} if key == "z" else {"ec": INK}
        box = {"boxstyle": "round,pad=0.6", "fc": "white", **edge}
        boxes[key] = axes.text(x, y, label, ha="center", va="center", bbox=box).get_bbox_patch()
    for start, end, shade, line in arrows:
        style = {"arrowstyle": "-|>", "color": shade, "ls": line, "lw": 1.4, "mutation_scale": 14}
        style |= {"patchA": boxes[start], "patchB": boxes[end]}
        axes.annotate("", nodes[end][:2], nodes[start][:2], arrowprops=style)
    axes.set_axis_off()
    return figure


def forest(effects: pd.DataFrame, causes: list[str], unit: str) -> Figure:
    methods = [method for method in METHODS if method in set(effects["method"])]
    columns = np.array_split(causes, 2 if len(causes) > 8 else 1)
    figure, each = panels(
        len(columns), 0.5 + 0.085 * (len(methods) + 1.5) * len(columns[0]), len(columns)
    )
    for axes, names in zip(each, columns, strict=True):
        for place, method in enumerate(methods):
            own = effects[effects["method"] == method].set_index("cause").loc[names]
            y = np.arange(len(names)) + (place - (len(methods) - 1) / 2) / (len(methods) + 1.5)
            mean, lower, upper = (own[key] * own["cause_sd"] for key in ("mean", "lower", "upper"))
            group = _GROUP[method]
            axes.hlines(y, lower, upper, colour(group), lw=1.3)
            axes.plot(mean, y, marker(group), color=colour(group), ms=3.5, label=method)
        axes.axvline(0, color=GREY, lw=0.7, zorder=0)
        for row in range(1, len(names), 2):
            axes.axhspan(row - 0.5, row + 0.5, color=PALE, alpha=0.3, lw=0, zorder=-1)
        axes.set_yticks(range(len(names)), map(short, names))
        axes.tick_params(axis="y", length=0)
        axes.set(ylim=(len(columns[0]) - 0.5, -0.5))
        if axes is not each[0]:
            axes.sharex(each[0])
    each[0].autoscale(axis="x")
    figure.supxlabel(f"{unit}, for one SD of the cause", size=9)
    legend(figure, 6)
    return figure


def curves(table: pd.DataFrame, causes: list[str], label: str) -> Figure:
    figure, each = panels(len(causes), 2.1)
    for axes, cause in zip(each, causes, strict=True):
        for method, own in table[table["cause"] == cause].groupby("method", sort=False):
            group = _GROUP[method]
            axes.fill_between(
                own["value"], own["lower"], own["upper"], color=colour(group), alpha=0.15, lw=0
            )
            axes.plot(own["value"], own["mean"], dashes(group), color=colour(group), label=method)
        thin = own["value"][own["implausible"] > 0.5]
        axes.plot(thin, 0 * thin + 0.03, "x", color=GREY, transform=axes.get_xaxis_transform())
        axes.set(xlabel=short(cause))
        axes.xaxis.set_major_locator(MaxNLocator(4))
    figure.supylabel(label, size=9)
    legend(figure)
    return figure


def sensitivity(bounds: pd.DataFrame, sds: pd.Series, causes: list[str], unit: str) -> Figure:
    figure, (axes,) = panels(1, 0.6 + 0.22 * len(causes), most_across=1)
    y = np.arange(len(causes))
    for share, shade, width in ((1, PALE, 4), (0.25, "#8fbfdc", 7), (0.05, colour(1), 10)):
        own = bounds[bounds["r2"] == share].set_index("cause").loc[causes, ["lower", "upper"]]
        lower, upper = own.mul(sds[causes], axis=0).to_numpy().T
        axes.hlines(y, lower, upper, shade, lw=width, label=f"R² = {share:.0%}")
    axes.plot((lower + upper) / 2, y, "|", color="white", ms=10, mew=1.2)
    axes.axvline(0, color=INK, lw=0.7)
    axes.set_yticks(y, [short(cause).replace("\n", " ") for cause in causes])
    axes.tick_params(axis="y", length=0)
    axes.set(ylim=(len(causes) - 0.4, -0.6), xlabel=f"{unit}, for one SD of the cause")
    legend(figure)
    return figure


def loadings(table: pd.DataFrame, causes: list[str]) -> Figure:
    grid = table.pivot(index="cause", columns="factor", values="mean").loc[causes]
    figure, (axes,) = panels(1, 0.7 + 0.17 * len(causes), most_across=1)
    figure.set_figwidth(min(3.6 + 0.4 * grid.shape[1], 8.6))
    top = grid.abs().max(axis=None)
    image = axes.imshow(grid, "RdBu_r", clim=(-top, top), aspect="auto", interpolation="none")
    axes.set_xticks(range(grid.shape[1]), map(str, grid.columns))
    axes.set_yticks(range(len(causes)), [short(c).replace("\n", " ") for c in causes], size=8)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set(xlabel="Factor")
    figure.colorbar(image, label="Loading, in SDs of the cause", shrink=min(20 / len(causes), 1))
    return figure


def check(table: pd.DataFrame, held_out: pd.DataFrame | None, chosen: int) -> Figure:
    figure, each = panels(2 + (held_out is not None))
    labels = {"surprise": "Surprise at masked cells", "correlation": "Correlation left"}
    for axes, (name, label) in zip(each[-2:], labels.items(), strict=True):
        axes.hist(table[name][1:], 20, color=PALE, label="Replicates")
        axes.axvline(table[name][0], color=colour(2), lw=2, label="Held-out people")
        axes.set(title=f"p = {p_values(table)[name]:.3f}", xlabel=label, yticks=[])
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.spines["left"].set_visible(False)
    if held_out is not None:
        axes = each[0]
        axes.errorbar(
            held_out["factors"],
            held_out["behind"],
            held_out["behind_se"],
            fmt="o-",
            color=GREY,
            ms=3,
            lw=1,
        )
        axes.plot(
            chosen, held_out["behind"][chosen], "o", color=colour(1), ms=7, zorder=3, label="Chosen"
        )
        axes.set_yscale("symlog", linthresh=10)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.set(title="Held-out fit", xlabel="Factors", ylabel="Log units behind the best")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(figure)
    return figure
