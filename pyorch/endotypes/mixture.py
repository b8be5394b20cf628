"""The mixture model on one cohort: its search, its sampling and its per-person output."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import lgamma
from pathlib import Path
from typing import Any

import numpy as np

from pyorch.endotypes.cohort import Cohort
from pyorch.endotypes.estimates import Estimates
from pyorch.endotypes.labels import Labels, matching, nearest
from pyorch.endotypes.proposals import Proposer
from pyorch.endotypes.stan_data import LOG_LIK, MEMBERSHIP, PREDICTIONS, Rows, stan_data
from pyorch.options import Method
from pyorch.parallel import Workers
from pyorch.stan.approximations import Approximation, laplace
from pyorch.stan.build import Program
from pyorch.stan.draws import Draws
from pyorch.stan.importance import leave_one_out
from pyorch.stan.model import Model, StanError
from pyorch.stan.sampling import Posterior
from pyorch.stan.search import Hooks, Mode, Proposal, Search, search
from pyorch.stan.weighing import Region

_BLOCK, _BLOCK_CELLS = 1500, 2_000_000  # the most people and numbers in one call's output
_ALIGNMENT_PEOPLE = 200
# The more people there are, the less each one moves the posterior, and the fewer draws LOO needs.
_LOO_CELLS = 1_200_000
_FEWEST_LOO_DRAWS = 200


@dataclass(frozen=True)
class Mixture:
    program: Program
    cohort: Cohort
    scratch: Path
    workers: Workers

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.program.source, self.cohort.anchor)

    @cached_property
    def free(self) -> Model:
        """The model without the anchor's constraint, which would trap mirror-image starts."""
        return self.model(stan_data(self.cohort))

    @cached_property
    def gate_only(self) -> bool:
        """Whether the model's memberships ignore the outcomes, as when each is mixed separately."""
        if self.cohort.classes == 1:
            return False
        point, people = self.test_point(0), self.sample_of_people(_ALIGNMENT_PEOPLE)
        membership = self.generate(point, people, MEMBERSHIP)["membership"]
        return np.allclose(
            membership, self.generate(point, people, PREDICTIONS)["gate_probability"]
        )

    def test_point(self, number: int) -> Draws:
        """A proposal, with Stan's own initial values for any added parameters."""
        init = self.hooks.propose(self.workers.rng("test point", number))
        method = "sample num_warmup=0 num_samples=1 adapt engaged=0 algorithm=fixed_param"
        seed = self.workers.seed("test point", number)
        return self.free.parameters(self.free.run(method, seed, init)[0])

    def model(self, data: dict[str, Any]) -> Model:
        prior = partial(
            Model, self.program, data | {"use_likelihood": 0}, self.scratch, self.workers
        )
        return Model(self.program, data, self.scratch, self.workers, prior)

    @cached_property
    def hooks(self) -> Hooks:
        proposer = Proposer(self.cohort)

        def rearranger(mode: Mode) -> Proposal:
            everyone = np.arange(len(self.cohort))
            membership = self.generate(mode.centre, everyone, MEMBERSHIP)["membership"][0]
            return partial(proposer.rearranged, membership)

        return Hooks(
            propose=proposer,
            # With two classes, a merge leaves nothing of the mode.
            rearranger=rearranger if self.cohort.classes > 2 else None,
            relabel=self.labels.in_order,
            log_copies=lgamma(self.cohort.classes + 1),
            aligner=self._aligner,
            constrain=self._with_anchor,
            derive=Estimates(self.cohort).values,
        )

    def search(self, method: Method, starts: int | None, to_beat: float = -np.inf) -> Search:
        return search(self.free, self.hooks, method, starts, to_beat)

    def posterior(self, region: Region) -> tuple[Posterior, bool]:
        """A mode's posterior, and whether the anchor's constraint holds in it."""
        posterior = region.posterior
        assert posterior is not None
        if posterior.resampled and self.labels.anchor_separates(posterior.draws):
            return replace(posterior, draws=self.labels.constrained(posterior.draws)), True
        return posterior, region.constrained

    def generate(
        self, draws: Draws, people: Rows, per_person: int, task: int = 0, digits: int = 6
    ) -> Draws:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            data = stan_data(self.cohort, people, per_person=per_person)
            model = Model(self.program, data, Path(folder), self.workers)
            return model.generate(
                draws, self.workers.seed(f"per person {per_person}", task), digits
            )

    def in_blocks(
        self, draws: Draws, people: np.ndarray, per_person: int, reduce: Callable[[Draws], Any]
    ) -> list[Any]:
        """`reduce` of each block of people's generated quantities."""
        size = max(min(_BLOCK, _BLOCK_CELLS // (len(draws) * self._width(per_person))), 1)
        blocks = np.array_split(people, -(-len(people) // size))
        return self.workers.map(
            lambda n: reduce(self.generate(draws, blocks[n], per_person, n)), range(len(blocks))
        )

    def leave_one_out(self, draws: Draws) -> np.ndarray:
        """`importance.leave_one_out` for the people who have an outcome."""
        people = np.flatnonzero(self.cohort.informed)
        thinned = draws.thin(max(_LOO_CELLS // len(people), _FEWEST_LOO_DRAWS))
        return np.hstack(
            self.in_blocks(thinned, people, LOG_LIK, lambda g: leave_one_out(g["log_lik"]))
        )

    def sample_of_people(self, most: int) -> np.ndarray:
        """The rows of up to `most` people who have an outcome."""
        informed = np.flatnonzero(self.cohort.informed)
        return np.sort(self.workers.rng("people").permutation(informed)[:most])

    def _width(self, per_person: int) -> int:
        """How many numbers Stan writes for one person and one draw."""
        classes, each = self.cohort.classes, len(self.cohort.outcomes) + 1
        return {MEMBERSHIP: classes, LOG_LIK: 1, PREDICTIONS: classes * each}.get(per_person, each)

    def _with_anchor(self, mode: Mode) -> tuple[Model, Approximation] | None:
        """The constrained model and its Gaussian, if the constraint leaves the mode whole."""
        if mode.optimum is None or not self.labels.anchor_separates(mode.approximation.draws):
            return None
        model = self.model(stan_data(self.cohort, anchored=True))
        seed = self.workers.seed("anchor")
        try:
            with self.workers.progress.bar("Finding the mode's covariance"):
                optimum, _ = model.optimize(mode.optimum.point(), seed)
                return model, laplace(model, optimum, seed, draws=200)
        except StanError:  # it has no proper mode under the constraint
            return None

    def _aligner(self, mode: Mode) -> Callable[[Draws], Draws]:
        """Relabels each draw so that its memberships are closest to the mode's."""
        if self.cohort.classes == 1:
            return lambda draws: draws
        if self.gate_only:  # memberships then say too little about the classes
            return lambda draws: self.labels.permute(
                draws, nearest(draws, mode.approximation.draws)
            )
        people = self.sample_of_people(_ALIGNMENT_PEOPLE)
        centre = mode.centre
        reference = self.generate(centre, people, MEMBERSHIP)["membership"][0]

        def align(draws: Draws) -> Draws:
            def orders(rows: np.ndarray) -> np.ndarray:
                found = self.generate(draws.take(rows), people, MEMBERSHIP)
                return matching(found["membership"], reference)

            parts = np.array_split(np.arange(len(draws)), -(-len(draws) // 2000))
            return self.labels.permute(draws, np.concatenate(self.workers.map(orders, parts)))

        return align
