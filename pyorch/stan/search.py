"""Run many starts, group them into distinct modes and rank the modes by ELBO."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.special import logsumexp

from pyorch.errors import ComputationError
from pyorch.options import Method
from pyorch.stan import approximations
from pyorch.stan.approximations import Approximation
from pyorch.stan.draws import Draws
from pyorch.stan.model import Init, Model, StanError

FEWEST_STARTS = 20
MOST_STARTS = 200
_MOST_WHEN_BEHIND = 30
REPEATS = 4  # how many starts must reach the best mode
_ROUND = 10  # fixed, so that the search stops at the same start on any number of cores
_SAME_HEIGHT = 0.1  # log density within which two optima may be one
_SAME_OPTIMUM = 0.5  # and the most by which they differ in any parameter, in SDs
_SAME_REGION = 3.0  # the same for the means of approximations that have no optimum
_POOR_GAUSSIAN = 4.0  # the SD of log p - log q
_FAR_BEHIND = 100.0  # log density, at which no better Gaussian could give a mode weight
_MOVES = 20  # from the best mode, none of which may find a better one
_PARENTS = 3  # lesser modes from which further moves are made

Proposal = Callable[[np.random.Generator], Init]


@dataclass(frozen=True)
class Hooks:
    """What an analysis knows about its model and the engine does not."""

    # Initial values for one start.
    propose: Proposal = lambda rng: {}
    # Gives proposals that keep most of a mode and change the rest. Such a start is a move.
    rearranger: Callable[["Mode"], Proposal] | None = None
    # How many starts a default search makes before it asks whether the best mode has repeated.
    fewest_starts: int = FEWEST_STARTS
    # Puts the labels of a solution in order, so that mirror images coincide.
    relabel: Callable[[Draws], Draws] = lambda draws: draws
    # The log of the number of mirror images, whose mass each ELBO then includes.
    log_copies: float = 0.0
    # Gives the function that relabels each draw to match a mode.
    aligner: Callable[["Mode"], Callable[[Draws], Draws]] = lambda mode: lambda draws: draws
    # Gives a model whose constraint keeps one mirror image, and its Gaussian, if there is one.
    constrain: Callable[["Mode"], tuple[Model, Approximation] | None] = lambda mode: None
    # Further quantities that must converge.
    derive: Callable[[Draws], np.ndarray] | None = None


@dataclass
class Start:
    """One start. If it failed, it has an `error` and no `approximation`."""

    number: int
    method: Method
    approximation: Approximation | None = None
    mean: Draws | None = None
    optimum: Draws | None = None
    height: float = np.nan  # the log density at the optimum
    error: str = ""
    elbo: float = np.nan
    elbo_se: float = np.nan
    parent: "Mode | None" = None  # the mode that it was a move from


@dataclass(eq=False)
class Mode:
    """The starts that reached one optimum. `optimum` is None if there is no proper one."""

    approximation: Approximation
    optimum: Draws | None = None
    height: float = np.nan
    starts: list[Start] = field(default_factory=list)
    method: Method = "laplace"

    @property
    def best(self) -> Start:
        return max(self.starts, key=lambda start: start.elbo)

    @property
    def centre(self) -> Draws:
        if self.optimum is not None:
            return self.optimum
        # A mean of draws can break a constraint, such as a unit vector's.
        return self.approximation.draws.take([int(self.approximation.log_ratios.argmax())])

    def distance(self, point: Draws) -> float:
        """The largest difference from the mode in any parameter, in SDs."""
        draws = self.approximation.draws
        centre = draws.mean() if self.optimum is None else self.optimum
        spread = np.maximum(draws.values.std(axis=0), 1e-8)
        return float((np.abs(point.values - centre.values) / spread).max())


@dataclass(frozen=True)
class Search:
    """All starts in order, and the modes from best to worst."""

    starts: list[Start]
    modes: list[Mode]
    constant: float | None = None  # the model's `dropped_constant`, if the search needed it

    @property
    def repeated(self) -> bool:
        return bool(self.modes) and arrivals(self.modes[:1]) >= REPEATS


def arrivals(modes: list[Mode]) -> int:
    """How many starts reached these modes. A move that only came back says nothing."""
    return sum(start.parent not in modes for mode in modes for start in mode.starts)


def search(
    model: Model,
    hooks: Hooks,
    method: Method = "laplace",
    starts: int | None = None,
    to_beat: float = -np.inf,
) -> Search:
    """Make exactly `starts` starts, or by default go on until the best mode has been repeated.

    A search whose best ELBO is below `to_beat` ends sooner, since its modes are of no further use.
    """
    searcher = _Searcher(model, hooks, method)
    found = searcher.extend(min(starts or hooks.fewest_starts, hooks.fewest_starts))
    while starts and len(found.starts) < starts:
        found = searcher.extend(min(_ROUND, starts - len(found.starts)))
    # A search in which every start failed is not made longer: the cause is in the model.
    while not starts and found.modes and len(found.starts) < MOST_STARTS:
        behind = len(found.starts) >= _MOST_WHEN_BEHIND and found.modes[0].best.elbo < to_beat
        if behind or (found.repeated and not searcher.untried):
            break
        found = searcher.extend(_ROUND)
    if not found.modes:
        raise ComputationError(
            f"All {len(found.starts)} starts failed. The first said: {found.starts[0].error}"
        )
    return found


class _Searcher:
    def __init__(self, model: Model, hooks: Hooks, method: Method) -> None:
        self.model, self.hooks, self.method = model, hooks, method
        self.workers = model.workers
        self.starts: list[Start] = []
        self.modes: list[Mode] = []
        self.constant: float | None = None
        self._moves: dict[Mode, Proposal] = {}

    @property
    def ranked(self) -> list[Mode]:
        return sorted(self.modes, key=lambda mode: -mode.best.elbo)

    @property
    def untried(self) -> bool:
        """Whether moves from the best mode might yet find a better one."""
        if not self.hooks.rearranger or len(self.modes) < 2:
            return False
        best = self.ranked[0]
        return sum(start.parent is best for start in self.starts) < _MOVES

    def _parents(self, numbers: range) -> list[Mode | None]:
        """The best mode until it has been tried. Then lesser ones, in turn with fresh starts."""
        if not self.hooks.rearranger or len(self.modes) < 2:
            return [None] * len(numbers)
        best, *others = self.ranked[: 1 + _PARENTS]
        parents = [
            best if self.untried else others[n // 2 % len(others)] if n % 2 else None
            for n in numbers
        ]
        for mode in parents:
            if mode and mode not in self._moves:
                self._moves[mode] = self.hooks.rearranger(mode)
        return parents

    def extend(self, count: int) -> Search:
        numbers = range(len(self.starts) + 1, len(self.starts) + count + 1)
        parents = zip(numbers, self._parents(numbers), strict=True)
        new = [Start(number, self.method, parent=parent) for number, parent in parents]
        label = f"Starts {numbers[0]} to {numbers[-1]} ({self.method})"
        with self.workers.progress.bar(label, count + 1) as advance:

            def run(start: Start) -> None:
                self._climb(start)
                advance(1)

            self.workers.map(run, new)
            known = len(self.modes)
            unplaced = self._group_by_optimum(new)
            self.workers.map(self._mend, self._worth_mending(self.modes[known:]))
            for mode in self.modes:
                for start in (s for s in mode.starts if s.approximation is None):
                    start.approximation, start.mean = mode.approximation, start.optimum
                    start.method = mode.method
            self.workers.map(self._fall_back, unplaced)
            self._group_by_mean(unplaced)
        for start in new:
            if start.approximation:
                start.elbo = start.approximation.elbo + self.hooks.log_copies
                start.elbo_se = start.approximation.elbo_se
        self.starts += new
        return Search(self.starts, self.ranked, self.constant)

    def _init(self, start: Start) -> Init:
        propose = self._moves[start.parent] if start.parent else self.hooks.propose
        return propose(self.workers.rng("proposal", start.number))

    def _climb(self, start: Start) -> None:
        """Whatever the method, a start's mode is the optimum that L-BFGS climbs to from it."""
        seed = self.workers.seed("start", start.number)
        try:
            if self.method == "laplace":
                optimum, height = self.model.optimize(self._init(start), seed)
            else:
                optimum, height = self.model.optimize(self._approximate(start).point(), seed)
            ordered = self.hooks.relabel(optimum)
            if not np.allclose(ordered.values, optimum.values):
                # An edited model need not be symmetric in the labels.
                optimum, height = self.model.optimize(ordered.point(), seed)
            start.optimum, start.height = optimum, height
        except StanError as error:
            start.error = "" if start.approximation else str(error)

    def _approximate(self, start: Start) -> Draws:
        init, seed = self._init(start), self.workers.seed("start", start.number)
        if start.method == "pathfinder":
            found = approximations.pathfinder(self.model, init, seed)
        else:
            found = approximations.advi(self.model, init, seed, start.method == "fullrank")
        draws = self.hooks.relabel(found.draws)
        start.approximation = Approximation(draws, found.log_ratios, found.extra_se)
        start.mean = draws.mean()
        return start.mean

    def _group_by_optimum(self, starts: list[Start]) -> list[Start]:
        """Place starts in modes, with one Hessian a mode. Returns those with no proper optimum."""
        unplaced = [start for start in starts if not np.isfinite(start.height)]
        waiting = [start for start in starts if np.isfinite(start.height)]
        while waiting := [start for start in waiting if not self._join(start)]:
            leaders: list[Start] = []
            for start in waiting:
                if all(abs(start.height - other.height) > _SAME_HEIGHT for other in leaders):
                    leaders.append(start)
            opened = self.workers.map(partial(self._open, self._constant(leaders)), leaders)
            for leader, mode in zip(leaders, opened, strict=True):
                if mode is None:
                    unplaced.append(leader)
                    waiting = [start for start in waiting if start is not leader]
                else:
                    self.modes.append(mode)
        return sorted(unplaced, key=lambda start: start.number)

    def _constant(self, leaders: list[Start]) -> float:
        if self.constant is None:
            # The lowest optimum is the least likely to be a singularity, where digits are lost.
            optimum = min(leaders, key=lambda start: start.height).optimum
            assert optimum is not None
            self.constant = self.model.dropped_constant(optimum)
        return self.constant

    def _open(self, constant: float, start: Start) -> Mode | None:
        assert start.optimum is not None
        try:
            seed = self.workers.seed("mode", start.number)
            gaussian = approximations.laplace(self.model, start.optimum, seed, constant)
        except StanError:
            return None
        return Mode(gaussian, start.optimum, start.height)

    def _worth_mending(self, opened: list[Mode]) -> list[Mode]:
        """Poor Gaussians among the leading modes. A model with a part to spare has dozens."""
        # Unlike their mean, the largest ratios are not dragged down by a few wild draws.
        leading = sorted(self.modes, key=lambda m: -logsumexp(m.approximation.log_ratios))[:2]
        return [
            mode
            for mode in leading
            if mode in opened
            and mode.approximation.misfit > _POOR_GAUSSIAN
            and not mode.height < leading[0].height - _FAR_BEHIND  # a height may be NaN
        ]

    def _mend(self, mode: Mode) -> None:
        """The curvature at a flat peak overstates its width, and the ELBO suffers for it.

        Pathfinder retraces the climb, and keeps the best Gaussian on the way.
        """
        other = Start(mode.starts[0].number, "pathfinder", parent=mode.starts[0].parent)
        with suppress(StanError):
            nearby = mode.distance(self._approximate(other)) <= _SAME_REGION
            if (
                nearby
                and other.approximation
                and other.approximation.elbo > mode.approximation.elbo
            ):
                mode.approximation, mode.method = other.approximation, other.method

    def _join(self, start: Start) -> bool:
        assert start.optimum is not None
        for mode in self.modes:
            level = abs(start.height - mode.height) <= _SAME_HEIGHT
            if level and mode.distance(start.optimum) <= _SAME_OPTIMUM:
                mode.starts.append(start)
                return True
        return False

    def _fall_back(self, start: Start) -> None:
        """Pathfinder needs no optimum, so it takes over where the Laplace method has none."""
        if start.method == "laplace":
            start.method, start.error = "pathfinder", ""
            try:
                self._approximate(start)
            except StanError as error:
                start.error = str(error)

    def _group_by_mean(self, starts: list[Start]) -> None:
        for start in starts:
            if start.approximation is None or start.mean is None:
                continue
            distances = [mode.distance(start.mean) for mode in self.modes]
            if distances and min(distances) <= _SAME_REGION:
                self.modes[int(np.argmin(distances))].starts.append(start)
            else:
                self.modes.append(Mode(start.approximation, starts=[start], method=start.method))
