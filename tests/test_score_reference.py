"""Scores from public statistics, on 1000 Genomes genotypes."""

import csv
import shutil

import numpy as np
import pandas as pd
import pgenlib
import pytest
from genetics import Sample, check, gwas, score, totals

import pyorch
from pyorch import InputError
from pyorch.scores.layouts import recognise
from pyorch.scores.statistics import read_statistics
from pyorch.tables.stream import Stream

T2D = "variant=VAR_ID,effect_allele=Effect_Allele_PH,odds_ratio=ODDS_RATIO,p=P_VALUE"
T1D = "variant=pid,effect_allele=a2,other_allele=a1,odds_ratio=or,p=p.value"
# Each file's format, and the effect allele and effect in its first row.
FIRST_ROWS = {
    "PGS000001_hmPOS_GRCh37.txt": ("PGS Catalog", "T", 0.16220388),
    "PGS001229_22.txt": ("PGS Catalog", "G", 0.01045457),
    "bolt_lmm_example.stats": ("BOLT-LMM", "T", 0.485396),
    "finngen_R9_AB1_ACTINOMYCOSIS.tsv": ("FinnGen", "A", -0.379548),
    "gwas_ssf_spec_example.tsv": ("GWAS-SSF", "A", -0.016619),
    "gwascat_harmonised_new_GCST90293086.tsv": ("GWAS-SSF", "G", 0.0337379),
    "gwascat_harmonised_old_GCST006090.tsv": ("GWAS Catalog harmonised", "A", -0.06619),
    "metal_samplesize_scheme.tbl": ("METAL", "T", 1.121),
    "plink2_randompheno.CC.glm.logistic.hybrid": ("PLINK 2", "T", np.log(1.17449)),
    "plink2_randompheno.QT.glm.linear": ("PLINK 2", "T", 0.0245302),
    "regenie_firth_Y1.regenie": ("REGENIE", "1", 0.0775674),
    "saige_firth.txt": ("SAIGE", "C", -0.0672419),
}
REFUSED = {
    "PGS000021_T1D_GRS_body.txt": "haplotypes",
    "gwas_ssf_spec_example.tsv-meta.yaml": "fit no known format",
}


@pytest.fixture(scope="module")
def data(public_data):
    return public_data / "scores"


@pytest.fixture(scope="module")
def panel(data):
    return data / "panel" / "1kg_eur_diabetes"


@pytest.fixture(scope="module")
def europeans(panel):
    names = ["chromosome", "id", "cm", "position", "alt", "ref"]
    variants = pd.read_csv(f"{panel}.bim", sep="\t", names=names)
    calls = np.empty((len(variants), 489))
    with pgenlib.PgenReader(f"{panel}.bed".encode(), 489) as reader:
        reader.read_dosages_range(0, len(variants), calls)
    return Sample(variants[["chromosome", "position", "id", "ref", "alt"]], calls)


def test_every_public_format_is_read_or_refused(data):
    def read(name):
        stream = Stream(data / "formats" / name)
        return read_statistics(stream, recognise(name, stream.opening(), {}), {}, 1)

    assert {path.name for path in (data / "formats").iterdir()} == {*FIRST_ROWS, *REFUSED}
    for name, (layout, allele, effect) in FIRST_ROWS.items():
        found = read(name)
        row = found.selected.row(0, named=True)
        assert (found.layout.name, row["effect_allele"]) == (layout, allele), name
        assert (row["beta"] or row["z"]) == pytest.approx(effect), name
    for name, reason in REFUSED.items():
        with pytest.raises(InputError, match=reason):
            read(name)


@pytest.mark.parametrize(
    ("file", "columns", "variant", "raising"),
    [
        ("T2D_GWAS_1_sample.txt", T2D, "rs7903146", "T"),  # TCF7L2
        ("t1d_cooper.tab", T1D, "rs2476601", "A"),  # PTPN22
        ("glucose_metal_stderr.tbl", None, "rs560887", "C"),  # G6PC2
    ],
)
def test_known_risk_alleles_raise_their_regions_score(
    file, columns, variant, raising, data, panel, europeans
):
    run = score(data / "sumstats" / file, panel, columns=columns)
    row = europeans.variants.query("id == @variant")
    chromosome, position, _, _, alt = row.iloc[0]
    regions = run.table("regions").query(f"chromosome == '{chromosome}'")
    nearest = regions["region"][(regions["lead_position"] - position).abs().idxmin()]
    copies = europeans.calls[row.index[0]] * (1 if alt == raising else -1)
    assert np.corrcoef(run.table("scores")[nearest], copies)[0, 1] > 0.6
    assert run.passed


def test_a_strong_variant_that_the_panel_lacks_is_named_even_without_positions(data, panel):
    run = score(data / "sumstats/glucose_metal_stderr.tbl", panel)
    assert check(run, "Signals").status == "warn" and "rs10830963" in check(run, "Signals").message


