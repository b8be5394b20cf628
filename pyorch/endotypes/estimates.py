"""The model's parameters in the user's units."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from pyorch.endotypes.cohort import Cohort
from pyorch.endotypes.labels import gate_effects
from pyorch.stan.draws import Draws
from pyorch.stan.sampling import Posterior
from pyorch.stan.summary import scalars, summarise, write_posterior

KEYS = ["part", "class", "outcome", "term"]
SHIPPED = ("gate_step", "beta", "sigma")

Key = tuple[str, int | None, str, str]


class Estimates:
    """Gate effects are log odds against the last class. An outcome's are on its link's scale."""

    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort

    def values(self, draws: Draws) -> np.ndarray:
        return np.column_stack([values for _, values in self._quantities(draws)])

    def table(self, posterior: Posterior, parameters: list[str], anchored: bool) -> pd.DataFrame:
        """Of the Stan `parameters`, those that the user added are listed last."""
        keys, values = map(list, zip(*self._quantities(posterior.draws), strict=True))
        names, added = scalars(posterior.draws, [p for p in parameters if p not in SHIPPED])
        keys += [("added", None, "", name) for name in names]
        table = pd.DataFrame(keys, columns=KEYS).astype({"class": "Int64"})
        table = table.join(summarise(np.column_stack([*values, added]), posterior))
        anchor = self._cohort.gate.names[self._cohort.anchor or 0] if anchored else None
        return table.assign(constrained=(table["part"] == "gate") & (table["term"] == anchor))

    def of_starts(self, numbers: list[int], means: Draws) -> pd.DataFrame:
        """A row for each estimate of each start."""
        keys, values = zip(*self._quantities(means), strict=True)
        table = pd.DataFrame(keys * len(numbers), columns=KEYS)
        table.insert(0, "start", np.repeat(numbers, len(keys)))
        return table.assign(mean=np.column_stack(values).ravel())

    def write_posterior(self, path: Path, posterior: Posterior, names: list[str]) -> None:
        """Stan's variables `names` on the model's scale, and `estimate` in the user's units."""
        cohort, draws = self._cohort, posterior.draws
        keys = [" | ".join(str(k) for k in key if k) for key, _ in self._quantities(draws)]
        coords: dict[str, list] = {
            "class": list(range(1, cohort.classes + 1)),
            "step": list(range(1, cohort.classes)),
            "gate_term": cohort.gate.names,
            "outcome": [outcome.name for outcome in cohort.outcomes],
            "coefficient": [
                f"{outcome.name} | {cohort.experts.names[column]}"
                for outcome, columns in zip(cohort.outcomes, cohort.experts.uses, strict=True)
                for column in columns
            ],
            "quantity": keys,
        }
        dims = {
            "gate_step": ["gate_term", "step"],
            "gamma": ["gate_term", "class"],
            "beta": ["coefficient", "class"],
            "sigma": ["outcome", "class"],
            "estimate": ["quantity"],
        }
        variables = {name: draws[name] for name in names if name in draws.variables}
        write_posterior(path, posterior, variables | {"estimate": self.values(draws)}, dims, coords)

    def _quantities(self, draws: Draws) -> Iterator[tuple[Key, np.ndarray]]:
        cohort, beta, sigma = self._cohort, draws["beta"], draws["sigma"]
        for k in range(cohort.classes - 1):
            gamma = draws["gamma"] if "gamma" in draws.variables else gate_effects(draws)
            effects = cohort.gate.in_user_units(gamma[:, :, k] - gamma[:, :, -1])
            for term, values in zip(cohort.gate.names, effects.T, strict=True):
                yield ("gate", k + 1, "", term), values
        for k in range(cohort.classes):
            for j, outcome in enumerate(cohort.outcomes):
                effects = (
                    cohort.experts.in_user_units(beta[:, cohort.blocks[j], k], j) * outcome.scale
                )
                effects[:, 0] += outcome.centre
                for column, values in zip(cohort.experts.uses[j], effects.T, strict=True):
                    yield ("outcome", k + 1, outcome.name, cohort.experts.names[column]), values
        for k in range(cohort.classes):
            for j, outcome in enumerate(cohort.outcomes):
                own = sigma[:, j, k]
                if outcome.family == "beta":
                    yield ("scale", k + 1, outcome.name, "precision"), outcome.shape / own**2
                elif not outcome.linked:
                    yield ("scale", k + 1, outcome.name, "sigma"), own * outcome.scale
