"""The mixture model on one cohort: its search, its sampling and its per-person output."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import lgamma
from pathlib import Path
from typing import Any

import numpy as np

from pyorch.endotypes.cohort import Cohort
from pyorch.endotypes.estimates import Estimates
from pyorch.endotypes.labels import Labels, matching
from pyorch.endotypes.proposals import Proposer
from pyorch.endotypes.stan_data import MEMBERSHIP, Rows, stan_data
from pyorch.errors import InputError, listed
from pyorch.options import Method
from pyorch.parallel import Workers
from pyorch.stan.approximations import Approximation, laplace
from pyorch.stan.build import Blocks, Program
from pyorch.stan.draws import Draws
from pyorch.stan.model import Model, StanError
from pyorch.stan.sampling import Posterior, sample
from pyorch.stan.search import Hooks, Mode, Search, search

_BLOCK = 1500  # people in one call, which bounds the size of Stan's output
_ALIGNMENT_PEOPLE = 200
_CONTRACT = {
    "parameters": ["gate_step", "beta", "sigma"],
    "transformed parameters": ["gamma"],
    "generated quantities": [
        "membership",
        "drawn_class",
        "replicate",
        "gate_probability",
        "typical",
    ],
}


def check_contract(name: str, cohort: Cohort, blocks: Blocks) -> None:
    """Refuse an edited model that lacks an output, or wants an input that it will not get."""
    for block, needed in _CONTRACT.items():
        if absent := [variable for variable in needed if variable not in blocks[block]]:
            raise InputError(f"{name}: the {block} block must keep {listed(absent)}.")
    given = stan_data(cohort, slice(1))
    if unknown := [variable for variable in blocks["inputs"] if variable not in given]:
        raise InputError(
            f"{name}: the data block asks for {listed(unknown)}, which pyorch does not supply. "
            "Set constants in the transformed data block."
        )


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

    def model(self, data: dict[str, Any]) -> Model:
        return Model(self.program, data, self.scratch, self.workers)

    def search(self, method: Method, starts: int | None) -> Search:
        hooks = Hooks(Proposer(self.cohort), self.labels.in_order, lgamma(self.cohort.classes + 1))
        return search(self.free, hooks, method, starts)

    def sample(self, mode: Mode, draws: int) -> tuple[Posterior, bool]:
        """HMC from a mode, and whether the anchor's constraint was in force."""
        derive = Estimates(self.cohort).values
        if anchored := self._with_anchor(mode):
            return sample(*anchored, derive=derive, draws=draws), True
        return sample(self.free, mode.approximation, self._aligner(mode), derive, draws), False

    def generate(self, draws: Draws, people: Rows, per_person: int, task: int = 0) -> Draws:
        model = self.model(stan_data(self.cohort, people, per_person=per_person))
        return model.generate(draws, self.workers.seed(f"per person {per_person}", task))

    def in_blocks(
        self, draws: Draws, people: np.ndarray, per_person: int, reduce: Callable[[Draws], Any]
    ) -> list[Any]:
        """`reduce` of each block of people's generated quantities."""
        blocks = np.array_split(people, -(-len(people) // _BLOCK))
        return self.workers.map(
            lambda n: reduce(self.generate(draws, blocks[n], per_person, n)), range(len(blocks))
        )

    def sample_of_people(self, most: int) -> np.ndarray:
        """The rows of up to `most` people who have an outcome."""
        informed = np.flatnonzero(self.cohort.informed)
        return np.sort(self.workers.rng("people").permutation(informed)[:most])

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
        people = self.sample_of_people(_ALIGNMENT_PEOPLE)
        centre = mode.approximation.draws.mean()
        reference = self.generate(centre, people, MEMBERSHIP)["membership"][0]

        def align(draws: Draws) -> Draws:
            def orders(rows: np.ndarray) -> np.ndarray:
                found = self.generate(draws.take(rows), people, MEMBERSHIP)
                return matching(found["membership"], reference)

            parts = np.array_split(np.arange(len(draws)), -(-len(draws) // 2000))
            return self.labels.permute(draws, np.concatenate(self.workers.map(orders, parts)))

        return align
