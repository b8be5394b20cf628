"""The Stan model against SciPy."""

import math
import re
import subprocess
from itertools import permutations

import numpy as np
import pytest
from cohorts import every_family, point_for, prepared, two_classes
from scipy import stats
from scipy.special import log_softmax, logsumexp

from pyorch.endotypes.estimates import Estimates
from pyorch.endotypes.labels import Labels
from pyorch.endotypes.stan_data import LOG_LIK, MEMBERSHIP, stan_data
from pyorch.parallel import Workers
from pyorch.stan.build import PLAIN, build
from pyorch.stan.draws import Draws
from pyorch.stan.model import Model
from pyorch.stan.source import SHIPPED, shipped_models

PRIORS = {
    "gate_intercept": 2.0,
    "gate_effect": 1.5,
    "intercept": 3.0,
    "effect": 0.8,
    "scale_median": 0.6,
    "scale_spread": 0.9,
}


def awkward_cohort(classes):
    """Missing cells, both limits, cells like "<3", rounding, and an outcome's own covariates."""
    frame, rng = two_classes(300), np.random.default_rng(1)
    frame["score"] = (2 * rng.normal(3 + frame["late"], 1.5)).round() / 2
    frame["bmi"] = frame["bmi"].where(rng.random(300) > 0.2)
    frame["marker"] = frame["marker"].where(rng.random(300) > 0.1).astype(object)
    frame.loc[frame["marker"] < 2, "marker"] = "<2"
    frame.loc[[3, 4], "duration"] = np.nan
    outcomes = {
        "marker": {"family": "lognormal", "upper_limit": 70.0},
        "bmi": {"lower_limit": 19.5, "covariates": "duration + sex"},
        "score": {"rounded_to": 0.5, "covariates": "1"},
    }
    return frame, prepared(frame, classes=classes, outcomes=outcomes, priors=PRIORS)


def random_point(classes, seed, sigma=(0.5, 1.5)):
    rng = np.random.default_rng(seed)
    arrays = {
        "gate_step": np.abs(rng.normal(size=(2, classes - 1))),
        "beta": rng.normal(0, 0.6, (6, classes)),
        "sigma": rng.uniform(*sigma, (3, classes)),
    }
    cells = {
        f"{name}.{row + 1}.{column + 1}": array[row, column]
        for name, array in arrays.items()
        for column in range(array.shape[1])
        for row in range(array.shape[0])
    }
    return arrays, Draws(tuple(cells), np.array([list(cells.values())]))


def centred_effects(steps):
    gamma = np.column_stack([np.zeros(len(steps)), steps.cumsum(axis=1)])
    return gamma - gamma.mean(axis=1, keepdims=True)


def scipy_joint(frame, cohort, arrays, point):
    """log p(class, outcomes), from the raw table and the estimates in the user's units."""
    gamma = centred_effects(arrays["gate_step"])
    names = [f"gamma.{q}.{k + 1}" for k in range(cohort.classes) for q in (1, 2)]
    whole = Draws((*point.columns, *names), np.hstack([point.values, [gamma.T.ravel()]]))
    value = {key: found[0] for key, found in Estimates(cohort)._quantities(whole)}
    terms = frame.assign(Intercept=1.0, **{"sex[M]": (frame["sex"] == "M") * 1.0})

    def line(part, k, outcome):
        own = [(key[3], v) for key, v in value.items() if key[:3] == (part, k, outcome)]
        return sum((terms[term].to_numpy() * v for term, v in own), np.zeros(len(frame)))

    joint = log_softmax([line("gate", k + 1, "") for k in range(cohort.classes)], axis=0).T
    below = (frame["marker"] == "<2").to_numpy()
    marker = frame["marker"].mask(below, 2).to_numpy(float)
    bmi, score = frame["bmi"].to_numpy(), frame["score"].to_numpy()
    for k in range(1, cohort.classes + 1):
        sd = {name: value["scale", k, name, "sigma"] for name in ("marker", "bmi", "score")}
        one = stats.lognorm(sd["marker"], scale=np.exp(line("outcome", k, "marker")))
        two = stats.norm(line("outcome", k, "bmi"), sd["bmi"])
        three = stats.norm(line("outcome", k, "score"), sd["score"])
        mirrored = stats.norm(0, sd["score"]), -np.abs(score - three.mean())
        ends = [mirrored[0].logcdf(mirrored[1] + half) for half in (0.25, -0.25)]
        cells = [
            np.select([below, marker >= 70], [one.logcdf(2), one.logsf(70)], one.logpdf(marker)),
            np.where(bmi <= 19.5, two.logcdf(19.5), two.logpdf(bmi)),
            logsumexp(ends, b=[[1], [-1]], axis=0) - np.log(0.5),
        ]
        joint[:, k - 1] += np.nansum(cells, axis=0)
    return joint


