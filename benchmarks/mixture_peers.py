"""The default mixture in PyMC with nutpie and in NumPyro, from Stan's own data.

Each gets one vectorised density, four chains that start at the best mode, and its own default
lengths. Neither's compilation is timed.

Usage: mixture_peers.py PEER FOLDER SEED, where FOLDER holds data.npz and mode.npz. It writes
PEER.npz there, with the draws and the CPU seconds.
"""

import sys
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

Arrays = dict[str, Any]
CHAINS, NORMAL, STUDENT, BERNOULLI, POISSON = 4, 1, 2, 3, 4


def log_density(xp: Any, data: Arrays, step: Any, beta: Any, log_excess: Any) -> Any:
    """Up to a constant. `xp` holds the array functions; a class is the first axis of the rest."""
    classes, outcomes, columns = int(data["K"]), int(data["J"]), int(data["P"])
    spread = np.r_[data["prior_intercept"], np.full(columns - 1, data["prior_effect"])]
    scales = (log_excess - np.log(data["prior_scale_median"])) / data["prior_scale_spread"]
    total = -0.5 * (((beta / spread) ** 2).sum() + (scales**2).sum())
    sigma, x = data["sigma_floor"] + xp.exp(log_excess), np.ascontiguousarray(data["X"].T)
    assert data["B"] == outcomes * columns
    given = [_given_class(xp, data, x, beta[k], sigma[k]) for k in range(classes)]
    if classes == 1:
        return total + given[0].sum()

    gate_sd = np.r_[data["prior_gate_intercept"], np.full(data["Q"] - 1, data["prior_gate_effect"])]
    against_first = np.tril(np.ones((classes, classes - 1)), -1)
    total -= ((xp.dot(against_first - against_first.mean(axis=0), step) / gate_sd) ** 2).sum()
    odds = [xp.dot(data["Z"], xp.dot(row, step)) for row in against_first[1:]]
    if classes == 2:
        mixed = xp.softplus(odds[0] + given[1] - given[0]) - xp.softplus(odds[0])
        return total + (given[0] + mixed).sum()
    joint = [given[0], *(own + other for own, other in zip(odds, given[1:], strict=True))]
    return total + (_log_sum_exp(xp, joint) - _log_sum_exp(xp, [0.0, *odds])).sum()


def _log_sum_exp(xp: Any, terms: list[Any]) -> Any:
    """Elementwise, which both compilers fuse, and so faster than their own reduction."""
    top = terms[0]
    for term in terms[1:]:
        top = xp.maximum(top, term)
    top = xp.constant(top)
    return top + xp.log(sum(xp.exp(term - top) for term in terms))


def _given_class(xp: Any, data: Arrays, x: np.ndarray, beta: Any, sigma: Any) -> Any:
    family, y, exact = data["family"], data["y"], np.ascontiguousarray(data["exact"].T, float)
    total = 0.0
    for j in range(len(y)):
        linear, shape = xp.dot(beta[j], x), data["shape"][j]
        z, eta = (y[j] - linear) / sigma[j], data["link"][j, 0] + data["link"][j, 1] * linear
        if family[j] == NORMAL:
            terms = -0.5 * z**2 - xp.log(sigma[j])
        elif family[j] == STUDENT:
            terms = -0.5 * (shape + 1) * xp.log1p(z**2 / shape) - xp.log(sigma[j])
        elif family[j] == BERNOULLI:
            terms = y[j] * eta - xp.softplus(eta)
        elif family[j] == POISSON:
            terms = y[j] * eta - xp.exp(eta)
        else:
            precision, share = shape / sigma[j] ** 2, np.where(exact[j], y[j], 0.5)
            a, b = precision * xp.sigmoid(eta), precision * xp.sigmoid(-eta)
            terms = a * np.log(share) + b * np.log1p(-share) - xp.gammaln(a) - xp.gammaln(b)
            terms += xp.gammaln(precision)
        total = total + (terms if exact[j].all() else exact[j] * terms)
        if len(rows := np.flatnonzero(data["side"][j])):
            limit = (y[j, rows] - xp.dot(beta[j], np.ascontiguousarray(x[:, rows]))) / sigma[j]
            total = xp.add_at(total, rows, xp.log_ndtr(data["side"][j, rows] * limit))
        if len(rows := np.flatnonzero(data["half_width"][j])):
            centre, half = -abs(z[rows]), data["half_width"][j, rows] / sigma[j]
            top = xp.log_ndtr(centre + half)
            within = top + xp.log1p(-xp.exp(xp.log_ndtr(centre - half) - top))
            total = xp.add_at(total, rows, within)
    return total


