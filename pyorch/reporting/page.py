"""Turn sections into one self-contained HTML file, and save their figures."""

import base64
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from pyorch.options import FigureFormat
from pyorch.reporting.theme import themed
from pyorch.runs.run import Run


@dataclass(frozen=True)
class Plot:
    name: str  # of its file
    caption: str
    tables: str  # the files that hold its numbers
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Grid:
    """A table of text. Columns after the first `labels` are numbers, and align right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    folded: str = ""  # if given, the table opens from this summary


@dataclass(frozen=True)
class Section:
    title: str
    how_to_read: str
    parts: Sequence[str | Plot | Grid] = field(default_factory=list)


def number(value: float, digits: int = 3) -> str:
    """About `digits` significant figures, in plain notation unless the value is extreme."""
    if not math.isfinite(value):
        return "–"
    if value and not 1e-5 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    decimals = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(decimals, 0)}f}".replace("-", "−")


def fixed(value: float | None, decimals: int = 1) -> str:
    """A number to a set precision, or a dash if it is missing."""
    return (
        "–" if value is None or math.isnan(value) else f"{value:z,.{decimals}f}".replace("-", "−")
    )


def with_error(value: float, error: float, decimals: int = 1) -> str:
    return fixed(value, decimals) + (f" ({fixed(error, decimals)})" if error > 0 else "")


def to_match(value: float, sd: float) -> str:
    """A value to about a hundredth of `sd`, so that a row of means shares its decimals."""
    if not 1e-6 < sd < 1e9:
        return number(value)
    return f"{value:z,.{max(2 - math.floor(math.log10(3 * sd)), 0)}f}".replace("-", "−")


def with_interval(value: float, lower: float, upper: float) -> str:
    """An estimate and its interval, to the decimals that the interval's width deserves."""
    # Rounding to the width of an interval like (0.03, 40) would show its lower end as 0.
    if not 1e-6 < upper - lower < 1e9 or 0 < 10 * lower < upper:
        return f"{number(value)} ({number(lower)} to {number(upper)})"
    decimals = max(1 - math.floor(math.log10(upper - lower)), 0)
    shown = [f"{x:z,.{decimals}f}".replace("-", "−") for x in (value, lower, upper)]
    return "{} ({} to {})".format(*shown)


def write_page(
    run: Run,
    title: str,
    finding: Sequence[str],
    sections: Sequence[Section],
    figures: FigureFormat = "svg",
) -> Path:
    folder = run.path / "figures"
    folder.mkdir(exist_ok=True)
    images = {}
    with themed():
        for plot in (p for section in sections for p in section.parts if isinstance(p, Plot)):
            figure, path = plot.draw(), folder / f"{plot.name}.svg"
            figure.savefig(path, metadata={"Date": None})
            images[plot.name] = base64.b64encode(path.read_bytes()).decode()
            if figures != "svg":
                figure.savefig(path.with_suffix(f".{figures}"))

    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        run=run, title=title, finding=finding, sections=sections, images=images
    )
    run.report_path.parent.mkdir(exist_ok=True)
    run.report_path.write_text(page, encoding="utf-8")
    return run.report_path
