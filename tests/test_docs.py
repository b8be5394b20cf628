"""The manual's examples run and give what it says, and its links lead somewhere."""

import ast
import inspect
import re
import shlex
import shutil
import tomllib
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from cyclopts import CycloptsError

import pyorch
from pyorch.cli.commands import app
from pyorch.endotypes.cohort import prepare
from pyorch.endotypes.study import Outcome, Priors, Study, read_study
from pyorch.endotypes.unseen import read_unseen
from pyorch.tables.expression import FUNCTIONS

ROOT = Path(__file__).parents[1]
PAGES = {
    path.stem: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
ANALYSES = ["endotypes", "scores", "deconfound", "mr", "networks"]

# Examples that are only parsed, by their page and their first words. All others are run.
NOT_RUN = {
    ("README", "make demo"): "it installs the project",
    ("README", "pip install ."): "it installs the project",
    ("README", "pyorch score --sumstats t1d.tsv.gz"): "the user's own files",
    ("README", "pyorch deconfound scans.csv"): "the user's own files",
    ("clusters", "from dask_jobqueue"): "it needs SLURM",
    ("clusters", "pip wheel"): "it installs the project",
    ("deconfound", "pyorch models copy"): "it compiles a model",
    ("editing-the-model", "pyorch demo"): "test_editing.py runs it",
    ("editing-the-model", "pyorch models diff"): "test_editing.py runs it",
    ("endotypes", "pyorch init cohort.csv"): "the user's own files",
    ("sample", "pyorch sample schools.stan"): "it compiles a model",
    ("score-files", "pyorch score --sumstats gwas.txt"): "the user's own files",
}


class Example(NamedTuple):
    page: str
    language: str
    text: str

    def is_named_by(self, page, opening):
        return self.page == page and self.text.startswith(opening)


EXAMPLES = [
    Example(page, *found)
    for page, text in PAGES.items()
    for found in re.findall(r"^```(.*)\n((?s:.*?))^```$", text, re.MULTILINE)
]
STUDIES = [example for example in EXAMPLES if example.language == "toml"]
CODE = [example for example in EXAMPLES if example.language in ("sh", "python")]
PARSED = [example for example in CODE if any(example.is_named_by(*key) for key in NOT_RUN)]
RUN = [example for example in CODE if example not in PARSED]


def page_of(example):
    return example.page


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def parse(arguments):
    return app.parse_args(arguments, exit_on_error=False, print_error=False)[0]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A folder as `pyorch demo` leaves it."""
    with chdir(folder := tmp_path_factory.mktemp("demo")):
        pyorch.demo(quiet=True)
    return folder


def supply_what_the_reader_has(page, demo):
    """These two pages start from the reader's own fits, for which the demo's stands in."""
    for name in {"compare": ["first", "second"], "predict": ["study"]}.get(page, []):
        shutil.copytree(demo / "runs/demo", f"runs/{name}")
    for name in {"predict": ["new.csv", "theirs.csv"]}.get(page, []):
        lines = (demo / "demo/cohort.csv").read_text().splitlines(keepends=True)
        Path(name).write_text("".join(lines[:21]))


def statuses(run, status):
    return {check.name for check in run.checks if check.status == status}


def endotypes_result(names):
    run = pyorch.load_run("demo")
    assert {check.status for check in run.checks} == {"pass"}
    assert (run.results["verdict"], run.results["people"]) == ("endotypes", 5901)
    assert round(run.results["shares"][0], 2) == 0.88


def scores_result(names):
    run = pyorch.load_run("t1d")
    assert {check.status for check in run.checks} == {"pass"}
    assert [run.results[key] for key in ("regions", "people", "variants")] == [7, 5901, 190]
    assert len(run.table("dropped")) == 206 - 190
    assert run.table("regions").set_index("region")["sd"].idxmax() == "chr6_HLA"


def deconfound_result(names):
    run = pyorch.load_run("trial")
    true = set(pd.read_csv("trial_truth.csv").query("effect != 0")["cause"].str[-2:])
    assert true == {"03", "09", "12", "16"} and run.results["factors"] == 3
    clear = run.table("effects").query("lower > 0 or upper < 0")
    for method in ("adjusted", "substitute", "sparse"):
        found = set(clear["cause"][clear["method"] == method].str[-2:])
        false = "Several" if len(found - true) >= 3 else len(found - true) or "None"
        row = f"| `{method}` | {', '.join(sorted(found & true))} | {false} |"
        assert row in PAGES["deconfound"]


def mr_result(names):
    run, truth = pyorch.load_run("trial"), pd.read_csv("trial_truth.csv")
    effects = run.table("effects")
    groups = {"Everyone": "outcome", "Women": "women", "Men": "men"}
    for (label, column), row in zip(groups.items(), effects.itertuples(), strict=True):
        line = re.search(rf"^\| {label} \|.*", PAGES["mr"].replace("−", "-"), re.MULTILINE)[0]
        true = np.diff(np.interp([0, 1], truth["exposure"], truth[column]))[0]
        stated = [float(number) for number in re.findall(r"-?[\d.]+", line)]
        assert stated == pytest.approx([row.estimate, row.lower, row.upper, true], abs=0.01)
    assert effects["difference_lower"].iloc[-1] > 0 and not statuses(run, "warn")
    assert round(run.table("estimates").set_index("method")["estimate"]["2sls"], 2) == -0.35
    assert run.table("anderson_rubin")["lower"].isna().all()


def networks_result(names):
    run = pyorch.load_run("cohort")
    arcs = run.table("arcs")
    assert len(arcs) == 7 and len(names["drawn"]) == 500
    assert arcs[~arcs["assumed"]][["from", "to", "strength"]].to_numpy().tolist() == [
        ["hdl", "bmi", 1]
    ]
    assert statuses(run, "warn") == {"Columns", "Missing cells", "Kinds", "Stability"}
    tiers = ["male,*_score", "onset_age,duration", "*"]
    whole = pyorch.network(
        "demo/cohort.csv", exclude="cpeptide", tier=tiers, bootstrap=0, name="whole", report=False
    )
    assert pyorch.load_network(whole).d_separated("hdl", "bmi", "true_class,onset_age,duration")


def python_result(names):
    assert names["run"].passed and len(names["membership"]) > 950


def predict_result(names):
    ours, theirs = pd.read_csv("predicted.csv"), pd.read_csv("theirs_predicted.csv")
    assert len(ours) == 20 and ours["p_1"].tolist() == pytest.approx(theirs["p_1"], nan_ok=True)


def compare_result(names):
    assert Path("reports/first+second.html").exists()


# Every page with an example to run says here what must come of it.
RESULTS = {
    "compare": compare_result,
    "deconfound": deconfound_result,
    "endotypes": endotypes_result,
    "mr": mr_result,
    "networks": networks_result,
    "predict": predict_result,
    "python": python_result,
    "scores": scores_result,
}


@pytest.mark.parametrize("page", sorted({*map(page_of, RUN), *RESULTS}))
def test_a_pages_examples_run_in_order_and_give_what_it_says(page, demo, status):
    supply_what_the_reader_has(page, demo)
    names = {}
    for example in (example for example in RUN if example.page == page):
        if example.language == "python":
            exec(example.text, names)
            continue
        for program, *arguments in commands(example.text):
            assert program == "pyorch", f"{program} cannot be run here: list it in NOT_RUN"
            if arguments == ["demo"]:
                shutil.copytree(demo, ".", dirs_exist_ok=True)
            else:
                assert status(shlex.join(arguments)) == 0, arguments
    RESULTS[page](names)


@pytest.mark.parametrize("example", [e for e in PARSED if e.language == "sh"], ids=page_of)
def test_commands_that_cannot_be_run_are_understood(example):
    understood = []
    for words in commands(example.text):
        programs = [Path(word).name for word in words]
        if "pyorch" in programs:
            understood.append(parse(words[programs.index("pyorch") + 1 :]) != app.help_print)
        elif programs[0] == "make":
            understood.append(f"\n{words[1]}:" in (ROOT / "Makefile").read_text())
    assert understood and all(understood)


@pytest.mark.parametrize(
    "line", ["fit study.toml --start 3", "fit", "network t.csv --method best", "models edit"]
)
def test_parsing_alone_notices_a_wrong_command(line):
    with pytest.raises(CycloptsError):
        parse(line.split())


@pytest.mark.parametrize("example", [e for e in PARSED if e.language == "python"], ids=page_of)
def test_calls_that_cannot_be_run_suit_their_functions(example):
    calls = [
        node
        for node in ast.walk(ast.parse(example.text))
        if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("pyorch.")
    ]
    assert calls
    for call in calls:
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        inspect.signature(getattr(pyorch, call.func.attr)).bind(*call.args, **keywords)


@pytest.mark.parametrize("example", STUDIES, ids=page_of)
def test_a_study_or_part_of_one_suits_the_demo_cohort(example, demo):
    shutil.copytree(demo / "demo", "demo")
    shutil.copytree(demo / "runs/demo_t1d", "runs/t1d")
    cohort = pd.read_csv("demo/cohort.csv", dtype=str)
    rng, people = np.random.default_rng(0), len(cohort)
    cohort.assign(
        age=rng.uniform(16, 80, people).round(1),
        site=rng.choice(["north", "east"], people),
        clinic=rng.choice(list("ABCDEFGH"), people),
        insulin=rng.integers(2, size=people),
        retinopathy=rng.integers(2, size=people),
    ).to_csv("cohort.csv", index=False)
    given = tomllib.loads(example.text)
    rest = {"data": "cohort.csv", "id": "person", "outcomes": {"bmi": "normal"}}
    prepared = prepare(*read_study(rest | given))
    # One condition asks for antibodies, which half of the people have.
    assert len(prepared) > (2800 if "missing(gad)" in example.text else 5800)
    assert len(read_unseen(prepared)) == len(given.get("validate", ()))


def test_no_example_escapes_these_tests():
    for page, text in PAGES.items():
        found = [example for example in EXAMPLES if example.page == page]
        assert len(re.findall("```|~~~", text)) == 2 * len(found), f"{page} has an odd fence"
    # test_editing.py applies the diffs.
    others = {(e.page, e.language) for e in EXAMPLES if e not in CODE + STUDIES}
    assert others == {("editing-the-model", "diff")}
    for key in NOT_RUN:
        assert sum(example.is_named_by(*key) for example in CODE) == 1, key


@pytest.mark.parametrize("page", ANALYSES)
def test_an_analysis_page_has_the_common_shape(page):
    headings = re.findall(r"^## (.*)", PAGES[page], re.MULTILINE)
    opening = ["When to use it", "A worked example", "Assumptions", "How to read the report"]
    assert headings[:5] == [*opening, "Options"] and headings[-2:] == ["Limits", "Method"]


def test_every_public_name_is_documented():
    assert [
        name for name in pyorch.__all__ if not re.search(rf"`{name}[`(]", PAGES["python"])
    ] == []


def test_every_key_default_prior_and_transform_is_documented():
    page = PAGES["study-file"]
    for key in {*Study.known_keys(), *Outcome.known_keys()}:
        assert f"| `{key}` |" in page
    for key, default in Priors():
        assert f"| `{key}` | {default:g} |" in page
    for name in FUNCTIONS:
        assert f"`{name}(" in page


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\| \[.*\]\(docs/(.*)\.md\)", PAGES["README"])) == {*PAGES} - {"README"}


def test_links_lead_to_pages_and_headings():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor.replace("-", " ") in headings, f"{page.name} links to #{anchor}"
