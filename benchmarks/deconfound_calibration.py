"""Simulation-based calibration of the factor and outcome models, through the default engine.

Parameters are drawn from the default priors, and data from the model, both by NumPy. As a control,
each model is also given its data twice over, which must fail.
"""

import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit
from threadpoolctl import threadpool_limits

from pyorch import ComputationError
from pyorch.deconfounder import factors, regression
from pyorch.deconfounder.engine import Engine, Fit
from pyorch.deconfounder.outcome import Outcome
from pyorch.parallel import Workers
from pyorch.stan.build import build
from pyorch.stan.source import find_model, read_source

RESULT = Path(__file__).resolve().parent / "results" / "deconfound_calibration.json"
RANKED, BINS, LEVEL, LIMIT = 199, 10, 0.01, 0.01
CASES = {"factors": 200, "beta": 200, "binary": 100, "continuous": 100}
Trial = tuple[Fit, dict[str, np.ndarray]]  # each quantity's true value, and then its draws


def factor_trial(engine: Engine, rng: np.random.Generator, copies: int) -> Trial:
    """200 people, 7 causes, 2 factors and a covariate. The loadings count only as WWᵀ."""
    prior = factors.PRIORS
    loadings = rng.normal(0, prior["prior_loading"], (7, 2))
    noise = prior["prior_noise_scale"] / rng.gamma(prior["prior_noise_shape"], size=7)
    f = np.column_stack([np.ones(200), rng.normal(size=200)])
    errors = rng.normal(size=(200, 2)) @ loadings.T + rng.normal(size=(200, 7)) * np.sqrt(noise)
    x = f @ rng.normal(size=(2, 7)) + errors
    fit = factors.fit_factors(engine, *(np.tile(a, (copies, 1)) for a in (x, f)), 2, False).fit
    draws = fit.draws.thin(RANKED)
    loadings = np.vstack([loadings[None], draws["loadings"]])
    noise, shared = np.vstack([noise, draws["noise_sd"] ** 2]), loadings @ loadings.mT
    contrasts = np.linalg.qr(f, mode="complete")[0][:, 2:].T @ x
    log_lik = [
        stats.multivariate_normal(cov=s + np.diag(v)).logpdf(contrasts).sum()
        for s, v in zip(shared, noise, strict=True)
    ]
    each = {f"shared[{i + 1},{j + 1}]": shared[:, i, j] for i in range(7) for j in range(i, 7)}
    each |= {f"noise[{i + 1}]": noise[:, i] for i in range(7)}
    return fit, each | {"log_lik": np.array(log_lik)}


def outcome_trial(family: str, engine: Engine, rng: np.random.Generator, copies: int) -> Trial:
    """100 people and 3 columns. A score within 0.01 of an end is censored there."""
    prior, x = regression.PRIORS, rng.normal(0, 0.3, (100, 3))
    truth = rng.normal(
        [0, 0, 0, 0, np.log(regression.SCALE_MEDIANS[family])],
        [prior["prior_intercept"], *[prior["prior_effect"]] * 3, prior["prior_scale_spread"]],
    )

    def distribution(values: np.ndarray) -> stats.rv_continuous:
        eta, scale = values[:, :1] + values[:, 1:4] @ x.T, np.exp(values[:, 4:])
        if family == "beta":
            return stats.beta(scale * expit(eta), scale * expit(-eta))
        return stats.bernoulli(expit(eta)) if family == "binary" else stats.norm(eta, scale)

    y, side = distribution(truth[None]).rvs(random_state=rng).ravel(), np.zeros(100, int)
    if family == "beta":
        y, side = y.clip(LIMIT, 1 - LIMIT), (y > 1 - LIMIT).astype(int) - (y < LIMIT)
    outcome = Outcome("y", family, y, side, 0, 1)
    fit = regression.Regression(engine, outcome, x, 3, np.full(100, float(copies))).fit
    draws = fit.draws.only(["intercept", "beta", "log_scale"]).thin(RANKED)
    values = np.vstack([truth[: len(draws.columns)], draws.values])
    each = distribution(values)
    terms = each.logpmf(y) if family == "binary" else each.logpdf(y)
    if family == "beta":
        terms = np.where(side < 0, each.logcdf(y), np.where(side > 0, each.logsf(y), terms))
    return fit, dict(zip(draws.columns, values.T, strict=True)) | {"log_lik": terms.sum(axis=1)}


def model_of(case: str) -> Path:
    return find_model("ppca" if case == "factors" else "beta_regression")


@threadpool_limits.wrap(limits=1)
def ranks(case: str, copies: int, number: int) -> dict[str, object]:
    rng, workers = np.random.default_rng([5, number]), Workers(1, number)
    trial = factor_trial if case == "factors" else partial(outcome_trial, case)
    with tempfile.TemporaryDirectory() as scratch:
        engine = Engine(build(read_source(model_of(case)), workers), Path(scratch), workers)
        try:
            fit, quantities = trial(engine, rng, copies)
        except ComputationError:
            return {"status": "no result"}
    failed = any(check.status == "fail" for check in fit.checks)
    found = {name: int((values[1:] < values[0]).sum()) for name, values in quantities.items()}
    return {"status": "failed a check" if failed else "passed", **found}


def calibrate(case: str, count: int, copies: int) -> dict[str, object]:
    with ProcessPoolExecutor() as pool:
        table = pd.DataFrame(pool.map(partial(ranks, case, copies), range(count)))
    ranked = table.drop(columns="status").dropna().astype(int)
    p_values = {
        name: stats.chisquare(np.bincount(rank * BINS // (RANKED + 1), minlength=BINS)).pvalue
        for name, rank in ranked.items()
    }
    found = {
        "fingerprint": read_source(model_of(case)).fingerprint,
        "fits": table["status"].value_counts().to_dict(),
        "calibrated": bool(len(ranked) == count and min(p_values.values()) > LEVEL / len(p_values)),
        "quantities": len(p_values),
        "least_p": float(f"{min(p_values.values()):.3g}"),
        "log_lik_p": float(f"{p_values['log_lik']:.3g}"),
    }
    print(case, copies, found, flush=True)
    return found


if __name__ == "__main__":
    result = {case: calibrate(case, count, 1) for case, count in CASES.items()}
    result |= {f"{case}, doubled": calibrate(case, 40, 2) for case in ("factors", "beta")}
    RESULT.write_text(json.dumps(result, indent=2) + "\n")
