"""Group associated variants into regions."""

import math

import polars as pl

from pyorch.scores.variants import CHROMOSOME_NAME

HLA = "chr6_HLA"
WHOLE = "all"  # the one region of weights that have no others
# These bounds hold the extended MHC in both GRCh37 and GRCh38.
_IN_HLA = (pl.col("chromosome") == 6) & pl.col("position").is_between(25_000_000, 34_000_000)


def with_regions(variants: pl.DataFrame, gap: int) -> pl.DataFrame:
    """In the genome's order, each with a `region` that is named for where it starts."""
    first = (
        (pl.col("chromosome") != pl.col("chromosome").shift())
        | _IN_HLA.ne(_IN_HLA.shift())
        | ((pl.col("position").diff() > gap) & ~_IN_HLA)
    ).fill_null(True)
    name = (
        pl.when(_IN_HLA)
        .then(pl.lit(HLA))
        .otherwise(pl.format("chr{}_{}", CHROMOSOME_NAME, "position"))
    )
    ordered = variants.sort("site", maintain_order=True)
    return ordered.with_columns(region=pl.when(first).then(name).forward_fill())


def lacks_lead(p_lead: float) -> pl.Expr:
    return pl.max("neg_log10_p").over("region") <= -math.log10(p_lead)
