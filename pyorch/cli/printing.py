"""What the commands print."""

import os
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from pyorch.errors import counted
from pyorch.runs.run import Run

_VERDICTS = {
    "endotypes": "The classes beat one flexible population.",
    "misfit": "No evidence of endotypes: the classes only absorb misfit.",
    "unclear": "No evidence of endotypes: the classes may only absorb misfit.",
}
_COLUMNS = {
    "classes": ["classes", "log_evidence", "elpd_loo", "over_rival", "empty_class", "chosen"],
    "runs": ["run", "classes", "evidence_diff", "elpd_diff", "elpd_diff_se"],
}


def summarise(run: Run, quiet: bool) -> int:
    """Print a run's headline and checks, and return the exit status."""
    if not quiet:
        print()
        for name, columns in _COLUMNS.items():
            if name in run.tables and len(table := run.table(name)) > 1:
                print_table(table[columns].to_dict("records"))
                print()
        if run.analysis == "endotypes":
            shares = ", ".join(f"{share:.1%}" for share in run.results["shares"])
            verdict = _VERDICTS.get(run.results.get("verdict", ""), "")
            print(
                f"{run.results['people']:,} people; class shares {shares}. {verdict}".strip(),
                end="\n\n",
            )
        if run.analysis == "deconfound":
            _print_effects(run)
        if run.analysis == "mr":
            from pyorch.mendelian.finding import finding

            print(*(textwrap.fill(text, 100) for text in finding(run)), sep="\n\n", end="\n\n")
        if run.analysis == "network":
            found = run.results
            print(
                f"{counted(found['edges'], 'edge')}, {found['directed']:,} directed, among "
                f"{found['variables']} variables.",
                end="\n\n",
            )
        if run.analysis == "score":
            print(
                f"{counted(run.results['people'], 'person', 'people')} scored on "
                + counted(run.results["variants"], "variant")
                + (
                    f" in {counted(run.results['regions'], 'region')}."
                    if run.results["regions"]
                    else "."
                ),
                end="\n\n",
            )
    for check in run.checks:
        if not quiet or check.status == "fail":
            print(f"  {check.status.upper()}  {check.name}: {check.message}")
    if not quiet:
        print(f"\nTables: {os.path.relpath(run.path)}")
        if run.report_path.exists():
            print(f"Report: {os.path.relpath(run.report_path)}")
    return 0 if run.passed else 3


def _print_effects(run: Run) -> None:
    """For one SD of each cause, so that the rows can be compared."""
    rows: dict[str, dict[str, str]] = {}
    for row in run.table("effects").itertuples():
        mark = "*" if row.lower > 0 or row.upper < 0 else " "
        cell = f"{row.mean * row.cause_sd:z8.3f}{mark}"
        rows.setdefault(row.cause, {"cause": row.cause})[row.method.rjust(8)] = cell
    print_table(list(rows.values()))
    print("Effects on the link scale for one SD. * The 95% interval excludes zero.", end="\n\n")


def print_table(records: Sequence[Mapping[str, Any]]) -> None:
    def text(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else ""
        if value is None or value != value:
            return "-"
        return f"{value:.1f}" if isinstance(value, float) else str(value)

    columns = []
    for name in records[0]:
        cells = [name, *(text(record[name]) for record in records)]
        numeric = any(type(record[name]) in (int, float) for record in records)
        columns.append(
            [(str.rjust if numeric else str.ljust)(c, max(map(len, cells))) for c in cells]
        )
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip())
