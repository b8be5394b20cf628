"""The model's parameters in the user's units."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from pyorch.endotypes.cohort import Cohort
from pyorch.reporting.privacy import is_small
from pyorch.stan.draws import Draws
from pyorch.stan.summary import summarise, write_posterior

KEYS = ["part", "class", "outcome", "term"]
_SHIPPED = ("gate_step", "gamma", "beta", "sigma")

Key = tuple[str, int | None, str, str]


class Estimates:
    """Gate effects are log odds against the last class. A lognormal outcome's are on its log."""

    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort

    def values(self, draws: Draws) -> np.ndarray:
        return np.column_stack([values for _, values in self._quantities(draws)])

    def table(self, draws: Draws, added: Draws, anchored: bool) -> pd.DataFrame:
        """`added` holds all the Stan parameters; those that the user added are listed last."""
        keys, values = map(list, zip(*self._quantities(draws), strict=True))
        added = added.only(set(added.variables) - set(_SHIPPED))
        for column, own in zip(added.columns, added.values.T, strict=True):
            name, _, index = column.partition(".")
            keys.append(
                ("added", None, "", f"{name}[{index.replace('.', ',')}]" if index else name)
            )
            values.append(own)
        table = pd.DataFrame(keys, columns=KEYS).astype({"class": "Int64"})
        table = table.join(summarise(np.column_stack(values)))
        anchor = self._cohort.gate.names[self._cohort.anchor or 0] if anchored else None
        return table.assign(constrained=(table["part"] == "gate") & (table["term"] == anchor))

    def write_posterior(self, path: Path, draws: Draws, names: list[str]) -> None:
        """Stan's variables `names` on the model's scale, and `estimate` in the user's units."""
        cohort = self._cohort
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
        write_posterior(path, draws, variables | {"estimate": self.values(draws)}, dims, coords)

    def _quantities(self, draws: Draws) -> Iterator[tuple[Key, np.ndarray]]:
        cohort, gamma, beta, sigma = self._cohort, draws["gamma"], draws["beta"], draws["sigma"]
        for k in range(cohort.classes - 1):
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
                yield ("scale", k + 1, outcome.name, "sigma"), sigma[:, j, k] * outcome.scale


def rare_terms(cohort: Cohort) -> list[list[str]]:
    """The [outcome, term] pairs whose effect rests on too few people to be shown in a report.

    Where a reference level is rare, every term is withheld, as each is measured from that level.
    """
    z, x = (design.raw(cohort.variables, len(cohort)) for design in (cohort.gate, cohort.experts))
    parts = [("", z, cohort.gate.names)]
    for outcome, columns in zip(cohort.outcomes, cohort.experts.uses, strict=True):
        names = [cohort.experts.names[column] for column in columns]
        parts.append((outcome.name, x[outcome.present][:, columns], names))
    rare = []
    for name, matrix, terms in parts:
        covered: dict[str, np.ndarray] = {}  # for each category, the people outside its reference
        few = []
        for term, column in zip(terms[1:], matrix.T[1:], strict=True):
            values, counts = np.unique(column, return_counts=True)
            if is_small(len(column) - int(counts.max())):
                few.append(term)
            if len(values) == 2:
                factor = term.rpartition("[")[0] or term
                covered[factor] = covered.get(factor, False) | (column == values[1])
        rare_reference = any(is_small(int((~people).sum())) for people in covered.values())
        rare += [[name, term] for term in (terms if rare_reference else few)]
    return rare
