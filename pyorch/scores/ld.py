"""From one region's marginal effects and a panel's genotypes to joint weights."""

from dataclasses import dataclass

import numpy as np

from pyorch.scores.spec import Ld

_RANK_TOLERANCE = 1e-10  # of the largest eigenvalue
_SLACK = 0.02  # the share of a variant that a panel cannot vouch for, however strong the LD
_LEAST_SURPRISE = 5.0  # in z
_CLOSE, _TIGHT = 0.45, 0.7  # the r² with the others from which a sign, and a size, is judged


class Correlations:
    """A region's matrix R. With more variants than people it is never formed, so work is linear."""

    def __init__(self, unit: np.ndarray) -> None:
        """`unit` is variants by people, with each row centred and of length 1."""
        self._unit, self._formed = unit, unit.shape[0] <= unit.shape[1]
        self._gram = unit @ unit.T if self._formed else unit.T @ unit

    def ridge(self, effects: np.ndarray, amount: float) -> np.ndarray:
        """A ridge for each variant, in proportion to its LD score and inversely to its effect.

        By the LD score, its summed r² with all, a signal is shrunk alike whether one variant tags
        it or a thousand. By the effect, weight goes to the best tags. The last factor undoes the
        shrinkage for a lone variant, and for a block in perfect LD.
        """
        pair = (self._gram, self._gram) if self._formed else (self._unit @ self._gram, self._unit)
        strength = np.maximum(np.abs(effects) / (np.abs(effects).max() or 1), 1e-6)
        ridges = amount * np.einsum("ij,ij->i", *pair) / strength
        if self._formed:
            return (1 + amount) * np.linalg.solve(self._gram + np.diag(ridges), effects)
        scaled = self._unit / ridges[:, None]
        inner = np.eye(len(self._gram)) + self._unit.T @ scaled
        return (1 + amount) * (effects / ridges - scaled @ np.linalg.solve(inner, effects @ scaled))

    def pseudoinverse(self, effects: np.ndarray, method: Ld, amount: float) -> np.ndarray:
        values, vectors = np.linalg.eigh(self._gram)
        least = max(amount if method == "floor" else 0, _RANK_TOLERANCE) * values[-1]
        if method == "truncate":  # the fewest components that hold all but `amount`
            cut = np.searchsorted(np.cumsum(values), (amount + 1e-12) * values.sum())
            least = max(values[min(cut, len(values) - 1)], least)
        kept = values >= least * (1 - 1e-9)  # ties stay together
        values, vectors = values[kept], vectors[:, kept]
        if not self._formed:
            vectors = self._unit @ (vectors / np.sqrt(values))
        return vectors @ (effects @ vectors / values)

    def surprises(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For a variant that LD contradicts, its z given all the others. For the rest, zero.

        Two true signals can mask each other in moderate LD, so a variant is judged only if the
        others predict it well. A true effect then leaves a residual that is small beside its own z.
        A wrong sign leaves twice that z, which outweighs the region's lead. Also returns
        which variants are as surprising, whether or not they can be judged.
        """
        inverse = np.linalg.inv(self._gram + _SLACK * np.eye(len(self._gram)))
        if self._formed:
            solved, precision = inverse @ z, inverse.diagonal()
        else:
            mapped = self._unit @ inverse
            solved = (z - mapped @ (z @ self._unit)) / _SLACK
            precision = (1 - np.einsum("ij,ij->i", mapped, self._unit)) / _SLACK
        residual, conditional = solved / precision, np.abs(solved) / np.sqrt(precision)
        size = np.maximum(np.abs(z), np.abs(z - residual))
        explained = 1 - 1 / precision
        bar = np.select([explained > _TIGHT, explained > _CLOSE], [0.5 * size, size], np.inf)
        odd = (np.abs(residual) > _LEAST_SURPRISE) & (conditional > 1.25 * np.abs(z).max())
        return np.where(odd & (np.abs(residual) > bar), conditional, 0), odd & (
            np.abs(residual) > size
        )


@dataclass(frozen=True)
class Solution:
    kept: np.ndarray  # whether each variant agrees with the LD
    masked: np.ndarray  # whether it opposes LD that is too weak to rule it out
    weights: np.ndarray  # for each copy of the counted allele; 0 where not kept
    sd: np.ndarray  # of each genotype in the panel
    score_sd: float  # in the panel


def solve(
    dosages: np.ndarray, beta: np.ndarray, z: np.ndarray | None, method: Ld, amount: float
) -> Solution:
    """The weights D⁻¹R⁻¹Dβ, where D holds the genotypes' SDs. Overwrites `dosages`.

    With `z`, variants whose effects disagree with the LD are first left out, the worst first.
    """
    dosages -= dosages.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", dosages, dosages))
    dosages *= 1 / lengths[:, None]
    sd = lengths / np.sqrt(dosages.shape[1])
    effects, kept, weights = beta * sd, np.ones(len(sd), bool), np.zeros(len(sd))
    ld, masked = Correlations(dosages), np.zeros(len(sd), bool)
    if z is not None and effects.any():
        # It is the effects that enter the score, so it is they that are checked, on the scale of z.
        scaled = effects * np.median(np.abs(z[effects != 0] / effects[effects != 0]))
        while (found := ld.surprises(scaled[kept]))[0].any():
            # Where two variants contradict only each other, neither can be trusted.
            kept[kept] = found[0] < 0.85 * found[0].max()
            if not kept.any():
                return Solution(kept, masked, weights, sd, 0.0)
            ld = Correlations(dosages[kept])
        masked[kept] = found[1]
    if method == "ridge":
        weights[kept] = ld.ridge(effects[kept], amount)
    else:
        weights[kept] = ld.pseudoinverse(effects[kept], method, amount)
    return Solution(kept, masked, weights / sd, sd, float(np.linalg.norm(weights @ dosages)))
