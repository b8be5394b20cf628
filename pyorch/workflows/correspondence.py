"""Which people, classes and parameters of different runs stand for the same thing."""

import json
from itertools import product

import numpy as np
import pandas as pd

from pyorch.endotypes import disclosure
from pyorch.endotypes.labels import matching
from pyorch.reporting.privacy import SMALLEST_COUNT
from pyorch.runs.run import Run
from pyorch.stan.summary import correlations

_FEWEST_PARAMETERS = 3  # with fewer, a correlation says nothing
_ESTIMATES = ["run", "part", "class", "outcome", "term", "mean", "sd", "lower", "upper", "withheld"]


def shared_memberships(first: Run, second: Run) -> tuple[np.ndarray, np.ndarray] | None:
    """Each run's memberships for the people in both, if enough are known to be."""
    if first.analysis != "endotypes" or second.analysis != "endotypes":
        return None
    named = [bool(run.manifest["spec"]["id"]) for run in (first, second)]
    tables = {run.manifest["inputs"][0]["sha256"] for run in (first, second)}
    if not all(named) and (any(named) or len(tables) > 1):  # a row number names nobody elsewhere
        return None
    ours, theirs = (
        t.set_index(t.columns[0]) for t in (first.table("membership"), second.table("membership"))
    )
    people = ours.index.intersection(theirs.index)
    if len(people) < SMALLEST_COUNT:
        return None
    return ours.loc[people].to_numpy(), theirs.loc[people].to_numpy()


def class_order(reference: Run, run: Run) -> np.ndarray:
    """For each of the reference's classes, its match in a run with as many. Both count from 0."""
    shared = shared_memberships(reference, run)
    if shared is None or np.ptp(shared[0], axis=0).max() < 1e-6:  # the anchors' order stands
        return np.arange(run.results.get("classes", 1))
    return matching(shared[1][None], shared[0])[0]


def estimates_table(runs: dict[str, Run]) -> pd.DataFrame:
    """Every run's estimates under its own labels, with those that a report must not show marked."""
    parts = []
    for label, run in runs.items():
        table = run.table("estimates").assign(run=label)
        entries = table.groupby(table["term"].str.partition("[")[0])["term"].transform("size")
        withheld = (entries > 20) & table["part"].str.contains("added|parameters") | (
            table["part"] == "generated quantities"
        )
        if run.analysis == "endotypes":
            sizes = np.array(run.results["shares"]) * run.results["people"]
            withheld |= table["class"].isin(np.flatnonzero(sizes < SMALLEST_COUNT) + 1)
            withheld |= disclosure.withheld(run, table)
            withheld |= (table["part"] == "added") & bool(run.results.get("rare_added"))
        else:
            table = table.assign(outcome="")
        parts.append(table.assign(withheld=withheld).reindex(columns=_ESTIMATES))
    return pd.concat(parts, ignore_index=True).astype({"class": "Int64"})


def starts_tables(runs: dict[str, Run]) -> dict[str, pd.DataFrame]:
    """All the starts in order, and their correlations, which are NaN where none correspond."""
    stored = {label: run for label, run in runs.items() if "start_means" in run.tables}
    means = {label: _means(run) for label, run in stored.items()}
    starts = [
        run.table("starts")
        .set_index("start")
        .loc[means[label].columns]
        .rename_axis("start")
        .reset_index()
        .assign(run=label)
        for label, run in stored.items()
    ]
    if not starts:
        return {}
    table = pd.concat(starts, ignore_index=True)[["run", "start", "mode", "elbo", "elbo_se"]]
    matrix = np.full((len(table), len(table)), np.nan)
    for first, second in product(stored, stored):
        if list(stored).index(first) <= list(stored).index(second):
            block = _correlations(stored[first], stored[second], means[first], means[second])
            rows, columns = (np.flatnonzero(table["run"] == label) for label in (first, second))
            matrix[np.ix_(rows, columns)], matrix[np.ix_(columns, rows)] = (
                block,
                np.transpose(block),
            )
    names = [f"{row.run}: {row.start}" for row in table.itertuples()]
    return {"starts": table, "heat_map": pd.DataFrame(matrix.round(4), columns=names)}


def _keyed(run: Run, table: pd.DataFrame) -> pd.DataFrame:
    """With a `key` that is equal for two runs only if the parameter means the same in both."""
    if run.analysis != "endotypes":
        return table.assign(key=table["term"], **{"class": 1})
    design = json.loads((run.path / "design.json").read_text(encoding="utf-8"))
    families = {o["name"]: o["family"].replace("student_t", "normal") for o in design["outcomes"]}

    def key(part: str, outcome: str, term: str) -> str:
        factors = design["gate" if part == "gate" else "covariates"]["factors"]
        # Other knots or another reference level give a term another meaning.
        learned = [
            s.get("knots") or s.get("levels", [0])[0] for f, s in factors.items() if f"{f}[" in term
        ]
        return json.dumps([part, outcome, families.get(outcome), term, learned])

    table = table[table["part"] != "added"].astype({"class": int})
    return table.assign(key=[key(row.part, row.outcome, row.term) for row in table.itertuples()])


def _means(run: Run) -> pd.DataFrame:
    """A column for each start, and a row for each parameter and class. The last gate is 0."""
    table = _keyed(run, run.table("start_means"))
    wide = table.pivot(index=["key", "class"], columns="start", values="mean")
    whole = pd.MultiIndex.from_product(
        [wide.index.levels[0], range(1, run.results.get("classes", 1) + 1)]
    )
    return wide.reindex(whole, fill_value=0.0)[table["start"].unique()]


def _correlations(
    first: Run, second: Run, ours: pd.DataFrame, theirs: pd.DataFrame
) -> np.ndarray | float:
    """As within a run: differences between classes, in the first run's posterior SDs."""
    classes = first.results.get("classes", 1)
    sd = _keyed(first, first.table("estimates")).groupby("key")["sd"].mean()
    keys = ours.index.levels[0].intersection(theirs.index.levels[0]).intersection(sd.index[sd > 0])
    if classes != second.results.get("classes", 1) or len(keys) * classes < _FEWEST_PARAMETERS:
        return np.nan

    def signatures(means: pd.DataFrame, order: np.ndarray) -> np.ndarray:
        values = means.loc[keys].to_numpy().reshape(len(keys), classes, -1)[:, order]
        if classes > 1:
            values = values - values.mean(axis=1, keepdims=True)
        return (values / sd[keys].to_numpy()[:, None, None]).reshape(len(keys) * classes, -1).T

    return correlations(
        signatures(ours, np.arange(classes)), signatures(theirs, class_order(first, second))
    )
