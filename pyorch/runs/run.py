"""A finished run, read from its folder."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pyorch.errors import InputError, suggestion

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import xarray as xr

FORMAT = 1
RUNS = Path("runs")
REPORTS = Path("reports")


@dataclass(frozen=True)
class Check:
    """Only a check on the computation can fail. A doubt about the model is a warning."""

    name: str
    status: Literal["pass", "warn", "fail"]
    message: str


def doubt(name: str, doubtful: bool, message: str) -> Check:
    return Check(name, "warn" if doubtful else "pass", message)


@dataclass(frozen=True, repr=False)
class Run:
    """`manifest` is the content of run.json."""

    path: Path
    manifest: dict[str, Any]

    def __repr__(self) -> str:
        return (
            f"<Run {self.name!r} at {self.path}: {'passed' if self.passed else 'failed a check'}>"
        )

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def results(self) -> dict[str, Any]:
        return self.manifest["results"]

    @property
    def checks(self) -> list[Check]:
        return [Check(**check) for check in self.manifest["checks"]]

    @property
    def passed(self) -> bool:
        return all(check.status != "fail" for check in self.checks)

    @property
    def report_path(self) -> Path:
        """In reports/ beside the runs/ folder, or inside a run that was moved elsewhere."""
        if self.path.parent.name == RUNS.name:
            return self.path.parents[1] / REPORTS / f"{self.name}.html"
        return self.path / "report.html"

    @property
    def analysis(self) -> str:
        return self.manifest["analysis"]

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return list(self.manifest["tables"])

    def table(self, name: str) -> "pd.DataFrame":
        """One of the run's CSV files, such as "estimates" or "membership"."""
        from pyorch.tables.writer import read_csv

        return read_csv(self.table_path(name), self.manifest["tables"][name]["text"])

    def frame(self, name: str, columns: list[str] | None = None) -> "pl.DataFrame":
        """One of a score's tables, for Polars."""
        from pyorch.tables.frames import read_frame

        return read_frame(self.table_path(name), self.manifest["tables"][name]["text"], columns)

    def table_path(self, name: str) -> Path:
        if name not in (tables := self.tables):
            raise InputError(f'Run {self.name} has no table "{name}". {suggestion(name, tables)}')
        if not (path := self.path / f"{name}.csv").is_file():
            raise InputError(f"{path} is missing. Restore it, or run again with --overwrite.")
        return path

    def posterior(self, mode: int = 1) -> "xr.DataTree":
        """The draws from one mode, in the form that ArviZ takes."""
        import xarray as xr

        path = self.path / ("" if mode == 1 else f"mode_{mode}") / "posterior.nc"
        if not path.is_file():
            raise InputError(f"Run {self.name} has no draws from mode {mode}.")
        return xr.load_datatree(path, engine="h5netcdf")


def name_from(source: object, otherwise: str) -> str:
    """A name for a run, from that of its input file."""
    stem = Path(source).name.partition(".")[0] if isinstance(source, str | os.PathLike) else ""
    return re.sub(r"[^\w+-]+", "_", stem).strip("_+-")[:100] or otherwise


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / "run.json").read_text(encoding="utf-8"))
        version = int(manifest["format"])
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} is not a pyorch run: it has no readable run.json.") from None
    if version > FORMAT:
        raise InputError(
            f"{folder} has run format {version}, and this pyorch reads up to {FORMAT}. "
            "Upgrade pyorch."
        )
    return manifest


def load_run(run: "str | Path | Run", analysis: str | None = None) -> Run:
    """Open a finished run by its name under runs/, or by its path. It must be of `analysis`."""
    opened = run if isinstance(run, Run) else _open(run)
    if analysis and opened.analysis != analysis:
        found, wanted = (name.replace("endotypes", "fit") for name in (opened.analysis, analysis))
        raise InputError(f"Run {opened.name} comes from `pyorch {found}`, not `pyorch {wanted}`.")
    return opened


def _open(run: str | Path) -> Run:
    named = RUNS / run
    folder = named if len(Path(run).parts) == 1 and named.is_dir() else Path(run)
    if not folder.is_dir() and (RUNS / f".{run}.draft").is_dir():
        raise InputError(f"Run {run} has not finished. Repeat the command that started it.")
    if not folder.is_dir():
        known = sorted(path.parent.name for path in RUNS.glob("[!.]*/run.json"))
        hint = suggestion(str(run), known) if known else "This folder has no runs."
        raise InputError(f'There is no run "{run}". {hint}')
    manifest = read_manifest(folder)
    if manifest.get("status") != "finished":
        raise InputError(f"{folder} did not finish. Repeat the command that started it.")
    return Run(folder.absolute(), manifest)
