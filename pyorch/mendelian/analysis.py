"""One sample's analysis: the linear estimate, the tests, and the curve if there can be one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyorch.mendelian import hypotheses
from pyorch.mendelian.closed_form import ClosedForm
from pyorch.mendelian.hypotheses import Strength
from pyorch.mendelian.linear import Linear
from pyorch.mendelian.resampling import Counts, Estimator, Resampled, bootstrap
from pyorch.mendelian.sample import Sample
from pyorch.mendelian.spec import NEURAL
from pyorch.parallel import Workers


@dataclass(frozen=True)
class Analysis:
    sample: Sample
    method: str  # 2sls, if no curve is identified
    linear: Linear
    strength: Strength
    p_any: float
    p_nonlinear: float
    curve: Resampled  # the mean outcome, were everyone's exposure each of the points
    estimator: Estimator
    spline: ClosedForm
    unfinished: bool  # whether its network ran out of epochs


def analyse(
    sample: Sample,
    method: str,
    points: np.ndarray,
    counts: Counts,
    resamples: int,
    workers: Workers,
    stage: str = "fit",
    advance: Callable[[int], None] = lambda _: None,
) -> Analysis:
    linear, spline = Linear(sample), ClosedForm("spline", sample, points)
    strength = hypotheses.strength(sample, spline)
    if strength.obstacle:
        method, tests = "2sls", (linear.anderson_rubin_test(0, robust=True)[2], np.nan)
    else:
        tests = hypotheses.any_effect(sample, spline), hypotheses.nonlinearity(sample, spline)

    estimator: Estimator
    if method in NEURAL:
        from pyorch.mendelian.neural import Neural  # which loads JAX

        estimator = Neural(method, sample, points, workers.check_running)
    else:
        estimator = spline if method == "spline" else ClosedForm(method, sample, points, spline)
    estimate = estimator.curves(np.ones((1, len(sample))), [workers.rng("fit")])[0]
    unfinished = getattr(estimator, "unfinished", False)
    curve = bootstrap(estimator, estimate, counts, resamples, workers, stage, advance)
    return Analysis(sample, method, linear, strength, *tests, curve, estimator, spline, unfinished)
