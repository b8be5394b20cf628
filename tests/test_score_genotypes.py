"""Every genotype format, whole or in pieces, gives the weighted sum of its dosages."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from bgen import BgenWriter
from cyvcf2 import VCF, Writer
from genetics import Sample, sample, score, totals, write_vcf

from pyorch import InputError
from pyorch.scores import genotypes

COHORT = sample(61, pairs=["AG", "CT"])
COHORT.calls[3, [0, 60]] = np.nan
WEIGHTS = COHORT.variants.set_axis(
    ["chr_name", "chr_position", "rsID", "other_allele", "effect_allele"], axis=1
).assign(effect_weight=np.linspace(-1, 2, 16))


def expected(calls=COHORT.calls):
    filled = np.where(np.isnan(calls), np.nanmean(calls, axis=1, keepdims=True), calls)
    return WEIGHTS["effect_weight"].to_numpy() @ filled


def scored(path, **options):
    return totals(score(weights=WEIGHTS, genotypes=path, **options))


def compressed(source, name):
    reader = VCF(source)
    writer = Writer(name, reader, mode="wb" if name.endswith("bcf") else "wz")
    for record in reader:
        writer.write_record(record)
    writer.close()
    reader.close()
    return name


@pytest.mark.parametrize("ending", ["bed", "pgen", "vcf", "bgen", "vcf.gz", "bcf"])
def test_each_format_in_small_blocks_gives_the_weighted_sum(ending, monkeypatch):
    monkeypatch.setattr(genotypes, "_BLOCK_CELLS", 5 * 61)
    people = COHORT.swapped(np.arange(16) % 3 == 0)
    if ending in ("vcf.gz", "bcf"):
        path = compressed(people.write("plain.vcf"), f"c.{ending}")
    else:
        path = people.write(f"c.{ending}")
    run = score(weights=WEIGHTS, genotypes=path)
    assert totals(run) == pytest.approx(expected(), abs=1e-6)
    assert run.table("scores")["id"].tolist() == COHORT.people


@pytest.mark.parametrize("ending", ["pgen", "vcf", "bgen"])
def test_dosages_are_not_rounded_to_calls(ending):
    calls = np.abs(COHORT.calls - np.random.default_rng(0).integers(0, 8, (16, 61)) / 16)
    path = Sample(COHORT.variants, calls).write(f"c.{ending}")
    assert scored(path) == pytest.approx(expected(calls), abs=2e-4)


@pytest.mark.parametrize(
    "given", ["c*", "c{chr}.bed", ["c1", "c2.bim"], ["c1.bed", "c1.fam", "c2.bed", "c.log"]]
)
def test_a_file_for_each_chromosome_in_any_order_of_people(given):
    COHORT.take(range(8)).write("c1.bed")
    Sample(COHORT.variants[8:], COHORT.calls[8:, ::-1]).write("c2.bed")
    Path("c2.fam").write_text("".join(reversed(Path("c1.fam").read_text().splitlines(True))))
    Path("c.log").touch()
    assert scored(given, jobs=1) == pytest.approx(expected())
    assert scored(given, jobs=2).tolist() == scored(given, jobs=1).tolist()


def test_files_with_different_people_are_refused():
    COHORT.take(range(8)).write("c1.bed")
    Sample(COHORT.variants[8:], COHORT.calls[8:, :60]).write("c2.bed")
    with pytest.raises(InputError, match="same people, but 1 are in only one"):
        scored("c*.bed")


def test_repeated_ids_take_their_family_or_are_refused():
    COHORT.write("c.bed")
    Path("c.fam").write_text("".join(f"f{n // 2} {n % 2} 0 0 0 -9\n" for n in range(61)))
    assert score(weights=WEIGHTS, genotypes="c").table("scores")["id"][:3].tolist() == [
        "f0_0",
        "f0_1",
        "f1_0",
    ]
    Path("c.fam").write_text("f p 0 0 0 -9\n" * 61)
    with pytest.raises(InputError, match="lists f_p twice"):
        scored("c")


def test_a_bgen_file_takes_its_people_from_its_sample_file():
    COHORT.write("c.bgen")
    lines = ["ID_1 ID_2 missing", "0 0 0", *(f"0 p{person} 0" for person in COHORT.people)]
    Path("c.sample").write_text("\n".join(lines))
    assert score(weights=WEIGHTS, genotypes="c").table("scores")["id"][0] == "p00000"
    Path("c.sample").write_text("\n".join(lines[:-1]))
    with pytest.raises(InputError, match="lists 60 people, but its BGEN file has 61"):
        scored("c.bgen")


def test_one_x_chromosome_counts_twice():
    given = WEIGHTS[:1].assign(chr_name=23, effect_weight=1)
    place = "chrX", 5_000_000, "rs1", "A", "G"
    write_vcf("calls.vcf", "abcd", [(*place, "GT", "1", "0", "0/1", "1|1")])
    write_vcf("dosages.vcf", "abcd", [(*place, "GT:DS", "1:1", "0:0", "0/1:1", "1/1:2")])
    with BgenWriter("x.bgen", 4, list("abcd")) as writer:
        chances = np.array([[0, 1, np.nan], [1, 0, np.nan], [0, 1, 0], [0, 0, 1]])
        ploidy = np.array([1, 1, 2, 2], np.uint8)
        writer.add_variant("rs1", "rs1", "X", 5_000_000, ["A", "G"], chances, ploidy=ploidy)
    for path in ("calls.vcf", "dosages.vcf", "x.bgen"):
        assert totals(score(weights=given, genotypes=path)).tolist() == [2, 0, 1, 2]


@pytest.mark.parametrize(
    "name", ["c.bed", "c.bim", "c.fam", "c.pgen", "c.pvar", "c.vcf", "c.bgen", "c.vcf.gz", "c.bcf"]
)
@pytest.mark.parametrize("share", [0.6, 0.9])
def test_a_truncated_file_stops_the_run(name, share):
    main = {"c.bim": "c.bed", "c.fam": "c.bed", "c.pvar": "c.pgen"}.get(name, name)
    if name in ("c.vcf.gz", "c.bcf"):
        compressed(COHORT.write("plain.vcf"), name)
    else:
        COHORT.write(main)
    os.truncate(name, int(share * Path(name).stat().st_size))
    with pytest.raises(InputError, match="truncated or damaged"):
        scored(main)


def test_what_is_missing_is_named(monkeypatch):
    with pytest.raises(InputError, match="There are no genotypes at nothing"):
        scored("nothing")
    COHORT.write("c.bed").with_suffix(".bim").unlink()
    with pytest.raises(InputError, match=r"needs c\.bim beside it"):
        scored("c.bed")
    monkeypatch.setitem(sys.modules, "cyvcf2", None)
    with pytest.raises(InputError, match=r'pip install ".\[genetics\]"'):
        scored(COHORT.write("c.vcf"))


def test_a_compressed_list_of_variants_is_read():
    COHORT.write("c.pgen")
    from xopen import xopen

    with xopen("c.pvar.zst", "wb", threads=0) as file:
        file.write(b"##a comment\n" * 99 + Path("c.pvar").read_bytes())
    Path("c.pvar").unlink()
    assert scored("c") == pytest.approx(expected())
