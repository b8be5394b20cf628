"""The one-population rival: how well the outcomes can be predicted with no classes at all.

The outcomes are regressed one after another, each on the covariates and the outcomes before it.
The product of those regressions is a joint density, so a person's LOO score is the sum of theirs.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pyorch.endotypes.cohort import Cohort
from pyorch.endotypes.outcome import Measured
from pyorch.endotypes.rival_terms import Terms, choose_terms
from pyorch.parallel import Workers
from pyorch.stan import approximations, importance, sampling
from pyorch.stan.build import Program
from pyorch.stan.draws import Draws
from pyorch.stan.model import Model, StanError

_SINH_ARCSINH, _JOHNSON = 1, 2
_DISCRETE = {"bernoulli": 3, "poisson": 4}
_ERRORS = ["", "sinh-arcsinh", "Johnson SU", "Bernoulli", "negative binomial"]
_DRAWS = 160
_LEAST_EFFECTIVE = 40  # draws, which put an outcome's elpd within about half a log unit
_LOO_CELLS = 300_000
_FEWEST_LOO_DRAWS = 50
_BLOCK = 10_000  # people in one call, which bounds the size of Stan's output


@dataclass(frozen=True)
class Rival:
    elpd: np.ndarray  # for each person who has an outcome
    regressions: list[dict[str, Any]]


def fit_rival(program: Program, cohort: Cohort, scratch: Path, workers: Workers) -> Rival:
    def fit(task: tuple[int, Terms]) -> tuple[np.ndarray, dict[str, Any]]:
        j, terms = task
        return _Regression(
            program, cohort.outcomes[j], terms, scratch, workers.part("rival", j)
        ).fit()

    scores, regressions = zip(*workers.map(fit, choose_terms(cohort)), strict=True)
    return Rival(np.sum(scores, axis=0)[cohort.informed], list(regressions))


@dataclass(frozen=True)
class _Regression:
    program: Program
    outcome: Measured
    terms: Terms
    scratch: Path
    workers: Workers

    def fit(self) -> tuple[np.ndarray, dict[str, Any]]:
        """Everyone's elpd for this outcome, which is 0 if they lack it, and a description."""
        outcome = self.outcome
        people = np.flatnonzero(outcome.present)
        order = np.where(outcome.exact, 0, np.where(outcome.side != 0, 1, 2))
        people = people[np.argsort(order[people], kind="stable")]
        kind, model, optimum = self._climb(people)
        draws = self._draws(model, optimum).thin(max(_LOO_CELLS // len(people), _FEWEST_LOO_DRAWS))
        elpd = np.zeros(len(outcome.y))
        for block in np.array_split(people, -(-len(people) // _BLOCK)):
            log_lik = self._model(block, kind, per_person=1).generate(draws, 1)["log_lik"]
            elpd[block] = importance.leave_one_out(log_lik)[0]
        if not np.isfinite(elpd).all():
            raise StanError(f"The rival gives some values of {outcome.name} no probability.")
        return elpd, {
            "outcome": outcome.name,
            "errors": _ERRORS[kind],
            "centre": " + ".join(self.terms.centre_names),
            "spread": " + ".join(self.terms.spread_names),
            "elpd_loo": elpd.sum(),
        }

    def _climb(self, people: np.ndarray) -> tuple[int, Model, Draws]:
        """The kind of errors with the highest peak, with its model and that peak."""
        x, y = self.terms.centre[people], self.outcome.linear[people]
        beta = np.linalg.lstsq(x, y)[0]
        alpha = np.zeros(self.terms.spread.shape[1])
        alpha[0] = np.log((y - x @ beta).std() + 1e-3)
        kind = _DISCRETE.get(self.outcome.family, _SINH_ARCSINH)
        model = self._model(people, kind)
        optimum, height = model.optimize({"beta": beta, "alpha": alpha, "shape": [0, 0]}, 1)
        skew, tails = optimum["shape"][0]
        # Johnson's errors suit heavy tails and strong skew better, and nothing else.
        if kind == _SINH_ARCSINH and (tails > 0.05 or abs(skew) > 0.1):
            other = self._model(people, _JOHNSON)
            peak, higher = other.optimize({**optimum.point(), "shape": [2 * skew, -0.5]}, 1)
            if higher > height + 1:
                return _JOHNSON, other, peak
        return kind, model, optimum

    def _draws(self, model: Model, optimum: Draws) -> Draws:
        seed = self.workers.seed("draws")
        try:
            start = approximations.laplace(model, optimum, seed, draws=_DRAWS)
        except StanError:
            start = approximations.pathfinder(model, optimum.point(), seed)
        log_weights, _ = importance.smoothed(start.log_ratios)
        if importance.effective_size(log_weights) < _LEAST_EFFECTIVE:
            return sampling.glance(model, start, draws=_DRAWS // 4).draws
        rows = importance.resample(log_weights, len(log_weights), self.workers.rng("draws"))
        return start.draws.take(rows)

    def _model(self, people: np.ndarray, kind: int, per_person: int = 0) -> Model:
        outcome = self.outcome
        y, log_jacobian = outcome.y[people], outcome.log_jacobian[people]
        if outcome.family == "beta":  # a continuous outcome on the logit scale
            y, log_jacobian = outcome.linear[people], -np.log(outcome.scale * y * (1 - y))
        side, half_width = outcome.side[people], outcome.half_width[people]
        data = {
            "N": len(people),
            "kind": kind,
            "y": y,
            "exact": int(outcome.exact[people].sum()),
            "censored": int((side != 0).sum()),
            "side": side[side != 0],
            "half_width": half_width[half_width > 0],
            "sigma_floor": outcome.sigma_floor,
            "log_jacobian": log_jacobian,
            "P": self.terms.centre.shape[1],
            "X": self.terms.centre[people],
            "centre": outcome.centre if outcome.family in _DISCRETE else 0.0,
            "S": self.terms.spread.shape[1],
            "W": self.terms.spread[people],
            "per_person": per_person,
        }
        return Model(self.program, data, self.scratch, self.workers)
