"""Small genotype sets and their statistics, written by code that shares nothing with pyorch."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pgenlib
from bgen import BgenWriter
from scipy import stats

import pyorch

COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}


@dataclass(frozen=True)
class Sample:
    variants: pd.DataFrame  # chromosome, position, id, ref, alt
    calls: np.ndarray  # copies of alt, variants by people; NaN is missing

    @property
    def people(self):
        return [f"{number:05d}" for number in range(self.calls.shape[1])]

    def take(self, rows):
        return Sample(self.variants.iloc[rows].reset_index(drop=True), self.calls[rows])

    def edited(self, rows, **columns):
        variants = self.variants.copy()
        for name, value in columns.items():
            variants.loc[rows, name] = value
        return replace(self, variants=variants)

    def swapped(self, which):
        v = self.variants
        variants = v.assign(ref=v["ref"].mask(which, v["alt"]), alt=v["alt"].mask(which, v["ref"]))
        return Sample(variants, np.where(which[:, None], 2 - self.calls, self.calls))

    def flipped(self, which):
        return replace(self, variants=flip(self.variants, which, "ref", "alt"))

    def write(self, name):
        """In the format that the name's ending gives."""
        path = Path(name)
        getattr(self, f"_{path.suffix[1:]}")(path)
        return path

    def _bed(self, path):
        two_bits = {2: "00", 1: "10", 0: "11"}
        content = bytearray([0x6C, 0x1B, 1])
        for row in self.calls:
            bits = "".join(two_bits.get(call, "01") for call in row[::-1].tolist())
            content += int(bits, 2).to_bytes(-(-len(row) // 4), "little")
        path.write_bytes(content)
        bim = self.variants.assign(cm=0)[["chromosome", "id", "cm", "position", "alt", "ref"]]
        bim.to_csv(path.with_suffix(".bim"), sep="\t", header=False, index=False)
        path.with_suffix(".fam").write_text("".join(f"f {p} 0 0 0 -9\n" for p in self.people))

    def _pgen(self, path):
        shape = self.calls.shape[::-1]
        with pgenlib.PgenWriter(bytes(path), *shape, dosage_present=True) as writer:
            writer.append_dosages_batch(np.nan_to_num(np.ascontiguousarray(self.calls), nan=-9))
        header = ["#CHROM", "POS", "ID", "REF", "ALT"]
        self.variants.to_csv(path.with_suffix(".pvar"), sep="\t", header=header, index=False)
        path.with_suffix(".psam").write_text("\n".join(["#IID", *self.people]))

    def _vcf(self, path):
        def cell(call):
            return "./.:." if np.isnan(call) else f"{('0/0', '0/1', '1/1')[round(call)]}:{call}"

        rows = zip(self.variants.to_numpy().tolist(), self.calls.tolist(), strict=True)
        write_vcf(path, self.people, [(*v, "GT:DS", *map(cell, calls)) for v, calls in rows])

    def _bgen(self, path):
        with BgenWriter(path, len(self.people), self.people) as writer:
            for v, calls in zip(self.variants.itertuples(), self.calls, strict=True):
                chances = np.maximum(1 - np.abs(calls[:, None] - np.arange(3)), 0)
                place = str(v.chromosome), v.position
                writer.add_variant(v.id, v.id, *place, [v.ref, v.alt], chances, bit_depth=16)


def write_vcf(path, people, rows):
    """A row is chromosome, position, id, ref, alt, format, and each person's cell."""
    lines = [
        "##fileformat=VCFv4.2",
        *(f"##contig=<ID={name}>" for name in dict.fromkeys(row[0] for row in rows)),
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">',
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *people]),
        *("\t".join(map(str, [*row[:5], ".", ".", ".", *row[5:]])) for row in rows),
    ]
    Path(path).write_text("\n".join(lines) + "\n")
    return path


def flip(table, which, *names):
    return table.assign(**{n: table[n].mask(which, table[n].map(COMPLEMENT)) for n in names})


def sample(
    people=300, seed=0, chromosomes=(1, 2), each=8, pairs=("AG", "CT", "TG", "AT", "CG"), blur=0.3
):
    """On each chromosome, a block of variants in strong LD with frequencies near a quarter."""
    rng, count = np.random.default_rng(seed), len(chromosomes) * each
    shared = rng.normal(size=(len(chromosomes), 2, people)).repeat(each, axis=0)
    calls = (shared + blur * rng.normal(size=shared.shape) > 0.75).sum(axis=1).astype(float)
    variants = pd.DataFrame(
        {
            "chromosome": np.repeat(chromosomes, each),
            "position": 5_000_000 + 1000 * (np.arange(count) % each),
            "id": [f"rs{number + 1}" for number in range(count)],
            "ref": [pairs[number % len(pairs)][0] for number in range(count)],
            "alt": [pairs[number % len(pairs)][1] for number in range(count)],
        }
    )
    return Sample(variants, calls)


def trait(genotypes, seed=0):
    """The third variant of each chromosome raises it."""
    causal = genotypes.variants.groupby("chromosome").cumcount() == 2
    noise = np.random.default_rng([seed, 1]).normal(size=genotypes.calls.shape[1])
    return genotypes.calls[causal.to_numpy()].sum(axis=0) + 0.4 * noise


def gwas(genotypes, y=None):
    """Least squares on each variant alone, in the GWAS-SSF format."""
    y, v = trait(genotypes) if y is None else y, genotypes.variants
    fits = [stats.linregress(calls, y) for calls in genotypes.calls]
    return pd.DataFrame(
        {
            "chromosome": v["chromosome"],
            "base_pair_location": v["position"],
            "effect_allele": v["alt"],
            "other_allele": v["ref"],
            "beta": [fit.slope for fit in fits],
            "standard_error": [fit.stderr for fit in fits],
            "effect_allele_frequency": genotypes.calls.mean(axis=1) / 2,
            "p_value": [fit.pvalue for fit in fits],
            "rsid": v["id"],
        }
    )


def score(sumstats=None, panel=None, genotypes=None, **options):
    """Samples are written as bed files. The panel is the cohort too, unless one is given."""
    panel = panel.write("panel.bed") if isinstance(panel, Sample) else panel
    genotypes = genotypes.write("cohort.bed") if isinstance(genotypes, Sample) else genotypes
    options = {"name": "test", "overwrite": True, "quiet": True, "report": False} | options
    return pyorch.score(sumstats, panel, genotypes or panel, **options)


def totals(run):
    return run.table("scores")["total"].to_numpy()


def centred(run):
    scores = run.table("scores").drop(columns="id")
    return (scores - scores.mean()).to_numpy()


def reasons(run):
    return dict(run.table("dropped")[["variant", "reason"]].to_numpy())


def check(run, name):
    return next(check for check in run.checks if check.name == name)
