"""Whether the fit shows endotypes, against other counts, one population and changed data."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from pyorch.endotypes.counts import CLEAR_LEAD
from pyorch.errors import listed, series
from pyorch.runs.run import Check

Verdict = Literal["endotypes", "one class", "misfit", "unclear", "untested"]

_LEAST_LEAD = 4.0  # log units of elpd, below which a difference's standard error means little
_STABLE = 0.75  # Hennig's threshold for a class's mean Jaccard overlap
_ALIKE = 0.5  # the adjusted Rand index
_MOST_UNSTABLE = 0.01  # of the people, whose LOO has a Pareto k above 0.7


def _margin(se: Any) -> Any:
    return np.maximum(2 * se, _LEAST_LEAD)


def verdict(classes: pd.DataFrame) -> Verdict:
    chosen = classes[classes["chosen"]].iloc[0]
    if chosen["classes"] == 1:
        return "one class"
    if np.isnan(chosen["over_rival"]):
        return "untested"
    margin = _margin(chosen["over_rival_se"])
    if chosen["over_rival"] < -margin:
        return "misfit"
    lone = chosen["classes"] == 2 and chosen["empty_class"]
    return "endotypes" if chosen["over_rival"] > margin and not lone else "unclear"


def count_checks(classes: pd.DataFrame, informed: int) -> list[Check]:
    chosen = classes[classes["chosen"]].iloc[0]
    checks = [_count(classes, chosen)] if len(classes) > 1 or chosen["empty_class"] else []
    checks.append(_rival(verdict(classes), chosen))
    if chosen["high_pareto_k"] > _MOST_UNSTABLE * informed:
        message = (
            "Some people move the fit too much for it to be trusted: their Pareto k is above 0.7."
        )
        checks.append(Check("Leave-one-out", "warn", message))
    return checks


def _count(classes: pd.DataFrame, chosen: pd.Series) -> Check:
    count, doubts = chosen["classes"], []
    if chosen["empty_class"]:
        doubts.append(f"With {count}, a class is empty. Try fewer.")
    elif count == classes["classes"].max():
        doubts.append(f"The largest number tried, {count}, was the best. Try more.")
    ahead = classes["log_evidence"] > chosen["log_evidence"] + CLEAR_LEAD
    if spare := classes["classes"][ahead & classes["empty_class"]].tolist():
        doubts.append(
            f"The evidence is higher with {listed(spare)}, where a class holds only a few "
            "outliers. Check them, or try the student_t family."
        )
    full = classes[~classes["empty_class"]]
    if close := full["classes"][full["log_evidence"] > chosen["log_evidence"]].tolist():
        doubts.append(f"The evidence for {listed(close)} is higher, but not clearly or reliably.")
    if better := full["classes"][full["elpd_diff"] > _margin(full["elpd_diff_se"])].tolist():
        doubts.append(f"The evidence picks {count}, but LOO prefers {listed(better)}.")
    if doubts:
        return Check("Number of classes", "warn", " ".join(doubts))
    tried = series([str(number) for number in classes["classes"]])
    message = f"Of {tried}, the evidence picks {count}, and LOO does not disagree."
    return Check("Number of classes", "pass", message)


def _rival(found: Verdict, chosen: pd.Series) -> Check:
    name, lead, se = "One population", chosen["over_rival"], chosen["over_rival_se"]
    if np.isnan(lead):
        return Check(name, "fail", "The one-population rival could not be fitted.")
    message = (
        f"The fit predicts left-out people {abs(lead):,.1f} log units "
        f"{'better' if lead > 0 else 'worse'} than the flexible rival with no classes (standard "
        f"error {se:,.1f})."
    )
    passed = found == "endotypes" or (found == "one class" and lead > -_margin(se))
    return Check(name, "pass" if passed else "warn", message)


def stability_check(refits: pd.DataFrame) -> Check:
    overlaps = refits[refits["change"] == "people"].filter(like="jaccard_").mean()
    doubts = [
        f"Class {k} is unstable when people are resampled (mean overlap {overlap:.2f})."
        for k, overlap in enumerate(overlaps, 1)
        if overlap < _STABLE
    ]
    others = refits[refits["change"] != "people"]
    if changed := others["label"][others["adjusted_rand"] < _ALIKE].tolist():
        doubts.append(f"Different classes are found {listed(changed)}.")
    if failed := int(refits["same_class"].isna().sum()):
        doubts.append(f"{failed} of the {len(refits)} refits failed.")
    if doubts:
        return Check("Stability", "warn", " ".join(doubts))
    return Check(
        "Stability", "pass", "The classes come back with other people, outcomes and priors."
    )
