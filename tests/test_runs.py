"""The run folder and the command line."""

import json
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from cohorts import STUDY_FILE, two_classes
from processes import no_programs_under

import pyorch
from pyorch.runs.draft import claim
from pyorch.runs.timings import timed


@pytest.fixture(autouse=True)
def study(in_empty_folder):
    two_classes(200).drop(columns="late").to_csv("cohort.csv", index=False)
    Path("study.toml").write_text(STUDY_FILE)


def contents(folder="runs/study"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_finished_run_is_returned_kept_or_replaced_as_asked(status, capsys):
    assert status("fit study.toml --quiet") == 0
    assert capsys.readouterr() == ("", "")
    first = contents()

    assert status("fit study.toml --jobs 1") == 0
    assert "already finished" in capsys.readouterr().err
    assert status("fit study.toml --seed 2") == 2
    assert "differs in its seed" in capsys.readouterr().err
    two_classes(201).to_csv("cohort.csv", index=False)
    assert status("fit study.toml") == 2
    assert "differs in its inputs" in capsys.readouterr().err
    assert contents() == first

    assert status("fit study.toml --overwrite") == 0
    assert pyorch.load_run("study").results["people"] == 201
    assert [path.name for path in Path("runs").iterdir() if path.is_dir()] == ["study"]


def test_overwrite_deletes_nothing_that_is_not_a_run(status):
    Path("runs/study").mkdir(parents=True)
    Path("runs/study/notes.txt").write_text("mine")
    assert status("fit study.toml --overwrite") == 2
    assert Path("runs/study/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_overwrite_keeps_the_old_run_and_leaves_no_process(stop):
    pyorch.fit("study.toml", quiet=True)
    first = contents()
    command = [sys.executable, "-m", "pyorch", "fit", "study.toml", "--overwrite", "--draws=100000"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as child:
        assert any("covariance" in line for line in child.stderr)
        child.send_signal(stop)
        assert "Traceback" not in child.stderr.read()
    assert child.returncode == 130 and contents() == first
    assert sorted(path.name for path in Path("runs/.study.draft").glob("[!.]*")) == [
        "checkpoints",
        "run.json",
    ]
    assert no_programs_under(Path.cwd())


def test_two_commands_cannot_write_one_name():
    with claim("study", {}, False), pytest.raises(pyorch.InputError, match="Another command"):
        pyorch.fit("study.toml")


def test_a_failed_check_exits_with_3_and_still_writes_the_run(status, monkeypatch, capsys):
    monkeypatch.setattr("pyorch.stan.sampling.divergent", lambda draws: draws["lp__"] < 0)
    assert status("fit study.toml --quiet --draws 100") == 3
    assert "FAIL  Divergences" in capsys.readouterr().out
    assert "Do not publish" in Path("reports/study.html").read_text()
    assert len(pyorch.load_run("study").table("sampling")) >= 3


def test_a_report_needs_only_the_run_folder_wherever_it_is(status):
    page = pyorch.fit("study.toml", quiet=True).report_path.read_text()
    Path("cohort.csv").unlink()
    shutil.rmtree("reports")
    assert status("report study --figures pdf") == 0
    assert Path("reports/study.html").read_text() == page
    assert Path("runs/study/figures/starts.pdf").read_bytes().startswith(b"%PDF")
    shutil.move("runs/study", "archived")
    assert pyorch.report("archived") == Path("archived/report.html").absolute()


def test_a_run_from_a_later_release_is_refused_with_the_remedy():
    Path("later").mkdir()
    Path("later/run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(pyorch.InputError, match="Upgrade pyorch"):
        pyorch.load_run("later")


@pytest.mark.parametrize(
    "command",
    ["fit", "fit absent.toml", "fit cohort.csv", "fit study.toml --method x", "report x", "fti"],
)
def test_bad_commands_exit_with_2(status, command, capsys):
    assert status(command) == 2
    assert capsys.readouterr().err


def test_init_writes_a_study_that_fits_and_never_overwrites_one(status):
    assert status("init cohort.csv") == 2 and Path("study.toml").read_text() == STUDY_FILE
    Path("plans").mkdir()
    assert status("init cohort.csv --out plans/first.toml") == 0
    assert tomllib.loads(Path("plans/first.toml").read_text()) == {
        "data": "../cohort.csv",
        "id": "person",
        "classes": 2,
        "outcomes": {"marker": {"family": "lognormal"}, "bmi": {"family": "normal"}},
    }
    assert status("fit plans/first.toml") == 0


def test_init_keeps_odd_names_as_text_and_finds_a_limit():
    name = 'C-peptide "µ"\nclasses = 9'
    frame = pd.DataFrame({name: two_classes()["marker"].clip(lower=2)})
    study = tomllib.loads(pyorch.init(frame, "odd.toml").read_text())
    assert study == {"classes": 2, "outcomes": {name: {"family": "lognormal", "lower_limit": 2}}}


def test_the_report_can_be_left_for_later(status, capsys):
    assert status("fit study.toml --quick --no-report") == 0
    assert "Report:" not in capsys.readouterr().out and not Path("reports").exists()
    assert status("report study") == 0 and "200 people" in Path("reports/study.html").read_text()


def test_a_format_1_run_opens_whole():
    """The stored run is never regenerated: every later release must open it as it is."""
    shutil.copytree(Path(__file__).parent / "stored_runs" / "format_1", "runs/old")
    run = pyorch.load_run("old")
    tables = {path.stem: run.table(path.stem) for path in run.path.glob("*.csv")}
    assert len(tables) == 18 and len(tables["membership"]) == 190 and run.passed
    assert run.posterior()["posterior"].sizes["quantity"] == len(tables["estimates"])
    assert pyorch.report(run).read_text().count("<img") == 9


@pytest.mark.parametrize(
    ("analysis", "tables", "figures"),
    [("score", 9, 5), ("deconfound", 12, 6), ("mr", 14, 7), ("network", 10, 4)],
)
def test_a_format_1_run_of_each_other_analysis_opens_whole(analysis, tables, figures):
    shutil.copytree(Path(__file__).parent / "stored_runs" / f"format_1_{analysis}", "runs/old")
    run = pyorch.load_run("old")
    assert len([run.table(path.stem) for path in run.path.glob("*.csv")]) == tables and run.passed
    assert pyorch.report(run).read_text().count("<img") == figures
    if analysis == "network":
        assert pyorch.load_network(run).simulate(10).shape == (10, 6)


def test_a_stage_adds_up_its_parts_and_leaves_out_the_stages_within_it(monkeypatch):
    ticks = iter([0, 1, 4, 6, 8, 15])
    monkeypatch.setattr("pyorch.runs.timings.time", SimpleNamespace(perf_counter=ticks.__next__))
    timings = {}
    with timed(timings, "outer"):
        for _ in range(2):
            with timed(timings, "inner"):
                pass
    assert {stage: own["wall_s"] for stage, own in timings.items()} == {"inner": 5, "outer": 10}
