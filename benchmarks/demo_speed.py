"""Time pyorch on the demo cohort, beside the plain Stan workflow and PyMC with nutpie.

Compilation is not counted for any of them. Prints the tables in docs/benchmarks.md.
"""

import argparse
import platform
import re
import sys
import tempfile
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from process_tree import run_measured
from pymc_peer import compile_peer, sample_peer
from threadpoolctl import threadpool_limits

import pyorch
from pyorch.endotypes.cohort import prepare
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.stan_data import stan_data
from pyorch.endotypes.study import read_study
from pyorch.parallel import Workers
from pyorch.runs.timings import Timings, timed
from pyorch.stan.build import PLAIN, build
from pyorch.stan.diagnostics import diagnose
from pyorch.stan.model import Model, StanError
from pyorch.stan.source import MIXTURE, read_source
from pyorch.workflows.demo import write_demo

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Result:
    """`draws` is (chains, draws, parameters), with the parameters in one order for all."""

    draws: np.ndarray
    sampling_cpu: float
    cpu: float = np.nan
    wall: float = np.nan
    megabytes: float = np.nan

    @property
    def least_ess(self) -> float:
        return diagnose(self.draws, 0).least_ess


def in_order(gate: np.ndarray, beta: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Arrays of (chains, draws, ...), with the class as the slowest of the other axes."""
    return np.concatenate([part.reshape(*part.shape[:2], -1) for part in (gate, beta, sigma)], 2)


def run_pyorch(study: Path, seed: int) -> Result:
    """The whole command, from the interpreter's start to the written report."""
    command = [
        sys.executable,
        "-m",
        "pyorch",
        "fit",
        str(study),
        f"--seed={seed}",
        f"--name={seed}",
    ]
    cpu, wall, megabytes = run_measured([*command, "--quiet"])
    run = pyorch.load_run(str(seed))
    posterior = run.posterior()["posterior"]
    parts = (posterior[name].to_numpy().swapaxes(2, 3) for name in ("gate_step", "beta", "sigma"))
    sampling = run.manifest["timings"]["sampling"]["cpu_s"]
    return Result(in_order(*parts), sampling, cpu, wall, megabytes)


def run_nutpie(compiled: Any, seed: int, **options: Any) -> Result:
    timings: Timings = {}
    with timed(timings, "sampling"):
        parts = sample_peer(compiled, seed, **options)
    return Result(in_order(*parts), timings["sampling"]["cpu_s"])


def run_plain(model: Model) -> Result:
    """Twenty ADVI starts, then four NUTS chains from the best one's mean, all at the defaults."""

    def advi(seed: int) -> tuple[float, Any]:
        lines: list[str] = []
        try:
            output, _ = model.run("variational", seed, {}, on_line=lines.append)
        except StanError:
            return -np.inf, None
        elbos = re.findall(r"^\s*\d+\s+(-?\d+\.\d+)\s+\d", "".join(lines), re.MULTILINE)
        return float(elbos[-1]), model.parameters(output).point(0)

    timings: Timings = {}
    with timed(timings, "all"):
        _, init = max(model.workers.map(advi, range(1, 21)), key=lambda start: start[0])
        with timed(timings, "sampling"):
            chains = model.workers.map(lambda seed: model.run("sample", seed, init)[0], range(1, 5))
    parts = (np.array([c[name] for c in chains]) for name in ("gate_step", "beta", "sigma"))
    whole = timings["all"]
    return Result(in_order(*parts), timings["sampling"]["cpu_s"], whole["cpu_s"], whole["wall_s"])


def show(results: dict[str, list[Result]]) -> None:
    ours = np.concatenate([result.draws for result in results["pyorch"]], axis=1)
    mean, sd = ours.mean(axis=(0, 1)), ours.std(axis=(0, 1))
    print("| HMC | Runs | CPU s | Least ESS | ESS per CPU s (range) | pyorch's lead | Off, SDs |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    rates = {name: [r.least_ess / r.sampling_cpu for r in own] for name, own in results.items()}
    for name, own in results.items():
        theirs = np.concatenate([result.draws for result in own], axis=1).mean(axis=(0, 1))
        print(
            f"| {name} | {len(own)} | {np.mean([r.sampling_cpu for r in own]):.1f} "
            f"| {np.mean([r.least_ess for r in own]):,.0f} "
            f"| {np.mean(rates[name]):.1f} ({min(rates[name]):.1f} to {max(rates[name]):.1f}) "
            f"| {np.mean(rates['pyorch']) / np.mean(rates[name]):.2f} "
            f"| {(np.abs(theirs - mean) / sd).max():.2f} |"
        )
    print("\n| Whole fit | CPU s | Wall s | Peak MB |\n|---|--:|--:|--:|")
    for name, own in results.items():
        if np.isfinite(own[0].cpu):
            cpu, wall = np.mean([(result.cpu, result.wall) for result in own], axis=0)
            peak = f"{max(result.megabytes for result in own):.0f}".replace("nan", "–")
            print(f"| {name} | {cpu:.1f} | {wall:.1f} | {peak} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="runs of pyorch and of nutpie")
    parser.add_argument("--no-plain", action="store_true", help="skip the slow plain workflow")
    arguments = parser.parse_args()

    workers = Workers()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), threadpool_limits(1):
        study = write_demo(Path("demo"))
        cohort = prepare(*read_study(study))
        program, data = build(read_source(MIXTURE), workers), stan_data(cohort, anchored=True)
        plain = build(read_source(HERE / "plain.stan"), workers, PLAIN)
        mode = Mixture(program, cohort, Path(folder), workers).search("laplace", None).modes[0]
        compiled = compile_peer(data, mode.optimum.point())
        contenders = {
            "pyorch": partial(run_pyorch, study),
            "PyMC, nutpie": partial(run_nutpie, compiled),
            "PyMC, nutpie, low-rank metric": partial(run_nutpie, compiled, adaptation="low_rank"),
        }
        results: dict[str, list[Result]] = {name: [] for name in contenders}
        for seed in range(101, 101 + arguments.seeds):  # in turn, so that drift hits all alike
            for name, contender in contenders.items():
                results[name].append(contender(seed))
        if not arguments.no_plain:
            results["plain workflow"] = [run_plain(Model(plain, data, Path(folder), workers))]

    packages = ", ".join(f"{name} {version(name)}" for name in ("pymc", "nutpie", "numba"))
    print(f"{workers.jobs} cores, {platform.machine()}, Python {platform.python_version()},")
    print(f"CmdStan {program.toolchain.version}, {packages}\n")
    show(results)


if __name__ == "__main__":
    main()
