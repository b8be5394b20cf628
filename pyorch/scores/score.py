"""`pyorch score`: check the inputs, claim a run, and write it with its report."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from pyorch.errors import InputError, suggestion
from pyorch.options import check_options
from pyorch.parallel import Workers
from pyorch.runs.draft import Timings, carry_out
from pyorch.runs.run import Run, load_run, name_from
from pyorch.scores.genotypes import Genotypes
from pyorch.scores.genotypes.paths import Paths
from pyorch.scores.layouts import parse_mapping, recognise
from pyorch.scores.pipeline import Inputs, run_stages
from pyorch.scores.settings import Settings
from pyorch.tables.stream import Stream

if TYPE_CHECKING:
    import pandas as pd

_MOST_HASHED = 2**26  # bytes


def score(
    sumstats: "str | Path | pd.DataFrame | None" = None,
    panel: Paths | None = None,
    genotypes: Paths | None = None,
    *,
    weights: "str | Path | Run | pd.DataFrame | None" = None,
    columns: str | Mapping[str, str] | None = None,
    report: bool = True,
    name: str | None = None,
    seed: int = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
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
        report: Whether to write the report now. `pyorch.report` can write it later.
        name: The run's name. By default, that of the statistics.
        seed: Has no effect, since nothing here is random.
        settings: `ld`, `shrinkage`, `p_variant`, `p_lead`, `gap`, `match`, `min_match`,
            `same_strand` and `keep_discordant`, as `pyorch score --help` describes them.
    """
    check_options(seed=seed, jobs=jobs)
    known = [field.name for field in fields(Settings)]
    for key in settings.keys() - known:
        raise InputError(f'score has no setting "{key}". {suggestion(key, known)}')
    chosen, mapping = Settings(**settings), parse_mapping(columns)
    if (sumstats is None) == (weights is None) or genotypes is None:
        raise InputError("Give --genotypes, with either --sumstats and --panel, or --weights.")
    stream, stem = _stream(sumstats) if weights is None else _weights_stream(weights, genotypes)
    layout = recognise(stream.path.name, stream.opening(), mapping)
    if not layout.final and (weights is not None or panel is None):
        raise InputError(
            f"{stream.path.name} holds marginal effects, which must be adjusted for LD. Give it as "
            "--sumstats, with a --panel. A large cohort can be its own panel."
        )
    workers = Workers(jobs, seed, quiet, scheduler)
    if layout.final and panel is not None:
        workers.progress.say(f"{stream.path.name} holds final weights, so the panel is not used.")
    inputs = Inputs(
        stream=stream,
        layout=layout,
        mapping=mapping,
        panel=None if layout.final or panel is None else Genotypes(panel, "panel", workers),
        cohort=Genotypes(genotypes, "cohort", workers),
    )
    identity = {
        "analysis": "score",
        "settings": asdict(chosen) | {"shrinkage": chosen.amount, "columns": mapping},
        "inputs": [
            _fingerprint("statistics", stream.path, stream.content),
            *(
                _fingerprint(each.role, path)
                for each in filter(None, (inputs.panel, inputs.cohort))
                for path in each.paths
            ),
        ],
    }
    timings: Timings = {}
    stages = partial(run_stages, inputs=inputs, settings=chosen, workers=workers, timings=timings)
    writer = _write_report if report else None
    with threadpool_limits(1):
        return carry_out(name or stem, identity, overwrite, workers, timings, stages, writer)


def _write_report(run: Run) -> None:
    from pyorch.scores.report import write_score_report  # which loads matplotlib

    write_score_report(run)


def _stream(table: Any) -> tuple[Stream, str]:
    """The table, and a name for its run."""
    if isinstance(table, str | os.PathLike):
        return Stream(Path(table).expanduser()), name_from(table, "score")
    if not hasattr(table, "to_csv"):
        raise InputError("The statistics must be a file's path or a pandas DataFrame.")
    named = all(name is not None and name not in table.columns for name in table.index.names)
    return Stream(Path("The DataFrame"), table.to_csv(sep="\t", index=named).encode()), "score"


def _weights_stream(weights: Any, genotypes: Paths) -> tuple[Stream, str]:
    if isinstance(weights, Run) or (
        isinstance(weights, str | os.PathLike) and not Path(weights).expanduser().is_file()
    ):
        run = load_run(weights, "score")  # type: ignore[arg-type]
        first = genotypes if isinstance(genotypes, str | os.PathLike) else next(iter(genotypes), "")
        return _saved(run), f"{run.name}_{name_from(first, 'cohort')}"[:100]
    return _stream(weights)


def _saved(run: Run) -> Stream:
    path, regions = run.table_path("weights"), run.frame("regions")
    if "offset" not in regions or "offset" in (weights := run.frame("weights")):
        return Stream(path)
    # Runs of 0.3.0 keep their offsets in regions.csv alone.
    joined = weights.join(regions["region", "offset"], on="region", maintain_order="left")
    return Stream(path, joined.write_csv().encode())


def _fingerprint(role: str, path: Path, content: bytes | None = None) -> dict[str, Any]:
    """Genotypes can run to terabytes, so a large file of them is known by its size and time."""
    known: dict[str, Any] = {"role": role, "file": path.name}
    if content is not None:
        return known | {"sha256": hashlib.sha256(content).hexdigest()}
    status = path.stat()
    if role != "statistics" and status.st_size > _MOST_HASHED:
        return known | {"bytes": status.st_size, "modified_ns": status.st_mtime_ns}
    with path.open("rb") as file:
        return known | {"sha256": hashlib.file_digest(file, "sha256").hexdigest()}
