"""The tables, checks and posterior file that describe a search and its HMC run."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_base import from_dict

from pyorch.errors import counted
from pyorch.runs.run import Check
from pyorch.stan.diagnostics import APART, LEAST_ESS, MOST_R_HAT, convergence
from pyorch.stan.draws import Draws
from pyorch.stan.sampling import CHAINS, Posterior, divergent
from pyorch.stan.search import REPEATS, Search

_CLOSE_RIVAL = 5.0  # ELBO units; a mode this far behind holds about 1% of the mass
_SAMPLER_COLUMNS = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "energy__": "energy",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
}


def starts_table(search: Search) -> pd.DataFrame:
    mode_of = {start.number: n for n, mode in enumerate(search.modes, 1) for start in mode.starts}
    rows = [
        (s.number, mode_of.get(s.number), s.elbo, s.elbo_se, s.method, s.error)
        for s in search.starts
    ]
    table = pd.DataFrame(rows, columns=["start", "mode", "elbo", "elbo_se", "method", "error"])
    return table.astype({"mode": "Int64"})


def modes_table(search: Search) -> pd.DataFrame:
    best = search.modes[0].best.elbo
    rows = [
        (n, len(m.starts), m.best.elbo, m.best.elbo_se, best - m.best.elbo, m.best.number)
        for n, m in enumerate(search.modes, 1)
    ]
    return pd.DataFrame(rows, columns=["mode", "starts", "elbo", "elbo_se", "behind", "best_start"])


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


def summarise(draws: np.ndarray) -> pd.DataFrame:
    """A row for each column of `draws`, whose rows are the chains one after another."""
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    table = pd.DataFrame(
        {
            "mean": draws.mean(axis=0),
            "sd": draws.std(axis=0, ddof=1),
            "lower": lower,
            "upper": upper,
        }
    )
    return table.assign(**convergence(draws.reshape(CHAINS, -1, draws.shape[1])))


def write_posterior(
    path: Path,
    draws: Draws,
    variables: dict[str, np.ndarray],
    dims: dict[str, list[str]],
    coords: dict[str, list],
) -> None:
    """Save `variables`, with the sampler's statistics from `draws`, as an ArviZ netCDF file."""
    statistics = {
        new: draws[old] for old, new in _SAMPLER_COLUMNS.items() if old in draws.variables
    }
    groups = {"posterior": variables, "sample_stats": statistics | {"diverging": divergent(draws)}}
    by_chain = {
        group: {name: v.reshape(CHAINS, -1, *v.shape[1:]) for name, v in arrays.items()}
        for group, arrays in groups.items()
    }
    from_dict(by_chain, dims=dims, coords=coords).to_netcdf(path, engine="h5netcdf")


def search_checks(search: Search, starts_were_fixed: bool) -> list[Check]:
    best, total = search.modes[0], len(search.starts)
    failed = sum(bool(start.error) for start in search.starts)
    reached = f"{len(best.starts)} of {counted(total, 'start')} reached the best mode"
    reached += f", and {failed} failed." if failed else "."
    if search.repeated:
        checks = [Check("Search", "pass", reached)]
    else:
        advice = (
            f" It was not reached {REPEATS} times, so a better one may exist. Use more --starts."
        )
        checks = [Check("Search", "warn" if starts_were_fixed else "fail", reached + advice)]

    if len(search.modes) == 1:
        return [*checks, Check("Other modes", "pass", "The starts found no other mode.")]
    rival = search.modes[1].best
    gap, error = best.best.elbo - rival.elbo, np.hypot(best.best.elbo_se, rival.elbo_se)
    message = f"The next best mode is {gap:,.1f} log units behind (standard error {error:.2f})."
    if gap > _CLOSE_RIVAL + 2 * error:
        return [*checks, Check("Other modes", "pass", message)]
    advice = " That is close enough for it to matter, and HMC was started in the best alone."
    return [*checks, Check("Other modes", "warn", message + advice)]


def sampling_checks(posterior: Posterior) -> list[Check]:
    found = posterior.reported.diagnosis
    apart = " The chains have settled in different places." if found.r_hat > APART else ""
    return [
        Check(name, "pass" if passed else "fail", message)
        for name, passed, message in (
            (
                "R-hat",
                found.r_hat <= MOST_R_HAT,
                f"The largest is {found.r_hat:.4f}; the limit is {MOST_R_HAT}.{apart}",
            ),
            (
                "Effective sample size",
                found.least_ess >= LEAST_ESS,
                f"The least is {int(found.ess_bulk):,} in the bulk and {int(found.ess_tail):,} in "
                f"the tails; {LEAST_ESS} are needed.",
            ),
            (
                "Divergences",
                found.divergences == 0,
                f"{found.divergences or 'None'} in {len(posterior.draws):,} draws.",
            ),
        )
    ]
