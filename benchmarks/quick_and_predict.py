"""Set `--quick` against a full fit and a long HMC run, and predict for 100,000 people."""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from process_tree import run_measured

import pyorch
from pyorch.endotypes.simulate import simulate_cohort
from pyorch.runs.timings import Timings, timed
from pyorch.workflows.demo import write_demo

COMMAND = [sys.executable, "-m", "pyorch"]
SEEDS = range(101, 104)
LONG_DRAWS = 4000
NEW_PEOPLE = 100_000


def times(study: Path) -> None:
    found: dict[str, list[list[float]]] = {"full": [], "quick": []}
    for seed in SEEDS:  # in turn, so that drift hits both alike
        for kind, own in found.items():
            options = [f"--seed={seed}", f"--name={kind}{seed}", *["--quick"] * (kind == "quick")]
            cpu, wall, _ = run_measured([*COMMAND, "fit", str(study), "--quiet", *options])
            timings: Timings = {}
            with timed(timings, "fit"):
                pyorch.fit(study, quick=kind == "quick", seed=seed, overwrite=True, quiet=True)
            own.append([cpu, wall, timings["fit"]["cpu_s"], timings["fit"]["wall_s"]])
    full, quick = (np.mean(own, axis=0) for own in found.values())
    print("| Fit | Command, CPU s | Command, wall s | Python, CPU s | Python, wall s |")
    print("|---|--:|--:|--:|--:|")
    for label, row, digits in (("full", full, 1), ("quick", quick, 1), ("ratio", quick / full, 2)):
        print(f"| {label} | {' | '.join(f'{value:.{digits}f}' for value in row)} |")


def accuracy(study: Path) -> None:
    long = pyorch.fit(study, name="long", draws=LONG_DRAWS, quiet=True).table("estimates")
    for seed in SEEDS:
        run = pyorch.load_run(f"quick{seed}")
        quick = run.table("estimates")
        off = (quick["mean"] - long["mean"]).abs() / long["sd"]
        ratio = quick["sd"] / long["sd"]
        print(
            f"Seed {seed}, by {run.table('sampling')['sampler'].iloc[-1]}: means off by at most "
            f"{off.max():.3f} SD; SDs {ratio.min():.2f} to {ratio.max():.2f} of the long run's."
        )


def prediction() -> None:
    print("| People | Intervals | CPU s | Wall s | Peak MB |\n|--:|---|--:|--:|--:|")
    cohort = simulate_cohort(NEW_PEOPLE, seed=NEW_PEOPLE)
    for people, intervals in ((1, False), (10_000, False), (10_000, True), (NEW_PEOPLE, False)):
        cohort.head(people).to_csv("new.csv", index=False)
        options = ["--out=predicted.csv", "--overwrite", "--quiet", *["--intervals"] * intervals]
        cpu, wall, megabytes = run_measured([*COMMAND, "predict", "long", "new.csv", *options])
        asked = "yes" if intervals else "no"
        print(f"| {people:,} | {asked} | {cpu:.1f} | {wall:.1f} | {megabytes:.0f} |")


def main() -> None:
    pyorch.setup(quiet=True)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        study = write_demo(Path("demo"))
        times(study)
        accuracy(study)
        prediction()


if __name__ == "__main__":
    main()
