"""The error of the neural methods, on the first three data sets of each cell.

It takes about an hour, so each fit is stored as it ends. Delete the file to fit them all again.
"""

import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from mr_cells import CELLS, data_set, label, rmse

from pyorch.mendelian.neural import Neural
from pyorch.mendelian.spec import NEURAL

STORED = Path(__file__).parent / "results" / "mr_neural.csv"
DATA_SETS = 3


def main() -> None:
    rows = pd.read_csv(STORED).to_dict("records") if STORED.exists() else []
    done = {(row["method"], row["cell"], row["data_set"]) for row in rows}
    for method, cell, number in product(NEURAL, CELLS, range(DATA_SETS)):
        if (method, label(cell), number) in done:
            continue
        cohort, truth = data_set(cell, number)
        grid = truth["exposure"].to_numpy()
        points, began = np.linspace(grid[0], grid[-1], 101), time.process_time()
        network = Neural(method, cohort.sample, points)
        curve = network.curves(np.ones((1, len(cohort.sample))), [np.random.default_rng(number)])
        rows.append(
            {
                "method": method,
                "cell": label(cell),
                "data_set": number,
                "rmse": rmse(np.interp(grid, points, curve[0]), truth),
                "cpu_s": time.process_time() - began,
            }
        )
        print(rows[-1], flush=True)
        pd.DataFrame(rows).to_csv(STORED, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
