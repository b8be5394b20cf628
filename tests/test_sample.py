"""`pyorch sample`, on Stan programs whose posteriors and evidence are known."""

import json
from pathlib import Path

import numpy as np
import pytest
from cohorts import statuses
from scipy import stats

import pyorch

TEXTBOOK, TOY = (Path(__file__).parent / "models" / f"{n}.stan" for n in ("textbook", "toy"))
# Rubin (1981), "Estimation in parallel randomized experiments".
SCHOOLS = {"J": 8, "y": [28, 8, -3, 7, -1, 1, 18, 12], "sigma": [15, 10, 16, 11, 9, 11, 10, 18]}


def schools_by_quadrature():
    """The log evidence, the posterior means, and the probability that tau is below 1."""
    y, variance = np.array(SCHOOLS["y"]), np.array(SCHOOLS["sigma"]) ** 2
    mu, tau = np.meshgrid(np.arange(-20, 30, 0.1), np.arange(0.025, 80, 0.05))
    each = stats.norm(mu[..., None], np.sqrt(variance + tau[..., None] ** 2)).pdf(y)
    mass = each.prod(axis=2) * stats.norm(0, 5).pdf(mu) * stats.halfcauchy(0, 5).pdf(tau) * 0.005
    first = mu + tau**2 / (tau**2 + variance[0]) * (y[0] - mu)
    means = {"mu": mu, "tau": tau, "theta[1]": first}
    means = {name: np.average(values, weights=mass) for name, values in means.items()}
    return np.log(mass.sum()), means, np.average(tau < 1, weights=mass)


def assert_schools_are_right(run):
    log_evidence, means, neck = schools_by_quadrature()
    found = run.table("estimates").set_index("term").loc[list(means)]
    error = found["sd"] / np.sqrt(found["ess_bulk"])
    assert (np.abs(found["mean"] - list(means.values())) < 4 * error).all()
    assert (run.posterior()["posterior"]["tau"] < 1).mean() == pytest.approx(neck, abs=0.05)
    assert run.results["log_evidence"] == pytest.approx(log_evidence, abs=0.2)


def test_non_centred_eight_schools_are_right():
    run = pyorch.sample(TEXTBOOK, SCHOOLS | {"form": 1}, quiet=True)
    assert run.passed and run.table("modes")["evidence_method"].tolist() == ["bridge"]
    assert_schools_are_right(run)
    assert run.table("estimates")["part"].value_counts().tolist() == [10, 8, 3]
    posterior, r_hat = run.posterior()["posterior"], run.table("estimates")["r_hat"]
    assert (posterior["pair:1"] == posterior["mu"]).all()
    assert r_hat.isna().tolist() == [False] * 20 + [True]  # the constant
    page = run.report_path.read_text()
    assert "theta[8]" in page and pyorch.report(run).read_text() == page


def test_centred_eight_schools_are_right_or_exit_with_3(status):
    Path("schools.json").write_text(json.dumps(SCHOOLS | {"form": 2}))
    code, run = status(f"sample '{TEXTBOOK}' --data schools.json"), pyorch.load_run("textbook")
    if code == 0:
        assert_schools_are_right(run)
    else:
        assert code == 3 and "Do not publish" in run.report_path.read_text()


@pytest.mark.parametrize("form", [3, 4], ids=["~", "target +="])
@pytest.mark.parametrize("size", [3, 200])
def test_a_conjugate_models_evidence_is_exact(form, size):
    y = np.resize(SCHOOLS["y"], size)
    run = pyorch.sample(TEXTBOOK, {"form": form, "J": size, "y": y, "sigma": y * 0}, quiet=True)
    exact = stats.multivariate_t(np.zeros(size), 50 * (np.eye(size) + 1), df=4).logpdf(y)
    assert run.passed and statuses(run)["Evidence"] == "pass"
    assert run.results["log_evidence"] == pytest.approx(exact, abs=0.05)


def test_two_modes_get_their_known_weights_and_each_its_own_draws():
    run = pyorch.sample(TOY, {"shape": 2}, quiet=True)
    assert run.table("modes")["weight"].tolist() == pytest.approx([0.8, 0.2], abs=0.02)
    assert run.results["log_evidence"] == pytest.approx(0, abs=0.05)
    assert run.passed and statuses(run)["Other modes"] == "warn"
    assert float(run.posterior()["posterior"]["x"].mean()) == pytest.approx(4, abs=0.1)
    assert float(run.posterior(mode=2)["posterior"]["x"].mean()) == pytest.approx(-4, abs=0.1)
    assert run.table("mode_2/estimates")["sd"][0] == pytest.approx(0.2, rel=0.1)
    assert "Mode 2, weight 20.0%" in run.report_path.read_text()


def test_two_programs_runs_on_the_same_data_are_compared():
    runs = [pyorch.sample(TOY, {"shape": 2}, name=f"s{n}", seed=n, quiet=True) for n in (1, 2)]
    comparison = pyorch.compare(*runs)
    assert comparison.table("runs")["evidence_diff"].tolist() == pytest.approx([0, 0], abs=0.05)
    assert comparison.table("heat_map").notna().all(axis=None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("J <- 8", "cannot be read as JSON"),
        ("[1, 2]", "one JSON object"),
        ('{"J": 8}', "asks for form, y, sigma"),
        (json.dumps(SCHOOLS | {"form": 1, "J": 9}), "does not suit textbook.stan.*name=y"),
        (json.dumps(SCHOOLS | {"form": 7}), "form is 7"),
        (json.dumps(SCHOOLS | {"form": "one"}), "does not suit"),
    ],
)
def test_unusable_data_are_refused_with_the_cause(text, message):
    Path("data.json").write_text(text)
    with pytest.raises(pyorch.InputError, match=message):
        pyorch.sample(TEXTBOOK, "data.json")
    assert not Path("runs/textbook").exists()
