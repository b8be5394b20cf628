"""Learn how to put an outcome on the model's scale, and what its tied values stand for."""

from dataclasses import replace

import numpy as np
from scipy.special import logit, ndtri

from pyorch.endotypes.outcome import Cells, Measured, Scaling, read_cells
from pyorch.endotypes.study import Outcome
from pyorch.endotypes.ties import Ties, find_ties
from pyorch.errors import InputError
from pyorch.reporting.privacy import SMALLEST_COUNT
from pyorch.tables.column import Column

# A rounded value wider than this many SDs gets the probability of its interval. A narrower one
# is treated as exact, which is faster, and is then kept from a spike by the floor on sigma.
COARSE = 0.15
DEFAULT_DF = 4.0
_HIGHEST_FLOOR = 0.3


def measure(name: str, spec: Outcome, column: Column, usable: np.ndarray) -> Measured:
    """Read an outcome for the people whose covariates make it `usable`, and scale it."""
    cells = read_cells(name, spec, column, usable)
    values, place = cells.values[cells.seen], f'{column.source}, column "{column.name}"'
    if spec.family in ("bernoulli", "poisson"):
        if len(values) - np.unique(values, return_counts=True)[1].max() < SMALLEST_COUNT:
            raise InputError(
                f"{place}: all but fewer than {SMALLEST_COUNT} of the people included have the "
                "same value, so it cannot tell classes apart. Remove it from [outcomes]."
            )
        link = logit if spec.family == "bernoulli" else np.log
        scaling = Scaling(name=name, family=spec.family, centre=float(link(values.mean())), scale=1)
    elif (distinct := len(np.unique(values))) < 3:
        remedy = "Check its limits, or remove it from [outcomes]."
        if distinct == 2 and not cells.side.any():
            remedy = 'If it is yes or no, set family = "bernoulli".'
        raise InputError(
            f"{place}: the people included have {distinct} distinct uncensored values, and a "
            f"{spec.family} outcome needs at least 3. {remedy}"
        )
    elif spec.family == "beta":
        scaling = _proportion(name, column, cells)
    else:
        scaling = _continuous(name, spec, column, cells)
    return scaling.apply(cells, spec.rounded_to)


def _proportion(name: str, column: Column, cells: Cells) -> Scaling:
    values = cells.values[cells.seen]
    ties = _explained_ties(name, column, cells.values, cells.seen, logged=False)
    # With this precision, sigma is roughly an SD on the standardised logit scale.
    scale = float(logit(values).std())
    precision = 1 / (scale**2 * values.mean() * (1 - values.mean()))
    # At the floor, a class centred on a tied value has an SD of half that value's width.
    floor = (ties.widths / 2 * np.sqrt(precision / (values * (1 - values)))).max()
    return Scaling(
        name=name,
        family="beta",
        centre=float(logit(values.mean())),
        scale=scale,
        sigma_floor=float(min(floor, _HIGHEST_FLOOR)),
        shape=float(precision),
    )


def _continuous(name: str, spec: Outcome, column: Column, cells: Cells) -> Scaling:
    values, seen, logged = cells.values, cells.seen, spec.family == "lognormal"
    widths = np.zeros(len(values))
    if spec.rounded_to:  # every value then gets its interval, and no pile can make a spike
        widths[seen], heap_spacing = spec.rounded_to, 0.0
    else:
        ties = _explained_ties(name, column, values, seen, logged)
        widths[seen], heap_spacing = ties.widths, ties.heap_spacing

    transformed = np.log(values) if logged else values
    centre, scale = _centre_and_scale(transformed, cells.side)
    df = (spec.df or DEFAULT_DF) if spec.family == "student_t" else 0.0
    scaling = Scaling(name=name, family=spec.family, centre=centre, scale=scale, shape=df)
    low, high = scaling.interval(values, widths)
    coarse = seen & (
        bool(spec.rounded_to) | ((high - low) * scale > COARSE * np.nanstd(transformed))
    )

    # On a coarse grid, a value recorded at the limit stands for all that rounds to it.
    edges = []
    for side, limit, ends in ((1, spec.lower_limit, low), (-1, spec.upper_limit, high)):
        first = np.flatnonzero(seen)[np.argmin(side * values[seen])]
        adjacent = limit is not None and side * (values[first] - limit) <= 1.001 * widths[first]
        if adjacent and coarse[first]:
            edges.append([side, float(ends[first])])

    # With sigma at least half the grid's step, a normal density gives the grid's points
    # probabilities that add to at most 1.015, so a spike gains nothing.
    floor = float(np.max((high - low)[seen & ~coarse], initial=0.0)) / 2
    # A heap's interval overlaps its neighbours', and a narrow class could feed on the overlap.
    floor = max(floor, min(heap_spacing / scale / 4, _HIGHEST_FLOOR))
    tied = np.column_stack([values, widths])[coarse & (spec.rounded_to is None)]
    return replace(scaling, sigma_floor=floor, coarse=np.unique(tied, axis=0).tolist(), edges=edges)


def _centre_and_scale(values: np.ndarray, side: np.ndarray) -> tuple[float, float]:
    """The mean and SD that the priors are set against.

    Values counted at their limits would understate the SD, and make the priors far too tight. So
    a censored outcome gets the line through its uncensored values on a normal probability plot.
    """
    side, values = side[~np.isnan(values)], values[~np.isnan(values)]
    if side.any():
        order = np.lexsort([-side, values])
        scores, seen = ndtri((np.arange(len(values)) + 0.5) / len(values)), side[order] == 0
        slope, intercept = np.polyfit(scores[seen], values[order][seen], 1)
        if slope > values.std():
            return float(intercept), float(slope)
    return float(values.mean()), float(values.std())


def _explained_ties(
    name: str, column: Column, values: np.ndarray, seen: np.ndarray, logged: bool
) -> Ties:
    """Refuses piles that rounding cannot explain."""
    ties = find_ties(values[seen], logged)
    for piled, value, end, key in (
        (ties.at_lowest, values[seen].min(), "lowest", "lower_limit"),
        (ties.at_highest, values[seen].max(), "highest", "upper_limit"),
    ):
        if piled:
            raise column.error(
                seen & (values == value),
                f"exactly {value:.10g}, the {end} value",
                f", far more than near it. If that is a limit of measurement, set {key} = "
                f'{value:.10g} for {name}. If it means "unknown", list it in missing_codes.',
            )
    if ties.unexplained is not None:
        raise column.error(
            seen & (values == ties.unexplained),
            f"exactly {ties.unexplained:.10g}",
            ", far more than rounding explains. If that value was filled in for unknown ones, "
            f"list it in missing_codes. If values were rounded, set rounded_to for {name}.",
        )
    return ties
