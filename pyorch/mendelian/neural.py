"""Quantile IV, Deep IV and DeLIVR. Each learns h(x, c), which is then averaged over people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

from pyorch.mendelian.algebra import least_squares
from pyorch.mendelian.sample import Sample
from pyorch.mendelian.training import Layers, forward, train

_EXPOSURE_WIDTHS, _OUTCOME_WIDTHS = (128, 64), (64, 32)
_QUANTILES = (np.arange(5, dtype=np.float32) + 0.5) / 5
_COMPONENTS = 5
_SPLITS = 8  # of the people, for DeLIVR's tests

Risk = tuple[float, float] | None  # a binary outcome's mean and SD


@dataclass
class Neural:
    """Fits a batch of resamples at a time."""

    method: str
    sample: Sample
    points: np.ndarray
    poll: Callable[[], None] = lambda: None
    unfinished: bool = False  # whether a network of the latest batch ran out of epochs
    batch = 4

    def __post_init__(self) -> None:
        sample = self.sample
        x, y = sample.x[sample.first], sample.y[sample.second]
        self._x, self._y = (x - x.mean()) / x.std(), (y - y.mean()) / y.std()
        self._points = (self.points - x.mean()) / x.std()
        self._level, self._unit = float(y.mean()), float(y.std())
        self._risk = (self._level, self._unit) if sample.binary else None
        inputs = np.hstack([sample.g, sample.f[:, 1:]])
        self._inputs = ((inputs - inputs.mean(axis=0)) / inputs.std(axis=0)).astype(np.float32)
        self._covariates = self._inputs[sample.second, sample.g.shape[1] :]

    def curves(self, counts: np.ndarray, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        layers = self._second_stage(self._first_stage(counts, rngs), counts, rngs)
        covariates, weights = self._covariates, counts[:, self.sample.second]
        if not covariates.shape[1]:
            covariates, weights = covariates[:1], np.ones((len(counts), 1))
        weights = weights / weights.sum(axis=1, keepdims=True)
        average = _average(layers, self._risk, self._points, covariates, weights)
        return self._level + self._unit * np.asarray(average, float)

    def held_out_tests(self, rng: np.random.Generator) -> tuple[float, float]:
        """DeLIVR's p values for any effect and for nonlinearity.

        Each network is trained on half of the people, and its predictions are tested on the rest.
        """
        sample, found = self.sample, []
        fitted = self._fitted_exposure(np.ones(len(sample)))
        for _ in range(_SPLITS // self.batch):
            rngs = rng.spawn(self.batch)
            halves = np.array([each.permutation(len(sample)) % 2 for each in rngs], float)
            layers = self._second_stage(np.tile(fitted, (self.batch, 1, 1)), halves, rngs)
            # At the mean covariates, lest the network's fit to them pass for an effect.
            centre = jnp.zeros(self._covariates.shape)
            values = jax.vmap(_outcome, (0, None, None, None))(
                layers, self._risk, jnp.asarray(fitted), centre
            )
            for half, predicted in zip(halves[:, sample.second], np.asarray(values), strict=True):
                held, f = half == 0, sample.f[sample.second]
                found.append(
                    [
                        _t_test(self._y[held], predicted[held, 0], known[held])
                        for known in (f, np.hstack([f, fitted]))
                    ]
                )
        any_effect, nonlinearity = map(_cauchy_combination, np.transpose(found))
        return any_effect, nonlinearity

    def _first_stage(self, counts: np.ndarray, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        """For each resample and each person with an outcome, what is known of the exposure."""
        if self.method == "delivr":
            return np.array([self._fitted_exposure(each) for each in counts])
        loss, outputs = (
            (_pinball, len(_QUANTILES))
            if self.method == "quantile-iv"
            else (_mixture_density, 3 * _COMPONENTS)
        )
        first, widths = self.sample.first, (self._inputs.shape[1], *_EXPOSURE_WIDTHS, outputs)
        columns = [self._inputs[first], self._x]
        layers, _ = train(loss, widths, columns, None, counts[:, first], rngs, self.poll)
        inputs = jnp.asarray(self._inputs[self.sample.second])
        return np.asarray(jax.lax.map(lambda own: forward(own, inputs), layers))

    def _fitted_exposure(self, counts: np.ndarray) -> np.ndarray:
        first, design = self.sample.first, np.hstack([self.sample.f, self.sample.g])
        weights = least_squares(design[first], self._x[:, None], counts[first])
        return design[self.sample.second] @ weights

    def _second_stage(
        self, exposure: np.ndarray, counts: np.ndarray, rngs: Sequence[np.random.Generator]
    ) -> Layers:
        loss = _two_draws if self.method == "deep-iv" else _squared_error
        widths = (1 + self._covariates.shape[1], *_OUTCOME_WIDTHS, 1)
        columns, counts = [exposure, self._covariates, self._y], counts[:, self.sample.second]
        layers, stopped = train(loss, widths, columns, self._risk, counts, rngs, self.poll)
        self.unfinished = not stopped.all()
        return layers


def _outcome(layers: Layers, risk: Risk, x: jax.Array, covariates: jax.Array) -> jax.Array:
    """The standardised h at each of a row's exposures. For a binary outcome it is a probability."""
    beside = jnp.repeat(covariates, x.shape[1], axis=0)
    value = forward(layers, jnp.hstack([x.reshape(-1, 1), beside])).reshape(x.shape)
    if risk is None:
        return value
    mean, sd = risk
    return (jax.nn.sigmoid(value / sd + jax.scipy.special.logit(mean)) - mean) / sd


