"""Posterior predictive checks: the data against replicates that the Stan model draws.

For each posterior draw, Stan draws every person's class from their membership and new outcomes
in that class. Each statistic is then taken in the same way on the data and on the replicate,
with the same cells missing and the same limits.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from pyorch.endotypes.cohort import Cohort
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.outcome import Measured
from pyorch.endotypes.stan_data import REPLICATES
from pyorch.reporting.privacy import inner_range
from pyorch.stan.draws import Draws

DRAWS = 100
MOST_PEOPLE = 10_000
_FEWEST = 30  # people in a class, below which its residuals are not examined
_GROUPS = 6  # of a covariate, in the check for curvature

TEST_COLUMNS = ["observed", "expected", "lower", "upper", "z"]


@dataclass(frozen=True)
class Replicates:
    """`values` is shaped (2, draws, people, outcomes): the data, then the replicates."""

    cohort: Cohort
    people: np.ndarray
    classes: np.ndarray  # (draws, people), from 0
    values: np.ndarray  # on the model's scale, held within the limits, NaN where missing


def replicate(mixture: Mixture, draws: Draws) -> Replicates:
    cohort, people = mixture.cohort, mixture.sample_of_people(MOST_PEOPLE)
    blocks = mixture.in_blocks(
        draws.thin(DRAWS), people, REPLICATES, lambda g: (g["drawn_class"], g["replicate"])
    )
    classes, replicated = (np.concatenate(parts, axis=1) for parts in zip(*blocks, strict=True))
    values = np.empty((2, *replicated.shape))
    rng = mixture.workers.rng("unrounding")
    for j, outcome in enumerate(cohort.outcomes):
        low, high = usual_limits(outcome)
        # A rounded value is spread over its interval, as the replicates are not rounded.
        observed = outcome.y[people] + outcome.half_width[people] * rng.uniform(
            -1, 1, classes.shape
        )
        values[..., j] = np.clip([observed, replicated[:, :, j]], low, high)
        # A cell censored at an unusual limit cannot be placed against the usual one.
        unplaced = (outcome.side != 0) & (outcome.y > low) & (outcome.y < high)
        values[:, :, (~outcome.present | unplaced)[people], j] = np.nan
    return Replicates(cohort, people, classes.astype(int) - 1, values)


def distribution_table(replicates: Replicates) -> pd.DataFrame:
    """People in bins of each outcome. The end bins are open, and hold the censored."""
    parts = []
    for j, outcome in enumerate(replicates.cohort.outcomes):
        values = replicates.values[..., j]
        values = values[:, :, ~np.isnan(values[0, 0])]
        edges = _edges(outcome, values[0, 0])
        bins = np.searchsorted(edges, values)
        counts = np.apply_along_axis(np.bincount, 2, bins, minlength=len(edges) + 1)
        bounds = np.r_[-np.inf, outcome.to_user(edges), np.inf]
        rows = [_compare(*counts[:, :, b]) for b in range(len(edges) + 1)]
        bin_table = pd.DataFrame({"outcome": outcome.name, "from": bounds[:-1], "to": bounds[1:]})
        parts.append(bin_table.join(pd.DataFrame(rows, columns=TEST_COLUMNS)))
    return pd.concat(parts, ignore_index=True)


def residual_tables(replicates: Replicates) -> dict[str, pd.DataFrame]:
    """What is left within each class once each outcome is regressed on its covariates."""
    cohort, residuals = replicates.cohort, _residuals(replicates)
    names = [outcome.name for outcome in cohort.outcomes]
    groups = {
        name: _groups(cohort.variables[name][replicates.people]) for name in cohort.continuous
    }
    correlations, curvatures, trends = [], [], []
    for k in range(cohort.classes):
        own = np.where((replicates.classes == k)[..., None], residuals, np.nan)
        present, own = ~np.isnan(own[0]), np.nan_to_num(own)
        pairs = present.transpose(0, 2, 1) @ present.astype(float)
        products = own.swapaxes(2, 3) @ own
        squares = (own**2).swapaxes(2, 3) @ present.astype(float)
        for a, b in combinations(range(len(names)), 2):
            if pairs[:, a, b].mean() >= _FEWEST:
                scale = np.sqrt(squares[..., a, b] * squares[..., b, a]) + 1e-12
                found = _compare(*products[..., a, b] / scale)
                correlations.append((k + 1, names[a], names[b], *found))

        for covariate, (centres, members) in groups.items():
            sizes, sums = members.T @ present, members.T @ own
            means = sums / np.maximum(sizes, 1)
            for j in np.flatnonzero(sizes.sum(axis=1).mean(axis=0) >= _FEWEST):
                # The correlation ratio: the root of the share of variance between the groups.
                between = (means[..., j] * sums[..., j]).sum(axis=2)
                ratio = np.sqrt(between / np.maximum(sizes[..., j].sum(axis=1), 1))
                curvatures.append((k + 1, names[j], covariate, *_compare(*ratio)))
                trends += [
                    (k + 1, names[j], covariate, at, size.mean(), *_compare(*means[:, :, g, j]))
                    for g, (at, size) in enumerate(zip(centres, sizes[..., j].T, strict=True))
                ]
    keys = ["class", "outcome", "covariate"]
    return {
        "ppc_correlation": pd.DataFrame(correlations, columns=[*keys[:2], "other", *TEST_COLUMNS]),
        "ppc_curvature": pd.DataFrame(curvatures, columns=[*keys, *TEST_COLUMNS]),
        "ppc_residuals": pd.DataFrame(trends, columns=[*keys, "at", "people", *TEST_COLUMNS]),
    }


def _compare(observed: np.ndarray, replicated: np.ndarray) -> tuple[float, ...]:
    """A statistic's mean in the data, its mean and 95% range in the replicates, and a z score."""
    lower, upper = np.quantile(replicated, [0.025, 0.975])
    gap, spread = observed.mean() - replicated.mean(), replicated.std(ddof=1)
    return observed.mean(), replicated.mean(), lower, upper, gap / spread if spread else np.nan


