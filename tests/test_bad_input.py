"""Bad input is refused with its file, column and rows, before anything compiles or is written."""

import re
from pathlib import Path

import numpy as np
import pytest
from cohorts import STUDY, STUDY_FILE, prepared, two_classes
from hypothesis import given, settings
from hypothesis import strategies as st

import pyorch
from pyorch.endotypes.study import Outcome, Study
from pyorch.endotypes.ties import find_ties


def refusal(frame=None, study=STUDY, **options):
    (two_classes() if frame is None else frame).to_csv("cohort.csv", index=False)
    if isinstance(study, str):
        Path("study.toml").write_text(study)
    with pytest.raises(pyorch.InputError) as caught:
        pyorch.fit(
            "study.toml" if isinstance(study, str) else study | {"data": "cohort.csv"}, **options
        )
    assert not Path("runs").exists()  # a run is claimed before its model is compiled
    return str(caught.value)


def with_cells(column, rows, value):
    frame = two_classes().astype({column: object})
    frame.loc[rows, column] = value
    return frame


@pytest.mark.parametrize(
    ("column", "rows", "value", "message"),
    [
        (
            "bmi",
            [3, 8],
            "refused",
            '2 values are text in a column of numbers (rows 5, 10), such as "refused"',
        ),
        ("duration", [0], "ten", "1 value is text in a column of numbers (row 2)"),
        ("person", [9], "P00002", "2 values are repeated (rows 4, 11)"),
        ("person", [9], "", "1 value is missing (row 11)"),
        ("person", [399], "Total", "a summary, not a person (row 401)"),
        ("marker", [15, 86], 0, "2 values are 0 or negative (rows 17, 88)"),
        ("marker", range(60), 0.05, "60 values are exactly 0.05, the lowest value (rows 2, 3,"),
        ("bmi", range(12), 999, "list it in missing_codes"),
        ("bmi", range(40), 45, "set upper_limit = 45 for bmi"),
        ("bmi", range(300), 27, "far more than rounding explains"),
        ("bmi", range(400), 27, "1 distinct uncensored value"),
        (
            "bmi",
            range(395),
            "",
            "5 people have it and its covariates, too few for its 6 parameters",
        ),
        ("duration", range(400), 4, "constant among the 400 people with marker"),
        ("onset", range(400), 4, "constant among the 400 people with an outcome"),
        ("duration", range(400), "", "every value is missing"),
    ],
)
def test_a_bad_cell_is_located(column, rows, value, message):
    found = refusal(with_cells(column, list(rows), value))
    assert found.startswith(f'cohort.csv, column "{column}": ') and message in found


def test_a_missing_column_gets_the_nearest_name():
    found = refusal(two_classes().rename(columns={"duration": "duraton"}))
    assert found == 'cohort.csv has no column "duration". Did you mean "duraton"?'


def test_collinear_covariates_are_named():
    frame = two_classes().eval("age = onset + duration").round(2)
    found = refusal(frame, STUDY | {"covariates": "sex + onset + duration + age"})
    assert 'cohort.csv, column "age": it is collinear with "onset", "duration" among' in found


def test_too_few_people_for_the_parameters():
    assert "cohort.csv: 13 people have an outcome, too few for 14" in refusal(two_classes(13))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("covariates", "covarates", 'unknown key "covarates". Did you mean "covariates"'),
        ('"normal"', '"normal", lower_limt = 1', r'outcomes.bmi: .*Did you mean "lower_limit"'),
        ('"normal"', '"gamma"', "outcomes.bmi.family: .*'normal', 'lognormal', .* or 'beta'"),
        ('"lognormal"', '"lognormal", lower_limit = 0', "limits must be above 0"),
        ('"normal"', '"normal", lower_limit = 9, upper_limit = 3', "must be below upper_limit"),
        ('id = "person"', "classes = 0", "classes: .* 1"),
        ('id = "person"', "classes = 99", "classes: .* 10"),
        ('id = "person"', "id = person", "not a study file.*line 3"),
        ('"normal" }', '"normal" }\nclasses = 3', r'"classes" is below \[outcomes\]'),
        ('"normal" }', '"normal" }\n[priors]\neffect = -1', "priors.effect: .*greater than 0"),
        ('anchor = "onset"', 'anchor = "duration"', "must be a term of the gate"),
        ('gate = "onset"', 'gate = "bs(onset)"', "single effect"),
        ('"duration"', '"bmi"', "both an outcome and a covariate"),
        ('"duration"', '"person"', "it is the id"),
        ('id = "person"', 'where = "onset > 100"', "everyone is left out"),
        ('id = "person"', 'where = "onset = 10"', "Write == to compare"),
        ('id = "person"', 'where = "onset"', "not a condition"),
        ("cohort.csv", "absent.csv", "Cannot read .*absent.csv: No such file"),
    ],
)
def test_a_mistake_in_the_study_file_is_explained(old, new, message):
    assert re.search(message, refusal(study=STUDY_FILE.replace(old, new)))


@pytest.mark.parametrize(
    "option", [{"starts": 0}, {"jobs": 0}, {"seed": -1}, {"method": "mcmc"}, {"name": "../up"}]
)
def test_a_bad_option_is_named(option):
    assert next(iter(option)) in refusal(**option)


def test_rows_that_the_rule_leaves_out_are_not_checked():
    cohort = prepared(with_cells("marker", [0, 1], 0), where="person not in ['P00000', 'P00001']")
    assert len(cohort) == 398


def test_a_cells_own_limit_gives_way_only_to_a_higher_declared_one():
    frame = two_classes().astype({"marker": object})
    frame.loc[:3, "marker"] = ["<0.5", "<9", 2, 0]
    (marker,) = prepared(
        frame, outcomes={"marker": {"family": "lognormal", "lower_limit": 2}}
    ).outcomes
    assert marker.values[:4].tolist() == [2, 9, 2, 2] and (marker.side[:4] == 1).all()


def test_on_a_coarse_scale_the_lowest_score_covers_all_that_rounds_to_it():
    frame = two_classes().assign(score=np.random.default_rng(0).normal(2, 2, 400).round().clip(1))
    (score,) = prepared(frame, outcomes={"score": {"lower_limit": 1}}).outcomes
    assert score.to_user(score.y[score.side == 1]) == pytest.approx(1.5)


@given(st.integers(0, 10_000), st.sampled_from([40, 300, 5000]), st.floats(0.001, 1), st.booleans())
def test_plain_rounding_is_never_taken_for_a_limit(seed, people, step, logged):
    values = np.random.default_rng(seed).normal(size=people)
    values = ((20 * np.exp(values / 8) / 2.5 if logged else values) / step).round() * step
    ties = find_ties(values, logged)
    assert not ties.at_lowest and not ties.at_highest and ties.unexplained is None
    if ties.widths.any():
        assert np.median(ties.widths[ties.widths > 0]) == pytest.approx(step)


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=12)
    | st.sampled_from(["onset", "bmi", "lognormal", "__import__('os')"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from([*Outcome.known_keys(), "bmi", "path", "adjust"]), inner, max_size=3
        )
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from(Study.known_keys()), VALUES, min_size=1, max_size=2))
def test_any_study_is_prepared_or_gets_a_message(changes):
    try:
        cohort = prepared(two_classes(120), **changes)
    except pyorch.InputError as error:
        assert len(str(error)) > 20
    else:
        assert 0 < len(cohort) <= 120
