"""The engine on Stan programs whose answers are known."""

import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from pyorch import ComputationError, InputError
from pyorch.parallel import Workers
from pyorch.stan import approximations, checks, search, summary
from pyorch.stan.build import build
from pyorch.stan.diagnostics import Diagnosis, diagnose
from pyorch.stan.draws import Draws
from pyorch.stan.model import Model
from pyorch.stan.sampling import divergent, sample
from pyorch.stan.search import Hooks
from pyorch.stan.source import read_source
from pyorch.stan.toolchain import cache_folder, find_toolchain, inspect
from pyorch.stan.weighing import Weighing

TOY = Path(__file__).parent / "models" / "toy.stan"
GAUSSIAN, TWO_MODES, HEAVY_TAILS, FUNNEL, FRAGILE, MANY_MODES, BROKEN, SKEWED = range(1, 9)
SPREAD_OUT = Hooks(propose=lambda rng: {"x": np.full(2, rng.uniform(-6, 6))})


@pytest.fixture(scope="module")
def toy_program():
    return build(read_source(TOY), Workers())


@pytest.fixture
def toy(toy_program, tmp_path):
    return lambda shape, jobs=2: Model(toy_program, {"shape": shape}, tmp_path, Workers(jobs))


@pytest.mark.parametrize(
    ("method", "bound"),
    [
        ("laplace", 3.0),
        ("pathfinder", 3.0),
        ("fullrank", 3.0),
        ("advi", 3 + 0.5 * np.log(1 - 0.6**2)),  # independent factors lose this at correlation 0.6
    ],
)
def test_every_methods_elbo_is_on_the_scale_of_the_evidence(toy, method, bound):
    found = search.search(toy(GAUSSIAN), Hooks(), method, starts=6)
    assert len(found.modes) == 1 and {start.method for start in found.starts} == {method}
    assert all(start.elbo < bound + 4 * start.elbo_se + 1e-4 for start in found.starts)
    assert found.modes[0].best.elbo == pytest.approx(bound, abs=0.1)


def test_advis_missing_normaliser_is_recovered_within_its_stated_error():
    rng = np.random.default_rng(0)
    root = np.tril(rng.normal(size=(60, 60))) * 0.1 + np.eye(60)
    truth = -stats.multivariate_normal(cov=root @ root.T).logpdf(np.zeros(60))
    errors = []
    for _ in range(200):
        noise = rng.normal(size=(400, 60))
        estimate, se = approximations._log_scale(noise @ root.T, (noise**2).sum(axis=1))
        errors.append((estimate - truth) / se)
    assert abs(np.mean(errors)) < 0.25 and 0.8 < np.std(errors) < 1.25


def test_elbo_standard_error_matches_its_scatter(toy):
    model = toy(HEAVY_TAILS)
    mode, _ = model.optimize({}, 1)
    fits = [approximations.laplace(model, mode, seed) for seed in range(1, 61)]
    scatter = np.std([fit.elbo for fit in fits], ddof=1)
    assert scatter / np.mean([fit.elbo_se for fit in fits]) == pytest.approx(1, abs=0.3)


def test_modes_are_ranked_by_mass_and_not_by_height(toy):
    found = search.search(toy(TWO_MODES), SPREAD_OUT, starts=40)
    assert [mode.best.elbo for mode in found.modes] == pytest.approx(np.log([0.8, 0.2]), abs=0.01)
    assert found.modes[0].height < found.modes[1].height


def test_a_failed_start_is_recorded_and_the_rest_go_on(toy):
    hooks = Hooks(propose=lambda rng: {"x": [rng.choice([0.5, 100.0]), 0.5]})
    model = toy(FRAGILE)
    table = summary.starts_table(Weighing(model, hooks, search.search(model, hooks)))
    failed = table[table["mode"].isna()]
    assert len(table) == 20 and 0 < len(failed) < 20
    assert failed["error"].str.contains("too far out").all() and failed["elbo"].isna().all()


def test_a_model_that_never_runs_gives_stans_reason(toy):
    with pytest.raises(ComputationError, match=r"All 20 starts failed.*never defined"):
        search.search(toy(BROKEN), Hooks())


def test_search_goes_on_and_then_says_that_the_best_mode_was_not_repeated(toy, monkeypatch):
    monkeypatch.setattr(search, "MOST_STARTS", 40)
    model, hooks = toy(MANY_MODES), Hooks(lambda rng: {"x": rng.uniform(-500, 500, 2)})
    found = search.search(model, hooks)
    weighing = Weighing(model, hooks, found)
    weighing.complete()
    check, others, *_ = checks.computation_checks(weighing, starts_were_fixed=False)
    assert others.status == "fail" and "Too many have weight" in others.message
    assert len(found.starts) == len(found.modes) == 40
    assert check.status == "fail" and "a better one may exist" in check.message


