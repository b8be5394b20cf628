"""One map over tasks, and the seeds that make its results independent of the worker count.

Workers are threads, since the work happens in child programs or in code that frees the
interpreter. Threads start at once, and need no `__main__` guard in a user's script or notebook.
With a scheduler, the same threads hand their heavy steps to Dask and wait.
"""

import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pyorch.parallel.checkpoints import Checkpoints
from pyorch.parallel.children import Child, Outcome
from pyorch.parallel.cluster import Cluster
from pyorch.parallel.cores import usable_cores
from pyorch.progress import Progress

Task = TypeVar("Task")
Result = TypeVar("Result")

_ON_A_CLUSTER = 64  # tasks at a time, by default


@dataclass
class _Shared:
    """Between workers and their parts."""

    cores: threading.Semaphore
    children: set[Child] = field(default_factory=set)
    stopping: threading.Event = field(default_factory=threading.Event)
    inside: threading.local = field(default_factory=threading.local)
    checkpoints: Checkpoints | None = None
    cluster: Cluster | None = None


class Workers:
    """What every stage of a run shares: its cores, its seed and its progress display."""

    def __init__(
        self,
        jobs: int | None = None,
        seed: int = 1,
        quiet: bool = True,
        scheduler: str | None = None,
    ) -> None:
        self.jobs = jobs or (_ON_A_CLUSTER if scheduler else usable_cores())
        self.progress = Progress(quiet)
        self._seed, self._scheduler = seed, scheduler
        self._shared = _Shared(threading.Semaphore(self.jobs))

    def __reduce__(self) -> tuple[Any, ...]:
        """A task that is sent to Dask keeps its seeds, and has one core."""
        return Workers, (1, self._seed)

    @property
    def checkpoints(self) -> Checkpoints | None:
        return self._shared.checkpoints

    @contextmanager
    def writing(self, checkpoints: Checkpoints) -> Iterator[None]:
        """For the length of a run: keep its finished steps, and connect to any scheduler."""
        shared = self._shared
        shared.checkpoints = checkpoints
        try:
            if self._scheduler:
                shared.cluster = Cluster(self._scheduler)
                self.progress.say(f"Waiting for a worker of {self._scheduler}.")
                shared.cluster.check_workers(checkpoints.folder)
            yield
        finally:
            if shared.cluster:
                shared.cluster.close()
            shared.checkpoints = shared.cluster = None

    def rng(self, stage: str, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([self._seed, zlib.crc32(stage.encode()), index])

    def seed(self, stage: str, index: int = 0) -> int:
        return int(self.rng(stage, index).integers(1, 2**31))

    def part(self, stage: str, index: int = 0) -> "Workers":
        """Quiet workers with their own seeds, for a task that makes many calls on one core."""
        part = Workers(1, self.seed(stage, index))
        part._shared = self._shared
        return part

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
        """Results in task order. An error or Ctrl-C stops every task that is still running.

        A task may call `map` itself. No more than `jobs` child programs run at once.
        """
        shared = self._shared

        def marked(task: Task) -> Result:
            shared.inside.task = True
            return function(task)

        outermost = not getattr(shared.inside, "task", False)
        if outermost:
            shared.stopping.clear()
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                return list(pool.map(marked, tasks))
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                if outermost:  # an inner map's error may yet be caught by its task
                    shared.stopping.set()
                    for child in list(shared.children):
                        child.kill()
                raise

    def anywhere(self, function: Callable[[Task], Result]) -> Callable[[Task], Result]:
        """The function, to run on any cluster. So it must change nothing that it is given."""
        cluster = self._shared.cluster
        return cluster.remote(function, self.check_running) if cluster else function

    def in_batches(
        self,
        stage: str,
        function: Callable[[range], np.ndarray],
        count: int,
        size: int,
        advance: Callable[[int], None],
    ) -> list[np.ndarray]:
        """Work on the numbers below `count` anywhere, but for batches that were done before."""
        work, checkpoints = self.anywhere(function), self.checkpoints

        def batch(start: int) -> np.ndarray:
            self.check_running()
            numbers = range(start, min(start + size, count))
            step = partial(work, numbers)
            found = (
                checkpoints.array(f"{stage} {numbers}", step) if checkpoints is not None else step()
            )
            advance(len(numbers))
            return found

        return self.map(batch, range(0, count, size))

    def check_running(self) -> None:
        """For a long task in Python to call often, so that an error or Ctrl-C can stop it."""
        if self._shared.stopping.is_set():
            raise InterruptedError

    def run(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        on_line: Callable[[str], None] | None = None,
        anywhere: bool = False,
    ) -> Outcome:
        """Run a child program to its end."""
        shared = self._shared
        with shared.cores:
            if anywhere and shared.cluster:
                return shared.cluster.run(command, folder, environment, self.check_running)
            with Child(command, folder, environment) as child:
                shared.children.add(child)
                try:
                    self.check_running()
                    return child.finish(on_line)
                finally:
                    shared.children.discard(child)
