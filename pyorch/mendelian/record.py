"""The tables of a run of `mr`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyorch.mendelian.analysis import Analysis
from pyorch.mendelian.axis import Axis
from pyorch.mendelian.closed_form import ClosedForm
from pyorch.mendelian.cohort import Cohort
from pyorch.mendelian.linear import Linear, observational, wald
from pyorch.mendelian.reduced import Reduced
from pyorch.mendelian.resampling import Resampled
from pyorch.mendelian.sample import Sample
from pyorch.mendelian.spec import Spec
from pyorch.reporting.privacy import shown_histogram

EVERYONE = "everyone"
Others = Mapping[str, Analysis | str]  # each one's analysis, or why it has none


def estimates_table(
    main: Analysis, axis: Axis, observed: Sample | None, level: float
) -> pd.DataFrame:
    """Each method's change in the outcome for one unit of the exposure."""
    linear, rows = main.linear, []
    if main.method != "2sls":
        slope = axis.average_slope(main.curve, main.sample.x[main.sample.first]).summary(level)
        rows.append({"method": main.method, **{k: float(v) for k, v in slope.items()}, "p": np.nan})
    rows.append({"method": "2sls", **wald(linear.estimate, linear.se, level)})
    rows[-1]["classical_se"] = linear.classical_se
    if observed:
        rows.append({"method": "observational", **wald(*observational(observed), level)})
    return pd.DataFrame(rows)


def curve_table(main: Analysis, axis: Axis, observed: Sample | None, level: float) -> pd.DataFrame:
    # For a binary outcome neither method's assumption is safe, so the report shows the other too.
    rival = (
        main.sample.binary
        and main.sample.is_one
        and main.method not in ("2sls", "control-function")
    )

    def by(method: str, sample: Sample) -> np.ndarray:
        like = main.spline if sample is main.sample else None
        return ClosedForm(method, sample, axis.grid, like).curve()

    return _curve(main, axis, level).assign(
        control_function=by("control-function", main.sample) if rival else np.nan,
        linear=by("2sls", main.sample),
        observational=by("observational", observed) if observed else np.nan,
    )


def _curve(analysis: Analysis, axis: Axis, level: float) -> pd.DataFrame:
    within = axis.covering(analysis.sample.x[analysis.sample.first])
    curve = axis.along(analysis.curve, within)
    band = np.array(curve.band(level))
    if analysis.sample.binary and analysis.method != "2sls":
        band = band.clip(0, 1)
    columns = {"exposure": axis.grid[within], **curve.summary(level)}
    return pd.DataFrame(columns | {"band_lower": band[0], "band_upper": band[1]})


def resamples_table(analyses: Others, axis: Axis) -> pd.DataFrame:
    """A row for each resample, and a column for each exposure."""
    parts = []
    for name, analysis in analyses.items():
        if isinstance(analysis, Analysis):
            curves = axis.along(analysis.curve).resamples
            labels = pd.DataFrame({"subgroup": name, "resample": np.arange(len(curves)) + 1})
            parts.append(
                labels.join(pd.DataFrame(curves, columns=[f"at_{x:.12g}" for x in axis.grid]))
            )
    return pd.concat(parts, ignore_index=True)


def effects_table(cohort: Cohort, main: Analysis, groups: Others, axis: Axis) -> pd.DataFrame:
    fitted = {
        name: one for name, one in {EVERYONE: main, **groups}.items() if isinstance(one, Analysis)
    }
    ends = {name: axis.ends(analysis.curve) for name, analysis in fitted.items()}
    effects = {name: after - before for name, (before, after) in ends.items()}
    level, parts = cohort.spec.level, []

    def bounded(name: str, values: Resampled) -> dict[str, np.ndarray]:
        lower, upper = values.interval(level)
        return {name: values.estimate, f"{name}_lower": lower, f"{name}_upper": upper}

    for name, analysis in fitted.items():
        low, high = axis.grid[axis.covering(analysis.sample.x[analysis.sample.first])][[0, -1]]
        columns: dict[str, Any] = {"subgroup": name, "method": analysis.method}
        columns |= {"from": axis.contrasts[:, 0], "to": axis.contrasts[:, 1]}
        columns |= effects[name].summary(level)
        columns["extrapolated"] = ((axis.contrasts < low) | (axis.contrasts > high)).any(axis=1)
        if main.sample.binary:
            for measure, odds in (("risk_ratio", False), ("odds_ratio", True)):
                columns |= bounded(measure, _ratio(*ends[name], odds))
        versus = cohort.subgroups[name].versus if name in groups else ""
        # A line and a curve would differ even if the two groups did not.
        if versus in fitted and fitted[versus].method == analysis.method:
            columns |= {"versus": versus, **bounded("difference", effects[name] - effects[versus])}
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def _ratio(before: Resampled, after: Resampled, odds: bool) -> Resampled:
    """It is missing where a fitted risk is 0 or 1. A resample's can be 0 or infinite."""

    def log(risk: np.ndarray) -> np.ndarray:
        risk = risk.clip(0, 1)
        return np.log(risk / (1 - risk) if odds else risk)

    defined = np.all([(end.estimate > 0) & (end.estimate < 1) for end in (before, after)], axis=0)
    with np.errstate(all="ignore"):
        ratio = (after.map(log) - before.map(log)).map(np.exp)
    return ratio.map(
        lambda values: np.where(defined, np.where(np.isnan(values), 1, values), np.nan)
    )


