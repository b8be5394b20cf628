"""Time `network` at three sizes, and beside R's bnlearn and PyBNesian."""

import os
import subprocess
import sys
from pathlib import Path

from measure import Rows, call, command, peer_row, size_row
from network_accuracy import random_gaussian

import pyorch
from pyorch.runs.timings import cpu_seconds

HERE = Path(__file__).resolve().parent
PEERS = {
    "bnlearn": ["Rscript", HERE / "network_peers.R"],
    "PyBNesian": [sys.executable, HERE / "network_peers.py"],
}
QUIET = {"overwrite": True, "quiet": True}


def compared(table: Path, method: str, resamples: int) -> Rows:
    """The peers climb hills, whatever our method is. Neither side writes a report."""
    options = f"--method {method} --bootstrap {resamples} --no-report --overwrite --quiet"
    cost = command(f"network {table} {options}")
    python = call(pyorch.network, table, method=method, bootstrap=resamples, report=False, **QUIET)
    job, rows = f"`network`, {table.name.partition('.')[0]}, {resamples} of `{method}`", []
    for peer, start in PEERS.items():
        began = cpu_seconds()
        theirs = float(subprocess.check_output([*start, table, str(resamples)]))
        rows.append(peer_row(job, peer, theirs, cost, python, script=cpu_seconds() - began))
    return rows


def measure() -> Rows:
    folder = Path(os.environ["PYORCH_REFERENCE_DATA"], "networks")
    rogers, alarm = folder / "rogers.csv", folder / "alarm.csv.gz"
    for table in (rogers, alarm):  # which compiles, and imports
        pyorch.network(table, bootstrap=0, **QUIET)
    rows = [
        *compared(rogers, "hc", 100),
        *compared(alarm, "hc", 100),
        *compared(rogers, "order", 200),
    ]
    for variables, people in ((8, 100), (26, 400), (26, 4000), (80, 4000)):
        frame = random_gaussian(variables, people, 3, people)[0]
        frame.to_csv("table.csv", index=False)
        cost = command("network table.csv --overwrite --quiet")
        size = f"{people:,} people, {variables} variables"
        rows.append(size_row("network", size, cost, call(pyorch.network, frame, **QUIET)))
    return rows
