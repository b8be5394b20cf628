"""Do the classes matter? Their relation to columns that the model never saw.

Comparing people by their likeliest class, or weighting them by membership, mixes the classes and
so shrinks every difference. Here a column's expected value is instead the sum over classes of the
person's membership times that class's regression, which has no such bias. It assumes that the
column says nothing more about the outcomes, given the class and the covariates.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.stan_data import MEMBERSHIP, PREDICTIONS
from pyorch.endotypes.unseen import Unseen
from pyorch.stan.draws import Draws

_POSTERIOR_DRAWS = 40
_RESAMPLES = 400
_FOLDS = 10
_PRIOR_SD = 3.0  # of a slope on the log odds, which keeps it finite
_GATE_SCALE = 3.0  # puts a probability on about the scale of a standardised covariate
_Z = 1.959964


def validation_tables(
    mixture: Mixture, draws: Draws, membership: np.ndarray, columns: list[Unseen]
) -> dict[str, pd.DataFrame]:
    everyone, thinned = np.arange(len(mixture.cohort)), draws.thin(_POSTERIOR_DRAWS)
    drawn = np.hstack(mixture.in_blocks(thinned, everyone, MEMBERSHIP, lambda g: g["membership"]))
    gate = np.vstack(
        mixture.in_blocks(
            thinned, everyone, PREDICTIONS, lambda g: g["gate_probability"].mean(axis=0)
        )
    )

    def relate(number: int) -> tuple[pd.DataFrame, dict[str, object]]:
        column, rng = columns[number], mixture.workers.rng("validation", number)
        rows, z = column.people, mixture.cohort.z[column.people, 1:]
        return (
            class_differences(column, z, gate[rows], membership[rows], drawn[:, rows], rng),
            _gain(column, z, gate[rows], membership[rows], rng),
        )

    differences, gains = zip(*mixture.workers.map(relate, range(len(columns))), strict=True)
    return {
        "validation": pd.concat(differences, ignore_index=True),
        "validation_gain": pd.DataFrame(gains),
    }


@dataclass(frozen=True)
class _Regression:
    """E[y] = sum over k of p[k] * g(intercept[k] + x * slopes), with g logistic if `binary`."""

    x: np.ndarray
    binary: bool

    def by_class(self, coefficients: np.ndarray) -> np.ndarray:
        classes = len(coefficients) - self.x.shape[1]
        linear = coefficients[:classes] + (self.x @ coefficients[classes:])[:, None]
        return expit(linear) if self.binary else linear

    def fit(
        self, y: np.ndarray, p: np.ndarray, weights: np.ndarray, start: np.ndarray | None = None
    ) -> np.ndarray:
        """Fisher scoring. `y` has a value for each person, or one for each person and class."""
        classes = p.shape[1]
        overall = np.average(y if y.ndim == 1 else (y * p).sum(axis=1), weights=weights)
        centre = np.zeros(classes + self.x.shape[1])
        centre[:classes] = logit(np.clip(overall, 1e-4, 1 - 1e-4)) if self.binary else overall
        # The second stage's responses are already smoothed, so it needs no prior.
        ridge = np.full(len(centre), _PRIOR_SD**-2 if self.binary and y.ndim == 1 else 1e-6)
        ridge[:classes] /= 10
        coefficients = centre if start is None else start
        for _ in range(100 if self.binary else 1):
            score, information = self._score(coefficients, y, p, weights)
            step = np.linalg.solve(
                information + np.diag(ridge), score - ridge * (coefficients - centre)
            )
            size = np.abs(step).max()
            coefficients = coefficients + step / (max(size, 1) if self.binary else 1)
            if size < 1e-3:
                break
        return coefficients

    def _score(
        self, coefficients: np.ndarray, y: np.ndarray, p: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        means = self.by_class(coefficients)
        slopes = p * means * (1 - means) if self.binary else p
        if y.ndim == 2:  # each person counts once in each class, by their membership
            errors, slopes = weights[:, None] * p * (y - means), weights[:, None] * slopes
            cross, own = slopes.T @ self.x, (self.x.T * slopes.sum(axis=1)) @ self.x
            information = np.block([[np.diag(slopes.sum(axis=0)), cross], [cross.T, own]])
            return np.r_[errors.sum(axis=0), errors.sum(axis=1) @ self.x], information
        mean = (p * means).sum(axis=1)
        jacobian = np.hstack([slopes, slopes.sum(axis=1, keepdims=True) * self.x])
        weighted = jacobian.T * (weights / (mean * (1 - mean) + 1e-9) if self.binary else weights)
        return weighted @ (y - mean), weighted @ jacobian


def _known_beforehand(column: Unseen, z: np.ndarray, gate: np.ndarray) -> np.ndarray:
    """The regressors that owe nothing to a person's outcomes."""
    return np.hstack([z, column.adjusters, _GATE_SCALE * gate[:, 1:]])


