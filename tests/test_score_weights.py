"""Regions, the LD solution, and the check of effects against LD."""

import numpy as np
import pytest
from genetics import Sample, check, gwas, reasons, sample, score, totals, trait
from hypothesis import given
from hypothesis import strategies as st

from pyorch import InputError
from pyorch.scores import ld, weights

PEOPLE = sample()
GWAS = gwas(PEOPLE)


def test_with_one_sample_the_exact_weights_are_multiple_regression():
    run, y = score(GWAS, PEOPLE, ld="exact"), trait(PEOPLE)
    found, scores = run.table("weights"), run.table("scores")
    assert list(scores) == ["id", "chr1_5000000", "chr2_5000000", "total"]
    assert scores["id"].tolist() == PEOPLE.people
    for name, rows in (("chr1_5000000", slice(8)), ("chr2_5000000", slice(8, 16))):
        x = PEOPLE.calls[rows].T
        slopes = np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), y)[0][:-1]
        assert found["weight"][rows].to_numpy() == pytest.approx(slopes, abs=1e-10)
        assert scores[name].to_numpy() == pytest.approx(x @ slopes, abs=1e-8)
    assert totals(run) == pytest.approx(scores.iloc[:, 1:3].sum(axis=1), abs=1e-8)


def test_the_weights_are_solved_without_a_variant_that_the_cohort_lacks():
    rows = [0, 1, 3, 4, 5, 6, 7]
    run = score(GWAS[:8], PEOPLE, PEOPLE.take(rows), ld="exact")
    x = PEOPLE.calls[rows].T
    slopes = np.linalg.lstsq(x - x.mean(axis=0), trait(PEOPLE))[0]
    assert run.table("weights")["weight"].to_numpy() == pytest.approx(slopes, abs=1e-10)
    assert reasons(run) == {"rs3": "not in the cohort"}


@given(st.integers(0, 999), st.integers(1, 30), st.integers(4, 40), st.floats(0.01, 0.5))
def test_each_method_is_its_textbook_formula_for_any_shape(seed, variants, people, amount):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(variants, people)) + rng.normal(size=people)
    x[-1] = 2 * x[0]  # singular
    beta, sd, r = rng.normal(size=variants), x.std(axis=1), np.atleast_2d(np.corrcoef(x))
    u, (left, values, right) = beta * sd, np.linalg.svd(r)
    count = np.argmax(np.cumsum(values) >= (1 - amount) * variants) + 1
    ridges = amount * (r**2).sum(axis=1) * np.abs(u).max() / np.abs(u)
    expected = {
        "exact": np.linalg.pinv(r, rtol=1e-10) @ u,
        "floor": np.linalg.pinv(r, rtol=amount) @ u,
        "truncate": (left[:, :count] / values[:count]) @ right[:count] @ u,
        "ridge": (1 + amount) * np.linalg.inv(r + np.diag(ridges)) @ u,
    }
    for method, standardised in expected.items():
        found = ld.solve(x.copy(), beta, None, method, amount)
        assert found.weights * sd == pytest.approx(standardised, rel=1e-5, abs=1e-8)
        assert found.score_sd == pytest.approx((found.weights @ x).std())


@pytest.mark.parametrize("method", ["ridge", "truncate", "floor", "exact"])
@pytest.mark.parametrize("copies", [1, 5])
def test_copies_of_one_variant_share_its_effect(method, copies):
    same = PEOPLE.take([2] * copies).edited(slice(None), position=range(1, copies + 1))
    run = score(gwas(same, trait(PEOPLE)), same, ld=method)
    assert totals(run) == pytest.approx(GWAS["beta"][2] * PEOPLE.calls[2], abs=1e-8)


