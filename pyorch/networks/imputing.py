"""Fill in missing cells by stochastic structural EM: learn a network, draw from it, and repeat."""

import numpy as np

from pyorch.networks.climbing import hill_climb
from pyorch.networks.knowledge import Knowledge
from pyorch.networks.likelihood import prepared
from pyorch.networks.local import Local, choose, fit_locals


def first_guess(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each missing cell takes the value of someone else, at random."""
    filled = values.copy()
    for row in filled:
        missing = np.isnan(row)
        row[missing] = rng.choice(row[~missing], missing.sum())
    return filled


def imputed(
    values: np.ndarray,
    missing: np.ndarray,
    levels: np.ndarray,
    knowledge: Knowledge,
    rounds: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """`values` is complete, and its `missing` cells are drawn again in each round."""
    values = values.copy()
    for _ in range(rounds):
        dag = hill_climb(prepared(values, levels), knowledge, 0, 0, rng)
        fitted = fit_locals(values, levels, dag)
        for node in np.flatnonzero(missing.any(axis=1)):
            touched = [fitted[n] for n in [node, *np.flatnonzero(dag[node])]]
            people = missing[node]
            values[node, people] = _draw(values[:, people], levels[node], touched, rng)
    return values


def _draw(
    values: np.ndarray, levels: int, touched: list[Local], rng: np.random.Generator
) -> np.ndarray:
    """From the first of `touched`, given everything else. The others are its children."""
    node, people = touched[0].node, values.shape[1]
    now, step = values[node], 1.0 if levels else touched[0].sd[-1]
    tried = np.arange(levels).repeat(people) if levels else np.r_[now - step, now, now + step]
    trial = np.tile(values, len(tried) // people)
    trial[node] = tried
    log = np.sum([local.log_density(trial) for local in touched], axis=0).reshape(-1, people)
    if levels:
        return choose(np.exp(log - log.max(axis=0)).T, rng)
    # The log density is a parabola, so three points give its mean and variance.
    precision = np.maximum(2 * log[1] - log[0] - log[2], 1e-6)
    return now + step * rng.normal((log[2] - log[0]) / 2 / precision, precision**-0.5)
