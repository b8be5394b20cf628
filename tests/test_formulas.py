"""Formulas and inclusion rules."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline

from pyorch import InputError
from pyorch.tables.design import learn_design, read_variables
from pyorch.tables.expression import Expression
from pyorch.tables.formula import parse_formula
from pyorch.tables.reader import from_frame

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": RNG.uniform(1, 9, 60),
        "age (years)": RNG.uniform(20, 80, 60),
        "g": RNG.choice(["a", "b", "c"], 60),
        "h": RNG.choice(["u", "v"], 60),
        "code": RNG.choice([2, 10, 3], 60),
    }
)


def learned(text, frame=FRAME):
    formula, table = parse_formula(text), from_frame(frame)
    variables = read_variables([formula], table)
    return learn_design([formula], variables, table), variables


def columns(text, frame=FRAME):
    design, variables = learned(text, frame)
    return pd.DataFrame(design.raw(variables, len(frame)), columns=design.names)


@pytest.mark.parametrize(
    "text",
    ["x + g", "x * g", "g * h", "x + x:g", "x:g", "g + g:h", "C(code) + log(x)", "poly(x, 3)",
     "poly(x, 2) * h", "`age (years)` + I(x ** 2)"],
)  # fmt: skip
def test_designs_span_what_formulaic_builds(text):
    ours, theirs = columns(text).to_numpy(), model_matrix(text, FRAME).to_numpy()
    rank = np.linalg.matrix_rank
    assert ours.shape[1] == rank(ours) == rank(theirs) == rank(np.hstack([ours, theirs]))


def test_bs_is_the_cubic_b_spline_basis_with_round_knots_at_the_ends_and_the_median():
    x = FRAME["x"].to_numpy()
    knots = np.r_[[1.0] * 4, round(np.median(x) / 0.2) * 0.2, [9.0] * 4]
    expected = BSpline.design_matrix(x, knots, 3).toarray()[:, 1:]
    assert columns("bs(x, df=4)").to_numpy()[:, 1:] == pytest.approx(expected)
    by_group = columns("bs(x, df=4) * h").to_numpy()
    rank, basis = np.linalg.matrix_rank, np.column_stack([np.ones(len(x)), expected])
    theirs = np.hstack([basis * own[:, None] for own in pd.get_dummies(FRAME["h"]).to_numpy().T])
    assert rank(by_group) == 5 * FRAME["h"].nunique()
    assert by_group.shape[1] == rank(theirs) == rank(np.hstack([by_group, theirs]))


def test_levels_are_named_and_the_reference_can_be_chosen():
    assert list(columns("g + C(code)")) == [
        "Intercept",
        "g[b]",
        "g[c]",
        "C(code)[3]",
        "C(code)[10]",
    ]
    assert [name[-2] for name in columns("C(g, ref='B')")][1:] == ["a", "c"]
    ordered = FRAME.assign(g=pd.Categorical(FRAME["g"], ["c", "a", "b"]))
    assert list(columns("g", ordered)) == ["Intercept", "g[a]", "g[b]"]


def test_the_stored_state_gives_one_person_the_row_they_had_in_the_cohort():
    design, variables = learned("bs(x, df=4) + ns(`age (years)`, df=3) + poly(x, 2):h + g")
    design.states.update(json.loads(json.dumps(design.states)))
    alone = design.standardised({name: v[7:8] for name, v in variables.items()}, 1)
    assert alone[0] == pytest.approx(design.standardised(variables, 60)[7])


@given(st.lists(st.floats(-5, 5), min_size=6, max_size=6))
def test_coefficients_in_the_users_units_predict_the_same(coefficients):
    design, variables = learned("x * h + g")
    converted = design.in_user_units(np.array(coefficients))
    expected = design.standardised(variables, 60) @ coefficients
    assert design.raw(variables, 60) @ converted == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        "open('touched', 'w')",
        "I(__import__('pathlib').Path('touched').touch())",
        "{open('touched', 'w')}",
        "bs(x, df=open('touched', 'w'))",
        "bs(x, **open('touched', 'w'))",
        "np.save('touched', x)",
        "I(x.tofile('touched'))",
        "I([open('touched', 'w') for _ in x])",
        "I((lambda: x)())",
        "I(x[0])",
        "C(g, contr.sum)",
        "hashed(g, levels=3)",
        "log(bs(x))",
    ],
)
def test_a_formula_can_call_only_the_documented_transforms(text):
    with pytest.raises(InputError):
        learned(text)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lgo(x)", 'Did you mean "log"'),
        ("x^2", r"write I\(x\^2\)"),
        ("y ~ x", "only the right-hand side"),
        ("x - 1", "intercept cannot be removed"),
        ("x +", "cannot be read"),
        ("x g", "backticks"),
        ("log(x - 5)", r'column "x": \d+ values are outside the domain of log'),
        ("log(g)", "arithmetic on a column of text"),
        ("bs(g)", "needs numbers"),
        ("bs(x, df=5000)", "from 3 to 20"),
        ("ns(x, df=1)", "from 2 to 20"),
        ("bs(x, knots=5)", "list of numbers"),
        ("bs(max(x, 7), df=5)", "many people share"),
        ("C(x)", "60 categories"),
        ("bs(x, df=20):bs(`age (years)`, df=20)", "limit of 100"),
    ],
)
def test_mistakes_in_a_formula_are_explained(text, message):
    with pytest.raises(InputError, match=message):
        learned(text)


PEOPLE = {
    "age": np.array([10, 20, np.nan, 40]),
    "on.insulin": np.array([1.0, 0, 0, 1]),
    "site": np.array(["North", "south", "North", ""], dtype=object),
}
NA = np.nan


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("age >= 16", [0, 1, NA, 1]),
        ("16 <= age < 40", [0, 1, NA, 0]),
        ("age >= 16 & on.insulin == 1", [0, 0, 0, 1]),
        ("age > 16 or site == 'north'", [1, 1, 1, 1]),
        ("!(age > 16) || on.insulin == 'yes'", [1, 0, NA, 1]),
        ("site %in% c('South')", [0, 1, 0, NA]),
        ("age not in [10, 40]", [0, 1, NA, 0]),
        ("not missing(site)", [1, 1, 1, 0]),
        ("2 * age^2 > 700", [0, 1, NA, 1]),
    ],
)
def test_conditions_have_three_values_and_read_as_in_r_or_python(text, expected):
    np.testing.assert_array_equal(Expression(text)(PEOPLE), expected)


def test_a_misspelt_category_does_not_silently_match_nobody():
    with pytest.raises(InputError, match=r'nobody has "Nroth"\. Did you mean "North"'):
        Expression("site != 'Nroth'")(PEOPLE)


@given(st.text("xg+-*/^():`'{}|~,.=1 logbsC", max_size=14))
def test_any_text_gives_a_design_or_a_message(text):
    try:
        assert learned(text)[0].names[0] == "Intercept"
    except InputError as error:
        assert str(error)


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["10", "2", "3a", "3b", "2.0"], ["3a", "3b", "10"]),
        (["0", "1", "3+"], ["1", "3+"]),
        (["<40", ">=40"], [">=40"]),
        (["250.1", "250.10"], ["250.10"]),
    ],
)
def test_c_takes_cells_as_labels(cells, levels):
    found = columns("C(stage)", pd.DataFrame({"stage": cells * 5}))
    assert list(found)[1:] == [f"C(stage)[{level}]" for level in levels]


def test_formulas_that_share_a_term_each_convert_back():
    formulas = [parse_formula(text) for text in ("x * h", "h + x:h + I(x^2)", "I(x^2) + x")]
    table = from_frame(FRAME)
    variables = read_variables(formulas, table)
    design = learn_design(formulas, variables, table)
    for number, own in enumerate(design.uses):
        coefficients = np.arange(1.0, len(own) + 1)
        found = design.raw(variables, 60)[:, own] @ design.in_user_units(coefficients, number)
        assert found == pytest.approx(design.standardised(variables, 60)[:, own] @ coefficients)
