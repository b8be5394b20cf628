"""Write a file that the user has named, whole or not at all."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pyorch.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def replacing(path: Path, overwrite: bool, inputs: Sequence[str | Path] = ()) -> Iterator[Path]:
    """A private temporary file, which becomes `path` if the block succeeds."""
    if path.is_dir() or any(path.resolve() == Path(other).resolve() for other in inputs):
        raise InputError(f"{path} is a folder or an input. Name another file to write.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Name another file, or replace it with --overwrite.")
    try:
        with tempfile.NamedTemporaryFile(prefix=".pyorch-", dir=path.parent, delete=False) as file:
            temporary = Path(file.name)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_with_truth(
    table: "pd.DataFrame",
    truth: "pd.DataFrame",
    path: Path,
    overwrite: bool,
    inputs: Sequence[str | Path] = (),
) -> None:
    """A simulated table, and its known answer beside it as NAME_truth.csv."""
    from pyorch.tables.writer import write_csv

    with (
        replacing(path, overwrite, inputs) as first,
        replacing(path.with_name(f"{path.stem}_truth.csv"), overwrite, inputs) as second,
    ):
        write_csv(table, first)
        write_csv(truth, second)
