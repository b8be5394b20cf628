"""`pyorch score`: check the inputs, claim a run, and write it with its report."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyorch.errors import InputError, suggestion
from pyorch.options import check_options
from pyorch.runs.run import Run
from pyorch.scores.spec import Spec

if TYPE_CHECKING:
    import pandas as pd

    from pyorch.scores.genotypes.paths import Paths


def score(
    sumstats: "str | Path | pd.DataFrame | None" = None,
    panel: "Paths | None" = None,
    genotypes: "Paths | None" = None,
    *,
    weights: "str | Path | Run | pd.DataFrame | None" = None,
    columns: str | Mapping[str, str] | None = None,
    name: str | None = None,
    seed: int = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Give each person a score for each associated region, and write a run and its report.

    Args:
        sumstats: Summary statistics, as a file or a DataFrame.
        panel: Genotypes from which to estimate LD.
        genotypes: The cohort's. Each is a file, a PLINK prefix, a pattern with *, or a list.
        weights: In place of `sumstats` and `panel`: an earlier run, its weights.csv, or a PGS
            Catalog file.
        columns: The heading for each role, if the file is in no known format.
        name: The run's name. By default, that of the statistics.
        seed: Has no effect, since nothing here is random.
        settings: `ld`, `shrinkage`, `p_variant`, `p_lead`, `gap`, `match`, `min_match`,
            `same_strand` and `keep_discordant`, as `pyorch score --help` describes them.

    The other arguments are those of `fit`.
    """
    check_options(seed=seed, jobs=jobs)
    known = [field.name for field in fields(Spec)]
    for key in settings.keys() - known:
        raise InputError(f'score has no setting "{key}". {suggestion(key, known)}')
    spec = Spec(**settings)
    if (sumstats is None) == (weights is None) or genotypes is None:
        raise InputError("Give --genotypes, with either --sumstats and --panel, or --weights.")

    # Imported in this order so that each kind of mistake is reported before heavier code loads.
    from pyorch.parallel import Workers
    from pyorch.runs.draft import Draft, carry_out
    from pyorch.runs.timings import Timings
    from pyorch.scores import inputs
    from pyorch.scores.genotypes import Genotypes
    from pyorch.scores.layouts import parse_mapping, recognise

    mapping = parse_mapping(columns)
    stream, stem = (
        inputs.open_statistics(sumstats)
        if weights is None
        else inputs.open_weights(weights, genotypes)
    )
    layout = recognise(stream.path.name, stream.opening(), mapping)
    if not layout.final and (weights is not None or panel is None):
        raise InputError(
            f"{stream.path.name} holds marginal effects, which must be adjusted for LD. Give it as "
            "--sumstats, with a --panel. A large cohort can be its own panel."
        )
    workers = Workers(jobs, seed, quiet, scheduler)
    if layout.final and panel is not None:
        workers.progress.say(f"{stream.path.name} holds final weights, so the panel is not used.")
    given = inputs.Inputs(
        stream=stream,
        layout=layout,
        mapping=mapping,
        panel=None if layout.final or panel is None else Genotypes(panel, "panel", workers),
        cohort=Genotypes(genotypes, "cohort", workers),
    )
    identity = {
        "analysis": "score",
        "settings": asdict(spec) | {"shrinkage": spec.amount, "columns": mapping},
        "inputs": given.fingerprints(),
    }
    timings: Timings = {}

    def stages(draft: Draft) -> Run:
        from pyorch.scores.pipeline import run_stages

        return run_stages(draft, given, spec, workers, timings)

    name, writer = name or stem, _write_report if report else None
    return carry_out(name, identity, overwrite, workers, timings, stages, writer)


def _write_report(run: Run) -> None:
    from pyorch.scores.report import write_report

    write_report(run)
