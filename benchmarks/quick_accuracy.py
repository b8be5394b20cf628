"""Set `--quick` against a long HMC run."""

import tempfile
from contextlib import chdir
from pathlib import Path

import pyorch
from pyorch.workflows.demo import write_demo

SEEDS = range(101, 104)
LONG_DRAWS = 4000


def accuracy(study: Path) -> None:
    long = pyorch.fit(study, name="long", draws=LONG_DRAWS, quiet=True).table("estimates")
    for seed in SEEDS:
        run = pyorch.fit(study, quick=True, seed=seed, overwrite=True, quiet=True)
        quick = run.table("estimates")
        off = (quick["mean"] - long["mean"]).abs() / long["sd"]
        ratio = quick["sd"] / long["sd"]
        print(
            f"Seed {seed}, by {run.table('sampling')['sampler'].iloc[-1]}: means off by at most "
            f"{off.max():.3f} SD; SDs {ratio.min():.2f} to {ratio.max():.2f} of the long run's."
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        accuracy(write_demo(Path("demo")))
