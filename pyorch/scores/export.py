"""Write a score's weights as plink2 reads them."""

from pathlib import Path

import polars as pl

from pyorch.runs.output import replacing
from pyorch.runs.run import Run
from pyorch.tables import ACTIVE

_CELLS = 2**22  # written at a time


def export_weights(run: Run, out: Path, overwrite: bool, by_position: bool) -> Path:
    """Columns: `variant`, `effect_allele`, `total`, and then each region, 0 outside it."""
    weights = run.frame("weights")
    if by_position or _by_position(run, weights):
        own = pl.concat_str("effect_allele", "other_allele", separator=":")
        pair = pl.coalesce("record_alleles", own).str.split(":").list.sort().list.join(":")
        weights = weights.with_columns(
            variant=pl.concat_str("chromosome", "position", pair, separator=":")
        )
    regions = (
        weights["region"].unique(maintain_order=True).to_list() if run.results["regions"] else []
    )
    columns = [
        pl.when(pl.col("region") == name).then("weight").otherwise(0).alias(name)
        for name in regions
    ]
    inputs = [run.table_path(name) for name in run.tables]
    with replacing(out, overwrite, inputs) as temporary, temporary.open("wb") as file:
        for number, part in enumerate(weights.iter_slices(_CELLS // (len(regions) + 3))):
            part.select(
                "variant", "effect_allele", pl.col("weight").alias("total"), *columns
            ).write_csv(file, separator="\t", include_header=not number)
    return out


def plink_command(run: Run, out: Path, by_position: bool) -> list[str]:
    """The arguments that follow `plink2 --pfile COHORT`."""
    renaming = ["--set-all-var-ids", "@:#:$1:$2", "--new-id-max-allele-len", "1000", "missing"]
    return [
        *(renaming if by_position or _by_position(run, run.frame("weights")) else ()),
        *("--score", str(out), "header-read", "cols=+scoresums"),
        *("--score-col-nums", f"3-{3 + run.results['regions']}" if run.results["regions"] else "3"),
    ]


def _by_position(run: Run, weights: pl.DataFrame) -> bool:
    """Whether some id is missing or repeated, or would run as a formula in a spreadsheet."""
    unsafe = weights["variant"].str.head(1).is_in(ACTIVE) | weights["variant"].str.contains(
        r'[\s"]'
    )
    return not run.results["ids_unique"] or unsafe.any()
