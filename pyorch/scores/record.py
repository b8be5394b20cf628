"""The tables of a score's run folder."""

import math

import numpy as np
import polars as pl

from pyorch.reporting.privacy import shown_histogram
from pyorch.scores.regions import HLA, WHOLE
from pyorch.scores.statistics import Statistics, skyline
from pyorch.scores.sums import Sums
from pyorch.scores.variants import CHROMOSOME_NAME, PLACE, Ledger

_DIGITS = 10  # of the largest score
_REGIONS_DRAWN = 3


def result_tables(
    statistics: Statistics, ledger: Ledger, sums: Sums, people: list[str]
) -> dict[str, pl.DataFrame]:
    """Also drops the variants that turned out to have no calls, and so added nothing."""
    ledger.kept = ledger.kept.with_columns(
        cohort=pl.Series(sums.frequency).fill_nan(None),
        call_rate=sums.calls / len(people),
        variant=pl.coalesce("variant", PLACE),
    )
    ledger.drop(
        (pl.col("call_rate") == 0) & pl.col("frequency").is_null(), "never called in the cohort"
    )
    ledger.end_step("used")
    used, solved = ledger.kept, not statistics.layout.final
    scores = _scores(sums, people)
    regions = _regions(used, scores, solved)
    tables = {
        "scores": scores,
        "weights": _weights(used, solved),
        "regions": regions,
        "dropped": ledger.dropped.select(
            pl.coalesce("source_id", PLACE).alias("variant"),
            "reason",
            CHROMOSOME_NAME.replace("0", None),
            *("position", "effect_allele", "other_allele"),
            *(["neg_log10_p"] if solved else [pl.col("beta").alias("weight")]),
            "line",
        ),
        "funnel": pl.DataFrame(
            {"step": list(ledger.steps), "variants": list(ledger.steps.values())}
        ),
        "frequencies": used.select(
            "variant",
            pl.col("given_frequency").alias("given"),
            *([pl.col("frequency").alias("panel")] if solved else []),
            *("cohort", "call_rate", "ambiguous"),
        ).with_columns(pl.col(pl.Float64).round(5)),
        "people": pl.DataFrame({"id": people, "call_rate": sums.called.round(5)}),
        "distributions": _distributions(scores, regions),
    }
    if solved:  # statistics without positions have only those that the genotypes gave them
        placed = pl.concat([statistics.skyline, used.select(statistics.skyline.columns)])
        tables["manhattan"] = skyline(placed).with_columns(CHROMOSOME_NAME)
    return tables


def _scores(sums: Sums, people: list[str]) -> pl.DataFrame:
    columns = dict(zip(sums.regions, sums.scores, strict=True)) | {"total": sums.scores.sum(axis=0)}
    columns.pop(WHOLE, None)
    for values in columns.values():
        if largest := np.fmax.reduce(np.abs(values), initial=0):
            values.round(_DIGITS - math.ceil(math.log10(largest)), out=values)
    return pl.DataFrame({"id": people} | columns, nan_to_null=True)


def _weights(used: pl.DataFrame, solved: bool) -> pl.DataFrame:
    return used.select(
        *("region", "variant", "effect_allele", "weight", "other_allele", CHROMOSOME_NAME),
        *("position", pl.col("lookup").alias("name"), "frequency", "share"),
        *(["beta", "neg_log10_p", "sd"] if solved else ["offset"]),
        "record_alleles",
        out_of=pl.len(),
    )


def _regions(used: pl.DataFrame, scores: pl.DataFrame, solved: bool) -> pl.DataFrame:
    if solved:
        lead = pl.col("neg_log10_p").arg_max()
        details = {
            "lead": pl.col("variant").get(lead),
            "lead_position": pl.col("position").get(lead),
            "neg_log10_p": pl.max("neg_log10_p"),
            "lead_sd": (pl.col("beta") * pl.col("sd")).abs().get(lead),
            "panel_sd": pl.first("score_sd"),
        }
    else:
        details = {"offset": pl.first("offset")}
    whole = pl.col("region") == WHOLE
    regions = used.group_by("region", maintain_order=True).agg(
        CHROMOSOME_NAME.first(),
        start=pl.min("position"),
        end=pl.max("position"),
        variants=pl.len(),
        **details,
    )
    columns = [scores["total" if name == WHOLE else name] for name in regions["region"]]
    return regions.with_columns(
        pl.when(~whole).then(pl.col("chromosome", "start", "end")),
        hla=pl.col("region") == HLA,
        mean=pl.Series([column.mean() for column in columns], dtype=pl.Float64),
        sd=pl.Series([column.std() for column in columns], dtype=pl.Float64),
    )


def _distributions(scores: pl.DataFrame, regions: pl.DataFrame) -> pl.DataFrame:
    """Of the total, and of the regions that vary most."""
    widest = regions.sort("sd", descending=True, maintain_order=True)["region"][:_REGIONS_DRAWN]
    rows = [
        (name, *row)
        for name in ["total", *(widest if regions.height > 1 else ())]
        for row in shown_histogram(scores[name].drop_nulls().to_numpy())
    ]
    schema = {"score": pl.String, "lower": pl.Float64, "upper": pl.Float64, "people": pl.Int64}
    return pl.DataFrame(rows, pl.Schema(schema), orient="row")
