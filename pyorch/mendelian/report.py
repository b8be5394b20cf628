"""The report of `pyorch mr`."""

from functools import partial
from pathlib import Path
from statistics import NormalDist

import pandas as pd

from pyorch.errors import listed
from pyorch.mendelian import figures as draw
from pyorch.mendelian.finding import confidence_set, finding, shown
from pyorch.options import FigureFormat
from pyorch.reporting.numbers import fixed, number, p_value
from pyorch.reporting.page import Grid, Plot, Section, failure_notice, warning_notice, write_page
from pyorch.reporting.privacy import about, shown_counts
from pyorch.reporting.theme import short
from pyorch.runs.run import Run

_TESTS = {
    "any_effect": "No effect of any shape",
    "nonlinearity": "The effect is a line, whose slope may vary with the covariates",
    "delivr_any_effect": "No effect (DeLIVR, on held-out people)",
    "delivr_nonlinearity": "The effect is a line (DeLIVR, on held-out people)",
    "anderson_rubin": "No instrument predicts the outcome (Anderson-Rubin, robust)",
    "hansen_given_curve": "The instruments agree, given the spline's curve (Hansen)",
    "hansen": "The instruments agree on one line (Hansen, robust)",
    "sargan": "The instruments agree on one line (Sargan)",
}
Parts = list[str | Plot | Grid]


def write_report(run: Run, figures: FigureFormat = "svg") -> Path:
    sections = [
        *([_curve(run)] if "curve" in run.tables else []),
        _effects(run),
        _linear(run),
        _tests(run),
        _instruments(run),
        *([_controls(run)] if "controls" in run.tables else []),
        _people(run),
    ]
    top = [*failure_notice(run), *finding(run), *warning_notice(run)]
    return write_page(run, "Mendelian randomization", top, sections, figures)


def _labels(run: Run) -> tuple[str, str]:
    results = run.results
    measure = "Risk of" if results["binary"] else "Mean"
    return short(results["exposure"]), f"{measure} {short(results['outcome'])}"


def _change(run: Run) -> str:
    return (
        "Risk difference" if run.results["binary"] else f"Change in {short(run.results['outcome'])}"
    )


def _curve(run: Run) -> Section:
    table, level = run.table("curve"), run.manifest["spec"]["level"]
    figure = partial(
        draw.curve, table, run.table("exposure"), run.results["method"], level, *_labels(run)
    )
    caption = "The causal curve over the central 95% of the exposure, with its distribution below."
    parts: Parts = [Plot("curve", caption, "curve.csv, exposure.csv", figure)]
    if table["observational"].isna().all():
        parts.append("Too few people have both measurements to show the naive association.")
    if run.results["binary"] and table["estimate"].between(0, 1, "neither").mean() < 1:
        parts.append("The fitted risk reaches 0 or 1, where a model that adds risks is strained.")
    return Section(
        "The causal curve",
        "The curve is the mean outcome if everyone's exposure were set to each value. An interval "
        "holds the truth at one point, and the band holds the whole curve. The naive association "
        "adjusts only for the covariates: its distance from the curve is the confounding.",
        parts,
    )


def _effects(run: Run) -> Section:
    table, binary = run.table("effects"), run.results["binary"]
    measures = {"": _change(run).replace("\n", " ")}
    measures |= {"risk_ratio": "Risk ratio", "odds_ratio": "Odds ratio"} if binary else {}
    rows = [
        [
            row["subgroup"] + " (as a line)" * (row["method"] == "2sls"),
            f"{row['from']:g} to {row['to']:g}".replace("-", "−") + " †" * row["extrapolated"],
            *(shown(row, name) for name in measures),
        ]
        for _, row in table.iterrows()
    ]
    parts: Parts = [Grid(["For", run.results["exposure"], *measures.values()], rows, 2)]
    if table["extrapolated"].any():
        parts.append("† Beyond the central 95% of these people, where the data say little.")
    if (table["method"] == "2sls").any():
        parts.append(
            "Where the first-stage F is below 10, these intervals cannot be trusted."
            + " A line's risks can also fall outside 0 to 1, and then have no ratio." * binary
        )
    if "subgroups" in run.tables:
        parts += _subgroups(run, table)
    return Section(
        "Average and conditional effects",
        "An effect is the change in the mean outcome if the exposure were moved from one value to "
        "another. Each subgroup is fitted on its own, in the same resamples. To see if two differ, "
        "read the interval of their difference, not whether their intervals overlap.",
        parts,
    )


