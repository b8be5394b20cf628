"""Prepare the machine ahead of time."""

from pathlib import Path

from pyorch.options import check_options
from pyorch.parallel import Workers
from pyorch.stan.build import build_all
from pyorch.stan.source import read_source, shipped_models


def setup(*, jobs: int | None = None, quiet: bool = False) -> Path:
    """Install CmdStan and its compiler if they are missing, and compile the shipped models.

    Nothing touches the network afterwards. Returns the folder of the CmdStan in use.
    """
    check_options(jobs=jobs)
    workers = Workers(jobs, quiet=quiet)
    programs = build_all([read_source(path) for path in shipped_models().values()], workers)
    return programs[0].toolchain.home
