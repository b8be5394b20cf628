"""Work on finished runs."""

from importlib import import_module
from pathlib import Path
from typing import Any

from pyorch.errors import InputError
from pyorch.options import FigureFormat, check_options
from pyorch.runs.run import RUNS, Run, load_run

_REPORTS = {  # the module whose write_report serves each analysis
    "endotypes": "endotypes.report",
    "score": "scores.report",
    "deconfound": "deconfounder.report",
    "mr": "mendelian.report",
    "network": "networks.report",
    "sample": "workflows.sample_report",
    "compare": "workflows.compare_report",
}
_RESULTS = ("people", "classes", "verdict", "log_evidence", "elpd_loo")


def report(run: str | Path | Run, *, figures: FigureFormat = "svg") -> Path:
    """Write a run's report again, from its folder alone, and return the report's path.

    Args:
        run: A name under runs/, a path, or what `fit` returned.
        figures: Also save each figure in this format, in the run's figures/ folder.
    """
    check_options(figures=figures)
    run = load_run(run)
    return import_module(f"pyorch.{_REPORTS[run.analysis]}").write_report(run, figures)


def list_runs() -> list[dict[str, Any]]:
    """A record for each run under runs/, oldest first. What a run lacks is None."""
    found = []
    for path in RUNS.glob("[!.]*/run.json"):
        record: dict[str, Any] = dict.fromkeys(
            ["name", "analysis", "created", "model", "status", *_RESULTS]
        )
        try:
            run = load_run(path.parent)
            statuses = {check.status for check in run.checks}
            record |= {key: run.results.get(key) for key in _RESULTS} | {
                "analysis": run.analysis,
                "created": run.manifest["created"],
                "model": run.manifest.get("model", {}).get("file"),
                "status": next((s for s in ("fail", "warn") if s in statuses), "pass"),
            }
        except (InputError, KeyError):
            record["status"] = "unreadable"
        found.append(record | {"name": path.parent.name})
    return sorted(found, key=lambda record: (record["created"] or "", record["name"]))
