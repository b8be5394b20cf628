"""Whether a set of chains can be trusted."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats

MOST_R_HAT = 1.01
LEAST_ESS = 400
APART = 1.1  # the R-hat of chains that disagree, and are not merely short


@dataclass(frozen=True)
class Diagnosis:
    """The worst R-hat and effective sample sizes over all quantities."""

    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int

    @property
    def least_ess(self) -> float:
        return min(self.ess_bulk, self.ess_tail)

    @property
    def passed(self) -> bool:
        return self.r_hat <= MOST_R_HAT and self.least_ess >= LEAST_ESS and self.divergences == 0


def convergence(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Unrounded diagnostics for draws shaped (chains, draws, quantities).

    A quantity that never moves has an infinite R-hat and no effective draws.
    """
    axes = {"chain_axis": 0, "draw_axis": 1}
    with np.errstate(all="ignore"):
        r_hat = array_stats.rhat(draws, **axes)
        bulk = array_stats.ess(draws, method="bulk", **axes)
        tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes)
    stuck = ~np.isfinite(r_hat + bulk + tail)
    return {
        "ess_bulk": np.where(stuck, 0.0, bulk),
        "ess_tail": np.where(stuck, 0.0, tail),
        "r_hat": np.where(stuck, np.inf, r_hat),
    }


def moves(draws: np.ndarray) -> np.ndarray:
    """Fixed entries, such as a correlation matrix's diagonal, have nothing to converge to."""
    return np.ptp(draws, axis=(0, 1)) > 1e-12 * np.abs(draws).max(axis=(0, 1))


def diagnose(draws: np.ndarray, divergences: int) -> Diagnosis:
    moving = moves(draws)
    if not moving.any():
        return Diagnosis(np.inf, 0.0, 0.0, divergences)
    found = convergence(draws[:, :, moving])
    return Diagnosis(
        float(found["r_hat"].max()),
        float(found["ess_bulk"].min()),
        float(found["ess_tail"].min()),
        divergences,
    )
