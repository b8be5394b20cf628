"""Choose the rival's covariates for each outcome, by least squares.

The candidates are every column of the study's formulas, a spline in each continuous covariate,
products of covariates, and the outcomes that come earlier. Taking them all would cost the rival
so much in overfitting that a wrong mixture could beat it. Choosing them on the same people
flatters the rival a little, which errs against a claim of endotypes.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from pyorch.endotypes.cohort import Cohort

Blocks = dict[str, np.ndarray]  # each is shaped (people, columns)

_KNOTS = (4, 7)  # a stiff spline and a supple one
_MOST_PRODUCTS = 8  # covariates whose products are tried
_PEOPLE_A_COLUMN = 10
_MOST_PEOPLE = 20_000  # on whom the choice is made


@dataclass(frozen=True)
class Terms:
    """Two designs with orthogonal columns, the first of each an intercept."""

    centre: np.ndarray
    centre_names: list[str]
    spread: np.ndarray
    spread_names: list[str]


def choose_terms(cohort: Cohort) -> list[tuple[int, Terms]]:
    """Each outcome's position and terms. The best measured come first, to predict the others."""
    lines, curves = _covariates(cohort)
    order = sorted(
        range(len(cohort.outcomes)),
        key=lambda j: (
            cohort.outcomes[j].family == "bernoulli",
            -(cohort.outcomes[j].present & (cohort.outcomes[j].side == 0)).sum(),
        ),
    )
    chosen = []
    scores: list[np.ndarray] = []
    for j in order:
        outcome = cohort.outcomes[j]
        rows, y = outcome.present, outcome.linear
        y = y.clip(*np.quantile(y[rows], [0.002, 0.998]))
        own = cohort.experts.uses[j][1:]
        given = {cohort.experts.names[column]: cohort.x[:, [column]] for column in own}
        centre, centre_names = _forward(y, rows, given, lines | curves)

        residual = (y - centre @ np.linalg.lstsq(centre[rows], y[rows])[0]) * rows
        widths = {}
        if not outcome.linked or outcome.family == "beta":
            widths = lines | {"its centre": (y - residual)[:, None]}
            if scores:  # heavy tails that the outcomes share
                widths["earlier residuals"] = np.log1p(np.mean(np.square(scores), axis=0))[:, None]
        size = np.sqrt(np.abs(residual - np.median(residual[rows])))
        spread, spread_names = _forward(size, rows & (outcome.side == 0), {}, widths)
        chosen.append((j, Terms(centre, centre_names, spread, spread_names)))

        # A normal score serves later outcomes whatever this one's shape. It is 0 if missing.
        score = np.zeros(len(y))
        score[rows] = ndtri((residual[rows].argsort().argsort() + 0.5) / rows.sum())
        if outcome.family == "bernoulli":
            score = residual
        scores.append(score)
        lines = lines | {outcome.name: score[:, None]}
        curves = curves | {f"{outcome.name}, unranked": residual[:, None]}
    return chosen


def _covariates(cohort: Cohort) -> tuple[Blocks, Blocks]:
    """The columns of the study's formulas, and the curves and products that may improve them."""
    lines = {
        name: matrix[:, [column]]
        for matrix, names in ((cohort.z, cohort.gate.names), (cohort.x, cohort.experts.names))
        for column, name in enumerate(names)
        if column
    }
    curves: Blocks = {}
    plain = {name: lines[name] for name in cohort.variables if name in lines}
    for name in cohort.continuous:
        values = cohort.variables[name]
        values = np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values))
        plain[name] = values[:, None]
        curves |= {f"ns({name}, {knots - 1})": _spline(values, knots) for knots in _KNOTS}
    for first, second in combinations(list(plain)[:_MOST_PRODUCTS], 2):
        curves[f"{first}:{second}"] = plain[first] * plain[second]
    return lines | plain, curves


def _spline(values: np.ndarray, count: int) -> np.ndarray:
    """A natural cubic spline. Its knots crowd toward the ends, where curves are often steepest."""
    knots = np.unique(np.quantile(values, 0.5 - 0.48 * np.cos(np.linspace(0, np.pi, count))))
    cubes = np.maximum(values[:, None] - knots, 0) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([values, slopes[:, :-1] - slopes[:, -1:]])


def _forward(
    y: np.ndarray, rows: np.ndarray, given: Blocks, candidates: Blocks
) -> tuple[np.ndarray, list[str]]:
    """Add blocks to `given` for as long as one lowers the AIC by more than 4."""
    people = np.flatnonzero(rows)[:: -(-rows.sum() // _MOST_PEOPLE)]
    blocks = {"1": np.ones((len(y), 1))} | given | candidates
    ends = np.cumsum([block.shape[1] for block in blocks.values()])
    columns = dict(zip(blocks, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
    matrix = np.column_stack([*(block[people] for block in blocks.values()), y[people]])
    # What is left of every product of columns, once the chosen ones are regressed out.
    left = matrix.T @ matrix
    tiny = 1e-7 * np.diag(left) + 1e-12

    def swept(
        products: np.ndarray, own: np.ndarray, least: np.ndarray
    ) -> tuple[np.ndarray, list[int]]:
        used = []
        for column in own.tolist():
            if products[column, column] > least[column]:
                products = (
                    products
                    - np.outer(products[column], products[column]) / products[column, column]
                )
                used.append(column)
        return products, used

    def gain(name: str) -> float:
        own = np.r_[columns[name], -1]
        after, used = swept(left[np.ix_(own, own)], np.arange(len(own) - 1), tiny[own])
        ratio = (left[-1, -1] + tiny[-1]) / (max(after[-1, -1], 0) + tiny[-1])
        room = len(kept) + len(used) <= len(people) / _PEOPLE_A_COLUMN
        return len(people) * np.log(ratio) - 2 * len(used) if room else 0.0

    names: list[str] = []
    kept: list[int] = []
    waiting = ["1", *given]
    while waiting:
        left, used = swept(left, columns[waiting[0]], tiny)
        names, kept, waiting = [*names, waiting[0]], kept + used, waiting[1:]
        if not waiting and (best := max(candidates, key=gain, default=None)) and gain(best) > 4:
            waiting = [best]

    design = np.hstack([blocks[name][:, np.isin(columns[name], kept)] for name in names])
    triangle = np.asarray(np.linalg.qr(design[people], mode="r"))
    triangle *= np.sign(np.diag(triangle))[:, None] / np.sqrt(len(people))
    return design @ np.linalg.inv(triangle), names[1:] or ["1"]
