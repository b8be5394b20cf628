"""Alleles are matched across the three inputs, or the run says why not."""

import numpy as np
import pandas as pd
import pytest
from genetics import Sample, centred, check, flip, gwas, reasons, sample, score, totals, write_vcf
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pyorch import InputError

PANEL, COHORT = sample(), sample(200, seed=1)
GWAS = gwas(sample(2000, seed=2))
ALL = np.ones(16, bool)
masks = st.lists(st.booleans(), min_size=16, max_size=16).map(np.array)
respellings = st.tuples(masks, masks, st.permutations(range(16)))


def swap(table, which):
    other = table.assign(
        effect_allele=table["other_allele"],
        other_allele=table["effect_allele"],
        beta=-table["beta"],
        effect_allele_frequency=1 - table["effect_allele_frequency"],
    )
    return pd.concat([other[which], table[~which]]).sort_index()


@pytest.fixture
def clean():
    run = score(GWAS, PANEL, COHORT)
    assert not reasons(run)
    return centred(run)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(respellings, respellings, respellings)
def test_swaps_flips_and_shuffles_in_any_input_change_no_centred_score(clean, a, b, c):
    table = flip(swap(GWAS, a[0]), a[1], "effect_allele", "other_allele").iloc[a[2]]
    panel, cohort = (
        people.swapped(swaps).flipped(flips).take(order)
        for people, (swaps, flips, order) in ((PANEL, b), (COHORT, c))
    )
    assert centred(score(table, panel, cohort)) == pytest.approx(clean, abs=1e-8)


def test_the_weights_are_spelled_as_the_cohort_is():
    cohort = COHORT.swapped(ALL).flipped(ALL).edited(slice(None), id=list("abcdefghijklmnop"))
    run = score(GWAS, PANEL, cohort)
    found = run.table("weights")
    assert found["variant"].tolist() == list("abcdefghijklmnop")
    assert found["effect_allele"].tolist() == cohort.variants["ref"].tolist()
    assert totals(run) == pytest.approx(found["weight"].to_numpy() @ COHORT.calls)


def test_an_ambiguous_variant_without_a_safe_frequency_is_dropped():
    table = GWAS.copy()
    table.loc[[3, 4, 8], "effect_allele_frequency"] = [np.nan, 0.45, 0.58]
    found = reasons(score(table, PANEL, COHORT))
    assert found.keys() == {"rs4", "rs5", "rs9"}
    assert "no frequency" in found["rs4"] and "does not settle" in found["rs5"]
    assert not reasons(score(table, PANEL, COHORT, same_strand=True))


def test_an_allele_that_cases_carry_across_a_half_is_not_taken_for_a_flip():
    study, panel, cohort = (sample(900, seed, chromosomes=range(1, 6)) for seed in range(3))
    cohort.calls[:8, :480] = 2  # one whole locus is enriched, from 0.24 to 0.64
    run = score(gwas(study), panel, cohort, p_variant=1, p_lead=1)
    assert reasons(run).keys() == {"rs4", "rs5"}
    assert check(run, "Frequencies").status == "warn"


def test_one_person_settles_no_strand():
    run = score(GWAS, PANEL, Sample(COHORT.variants, COHORT.calls[:, :1]))
    assert reasons(run).keys() == {"rs4", "rs5", "rs9", "rs10", "rs14", "rs15"}


def test_every_selected_variant_is_used_or_has_its_reason():
    table = pd.concat([GWAS, GWAS.iloc[[10, 11]]], ignore_index=True)
    table.loc[17, "beta"] *= 2
    table.loc[0, "beta"], table.loc[1, "effect_allele"], table.loc[5, "chromosome"] = (
        np.nan,
        None,
        26,
    )
    panel, cohort = PANEL.calls.copy(), COHORT.calls.copy()
    panel[6], cohort[7, :30], cohort[12] = 1, np.nan, 2 - cohort[12]
    cohort = Sample(COHORT.variants, cohort).edited(15, alt="C").edited(14, position=1)
    run = score(table, Sample(PANEL.variants, panel), cohort)
    assert run.table("dropped")[["variant", "reason"]].to_numpy().tolist() == [
        ["rs1", "no finite effect"],
        ["rs2", "no effect allele"],
        ["rs6", "not on chromosomes 1 to 22 or X"],
        ["rs7", "does not vary in the panel"],
        ["rs8", "called in under 90% of the cohort"],
        ["rs12", "listed more than once, with different effects"],
        ["rs13", "a very different frequency in the cohort"],
        ["rs15", "not in the cohort"],
        ["rs16", "other alleles in the cohort"],
        ["rs11", "a repeat of an earlier row"],
        ["rs12", "listed more than once, with different effects"],
    ]
    assert len(run.table("weights")) == 18 - 11
    assert run.table("funnel")["variants"].tolist() == [18, 15, 11, 7, 7, 7]


