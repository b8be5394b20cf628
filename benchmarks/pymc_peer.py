"""The two-class mixture in PyMC, vectorised, for nutpie to sample."""

from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt


def compile_peer(data: dict[str, Any], mode: dict[str, np.ndarray]) -> Any:
    """Compile the model for Stan's `data`, with every chain starting at `mode`."""
    anchor, columns, outcomes = data["anchor"] - 1, data["P"], data["J"]
    others = [q for q in range(data["Q"]) if q != anchor]
    floor = np.array(data["sigma_floor"])
    gate_sd = np.r_[
        data["prior_gate_intercept"], np.full(len(others) - 1, data["prior_gate_effect"])
    ]
    beta_sd = np.r_[data["prior_intercept"], np.full(columns - 1, data["prior_effect"])]
    exact = data["exact"].T.astype(float)

    with pm.Model() as model:
        step = pm.HalfNormal("step", data["prior_gate_effect"])
        gate = pm.Normal("gate", 0, gate_sd)
        beta = pm.Normal("beta", 0, beta_sd, shape=(2, outcomes, columns))
        excess = pm.LogNormal(
            "excess",
            np.log(data["prior_scale_median"]),
            data["prior_scale_spread"],
            shape=(2, outcomes),
        )
        censored = np.nonzero(data["side"])
        log_lik = []
        for k in range(2):
            sigma = floor + excess[k]
            z = (data["y"] - beta[k] @ np.ascontiguousarray(data["X"].T)) / sigma[:, None]
            total = -0.5 * (exact * z**2).sum(axis=0) - pt.log(sigma) @ exact
            tails = pm.logcdf(pm.Normal.dist(), data["side"][censored] * z[censored])
            log_lik.append(total[censored[1]].inc(tails))
        pm.Deterministic("sigma", floor + excess)
        pm.Deterministic("gate_step", pt.concatenate([gate[:anchor], [step], gate[anchor:]]))
        odds = data["Z"][:, others] @ gate + data["Z"][:, anchor] * step
        mixed = log_lik[0] + pt.softplus(odds + log_lik[1] - log_lik[0]) - pt.softplus(odds)
        pm.Potential("likelihood", mixed.sum())

    start = {
        "step": mode["gate_step"][anchor, 0],
        "gate": mode["gate_step"][others, 0],
        "beta": mode["beta"].T.reshape(2, outcomes, columns),
        "excess": mode["sigma"].T - floor,
    }
    return nutpie.compile_pymc_model(model, initial_points=start, jitter_rvs=set())


def sample_peer(compiled: Any, seed: int, **options: Any) -> list[np.ndarray]:
    """Four chains at nutpie's defaults."""
    trace = nutpie.sample(compiled, chains=4, seed=seed, progress_bar=False, **options)
    return [trace.posterior[name].to_numpy() for name in ("gate_step", "beta", "sigma")]
