"""What the user asks of `mr`. The command line imports it, so it loads fast."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

from pyorch.errors import InputError, needs_extra
from pyorch.options import check_choice

Method = Literal["spline", "control-function", "2sls", "quantile-iv", "deep-iv", "delivr"]
Curve = Literal["none", "linear", "quadratic", "late-threshold", "threshold"]
Scenario = Literal["talk", "heteroscedastic", "nonlinear-confounding", "modifier"]
Contrast = str | Sequence[float]

NEURAL = ("quantile-iv", "deep-iv", "delivr")
ALPHA = 0.05  # below this, a report speaks of evidence
FEWEST_RESAMPLES, MOST_RESAMPLES = 20, 10_000
MOST_LISTED = 20  # contrasts, subgroups or negative controls


@dataclass(frozen=True)
class Spec:
    exposure: str
    outcome: str
    instruments: list[str]  # names or patterns
    covariates: str = "1"
    method: Method = "spline"
    bootstrap: int = 200
    level: float = 0.9
    contrasts: Sequence[tuple[float, float]] = ()
    by: Sequence[str] = ()
    subgroups: Sequence[str] = ()
    negative_controls: Sequence[str] = ()
    id: str | None = None
    missing_codes: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_choice("method", self.method, Method)
        if self.method in NEURAL:
            needs_extra("neural", self.method, "jax", "optax")
        if not isinstance(self.bootstrap, Integral) or not (
            self.bootstrap == 0 or FEWEST_RESAMPLES <= self.bootstrap <= MOST_RESAMPLES
        ):
            raise InputError(
                f"bootstrap must be a whole number from {FEWEST_RESAMPLES} to {MOST_RESAMPLES:,}, "
                f"or 0 for no intervals, not {self.bootstrap}."
            )
        if not isinstance(self.level, Real) or not 0.5 <= self.level < 1:
            raise InputError(
                f"level must be at least 0.5 and below 1, as in 0.95, not {self.level}."
            )
        if 0 < self.bootstrap < (needed := math.ceil(round(2 / (1 - self.level), 6))):
            raise InputError(f"A level of {self.level} needs --bootstrap of {needed:,} or more.")
        if len(self.contrasts) > MOST_LISTED:
            raise InputError(f"Give --contrast at most {MOST_LISTED} times.")


def parse_contrasts(given: Contrast | Sequence[Contrast]) -> list[tuple[float, float]]:
    """Each is a pair of exposures, or text such as "25:30"."""
    single = isinstance(given, str) or any(isinstance(part, Real) for part in given)
    contrasts = []
    for one in [given] if single else given:
        try:
            start, end = map(float, one.split(":") if isinstance(one, str) else one)  # type: ignore[arg-type]
        except (ValueError, TypeError):
            start = end = math.nan
        if not math.isfinite(end - start) or start == end:
            raise InputError(
                f'--contrast cannot be "{one}". Give two different exposures, from and to, as in '
                "25:30."
            )
        contrasts.append((start, end))
    return list(dict.fromkeys(contrasts))
