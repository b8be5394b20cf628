"""Sections about people: who was fitted, what each class is like, and how certain that is."""

import pandas as pd
from matplotlib.figure import Figure

from pyorch.endotypes.report.summaries import class_table, describable, summaries
from pyorch.reporting.engine import reported_modes
from pyorch.reporting.page import Grid, Plot, Section
from pyorch.reporting.privacy import SMALLEST_COUNT, shown_counts, shown_share
from pyorch.reporting.theme import GREY, PALE, colour, legend, marker, panels, short
from pyorch.runs.run import Run

_CELLS = {
    "exact": "Exact",
    "rounded": "Coarsely rounded",
    "censored": "Censored",
    "missing": "Missing",
    "covariate_missing": "Lost to a missing covariate",
}


def people_section(run: Run) -> Section:
    left_out, people = run.table("left_out"), run.results["people"]
    parts: list[str | Plot | Grid] = []
    if left_out.empty:
        parts.append(f"All {people:,} people in the table were included.")
    else:
        counts = shown_counts(left_out["people"].tolist())
        reasons = [f"Left out: {reason}" for reason in left_out["reason"]]
        rows = [("Included", f"{people:,}"), *zip(reasons, counts, strict=True)]
        parts += [Grid(["", "People"], rows), _comparison(run, int(left_out["people"].sum()))]
    if without := run.results["without_outcomes"]:
        parts.append(
            f"Of those included, {shown_counts([without])[0]} have no usable outcome. They do not "
            "affect the estimates, and their membership comes from the gate alone."
        )
    cells = run.table("cells")
    kinds = [kind for kind in _CELLS if cells[kind].any()]
    parts.append(
        Grid(
            ["Outcome", "Family", *(_CELLS[kind] for kind in kinds)],
            [
                [row["outcome"], row["family"], *shown_counts(row[kinds].tolist())]
                for _, row in cells.iterrows()
            ],
            labels=2,
        )
    )
    return Section(
        "Who was included",
        "A person is left out only by the study's inclusion rule, or for lack of a gate covariate. "
        "If those left out differ by more than about 0.2 SD, the classes' shares may not carry "
        "over to them. Missing outcomes are assumed to be missing at random.",
        parts,
    )


def _comparison(run: Run, left_out: int) -> str | Grid:
    if left_out < SMALLEST_COUNT:
        return "Too few people were left out to describe them."
    rows = []
    for name, own in describable(run.table("left_out_profile")).groupby("variable", sort=False):
        kind, values = summaries(own)
        hidden = any(value == "–" or value.startswith(("under", "over")) for value in values)
        difference = f"{own['z'].iloc[1] - own['z'].iloc[0]:+z.2f}".replace("-", "−")
        rows.append([name, kind, *values, "–" if hidden else difference])
    return Grid(
        ["Variable", "Statistic", "Included", "Left out", "Difference in means, SDs"], rows, 2
    )


def _profile_grid(run: Run, folder: str = "") -> Grid:
    profiles, shares = (
        describable(class_table(run, "profiles", folder)),
        class_table(run, "shares", folder),
    )
    rows = []
    if run.results["classes"] > 1:
        intervals = [f"{s.share:.1%} ({s.lower:.1%} to {s.upper:.1%})" for s in shares.itertuples()]
        rows.append(["People", "share (95% interval)", *intervals])
    for name, own in profiles.groupby("variable", sort=False):
        kind, values = summaries(own)
        rows.append([name, kind, *values])
    return Grid(["Variable", "Statistic", *(f"Class {k}" for k in shares["class"])], rows, 2)


def other_modes_section(run: Run) -> Section:
    parts: list[str | Plot | Grid] = []
    for number, weight, folder in reported_modes(run)[1:]:
        parts += [
            f"Mode {number} holds {weight:.1%} of the posterior. Its estimates, memberships and "
            f"draws are in {folder}.",
            _profile_grid(run, folder),
        ]
    return Section(
        "Other modes",
        "These are other ways to divide the same people, which the data do not rule out. Their "
        "classes mean different things, so nothing is averaged over modes. The rest of this report "
        "describes mode 1.",
        parts,
    )


