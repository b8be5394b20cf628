"""The commands and their functions share one set of options, and start without heavy libraries."""

import dataclasses
import inspect
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import pyorch
from pyorch.cli.commands import app
from pyorch.scores.spec import Spec

WRITE_A_RUN = ["fit", "score", "deconfound", "mr", "network", "sample", "demo"]
SHARED = {
    "name": None,
    "seed": 1,
    "jobs": None,
    "scheduler": None,
    "report": True,
    "overwrite": False,
    "quiet": False,
}
HEAVY = {"numpy", "pandas", "polars", "scipy", "matplotlib", "numba", "jax", "formulaic"}


def commands(parent=app, path=()):
    """The words of every command and group of commands."""
    yield path
    for name in parent:
        if not name.startswith("-"):
            yield from commands(parent[name], (*path, name))


def options(*words):
    """A command's arguments, by their names in Python."""
    command = app
    for word in words:
        command = command[word]
    if not command.default_command:
        return {}
    found = command.assemble_argument_collection(parse_docstring=True)
    return {one.field_info.name: one for one in found if not one.children}


def imported(script):
    script += "\nimport sys; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split()), done


def running(lines, status):
    """A script that runs these command lines, each of which must exit with `status`."""
    return f"""
from pyorch.cli import main
for line in {lines!r}:
    try:
        main(line.split())
    except SystemExit as stop:
        assert stop.code == {status}, line
"""


@pytest.mark.parametrize("name", WRITE_A_RUN)
def test_a_command_and_its_function_take_the_same_options(name):
    parameters = inspect.signature(getattr(pyorch, name)).parameters.values()
    function = {p.name: p.default for p in parameters if p.kind != p.VAR_KEYWORD}
    assert list(function.items())[-len(SHARED) :] == list(SHARED.items())
    if name == "score":
        function |= {field.name: field.default for field in dataclasses.fields(Spec)}
    if name == "fit":
        del function["data"]  # a DataFrame
    command = {key: one.field_info.default for key, one in options(name).items()}
    assert command.keys() == function.keys()
    for key, default in function.items():
        # An empty list is "" or None on the command line.
        assert command[key] in ((None, "") if default == () else (default,)), key
    assert "--no-report" in options(name)["report"].names


def test_a_shared_option_has_one_type_default_and_wording():
    forms = defaultdict(set)
    for words in commands():
        for key, one in options(*words).items():
            own = one.parameter
            forms[key].add((one.hint, one.field_info.default, own.help, own.allow_leading_hyphen))
    same = "seed jobs scheduler report quiet id covariates missing_codes bootstrap starts draws"
    for key in same.split():
        assert len(forms[key]) == 1, key


def test_help_loads_no_numerical_library():
    lines = [" ".join([*words, "--help"]) for words in commands()]
    assert {"--help", "mr --help", "models check --help", "simulate mr --help"} < set(lines)
    modules, done = imported(running(lines, 0))
    assert done.stdout.count("Usage:") == len(lines)
    assert not modules & HEAVY


def test_plain_columns_do_not_load_the_formula_library():
    modules, _ = imported(
        "import pyorch.networks.cohort, pyorch.mendelian.cohort as mr; mr.parse_formula('1')"
    )
    assert "numpy" in modules and not modules & {"formulaic", "scipy.stats"}


def test_a_mistake_in_a_study_or_an_option_is_reported_before_anything_heavy_loads():
    Path("key.toml").write_text("clases = 2")
    Path("syntax.toml").write_text("classes = ")
    Path("family.toml").write_text('data = "t.csv"\n[outcomes]\ny = "lognromal"')
    mistakes = {
        "fit key.toml": 'Did you mean "classes"?',
        "fit syntax.toml": "syntax.toml",
        "fit family.toml": "lognormal",
        "score --sumstats s.tsv": "Give --genotypes",
        "deconfound t.csv --causes a,b --outcome y --max 0": "max must be",
        "mr t.csv --exposure x --outcome y --instruments g --level 95": "level must be",
        "network t.csv --threshold 85": "threshold must be",
    }
    modules, done = imported(running(list(mistakes), 2))
    for message, expected in zip(done.stderr.split("Error:")[1:], mistakes.values(), strict=True):
        assert expected in message
    assert not modules & HEAVY
