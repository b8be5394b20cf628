"""The look of every figure. Figures are made without pyplot, so no user's session is touched."""

import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

WIDTH = 8.6  # inches
INK, GREY, PALE = "#1d2530", "#66707c", "#d5dae0"
# Okabe and Ito's colours, then Tol's. Markers and dashes repeat the distinction in greyscale.
_COLOURS = [
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#332288", "#882255", "#999933", "#000000"),
]
_MARKERS = "osD^vP<X>*"
_DASHES = ["-", "--", "-.", ":"]
_SETTINGS = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "text.color": INK,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "lines.markersize": 5,
    "text.parse_math": False,  # a $ in a column's name stays a $
    "svg.hashsalt": "pyorch",
    "pdf.fonttype": 42,
    "savefig.dpi": 300,
}


@contextmanager
def themed() -> Iterator[None]:
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def colour(group: int) -> str:
    """Groups are numbered from 1."""
    return _COLOURS[(group - 1) % len(_COLOURS)]


def marker(group: int) -> str:
    return _MARKERS[(group - 1) % len(_MARKERS)]


def dashes(group: int) -> str:
    return _DASHES[(group - 1) % len(_DASHES)]


def panels(count: int, height: float = 2.4, most_across: int = 3) -> tuple[Figure, list[Axes]]:
    """A figure with `count` axes in a grid. `height` is one row's."""
    down = math.ceil(count / most_across)
    across = math.ceil(count / down)
    width = WIDTH if across > 1 or most_across == 1 else 0.6 * WIDTH
    figure = Figure(figsize=(width, height * down + 0.35), layout="constrained")
    return figure, [figure.add_subplot(down, across, n + 1) for n in range(count)]


def row_of_panels(
    count: int,
    height: float,
    width: float = 1,
    left: float = 0.7,
    between: float = 0.8,
    bottom: float = 0.5,
    top: float = 0.3,
) -> tuple[Figure, list[Axes]]:
    """Axes with set margins in inches, for known labels. It draws in half the time of `panels`."""
    across = width * WIDTH
    figure, each = Figure(figsize=(across, height)), (across - left - 0.15 + between) / count
    size = (each - between) / across, 1 - (bottom + top) / height
    corners = [((left + n * each) / across, bottom / height) for n in range(count)]
    return figure, [figure.add_axes((*corner, *size)) for corner in corners]


def legend(figure: Figure, columns: int = 5) -> None:
    """One legend above the panels, with each label once."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(entries.values(), entries, loc="outside upper left", ncols=columns)


def plain_log_ticks(axis: Axis) -> None:
    """Plain numbers on a logarithmic axis, however narrow its range."""
    low, high = sorted(axis.get_view_interval())
    if high / low < 6:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 60 else (1,), numticks=8))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))


def short(label: str) -> str:
    """A user's name for something, wrapped and cut to fit beside an axis."""
    return textwrap.fill(label, 28, max_lines=2, placeholder="…")