def profile_section(run: Run) -> Section:
    profiles, shares = describable(class_table(run, "profiles")), class_table(run, "shares")
    parts: list[str | Plot | Grid] = []
    if run.results["classes"] > 1:
        caption = (
            "Each class's mean against the cohort's. Lognormal outcomes are logged, and a censored "
            "value counts as its limit."
        )
        parts.append(Plot("profiles", caption, "profiles.csv", lambda: _profiles(profiles)))
    parts.append(_profile_grid(run))
    if len(shares) < run.results["classes"]:
        parts.append(f"A class of fewer than {SMALLEST_COUNT} people is not described here.")
    return Section(
        "Class profiles",
        "Each person counts toward a class by their probability of being in it. Shares describe "
        "this sample, not a population that it was drawn from. The classes were formed from these "
        "same variables, so a difference here is a description and not a test.",
        parts,
    )


def _profiles(profiles: pd.DataFrame) -> Figure:
    names = profiles["variable"].unique().tolist()
    figure, (axes,) = panels(1, 0.75 + 0.26 * len(names), most_across=1)
    axes.hlines(range(len(names)), 0, 1, PALE, linewidth=0.6, transform=axes.get_yaxis_transform())
    axes.axvline(0, color=GREY, linewidth=0.8)
    holders = profiles["people"] * profiles["mean"].where(profiles["binary"], 1)
    for k, own in profiles[holders >= SMALLEST_COUNT].groupby("class"):
        rows = own["variable"].map(names.index)
        axes.plot(own["z"], rows, marker(k), color=colour(k), ms=6.5, label=f"Class {k}")
    axes.set_yticks(range(len(names)), map(short, names))
    axes.set(xlabel="Difference from the cohort's mean, in SDs", ylim=(len(names) - 0.5, -0.5))
    legend(figure)
    return figure


def certainty_section(run: Run) -> Section:
    shares, people = run.table("shares"), run.results["people"]
    certainty = run.table("certainty")
    # The bars add up to these counts, so a hidden bar has them rounded too.
    counts = shown_counts([*shares["assigned"], *certainty["people"]])[: len(shares)]
    rows = [
        [f"Class {row['class']:.0f}", count, "–" if few else f"{row['mean_probability']:.2f}"]
        for (_, row), count, few in zip(
            shares.iterrows(), counts, shares["assigned"] < SMALLEST_COUNT, strict=True
        )
    ]
    sure = certainty["people"][certainty["from"] > 0.89].sum() / people
    return Section(
        "Certainty of membership",
        "Well separated classes put most people at the right. Where many are uncertain, use the "
        "probabilities in membership.csv in further analyses, not the likeliest class.",
        [
            f"For {shown_share(sure, people)} of people, one class is at least 90% probable. "
            f"Relative entropy is {run.results['relative_entropy']:.2f}, where 1 is complete "
            "certainty and 0 is none.",
            Plot(
                "certainty",
                "People by their likeliest class and its probability. Bars of fewer than "
                f"{SMALLEST_COUNT} people are not drawn.",
                "certainty.csv",
                lambda: _certainty(certainty, run.results["classes"]),
            ),
            Grid(["Likeliest class", "People", "Their mean probability"], rows),
        ],
    )


def _certainty(certainty: pd.DataFrame, classes: int) -> Figure:
    figure, (axes,) = panels(1, most_across=1)
    width = 0.09 / classes
    for k, own in certainty[certainty["people"] >= SMALLEST_COUNT].groupby("class"):
        left = own["from"] + 0.005 + (k - 1) * width
        axes.bar(left, own["people"], width, align="edge", color=colour(k), label=f"Class {k}")
    axes.set_xticks([*certainty["from"].unique(), 1])
    axes.set(xlabel="Probability of the likeliest class", ylabel="People")
    legend(figure)
    return figure
