"""Fit the factor model, and choose its number of factors by held-out fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyorch.deconfounder.cohort import MOST_LOADINGS
from pyorch.deconfounder.engine import Engine, Fit
from pyorch.errors import InputError
from pyorch.stan.model import Init

PRIORS = {"prior_loading": 1.0, "prior_noise_shape": 1.0, "prior_noise_scale": 0.1}
FOLDS = 5
MOST_CHOSEN = 10
_STARTS = 4


@dataclass(frozen=True)
class Factors:
    """Draws of the loadings W and the noise variances Ψ, turned to one orientation."""

    fit: Fit

    @cached_property
    def loadings(self) -> np.ndarray:
        """Draws by causes by factors, along the principal axes of their mean."""
        draws = self.fit.draws["loadings"]
        mean = _turned(draws, draws[0]).mean(axis=0)
        left, sizes, _ = np.linalg.svd(mean, full_matrices=False)
        axes = left * sizes
        return _turned(draws, axes * np.where(axes.sum(axis=0) < 0, -1, 1))

    @cached_property
    def noise(self) -> np.ndarray:
        return self.fit.draws["noise_sd"] ** 2

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Ψ⁻¹W, and the eigenvalues and vectors of C⁻¹ = I + WᵀΨ⁻¹W."""
        scaled = self.loadings / self.noise[:, :, None]
        values, vectors = np.linalg.eigh(self.loadings.mT @ scaled)
        return scaled, 1 + values, vectors

    def _scaled_by(self, power: float) -> np.ndarray:
        scaled, values, vectors = self._spectrum
        return scaled @ (vectors * values[:, None, :] ** -power) @ vectors.mT

    @cached_property
    def score_weights(self) -> np.ndarray:
        """Ψ⁻¹WC, which turns the causes' residuals into the expected z."""
        return self._scaled_by(1)

    @cached_property
    def bias_directions(self) -> np.ndarray:
        """Ψ⁻¹WC^½: the bias in each slope for one SD of the z that the causes do not reveal."""
        return self._scaled_by(0.5)


def _turned(draws: np.ndarray, target: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(draws.mT @ target)
    return draws @ left @ right


def stan_data(x: np.ndarray, f: np.ndarray, factors: int, shared: bool) -> dict[str, Any]:
    residuals = x - f @ np.linalg.lstsq(f, x)[0]
    causes = x.shape[1]
    return PRIORS | {
        "N": len(x),
        "D": causes,
        "K": factors,
        "P": f.shape[1],
        "xx": x.T @ x,
        "fx": f.T @ x,
        "ff": f.T @ f,
        "basis": np.linalg.eigh(residuals.T @ residuals)[1][:, ::-1],
        "shared_noise": int(shared),
        "N_held": 0,
        "held_scatter": np.zeros((causes, causes)),
        "with_coefficients": 0,
    }


def _start(data: dict[str, Any], rng: np.random.Generator | None = None) -> Init:
    """Near the principal components. With `rng`, the split into factors and noise varies."""
    causes, factors = data["D"], data["K"]
    scatter = data["xx"] - data["fx"].T @ np.linalg.solve(data["ff"], data["fx"])
    covariance, axes = scatter / (data["N"] - data["P"]), data["basis"][:, :factors]
    share = rng.uniform(0.2, 0.8, causes) if rng else np.full(causes, 0.5)
    noise = share * covariance.diagonal()
    start = {
        "pivot": np.sqrt(0.7 * np.einsum("dk,de,ek->k", axes, covariance, axes)),
        "below": np.zeros(causes * factors - factors * (factors + 1) // 2),
        "noise": noise.mean(keepdims=True) if data["shared_noise"] else noise,
    }
    return {name: values for name, values in start.items() if len(values)}


def fit_factors(
    engine: Engine, x: np.ndarray, f: np.ndarray, factors: int, shared: bool
) -> Factors:
    data = stan_data(x, f, factors, shared)
    # In the basis of its own mode, the triangle's diagonal is as far from zero as it can be.
    data["basis"] = np.linalg.svd(engine.optimum(data, _start(data))["loadings"][0])[0]
    return Factors(engine.fit(data, lambda rng: _start(data, rng), _STARTS))


def check_factor_model(engine: Engine, residuals: np.ndarray) -> None:
    """The sparse method, the bounds and the check all take x to be normal with WWᵀ + Ψ."""
    rows, causes = residuals[:200], residuals.shape[1]
    data = stan_data(residuals, residuals[:, :0], 1, False)
    found = engine.optimum(
        data | {"N_held": len(rows), "held_scatter": rows.T @ rows}, _start(data)
    )
    loadings, noise = found["loadings"][0], found["noise_sd"][0]
    if loadings.shape != (causes, 1) or noise.shape != (causes,):
        raise InputError(
            f"In {engine.program.source.name}, loadings must be D by K, and noise_sd D long."
        )
    covariance = loadings @ loadings.T + np.diag(noise**2)
    distances = (rows.T * np.linalg.solve(covariance, rows.T)).sum()
    normal = -0.5 * (distances + len(rows) * np.linalg.slogdet(2 * np.pi * covariance)[1])
    if not np.isclose(found["held_out"][0], normal, rtol=1e-6):
        raise InputError(
            f"In {engine.program.source.name}, held_out is not the normal log density that "
            "loadings and noise_sd imply. Edit those two or the priors, and not the density."
        )


def choose_factors(engine: Engine, residuals: np.ndarray, shared: bool) -> tuple[int, pd.DataFrame]:
    """The fewest factors whose cross-validated fit is within a standard error of the best.

    Counts are tried in turn until two in a row bring no gain.
    """
    people, causes = residuals.shape
    fold = engine.workers.rng("folds").permutation(people) % FOLDS
    # With more, no sparse set of effects could be told from confounding.
    most = min((causes - 1) // 2, MOST_CHOSEN, MOST_LOADINGS // causes)

    def held_out(task: tuple[int, int]) -> float:
        count, held = task[0], residuals[fold == task[1]]
        kept = residuals[fold != task[1]]
        data = stan_data(kept, kept[:, :0], count, shared)
        data |= {"N_held": len(held), "held_scatter": held.T @ held}
        return float(engine.optimum(data, _start(data))["held_out"][0])

    fits = np.empty((0, FOLDS))
    while len(fits) <= most and (not len(fits) or fits.sum(axis=1).argmax() >= len(fits) - 2):
        tasks = [(len(fits), k) for k in range(FOLDS)]
        fits = np.vstack([fits, engine.workers.map(held_out, tasks)])
    gaps = fits - fits[fits.sum(axis=1).argmax()]
    table = pd.DataFrame(
        {
            "factors": range(len(fits)),
            "held_out": fits.sum(axis=1),
            "behind": -gaps.sum(axis=1),
            "behind_se": gaps.std(axis=1, ddof=1) * np.sqrt(FOLDS),
        }
    )
    return max(int((table["behind"] <= table["behind_se"]).idxmax()), 1), table
