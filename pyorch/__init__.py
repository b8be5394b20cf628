"""Find disease endotypes with versioned, hand-editable Stan models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyorch.errors import ComputationError, InputError

if TYPE_CHECKING:
    from pyorch.endotypes.fit import fit
    from pyorch.endotypes.starter import init
    from pyorch.runs.run import Run, load_run
    from pyorch.workflows.demo import demo
    from pyorch.workflows.reopen import report
    from pyorch.workflows.setup import setup

__all__ = [
    "ComputationError",
    "InputError",
    "Run",
    "demo",
    "fit",
    "init",
    "load_run",
    "report",
    "setup",
]

# Imported on first use, so that `pyorch --help` loads no numerical library.
_HOMES = {
    "Run": "runs.run",
    "demo": "workflows.demo",
    "fit": "endotypes.fit",
    "init": "endotypes.starter",
    "load_run": "runs.run",
    "report": "workflows.reopen",
    "setup": "workflows.setup",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("pyorch")
    if name not in _HOMES:
        raise AttributeError(f"module 'pyorch' has no attribute {name!r}")
    return getattr(import_module(f"pyorch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
