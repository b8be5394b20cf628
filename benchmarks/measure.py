"""Measure a command, together with every program that it starts, or a call."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

from pyorch.runs.timings import cpu_seconds

Row = dict[str, object]
Rows = list[tuple[str, Row]]  # each with the name of its table
Job = Callable[[], Rows]


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float  # the peak of the processes' summed resident memory


def run_measured(command: Sequence[object]) -> Cost:
    wall, peak = time.perf_counter(), 0
    children = sum(psutil.Process().cpu_times()[2:4])
    with psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.1)
    if process.returncode not in (0, 3):  # a failed check is reported with the time
        raise subprocess.CalledProcessError(process.returncode, process.args)
    cpu = sum(psutil.Process().cpu_times()[2:4]) - children
    return Cost(cpu, time.perf_counter() - wall, peak / 1e6)


def command(line: str) -> Cost:
    return run_measured([sys.executable, "-m", "pyorch", *line.split()])


def call(function: Callable[..., object], *arguments: object, **options: object) -> float:
    """CPU seconds."""
    began = cpu_seconds()
    function(*arguments, **options)
    return cpu_seconds() - began


def size_row(name: str, size: str, cost: Cost, python: float) -> tuple[str, Row]:
    figures = {"Command": cost.cpu, "Python": python, "Peak MB": round(cost.megabytes)}
    return "sizes", {"Job": f"`{name}`", "Size": size, **figures}


def peer_row(
    job: str, peer: str, theirs: float, cost: Cost, python: float, script: float | None = None
) -> tuple[str, Row]:
    """`script` is the peer's time with its start-up, where `theirs` is that of a call."""
    leads = {"Command's lead": (script or theirs) / cost.cpu, "Python's lead": theirs / python}
    times = {"Its time": script or theirs, "Command": cost.cpu, "Python": python}
    return "peers", {"Job": job, "Peer": peer, **times, **leads}
