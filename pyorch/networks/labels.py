"""Short names for the figures, which still tell the variables apart."""

import os
import re
import textwrap
from collections import Counter
from collections.abc import Sequence

_WIDTH, _LINES, _LEAST_STEM = 12, 3, 12


def labels(names: Sequence[str]) -> list[str]:
    """A long name first loses the opening that it shares with others, as in a survey."""
    found = []
    for name in names:
        if _wrapped(name).endswith("…"):
            others = (other for other in names if other != name)
            shared = [os.path.commonprefix([name, other]) for other in others]  # noqa: RUF071
            stem = min((own for own in shared if len(own) >= _LEAST_STEM), key=len, default="")
            name = name[len(re.sub(r"[^\W_]*$", "", stem)) :] or name
        found.append(_wrapped(name))
    repeats = Counter(found)
    return [
        f"{label.rpartition(chr(10))[0]} #{number}" if repeats[label] > 1 else label
        for number, label in enumerate(found, 1)
    ]


def _wrapped(name: str) -> str:
    """A line may also end after an underscore."""
    lines = textwrap.fill(name.replace("_", "_ "), _WIDTH, max_lines=_LINES, placeholder="…")
    return lines.replace("_ ", "_")
