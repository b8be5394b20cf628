"""The report of an endotype fit, made from the run folder alone."""

from pathlib import Path

from pyorch.endotypes.report import fit_checks, people, results, support
from pyorch.endotypes.report.finding import finding
from pyorch.options import FigureFormat
from pyorch.reporting.engine import convergence_section, reported_modes, starts_section
from pyorch.reporting.page import write_page
from pyorch.runs.run import Run


def write_report(run: Run, figures: FigureFormat = "svg") -> Path:
    mixed = run.results["classes"] > 1
    # A run holds the tables of the analyses that it was asked for, and that its release had.
    sections = [
        people.people_section(run),
        *([support.count_section(run)] if "classes" in run.tables else []),
        starts_section(run),
        people.profile_section(run),
        *([people.other_modes_section(run)] if len(reported_modes(run)) > 1 else []),
        *([results.gate_section(run)] if mixed else []),
        results.outcome_section(run),
        *([people.certainty_section(run)] if mixed else []),
        *([support.validation_section(run)] if "validation" in run.tables else []),
        *([support.stability_section(run)] if "stability" in run.tables else []),
        *([fit_checks.prior_section(run)] if "prior_predictive" in run.tables else []),
        fit_checks.predictive_section(run),
        convergence_section(run),
        results.model_section(run),
    ]
    return write_page(run, "Endotypes", finding(run), sections, figures)
