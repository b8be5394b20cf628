"""Time each stage of a fit at three sizes, through the command line and through Python."""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from process_tree import run_measured

import pyorch
from pyorch.endotypes.simulate import STUDY, simulate_cohort
from pyorch.runs.timings import Timings, timed

STAGES = ["prepare", "search", "sampling", "rival", "summaries", "report"]


def main() -> None:
    pyorch.setup(quiet=True)
    print(f"| People | {' | '.join(STAGES)} | Command | Python | Wall s | Peak MB |")
    print("|--:" * (len(STAGES) + 5) + "|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("study.toml").write_text(STUDY)
        for people in (600, 6_000, 60_000):
            cohort = simulate_cohort(people, seed=people)
            cohort.to_csv("cohort.csv", index=False)
            command = [sys.executable, "-m", "pyorch", "fit", "study.toml", "--overwrite"]
            cpu, wall, megabytes = run_measured([*command, "--quiet"])
            stages = pyorch.load_run("study").manifest["timings"]
            timings: Timings = {}
            with timed(timings, "fit"):
                pyorch.fit("study.toml", cohort, overwrite=True, quiet=True)
            cells = [*(stages[s]["cpu_s"] for s in STAGES), cpu, timings["fit"]["cpu_s"], wall]
            print(f"| {people:,} | {' | '.join(f'{c:.1f}' for c in cells)} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
