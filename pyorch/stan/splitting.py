"""Split HMC in CmdStan: steps that are exact for a Gaussian posterior, however long they are.

Under the mode's metric the posterior is nearly a standard normal. A leapfrog step of length
sin(a), with the gradient multiplied by 2 / (1 + cos(a)), turns such a normal through the angle a
with no error in energy. Only the departure from normality then costs acceptance, where plain
leapfrog loses it in proportion to the dimension.

The step is reversible and keeps volume whatever the gain, and the acceptance test uses the true
density, so the posterior is unchanged.
"""

import math
import re

from pyorch.stan.source import Source

GAIN = "pyorch_gradient_gain"
# round() has no gradient, and at this scale it changes no value. So the term is exactly zero, and
# its gradient is that of the log density.
_TERM = f" if ({GAIN} != 1) target += ({GAIN} - 1) * (target() - round(target() * 2^80) / 2^80); "
_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"|#include\s+\S+|\w+|[{}]', re.DOTALL)


def step_and_gain(angle: float) -> tuple[float, float]:
    return math.sin(angle), 2 / (1 + math.cos(angle))


def with_gain(source: Source) -> Source:
    """The program with one more input, which multiplies its gradient. No line changes its number.

    A program whose `model` block is in an included file comes back as it is.
    """
    text = source.files[source.name]
    blocks = _blocks(text)
    if "model" not in blocks:
        return source
    end = blocks["model"][1]
    text = text[:end] + _TERM + text[end:]
    if "data" in blocks:
        at, declaration = blocks["data"][1], f" real {GAIN}; "
    else:
        at = min(start for name, (start, _) in blocks.items() if name != "functions")
        declaration = f"data {{ real {GAIN}; }} "
    return Source(source.name, source.files | {source.name: text[:at] + declaration + text[at:]})


def _blocks(text: str) -> dict[str, tuple[int, int]]:
    """Where each block's name starts, and where its closing brace is."""
    blocks: dict[str, tuple[int, int]] = {}
    words: list[re.Match[str]] = []
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth and token[0].isidentifier():
            words.append(token)
        elif not depth and token[0] == "}" and words:
            blocks[" ".join(word[0] for word in words)] = words[0].start(), token.start()
            words = []
    return blocks
