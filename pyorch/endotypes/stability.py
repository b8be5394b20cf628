"""Whether the classes come back with other people, fewer outcomes or other priors."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from pyorch.endotypes.cohort import Cohort
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.partitions import agreement, crossed, jaccard
from pyorch.endotypes.stan_data import MEMBERSHIP, stan_data
from pyorch.stan.draws import Draws
from pyorch.stan.model import StanError

RESAMPLES = 50
_FRESH_STARTS = 5  # beside the one from the fitted mode, which alone would flatter it
_PEOPLE = 10_000
_WIDTHS = ("gate_intercept", "gate_effect", "intercept", "effect", "scale_spread")

# The kind of change, its label, and the cohort that it makes.
Change = tuple[str, str, Cohort]


def stability_table(mixture: Mixture, mode: Draws) -> pd.DataFrame:
    """A row for each refit, which is compared with the fit at `mode` on the same people."""
    people, workers = mixture.sample_of_people(_PEOPLE), mixture.workers
    reference = mixture.generate(mode, people, MEMBERSHIP)["membership"][0]
    changes = _changes(mixture.cohort)

    with workers.progress.bar("Stability", len(changes)) as advance:

        def refit(number: int) -> dict[str, object]:
            kind, label, cohort = changes[number]
            changed = replace(mixture, cohort=cohort, workers=workers.part("stability", number))
            rows = np.arange(len(cohort))
            if kind == "people":
                rows = changed.workers.rng("rows").choice(rows, len(rows))
            row: dict[str, object] = {"change": kind, "label": label}
            if (optimum := _highest(changed, rows, mode)) is not None:
                found = changed.generate(optimum, people, MEMBERSHIP)["membership"][0]
                counts = crossed(reference, found)
                row |= agreement(counts)
                row |= {f"jaccard_{k}": value for k, value in enumerate(jaccard(counts), 1)}
            advance(1)
            return row

        rows = workers.map(refit, range(len(changes)))
    each = [f"jaccard_{k + 1}" for k in range(mixture.cohort.classes)]
    return pd.DataFrame(rows, columns=["change", "label", "same_class", "adjusted_rand", *each])


def _changes(cohort: Cohort) -> list[Change]:
    changes: list[Change] = [("people", f"resample {n + 1}", cohort) for n in range(RESAMPLES)]
    for outcome in cohort.outcomes if len(cohort.outcomes) > 1 else ():
        nobody = np.zeros(len(cohort))
        blank = replace(outcome, values=nobody + np.nan, side=nobody, half_width=nobody)
        fewer = [blank if other is outcome else other for other in cohort.outcomes]
        changes.append(("outcome", f"without {outcome.name}", replace(cohort, outcomes=fewer)))
    priors = cohort.study.priors
    for label, factor in (("with priors half as wide", 0.5), ("with priors twice as wide", 2.0)):
        other = priors.model_copy(update={name: getattr(priors, name) * factor for name in _WIDTHS})
        study = cohort.study.model_copy(update={"priors": other})
        changes.append(("priors", label, replace(cohort, study=study)))
    return changes


def _highest(mixture: Mixture, rows: np.ndarray, mode: Draws) -> Draws | None:
    """The highest peak from the fitted mode and some fresh starts, or None if they all fail."""
    model, workers, peaks = mixture.model(stan_data(mixture.cohort, rows)), mixture.workers, []
    fresh = [mixture.hooks.propose(workers.rng("proposal", n)) for n in range(_FRESH_STARTS)]
    for number, init in enumerate([mode.point(), *fresh]):
        with suppress(StanError):
            peaks.append(model.optimize(init, workers.seed("start", number)))
    return max(peaks, key=lambda peak: np.nan_to_num(peak[1], nan=-np.inf))[0] if peaks else None
