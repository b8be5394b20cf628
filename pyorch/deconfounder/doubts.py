"""The pass, warn and fail lines. Only a computation can fail: a doubt about the model warns."""

import numpy as np
import pandas as pd

from pyorch.deconfounder.cohort import Cohort
from pyorch.deconfounder.engine import Fit
from pyorch.deconfounder.estimate import Effects
from pyorch.deconfounder.predictive import PASS, p_values
from pyorch.deconfounder.regression import Regression
from pyorch.deconfounder.sparse import Sparse
from pyorch.errors import counted, listed
from pyorch.reporting.privacy import shown_counts
from pyorch.runs.run import Check, doubt

_DRIVEN = 1.0  # posterior SDs by which outliers move an effect


def computation(name: str, fits: dict[str, Fit]) -> Check:
    """The worst of several fits' own checks."""
    for status in ("fail", "warn"):
        found = [(m, c) for m, fit in fits.items() for c in fit.checks if c.status == status]
        if found:
            model, check = found[0]
            return Check(name, check.status, f"{check.name} ({model}): {check.message}")
    attempts = [fit.posterior.reported for fit in fits.values()]
    samplers = " or ".join(dict.fromkeys(attempt.sampler for attempt in attempts))
    least = min(attempt.diagnosis.least_ess for attempt in attempts)
    return Check(name, "pass", f"By {samplers}. The least effective sample size is {least:,.0f}.")


def factor_checks(
    check: pd.DataFrame | None, held_out: pd.DataFrame | None, count: int
) -> list[Check]:
    if check is None:
        message = "No factors were fitted, so every method here assumes no hidden confounding."
        return [Check("Factors", "warn", message)]
    p, left = p_values(check), check["correlation"]
    message = (
        f"It passes, with p = {p['both']:.2f}. That shows fit, not the absence of confounding."
    )
    if p["both"] <= PASS:
        reason = (
            f"the factors leave correlations of {left[0]:.3f} between causes, where chance would "
            f"leave {left[1:].mean():.3f}. More --factors may help"
            if p["correlation"] <= p["surprise"]
            else "held-out values lie further out than the model expects. Look for heavy tails"
        )
        message = f"The check fails, with p = {p['both']:.3f}: {reason}."
    checks = [doubt("Predictive check", not p["both"] > PASS, message)]
    if held_out is not None:
        best, message = (
            held_out["behind"].idxmin(),
            f"Held-out fit chose {counted(count, 'factor')}.",
        )
        unneeded = held_out["behind"][0] <= held_out["behind_se"][0]
        unfinished = best == count == len(held_out) - 1
        message += " No factors at all would fit as well, so none may be shared." * int(unneeded)
        message += " That is the most that it tries, and more might fit better." * int(unfinished)
        checks.insert(0, doubt("Factors", unneeded or unfinished, message))
    return checks


def sparse_checks(found: Sparse, factors: int) -> list[Check]:
    diagnosis, causes = found.diagnosis, found.effects.shape[1]
    sampled = (
        f"R-hat is {diagnosis.r_hat:.3f}, and the least effective sample size is "
        f"{diagnosis.least_ess:,.0f}."
    )
    nonzero, most = np.median((found.effects != 0).sum(axis=1)), (causes - factors) // 2
    message = (
        f"On its assumptions, sparse finds effects for about {nonzero:.0f} of {causes} causes. "
    )
    doubtful = True
    if nonzero > most:
        message += f"With over {most}, they cannot be told from confounding: do not rely on sparse."
    elif np.median(found.r2) > 1:
        message += "The rest would need more confounding than is possible: do not rely on sparse."
    else:
        message, doubtful = message + f"Up to {most} can be told from confounding.", False
    return [
        Check("Sparse sampler", "pass" if diagnosis.passed else "fail", sampled),
        doubt("Sparsity", doubtful, message),
    ]


def influence(cohort: Cohort, effects: Effects) -> pd.DataFrame | None:
    """The adjusted slopes at their mode, with and without the outliers."""
    if (other := cohort.otherwise) is None:
        return None
    ours, causes = effects.regressions["adjusted"], len(cohort.causes)
    theirs = Regression(ours.engine, other.outcome, np.hstack([other.x, other.f[:, 1:]]), causes)
    kept, without = (
        r.at_mode["beta"][0, :causes]
        for r in (theirs, ours)[:: -1 if cohort.spec.keep_outliers else 1]
    )
    return pd.DataFrame(
        {
            "cause": cohort.causes,
            "with_outliers": kept * cohort.units,
            "without_outliers": without * cohort.units,
            "shift_in_sd": (kept - without) / ours.slopes.std(axis=0),
        }
    )


def outlier_check(cohort: Cohort, shifts: pd.DataFrame | None) -> Check:
    if shifts is None:
        return Check("Outliers", "pass", "No one has a gross outlier.")
    worst = shifts.loc[shifts["shift_in_sd"].abs().idxmax()]
    people = shown_counts([cohort.outliers.iloc[:, 0].nunique()])[0]
    verb = "kept" if cohort.spec.keep_outliers else "left out"
    message = (
        f"People with a gross outlier ({people}) are named in outliers.csv, and were {verb}. The "
        f"adjusted effect that they move most is that of {worst['cause']}, by "
        f"{abs(worst['shift_in_sd']):.1f} posterior SDs."
    )
    return doubt("Outliers", abs(worst["shift_in_sd"]) > _DRIVEN, message)


def weights_check(ipw: Regression) -> list[Check]:
    if ipw.weight is None:
        return []
    share = ipw.weight.mean()
    message = f"The weights of ipw leave {share:.0%} of the sample's information."
    return [doubt("Weights", share < 0.3, message)]


def settings_check(table: pd.DataFrame) -> Check:
    own = table.drop_duplicates("setting")
    beyond = own["setting"][own["outside_range"]].tolist()
    unusual = own["setting"][~own["outside_range"] & (own["implausible"] > 0.5)].tolist()
    kinds = {"the range of the data": beyond, "the data for most people, given the rest": unusual}
    parts = [
        f"Outside {kind}: {listed([f'[{setting}]' for setting in settings])}."
        for kind, settings in kinds.items()
        if settings
    ]
    if message := " ".join(parts):
        return Check("Settings", "warn", f"{message} The model is extrapolating there.")
    return Check("Settings", "pass", "Every setting lies within the data.")
