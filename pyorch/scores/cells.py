"""Turn a chunk of a statistics file from text into variants, effects and p-values."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from pyorch.errors import InputError
from pyorch.scores.layouts import Layout
from pyorch.scores.variants import chromosome_numbers

# Such as 10:114758349, chr10:114758349:C:T or 10_114758349_C_T.
_NAMED_PLACE = (
    r"(?i)^(?:chr)?(?<chromosome>\d\d?|X|Y|MT?)[:_-](?<position>\d+)"
    r"(?:[:_-](?<first>[ACGT]+)[:_/-](?<second>[ACGT]+))?(?:$|[:_])"
)
_BELOW_ANY_FLOAT = 324.0  # -log10 of a p that was written as 0


@dataclass(frozen=True)
class Cells:
    """`text` has a column for each role in the layout, and each row's `line`."""

    source: str
    layout: Layout
    text: pl.DataFrame

    def where(self, rows: pl.Series) -> "Cells":
        return Cells(self.source, self.layout, self.text.filter(rows))

    def strings(self, role: str) -> pl.Series:
        if role in self.text.columns:
            return self.text[role]
        return pl.repeat(None, self.text.height, dtype=pl.String, eager=True)

    def numbers(self, role: str) -> pl.Series:
        text = self.strings(role)
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() > text.null_count():
            if role == "position":  # as a spreadsheet groups thousands
                text = text.str.replace_all(r"[,.\s](\d{3})\b", "$1")
            values = _respelled(text).cast(pl.Float64, strict=False)
            self.refuse(role, values.is_null() & text.is_not_null(), "is not a number")
        return values.fill_nan(None)

    def refuse(self, role: str, bad: pl.Series, problem: str) -> None:
        if bad.any():
            line, cell = self.text.filter(bad).select("line", role).row(0)
            raise InputError(
                f'{self.source}, line {line:,}, column "{self.layout.heading(role)}": "{cell}" '
                f"{problem}."
            )

    def places(self) -> pl.DataFrame:
        """`chromosome` and `position`, from their columns or else from the variant's name."""
        if "position" not in self.text.columns or "chromosome" not in self.text.columns:
            named = self._named()
            chromosome, position = named["chromosome"], named["position"].cast(pl.Float64)
        else:
            chromosome, position = self.strings("chromosome"), self.numbers("position")
            if (rounded := self.strings("position").str.contains("E+", literal=True)).sum() > 2:
                self.refuse("position", rounded, "was rounded by a spreadsheet. Use the original")
            self.refuse("position", position != position.floor(), "is not a whole base pair")
        frame = pl.DataFrame({"chromosome": chromosome_numbers(chromosome), "position": position})
        known = pl.col("chromosome").is_not_null() & pl.col("position").is_between(1, 2**31)
        return frame.select(pl.when(known).then(pl.all())).cast({"position": pl.Int64})

    def alleles(self) -> pl.DataFrame:
        effect = self.strings("effect_allele").str.to_uppercase()
        if "other_allele" in self.text.columns:
            other = self.strings("other_allele").str.to_uppercase()
        else:
            pair = (
                self.text.select(first="ref", second="alt")
                if "ref" in self.text.columns
                else self._named().select("first", "second")
            )
            first, second = (column.str.to_uppercase() for column in pair)
            other = second.zip_with((effect == first).fill_null(False), first)
            if "ref" not in self.text.columns:
                # An effect allele that the name lacks belongs to no variant that can be matched.
                other = other.zip_with(
                    ((effect == first) | (effect == second)).fill_null(True), effect
                )
        one = ~pl.col("other_allele").str.contains("[/,]")
        return pl.DataFrame({"effect_allele": effect, "other_allele": other}).with_columns(
            pl.when(one).then("other_allele")
        )

    def betas(self) -> pl.Series:
        """The effect of one copy of the effect allele."""
        beta = self.numbers("weight" if self.layout.final else "beta")
        if "odds_ratio" in self.text.columns:
            ratio = self.numbers("odds_ratio")
            self.refuse(
                "odds_ratio",
                ratio < 0,
                "is negative, so it is no odds ratio. If it is a log odds ratio, map it as beta",
            )
            beta = beta.fill_null(ratio.log())
        return beta

    def z(self) -> pl.Series:
        """Missing where there is no usable standard error."""
        z = self.numbers("z").fill_null(self.betas() / self.numbers("se").abs())
        return z.set(~z.is_finite().fill_null(True), None)

    def significance(self) -> pl.Series:
        """-log10 p, which stays finite where p itself underflows."""
        p = self.numbers("p")
        self.refuse(
            "p", (p < 0) | (p > 1), "is not a p-value. If it is -log10 p, map it as neg_log10_p"
        )
        stated = self.numbers("neg_log10_p")
        self.refuse("neg_log10_p", stated < 0, "is negative, so it is not -log10 p")
        values = stated.fill_null(-self.numbers("log10_p")).fill_null(-p.log10())
        if (tiny := ((values > 300) & stated.is_null() & p.is_not_null()).arg_true()).len():
            values.scatter(tiny, [_exponent(cell) for cell in _respelled(self.text["p"][tiny])])
        if (unknown := (~values.is_finite()).fill_null(True)).any():
            from scipy.special import log_ndtr

            z = self.where(unknown).z().abs().to_numpy()
            derived = -(log_ndtr(-z) + math.log(2)) / math.log(10)
            zero = values.filter(unknown).is_not_null().to_numpy()
            derived = np.where(zero & np.isnan(z), _BELOW_ANY_FLOAT, derived)
            values.scatter(unknown.arg_true(), pl.Series(derived).fill_nan(None))
        return values

    def _named(self) -> pl.DataFrame:
        return self.strings("variant").str.extract_groups(_NAMED_PLACE).struct.unnest()


def _respelled(text: pl.Series) -> pl.Series:
    return text.str.replace_many([",", "−", "<"], [".", "-", ""]).str.strip_chars()


def _exponent(p: str) -> float:
    mantissa, _, power = p.lower().partition("e")
    return -math.log10(float(mantissa)) - int(power or 0) if float(mantissa) else math.inf
