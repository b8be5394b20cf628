"""Turn sections into one self-contained HTML file, and save their figures."""

import base64
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from pyorch.errors import series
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


def failure_notice(run: Run) -> list[str]:
    """The finding's first paragraph, if the computation failed a check."""
    failed = [f'"{check.name}"' for check in run.checks if check.status == "fail"]
    notice = f"Do not publish these numbers: the computation failed on {series(failed)}."
    return [notice] if failed else []


def warning_notice(run: Run) -> list[str]:
    """The finding's last paragraph, if there are doubts."""
    doubts = [check.name for check in run.checks if check.status == "warn"]
    return [f"Read the warnings below: {', '.join(doubts)}."] if doubts else []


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
    temporary = run.report_path.with_name(f".{run.report_path.name}.{os.getpid()}")
    try:
        temporary.write_text(page, encoding="utf-8")
        temporary.replace(run.report_path)
    finally:
        temporary.unlink(missing_ok=True)
    return run.report_path
