"""The finding, in plain words."""

import pandas as pd

from pyorch.endotypes.report.summaries import class_table, describable, shown_classes, summaries
from pyorch.reporting.privacy import SMALLEST_COUNT, shown_share
from pyorch.runs.run import Run

_NOTABLE = 0.25  # SDs between a class and everyone else


def finding(run: Run) -> list[str]:
    people, classes = run.results["people"], run.results["classes"]
    paragraphs = []
    if failed := [f'"{check.name}"' for check in run.checks if check.status == "fail"]:
        paragraphs.append(
            f"Do not publish these numbers: the computation failed on {_series(failed)}. "
            "Often the data cannot support this many classes or covariates."
        )
    if classes == 1:
        paragraphs.append(
            f"One class was fitted to {people:,} people: a regression for each outcome, with no "
            "endotypes. It is the baseline for fits with more classes."
        )
    else:
        shares = [shown_share(share, people) for share in run.results["shares"]]
        paragraphs.append(
            f"The model puts {people:,} people in {classes} classes, of {_series(shares)}."
        )
        profiles = describable(class_table(run, "profiles"))
        described = [1] if _is_a_pair(run) else shown_classes(run)
        paragraphs += [_class_in_words(run, profiles, k) for k in described]
        certainty = run.table("certainty")
        sure = certainty["people"][certainty["from"] > 0.79].sum() / people
        paragraphs.append(
            f"For {shown_share(sure, people)} of people, one class is at least 80% probable."
        )
    if doubts := [check.name.lower() for check in run.checks if check.status == "warn"]:
        paragraphs.append(f"There are doubts about {_series(doubts)}: see the warnings below.")
    if classes > 1:
        paragraphs.append(
            "The number of classes was set in the study, not tested. A mixture also forms classes "
            "to absorb skew, correlation or curvature in a single population, so classes alone do "
            "not show that endotypes exist."
        )
    return paragraphs


def _class_in_words(run: Run, profiles: pd.DataFrame, k: int) -> str:
    """Up to four ways in which a class differs from everyone else."""
    share, paired = run.results["shares"][k - 1], _is_a_pair(run)
    own = profiles[(profiles["class"] == k) & (profiles["people"] >= SMALLEST_COUNT)]
    contrast = own.set_index("variable")["z"] / max(1 - share, 1e-9)
    notable = contrast[contrast.abs() >= _NOTABLE].sort_values(key=abs, ascending=False).head(4)
    traits = []
    for name, z in notable.items():
        rows = profiles[profiles["variable"] == name]
        kind, values = summaries(rows, spread=False)
        value = " against ".join(values) if paired else values[rows["class"].tolist().index(k)]
        traits.append(f"{'higher' if z > 0 else 'lower'} {name} ({kind} {value})")
    others = "class 2" if paired else "the rest"
    if not traits:
        return f"Class {k} differs little from {others} on average: compare slopes and scales."
    return f"Compared with {others}, class {k} has {_series(traits)}."


def _is_a_pair(run: Run) -> bool:
    return run.results["classes"] == len(shown_classes(run)) == 2


def _series(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)