def _subgroups(run: Run, effects: pd.DataFrame) -> Parts:
    table = run.table("subgroups")
    figure = partial(draw.effects, effects, _change(run))
    parts: Parts = [Plot("effects", "Each effect in each subgroup.", "effects.csv", figure)]
    if "versus" in effects:
        rows = [
            [
                row["subgroup"],
                row["versus"],
                f"{row['from']:g} to {row['to']:g}".replace("-", "−"),
                shown(row, "difference"),
            ]
            for _, row in effects[effects["versus"] != ""].iterrows()
        ]
        header = ["Subgroup", "Against", run.results["exposure"], "Difference in the effect"]
        parts.append(Grid(header, rows, 3))
    if "subgroup_curves" in run.tables:
        curves = run.table("subgroup_curves")
        drawn = table[table["subgroup"].isin(curves["subgroup"])]
        families = [list(names) for _, names in drawn.groupby("split", sort=False)["subgroup"]]
        figure = partial(draw.subgroup_curves, curves, families, *_labels(run))
        caption = "Each subgroup's curve and intervals, over its own central 95%."
        parts.append(Plot("subgroups", caption, "subgroup_curves.csv", figure))
    return [*parts, *_summary(run, table, "subgroup")]


def _summary(run: Run, table: pd.DataFrame, kind: str) -> Parts:
    """Counts are rounded, or the few people in no subgroup could be found by subtraction."""
    rows = [
        [
            row[kind],
            about(int(row["people"])),
            fixed(row["f"]),
            shown(row),
            p_value(row["p_any"]),
            p_value(row["p_nonlinear"]),
        ]
        for _, row in table[table["method"] != ""].iterrows()
    ]
    header = [kind.capitalize(), "People", "F", "Linear estimate", "p, any effect", "p, bend"]
    notes = [
        f"{row[kind]}: no {'curve' if row['method'] else 'estimate'}, since {row['note']}."
        for _, row in table[table["note"] != ""].iterrows()
        if not row["method"] or not run.results["no_curve"]
    ]
    return [*([Grid(header, rows)] if rows else []), *notes]


def _linear(run: Run) -> Section:
    table, sets = run.table("estimates"), run.table("anderson_rubin")
    names = {"2sls": "Two-stage least squares", "observational": "Naive association"}
    table["method"] = [
        names.get(name, f"Mean slope of the {name} curve") for name in table["method"]
    ]
    rows = [
        [row["method"], shown(row), number(row["se"]), number(row["classical_se"])]
        for _, row in table.iterrows()
    ]
    label = f"{_change(run)} for one unit of {short(run.results['exposure'])}"
    robust = [
        [f"{100 * level:g}%", errors.capitalize(), confidence_set(pieces)]
        for (level, errors), pieces in sets.groupby(["level", "errors"], sort=False)
    ]
    return Section(
        "The linear estimate",
        "This is the change for one unit of the exposure. Its errors are robust to unequal spread, "
        "but they are too small if the instruments are weak. An Anderson-Rubin set is not. A set "
        "with no end means that the instruments are too weak to bound the effect. An empty one "
        "means that no one line fits them all, as when the effect is curved.",
        [
            Plot(
                "slopes",
                "Each slope with its interval.",
                "estimates.csv",
                partial(draw.slopes, table, label),
            ),
            Grid(["", "Estimate", "Standard error", "Classical error"], rows),
            Grid(["Level", "Errors", "Anderson-Rubin set"], robust, 3),
        ],
    )


