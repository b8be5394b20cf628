"""From what the user typed to genotype files."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from pyorch.errors import InputError, series

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

# Where one name has several, the first is read: it is the fastest, and keeps dosages.
ENDINGS = (".pgen", ".bgen", ".bed", ".bcf", ".vcf.gz", ".vcf.bgz", ".vcf")
_COMPANIONS = {
    ".bim": ".bed",
    ".fam": ".bed",
    ".pvar": ".pgen",
    ".psam": ".pgen",
    ".sample": ".bgen",
}


def ending(path: Path) -> str:
    return next((known for known in ENDINGS if path.name.lower().endswith(known)), "")


def genotype_files(given: Paths) -> list[Path]:
    """Each item is a file, a PLINK prefix, or a pattern with * or {chr}."""
    items = [
        os.fspath(item) for item in ([given] if isinstance(given, str | os.PathLike) else given)
    ]
    found = [path for item in items for path in _expand(os.path.expanduser(item), len(items) == 1)]  # noqa: PTH111
    by_name: dict[str, Path] = {}
    for path in sorted(found, key=lambda path: ENDINGS.index(ending(path))):
        by_name.setdefault(str(path.absolute())[: -len(ending(path))], path)
    if not by_name:
        raise InputError(
            f"There are no genotypes at {series(items or ['an empty list'])}. Name a file that "
            f"ends in {', '.join(ENDINGS)}, a PLINK prefix, or a pattern such as 'chr*.pgen'."
        )
    return [by_name[name] for name in sorted(by_name, key=_naturally)]


def _expand(item: str, alone: bool) -> list[Path]:
    path = Path(item)
    if path.suffix in _COMPANIONS and path.is_file():
        path = path.with_suffix(_COMPANIONS[path.suffix])
    candidates = [path, *(Path(item + known) for known in ENDINGS)]
    if "*" in item or "{chr}" in item:
        pattern = "*".join(map(glob.escape, re.split(r"\*|\{chr\}", item)))
        candidates = [Path(name) for known in ("", *ENDINGS) for name in glob.glob(pattern + known)]  # noqa: PTH207
    found = [candidate for candidate in candidates if ending(candidate) and candidate.is_file()]
    # A shell's own expansion of chr* also brings logs and indexes, which exist and are passed over.
    if not found and not alone and not path.is_file():
        raise InputError(f"There are no genotypes at {item}.")
    return found


def _naturally(name: str) -> list[tuple[int, str]]:
    return [(int(part) if part.isdecimal() else 0, part) for part in re.split(r"(\d+)", name)]
