"""The tables and the posterior file that describe a search, its modes and their draws."""

import io
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path

import h5netcdf
import h5py
import numpy as np
import pandas as pd

from pyorch.stan.diagnostics import convergence, moves
from pyorch.stan.draws import Draws, stack
from pyorch.stan.sampling import CHAINS, Posterior, divergent
from pyorch.stan.search import Start
from pyorch.stan.weighing import Weighing

_SAMPLER_COLUMNS = {
    "lp__": "lp",
    "log_p__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "energy__": "energy",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
}


def starts_table(weighing: Weighing) -> pd.DataFrame:
    mode_of = {s.number: n for n, region in enumerate(weighing.regions, 1) for s in region.starts}
    table = pd.DataFrame(
        {
            "start": start.number,
            "mode": mode_of.get(start.number),
            "elbo": start.elbo,
            "elbo_se": start.elbo_se,
            "method": start.method,
            "error": start.error,
            "moved_from": start.parent and mode_of[start.parent.starts[0].number],
        }
        for start in weighing.search.starts
    )
    return table.astype({"mode": "Int64", "moved_from": "Int64"})


def modes_table(weighing: Weighing) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "mode": number,
            "starts": len(region.starts),
            "elbo": region.best.elbo,
            "elbo_se": region.best.elbo_se,
            "behind": weighing.regions[0].best.elbo - region.best.elbo,
            "best_start": region.best.number,
            "optima": len(region.optima),
            "log_evidence": region.evidence.log,
            "log_evidence_se": region.evidence.se,
            "evidence_method": region.evidence.method,
            "pareto_k": region.evidence.pareto_k,
            "reliable": region.evidence.reliable,
            "weight": region.weight,
            "reported": region in weighing.reported,
        }
        for number, region in enumerate(weighing.regions, 1)
    )


def ordered_starts(weighing: Weighing) -> tuple[list[Start], Draws]:
    """The starts that reached a mode, by mode and then by ELBO, and their posterior means."""
    starts = [s for r in weighing.regions for s in sorted(r.starts, key=lambda s: -s.elbo)]
    return starts, stack([start.mean for start in starts if start.mean is not None])


def pairs_table(starts: list[Start], signatures: np.ndarray) -> pd.DataFrame:
    """The heat map: a row for each pair of starts, with the correlation of their signatures."""
    numbers = [start.number for start in starts]
    return pd.DataFrame(
        {
            "start": np.repeat(numbers, len(numbers)),
            "other": np.tile(numbers, len(numbers)),
            "correlation": correlations(signatures, signatures).ravel(),
        }
    )


def correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between each row of one and each row of the other, and NaN for a row that is constant."""
    centred = [rows - rows.mean(axis=1, keepdims=True) for rows in (first, second)]
    with np.errstate(all="ignore"):
        ours, theirs = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in centred)
    return np.clip(ours @ theirs.T, -1, 1)


def attempts_table(posterior: Posterior) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "sampler": attempt.sampler,
            "draws": attempt.draws,
            **asdict(attempt.diagnosis),
            "reported": attempt is posterior.reported,
        }
        for attempt in posterior.attempts
    )


def scalars(draws: Draws, names: Collection[str]) -> tuple[list[str], np.ndarray]:
    """The entries of these variables, named as Stan's language names them."""
    kept = draws.only(names)
    parts = [column.partition(".") for column in kept.columns]
    return [f"{name}[{i.replace('.', ',')}]" if i else name for name, _, i in parts], kept.values


def summarise(values: np.ndarray, posterior: Posterior) -> pd.DataFrame:
    """A row for each column of `values`, which has a row for each of the posterior's draws."""
    with np.errstate(all="ignore"):  # a generated quantity may be infinite
        lower, upper = np.quantile(values, [0.025, 0.975], axis=0)
        mean, sd = values.mean(axis=0), values.std(axis=0, ddof=1)
    table = pd.DataFrame({"mean": mean, "sd": sd, "lower": lower, "upper": upper})
    if posterior.resampled:
        size = posterior.reported.diagnosis.least_ess
        return table.assign(ess_bulk=size, ess_tail=size, r_hat=np.nan)
    chains = values.reshape(CHAINS, -1, values.shape[1])
    with np.errstate(all="ignore"):
        moving = moves(chains)
    return table.join(pd.DataFrame(convergence(chains))[moving])


def write_posterior(
    path: Path,
    posterior: Posterior,
    variables: dict[str, np.ndarray],
    dims: dict[str, list[str]] | None = None,
    coords: dict[str, list] | None = None,
) -> None:
    """Save `variables`, with the sampler's statistics, as an ArviZ netCDF file."""
    draws, chains = posterior.draws, 1 if posterior.resampled else CHAINS
    statistics = {
        new: draws[old] for old, new in _SAMPLER_COLUMNS.items() if old in draws.variables
    }
    if not posterior.resampled:
        statistics["diverging"] = divergent(draws)
    # Made in memory, since HDF5 crashes when a write to disk fails.
    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        for group, arrays in {"posterior": variables, "sample_stats": statistics}.items():
            by_chain = {name: v.reshape(chains, -1, *v.shape[1:]) for name, v in arrays.items()}
            _fill(file.create_group(group), by_chain, dims or {}, coords or {})
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.getbuffer())


def _fill(
    group: h5netcdf.Group,
    arrays: dict[str, np.ndarray],
    dims: dict[str, list[str]],
    coords: dict[str, list],
) -> None:
    """Without xarray, which would load Dask wherever that is installed."""
    for name, array in arrays.items():
        named = dims.get(name, [])
        unnamed = [f"{name}_dim_{axis}" for axis in range(len(named), array.ndim - 2)]
        axes = ["chain", "draw", *named, *unnamed]
        for axis, size in zip(axes, array.shape, strict=True):
            if axis not in group.dimensions:
                group.dimensions[axis], labels = size, np.array(coords.get(axis, range(size)))
                text = labels.dtype.kind == "U"
                kind = h5py.string_dtype() if text else labels.dtype
                group.create_variable(axis, [axis], kind, labels.astype(object) if text else labels)
        flags = array.dtype == bool  # which netCDF lacks
        stored = group.create_variable(name, axes, data=array.astype("i1") if flags else array)
        if flags:
            stored.attrs["dtype"] = "bool"
