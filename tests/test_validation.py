"""Whether the classes matter, and whether they are stable."""

from unittest.mock import patch

import numpy as np
import pytest
from cohorts import fitted, statuses, two_classes
from scipy.special import expit

from pyorch import InputError
from pyorch.endotypes.unseen import Unseen
from pyorch.endotypes.validation import class_differences


def uncertain_classes(rng, people=1000, gap=1.5, intercept=0):
    """Age, the probability of class 1 given one outcome with this gap, and who is in it."""
    age = rng.normal(size=(people, 1))
    own = rng.random(people) < expit(intercept + age[:, 0])
    return age, expit(intercept + age[:, 0] + gap * rng.normal(gap * own) - gap**2 / 2), own


def contrast(y, age, p, rng, adjusters=None, intercept=0):
    adjusters = age[:, :0] if adjusters is None else adjusters
    column = Unseen("y", np.arange(len(y)), y, np.isin(y, (0, 1)).all(), "", adjusters)
    gate, membership = (np.column_stack([q, 1 - q]) for q in (expit(intercept + age), p))
    with patch("pyorch.endotypes.validation._RESAMPLES", 39):
        table = class_differences(column, age, gate, membership, membership[None], rng)
    return table.filter(like="effect").iloc[0].to_numpy()


def test_a_curved_effect_of_a_gate_covariate_does_not_pass_for_a_class_effect():
    rng, errors = np.random.default_rng(0), []
    for _ in range(40):
        age, p, own = uncertain_classes(rng, intercept=-1.5)
        y = rng.normal(age[:, 0] ** 2)
        errors.append(contrast(y, age, p, rng, intercept=-1.5)[0] - y[own].mean() + y[~own].mean())
    assert np.mean(errors) == pytest.approx(0, abs=0.06)


def test_a_rare_event_in_a_small_class_gets_an_honest_interval():
    rng, found = np.random.default_rng(0), []
    for _ in range(100):
        age, p, _ = uncertain_classes(rng, 500, 3.5, -3)
        found.append(contrast(1.0 * (rng.random(500) < 0.03), age, p, rng, intercept=-3))
    _, lower, upper = np.transpose(found)
    assert ((lower < 1) & (upper > 1)).mean() > 0.88


@pytest.mark.parametrize("binary", [False, True], ids=["difference", "odds ratio"])
def test_uncertain_classes_give_an_unbiased_contrast_with_honest_intervals(binary):
    rng, found, naive = np.random.default_rng(0), [], []
    for _ in range(100):
        age, p, own = uncertain_classes(rng)
        linear = own + 0.5 * age[:, 0] - 0.5
        y = 1.0 * (rng.random(1000) < expit(linear)) if binary else rng.normal(linear)
        found.append(contrast(y, age, p, rng, adjusters=age))
        naive.append(np.linalg.lstsq(np.column_stack([p > 0.5, age, p**0]), linear)[0][0])
    effect, lower, upper = np.transpose(np.log(found) if binary else found)
    assert np.mean(naive) < 0.6  # what assigning people to their likeliest class would give
    assert effect.mean() == pytest.approx(1, abs=3 * effect.std() / 10)
    assert ((lower < 1) & (upper > 1)).mean() > 0.88
    assert (upper - lower).mean() == pytest.approx(2 * 1.96 * effect.std(), rel=0.2)


def test_a_fit_relates_its_classes_to_unseen_columns_and_is_not_changed_by_them():
    frame, rng = two_classes(1500), np.random.default_rng(2)
    frame["bmi"] -= 1.5 * frame["late"]
    frame["insulin"] = np.where(rng.random(1500) < expit(1 - 2 * frame["late"]), "Yes", "no")
    frame["pressure"] = rng.normal(120 + 0.5 * frame["onset"], 5)  # it follows the gate alone
    frame.loc[:99, "pressure"] = np.nan
    study = {"outcomes": {"bmi": "normal"}}
    run = fitted(frame, validate={"insulin": {}, "pressure": {"adjust": "onset"}}, **study)

    first = run.table("validation").query("`class` == 1").set_index("column")
    for name, truth in (("insulin", np.exp(2)), ("pressure", 0)):
        assert first["effect_lower"][name] < truth < first["effect_upper"][name]
    assert first["mean"]["insulin"] == pytest.approx(expit(1), abs=0.06)
    gain = run.table("validation_gain").set_index("column")
    assert gain["lower"]["insulin"] > 0 and abs(gain["gain"]["pressure"]) < 0.003
    assert gain["people"].tolist() == [1500, 1400]
    blind = fitted(frame, {"name": "blind"}, **study)
    assert blind.table("membership").equals(run.table("membership"))


@pytest.mark.parametrize(
    ("validate", "message"),
    [
        (["BMI"], "it is in the model"),
        (["onset"], "it is in the model"),
        ({"late": "late"}, "its own adjustment"),
        (["insulin"], 'no column "insulin"'),
        (["rare"], "all but fewer than 5"),
        (["ward"], "400 categories"),
    ],
)
def test_unusable_columns_are_refused_before_the_fit(validate, message):
    frame = two_classes().assign(rare=np.arange(400) < 3, ward=lambda own: "w" + own["person"])
    with pytest.raises(InputError, match=message):
        fitted(frame, validate=validate)


def test_real_classes_are_stable_and_one_that_rests_on_one_outcome_is_named():
    frame = two_classes()
    run = fitted(frame, {"stability": True})
    table = run.table("stability")
    assert table["change"].value_counts().to_dict() == {"people": 50, "outcome": 2, "priors": 2}
    assert statuses(run)["Stability"] == "pass"
    assert 0.97 < table.query("change == 'people'")["same_class"].mean() < 1

    frame["bmi"] = np.random.default_rng(1).normal(25, 3, len(frame))
    run = fitted(frame, {"stability": True, "name": "alone"}, gate="1", anchor=None)
    (check,) = [check for check in run.checks if check.name == "Stability"]
    assert check.message == "Different classes are found without marker."
