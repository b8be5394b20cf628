"""Stream summary statistics or final weights, and keep the variants that a score can use."""

import math
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pyorch.errors import InputError
from pyorch.scores.cells import Cells
from pyorch.scores.layouts import PGS, Layout
from pyorch.scores.regions import WHOLE
from pyorch.scores.variants import SITE
from pyorch.tables.opening import cut_short
from pyorch.tables.stream import Stream

MOST_SELECTED = 1_000_000
MOST_WEIGHTS = 20_000_000
SKYLINE_BIN = 2_000_000  # base pairs

_NOT_ADDITIVE = {
    "haplotype": "haplotypes",
    "diplotype": "diplotypes",
    "interaction": "interactions",
    "dominant": "dominant effects",
    "recessive": "recessive effects",
}


@dataclass(frozen=True)
class Statistics:
    """`selected` has a row for each variant: its `line`, `source_id`, place, alleles, `beta` and
    `frequency`. Statistics add `z`, `n` and `neg_log10_p`, and saved weights their `region`."""

    source: str
    layout: Layout
    rows: int
    selected: pl.DataFrame
    skyline: pl.DataFrame  # the largest -log10 p in each stretch of the genome
    notes: list[str] = field(default_factory=list)


def read_statistics(
    stream: Stream, layout: Layout, mapping: dict[str, str], p_variant: float
) -> Statistics:
    source = stream.path.name
    rows, count, strongest, parts, skylines = 0, 0, 0.0, [], []
    for text in stream.chunks(layout.line, layout.separator, len(layout.header), layout.columns):
        # Files that were joined end to end repeat their header.
        text = text.filter(pl.col("effect_allele").ne_missing(layout.heading("effect_allele")))
        if "test" in layout.columns:
            text = text.filter(pl.col("test").str.to_uppercase() == "ADD")
        cells = Cells(source, layout, text)
        if not rows and not layout.final:
            _check_effects(cells)
        rows += text.height
        if layout.final:
            parts.append(_weights(cells))
        else:
            places = cells.places().with_columns(neg_log10_p=cells.significance())
            skylines.append(skyline(places))
            strongest = max(strongest, places.select(pl.max("neg_log10_p")).item() or 0)
            chosen = (places["neg_log10_p"] > -math.log10(p_variant)).fill_null(False)
            parts.append(_effects(cells.where(chosen), places.filter(chosen)))
        count += parts[-1].height
        if count > (most := MOST_WEIGHTS if layout.final else MOST_SELECTED):
            remedy = "" if layout.final else " Lower --p-variant, or check the column of p-values."
            raise InputError(f"{source} gives over {most:,} variants, which is the limit.{remedy}")
    if not rows:
        kind = "rows with TEST = ADD" if "test" in layout.columns else "rows of data"
        raise InputError(f"{source} has no {kind}.")
    if not count:
        raise InputError(
            f"{source} ({layout.name} format, effect allele in {layout.heading('effect_allele')}): "
            f"none of its {rows:,} variants has p below {p_variant:g}, so there is nothing to "
            f"score. The least p is {10**-strongest:.2g}. --p-variant and --p-lead set the bars."
        )
    selected = pl.concat(parts, rechunk=True)
    heights = skyline(pl.concat(skylines)) if skylines else pl.DataFrame()
    doubts = _check_catalog(stream, layout, selected, mapping) if PGS in layout.name else []
    if not stream.ended:
        doubts.append("Its last line has no end. If a program wrote it, it was probably cut short.")
    if "out_of" in layout.columns and (promised := selected["out_of"][0]) != rows:
        raise cut_short(stream.path, f"it has {rows:,} of its {promised:,.0f} weights")
    return Statistics(source, layout, rows, selected, heights, doubts)


def _described(cells: Cells, places: pl.DataFrame) -> pl.DataFrame:
    frequency = cells.numbers("frequency")
    cells.refuse("frequency", ~frequency.is_between(0, 1), "is not a frequency from 0 to 1")
    return places.hstack(cells.alleles()).with_columns(
        SITE,
        line=cells.text["line"],
        source_id=cells.strings("variant").str.replace(r"^(?:RS|Rs)(\d+)$", "rs$1"),
        beta=cells.betas(),
        frequency=frequency,
    )


def _effects(cells: Cells, places: pl.DataFrame) -> pl.DataFrame:
    return _described(cells, places).with_columns(z=cells.z(), n=cells.numbers("n"))


