"""The result of `mr` in words, for the top of its report and for the terminal."""

import math

import pandas as pd

from pyorch.errors import counted
from pyorch.mendelian.spec import ALPHA
from pyorch.reporting.numbers import number, p_text, with_interval
from pyorch.runs.run import Run

_CAVEATS = {
    "control-function": "This method also assumes that the confounding is the same at every "
    "value of the instruments.",
    "quantile-iv": "This method's curve is biased, since five quantiles understate the exposure's "
    "spread and the network stops early. Its intervals do not allow for that.",
    "deep-iv": "The network stops early, which can flatten its curve, and the intervals do not "
    "allow for that.",
    "delivr": "This method's curve is a blurred form of the causal one, so rely on its tests "
    "more than on its shape.",
}


def shown(row: pd.Series, name: str = "") -> str:
    """An estimate with its interval, if it has one."""
    prefix = f"{name}_" if name else ""
    value, lower, upper = row[name or "estimate"], row[f"{prefix}lower"], row[f"{prefix}upper"]
    return number(value) if math.isnan(lower) else with_interval(value, lower, upper)


def confidence_set(pieces: pd.DataFrame) -> str:
    def words(lower: float, upper: float) -> str:
        if math.isinf(lower):
            return "every value" if math.isinf(upper) else f"up to {number(upper)}"
        return (
            f"from {number(lower)} up"
            if math.isinf(upper)
            else f"{number(lower)} to {number(upper)}"
        )

    if pieces["lower"].isna().all():
        return "empty, since the instruments agree on no one slope"
    return ", and ".join(map(words, pieces["lower"], pieces["upper"]))


def finding(run: Run) -> list[str]:
    results, spec = run.results, run.manifest["spec"]
    exposure, outcome, level = results["exposure"], results["outcome"], spec["level"]
    target = f"the risk of {outcome}" if results["binary"] else outcome
    slopes, sets = run.table("estimates").set_index("method"), run.table("anderson_rubin")
    line = f"one unit more of {exposure} changes {target} by {shown(slopes.loc['2sls'])}"
    evidence = "evidence" if results["p_any"] < ALPHA else "no clear evidence"
    verdict = f"There is {evidence} that {exposure} affects {outcome} ({p_text(results['p_any'])})"
    if (p := results["p_nonlinear"]) is not None:
        joint = "and" if (p < ALPHA) == (results["p_any"] < ALPHA) else "but"
        evidence = "evidence" if p < ALPHA else "no clear evidence"
        verdict += f", {joint} {evidence} of a bend in the effect"
        verdict += " on the scale of risk" * results["binary"] + f" ({p_text(p)})"
    found = [f"{verdict}."]
    if results["method"] == "2sls":
        if spec["method"] != "2sls":
            found.append(f"No curve is given, since {results['no_curve']}.")
        own = sets[(sets["errors"] == "robust") & (sets["level"] == sets["level"][0])]
        found.append(
            f"As a line, {line}. The Anderson-Rubin set, which holds however weak the instruments "
            f"are, is {confidence_set(own)}."
        )
    else:
        effects = run.table("effects").query("subgroup == 'everyone'")[:3]
        changes = [
            f"from {row['from']:g} to {row['to']:g} by ".replace("-", "−") + shown(row)
            for _, row in effects.iterrows()
        ]
        found.append(f"Moving everyone's {exposure} would change {target}: {'; '.join(changes)}.")
        found.append(f"As a line, {line}.")
    if "observational" in slopes.index:
        found[-1] += f" The naive association is {shown(slopes.loc['observational'])}."
    found.append(
        f"Intervals are {100 * level:g}%. All of this assumes that the "
        f"{counted(results['instruments'], 'instrument is', 'instruments are').removeprefix('1 ')} "
        f"unconfounded, and linked to {outcome} only through {exposure}. "
        f"{_CAVEATS.get(results['method'], '')}".strip()
    )
    if results["with_exposure"] + results["with_outcome"] < 2 * results["people"]:
        found[-1] += (
            f" Given the instruments and covariates, {exposure} must have the same distribution in "
            "both samples, which the data cannot show."
        )
    if results["binary"] and results["method"] not in ("2sls", "control-function"):
        found[-1] += (
            " It also takes confounders to add to the risk. Strong ones that act on the odds "
            "bias the curve beyond its intervals."
        )
        if results["with_exposure"] == results["with_outcome"] == results["people"]:
            found[-1] += " The control function's curve, drawn beside it, allows for them."
    return found
