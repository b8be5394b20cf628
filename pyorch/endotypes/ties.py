"""Find what tied values mean, so that no class can gain by collapsing onto one.

A tied value stands for everything that rounds to it. Its width is the gap to its nearest
neighbour, or more where a preference for round numbers has heaped people on it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import pdtrc

FEWEST_TIED = 5
_WINDOW = 0.3  # SDs on each side of a value, over which its neighbours' density is taken
_WIDEST_HEAP = 3.0  # SDs; a pile that needs more is not rounding


@dataclass(frozen=True)
class Ties:
    widths: np.ndarray  # for each value, in its own units; 0 if it is not tied
    at_lowest: bool = False  # a pile that looks like a limit of the assay
    at_highest: bool = False
    unexplained: float | None = None  # a pile inside the range that no rounding could make


def find_ties(values: np.ndarray, logged: bool) -> Ties:
    """Examine an outcome's uncensored values, which must hold three distinct ones."""
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    gaps = np.diff(distinct)
    nearest = np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf])
    widths = np.where(counts >= FEWEST_TIED, nearest, 0.0)

    scaled = np.log(distinct) if logged else distinct
    sd = float(scaled[which].std())
    stretch = distinct if logged else np.ones(len(distinct))  # own units a unit of `scaled`
    below = np.r_[0, np.cumsum(counts)]
    unexplained = None
    for at in np.flatnonzero(counts[1:-1] >= FEWEST_TIED) + 1:
        # The window ends at recorded values, and takes in at least one on each side.
        low = min(np.searchsorted(scaled, scaled[at] - _WINDOW * sd), at - 1)
        high = max(np.searchsorted(scaled, scaled[at] + _WINDOW * sd, "right") - 1, at + 1)
        own = nearest[at] / stretch[at]
        neighbours = below[high + 1] - below[low] - counts[at]
        density = neighbours / (scaled[high] - scaled[low])
        if _piled(counts[at], density * own):
            widths[at] = counts[at] / density * stretch[at]
            if counts[at] / density > _WIDEST_HEAP * sd and own < _WINDOW * sd:
                unexplained = float(distinct[at])
    if logged:
        widths = np.minimum(widths, distinct)  # an interval must stay above zero
    return Ties(widths[which], _piled_at_end(counts), _piled_at_end(counts[::-1]), unexplained)


def _piled(count: float, expected: float) -> bool:
    """Whether a count is several times what was expected, and beyond chance."""
    return bool(count >= 3 * expected and pdtrc(count - 1, 1.5 * expected) < 1e-4)


def _piled_at_end(counts: np.ndarray) -> bool:
    enough = counts[0] >= max(FEWEST_TIED, 0.005 * counts.sum())
    return bool(enough and _piled(counts[0], max(counts[1:4].max(), 0.3)))
