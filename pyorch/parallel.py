"""One map over tasks, and the seeds that make its results independent of the worker count.

The work happens in child programs, so workers are threads that wait for them. Threads start at
once, and need no `__main__` guard in a user's script or notebook.
"""

import os
import subprocess
import threading
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from pyorch.progress import Progress

Task = TypeVar("Task")
Result = TypeVar("Result")


class Workers:
    """What every stage of a run shares: its cores, its seed and its progress display."""

    def __init__(self, jobs: int | None = None, seed: int = 1, quiet: bool = True) -> None:
        self.jobs = jobs or _usable_cores()
        self.progress = Progress(quiet)
        self._seed = seed
        self._children: set[subprocess.Popen[str]] = set()
        self._stopping = threading.Event()
        self._cores = threading.Semaphore(self.jobs)
        self._inside = threading.local()

    def rng(self, stage: str, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([self._seed, zlib.crc32(stage.encode()), index])

    def seed(self, stage: str, index: int = 0) -> int:
        return int(self.rng(stage, index).integers(1, 2**31))

    def part(self, stage: str, index: int = 0) -> "Workers":
        """Quiet workers with their own seeds, for a task that makes many calls on one core."""
        part = Workers(1, self.seed(stage, index))
        part._children, part._stopping = self._children, self._stopping
        part._cores, part._inside = self._cores, self._inside
        return part

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
        """Results in task order. An error or Ctrl-C stops every task that is still running.

        A task may call `map` itself. No more than `jobs` child programs run at once.
        """

        def marked(task: Task) -> Result:
            self._inside.task = True
            return function(task)

        outermost = not getattr(self._inside, "task", False)
        if outermost:
            self._stopping.clear()
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                return list(pool.map(marked, tasks))
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                if outermost:  # an inner map's error may yet be caught by its task
                    self._stopping.set()
                    for child in list(self._children):
                        child.kill()
                raise

    def check_running(self) -> None:
        """For a long task in Python to call often, so that an error or Ctrl-C can stop it."""
        if self._stopping.is_set():
            raise InterruptedError

    def run(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        on_line: Callable[[str], None] | None = None,
    ) -> tuple[int, list[str]]:
        """Run a child program to its end. Returns its exit status and its last lines."""
        lines: deque[str] = deque(maxlen=40)
        with (
            self._cores,
            subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            ) as child,
        ):
            self._children.add(child)
            try:
                self.check_running()
                for line in child.stdout or ():
                    lines.append(line.rstrip())
                    if on_line:
                        on_line(line)
                return child.wait(), [line for line in lines if line]
            finally:
                child.kill()
                self._children.discard(child)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