def tests_table(main: Analysis, rng: np.random.Generator) -> pd.DataFrame:
    linear, sample, nan = main.linear, main.sample, np.nan
    tests = {
        "any_effect": (nan, nan, main.p_any),
        "nonlinearity": (nan, nan, main.p_nonlinear),
        "anderson_rubin": linear.anderson_rubin_test(0, robust=True),
    }
    if linear.count > 1:
        x = sample.x[sample.first, None]
        tests["hansen"] = Reduced(sample, sample.g, x).misfit()
        if sample.is_one:
            tests["sargan"] = linear.sargan()
        if not main.strength.obstacle:
            # A curve alone makes the instruments' slopes differ, and that is not pleiotropy.
            terms = np.hstack([x, main.spline.fitted()[:, None]])
            tests["hansen_given_curve"] = Reduced(sample, sample.g, terms).misfit(np.ones(1))
    if main.method == "delivr":
        held_out = main.estimator.held_out_tests(rng)  # type: ignore[attr-defined]
        for name, p in zip(("delivr_any_effect", "delivr_nonlinearity"), held_out, strict=True):
            tests[name] = nan, nan, p
    rows = [(name, *found) for name, found in tests.items() if not np.isnan(found[2])]
    return pd.DataFrame(rows, columns=["test", "statistic", "df", "p"])


def anderson_rubin_table(linear: Linear, level: float) -> pd.DataFrame:
    """A row for each piece of each set. An empty set has one row, with no ends."""
    rows = [
        (share, errors, *piece)
        for share in dict.fromkeys([level, 0.95])
        for errors in ("robust", "classical")
        for piece in linear.anderson_rubin_set(share, errors == "robust") or [(np.nan, np.nan)]
    ]
    return pd.DataFrame(rows, columns=["level", "errors", "lower", "upper"])


def instruments_table(cohort: Cohort, linear: Linear) -> pd.DataFrame:
    used = linear.each_instrument(cohort.instruments, cohort.spec.level).assign(left_out="")
    dropped = [{"instrument": name, "left_out": why} for name, why in cohort.dropped.items()]
    return pd.DataFrame([*used.to_dict("records"), *dropped])


def exposure_table(sample: Sample) -> pd.DataFrame:
    bins = shown_histogram(sample.x[sample.first])
    return pd.DataFrame(bins, columns=["lower", "upper", "people"])


def strength_record(analysis: Analysis) -> dict[str, float]:
    own = {key: getattr(analysis.strength, key) for key in ("index_f", "curvature_f")}
    return analysis.linear.first_stage() | own


def side_tables(kind: str, analyses: Others, axis: Axis, spec: Spec) -> dict[str, pd.DataFrame]:
    """A row, and if it is identified a curve, for each subgroup or negative control."""
    rows: list[dict[str, Any]] = []
    curves = []
    for name, analysis in analyses.items():
        if isinstance(analysis, str):
            rows.append({kind: name, "method": "", "note": analysis})
            continue
        linear = analysis.linear
        rows.append(
            {kind: name, "method": analysis.method, "people": len(analysis.sample)}
            | wald(linear.estimate, linear.se, spec.level)
            | {"p_any": analysis.p_any, "p_nonlinear": analysis.p_nonlinear}
            | strength_record(analysis)
            | {"note": analysis.strength.obstacle}
        )
        if analysis.method == spec.method:
            curves.append(_curve(analysis, axis, spec.level))
            curves[-1].insert(0, kind, name)
    tables = {f"{kind}s": pd.DataFrame(rows)} if rows else {}
    return tables | ({f"{kind}_curves": pd.concat(curves, ignore_index=True)} if curves else {})
