"""Genotypes, an exposure and a confounded outcome, with a known causal curve."""

from collections.abc import Callable
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd

from pyorch.errors import InputError
from pyorch.mendelian.spec import Curve, Scenario
from pyorch.options import check_choice, check_options, check_whole
from pyorch.runs.output import write_with_truth

_CURVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda x: 0 * x,
    "linear": lambda x: 0.4 * x,
    "quadratic": lambda x: 0.2 * (x - 1) ** 2,
    "late-threshold": lambda x: np.maximum(x - 2, 0),
    "threshold": lambda x: np.maximum(x - 0.5, 0),
}
_POINTS = 2000
_SPREAD = 0.3  # the log SD of the exposure's error rises by this for one SD of the genetic score
_SHIFT = 0.2  # the share of that error's variance which sex explains
_MODIFICATION = 0.4  # men's slope less women's
_CASE = 1.0  # the liability above which a binary outcome is 1


def simulate_mr(
    *,
    curve: Curve = "quadratic",
    scenario: Scenario = "talk",
    people: int = 10_000,
    variants: int = 10,
    heritability: float = 0.5,
    confounding: float = 0.3,
    binary: bool = False,
    seed: int = 1,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulate a table for `mr`, and give it with the true curve over the central 95%.

    Args:
        curve: 0, 0.4 x, 0.2 (x - 1)², max(x - 2, 0) or max(x - 0.5, 0).
        scenario: The errors are bivariate normal (talk), or the exposure's spread grows with its
            genetic score, or the confounding is curved, or the effect differs by sex (modifier).
        variants: How many independent instruments.
        heritability: The share of the exposure's variance, which is 1, that they explain.
        confounding: The correlation of the exposure's error with the outcome's.
        binary: Make the outcome 1 where it would be above 1, and otherwise 0.
        out: Also write the table here, and the curve beside it as NAME_truth.csv.
    """
    check_options(seed=seed)
    check_choice("curve", curve, Curve)
    check_choice("scenario", scenario, Scenario)
    check_whole("people", people, 50, 10**6)
    check_whole("variants", variants, 1, 500)
    for name, share, low in (("heritability", heritability, 0), ("confounding", confounding, -1)):
        if not isinstance(share, Real) or not low <= share < 1:
            raise InputError(f"{name} must be at least {low} and below 1, not {share}.")

    rng = np.random.default_rng(seed)
    frequency = rng.beta(1, 3, variants)
    genotypes = rng.binomial(2, frequency, (people, variants)).astype(np.int8)
    variance = frequency * (1 - frequency)
    score = genotypes @ (rng.normal(0, variance ** (3 / 8)) / np.sqrt(2 * variance))
    score = (score - score.mean()) / (score.std() or 1)
    shared, own = rng.normal(size=(2, people))
    male = rng.integers(0, 2, people)

    error, slope = shared, np.zeros(2)
    if scenario == "heteroscedastic":
        spread = np.exp(_SPREAD * score.clip(-3, 3))
        error = shared * spread / np.sqrt(np.mean(spread**2))
    elif scenario == "modifier":
        error = np.sqrt(1 - _SHIFT) * shared + np.sqrt(_SHIFT) * (2 * male - 1)
        slope = _MODIFICATION * np.array([-0.5, 0.5])
    x = np.sqrt(heritability) * score + np.sqrt(1 - heritability) * error
    noise = confounding * shared + np.sqrt(1 - confounding**2) * own
    if scenario == "nonlinear-confounding":
        noise += confounding * (shared**2 - 1)

    def outcome(exposure: np.ndarray, sex: np.ndarray | int) -> np.ndarray:
        return _CURVES[curve](exposure) + slope[sex] * exposure

    y = outcome(x, male) + noise
    table = pd.DataFrame(
        {
            "id": np.char.zfill(np.arange(1, people + 1).astype(str), 7),
            "exposure": x,
            "outcome": (y > _CASE).astype(int) if binary else y,
            "male": male,
            "age": rng.integers(40, 71, people),
            **{f"variant_{n + 1}": genotypes[:, n] for n in range(variants)},
        }
    )
    grid = np.linspace(np.quantile(x, 0.025), np.quantile(x, 0.975), _POINTS)
    women, men = outcome(grid, 0), outcome(grid, 1)
    if binary:
        ordered = np.sort(noise)
        women, men = (1 - np.searchsorted(ordered, _CASE - h) / people for h in (women, men))
    average = women + male.mean() * (men - women)
    truth = pd.DataFrame({"exposure": grid, "outcome": average, "women": women, "men": men})
    if out is not None:
        write_with_truth(table, truth, Path(out), overwrite)
    return table, truth
