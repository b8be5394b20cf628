"""Time `fit` on each shape of cohort, stage by stage, with its HMC beside the peers'."""

import json
import re
import subprocess
import sys
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cmdstan import as_installed
from measure import Row, Rows, call, command
from mixture_peers import PEERS
from shapes import Case, Shape, like_the_demo, nhanes

import pyorch
from pyorch.endotypes.cohort import prepare
from pyorch.endotypes.stan_data import stan_data
from pyorch.endotypes.study import read_study
from pyorch.parallel import Workers
from pyorch.runs.timings import Timings, timed
from pyorch.stan.diagnostics import diagnose
from pyorch.stan.model import Model, StanError
from pyorch.workflows.demo import write_demo

HERE, SEED = Path(__file__).resolve().parent, 500  # no cohort of this seed was tuned on
STAGES = ["search", "sampling", "evidence", "rival", "summaries", "report"]
SHAPES = [
    Shape(300, 1, 1),
    Shape(300, 2, 5, gaps=True),
    Shape(300, 3, 6, mixed=True),
    Shape(6000, 1, 5, gaps=True),
    Shape(6000, 2, 1),
    Shape(6000, 2, 6, mixed=True, gaps=True),
    Shape(6000, 4, 15),
    Shape(60_000, 1, 3),
    Shape(60_000, 2, 3, gaps=True),
]
COMPARED: dict[str, Callable[[], Case]] = {
    **{str(shape): partial(shape, SEED) for shape in SHAPES},
    "NHANES, 2 classes": partial(nhanes, 2),
    "NHANES, 3 classes": partial(nhanes, 3),
    "The demo": lambda: demo_case(),
}
GROWING = {f"Like the demo, {n:,}": partial(like_the_demo, n, SEED) for n in (600, 6000, 60_000)}


def demo_case() -> Case:
    study = write_demo(Path("demo"))
    return tomllib.loads(study.read_text()), pd.read_csv("demo/cohort.csv", dtype={"person": str})


def write_study(study: dict[str, Any]) -> None:
    def toml(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {toml(own)}" for key, own in value.items()) + "}"
        return json.dumps(value)

    lines = [f"{key} = {toml(value)}" for key, value in (study | {"data": "cohort.csv"}).items()]
    Path("study.toml").write_text("\n".join(lines))


def shape_rows(name: str) -> Rows:
    """One fit by the command and one from Python, with other seeds."""
    study, table = (COMPARED | GROWING)[name]()
    write_study(study)
    table.to_csv("cohort.csv", index=False)
    cost = command(f"fit study.toml --name 0 --seed {SEED} --quiet")
    python = call(pyorch.fit, study, table, name="1", seed=SEED + 1, quiet=True)
    runs = [pyorch.load_run(own) for own in "01"]
    spent = {stage: runs[0].manifest["timings"].get(stage, {}).get("cpu_s", 0) for stage in STAGES}
    shares = {"start-up": cost.cpu - sum(spent.values())} | spent
    row: Row = {"Cohort": name, "Command": cost.cpu, "Python": python}
    row |= {stage: f"{seconds / cost.cpu:.0%}" for stage, seconds in shares.items()}
    row |= {"Peak MB": round(cost.megabytes), "Passed": f"{sum(run.passed for run in runs)} of 2"}
    return [("stages", row), *([("hmc", hmc_row(name, runs))] if name in COMPARED else [])]


def parameters(run: pyorch.Run) -> dict[str, np.ndarray]:
    posterior = run.posterior()["posterior"]
    return {n: posterior[n].to_numpy() for n in ("gate_step", "beta", "sigma") if n in posterior}


def hmc_row(name: str, runs: list[pyorch.Run]) -> Row:
    rates: dict[str, float] = {"pyorch": 0.0}
    for run in runs:
        # The peers' order, with the class as the slowest axis after the chain and the draw.
        parts = [own.swapaxes(2, 3).reshape(*own.shape[:2], -1) for own in parameters(run).values()]
        ours, seconds = np.concatenate(parts, axis=2), run.manifest["timings"]["sampling"]["cpu_s"]
        rates["pyorch"] += diagnose(ours, 0).least_ess / seconds / len(runs)
    np.savez("data.npz", **stan_data(prepare(*read_study("study.toml"))))
    np.savez("mode.npz", **{n: own.mean(axis=(0, 1)) for n, own in parameters(runs[-1]).items()})
    off = 0.0
    for peer in PEERS:
        subprocess.run(
            [sys.executable, HERE / "mixture_peers.py", peer, ".", str(SEED)], check=True
        )
        theirs = np.load(f"{peer}.npz")
        rates[peer] = diagnose(theirs["draws"], 0).least_ess / float(theirs["seconds"])
        gaps = theirs["draws"].mean(axis=(0, 1)) - ours.mean(axis=(0, 1))
        off = max(off, np.abs(gaps / ours.std(axis=(0, 1))).max())
    lead = rates["pyorch"] / max(rates[peer] for peer in PEERS)
    return {"Cohort": name, "Parameters": ours.shape[2], **rates, "Lead": lead, "Off, SDs": off}


def run_plain(model: Model) -> None:
    """Twenty ADVI starts, then four NUTS chains from the best one's mean, all at the defaults."""

    def advi(seed: int) -> tuple[float, Any]:
        lines: list[str] = []
        try:
            output, _ = model.run("variational", seed, {}, on_line=lines.append)
        except StanError:
            return -np.inf, None
        elbos = re.findall(r"^\s*\d+\s+(-?\d+\.\d+)\s+\d", "".join(lines), re.MULTILINE)
        return float(elbos[-1]), model.parameters(output).point(0)

    _, init = max(model.workers.map(advi, range(1, 21)), key=lambda start: start[0])
    model.workers.map(lambda seed: model.run("sample", seed, init)[0], range(1, 5))


def whole_demo() -> Rows:
    """On all cores. Ours are timed before and after the plain workflow, so that drift cancels."""
    study, timings = write_demo(Path("demo")), Timings()
    data = stan_data(prepare(*read_study(study)), anchored=True)
    plain = Model(as_installed(HERE / "plain.stan"), data, Path(), Workers())

    def ours(seed: int) -> list[list[float]]:
        full = command(f"fit {study} --seed {seed} --overwrite --quiet")[:2]
        rival = pyorch.load_run("study").manifest["timings"]["rival"]
        apart = [rival["cpu_s"], rival["wall_s"]]
        quick = command(f"fit {study} --seed {seed} --overwrite --quiet --quick")[:2]
        return [np.subtract(full, apart), apart, full, quick]

    before = ours(SEED)
    with timed(timings, "plain"):
        run_plain(plain)
    theirs = timings["plain"]["cpu_s"], timings["plain"]["wall_s"]
    names = ["`fit`, less its rival", "The rival", "`fit`", "`fit --quick`", "The plain workflow"]
    found = [*np.mean([before, ours(SEED + 1)], axis=0), theirs]
    return [
        (
            "demo",
            {
                "Job": name,
                "CPU s": cpu,
                "Wall s": wall,
                "Plain workflow's multiple": theirs[0] / cpu,
            },
        )
        for name, (cpu, wall) in zip(names, found, strict=True)
    ]
