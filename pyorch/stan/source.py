"""A Stan program's text, with every file that it includes."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pyorch.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the models inside the package; a checkout holds them beside it.
SHIPPED = next(p for p in (_PACKAGE / "stan_models", _PACKAGE.parent / "stan_models") if p.is_dir())
MIXTURE = SHIPPED / "mixture_of_experts_v1.stan"

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_INCLUDE = re.compile(r"""#include\s+(?:"([^"]+)"|<([^>]+)>|(\S+))""")


@dataclass(frozen=True)
class Source:
    """`files` maps each relative path to its text. `name` is the main file's."""

    name: str
    files: dict[str, str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.files, sort_keys=True).encode()).hexdigest()

    @property
    def code(self) -> str:
        """The main file without its comments."""
        return _COMMENT.sub("", self.files[self.name])

    def write(self, folder: Path) -> None:
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")


def read_source(path: Path) -> Source:
    """Read a program. Includes are looked for beside it, then among the shipped models."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such Stan file.")
    files: dict[str, str] = {}

    def add(name: str, file: Path) -> None:
        files[name] = file.read_text(encoding="utf-8-sig", errors="replace")
        for match in _INCLUDE.finditer(_COMMENT.sub("", files[name])):
            included = PurePosixPath(match[1] or match[2] or match[3])
            if included.is_absolute() or ".." in included.parts:
                raise InputError(
                    f"{file}: #include {included} reaches outside the model's folder. "
                    "Move the file beside the model, so that runs can keep a copy."
                )
            found = [p for p in (path.parent / included, SHIPPED / included) if p.is_file()]
            if not found:
                raise InputError(f"{file}: #include {included} is not in {path.parent}.")
            if str(included) not in files:
                add(str(included), found[0])

    add(path.name, path)
    return Source(path.name, files)
