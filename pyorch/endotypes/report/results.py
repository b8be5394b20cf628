"""Sections about the fitted model: the gate, the outcomes, and what was asked for."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyorch.endotypes.disclosure import withheld
from pyorch.endotypes.report.summaries import class_table, shown_classes
from pyorch.reporting import theme
from pyorch.reporting.numbers import with_interval
from pyorch.reporting.page import Grid, Plot, Section
from pyorch.reporting.privacy import SMALLEST_COUNT
from pyorch.runs.run import Run
from pyorch.tables.expression import Expression

_WITHHELD = f"Effects that involve fewer than {SMALLEST_COUNT} people are only in estimates.csv."


def gate_section(run: Run) -> Section:
    last, curves = run.results["classes"], class_table(run, "gate_curves")
    gate = _estimates(run, "gate")
    effects = gate[gate["term"] != "Intercept"]
    how_to_read = (
        "The gate predicts a person's class before their outcomes are seen. An odds ratio is for "
        f"that class against class {last}, with its 95% interval."
    )
    parts: list[str | Plot | Grid] = []
    if not effects.empty:
        rows = [
            [
                row["term"] + (" †" if row["constrained"] else ""),
                f"Class {row['class']:.0f}",
                with_interval(
                    *np.exp(row[["mean", "lower", "upper"]].astype(float).clip(upper=700))
                ),
            ]
            for _, row in effects.iterrows()
        ]
        along = bool(curves["covariate"].iloc[0])
        caption = "Odds ratios for one SD of a continuous term, or for an indicator's whole step."
        if along:
            caption += " Right: each class's probability, with other terms at their mean."
        parts += [
            Plot(
                "gate",
                caption,
                "estimates.csv, gate_curves.csv",
                lambda: _gate(effects, _design(run)["gate"], curves if along else None),
            ),
            Grid(["Term", f"Against class {last}", "Odds ratio for one unit"], rows, 2),
        ]
    if len(_design(run)["gate"]["columns"]) == 1:
        parts.append("The gate has no covariates, so everyone starts with the same probabilities.")
    if effects["constrained"].any():
        parts.append(
            "† The anchor. Its effects were constrained to order the classes, so its interval "
            "excludes 1 by construction and is no evidence of an effect."
        )
    if any(not outcome for outcome, _ in run.results["rare_terms"]):
        parts.append(_WITHHELD)
    return Section("The gate", how_to_read, parts)


def _gate(effects: pd.DataFrame, design: dict, curves: pd.DataFrame | None) -> Figure:
    terms, classes = effects["term"].unique().tolist(), effects["class"].nunique()
    height = max(2.5, 0.8 + len(terms) * (0.15 + 0.1 * classes))
    figure, (forest, *rest) = theme.panels(1 if curves is None else 2, height)
    steps = dict(zip(design["columns"], design["step"], strict=True))
    for position, (k, own) in enumerate(effects.groupby("class")):
        step = own["term"].map(steps)
        rows = own["term"].map(terms.index) + 0.6 * ((position + 0.5) / classes - 0.5)
        mean, lower, upper = (np.exp(own[column] * step) for column in ("mean", "lower", "upper"))
        forest.hlines(rows, lower, upper, theme.colour(k))
        label = f"Class {k:.0f}" if curves is None else None
        forest.plot(mean, rows, theme.marker(k), color=theme.colour(k), label=label)
    forest.axvline(1, color=theme.GREY, linewidth=0.8)
    marked = set(effects["term"][effects["constrained"]])
    forest.set_yticks(range(len(terms)), [theme.short(t) + " †" * (t in marked) for t in terms])
    forest.set(xscale="log", xlabel="Odds ratio", ylim=(len(terms) - 0.5, -0.5))
    theme.plain_log_ticks(forest.xaxis)
    if curves is not None:
        _bands(rest[0], curves)
        rest[0].set(ylabel="Probability of the class", ylim=(0, 1))
    theme.legend(figure)
    return figure


def outcome_section(run: Run) -> Section:
    curves, outcomes = class_table(run, "curves"), _design(run)["outcomes"]
    curves, classes = curves[~withheld(run, curves)], shown_classes(run)
    estimates = pd.concat([_estimates(run, "outcome"), _estimates(run, "scale")])
    rows = []
    for name, of_outcome in estimates.groupby("outcome", sort=False):
        for (part, term), own in of_outcome.groupby(["part", "term"], sort=False):
            label = "residual SD" if (part, term) == ("scale", "sigma") else term
            cells = dict(zip(own["class"], _intervals(own), strict=True))
            rows.append([name, label, *(cells.get(k, "–") for k in classes)])
    header = ["Outcome", "Term", *(f"Class {k}" for k in classes)]
    parts: list[str | Plot | Grid] = [
        Plot(
            "outcomes",
            "Each outcome by class, with other covariates at that class's average: its median, or "
            "its mean if it is a yes or no, a count or a proportion. A dotted line is a limit of "
            "measurement, beyond which the curve is an extrapolation.",
            "curves.csv",
            lambda: _outcomes(curves, outcomes),
        ),
        Grid(
            header, rows, 2, "All coefficients (on the log or logit scale where the family has one)"
        ),
    ]
    if run.results.get("rare_in_class") or any(name for name, _ in run.results["rare_terms"]):
        parts.append(_WITHHELD)
    added = run.table("estimates").query("part == 'added'")
    if run.results.get("rare_added"):
        parts.append(_WITHHELD)
    elif len(added):
        # A long vector may have an entry for each person.
        few = added.groupby(added["term"].str.partition("[")[0]).filter(lambda own: len(own) <= 20)
        rows = [list(row) for row in zip(few["term"], _intervals(few), strict=True)]
        parts.append(Grid(["Added parameter", "On the model's own, standardised scale"], rows))
    return Section(
        "Outcomes by class",
        "The bands are 95% credible intervals for the curve. People scatter much more widely, by "
        "the residual SD. Each curve covers the range where its class has people.",
        parts,
    )


def _outcomes(curves: pd.DataFrame, outcomes: list[dict]) -> Figure:
    figure, all_axes = theme.panels(len(outcomes))
    for axes, outcome in zip(all_axes, outcomes, strict=True):
        axes.set_title(theme.short(outcome["name"]))
        if (own := curves[curves["outcome"] == outcome["name"]]).empty:
            continue
        _bands(axes, own)
        if outcome["family"] == "lognormal":
            axes.set_yscale("log")
        low, high = axes.get_ylim()
        for limit in (outcome["lower_limit"], outcome["upper_limit"]):
            if limit is not None and low < limit < high:
                axes.axhline(limit, color=theme.GREY, linestyle=":", linewidth=1)
        if outcome["family"] == "lognormal":
            theme.plain_log_ticks(axes.yaxis)
    theme.legend(figure)
    return figure


def _bands(axes: Axes, curves: pd.DataFrame) -> None:
    """A band for each class, or a point and interval if there is no covariate to draw along."""
    covariate = curves["covariate"].iloc[0]
    for k, own in curves.groupby("class"):
        style: dict[str, Any] = {"color": theme.colour(k), "label": f"Class {k}"}
        if covariate:
            axes.fill_between(own["at"], own["lower"], own["upper"], fc=theme.colour(k), alpha=0.2)
            axes.plot(own["at"], own["estimate"], linestyle=theme.dashes(k), **style)
        else:
            axes.vlines(k, own["lower"], own["upper"], theme.colour(k))
            axes.plot(k, own["estimate"].iloc[0], theme.marker(k), **style)
    axes.set_xlabel(theme.short(covariate) or "Class")
    if not covariate:
        axes.set(xticks=curves["class"], xlim=(0.5, curves["class"].max() + 0.5))


def model_section(run: Run) -> Section:
    spec, model, settings = (run.manifest[key] for key in ("spec", "model", "settings"))
    where = spec["where"] or "everyone"
    if re.search(r"==|!=|\bin\b", where):  # the values in such a rule may be identifiers
        where = f"a rule on {', '.join(Expression(where).columns)}, which is in run.json"
    each = "each of a person's outcomes" if run.results.get("gate_only") else "each person"
    edited = "" if model["shipped"] else " (your own file)"
    rows = [
        ["Model", model["file"] + edited],
        ["Included", where],
        ["Gate", spec["gate"]],
        ["Anchor", spec["anchor"] or "none: classes are numbered from the commonest"],
        ["Covariates", spec["covariates"]],
        *(
            [f"Covariates of {name}", outcome["covariates"]]
            for name, outcome in spec["outcomes"].items()
            if outcome["covariates"] is not None
        ),
        *([["Added data", ", ".join(spec["stan_data"])]] if spec.get("stan_data") else []),
        ["Priors", ", ".join(f"{name} = {value:g}" for name, value in spec["priors"].items())],
        ["Starts", f"{len(run.table('starts'))}, by {settings['method']}"],
    ]
    return Section(
        "The model",
        f"A mixture of experts: a multinomial logistic gate gives {each} a class, and given the "
        "class the outcomes are independent regressions. Priors apply to standardised variables. "
        "The Stan source is in the run's model folder.",
        [Grid(["Setting", "Value"], rows, 2)],
    )


def _design(run: Run) -> dict:
    return json.loads((run.path / "design.json").read_text(encoding="utf-8"))


def _estimates(run: Run, part: str) -> pd.DataFrame:
    table = class_table(run, "estimates").astype({"class": int})
    return table[(table["part"] == part) & ~withheld(run, table)]


def _intervals(rows: pd.DataFrame) -> list[str]:
    return [with_interval(row.mean, row.lower, row.upper) for row in rows.itertuples()]
