"""Runs side by side: their evidence, their memberships, their estimates and their starts."""

import hashlib
import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from pyorch.endotypes.partitions import agreement, crossed
from pyorch.errors import InputError, listed
from pyorch.runs.draft import claim
from pyorch.runs.run import Check, Run, load_run
from pyorch.runs.timings import Timings, timed
from pyorch.stan.importance import total
from pyorch.workflows.compare_report import write_report
from pyorch.workflows.correspondence import estimates_table, shared_memberships, starts_tables

MOST_RUNS = 12
_AGREEMENT = ["run", "other", "people", "same_class", "adjusted_rand"]
_CROSSED = ["run", "other", "class", "other_class", "people"]


def compare(*runs: str | Path | Run, name: str | None = None, overwrite: bool = False) -> Run:
    """Set finished runs side by side, in a run and a report of its own.

    Args:
        runs: Two or more names under runs/, paths, or what `fit` and `sample` returned.
        name: The comparison's name. By default, the runs' names joined by +.
        overwrite: Replace a finished run of this name.
    """
    labelled = _labelled([load_run(run) for run in runs])
    name = name or "+".join(run.name for run in labelled.values())[:100]
    if any(run.path == Path("runs", name).absolute() for run in labelled.values()):
        raise InputError(f"{name} is one of the runs compared. Give the comparison another --name.")
    identity = {
        "analysis": "compare",
        "inputs": [{"file": label, "sha256": _digest(run)} for label, run in labelled.items()],
    }
    timings: Timings = {}
    with claim(name, identity, overwrite) as claimed:
        if not isinstance(claimed, Run):
            with timed(timings, "summaries"):
                table = _runs_table(labelled)
                claimed.write_tables(
                    {
                        "runs": table,
                        "estimates": estimates_table(labelled),
                        **_membership_tables(labelled),
                        **starts_tables(labelled),
                    }
                )
            claimed = claimed.finish(_checks(table), {"runs": list(labelled)}, timings)
        write_report(claimed)
        return claimed


def _labelled(runs: list[Run]) -> dict[str, Run]:
    if not 2 <= len({run.path.resolve() for run in runs}) == len(runs) <= MOST_RUNS:
        raise InputError(f"Name from 2 to {MOST_RUNS} different runs. `pyorch runs` lists them.")
    if others := [run.name for run in runs if run.analysis == "compare"]:
        raise InputError(
            f"{listed(others)} is itself a comparison. Name the runs that it compares."
        )
    if others := [run.name for run in runs if run.analysis not in ("endotypes", "sample")]:
        raise InputError(
            f"{listed(others)} is not from `fit` or `sample`, so it cannot be compared."
        )
    names = [run.name for run in runs]
    return {
        run.name if names.count(run.name) == 1 else f"{run.name} ({n})": run
        for n, run in enumerate(runs, 1)
    }


def _digest(run: Run) -> str:
    return hashlib.sha256(json.dumps(run.manifest | {"timings": None}).encode()).hexdigest()


def _runs_table(runs: dict[str, Run]) -> pd.DataFrame:
    """Differences are from the best run that explains the same observations, if there is one."""
    observed = [run.results.get("observations") for run in runs.values()]
    groups = list(dict.fromkeys(filter(None, observed)))
    rows = []
    for (label, run), own in zip(runs.items(), observed, strict=True):
        results = run.results
        row = {
            "run": label,
            "model": run.manifest["model"]["file"],
            "passed": run.passed,
            "verdict": results.get("verdict", ""),
            "observations": groups.index(own) + 1 if own else np.nan,
            "reliable": any(c.name == "Evidence" and c.status == "pass" for c in run.checks),
        }
        numbers = ("people", "classes", "log_evidence", "log_evidence_se", "elpd_loo")
        row |= {key: results.get(key, np.nan) for key in numbers}
        row |= dict.fromkeys(
            ["evidence_diff", "evidence_diff_se", "elpd_diff", "elpd_diff_se"], np.nan
        )
        alike = [
            other for other in runs.values() if own and other.results.get("observations") == own
        ]
        if len(alike) > 1:
            best = max(alike, key=lambda other: other.results["log_evidence"])
            row["evidence_diff"] = results["log_evidence"] - best.results["log_evidence"]
            errors = (results["log_evidence_se"], best.results["log_evidence_se"])
            row["evidence_diff_se"] = 0.0 if best is run else float(np.hypot(*errors))
        if len(alike) > 1 and "loo" in run.tables:
            best = max(alike, key=lambda other: other.results["elpd_loo"])
            row["elpd_diff"], row["elpd_diff_se"] = total((_elpd(run) - _elpd(best)).to_numpy())
        rows.append(row)
    return pd.DataFrame(rows).astype(dict.fromkeys(["people", "classes", "observations"], "Int64"))


def _elpd(run: Run) -> pd.Series:
    table = run.table("loo")
    return table["elpd_loo"].set_axis(table.iloc[:, 0].astype(str))


def _membership_tables(runs: dict[str, Run]) -> dict[str, pd.DataFrame]:
    pairs, cells = [], []
    for first, second in combinations(runs, 2):
        if shared := shared_memberships(runs[first], runs[second]):
            counts = crossed(*shared)
            pairs.append(
                {"run": first, "other": second, "people": counts.sum(), **agreement(counts)}
            )
            cells += [(first, second, a + 1, b + 1, n) for (a, b), n in np.ndenumerate(counts)]
    return {
        "memberships": pd.DataFrame(pairs, columns=_AGREEMENT),
        "crossed": pd.DataFrame(cells, columns=_CROSSED),
    }


def _checks(table: pd.DataFrame) -> list[Check]:
    failed, alone = table["run"][~table["passed"]], table["run"][table["evidence_diff"].isna()]
    checks = [Check("Runs", "pass", "Each passed the checks on its computation.")]
    if len(failed):
        checks = [
            Check("Runs", "fail", f"{listed(failed.tolist())} failed a check on the computation.")
        ]
    if len(alone):
        message = (
            f"Evidence and LOO are not compared for {listed(alone.tolist())}: no other run is "
            "known to explain the same outcomes of the same people."
        )
        return [*checks, Check("Observations", "warn", message)]
    if table["observations"].nunique() > 1:
        message = "Evidence and LOO are compared only within each set of people and outcomes."
        return [*checks, Check("Observations", "warn", message)]
    return [
        *checks,
        Check("Observations", "pass", "All explain the same outcomes of the same people."),
    ]
