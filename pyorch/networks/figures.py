"""The figures of the report of `network`. Every graph has its nodes in the same places."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pyorch.reporting.theme import GREY, INK, PALE, WIDTH, colour, legend, panels

_SIGNS = {1: colour(1), -1: colour(2), 0: INK}
_FAINT = "#9aa3ad"
_MARGIN = np.array([0.55, 0.3])  # round the grid, in columns
_LEGEND, _TITLE = 0.35, 0.28  # inches


class Drawing:
    """Panels of the same nodes. Sizes are set in columns of the grid, so the labels always fit."""

    def __init__(self, nodes: pd.DataFrame, titles: Sequence[str], bare: str = "") -> None:
        """The panel titled `bare` lacks the nodes with three or more categories."""
        self._nodes, across = nodes, min(len(titles), 2)
        self._places = nodes[["x", "y"]].to_numpy(float)
        self._index = {name: place for place, name in enumerate(nodes["node"])}
        low, high = self._places.min(axis=0) - _MARGIN, self._places.max(axis=0) + _MARGIN
        wide, tall = high - low
        # A very large network gets a larger figure, to be read from its file.
        self._inch = np.clip(min(WIDTH / across / wide, 9 / tall), 0.5, 1.25)
        self._size = min(10, 9.3 * self._inch)  # of the text, in points
        width = max(WIDTH, across * wide * self._inch)
        each = tall * self._inch + _TITLE * any(titles)
        height = _LEGEND + each * -(-len(titles) // across)
        self.figure, self.panels = Figure(figsize=(width, height)), []
        self._labels = list(nodes["label"])
        lines = [label.split("\n") for label in self._labels]
        letters = np.array(
            [(0.6 * max(map(len, own)) + 0.9, 1.2 * len(own) + 0.6) for own in lines]
        )
        self._halves = np.maximum(letters, (2.2, 0)) * self._size / 72 / self._inch / 2
        for place, title in enumerate(titles):
            left = (place % across + 0.5) * width / across - wide * self._inch / 2
            bottom = height - _LEGEND - each * (place // across + 1)
            box = np.array([left, bottom, wide * self._inch, tall * self._inch])
            axes = self.figure.add_axes(tuple(box / (width, height, width, height)))
            axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
            axes.set_title(title, pad=3)
            axes.set_axis_off()
            self._draw_nodes(axes, (nodes["levels"] <= 2).to_numpy() | (title != bare or not bare))
            self.panels.append(axes)

    def _draw_nodes(self, axes: Axes, shown: np.ndarray) -> None:
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
        boxes = list((self._places[:, None] + corners * self._halves[:, None])[shown])
        fills = np.where(self._nodes["kind"] == "discrete", "#fdf3dc", "white")[shown].tolist()
        axes.add_collection(
            PolyCollection(boxes, facecolors=fills, edgecolors=GREY, lw=0.6, zorder=3)
        )
        for place in np.flatnonzero(shown):
            (x, y), label = self._places[place], self._labels[place]
            middle = "center" if "\n" in label else "center_baseline"
            axes.text(x, y, label, size=self._size, ha="center", va=middle, zorder=4)

    def edges(
        self,
        axes: Axes,
        table: pd.DataFrame,
        colours: Sequence[str],
        widths: object,
        dotted: bool = False,
    ) -> None:
        """From the rim of one label to that of the other, with a head if `directed`."""
        if table.empty:
            return
        a, b = (table[end].map(self._index).to_numpy(int) for end in ("from", "to"))
        along = self._places[b] - self._places[a]
        along /= np.linalg.norm(along, axis=1, keepdims=True)
        rim = [
            (self._halves[n] / (np.abs(along) + 1e-9)).min(axis=1, keepdims=True) for n in (a, b)
        ]
        start, tip = self._places[a] + along * rim[0], self._places[b] - along * rim[1]
        directed = table.get("directed", pd.Series(False, table.index)).to_numpy(bool)
        head = along * 0.85 * self._size / 72 / self._inch
        end = tip - 0.9 * head * directed[:, None]
        scaled = np.multiply(widths, self._size / 9)  # type: ignore[call-overload]
        style = {"colors": colours, "linewidths": scaled, "linestyles": ":" if dotted else "-"}
        axes.add_collection(
            LineCollection(list(np.stack([start, end], axis=1)), zorder=2 - dotted, **style)
        )
        side = head[:, ::-1] * (0.42, -0.42)
        heads = np.stack([tip, tip - head + side, tip - head - side], axis=1)[directed]
        assumed = table.get("assumed", pd.Series(False, table.index)).to_numpy(bool)
        shades = np.array(colours)
        fills = np.where(assumed, "white", shades)[directed].tolist()
        axes.add_collection(
            PolyCollection(
                list(heads),
                facecolors=fills,
                edgecolors=shades[directed].tolist(),
                lw=0.7,
                zorder=2.5,
            )
        )

    def key(self, entries: dict[str, dict]) -> Figure:
        handles = [Line2D([], [], **style) for style in entries.values()]
        if handles:
            self.figure.legend(
                handles, entries, loc="upper left", ncols=5, borderaxespad=0.2, columnspacing=1.3
            )
        return self.figure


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
