"""Against the answers of R's bnlearn 5.1 on public data."""

import numpy as np
import pandas as pd
import pytest
from networks import arcs, learn, skeleton

SETS = ["marks", "rogers", "wenchuan", "gaussian_test", "learning_test", "asia", "clgaussian_test"]


@pytest.fixture(scope="module")
def folder(public_data):
    return public_data / "networks"


def path(folder, name):
    return folder / f"{name}.csv{'.gz' * (name == 'alarm')}"


def answer(folder, name):
    return pd.read_csv(folder / "answers" / f"{name}.csv", keep_default_na=False)


def errors(found, truth):
    return len(skeleton(found ^ truth))


@pytest.mark.parametrize("name", [*SETS, "alarm"])
def test_scores_climbing_and_pc_are_bnlearns(folder, name):
    run = learn(path(folder, name), method="hc")
    theirs = answer(folder, "hc_node_scores").query("data == @name")
    assert run.table("node_scores")["bic"].to_numpy() == pytest.approx(theirs["bic"], abs=1e-6)
    assert arcs(run.table("arcs")) == arcs(answer(folder, f"{name}_hc_cpdag"))

    ours = skeleton(arcs(run.table("fits").query("method == 'pc'")))
    expected = skeleton(arcs(answer(folder, f"{name}_pc_stable")))
    if name == "clgaussian_test":
        # One person alone has some levels of A, B, C and F. bnlearn gives tests on those a p of 1,
        # and so loses two true edges. Here such a test removes nothing.
        expected |= skeleton(["AG", "FG"])
        assert expected == skeleton(arcs(answer(folder, "clgaussian_test_true")))
    assert ours == expected


@pytest.mark.parametrize("name", ["rogers", "alarm"])
def test_tabu_search_reaches_bnlearns_score(folder, name):
    expected = answer(folder, "summary").set_index("data")["tabu_bic"][name]
    assert learn(path(folder, name), method="hc", tabu=10).results["bic"] == pytest.approx(expected)


def test_the_rogers_bootstrap_agrees_and_finds_the_bridge(folder):
    run = learn(path(folder, "rogers"), method="hc", bootstrap=1000)
    both = answer(folder, "rogers_boot_hc_R1000").merge(
        run.table("strengths"), on=["from", "to"], how="left", suffixes=("", "_ours")
    )
    both = both.fillna(0).query("`from` < to")
    pooled = (both["strength"] + both["strength_ours"]) / 2
    z = (both["strength"] - both["strength_ours"]) / np.sqrt(pooled * (1 - pooled) / 500)
    assert z.abs().max() < 4.5 and 0.8 < z.std() < 1.2
    common = pooled > 0.2
    z = (both["direction"] - both["direction_ours"]) / np.sqrt(0.25 / (500 * pooled))
    assert z[common].abs().max() < 4.5
    compulsive = tuple(
        name for name in run.table("nodes")["node"] if name.startswith(("ob", "comp"))
    )
    bridges = {(a, b) for a, b in arcs(run.table("arcs")) if (a in compulsive) != (b in compulsive)}
    assert bridges == {("obdistress", "sad")}


def test_the_default_beats_climbing_on_rogers_whatever_the_column_order(folder):
    table = pd.read_csv(path(folder, "rogers"))
    shuffled = table.sample(frac=1, axis=1, random_state=0)
    one, other = (learn(own, bootstrap=20, name=n) for own, n in ((table, "a"), (shuffled, "b")))
    assert one.results["bic"] >= -12776
    for name in one.tables:
        assert one.table_path(name).read_text() == other.table_path(name).read_text()


def test_the_default_halves_climbings_errors_on_alarm(folder):
    true = arcs(answer(folder, "alarm_true"))
    undirected = [("LVF", "HIST"), ("APL", "TPR"), ("PMB", "PAP"), ("MVS", "VMCH")]
    truth = true | {(b, a) for a, b in undirected}
    assert errors(arcs(answer(folder, "alarm_hc_cpdag")), truth) == 37  # as bnlearn counts them
    assert errors(arcs(learn(path(folder, "alarm")).table("arcs")), truth) <= 18
