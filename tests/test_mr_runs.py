"""`pyorch mr` from tables to report."""

import contextlib
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import pyorch
from pyorch import InputError

TABLE, TRUTH = pyorch.simulate_mr(scenario="modifier", people=20_000)
SMALL = pyorch.simulate_mr(people=2000, variants=4)[0]
VARIANTS = [f"variant_{n}" for n in range(1, 5)]


def mr(table=SMALL, instruments="variant_*", outcome="outcome", **options):
    options = {"bootstrap": 0, "quiet": True, "overwrite": True} | options
    return pyorch.mr(table, "exposure", outcome, instruments, **options)


def numbers(run, name="curve"):
    return run.table(name).select_dtypes(float).fillna(0).to_numpy()


def check(run, name):
    return next(found for found in run.checks if found.name == name)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("clean")):
        return mr(covariates="age")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    table = TABLE.assign(
        id="ID" + TABLE["id"],
        sex=TABLE["male"].map({0: "<i>F</i>", 1: "=M"}),
        biased=TABLE["age"][::-1].to_numpy() + 2 * TABLE["exposure"],
        variant_same=2.0,
        variant_sum=TABLE["variant_1"] + TABLE["variant_2"],
    ).rename(columns={"outcome": "<b>y</b>"})
    table.loc[:2, "age"] = np.nan
    with contextlib.chdir(tmp_path_factory.mktemp("mr")):
        return mr(
            table,
            outcome="<b>y</b>",
            covariates="sex + age",
            bootstrap=100,
            contrast=["0:1", (-1, 3)],
            by="sex",
            subgroup=["age >= 60", "age > 200"],
            negative_controls="age,sex,biased",
            id="id",
        )


def test_the_curve_spans_the_centre_and_its_band_holds_the_truth(run):
    curve = run.table("curve")
    assert curve["exposure"].is_monotonic_increasing
    assert TRUTH["exposure"].between(*curve["exposure"].iloc[[0, -1]]).all()
    truth = 0.2 * (curve["exposure"] - 1) ** 2
    assert (np.abs(curve["estimate"] - truth) < 4 * curve["se"]).all()
    ordered = curve[["band_lower", "lower", "estimate", "upper", "band_upper"]].to_numpy()
    assert (np.diff(ordered) > 0).all()
    line = run.table("estimates").set_index("method")["estimate"]
    assert np.polyfit(curve["exposure"], curve["linear"], 1)[0] == pytest.approx(line["2sls"])
    assert line["spline"] == pytest.approx(-0.4, abs=0.05)


def test_effects_differ_by_sex_and_not_by_age(run):
    effects = run.table("effects")
    near = effects[effects["to"] == 1].set_index("subgroup")
    truth = {"everyone": -0.2, "sex = <i>F</i>": -0.4, "sex = =M": 0, "age >= 60": -0.2}
    for name, value in truth.items():
        assert abs(near["estimate"][name] - value) < 3 * near["se"][name]
    men, older = near.loc["sex = =M"], near.loc["age >= 60"]
    assert men["versus"] == "sex = <i>F</i>" and men["difference_lower"] > 0
    assert abs(older["difference"]) < older["difference_upper"] - older["difference_lower"]
    assert effects["extrapolated"].tolist() == (effects["to"] == 3).tolist()
    assert "No estimate: age > 200." in check(run, "Subgroups").message


def test_the_stored_resamples_give_the_same_intervals(run):
    own = run.table("resamples").query("subgroup == 'everyone'")
    ordered = np.sort(own["at_1"] - own["at_0"])
    assert run.table("effects")[["lower", "upper"]].iloc[0].tolist() == pytest.approx(
        ordered[[4, 95]]
    )


def test_a_negative_control_that_responds_is_named(run):
    found = check(run, "Negative controls")
    assert found.status == "warn" and "seems to affect biased, which" in found.message
    slopes = run.table("controls").set_index("control")["estimate"]
    assert slopes["biased"] == pytest.approx(2, abs=0.3) and abs(slopes["age"]) < 0.3


def test_what_is_left_out_is_named_and_counted(run):
    reasons = run.table("instruments").set_index("instrument")["left_out"]
    assert reasons[reasons != ""].to_dict() == {
        "variant_same": "constant",
        "variant_sum": "collinear with variant_1, variant_2",
    }
    assert "left out: 2, namely variant_same (constant)" in check(run, "Data").message
    assert run.table("left_out")[["id", "reason"]].to_numpy().tolist() == [
        [f"ID000000{n}", "no age"] for n in (1, 2, 3)
    ]


