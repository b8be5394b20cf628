"""Small networks, trained side by side with early stopping, at the settings of ml-mr."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

Layers = list[tuple[jax.Array, jax.Array]]
Loss = Callable[..., jax.Array]  # (layers, constants, key, *columns) -> each row's loss

MOST_EPOCHS = 1000
_PATIENCE, _BATCH, _VALIDATION = 20, 10_000, 0.2
_ADAM = optax.chain(optax.add_decayed_weights(1e-4), optax.adam(5e-4))


def forward(layers: Layers, values: jax.Array) -> jax.Array:
    for weights, bias in layers[:-1]:
        values = jax.nn.gelu(values @ weights + bias, approximate=False)
    return values @ layers[-1][0] + layers[-1][1]


def train(
    loss: Loss,
    widths: Sequence[int],
    columns: Sequence[np.ndarray],
    constants: Any,
    counts: np.ndarray,
    rngs: Sequence[np.random.Generator],
    poll: Callable[[], None],
) -> tuple[Layers, np.ndarray]:
    """One network for each row of `counts`, and whether each stopped before the last epoch.

    `counts` says how often each person was drawn. People are set aside for validation with all
    their copies, so that none is on both sides. A column with three axes differs by network.
    """
    people = counts.shape[1]
    held = math.ceil(_VALIDATION * people)
    order = np.array([rng.permutation(people) for rng in rngs])
    keys = jnp.array([jax.random.key(rng.integers(2**31)) for rng in rngs])
    layers = jax.tree.map(lambda *each: jnp.stack(each), *(_start(widths, rng) for rng in rngs))
    state = jax.vmap(_ADAM.init)(layers)
    data = [jnp.asarray(column, jnp.float32) for column in columns]
    weights = jnp.asarray(counts, jnp.float32)
    best, least, since = layers, np.full(len(rngs), np.inf), np.zeros(len(rngs), int)
    validation = _batches(order[:, :held])
    for epoch in range(MOST_EPOCHS):
        poll()
        shuffled = [rng.permutation(rows) for rng, rows in zip(rngs, order[:, held:], strict=True)]
        batches = _batches(np.array(shuffled))
        layers, state, score = _epoch(
            loss, layers, state, keys, epoch, data, constants, weights, batches, validation
        )
        better = (np.asarray(score) < least) & (since < _PATIENCE)
        least, since = np.where(better, score, least), np.where(better, 0, since + 1)
        best = _where(better, layers, best)
        if (since >= _PATIENCE).all():
            break
    return best, since >= _PATIENCE


def _start(widths: Sequence[int], rng: np.random.Generator) -> list[tuple[np.ndarray, ...]]:
    def uniform(inputs: int, *shape: int) -> np.ndarray:
        return (rng.uniform(-1, 1, shape) / math.sqrt(inputs)).astype(np.float32)

    return [(uniform(a, a, b), uniform(a, b)) for a, b in pairwise(widths)]


def _batches(rows: np.ndarray) -> np.ndarray:
    """Each network's rows in batches of one size, filled up with -1."""
    count = math.ceil(rows.shape[1] / _BATCH)
    filled = np.pad(rows, ((0, 0), (0, -rows.shape[1] % count)), constant_values=-1)
    return filled.reshape(len(rows), count, -1).astype(np.int32)


@jax.jit
def _where(chosen: np.ndarray, new: Layers, old: Layers) -> Layers:
    return jax.tree.map(partial(jax.vmap(jnp.where), chosen), new, old)


@partial(jax.jit, static_argnums=0)
def _epoch(
    loss: Loss,
    layers: Layers,
    state: Any,
    keys: jax.Array,
    epoch: int,
    data: list[jax.Array],
    constants: Any,
    weights: jax.Array,
    batches: np.ndarray,
    validation: np.ndarray,
) -> tuple[Layers, Any, jax.Array]:
    def one(*own: Any) -> tuple[Layers, Any, jax.Array]:
        layers, state, key, data, weights, batches, validation = own

        def mean_loss(layers: Layers, key: jax.Array, rows: jax.Array) -> jax.Array:
            weight = weights[rows] * (rows >= 0)
            each = loss(layers, constants, key, *(column[rows] for column in data))
            return weight @ each / jnp.maximum(weight.sum(), 1)

        def step(carried: Any, batch: Any) -> tuple[Any, None]:
            layers, state = carried
            change, state = _ADAM.update(jax.grad(mean_loss)(layers, *batch), state, layers)
            return (optax.apply_updates(layers, change), state), None

        fresh = jax.random.split(jax.random.fold_in(key, epoch), len(batches))
        (layers, state), _ = jax.lax.scan(step, (layers, state), (fresh, batches))
        # The same key each epoch, so that a loss that draws does not stop the training by chance.
        return layers, state, jax.lax.map(partial(mean_loss, layers, key), validation).mean()

    axes = (0, 0, 0, [0 if column.ndim == 3 else None for column in data], 0, 0, 0)
    return jax.vmap(one, axes)(layers, state, keys, data, weights, batches, validation)
