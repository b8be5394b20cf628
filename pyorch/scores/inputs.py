"""Open what a score reads, and note enough of each file to know it again."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyorch.errors import InputError
from pyorch.runs.run import Run, load_run, name_from
from pyorch.scores.genotypes import Genotypes
from pyorch.scores.genotypes.paths import Paths
from pyorch.scores.layouts import Layout
from pyorch.tables.stream import Stream

_MOST_HASHED = 2**26  # bytes


@dataclass(frozen=True)
class Inputs:
    stream: Stream
    layout: Layout
    mapping: dict[str, str]
    panel: Genotypes | None  # none for final weights
    cohort: Genotypes

    def fingerprints(self) -> list[dict[str, Any]]:
        return [
            _fingerprint("statistics", self.stream.path, self.stream.content),
            *(
                _fingerprint(each.role, path)
                for each in filter(None, (self.panel, self.cohort))
                for path in each.paths
            ),
        ]


def open_statistics(table: Any) -> tuple[Stream, str]:
    """The table, and a name for its run."""
    if isinstance(table, str | os.PathLike):
        return Stream(Path(table).expanduser()), name_from(table, "score")
    if not hasattr(table, "to_csv"):
        raise InputError("The statistics must be a file's path or a pandas DataFrame.")
    named = all(name is not None and name not in table.columns for name in table.index.names)
    return Stream(Path("The DataFrame"), table.to_csv(sep="\t", index=named).encode()), "score"


def open_weights(weights: Any, genotypes: Paths) -> tuple[Stream, str]:
    if isinstance(weights, Run) or (
        isinstance(weights, str | os.PathLike) and not Path(weights).expanduser().is_file()
    ):
        run = load_run(weights, "score")  # type: ignore[arg-type]
        first = genotypes if isinstance(genotypes, str | os.PathLike) else next(iter(genotypes), "")
        return _saved(run), f"{run.name}_{name_from(first, 'cohort')}"[:100]
    return open_statistics(weights)


def _saved(run: Run) -> Stream:
    path, regions = run.table_path("weights"), run.frame("regions")
    if "offset" not in regions or "offset" in (weights := run.frame("weights")):
        return Stream(path)
    # Runs of 0.3.0 keep their offsets in regions.csv alone.
    joined = weights.join(regions["region", "offset"], on="region", maintain_order="left")
    return Stream(path, joined.write_csv().encode())


def _fingerprint(role: str, path: Path, content: bytes | None = None) -> dict[str, Any]:
    """Genotypes can run to terabytes, so a large file of them is known by its size and time."""
    known: dict[str, Any] = {"role": role, "file": path.name}
    if content is not None:
        return known | {"sha256": hashlib.sha256(content).hexdigest()}
    status = path.stat()
    if role != "statistics" and status.st_size > _MOST_HASHED:
        return known | {"bytes": status.st_size, "modified_ns": status.st_mtime_ns}
    with path.open("rb") as file:
        return known | {"sha256": hashlib.file_digest(file, "sha256").hexdigest()}
