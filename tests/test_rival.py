"""The one-population rival, the choice of a number of classes, and the verdict."""

import numpy as np
import pandas as pd
import pytest
from cohorts import fitted, prepared, statuses, two_classes
from scipy import stats
from scipy.special import expit

from pyorch import InputError
from pyorch.endotypes.rival import fit_rival
from pyorch.parallel import Workers
from pyorch.stan.build import build
from pyorch.stan.draws import from_arrays
from pyorch.stan.model import Model
from pyorch.stan.source import RIVAL, read_source


@pytest.fixture(scope="module")
def rival():
    return build(read_source(RIVAL), Workers())


def rival_log_lik(rival, folder, kind, y, censored=0, rounded=0):
    """With median 0.3, spread 0.1 + exp(-0.2), skew 0.8 and tails exp(-0.4)."""
    n, ones = len(y), np.ones((len(y), 1))
    data = {
        **{"N": n, "kind": kind, "y": y, "P": 1, "X": ones, "S": 1, "W": ones, "centre": 0.1},
        **{"exact": n - censored - rounded, "censored": censored, "side": [1, -1][:censored]},
        **{"half_width": [0.25] * rounded, "sigma_floor": 0.1, "log_jacobian": np.zeros(n)},
        "per_person": 1,
    }
    point = {"beta": [[0.2]], "alpha": [[-0.2]], "shape": [[0.8, -0.4]]}
    point = from_arrays({name: np.array(value) for name, value in point.items()})
    return Model(rival, data, folder, Workers()).generate(point, 1, digits=12)["log_lik"][0]


def test_johnsons_errors_match_scipy(rival, tmp_path):
    tails = np.exp(-0.4)
    scale = (0.1 + np.exp(-0.2)) / tails / np.cosh(0.8)
    johnson = stats.johnsonsu(-0.8 / tails, 1 / tails, 0.3 - scale * np.sinh(0.8), scale)
    expected = [*johnson.logpdf([-2, 0.5, 7]), johnson.logcdf(-1), johnson.logsf(3)]
    expected.append(np.log(johnson.cdf(1.25) - johnson.cdf(0.75)))
    assert rival_log_lik(rival, tmp_path, 2, [-2, 0.5, 7, -1, 3, 1], 2, 1) == pytest.approx(
        expected
    )


def test_sinh_arcsinh_errors_are_a_density_that_agrees_with_their_tails(rival, tmp_path):
    y = np.linspace(-10, 20, 30001)
    *density, below, above, within = np.exp(
        rival_log_lik(rival, tmp_path, 1, [*y, 0.3, 1, 1], 2, 1)
    )

    def mass(low, high):
        inside = (y > low - 1e-9) & (y < high + 1e-9)
        return np.trapezoid(np.array(density)[inside], y[inside])

    assert [mass(-10, 20), mass(-10, 0.3), below] == pytest.approx([1, 0.5, 0.5], abs=1e-5)
    assert [above, within] == pytest.approx([mass(1, 20), mass(0.75, 1.25)], abs=1e-5)


def test_discrete_outcomes_match_scipy(rival, tmp_path):
    expected = stats.bernoulli(expit(0.3)).logpmf([0, 1])
    assert rival_log_lik(rival, tmp_path, 3, [0, 1]) == pytest.approx(expected)
    size = np.exp(0.4)
    expected = stats.nbinom(size, size / (size + np.exp(0.3))).logpmf([0, 1, 9])
    assert rival_log_lik(rival, tmp_path, 4, [0, 1, 9]) == pytest.approx(expected)


def one_population(kind, people=1500):
    """A table, and the log density of its outcomes under the truth."""
    rng, frame = np.random.default_rng(4), two_classes(people)
    first = second = stats.norm()
    slope, curve = 0, 0 * frame["duration"]
    if kind == "correlated":
        slope = 1.0
    elif kind == "skewed":
        first, second = stats.lognorm(0.6), stats.t(3)
    else:
        curve = 4 * np.exp(-frame["duration"] / 4)
    a, b = first.rvs(people, rng), second.rvs(people, rng)
    frame = frame.assign(marker=np.exp(a), bmi=25 + 3 * (slope * a + curve + b))
    return frame, (first.logpdf(a) - a + second.logpdf(b) - np.log(3)).sum()


@pytest.mark.parametrize("kind", ["correlated", "skewed", "curved"])
def test_the_rival_predicts_almost_as_well_as_the_truth(rival, tmp_path, kind):
    frame, truth = one_population(kind)
    found = fit_rival(rival, prepared(frame), tmp_path, Workers())
    assert truth - 25 < found.elpd.sum() < truth + 12


@pytest.mark.parametrize("kind", ["correlated", "skewed", "curved"])
def test_classes_that_absorb_misfit_win_on_evidence_and_are_not_called_endotypes(kind):
    run = fitted(one_population(kind, 800)[0], classes=[1, 2])
    assert run.results["classes"] == 2 and run.results["verdict"] == "misfit"
    assert statuses(run)["One population"] == "warn"
    assert "the classes only absorb misfit" in run.report_path.read_text()


def test_two_true_classes_are_picked_and_their_tables_are_the_runs():
    run = fitted(classes=[3, 1, 2])
    table = run.table("classes").set_index("classes")
    assert (
        table["chosen"].tolist() == [False, True, False] and run.results["verdict"] == "endotypes"
    )
    assert table["elpd_diff"][1] < -5 * table["elpd_diff_se"][1]
    assert table["p_loo"][1] == pytest.approx(6, abs=2)  # its number of parameters
    assert list(run.table("membership")) == ["person", "p_1", "p_2"]
    assert len(run.table("classes_3/starts")) >= 20 and run.passed
    alone = fitted(options={"name": "alone"})
    assert alone.results["log_evidence"] == pytest.approx(table["log_evidence"][2], abs=0.2)


def test_one_true_class_is_picked():
    rng = np.random.default_rng(2)
    frame = two_classes(800).assign(marker=rng.lognormal(size=800), bmi=rng.normal(25, 3, 800))
    run = fitted(frame, classes=[1, 2], validate=["late"])
    assert run.results["classes"] == 1 and run.results["verdict"] == "one class" and run.passed
    assert "There is no evidence of endotypes" in run.report_path.read_text()


def test_a_class_of_a_few_outliers_is_flagged_as_empty_and_not_chosen():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"y": np.r_[rng.normal(size=1000), 14, 15, 16.5]})
    study = {"id": None, "gate": "1", "anchor": None, "covariates": "1"}
    run = fitted(frame, classes=[1, 2], outcomes={"y": "normal"}, **study)
    table = run.table("classes")
    assert table["log_evidence"].idxmax() == 1 and table["empty_class"].tolist() == [False, True]
    assert 3 <= table["smallest_class"][1] < 10 and run.results["classes"] == 1
    assert "(empty)" in run.report_path.read_text()
    assert any("a few outliers" in check.message for check in run.checks if check.status == "warn")


@pytest.mark.parametrize("classes", [[], [0, 1], [1, 11], "2", [1.5], True])
def test_unusable_counts_are_refused(classes):
    with pytest.raises(InputError, match=r"classes: give a whole number"):
        prepared(classes=classes)
