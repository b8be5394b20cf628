"""Write a run in a hidden folder, and move it into place only when it is whole."""

import json
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from pyorch.errors import InputError, counted
from pyorch.parallel import Workers
from pyorch.parallel.checkpoints import Checkpoints
from pyorch.runs.run import FORMAT, RUNS, Check, Run, load_run, read_manifest
from pyorch.runs.timings import Timings, timed

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

_CHECKPOINTS = "checkpoints"


def write_json(path: Path, content: Any) -> None:
    """Replace the file in one step. Numbers that JSON lacks, such as NaN, become null."""
    plain = json.loads(json.dumps(content), parse_constant=lambda _: None)
    temporary = path.with_suffix(".tmp")
    temporary.write_text(json.dumps(plain, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    temporary.replace(path)


class Draft:
    """A run that is being written. `scratch` is private, and is deleted at the end.

    An earlier draft's `checkpoints` are taken over, if it had the same inputs and settings.
    """

    def __init__(self, path: Path, identity: dict[str, Any]) -> None:
        self._final = path
        self.path = path.with_name(f".{path.name}.draft")
        self.scratch = self.path / "scratch"
        self.manifest: dict[str, Any] = {
            "format": FORMAT,
            "status": "running",
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            **identity,
            "versions": {"pyorch": version("pyorch")},
            "tables": {},
        }
        self.changed: list[str] = []  # what an earlier draft had otherwise
        try:
            same = {**identity, "versions": self.manifest["versions"]}
            self.changed = _differences(read_manifest(self.path), same)
        except InputError:
            shutil.rmtree(self.path, ignore_errors=True)
        if self.changed:
            shutil.rmtree(self.path)
        self.path.mkdir(mode=0o700, exist_ok=True)
        self.set_aside()
        (self.path / ".gitignore").write_text("*\n")
        self.scratch.mkdir(exist_ok=True)
        self.checkpoints = Checkpoints(self.path / _CHECKPOINTS)
        write_json(self.path / "run.json", self.manifest)

    def set_aside(self) -> None:
        """Delete all that a later attempt cannot use."""
        for path in self.path.glob("*"):
            if path.is_dir() and path.name != _CHECKPOINTS:
                shutil.rmtree(path, ignore_errors=True)
            elif path.is_file() and path.name not in ("run.json", ".gitignore"):
                path.unlink()

    def write_table(self, name: str, table: "pd.DataFrame", digits: int = 10) -> None:
        from pyorch.tables.writer import text_columns, write_csv

        (self.path / name).parent.mkdir(exist_ok=True)
        write_csv(table, self.path / f"{name}.csv", digits)
        self.manifest["tables"][name] = {"text": text_columns(table)}

    def write_tables(self, tables: dict[str, "pd.DataFrame"], folder: str = "") -> None:
        for name, table in tables.items():
            self.write_table(f"{folder}/{name}" if folder else name, table)

    def write_frames(self, tables: dict[str, "pl.DataFrame"]) -> None:
        from pyorch.tables.frames import write_frame

        for name, table in tables.items():
            self.manifest["tables"][name] = {"text": write_frame(table, self.path / f"{name}.csv")}

    def finish(self, checks: list[Check], results: dict[str, Any], timings: Timings) -> Run:
        shutil.rmtree(self.scratch)
        shutil.rmtree(self.checkpoints.folder)
        self.manifest |= {
            "status": "finished",
            "checks": [asdict(check) for check in checks],
            "results": results,
            "timings": timings,
        }
        write_json(self.path / "run.json", self.manifest)
        replaced = _replaced(self._final)
        if self._final.exists():
            self._final.rename(replaced)
        self.path.rename(self._final)
        shutil.rmtree(replaced, ignore_errors=True)
        return load_run(self._final)


@contextmanager
def claim(name: str, identity: dict[str, Any], overwrite: bool) -> Iterator[Run | Draft]:
    """Hold a run's name. Gives the finished run if it has this `identity`, or else a draft.

    A run that is being replaced stays whole until its replacement has finished.
    """
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name):
        raise InputError(
            f'"{name}" cannot name a run. Use --name with letters, digits, spaces and . + - _'
        )
    path = (RUNS / name).absolute()
    try:
        RUNS.mkdir(exist_ok=True)
        lock = FileLock(RUNS / f".{name}.lock", blocking=False).acquire()
    except Timeout:
        raise InputError(
            f"Another command is writing {RUNS / name}. Wait, or use --name."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write to {path.parent}: {error.strerror}.") from None
    with lock:
        if _replaced(path).exists() and not path.exists():  # killed between the two renames
            _replaced(path).rename(path)
        shutil.rmtree(_replaced(path), ignore_errors=True)
        if path.exists():
            # This refuses a folder that is not a run, so --overwrite deletes nothing else.
            manifest = read_manifest(path)
            if not overwrite:
                if changed := _differences(manifest, identity):
                    raise InputError(
                        f"{RUNS / name} holds a finished run that differs in its "
                        f"{' and '.join(changed)}. Choose another --name, or replace it with "
                        "--overwrite."
                    )
                yield load_run(path)
                return
        draft = Draft(path, identity)
        try:
            yield draft
        finally:
            draft.set_aside()
            if not len(draft.checkpoints):
                shutil.rmtree(draft.path, ignore_errors=True)


def _differences(manifest: dict[str, Any], identity: dict[str, Any]) -> list[str]:
    wanted = json.loads(json.dumps(identity))
    return [key for key in wanted if manifest.get(key) != wanted[key]]


def carry_out(
    name: str,
    identity: dict[str, Any],
    overwrite: bool,
    workers: Workers,
    timings: Timings,
    stages: Callable[[Draft], Run],
    report: Callable[[Run], object] | None,
) -> Run:
    """Run an analysis's `stages`, unless it is already finished, and write its report."""
    progress = workers.progress
    with claim(name, identity, overwrite) as claimed:
        if isinstance(claimed, Run):
            progress.say(f"Run {name} is already finished, with these inputs and settings.")
            if report:
                report(claimed)
            return claimed
        if claimed.changed:
            changed = " and ".join(claimed.changed)
            progress.say(f"An unfinished run {name} differs in its {changed}, so it starts again.")
        elif steps := len(claimed.checkpoints):
            progress.say(f"Resuming run {name}, with {counted(steps, 'finished step')}.")
            claimed.manifest["resumed_steps"] = steps
        with workers.writing(claimed.checkpoints):
            run = stages(claimed)
        if report:
            with timed(timings, "report"), progress.bar("Writing the report"):
                report(run)
        else:
            run.report_path.unlink(missing_ok=True)  # it describes the run that was replaced
        write_json(run.path / "run.json", run.manifest | {"timings": timings})
        return load_run(run.path)


def _replaced(path: Path) -> Path:
    return path.with_name(f".{path.name}.replaced")
