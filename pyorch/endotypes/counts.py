"""How many classes: each count's fit, the choice among them, and the table that compares them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.stan_data import MEMBERSHIP
from pyorch.stan import importance
from pyorch.stan.draws import Draws
from pyorch.stan.weighing import DOUBT, Weighing

# Log units by which more classes must lead. It is a Bayes factor of 20.
CLEAR_LEAD = 3.0
_FEWEST_PEOPLE = 20
_SMALLEST_SHARE = 0.01
_SIZE_DRAWS = 20


@dataclass(frozen=True)
class Scores:
    """What a count's draws say about it."""

    smallest: float  # the expected number of people with an outcome in the smallest class
    elpd: np.ndarray  # this and the next two have an entry for each of those people
    in_sample: np.ndarray
    pareto_k: np.ndarray

    @property
    def empty(self) -> bool:
        fewest = min(_FEWEST_PEOPLE, _SMALLEST_SHARE * len(self.elpd))
        return self.smallest < max(fewest, 2)

    @property
    def unstable(self) -> int:
        """The people for whom leaving one out is too great a change to estimate."""
        return int((self.pareto_k > 0.7).sum())


class Count:
    """The fit with one number of classes."""

    def __init__(self, mixture: Mixture, weighing: Weighing) -> None:
        self.mixture, self.weighing, self.classes = mixture, weighing, mixture.cohort.classes
        self.completed = False

    def complete(self, quick: bool) -> None:
        self.weighing.complete(quick)
        self.completed = True
        self.__dict__.pop("scores", None)

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that the log evidence is taken to be."""
        weighing = self.weighing
        doubt = 0.0 if weighing.reliable else DOUBT + 2 * weighing.log_evidence_se
        return weighing.log_evidence - doubt, weighing.log_evidence + doubt

    @cached_property
    def scores(self) -> Scores:
        draws = self.weighing.regions[0].draws
        return Scores(self._smallest(draws), *self.mixture.leave_one_out(draws))

    def _smallest(self, draws: Draws) -> float:
        people = np.flatnonzero(self.mixture.cohort.informed)
        sizes = self.mixture.in_blocks(
            draws.thin(_SIZE_DRAWS), people, MEMBERSHIP, lambda g: g["membership"].sum(axis=1)
        )
        return float(np.median(np.sum(sizes, axis=0).min(axis=1)))


def settle(counts: list[Count], quick: bool) -> Count:
    """Sample the leading count in full, and any whose uncertain evidence could overtake it."""
    if len(counts) == 1:
        counts[0].complete(quick)
        return counts[0]
    for count in counts:
        count.mixture.workers.progress.say(f"Evidence and LOO with {count.classes}:")
        count.weighing.survey()
    while True:
        leader = choose(counts)
        close = [
            count
            for count in counts
            if not count.weighing.reliable
            and not count.scores.empty
            and count.bounds[1] - leader.bounds[0]
            > CLEAR_LEAD * np.sign(count.classes - leader.classes)
        ]
        waiting = [count for count in (leader, *close) if not count.completed]
        if not waiting:
            return leader
        leader.mixture.workers.progress.say(f"Sampling in full with {waiting[0].classes}:")
        waiting[0].complete(quick)


def choose(counts: list[Count]) -> Count:
    """The fewest classes that no other count clearly leads, among those with no empty class."""
    eligible = [count for count in counts if not count.scores.empty] or counts[:1]
    best = max(count.bounds[0] for count in eligible)
    return next(count for count in eligible if count.bounds[0] >= best - CLEAR_LEAD)


def classes_table(counts: list[Count], chosen: Count, rival: np.ndarray | None) -> pd.DataFrame:
    """`rival` is the one-population rival's elpd for each person, if it could be fitted."""
    rows = []
    for count in counts:
        scores, weighing = count.scores, count.weighing
        elpd, se = importance.total(scores.elpd)
        difference, difference_se = importance.total(scores.elpd - chosen.scores.elpd)
        lead, lead_se = (np.nan, np.nan) if rival is None else importance.total(scores.elpd - rival)
        rows.append(
            {
                "classes": count.classes,
                "log_evidence": weighing.log_evidence,
                "log_evidence_se": weighing.log_evidence_se,
                "evidence_method": weighing.regions[0].evidence.method,
                "reliable": weighing.reliable,
                "elpd_loo": elpd,
                "elpd_loo_se": se,
                "p_loo": scores.in_sample.sum() - elpd,
                "high_pareto_k": scores.unstable,
                "elpd_diff": difference,
                "elpd_diff_se": difference_se,
                "over_rival": lead,
                "over_rival_se": lead_se,
                "smallest_class": scores.smallest,
                "empty_class": scores.empty,
                "starts": len(weighing.search.starts),
                "starts_at_best": len(weighing.regions[0].starts),
                "chosen": count is chosen,
            }
        )
    return pd.DataFrame(rows)
