"""Measure a command together with every program that it starts."""

import os
import subprocess
import time
from contextlib import suppress

import psutil


def run_measured(command: list[str]) -> tuple[float, float, float]:
    """CPU seconds, wall seconds, and the peak of the processes' summed resident megabytes."""
    wall, cpu, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    with psutil.Popen(command) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return sum(os.times()[2:4]) - cpu, time.perf_counter() - wall, peak / 1e6
