"""The finding, in plain words."""

import pandas as pd

from pyorch.endotypes.report.summaries import class_table, describable, shown_classes, summaries
from pyorch.errors import series
from pyorch.reporting.engine import reported_modes
from pyorch.reporting.page import failure_notice, warning_notice
from pyorch.reporting.privacy import SMALLEST_COUNT, shown_share
from pyorch.runs.run import Run

_NOTABLE = 0.25  # SDs between a class and everyone else


def finding(run: Run) -> list[str]:
    people, classes = run.results["people"], run.results["classes"]
    paragraphs = [
        f"{notice} Often the data cannot support this many classes or covariates."
        for notice in failure_notice(run)
    ]
    paragraphs += _verdict(run)
    if classes == 1:
        paragraphs.append(
            f"One class was fitted to {people:,} people: a regression for each outcome, with no "
            "endotypes."
        )
    else:
        shares = series([shown_share(share, people) for share in run.results["shares"]])
        paragraphs.append(f"The model puts {people:,} people in {classes} classes, of {shares}.")
        profiles = describable(class_table(run, "profiles"))
        described = [1] if _is_a_pair(run) else shown_classes(run)
        paragraphs += [_class_in_words(run, profiles, k) for k in described]
        paragraphs += [_certainty(run), *_relevance(run)]
    (_, weight, _), *others = reported_modes(run)
    if others:
        paragraphs.append(
            f"That solution holds only {weight:.0%} of the posterior. See also "
            f"{series([f'mode {n} ({w:.0%})' for n, w, _ in others])}, under Other modes."
        )
    return [*paragraphs, *warning_notice(run)]


def _verdict(run: Run) -> list[str]:
    verdict = run.results.get("verdict", "untested")
    if verdict == "untested":
        untested = (
            "The classes were not tested against one population. A mixture also forms classes to "
            "absorb skew, correlation or curvature, so they alone do not show that endotypes exist."
        )
        return [untested] if run.results["classes"] > 1 else []
    table = run.table("classes")
    chosen = table[table["chosen"]].iloc[0]
    tried = series([str(count) for count in table["classes"]])
    counted = (
        f"Of {tried} classes, the evidence picks {chosen['classes']}."
        if len(table) > 1
        else "The number of classes was set in the study. To test it, set classes = [1, 2, 3]."
    )
    rival = "one population with correlated, skewed outcomes and curved covariate effects"
    lead = (
        f"{abs(chosen['over_rival']):,.0f} log units (standard error "
        f"{chosen['over_rival_se']:,.0f})"
    )
    found = "a mixture within each outcome" if run.results["gate_only"] else "endotypes"
    texts = {
        "endotypes": (
            f"There is evidence of {found}: the classes predict left-out people better than "
            f"{rival}, by {lead}."
        ),
        "misfit": (
            f"There is no evidence of {found}: the classes only absorb misfit, as far as this "
            f"model can tell. Left-out people are predicted better by {rival}, by {lead}. Real "
            "classes can lose in this way too, if outcomes are correlated within them."
        ),
        "unclear": (
            f"There is no evidence of {found}: the classes may only absorb misfit. They have no "
            f"clear lead over {rival}."
        ),
        "one class": "There is no evidence of endotypes." if len(table) > 1 else "",
    }
    return [f"{texts[verdict]} {counted}".strip()]


def _certainty(run: Run) -> str:
    if run.results.get("gate_only"):
        return "Each outcome has a class of its own, so a person's membership is the gate's weight."
    certainty, people = run.table("certainty"), run.results["people"]
    sure = certainty["people"][certainty["from"] > 0.79].sum() / people
    return f"For {shown_share(sure, people)} of people, one class is at least 80% probable."


def _relevance(run: Run) -> list[str]:
    if "validation_gain" not in run.tables:
        return []
    gains = run.table("validation_gain")
    sentences = [
        f"{start} {series(names)}."
        for start, names in (
            (
                "The classes add to the gate's covariates in predicting",
                gains["column"][gains["lower"] > 0].tolist(),
            ),
            (
                "No clear gain over the gate's covariates was found for",
                gains["column"][gains["lower"] <= 0].tolist(),
            ),
        )
        if names
    ]
    return [" ".join(sentences)]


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
    return f"Compared with {others}, class {k} has {series(traits)}."


def _is_a_pair(run: Run) -> bool:
    return run.results["classes"] == len(shown_classes(run)) == 2
