"""How a group's summary of one variable is put into words, without giving a person away."""

import pandas as pd

from pyorch.reporting.numbers import number, to_match
from pyorch.reporting.privacy import SMALLEST_COUNT, shown_share
from pyorch.runs.run import Run

_HEAVILY_CENSORED = 0.05  # above this share, a mean that counts limits as values would mislead


def shown_classes(run: Run, folder: str = "") -> list[int]:
    """The classes that are large enough to be described. `folder` names a lesser mode's."""
    shares = run.table(f"{folder}shares")["share"] if folder else run.results["shares"]
    return [k for k, s in enumerate(shares, 1) if s * run.results["people"] >= SMALLEST_COUNT]


def class_table(run: Run, name: str, folder: str = "") -> pd.DataFrame:
    table = run.table(folder + name)
    return table[table["class"].isin(shown_classes(run, folder))]


def describable(profile: pd.DataFrame) -> pd.DataFrame:
    """Without the categories that hardly anyone has, whose very name could identify them."""
    holders = (profile["mean"] * profile["people"]).groupby(profile["variable"]).transform("sum")
    return profile[~profile["binary"].astype(bool) | (holders >= SMALLEST_COUNT)]


def summaries(rows: pd.DataFrame, spread: bool = True) -> tuple[str, list[str]]:
    """The statistic that suits one variable, and its value in each row."""
    censored = (rows["below_limit"] + rows["above_limit"] > _HEAVILY_CENSORED).any()
    kind = "share" if rows["binary"].all() else "median" if censored else "mean"
    shared = "mean"
    for column, end in (("below_limit", "lower"), ("above_limit", "upper")):
        if (rows[column] >= 0.5).all():  # every median would be the limit
            kind, shared = f"share at the {end} limit", column

    def quantile(row: pd.Series, column: str, level: float) -> str:
        bound = (
            "≤" if row["below_limit"] >= level else "≥" if row["above_limit"] > 1 - level else ""
        )
        # A quantile is some person's value, unless it is a limit.
        return bound + (f"{row[column]:g}" if bound else number(float(f"{row[column]:.2g}"), 2))

    def text(row: pd.Series) -> str:
        # The quartiles of a handful of people are their own values.
        if row["people"] < SMALLEST_COUNT * (4 if kind == "median" else 1):
            return "–"
        if kind.startswith("share"):
            return shown_share(row[shared], row["people"])
        if kind == "mean":
            mean, sd = (to_match(row[column], rows["sd"].median()) for column in ("mean", "sd"))
            return f"{mean} ({sd})" if spread else mean
        quartiles = f" ({quantile(row, 'q25', 0.25)} to {quantile(row, 'q75', 0.75)})"
        return quantile(row, "median", 0.5) + (quartiles if spread else "")

    names = {"mean": "mean (SD)", "median": "median (quartiles)"}
    return names.get(kind, kind) if spread else kind, [text(row) for _, row in rows.iterrows()]
