"""How often the default search finds the best known mode, on cohorts that have many modes."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from measure import Rows
from shapes import Shape, nhanes

from pyorch.endotypes.cohort import prepare
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.study import read_study
from pyorch.parallel import Workers
from pyorch.runs.timings import cpu_seconds
from pyorch.stan.build import build
from pyorch.stan.search import Mode, search
from pyorch.stan.source import MIXTURE, read_source

SEEDS, RANDOM_STARTS = range(101, 121), 200
SHAPES = [  # with rare or overlapping classes
    Shape(1000, 3, 5, smallest=0.02),
    Shape(1000, 4, 3, apart=3.5, smallest=0.1),
    Shape(1000, 4, 5, apart=5, smallest=0.02),
]
COHORTS = {
    **{str(shape): partial(shape, 600 + number) for number, shape in enumerate(SHAPES)},
    **{f"Small NHANES, {k} classes": partial(nhanes, k, small=True) for k in (3, 4)},
}


def trial(name: str) -> Rows:
    """The best known mode has the highest ELBO in any search, or in many more random starts."""
    study, table = COHORTS[name]()
    cohort, program = prepare(*read_study(study), table), build(read_source(MIXTURE), Workers())
    with tempfile.TemporaryDirectory() as scratch:
        began = cpu_seconds()
        found = [
            Mixture(program, cohort, Path(scratch), Workers(1, seed)).search("laplace", None)
            for seed in SEEDS
        ]
        seconds = (cpu_seconds() - began) / len(SEEDS)
        mixture = Mixture(program, cohort, Path(scratch), Workers(1))
        random = search(mixture.free, replace(mixture.hooks, rearranger=None), starts=RANDOM_STARTS)
    best = max((own.modes[0] for own in [*found, random]), key=lambda mode: mode.best.elbo)

    def is_best(mode: Mode) -> bool:
        return abs(mode.height - best.height) <= 0.1 and best.distance(mode.centre) <= 0.5

    share = sum(len(mode.starts) for mode in random.modes if is_best(mode)) / RANDOM_STARTS
    finding = sum(any(map(is_best, own.modes)) for own in found)
    row = {
        "Cohort": name,
        "Modes": len(random.modes),
        "Random starts that reach the best": f"{share:.0%}",
        "Searches that find it": f"{finding} of {len(SEEDS)}",
        "And rank it first": sum(is_best(own.modes[0]) for own in found),
        "Median starts": round(np.median([len(own.starts) for own in found])),
        "CPU s": seconds,
    }
    return [("search", row)]
