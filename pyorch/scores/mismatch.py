"""Stop when too few variants are found, and work out why."""

from typing import TYPE_CHECKING

import polars as pl

from pyorch.errors import InputError
from pyorch.scores.genotypes.source import Wanted
from pyorch.scores.variants import PLACE

if TYPE_CHECKING:
    from pyorch.scores.matching import Matcher

_PROBES = 2000


def check_match_rate(
    matcher: "Matcher", sought: pl.DataFrame, located: pl.DataFrame, matched: pl.DataFrame
) -> None:
    """`located` pairs the `sought` variants with records, and `matched` has their alleles too."""
    genotypes, found = matcher.genotypes, matched["line"].n_unique()
    if not matcher.final and found:
        # Regions stand alone, so genotypes for some chromosomes give those chromosomes' scores.
        here = pl.col("chromosome").is_in(genotypes.chromosomes).fill_null(True)
        sought = sought.filter(here | pl.col("line").is_in(matched["line"].implode()))
    least = matcher.spec.least_match(matcher.final)
    if found and found >= least * sought.height:
        return
    raise InputError(
        f"Only {found:,} of the {sought.height:,} variants sought from {matcher.reference} "
        f"({found / sought.height:.0%}) are in {genotypes.name}. "
        + _cause(matcher, sought, located, found, least)
    )


def _cause(
    matcher: "Matcher", sought: pl.DataFrame, located: pl.DataFrame, found: int, least: float
) -> str:
    genotypes, at_site = matcher.genotypes, located["line"].n_unique()
    if at_site > 2 * found and at_site >= least * sought.height:
        ours, theirs = located.select(
            pl.format("{}/{}", pl.col(a).fill_null("?"), pl.col(b).fill_null("?")).alias(a)
            for a, b in (("effect_allele", "other_allele"), ("first", "second"))
        ).row(0)
        return (
            f"Most are at the right place with other alleles, such as {ours} against {theirs}. "
            "Check the allele columns, and that both files spell alleles as letters."
        )
    lost = sought.filter(~pl.col("line").is_in(located["line"].implode()))
    if matcher.spec.match == "id" or lost["site"].is_null().all():
        return (
            "They were sought by name, so both files must name variants alike, as by rsID. If they "
            f"do, lower --min-match from {least:g}."
        )
    probes = lost.drop_nulls("site").gather_every(1 + lost.height // _PROBES)
    sites = pl.concat([probes["site"] - 1, probes["site"] + 1])
    near = genotypes.find(Wanted(sites, probes["lookup"].drop_nulls()), matcher.scratch)
    for step in (-1, 1):
        if (probes["site"] + step).is_in(near["site"].implode()).sum() > 0.3 * probes.height:
            return "The positions differ by one base, so one file counts from 0 and not from 1."
    place = PLACE.alias("place")
    moved = probes.select("lookup", place).join(
        near.select(place, lookup="id"), on="lookup", maintain_order="left"
    )
    if moved.height * lost.height > max(found, 0.02 * lost.height) * probes.height:
        name, ours, theirs = moved.row(0)
        return (
            f"They are on different genome builds: {name} is at {ours} in {matcher.reference}, and "
            f"at {theirs} in {genotypes.name}. Lift one over, or match by rsID with --match id."
        )
    absent = lost.filter(~pl.col("chromosome").is_in(genotypes.chromosomes))
    if 2 * absent.height > lost.height:
        return "Most are on chromosomes that it lacks. Give every chromosome's file: 'chr*.pgen'."
    return (
        "The likely cause is a different genome build (GRCh37 against GRCh38), or genotypes that "
        f"are not imputed. If it is neither, lower --min-match from {least:g}."
    )
