"""The closed-form methods' error against the stored neural fits, and the default's coverage."""

from pathlib import Path

import numpy as np
import pandas as pd
from mr_cells import CELLS, data_set, label, rmse
from threadpoolctl import threadpool_limits

from pyorch.mendelian.analysis import analyse
from pyorch.mendelian.cohort import Cohort
from pyorch.parallel import Workers

RESULTS = Path(__file__).parent / "results"
METHODS = ["spline", "control-function", "2sls"]
DEFAULT, BASELINE, LEVEL = "spline", "quantile-iv", 0.9


def measured(cohort: Cohort, truth: pd.DataFrame, method: str, number: int) -> dict:
    """Where no curve is identified, the line that the user would get is judged in its place."""
    workers, sample = Workers(1, number), cohort.sample
    grid, true = truth["exposure"].to_numpy(), truth["outcome"].to_numpy()
    found = analyse(
        sample,
        method,
        grid,
        lambda resample: sample.resample(workers.rng("resample", resample)),
        200 if method == DEFAULT else 0,
        workers,
    )
    row = {"rmse": rmse(found.curve.estimate, truth), "curve": found.method != "2sls"}
    if method == DEFAULT:
        (lower, upper), (floor, ceiling) = found.curve.interval(LEVEL), found.curve.band(LEVEL)
        row["coverage"] = np.mean((lower <= true) & (true <= upper))
        row["band"] = float(np.all((floor <= true) & (true <= ceiling)))
    return row


def main() -> None:
    rows = []
    for cell in CELLS:
        for number in range(20 if "people" in cell else 40):
            cohort, truth = data_set(cell, number)
            for method in METHODS:
                key = {"method": method, "cell": label(cell), "data_set": number}
                rows.append(key | measured(cohort, truth, method, number))
        print(label(cell), flush=True)
    pd.DataFrame(rows).to_csv(RESULTS / "mr_closed_form.csv", index=False, float_format="%.4g")


def summarise() -> None:
    fits = pd.concat(
        [pd.read_csv(RESULTS / f"mr_{kind}.csv") for kind in ("closed_form", "neural")]
    )
    table = fits.pivot_table("rmse", "cell", "method", sort=False)
    paired = fits.pivot_table("rmse", ["cell", "data_set"], "method", sort=False)
    paired = paired.dropna(subset=BASELINE).groupby("cell").mean()
    table["ratio"] = table[DEFAULT] / table[BASELINE]
    table["paired ratio"] = paired[DEFAULT] / paired[BASELINE]
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    own = fits[fits["method"] == DEFAULT].astype({"curve": float})
    shares = own.groupby("cell")[["coverage", "band", "curve"]].mean()
    shares.loc["geometric mean"] = shares.mean()  # for shares, the ordinary mean
    print(table.join(shares).to_string(float_format="%.3f"))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
    summarise()
