"""Work on a finished run."""

from pathlib import Path

from pyorch.endotypes.report import write_report
from pyorch.options import FigureFormat, check_options
from pyorch.runs.run import Run, load_run


def report(run: str | Path | Run, *, figures: FigureFormat = "svg") -> Path:
    """Write a run's report again, from its folder alone, and return the report's path.

    Args:
        run: A name under runs/, a path, or what `fit` returned.
        figures: Also save each figure in this format, in the run's figures/ folder.
    """
    check_options(figures=figures)
    return write_report(load_run(run), figures)
