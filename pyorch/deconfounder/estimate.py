"""Every method's draws of the effects."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyorch.deconfounder import hidden
from pyorch.deconfounder.cohort import People
from pyorch.deconfounder.engine import Engine
from pyorch.deconfounder.factors import Factors, choose_factors, fit_factors
from pyorch.deconfounder.regression import Regression
from pyorch.deconfounder.sparse import Sparse, sparse
from pyorch.parallel import Workers

FEWEST_CAUSES = 3  # that identify one factor


@dataclass(frozen=True)
class Effects:
    """`draws` are by method, on the model's link scale and for one SD of each cause."""

    regressions: dict[str, Regression]
    draws: dict[str, np.ndarray]
    residual_sd: float
    sparse: Sparse | None


def factor_model(
    engine: Engine, people: People, count: int | None, shared: bool
) -> tuple[Factors | None, pd.DataFrame | None]:
    """The fitted factors, and the held-out fit of each count if theirs was chosen."""
    held_out = None
    if count is None and people.x.shape[1] >= FEWEST_CAUSES:
        with engine.workers.progress.bar("Choosing the number of factors"):
            count, held_out = choose_factors(engine, people.residuals, shared)
    if not count:
        return None, None
    with engine.workers.progress.bar(f"Fitting {count} factor{'s' * (count > 1)}"):
        return fit_factors(engine.part("factors"), people.x, people.f, count, shared), held_out


def estimate(
    regressions: dict[str, Regression], factors: Factors | None, workers: Workers
) -> Effects:
    distinct = {id(regression): regression for regression in regressions.values()}
    workers.map(lambda regression: regression.fit, distinct.values())
    draws = {method: regression.slopes for method, regression in regressions.items()}
    residual_sd = float(regressions["adjusted"].at_mode["residual_sd"][0, 0])
    if factors is None:
        return Effects(regressions, draws, residual_sd, None)
    slopes, directions = draws["adjusted"], factors.bias_directions
    found = sparse(slopes / residual_sd, directions, workers.rng("sparse"))
    draws |= {
        "substitute": hidden.substitute(slopes, directions, residual_sd, workers.rng("substitute")),
        "sparse": residual_sd * found.effects,
    }
    return Effects(regressions, draws, residual_sd, found)
