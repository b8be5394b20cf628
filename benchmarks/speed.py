"""Run the speed benchmarks, and write their tables into docs/benchmarks.md.

Usage: speed.py [PART ...], where the parts are those of PARTS. By default, all.
"""

import math
import multiprocessing
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import cmdstan
import command_speed
import deconfound_speed
import fit_speed
import mr_speed
import network_speed
import psutil
import score_speed
import search_trials
from measure import Job, Row, Rows
from threadpoolctl import threadpool_limits

import pyorch
from pyorch.progress import Progress
from pyorch.stan.toolchain import find_toolchain

PAGE = Path(__file__).resolve().parents[1] / "docs" / "benchmarks.md"
PARTS: dict[str, list[Job]] = {
    "shapes": [
        partial(fit_speed.shape_rows, name) for name in fit_speed.COMPARED | fit_speed.GROWING
    ],
    "commands": [
        score_speed.measure,
        deconfound_speed.sizes,
        deconfound_speed.against_plain,
        mr_speed.measure,
        network_speed.measure,
        command_speed.around_a_fit,
        command_speed.sampling,
    ],
    "search": [partial(search_trials.trial, name) for name in search_trials.COHORTS],
    "demo": [fit_speed.whole_demo],
    "compilation": [cmdstan.compilation],
}
ON_ALL_CORES = ("demo", "compilation")
PACKAGES = ["pyorch", "numpy", "pymc", "nutpie", "numpyro", "jax", "numba", "pybnesian"]


def take_a_core(cores: "multiprocessing.Queue[int]") -> None:
    """On one core, no contender pays for threads that only spin."""
    os.sched_setaffinity(0, {cores.get()})
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    threadpool_limits(1)
    for module in ("endotypes.pipeline", "endotypes.report", "deconfounder.pipeline"):
        import_module(f"pyorch.{module}")  # so that no timed call does


def in_a_new_folder(job: Job) -> Rows:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = job()
    print(*rows, sep="\n", flush=True)
    return rows


def cell(value: object) -> str:
    if isinstance(value, float):
        digits = 0 if value >= 30 else 1 if value >= 3 else 2
        return "" if math.isnan(value) else f"{value:,.{digits}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def markdown(rows: list[Row]) -> str:
    names = list(rows[0])
    aligned = [
        "---" if name in ("Cohort", "Job", "Size", "Peer", "By") else "--:" for name in names
    ]
    lines = [names, aligned, *([cell(row.get(name, "")) for name in names] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write(name: str, text: str) -> None:
    pattern = rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)"
    page, count = re.subn(pattern, lambda found: f"{found[1]}{text}\n{found[2]}", PAGE.read_text())
    assert count == 1, f"{PAGE.name} has no place for {name}"
    PAGE.write_text(page)


def write_tables(found: Rows) -> None:
    for name in dict.fromkeys(name for name, _ in found):
        rows = [row for table, row in found if table == name]
        if name == "hmc":
            rates = ["pyorch", "nutpie", "NumPyro", "Lead"]
            means = {key: statistics.geometric_mean(row[key] for row in rows) for key in rates}
            rows.append({"Cohort": "Geometric mean", **means})
        write(name, markdown(rows))


def machine() -> str:
    def said(*command: str) -> str:
        return subprocess.check_output(command, text=True).strip()

    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    toolchain = find_toolchain(Progress(quiet=True))
    software = [
        f"Python {platform.python_version()}",
        f"CmdStan {toolchain.version} ({toolchain.vector_flags or 'portable'})",
        *(f"{name} {version(name)}" for name in PACKAGES),
        "bnlearn " + said("Rscript", "-e", 'cat(format(packageVersion("bnlearn")))'),
        " ".join(said("plink2", "--version").split()[:3]),
    ]
    memory, cores = psutil.virtual_memory().total / 2**30, len(os.sched_getaffinity(0))
    hardware = f"Measured on {cores} cores ({processor}), with {memory:.0f} GB."
    return f"{hardware}\n{', '.join(software)}."


def main(*parts: str) -> None:
    described = machine()  # first, as it fails if a peer is missing
    pyorch.setup(quiet=True)
    context, chosen = multiprocessing.get_context("spawn"), parts or tuple(PARTS)
    cores = context.Queue()
    for core in (usable := os.sched_getaffinity(0)):
        cores.put(core)
    with ProcessPoolExecutor(len(usable), context, take_a_core, (cores,)) as pool:
        started = [
            [pool.submit(in_a_new_folder, job) for job in PARTS[part]]
            for part in chosen
            if part not in ON_ALL_CORES
        ]
        for jobs in started:
            if not any(job.exception() for job in jobs):
                write_tables([row for job in jobs for row in job.result()])
    for job in (job for jobs in started for job in jobs):
        job.result()  # an error is raised only now, so that it costs no other part
    for part in (part for part in chosen if part in ON_ALL_CORES):
        write_tables([row for job in PARTS[part] for row in in_a_new_folder(job)])
    if set(chosen) == set(PARTS):
        write("machine", described)


if __name__ == "__main__":
    main(*sys.argv[1:])
