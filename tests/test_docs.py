"""The manual's examples run, and its links lead somewhere."""

import re
import tomllib
from pathlib import Path

import pytest

from pyorch.endotypes.cohort import prepare
from pyorch.endotypes.study import Outcome, Priors, Study, read_study
from pyorch.tables.expression import FUNCTIONS
from pyorch.workflows.demo import write_demo

ROOT = Path(__file__).parents[1]


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def test_the_python_example_runs():
    write_demo(Path("demo"))
    names = {}
    exec(example("docs/python.md", "python"), names)
    assert names["run"].passed and len(names["membership"]) > 950


@pytest.mark.parametrize("page", ["README.md", "docs/study-file.md"])
def test_the_example_study_suits_the_demo_cohort(page):
    write_demo(Path("demo"))
    study, _ = read_study(tomllib.loads(example(page, "toml")))
    assert len(prepare(study, Path("demo"))) > 5800


def test_the_score_examples_run(status):
    write_demo(Path("demo"))
    for line in example("docs/scores.md", "sh").splitlines():
        assert status(line.removeprefix("pyorch ")) == 0, line
    assert len(prepare(*read_study(tomllib.loads(example("docs/scores.md", "toml"))))) > 5800


@pytest.mark.parametrize("page", ["deconfound", "mr"])
def test_an_analysis_example_runs(status, page):
    for line in example(f"docs/{page}.md", "sh").splitlines():
        assert status(line.removeprefix("pyorch ")) == 0, line


def test_the_network_examples_run(status):
    write_demo(Path("demo"))
    for line in example("docs/networks.md", "sh").splitlines():
        assert status(line.removeprefix("pyorch ")) == 0, line
    names = {}
    exec(example("docs/networks.md", "python"), names)
    assert len(names["drawn"]) == 500


def test_every_key_default_prior_and_transform_is_documented():
    page = (ROOT / "docs/study-file.md").read_text()
    for key in {*Study.known_keys(), *Outcome.known_keys()}:
        assert f"| `{key}` |" in page
    for key, default in Priors():
        assert f"| `{key}` | {default:g} |" in page
    for name in FUNCTIONS:
        assert f"`{name}(" in page


def test_links_lead_to_pages_and_headings():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor.replace("-", " ") in headings, f"{page.name} links to #{anchor}"