def test_the_report_holds_no_markup_identifier_or_small_count(run):
    page = run.report_path.read_text()
    text = re.sub(r"base64,[^\"]*", "", page)
    assert "<b>" not in text and "<i>" not in text and "&lt;b&gt;y" in text
    assert "ID0" not in text and "19,997" not in text and "fewer than 5" in text
    assert page.count("<img") == 7
    assert pyorch.report(run).read_text() == page


def test_a_binary_outcome_gives_risks_and_ratios():
    table, _ = pyorch.simulate_mr(curve="linear", binary=True, people=100_000)
    words = table.assign(outcome=table["outcome"].map({0: "No", 1: "yes"}))
    effect = mr(words, contrast=(-1, 1)).table("effects").iloc[0]
    before, after = norm.cdf([-1.4, -0.6])
    assert effect["estimate"] == pytest.approx(after - before, abs=0.025)
    assert effect["risk_ratio"] == pytest.approx(after / before, rel=0.2)
    assert effect["odds_ratio"] == pytest.approx(
        after / before * (1 - before) / (1 - after), rel=0.2
    )


def test_an_instrument_with_a_path_of_its_own_is_seen():
    run = mr(TABLE.assign(outcome=TABLE["outcome"] + 0.3 * TABLE["variant_3"]), covariates="male")
    assert check(run, "Over-identification").status == "warn"


def test_unequal_spread_is_a_warning_for_a_control_function():
    table, _ = pyorch.simulate_mr(scenario="heteroscedastic")
    assert check(mr(table, method="control-function"), "Control function").status == "warn"


def test_jobs_do_not_change_the_tables():
    one, two = (mr(bootstrap=40, jobs=jobs, name=str(jobs), by="male") for jobs in (1, 2))
    for name in one.tables:
        assert one.table_path(name).read_text() == two.table_path(name).read_text()
    with pytest.raises(InputError, match="differs in its seed"):
        mr(bootstrap=40, name="1", by="male", seed=2, overwrite=False)


def test_a_file_from_a_spreadsheet_gives_the_clean_result(clean, status):
    text = SMALL.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    Path("t.csv").write_text(
        f"Our cohort\n\n{text};;;;;;;;\n", encoding="utf-8-sig", newline="\r\n"
    )
    options = "--exposure exposure --outcome outcome --covariates age --bootstrap 0"
    assert status(f"mr t.csv {options} --instruments 'variant*' --contrast -1:1") == 0
    assert numbers(pyorch.load_run("t")) == pytest.approx(numbers(clean))


def test_the_report_can_be_left_for_later():
    run = mr(report=False)
    assert not run.report_path.exists()
    assert "Mendelian randomization" in pyorch.report(run).read_text()


def test_instruments_are_joined_by_id(clean):
    scores = SMALL[["id", *VARIANTS]][::-1]
    people = SMALL.drop(columns=VARIANTS).rename(columns={"id": "person"})
    extra = pd.concat([people, people[:1].assign(person="nobody")])
    joined = mr(extra, join=scores, id="person", covariates="age")
    assert numbers(joined) == pytest.approx(numbers(clean))
    assert joined.table("left_out")["reason"].tolist() == ["no variant_1"]


def test_two_tables_of_the_same_people_are_one_sample(clean):
    first, second = SMALL.drop(columns="outcome"), SMALL.drop(columns="exposure")[::-1]
    run = mr(first, outcome_table=second, id="id", covariates="age")
    for name in ("curve", "estimates"):
        assert numbers(run, name) == pytest.approx(numbers(clean, name), abs=1e-8)


def test_two_samples_may_each_have_their_own_scores():
    parts = SMALL[:1000], SMALL[1000:]
    whole = mr(parts[0], outcome_table=parts[1], name="whole")
    first, second = (part.drop(columns=VARIANTS) for part in parts)
    run = mr(first, outcome_table=second, join=[part[["id", *VARIANTS]] for part in parts], id="id")
    assert numbers(run) == pytest.approx(numbers(whole))
    assert (run.results["with_exposure"], run.results["with_outcome"]) == (1000, 1000)
    assert check(run, "Two samples").status == "pass"


