"""The errors that users see, and the phrases that they share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """A file, setting or argument cannot be used. The message gives the cause and a remedy."""


class ComputationError(RuntimeError):
    """The input was accepted, but Stan could not be installed or gave no result."""


def needs_extra(extra: str, purpose: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(
            f'{purpose} needs the {extra} extra. In the clone: pip install ".[{extra}]"'
        )


def listed(items: Sequence[object], most: int = 6) -> str:
    """The first few items, with a count of the rest."""
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def series(items: Sequence[str]) -> str:
    """All the items, as in a sentence: "a, b and c"."""
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def counted(number: int, singular: str, plural: str | None = None) -> str:
    """A number with its noun: "1 value is", "4 values are"."""
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence naming the known name nearest to a wrong one, or else the choices."""
    by_folded = {option.casefold(): option for option in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f'Did you mean "{by_folded[nearest[0]]}"?'
    return f"The choices are {listed(list(by_folded.values()), 20)}."