def class_differences(
    column: Unseen,
    z: np.ndarray,
    gate: np.ndarray,
    membership: np.ndarray,
    drawn: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Each class's mean, and its adjusted contrast with the last class.

    The first regression includes the gate's covariates `z`, whose own effects would otherwise be
    magnified. It includes the gate's probabilities too, so that the classes' effects come from the
    outcomes alone, whatever shape the effect of `z` has. The second projects its predictions onto
    the adjustment that was asked for.

    Intervals come from a Bayesian bootstrap, with a posterior draw of the memberships in each.
    """
    people, classes = membership.shape
    x = _known_beforehand(column, z, gate)
    # Reweighting cannot make an event, so each class gets half of one and half a non-event, which
    # is Jeffreys' prior. These imaginary people have the class's mean covariates.
    imagined = np.repeat(np.eye(classes), 2 * column.binary, axis=0)
    typical = imagined @ (membership.T @ x / (membership.sum(axis=0)[:, None] + 1e-12))
    y = np.r_[column.values, np.arange(len(imagined)) % 2]
    sizes = np.r_[np.ones(people), np.full(len(imagined), 0.5)]
    full = _Regression(np.vstack([x, typical]) - x.mean(axis=0), column.binary)
    asked = _Regression(column.adjusters, column.binary)

    def estimate(
        p: np.ndarray, weights: np.ndarray, starts: tuple[np.ndarray | None, np.ndarray | None]
    ) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        first = full.fit(y, np.vstack([p, imagined]), weights, starts[0])
        expected, weights = full.by_class(first)[:people], weights[:people]
        second = asked.fit(expected, p, weights, starts[1])
        means = (weights @ (p * expected)) / (weights @ p + 1e-12)
        return np.array([means, second[:classes] - second[classes - 1]]), (first, second)

    found, starts = estimate(membership, sizes, (None, None))
    again = [
        estimate(drawn[n % len(drawn)], rng.gamma(sizes, size=len(y)), starts)[0]
        for n in range(_RESAMPLES)
    ]
    ends = np.quantile(again, [0.025, 0.975], axis=0, method="weibull")
    means, effects = np.array([found, *ends]).swapaxes(0, 1)
    if column.binary:
        effects = np.exp(effects.clip(max=700))
    effects[:, -1] = np.nan
    return pd.DataFrame(
        {
            "column": column.name,
            "class": np.arange(1, classes + 1),
            "people": membership.sum(axis=0),
            **dict(zip(("mean", "lower", "upper"), means, strict=True)),
            "contrast": "odds ratio" if column.binary else "difference",
            **dict(zip(("effect", "effect_lower", "effect_upper"), effects, strict=True)),
            "adjusted_for": column.adjust,
        }
    )


def _gain(
    column: Unseen,
    z: np.ndarray,
    gate: np.ndarray,
    membership: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, object]:
    """How much better the column is predicted once the outcomes have informed the class.

    The baseline has the gate's probabilities too, or their curvature could pass for a gain.
    """
    y, one = column.values, np.ones((len(column.values), 1))
    baseline = _known_beforehand(column, z, gate)
    fold = rng.permutation(len(y)) % _FOLDS
    predicted = np.zeros((2, len(y)))
    for row, x in enumerate((baseline, np.hstack([baseline, _GATE_SCALE * membership[:, 1:]]))):
        regression, start = _Regression(x - x.mean(axis=0), column.binary), None
        for held in (fold == number for number in range(_FOLDS)):
            start = regression.fit(y, one, 1.0 * ~held, start)
            predicted[row, held] = regression.by_class(start)[held, 0]
    errors = (y - predicted) ** 2 / y.var()
    gain = errors[0] - errors[1]
    margin = _Z * gain.std(ddof=1) / np.sqrt(len(y))
    return {
        "column": column.name,
        "people": len(y),
        "r2_gate": 1 - errors[0].mean(),
        "r2_classes": 1 - errors[1].mean(),
        "gain": gain.mean(),
        "lower": gain.mean() - margin,
        "upper": gain.mean() + margin,
        "auc_gate": _auc(y, predicted[0]) if column.binary else np.nan,
        "auc_classes": _auc(y, predicted[1]) if column.binary else np.nan,
    }


def _auc(y: np.ndarray, predicted: np.ndarray) -> float:
    ranks, events = pd.Series(predicted).rank().to_numpy(), y.sum()
    return float((ranks[y == 1].mean() - (events + 1) / 2) / (len(y) - events))
