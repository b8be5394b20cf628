"""Find disease endotypes with versioned, hand-editable Stan models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyorch.errors import ComputationError, InputError

if TYPE_CHECKING:
    from pyorch.deconfounder.deconfound import deconfound
    from pyorch.deconfounder.simulate import simulate_confounding
    from pyorch.endotypes.fit import fit
    from pyorch.endotypes.predict import predict
    from pyorch.endotypes.starter import init
    from pyorch.mendelian.mr import mr
    from pyorch.mendelian.simulate import simulate_mr
    from pyorch.networks.model import Network, load_network
    from pyorch.networks.network import network
    from pyorch.runs.run import Run, load_run
    from pyorch.scores.score import score
    from pyorch.workflows.compare import compare
    from pyorch.workflows.demo import demo
    from pyorch.workflows.export import export
    from pyorch.workflows.models import check_model, copy_model, diff_models, list_models
    from pyorch.workflows.reopen import list_runs, report
    from pyorch.workflows.sample import sample
    from pyorch.workflows.setup import setup

__all__ = [
    "ComputationError",
    "InputError",
    "Network",
    "Run",
    "check_model",
    "compare",
    "copy_model",
    "deconfound",
    "demo",
    "diff_models",
    "export",
    "fit",
    "init",
    "list_models",
    "list_runs",
    "load_network",
    "load_run",
    "mr",
    "network",
    "predict",
    "report",
    "sample",
    "score",
    "setup",
    "simulate_confounding",
    "simulate_mr",
]

# Imported on first use, so that `pyorch --help` loads no numerical library.
_HOMES = {
    "Network": "networks.model",
    "Run": "runs.run",
    "check_model": "workflows.models",
    "compare": "workflows.compare",
    "copy_model": "workflows.models",
    "deconfound": "deconfounder.deconfound",
    "demo": "workflows.demo",
    "diff_models": "workflows.models",
    "export": "workflows.export",
    "fit": "endotypes.fit",
    "init": "endotypes.starter",
    "list_models": "workflows.models",
    "list_runs": "workflows.reopen",
    "load_network": "networks.model",
    "load_run": "runs.run",
    "mr": "mendelian.mr",
    "network": "networks.network",
    "predict": "endotypes.predict",
    "report": "workflows.reopen",
    "sample": "workflows.sample",
    "score": "scores.score",
    "setup": "workflows.setup",
    "simulate_confounding": "deconfounder.simulate",
    "simulate_mr": "mendelian.simulate",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("pyorch")
    if name not in _HOMES:
        raise AttributeError(f"module 'pyorch' has no attribute {name!r}")
    return getattr(import_module(f"pyorch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
