"""Runs that are killed, fill the disk, or meet another command."""

import contextlib
import errno
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cohorts import STUDY_FILE, two_classes
from networks import linear
from processes import eventually, no_programs_under, programs_under, same_tables

import pyorch
from pyorch.parallel import Workers
from pyorch.parallel.checkpoints import Checkpoints
from pyorch.parallel.cores import usable_cores

# Kills itself as the stage starts its third program, or else just before the stage ends.
KILLED = """
import contextlib, itertools, os, sys
import pyorch
from pyorch.parallel.children import Child
from pyorch.runs import timings as clock

timed, finish, count = clock.timed, Child.finish, itertools.count(1)

def third(*arguments):
    return os.kill(os.getpid(), 9) if next(count) == 3 else finish(*arguments)

@contextlib.contextmanager
def fatal(timings, stage):
    if stage == sys.argv[1]:
        Child.finish = third
    with timed(timings, stage):
        yield
        if stage == sys.argv[1]:
            os.kill(os.getpid(), 9)

clock.timed = fatal
pyorch.fit("study.toml", quiet=True)
"""


def write_study():
    two_classes(200).to_csv("cohort.csv", index=False)
    Path("study.toml").write_text(f"{STUDY_FILE}\n[validate]\nlate = {{}}\n")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("a folder with spaces")):
        write_study()
        return pyorch.fit("study.toml", quiet=True)


@pytest.fixture
def commands(monkeypatch):
    """The method of each Stan program that is really run."""
    made, run = [], Workers.run

    def counted(self, command, *others, **options):
        made.append(command[1])
        return run(self, command, *others, **options)

    monkeypatch.setattr(Workers, "run", counted)
    return made


def test_a_fit_that_is_killed_at_each_stage_resumes_to_the_same_tables(unbroken, commands):
    write_study()
    *stages, last = unbroken.manifest["timings"]
    assert {"search", "sampling", "rival", "summaries"} < set(stages) and last == "report"
    for stage in stages:
        assert subprocess.run([sys.executable, "-c", KILLED, stage]).returncode == -signal.SIGKILL
        assert no_programs_under(Path.cwd()) and not pyorch.list_runs()
    with pytest.raises(pyorch.InputError, match="has not finished"):
        pyorch.load_run("study")
    resumed = pyorch.fit("study.toml", quiet=True)
    assert same_tables(resumed, unbroken) and resumed.posterior().equals(unbroken.posterior())
    assert resumed.manifest["resumed_steps"] > 20 and "laplace" not in commands
    assert not list(Path("runs").glob(".*draft")) and not (resumed.path / "checkpoints").exists()

    resumed.report_path.unlink()  # as a kill during the report leaves it
    assert pyorch.fit("study.toml", quiet=True).report_path.exists()


def test_a_long_chain_does_not_outlive_a_killed_command():
    write_study()
    command = [sys.executable, "-m", "pyorch", "fit", "study.toml", "--draws=100000", "--quiet"]
    with subprocess.Popen(command) as child:
        assert eventually(lambda: any("samples=100000" in p for p in programs_under(Path.cwd())))
        child.kill()
    assert no_programs_under(Path.cwd())


def test_a_full_disk_is_an_error_and_the_fit_resumes(unbroken, monkeypatch, status, capsys):
    write_study()
    run = Workers.run

    def cut_short(self, command, folder, *others, **options):
        outcome = run(self, command, folder, *others, **options)
        if "num_samples=750" in command:
            output = folder / "output.csv"
            output.write_text(output.read_text()[:-5000].rstrip())
        return outcome

    with monkeypatch.context() as patched:
        patched.setattr(Workers, "run", cut_short)
        assert status("fit study.toml --quiet") == 1
    assert "Free some space" in capsys.readouterr().err and not pyorch.list_runs()
    assert status("fit study.toml") == 0 and "Resuming run study" in capsys.readouterr().err
    assert same_tables(pyorch.load_run("study"), unbroken)


def test_a_chain_that_is_killed_from_outside_changes_no_result(unbroken, monkeypatch):
    write_study()
    run = Workers.run

    def killed(self, command, *others, **options):
        if "num_samples=750" in command:
            command = ["sh", "-c", "kill -9 $$"]
        return run(self, command, *others, **options)

    with monkeypatch.context() as patched, pytest.raises(pyorch.ComputationError, match="SIGKILL"):
        patched.setattr(Workers, "run", killed)
        pyorch.fit("study.toml", quiet=True)
    assert same_tables(pyorch.fit("study.toml", quiet=True), unbroken)


ANALYSES = {
    "mr": lambda table, **options: pyorch.mr(
        table, "b", "c", "a", by="half", bootstrap=40, jobs=1, **options
    ),
    "network": lambda table, **options: pyorch.network(
        table, bootstrap=40, report=False, jobs=1, **options
    ),
}


@pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)
def test_resamples_resume_unless_the_inputs_have_changed(analysis, monkeypatch, capsys):
    table = linear("ab bc", 1000).assign(half=np.arange(1000) % 2)
    save, saved = np.save, []

    def stop_after_two(name):
        def filling(*arguments):
            saved.append(name)
            if saved.count(name) > 2:
                raise OSError(errno.ENOSPC, "No space left on device")
            save(*arguments)

        with monkeypatch.context() as patched, pytest.raises(OSError, match="No space"):
            patched.setattr(np, "save", filling)
            analysis(table, name=name)

    stop_after_two("broken")
    resumed = analysis(table, name="broken")
    assert resumed.manifest["resumed_steps"] == 2
    assert same_tables(resumed, analysis(table, name="whole"))

    stop_after_two("changed")
    other = table.assign(c=table["c"][::-1].to_numpy())
    assert same_tables(analysis(other, name="changed"), analysis(other, name="other"))
    assert "differs in its inputs, so it starts again" in capsys.readouterr().err


def test_a_kept_step_is_used_only_if_it_is_whole_and_had_the_same_input():
    checkpoints, runs = Checkpoints(Path("kept")), []

    def call(text):
        (folder := Path(f"call_{len(list(Path().glob('call*')))}")).mkdir()
        (folder / "in").write_text(text)

        def step():
            runs.append(text)
            (folder / "out").write_text(text.upper())
            return 0, []

        checkpoints.program("upper", folder, step)
        return (folder / "out").read_text()

    assert [call("ab"), call("ab"), call("cd")] == ["AB", "AB", "CD"] and runs == ["ab", "cd"]
    for path in Path("kept").glob("*/out"):
        path.write_text("A")
    assert call("ab") == "AB" and len(runs) == 3


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000", "job/cpu.max": "250000 100000", "job/step/cpu.max": "max 1"}, 3),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_the_default_jobs_follow_quotas_and_slurm(files, expected, monkeypatch, tmp_path):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": "0::/job/step\n"}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert usable_cores(tmp_path) == expected
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "2")
    assert usable_cores(tmp_path) == 2
