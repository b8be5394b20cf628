"""The report of an endotype fit, made from the run folder alone."""

from pathlib import Path

from pyorch.endotypes.report import fit_checks, people, results
from pyorch.endotypes.report.finding import finding
from pyorch.options import FigureFormat
from pyorch.reporting.engine import convergence_section, starts_section
from pyorch.reporting.page import write_page
from pyorch.runs.run import Run


def write_report(run: Run, figures: FigureFormat = "svg") -> Path:
    mixed = run.results["classes"] > 1
    sections = [
        people.people_section(run),
        starts_section(run),
        people.profile_section(run),
        *([results.gate_section(run)] if mixed else []),
        results.outcome_section(run),
        *([people.certainty_section(run)] if mixed else []),
        fit_checks.predictive_section(run),
        convergence_section(run),
        results.model_section(run),
    ]
    return write_page(run, "Endotypes", finding(run), sections, figures)
