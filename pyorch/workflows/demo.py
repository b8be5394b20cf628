"""The demo: simulate a cohort, write it out as a user's study would be, and fit it."""

from pathlib import Path

from pyorch.endotypes.fit import fit
from pyorch.endotypes.simulate import STUDY, simulate_cohort, true_values
from pyorch.errors import InputError
from pyorch.runs.run import Run

FOLDER = Path("demo")


def demo(
    *,
    name: str = "demo",
    seed: int = 1,
    jobs: int | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Run:
    """Write a simulated cohort of 5,998 and its study file to demo/, and fit it.

    The cohort is always the same. The arguments are those of `fit`.
    """
    study = write_demo(FOLDER, overwrite)
    return fit(study, name=name, seed=seed, jobs=jobs, overwrite=overwrite, quiet=quiet)


def write_demo(folder: Path, overwrite: bool = False) -> Path:
    """Write the demo's files, and return the study file's path."""
    files = {
        folder / "cohort.csv": simulate_cohort().to_csv(index=False).encode(),
        folder / "truth.csv": true_values().to_csv(index=False).encode(),
        folder / "study.toml": STUDY.encode(),
    }
    try:
        for path, content in files.items():
            if path.exists() and path.read_bytes() != content and not overwrite:
                raise InputError(
                    f"{path} differs from the demo's own. Fit it as it is with `pyorch fit "
                    f"{folder / 'study.toml'}`, or replace it with --overwrite."
                )
        folder.mkdir(exist_ok=True)
        for path, content in files.items():
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write to {folder.absolute()}: {error.strerror}.") from None
    return folder / "study.toml"
