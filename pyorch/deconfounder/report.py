"""The report of `pyorch deconfound`."""

from functools import partial
from pathlib import Path

import pandas as pd

from pyorch.deconfounder import figures as draw
from pyorch.deconfounder.predictive import PASS
from pyorch.errors import counted, listed
from pyorch.options import FigureFormat
from pyorch.reporting.numbers import with_interval
from pyorch.reporting.page import Grid, Plot, Section, failure_notice, warning_notice, write_page
from pyorch.reporting.privacy import shown_counts, shown_share
from pyorch.runs.run import Run

_MOST_DRAWN, _MOST_CURVES = 24, 9
_ASSUMPTIONS = {
    "unadjusted": ("The outcome on all the causes.", "No confounding at all."),
    "regress_out": (
        "The outcome on the causes' residuals from the covariates.",
        "No hidden confounding.",
    ),
    "adjusted": ("The outcome on the causes and the covariates.", "No hidden confounding."),
    "ipw": (
        "The outcome on the causes, with each person weighted by P(outcome) / P(outcome given the "
        "covariates).",
        "No hidden confounding. The weights also remove any part of an effect that the covariates "
        "predict, so it can be biased even then.",
    ),
    "substitute": (
        "Adjusts for the hidden factors too. The data cannot say how they act on the outcome, so "
        "the estimate stays where adjusted has it, and the interval widens.",
        "Every hidden confounder is one of the factors, and so affects many causes. Their share of "
        "the outcome's residual variance is as likely to be one thing as another, and so is the "
        "mix of factors that acts. The interval averages over those: for the worst case, see "
        "Sensitivity.",
    ),
    "sparse": (
        "Learns how the factors act on the outcome from the causes that have no effect.",
        "Every hidden confounder is one of the factors, and most causes have no effect at all.",
    ),
}


def write_report(run: Run, figures: FigureFormat = "svg") -> Path:
    effects, causes = run.table("effects"), run.results["causes"]
    adjusted = effects[effects["method"] == "adjusted"].set_index("cause")
    strength = (effects["mean"] / effects["sd"])[effects["method"] == "adjusted"].abs()
    ranked = list(adjusted.index[(-strength.to_numpy()).argsort(kind="stable")])
    drawn = [cause for cause in causes if cause in ranked[:_MOST_DRAWN]]
    sections = [_assumptions(run, effects), _effects(run, effects, drawn)]
    sections += [_settings(run)] if "settings" in run.tables else []
    sections += [_curves(run, [cause for cause in causes if cause in ranked[:_MOST_CURVES]])]
    if run.results["factors"]:
        sections += [_sensitivity(run, adjusted["cause_sd"], drawn), _factors(run)]
    title = "Effects under hidden confounding"
    return write_page(run, title, _finding(run, effects), [*sections, _people(run)], figures)


def _unit(run: Run) -> str:
    family, outcome = run.results["family"], run.results["outcome"]
    return {"beta": "Logit of the mean score", "binary": "Log odds"}.get(family, outcome[:28])


def _finding(run: Run, effects: pd.DataFrame) -> list[str]:
    results = run.results
    clear = effects[(effects["lower"] > 0) | (effects["upper"] < 0)]

    def named(method: str) -> str:
        own = clear[clear["method"] == method]
        names = [f"{row.cause} ({'+' if row.mean > 0 else '−'})" for row in own.itertuples()]
        return listed(names, 8) if names else "none"

    causes = counted(len(results["causes"]), "cause")
    kind = f"a score from 0 to {results['max']:g}" if results["max"] else results["family"]
    finding = [
        *failure_notice(run),
        f"If nothing hidden confounds them, these of the {causes} raise (+) or lower (−) "
        f"{results['outcome']} ({kind}), by their 95% intervals: {named('adjusted')}.",
    ]
    if results["factors"]:
        doubted = any(c.name == "Sparsity" and c.status == "warn" for c in run.checks)
        finding += [
            f"Averaged over the ways in which {counted(results['factors'], 'hidden factor')} could "
            f"confound them, they are: {named('substitute')}. " + _worst_case(run, clear),
            f"If, besides, most causes have no effect, they are: {named('sparse')}."
            + " These data speak against that assumption." * doubted,
            "The data cannot say which assumption holds, and no method here guards against a "
            "confounder of one cause alone.",
        ]
        if results["check"]["both"] <= PASS:
            finding.append(
                "The factor model fails its check, so a confounder may have been missed."
            )
    return [*finding, *warning_notice(run)]


