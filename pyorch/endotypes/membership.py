"""Each person's class probabilities, and how certain they are."""

import numpy as np
import pandas as pd
from scipy.special import entr

from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.stan_data import MEMBERSHIP
from pyorch.stan.draws import Draws

DRAWS = 400


def memberships(mixture: Mixture, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """Posterior mean memberships (people, classes), and draws of the classes' shares."""
    people = np.arange(len(mixture.cohort))
    if mixture.cohort.classes == 1:
        return np.ones((len(people), 1)), np.ones((len(draws), 1))

    def reduce(generated: Draws) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        p = generated["membership"]
        return p.mean(axis=0), p.sum(axis=1), (p * (1 - p)).sum(axis=1)

    means, totals, variances = zip(
        *mixture.in_blocks(draws, people, MEMBERSHIP, reduce), strict=True
    )
    mean = np.concatenate(means)
    # Given the parameters, a class's size is a sum of independent indicators.
    sizes = mixture.workers.rng("shares").normal(sum(totals), np.sqrt(sum(variances)))
    return mean / mean.sum(axis=1, keepdims=True), np.clip(sizes / len(people), 0, 1)


def membership_table(id_name: str, ids: np.ndarray, membership: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(membership, columns=[f"p_{k + 1}" for k in range(membership.shape[1])])
    table.insert(0, id_name, ids, allow_duplicates=True)
    return table


def shares_table(membership: np.ndarray, shares: np.ndarray) -> pd.DataFrame:
    likeliest = membership.argmax(axis=1)
    lower, upper = np.quantile(shares, [0.025, 0.975], axis=0)
    classes = range(membership.shape[1])
    return pd.DataFrame(
        {
            "class": [k + 1 for k in classes],
            "share": membership.mean(axis=0),
            "lower": lower,
            "upper": upper,
            "assigned": [int((likeliest == k).sum()) for k in classes],
            "mean_probability": [pd.Series(membership[likeliest == k, k]).mean() for k in classes],
        }
    )


def certainty_table(membership: np.ndarray) -> pd.DataFrame:
    """People by their likeliest class and its probability."""
    classes = membership.shape[1]
    edges = np.linspace(0, 1, 11)[min(10 // classes, 9) :]
    likeliest, probability = membership.argmax(axis=1), membership.max(axis=1)
    rows = [
        (k + 1, low, high, count)
        for k in range(classes)
        for low, high, count in zip(
            edges, edges[1:], np.histogram(probability[likeliest == k], edges)[0], strict=False
        )
    ]
    return pd.DataFrame(rows, columns=["class", "from", "to", "people"])


def relative_entropy(membership: np.ndarray) -> float:
    """1 when every person's class is certain, and 0 when all classes are equally likely."""
    people, classes = membership.shape
    return 1.0 if classes == 1 else float(1 - entr(membership).sum() / (people * np.log(classes)))
