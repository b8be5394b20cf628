"""`pyorch network` from table to report, and the network that it saves."""

import contextlib
import gzip
import re
from pathlib import Path
from typing import get_args

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from networks import arcs, learn, linear, skeleton

import pyorch
from pyorch import InputError
from pyorch.networks.labels import labels
from pyorch.networks.spec import Method

# A chain that the data cannot direct, and a collider with a child.
TABLE = linear("ab bc df ef fg", 5000)
TRUTH = {*map(tuple, ["ab", "ba", "bc", "cb", "df", "ef", "fg"])}
ODD = '<b>"$x$"</b>'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rng = np.random.default_rng(1)
    sex = rng.choice(["F", "=M"], len(TABLE))
    table = TABLE.assign(
        g=TABLE["g"] + 2 * (sex == "F"),
        sex=sex,
        smokes=rng.random(len(TABLE)) < np.where(sex == "F", 0.2, 0.5),
        person=[f"ID{n:05d}" for n in TABLE.index],
        serial=TABLE.index + 1,
        centre="A",
    ).rename(columns={"a": ODD})
    table.loc[:2, "b"] = np.nan
    with contextlib.chdir(tmp_path_factory.mktemp("network")):
        return learn(table, bootstrap=100, report=True)


def check(run, name):
    return next(found for found in run.checks if found.name == name)


@pytest.mark.parametrize("method", get_args(Method))
def test_each_method_directs_only_what_the_data_decide(method):
    assert arcs(learn(TABLE, method=method, alpha=0.001).table("arcs")) == TRUTH


@pytest.mark.parametrize("method", get_args(Method))
@pytest.mark.parametrize(
    "knowledge",
    [
        {"tier": ["a", "*"]},
        {"blacklist": "b->a"},
        {"whitelist": [("A", "b")]},
        {"blacklist": "*->a"},
    ],
)
def test_knowledge_directs_an_edge_and_those_that_follow(method, knowledge):
    table = learn(TABLE, method=method, alpha=0.001, **knowledge).table("arcs")
    assert arcs(table) == TRUTH - {("b", "a"), ("c", "b")}
    assert arcs(table[table["assumed"]]) == {("a", "b")}


def test_a_forbidden_edge_makes_no_collider():
    run = learn(linear("ab ac bc"), method="pc", blacklist="a--c")
    assert arcs(run.table("arcs")) == {*map(tuple, ["ab", "ba", "bc", "cb"])}


def test_lists_hold_in_every_resample_and_may_be_files(status):
    TABLE.to_csv("t.csv", index=False)
    Path("black.csv").write_text("From;To\nd;f\nf;d\n")
    options = "--blacklist black.csv --whitelist a--g --bootstrap 20 --no-report"
    assert status(f"network t.csv {options}") == 0
    strength = pyorch.load_run("t").table("strengths").set_index(["from", "to"])["strength"]
    assert ("d", "f") not in strength and strength["a", "g"] == 1


def test_an_edge_that_is_always_undirected_stays(run):
    table = run.table("arcs")
    renamed = {(a.replace(ODD, "a"), b.replace(ODD, "a")) for a, b in arcs(table)}
    assert renamed == TRUTH | {("sex", "g"), ("sex", "smokes"), ("smokes", "sex")}
    shares = table[~table["directed"]].merge(run.table("strengths"), on=["from", "to"])
    assert (shares["undirected"] > 0.5).all()
    assert arcs(table[table["assumed"]]) == {("sex", "g")}
    node = run.table("nodes").set_index("node").loc["f"]
    assert (node["in_strength"], node["out_strength"]) == (2, 1)


def test_kinds_and_what_is_left_out_are_shown(run):
    kinds = run.table("nodes").set_index("node")["kind"]
    assert list(kinds.index[kinds == "discrete"]) == ["sex", "smokes"]
    message = check(run, "Columns").message
    for flaw in ("centre (constant)", "person (like an id", "serial (like an id)"):
        assert flaw in message
    assert "Only complete rows" in check(run, "Missing cells").message


