"""Gaussian approximations to a posterior, each with a fresh estimate of its ELBO.

Every ELBO is the mean of log p - log q over new draws from q, with both densities on the
unconstrained scale and with all their constants. The methods are therefore on one scale.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma

from pyorch.stan.draws import Draws
from pyorch.stan.model import Init, Model, StanError

ELBO_DRAWS = 400
_PATHFINDER_TRIAL_DRAWS = 25
_LOG_2PI = np.log(2 * np.pi)


@dataclass(frozen=True)
class Approximation:
    """Draws of the parameters from q, and log p - log q at each."""

    draws: Draws
    log_ratios: np.ndarray
    extra_se: float = 0.0
    covariance: np.ndarray | None = None  # on the unconstrained scale
    output: Draws | None = None  # the draws with their transformed parameters

    def __post_init__(self) -> None:
        if not np.isfinite(self.log_ratios).all():
            raise StanError("The log density is not finite at some draws from the approximation.")

    @property
    def elbo(self) -> float:
        return float(self.log_ratios.mean())

    @property
    def elbo_se(self) -> float:
        return float(np.hypot(self.misfit / np.sqrt(len(self.log_ratios)), self.extra_se))

    @property
    def misfit(self) -> float:
        """The SD of log p - log q, which is zero when q is the posterior."""
        return float(self.log_ratios.std(ddof=1))


def laplace(
    model: Model, mode: Draws, seed: int, constant: float = 0.0, draws: int = ELBO_DRAWS
) -> Approximation:
    """The Gaussian whose precision is the curvature at a mode.

    `constant` is the model's `dropped_constant`.
    """
    output, gradient, hessian = model.laplace(mode, draws, seed)
    if not np.isfinite(hessian).all():
        raise StanError("The curvature at the optimum is not finite.")
    curvatures, axes = np.linalg.eigh(-hessian)
    if curvatures.min() <= 0:
        raise StanError("The optimiser stopped at a point that is not a maximum.")
    covariance = (axes / curvatures) @ axes.T
    if gradient @ covariance @ gradient > 0.1:
        raise StanError("The optimiser stopped short of a maximum.")
    log_q = output["log_q__"] + 0.5 * (np.log(curvatures) - _LOG_2PI).sum()
    return Approximation(
        model.parameters(output),
        output["log_p__"] + constant - log_q,
        covariance=(covariance + covariance.T) / 2,
        output=output,
    )


def pathfinder(model: Model, init: Init, seed: int) -> Approximation:
    """One Pathfinder path, neither pooled with others nor resampled."""
    method = (
        "pathfinder num_paths=1 psis_resample=0 history_size=30 "
        f"num_elbo_draws={_PATHFINDER_TRIAL_DRAWS} num_draws={_PATHFINDER_TRIAL_DRAWS + ELBO_DRAWS}"
    )
    output, _ = model.run(method, seed, init)
    # The first draws are those that chose this Gaussian, so they flatter it.
    fresh = output.take(slice(_PATHFINDER_TRIAL_DRAWS, None))
    if len(fresh) < ELBO_DRAWS:
        raise StanError("Pathfinder could not draw from its approximation.")
    return Approximation(model.parameters(fresh), fresh["lp__"] - fresh["lp_approx__"])


def advi(
    model: Model, init: Init, seed: int, full_rank: bool, draws: int = ELBO_DRAWS
) -> Approximation:
    """ADVI, with a tolerance tight enough to tell modes apart."""
    algorithm = "fullrank iter=10000" if full_rank else "meanfield iter=4000"
    method = (
        f"variational algorithm={algorithm} tol_rel_obj=0.0001 eval_elbo=200 elbo_samples=50 "
        f"output_samples={draws}"
    )
    output = model.run(method, seed, init)[0].take(slice(1, None))  # the first row is the mean
    points = model.parameters(output)
    if draws < 2 * len(points.columns):  # too few to show the Gaussian's scale
        return advi(model, init, seed, full_rank, 4 * len(points.columns))
    log_scale, se = _log_scale(model.unconstrain(points), -2 * output["log_g__"])
    return Approximation(points, output["log_p__"] - output["log_g__"] + log_scale, se)


def _log_scale(unconstrained: np.ndarray, radii: np.ndarray) -> tuple[float, float]:
    """The log normaliser of a Gaussian, which ADVI does not report, and its standard error.

    The log determinant of the draws' covariance has a known Wishart bias. To first order its
    noise is that of the mean squared Mahalanobis radius, which ADVI does report.
    """
    draws, size = unconstrained.shape
    _, log_det = np.linalg.slogdet(np.atleast_2d(np.cov(unconstrained.T)))
    bias = (digamma((draws - 1 - np.arange(size)) / 2) + np.log(2 / (draws - 1))).sum()
    log_det -= bias + (radii.mean() - size)
    return 0.5 * (log_det + size * _LOG_2PI), 0.5 * (size + 2) / draws
