"""Outcomes with known effects and a hidden confounder, on real or invented measures."""

import math
from collections.abc import Sequence
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2
from scipy.special import expit

from pyorch.deconfounder.spec import Design, Family
from pyorch.errors import InputError
from pyorch.options import check_choice, check_options, check_whole, column_list
from pyorch.runs.output import write_with_truth
from pyorch.tables.reader import open_table

MAX_SCORE = 85  # as for ADAS13
_NULL, _CLUSTERS, _MEASURES, _FACTORS = 0.8, 4, 19, 3
_DIRECT = 0.25  # the variance of the causes' effects, for a residual variance of 1 or so
_PRECISION = 20


def simulate_confounding(
    table: str | Path | pd.DataFrame | None = None,
    causes: str | Sequence[str] = "*",
    *,
    observed: str | None = None,
    design: Design = "common",
    family: Family = "beta",
    strength: float = 1.0,
    people: int = 2000,
    seed: int = 1,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulate a table for `deconfound`, and give it with the true effect of each cause.

    Args:
        table: Real measures to build on. By default, 19 are invented for `people`.
        causes: Its columns of measures.
        observed: Its column for a measured confounder, such as age.
        design: The confounder is one of four clusters of the measures (talk), a common cause of
            them all (common, and dense, where no effect is zero), or a cause of one (single).
        family: The outcome is a whole-number score from 0 to 85, 0 or 1, or a number.
        strength: The variance that the confounder adds to the link scale, over the causes' own.
        out: Also write the table here, and the effects beside it as NAME_truth.csv.
    """
    check_options(seed=seed)
    check_choice("design", design, Design)
    check_choice("family", family, Family)
    if not isinstance(strength, Real) or not 0 <= float(strength) <= 100:
        raise InputError(f"strength must be a number from 0 to 100, not {strength}.")
    check_whole("people", people, 50, 500_000)
    rng = np.random.default_rng(seed)
    if table is None:
        frame, observed = _invented(rng, people, design in ("talk", "single")), "age"
    else:
        frame, observed = _real(table, column_list(causes), observed)
    names = [name for name in frame if name != observed]
    if clash := {"outcome", "hidden"} & {*frame}:
        raise InputError(f'The simulator writes a column "{clash.pop()}". Rename yours.')

    x, sd = _standardised(frame[names].to_numpy()), frame[names].std(ddof=0).to_numpy()
    hidden, added = _confounder(rng, x, design)
    x, frame[names] = x + added, frame[names] + added * sd
    effects = rng.choice([-1, 1], len(names)) * rng.uniform(0.5, 1.5, len(names))
    if design != "dense":
        effects[rng.permutation(len(names))[: min(round(_NULL * len(names)), len(names) - 1)]] = 0
    # A score's own noise is about half of a normal outcome's on the link scale, and a coin's twice.
    scale = math.sqrt(_DIRECT) * {"beta": 0.5, "binary": 1.8, "continuous": 1}[family]
    effects *= scale / (x @ effects).std()
    hidden = _standardised(hidden) * scale * math.sqrt(strength)
    eta = (x - x.mean(axis=0)) @ effects + hidden
    if observed:
        eta += 0.5 * scale * _standardised(frame[observed].to_numpy())
    frame = frame.assign(outcome=_outcome(rng, eta, family), hidden=hidden)
    truth = pd.DataFrame({"cause": names, "effect": effects / sd})
    if out is not None:
        inputs = [table] if isinstance(table, str | Path) else []
        write_with_truth(frame, truth, Path(out), overwrite, inputs)
    return frame, truth


def _invented(rng: np.random.Generator, people: int, correlated: bool) -> pd.DataFrame:
    """Measures that shrink with age. Any factors that they share do not affect the outcome."""
    age = rng.uniform(45, 80, people).round(1)
    x = rng.normal(size=(people, _MEASURES)) * rng.uniform(0.6, 1.4, _MEASURES)
    x -= np.outer(_standardised(age), rng.uniform(0, 0.6, _MEASURES))
    if correlated:
        x += rng.normal(size=(people, 5)) @ rng.normal(0, 0.6, (5, _MEASURES))
    names = [f"measure_{number:02d}" for number in range(1, _MEASURES + 1)]
    return pd.DataFrame((100 + 10 * x).round(3), columns=names).assign(age=age)


def _real(
    table: str | Path | pd.DataFrame, causes: list[str], observed: str | None
) -> tuple[pd.DataFrame, str | None]:
    opened = open_table(table, causes)
    observed = observed and opened[observed].name
    others = [observed] if observed else []
    names = [*opened.select(causes, others), *others]
    frame = pd.DataFrame({name: opened[name].numbers() for name in names}).dropna(ignore_index=True)
    if len(frame) < 50:
        raise InputError(f"{opened.source} has {len(frame)} complete rows, and 50 are needed.")
    if constant := [name for name in frame if frame[name].nunique() == 1]:
        raise InputError(f'{opened.source}, column "{constant[0]}": it is constant. Leave it out.')
    return frame, observed


def _confounder(
    rng: np.random.Generator, x: np.ndarray, design: Design
) -> tuple[np.ndarray, np.ndarray]:
    """Its effect on the outcome, to any scale, and what it adds to the standardised measures."""
    people, causes = x.shape
    if design == "talk":
        plane = np.linalg.svd(x, full_matrices=False)[0][:, :2]
        cluster = kmeans2(plane, _CLUSTERS, minit="++", rng=rng)[1]
        return rng.permutation(_CLUSTERS)[cluster].astype(float), 0 * x
    if design == "single":
        lone = rng.normal(size=(people,))
        return lone, np.outer(lone, np.arange(causes) == rng.integers(causes))
    u = rng.normal(size=(people, _FACTORS))
    return u @ rng.normal(size=_FACTORS), u @ rng.normal(0, 0.6, (_FACTORS, causes))


def _outcome(rng: np.random.Generator, eta: np.ndarray, family: Family) -> np.ndarray:
    if family == "continuous":
        return eta + rng.normal(size=len(eta))
    if family == "binary":
        return (rng.random(len(eta)) < expit(eta)).astype(int)
    mean = expit(eta - 1)
    return np.round(MAX_SCORE * rng.beta(_PRECISION * mean, _PRECISION * (1 - mean))).astype(int)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)
