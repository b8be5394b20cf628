"""Try an edited factor or outcome model on simulated people."""

import re
import tempfile
from pathlib import Path

from pyorch.deconfounder.cohort import prepare
from pyorch.deconfounder.engine import Engine, build_checked
from pyorch.deconfounder.factors import check_factor_model
from pyorch.deconfounder.regression import regressions
from pyorch.deconfounder.simulate import simulate_confounding
from pyorch.deconfounder.spec import Spec
from pyorch.parallel import Workers
from pyorch.stan.source import Source
from pyorch.tables.reader import from_frame


def role_of(source: Source) -> str | None:
    """Which of the two models a program is a copy of, if either."""
    words = set(re.findall(r"\w+", source.code))
    return "factor" if "held_scatter" in words else "outcome" if "at_floor" in words else None


def try_model(role: str, source: Source, jobs: int | None, quiet: bool) -> None:
    workers = Workers(jobs, quiet=quiet)
    program = build_checked({role: source}, workers)[role]
    frame = simulate_confounding(people=200)[0]
    frame.loc[:1, "outcome"] = [0, 85]
    people = prepare(from_frame(frame), Spec(["measure_*"], "outcome", max=85)).people
    with tempfile.TemporaryDirectory() as scratch:
        engine = Engine(program, Path(scratch), workers)
        if role == "factor":
            check_factor_model(engine, people.residuals)
        else:
            regressions(engine, people)["adjusted"].check_log_lik()
