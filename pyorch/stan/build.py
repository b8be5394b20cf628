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
from pyorch.parallel.children import Outcome
from pyorch.parallel.cores import usable_cores
from pyorch.stan.source import Source
from pyorch.stan.splitting import with_gain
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

    def make(n: int | None) -> None:
        if n is None:
            with compilers:
                _main_object(toolchain, workers)
            return
        folders[n].parent.mkdir(parents=True, exist_ok=True)
        with compilers, FileLock(folders[n].with_suffix(".lock")):
            if not (finished := folders[n] / _FINISHED).exists():
                shutil.rmtree(folders[n], ignore_errors=True)
                _make(sources[n], toolchain, folders[n], optimisation, workers)
                finished.with_suffix(".tmp").write_text(json.dumps(blocks[n]))
                finished.with_suffix(".tmp").replace(finished)

    if waiting := [n for n, folder in enumerate(folders) if not (folder / _FINISHED).exists()]:
        with workers.progress.bar(f"Compiling {listed([sources[n].name for n in waiting])}"):
            workers.map(make, [None, *waiting])
    return [
        Program(source, toolchain, folder / "model", own)
        for source, folder, own in zip(sources, folders, blocks, strict=True)
    ]


def declared(source: Source, workers: Workers) -> Blocks:
    """A program's variables, without compiling it."""
    toolchain = find_toolchain(workers.progress)
    return _blocks(source, toolchain, _folder(source, toolchain, OPTIMISED))


def _folder(source: Source, toolchain: Toolchain, optimisation: str) -> Path:
    return _cached(toolchain, with_gain(source).digest, optimisation)


def _cached(toolchain: Toolchain, *contents: str) -> Path:
    key = [*contents, *toolchain.identity, platform.system(), platform.machine()]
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
    source: Source, toolchain: Toolchain, folder: Path, optimisation: str, workers: Workers
) -> None:
    with_gain(source).write(folder / "source")
    if _stanc(source.name, toolchain, folder, "--info").returncode:  # its includes hold blocks
        source.write(folder / "source")
    # The optimiser rejects a few valid programs, which then get the plain build.
    for level in dict.fromkeys([optimisation, PLAIN]):
        translated = _stanc(source.name, toolchain, folder, level, "--o=../model.hpp")
        status, lines = translated.returncode, translated.stderr.splitlines()
        if not status:
            # Make sees only the name "model", never the user's file name.
            status, lines = _run_make(toolchain, workers, folder / "model.o")
        if not status:
            main = _main_object(toolchain, workers)
            options = [f"CMDSTAN_MAIN_O={main}", f"--old-file={main}"] if main else []
            status, lines = _run_make(toolchain, workers, folder / "model", *options)
            (folder / "model.o").unlink()
        if not status:
            return
    raise _failure(toolchain, source.name, lines)


def _main_object(toolchain: Toolchain, workers: Workers) -> Path | None:
    """CmdStan's own code, built with the models' vector flags: a mixture of the two crashes."""
    if not toolchain.vector_flags:
        return None
    main = _cached(toolchain, "main").with_suffix(".o")
    main.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(main.with_suffix(".lock")):
        if not main.exists():
            (draft := main.with_suffix(".draft")).unlink(missing_ok=True)
            status, lines = _run_make(toolchain, workers, draft, f"CMDSTAN_MAIN_O={draft}")
            if status:
                raise _failure(toolchain, "its own main program", lines)
            draft.replace(main)
    return main


def _run_make(toolchain: Toolchain, workers: Workers, target: Path, *options: str) -> Outcome:
    flags = f"{toolchain.environment.get('CXXFLAGS', '')} {toolchain.vector_flags}"
    if target.stem == "model" and "-conda-linux-" in toolchain.environment.get("CXX", ""):
        # That compiler then generates a model's code on several cores.
        flags += f" -flto={min(workers.jobs, usable_cores())}"
    # A precompiled header would have been made with other flags.
    command = ["make", "O=2", "PRECOMPILED_HEADERS=false", *options, str(target)]
    return workers.run(command, toolchain.home, toolchain.environment | {"CXXFLAGS": flags})


def _failure(toolchain: Toolchain, name: str, lines: list[str]) -> ComputationError:
    said = "\n".join(lines[-15:])
    return ComputationError(f"CmdStan at {toolchain.home} could not compile {name}:\n{said}")
