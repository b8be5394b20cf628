"""A node's likelihood given its parents, and the BIC that the searches climb.

The BIC is bnlearn's: the log-likelihood, with unbiased variances, less d log(n) / 2.
"""

import math
from typing import NamedTuple

import numpy as np

from pyorch.networks.compiled import compiled, count_bits, uncounted
from pyorch.networks.local import FEWEST_ALIKE

# The score of parents that cannot be fitted. It is finite, so that differences stay numbers.
IMPOSSIBLE = -1e9
MOST_CELLS = 2**18  # in a node's table
_FEW_CELLS = 400  # up to here, counting bits beats counting rows
_ALIKE_SD = 0.3  # a group with one value is scored as if it had this SD, and not infinitely
_SINGULAR = 1e-10  # of a standardised column's variance


class Data(NamedTuple):
    """A complete table, in the forms that the likelihoods read. A row of an array is a variable."""

    people: int
    levels: np.ndarray  # 0 for a continuous variable
    codes: np.ndarray
    bits: np.ndarray  # for each level of each variable, who has it
    values: np.ndarray  # standardised
    products: np.ndarray  # their sums of squares and products
    log_sd: np.ndarray
    seen: np.ndarray  # the share of people in whom each pair was observed, and not imputed
    salts: np.ndarray  # a family's key is the XOR of its members'
    remembered: np.ndarray  # rows of a key, and a score's bits


