"""Imports point down."""

import re
from pathlib import Path

import pyorch

LAYERS = [
    {"cli"},
    {"workflows"},
    {"endotypes", "scores", "deconfounder", "mendelian", "networks"},
    {"reporting"},
    {"stan"},
    {"runs"},
    {"tables", "parallel"},
    {"options", "progress"},
    {"errors"},
]


def test_each_package_imports_only_from_those_below_it():
    depth = {name: level for level, names in enumerate(LAYERS) for name in names}
    root = Path(pyorch.__file__).parent
    for path in root.rglob("*.py"):
        own = path.relative_to(root).parts[0].removesuffix(".py")
        if not own.startswith("__"):
            for other in set(re.findall(r"from pyorch\.(\w+)", path.read_text())) - {own}:
                assert depth[other] > depth[own], f"{path} imports {other}"
