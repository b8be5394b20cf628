"""Print the CPU seconds of PyBNesian's hill climbing on resamples. Usage: TABLE RESAMPLES"""

import sys
import time

import numpy as np
import pandas as pd
import pybnesian

table = pd.read_csv(sys.argv[1])
gaussian = all(column.dtype.kind in "if" for _, column in table.items())
table = table.astype(float) if gaussian else table.astype(str).astype(object).astype("category")
kind = pybnesian.GaussianNetworkType() if gaussian else pybnesian.DiscreteBNType()
rng, began = np.random.default_rng(0), time.process_time()
for _ in range(int(sys.argv[2])):
    resample = table.iloc[rng.integers(len(table), size=len(table))].reset_index(drop=True)
    pybnesian.hc(resample, bn_type=kind, score="bic", operators=["arcs"])
print(time.process_time() - began)
