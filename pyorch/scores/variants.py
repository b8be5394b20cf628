"""How a variant is spelled, and the record of which selected variants are still in use."""

import polars as pl

X = 23
_CHROMOSOMES = {str(number): number for number in range(1, X + 1)} | dict.fromkeys(
    ["X", "XY", "25", "PAR1", "PAR2"], X
)

# One number for a chromosome and a position.
SITE = (pl.col("chromosome").cast(pl.Int64) * 2**32 + pl.col("position")).alias("site")
CHROMOSOME_NAME = pl.col("chromosome").cast(pl.String).replace(str(X), "X")
PLACE = pl.concat_str(CHROMOSOME_NAME, "position", separator=":")


def chromosome_number(name: str) -> int:
    """1 to 22, 23 for X, and 0 for anything else."""
    return _CHROMOSOMES.get(name.upper().removeprefix("CHR").removesuffix(".0").lstrip("0"), 0)


def chromosome_numbers(names: pl.Series) -> pl.Series:
    numbers = {name: chromosome_number(name) for name in names.unique().drop_nulls()}
    return names.replace_strict(numbers, default=None, return_dtype=pl.Int8).cast(pl.Int8)


def other_strand(allele: pl.Expr) -> pl.Expr:
    return allele.str.replace_many(list("ACGT"), list("TGCA")).str.reverse()


class Ledger:
    """A variant leaves `kept` only with a reason, so none can be lost in silence."""

    def __init__(self, selected: pl.DataFrame) -> None:
        self.selected = selected  # keyed by `line`
        self.kept = selected
        self.steps = {"selected": selected.height}
        self._reasons = [pl.DataFrame(schema={"line": pl.UInt32, "reason": pl.String})]

    def drop(self, which: pl.Expr | pl.Series, reason: str) -> None:
        gone = self.kept.select(which).to_series().fill_null(False)
        if gone.any():
            self._reasons.append(
                self.kept.select("line").filter(gone).with_columns(reason=pl.lit(reason))
            )
            self.kept = self.kept.filter(~gone)

    def keep(self, rows: pl.DataFrame, reason: str) -> None:
        """Drop the variants that no row of `rows` stands for."""
        self.drop(~pl.col("line").is_in(rows["line"].implode()), reason)

    def end_step(self, name: str) -> None:
        self.steps[name] = self.kept.height

    @property
    def dropped(self) -> pl.DataFrame:
        """The dropped variants as the statistics gave them, each with its `reason`."""
        return self.selected.join(pl.concat(self._reasons), on="line").sort("line")

    def summary(self) -> str:
        """The commonest reasons, for a message."""
        counts = self.dropped["reason"].value_counts().sort("count", "reason", descending=True)
        return "; ".join(f"{reason} ({count:,})" for reason, count in counts.head(3).rows())