def test_moves_climb_to_a_mode_that_no_fresh_start_reaches(toy):
    """The peaks fall away from the origin, and a move sets either coordinate to zero."""

    def rearranger(mode):
        x = mode.centre["x"][0]
        return lambda rng: {"x": np.round(x * rng.choice([0, 1], 2, p=[0.4, 0.6])), "s": 1.0}

    def propose(rng):
        return {"x": 3000.0 * rng.choice([-1, 1], 2), "s": 1.0}

    model = toy(MANY_MODES)
    assert np.abs(search.search(model, Hooks(propose)).modes[0].centre["x"]).min() > 2999
    found = search.search(model, Hooks(propose, rearranger=rearranger))
    best = found.modes[0]
    assert best.centre["x"] == pytest.approx(0, abs=0.01) and found.repeated

    table = summary.starts_table(Weighing(model, Hooks(), found))
    came_back = (table["moved_from"] == 1).fillna(False)
    assert table["moved_from"][:20].isna().all() and came_back.sum() >= 20
    assert search.arrivals([best]) == ((table["mode"] == 1) & ~came_back).sum() >= 4


def test_pathfinder_takes_over_where_there_is_no_proper_optimum(toy, monkeypatch):
    model = toy(GAUSSIAN)
    monkeypatch.setattr(model, "laplace", lambda *_: (None, np.zeros(3), np.eye(3)))  # a minimum
    found = search.search(model, Hooks(), starts=4)
    assert {start.method for start in found.starts} == {"pathfinder"}
    assert len(found.modes) == 1 and found.modes[0].optimum is None
    posterior = sample(model, found.modes[0].approximation)
    assert posterior.reported.diagnosis.passed and "adapted" in posterior.reported.sampler


def sampled(model, **options):
    return sample(model, search.search(model, Hooks(), starts=4).modes[0].approximation, **options)


def test_hmc_draws_have_the_right_distribution_and_start_apart(toy):
    posterior = sampled(toy(GAUSSIAN), draws=5000)
    assert [attempt.sampler for attempt in posterior.attempts] == ["fixed-length HMC"]
    x, s = posterior.draws["x"], posterior.draws["s"]
    assert np.cov(x.T) == pytest.approx(np.array([[1, 1.2], [1.2, 4]]), rel=0.06)
    assert stats.kstest(x[::5, 1], stats.norm(-1, 2).cdf).pvalue > 0.001
    assert stats.kstest(s[::5], stats.lognorm(0.5).cdf).pvalue > 0.001
    assert len(set(s[::5000])) == 4


def test_the_gain_multiplies_the_gradient_and_leaves_the_density_as_it_is(toy, tmp_path):
    (tmp_path / "point.json").write_text('{"x": [0.3, 2], "s": 1.7}')
    method, model = "log_prob constrained_params=../../point.json", toy(HEAVY_TAILS)
    plain, gained = (model.run(method, 1, {}, gain=gain)[0].values[0] for gain in (1, 1.5))
    x = np.array([0.3, 2])
    assert plain[1:] == pytest.approx([*(-4 * x / (3 + x**2)), -4 * np.log(1.7)])
    assert gained[0] == plain[0] and gained[1:] == pytest.approx(1.5 * plain[1:])


def test_one_step_crosses_a_gaussian_with_no_rejection(toy):
    draws = sampled(toy(GAUSSIAN)).draws
    assert draws["accept_stat__"].min() > 0.99 and (draws["stepsize__"] == 1).all()


@pytest.mark.parametrize("leaps", [1, 2, 3])
def test_split_steps_keep_a_posterior_that_is_far_from_gaussian(toy, monkeypatch, leaps):
    monkeypatch.setattr("pyorch.stan.sampling._MOST_MISFIT", {leaps: np.inf})
    posterior = sampled(toy(SKEWED), draws=20_000)
    assert posterior.reported.sampler == "fixed-length HMC"
    assert stats.kstest(posterior.draws["x"][::40, 0], stats.loggamma(8).cdf).pvalue > 0.001


def test_hmc_reaches_tails_that_the_gaussian_misses(toy):
    posterior = sampled(toy(HEAVY_TAILS), draws=5000)
    assert posterior.reported.diagnosis.passed
    beyond = np.abs(posterior.draws["x"]) > stats.t(3).ppf(0.975)
    assert beyond.mean() == pytest.approx(0.05, abs=0.01)


def test_short_chains_are_extended_until_they_pass(toy):
    posterior = sampled(toy(GAUSSIAN), draws=50)
    first, *_, last = posterior.attempts
    assert not first.diagnosis.passed and last.diagnosis.passed and last.sampler == first.sampler
    assert len(posterior.draws) == 4 * last.draws > 200