def _worst_case(run: Run, clear: pd.DataFrame) -> str:
    standing = clear["cause"][clear["method"] == "substitute"]
    values = run.table("robustness").set_index("cause")["robustness_value"][standing]
    if not (fragile := [f"{cause} at {value:.0%}" for cause, value in values[values < 1].items()]):
        return ""
    return (
        "At worst, factors that explain this share of the outcome's residual variance could still "
        f"account for {listed(fragile, 8)}."
    )


def _assumptions(run: Run, effects: pd.DataFrame) -> Section:
    results = run.results
    figure = partial(
        draw.graph,
        results["outcome"],
        len(results["causes"]),
        results["covariates"],
        results["factors"],
    )
    caption = "The causal graph that is assumed. The blue arrow is what is estimated."
    rows = [[method, *_ASSUMPTIONS[method]] for method in effects["method"].unique()]
    return Section(
        "What is assumed",
        "Every method assumes that no cause affects another or is affected by the outcome, and "
        "that effects are linear on the link scale. The factors are estimated from the causes, so "
        "adjusting for them adds no information: a further assumption must decide the answer.",
        [
            Plot("graph", caption, "run.json", figure),
            Grid(["Method", "What it does", "What it assumes"], rows, 3),
        ],
    )


def _effects(run: Run, effects: pd.DataFrame, drawn: list[str]) -> Section:
    causes, methods = run.results["causes"], list(effects["method"].unique())
    cells = {
        (row.method, row.cause): with_interval(row.mean, row.lower, row.upper)
        if row.lower or row.upper
        else "near 0 (0 to 0)"
        for row in effects.itertuples()
    }
    main = [m for m in methods if m in ("adjusted", "substitute", "sparse")]
    others = [method for method in methods if method not in main]
    grids = [
        Grid(["Cause", *own], [[c, *(cells[m, c] for m in own)] for c in causes], folded=label)
        for own, label in (
            (main, "Effects for one unit of each cause"),
            (others, "The same for the other methods"),
        )
    ]
    caption = "Posterior means with 95% intervals."
    if len(drawn) < len(causes):
        caption += f" These are the {len(drawn)} causes with the clearest adjusted effects."
    return Section(
        "Effects",
        "Each effect holds the other causes fixed. Where sparse is at zero and adjusted is not, "
        "the hidden factors can account for the association. The figure is for one SD of each "
        "cause, and the tables are for one unit.",
        [
            Plot(
                "effects", caption, "effects.csv", partial(draw.forest, effects, drawn, _unit(run))
            ),
            *grids,
        ],
    )


def _mean_label(run: Run) -> str:
    kind = "Probability of" if run.results["family"] == "binary" else "Mean"
    return f"{kind} {run.results['outcome'][:40]}"


def _settings(run: Run) -> Section:
    parts: list[str | Grid] = []
    for number, (setting, own) in enumerate(run.table("settings").groupby("setting", sort=False)):
        first = own.iloc[0]
        share = shown_share(first["implausible"], run.results["people"]).replace(".0%", "%")
        parts.append(
            f"{setting}. "
            + "This is outside the range of the data. " * int(first["outside_range"])
            + f"Given their other values, it is implausible for {share} of people."
        )
        header = [
            "Method",
            _mean_label(run),
            "Change from as observed",
            "Change from the first setting",
        ]
        keys = [["mean", "lower", "upper"]] + [
            [n, f"{n}_lower", f"{n}_upper"] for n in ("effect", "against_first")
        ]
        shown = 2 + bool(number)
        rows = [
            [row["method"], *(with_interval(*row[k]) for k in keys[:shown])]
            for _, row in own.iterrows()
        ]
        parts.append(Grid(header[: shown + 1], rows))
    return Section(
        "Setting the causes",
        "The mean outcome if everyone had these values and all else stayed as it is, with 95% "
        "intervals. The numbers are in settings.csv.",
        parts,
    )


