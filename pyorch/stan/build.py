"""Compile Stan programs in the cache, once for each source and toolchain."""

import hashlib
import json
import platform
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pyorch.errors import ComputationError, InputError, listed
from pyorch.parallel import Workers
from pyorch.parallel.cores import usable_cores
from pyorch.stan.source import Source
from pyorch.stan.toolchain import Toolchain, cache_folder, find_toolchain

# --O1 stores long vectors as struct-of-arrays, which makes gradients several times faster.
OPTIMISED = "--O1"
PLAIN = "--O0"
# Written last, so an interrupted build is never taken for a finished one.
_FINISHED = "blocks.json"

Blocks = dict[str, list[str]]


@dataclass(frozen=True)
class Program:
    """A compiled model, with the variable names in each of its blocks."""

    source: Source
    toolchain: Toolchain
    executable: Path
    blocks: Blocks


def build(
    source: Source,
    workers: Workers,
    optimisation: str = OPTIMISED,
    check: Callable[[Blocks], None] = lambda blocks: None,
) -> Program:
    return build_all([source], workers, optimisation, check)[0]


def build_all(
    sources: Sequence[Source],
    workers: Workers,
    optimisation: str = OPTIMISED,
    check: Callable[[Blocks], None] = lambda blocks: None,
) -> list[Program]:
    """`check` may refuse the first program by its variables, before the slow C++ step."""
    toolchain = find_toolchain(workers.progress)
    folders = [_folder(source, toolchain, optimisation) for source in sources]
    blocks = [_blocks(s, toolchain, f) for s, f in zip(sources, folders, strict=True)]
    check(blocks[0])

    compilers = threading.Semaphore(2)  # each takes up to 3 GB

    def make(n: int) -> None:
        folders[n].parent.mkdir(parents=True, exist_ok=True)
        with compilers, FileLock(folders[n].with_suffix(".lock")):
            if not (finished := folders[n] / _FINISHED).exists():
                shutil.rmtree(folders[n], ignore_errors=True)
                sources[n].write(folders[n] / "source")
                _make(sources[n].name, toolchain, folders[n], optimisation, workers)
                finished.with_suffix(".tmp").write_text(json.dumps(blocks[n]))
                finished.with_suffix(".tmp").replace(finished)

    if waiting := [n for n, folder in enumerate(folders) if not (folder / _FINISHED).exists()]:
        with workers.progress.bar(f"Compiling {listed([sources[n].name for n in waiting])}"):
            workers.map(make, waiting)
    return [
        Program(source, toolchain, folder / "model", own)
        for source, folder, own in zip(sources, folders, blocks, strict=True)
    ]


def declared(source: Source, workers: Workers) -> Blocks:
    """A program's variables, without compiling it."""
    toolchain = find_toolchain(workers.progress)
    return _blocks(source, toolchain, _folder(source, toolchain, OPTIMISED))


def _folder(source: Source, toolchain: Toolchain, optimisation: str) -> Path:
    key = [source.digest, optimisation, *toolchain.identity, platform.system(), platform.machine()]
    return cache_folder() / "models" / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:20]


def _stanc(
    name: str, toolchain: Toolchain, folder: Path, *options: str
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [toolchain.stanc, "--include-paths=.", "--name=user_model", *options, f"./{name}"],
        cwd=folder / "source",
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


def _blocks(source: Source, toolchain: Toolchain, folder: Path) -> Blocks:
    if (folder / _FINISHED).exists():
        return json.loads((folder / _FINISHED).read_text())
    with tempfile.TemporaryDirectory() as scratch:
        source.write(Path(scratch) / "source")
        parsed = _stanc(source.name, toolchain, Path(scratch), "--info")
    if parsed.returncode:
        raise InputError(f"{source.name} is not a valid Stan program.\n{parsed.stderr.rstrip()}")
    info = json.loads(parsed.stdout)
    blocks = ("inputs", "parameters", "transformed parameters", "generated quantities")
    return {block: list(info[block]) for block in blocks}


def _make(
    name: str, toolchain: Toolchain, folder: Path, optimisation: str, workers: Workers
) -> None:
    # Make sees only the name "model", never the user's file name.
    make = ["make", f"-j{min(workers.jobs, usable_cores())}", str(folder / "model")]
    # The optimiser rejects a few valid programs, which then get the plain build.
    for level in dict.fromkeys([optimisation, PLAIN]):
        translated = _stanc(name, toolchain, folder, level, "--o=../model.hpp")
        status, lines = translated.returncode, translated.stderr.splitlines()
        if not status:
            status, lines = workers.run(make, toolchain.home, toolchain.environment)
        if not status:
            return
    raise ComputationError(
        f"CmdStan at {toolchain.home} could not compile {name}:\n" + "\n".join(lines[-15:])
    )
