"""Fit a study: check the input, claim a run folder, run the stages and write the report."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyorch.endotypes.study import Study, read_study
from pyorch.options import DRAWS, Method, check_options
from pyorch.runs.run import Run
from pyorch.stan.source import MIXTURE, SHIPPED, find_model, read_source

if TYPE_CHECKING:
    import pandas as pd


def fit(
    study: str | Path | Mapping[str, Any],
    data: "pd.DataFrame | None" = None,
    *,
    method: Method = "laplace",
    starts: int | None = None,
    draws: int = DRAWS,
    model: str | Path | None = None,
    quick: bool = False,
    stability: bool = False,
    name: str | None = None,
    seed: int = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
    quiet: bool = False,
) -> Run:
    """Find endotypes, and write runs/NAME/ and reports/NAME.html under the current folder.

    Args:
        study: A study file, or a mapping with the same keys.
        data: A table to use in place of the study's first.
        method: How each start approximates the posterior.
        starts: Make exactly this many. By default, 20 and then more until the best mode repeats
            and no rearrangement of its classes is better.
        draws: Draws in each of the four chains, before any extension.
        model: An edited copy of the Stan model, or the name of a shipped one.
        quick: Correct the mode's Gaussian by importance sampling, and run HMC only if that fails.
        stability: Also refit with resampled people, without each outcome, and with other priors.
        name: The run's name. By default, the study file's.
        seed: The same seed gives the same tables, whatever `jobs` is.
        jobs: Cores to use. By default, all that this process may use.
        scheduler: The address of a Dask scheduler, whose workers then do the heavy steps.
        report: Whether to write the report now. `pyorch.report` can write it later.
        overwrite: Replace a finished run of this name, once the new one has finished.
        quiet: Show no progress.

    Returns:
        The run. Its `passed` is False if the computation failed a check.

    Raises:
        InputError: The study, the data or an argument cannot be used.
        ComputationError: Stan could not be installed, or gave no result at all.
    """
    check_options(method=method, starts=starts, draws=draws, seed=seed, jobs=jobs)
    spec, folder = read_study(study)
    path = find_model(model) if model else MIXTURE
    source = read_source(path)
    if name is None:
        name = "study" if isinstance(study, Mapping) else Path(study).stem

    # Imported in this order so that each kind of mistake is reported before heavier code loads.
    from pyorch.endotypes.cohort import prepare
    from pyorch.endotypes.unseen import read_unseen
    from pyorch.parallel import Workers
    from pyorch.runs.draft import Draft, carry_out
    from pyorch.runs.timings import Timings, timed

    timings: Timings = {}
    with timed(timings, "prepare"):
        cohort = prepare(spec, folder, data)
        unseen = read_unseen(cohort)
    identity = {
        "analysis": "endotypes",
        "spec": spec.model_dump(mode="json", by_alias=True),
        "seed": int(seed),
        "settings": {
            "method": method,
            "starts": starts and int(starts),
            "draws": int(draws),
            "quick": bool(quick),
            "stability": bool(stability),
        },
        "inputs": _hashes(spec, folder, data),
        "model": {"file": source.name, "sha256": source.digest, "shipped": path.parent == SHIPPED},
    }
    workers = Workers(jobs, seed, quiet, scheduler)

    def stages(draft: Draft) -> Run:
        from pyorch.endotypes.pipeline import run_stages

        return run_stages(draft, cohort, unseen, source, workers, timings)

    writer = _write_report if report else None
    return carry_out(name, identity, overwrite, workers, timings, stages, writer)


def _write_report(run: Run) -> None:
    from pyorch.endotypes.report import write_report

    write_report(run)


def _hashes(study: Study, folder: Path, frame: "pd.DataFrame | None") -> list[dict[str, str]]:
    from pyorch.tables.reader import fingerprint

    files = study.data if frame is None else study.data[1:]
    found = [fingerprint(folder / file.path) | {"file": file.path} for file in files]
    return found if frame is None else [fingerprint(frame), *found]
