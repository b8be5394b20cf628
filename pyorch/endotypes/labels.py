"""Class labels: put them in order, and undo their switching."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from pyorch.stan.draws import Draws
from pyorch.stan.source import Source

_CLEAR_GAP = 3.0  # SDs between the anchor's effects in neighbouring classes


class Labels:
    """Moves every variable that the Stan file declares with a dimension of K."""

    def __init__(self, source: Source, anchor: int | None) -> None:
        self._anchor = anchor
        self._axes = {
            name: [axis for axis, size in enumerate(sizes, 1) if size == "K"]
            for name, sizes in source.sizes.items()
        }

    def in_order(self, draws: Draws) -> Draws:
        """One relabelling for all draws: by the anchor's effect, or else commonest class first."""
        if "gate_step" not in draws.variables:  # one class
            return draws
        gamma = gate_effects(draws).mean(axis=0)
        order = np.argsort(gamma[self._anchor] if self._anchor else -gamma[0], kind="stable")
        return self.permute(draws, np.tile(order, (len(draws), 1)))

    def constrained(self, draws: Draws) -> Draws:
        """Each draw in the order that the anchor's constraint demands."""
        return self.permute(draws, np.argsort(gate_effects(draws)[:, self._anchor], axis=1))

    def permute(self, draws: Draws, orders: np.ndarray) -> Draws:
        """In draw s, class k becomes what class orders[s, k] was."""
        if orders.shape[1] == 1:
            return draws

        def move(values: np.ndarray, axes: list[int]) -> np.ndarray:
            for axis in axes:
                shape = [len(draws)] + [1] * (values.ndim - 1)
                shape[axis] = -1
                values = np.take_along_axis(values, orders.reshape(shape), axis)
            return values

        moved = {
            name: move(draws[name], axes)
            for name, axes in self._axes.items()
            if axes and name in draws.variables
        }
        return draws.replace(
            {**moved, "gate_step": np.diff(move(gate_effects(draws), [2]), axis=2)}
        )

    def anchor_separates(self, draws: Draws) -> bool:
        """Whether the anchor's constraint would leave this mode whole."""
        if not self._anchor or "gate_step" not in draws.variables:
            return False
        steps = draws["gate_step"][:, self._anchor]
        return bool((steps.mean(axis=0) > _CLEAR_GAP * steps.std(axis=0)).all())


def matching(memberships: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """For each draw's memberships (draws, people, classes), the order closest to the reference."""
    overlaps = np.einsum("nk,snl->skl", reference, memberships)
    return np.array([linear_sum_assignment(overlap, maximize=True)[1] for overlap in overlaps])


def nearest(draws: Draws, reference: Draws) -> np.ndarray:
    """For each draw, the order that brings its parameters closest to the reference draws'."""
    ours, theirs = by_class(draws), by_class(reference)
    gaps = (ours[:, :, None, :] - theirs.mean(axis=0)[:, :, None]) / theirs.std(axis=0)[:, :, None]
    return np.array([linear_sum_assignment(cost)[1] for cost in (gaps**2).sum(axis=1)])


def by_class(draws: Draws) -> np.ndarray:
    """The shipped parameters, shaped (draws, parameters, classes)."""
    parts = [draws["beta"], np.log(draws["sigma"])]
    if "gate_step" in draws.variables:
        gamma = gate_effects(draws)
        parts.append(gamma - gamma.mean(axis=2, keepdims=True))
    return np.concatenate(parts, axis=1)


def gate_effects(draws: Draws) -> np.ndarray:
    """The gate's effects relative to class 1, shaped (draws, columns, classes)."""
    return np.pad(np.cumsum(draws["gate_step"], axis=2), ((0, 0), (0, 0), (1, 0)))
