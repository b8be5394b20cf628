"""The figures of the report of `network`. Every graph has its nodes in the same places."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyorch.networks.drawing import Drawing
from pyorch.reporting.theme import GREY, INK, PALE, colour, legend, panels

_SIGNS = {1: colour(1), -1: colour(2), 0: INK}
_FAINT = "#9aa3ad"


def _signed(drawing: Drawing, axes: Axes, arcs: pd.DataFrame) -> dict[str, dict]:
    drawing.edges(axes, arcs, arcs["sign"].map(_SIGNS).tolist(), 1.5)
    names = {1: "Positive", -1: "Negative", 0: "With a discrete variable"}
    key: dict[str, dict] = {
        name: {"color": _SIGNS[s]} for s, name in names.items() if s in set(arcs["sign"])
    }
    if arcs["assumed"].any():
        key["Direction assumed"] = {"color": INK, "marker": ">", "mfc": "white", "ls": ""}
    return key


def stable(nodes: pd.DataFrame, arcs: pd.DataFrame, weaker: pd.DataFrame) -> Figure:
    drawing = Drawing(nodes, [""])
    drawing.edges(drawing.panels[0], weaker, [_FAINT] * len(weaker), 1, dotted=True)
    key = _signed(drawing, drawing.panels[0], arcs)
    if len(weaker):
        key["In over half, but not stable"] = {"color": _FAINT, "ls": ":"}
    return drawing.key(key)


def beside_partial(nodes: pd.DataFrame, arcs: pd.DataFrame, partial: pd.DataFrame) -> Figure:
    drawing = Drawing(nodes, ["Bayesian network", "Partial correlations"], "Partial correlations")
    key, size = _signed(drawing, drawing.panels[0], arcs), partial["partial_correlation"]
    signs = np.sign(size).astype(int)
    drawing.edges(
        drawing.panels[1], partial, signs.map(_SIGNS).tolist(), 0.15 + 8 * size.abs().to_numpy()
    )
    both = {
        name: {"color": _SIGNS[s]}
        for s, name in ((1, "Positive"), (-1, "Negative"))
        if s in set(signs)
    }
    return drawing.key(both | key)


def methods(nodes: pd.DataFrame, fits: pd.DataFrame, names: Sequence[str]) -> Figure:
    drawing = Drawing(nodes, names)
    pairs = pd.Series(map(frozenset, zip(fits["from"], fits["to"], strict=True)), fits.index)
    shared = pairs.map(pairs.value_counts()) == len(names)
    for axes, name in zip(drawing.panels, names, strict=True):
        own = fits["method"] == name
        drawing.edges(axes, fits[own], np.where(shared[own], INK, colour(4)).tolist(), 1.1)
    return drawing.key(
        {"Every method has the edge": {"color": INK}, "Only some do": {"color": colour(4)}}
    )


def strengths(nodes: pd.DataFrame, unit: str) -> Figure:
    figure, (axes,) = panels(1, 0.7 + 0.17 * len(nodes), most_across=1)
    y, undirected = np.arange(len(nodes)), nodes["undirected_strength"] / 2
    axes.barh(y, -nodes["in_strength"], left=-undirected, color=colour(2), label="In")
    axes.barh(y, 2 * undirected, left=-undirected, color=PALE, label="Undirected")
    axes.barh(y, nodes["out_strength"], left=undirected, color=colour(1), label="Out")
    axes.set_yticks(y, nodes["label"].str.replace("\n", " "))
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    axes.axvline(0, color=GREY, lw=0.7)
    axes.set(ylim=(len(nodes) - 0.5, -0.5), xlabel=unit)
    legend(figure)
    return figure
