"""From one region's marginal effects and a panel's genotypes to joint weights."""

from dataclasses import dataclass

import numpy as np

from pyorch.scores.settings import Ld

_RANK_TOLERANCE = 1e-10  # of the largest eigenvalue
_SLACK = 0.02  # the share of a variant that a panel cannot vouch for, however strong the LD
_LEAST_SURPRISE = 5.0  # in z


@dataclass(frozen=True)
class Spectrum:
    """The correlation matrix's eigenvalues that are not zero, largest first, and their vectors."""

    values: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(cls, unit: np.ndarray) -> "Spectrum":
        """`unit` is variants by people, with each row centred and of length 1."""
        wide = unit.shape[0] <= unit.shape[1]
        values, vectors = np.linalg.eigh(unit @ unit.T if wide else unit.T @ unit)
        kept = np.flatnonzero(values > _RANK_TOLERANCE * values[-1])[::-1]
        values, vectors = values[kept], vectors[:, kept]
        return cls(values, vectors if wide else unit @ (vectors / np.sqrt(values)))

    def solve(self, effects: np.ndarray, method: Ld, amount: float) -> tuple[np.ndarray, int]:
        """R⁻¹ times standardised effects, and the number of components used."""
        if method == "ridge":
            return self._ridge(effects, amount), len(self.values)
        least = amount * self.values[0]
        if method == "truncate":
            before = np.cumsum(self.values) - self.values
            least = self.values[before <= max(1 - amount - 1e-9, 0) * self.values.sum()][-1]
        count = int(np.sum(self.values >= least * (1 - 1e-9)))  # ties are kept together
        vectors = self.vectors[:, :count]
        return vectors @ (effects @ vectors / self.values[:count]), count

    def surprises(self, z: np.ndarray) -> np.ndarray:
        """For a variant that LD contradicts, its z given all the others. For the rest, zero.

        A true effect, or LD that is a little off, leaves a residual that is small beside the
        variant's own z. A wrong sign leaves twice that z, and if the others predict the variant
        well, it then outweighs the region's lead.
        """
        gains = 1 / ((1 - _SLACK) * self.values + _SLACK) - 1 / _SLACK
        precision = self.vectors**2 @ gains + 1 / _SLACK
        residual = self._ridge(z, _SLACK) / precision
        conditional = np.abs(residual) * np.sqrt(precision)
        size = np.maximum(np.abs(z), np.abs(z - residual))
        wrong = np.abs(residual) > np.maximum(_LEAST_SURPRISE, 0.5 * size)
        return np.where(wrong & (conditional > 1.25 * np.abs(z).max()), conditional, 0)

    def _ridge(self, effects: np.ndarray, amount: float) -> np.ndarray:
        """Shrinks R towards the identity, so that a variant in LD with none keeps its effect."""
        gains = 1 / ((1 - amount) * self.values + amount) - 1 / amount
        return self.vectors @ (effects @ self.vectors * gains) + effects / amount


@dataclass(frozen=True)
class Solution:
    kept: np.ndarray  # whether each variant agrees with the LD
    weights: np.ndarray  # for each copy of the counted allele; 0 where not kept
    sd: np.ndarray  # of each genotype in the panel
    rank: int
    components: int
    score_sd: float  # in the panel


def solve(
    dosages: np.ndarray,
    beta: np.ndarray,
    z: np.ndarray | None,
    method: Ld,
    amount: float,
) -> Solution:
    """The weights D⁻¹R⁻¹Dβ, where D holds the genotypes' SDs. Overwrites `dosages`.

    With `z`, variants whose effects disagree with the LD are first left out, the worst first.
    """
    dosages -= dosages.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", dosages, dosages))
    dosages /= lengths[:, None]
    sd = lengths / np.sqrt(dosages.shape[1])
    effects, kept, weights = beta * sd, np.ones(len(sd), bool), np.zeros(len(sd))
    spectrum = Spectrum.of(dosages)
    if z is not None and effects.any():
        # It is the effects that enter the score, so it is they that are checked, on the scale of z.
        scaled = effects * np.median(np.abs(z[effects != 0] / effects[effects != 0]))
        while (surprises := spectrum.surprises(scaled[kept])).any():
            # Where two variants contradict only each other, neither can be trusted.
            kept[kept] = surprises < 0.85 * surprises.max()
            if not kept.any():
                return Solution(kept, weights, sd, 0, 0, 0.0)
            spectrum = Spectrum.of(dosages[kept])
    weights[kept], components = spectrum.solve(effects[kept], method, amount)
    spread = np.linalg.norm(weights @ dosages)
    return Solution(kept, weights / sd, sd, len(spectrum.values), components, float(spread))
