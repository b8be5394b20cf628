"""The report of `pyorch compare`."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pyorch.errors import counted
from pyorch.options import FigureFormat
from pyorch.reporting import theme
from pyorch.reporting.engine import draw_matrix
from pyorch.reporting.numbers import fixed, with_error, with_interval
from pyorch.reporting.page import Grid, Plot, Section, failure_notice, write_page
from pyorch.reporting.privacy import shown_counts, shown_share
from pyorch.runs.run import Run

_MOST_CROSSED = 6
_MOST_ESTIMATES = 400


def write_report(run: Run, figures: FigureFormat = "svg") -> Path:
    sections = [
        _runs(run),
        *([_starts(run)] if "heat_map" in run.tables else []),
        *([_memberships(run)] if len(run.table("memberships")) else []),
        _estimates(run),
    ]
    return write_page(run, "Comparison", [*failure_notice(run), *_finding(run)], sections, figures)


def _finding(run: Run) -> list[str]:
    table, paragraphs = run.table("runs"), []
    for _, alike in table.dropna(subset="evidence_diff").groupby("observations"):
        best, second = alike.nlargest(2, "evidence_diff").itertuples()
        text = (
            f"{best.run} has the highest evidence, {-second.evidence_diff:,.1f} log units ahead of "
            f"{second.run} (standard error {second.evidence_diff_se:.1f})."
        )
        if not (best.reliable and second.reliable):
            text += " One of those estimates is not reliable."
        if alike["elpd_diff"].notna().all():
            best, second = alike.nlargest(2, "elpd_diff").itertuples()
            text += (
                f" {best.run} predicts left-out people best, {-second.elpd_diff:,.1f} log units "
                f"ahead of {second.run} (standard error {second.elpd_diff_se:,.1f})."
            )
        paragraphs.append(text)
    if not paragraphs:
        paragraphs.append(
            "These runs cannot be ranked: they are not known to explain the same observations."
        )
    pairs, mixed = run.table("memberships"), table["run"][table["classes"] > 1]
    if len(pairs := pairs[pairs["run"].isin(mixed) & pairs["other"].isin(mixed)]):
        least = pairs.loc[pairs["same_class"].idxmin()]
        paragraphs.append(
            f"{least['run']} and {least['other']}{', the least alike,' * (len(pairs) > 1)} put "
            f"{shown_share(least['same_class'], least['people'])} of people in matching classes."
        )
    return paragraphs


def _runs(run: Run) -> Section:
    table = run.table("runs")
    rows = [
        [
            row.run + ("" if row.passed else " (failed a check)"),
            row.model,
            fixed(row.people, 0),
            fixed(row.classes, 0),
            fixed(row.observations, 0),
            with_error(row.evidence_diff, row.evidence_diff_se),
            with_error(row.elpd_diff, row.elpd_diff_se),
        ]
        for row in table.itertuples()
    ]
    header = [
        "Run",
        "Model",
        "People",
        "Classes",
        "Set",
        "Log evidence, from the best",
        "LOO, from the best",
    ]
    return Section(
        "The runs",
        "Runs in one set explain the same outcomes of the same people, and only they can be "
        "ranked. A lead of 3 in log evidence is a Bayes factor of 20, but it depends on the "
        "priors. A lead in LOO counts if it is over twice its standard error, which is in "
        "brackets.",
        [Grid(header, rows, 2)],
    )


def _starts(run: Run) -> Section:
    starts = run.table("starts")
    parts: list[str | Plot | Grid] = [
        Plot(
            "starts",
            "Correlations between the posterior means of all starts, by run and then by mode. Grey "
            "marks runs whose parameters do not correspond.",
            "heat_map.csv, starts.csv",
            lambda: _heat_map(starts, run.table("heat_map").to_numpy(dtype=float)),
        )
    ]
    if absent := [label for label in run.results["runs"] if label not in set(starts["run"])]:
        parts.append(
            f"{', '.join(absent)} did not store its starts' means. Fit it again to add it."
        )
    return Section(
        "Starts and modes",
        "Each pair of runs is compared on the parameters that they share, once their classes are "
        "matched by membership. A dark block off the diagonal is a mode that both runs found.",
        parts,
    )


def _heat_map(starts: pd.DataFrame, values: np.ndarray) -> Figure:
    def edges(*keys: str) -> np.ndarray:
        return np.r_[np.flatnonzero(~starts.duplicated(list(keys))), len(starts)]

    figure = Figure(figsize=(0.8 * theme.WIDTH, 5.4), layout="constrained")
    axes, between = figure.subplots(), edges("run")
    image = draw_matrix(axes, values, edges("run", "mode"), "Blues")
    axes.hlines(between[1:-1], 0, len(starts), theme.INK, linewidth=1.2)
    axes.vlines(between[1:-1], 0, len(starts), theme.INK, linewidth=1.2)
    centres = (between[1:] + between[:-1]) / 2
    names = [theme.short(name) for name in starts["run"].unique()]
    axes.set_xticks(
        centres, names, rotation=30 * (len(names) > 3), ha="right" if len(names) > 3 else "center"
    )
    axes.set_yticks(centres, names)
    figure.colorbar(image, ax=axes, shrink=0.6, label="Correlation of posterior means")
    return figure


def _memberships(run: Run) -> Section:
    pairs = run.table("memberships")
    rows = [
        [
            p.run,
            p.other,
            f"{p.people:,}",
            shown_share(p.same_class, p.people),
            fixed(p.adjusted_rand, 2),
        ]
        for p in pairs.itertuples()
    ]
    header = ["Run", "Against", "People in both", "In matching classes", "Adjusted Rand index"]
    parts: list[str | Plot | Grid] = [Grid(header, rows, 2)]
    for (first, second), own in list(run.table("crossed").groupby(["run", "other"], sort=False))[
        :_MOST_CROSSED
    ]:
        cells = np.reshape(shown_counts(own["people"].tolist()), (own["class"].max(), -1))
        header = ["", *(f"{second}, class {k}" for k in own["other_class"].unique())]
        crossed = [[f"{first}, class {k}", *row] for k, row in enumerate(cells.tolist(), 1)]
        parts.append(Grid(header, crossed, folded=f"People by class in {first} and {second}"))
    return Section(
        "Agreement of memberships",
        "Each person is put in their likeliest class. The adjusted Rand index is 1 for the same "
        "division and 0 for chance, whatever the labels and the numbers of classes.",
        parts,
    )


def _estimates(run: Run) -> Section:
    table, labels = run.table("estimates").query("not withheld"), run.results["runs"]
    rows = []
    keys = [table["part"], table["outcome"], table["term"], table["class"].fillna(0)]
    for (part, outcome, term, k), own in list(table.groupby(keys, sort=False))[:_MOST_ESTIMATES]:
        shown = {r.run: with_interval(r.mean, r.lower, r.upper) for r in own.itertuples()}
        rows.append(
            [
                outcome or part,
                term,
                f"{k:.0f}" if k else "",
                *(shown.get(label, "–") for label in labels),
            ]
        )
    return Section(
        "Estimates",
        "Posterior means with 95% intervals. Classes keep each run's own numbers, so see above "
        "whether they match. An outcome's coefficients are on its family's scale in that run.",
        [Grid(["Of", "Term", "Class", *labels], rows, 3, counted(len(rows), "estimate"))],
    )
