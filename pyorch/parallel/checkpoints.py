"""The finished steps of a run, kept so that the same command can take up where it stopped."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from pyorch.parallel.children import Outcome

_RECORD = "outcome.json"


class Checkpoints:
    """A step's folder gets its name only once it is whole."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)

    def __len__(self) -> int:
        return sum(1 for _ in self.folder.glob("[0-9a-f]*"))

    def array(self, name: str, step: Callable[[], np.ndarray]) -> np.ndarray:
        kept = self._path(name.encode())
        with suppress(OSError, ValueError, EOFError):
            return np.load(kept / "result.npy")
        found = step()
        with self._writing(kept) as folder:
            np.save(folder / "result.npy", found)
        return found

    def program(self, name: str, folder: Path, step: Callable[[], Outcome]) -> Outcome:
        """A program that reads files in `folder` and writes more. `name` says all else it reads."""
        inputs = sorted(folder.iterdir())
        kept = self._path(name.encode(), *(p.name.encode() + p.read_bytes() for p in inputs))
        if record := self._record(kept):
            for file in record["sizes"]:
                shutil.copyfile(kept / file, folder / file)
            return 0, record["lines"]
        status, lines = step()
        if not status:  # a failure may not come again
            with self._writing(kept) as keeping:
                made = [path for path in folder.iterdir() if path not in inputs]
                for path in made:
                    shutil.copyfile(path, keeping / path.name)
                sizes = {path.name: path.stat().st_size for path in made}
                (keeping / _RECORD).write_text(json.dumps({"sizes": sizes, "lines": lines}))
        return status, lines

    def _record(self, kept: Path) -> dict | None:
        """None if there is none, or if a power cut has left its files short."""
        with suppress(OSError, ValueError):
            record = json.loads((kept / _RECORD).read_text())
            if all((kept / file).stat().st_size == n for file, n in record["sizes"].items()):
                return record
        return None

    def _path(self, *parts: bytes) -> Path:
        return self.folder / hashlib.sha256(b"\0".join(parts)).hexdigest()[:32]

    @contextmanager
    def _writing(self, kept: Path) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="writing", dir=self.folder) as temporary:
            (folder := Path(temporary, "step")).mkdir()
            yield folder
            shutil.rmtree(kept, ignore_errors=True)
            with suppress(OSError):  # another thread has just kept the same step
                folder.rename(kept)
