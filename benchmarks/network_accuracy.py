"""Edge errors of each method's one fit: the pairs joined otherwise than in the true class."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

import pyorch
from pyorch.networks.graphs import cpdag
from pyorch.networks.model import distance
from pyorch.networks.spec import Method

NODES, PEOPLE, DATA_SETS = 26, 408, 30


def random_gaussian(nodes: int, people: int, degree: float, seed: int) -> tuple:
    """Arcs at random, with slopes from 0.25 to 1 of either sign. The columns are shuffled."""
    rng = np.random.default_rng(seed)
    dag = np.triu(rng.random((nodes, nodes)) < degree / (nodes - 1), 1)
    slopes = dag * rng.uniform(0.25, 1, dag.shape) * rng.choice([-1, 1], dag.shape)
    values = rng.normal(size=(people, nodes)) @ np.linalg.inv(np.eye(nodes) - slopes)
    order = rng.permutation(nodes)
    table = pd.DataFrame(values[:, order] / values.std(axis=0)[order]).add_prefix("x")
    return table, dag[np.ix_(order, order)]


def fit(table: pd.DataFrame, method: str = "order", seed: int = 1) -> pyorch.Run:
    options = {"bootstrap": 0, "report": False, "overwrite": True, "quiet": True}
    return pyorch.network(table, method=method, seed=seed, **options)


def errors(table: pd.DataFrame, dag: np.ndarray, seed: int = 1) -> dict[str, int]:
    found = {}
    for method in get_args(Method):
        network = pyorch.load_network(fit(table, method, seed))
        places = [network.nodes.index(name) for name in table]
        found[method] = distance(network.graph[np.ix_(places, places)], cpdag(dag))
    return found


def main(folder: Path) -> None:
    rows = [
        {"data": f"random, {degree} neighbours"}
        | errors(*random_gaussian(NODES, PEOPLE, degree, seed))
        for degree in (2, 4, 6)
        for seed in range(1000 * degree, 1000 * degree + DATA_SETS)
    ]
    rogers = pd.read_csv(folder / "rogers.csv")
    fitted = pyorch.load_network(fit(rogers, "hc"))
    dag = np.array([[a in fitted.parents(b) for b in fitted.nodes] for a in fitted.nodes])
    for seed in range(DATA_SETS):
        rows.append({"data": "drawn from Rogers"} | errors(fitted.simulate(PEOPLE, seed), dag))
    alarm = pd.read_csv(folder / "alarm.csv.gz", dtype=str)
    true = set(pd.read_csv(folder / "answers" / "alarm_true.csv").itertuples(False, None))
    dag = np.array([[(a, b) in true for b in alarm] for a in alarm])
    rows += [{"data": "alarm"} | errors(alarm, dag, seed) for seed in range(10)]
    table = pd.DataFrame(rows).groupby("data", sort=False)
    print(table.mean().assign(worst_order=table["order"].max()).round(1).to_string())
    scores = [fit(rogers, seed=seed).results["bic"] for seed in range(20)]
    print(f"BIC on Rogers over 20 seeds: {min(scores):.1f} to {max(scores):.1f}")


if __name__ == "__main__":
    data = Path(os.environ["PYORCH_REFERENCE_DATA"]).absolute() / "networks"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(data)
