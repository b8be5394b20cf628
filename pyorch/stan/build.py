"""Compile Stan programs in the cache, once for each source and toolchain."""

import hashlib
import json
import platform
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pyorch.errors import ComputationError, InputError
from pyorch.parallel import Workers
from pyorch.stan.source import Source
from pyorch.stan.toolchain import Toolchain, cache_folder, find_toolchain

# --O1 stores long vectors as struct-of-arrays, which makes gradients several times faster.
OPTIMISED = "--O1"
PLAIN = "--O0"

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
    """`check` may refuse the program by its variables, before the slow C++ step."""
    toolchain = find_toolchain(workers.progress)
    key = [source.digest, optimisation, *toolchain.identity, platform.system(), platform.machine()]
    folder = cache_folder() / "models" / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:20]
    # Written last, so an interrupted build is never taken for a finished one.
    finished = folder / "blocks.json"
    if not finished.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not finished.exists():
                shutil.rmtree(folder, ignore_errors=True)
                source.write(folder / "source")
                blocks = _blocks(source.name, toolchain, folder)
                check(blocks)
                _make(source.name, toolchain, folder, optimisation, workers)
                finished.with_suffix(".tmp").write_text(json.dumps(blocks))
                finished.with_suffix(".tmp").replace(finished)
    blocks = json.loads(finished.read_text())
    check(blocks)
    return Program(source, toolchain, folder / "model", blocks)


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


def _blocks(name: str, toolchain: Toolchain, folder: Path) -> Blocks:
    parsed = _stanc(name, toolchain, folder, "--info")
    if parsed.returncode:
        raise InputError(f"{name} is not a valid Stan program.\n{parsed.stderr.rstrip()}")
    info = json.loads(parsed.stdout)
    blocks = ("inputs", "parameters", "transformed parameters", "generated quantities")
    return {block: list(info[block]) for block in blocks}


def _make(
    name: str, toolchain: Toolchain, folder: Path, optimisation: str, workers: Workers
) -> None:
    # Make sees only the name "model", never the user's file name.
    make = ["make", f"-j{workers.jobs}", str(folder / "model")]
    with workers.progress.bar(f"Compiling {name}"):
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
