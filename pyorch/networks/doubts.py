"""The checks of a run of `network`."""

import numpy as np
import pandas as pd

from pyorch.errors import counted, listed
from pyorch.networks.cohort import MOST_LOST, Variables
from pyorch.networks.independence import MOST_TESTS
from pyorch.networks.learning import Learned
from pyorch.networks.model import Network
from pyorch.networks.spec import Spec
from pyorch.reporting.privacy import shown_counts
from pyorch.runs.run import Check, doubt

_MOST_SKEW, _BETTER = 3, 5


def checks(
    variables: Variables, spec: Spec, fit: Learned, stable: Network, tables: dict[str, pd.DataFrame]
) -> list[Check]:
    pairs = [f"{row['from']} / {row['to']}" for _, row in tables["duplicates"].iterrows()]
    hint = f"These may each measure one hidden thing: {listed(pairs, 4)}."
    found = [
        _columns(variables),
        _missing(variables),
        _kinds(variables),
        _search(spec, fit, tables["methods"].set_index("method")["bic"]),
        _stability(spec, fit, stable),
        doubt("Near-duplicates", bool(pairs), hint if pairs else "None was found."),
    ]
    return [check for check in found if check]


def _columns(variables: Variables) -> Check:
    discrete = int((variables.levels > 0).sum())
    message = f"{len(variables.names) - discrete} continuous and {discrete} discrete."
    if variables.left_out:
        flaws = [f"{name} ({flaw})" for name, flaw in variables.left_out.items()]
        message += f" Left out: {listed(flaws)}."
    return doubt("Columns", bool(variables.left_out), message)


def _missing(variables: Variables) -> Check:
    people, empty = variables.values.shape[1], np.isnan(variables.values)
    used, lost = shown_counts([people, variables.rows - people])
    if empty.any():
        share = f"{empty.mean():.0%} of" if empty.mean() >= 0.01 else "Under 1% of"
        message = (
            f"{share} the cells were imputed from the network, afresh in each resample. That "
            "assumes that a cell's being empty does not depend on its own value."
        )
        return doubt("Missing cells", True, message)
    if people == variables.rows:
        return doubt("Missing cells", False, "There are none.")
    message = f"Only complete rows were used: {used}. Left out: {lost}."
    return doubt("Missing cells", people < (1 - MOST_LOST) * variables.rows, message)


def _kinds(variables: Variables) -> Check | None:
    names, discrete = np.array(variables.names), variables.levels > 0
    doubts = []
    if discrete.any() and not discrete.all():
        doubts.append(
            "A discrete variable can have no continuous parent, so arcs from "
            f"{listed(names[discrete].tolist())} to continuous ones point that way by assumption. "
            "If a two-valued one may be an effect, list it in --continuous."
        )
    if not discrete.all():
        values = variables.values[~discrete]
        z = (values - np.nanmean(values, 1, keepdims=True)) / np.nanstd(values, 1, keepdims=True)
        skewed = np.abs(np.nanmean(z**3, axis=1)) > _MOST_SKEW
        if skewed.any():
            extreme = listed(names[~discrete][skewed].tolist())
            doubts.append(
                f"A few extreme values can decide the edges of {extreme}. "
                "Transform them, or correct any mistakes."
            )
    return doubt("Kinds", True, " ".join(doubts)) if doubts else None


def _search(spec: Spec, fit: Learned, bic: pd.Series) -> Check:
    if fit.stopped_at is not None:
        message = (
            f"Conditioning on {counted(fit.stopped_at, 'variable')} would take over {MOST_TESTS:,} "
            "tests, so the tests stopped there, and some edges may be indirect. Lower --alpha."
        )
        return doubt("Search", True, message)
    if (behind := bic.max() - bic[spec.method]) > _BETTER:
        remedy = "Use more --restarts." if spec.method == "order" else ""
        message = f"--method {bic.idxmax()} finds a BIC that is higher by {behind:,.1f}. {remedy}"
        return doubt("Search", True, message.strip())
    return doubt("Search", False, "No other method finds a clearly higher BIC.")


def _stability(spec: Spec, fit: Learned, stable: Network) -> Check:
    if not spec.bootstrap:
        return doubt("Stability", True, "There was no bootstrap, so any edge may be chance.")
    linked, kept = (graph | graph.T for graph in (fit.graph, stable.graph))
    fitted, both = linked.sum() // 2, (linked & kept).sum() // 2
    message = f"Of {counted(fitted, 'edge')} in the fit to everyone, {both:,} are stable."
    if spec.bootstrap < 100:
        return doubt("Stability", True, f"{message} Under 100 resamples give rough strengths.")
    few = bool(both < fitted / 2)
    return doubt(
        "Stability", few, message + " So a missing edge is weak evidence of no link." * few
    )
