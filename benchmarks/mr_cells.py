"""The simulated data sets of the benchmarks of `mr`."""

import zlib

import numpy as np
import pandas as pd

from pyorch import simulate_mr
from pyorch.mendelian.cohort import Cohort, prepare
from pyorch.mendelian.spec import Spec
from pyorch.tables.reader import from_frame

FIRST_SEED = 1_000_000  # the default method was tuned on seeds below this
CHANGES = [
    {},
    *({"people": n} for n in (50_000, 100_000)),
    *({"heritability": share} for share in (0.1, 0.2)),
    *({"confounding": rho} for rho in (-0.6, 0.6)),
    *({"variants": count} for count in (2, 100)),
    *({"scenario": name} for name in ("heteroscedastic", "nonlinear-confounding", "modifier")),
]
CELLS = [
    *({"curve": curve} | change for curve in ("quadratic", "threshold") for change in CHANGES),
    {"curve": "linear"},
    {"curve": "late-threshold"},
]


def label(cell: dict) -> str:
    return " ".join(str(v) if k in ("curve", "scenario") else f"{k}={v}" for k, v in cell.items())


def data_set(cell: dict, number: int, first_seed: int = FIRST_SEED) -> tuple[Cohort, pd.DataFrame]:
    seed = first_seed + 1000 * (zlib.crc32(label(cell).encode()) % 900) + number
    table, truth = simulate_mr(**cell, seed=seed)
    covariates = "male" if cell.get("scenario") == "modifier" else "1"
    spec = Spec("exposure", "outcome", ["variant_*"], covariates)
    return prepare(from_frame(table), None, [], spec), truth


def rmse(estimate: np.ndarray, truth: pd.DataFrame) -> float:
    return float(np.sqrt(np.mean((estimate - truth["outcome"].to_numpy()) ** 2)))
