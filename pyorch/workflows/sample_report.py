"""The report of `pyorch sample`."""

from pathlib import Path

from pyorch.errors import counted
from pyorch.options import FigureFormat
from pyorch.reporting.engine import (
    convergence_section,
    reported_modes,
    starts_section,
)
from pyorch.reporting.numbers import fixed, with_interval
from pyorch.reporting.page import Grid, Section, failure_notice, warning_notice, write_page
from pyorch.runs.run import Run

_MOST_ENTRIES = 20  # a longer variable may have one for each person
_MOST_ROWS = 200


def write_report(run: Run, figures: FigureFormat = "svg") -> Path:
    modes, starts = run.table("modes"), len(run.table("starts"))
    finding = [
        *failure_notice(run),
        f"{counted(starts, 'start')} of {run.manifest['model']['file']} found "
        f"{counted(len(modes), 'distinct mode')}. The best holds {modes['weight'][0]:.1%} of the "
        "mass that was found.",
        f"The log evidence is {fixed(run.results['log_evidence'], 2)}, with a standard error of "
        f"{run.results['log_evidence_se']:.2f}. It is a marginal likelihood only if every prior is "
        "proper, and a prior on a bounded parameter has its truncation constant.",
        *warning_notice(run),
    ]
    sections = [starts_section(run), _estimates(run), convergence_section(run)]
    return write_page(run, "Stan model", finding, sections, figures)


def _estimates(run: Run) -> Section:
    modes = reported_modes(run)
    tables = [run.table(f"{folder}estimates") for _, _, folder in modes]
    first = tables[0]
    entries = first.groupby(first["term"].str.partition("[")[0])["term"].transform("size")
    shown = first.index[(entries <= _MOST_ENTRIES) & (first["part"] != "generated quantities")]
    rows = [
        [
            first["term"][row],
            *(with_interval(*t.loc[row, ["mean", "lower", "upper"]]) for t in tables),
        ]
        for row in shown[:_MOST_ROWS]
    ]
    header = ["Parameter", *(f"Mode {number}, weight {weight:.1%}" for number, weight, _ in modes)]
    return Section(
        "Estimates",
        "Posterior means with 95% intervals, for each mode that holds over 1% of the mass. "
        f"Generated quantities, and variables of more than {_MOST_ENTRIES} entries, are only in "
        "estimates.csv.",
        [Grid(header, rows)],
    )
