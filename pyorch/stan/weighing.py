"""Weigh a search's modes by their evidence, and draw from each one that has weight."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import logsumexp

from pyorch.options import DRAWS
from pyorch.runs.timings import Timings, timed
from pyorch.stan import evidence, importance, sampling
from pyorch.stan.approximations import laplace
from pyorch.stan.diagnostics import LEAST_ESS, Diagnosis
from pyorch.stan.draws import Draws, stack
from pyorch.stan.evidence import Evidence
from pyorch.stan.model import Model, StanError
from pyorch.stan.sampling import CHAINS, GLANCE, IMPORTANCE, Attempt, Posterior
from pyorch.stan.search import Hooks, Mode, Search, Start

LEAST_WEIGHT = 0.01  # of the mass, for a mode to be sampled and reported
MOST_SAMPLED = 8
DOUBT = 3.0  # log units by which an unreliable estimate of the evidence is taken to be too low
_HOPELESS = 1.5  # the SD of log p - log q, beyond which more draws cannot make the weights even
_FEWEST_DRAWS = 2000  # when importance sampling is given more than the search's draws


@dataclass(eq=False)
class Region:
    """A distinct mode: one optimum, or several between which the chains move."""

    optima: list[Mode]
    evidence: Evidence
    posterior: Posterior | None = None
    constrained: bool = False  # whether HMC ran on the model that `Hooks.constrain` gave
    weight: float = np.nan

    @property
    def starts(self) -> list[Start]:
        return [start for mode in self.optima for start in mode.starts]

    @property
    def best(self) -> Start:
        return max(self.starts, key=lambda start: start.elbo)

    @property
    def in_full(self) -> bool:
        return self.posterior is not None and self.posterior.reported.sampler != GLANCE

    @property
    def draws(self) -> Draws:
        assert self.posterior is not None
        return self.posterior.draws

    @property
    def ceiling(self) -> float:
        return self.evidence.log + (0 if self.evidence.reliable else DOUBT)


class Weighing:
    """`regions` holds the sampled modes by weight, and then the others by ELBO."""

    def __init__(
        self,
        model: Model,
        hooks: Hooks,
        search: Search,
        draws: int = DRAWS,
        timings: Timings | None = None,
    ) -> None:
        """Estimating the evidence is a stage of its own in `timings`."""
        self._timed = partial(timed, {} if timings is None else timings, "evidence")
        self.model, self.hooks, self.search, self._draws = model, hooks, search, draws
        self.regions = [
            Region([mode], evidence.by_importance(mode.approximation.log_ratios, hooks.log_copies))
            for mode in search.modes
        ]
        self._aligners: dict[Mode, Callable[[Draws], Draws]] = {}
        self._resampled: dict[Mode, tuple[Evidence, Posterior] | None] = {}
        self._rank()

    @property
    def log_evidence(self) -> float:
        return float(logsumexp([region.evidence.log for region in self.regions]))

    @property
    def log_evidence_se(self) -> float:
        return float(np.hypot.reduce([r.weight * r.evidence.se for r in self.regions]))

    @property
    def reliable(self) -> bool:
        return all(r.evidence.reliable for r in self.regions if r.weight > LEAST_WEIGHT)

    @property
    def reported(self) -> list[Region]:
        """The best mode, and the others that have weight and were sampled."""
        best, *others = self.regions
        return [best, *(r for r in others if r.in_full and r.weight > LEAST_WEIGHT)]

    def survey(self) -> None:
        """Evidence and draws for the best mode, at a bounded cost."""
        self._settle(self.regions[0], quick=True, patient=False)

    def complete(self, quick: bool = False) -> None:
        """Evidence and draws that pass the checks, for every mode that has weight."""
        self._settle(self.regions[0], quick, patient=True)
        looked, finished = {self.regions[0]}, {self.regions[0]}
        while len(finished) < MOST_SAMPLED:
            least = self.log_evidence + np.log(LEAST_WEIGHT)
            heavy = [r for r in self.regions if r in looked - finished and r.evidence.log > least]
            unseen = [r for r in self.regions if r not in looked and r.ceiling > least]
            if heavy:
                finished.add(heavy[0])
                self._settle(heavy[0], quick, patient=True)
            elif unseen and len(looked) < 2 * MOST_SAMPLED:
                # A look comes first, since most lesser optima prove to be part of another mode.
                region = max(unseen, key=lambda r: r.evidence.log)
                looked.add(region)
                with suppress(StanError):
                    self._settle(region, quick=True, patient=False)
            else:
                break

    def _settle(self, region: Region, quick: bool, patient: bool) -> None:
        if region.in_full and region.posterior and (quick or not region.posterior.resampled):
            return
        mode = region.optima[0]
        if len(region.optima) == 1 and (quick or not region.evidence.reliable):
            found, posterior = self._importance(mode) or (region.evidence, None)
            if found.reliable or region.evidence.method == found.method:
                region.evidence = found
            if quick and found.reliable and posterior and self._suffices(region, posterior):
                region.posterior = posterior
                self._rank()
                return
        self._run_chains(region, patient)
        self._rank()

    def _suffices(self, region: Region, weighted: Posterior) -> bool:
        # Importance sampling sees one optimum, so it cannot stand for two that overlap.
        enough = weighted.reported.diagnosis.least_ess >= LEAST_ESS
        return enough and not self._reached(region, weighted.draws)

    def _run_chains(self, region: Region, patient: bool) -> None:
        mode, align = region.optima[0], self._aligner(region.optima[0])
        model, start, log_copies = self.model, mode.approximation, self.hooks.log_copies
        if not patient:
            region.posterior = sampling.glance(model, start, align)
        elif constrained := self.hooks.constrain(mode):
            (model, start), log_copies, region.constrained = constrained, 0.0, True
            region.posterior = sampling.sample(
                model, start, derive=self.hooks.derive, draws=self._draws
            )
        else:
            region.posterior = sampling.sample(model, start, align, self.hooks.derive, self._draws)

        for other in self._reached(region, region.draws):
            if other.in_full:  # its longer chains have already spoken for both
                other.optima += region.optima
                self.regions.remove(region)
                return
            region.optima += other.optima
            self.regions.remove(other)
        if (
            len(region.optima) > 1
            or region.evidence.method == "bridge"
            or not region.evidence.reliable
        ):
            with self._timed(), self.model.workers.progress.bar("Evidence, by bridge sampling"):
                try:
                    found = evidence.by_bridge(model, region.posterior, self._constant + log_copies)
                    region.evidence = replace(found, pareto_k=region.evidence.pareto_k)
                except StanError:
                    region.evidence = replace(region.evidence, reliable=False)

    def _importance(self, mode: Mode) -> tuple[Evidence, Posterior] | None:
        """The evidence and the posterior from many more draws of a mode's Gaussian."""
        if mode not in self._resampled:
            self._resampled[mode] = None
            if mode.approximation.covariance is not None and mode.approximation.misfit < _HOPELESS:
                bar = self.model.workers.progress.bar("Importance sampling")
                with self._timed(), suppress(StanError), bar:
                    self._resampled[mode] = self._resample(mode)
        return self._resampled[mode]

    def _resample(self, mode: Mode) -> tuple[Evidence, Posterior]:
        workers, stage = self.model.workers, f"importance {mode.starts[0].number}"
        count = max(2 * self._draws, _FEWEST_DRAWS) - len(mode.approximation.draws)
        seeds, constant = [workers.seed(stage, n) for n in range(2)], self._constant
        more = workers.map(
            lambda seed: laplace(self.model, mode.centre, seed, constant, count // 2), seeds
        )
        parts = [mode.approximation, *more]
        log_ratios = np.concatenate([part.log_ratios for part in parts])
        log_weights, _ = importance.smoothed(log_ratios)
        rows = importance.resample(log_weights, len(log_weights), workers.rng(stage))
        draws = stack([part.output for part in parts if part.output is not None]).take(rows)
        size = importance.effective_size(log_weights)
        attempt = Attempt(IMPORTANCE, len(draws), Diagnosis(np.nan, size, size, 0))
        found = evidence.by_importance(log_ratios, self.hooks.log_copies)
        return found, Posterior(draws, attempt, [attempt])

    def _reached(self, region: Region, draws: Draws) -> list[Region]:
        """The other modes whose centres these draws get to."""
        others = [other for other in self.regions if other is not region]
        if not others:
            return []
        centres = stack([other.optima[0].centre for other in others])
        centres = self._aligner(region.optima[0])(centres)
        found = reaches(self.model.parameters(draws).values, centres.values)
        return [other for other, reached in zip(others, found, strict=True) if reached]

    def _aligner(self, mode: Mode) -> Callable[[Draws], Draws]:
        if mode not in self._aligners:
            self._aligners[mode] = self.hooks.aligner(mode)
        return self._aligners[mode]

    @cached_property
    def _constant(self) -> float:
        if self.search.constant is not None:
            return self.search.constant
        return self.model.dropped_constant(self.search.modes[0].centre)

    def _rank(self) -> None:
        for region in self.regions:
            region.weight = float(np.exp(region.evidence.log - self.log_evidence))
        self.regions.sort(key=lambda r: (0, -r.weight) if r.in_full else (1, -r.best.elbo))


def reaches(draws: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether the chains get as far as each point.

    The point must be within the draws' range in every parameter, and half of the chains must pass
    it along the direction that best separates it from them.
    """
    inside = ((draws.min(axis=0) <= points) & (points <= draws.max(axis=0))) | (
        np.ptp(draws, axis=0) == 0
    )
    mean, spread = draws.mean(axis=0), np.maximum(draws.std(axis=0), 1e-12)
    z, targets = (draws - mean) / spread, (points - mean) / spread
    directions = np.linalg.solve(z.T @ z / len(z) + 1e-3 * np.eye(z.shape[1]), targets.T)
    beyond = z @ directions >= (targets.T * directions).sum(axis=0)
    chains = sum(chain.any(axis=0) for chain in np.array_split(beyond, CHAINS))
    return inside.all(axis=1) & (chains >= CHAINS / 2)
