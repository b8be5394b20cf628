"""`pyorch deconfound`, and the simulator that goes with it."""

import shlex
from pathlib import Path

from cyclopts import App

import pyorch
from pyorch.cli.common import (
    Common,
    Covariates,
    Id,
    MissingCodes,
    OutCsv,
    OverwriteFile,
    Seed,
    Table,
)
from pyorch.cli.printing import summarise
from pyorch.deconfounder.spec import Design, Family, Noise

simulate = App(name="simulate", help="Simulate data with a known answer.", sort_key=10.5)


def deconfound(
    table: Table,
    /,
    *,
    causes: str,
    outcome: str,
    covariates: Covariates = "1",
    max: float | None = None,
    family: Family | None = None,
    factors: int | None = None,
    noise: Noise = "separate",
    set: list[str] | None = None,
    id: Id = None,
    missing_codes: MissingCodes = "",
    keep_outliers: bool = False,
    factor_model: str = "ppca",
    outcome_model: str = "beta_regression",
    common: Common | None = None,
) -> int:
    """Estimate many causes' effects on one outcome, allowing for hidden confounders.

    Args:
        causes: Their columns, between commas. In quotes, a star matches any text.
        outcome: Its column.
        max: The maximum of a score that starts at 0.
        family: By default, beta for a score or a proportion, binary for 0 and 1, or continuous.
        factors: How many hidden factors. By default, held-out fit chooses.
        noise: Whether each cause has its own noise level in the factor model.
        set: Values to give some causes for everyone, as in a=3500,b=1.5. It can be repeated.
        keep_outliers: Fit people who have a gross outlier.
        factor_model: An edited copy of the shipped model.
        outcome_model: An edited copy of the shipped model.
    """
    common = common or Common()
    run = pyorch.deconfound(
        table,
        causes,
        outcome,
        covariates=covariates,
        max=max,
        family=family,
        factors=factors,
        noise=noise,
        set=set or (),
        id=id,
        missing_codes=missing_codes,
        keep_outliers=keep_outliers,
        factor_model=factor_model,
        outcome_model=outcome_model,
        **vars(common),
    )
    return summarise(run, common.quiet)


@simulate.command
def confounding(
    table: Path | None = None,
    /,
    *,
    out: OutCsv,
    causes: str = "*",
    observed: str | None = None,
    design: Design = "common",
    family: Family = "beta",
    strength: float = 1.0,
    people: int = 2000,
    seed: Seed = 1,
    overwrite: OverwriteFile = False,
) -> None:
    """Write a table for `deconfound`, with the true effects beside it.

    Args:
        table: Real measures to build on. By default, 19 are invented.
        causes: The table's columns of measures.
        observed: Its column for a measured confounder, such as age.
        design: The hidden confounder is one of four clusters of the measures (talk), a common cause
            of them all (common, and dense, where no effect is zero), or a cause of one (single).
        family: The outcome is a score from 0 to 85, 0 or 1, or a number.
        strength: The variance that the confounder adds on the link scale, over the causes' own.
        people: How many, if the measures are invented.
    """
    frame, truth = pyorch.simulate_confounding(
        table,
        causes,
        observed=observed,
        design=design,
        family=family,
        strength=strength,
        people=people,
        seed=seed,
        out=out,
        overwrite=overwrite,
    )
    command = ["pyorch", "deconfound", str(out), "--outcome", "outcome"]
    command += [
        "--causes",
        causes if table and causes != "*" else ",".join(truth["cause"]) if table else "measure_*",
    ]
    for name in frame.columns.drop([*truth["cause"], "outcome", "hidden"]):
        command += ["--covariates", name if name.isidentifier() else f"`{name}`"]
    command += ["--max", "85"] * (family == "beta")
    print(f"Wrote {out} and {out.stem}_truth.csv. Next: {shlex.join(command)}")
