"""A score's run folder and report, and its weights put to use elsewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from genetics import Sample, check, gwas, reasons, sample, score, totals, write_vcf
from hypothesis import given
from hypothesis import strategies as st

import pyorch
from pyorch import InputError
from pyorch.endotypes.cohort import prepare
from pyorch.endotypes.study import read_study
from pyorch.reporting.privacy import shown_histogram

PANEL, COHORT, LATER = sample(), sample(200, seed=1), sample(150, seed=3)
GWAS = gwas(sample(2000, seed=2))
COMMAND = "score --sumstats gwas.csv --panel panel --genotypes cohort.bed"


@pytest.fixture
def first():
    return score(GWAS, PANEL, COHORT, name="first")


def test_the_command_writes_returns_and_guards_a_run(first, status, capsys):
    GWAS.to_csv("gwas.csv", index=False)
    assert status(COMMAND) == 0
    assert "200 people scored on 16 variants in 2 regions." in capsys.readouterr().out
    run = pyorch.load_run("gwas")
    assert run.table("scores").equals(first.table("scores"))
    assert run.path.stat().st_mode & 0o777 == 0o700
    assert {"select", "match", "solve", "sum", "report"} <= run.manifest["timings"].keys()
    assert status(COMMAND) == 0 and "already finished" in capsys.readouterr().err
    assert status(f"{COMMAND} --ld truncate") == 2 and "its settings" in capsys.readouterr().err
    LATER.write("cohort.bed")
    assert status(COMMAND) == 2 and "its inputs" in capsys.readouterr().err
    assert status(f"{COMMAND} --overwrite --no-report") == 0 and not run.report_path.exists()
    assert status("report gwas --figures pdf") == 0 and (run.path / "figures/funnel.pdf").exists()
    assert status("runs") == 0 and status("compare gwas first") == 2
    assert status("predict gwas gwas.csv --out p.csv") == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"panel": None, "genotypes": COHORT}, "with a --panel"),
        ({"weights": "x"}, "either --sumstats"),
        ({"ld": "rige"}, 'Did you mean "ridge"'),
        ({"p_led": 1}, 'Did you mean "p_lead"'),
        ({"p_lead": 5}, "p_lead must be a number"),
        ({"ld": "exact", "shrinkage": 0.1}, "takes no --shrinkage"),
        ({"p_lead": 1e-299}, "left to lead a region"),
        ({"sumstats": "absent.tsv"}, "Cannot read absent.tsv"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        score(**{"sumstats": GWAS, "panel": PANEL} | options)


def test_the_report_has_each_figure_and_no_person_or_markup():
    run = score(GWAS, PANEL, COHORT.edited(slice(None), id="<script>$x"), report=True)
    page = run.report_path.read_text()
    assert re.findall("<h2>(.*?)</h2>", page) == [
        "Regions",
        "Marginal and joint effects",
        "Matching",
        "Allele frequencies",
        "Distributions",
    ]
    assert page.count("<img") == 5 and "<script>" not in page and "&lt;script&gt;" in page
    assert not re.search(r"\b00\d{3}\b", re.sub('base64,[^"]*', "", page))


def test_the_report_of_a_few_people_shows_nothing_of_them(first):
    few = Sample(LATER.variants, LATER.calls[:, :3])
    page = score(
        weights=first, genotypes=few, same_strand=True, report=True
    ).report_path.read_text()
    assert re.findall("<h2>(.*?)</h2>", page) == ["Regions", "Matching"]
    assert "for fewer than 5 people" in page and "SD in the cohort" not in page


@given(
    st.lists(st.sampled_from([0, 0, 0, 0.5, 1, 9]) | st.floats(-3, 3), min_size=20, max_size=300)
)
def test_a_histogram_counts_everyone_and_shows_no_small_count(values):
    bins = shown_histogram(np.array(values, float))
    assert all(lower < upper and count not in (1, 2, 3, 4) for lower, upper, count in bins)
    assert sum(count for *_, count in bins) == (len(values) if np.std(values) > 1e-12 else 0)


@pytest.mark.parametrize("weights", ["first", "runs/first", "runs/first/weights.csv"])
def test_saved_weights_score_a_later_cohort_on_the_same_scale(first, weights):
    later = LATER.swapped(np.arange(16) % 2 == 0).flipped(np.arange(16) % 3 == 0)
    run = score(weights=weights, genotypes=later)
    assert list(run.table("scores")) == list(first.table("scores"))
    assert totals(run) == pytest.approx(first.table("weights")["weight"].to_numpy() @ LATER.calls)


def test_saved_weights_that_were_cut_at_a_row_are_refused(first):
    lines = first.table_path("weights").read_text().splitlines(keepends=True)
    Path("sent.csv").write_text("".join(lines[:9]))
    with pytest.raises(InputError, match="it has 8 of its 16 weights"):
        score(weights="sent.csv", genotypes=LATER)


def test_a_few_people_as_their_own_panel_show_no_frequencies():
    run = score(GWAS, Sample(LATER.variants, LATER.calls[:, :10]), same_strand=True, report=True)
    assert "Allele frequencies" not in run.report_path.read_text()


@pytest.mark.parametrize("option", ["", "--by-position"])
@pytest.mark.parametrize("alleles", [["GA"], ["AC"], ["CA", "GA"]])
def test_plink_agrees_at_a_site_with_three_alleles(alleles, option, plink, status, capsys):
    cells = ["0/0", "0/1", "1/1", "0/2", "1/2", "2/2"] * 10
    write_vcf("c.vcf", [f"p{n}" for n in range(60)], [(1, 100, "rs1", "A", "C,G", "GT", *cells)])
    plink("--vcf", "c.vcf", "--make-pgen", "--out", "COHORT")
    given = pd.DataFrame(map(list, alleles), columns=["effect_allele", "other_allele"])
    given = given.assign(chr_name=1, chr_position=100, effect_weight=given.index + 1.5)
    run = score(weights=given, genotypes="COHORT.pgen")
    assert status(f"export test --out w.txt {option}") == 0
    theirs = plink(*shlex.split(capsys.readouterr().out.partition("plink2 ")[2]))
    assert theirs["total"].to_numpy() + run.table("regions")["offset"][0] == pytest.approx(
        totals(run)
    )


def test_weights_that_are_passed_on_keep_their_offset(first):
    cohort = LATER.take(np.delete(np.arange(16), first.table("weights")["share"].argmin()))
    second = score(weights=first, genotypes=cohort, name="second")
    assert second.table("regions")["offset"].any()
    path = second.table_path("weights")
    assert totals(score(weights=path, genotypes=cohort)) == pytest.approx(totals(second))
    second.table("weights").drop(columns="offset").to_csv(path, index=False)  # as 0.3.0 wrote it
    assert totals(score(weights=second, genotypes=cohort)) == pytest.approx(totals(second))


def test_a_minor_absent_variant_counts_as_its_mean(first):
    saved = first.table("weights")
    absent = saved["weight"].abs().idxmin()
    run = score(weights=first, genotypes=LATER.take(np.delete(np.arange(16), absent)))
    calls = LATER.calls.copy()
    calls[absent] = PANEL.calls[absent].mean()
    assert totals(run) == pytest.approx(saved["weight"].to_numpy() @ calls)
    assert check(run, "Joint weights").status == "warn"


def test_a_region_without_its_main_variant_is_withheld_and_the_run_fails():
    first = score(GWAS, PANEL, COHORT, name="first", ld="exact")
    run = score(weights=first, genotypes=LATER.take([0, 1, *range(3, 16)]))
    assert not run.passed and list(run.table("scores")) == ["id", "chr2_5000000", "total"]
    assert len(reasons(run)) == 8


def test_catalog_weights_are_applied_as_they_are_even_with_a_panel():
    table = pd.DataFrame(
        {"rsID": ["rs1", "rs2"], "effect_allele": ["G", "C"], "effect_weight": [0.5, 2]}
    )
    run = score(table, PANEL, COHORT, report=True)
    assert list(run.table("scores")) == ["id", "total"]
    assert totals(run) == pytest.approx(0.5 * COHORT.calls[0] + 2 * (2 - COHORT.calls[1]))


@pytest.mark.parametrize("ids", [None, ".", "=cmd()"])
def test_the_printed_plink_command_gives_the_same_scores(ids, plink, status, capsys):
    cohort = COHORT.swapped(np.arange(16) % 2 == 0).flipped(np.arange(16) % 3 == 0)
    cohort.calls[4, :7] = np.nan
    run = score(GWAS, PANEL, (cohort.edited(0, id=ids) if ids else cohort).write("COHORT.pgen"))
    assert status("export test --out 'my weights.txt'") == 0
    theirs = plink(*shlex.split(capsys.readouterr().out.partition("plink2 ")[2]))
    ours = run.table("scores").drop(columns="id")
    assert theirs[list(ours)].to_numpy() == pytest.approx(ours.to_numpy(), rel=1e-5, abs=1e-6)
    assert "=" not in Path("my weights.txt").read_text()


def test_scores_join_a_study_as_they_are():
    people = [f"-{person}" if person < "00003" else person for person in COHORT.people]
    COHORT.write("cohort.bed").with_suffix(".fam").write_text("".join(f"0 {p}\n" for p in people))
    run = score(GWAS, PANEL, "cohort.bed")
    assert "\n'-00000," in (run.path / "scores.csv").read_text()
    y = np.random.default_rng(0).normal(size=200)
    pd.DataFrame({"person": people, "y": y})[::-1].to_csv("cohort.csv", index=False)
    study = {
        "data": ["cohort.csv", {"path": "runs/test/scores.csv", "prefix": "t1d_"}],
        "id": "person",
        "gate": "t1d_total + t1d_chr1_5000000",
        "outcomes": {"y": "normal"},
    }
    cohort = prepare(*read_study(study))
    assert cohort.variables["t1d_total"] == pytest.approx(totals(run)[::-1])
