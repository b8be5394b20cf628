"""Whether the instruments can identify a curve, and the tests for any effect and nonlinearity.

None of this depends on how the curve is fitted.
"""

from dataclasses import dataclass, replace

import numpy as np

from pyorch.mendelian.closed_form import ClosedForm, instruments
from pyorch.mendelian.index import distinct_rows, powers
from pyorch.mendelian.reduced import Reduced
from pyorch.mendelian.sample import Sample

STRONG = 10  # the least F


@dataclass(frozen=True)
class Strength:
    index_f: float  # of the genetic index, out of sample
    curvature_f: float  # of its square for a bend in the exposure, given the line
    obstacle: str  # why there can be no curve, if there cannot


def strength(sample: Sample, spline: ClosedForm) -> Strength:
    first = sample.first
    x, f = sample.x[first], sample.f[first]
    bend = spline.basis.bends(x) @ spline.basis.scores
    exposed = Sample(x, bend, sample.g[first], f)
    line = Reduced(exposed, powers(spline.index.held_out, [1])[first], x[:, None])
    moves = line.first.z[:, 0]
    index_f = max(moves @ x, 0) ** 2 / np.sum((moves * line.first.residuals(x, True)) ** 2)

    two_valued = distinct_rows(x[:, None], 3) < 3
    curvature_f = np.nan
    if len(spline.degrees) > 1 and not two_valued:
        z = instruments(sample, spline.index, spline.degrees[:2])[first]
        curvature_f = Reduced(exposed, z, spline.basis.line(x)[:, None] * f).misfit()[0]

    if two_valued:
        obstacle = "the exposure takes only two values, so a line says all there is"
    elif distinct_rows(sample.g, 3) < 3:
        obstacle = "the instrument takes only two values, which can fix a line and no more"
    elif index_f < STRONG:
        obstacle = (
            f"the instruments are weak: F for their combined score is {index_f:.1f} out of sample, "
            f"and {STRONG} is needed"
        )
    elif not curvature_f >= STRONG:
        obstacle = (
            "the instruments move the exposure over too narrow a range to tell a bend from a line: "
            f"F for curvature is {np.nan_to_num(curvature_f):.1f}, and {STRONG} is needed"
        )
    else:
        obstacle = ""
    return Strength(float(index_f), curvature_f, obstacle)


def any_effect(sample: Sample, spline: ClosedForm) -> float:
    """If the exposure does nothing, no function of the index predicts the outcome."""
    nothing = np.empty((len(sample.x[sample.first]), 0))
    return _simes(
        [
            Reduced(sample, powers(spline.index.held_out, degrees), nothing).misfit()[2]
            for degrees in _nested(spline.degrees, 1)
        ]
    )


def nonlinearity(sample: Sample, spline: ClosedForm) -> float:
    """If its effect is a line, whose slope may vary with the covariates, none predicts the rest."""
    lines = spline.basis.line(sample.x[sample.first])[:, None] * sample.f[sample.first]
    return _simes(
        [
            Reduced(sample, instruments(sample, spline.index, degrees), lines).misfit()[2]
            for degrees in _nested(spline.degrees, 2)
        ]
    )


def unequal_spread(sample: Sample, spline: ClosedForm) -> float:
    """Whether the size of the first stage's residual changes with the index, in one sample."""
    return any_effect(replace(sample, y=np.abs(spline.index.residual)), spline)


def _simes(p: list[float]) -> float:
    """One p value from several that rise and fall together."""
    return float((np.sort(p) * len(p) / np.arange(1, len(p) + 1)).min())


def _nested(degrees: list[int], fewest: int) -> list[list[int]]:
    """Few powers have most power against a gentle curve, and all are needed for a wavy one."""
    counts = {*range(fewest, min(len(degrees), 3) + 1), len(degrees)}
    return [degrees[:count] for count in sorted(counts)]
