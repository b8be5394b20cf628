"""Simulation-based calibration of the default pipeline, and of a model broken on purpose.

Each cohort's parameters are drawn from the default priors, and its outcomes from the model, both
by NumPy. If the posterior is right, each true value's rank among the draws is uniform.

Usage: python benchmarks/calibration.py [COHORTS]
"""

import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, log_expit, logsumexp
from threadpoolctl import threadpool_limits

from pyorch import ComputationError
from pyorch.endotypes.cohort import Cohort, prepare
from pyorch.endotypes.counts import settle
from pyorch.endotypes.outcome import Cells, Scaling
from pyorch.endotypes.pipeline import search_counts
from pyorch.endotypes.study import Priors, read_study
from pyorch.options import DRAWS
from pyorch.parallel import Workers
from pyorch.stan.build import build
from pyorch.stan.checks import computation_checks
from pyorch.stan.draws import stack
from pyorch.stan.source import MIXTURE, Source, read_source

RESULT = Path(__file__).resolve().parent / "results" / "calibration.json"
PEOPLE, RANKED, BINS, LEVEL = 100, 199, 10, 0.01
LIMIT, MISSING = -2.0, 0.15  # the first outcome's lower limit, and the share of empty cells
FAMILIES = {"censored": "normal", "plain": "normal", "binary": "bernoulli"}
STUDY = {"classes": 2, "gate": "onset", "anchor": "onset", "covariates": "duration"}
SETTINGS = {"method": "laplace", "starts": None, "draws": DRAWS}
PRIORS = Priors()
BREAK = ("result[ : , k] = -0.5 * deviance;", "result[ : , k] = -0.25 * deviance;")

Parameters = dict[str, np.ndarray]  # as in the Stan model, with a first axis for draws


def simulate(rng: np.random.Generator) -> tuple[Cohort, Parameters]:
    """The outcomes' centres are fixed at 0 and their scales at 1, so the priors are as stated."""
    frame = pd.DataFrame(rng.normal(size=(PEOPLE, 5)), columns=["onset", "duration", *FAMILIES])
    cohort = prepare(*read_study(STUDY | {"outcomes": dict.fromkeys(FAMILIES, "normal")}), frame)
    step = rng.normal(0, [PRIORS.gate_intercept, PRIORS.gate_effect])
    step[1] = abs(step[1])
    beta = rng.normal(0, np.tile([PRIORS.intercept, PRIORS.effect], 3)[:, None], (6, 2))
    sigma = rng.lognormal(np.log(PRIORS.scale_median), PRIORS.scale_spread, (3, 2))
    classes = (rng.random(PEOPLE) < expit(cohort.z @ step)).astype(int)
    outcomes = []
    for j, (name, family) in enumerate(FAMILIES.items()):
        mean = (cohort.x * beta[2 * j : 2 * j + 2, classes].T).sum(axis=1)
        y = rng.normal(mean, sigma[j, classes])
        if family == "bernoulli":
            y = 1.0 * (rng.random(PEOPLE) < expit(mean))
        y[rng.random(PEOPLE) < MISSING] = np.nan
        below = (y <= LIMIT) & (name == "censored")
        cells = Cells(np.where(below, LIMIT, y), 1.0 * below, below)
        outcomes.append(Scaling(name=name, family=family, centre=0, scale=1).apply(cells, None))
    truth = {"gate_step": step[None, :, None], "beta": beta[None], "sigma": sigma[None]}
    return replace(cohort, outcomes=outcomes), truth


def quantities(cohort: Cohort, values: Parameters) -> dict[str, np.ndarray]:
    """Every parameter, and the log-likelihood."""
    odds = cohort.z @ values["gate_step"]
    joint = np.concatenate([log_expit(-odds), log_expit(odds)], axis=2)
    for j, outcome in enumerate(cohort.outcomes):
        mean, y = cohort.x @ values["beta"][:, 2 * j : 2 * j + 2], outcome.y[:, None]
        normal = stats.norm(mean, values["sigma"][:, None, j])
        term = np.where(outcome.side[:, None], normal.logcdf(y), normal.logpdf(y))
        if outcome.family == "bernoulli":
            term = log_expit((2 * y - 1) * mean)
        joint += np.where(outcome.present[:, None], term, 0)
    each = {
        f"{name}[{row + 1},{column + 1}]": array[:, row, column]
        for name, array in values.items()
        for row, column in np.ndindex(array.shape[1:])
    }
    return each | {"log_lik": logsumexp(joint, axis=2).sum(axis=1)}


@threadpool_limits.wrap(limits=1)
def ranks(source: Source, number: int) -> dict[str, object]:
    rng, workers = np.random.default_rng([2, number]), Workers(1, number)
    cohort, truth = simulate(rng)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            counts = search_counts(build(source, workers), cohort, Path(scratch), workers, SETTINGS)
            fit = settle(counts, quick=False)
        except ComputationError:
            return {"status": "no result"}
    failed = any(check.status == "fail" for check in computation_checks(fit.weighing, False))
    modes = fit.weighing.reported
    weights = np.array([mode.weight for mode in modes])
    shares = rng.multinomial(RANKED, weights / weights.sum())
    draws = stack(
        [fit.mixture.free.parameters(m.draws).thin(n) for m, n in zip(modes, shares, strict=True)]
    )
    draws = fit.mixture.labels.constrained(draws)
    drawn, true = quantities(cohort, {n: draws[n] for n in truth}), quantities(cohort, truth)
    found = {name: int((drawn[name] < true[name]).sum()) for name in true}
    print(number, "failed" if failed else "passed", len(modes), found["log_lik"], file=sys.stderr)
    return {"status": "failed a check" if failed else "passed", "modes": len(modes), **found}


def calibrate(source: Source, cohorts: int) -> dict[str, object]:
    """Fits that failed a check are ranked with the rest. One with no result fails the test."""
    build(source, Workers())
    with ProcessPoolExecutor() as pool:
        table = pd.DataFrame(pool.map(partial(ranks, source), range(cohorts)))
    ranked = table.drop(columns=["status", "modes"]).dropna().astype(int)
    bins = {n: np.bincount(r * BINS // (RANKED + 1), minlength=BINS) for n, r in ranked.items()}
    p_values = {name: stats.chisquare(counts).pvalue for name, counts in bins.items()}
    return {
        "fingerprint": source.fingerprint,
        "sha256": source.digest,
        "cohorts": cohorts,
        "fits": table["status"].value_counts().to_dict(),
        "with_several_modes": int((table["modes"] > 1).sum()),
        "calibrated": bool(len(ranked) == cohorts and min(p_values.values()) > LEVEL / len(bins)),
        "p_values": {name: float(f"{p:.3g}") for name, p in p_values.items()},
        "rank_counts": {name: " ".join(map(str, counts)) for name, counts in bins.items()},
    }


def main(cohorts: str = "200") -> None:
    shipped = read_source(MIXTURE)
    assert BREAK[0] in shipped.files[shipped.name]
    edited = {shipped.name: shipped.files[shipped.name].replace(*BREAK)}
    result = {
        "model": shipped.name,
        "design": STUDY | {"people": PEOPLE, "outcomes": FAMILIES, "priors": dict(PRIORS)},
        "test": f"chi-square on {BINS} bins for each quantity, at {LEVEL} over all (Bonferroni)",
        "shipped": calibrate(shipped, int(cohorts)),
        "edit": BREAK[1],
        "broken": calibrate(Source(shipped.name, shipped.files | edited), int(cohorts) // 2),
    }
    RESULT.parent.mkdir(exist_ok=True)
    RESULT.write_text(json.dumps(result, indent=2) + "\n")
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
