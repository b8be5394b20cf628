"""`pyorch mr`, and the simulator that goes with it."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import pyorch
from pyorch.cli.common import (
    Bootstrap,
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
from pyorch.mendelian.spec import Curve, Method, Scenario


def mr(
    table: Table,
    /,
    *,
    exposure: str,
    outcome: str,
    instruments: str,
    covariates: Covariates = "1",
    method: Method = "spline",
    bootstrap: Bootstrap = 200,
    level: float = 0.9,
    contrast: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None,
    by: str = "",
    subgroup: list[str] | None = None,
    negative_controls: str = "",
    outcome_table: Path | None = None,
    join: list[str] | None = None,
    id: Id = None,
    missing_codes: MissingCodes = "",
    common: Common | None = None,
) -> int:
    """Estimate an exposure's causal curve by Mendelian randomization.

    Args:
        exposure: Its column.
        outcome: Its column, of numbers or of 0 and 1.
        instruments: Their columns, between commas. In quotes, a star matches any text.
        method: How the curve is fitted. The last three need the neural extra.
        level: That of the intervals and the band.
        contrast: Two exposures, from and to, as in 25:30. It can be repeated. By default, the
            quartiles.
        by: Columns whose categories, or thirds, are subgroups, between commas.
        subgroup: A condition, such as "age >= 60", to set against the rest. It can be repeated.
        negative_controls: Columns that the exposure cannot affect, between commas.
        outcome_table: A second sample, which has the outcome, the instruments and the covariates.
        join: A further table, or a run of `score`, to join by id. It can be repeated.
    """
    common = common or Common()
    run = pyorch.mr(
        table,
        exposure,
        outcome,
        instruments,
        covariates=covariates,
        method=method,
        bootstrap=bootstrap,
        level=level,
        contrast=contrast or (),
        by=by,
        subgroup=subgroup or (),
        negative_controls=negative_controls,
        outcome_table=outcome_table,
        join=join or (),
        id=id,
        missing_codes=missing_codes,
        **vars(common),
    )
    return summarise(run, common.quiet)


def simulate_mr(
    *,
    out: OutCsv,
    curve: Curve = "quadratic",
    scenario: Scenario = "talk",
    people: int = 10_000,
    variants: int = 10,
    heritability: float = 0.5,
    confounding: float = 0.3,
    binary: bool = False,
    seed: Seed = 1,
    overwrite: OverwriteFile = False,
) -> None:
    """Write a table for `mr`, with the true curve beside it.

    Args:
        curve: Zero, 0.4 x, 0.2 (x - 1)², max(x - 2, 0) or max(x - 0.5, 0).
        scenario: The errors are bivariate normal (talk), or the exposure's spread grows with its
            genetic score, or the confounding is curved, or the effect differs by sex (modifier).
        people: How many.
        variants: How many independent instruments.
        heritability: The share of the exposure's variance that they explain.
        confounding: The correlation of the exposure's error with the outcome's.
        binary: Make the outcome 1 where it would be above 1, and otherwise 0.
    """
    pyorch.simulate_mr(
        curve=curve,
        scenario=scenario,
        people=people,
        variants=variants,
        heritability=heritability,
        confounding=confounding,
        binary=binary,
        seed=seed,
        out=out,
        overwrite=overwrite,
    )
    command = ["pyorch", "mr", str(out), "--exposure", "exposure", "--outcome", "outcome"]
    command += ["--instruments", "variant_*"]
    command += ["--covariates", "male", "--by", "male"] * (scenario == "modifier")
    print(f"Wrote {out} and {out.stem}_truth.csv. Next: {shlex.join(command)}")