def test_an_allele_counted_the_other_way_in_one_sample_is_seen():
    name = SMALL[VARIANTS].mean().idxmin()
    run = mr(SMALL[:1000], outcome_table=SMALL[1000:].assign(**{name: 2 - SMALL[name]}))
    assert f"The means of {name} differ" in check(run, "Two samples").message


def test_a_category_of_a_few_people_is_not_named():
    run = mr(SMALL.assign(site=["Rareton", *["a"] * 999, *["b"] * 1000]), by="site")
    assert "Rareton" not in run.report_path.read_text()


def with_cell(column, value):
    return SMALL.assign(**{column: SMALL[column].astype(object).mask(SMALL.index == 6, value)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "splin"}, 'Did you mean "spline"'),
        ({"bootstrap": 5}, "from 20 to 10,000"),
        ({"level": 95}, "as in 0.95"),
        ({"level": 0.99, "bootstrap": 50}, "needs --bootstrap of 200"),
        ({"contrast": "1-2"}, "as in 25:30"),
        ({"contrast": "0:30"}, "goes outside the values"),
        ({"instruments": "snp*"}, "no column matches"),
        ({"instruments": "outcome"}, "two parts to play"),
        ({"outcome": "Exposure"}, "both the exposure and the outcome"),
        ({"subgroup": "exposure > 0"}, "undoes the randomization"),
        ({"covariates": "outcome"}, "undoes the randomization"),
        ({"subgroup": "age + 1"}, "is not a condition"),
        ({"covariates": "age + I(2 * age)"}, "collinear"),
        ({"join": SMALL}, "Give --id"),
        ({"table": SMALL[:30]}, "fewer than 50 people"),
        ({"table": SMALL.assign(outcome=np.nan)}, "nobody has complete data. 2,000 had no outcome"),
        ({"table": SMALL.assign(outcome=SMALL["male"] + 1)}, "its values are 1 and 2"),
        ({"table": SMALL.assign(outcome=1.0 * (SMALL.index < 3))}, "fewer than 10 people have one"),
        ({"table": SMALL.assign(exposure=3)}, "the exposure is the same for all"),
        ({"table": SMALL.assign(exposure=SMALL["variant_1"])}, "exact sum of the instruments"),
        (
            {"table": SMALL.assign(z=1), "instruments": "z"},
            "no instrument can be used.*z is constant",
        ),
        ({"table": SMALL.assign(outcome=2 * SMALL["exposure"])}, "exact sum of the exposure"),
        ({"table": with_cell("variant_2", -1)}, "--missing-codes=-1"),
        ({"table": SMALL.assign(outcome=SMALL["male"].mask(SMALL["age"] == 50, -3))}, "codes=-3"),
        (
            {"table": SMALL.assign(exposure=abs(SMALL["exposure"]).mask(SMALL["age"] == 50, -1))},
            "codes=-1",
        ),
        (
            {"outcome_table": SMALL.assign(male=SMALL["male"] + 1), "covariates": "male"},
            "Code them alike",
        ),
        ({"table": with_cell("variant_2", -9)}, r"row 7\).*--missing-codes=-9"),
        ({"table": with_cell("exposure", 999)}, "999, apart from all the rest"),
        ({"table": with_cell("variant_2", "AG")}, "text in a column of numbers"),
        ({"outcome_table": SMALL, "method": "control-function"}, "cannot use two samples"),
        ({"outcome_table": SMALL.assign(id=SMALL["id"][::-1].to_numpy()), "id": "id"}, "same id"),
        ({"table": SMALL.assign(**{"a": SMALL["id"] + "x"}), "by": "a"}, "--by needs from 2 to 20"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        mr(**options)
    assert not list(Path().glob("runs/[!.]*"))


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "optax", None)
    with pytest.raises(InputError, match=r'pip install ".\[neural\]"'):
        mr(method="deep-iv")


def test_the_simulator_prints_a_command_that_works(status, capsys):
    assert status("simulate mr --out 'my trial.csv' --people 2000 --confounding -0.6") == 0
    command = shlex.split(capsys.readouterr().out.partition("Next: pyorch ")[2])
    assert status(shlex.join([*command, "--bootstrap", "20"])) == 0
    assert "There is evidence that exposure affects outcome" in capsys.readouterr().out
    assert status("simulate mr --out 'my trial.csv'") == 2
