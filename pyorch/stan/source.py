"""A Stan program's text, with every file that it includes."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from pyorch.errors import InputError, suggestion

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the models inside the package; a checkout holds them beside it.
SHIPPED = next(p for p in (_PACKAGE / "stan_models", _PACKAGE.parent / "stan_models") if p.is_dir())
MIXTURE = SHIPPED / "mixture_of_experts_v2.stan"
RIVAL = SHIPPED / "one_population_v1.stan"

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_INCLUDE = re.compile(r"""#include\s+(?:"([^"]+)"|<([^>]+)>|(\S+))""")
_DECLARATION = re.compile(
    r"(?:array\s*\[(?P<array>[^;]*?)\]\s*)?\w+\s*(?:<[^;]*?>)?\s*(?:\[(?P<own>[^;]*?)\])?"
    r"\s+(?P<names>\w+(?:\s*,\s*\w+)*)\s*[;=]"
)


@dataclass(frozen=True)
class Source:
    """`files` maps each relative path to its text. `name` is the main file's."""

    name: str
    files: dict[str, str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.files, sort_keys=True).encode()).hexdigest()

    @property
    def fingerprint(self) -> str:
        """A hash that ignores comments, spacing and the main file's name."""
        included = [text for name, text in sorted(self.files.items()) if name != self.name]
        code = _COMMENT.sub("", "\n".join([self.files[self.name], *included]))
        return hashlib.sha256("".join(code.split()).encode()).hexdigest()

    @property
    def code(self) -> str:
        """The main file without its comments."""
        return _COMMENT.sub("", self.files[self.name])

    @cached_property
    def sizes(self) -> dict[str, list[str]]:
        """The declared sizes of each parameter and transformed parameter, as they are written."""
        blocks = re.search(r"\bparameters\s*\{(.*?)\bmodel\s*\{", self.code, re.DOTALL)
        sizes: dict[str, list[str]] = {}
        for found in _DECLARATION.finditer(blocks[1] if blocks else ""):
            own = ",".join(filter(None, (found["array"], found["own"]))).split(",")
            for name in found["names"].split(","):
                sizes.setdefault(name.strip(), [size.strip() for size in own])
        return sizes

    def write(self, folder: Path) -> None:
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")


def checked_source(name: str, files: dict[str, str]) -> Source:
    """A program from a file that someone else wrote, which must keep to its own folder."""
    included = [
        m[1] or m[2] or m[3]
        for text in files.values()
        for m in _INCLUDE.finditer(_COMMENT.sub("", text))
    ]
    if name not in files or any(_leaves_folder(path) for path in (*files, *included)):
        raise InputError(f"The Stan files of {name} are incomplete, or reach outside their folder.")
    return Source(name, files)


def _leaves_folder(path: str) -> bool:
    return bool(PureWindowsPath(path).anchor) or ".." in PureWindowsPath(path).parts


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.stan"))}


def find_model(model: str | Path) -> Path:
    """A file, or else a shipped model by name. A name without a version means the latest."""
    if Path(model).is_file():
        return Path(model)
    shipped = shipped_models()
    name = str(model).removesuffix(".stan")
    latest = {stem.rpartition("_v")[0]: path for stem, path in shipped.items()}
    if found := (shipped | latest).get(name):
        return found
    hint = "" if Path(model).suffix else f" Nor is it a shipped model. {suggestion(name, shipped)}"
    raise InputError(f"{model}: there is no such Stan file.{hint}")


def read_source(path: Path) -> Source:
    """Read a program. Includes are looked for beside it, then among the shipped models."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such Stan file.")
    files: dict[str, str] = {}

    def add(name: str, file: Path) -> None:
        files[name] = file.read_text(encoding="utf-8-sig", errors="replace")
        for match in _INCLUDE.finditer(_COMMENT.sub("", files[name])):
            included = PurePosixPath(match[1] or match[2] or match[3])
            if _leaves_folder(str(included)):
                raise InputError(
                    f"{file}: #include {included} reaches outside the model's folder. "
                    "Move the file beside the model, so that runs can keep a copy."
                )
            found = [p for p in (path.parent / included, SHIPPED / included) if p.is_file()]
            if not found:
                raise InputError(f"{file}: #include {included} is not beside {path.name}.")
            if str(included) not in files:
                add(str(included), found[0])

    add(path.name, path)
    return Source(path.name, files)
