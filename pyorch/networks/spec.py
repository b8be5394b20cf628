"""What the user asks of `network`. The command line imports it, so it loads fast."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from pyorch.errors import InputError
from pyorch.options import check_choice, check_whole

Method = Literal["order", "hc", "hybrid", "pc"]
Missing = Literal["auto", "complete", "impute"]
Which = Literal["stable", "fit"]

_MOST = {"bootstrap": 100_000, "restarts": 100_000, "tabu": 1000}


@dataclass(frozen=True)
class Spec:
    columns: Sequence[str] = ("*",)  # names or patterns, as are the next four
    exclude: Sequence[str] = ()
    discrete: Sequence[str] = ()
    continuous: Sequence[str] = ()
    tiers: Sequence[Sequence[str]] = ()
    blacklist: Sequence[tuple[str, str]] = ()
    whitelist: Sequence[tuple[str, str]] = ()
    method: Method = "order"
    bootstrap: int = 200
    threshold: float = 0.85
    alpha: float = 0.05
    tabu: int = 0
    restarts: int | None = None
    missing: Missing = "auto"
    missing_codes: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_choice("method", self.method, Method)
        check_choice("missing", self.missing, Missing)
        for name, most in _MOST.items():
            value = getattr(self, name)
            if value is not None or name != "restarts":
                check_whole(name, value, 0, most)
                object.__setattr__(self, name, int(value))
        for name in ("threshold", "alpha"):
            if not isinstance(value := getattr(self, name), Real) or not 0 < float(value) < 1:
                raise InputError(f"{name} must be a number between 0 and 1, not {value}.")
            object.__setattr__(self, name, float(value))
        if self.tabu and self.method not in ("hc", "hybrid"):
            raise InputError("--tabu is for --method hc or hybrid.")
        if self.restarts and self.method == "pc":
            raise InputError("--method pc has no restarts.")
        if len(self.tiers) == 1:
            raise InputError("One tier forbids nothing. For all the rest, add --tier '*'.")
