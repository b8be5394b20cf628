"""The checks of a run of `mr`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pyorch.errors import counted, listed
from pyorch.mendelian.analysis import Analysis
from pyorch.mendelian.cohort import Cohort
from pyorch.mendelian.hypotheses import STRONG, unequal_spread
from pyorch.mendelian.spec import ALPHA
from pyorch.reporting.numbers import p_text
from pyorch.reporting.privacy import shown_counts
from pyorch.runs.run import Check, doubt

_APART_SD, _APART_Z = 0.2, 4  # two samples' means of an instrument


def checks(
    cohort: Cohort,
    main: Analysis,
    others: Sequence[Analysis | str],
    tables: dict[str, pd.DataFrame],
) -> list[Check]:
    analyses = [main, *(one for one in others if isinstance(one, Analysis))]
    found = [
        _computation(analyses),
        _data(cohort),
        _strength(main),
        _curve(cohort, main),
        _overidentification(tables["tests"].set_index("test")["p"]),
        _spread(main) if main.method == "control-function" else None,
        None if cohort.sample.is_one else _two_samples(cohort),
        _subgroups(tables["subgroups"], cohort.spec.method) if "subgroups" in tables else None,
        _controls(tables["controls"]) if "controls" in tables else None,
    ]
    return [check for check in found if check]


def _computation(analyses: list[Analysis]) -> Check:
    curves = np.vstack([part for a in analyses for part in (a.curve.estimate, a.curve.resamples)])
    if broken := int((~np.isfinite(curves)).any(axis=1).sum()):
        return Check("Computation", "fail", f"{broken:,} of {len(curves):,} fits gave no number.")
    if late := sum(analysis.unfinished for analysis in analyses):
        message = (
            f"{counted(late, 'network was', 'networks were')} still improving at the last epoch."
        )
        return Check("Computation", "warn", message)
    if not (resamples := len(analyses[0].curve.resamples)):
        return Check("Computation", "pass", "There was no bootstrap, so effects have no intervals.")
    return Check("Computation", "pass", f"Both stages were refitted in {resamples:,} resamples.")


def _data(cohort: Cohort) -> Check:
    lost, dropped = len(cohort.left_out), cohort.dropped
    used, left_out = shown_counts([len(cohort.sample), lost])
    message = f"People used: {used}" + f"; left out as incomplete: {left_out}" * bool(lost)
    message += f". Instruments used: {len(cohort.instruments):,}"
    if dropped:
        message += f"; left out: {len(dropped):,}, namely "
        message += listed([f"{name} ({why})" for name, why in dropped.items()])
    return doubt("Data", bool(dropped) or lost > 0.2 * len(cohort.sample), f"{message}.")


def _strength(main: Analysis) -> Check:
    stage = main.linear.first_stage()
    weak = min(stage["f"], stage["robust_f"]) < STRONG
    message = (
        f"First-stage F is {stage['f']:,.1f} ({stage['robust_f']:,.1f} robust), and partial R² is "
        f"{stage['partial_r2']:.2%}."
    )
    advice = f" Below {STRONG}, the linear estimate is biased: quote the Anderson-Rubin set."
    return doubt("Instrument strength", weak, message + advice * weak)


def _curve(cohort: Cohort, main: Analysis) -> Check | None:
    if cohort.spec.method == "2sls":
        if not main.p_nonlinear < ALPHA:
            return None
        message = f"The effect is not a line ({p_text(main.p_nonlinear)}). Try --method spline."
        return Check("Linearity", "warn", message)
    if obstacle := main.strength.obstacle:
        return Check("Curve", "warn", f"None is identified, since {obstacle}.")
    message = f"It is identified: F for curvature is {main.strength.curvature_f:,.1f}."
    return Check("Curve", "pass", message)


def _overidentification(p: pd.Series) -> Check | None:
    if "hansen" not in p:
        return None
    curved = "hansen_given_curve" in p
    found = p["hansen_given_curve" if curved else "hansen"]
    verdict = "disagree" if found < ALPHA else "do not clearly disagree"
    message = (
        f"The instruments {verdict} on the effect{', given its curve' * curved} ({p_text(found)})."
    )
    advice = " Some may act on the outcome by another path." * bool(found < ALPHA)
    return doubt("Over-identification", found < ALPHA, message + advice)


def _spread(main: Analysis) -> Check:
    p = unequal_spread(main.sample, main.spline)
    message = (
        f"The exposure's spread changes with the instruments ({p_text(p)}), which biases a control "
        "function. Use --method spline."
        if p < ALPHA
        else f"The exposure's spread does not clearly change with the instruments ({p_text(p)})."
    )
    return doubt("Control function", p < ALPHA, message)


def _two_samples(cohort: Cohort) -> Check:
    sample = cohort.sample
    columns, names = np.hstack([sample.g, sample.f[:, 1:]]), cohort.instruments + cohort.terms
    a, b = columns[sample.first], columns[sample.second]
    gap = np.abs(a.mean(axis=0) - b.mean(axis=0)) / columns.std(axis=0)
    apart = gap > max(_APART_SD, _APART_Z * np.sqrt(1 / len(a) + 1 / len(b)))
    if not apart.any():
        return Check(
            "Two samples", "pass", "Each instrument and covariate has a like mean in both."
        )
    return Check(
        "Two samples",
        "warn",
        f"The means of {listed(np.array(names)[apart].tolist())} differ between them. Look for "
        "another allele counted, other weights in a score, other units, or another population.",
    )


def _subgroups(table: pd.DataFrame, method: str) -> Check:
    kinds = {
        "No estimate": table["method"] == "",
        "Only a line": ~table["method"].isin(["", method]),
        "Weak instruments": table.get("f", pd.Series(np.nan, table.index)) < STRONG,
    }
    doubts = [
        f"{what}: {listed(table['subgroup'][rows].tolist())}."
        for what, rows in kinds.items()
        if rows.any()
    ]
    return doubt("Subgroups", bool(doubts), " ".join(doubts) or "Each has its own estimate.")


def failed_controls(table: pd.DataFrame) -> list[str]:
    """Those with an effect, after Bonferroni's correction for all their tests."""
    p = table.reindex(columns=["p_any", "p_nonlinear"])
    return table["control"][p.min(axis=1) * p.count().sum() < ALPHA].tolist()


def _controls(table: pd.DataFrame) -> Check:
    failed, untested = failed_controls(table), table["control"][table["method"] == ""].tolist()
    doubts = [
        f"The exposure seems to affect {listed(failed)}, which it cannot. The bias that does this "
        "may also shape the main result." * bool(failed),
        f"Not tested: {listed(untested)}." * bool(untested),
    ]
    message = (
        " ".join(filter(None, doubts)) or f"No clear effect on {listed(table['control'].tolist())}."
    )
    return doubt("Negative controls", any(doubts), message)
