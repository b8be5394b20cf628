"""Build a program as a user of CmdStan would, and time that beside pyorch's own build."""

import subprocess
import tempfile
import time
from pathlib import Path

from measure import Rows

from pyorch.parallel import Workers
from pyorch.runs.timings import Timings, timed
from pyorch.stan.build import Program, build, declared
from pyorch.stan.source import MIXTURE, Source, read_source
from pyorch.stan.toolchain import find_toolchain


def as_installed(path: Path) -> Program:
    """By CmdStan's own `make`, at its defaults, in a new folder under the current one."""
    source, workers = read_source(path), Workers()
    toolchain, folder = find_toolchain(workers.progress), Path(tempfile.mkdtemp(dir=".")).resolve()
    source.write(folder)
    make = ["make", f"-j{workers.jobs}", f"STANCFLAGS=--include-paths={folder}", folder / path.stem]
    subprocess.run(
        make, cwd=toolchain.home, env=toolchain.environment, check=True, capture_output=True
    )
    return Program(source, toolchain, folder / path.stem, declared(source, workers))


def compilation() -> Rows:
    shipped = read_source(MIXTURE)
    text = f"{shipped.files[shipped.name]}// Edited at {time.time()}\n"
    timings: Timings = {}
    with timed(timings, "pyorch"):
        build(Source(shipped.name, shipped.files | {shipped.name: text}), Workers())
    with timed(timings, "CmdStan's `make`"):
        as_installed(MIXTURE)
    return [
        ("compilation", {"By": name, "Wall s": own["wall_s"], "CPU s": own["cpu_s"]})
        for name, own in timings.items()
    ]