def test_repeated_and_missing_ids_do_not_matter(clean):
    run = score(
        GWAS.assign(rsid="rs1"),
        PANEL.edited(slice(None), id="."),
        COHORT.edited(slice(None), id="x"),
    )
    assert centred(run) == pytest.approx(clean)


def test_of_two_records_for_a_variant_the_better_called_is_used(clean):
    twice = COHORT.take([0, *range(16)])
    twice.calls[0, :3] = np.nan
    assert centred(score(GWAS, PANEL, twice)) == pytest.approx(clean)
    twice.calls[0, 3:] = twice.calls[1, 3:] * (np.arange(197) > 40)
    assert "fits several records" in reasons(score(GWAS, PANEL, twice))["rs1"]


def test_an_insertion_is_told_from_a_deletion_by_name_or_frequency():
    table = GWAS.copy()
    table.loc[0, ["effect_allele", "other_allele"]] = "AT", "A"
    panel = PANEL.edited(0, alt="AT", ref="A")
    both = panel.take([0, *range(16)]).edited(0, ref="AT", alt="A", id="rs99")
    assert centred(score(table, panel, both)) == pytest.approx(centred(score(table, panel)))
    unnamed = both.edited([0, 1], id=".")
    assert centred(score(table, panel, unnamed)) == pytest.approx(centred(score(table, panel)))
    deletion = panel.swapped(np.arange(16) == 0)
    for name in ("rs99", "rs100", "rs98;rs100"):
        cohort = deletion.edited(0, id=name)
        assert "an indel with another rsID" in reasons(score(table, panel, cohort))["rs1"]
    assert "rs1" not in reasons(score(table, panel, deletion.edited(0, id="rs98;rs1")))


def test_exchanged_labels_are_seen_in_one_person_across_many_loci():
    people = sample(chromosomes=range(1, 23), each=2, pairs=["AG"])
    first = score(gwas(people), people, name="first", p_variant=1, p_lead=1, keep_discordant=True)
    one = people.calls[:, :1]
    assert score(weights=first, genotypes=Sample(people.variants, one)).passed
    with pytest.raises(InputError, match="two alleles were probably exchanged"):
        score(weights=first, genotypes=Sample(people.variants, 2 - one))


def test_no_strand_is_settled_by_frequencies_that_other_variants_contradict():
    people = sample(chromosomes=range(1, 21), each=5)
    table = gwas(people)
    table.loc[[0, 5, 10], "effect_allele_frequency"] = 0.62
    dropped = reasons(score(table, people, p_variant=1, p_lead=1, keep_discordant=True))
    assert sum("does not settle" in reason for reason in dropped.values()) == 40


def test_a_missing_call_counts_as_the_mean_and_a_failed_sample_gets_no_score():
    calls = COHORT.calls.copy()
    calls[2, 0] = calls[:9, 1] = np.nan
    run = score(GWAS, PANEL, Sample(COHORT.variants, calls))
    filled = np.where(np.isnan(calls), np.nanmean(calls, axis=1, keepdims=True), calls)
    expected = run.table("weights")["weight"].to_numpy() @ filled
    expected[1] = np.nan
    assert totals(run) == pytest.approx(expected, nan_ok=True)
    assert run.table("people")["call_rate"][:3].tolist() == [15 / 16, 7 / 16, 1]
    assert "fewer than 5" in check(run, "Calls").message


def test_an_allele_that_a_small_cohort_never_shows_counts_as_none():
    cohort = Sample(COHORT.variants, COHORT.calls[:, :5] * (np.arange(16) > 0)[:, None])
    run = score(GWAS, PANEL, cohort.edited(0, alt="0"), same_strand=True)
    assert totals(run) == pytest.approx(run.table("weights")["weight"].to_numpy() @ cohort.calls)


def test_statistics_without_positions_are_placed_by_the_panel(clean):
    table = GWAS.drop(columns=["chromosome", "base_pair_location"])
    columns = {name: name for name in ("effect_allele", "other_allele", "beta")}
    columns |= {"variant": "rsid", "p": "p_value", "frequency": "effect_allele_frequency"}
    run = score(table, PANEL, COHORT.edited(slice(None), id="."), columns=columns)
    assert centred(run) == pytest.approx(clean)


