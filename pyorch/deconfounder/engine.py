"""The two Stan programs: their contracts, and how each is fitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pyorch.errors import InputError, listed
from pyorch.parallel import Workers
from pyorch.runs.run import Check
from pyorch.stan.build import Blocks, Program, build_all, declared
from pyorch.stan.checks import computation_checks
from pyorch.stan.draws import Draws
from pyorch.stan.model import Init, Model
from pyorch.stan.sampling import Posterior
from pyorch.stan.search import Hooks, search
from pyorch.stan.source import Source
from pyorch.stan.weighing import Weighing

DRAWS = 1000  # in each of four chains, or half of an importance sample

# The inputs that the pipeline can give, and the variables that it reads or proposes.
_CONTRACTS = {
    "factor": (
        "N D K P xx fx ff basis shared_noise prior_loading prior_noise_shape prior_noise_scale "
        "N_held held_scatter with_coefficients",
        "loadings noise_sd held_out",
    ),
    "outcome": (
        "N P D family y x weight N_floor N_ceiling at_floor at_ceiling prior_intercept "
        "prior_effect prior_scale_median prior_scale_spread per_person S setting is_set causes",
        "beta bias log_lik residual_sd observed average",
    ),
}


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    checks: list[Check]

    @property
    def draws(self) -> Draws:
        return self.posterior.draws


@dataclass(frozen=True)
class Engine:
    """A program, with the private folder and the workers that its calls use."""

    program: Program
    scratch: Path
    workers: Workers

    def part(self, stage: str) -> "Engine":
        """With seeds of its own, and no progress bars."""
        workers = self.workers.part(stage)
        workers.jobs = self.workers.jobs  # the cores are still shared with the rest
        return Engine(self.program, self.scratch, workers)

    def model(self, data: Mapping[str, Any]) -> Model:
        inputs = {name: data[name] for name in self.program.blocks["inputs"]}
        return Model(self.program, inputs, self.scratch, self.workers)

    def optimum(self, data: Mapping[str, Any], init: Init) -> Draws:
        """Every output at the mode."""
        return self.model(data).optimize(init, 1, whole=True)[0]

    def fit(
        self, data: Mapping[str, Any], propose: Callable[[np.random.Generator], Init], starts: int
    ) -> Fit:
        """Importance sampling from the best mode where that is reliable, and otherwise HMC."""
        model, hooks = self.model(data), Hooks(propose=propose)
        weighing = Weighing(model, hooks, search(model, hooks, starts=starts), DRAWS)
        weighing.complete(quick=True)
        posterior = weighing.regions[0].posterior
        assert posterior is not None
        checks = computation_checks(weighing, True)
        return Fit(posterior, [c for c in checks if c.name not in ("Search", "Evidence")])


def build_checked(sources: Mapping[str, Source], workers: Workers) -> dict[str, Program]:
    """`sources` are by role. Each is held to its contract before anything slow begins."""
    for role, source in sources.items():
        _check_variables(role, source, declared(source, workers))
    return dict(zip(sources, build_all(list(sources.values()), workers), strict=True))


def _check_variables(role: str, source: Source, blocks: Blocks) -> None:
    given, read = (text.split() for text in _CONTRACTS[role])
    outputs = {name for block, names in blocks.items() if block != "inputs" for name in names}
    if absent := [name for name in read if name not in outputs]:
        raise InputError(f"{source.name} lacks {listed(absent)}, which the {role} model must have.")
    if unknown := [name for name in blocks["inputs"] if name not in given]:
        raise InputError(
            f"{source.name} asks for {listed(unknown)}, which pyorch cannot give. Declare a "
            "constant in the transformed data block."
        )
