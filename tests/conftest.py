import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pandas as pd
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
def public_data():
    """The folder of public data. Once it is named, a missing file fails its test."""
    folder = os.environ.get("PYORCH_REFERENCE_DATA")
    if not folder:
        pytest.skip("PYORCH_REFERENCE_DATA does not name a folder of public reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def reference(public_data):
    return public_data / "endotypes"


@pytest.fixture(scope="session")
def plink():
    """Runs plink2, and gives the sums that it scored for each person."""
    if not shutil.which("plink2"):
        pytest.skip("plink2 is not installed")

    def run(*arguments):
        done = subprocess.run(["plink2", *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        if "--score" in arguments:
            sums = pd.read_csv("plink2.sscore", sep="\t", dtype={"IID": str}).filter(like="_SUM")
            return sums.rename(columns=lambda name: name.removesuffix("_SUM"))
        return None

    return run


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
