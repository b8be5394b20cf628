"""The options that analyses share, with their defaults and limits."""

from collections.abc import Sequence
from numbers import Integral
from typing import Literal, get_args

from pyorch.errors import InputError, suggestion

Method = Literal["laplace", "pathfinder", "advi", "fullrank"]
FigureFormat = Literal["svg", "pdf", "png"]

DRAWS = 750  # in each chain, before any extension

_CHOICES = {"method": Method, "figures": FigureFormat}
_RANGES = {"starts": (1, 1000), "draws": (20, 100_000), "seed": (0, 2**63), "jobs": (1, 1024)}


def check_choice(name: str, value: object, kind: object) -> None:
    """`kind` is a Literal of the choices."""
    if value not in get_args(kind):
        raise InputError(f'{name} cannot be "{value}". {suggestion(str(value), get_args(kind))}')


def check_whole(name: str, value: object, low: int, high: int) -> None:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value}.")


def check_options(**options: object) -> None:
    for name, value in options.items():
        if name in _CHOICES:
            check_choice(name, value, _CHOICES[name])
        elif value is not None or name in ("draws", "seed"):
            check_whole(name, value, *_RANGES[name])


def column_list(columns: str | Sequence[object]) -> list[str]:
    names = columns.split(",") if isinstance(columns, str) else columns
    return [str(name).strip() for name in names if str(name).strip()]
