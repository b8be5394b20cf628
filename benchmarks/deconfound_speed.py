"""Time `deconfound` at three sizes, and beside the plain Stan workflow."""

from pathlib import Path

import numpy as np
import pandas as pd
from cmdstan import as_installed
from measure import Cost, Rows, call, command, peer_row, size_row

import pyorch
from pyorch.deconfounder.cohort import prepare
from pyorch.deconfounder.engine import Engine
from pyorch.deconfounder.regression import regressions
from pyorch.deconfounder.spec import Spec
from pyorch.parallel import Workers
from pyorch.runs.timings import cpu_seconds
from pyorch.stan.build import build
from pyorch.stan.model import Model
from pyorch.stan.source import find_model, read_source
from pyorch.tables.reader import from_frame

HERE, PEOPLE, FACTORS = Path(__file__).resolve().parent, 11_800, 5


def ours(people: int, family: str) -> tuple[pd.DataFrame, Cost, float]:
    frame, _ = pyorch.simulate_confounding(design="talk", family=family, people=people, seed=people)
    frame.to_csv("table.csv", index=False)
    options = {"covariates": "age", "factors": FACTORS} | ({"max": 85} if family == "beta" else {})
    flags = " ".join(f"--{name}={value}" for name, value in options.items())
    cost = command(
        f"deconfound table.csv --causes=measure_* --outcome=outcome {flags} --quiet --overwrite"
    )
    python = call(
        pyorch.deconfound, frame, "measure_*", "outcome", **options, overwrite=True, quiet=True
    )
    return frame, cost, python


def plain(frame: pd.DataFrame) -> float:
    """CPU seconds, without compiling, the weights or `sparse`."""
    workers, scratch = Workers(), Path()
    ppca, outcome = (as_installed(HERE / f"plain_{name}.stan") for name in ("ppca", "outcome"))
    shipped = build(read_source(find_model("beta_regression")), workers)
    people = prepare(from_frame(frame), Spec(["measure_*"], "outcome", "age")).people
    each = regressions(Engine(shipped, scratch, workers), people)
    sizes = {"N": len(people), "D": people.x.shape[1], "K": FACTORS, "P": people.f.shape[1]}
    began, model = (
        cpu_seconds(),
        Model(ppca, sizes | {"x": people.x, "f": people.f}, scratch, workers),
    )
    z = model.run("variational output_samples=10", 1, {})[0]["z"][0]
    designs = [(regression.x, regression.weight) for regression in each.values()]
    for x, weight in [*designs, (np.hstack([each["adjusted"].x, z]), None)]:
        data = {"N": len(x), "P": x.shape[1], "x": x, "y": people.outcome.y.astype(int)}
        data |= {
            "weighted": int(weight is not None),
            "weight": np.ones(len(x)) if weight is None else weight,
        }
        model = Model(outcome, data, scratch, workers)
        for seed in range(1, 5):
            model.run("sample", seed, {})
    return cpu_seconds() - began


def sizes() -> Rows:
    return [
        size_row("deconfound", f"{people:,} people, 19 causes", *ours(people, "beta")[1:])
        for people in (500, PEOPLE, 10 * PEOPLE)
    ]


def against_plain() -> Rows:
    frame, cost, python = ours(PEOPLE, "binary")
    job = f"`deconfound`, {PEOPLE:,} people, binary"
    return [peer_row(job, "plain Stan", plain(frame), cost, python)]
