"""Sections on what supports the classes: their number, their relevance and their stability."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pyorch.endotypes.report.summaries import class_table, shown_classes
from pyorch.reporting import theme
from pyorch.reporting.numbers import fixed, with_error, with_interval
from pyorch.reporting.page import Grid, Plot, Section
from pyorch.reporting.privacy import SMALLEST_COUNT, is_small
from pyorch.runs.run import Run


def count_section(run: Run) -> Section:
    table = run.table("classes")
    rows = [
        [
            str(row.classes) + " (chosen)" * (row.chosen and len(table) > 1),
            with_error(row.log_evidence, row.log_evidence_se, 2) + " ‡" * (not row.reliable),
            with_error(row.elpd_loo, row.elpd_loo_se),
            with_error(row.over_rival, row.over_rival_se),
            (
                f"fewer than {SMALLEST_COUNT}"
                if row.smallest_class < SMALLEST_COUNT
                else fixed(row.smallest_class, 0)
            )
            + " (empty)" * row.empty_class,
        ]
        for row in table.itertuples()
    ]
    header = [
        "Classes",
        "Log evidence",
        "LOO",
        "LOO, over the rival",
        "People in the smallest class",
    ]
    parts: list[str | Plot | Grid] = [Grid(header, rows)]
    if len(table) > 1:
        caption = (
            "Left: log evidence. Right: LOO against the one-population rival, which is the dashed "
            "line. Bars are two standard errors, and an open point has an empty class."
        )
        parts.insert(0, Plot("classes", caption, "classes.csv", lambda: _counts(table)))
    if not table["reliable"].all():
        parts.append("‡ Rough, from chains that did not mix. That is usual with a class to spare.")
    terms = run.table("rival")[["outcome", "errors", "centre", "spread"]]
    if not run.results["rare_terms"]:  # it would name the rare categories
        header = ["Outcome", "Errors", "Centre depends on", "Spread depends on"]
        parts.append(Grid(header, terms.to_numpy().tolist(), 4, "The rival's regressions"))
    return Section(
        "How many classes?",
        "The evidence picks among numbers of classes. It will pick several for one population that "
        "the model fits badly, so the classes must also beat a rival that has none: one population "
        "with correlated, skewed, heavy-tailed outcomes and curved effects. LOO scores how well "
        "each person is predicted from all the others. Higher is better, and standard errors are "
        "in brackets.",
        parts,
    )


def _counts(table: pd.DataFrame) -> Figure:
    figure, (left, right) = theme.panels(2)
    behind = table["log_evidence"] - table["log_evidence"].max()
    right.axhline(0, color=theme.GREY, linestyle="--", linewidth=1)
    for axes, values, errors in (
        (left, behind, table["log_evidence_se"]),
        (right, table["over_rival"], table["over_rival_se"]),
    ):
        axes.errorbar(table["classes"], values, 2 * errors, color=theme.colour(1), linewidth=1)
        faces = np.where(table["empty_class"], "white", theme.colour(1))
        axes.scatter(table["classes"], values, 30, faces, edgecolors=theme.colour(1), zorder=3)
        axes.set(xlabel="Classes", xticks=table["classes"])
        axes.margins(0.1, 0.15)
    for count, value in zip(table["classes"], behind, strict=True):
        offset = (0, 7 if value > behind.min() / 2 else -13)  # away from the line
        left.annotate(fixed(value), (count, value), offset, textcoords="offset points", ha="center")
    left.set(title="Log evidence", ylabel="Log units from the best")
    right.set(title="LOO", ylabel="Log units over the rival")
    return figure


def validation_section(run: Run) -> Section:
    table, gains = class_table(run, "validation"), run.table("validation_gain")
    binary = table["contrast"] == "odds ratio"
    rarer = np.minimum(table["mean"], 1 - table["mean"]).where(binary, 1) * table["people"]
    # A class's share with a rare event is a count of people, and its odds ratio gives that back.
    table["few"] = (table["people"] < SMALLEST_COUNT) | (binary & rarer.round().map(is_small))
    hidden = table.groupby("column")["few"].transform("any")
    shown, last = table[~table["few"]], run.results["classes"]
    rows = []
    for row, withheld in zip(table.to_dict("records"), hidden, strict=True):
        ends = [row[end] for end in ("mean", "lower", "upper")]
        mean = (
            "{:.1%} ({:.1%} to {:.1%})".format(*ends)
            if row["contrast"] == "odds ratio"
            else with_interval(*ends)
        )
        effect = with_interval(row["effect"], row["effect_lower"], row["effect_upper"])
        effect = "" if row["class"] == last else "–" if withheld else f"{row['contrast']} {effect}"
        adjusted = "" if row["adjusted_for"] == "1" or row["class"] == last else row["adjusted_for"]
        rows.append(
            [row["column"], f"Class {row['class']}", adjusted, "–" if row["few"] else mean, effect]
        )
    header = ["Column", "Class", "Contrast adjusted for", "Mean or share", f"Against class {last}"]
    caption = "Each class's mean or share, unadjusted, with its 95% interval."
    parts: list[str | Plot | Grid] = [Grid(header, rows, 3)]
    if len(shown):
        parts.insert(0, Plot("validation", caption, "validation.csv", lambda: _validation(shown)))
    if hidden.any():
        parts.append(
            f"A dash stands for fewer than {SMALLEST_COUNT} people. validation.csv has it."
        )
    rows = [
        [
            row.column,
            f"{fixed(row.r2_gate, 3)} to {fixed(row.r2_classes, 3)}",
            f"{fixed(row.gain, 3)} ({fixed(row.lower, 3)} to {fixed(row.upper, 3)})",
            "" if np.isnan(row.auc_gate) else f"{row.auc_gate:.3f} to {row.auc_classes:.3f}",
        ]
        for row in gains.itertuples()
    ]
    parts += [
        "The gate's covariates are known before any outcome is measured. This is what the classes "
        "add to them and to any adjusters, by tenfold cross-validation.",
        Grid(["Column", "R², without and with", "Gain in R²", "AUC, without and with"], rows),
    ]
    return Section(
        "Do the classes matter?",
        "The model never saw these columns. The estimates are for people's true classes, so they "
        "are not shrunk by uncertain membership, and their intervals carry that uncertainty. They "
        "are associations. If a column depends directly on an outcome, as treatment may, they "
        "overstate the difference between classes.",
        parts,
    )


def _validation(table: pd.DataFrame) -> Figure:
    columns = table.groupby("column", sort=False)
    figure, all_axes = theme.panels(len(columns), 0.8 + 0.3 * table["class"].nunique())
    for axes, (name, own) in zip(all_axes, columns, strict=True):
        binary = own["contrast"].iloc[0] == "odds ratio"
        for row in own.to_dict("records"):
            k, unit = row["class"], 100 if binary else 1
            axes.hlines(k, unit * row["lower"], unit * row["upper"], theme.colour(k))
            axes.plot(unit * row["mean"], k, theme.marker(k), color=theme.colour(k))
        axes.set_yticks(own["class"], [f"Class {k}" for k in own["class"]])
        axes.set(title=theme.short(name), xlabel="Per cent" if binary else "Mean")
        axes.set_ylim(table["class"].max() + 0.5, table["class"].min() - 0.5)
    return figure


def stability_section(run: Run) -> Section:
    refits, classes = run.table("stability"), shown_classes(run)
    resampled = refits["change"] == "people"
    label = f"{resampled.sum()} resamples of the people"
    refits["label"] = refits["label"].mask(resampled, label)
    rows = [
        [
            str(name),
            *(
                fixed(own[c].mean(), 2)
                for c in ("adjusted_rand", *(f"jaccard_{k}" for k in classes))
            ),
        ]
        for name, own in refits.groupby("label", sort=False)
    ]
    caption = "Each class's overlap with its match in each refit. The dashed line is at 0.75."
    return Section(
        "Stability",
        "The model was fitted again after each change, and the same people were put in their "
        "likeliest class. A class's overlap is the people in both it and its match, over the "
        "people in either: above 0.75 it is stable, and below 0.5 it has dissolved. A class that "
        "dissolves without one outcome is defined by that outcome.",
        [
            Plot("stability", caption, "stability.csv", lambda: _overlaps(refits, classes)),
            Grid(["Refit", "Adjusted Rand index", *(f"Overlap, class {k}" for k in classes)], rows),
        ],
    )


def _overlaps(refits: pd.DataFrame, classes: list[int]) -> Figure:
    labels = refits["label"].unique().tolist()
    figure, (axes,) = theme.panels(
        1, 0.7 + len(labels) * (0.14 + 0.08 * len(classes)), most_across=1
    )
    axes.axvline(0.75, color=theme.GREY, linestyle="--", linewidth=0.8)
    for position, k in enumerate(classes):
        rows = refits["label"].map(labels.index) + 0.6 * ((position + 0.5) / len(classes) - 0.5)
        overlaps, label = refits[f"jaccard_{k}"], f"Class {k}"
        axes.plot(overlaps, rows, theme.marker(k), c=theme.colour(k), alpha=0.7, mew=0, label=label)
    axes.set_yticks(range(len(labels)), map(theme.short, labels))
    axes.set(xlabel="Jaccard overlap", xlim=(-0.02, 1.02), ylim=(len(labels) - 0.5, -0.5))
    theme.legend(figure)
    return figure