def test_the_report_holds_no_markup_identifier_or_small_count(run):
    page = run.report_path.read_text()
    text = re.sub(r"base64,[^\"]*", "", page)
    assert "<b>" not in text and "&lt;b&gt;" in text and page.count("<img") == 4
    assert "ID0" not in text and "4,997" not in text and "fewer than 5" in text
    assert pyorch.report(run).read_text() == page
    assert not run.table("nodes").duplicated(["x", "y"]).any()


def test_the_network_answers_questions(run, status, capsys):
    network = pyorch.load_network(run)
    assert network.markov_blanket("F") == ["d", "e", "g", "sex"]
    assert network.d_separated("d", "e") and not network.d_separated("d", "e", "g")
    assert network.d_separated([ODD], "c", ["b"]) and not network.d_separated(ODD, "c")
    assert status(f"graph separated {run.path} d g --given f") == 0
    assert status(f"graph blanket {run.path} d") == 0
    assert capsys.readouterr().out.split() == ["yes", "e", "f"]
    assert (
        status(f"graph blanket {run.path} nothing")
        == status(f"graph separated {run.path} d d")
        == 2
    )


def test_local_distributions_are_the_generating_ones_and_simulation_follows_them(run):
    network = pyorch.load_network(run)
    fitted = network.distribution("g").set_index(["given", "term"])["estimate"]
    assert fitted["sex = F"].tolist() == pytest.approx([2, 0.8, 1], abs=0.07)
    drawn = network.simulate(100_000)
    smokes = (drawn["smokes"] == "True").groupby(drawn["sex"]).mean()
    assert smokes[["F", "=M"]].tolist() == pytest.approx([0.2, 0.5], abs=0.03)
    assert drawn.groupby("sex")["g"].mean()[["F", "=M"]].tolist() == pytest.approx([2, 0], abs=0.12)
    numbers = drawn.rename(columns={ODD: "a"})[list("abcdef")]
    assert numbers.cov().to_numpy() == pytest.approx(
        TABLE[list("abcdef")].cov().to_numpy(), abs=0.08
    )


def test_a_regressions_errors_are_least_squares():
    network, x = pyorch.load_network(learn(TABLE)), TABLE[["d", "e"]].assign(one=1).to_numpy()
    beta, (squares,), *_ = np.linalg.lstsq(x, TABLE["f"])
    se = np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * squares / (len(x) - 3))
    found = network.distribution("f")[["estimate", "se"]].to_numpy()[[1, 2, 0]]
    assert found == pytest.approx(np.column_stack([beta, se]))


def test_the_distance_counts_pairs(status, capsys):
    learn(TABLE, name="one")
    learn(TABLE[TABLE.columns[::-1]], name="other", whitelist="a->b, c->g")
    assert status("graph distance one other") == 0 and capsys.readouterr().out == "3\n"


def test_exports_hold_the_structure_and_names_as_text(run):
    graph = nx.read_graphml(pyorch.export(run, "n.graphml"))
    assert set(graph.edges) == arcs(run.table("arcs")) and graph.edges["b", "c"]["undirected"]
    dot = pyorch.export(run, "n.dot").read_text()
    assert r'"<b>\"$x$\"</b>" -> "b" [dir=none' in dot and '"d" -> "f" [dir=forward' in dot
    model = pyorch.export(run, "n.txt").read_text()
    assert "[f|d:e]" in model and "[g|f:sex]" in model and model.count("[") == 9
    with pytest.raises(InputError, match=r"end the name with \.graphml"):
        pyorch.export(run, "n.csv")


