"""The linear estimate by two-stage least squares, and what a referee asks about it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, fdtri, ndtr, ndtri

from pyorch.mendelian.algebra import inverse, least_squares
from pyorch.mendelian.reduced import Reduced
from pyorch.mendelian.sample import Sample

_COLLAPSED = 0.7


@dataclass(frozen=True)
class Variances:
    """Of the instruments' effects on the outcome and on the exposure, and their covariance."""

    yy: np.ndarray
    xy: np.ndarray
    xx: np.ndarray

    def at(self, slope: float) -> np.ndarray:
        return self.yy - slope * (self.xy + self.xy.T) + slope**2 * self.xx


class Linear:
    def __init__(self, sample: Sample) -> None:
        self.sample, self._x = sample, sample.x[sample.first]
        self._reduced = reduced = Reduced(sample, sample.g, self._x[:, None])
        self._pi, self._gamma = reduced.exposure[:, 0], reduced.outcome
        self.count, self._covariates = sample.g.shape[1], sample.f.shape[1]
        self._people = min(len(self._x), len(reduced.y))
        self._df = self._people - self._covariates - self.count
        self._x_left = reduced.first.residuals(self._x, True)
        self._y_left = reduced.second.residuals(reduced.y, True)
        on_y, on_x = reduced.influence(np.zeros(1)), reduced.influence(-np.ones(1), outcome=False)
        small = self._people / (self._people - self._covariates - 1)  # HC1
        self._robust = Variances(
            *(small * (a.T @ b) for a, b in ((on_y, on_y), (on_x, on_y), (on_x, on_x)))
        )
        self._guarded = replace(self._robust, yy=self._robust.yy + reduced.shortfall(np.zeros(1)))
        self.estimate, self.se = self._robust_slope()

    @cached_property
    def _classical(self) -> Variances:
        """From the reduced form's residuals, as the F test of Anderson and Rubin has them."""
        sample, first, second = self.sample, self._reduced.first, self._reduced.second
        x, y, used = self._x_left, self._y_left, self._covariates + self.count
        both = max(sample.first.stop - sample.second.start, 0)
        together = first.z[len(x) - both :].T @ second.z[:both]
        covariance = x[len(x) - both :] @ y[:both] / max(both * self._df / self._people, 1e-9)
        return Variances(
            y @ y / (len(y) - used) * second.inverse,
            covariance * first.inverse @ together @ second.inverse,
            x @ x / (len(x) - used) * first.inverse,
        )

    @property
    def classical_se(self) -> float:
        if not self.sample.is_one:
            return self._slope(self._classical)[1]
        residuals, gram = self._residuals(), self._reduced.first.gram
        variance = residuals @ residuals / (self._people - self._covariates - 1)
        return float(np.sqrt(variance / (self._pi @ gram @ self._pi)))

    def first_stage(self) -> dict[str, float]:
        stage, left = self._reduced.first, self._x_left
        explained, df = self._pi @ stage.gram @ self._pi, len(left) - self._covariates - self.count
        scores = stage.z * left[:, None]
        meat, moments = scores.T @ scores * len(left) / df, stage.gram @ self._pi
        return {
            "f": float(explained / self.count / (left @ left / df)),
            "robust_f": float(moments @ inverse(meat) @ moments / self.count),
            "partial_r2": float(explained / (explained + left @ left)),
        }

    def sargan(self) -> tuple[float, int, float]:
        """For one sample and more than one instrument."""
        residuals, stage = self._residuals(), self._reduced.first
        on_g = stage.regress(residuals)
        statistic = self._people * (on_g @ stage.gram @ on_g) / (residuals @ residuals)
        return float(statistic), self.count - 1, float(chdtrc(self.count - 1, statistic))

    def anderson_rubin_test(self, slope: float, robust: bool) -> tuple[float, int, float]:
        miss = self._gamma - slope * self._pi
        variance = (self._guarded if robust else self._classical).at(slope)
        statistic = float(miss @ inverse(variance) @ miss / self.count)
        return statistic, self.count, float(fdtrc(self.count, self._df, statistic))

    def anderson_rubin_set(self, level: float, robust: bool) -> list[tuple[float, float]]:
        """The slopes that the test does not reject, as intervals. There may be none, or no end.

        With m = gamma - slope pi, the ends are where critical * variance - m m' is singular: the
        real roots of a quadratic eigenvalue problem.
        """
        critical, count = fdtri(self.count, self._df, level), self.count
        variances = self._guarded if robust else self._classical
        # The slope is centred and scaled, to keep the problem well conditioned.
        centre, unit = self.estimate, self.se
        pi, miss = self._pi * unit, self._gamma - centre * self._pi
        cross = critical * count * unit * (variances.xy - centre * variances.xx) - np.outer(
            pi, miss
        )
        constant = critical * count * variances.at(centre) - np.outer(miss, miss)
        leading = critical * count * unit**2 * variances.xx - np.outer(pi, pi)
        lower = np.linalg.solve(leading, np.hstack([-constant, cross + cross.T]))
        roots = np.linalg.eigvals(np.vstack([np.eye(count, 2 * count, count), lower]))
        ends = centre + unit * np.sort(roots[roots.imag == 0].real)
        edges = np.r_[-np.inf, ends, np.inf]
        reach = 1 + 2 * np.abs(np.r_[ends, centre]).max()
        found: list[tuple[float, float]] = []
        for start, end in pairwise(edges):
            inside = (max(start, -reach) + min(end, reach)) / 2
            if self.anderson_rubin_test(inside, robust)[0] <= critical:
                found.append((found.pop()[0] if found and found[-1][1] == start else start, end))
        return found

    def each_instrument(self, names: list[str], level: float) -> pd.DataFrame:
        """Its effects beside the others, and the estimate when it is left out."""
        on_x, on_y = np.sqrt(np.diag(self._robust.xx)), np.sqrt(np.diag(self._guarded.yy))
        alone = self.count == 1
        estimate, se = np.transpose(
            [(np.nan, np.nan) if alone else self._robust_slope(at) for at in range(self.count)]
        )
        return pd.DataFrame(
            {
                "instrument": names,
                "on_exposure": self._pi,
                "on_exposure_se": on_x,
                "on_outcome": self._gamma,
                "on_outcome_se": on_y,
                **{f"without_{k}": v for k, v in wald(estimate, se, level).items() if k != "p"},
            }
        )

    def _robust_slope(self, without: int | None = None) -> tuple[float, float]:
        """Its error is HC1, unless that has collapsed to far below the classical one."""
        slope, se = self._slope(self._robust, without)
        classical = self._slope(self._classical, without)[1]
        return slope, self._slope(self._guarded, without)[1] if se < _COLLAPSED * classical else se

    def _slope(self, variances: Variances, without: int | None = None) -> tuple[float, float]:
        first, pi = self._reduced.first.inverse, self._pi
        own = np.zeros(self.count)
        if without is not None:
            own = first[without] / first[without, without]
            pi = pi - own * pi[without]
        on_y = self._reduced.second.gram @ pi
        on_x = on_y.copy()
        on_x[without or 0] -= own @ on_y
        slope = on_y @ self._gamma / (on_y @ pi)
        variance = (
            on_y @ variances.yy @ on_y
            - 2 * slope * on_x @ variances.xy @ on_y
            + slope**2 * on_x @ variances.xx @ on_x
        )
        return float(slope), float(np.sqrt(variance) / (on_y @ pi))

    def _residuals(self) -> np.ndarray:
        return self._reduced.first.residuals(self._reduced.y - self.estimate * self._x, False)


def observational(sample: Sample) -> tuple[float, float]:
    """The ordinary regression's slope and its robust error, for one sample."""
    pair = np.column_stack([sample.x, sample.y])
    x, y = (pair - sample.f @ least_squares(sample.f, pair)).T
    slope, small = x @ y / (x @ x), len(x) / (len(x) - sample.f.shape[1] - 1)
    return float(slope), float(np.sqrt(small) * np.linalg.norm(x * (y - slope * x)) / (x @ x))


def wald(estimate: float | np.ndarray, se: float | np.ndarray, level: float) -> dict:
    reach = ndtri(0.5 + level / 2) * se
    ends = {"lower": estimate - reach, "upper": estimate + reach}
    return {"estimate": estimate, "se": se, **ends, "p": 2 * ndtr(-np.abs(estimate / se))}
