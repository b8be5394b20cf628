"""The outcome model, for each method that assumes no hidden confounding."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logit

from pyorch.deconfounder.cohort import People
from pyorch.deconfounder.engine import Engine, Fit
from pyorch.deconfounder.outcome import Outcome
from pyorch.errors import InputError
from pyorch.stan.draws import Draws, from_arrays
from pyorch.stan.model import Init

PRIORS = {"prior_intercept": 2.5, "prior_effect": 2.5, "prior_scale_spread": 2.0}
_FAMILIES = {"beta": 1, "binary": 2, "continuous": 3}
SCALE_MEDIANS = {"beta": 20.0, "binary": 1.0, "continuous": 0.5}


@dataclass(frozen=True)
class Regression:
    """The first `causes` columns of `x` are the causes. It has no intercept column."""

    engine: Engine
    outcome: Outcome
    x: np.ndarray
    causes: int
    weight: np.ndarray | None = None

    def data(self, **changes: Any) -> dict[str, Any]:
        people, side = len(self.x), self.outcome.side
        return PRIORS | {
            "N": people,
            "P": self.x.shape[1],
            "D": self.causes,
            "family": _FAMILIES[self.outcome.family],
            "y": self.outcome.y,
            "x": self.x,
            "weight": np.ones(people) if self.weight is None else self.weight,
            "N_floor": int((side < 0).sum()),
            "N_ceiling": int((side > 0).sum()),
            "at_floor": np.flatnonzero(side < 0) + 1,
            "at_ceiling": np.flatnonzero(side > 0) + 1,
            "prior_scale_median": SCALE_MEDIANS[self.outcome.family],
            "per_person": 0,
            "S": 0,
            "setting": [],
            "is_set": [],
            "causes": [],
            **changes,
        }

    def start(self, rng: np.random.Generator | None = None) -> Init:
        y, family = self.outcome.y, self.outcome.family
        level = y.mean() if family == "continuous" else logit(np.clip(y.mean(), 0.01, 0.99))
        start: dict[str, Any] = {"intercept": level}
        if self.x.shape[1]:
            start["beta"] = np.zeros(self.x.shape[1])
        if family != "binary":
            start["log_scale"] = [1.0 if family == "beta" else 0.0]
        return start

    @cached_property
    def fit(self) -> Fit:
        # The shipped model has one mode, so one start is enough.
        return self.engine.fit(self.data(), self.start, 1)

    @cached_property
    def at_mode(self) -> Draws:
        return self.engine.optimum(self.data(per_person=1), self.start())

    @property
    def slopes(self) -> np.ndarray:
        """Draws by causes, for one SD of each."""
        return self.fit.draws["beta"][:, : self.causes]

    def averages(
        self, own: np.ndarray, settings: np.ndarray, effects: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each draw of the causal `effects`, the mean outcome of the people in `rows`.

        It is given as observed, and under each of the `settings`, where NaN leaves a cause at a
        person's `own` value.
        """
        some = Regression(self.engine, self.outcome.take(rows), self.x[rows], self.causes)
        changes = {"setting": np.nan_to_num(settings), "is_set": (~np.isnan(settings)).astype(int)}
        model = self.engine.model(some.data(S=len(settings), causes=own[rows], **changes))
        draws = model.parameters(self.fit.draws).thin(len(effects))
        bias = from_arrays({"bias": draws["beta"][:, : self.causes] - effects})
        whole = Draws(draws.columns + bias.columns, np.hstack([draws.values, bias.values]))
        found = model.generate(whole, 1, digits=9)
        return found["observed"], found["average"]

    def check_log_lik(self) -> None:
        """An edit to the likelihood that log_lik does not follow would give wrong weights."""
        at_mode = self.at_mode
        with_data, without = (
            self.engine.model(self.data(weight=np.full(len(self.x), share))).log_density(at_mode)[0]
            for share in (1.0, 0.0)
        )
        if not np.isclose(with_data - without, at_mode["log_lik"].sum(), rtol=1e-6, atol=1e-4):
            raise InputError(
                f"In {self.engine.program.source.name}, the likelihood is not the sum of weight "
                "times log_lik. Make the same edit in both places."
            )


def regressions(engine: Engine, people: People) -> dict[str, Regression]:
    """Without covariates, the four methods are one."""
    outcome, x, f, causes = people.outcome, people.x, people.f[:, 1:], people.x.shape[1]
    adjusted = Regression(engine.part("adjusted"), outcome, np.hstack([x, f]), causes)
    if not f.shape[1]:
        return dict.fromkeys(["unadjusted", "regress_out", "adjusted", "ipw"], adjusted)
    return {
        "unadjusted": Regression(engine.part("unadjusted"), outcome, x, causes),
        "regress_out": Regression(engine.part("regress_out"), outcome, people.residuals, causes),
        "adjusted": adjusted,
        "ipw": Regression(engine.part("ipw"), outcome, x, causes, _ipw(engine, outcome, f)),
    }


def _ipw(engine: Engine, outcome: Outcome, f: np.ndarray) -> np.ndarray:
    """P(y) / P(y | f), scaled to add up to their effective sample size so that intervals widen."""
    alone, given = (Regression(engine, outcome, x, 0).at_mode["log_lik"][0] for x in (f[:, :0], f))
    weight = np.exp(alone - given - (alone - given).max())
    return weight * weight.sum() / (weight @ weight)