@pytest.mark.parametrize("discrete", [False, True])
def test_cells_missing_at_random_are_imputed_without_bias(discrete):
    rng, table = np.random.default_rng(0), linear("ab bc cd", 5000)
    table = table > 0 if discrete else table
    gappy = table.astype(object).mask(rng.random(table.shape) < [0, 0, 0.2, 0.2])
    gappy.loc[(table["c"] > 0) & gappy["c"].notna() & (rng.random(5000) < 0.7), "b"] = None
    run, whole = learn(gappy, bootstrap=20), learn(table, name="whole")
    assert skeleton(arcs(run.table("arcs"))) >= skeleton(["ab", "bc", "cd"])
    assert "imputed" in check(run, "Missing cells").message and run.results["people"] == 5000

    def mean_of_b(run):
        drawn = pyorch.load_network(run).simulate(200_000)["b"]
        return (drawn == "True").mean() * 2 if discrete else drawn.mean()

    complete = learn(gappy, missing="complete", name="complete")
    assert (
        abs(mean_of_b(run) - mean_of_b(whole)) < 0.05 < abs(mean_of_b(complete) - mean_of_b(whole))
    )


def test_scales_are_continuous_and_kinds_can_be_overridden():
    table = (
        TABLE.round()
        .clip(-2, 2)
        .astype(int)
        .assign(h=(TABLE["a"] > 0).map({True: "yes", False: "no"}))
    )
    assert learn(table, exclude="h").results["kind"] == "Gaussian"
    assert learn(table, continuous="h").results["kind"] == "Gaussian"
    assert learn(table, discrete="*").results["kind"] == "discrete"
    nodes = learn(table, discrete="*", continuous="b").table("nodes")
    assert nodes["levels"].tolist() == [5, 0, 5, 5, 5, 5, 5, 2]


def test_two_measures_of_one_thing_are_near_duplicates():
    noise = np.random.default_rng(5).normal(0, 0.3, (2, 5000))
    table = TABLE.drop(columns="f").assign(f1=TABLE["f"] + noise[0], f2=TABLE["f"] + noise[1])
    assert learn(table).table("duplicates")[["from", "to"]].iloc[0].tolist() == ["f1", "f2"]


def test_jobs_and_the_files_form_do_not_change_the_tables():
    table = TABLE[:300].round(4)
    text = table.to_csv(sep=";", decimal=",", index=False)
    Path("t.csv.gz").write_bytes(gzip.compress(f"Our cohort\r\n\r\n{text}".encode("utf-8-sig")))
    one, two = learn(table, bootstrap=30, jobs=1), learn("t.csv.gz", bootstrap=30, jobs=2)
    for name in one.tables:
        assert one.table_path(name).read_text() == two.table_path(name).read_text()


def test_a_question_that_one_group_skips_keeps_its_edges():
    rng = np.random.default_rng(0)
    female = rng.random(1000) < 0.5
    flushes = female * rng.integers(0, 5, 1000)
    table = pd.DataFrame(
        {"female": female, "flushes": flushes, "sleep": flushes + rng.normal(size=1000)}
    )
    run = learn(table, bootstrap=20)
    assert skeleton(arcs(run.table("arcs"))) == skeleton(
        [("female", "flushes"), ("flushes", "sleep")]
    )
    drawn = pyorch.load_network(run).simulate(1000)
    assert drawn["flushes"][drawn["female"] == "False"].abs().max() < 1e-6


@pytest.mark.parametrize("few", [1, 2, 3])
def test_a_rare_category_costs_no_edge(few):
    sex = np.array(["F", "M"] * 250, object)
    height = 165 + 13 * (sex == "M") + np.random.default_rng(0).normal(0, 6, 500)
    sex[:few] = "Other"
    run = learn(pd.DataFrame({"sex": sex, "height": height}), bootstrap=50)
    assert run.table("arcs")[["from", "to", "strength"]].to_numpy().tolist() == [
        ["sex", "height", 1]
    ]


def test_imputing_adds_no_evidence_to_a_chance_correlation():
    """In complete data an edge is stable from a z of about 3.2, and so it must be here."""
    for rng in np.random.default_rng(0).spawn(4):
        table = pd.DataFrame(rng.normal(size=(300, 12))).mask(rng.random((300, 12)) < 0.42)
        run = learn(table.rename(columns=str), bootstrap=30)
        for a, b in arcs(run.table("arcs")):
            seen = table[[int(a), int(b)]].dropna()
            assert abs(seen.corr().iloc[0, 1]) * np.sqrt(len(seen)) > 3
        assert run.table("parameters")["se"].isna().all()


