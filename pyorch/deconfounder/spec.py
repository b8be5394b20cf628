"""What the user asks of `deconfound`. The command line imports it, so it loads fast."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

from pyorch.errors import InputError
from pyorch.options import check_choice

Family = Literal["beta", "binary", "continuous"]
Noise = Literal["separate", "shared"]
Design = Literal["talk", "common", "single", "dense"]
Setting = str | Mapping[str, float]

METHODS = ("unadjusted", "regress_out", "adjusted", "ipw", "substitute", "sparse")
MOST_SETTINGS = 20


@dataclass(frozen=True)
class Spec:
    causes: list[str]  # names or patterns
    outcome: str
    covariates: str = "1"
    max: float | None = None
    family: Family | None = None
    factors: int | None = None
    noise: Noise = "separate"
    settings: Sequence[dict[str, float]] = ()
    id: str | None = None
    missing_codes: Sequence[str] = ()
    keep_outliers: bool = False

    def __post_init__(self) -> None:
        if self.family is not None:
            check_choice("family", self.family, Family)
        check_choice("noise", self.noise, Noise)
        if self.max is not None and not (isinstance(self.max, Real) and 0 < self.max < math.inf):
            raise InputError(f"max must be a positive number, not {self.max}.")
        if self.max is not None and self.family == "continuous":
            raise InputError("A continuous outcome has no --max. Leave out one of the two options.")
        if self.factors is not None and not (
            isinstance(self.factors, Integral) and self.factors >= 0
        ):
            raise InputError(f"factors must be a whole number from 0, not {self.factors}.")
        if len(self.settings) > MOST_SETTINGS:
            raise InputError(f"Give --set at most {MOST_SETTINGS} times.")


def parse_settings(given: Setting | Sequence[Setting]) -> list[dict[str, float]]:
    """Each is a mapping, or text such as "hippocampus=3500,amygdala=1500"."""
    settings = []
    for one in [given] if isinstance(given, str | Mapping) else given:
        try:
            pairs = (
                [item.rsplit("=", 1) for item in one.split(",")] if isinstance(one, str) else one
            )
            setting = {str(name).strip(): float(value) for name, value in dict(pairs).items()}
        except (ValueError, TypeError):
            setting = {}
        if (
            not setting
            or len(setting) < len(pairs)
            or not all(map(math.isfinite, setting.values()))
        ):
            raise InputError(
                f'--set cannot be "{one}". Give each cause one number, as in a=3500,b=1.5.'
            )
        settings.append(setting)
    return settings
