"""How alike the starts are, in their parameters and in whom they put together."""

import numpy as np
import pandas as pd

from pyorch.endotypes.labels import gate_effects, matching
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.stan_data import MEMBERSHIP
from pyorch.stan.draws import Draws, stack
from pyorch.stan.search import Search

_PEOPLE = 2000


def agreement_table(mixture: Mixture, search: Search) -> pd.DataFrame:
    """A row for each pair of starts, ordered by mode and then by ELBO."""
    starts = [s for mode in search.modes for s in sorted(mode.starts, key=lambda s: -s.elbo)]
    means = stack([start.mean for start in starts if start.mean is not None])
    people = mixture.sample_of_people(_PEOPLE)
    membership = mixture.generate(means, people, MEMBERSHIP)["membership"]
    means = mixture.labels.permute(means, matching(membership, membership[0]))

    spread = _signature(search.modes[0].approximation.draws).std(axis=0)
    signatures = _signature(means) / np.maximum(spread, 1e-12)
    with np.errstate(all="ignore"):
        correlation = np.atleast_2d(np.corrcoef(signatures))

    assigned = np.eye(mixture.cohort.classes)[membership.argmax(axis=2)]
    same_class = []
    for own in assigned:
        matched = np.take_along_axis(assigned, matching(assigned, own)[:, None, :], axis=2)
        same_class.append((matched * own).sum(axis=2).mean(axis=1))

    numbers = [start.number for start in starts]
    return pd.DataFrame(
        {
            "start": np.repeat(numbers, len(numbers)),
            "other": np.tile(numbers, len(numbers)),
            "correlation": correlation.ravel(),
            "same_class": np.ravel(same_class),
        }
    )


def _signature(draws: Draws) -> np.ndarray:
    """What sets the classes apart. What they share would make any two modes look alike."""
    values = np.concatenate([draws["beta"], np.log(draws["sigma"])], axis=1)
    if values.shape[2] == 1:
        return values[:, :, 0]
    values = np.concatenate([values, gate_effects(draws)], axis=1)
    return (values - values.mean(axis=2, keepdims=True)).reshape(len(draws), -1)