def _tests(run: Run) -> Section:
    table = run.table("tests").set_index("test")
    rows = [
        [text, number(row["statistic"]), fixed(row["df"], 0), p_value(row["p"])]
        for name, text in _TESTS.items()
        if name in table.index
        for row in [table.loc[name]]
    ]
    return Section(
        "Tests",
        "A small p speaks against the hypothesis. The tests of an effect and of a bend use the "
        "instruments directly, so they do not depend on the fitted curve. Instruments that "
        "disagree may act by another path, but those that agree may all do so.",
        [Grid(["Hypothesis", "Statistic", "df", "p"], rows)],
    )


def _instruments(run: Run) -> Section:
    results, table = run.results, run.table("instruments")
    used, dropped = table[table["left_out"] == ""], table[table["left_out"] != ""]
    rows = [
        ["First-stage F", fixed(results["f"])],
        ["Robust first-stage F", fixed(results["robust_f"])],
        ["Partial R²", f"{results['partial_r2']:.2%}"],
        ["F of the combined score, out of sample", fixed(results["index_f"])],
        ["F for curvature", fixed(results["curvature_f"])],
    ]
    parts: Parts = [Grid(["Strength", ""], rows)]
    if len(used) > 1:
        slope = run.table("estimates").set_index("method")["estimate"]["2sls"]
        z = NormalDist().inv_cdf(0.5 + run.manifest["spec"]["level"] / 2)
        names = short(results["exposure"]), short(results["outcome"])
        caption = "The dashed lines are the linear estimate from all the instruments."
        if len(used) > draw.MOST_NAMED:
            caption += f" The {draw.MOST_NAMED} that move it most are named."
        figure = partial(draw.instruments, used, slope, z, *names)
        parts.append(Plot("instruments", caption, "instruments.csv", figure))
    if "omitted" in run.tables:
        omitted = run.table("omitted")
        figure = partial(draw.omitted, omitted, run.table("curve"), *_labels(run))
        kind = "control function" if results["method"] == "control-function" else "spline"
        caption = f"The {kind}'s curve without each of the strongest instruments."
        parts.append(Plot("omitted", caption, "omitted.csv", figure))
        if needed := omitted["without"][omitted["estimate"].isna()].unique().tolist():
            parts.append(
                f"No curve is identified if any one of these is left out: {listed(needed)}."
            )
    if len(dropped):
        reasons = dropped[["instrument", "left_out"]].to_numpy().tolist()
        parts.append(Grid([f"Left out: {len(dropped):,}", "Because it is"], reasons, 2))
    return Section(
        "The instruments",
        "A line needs instruments that move the exposure. A curve needs them to move it over a "
        "range, which F for curvature measures. Each F should be at least 10, and no one "
        "instrument should carry the result.",
        parts,
    )


def _controls(run: Run) -> Section:
    parts = _summary(run, run.table("controls"), "control")
    if "control_curves" in run.tables:
        level = run.manifest["spec"]["level"]
        figure = partial(draw.control_curves, run.table("control_curves"), level, _labels(run)[0])
        caption = "Each curve should be flat: a level line should fit inside its band."
        parts.append(Plot("controls", caption, "control_curves.csv", figure))
    return Section(
        "Negative controls",
        "The exposure cannot affect these, so any effect on them is a bias, such as selection or "
        "population structure. Each is analysed as the outcome is, but not adjusted for itself.",
        parts,
    )


def _people(run: Run) -> Section:
    results, reasons = run.results, run.table("left_out")["reason"].value_counts()
    people, first, second = (results[key] for key in ("people", "with_exposure", "with_outcome"))
    used = {"Used": people}
    if first + second < 2 * people:
        used = {
            f"Used, with {results['exposure']} alone": people - second,
            "Used, with both": first + second - people,
            f"Used, with {results['outcome']} alone": people - first,
        }
    labels = [*used, *(f"Left out, with {reason}" for reason in reasons.index)]
    counts = shown_counts([*used.values(), *reasons])
    covariates = run.manifest["spec"]["covariates"]
    return Section(
        "Who was included",
        "A person needs every instrument and covariate, and both measurements. With two tables, "
        "either measurement is enough.",
        [
            Grid(["", "People"], list(zip(labels, counts, strict=True))),
            f"The covariates are {covariates}."
            if results["covariates"]
            else "There are no covariates.",
        ],
    )
