"""`pyorch compare` and `pyorch runs`."""

import shutil
from contextlib import chdir
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from cohorts import fitted, statuses, two_classes
from hypothesis import given
from hypothesis import strategies as st

import pyorch
from pyorch.endotypes.partitions import agreement, crossed, jaccard


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    frame = two_classes()
    changes = {
        "base": (frame, {}),
        # The same model, with its people, outcomes and classes in another order.
        "mirrored": (
            frame[::-1].assign(youth=-frame["onset"]),
            {"gate": "youth", "anchor": "youth", "outcomes": {"bmi": {}, "marker": "lognormal"}},
        ),
        "one": (frame, {"classes": 1}),
        "fewer": (frame.head(300), {}),
    }
    with chdir(tmp_path_factory.mktemp("fits")):
        return {
            name: fitted(own, {"name": name}, **study) for name, (own, study) in changes.items()
        }


def test_one_model_in_another_order_is_the_same_in_every_respect(runs):
    comparison = pyorch.compare(runs["base"], runs["mirrored"])
    table, pair = comparison.table("runs"), comparison.table("memberships").iloc[0]
    assert table["evidence_diff"].abs().max() < 0.2 and table["elpd_diff"].abs().max() < 0.5
    assert table["elpd_diff_se"].max() < 0.5  # people are paired by id, not by row
    assert pair["people"] == 400 and pair["same_class"] > 0.99
    best = (comparison.table("starts")["mode"] == 1).to_numpy()
    assert comparison.table("heat_map").to_numpy()[np.ix_(best, best)].min() > 0.99
    assert "P0000" not in comparison.report_path.read_text()


def test_evidence_and_loo_are_compared_only_on_the_same_observations(runs):
    comparison = pyorch.compare(runs["base"], runs["one"], runs["fewer"])
    table = comparison.table("runs").set_index("run")
    gap = runs["one"].results["log_evidence"] - runs["base"].results["log_evidence"]
    assert table["evidence_diff"]["one"] == pytest.approx(gap) and table["elpd_diff"]["one"] < -100
    assert table.loc["fewer", ["evidence_diff", "elpd_diff"]].isna().all()
    assert statuses(comparison)["Observations"] == "warn"
    assert comparison.table("memberships")["people"].tolist() == [400, 300, 300]
    of = comparison.table("starts")["run"].to_numpy()
    heat_map = comparison.table("heat_map").to_numpy()[of == "base"]
    assert np.isnan(heat_map[:, of == "one"]).all() and heat_map[0, of == "fewer"][0] > 0.95


def test_a_run_of_the_first_release_is_compared_and_listed(runs, status, capsys):
    shutil.copytree(Path(__file__).parent / "stored_runs" / "format_1", "runs/old")
    shutil.copytree(runs["base"].path, "runs/new")
    assert status("compare old new") == 0
    assert set(pyorch.load_run("old+new").table("estimates")["run"]) == {"old", "new"}
    Path("runs/broken").mkdir()
    Path("runs/broken/run.json").write_text("{")
    capsys.readouterr()
    assert status("runs") == 0
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()[1:]}
    assert lines.keys() == {"old", "new", "old+new", "broken"}
    assert "unreadable" in lines["broken"] and "mixture_of_experts_v2" in lines["new"]


@pytest.mark.parametrize("names", ["a", "a a", "a absent", "a b --name b --overwrite"])
def test_unusable_comparisons_are_refused(runs, status, names):
    for name in "ab":
        shutil.copytree(runs["base"].path, f"runs/{name}")
    assert status(f"compare {names}") == 2
    assert pyorch.load_run("b").analysis == "endotypes"


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3)), min_size=2, max_size=25))
def test_the_adjusted_rand_index_is_that_of_counting_pairs(people):
    together = [(a[0] == b[0], a[1] == b[1]) for a, b in combinations(people, 2)]
    both, first, second, neither = (together.count((a, b)) for a in (1, 0) for b in (1, 0))
    room = (both + first) * (first + neither) + (both + second) * (second + neither)
    expected = 2 * (both * neither - first * second) / room if room else 1
    ours, theirs = np.transpose(people)
    found = agreement(crossed(np.eye(3)[ours], np.eye(4)[theirs]))
    assert found["adjusted_rand"] == pytest.approx(expected)


def test_classes_are_matched_before_they_are_counted():
    counts = np.array([[10, 30], [55, 5]])
    assert agreement(counts)["same_class"] == 0.85
    assert jaccard(counts).tolist() == [30 / 45, 55 / 70]