def with_nutpie(data: Arrays, start: Arrays, seed: int) -> tuple[Arrays, float]:
    import nutpie
    import pymc as pm
    import pytensor.tensor as pt
    from pytensor.gradient import disconnected_grad

    shared = ("exp", "log", "log1p", "dot", "softplus", "sigmoid", "gammaln", "maximum")
    xp = SimpleNamespace(
        **{name: getattr(pt, name) for name in shared},
        constant=disconnected_grad,
        add_at=lambda total, rows, terms: total[rows].inc(terms),
        log_ndtr=lambda z: pm.logcdf(pm.Normal.dist(), z),
    )
    with pm.Model() as model:
        values = {name: pm.Flat(name, shape=value.shape) for name, value in start.items()}
        pm.Potential("density", log_density(xp, data, **{"step": None, **values}))
    compiled = nutpie.compile_pymc_model(model, initial_points=start, jitter_rvs=set())
    nutpie.sample(compiled, chains=1, tune=2, draws=2, maxdepth=1, progress_bar=False)  # imports
    began = time.process_time()
    trace = nutpie.sample(compiled, chains=CHAINS, cores=1, seed=seed, progress_bar=False)
    seconds = time.process_time() - began
    return {name: trace.posterior[name].to_numpy() for name in start}, seconds


def with_numpyro(data: Arrays, start: Arrays, seed: int) -> tuple[Arrays, float]:
    """In single precision, which is its default and its fastest."""
    import jax
    import jax.numpy as jnp
    from jax.scipy.special import gammaln, log_ndtr
    from numpyro.infer import NUTS

    xp = SimpleNamespace(
        **{name: getattr(jnp, name) for name in ("exp", "log", "log1p", "dot", "maximum")},
        softplus=jax.nn.softplus,
        sigmoid=jax.nn.sigmoid,
        gammaln=gammaln,
        log_ndtr=log_ndtr,
        constant=jax.lax.stop_gradient,
        add_at=lambda total, rows, terms: total.at[rows].add(terms, unique_indices=True),
    )
    kernel = NUTS(potential_fn=lambda values: -log_density(xp, data, **{"step": None, **values}))
    warmup, draws = 500, 1000  # as in its own examples

    def advance(state: Any, _: None) -> tuple[Any, Arrays]:
        state = kernel.sample(state, (), {})
        return state, state.z

    def chain(key: Any) -> Arrays:
        state = kernel.init(key, warmup, jax.tree.map(jnp.asarray, start), (), {})
        return jax.lax.scan(advance, state, length=warmup + draws)[1]

    keys = jax.random.split(jax.random.key(seed), CHAINS)
    compiled = jax.jit(chain).lower(keys[0]).compile()
    began = time.process_time()
    chains = [jax.block_until_ready(compiled(key)) for key in keys]
    seconds = time.process_time() - began
    return {name: np.array([c[name][warmup:] for c in chains], float) for name in start}, seconds


PEERS = {"nutpie": with_nutpie, "NumPyro": with_numpyro}


def main(peer: str, folder: str, seed: str) -> None:
    data, mode = (dict(np.load(Path(folder, f"{name}.npz"))) for name in ("data", "mode"))
    floor, classes = data["sigma_floor"], int(data["K"])
    start = {
        "beta": mode["beta"].T.reshape(classes, data["J"], data["P"]),
        "log_excess": np.log(mode["sigma"].T - floor),
    } | ({"step": mode["gate_step"].T} if classes > 1 else {})
    found, seconds = PEERS[peer](data, start, int(seed))
    parts = [found[name] for name in ("step", "beta") if name in found]
    parts.append(floor + np.exp(found["log_excess"]))
    draws = np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=2)
    np.savez(Path(folder, f"{peer}.npz"), draws=draws, seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
