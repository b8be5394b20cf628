"""Draw graphs on a grid of labelled boxes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pyorch.reporting.theme import GREY, WIDTH

_MARGIN = np.array([0.55, 0.3])  # round the grid, in columns
_BOX = np.array([0.8, 0.45])  # the largest label
_LEAST_POINTS = 4.5
_BENDS = (0, 0.15, -0.15, 0.3, -0.3, 0.45, -0.45, 0.65, -0.65)
_LEGEND, _TITLE = 0.35, 0.28  # inches


class Drawing:
    """Panels of the same nodes. Sizes are set in columns of the grid, so the labels always fit."""

    def __init__(self, nodes: pd.DataFrame, titles: Sequence[str], bare: str = "") -> None:
        """The panel titled `bare` lacks the nodes with three or more categories."""
        self._nodes, self._labels = nodes, list(nodes["label"])
        self._places = nodes[["x", "y"]].to_numpy(float)
        self._index = {name: place for place, name in enumerate(nodes["node"])}
        low, high = self._places.min(axis=0) - _MARGIN, self._places.max(axis=0) + _MARGIN
        wide, tall = high - low
        lines = [label.split("\n") for label in self._labels]
        ems = np.array([(0.6 * max(map(len, own)) + 0.8, 1.2 * len(own) + 0.6) for own in lines])
        points = 72 * min(_BOX / np.maximum(ems.max(axis=0), 1))  # of text, for an inch of column
        # Panels go side by side if their text can still be read, and otherwise one under another.
        across = 2 if len(titles) > 1 and points * WIDTH / 2 / wide >= _LEAST_POINTS else 1
        # A very large network gets a larger figure, to be read from its file.
        self._inch = np.clip(min(WIDTH / across / wide, 9 / tall), _LEAST_POINTS / points, 1.25)
        self._size = min(10, points * self._inch)
        self._halves = np.maximum(ems, (2.2, 0)) * self._size / 72 / self._inch / 2
        width, each = (
            max(WIDTH, across * wide * self._inch),
            tall * self._inch + _TITLE * any(titles),
        )
        height = _LEGEND + each * -(-len(titles) // across)
        self.figure, self.panels = Figure(figsize=(width, height)), []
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
        directed = table.get("directed", pd.Series(False, table.index)).to_numpy(bool)
        paths, length = list(map(self._path, a, b)), 0.85 * self._size / 72 / self._inch
        tip = np.array([path[-1] for path in paths])
        along = tip - [path[-2] for path in paths]
        head = length * along / np.linalg.norm(along, axis=1, keepdims=True)
        for edge in np.flatnonzero(directed):  # the line stops where its head begins
            clear = np.linalg.norm(paths[edge] - tip[edge], axis=1) > length
            paths[edge] = np.vstack([paths[edge][clear], tip[edge] - 0.9 * head[edge]])
        scaled = np.multiply(widths, self._size / 9)  # type: ignore[call-overload]
        style = {"colors": colours, "linewidths": scaled, "linestyles": ":" if dotted else "-"}
        axes.add_collection(LineCollection(paths, zorder=2 - dotted, clip_on=False, **style))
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

    def _path(self, a: int, b: int) -> np.ndarray:
        """Straight, unless a bend takes it clear of labels that it would seem to join."""
        start, along = self._places[a], self._places[b] - self._places[a]
        across = along[::-1] * (1, -1) / np.linalg.norm(along)
        t = np.linspace(0, 1, 20 + int(10 * np.linalg.norm(along)))[:, None]
        others = np.setdiff1d(np.arange(len(self._places) * (len(self._places) <= 80)), [a, b])

        def bent(bend: float, t: np.ndarray) -> np.ndarray:
            return start + t * along + 4 * t * (1 - t) * bend * across

        def inside(points: np.ndarray, nodes: np.ndarray, margin: float = 0) -> np.ndarray:
            gaps = np.abs(points[:, None] - self._places[nodes])
            return (gaps < self._halves[nodes] + margin).all(axis=2)

        def hits(bend: float) -> int:
            return inside(bent(bend, t), others, 0.03).any(axis=0).sum()

        bend = min(_BENDS, key=hits) if hits(0) else 0
        fine = bent(bend, np.linspace(0, 1, 1000)[:, None])
        fine = fine[~inside(fine, np.array([a, b])).any(axis=1)]
        return fine[np.linspace(0, len(fine) - 1, 16 if bend else 2).astype(int)]

    def key(self, entries: dict[str, dict]) -> Figure:
        handles = [Line2D([], [], **style) for style in entries.values()]
        if handles:
            self.figure.legend(
                handles, entries, loc="upper left", ncols=5, borderaxespad=0.2, columnspacing=1.3
            )
        return self.figure