def test_regions_follow_the_gap_the_lead_and_the_hla_rule():
    megabases = [10, 11, 12.000001, 14, 24.9, 25.1, 30, 33.9, 34.1]
    people = sample(chromosomes=range(1, 11), each=1, pairs=["AG"])
    people = people.edited(
        slice(None), chromosome=6, position=[*(round(1e6 * m) for m in megabases), 7]
    )
    p = [1e-8, 9e-6, 1e-7, 2e-6, 1e-9, 5e-6, 1e-20, 5e-6, 1e-9, 1.1e-5]
    run = score(gwas(people).assign(p_value=p), people)
    regions = run.table("regions")
    names = ["chr6_10000000", "chr6_12000001", "chr6_24900000", "chr6_HLA", "chr6_34100000"]
    assert regions["region"].tolist() == names and regions["variants"].tolist() == [2, 1, 1, 3, 1]
    assert regions["hla"].tolist() == [False, False, False, True, False]
    assert regions["lead"].tolist() == ["rs1", "rs3", "rs5", "rs7", "rs9"]
    assert reasons(run) == {"rs4": "no variant in its region has p below 1e-06"}


@pytest.mark.parametrize("method", ["ridge", "exact"])
@pytest.mark.parametrize("factor", [-1, 6])
def test_an_effect_that_disagrees_with_the_ld_is_dropped(method, factor):
    people = sample(blur=0.15)  # an effect's size is judged only where r² is over 0.7
    right = gwas(people)
    wrong = right.assign(beta=right["beta"].mask(right.index == 5, factor * right["beta"]))
    clean = totals(score(right.drop(5), people, ld=method))
    run = score(wrong, people, ld=method)
    assert reasons(run) == {"rs6": weights.DISCORDANT} and check(run, "LD").status == "warn"
    assert totals(run) == pytest.approx(clean)
    unchecked = score(wrong, people, ld=method, keep_discordant=True)
    assert np.corrcoef(totals(unchecked), clean)[0, 1] < 0.9


def test_the_check_works_with_more_variants_than_people():
    people = sample(2000, chromosomes=[1], each=80)
    table = gwas(people)
    beta, z = (
        table["beta"].to_numpy(copy=True),
        (table["beta"] / table["standard_error"]).to_numpy(),
    )
    beta[[7, 30]] *= -1
    found = ld.solve(people.calls[:, :60].copy(), beta, z, "ridge", 0.05)
    assert np.flatnonzero(~found.kept).tolist() == [7, 30]


def test_two_true_signals_that_mask_each_other_are_both_kept():
    rng = np.random.default_rng(0)
    haplotypes = rng.choice(3, (2, 3000), p=[0.3, 0.3, 0.4])  # the risk alleles never meet
    calls = np.array([(haplotypes == k).sum(axis=0) for k in range(2)], float)
    people = Sample(PEOPLE.variants[:2], calls)
    run = score(gwas(people, calls.sum(axis=0) + rng.normal(size=3000)), people, ld="exact")
    assert np.corrcoef(calls)[0, 1] < -0.4 and not reasons(run)
    assert "rs1, rs2. Either two signals mask" in check(run, "LD").message
    assert run.table("weights")["weight"].tolist() == pytest.approx([1, 1], abs=0.1)


def test_two_variants_that_contradict_each_other_both_go():
    table = GWAS.drop(range(2, 8))
    table.loc[1, "beta"] *= -1
    assert reasons(score(table, PEOPLE)) == dict.fromkeys(["rs1", "rs2"], weights.DISCORDANT)


def test_effects_that_have_lost_their_signs_stop_the_run():
    people = sample(each=20, pairs=["AG"]).swapped(np.arange(40) % 2 == 0)
    table = gwas(people, trait(sample(each=20)))
    with pytest.raises(InputError, match="lost their signs"):
        score(table.assign(beta=table["beta"].abs()), people)


def test_a_score_that_noise_has_inflated_is_flagged():
    people, panel = sample(5000, each=40), sample(45, seed=1, each=40)
    run = score(gwas(people), panel, sample(seed=2, each=40), ld="exact", same_strand=True)
    assert check(run, "Spread").status == "warn"
    assert (
        check(score(gwas(people), panel, "cohort.bed", same_strand=True), "Spread").status == "pass"
    )


def test_a_region_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(weights, "MOST_LD_CELLS", 1000)
    with pytest.raises(InputError, match="has 8 variants, and the panel 300 people"):
        score(GWAS, PEOPLE)
