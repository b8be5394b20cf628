"""CPU time and memory of the default with all its resamples, against one fit of the baseline.

Run it on one core, as with `taskset -c 0`, so that JAX's idle threads cost the baseline nothing.
"""

import contextlib
import sys
import tempfile
import time

import numpy as np
from process_tree import run_measured

import pyorch
from pyorch.mendelian.cohort import prepare
from pyorch.mendelian.neural import Neural
from pyorch.mendelian.spec import Spec
from pyorch.tables.reader import from_frame

SHAPES = [(1000, 5, False), (10_000, 10, False), (100_000, 100, False), (100_000, 100, True)]
SEED = 2_000_000


def main() -> None:
    print("People, instruments, dosages, command CPU s, peak MB, Python CPU s, baseline CPU s")
    for people, variants, dosages in SHAPES:
        table, truth = pyorch.simulate_mr(people=people, variants=variants, seed=SEED)
        if dosages:  # with all their digits, which makes the largest file
            names = table.filter(like="variant").columns
            table[names] += np.random.default_rng(SEED).normal(0, 0.05, (people, variants))
        table.to_csv("trial.csv", index=False)
        options = (
            "--exposure exposure --outcome outcome --instruments variant_* --overwrite --quiet"
        )
        cpu, _, peak = run_measured(
            [sys.executable, "-m", "pyorch", "mr", "trial.csv", *options.split()]
        )

        began = time.process_time()
        pyorch.mr(table, "exposure", "outcome", "variant_*", overwrite=True, quiet=True)
        python = time.process_time() - began

        sample = prepare(
            from_frame(table), None, [], Spec("exposure", "outcome", ["variant_*"])
        ).sample
        baseline = []
        for seed in range(3):  # when it stops varies widely with its seed
            began = time.process_time()
            network = Neural("quantile-iv", sample, truth["exposure"].to_numpy()[::20])
            network.curves(np.ones((1, len(sample))), [np.random.default_rng(seed)])
            baseline.append(f"{time.process_time() - began:.1f}")
        print(
            people, variants, dosages, f"{cpu:.1f} {peak:.0f} {python:.1f}", *baseline, flush=True
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
