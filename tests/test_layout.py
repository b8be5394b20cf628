"""Imports point down, and the analyses have one shape."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import pyorch

ROOT = Path(pyorch.__file__).parent
ANALYSES = {"endotypes", "scores", "deconfounder", "mendelian", "networks"}
LAYERS = [
    {"__main__"},
    {"cli"},
    {"__init__"},  # the public functions, which lead to everything below
    {"workflows"},
    ANALYSES,
    {"reporting"},
    {"stan"},
    {"runs"},
    {"tables", "parallel"},
    {"options", "progress"},
    {"errors"},
]
DEPTH = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported(source, package):
    """The parts of pyorch that a module of `package` imports, in any form and at any depth."""
    names = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(aliases):
                names += [alias.name for alias in aliases]
            case ast.ImportFrom(module, aliases, level):
                base = resolve_name("." * level + (module or ""), package)
                names += [f"{base}.{alias.name}" for alias in aliases]
            case ast.Call(function, [ast.Constant(str(name)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    names.append(resolve_name(name, package))
    parts = [[*name.split("."), ""][1] for name in names if name.split(".")[0] == "pyorch"]
    return {part if part in DEPTH else "__init__" for part in parts}


@pytest.mark.parametrize(
    ("source", "part"),
    [
        ("import os, pyorch.scores.ld as ld", "scores"),
        ("from pyorch import scores", "scores"),
        ("def late():\n    from pyorch.scores.ld import solve", "scores"),
        ("from ..scores import ld", "scores"),
        ("from .. import scores", "scores"),
        ("importlib.import_module('pyorch.scores.ld')", "scores"),
        ("from pyorch import fit", "__init__"),
        ("import pyorch", "__init__"),
    ],
)
def test_every_form_of_import_is_seen(source, part):
    assert imported(source, "pyorch.tables") == {part}


def test_each_package_imports_only_from_those_below_it():
    """So none imports from its own layer, and no analysis imports another."""
    for path in ROOT.rglob("*.py"):
        parts = path.relative_to(ROOT).parts
        own = parts[0].removesuffix(".py")
        assert own in DEPTH, f"{own} has no layer"
        package = ".".join(["pyorch", *parts[:-1]])
        for other in imported(path.read_text(encoding="utf-8"), package) - {own}:
            assert DEPTH[other] > DEPTH[own], f"{path} imports {other}"


@pytest.mark.parametrize("analysis", sorted(ANALYSES))
def test_an_analysis_has_the_usual_modules(analysis):
    usual = {"spec", "cohort", "pipeline", "record", "doubts", "figures", "report"}
    otherwise = {
        "endotypes": {"spec", "figures"},  # its spec is the study, and report/ draws its figures
        "scores": {"cohort"},  # its people are streamed, by genotypes/
    }
    modules = {path.stem for path in (ROOT / analysis).iterdir()}
    assert usual - otherwise.get(analysis, set()) <= modules
