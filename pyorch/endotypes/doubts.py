"""Checks on the model, as opposed to the computation. They warn, and never fail a run."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pyorch.endotypes.cohort import Cohort
from pyorch.errors import listed
from pyorch.runs.run import Check
from pyorch.stan.draws import Draws

# A misfit counts if it is beyond chance, with room for the many comparisons, and large enough to
# matter: a correlation of 0.1, or 2% of people in the wrong bins.
_BEYOND_CHANCE = 4.0
_SMALLEST_CORRELATION = 0.1
_SMALLEST_SHARE = 0.02
_SMALL_CLASS = 20
_FEW_VALUES = 10
_VAGUE = 10  # times an outcome's SD


def _flagged(table: pd.DataFrame, beyond_chance: float) -> pd.DataFrame:
    """The rows of a correlation or curvature check that show a misfit, worst first."""
    excess = (table["observed"] - table["expected"]).abs()
    found = table[(table["z"].abs() > beyond_chance) & (excess > _SMALLEST_CORRELATION)]
    return found.sort_values("z", key=abs, ascending=False)


def model_checks(
    cohort: Cohort, draws: Draws, anchored: bool, tables: dict[str, pd.DataFrame]
) -> list[Check]:
    checks = []
    if cohort.classes > 1 and cohort.anchor:
        checks.append(_anchor(cohort.gate.names[cohort.anchor], anchored))
    if cohort.classes > 1:
        checks.append(_class_sizes(cohort, draws, tables["shares"]))
    if thin := _thinly_measured(cohort, tables):
        checks.append(thin)
    checks.append(_priors(tables["prior_predictive"]))
    checks.append(_distributions(tables["ppc_distribution"]))
    if len(tables["ppc_correlation"]):
        checks.append(_correlations(tables["ppc_correlation"]))
    if len(tables["ppc_curvature"]):
        checks.append(_curvatures(tables["ppc_curvature"]))
    return checks


def _check(name: str, doubt: object, otherwise: str) -> Check:
    return Check(name, "warn", str(doubt)) if doubt else Check(name, "pass", otherwise)


def _anchor(name: str, anchored: bool) -> Check:
    doubt = (
        f"{name} does not clearly separate every class from the next, so its constraint would "
        "cut the mode in two. It was left off, and the draws were aligned by membership."
    )
    return _check("Anchor", not anchored and doubt, f"{name} puts the classes in a clear order.")


def _class_sizes(cohort: Cohort, draws: Draws, shares: pd.DataFrame) -> Check:
    doubts = [
        f"Class {k} holds fewer than {_SMALL_CLASS} people, so its estimates lean on the priors."
        for k in shares["class"][shares["share"] * len(cohort) < _SMALL_CLASS]
    ]
    sigma = np.median(draws["sigma"], axis=0)
    doubts += [
        f"Class {k + 1} is almost as narrow in {outcome.name} as its rounding allows: if "
        "values are heaped on round numbers, set rounded_to to their step."
        for outcome, scales in zip(cohort.outcomes, sigma, strict=True)
        for k in np.flatnonzero(scales < 1.5 * outcome.sigma_floor)
    ]
    return _check("Class sizes", " ".join(doubts), "No class is tiny or collapsed onto one value.")


def _thinly_measured(cohort: Cohort, tables: dict[str, pd.DataFrame]) -> Check | None:
    """A warning where censoring or missing values hide an outcome in a class of fair size."""
    rows = tables["profiles"].query("role == 'outcome'").fillna(0)
    seen = rows["people"] * (1 - rows["below_limit"] - rows["above_limit"])
    sizes = rows["class"].map(tables["shares"].set_index("class")["share"]) * len(cohort)
    thin = rows[(seen < _FEW_VALUES) & (sizes >= _SMALL_CLASS)]
    found = [f"{row['variable']} in class {row['class']}" for _, row in thin.iterrows()]
    doubt = (
        f"There are fewer than {_FEW_VALUES} of {listed(found)}. The data only bound those "
        "estimates and curves, and the rest comes from the priors: do not quote them."
    )
    return Check("Uncensored values", "warn", doubt) if found else None


def _priors(prior: pd.DataFrame) -> Check:
    def named(rows: pd.Series) -> str:
        return listed([f"the {row.statistic} of {row.outcome}" for row in prior[rows].itertuples()])

    # Weak priors on several effects add up to more spread than the data have, which does no harm.
    spread, observed = prior["statistic"] == "sd", prior["observed"]
    tight = named((observed > prior["highest"]) | (~spread & (observed < prior["lowest"])))
    vague = named(spread & (prior["lowest"] > _VAGUE * observed))
    doubts = [
        tight and f"The priors all but rule out {tight} in this cohort. Widen them.",
        vague and f"The priors put {vague} far above this cohort's, which favours fewer classes.",
        "The prior could not be sampled. If it is improper, the evidence means nothing."
        * prior.empty,
    ]
    doubt = " ".join(filter(None, doubts))
    return _check("Prior predictions", doubt, "The priors are neither too tight nor far too vague.")


def _distributions(bins: pd.DataFrame) -> Check:
    found = []
    for outcome, own in bins.groupby("outcome", sort=False):
        misplaced = (own["observed"] - own["expected"]).abs().sum() / own["observed"].sum() / 2
        sizeable = own[own["expected"] >= 5]  # a z score means little for a smaller count
        if (sizeable["z"].abs() > _BEYOND_CHANCE).any() and misplaced > _SMALLEST_SHARE:
            found.append(outcome)
    return _check(
        "Outcome distributions",
        found and f"The model misses the shape of {listed(found)}.",
        "Each outcome's distribution is like the model's replicates.",
    )


def _correlations(pairs: pd.DataFrame) -> Check:
    bonferroni = -ndtri(0.005 / len(pairs))  # correlations are near normal; the others are skewed
    found = [
        f"{row['outcome']} and {row['other']} in class {row['class']} ({row['observed']:+.2f})"
        for _, row in _flagged(pairs, bonferroni).iterrows()
    ]
    return _check(
        "Correlation within classes",
        found and f"The model assumes none, but some is left: {listed(found, 3)}.",
        "None that is both sizeable and beyond chance is left between outcomes.",
    )


def _curvatures(trends: pd.DataFrame) -> Check:
    found = [
        f"{row['outcome']} against {row['covariate']} in class {row['class']}"
        for _, row in _flagged(trends, _BEYOND_CHANCE).iterrows()
    ]
    return _check(
        "Curvature within classes",
        found and f"A trend is left in {listed(found, 3)}. Add it to covariates, with bs().",
        "No covariate has a clear trend that the regressions miss.",
    )