def test_ids_and_dates_of_many_styles_are_left_out():
    rng = np.random.default_rng(0)
    days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 19, 200), "D"))
    others = {
        "StudyID": rng.permutation(1000)[:200],
        "code": rng.permutation(10**6)[:200] + 10**6,
        "patient_no": np.arange(200) // 10,
        "dob": days.dt.strftime("%Y%m%d"),
        "visit": days.dt.strftime("%Y-%m-%d"),
        "seen": days.dt.strftime("%d/%m/%Y"),
    }
    run = learn(TABLE[:200].assign(lipid=rng.integers(100, 300, 200), **others))
    assert set(run.table("left_out")["column"]) == set(others)


def test_long_names_with_one_stem_get_their_own_labels():
    stem = "During the past two weeks how often have you been bothered by "
    assert labels([f"{stem}sleep", f"{stem}sadness", "age"]) == ["sleep", "sadness", "age"]
    alike = ["a b", *(f"{'word ' * 12}{end} {'more ' * 12}{n}" for end in "xy" for n in "12")]
    assert len(set(labels(alike))) == 5


def test_a_rare_symptom_that_a_resample_lacks_does_no_harm():
    table = TABLE[:100].assign(rare=[1, 2, *[0] * 98], rarer=["x", *["y"] * 99])
    found = arcs(learn(table, bootstrap=50).table("arcs"))
    assert skeleton(["ab", "bc"]) <= skeleton(found)


@pytest.mark.parametrize(
    "table", [linear("a b", 100), pd.DataFrame({"a": [*"xyz"] * 30, "b": [*"uvw"] * 30})]
)
def test_the_least_networks_have_reports(table):
    assert "Bayesian network" in learn(table, bootstrap=20, report=True).report_path.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"whitelist": "a->b,b->c,c->a"}, "forces a cycle: a -> b -> c -> a"),
        ({"whitelist": "a->a"}, "forces a cycle: a -> a"),
        ({"whitelist": "a->b", "blacklist": "a--b"}, "a -> b: it is in the blacklist too"),
        ({"whitelist": "a--b", "blacklist": "a--b"}, "in the blacklist too"),
        ({"whitelist": "b->a", "tier": ["a", "b"]}, "from a later tier"),
        ({"whitelist": "a->sex"}, "a discrete variable can have no continuous parent"),
        ({"blacklist": "a->sexx"}, 'Did you mean "sex"'),
        ({"blacklist": "a->same"}, "it is constant"),
        ({"blacklist": "a->b->c"}, "Write a->b"),
        ({"blacklist": "absent.csv"}, "neither a file nor arcs"),
        ({"tier": ["a,b", "b"]}, '"b" is in two tiers'),
        ({"tier": "a"}, "One tier forbids nothing"),
        ({"columns": "a,b,same"}, '"same": it is constant'),
        ({"columns": "a,b,id"}, '"id": it is like an id'),
        ({"columns": "a"}, "needs two usable columns"),
        ({"discrete": "a"}, "categories, where the limit is 30"),
        ({"discrete": "sex", "continuous": "sex"}, "cannot be both"),
        ({"continuous": "sex"}, "neither a number nor yes or no"),
        ({"method": "tabu"}, "method cannot be"),
        ({"tabu": 5}, "--tabu is for"),
        ({"threshold": 85}, "between 0 and 1"),
        ({"bootstrap": -1}, "whole number from 0"),
        ({"table": TABLE[:15]}, "15 people can be used"),
        ({"table": TABLE.assign(total=TABLE["a"] + TABLE["b"])}, 'collinear with "a", "b"'),
        ({"table": TABLE.assign(h=TABLE["a"].abs().mask(TABLE.index < 9, -1))}, "missing-codes=-1"),
        ({"table": TABLE.assign(a=TABLE["a"][:1000]), "columns": "a,b"}, "over half empty"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    table = TABLE[:200].assign(sex=["F", "M"] * 100, same=1, id=np.arange(200)[::-1] * 7)
    with pytest.raises(InputError, match=message):
        learn(**{"table": table} | options)