def test_the_type_1_file_is_refused_until_its_effect_allele_is_named(data, panel):
    with pytest.raises(InputError, match="effect allele is unknown"):
        score(data / "sumstats/t1d_cooper.tab", panel)


def test_every_format_of_one_locus_gives_the_panels_score(data, panel):
    sumstats = data / "sumstats/T2D_GWAS_1_sample.txt"
    whole = score(sumstats, panel, columns=T2D).table("scores")
    for ending in ("pgen", "vcf.gz", "bcf", "bgen"):
        path = data / f"genotypes/tcf7l2.{ending}"
        for own_panel in (panel, path):
            scores = score(sumstats, own_panel, path, columns=T2D).table("scores")
            assert scores["id"].equals(whole["id"])
            assert scores["total"].to_numpy() == pytest.approx(whole["chr10_114732882"], abs=1e-7)


def test_a_phased_bgen_file_with_alt_first_agrees_with_its_vcf(data):
    vcf = data / "genotypes/tiny1000G.vcf.gz"
    rows = pd.read_csv(
        vcf, sep="\t", comment="#", header=None, dtype=str, quoting=csv.QUOTE_NONE, nrows=300
    )
    weights = rows[[0, 1, 3, 4]].set_axis(
        ["chr_name", "chr_position", "other_allele", "effect_allele"], axis=1
    )
    weights["effect_weight"] = np.random.default_rng(0).normal(size=len(rows))
    counts = np.char.count(rows.iloc[:, 9:].to_numpy(str), "1")
    for path in (vcf, data / "genotypes/tiny1000G.bgen"):
        found = totals(score(weights=weights, genotypes=path, same_strand=True))
        assert found == pytest.approx(weights["effect_weight"].to_numpy() @ counts, abs=1e-6)


def test_an_indexed_vcf_is_read_only_near_its_variants(data, panel):
    if not shutil.which("tabix"):
        pytest.skip("tabix is not installed")
    import subprocess

    sumstats, path = (
        data / "sumstats/T2D_GWAS_1_sample.txt",
        shutil.copyfile(data / "genotypes/tcf7l2.vcf.gz", "c.vcf.gz"),
    )
    scanned = totals(score(sumstats, panel, path, columns=T2D))
    subprocess.run(["tabix", path], check=True)
    assert totals(score(sumstats, panel, path, columns=T2D)).tolist() == scanned.tolist()


def test_the_exported_weights_give_the_same_scores_in_plink(data, panel, plink):
    run = score(data / "sumstats/T2D_GWAS_1_sample.txt", panel, columns=T2D)
    ours = run.table("scores").drop(columns="id")
    out = pyorch.export(run, "weights.txt")
    arguments = out, "header-read", "cols=scoresums", "--score-col-nums", f"3-{2 + ours.shape[1]}"
    theirs = plink("--bfile", panel, "--score", *arguments)
    assert theirs[list(ours)].to_numpy() == pytest.approx(ours.to_numpy(), abs=1e-5)


def test_the_default_predicts_better_than_the_lead_and_than_unadjusted_sums(europeans):
    """The GWAS and the cohort resample the real people, as does a separate panel of 500."""
    rng, variants = np.random.default_rng(0), europeans.variants
    block = ((variants["chromosome"].diff() != 0) | (variants["position"].diff() > 1e6)).cumsum()
    dense = np.flatnonzero(block.map(block.value_counts()) > 150)[::2]
    people, block = europeans.take(dense), block[dense].to_numpy()

    def resampled(count):
        calls = np.empty((len(dense), count))
        for own in (block == b for b in np.unique(block)):
            calls[own] = people.calls[own][:, rng.integers(489, size=count)]
        return Sample(people.variants, calls)

    study, panel, cohort = resampled(4000), resampled(500), resampled(1000)
    paths, fits = (panel.write("p.pgen"), cohort.write("c.pgen")), []
    for _ in range(3):
        causal = np.concatenate(
            [rng.choice(np.flatnonzero(block == b), 2) for b in np.unique(block)]
        )
        effects = rng.choice([-0.3, 0.3], len(causal))
        table = gwas(study, effects @ study.calls[causal] + rng.normal(size=4000))
        run = score(table, *paths)
        used = run.table("weights").merge(
            people.variants.reset_index(), left_on="variant", right_on="id"
        )
        leads = used.loc[used.groupby("region")["neg_log10_p"].idxmax()]
        others = [own["beta"].to_numpy() @ cohort.calls[own["index"]] for own in (leads, used)]
        fits.append(np.corrcoef([effects @ cohort.calls[causal], totals(run), *others])[0, 1:] ** 2)
    default, lead, unadjusted = np.transpose(fits)
    assert (default > lead).all() and (default > unadjusted).all()