def _curves(run: Run, causes: list[str]) -> Section:
    caption = "With 95% bands, over the central 95% of each cause."
    if len(causes) < len(run.results["causes"]):
        caption += f" These are the {len(causes)} with the clearest adjusted effects."
    figure = partial(draw.curves, run.table("curves"), causes, _mean_label(run))
    return Section(
        "Dose and response",
        "The mean outcome if one cause were set to each value for everyone. The shape comes from "
        "the link, not from the data. A cross marks a value that is implausible for most people, "
        "given their other causes.",
        [Plot("curves", caption, "curves.csv", figure)],
    )


def _sensitivity(run: Run, sds: pd.Series, causes: list[str]) -> Section:
    values = run.table("robustness").sort_values("robustness_value", ascending=False, kind="stable")
    rows = [
        [cause, *("never" if value >= 1 else f"{value:.1%}" for value in pair)]
        for cause, *pair in values.itertuples(index=False)
    ]
    order = [cause for cause in values["cause"] if cause in causes]
    figure = partial(draw.sensitivity, run.table("sensitivity"), sds, order, _unit(run))
    caption = (
        "The range of each effect under the worst confounding of each size, without sampling error."
    )
    header = ["Cause", "R² that could explain the effect", "R² that takes its interval to zero"]
    link = "" if run.results["family"] == "continuous" else " On the logit scale it is approximate."
    return Section(
        "Sensitivity",
        "R² is the share of the outcome's residual variance that is due to the hidden factors. An "
        "effect's robustness value is the R² at which its range reaches zero." + link,
        [
            Plot("sensitivity", caption, "sensitivity.csv", figure),
            Grid(header, rows, folded="Robustness values"),
        ],
    )


def _factors(run: Run) -> Section:
    held_out = run.table("factors") if "factors" in run.tables else None
    loadings = partial(draw.loadings, run.table("loadings"), run.results["causes"])
    check = partial(draw.check, run.table("check"), held_out, run.results["factors"])
    return Section(
        "The factor model",
        "Any rotation of the factors fits equally well, so read the loadings together. The check "
        "fits the model again without some of the people, and compares them with replicates from "
        "its posterior. A line to the right of the replicates is a failure.",
        [
            Plot(
                "loadings", "Each cause's loadings, given the covariates.", "loadings.csv", loadings
            ),
            Plot(
                "check",
                "The posterior predictive check.",
                "check.csv" + ", factors.csv" * (held_out is not None),
                check,
            ),
        ],
    )


def _people(run: Run) -> Section:
    results, reasons = run.results, run.table("left_out")["reason"].value_counts()
    counts = shown_counts([results["people"], *reasons])
    labels = ["Fitted", *(f"Left out, with {reason}" for reason in reasons.index)]
    parts: list[str | Grid] = [Grid(["", "People"], list(zip(labels, counts, strict=True)))]
    if results["family"] == "beta":
        floor, ceiling = (shown_counts([results[key]])[0] for key in ("at_floor", "at_ceiling"))
        parts.append(
            f"The outcome is a score from 0 to {results['max']:g}. Scores at 0 ({floor}) and at "
            f"the maximum ({ceiling}) are used, as censored values."
        )
    else:
        parts.append(f"The outcome was taken to be {results['family']}.")
    return Section(
        "Who was included", "A person needs the outcome, every cause and every covariate.", parts
    )