def _weights(cells: Cells) -> pl.DataFrame:
    terms = {
        kind: cells.strings(role).str.to_uppercase() == "TRUE"
        for role, kind in _NOT_ADDITIVE.items()
        if role in cells.text.columns
    }
    terms["a weight for each genotype"] = cells.strings("by_genotype").is_not_null()
    for kind, rows in terms.items():
        if rows.any():
            raise InputError(
                f"{cells.source}, line {cells.text['line'].filter(rows)[0]}: this score has {kind}"
                ", so it is not a weighted sum of allele counts, and pyorch cannot compute it."
            )
    weights = _described(cells, cells.places())
    region = cells.strings("region").fill_null(WHOLE)
    if "region" in cells.text.columns:
        cells.refuse("region", ~region.str.contains(rf"^(chr\w+|{WHOLE})$"), "is not a region")
    return weights.with_columns(
        region=region,
        share=cells.numbers("share"),
        out_of=cells.numbers("out_of"),
        offset=cells.numbers("offset").fill_null(0),
    )


def skyline(places: pl.DataFrame) -> pl.DataFrame:
    stretch = pl.col("position") // SKYLINE_BIN * SKYLINE_BIN
    return (
        places.filter(pl.col("chromosome") > 0)
        .group_by("chromosome", stretch)
        .agg(pl.max("neg_log10_p"))
        .drop_nulls()
        .sort("chromosome", "position")
    )


def _check_effects(cells: Cells) -> None:
    """Odds ratios read as betas, or their logarithms logged again, would give wrong signs."""
    cells = Cells(cells.source, cells.layout, cells.text.head(5000))
    has_p = bool(cells.layout.columns.keys() & {"p", "neg_log10_p", "log10_p"})
    for role, other in (("beta", "odds_ratio"), ("odds_ratio", "beta")):
        values = cells.numbers(role)
        if not values.count() or not (values > 0).all():
            continue
        # For large z, -2 ln p is close to z squared.
        z, error = (2 * math.log(10) * cells.significance()).sqrt(), cells.numbers("se")
        plain, logged = (((b / error).abs() - z).abs().drop_nulls() for b in (values, values.log()))
        middle = np.median(values.drop_nulls())
        if has_p and plain.len():
            ratios = np.median(logged) < np.median(plain)
        elif values.count() >= 10:
            ratios = 0.9 < middle < 1.6 if role == "beta" else middle > 0.45
        else:
            continue
        if ratios != (role == "odds_ratio"):
            heading = cells.layout.heading(role)
            kind = "lie around 1, as odds ratios do" if ratios else "look like logarithms"
            raise InputError(
                f'{cells.source}, column "{heading}": the effects are all positive and {kind}. If '
                f"that is what they are, add {other}={heading} to --columns. If not, give standard "
                "errors and p-values that agree with them."
            )


def _like_ratios(values: pl.Series) -> bool:
    known = values.drop_nulls().to_numpy()
    return bool(len(known) and known.min() > 0 and 0.6 < np.median(known) < 1.6)


def _check_catalog(
    stream: Stream, layout: Layout, weights: pl.DataFrame, mapping: dict[str, str]
) -> list[str]:
    """Hold a PGS Catalog file to what its own header says. Returns any doubts."""
    notes = (line.strip('"').partition("=") for line in stream.opening()[: layout.line])
    stated = {key.lstrip("#").casefold(): value.strip(' \t,;"') for key, _, value in notes}
    kind = stated.get("weight_type", "")
    ratios = kind.upper() in ("OR", "HR", "ODDS RATIO", "HAZARD RATIO")
    if ratios and "weight" not in mapping and _like_ratios(weights["beta"]):
        raise InputError(
            f"{stream.path.name}: its weights are ratios (weight_type={kind}), which do not add "
            "up. Replace them by their logarithms, or apply them as they are with --columns "
            "weight=effect_weight."
        )
    promised = stated.get("variants_number", "")
    if not promised.isdigit() or weights.height >= int(promised):
        return []
    shortfall = f"it has {weights.height:,} of the {int(promised):,} variants that it declares"
    # A download that stops early has chromosome 1. One later chromosome was cut out on purpose.
    chromosomes = weights["chromosome"].unique().drop_nulls().to_list()
    if len(chromosomes) != 1 or chromosomes == [1] or 10 * weights.height > int(promised):
        raise cut_short(stream.path, shortfall)
    return [f"This is one chromosome's part of a score: {shortfall}."]
