"""Find each variant in a set of genotypes, and learn which of its alleles they count."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pyorch.errors import InputError
from pyorch.scores import strand
from pyorch.scores.genotypes import Genotypes
from pyorch.scores.genotypes.source import Wanted
from pyorch.scores.mismatch import check_match_rate
from pyorch.scores.spec import Spec
from pyorch.scores.variants import Ledger, other_strand

LEAST_CALL_RATE = 0.9
_SAME_FREQUENCY = 0.02  # two records of one variant
_SAMPLED = 4000  # variants whose frequency is checked, where a survey of all would cost too much

_EFFECT, _OTHER = pl.col("effect_allele"), pl.col("other_allele")
_RECORD = ["file", "index", "allele"]
_INDEL = pl.col("first").str.len_bytes() != pl.col("second").str.len_bytes()
# With its alleles exchanged, an insertion is spelled as a deletion that is another variant.
_ANOTHER_INDEL = (
    _INDEL
    & (
        (pl.col("id").str.starts_with("rs") & pl.col("lookup").str.starts_with("rs"))
        & ~pl.col("id").str.split(";").list.contains(pl.col("lookup"))
        | (strand.GAP > strand.WIDEST_AMBIGUOUS_GAP + strand.NOISE)
    )
).fill_null(False)


@dataclass(frozen=True)
class Matcher:
    """`reference` names where the variants and their `frequency` came from.

    If `joint`, the weights depend on each other, so a variant that is called badly cannot stay.
    """

    genotypes: Genotypes
    reference: str
    spec: Spec
    final: bool
    joint: bool
    scratch: Path

    def match(self, ledger: Ledger) -> None:
        """Respell the kept variants as these genotypes do, and add what is needed to read them.

        That is each one's `file`, `index` and `allele`, and `sign`: 1 if the effect allele is the
        one counted, or else -1. `own_frequency` is the effect allele's here, where it was surveyed.
        """
        role, sought = self.genotypes.role, ledger.kept
        located = self._located(sought)
        pairs = _oriented(located, self.spec.same_strand)
        check_match_rate(self, sought, located, pairs)
        ledger.keep(located, f"not in the {role}")
        ledger.keep(pairs, f"other alleles in the {role}")
        pairs = self._surveyed(pairs).filter(~_ANOTHER_INDEL)
        ledger.keep(pairs, f"an indel with another rsID or frequency in the {role}")

        if pairs.height > ledger.kept.height:
            pairs = _one_record_each(pairs)
            ledger.keep(pairs, f"fits several records or alleles in the {role}")
        ledger.kept = pairs
        if self.joint:
            least = LEAST_CALL_RATE * len(self.genotypes.people)
            ledger.drop(
                pl.col("calls") < least, f"called in under {LEAST_CALL_RATE:.0%} of the {role}"
            )
        strand.settle(ledger, self.genotypes, self.reference, self.final, self.joint)
        _drop_repeats(ledger)
        if ledger.kept.is_empty():
            raise InputError(
                f"No variant is left after matching to the {role}: {ledger.summary()}."
            )
        ledger.kept = _respelled(ledger.kept)

    def _located(self, variants: pl.DataFrame) -> pl.DataFrame:
        """Each variant beside each record at its site or, if it has none, with its name."""
        unplaced = pl.col("site").is_null()
        if self.spec.match == "id":
            unplaced |= pl.col("lookup").is_not_null()
        by_site, by_name = variants.filter(~unplaced), variants.filter(unplaced)
        wanted = Wanted(by_site["site"], by_name["lookup"].drop_nulls())
        records = self.genotypes.find(wanted, self.scratch)
        # plink2 knows a record by its id, or else by its place and its first two alleles.
        shared, record = pl.col("id").is_null(), pl.col("second")
        if records["multiallelic"].any():
            starts = (pl.col("allele") == 1).cum_sum()
            records = records.with_columns(first_other=pl.col("second").first().over(starts))
            record = pl.col("first_other")
        if records["id"].n_unique() < records.height:
            shared |= (pl.col("allele") == 1).sum().over("id") > 1
        records = records.with_columns(shared_id=shared, first_other=record)
        place = ["chromosome", "position"]
        pairs = [by_site.drop(place).join(records, on="site")]
        if by_name.height:
            named = by_name.drop(*place, "site").with_columns(id="lookup")
            pairs.append(named.join(records, on="id").select(pairs[0].columns))
        return pl.concat(pairs)

    def _surveyed(self, pairs: pl.DataFrame) -> pl.DataFrame:
        pairs = pairs.sort(*_RECORD, "line")
        needed = pl.lit(True)
        if not self.joint:
            sampled = pl.int_range(pl.len()) % (1 + pairs.height // _SAMPLED) == 0
            needed = pl.col("frequency").is_not_null() & (pl.col("ambiguous") | _INDEL | sampled)
            if pairs["line"].n_unique() < pairs.height:
                needed |= pl.col("line").is_duplicated()
        rows = pairs.with_row_index("row").filter(needed)
        survey = self.genotypes.survey(rows).with_columns(rows["row"])
        pairs = pairs.with_row_index("row").join(
            survey, on="row", how="left", maintain_order="left"
        )
        share = pl.when(pl.col("calls") > 0).then(pl.col("mean") / 2)
        own = pl.when(pl.col("sign") > 0).then(share).otherwise(1 - share)
        return pairs.with_columns(own_frequency=own).drop("row", "mean")


def _oriented(pairs: pl.DataFrame, same_strand: bool) -> pl.DataFrame:
    """The pairs whose alleles agree best, with a `sign`, and `flipped` or `ambiguous` strand."""
    first, second = pl.col("first"), pl.col("second")

    def sign(effect: pl.Expr, other: pl.Expr, partly: bool = False) -> pl.Expr:
        def fits(for_effect: pl.Expr, for_other: pl.Expr) -> pl.Expr:
            both = [effect == for_effect, other == for_other]
            if partly:  # an allele that one side does not know fits anything
                return pl.any_horizontal(both) & pl.all_horizontal(s.fill_null(True) for s in both)
            return pl.all_horizontal(both)

        return pl.when(fits(second, first)).then(1).when(fits(first, second)).then(-1)

    turned, turned_other = pl.col("turned"), other_strand(_OTHER)
    ways = {
        "direct": sign(_EFFECT, _OTHER),
        "across": pl.lit(None, pl.Int32) if same_strand else sign(turned, turned_other),
        "partial": sign(_EFFECT, _OTHER, partly=True),
    }
    partner = pl.coalesce(_OTHER, pl.when(first == _EFFECT).then(second).otherwise(first))
    pairs = (
        pairs.with_columns(turned=pl.lit(None, pl.String) if same_strand else other_strand(_EFFECT))
        .with_columns(**ways)
        .with_columns(
            sign=pl.coalesce(*ways),
            flipped=pl.col("direct").is_null() & pl.col("across").is_not_null(),
            ambiguous=(turned == partner).fill_null(False),
        )
        .filter(pl.col("sign").is_not_null())
    )
    if pairs["line"].n_unique() < pairs.height:
        rank = pl.coalesce(
            pl.when(pl.col(way).is_not_null()).then(2 * number) for number, way in enumerate(ways)
        ) + (pl.col("id") != pl.col("lookup")).fill_null(True)
        pairs = pairs.filter(rank == rank.min().over("line"))
    return pairs.drop(*ways, "turned")


def _one_record_each(pairs: pl.DataFrame) -> pl.DataFrame:
    """Of records that seem to be one variant typed twice, the one with the most calls."""
    pairs = pairs.filter((strand.GAP.min().over("line") + 0.1 >= strand.GAP).fill_null(True))
    own = pl.col("own_frequency")
    alike = ((own.max() - own.min()).fill_null(0) <= _SAME_FREQUENCY) & (
        pl.col("site").n_unique() == 1
    )
    best = pl.int_range(pl.len()) == pl.col("calls").fill_null(0).arg_max()
    return pairs.filter((alike & best).over("line"))


def _drop_repeats(ledger: Ledger) -> None:
    """Rows of the statistics that turn out to be one variant."""
    as_before = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in _RECORD)
    if not ledger.kept.select(as_before.any()).item():  # they are in the order of their records
        return
    effect = pl.col("beta") if "z" not in ledger.kept.columns else pl.coalesce("beta", "z")
    counted = effect * pl.col("sign")
    differ = (counted.max() - counted.min() > 1e-3 * counted.abs().max()).over(_RECORD)
    ledger.drop(differ, "listed more than once, with different effects")
    ledger.drop(pl.col("line") > pl.min("line").over(_RECORD), "a repeat of an earlier row")


def _respelled(pairs: pl.DataFrame) -> pl.DataFrame:
    counted, name = pl.col("sign") > 0, pl.col("lookup")
    return pairs.with_columns(
        effect_allele=pl.coalesce(pl.when(counted).then("second").otherwise("first"), _EFFECT),
        other_allele=pl.coalesce(pl.when(counted).then("first").otherwise("second"), _OTHER),
        variant=pl.coalesce("id", name),
        record_alleles=pl.when("multiallelic").then(
            pl.concat_str("first", "first_other", separator=":")
        ),
        lookup=pl.when(name.str.starts_with("rs")).then(name).otherwise(pl.coalesce("id", name)),
    ).drop("id", "first", "second", "first_other")
