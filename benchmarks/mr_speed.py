"""Time `mr`, with all its resamples, at three sizes and beside one fit of the baseline."""

import numpy as np
from measure import Rows, call, command, peer_row, size_row

import pyorch
from pyorch.mendelian.cohort import prepare
from pyorch.mendelian.neural import Neural
from pyorch.mendelian.spec import Spec
from pyorch.tables.reader import from_frame

SHAPES = [
    (1000, 5, "variants"),
    (10_000, 10, "variants"),
    (100_000, 100, "variants"),
    (100_000, 100, "dosages"),
]
SEED = 2_000_000
COLUMNS = "exposure", "outcome", "variant_*"


def measure() -> Rows:
    rows: Rows = []
    pyorch.mr(pyorch.simulate_mr(people=1000)[0], *COLUMNS, quiet=True)  # which imports
    for people, variants, kind in SHAPES:
        table, truth = pyorch.simulate_mr(people=people, variants=variants, seed=SEED)
        if kind == "dosages":  # with all their digits, which makes the largest file
            names = table.filter(like="variant").columns
            table[names] += np.random.default_rng(SEED).normal(0, 0.05, (people, variants))
        table.to_csv("trial.csv", index=False)
        cost = command(
            "mr trial.csv --exposure {} --outcome {} --instruments {} --overwrite --quiet".format(
                *COLUMNS
            )
        )
        python = call(pyorch.mr, table, *COLUMNS, overwrite=True, quiet=True)
        size = f"{people:,} people, {variants} {kind}"
        rows.append(size_row("mr", size, cost, python))

        sample = prepare(from_frame(table), None, [], Spec(*COLUMNS[:2], [COLUMNS[2]])).sample
        grid, weights = truth["exposure"].to_numpy()[::20], np.ones((1, len(sample)))
        baseline = [  # when it stops varies widely with its seed
            call(Neural("quantile-iv", sample, grid).curves, weights, [np.random.default_rng(seed)])
            for seed in range(3)
        ]
        rows.append(
            peer_row(f"`mr`, {size}", "Quantile IV", float(np.median(baseline)), cost, python)
        )
    return rows
