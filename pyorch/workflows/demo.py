"""The demo: simulate a study's files, compute its genotypic scores, and fit it."""

from pathlib import Path

from pyorch.endotypes.fit import fit
from pyorch.endotypes.simulate import STUDY, simulate_cohort, true_values
from pyorch.errors import InputError
from pyorch.progress import Progress
from pyorch.runs.run import Run
from pyorch.scores.score import score
from pyorch.scores.simulate import simulate_genetics

FOLDER = Path("demo")
_TRAITS = ("t1d", "t2d")


def demo(
    *,
    name: str | None = None,
    seed: int = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
    quiet: bool = False,
) -> Run:
    """Write a simulated study of 5,998 people to demo/, score its genotypes, and fit it.

    The files are always the same. The scores are the runs NAME_t1d and NAME_t2d, and the fit is
    returned. The arguments are those of `fit`.
    """
    name = name or "demo"
    study = write_demo(FOLDER, name, overwrite, quiet, report)
    return fit(
        study,
        name=name,
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
        report=report,
        overwrite=overwrite,
        quiet=quiet,
    )


def write_demo(
    folder: Path,
    name: str = "demo",
    overwrite: bool = False,
    quiet: bool = True,
    report: bool = True,
) -> Path:
    """Write the demo's files, and return the study file's path.

    People's classes depend on the scores as computed, so that truth.csv is exact.
    """
    genotyped = simulate_cohort().dropna(subset="t1d_score")["person"].tolist()
    files = simulate_genetics(genotyped) | {
        "truth.csv": true_values().to_csv(index=False).encode(),
        "study.toml": STUDY.encode(),
    }
    _write(folder, files, overwrite)
    scores = {}
    for trait in _TRAITS:
        inputs = folder / f"{trait}_gwas.tsv", folder / "panel.bed", folder / "genotypes.bed"
        run = score(*inputs, name=f"{name}_{trait}", report=report, overwrite=overwrite, quiet=True)
        regions = run.results["regions"]
        where = f"reports/{run.name}.html" if report else f"runs/{run.name}"
        Progress(quiet).say(f"{trait}_score sums {regions} regions: see {where}")
        total = run.table("scores").set_index("id")["total"]
        scores[f"{trait}_score"] = ((total - total.mean()) / total.std()).round(3)
    cohort = simulate_cohort(scores=scores)
    _write(folder, {"cohort.csv": cohort.to_csv(index=False).encode()}, overwrite)
    return folder / "study.toml"


def _write(folder: Path, files: dict[str, bytes], overwrite: bool) -> None:
    try:
        for name, content in files.items():
            if (path := folder / name).exists() and path.read_bytes() != content and not overwrite:
                raise InputError(
                    f"{path} differs from the demo's own. Fit it as it is with `pyorch fit "
                    f"{folder / 'study.toml'}`, or replace it with --overwrite."
                )
        folder.mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write to {folder.absolute()}: {error.strerror}.") from None
