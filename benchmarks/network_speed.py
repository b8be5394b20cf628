"""CPU seconds of `network` beside R's bnlearn and PyBNesian. Run it on one core, with taskset."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from network_accuracy import random_gaussian
from process_tree import run_measured

import pyorch

HERE = Path(__file__).parent.absolute()
PEERS = {
    "bnlearn": ["Rscript", str(HERE / "network_peers.R")],
    "PyBNesian": [sys.executable, str(HERE / "network_peers.py")],
}


def command(table: Path | str, *options: str) -> tuple[float, float]:
    start = [sys.executable, "-m", "pyorch", "network", str(table), "--overwrite", "--quiet"]
    cpu, _, peak = run_measured([*start, *options])
    return cpu, peak


def compared(table: Path, method: str, resamples: int) -> dict[str, float]:
    """The peers climb hills, whatever our method is."""
    found = {}
    for peer, start in PEERS.items():
        before = sum(os.times()[2:4])
        found[f"{peer} call"] = float(subprocess.check_output([*start, str(table), str(resamples)]))
        found[f"{peer} script"] = sum(os.times()[2:4]) - before
    began = time.process_time()
    pyorch.network(
        table, method=method, bootstrap=resamples, report=False, overwrite=True, quiet=True
    )
    found["our call"] = time.process_time() - began
    options = ["--method", method, "--bootstrap", str(resamples)]
    found["our command, no report"] = command(table, *options, "--no-report")[0]
    found["our command"] = command(table, *options)[0]
    return found


def main(folder: Path) -> None:
    rogers, alarm = folder / "rogers.csv", folder / "alarm.csv.gz"
    pyorch.network(rogers, bootstrap=0, quiet=True)  # which compiles, and imports
    cases = {"Rogers, hc, 100": (rogers, "hc", 100), "alarm, hc, 100": (alarm, "hc", 100)}
    cases["Rogers, order, 200"] = rogers, "order", 200
    print(
        pd.DataFrame({name: compared(*case) for name, case in cases.items()}).round(2), flush=True
    )
    print("alarm, by default: {:.1f} s, {:.0f} MB".format(*command(alarm)), flush=True)
    random_gaussian(200, 10_000, 4, 0)[0].to_csv("large.csv", index=False)
    for options in (["--bootstrap", "0"], ["--method", "hc"], []):
        print(
            "200 by 10,000",
            *options,
            "{:.1f} s, {:.0f} MB".format(*command("large.csv", *options)),
            flush=True,
        )


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    data = Path(os.environ["PYORCH_REFERENCE_DATA"]).absolute() / "networks"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(data)
