"""What the user asks of `score`. The command line imports it, so it loads fast."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal

from pyorch.errors import InputError
from pyorch.options import check_choice

Ld = Literal["ridge", "truncate", "floor", "exact"]
Match = Literal["position", "id"]

SHRINKAGE = {"ridge": 0.05, "truncate": 0.1, "floor": 0.01, "exact": 0.0}


@dataclass(frozen=True)
class Spec:
    ld: Ld = "ridge"
    """How to invert a region's LD: add a ridge, truncate to the components with most of the
    variance, keep those above a floor, or keep all."""
    shrinkage: float | None = None
    """The size of the ridge (0.05), the share of variance cut (0.1), or the floor
    as a share of the largest eigenvalue (0.01)."""
    p_variant: float = 1e-5
    "Select variants with p below this."
    p_lead: float = 1e-6
    "A region needs one variant with p below this."
    gap: int = 1_000_000
    "A gap of more base pairs than this starts a new region."
    match: Match = "position"
    "Find variants by position, or by rsID when the genome builds differ."
    min_match: float | None = None
    "Stop if a smaller share of variants is found: 0.2 for statistics, 0.75 for final weights."
    same_strand: bool = False
    "All files are known to be on one strand, so take A/T and C/G variants as written."
    keep_discordant: bool = False
    "Keep variants whose effects disagree with the panel's LD."

    def __post_init__(self) -> None:
        check_choice("ld", self.ld, Ld)
        check_choice("match", self.match, Match)
        ranges = {
            "shrinkage": (1e-6, 1),
            "p_variant": (1e-300, 1),
            "p_lead": (1e-300, 1),
            "gap": (1, 10**9),
            "min_match": (0, 1),
        }
        for name, (low, high) in ranges.items():
            if (value := getattr(self, name)) is None and name in ("shrinkage", "min_match"):
                continue
            if not isinstance(value, Real) or not low <= float(value) <= high:
                raise InputError(f"{name} must be a number from {low:g} to {high:,}, not {value}.")
            object.__setattr__(self, name, int(float(value)) if name == "gap" else float(value))
        if self.ld == "exact" and self.shrinkage:
            raise InputError("--ld exact takes no --shrinkage.")

    @property
    def amount(self) -> float:
        return self.shrinkage or SHRINKAGE[self.ld]

    def least_match(self, final: bool) -> float:
        return self.min_match if self.min_match is not None else 0.75 if final else 0.2