def scipy_prior(arrays, floors, anchored):
    classes = arrays["beta"].shape[1]
    spread = np.array([3.0, 0.8, 3.0, 0.8, 0.8, 3.0])[:, None]
    total = stats.norm(0, spread).logpdf(arrays["beta"]).sum()
    total += stats.lognorm(0.9, scale=0.6).logpdf(arrays["sigma"] - floors[:, None]).sum()
    if classes > 1:
        # Steps between independent normal effects, whose differences have the prior's SD.
        difference = np.diff(np.eye(classes), axis=0)
        for steps, sd in zip(arrays["gate_step"], (2.0, 1.5), strict=True):
            total += stats.multivariate_normal(cov=difference @ difference.T * sd**2 / 2).logpdf(
                steps
            )
    return total + anchored * math.log(math.factorial(classes))


@pytest.mark.parametrize("anchored", [False, True])
@pytest.mark.parametrize("classes", [1, 2, 3])
def test_log_density_matches_scipy(program, tmp_path, classes, anchored):
    frame, cohort = awkward_cohort(classes)
    marker, bmi, score = cohort.outcomes
    assert set(marker.side) == {-1, 0, 1} and (bmi.side == 1).any() and score.half_width.all()
    model = Model(program, stan_data(cohort, anchored=anchored), tmp_path, Workers())
    floors = np.array([outcome.sigma_floor for outcome in cohort.outcomes])
    for seed in range(3):
        arrays, point = random_point(classes, seed)
        expected = logsumexp(scipy_joint(frame, cohort, arrays, point), axis=1).sum()
        expected += scipy_prior(arrays, floors, anchored)
        assert model.log_density(point, jacobian=False)[0] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("classes", [1, 2])
def test_log_density_holds_hundreds_of_sds_into_the_tails(program, tmp_path, classes):
    frame, cohort = awkward_cohort(classes)
    arrays, point = random_point(classes, 0, sigma=(0.005, 0.02))
    model = Model(program, stan_data(cohort) | {"use_priors": 0}, tmp_path, Workers())
    expected = logsumexp(scipy_joint(frame, cohort, arrays, point), axis=1).sum()
    assert model.log_density(point, jacobian=False)[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("classes", [1, 2, 3])
def test_per_person_output_matches_scipy(program, tmp_path, classes):
    frame, cohort = awkward_cohort(classes)
    arrays, point = random_point(classes, 5)
    joint = scipy_joint(frame, cohort, arrays, point)

    def generated(switch, name):
        model = Model(program, stan_data(cohort, per_person=switch), tmp_path, Workers())
        return model.generate(point, 1, digits=12)[name][0]

    assert generated(LOG_LIK, "log_lik") == pytest.approx(logsumexp(joint, axis=1), abs=1e-8)
    assert generated(MEMBERSHIP, "membership") == pytest.approx(np.exp(log_softmax(joint, axis=1)))


def test_relabelling_leaves_the_density_unchanged_and_ordering_undoes_it(program, tmp_path):
    _, cohort = awkward_cohort(3)
    labels, (_, point) = Labels(program.source, cohort.anchor), random_point(3, 0)
    mirrors = labels.permute(point.take([0] * 6), np.array(list(permutations(range(3)))))
    assert len(np.unique(mirrors.values.round(9), axis=0)) == 6
    model = Model(program, stan_data(cohort), tmp_path, Workers())
    assert np.ptp(model.log_density(mirrors)) < 1e-8
    for row in range(6):
        assert labels.in_order(mirrors.take([row])).values == pytest.approx(point.values)


def test_optimised_build_has_the_plain_builds_density_and_gradient(program, tmp_path):
    plain = build(program.source, Workers(), PLAIN)
    cohort = every_family(2)[1]
    cases = [(stan_data(cohort), point_for(cohort))]
    for classes, sigma in ((1, (0.5, 1.5)), (3, (0.5, 1.5)), (2, (0.005, 0.02))):
        data, point = stan_data(awkward_cohort(classes)[1]), random_point(classes, 0, sigma)[1]
        cases.append((data, point))
    for data, point in cases:
        point.write(tmp_path / "point.csv")
        method = "log_prob constrained_params=../../point.csv"
        fast, slow = (
            Model(p, data, tmp_path, Workers()).run(method, 1, {})[0].values
            for p in (program, plain)
        )
        assert fast.shape == (1, 1 + len(point.columns)) and np.isfinite(fast).all()
        assert fast == pytest.approx(slow, rel=1e-8)


@pytest.mark.parametrize("name", [n for n in shipped_models() if n.startswith(("mixture", "one_"))])
def test_every_variable_keeps_the_fast_memory_layout(program, name):
    options = ["--O1", "--debug-mem-patterns", f"--include-paths={SHIPPED}", "--o=model.hpp"]
    command = [program.toolchain.stanc, *options, shipped_models()[name]]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    layouts = re.findall(r"(\w+): (SoA|AoS)$", output, re.MULTILINE)
    assert any("result" in variable for variable, _ in layouts)
    assert [variable for variable, layout in layouts if layout == "AoS"] == []
