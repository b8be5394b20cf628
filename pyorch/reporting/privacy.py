"""Reports get emailed, so they show no count below five and no person's own value."""

from collections.abc import Sequence

import numpy as np

SMALLEST_COUNT = 5


def is_small(count: float) -> bool:
    return 0 < count < SMALLEST_COUNT


def shown_counts(counts: Sequence[int]) -> list[str]:
    """Counts that add up to a known total.

    When one is hidden the others are rounded, or subtraction would give it back.
    """
    if not any(map(is_small, counts)):
        return [f"{count:,}" for count in counts]
    return [f"fewer than {SMALLEST_COUNT}" if is_small(count) else about(count) for count in counts]


def about(count: int) -> str:
    return f"about {max(round(count, -1), 10):,}" if count else "0"


def shown_share(share: float, people: float) -> str:
    """A percentage, or a bound where it would stand for only a few people."""
    if people < SMALLEST_COUNT:
        return "–"
    bound = np.ceil(100 * SMALLEST_COUNT / people)
    for part, text in ((share, f"under {bound:.0f}%"), (1 - share, f"over {100 - bound:.0f}%")):
        if is_small(round(part * people, 6)):
            return text if bound <= 50 else "–"
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def inner_range(
    values: np.ndarray, weights: np.ndarray | None = None, tail: float = 0.025
) -> tuple[float, float]:
    """A range to plot over that leaves out each tail, and at least five people with it."""
    present = ~np.isnan(values)
    weights = (np.ones(len(values)) if weights is None else weights)[present] + 1e-12
    tail = min(max(tail, SMALLEST_COUNT / weights.sum()), 0.3)
    low, high = np.quantile(
        values[present], [tail, 1 - tail], weights=weights, method="inverted_cdf"
    )
    return float(low), float(high)


def shown_histogram(values: np.ndarray) -> list[tuple[float, float, int]]:
    """Each bin's ends and count. Small bins are merged, and the end bins take in the tails."""
    if len(values) < 4 * SMALLEST_COUNT or (sd := values.std()) < 1e-12:
        return []
    # Round edges, which are no one's value.
    width = float(f"{sd / min(max(len(values) ** (1 / 3) / 3, 1.5), 5):.1g}")
    low, high = inner_range(values, tail=0)
    first, last = round(low / width), round(high / width)
    counts = np.bincount((np.round(values / width).clip(first, last) - first).astype(int))
    ends, totals = [-1], [SMALLEST_COUNT]
    for place, count in enumerate(counts.tolist()):
        if is_small(totals[-1]):
            ends[-1], totals[-1] = place, totals[-1] + count
        else:
            ends, totals = [*ends, place], [*totals, count]
    while totals[-1] < SMALLEST_COUNT:
        ends, totals = [*ends[:-2], ends[-1]], [*totals[:-2], sum(totals[-2:])]
    edges = [(first + end + 0.5) * width for end in ends]
    return list(zip(edges, edges[1:], totals[1:], strict=False))
