"""Time the commands that prepare or reuse a fit, and `sample`, at three sizes."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
from measure import Rows, call, command, size_row

import pyorch
from pyorch.endotypes.simulate import STUDY, simulate_cohort

HERE = Path(__file__).resolve().parent
QUIET = {"overwrite": True, "quiet": True}


def around_a_fit() -> Rows:
    rows: Rows = [size_row("--help", "", command("--help"), np.nan)]
    Path("study.toml").write_text(STUDY)
    for people in (600, 6000, 60_000):
        cohort = simulate_cohort(people, seed=people)
        cohort.to_csv("cohort.csv", index=False)
        run = pyorch.fit("study.toml", name=f"a{people}", quick=True, **QUIET)
        shutil.copytree(run.path, other := run.path.with_name(f"b{people}"))
        jobs = {
            "init cohort.csv --out new.toml --overwrite": lambda: pyorch.init(
                "cohort.csv", "new.toml", overwrite=True
            ),
            f"predict {run.name} cohort.csv --out new.csv --overwrite --quiet": partial(
                pyorch.predict, run, cohort, **QUIET
            ),
            f"export {run.name} --out model.json --overwrite": partial(
                pyorch.export, run, "model.json", overwrite=True
            ),
            f"compare {run.name} {other.name} --overwrite": partial(
                pyorch.compare, run, other, overwrite=True
            ),
            f"report {run.name}": partial(pyorch.report, run),
        }
        rows += [
            size_row(line.split()[0], f"{people:,} people", command(line), call(function))
            for line, function in jobs.items()
        ]
    return sorted(rows, key=lambda row: str(row[1]["Job"]))


def sampling() -> Rows:
    rows, model, rng = [], HERE / "plain_outcome.stan", np.random.default_rng(0)
    for people in (100, 100, 1000, 10_000):  # the first compiles
        x = rng.normal(size=(people, 5))
        y = rng.logistic(size=people) < x @ np.linspace(-1, 1, 5)
        data = {
            "N": people,
            "P": 5,
            "x": x.tolist(),
            "y": (1 * y).tolist(),
            "weighted": 0,
            "weight": [1] * people,
        }
        Path("data.json").write_text(json.dumps(data))
        python = call(pyorch.sample, model, data, **QUIET)
        cost = command(f"sample {model} --data data.json --overwrite --quiet")
        rows.append(size_row("sample", f"a logistic regression on {people:,}", cost, python))
    return rows[1:]
