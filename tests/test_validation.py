"""Whether the classes matter, and whether they are stable."""

import numpy as np
import pytest
from cohorts import fitted, statuses, two_classes
from scipy.special import expit

from pyorch import InputError
from pyorch.endotypes.unseen import Unseen
from pyorch.endotypes.validation import class_differences


@pytest.mark.parametrize("binary", [False, True], ids=["difference", "odds ratio"])
def test_uncertain_classes_give_an_unbiased_contrast_with_honest_intervals(monkeypatch, binary):
    monkeypatch.setattr("pyorch.endotypes.validation._RESAMPLES", 40)
    rng, found, naive = np.random.default_rng(0), [], []
    for _ in range(100):
        age = rng.normal(size=(1000, 1))
        p = expit(age[:, 0] + 1.5 * rng.normal(size=1000))
        linear = (rng.random(1000) < p) + 0.5 * age[:, 0] - 0.5
        y = 1.0 * (rng.random(1000) < expit(linear)) if binary else rng.normal(linear)
        column = Unseen("y", np.arange(1000), y, binary, "age", age)
        membership = np.column_stack([p, 1 - p])
        table = class_differences(column, age, membership, membership[None], rng)
        found.append(table.filter(like="effect").iloc[0])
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
