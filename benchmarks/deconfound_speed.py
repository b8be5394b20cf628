"""Time `pyorch deconfound` beside the plain Stan workflow, and at other sizes.

The plain workflow is stopped once it has used 25 times pyorch's CPU time.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from process_tree import run_measured

import pyorch
from pyorch.deconfounder.cohort import prepare
from pyorch.deconfounder.engine import Engine
from pyorch.deconfounder.regression import regressions
from pyorch.deconfounder.spec import Spec
from pyorch.parallel import Workers
from pyorch.stan.build import build_all
from pyorch.stan.model import Model
from pyorch.stan.source import find_model, read_source
from pyorch.tables.reader import from_frame

HERE, PEOPLE, FACTORS, BUDGET = Path(__file__).resolve().parent, 11_800, 5, 25


def cpu() -> float:
    return sum(os.times()[:4])


def ours(people: int, family: str) -> tuple[pd.DataFrame, float]:
    frame, _ = pyorch.simulate_confounding(design="talk", family=family, people=people, seed=people)
    frame.to_csv("table.csv", index=False)
    options = {"covariates": "age", "factors": FACTORS} | ({"max": 85} if family == "beta" else {})
    command = [sys.executable, "-m", "pyorch", "deconfound", "table.csv", "--quiet", "--overwrite"]
    command += [
        "--causes=measure_*",
        "--outcome=outcome",
        *(f"--{k}={v}" for k, v in options.items()),
    ]
    used, wall, peak = run_measured(command)
    start = cpu()
    pyorch.deconfound(frame, "measure_*", "outcome", **options, overwrite=True, quiet=True)
    print(
        f"| {people:,} | {family} | {used:.1f} | {wall:.1f} | {peak:,.0f} | {cpu() - start:.1f} |",
        flush=True,
    )
    return frame, used


def plain(frame: pd.DataFrame) -> Iterator[tuple[str, float]]:
    """Each stage's CPU time, without compiling, the weights or `sparse`."""
    workers, scratch = Workers(), Path()
    paths = [HERE / "plain_ppca.stan", HERE / "plain_outcome.stan", find_model("beta_regression")]
    ppca, outcome, shipped = build_all([read_source(path) for path in paths], workers)
    people = prepare(from_frame(frame), Spec(["measure_*"], "outcome", "age")).people
    each = regressions(Engine(shipped, scratch, workers), people)
    sizes = {"N": len(people), "D": people.x.shape[1], "K": FACTORS, "P": people.f.shape[1]}
    start, model = cpu(), Model(ppca, sizes | {"x": people.x, "f": people.f}, scratch, workers)
    z = model.run("variational output_samples=10", 1, {})[0]["z"][0]
    yield "ADVI", cpu() - start
    designs = {method: (r.x, r.weight) for method, r in each.items()}
    for method, (x, weight) in (
        designs | {"substitute": (np.hstack([each["adjusted"].x, z]), None)}
    ).items():
        data = {"N": len(x), "P": x.shape[1], "x": x, "y": people.outcome.y.astype(int)}
        data |= {
            "weighted": int(weight is not None),
            "weight": np.ones(len(x)) if weight is None else weight,
        }
        model = Model(outcome, data, scratch, workers)
        for seeds in ((1, 2), (3, 4)):
            start = cpu()
            workers.map(lambda seed, model=model: model.run("sample", seed, {}), seeds)
            yield f"{method}, chains {seeds[0]} and {seeds[1]}", cpu() - start


def main() -> None:
    pyorch.setup(quiet=True)
    print("People, outcome, command CPU s, wall s, peak MB, Python CPU s")
    for people, family in ((500, "beta"), (PEOPLE, "beta"), (100_000, "beta")):
        ours(people, family)
    (frame, used), total = ours(PEOPLE, "binary"), 0.0
    for stage, seconds in plain(frame):
        total += seconds
        print(
            f"{stage}: {seconds:.0f} s, {total:.0f} s in all, {total / used:.1f} times pyorch",
            flush=True,
        )
        if total > BUDGET * used:
            print("Stopped.")
            break


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
