"""`pyorch models`."""

from pathlib import Path

from cyclopts import App

import pyorch
from pyorch.cli.common import Jobs, OverwriteFile, Quiet
from pyorch.cli.printing import print_table

models = App(name="models", help="List, copy, diff and check Stan models.", sort_key=9)


@models.command(name="list", sort_key=1)
def list_() -> None:
    """List the shipped models."""
    columns = ("name", "default", "description")
    print_table([{column: model[column] for column in columns} for model in pyorch.list_models()])


@models.command(sort_key=2)
def copy(model: str, /, out: Path, *, overwrite: OverwriteFile = False) -> None:
    """Copy a model to edit.

    Args:
        model: A shipped model's name, such as mixture_of_experts, or a Stan file or a run.
        out: The new Stan file.
    """
    pyorch.copy_model(model, out, overwrite=overwrite)
    print(f"Wrote {out}. Edit it, then run: pyorch models check {out}")


@models.command(sort_key=3)
def diff(first: str, second: str | None = None, /) -> None:
    """Show how two models differ, or how a copy differs from its original.

    Args:
        first: A Stan file, a shipped model's name or a run.
        second: Another.
    """
    print(pyorch.diff_models(first, second) or "The models are the same.")


@models.command(sort_key=4)
def check(
    model: str, /, *, study: Path | None = None, jobs: Jobs = None, quiet: Quiet = False
) -> None:
    """Check an edited model's syntax, inputs and outputs, and its likelihood against its log_lik.

    Args:
        model: A Stan file, a shipped model's name or a run.
        study: The study to try it on, which is needed if the model takes added data.
    """
    pyorch.check_model(model, study, jobs=jobs, quiet=quiet)
    if not quiet:
        print(f"{model} compiles, has every input and output, and agrees with its own log_lik.")
