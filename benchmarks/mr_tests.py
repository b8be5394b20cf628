"""How often the tests of `mr` reject a true hypothesis, and coverage in other designs."""

from dataclasses import replace

import numpy as np
import pandas as pd
from mr_cells import data_set, label
from threadpoolctl import threadpool_limits

from pyorch.mendelian.analysis import Analysis, analyse
from pyorch.mendelian.sample import Sample
from pyorch.parallel import Workers

DATA_SETS = 500
CHANGES = [
    {},
    {"people": 1000},
    {"heritability": 0.1, "confounding": 0.6},
    {"variants": 2},
    {"variants": 100, "heritability": 0.1},
    {"scenario": "heteroscedastic"},
    {"scenario": "nonlinear-confounding"},
    {"scenario": "modifier"},
]


def halved(sample: Sample) -> Sample:
    first = np.arange(len(sample)) < len(sample) // 2
    return replace(sample, x=np.where(first, sample.x, np.nan), y=np.where(first, np.nan, sample.y))


def fit(
    sample: Sample, points: np.ndarray, resamples: int, seed: int, method: str = "spline"
) -> Analysis:
    workers = Workers(1, seed)

    def counts(number: int) -> np.ndarray:
        return sample.resample(workers.rng("resample", number))

    return analyse(sample, method, points, counts, resamples, workers)


def sizes() -> pd.DataFrame:
    rows = []
    for change, two in [*((change, False) for change in CHANGES), ({}, True)]:
        for number in range(DATA_SETS):
            p = {}
            for curve, test in (("none", "p_any"), ("linear", "p_nonlinear")):
                sample = data_set({"curve": curve} | change, number)[0].sample
                found = fit(halved(sample) if two else sample, np.zeros(1), 0, number)
                p[test] = getattr(found, test)
            rejected = {test: np.nan if np.isnan(v) else float(v < 0.05) for test, v in p.items()}
            rows.append({"cell": "two samples" if two else label(change) or "base", **rejected})
    return pd.DataFrame(rows).groupby("cell", sort=False).mean()


def other_coverage() -> pd.DataFrame:
    """Of 90% intervals, in designs that the grid lacks."""
    rows = []
    for number in range(40):
        plain, truth = data_set({"curve": "quadratic"}, number)
        modified, by_sex = data_set({"curve": "quadratic", "scenario": "modifier"}, number)
        binary, risk = data_set({"curve": "linear", "binary": True}, number)
        men = modified.sample.take(modified.sample.f[:, 1] > 0)
        designs = {
            "two samples": (halved(plain.sample), truth, "outcome", "spline"),
            "a subgroup": (replace(men, f=men.f[:, :1]), by_sex, "men", "spline"),
            "binary": (binary.sample, risk, "outcome", "spline"),
            "binary, control function": (binary.sample, risk, "outcome", "control-function"),
        }
        for name, (sample, table, column, method) in designs.items():
            curve, true = (
                fit(sample, table["exposure"].to_numpy(), 200, number, method).curve,
                table[column],
            )
            error = np.sqrt(np.mean((curve.estimate - true) ** 2))
            rows.append(
                {
                    "design": name,
                    "rmse": error,
                    "coverage": true.between(*curve.interval(0.9)).mean(),
                }
            )
    return pd.DataFrame(rows).groupby("design", sort=False).mean()


if __name__ == "__main__":
    with threadpool_limits(1):
        for table in (sizes(), other_coverage()):
            print(table.to_string(float_format="%.3f"), end="\n\n", flush=True)
