"""How alike the starts are, in their parameters and in whom they put together."""

import numpy as np
import pandas as pd

from pyorch.endotypes.estimates import Estimates
from pyorch.endotypes.labels import by_class, matching, nearest
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.stan_data import MEMBERSHIP
from pyorch.stan.draws import Draws
from pyorch.stan.summary import ordered_starts, pairs_table
from pyorch.stan.weighing import Weighing

_PEOPLE = 2000


def start_tables(mixture: Mixture, weighing: Weighing) -> dict[str, pd.DataFrame]:
    """The heat map's pairs of starts, and each start's estimates with its classes matched."""
    starts, means = ordered_starts(weighing)
    people = mixture.sample_of_people(_PEOPLE)
    # Starts at one optimum have one mean, and need only one row of Stan's output.
    _, first, which = np.unique(
        means.values.round(3), return_index=True, return_inverse=True, axis=0
    )
    membership = mixture.generate(means.take(first), people, MEMBERSHIP)["membership"]
    best = weighing.regions[0].optima[0].approximation.draws
    orders = matching(membership, membership[which[0]])[which]
    means = mixture.labels.permute(means, nearest(means, best) if mixture.gate_only else orders)

    assigned = np.eye(mixture.cohort.classes)[membership.argmax(axis=2)]
    same_class = np.zeros((len(first), len(first)))
    for row, own in enumerate(assigned):
        matched = np.take_along_axis(assigned, matching(assigned, own)[:, None, :], axis=2)
        same_class[row] = (matched * own).sum(axis=2).mean(axis=1)

    spread = _signature(best).std(axis=0)
    pairs = pairs_table(starts, _signature(means) / np.maximum(spread, 1e-12))
    return {
        "agreement": pairs.assign(same_class=same_class[np.ix_(which, which)].ravel()),
        "start_means": Estimates(mixture.cohort).of_starts([s.number for s in starts], means),
    }


def _signature(draws: Draws) -> np.ndarray:
    """What sets the classes apart. What they share would make any two modes look alike."""
    values = by_class(draws)
    if values.shape[2] == 1:
        return values[:, :, 0]
    return (values - values.mean(axis=2, keepdims=True)).reshape(len(draws), -1)
