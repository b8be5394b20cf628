"""Starts, modes, evidence and HMC for any Stan program."""

import hashlib
import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from stanio import dump_stan_json
from threadpoolctl import threadpool_limits

from pyorch.errors import InputError, listed
from pyorch.options import DRAWS, Method, check_options
from pyorch.parallel import Workers
from pyorch.runs.draft import Draft, carry_out
from pyorch.runs.run import Run
from pyorch.runs.timings import Timings, timed
from pyorch.stan import summary
from pyorch.stan.build import Blocks, build
from pyorch.stan.checks import computation_checks
from pyorch.stan.model import Model
from pyorch.stan.search import Hooks, search
from pyorch.stan.source import Source, read_source
from pyorch.stan.weighing import Region, Weighing

# Stan's own starts lie within 2 of zero, and would miss any mode that is further out.
_RADII = (2.0, 5.0, 10.0)
_FEWEST_STARTS = 100  # blind starts seldom land near a narrow mode
_PARTS = ("parameters", "transformed parameters", "generated quantities")


def sample(
    model: str | Path,
    data: str | Path | Mapping[str, Any] | None = None,
    *,
    method: Method = "laplace",
    starts: int | None = None,
    draws: int = DRAWS,
    name: str | None = None,
    seed: int = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
    quiet: bool = False,
) -> Run:
    """Find a Stan program's modes, weigh and sample them, and write a run and its report.

    Args:
        model: The Stan file.
        data: Its data, as a JSON file in CmdStan's format or as a mapping.
        starts: Make exactly this many. By default, 100 and then more until the best mode repeats.
        name: The run's name. By default, the Stan file's.

    The other arguments are those of `fit`.
    """
    check_options(method=method, starts=starts, draws=draws, seed=seed, jobs=jobs)
    source, (origin, values) = read_source(Path(model)), _read_data(data)
    digest = hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
    identity = {
        "analysis": "sample",
        "seed": int(seed),
        "settings": {"method": method, "starts": starts and int(starts), "draws": int(draws)},
        "inputs": [{"file": origin, "sha256": digest}],
        "model": {"file": source.name, "sha256": source.digest, "shipped": False},
    }
    workers = Workers(jobs, seed, quiet, scheduler)
    timings: Timings = {}
    stages = partial(_run_stages, source=source, values=values, workers=workers, timings=timings)
    name, writer = name or Path(model).stem, _write_report if report else None
    return carry_out(name, identity, overwrite, workers, timings, stages, writer)


def _write_report(run: Run) -> None:
    from pyorch.workflows.sample_report import write_report

    write_report(run)


def _read_data(data: str | Path | Mapping[str, Any] | None) -> tuple[str, dict[str, Any]]:
    origin = Path(data).name if isinstance(data, str | Path) else "The data"
    try:
        text = (
            Path(data).read_text(encoding="utf-8-sig")
            if isinstance(data, str | Path)
            else dump_stan_json(data or {})
        )
        values = json.loads(text)
    except OSError as error:
        raise InputError(f"{data}: cannot read the data ({error.strerror}).") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{origin} cannot be read as JSON for Stan: {error}.") from None
    if not isinstance(values, dict):
        raise InputError(f'{origin} must be one JSON object, such as {{"N": 2, "y": [1, 2]}}.')
    return origin, values


def _check_blocks(name: str, values: dict[str, Any], blocks: Blocks) -> None:
    if not blocks["parameters"]:
        raise InputError(f"{name} has no parameters, so there is nothing to sample.")
    if absent := [variable for variable in blocks["inputs"] if variable not in values]:
        raise InputError(f"{name} asks for {listed(absent)}. Give a --data file that has them all.")


@threadpool_limits.wrap(limits=1)
def _run_stages(
    draft: Draft, source: Source, values: dict[str, Any], workers: Workers, timings: Timings
) -> Run:
    settings, inputs = draft.manifest["settings"], draft.manifest["inputs"][0]
    with timed(timings, "compile"):
        program = build(source, workers, check=partial(_check_blocks, source.name, values))
    model = Model(program, {n: values[n] for n in program.blocks["inputs"]}, draft.scratch, workers)
    if error := model.data_error():
        raise InputError(f"{inputs['file']} does not suit {source.name}: {error}")
    hooks = Hooks(propose=lambda rng: float(rng.choice(_RADII)), fewest_starts=_FEWEST_STARTS)
    with timed(timings, "search"):
        found = search(model, hooks, settings["method"], settings["starts"])
    with timed(timings, "sampling"):
        weighing = Weighing(model, hooks, found, settings["draws"], timings)
        weighing.complete()
    with timed(timings, "summaries"):
        source.write(draft.path / "model")
        draft.write_tables(_start_tables(weighing))
        for number, region in enumerate(weighing.regions, 1):
            if region in weighing.reported:
                _write_mode(draft, "" if number == 1 else f"mode_{number}", region, program.blocks)

    best = weighing.regions[0]
    assert best.posterior is not None
    results = {
        "observations": inputs["sha256"],
        "elbo": best.best.elbo,
        "elbo_se": best.best.elbo_se,
        "log_evidence": weighing.log_evidence,
        "log_evidence_se": weighing.log_evidence_se,
        **vars(best.posterior.reported.diagnosis),
    }
    draft.manifest["versions"]["cmdstan"] = program.toolchain.version
    return draft.finish(
        computation_checks(weighing, settings["starts"] is not None), results, timings
    )


def _start_tables(weighing: Weighing) -> dict[str, pd.DataFrame]:
    starts, means = summary.ordered_starts(weighing)
    spread = weighing.model.parameters(weighing.regions[0].draws).values.std(axis=0)
    moving = spread > 1e-12
    signatures = means.values[:, moving] / spread[moving]
    distances = cdist(signatures, signatures) / np.sqrt(max(moving.sum(), 1))
    terms, _ = summary.scalars(means, means.variables)
    return {
        "starts": summary.starts_table(weighing),
        "modes": summary.modes_table(weighing),
        "agreement": summary.pairs_table(starts, signatures).assign(distance=distances.ravel()),
        "start_means": pd.DataFrame(
            {
                "start": np.repeat([start.number for start in starts], len(terms)),
                "term": terms * len(starts),
                "mean": means.values.ravel(),
            }
        ),
    }


def _write_mode(draft: Draft, folder: str, region: Region, blocks: Blocks) -> None:
    posterior, parts = region.posterior, []
    assert posterior is not None
    for part in _PARTS:
        terms, values = summary.scalars(posterior.draws, blocks[part])
        if terms:
            parts.append(
                pd.DataFrame({"part": part, "term": terms}).join(
                    summary.summarise(values, posterior)
                )
            )
    tables = {
        "estimates": pd.concat(parts, ignore_index=True),
        "sampling": summary.attempts_table(posterior),
    }
    draft.write_tables(tables, folder)
    names = [name for part in _PARTS for name in blocks[part] if name in posterior.draws.variables]
    variables = {}
    for name in names:
        if (array := posterior.draws[name]).dtype == float:
            variables[name] = array
        else:  # netCDF holds no tuple or complex number, so each entry stands alone
            terms, values = summary.scalars(posterior.draws, [name])
            variables |= dict(zip(terms, values.T, strict=True))
    summary.write_posterior(draft.path / folder / "posterior.nc", posterior, variables)
