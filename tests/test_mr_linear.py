"""The linear estimate and its diagnostics, against published values and textbook formulas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pyorch
from pyorch.mendelian.linear import Linear
from pyorch.mendelian.sample import Sample

CONTROLS = "exper + expersq + black + smsa + south + smsa66 + " + " + ".join(
    f"reg66{region}" for region in range(2, 10)
)


def card(folder, instruments):
    table = folder / "causal" / "card1995.csv"
    run = pyorch.mr(
        table, "educ", "lwage", instruments, covariates=CONTROLS, bootstrap=0, quiet=True
    )
    sets = run.table("anderson_rubin").query("level == 0.95 and errors == 'classical'")
    line = run.table("estimates").set_index("method").loc["2sls"]
    return run, line, sets[["lower", "upper"]].to_numpy().ravel()


def test_card_with_one_instrument(public_data):
    run, line, ends = card(public_data, "nearc4")
    found = line[["estimate", "classical_se", "se"]].tolist()
    assert found == pytest.approx([0.1315038, 0.0549637, 0.0541436], abs=5e-8)
    assert run.results["f"] == pytest.approx(13.256, abs=5e-4)
    assert ends == pytest.approx([0.024805, 0.284824], abs=5e-7)


def test_card_with_two_instruments(public_data):
    run, line, _ = card(public_data, "nearc2,nearc4")
    assert line["estimate"] == pytest.approx(0.1570594, abs=5e-8)
    sargan = run.table("tests").set_index("test")["statistic"]["sargan"]
    assert sargan == pytest.approx(1.2482, abs=5e-5)
    without = run.table("instruments").set_index("instrument").loc["nearc2"]
    found = [without["without_estimate"], without["without_se"]]
    assert found == pytest.approx([0.1315038, 0.0541436], abs=5e-8)


def test_cards_weak_instrument_gives_a_set_without_end(public_data):
    run, _, ends = card(public_data, "nearc2")
    assert ends == pytest.approx([-np.inf, -0.677643, 0.052135, np.inf], abs=5e-7)
    assert "up to −0.678, and from 0.0521 up" in run.report_path.read_text()


@pytest.mark.parametrize("method", ["spline", "control-function", "quantile-iv"])
def test_the_vitamin_d_data_get_no_curve(public_data, method):
    table = public_data / "causal" / "vitd.csv"
    run = pyorch.mr(
        table, "vitd", "death", "filaggrin", covariates="age", method=method, quiet=True
    )
    assert not (run.path / "curve.csv").exists() and run.passed
    assert run.results["f"] == pytest.approx(7.68, abs=5e-3)
    assert run.table("estimates")["method"].tolist() == ["2sls", "observational"]
    assert "No curve is given, since the instrument takes only two" in run.report_path.read_text()


def made(seed, count=3, strength=0.5, people=200, unequal=1):
    rng = np.random.default_rng(seed)
    g, c, u = rng.normal(size=(people, count)), *rng.normal(size=(2, people))
    x = strength * g.sum(axis=1) + c + u + rng.normal(size=people)
    y = 0.5 * x - c + u + rng.normal(size=people) * (1 + unequal * abs(g[:, 0]))
    return Sample(x, y, g, np.column_stack([np.ones(people), c]))


def fitted(design, values):
    return design @ np.linalg.lstsq(design, values)[0]


def textbook(sample):
    z, x = np.hstack([sample.f, sample.g]), np.column_stack([sample.f, sample.x])
    projected = fitted(z, x)
    bread = np.linalg.inv(projected.T @ x)
    beta = bread @ projected.T @ sample.y
    scores = projected * (sample.y - x @ beta)[:, None]
    variance = bread @ scores.T @ scores @ bread.T * len(x) / (len(x) - x.shape[1])
    return beta[-1], np.sqrt(variance[-1, -1])


@given(st.integers(0, 10**6), st.integers(2, 5))
def test_the_estimate_and_each_one_left_out_are_the_textbooks(seed, count):
    sample = made(seed, count)
    linear = Linear(sample)
    assert (linear.estimate, linear.se) == pytest.approx(textbook(sample))
    each = linear.each_instrument(list("abcde")[:count], 0.9)
    expected = [textbook(replace(sample, g=np.delete(sample.g, j, 1))) for j in range(count)]
    assert each[["without_estimate", "without_se"]].to_numpy() == pytest.approx(np.array(expected))


@given(st.integers(0, 10**6), st.integers(1, 4), st.sampled_from([0, 0.1, 0.5]))
def test_the_anderson_rubin_set_is_where_the_f_test_accepts(seed, count, strength):
    sample = made(seed, count, strength)
    pieces = Linear(sample).anderson_rubin_set(0.9, robust=False)
    slopes = np.tan(np.linspace(-1.57, 1.57, 301))
    left = sample.y[:, None] - sample.x[:, None] * slopes
    without, within = (
        ((left - fitted(design, left)) ** 2).sum(axis=0)
        for design in (sample.f, np.hstack([sample.f, sample.g]))
    )
    df = len(sample) - 2 - count
    accepted = stats.f.sf((without - within) / count / (within / df), count, df) > 0.1
    assert [any(a <= slope <= b for a, b in pieces) for slope in slopes] == accepted.tolist()


def test_the_first_stage_is_the_nested_f_test():
    sample = made(1)
    without, within = (
        ((sample.x - fitted(design, sample.x)) ** 2).sum()
        for design in (sample.f, np.hstack([sample.f, sample.g]))
    )
    stage = Linear(sample).first_stage()
    assert stage["f"] == pytest.approx((without - within) / 3 / (within / 195))
    assert stage["partial_r2"] == pytest.approx(1 - within / without)


@pytest.mark.parametrize("shared", [0, 400])
def test_two_samples_give_errors_and_sets_that_hold(shared):
    rows, place = [], np.arange(1000)
    first, second = place < 500 + shared / 2, place >= 500 - shared / 2
    for seed in range(400):
        whole = made(seed, people=1000, unequal=0)  # as the classical errors assume
        y = whole.y + 1.5 * whole.x  # so that the first stage's error matters
        sample = replace(whole, x=np.where(first, whole.x, np.nan), y=np.where(second, y, np.nan))
        linear = Linear(sample)
        p = [linear.anderson_rubin_test(2, robust)[2] for robust in (True, False)]
        rows.append([linear.estimate, linear.se, linear.classical_se, *p])
    z = np.hstack([whole.f, whole.g])
    predicted = z[second] @ np.linalg.lstsq(z[first], whole.x[first])[0]
    stage_two = np.linalg.lstsq(np.column_stack([whole.f[second], predicted]), y[second])[0]
    assert linear.estimate == pytest.approx(stage_two[-1])
    found = pd.DataFrame(rows, columns=["estimate", "se", "classical_se", "robust", "classical"])
    for error in ("se", "classical_se"):
        assert found[error].mean() == pytest.approx(found["estimate"].std(), rel=0.11)  # 3 SEs
    for test in ("robust", "classical"):
        assert (found[test] < 0.1).mean() == pytest.approx(0.1, abs=0.045)
