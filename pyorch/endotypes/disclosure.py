"""The estimates that rest on too few people to leave the run folder."""

import numpy as np
import pandas as pd

from pyorch.endotypes.cohort import Cohort
from pyorch.reporting.privacy import SMALLEST_COUNT
from pyorch.runs.run import Run

_TRACE = 0.2  # expected people, below which an estimate is the prior's


def rare_terms(cohort: Cohort) -> list[list[str]]:
    """The [outcome, term] pairs that few people in the whole cohort inform. The gate's is ""."""
    z = cohort.gate.raw(cohort.variables, len(cohort))
    parts = [("", np.ones(len(cohort), dtype=bool), z, cohort.gate.names), *_regressions(cohort)]
    return [
        [name, term]
        for name, rows, matrix, terms in parts
        for term in _rare(matrix, terms, np.ones(rows.sum()))
    ]


def rare_in_class(cohort: Cohort, membership: np.ndarray) -> list[list[int | str]]:
    """The [class, outcome, term] that few of a class inform. A term of "" means all its estimates.

    Each class has its own regressions, so its lone member in a common category is exposed too.
    """
    found: list[list[int | str]] = []
    for name, rows, matrix, terms in _regressions(cohort):
        for k, weights in enumerate(membership[rows].T, 1):
            rare = [""] if _few(weights.sum()) else _rare(matrix, terms, weights)
            found += [[k, name, term] for term in rare]
    return found


def withheld(run: Run, table: pd.DataFrame) -> np.ndarray:
    """For each row of a fit's estimates or curves, whether it must stay out of a report."""
    overall, own = run.results["rare_terms"], run.results.get("rare_in_class", [])
    keys = table.reindex(columns=["class", "outcome", "term"]).fillna({"class": 0}).to_numpy()
    return np.array(
        [[o, t] in overall or [k, o, t] in own or [k, o, ""] in own for k, o, t in keys], dtype=bool
    )


def _few(people: float) -> bool:
    return _TRACE < people < SMALLEST_COUNT


def _regressions(cohort: Cohort) -> list[tuple[str, np.ndarray, np.ndarray, list[str]]]:
    """Each outcome's name, its people, their unscaled design and its terms."""
    x, names = cohort.experts.raw(cohort.variables, len(cohort)), cohort.experts.names
    return [
        (outcome.name, outcome.present, x[outcome.present][:, own], [names[c] for c in own])
        for outcome, own in zip(cohort.outcomes, cohort.experts.uses, strict=True)
    ]


def _rare(matrix: np.ndarray, terms: list[str], weights: np.ndarray) -> list[str]:
    """Where a reference level is rare, so is every term, as each is measured from that level."""
    covered: dict[str, np.ndarray] = {}  # for each category, the people outside its reference
    few = []
    for term, column in zip(terms[1:], matrix.T[1:], strict=True):
        values, which = np.unique(column, return_inverse=True)
        if _few(weights.sum() - np.bincount(which, weights).max()):
            few.append(term)
        if len(values) == 2:
            factor = term.rpartition("[")[0] or term
            covered[factor] = covered.get(factor, False) | (which == 1)
    return terms if any(_few(weights[~people].sum()) for people in covered.values()) else few
