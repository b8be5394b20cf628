"""The posterior predictive check of the factor model, on people whom it has not seen."""

import numpy as np
import pandas as pd

from pyorch.deconfounder.engine import Engine, Fit
from pyorch.deconfounder.factors import fit_factors

HELD_OUT = 0.2  # of the people, and of each one's cells
PASS = 0.1
_REPLICATES, _MOST_HELD, _MASKS = 300, 2000, 10


def predictive_check(
    engine: Engine, residuals: np.ndarray, factors: int, shared: bool
) -> tuple[pd.DataFrame, Fit]:
    """Two statistics for the held-out people, as replicate 0, and for replicates of them.

    `surprise` is minus the mean log density of masked cells given the person's others. A missing
    factor hardly changes it, since the noise grows to make up. So `correlation` is the root mean
    square of what the factors leave between pairs of causes.
    """
    rng, (people, causes) = engine.workers.rng("check"), residuals.shape
    order, count = rng.permutation(people), min(round(HELD_OUT * people), _MOST_HELD)
    held, kept = residuals[order[:count]], residuals[order[count:]]
    fitted = fit_factors(engine, kept, kept[:, :0], factors, shared)
    rows = np.linspace(0, len(fitted.noise) - 1, _REPLICATES).astype(int)
    loadings, noise = fitted.loadings[rows], fitted.noise[rows]
    covariance = (loadings @ loadings.mT).mean(axis=0) + np.diag(noise.mean(axis=0))
    precision = np.linalg.inv(covariance)
    values, vectors = np.linalg.eigh(covariance)
    whiten = (vectors / np.sqrt(values)) @ vectors.T
    masks = [rng.permutation(causes)[: max(round(HELD_OUT * causes), 1)] for _ in range(_MASKS)]
    roots = [np.linalg.cholesky(precision[np.ix_(mask, mask)]) for mask in masks]
    maps = [
        np.linalg.solve(root, precision[mask]).T for root, mask in zip(roots, masks, strict=True)
    ]
    peak = np.mean([np.log(root.diagonal()).mean() for root in roots]) - 0.5 * np.log(2 * np.pi)
    pairs = np.triu_indices(causes, 1)

    def statistics(x: np.ndarray) -> tuple[float, float]:
        errors = np.vstack([x[n::_MASKS] @ own for n, own in enumerate(maps)])
        left = np.corrcoef(x @ whiten, rowvar=False)[pairs]
        return 0.5 * np.mean(errors**2) - peak, np.sqrt(np.mean(left**2))

    found = [statistics(held)] + [
        statistics(rng.normal(size=(count, factors)) @ w.T + rng.normal(size=held.shape) * v**0.5)
        for w, v in zip(loadings, noise, strict=True)
    ]
    table = pd.DataFrame(found, columns=["surprise", "correlation"]).rename_axis("replicate")
    return table.reset_index(), fitted.fit


def p_values(table: pd.DataFrame) -> dict[str, float]:
    """For each statistic, the share as large as the observed one. `both` allows for two tests."""
    each = {name: float((table[name] >= table[name][0]).mean()) for name in table.columns[1:]}
    return each | {"both": min(2 * min(each.values()), 1)}