@jax.jit
def _average(
    layers: Layers, risk: Risk, points: jax.Array, covariates: jax.Array, weights: jax.Array
) -> jax.Array:
    def at(point: jax.Array) -> jax.Array:
        x = jnp.full((len(covariates), 1), point)
        values = jax.vmap(lambda own: _outcome(own, risk, x, covariates)[:, 0])(layers)
        return (weights * values).sum(axis=1)

    return jax.lax.map(at, points).T


def _pinball(layers: Layers, _: None, key: jax.Array, inputs: jax.Array, x: jax.Array) -> jax.Array:
    miss = x[:, None] - forward(layers, inputs)
    return jnp.maximum(_QUANTILES * miss, (_QUANTILES - 1) * miss).mean(axis=1)


def _mixture(outputs: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Log weights, means and SDs. The floor keeps a component from collapsing on tied values."""
    logits, means, spreads = jnp.split(outputs, 3, axis=1)
    return jax.nn.log_softmax(logits), means, jax.nn.softplus(spreads) + 0.01


def _mixture_density(
    layers: Layers, _: None, key: jax.Array, inputs: jax.Array, x: jax.Array
) -> jax.Array:
    weights, means, sds = _mixture(forward(layers, inputs))
    return -jax.nn.logsumexp(weights + jax.scipy.stats.norm.logpdf(x[:, None], means, sds), axis=1)


def _squared_error(
    layers: Layers, risk: Risk, key: jax.Array, x: jax.Array, covariates: jax.Array, y: jax.Array
) -> jax.Array:
    return (y - _outcome(layers, risk, x, covariates).mean(axis=1)) ** 2


def _two_draws(
    layers: Layers, risk: Risk, key: jax.Array, law: jax.Array, covariates: jax.Array, y: jax.Array
) -> jax.Array:
    """The product of two independent residuals is unbiased for the square of their mean."""
    weights, means, sds = _mixture(law)
    for_component, for_noise = jax.random.split(key)
    uniform = jax.random.uniform(for_component, (len(y), 2, 1))
    chosen = (uniform > jnp.exp(weights).cumsum(axis=1)[:, None, :-1]).sum(axis=2)
    mean, sd = (jnp.take_along_axis(part, chosen, axis=1) for part in (means, sds))
    x = mean + sd * jax.random.normal(for_noise, mean.shape)
    return (y[:, None] - _outcome(layers, risk, x, covariates)).prod(axis=1)


def _t_test(y: np.ndarray, added: np.ndarray, known: np.ndarray) -> float:
    """The p value of `added` in a regression beside `known`, with a robust error."""
    pair = np.column_stack([y, added])
    y, added = (pair - known @ least_squares(known, pair)).T
    products = y * added
    return float(2 * stats.norm.sf(abs(products.sum()) / (np.linalg.norm(products) or 1)))


def _cauchy_combination(p: Sequence[float]) -> float:
    """One p value from several that may depend on each other (Liu and Xie 2020)."""
    statistic = np.mean(1 / np.tan(np.pi * np.clip(p, 1e-300, 1 - 1e-3)))
    return float(np.arctan2(1, statistic) / np.pi)
