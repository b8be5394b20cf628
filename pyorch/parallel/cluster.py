"""Run steps on the workers of a Dask scheduler, which share this machine's files."""

import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pyorch.errors import ComputationError, InputError, needs_extra
from pyorch.parallel.children import Child, Outcome

_CONNECTING, _POLLING = 10, 0.2  # seconds


class Cluster:
    def __init__(self, address: str) -> None:
        needs_extra("cluster", "--scheduler", "distributed")
        from distributed import Client

        try:
            self._client = Client(address, timeout=_CONNECTING, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Give its address as in "
                "tcp://node1:8786."
            ) from None

    def close(self) -> None:
        self._client.close()

    def check_workers(self, folder: Path) -> None:
        def look() -> tuple[bool, str]:
            return folder.is_dir(), version("pyorch")

        try:
            shared, theirs = self._call(look, lambda: None)
        except ModuleNotFoundError:
            shared, theirs = True, "not installed"
        if theirs != version("pyorch"):
            raise InputError(f"pyorch is {version('pyorch')} here, but {theirs} on the workers.")
        if not shared:
            raise InputError(
                f"The Dask workers cannot see {folder.parents[1]}. Run the command in a folder "
                "that they share, as the same user."
            )

    def remote(self, function: Callable[..., Any], poll: Callable[[], None]) -> Callable[..., Any]:
        """The function travels once, with its data. The scheduler keeps it in case of a loss."""
        import cloudpickle

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = self._client.submit(cloudpickle.loads, cloudpickle.dumps(function), pure=False)
        return lambda task: self._call(partial(_apply, task), poll, sent)

    def run(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        poll: Callable[[], None],
    ) -> Outcome:
        # Only what pyorch has set is sent. The rest may hold the user's secrets.
        added = {name: v for name, v in environment.items() if os.environ.get(name) != v}
        return self._call(partial(_run, list(command), folder, added), poll)

    def _call(self, function: Callable[..., Any], poll: Callable[[], None], *sent: Any) -> Any:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        future = self._client.submit(function, *sent, pure=False)
        try:
            finished = threading.Event()
            future.add_done_callback(lambda _: finished.set())
            while not finished.wait(_POLLING) and not future.done():
                poll()
            return future.result()
        except (KilledWorker, CancelledError) as error:
            raise ComputationError(
                f"The cluster lost a task: {error} Repeat the command to take up from here."
            ) from None
        finally:
            future.release()


def _apply(task: Any, function: Callable[[Any], Any]) -> Any:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)  # as on one machine, so that sums come out the same to the last digit
    return function(task)


def _run(command: list[str], folder: Path, added: dict[str, str]) -> Outcome:
    """On a worker. Dask cannot stop a task, so this watches for nobody wanting it any more."""
    from distributed import get_worker

    worker, done = get_worker(), threading.Event()
    task = worker.state.tasks[worker.get_current_task()]

    def watch() -> None:
        while not done.wait(_POLLING):
            if task.state == "cancelled":
                child.kill()

    with Child(command, folder, os.environ | added) as child:
        threading.Thread(target=watch, daemon=True).start()
        try:
            return child.finish()
        finally:
            done.set()
