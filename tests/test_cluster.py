"""A real Dask scheduler on loopback, with two worker processes."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest
from cohorts import STUDY_FILE, two_classes
from genetics import gwas, sample, score
from networks import linear
from processes import eventually, no_programs_under, programs_under, same_tables

import pyorch

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Dask:
    def __init__(self, folder, stack):
        self._folder, self._stack, self._workers = folder, stack, []
        self._start("scheduler", "--port", "0", "--scheduler-file", "address.json")
        assert eventually(lambda: (folder / "address.json").exists() and self._written())
        self.address = self._written()["address"]
        self.fill()

    def _written(self):
        return json.loads((self._folder / "address.json").read_text() or "{}")

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOCAL]
        process = psutil.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL)
        self._stack.callback(lambda: (process.poll() is None and process.kill(), process.wait()))
        return process

    def fill(self):
        self._workers = [worker for worker in self._workers if worker.poll() is None]
        while len(self._workers) < 2:
            self._workers.append(self._start("worker", self.address, "--nthreads=1", "--no-nanny"))

    def kill_a_worker_that_runs(self, words):
        for worker in self._workers:
            try:
                if any(words in " ".join(child.cmdline()) for child in worker.children()):
                    worker.kill()
                    return worker.wait() is not None
            except psutil.Error:
                continue
        return False


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with ExitStack() as stack:
        yield Dask(tmp_path_factory.mktemp("dask"), stack)


@pytest.fixture
def study():
    two_classes(200).to_csv("cohort.csv", index=False)
    Path("study.toml").write_text(STUDY_FILE.replace("classes = 2", "classes = [1, 2]"))


def test_a_fit_that_loses_a_worker_gives_the_local_result(dask, study):
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(pyorch.fit, "study.toml", scheduler=dask.address, quiet=True)
        assert eventually(lambda: dask.kill_a_worker_that_runs("num_samples=750"), 120)
        remote = running.result()
    dask.fill()
    assert same_tables(remote, pyorch.fit("study.toml", name="local", quiet=True))
    assert no_programs_under(Path.cwd())


def test_a_killed_command_leaves_no_program_on_a_worker(dask, study):
    options = ["--draws=100000", "--quiet", "--scheduler", dask.address]
    with subprocess.Popen([sys.executable, "-m", "pyorch", "fit", "study.toml", *options]) as child:
        assert eventually(lambda: any("samples=100000" in p for p in programs_under(Path.cwd())))
        child.kill()
    assert no_programs_under(Path.cwd())


def test_resamples_give_the_local_result(dask):
    table = linear("ab bc", 1000).assign(half=np.arange(1000) % 2)

    def both(analysis, *arguments, **options):
        return [
            analysis(
                table, *arguments, bootstrap=30, quiet=True, overwrite=True, **options, **where
            )
            for where in ({"name": "local"}, {"name": "remote", "scheduler": dask.address})
        ]

    assert same_tables(*both(pyorch.mr, "b", "c", "a", by="half"))
    assert same_tables(*both(pyorch.network, report=False))


@pytest.mark.parametrize("ending", ["pgen", "vcf"])
def test_chromosomes_give_the_local_result(dask, ending):
    people = sample()
    for number in (1, 2):
        own = np.flatnonzero(people.variants["chromosome"] == number)
        people.take(own).write(f"chr{number}.{ending}")
    local, remote = (
        score(gwas(people), people, f"chr*.{ending}", **where)
        for where in ({"name": "local"}, {"name": "remote", "scheduler": dask.address})
    )
    assert same_tables(local, remote)


def test_an_address_that_is_no_schedulers_is_bad_input():
    with pytest.raises(pyorch.InputError, match="No Dask scheduler answers at nonsense://"):
        pyorch.network(linear("ab"), scheduler="nonsense://127.0.0.1:1")
