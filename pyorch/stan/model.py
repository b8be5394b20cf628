"""A compiled program with its data, and one method for each thing that CmdStan does with it."""

import errno
import hashlib
import json
import os
import re
import signal
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json
from stanio.json import process_dictionary

from pyorch.errors import ComputationError
from pyorch.parallel import Workers
from pyorch.stan.build import Program
from pyorch.stan.draws import Draws, read_draws
from pyorch.stan.splitting import GAIN

# Initial values by parameter name. Stan draws those that are absent uniformly on (-2, 2), or
# all of them within a given distance of 0.
Init = Mapping[str, Any] | float
_FULL_PRECISION = 17
_DROPS_CONSTANTS = re.compile(r"~|_lup[dm]f")
_WORTH_KEEPING = ("optimize", "laplace", "pathfinder", "variational", "sample")
_MOST_CHAINS = 250  # in one call, as each holds two files open
# Without a pad, glibc returns each gradient's temporaries to the system and faults them back in
# for the next. Huge pages make a pass over them quicker, but only a chain repays their setting up.
_PADDED = {"MALLOC_TOP_PAD_": str(2**26)}
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


class StanError(ComputationError):
    """One call of a Stan program gave no result."""


class Model:
    """Calls are independent of each other and safe to make from several threads.

    The data are written under `scratch`, which must be private: they are the patients'.
    """

    def __init__(
        self,
        program: Program,
        data: Mapping[str, Any],
        scratch: Path,
        workers: Workers,
        lighter: "Callable[[], Model] | None" = None,
    ) -> None:
        """`lighter` gives a model with the same parameters that is quicker to evaluate."""
        self._lighter = cache(lighter) if lighter else None
        self.program = program
        self.workers = workers
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        _write_json(self._folder / "data.json", {GAIN: 1, **data})  # `run` finds it by its place

    @cached_property
    def _data_digest(self) -> str:
        return hashlib.sha256((self._folder / "data.json").read_bytes()).hexdigest()

    def parameters(self, draws: Draws) -> Draws:
        return draws.only(self.program.blocks["parameters"])

    def data_error(self) -> str:
        """Why the program refuses its data, or "" if it takes them."""
        try:
            with self._call() as folder:
                self._run(folder, "log_prob", 1)  # it reads the data, and then asks for a point
        except StanError as error:
            return "" if "No input parameter files" in str(error) else str(error)
        return ""

    def optimize(
        self, init: Init, seed: int, jacobian: bool = True, whole: bool = False
    ) -> tuple[Draws, float]:
        """Where L-BFGS stops, and the log density there less the constants of `~` statements.

        With `whole`, the point comes with its transformed parameters and generated quantities.
        """
        method = f"optimize jacobian={int(jacobian)} iter=3000 algorithm=lbfgs history_size=30"
        with self._call() as folder:
            # A line search also fails at an optimum, so callers judge the point by its gradient.
            output = self._run(folder, method, seed, init, tolerant=True)
        return output if whole else self.parameters(output), float(output["lp__"][0])

    def laplace(self, mode: Draws, draws: int, seed: int) -> tuple[Draws, np.ndarray, np.ndarray]:
        """Draws from the Gaussian at a mode, with the unconstrained gradient and Hessian."""
        with self._call() as folder:
            _write_json(folder / "mode.json", mode.point())
            method = f"laplace mode=mode.json draws={draws}"
            output = self._run(folder, method, seed, output="diagnostic_file=hessian.json")
            found = json.loads((folder / "hessian.json").read_text())
        return output, np.array(found["gradient"], float), np.array(found["Hessian"], float)

    def run(
        self,
        method: str,
        seed: int,
        init: Init,
        metric: np.ndarray | None = None,
        on_line: Callable[[str], None] | None = None,
        gain: float = 1.0,
    ) -> tuple[Draws, np.ndarray | None]:
        """Any method, in CmdStan's own words. Also returns the metric if the method saved one.

        `metric` is written to metric.json, for `method` to name. `gain` multiplies the gradient.
        """
        with self._call() as folder:
            if metric is not None:
                _write_json(folder / "metric.json", {"inv_metric": metric})
            if gain != 1:
                data = (self._folder / "data.json").read_bytes()
                (folder / "data.json").write_bytes(data.replace(b"1", repr(gain).encode(), 1))
            output = self._run(folder, method, seed, init, on_line=on_line)
            saved = folder / "output_metric.json"
            if saved.exists():
                return output, np.array(json.loads(saved.read_text())["inv_metric"])
        return output, None

    def log_density(self, points: Draws, jacobian: bool = True) -> np.ndarray:
        """The log density at each point, less the constants of `~` statements."""
        with self._call() as folder:
            self.parameters(points).write(folder / "points.csv")
            method = f"log_prob constrained_params=points.csv jacobian={int(jacobian)}"
            return self._run(folder, method, 1)["lp__"]

    def unconstrained_log_density(self, points: np.ndarray) -> np.ndarray:
        """The same at unconstrained points, and minus infinity where the model rejects one."""
        found: list[float] = []
        while len(found) < len(points):
            # CmdStan stops at a rejected point, so the next call takes up after it.
            with self._call() as folder, suppress(StanError):
                _write_json(folder / "points.json", {"params_r": points[len(found) :]})
                method = "log_prob unconstrained_params=points.json"
                found += self._run(folder, method, 1, tolerant=True)["lp__"].tolist()
            found += [-np.inf] * (len(found) < len(points))
        return np.nan_to_num(found, nan=-np.inf, neginf=-np.inf)

    def dropped_constant(self, point: Draws) -> float:
        """What `~` statements leave out of the log density."""
        if not any(_DROPS_CONSTANTS.search(text) for text in self.program.source.files.values()):
            return 0.0
        with self._call() as folder:
            # Newton's method starts by writing the whole log density at its initial point.
            method = "optimize jacobian=1 iter=1 save_iterations=1 algorithm=newton"
            whole = self._run(folder, method, 1, point.point(), tolerant=True)["lp__"][0]
        return float(whole - self.log_density(point)[0])

    def unconstrain(self, points: Draws) -> np.ndarray:
        """The points on the unconstrained scale.

        CmdStan shows that scale only in a sampler's diagnostic file, so each point starts a
        chain that takes one step too small to move it.
        """
        if self._lighter:
            return self._lighter().unconstrain(points)
        if len(points) > _MOST_CHAINS:
            parts = np.array_split(np.arange(len(points)), -(-len(points) // _MOST_CHAINS))
            return np.vstack([self.unconstrain(points.take(rows)) for rows in parts])
        method = (
            f"sample num_chains={len(points)} num_warmup=0 num_samples=1 adapt engaged=0 "
            "algorithm=hmc engine=nuts max_depth=1 metric=unit_e stepsize=1e-100 init=point.json"
        )
        found = []
        with self._call() as folder:
            for row in range(len(points)):
                _write_json(folder / f"point_{row + 1}.json", points.point(row))
            self._run(folder, method, 1, output="diagnostic_file=state.csv", result="state_1.csv")
            for row in range(len(points)):
                state = read_draws(folder / f"state_{row + 1}.csv")
                if state is None:
                    raise StanError("A draw could not be put on the unconstrained scale.")
                # After the sampler's own columns come position, momentum and gradient.
                first = state.columns.index("energy__") + 1
                found.append(state.values[0, first:].reshape(3, -1)[0])
        return np.array(found)

    def generate(self, draws: Draws, seed: int, digits: int = 6) -> Draws:
        """The generated quantities for each draw."""
        with self._call() as folder:
            self.parameters(draws).write(folder / "draws.csv")
            method = "generate_quantities fitted_params=draws.csv"
            return self._run(folder, method, seed, digits=digits)

    @contextmanager
    def _call(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            yield Path(folder)

    def _run(
        self,
        folder: Path,
        method: str,
        seed: int,
        init: Init | None = None,
        *,
        output: str = "",
        result: str = "output.csv",
        digits: int = _FULL_PRECISION,
        tolerant: bool = False,
        on_line: Callable[[str], None] | None = None,
    ) -> Draws:
        start = f"init={init}" if isinstance(init, float) else "init=init.json" if init else ""
        if init and isinstance(init, Mapping):
            _write_json(folder / "init.json", init)
        # Paths are relative, since CmdStan would split a user's own at a comma.
        data = "data.json" if (folder / "data.json").exists() else "../data.json"
        arguments = (
            f"{method} {start} data file={data} "
            f"random seed={seed} output file=output.csv sig_figs={digits} "
            f"refresh={50 if on_line else 0} {output}"
        )
        command = [str(self.program.executable), *arguments.split()]
        environment = (
            _PADDED | (_HUGE_PAGES if on_line else {}) | self.program.toolchain.environment
        )

        def step() -> tuple[int, list[str]]:
            status, lines = self.workers.run(command, folder, environment, on_line, anywhere=True)
            _check_undisturbed(folder / result, status, lines)
            return status, lines

        checkpoints = self.workers.checkpoints
        if checkpoints is not None and method.startswith(_WORTH_KEEPING):
            status, lines = checkpoints.program(f"{command} {self._data_digest}", folder, step)
        else:
            status, lines = step()
        if on_line:  # a step that ran elsewhere, or earlier, has shown no progress yet
            for line in [line for line in lines if line.startswith("Iteration:")][-1:]:
                on_line(line)
        draws = read_draws(folder / result) if status == 0 or (tolerant and status > 0) else None
        if draws is None:
            raise StanError(_cause(lines, status))
        return draws


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    # The standard library's encoder would take longer than Stan does.
    path.write_bytes(to_json(process_dictionary(content), inf_nan_mode="constants"))


def _check_undisturbed(path: Path, status: int, lines: list[str]) -> None:
    """Neither a kill nor a full disk may pass for a failed start, or for a short chain."""
    if -status in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGXCPU):
        raise ComputationError(
            f"Stan was stopped from outside, by {signal.Signals(-status).name}. If memory ran out, "
            "lower --jobs. The same command takes up from here."
        )
    if -status == signal.SIGILL:
        raise ComputationError(
            "Stan ran on a processor without the AVX2 instructions that it was compiled for. "
            "Set PYORCH_PORTABLE=1, and repeat the command."
        )
    cut = -status == signal.SIGXFSZ or any("iostream error" in line for line in lines)
    if not status and path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            cut |= file.read() != b"\n"
    if cut:
        raise OSError(errno.ENOSPC, "Stan could not write all of its output: the disk may be full")


def _cause(lines: list[str], status: int) -> str:
    """The line of Stan's output that best explains a failure."""
    if status < 0:
        return f"Stan was stopped by signal {-status}."
    exceptions = [line for line in lines if "Exception" in line]
    return (exceptions or lines or [f"Stan exited with status {status}."])[-1].strip()
