"""Compile Stan programs in the cache, once for each source and toolchain."""

import hashlib
import json
import platform
import shutil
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


@dataclass(frozen=True)
class Program:
    """A compiled model, with the variable names in each of its blocks."""

    source: Source
    toolchain: Toolchain
    executable: Path
    blocks: dict[str, list[str]]


def build(source: Source, workers: Workers, optimisation: str = OPTIMISED) -> Program:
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
                blocks = _compile(source, toolchain, folder, optimisation, workers)
                finished.with_suffix(".tmp").write_text(json.dumps(blocks))
                finished.with_suffix(".tmp").replace(finished)
    return Program(source, toolchain, folder / "model", json.loads(finished.read_text()))


def _compile(
    source: Source, toolchain: Toolchain, folder: Path, optimisation: str, workers: Workers
) -> dict[str, list[str]]:
    source.write(folder / "source")

    def stanc(*options: str) -> tuple[int, list[str]]:
        # Make sees only the name "model", never the user's file name.
        command = [str(toolchain.stanc), "--include-paths=.", "--name=user_model", *options]
        lines: list[str] = []
        status, _ = workers.run(
            [*command, f"./{source.name}"], folder / "source", toolchain.environment, lines.append
        )
        return status, lines

    status, lines = stanc("--info")
    if status:
        raise InputError(f"{source.name} is not a valid Stan program.\n{''.join(lines).rstrip()}")
    text = "".join(lines)
    info, _ = json.JSONDecoder().raw_decode(text, text.index('{\n  "inputs"'))

    make = ["make", f"-j{workers.jobs}", str(folder / "model")]
    with workers.progress.bar(f"Compiling {source.name}"):
        # The optimiser rejects a few valid programs, which then get the plain build.
        for level in dict.fromkeys([optimisation, PLAIN]):
            status, lines = stanc(level, f"--o={folder / 'model.hpp'}")
            if not status:
                status, lines = workers.run(make, toolchain.home, toolchain.environment)
            if not status:
                names = ("inputs", "parameters", "transformed parameters", "generated quantities")
                return {block: list(info[block]) for block in names}
    raise ComputationError(
        f"CmdStan at {toolchain.home} could not compile {source.name}:\n" + "\n".join(lines[-15:])
    )
