"""Find what tied values mean, so that no class can gain by collapsing onto one.

A tied value stands for everything that rounds to it, so its width is the gap to its nearest
neighbour. Where a preference for round numbers has heaped people on a value, they were rounded
more coarsely, and the width is the gap to the nearest heap like it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import pdtrc

FEWEST_TIED = 5
_WINDOW = 0.3  # SDs on each side of a value, over which its neighbours' density is taken
_WIDEST = 3.0  # SDs; a heap that needs more is not rounding
_SIZEABLE = 0.02  # of the people; a smaller pile in a thin tail may be chance


@dataclass(frozen=True)
class Ties:
    widths: np.ndarray  # for each value, in its own units; 0 if it is not tied
    at_lowest: bool  # a pile that looks like a limit of measurement
    at_highest: bool
    unexplained: float | None  # a pile inside the range that no rounding could make
    heap_spacing: float  # the widest between sizeable heaps, on the log scale if logged


def find_ties(values: np.ndarray, logged: bool) -> Ties:
    """Examine an outcome's uncensored values, which must hold three distinct ones."""
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    gaps = np.diff(distinct)
    nearest = np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf])
    widths = np.where(counts >= FEWEST_TIED, nearest, 0.0)

    scaled = np.log(distinct) if logged else distinct
    sd = float(scaled[which].std())
    one_sd = sd * (distinct if logged else np.ones(len(distinct)))  # in the values' own units
    heaps, needed = _heaps(scaled / sd, counts, nearest / one_sd)
    unexplained, heap_spacing = None, 0.0
    for heap, own in zip(heaps, needed, strict=True):
        # Its like are heaps about as tall for their place, since those on tens stand for more
        # than those on fives, and values about as common, which chance kept from counting.
        peers = heaps[needed * one_sd[heaps] >= 0.6 * own * one_sd[heap]]
        excess = own * one_sd[heap] / nearest[heap]
        common = np.flatnonzero(counts >= counts[heap] * max(0.5, excess**-0.5))
        distances = np.abs(distinct[np.setdiff1d(np.r_[peers, common], heap)] - distinct[heap])
        widths[heap] = distances.min(initial=_WIDEST * one_sd[heap])
        if counts[heap] > _SIZEABLE * len(values):
            if len(heaps) > 1:
                heap_spacing = max(heap_spacing, widths[heap] / one_sd[heap])
            if own > _WIDEST and not len(distances):
                unexplained = float(distinct[heap])

    limits = []
    for end, inward in ((0, 1), (-1, -1)):
        piled = _piled_at_end(counts[::inward])
        # Where round numbers are heaped, a smaller heap at the end is just one more.
        if piled and len(heaps) > 1 and counts[end] <= counts[heaps[end]]:
            piled, widths[end] = False, widths[heaps[end]]
        limits.append(piled)
    if logged:
        widths = np.minimum(widths, distinct)  # an interval must stay above zero
    return Ties(widths[which], limits[0], limits[1], unexplained, heap_spacing * sd)


def _heaps(at: np.ndarray, counts: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inner values with too many people, and the width that each would need to hold them at
    its neighbours' density. Distances are in SDs."""
    below, found = np.r_[0, np.cumsum(counts)], {}
    for n in np.flatnonzero((counts >= FEWEST_TIED) & (gaps < 2 * _WINDOW)).tolist():
        if not 0 < n < len(counts) - 1:
            continue
        # The window ends at recorded values, and takes in at least one on each side.
        low = min(np.searchsorted(at, at[n] - _WINDOW), n - 1)
        high = max(np.searchsorted(at, at[n] + _WINDOW, "right") - 1, n + 1)
        density = (below[high + 1] - below[low] - counts[n]) / (at[high] - at[low])
        beside = counts[[n - 1, n + 1]]
        further = counts[[max(n - 2, 0), min(n + 2, len(counts) - 1)]].sum()
        expected = max(density * gaps[n], beside.mean())
        # A narrow class rises to its peak by degrees, and a heap does not.
        abrupt = counts[n] > 1.25 * beside.max() and not _piled(beside.sum(), further, 1.5)
        if abrupt and _piled(counts[n], expected, 1.1):
            found[n] = counts[n] / density
    return np.array(list(found), dtype=int), np.array(list(found.values()))


def _piled(count: float, expected: float, times: float) -> bool:
    """Whether a count is beyond chance, even if `times` as many were expected."""
    return bool(pdtrc(count - 1, times * expected) < 1e-4)


def _piled_at_end(counts: np.ndarray) -> bool:
    beside = counts[1:4].max()
    enough = counts[0] >= max(FEWEST_TIED, 0.005 * counts.sum(), 3 * beside)
    return bool(enough and _piled(counts[0], beside, 1.5))
