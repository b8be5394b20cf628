"""Score every method of `deconfound` against the generating effects.

Usage: deconfound_accuracy.py [DATA_SETS [FIRST_SEED]]. Seeds from 1000 were used in development.
"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pyorch import simulate_confounding
from pyorch.deconfounder.cohort import prepare
from pyorch.deconfounder.doubts import sparse_checks
from pyorch.deconfounder.engine import Engine, build_checked
from pyorch.deconfounder.estimate import estimate, factor_model
from pyorch.deconfounder.factors import Factors
from pyorch.deconfounder.record import effects_table
from pyorch.deconfounder.regression import regressions
from pyorch.deconfounder.spec import METHODS, Spec
from pyorch.parallel import Workers
from pyorch.stan.source import find_model, read_source
from pyorch.tables.reader import from_frame

RESULT = Path(__file__).resolve().parent / "results" / "deconfound_accuracy.csv"
PARTS = "Cerebellum-Cortex Thalamus-Proper Caudate Putamen Pallidum Hippocampus Amygdala "
PARTS += "Accumbens-area VentralDC"
VOLUMES = [f"{side}-{part}" for part in PARTS.split() for side in ("Left", "Right")] + [
    "Brain-Stem"
]
CELLS = {
    "common, score": {},
    "common, binary": {"family": "binary"},
    "common, continuous": {"family": "continuous"},
    "common, score, strength 3": {"strength": 3},
    "common, score, shared noise": {"noise": "shared"},
    "talk, binary": {"design": "talk", "family": "binary"},
    "single, score": {"design": "single"},
    "dense, score": {"design": "dense"},
}
FITTED: dict[tuple[bytes, str], Factors | None] = {}  # several cells share their measures


@cache
def abide() -> pd.DataFrame:
    table = pd.read_csv(Path(os.environ["PYORCH_REFERENCE_DATA"]) / "causal/abide1_freesurfer6.csv")
    return table[VOLUMES].assign(age=table["AGE_AT_SCAN"])


@threadpool_limits.wrap(limits=1)
def trial(seed: int) -> list[dict[str, object]]:
    workers, rows = Workers(1, seed), []
    models = {"factor": "ppca", "outcome": "beta_regression"}
    programs = build_checked({r: read_source(find_model(m)) for r, m in models.items()}, workers)
    for cell, options in CELLS.items():
        options = dict(options)
        noise = options.pop("noise", "separate")
        real = {"table": abide(), "observed": "age"} if options.get("design") == "talk" else {}
        frame, truth = simulate_confounding(**real, **options, seed=seed)
        top = None if "family" in options else 85
        cohort = prepare(from_frame(frame), Spec(list(truth["cause"]), "outcome", "age", top))
        with tempfile.TemporaryDirectory() as scratch:
            ppca, outcome = (Engine(programs[role], Path(scratch), workers) for role in models)
            if (key := (cohort.people.x.tobytes(), noise)) not in FITTED:
                FITTED[key] = factor_model(ppca, cohort.people, None, noise == "shared")[0]
            factors = FITTED[key]
            effects = estimate(regressions(outcome, cohort.people), factors, workers)
        count = factors.loadings.shape[2]
        sampled, sparsity = sparse_checks(effects.sparse, count)
        for method, own in effects_table(cohort, effects).merge(truth).groupby("method"):
            rows.append(
                {
                    "cell": cell,
                    "seed": seed,
                    "method": method,
                    "mse": (((own["mean"] - own["effect"]) * own["cause_sd"]) ** 2).mean(),
                    "covered": own["effect"].between(own["lower_90"], own["upper_90"]).mean(),
                    "width": ((own["upper_90"] - own["lower_90"]) * own["cause_sd"]).mean(),
                    "factors": count,
                    "sparse_failed": sampled.status == "fail",
                    "sparse_doubted": sparsity.status == "warn",
                }
            )
    return rows


def main(count: str = "50", first: str = "1") -> None:
    with ProcessPoolExecutor() as pool:
        seeds = range(int(first), int(first) + int(count))
        table = pd.DataFrame([row for rows in pool.map(trial, seeds) for row in rows])
    means = table.drop(columns="seed").groupby(["cell", "method"], sort=False).mean()
    means = means.assign(rmse=np.sqrt(means.pop("mse")), data_sets=int(count))
    if first == "1":
        means.to_csv(RESULT, float_format="%.4g")
    for name in ("rmse", "covered", "width"):
        print(
            name,
            means[name].unstack().loc[list(CELLS), list(METHODS)].round(3).to_string(),
            sep="\n",
        )
    print(means.xs("sparse", level=1).iloc[:, 2:5].to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
