"""What `deconfound` does before and beside Stan: its table, outliers, simulator and sampler."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import betaln

import pyorch
from pyorch import InputError
from pyorch.deconfounder.cohort import prepare
from pyorch.deconfounder.outliers import far_out, out_of_step
from pyorch.deconfounder.sparse import sparse
from pyorch.deconfounder.spec import Spec
from pyorch.tables.reader import from_frame

TABLE = pyorch.simulate_confounding(people=200)[0]


def prepared(table, **options):
    return prepare(from_frame(table), Spec(["measure_*"], "outcome", **options))


def edited(column, rows, value):
    table = TABLE.astype({column: object})
    table.loc[rows, column] = value
    return table


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (
            edited("outcome", [3, 4], [86, -1]),
            {"max": 85},
            r"2 values are outside 0 to 85 \(rows 4, 5",
        ),
        (TABLE.assign(measure_02=7), {}, '"measure_02": it is constant.*from --causes'),
        (TABLE.assign(measure_20=TABLE["measure_03"]), {}, 'collinear with "measure_03"'),
        (TABLE.assign(measure_20=TABLE["age"] * 12), {"covariates": "age"}, 'with "age"'),
        (TABLE, {"factors": 14}, "19 causes can identify at most 13 factors"),
        (TABLE, {"causes": "measure_01,measure_02", "factors": 1}, "at most 0 factors"),
        (TABLE, {"causes": "measure_01,MEASURE_01"}, "listed twice"),
        (TABLE, {"causes": "measure_01,outcome"}, "two parts"),
        (TABLE, {"causes": "volume*"}, 'no column matches "volume'),
        (TABLE, {"covariates": "outcome"}, "both the outcome and a covariate"),
        (
            TABLE.assign(outcome=[-9] * 8 + [0, 1] * 96),
            {},
            "8 values are outside 0 to 1.*missing-codes",
        ),
        (
            edited("measure_05", slice(25), 0),
            {},
            "26 of 200 people have a gross outlier.*measure_05",
        ),
        (TABLE.assign(outcome=3), {}, "does not vary"),
        (TABLE.assign(outcome=[1, 2] * 100), {}, "Code a binary outcome as 1 and 0"),
        (TABLE.assign(outcome=["case", "control"] * 100), {}, "direction is known"),
        (TABLE.assign(outcome=[1] * 4 + [0] * 196), {}, "at least 10 people with each"),
        (
            edited("measure_05", slice(170), None),
            {},
            "29 people can be used.* 171 had no measure_05",
        ),
        (edited("measure_05", 2, "failed"), {}, "text in a column of numbers"),
        (TABLE, {"set": "measure_1=3"}, "not a cause. Did you mean"),
        (TABLE, {"set": "measure_01"}, "Give each cause one number"),
        (TABLE, {"set": "measure_01=1,measure_01=2"}, "Give each cause one number"),
        (TABLE, {"max": 0}, "max must be a positive"),
        (TABLE, {"family": "beat"}, 'Did you mean "beta"'),
        (TABLE, {"outcome_model": "ppca"}, "lacks beta"),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        pyorch.deconfound(table, **{"causes": "measure_*", "outcome": "outcome"} | options)


def test_the_family_follows_the_values():
    def family(values, **options):
        return prepared(TABLE.assign(outcome=values), **options).people.outcome.family

    score = TABLE["outcome"]
    assert [family(score), family(score, max=85), family(score / 85)] == [
        "continuous",
        "beta",
        "beta",
    ]
    assert family(np.where(score > 20, "Yes", "no")) == family(score > 20) == "binary"


def test_scores_at_either_end_are_censored_at_half_a_point():
    outcome = prepared(edited("outcome", [0, 1, 2, 3], [0, 1, 84, 85]), max=85).people.outcome
    assert outcome.side[:4].tolist() == [-1, 0, 0, 1] and len(outcome.y) == 200
    assert 85 * outcome.y[:4] == pytest.approx([0.5, 1, 84, 84.5])


def test_a_code_for_unknown_leaves_a_person_out():
    cohort = prepared(edited("outcome", 4, -9999), max=85, missing_codes=["-9999"])
    assert cohort.left_out.to_numpy().tolist() == [[5, "no outcome"]]


def test_a_star_passes_over_columns_that_have_another_part():
    cohort = prepare(from_frame(TABLE.drop(columns="hidden")), Spec(["*"], "OUTCOME", "age"))
    assert cohort.causes == list(TABLE.columns[:19])


@given(st.integers(0, 999), st.sampled_from([0, 0.3, 1]), st.floats(1e-3, 1e3))
def test_a_failed_value_is_an_outlier_and_a_long_tail_is_not(seed, skew, unit):
    rng = np.random.default_rng(seed)
    z = 0.9 * rng.normal(size=(500, 1)) + 0.4 * rng.normal(size=(500, 6))
    x = unit * (np.exp(skew * z) if skew else 12 + z)
    x[7, 2] *= 10_000
    found = far_out(x) + out_of_step(x, np.ones((500, 1)), np.arange(500) != 7)
    assert found[7, 2] > 6 and np.count_nonzero(found) <= 3


@pytest.mark.parametrize(
    ("column", "values", "code"),
    [
        ("measure_01", np.r_[np.zeros(120), np.random.default_rng(0).gamma(2, 10, 80)], 9999),
        ("measure_01", np.arange(200) % 2, 999),
        ("measure_01", np.arange(200) % 3, -9),
        ("age", TABLE["age"], 999),
        ("outcome", TABLE["outcome"], 999),
    ],
)
def test_a_stray_code_is_an_outlier_in_any_kind_of_column(column, values, code):
    table = TABLE.assign(**{column: values})
    assert prepared(table, covariates="bs(age, df=4)").outliers.empty
    table.loc[5, column] = code
    cohort = prepared(table, covariates="bs(age, df=4)")
    assert cohort.outliers.iloc[:, :3].to_numpy().tolist() == [[6, column, code]]
    assert len(cohort.people) == 199 and np.isfinite(cohort.otherwise.f).all()


def test_what_a_cause_or_a_covariate_explains_is_no_outlier():
    rare = np.arange(200) < 8
    carriers = TABLE.assign(measure_01=1 * rare, outcome=TABLE["outcome"] + 150 * rare)
    site = TABLE.assign(site=np.where(rare, "D", "A"), measure_02=TABLE["measure_02"] + 900 * rare)
    assert prepared(carriers).outliers.empty and prepared(site, covariates="site").outliers.empty


def test_one_zero_among_small_proportions_censors_few_others():
    values = np.r_[0, np.random.default_rng(0).beta(3, 2000, 199)]
    assert 1 <= np.count_nonzero(prepared(TABLE.assign(outcome=values)).people.outcome.side) <= 3


def test_a_value_that_is_wrong_only_beside_the_others_is_an_outlier():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 1)) + 0.1 * rng.normal(size=(500, 4))
    x[0] = [1.5, -1.5, 1.5, 1.5]
    assert np.argwhere(out_of_step(x, np.ones((500, 1)), np.ones(500, bool))).tolist() == [[0, 1]]


def test_the_sparse_sampler_matches_a_sum_over_every_set_of_effects():
    rng = np.random.default_rng(0)
    directions = rng.normal(0, 0.5, (6, 1))
    slopes = rng.normal([0.3, 0, 0.1, 0, 0, 0] + 0.4 * directions[:, 0], 0.05, (4000, 6))
    mean, base = slopes.mean(axis=0), np.cov(slopes.T) + 0.5 * directions @ directions.T
    slabs = stats.invgamma(1, scale=0.02).ppf((np.arange(60) + 0.5) / 60)
    total, chance, effect = 0, np.zeros(6), np.zeros(6)
    for chosen, slab in itertools.product(
        map(np.array, itertools.product([0, 1], repeat=6)), slabs
    ):
        covariance = base + np.diag(slab * chosen)
        mass = stats.multivariate_normal.pdf(mean, cov=covariance)
        mass *= np.exp(betaln(1 + chosen.sum(), 9 - chosen.sum()))
        total, chance = total + mass, chance + mass * chosen
        effect += mass * slab * chosen * np.linalg.solve(covariance, mean)
    found = sparse(slopes, np.tile(directions, (10, 1, 1)), rng)
    assert found.diagnosis.passed
    assert (found.effects != 0).mean(axis=0) == pytest.approx(chance / total, abs=0.04)
    assert found.effects.mean(axis=0) == pytest.approx(effect / total, abs=0.006)


@pytest.mark.parametrize(
    ("design", "zeros"), [("talk", 15), ("common", 15), ("single", 15), ("dense", 0)]
)
def test_an_oracle_recovers_the_simulators_effects_and_adjustment_does_not(design, zeros):
    frame, truth = pyorch.simulate_confounding(
        design=design, family="continuous", people=20_000, strength=4
    )

    def error(columns):
        slopes = np.linalg.lstsq(
            frame[[*truth["cause"], *columns]].assign(one=1), frame["outcome"]
        )[0]
        return np.abs(slopes[:19] - truth["effect"]).max()

    assert (truth["effect"] == 0).sum() == zeros
    assert error(["age", "hidden"]) < 0.003 < 0.005 < error(["age"])


def test_the_simulator_builds_on_a_table_of_measures(status, capsys):
    TABLE.drop(columns=["outcome", "hidden"]).to_csv("real.csv", index=False)
    command = (
        "simulate confounding real.csv --observed age --design talk --family binary --out s.csv"
    )
    assert status(command) == 0 and "--covariates age" in capsys.readouterr().out
    written = pd.read_csv("s.csv")
    assert written["measure_07"].to_numpy() == pytest.approx(TABLE["measure_07"])
    assert written["hidden"].nunique() == 4 and set(written["outcome"]) == {0, 1}
    assert len(pd.read_csv("s_truth.csv")) == 19 and status(command) == 2
