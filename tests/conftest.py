import os
import shlex
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from pyorch.cli import main
from pyorch.parallel import Workers
from pyorch.stan.build import build
from pyorch.stan.source import MIXTURE, read_source

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def reference():
    """The folder of public endotype data. Once it is named, a missing file fails its test."""
    folder = os.environ.get("PYORCH_REFERENCE_DATA")
    if not folder:
        pytest.skip("PYORCH_REFERENCE_DATA does not name a folder of public reference data")
    return Path(folder) / "endotypes"


@pytest.fixture(scope="session")
def program():
    return build(read_source(MIXTURE), Workers())


@pytest.fixture
def status():
    """Runs a command line in this process, and gives its exit status."""

    def run(command):
        with pytest.raises(SystemExit) as caught:
            main(shlex.split(command))
        return caught.value.code

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)