def prepared(values: np.ndarray, levels: np.ndarray, imputed: np.ndarray | None = None) -> Data:
    """`values` has a row for each variable, with categories numbered from 0."""
    count, people = values.shape
    discrete, words = levels > 0, -(-people // 64)
    codes = np.zeros((count, people * discrete.any()), np.uint8)
    bits = np.zeros((count, levels.max(), 8 * words), np.uint8)
    for node in np.flatnonzero(discrete):
        codes[node] = values[node]
        has = codes[node] == np.arange(levels[node], dtype=np.uint8)[:, None]
        bits[node, : len(has), : -(-people // 8)] = np.packbits(has, axis=1)
    standard, sd = np.zeros((count, 0)), np.ones(count)
    if not discrete.all():
        standard = np.ascontiguousarray(values - values.mean(axis=1, keepdims=True), float)
        sd = np.where(np.ptp(values, axis=1) > 0, standard.std(axis=1), 1)
        standard /= sd[:, None]
    seen = np.ones((count, count))
    if imputed is not None and imputed.any():
        observed = (~imputed).astype(np.float32)
        seen = np.maximum(observed @ observed.T, 1).astype(float) / people
    salts = np.random.default_rng(0).integers(1, 2**63, (2, count))
    slots = 2 ** min(math.ceil(math.log2(64 * count**2)), 20)
    return Data(
        *(people, levels.astype(np.int64), codes, bits.view(np.uint64)),
        *(standard, standard @ standard.T, np.log(sd), seen, salts, np.zeros((slots, 2))),
    )


@uncounted
def score(data: Data, node: int, parents: np.ndarray, count: int) -> float:
    """The BIC of a node with the first `count` of `parents`. Recent ones are remembered."""
    key = data.salts[0, node]
    for at in range(count):
        key ^= data.salts[1, parents[at]]
    slot, tag = key & (len(data.remembered) - 1), float(key >> 10)
    if data.remembered[slot, 0] != tag:
        _, unbiased, size = likelihood(data, node, parents[:count])
        # Imputed cells only echo the observed ones, so an arc must gain more in proportion.
        for parent in parents[:count]:
            extra = max(data.levels[node] - 1, 1) * max(data.levels[parent] - 1, 1)
            size += extra * (1 / data.seen[node, parent] - 1)
        data.remembered[slot, 0] = tag
        data.remembered[slot, 1] = unbiased - size * math.log(data.people) / 2
    return data.remembered[slot, 1]


@compiled
def likelihood(data: Data, node: int, parents: np.ndarray) -> tuple[float, float, float]:
    """The log-likelihood at its maximum and with unbiased variances, and the parameters' number."""
    configurations, slopes = 1.0, 0
    for parent in parents:
        configurations *= max(data.levels[parent], 1)
        slopes += data.levels[parent] == 0
    levels = data.levels[node]
    size = configurations * (levels - 1 if levels else slopes + 2)
    if (levels and slopes) or configurations * (levels or (slopes + 2) ** 2) > MOST_CELLS:
        return IMPOSSIBLE, IMPOSSIBLE, min(size, 1e6)
    if not levels:
        best, unbiased = _regressions(data, node, parents, int(configurations), slopes)
        return best, unbiased, size
    if configurations * levels <= _FEW_CELLS:
        table = _count_by_bits(data, node, parents, int(configurations))
    else:
        table = np.zeros((int(configurations), levels), np.int64)
        for person, configuration in enumerate(_configurations(data, parents)):
            table[configuration, data.codes[node, person]] += 1
    best = 0.0
    for row in table:
        total = row.sum()
        for cell in row:
            if 0 < cell < total:
                best += cell * math.log(cell / total)
    return best, best, size


@compiled
def _configurations(data: Data, parents: np.ndarray) -> np.ndarray:
    """Each person's combination of the discrete parents' levels, as one number."""
    found = np.zeros(data.people, np.uint32)
    for parent in parents:
        levels, codes = np.uint32(data.levels[parent]), data.codes[parent]
        if levels:
            for person in range(data.people):
                found[person] = found[person] * levels + codes[person]
    return found


@compiled
def _count_by_bits(data: Data, node: int, parents: np.ndarray, configurations: int) -> np.ndarray:
    """Splits the people by each parent in turn, and drops the configurations that nobody has."""
    words, groups = data.bits.shape[2], 1
    who = np.empty((configurations + 1, words), np.uint64)
    who[0] = ~np.uint64(0)
    for parent in parents:
        for group in range(groups):
            whole, first = who[group], data.bits[parent, 0]
            for level in range(1, data.levels[parent]):
                part, has, anyone = who[groups], data.bits[parent, level], np.uint64(0)
                for word in range(words):
                    part[word] = whole[word] & has[word]
                    anyone |= part[word]
                groups += anyone != 0
            for word in range(words):
                whole[word] &= first[word]
    table = np.empty((groups, data.levels[node]), np.int64)
    for group in range(groups):
        for level in range(data.levels[node]):
            whole, has, total = who[group], data.bits[node, level], np.uint64(0)
            for word in range(words):
                total += count_bits(whole[word] & has[word])
            table[group, level] = total
    return table


@compiled
def _regressions(
    data: Data, node: int, parents: np.ndarray, configurations: int, slopes: int
) -> tuple[float, float]:
    """One on the continuous parents for each configuration of the discrete ones."""
    columns, width = np.full(slopes + 2, node), 1  # the intercept, those parents and the node
    for parent in parents:
        if not data.levels[parent]:
            columns[width] = parent
            width += 1
    sums = np.zeros((configurations, slopes + 2, slopes + 2))
    if slopes == len(parents):
        sums[0, 0, 0] = data.people
        for a in range(1, slopes + 2):
            for b in range(1, a + 1):
                sums[0, a, b] = data.products[columns[a], columns[b]]
    else:
        for person, at in enumerate(_configurations(data, parents)):
            sums[at, 0, 0] += 1
            for a in range(1, slopes + 2):
                value = data.values[columns[a], person]
                sums[at, a, 0] += value
                for b in range(1, a + 1):
                    sums[at, a, b] += value * data.values[columns[b], person]
    best = unbiased = -data.people * data.log_sd[node]
    for at in range(configurations):
        people, about_mean = sums[at, 0, 0], sums[at, -1, -1]
        if not people:
            continue
        df = people
        for pivot in range(slopes + 1):  # which leaves the residual sum of squares in the corner
            if sums[at, pivot, pivot] > _SINGULAR * people:
                df -= 1
                for a in range(pivot + 1, slopes + 2):
                    ratio = sums[at, a, pivot] / sums[at, pivot, pivot]
                    for b in range(pivot + 1, a + 1):
                        sums[at, a, b] -= ratio * sums[at, b, pivot]
        squares = sums[at, -1, -1]
        exact = squares < _SINGULAR * people
        if not data.products[node, node] or (
            slopes == len(parents) and (exact or df > people - slopes - 1)
        ):
            return IMPOSSIBLE, IMPOSSIBLE
        if not exact:
            best -= people / 2 * (math.log(2 * math.pi * squares / people) + 1)
            unbiased -= people / 2 * math.log(2 * math.pi * squares / df) + df / 2
            continue
        # A group of a few is scored as if the node had no parents, so it costs the rest no arc.
        own = -people * math.log(_ALIKE_SD) if df >= FEWEST_ALIKE - 1 else -about_mean / 2
        best += own - people / 2 * math.log(2 * math.pi)
        unbiased += own - people / 2 * math.log(2 * math.pi)
    return best, unbiased


@compiled
def likeliest_parent(
    data: Data, node: int, parents: np.ndarray, candidates: np.ndarray, usable: np.ndarray
) -> int:
    """In a Gaussian network, the usable candidate with the largest partial correlation, or -1.

    One elimination serves them all, where scoring each would repeat it.
    """
    count = len(data.products)
    rows, left = np.empty((len(parents) + 1, count)), np.full(count, float(data.people))
    for a in range(len(rows)):
        own, row = parents[a] if a < len(parents) else node, rows[a]
        for other in range(count):
            row[other] = data.products[own, other]
        for b in range(a):
            earlier, weight = rows[b], rows[b, own]
            for other in range(count):
                row[other] -= weight * earlier[other]
        if a < len(parents):
            scale = 1 / np.sqrt(row[own])
            for other in range(count):
                row[other] *= scale
                left[other] -= row[other] ** 2
    best, most = -1, 0.0
    for other in candidates:
        explained = rows[-1, other] ** 2
        if usable[other] and left[other] > 1e-6 * data.people and explained > most * left[other]:
            best, most = other, explained / left[other]
    return best


def node_scores(data: Data, dag: np.ndarray) -> np.ndarray:
    """`dag[a, b]` is an arc from a to b, here and throughout."""
    families = [np.flatnonzero(column) for column in dag.T]
    return np.array([score(data, node, own, len(own)) for node, own in enumerate(families)])