def usual_limits(outcome: Measured) -> tuple[float, float]:
    """The usual lower and upper limits on the model's scale, infinite if there is none."""
    low, high = (
        outcome.y[(outcome.side == side) & (outcome.values == outcome.limit(side))].tolist()
        for side in (1, -1)
    )
    return max(low, default=-np.inf), min(high, default=np.inf)


def _edges(outcome: Measured, observed: np.ndarray) -> np.ndarray:
    """Even bins, with each edge moved between two recorded values so rounding biases no count."""
    low, high = usual_limits(outcome)
    bins = int(np.clip(np.sqrt(len(observed)) / 2, 4, 20))
    edges = np.linspace(*inner_range(observed, tail=0.005), bins + 1)
    recorded = np.unique(outcome.to_model(outcome.values[outcome.present]))
    between = (recorded[1:] + recorded[:-1]) / 2
    # A wide gap is preferred, since two laboratories' versions of one value differ by a hair.
    distance = np.abs(between[:, None] - edges)
    edges = between[(distance - np.diff(recorded)[:, None]).argmin(axis=0)]
    # The censored get a bin to themselves, if their limit is within the range shown.
    if edges[0] - low < (edges[-1] - edges[0]) / bins / 2:
        edges[0] = low + 1e-9
    if high - edges[-1] < (edges[-1] - edges[0]) / bins / 2:
        edges[-1] = high - 1e-9
    return np.unique(edges.clip(low + 1e-9, high - 1e-9))


def _residuals(replicates: Replicates) -> np.ndarray:
    """Least-squares residuals within each drawn class, in units of their SD."""
    cohort = replicates.cohort
    residuals = np.full(replicates.values.shape, np.nan)
    for j, columns in enumerate(cohort.experts.uses):
        rows = np.flatnonzero(~np.isnan(replicates.values[0, 0, :, j]))
        x, y = cohort.x[replicates.people[rows]][:, columns], replicates.values[:, :, rows, j]
        found = np.zeros(y.shape)
        for k in range(cohort.classes):
            member = replicates.classes[:, rows] == k
            gram = np.array([x[own].T @ x[own] for own in member]) + 1e-8 * np.eye(len(columns))
            beta = np.linalg.solve(gram, ((y * member) @ x)[..., None])[..., 0]
            left = (y - beta @ x.T) * member
            variance = (left**2).sum(axis=2, keepdims=True) / np.maximum(member.sum(axis=1), 1)[
                :, None
            ]
            found += left / np.sqrt(variance + 1e-9)
        residuals[:, :, rows, j] = found
    return residuals


def _groups(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quantile groups of a covariate: their means, and indicators shaped (people, groups)."""
    cuts = np.nanquantile(values, np.linspace(0, 1, _GROUPS + 1)[1:-1])
    group = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    members = (group[:, None] == np.unique(group[group >= 0])).astype(float)
    return np.nan_to_num(values) @ members / members.sum(axis=0), members