def test_a_hopeless_posterior_is_readapted_and_only_then_fails(toy):
    posterior = sampled(toy(FUNNEL))
    assert {"NUTS, adapted to 0.9", "NUTS, adapted to 0.99"} <= {
        a.sampler for a in posterior.attempts
    }
    assert "fail" in [check.status for check in checks.sampling_checks(posterior)]


@pytest.mark.parametrize(
    ("found", "passed"),
    [
        (Diagnosis(1.01, 400, 400, 0), True),
        (Diagnosis(1.0101, 900, 900, 0), False),
        (Diagnosis(1.0, 399.9, 900, 0), False),
        (Diagnosis(1.0, 900, 399.9, 0), False),
        (Diagnosis(1.0, 900, 900, 1), False),
    ],
)
def test_the_limits_are_applied_unrounded(found, passed):
    assert found.passed == passed


def test_chains_that_never_move_fail():
    assert not diagnose(np.broadcast_to(np.arange(4.0)[:, None, None], (4, 500, 2)), 0).passed
    assert not diagnose(np.ones((4, 500, 2)), 0).passed


def test_fixed_trajectories_diverge_when_their_energy_error_is_huge():
    draws = Draws(("accept_stat__",), np.exp(-np.array([[0.1], [50], [1000]])))
    assert divergent(draws).tolist() == [False, False, True]


def test_an_edit_to_an_included_file_changes_the_build_key(tmp_path):
    (tmp_path / "m.stan").write_text("functions {\n#include f.stan\n}\n// #include absent.stan")
    digests = set()
    for body in ("real f() { return 1; }", "real f() { return 2; }"):
        (tmp_path / "f.stan").write_text(body)
        digests.add(read_source(tmp_path / "m.stan").digest)
    assert len(digests) == 2


def test_a_syntax_error_names_the_users_file_and_line(tmp_path):
    (tmp_path / "my model.stan").write_text(
        "parameters {\n  real x;\n}\nmodel {\n  y ~ normal(0, 1);\n}"
    )
    with pytest.raises(InputError, match=r"(?s)my model\.stan.*line 5"):
        build(read_source(tmp_path / "my model.stan"), Workers())


def test_the_users_cmdstan_is_used_if_it_works_and_passed_over_if_not(
    toy_program, monkeypatch, capsys
):
    own = toy_program.toolchain.home
    theirs = Path("cmdstan").absolute()
    (theirs / "bin").mkdir(parents=True)
    (theirs / "makefile").write_text("CMDSTAN_VERSION := 2.38.0\n")
    monkeypatch.setenv("CMDSTAN", str(theirs))
    monkeypatch.setenv("CXX", sys.executable)
    assert inspect(theirs) is None  # not built
    assert find_toolchain(Workers(quiet=False).progress).home != theirs.resolve()
    assert "Ignoring CMDSTAN" in capsys.readouterr().err
    (theirs / "bin" / "stanc").symlink_to(own / "bin" / "stanc")
    assert find_toolchain(Workers().progress).home == theirs.resolve()


def test_a_portable_build_has_no_vector_flags_and_a_place_of_its_own(monkeypatch):
    monkeypatch.delenv("PYORCH_PORTABLE", raising=False)
    usual = find_toolchain(Workers().progress)
    monkeypatch.setenv("PYORCH_PORTABLE", "1")
    portable = find_toolchain(Workers().progress)
    assert not portable.vector_flags
    assert (usual.identity != portable.identity) == (" avx2 " in Path("/proc/cpuinfo").read_text())


def test_a_cache_path_with_a_space_gets_the_remedy(monkeypatch):
    monkeypatch.setenv("PYORCH_CACHE", "/data/my cache")
    with pytest.raises(InputError, match="Set PYORCH_CACHE"):
        cache_folder()


def test_a_home_folder_with_a_space_gets_a_private_cache_elsewhere(monkeypatch, tmp_path):
    monkeypatch.delenv("PYORCH_CACHE", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my home"))
    monkeypatch.setattr("pyorch.stan.toolchain.SPARE_ROOT", tmp_path)
    folder = cache_folder()
    assert folder.parent == tmp_path and folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)  # someone else could have put a program there
    with pytest.raises(InputError, match="Set PYORCH_CACHE"):
        cache_folder()


def test_an_error_in_one_task_stops_the_other_tasks_programs(tmp_path):
    workers, started, statuses = Workers(2), threading.Event(), []

    def task(number):
        if number == 0:
            started.wait(30)
            raise ValueError("first")
        command = [sys.executable, "-uc", "import time; print('up'); time.sleep(120)"]
        statuses.append(workers.run(command, tmp_path, {}, lambda _: started.set())[0])

    with pytest.raises(ValueError, match="first"):
        workers.map(task, range(2))
    assert statuses == [-signal.SIGKILL]