def test_chr_prefixes_and_lower_case_match(clean):
    table = GWAS.assign(chromosome="Chr" + GWAS["chromosome"].astype(str))
    table["effect_allele"] = table["effect_allele"].str.lower()
    cohort = Sample(
        COHORT.variants.assign(chromosome=table["chromosome"].str.lower()), COHORT.calls
    )
    assert centred(score(table, PANEL, cohort)) == pytest.approx(clean)


def moved(table, by):
    return table.assign(base_pair_location=table["base_pair_location"] + by)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (moved(GWAS, 54_321), "different genome builds: rs1 is at 1:5054321 .* at 1:5000000 in"),
        (
            moved(GWAS, 54_321).drop(columns="rsid"),
            "0 of the 16 .* likely cause is a different genome build",
        ),
        (moved(GWAS, 77 * (GWAS.index > 1)).assign(rsid=None), r"Only 2 of the 16 .*\(12%\)"),
        (moved(GWAS, -1), "one file counts from 0"),
        (
            GWAS.assign(effect_allele="1", other_allele="2"),
            "other alleles, such as 1/2 against A/G",
        ),
        (GWAS.assign(chromosome=7, rsid=None), "chromosomes that it lacks"),
        (
            GWAS.assign(effect_allele=GWAS["other_allele"], other_allele=GWAS["effect_allele"]),
            "effect allele is probably the other column",
        ),
        (
            swap(GWAS, GWAS.index < 8).assign(
                effect_allele_frequency=GWAS["effect_allele_frequency"]
            ),
            "probably the minor allele's",
        ),
    ],
)
def test_a_mismatch_stops_the_run_with_its_likely_cause(table, message, tmp_path):
    with pytest.raises(InputError, match=message):
        score(table, PANEL, COHORT)
    assert not list(tmp_path.glob("runs/*/"))


def test_a_cohort_on_another_build_stops_the_run_unless_matched_by_id(clean):
    cohort = COHORT.edited(slice(None), position=COHORT.variants["position"] + 9999)
    with pytest.raises(InputError, match=r"different genome builds.* in the panel, and at"):
        score(GWAS, PANEL, cohort)
    assert centred(score(moved(GWAS, 55), PANEL, cohort, match="id")) == pytest.approx(clean)


def test_a_cohort_whose_allele_labels_were_exchanged_stops_the_run():
    with pytest.raises(InputError, match="two alleles were probably exchanged"):
        score(GWAS, PANEL, Sample(COHORT.variants, 2 - COHORT.calls))


def test_a_missing_chromosome_is_named():
    run = score(GWAS, PANEL, COHORT.take(range(8)))
    assert check(run, "Matching").status == check(run, "Signals").status == "warn"
    assert "The cohort lacks chromosome 2." in check(run, "Matching").message


@pytest.mark.parametrize("form", ["split", "vcf", "pgen", "bgen"])
def test_each_allele_of_a_multiallelic_site_has_its_own_weight(form, plink):
    genotypes = [(0, 0), (0, 1), (1, 1), (0, 2), (1, 2), (2, 2)]
    people, cells = list("abcdef"), [f"{a}/{b}" for a, b in genotypes]
    path = write_vcf("three.vcf", people, [(1, 100, "rs1", "A", "C,G", "GT", *cells)])
    counts = np.array([[pair.count(allele) for pair in genotypes] for allele in (1, 2)], float)
    if form == "split":
        variants = pd.DataFrame(
            {"chromosome": 1, "position": 100, "id": "rs1", "ref": "A", "alt": ["C", "G"]}
        )
        path = Sample(variants, counts).write("three.bed")
    elif form == "pgen":
        plink("--vcf", path, "--make-pgen", "--out", "three")
        path = "three.pgen"
    elif form == "bgen":
        from bgen import BgenWriter

        with BgenWriter(path := "three.bgen", 6, people) as writer:
            writer.add_variant("rs1", "rs1", "1", 100, ["A", "C", "G"], np.eye(6))
    given = pd.DataFrame(
        {
            "chr_name": 1,
            "chr_position": 100,
            "effect_allele": ["C", "C"],
            "other_allele": ["A", "T"],
            "effect_weight": [1, 10],
        }
    )
    assert totals(score(weights=given, genotypes=path)) == pytest.approx([1, 10] @ counts)
