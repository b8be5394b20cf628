"""What a hidden confounder z could do to the adjusted slopes.

The causes reveal part of z, so the slopes that the data identify are effects + H g. H is
`Factors.bias_directions`, and g is the effect on the outcome of the part of z that is not
revealed. The data say nothing about g, except that |g|² is a share R² of the residual variance.
"""

import numpy as np
import pandas as pd

SHARES = (0.01, 0.05, 0.1, 0.25, 0.5, 1.0)


def substitute(
    slopes: np.ndarray, directions: np.ndarray, residual_sd: float, rng: np.random.Generator
) -> np.ndarray:
    """Draws of the effects, when R² is uniform and g is as likely to point one way as another."""
    count, factors = len(slopes), directions.shape[2]
    gamma = rng.normal(size=(count, factors))
    gamma *= np.sqrt(rng.random((count, 1))) / np.linalg.norm(gamma, axis=1, keepdims=True)
    own = directions[rng.integers(len(directions), size=count)]
    bias = residual_sd * np.einsum("ndk,nk->nd", own, gamma)
    return slopes - (bias - bias.mean(axis=0))  # its mean is zero but for Monte Carlo error


def sensitivity(
    slopes: np.ndarray, directions: np.ndarray, residual_sd: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The bounds on each effect at each of `SHARES`, and the R² at which it could be zero."""
    reach = residual_sd * np.linalg.norm(directions, axis=2).mean(axis=0)
    mean, (lower, upper) = slopes.mean(axis=0), np.quantile(slopes, [0.025, 0.975], axis=0)
    nearest = np.clip(0, lower, upper)
    position, share = (a.ravel() for a in np.meshgrid(range(len(mean)), SHARES, indexing="ij"))
    half = reach[position] * np.sqrt(share)
    bounds = {"lower": mean[position] - half, "upper": mean[position] + half}
    values = {
        "robustness_value": np.minimum((mean / reach) ** 2, 1),
        "robustness_value_interval": np.minimum((nearest / reach) ** 2, 1),
    }
    return pd.DataFrame({"cause": position, "r2": share, **bounds}), pd.DataFrame(values)
