"""Student-t, Bernoulli, Poisson and beta outcomes, in both mixtures."""

import numpy as np
import pandas as pd
import pytest
from cohorts import FAMILIES, every_family, fitted, point_for, prepared, statuses, two_classes
from scipy import stats
from scipy.special import expit, log_softmax, logsumexp

from pyorch import InputError
from pyorch.endotypes.estimates import KEYS, Estimates
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.stan_data import LOG_LIK, MEMBERSHIP, stan_data
from pyorch.parallel import Workers
from pyorch.stan.build import build
from pyorch.stan.source import find_model, read_source


def scipy_terms(frame, cohort, point):
    """The log gate (people, classes), and log densities (outcomes, people, classes)."""
    value = Estimates(cohort).of_starts([1], point).set_index(KEYS)["mean"].to_dict()
    terms = frame.assign(Intercept=1.0, **{"sex[M]": (frame["sex"] == "M") * 1.0})

    def line(*key):
        own = [terms[k[3]].to_numpy() * v for k, v in value.items() if k[:3] == key]
        return sum(own, np.zeros(len(frame)))

    cells = []
    for k in range(1, cohort.classes + 1):
        eta = {name: line("outcome", k, name) for name in FAMILIES}
        sd = {name: value.get(("scale", k, name, "sigma")) for name in FAMILIES}
        heavy, coarse = (
            stats.t(5, eta["heavy"], sd["heavy"]),
            stats.t(4, eta["coarse"], sd["coarse"]),
        )
        y, phi, mean = frame["heavy"], value["scale", k, "share", "precision"], expit(eta["share"])
        cells.append(
            [
                np.select([y <= -2, y >= 9], [heavy.logcdf(-2), heavy.logsf(9)], heavy.logpdf(y)),
                np.log(coarse.cdf(frame["coarse"] + 0.5) - coarse.cdf(frame["coarse"] - 0.5)),
                stats.bernoulli(expit(eta["positive"])).logpmf(frame["positive"]),
                stats.poisson(np.exp(eta["visits"])).logpmf(frame["visits"]),
                stats.beta(phi * mean, phi * (1 - mean)).logpdf(frame["share"]),
                stats.norm(eta["bmi"], sd["bmi"]).logpdf(frame["bmi"]),
            ]
        )
    gate = log_softmax([line("gate", k + 1, "") for k in range(cohort.classes)], axis=0).T
    return gate, np.nan_to_num(np.transpose(cells, (1, 2, 0)))


@pytest.mark.parametrize("classes", [1, 2, 3])
@pytest.mark.parametrize("name", ["mixture_of_experts", "mixture_by_outcome"])
def test_likelihood_and_memberships_match_scipy(tmp_path, name, classes):
    frame, cohort = every_family(classes)
    assert set(cohort.outcomes[0].side) == {-1, 0, 1}
    mixture = Mixture(build(read_source(find_model(name)), Workers()), cohort, tmp_path, Workers())
    point = point_for(cohort)
    gate, cells = scipy_terms(frame, cohort, point)
    joint = gate + cells.sum(axis=0)
    each, membership = logsumexp(joint, axis=1), log_softmax(joint, axis=1)
    if name == "mixture_by_outcome":
        each, membership = logsumexp(gate + cells, axis=2).sum(axis=0), gate

    flat = mixture.model(stan_data(cohort) | {"use_priors": 0})
    assert flat.log_density(point, jacobian=False)[0] == pytest.approx(each.sum(), abs=1e-6)
    log_lik = mixture.generate(point, slice(None), LOG_LIK, digits=12)["log_lik"]
    assert log_lik[0] == pytest.approx(each, abs=1e-7)
    found = mixture.generate(point, slice(None), MEMBERSHIP, digits=12)["membership"]
    assert found[0] == pytest.approx(np.exp(membership))


def test_every_familys_parameters_are_recovered_and_its_replicates_fit():
    run = fitted(every_family(2, 1200)[0], outcomes=FAMILIES)
    truth = {
        ("heavy", "Intercept"): (0, 5),
        ("heavy", "sigma"): (1.5, 1.5),
        ("coarse", "sigma"): (2, 2),
        ("positive", "Intercept"): (1, -1),
        ("positive", "duration"): (-0.03, -0.03),
        ("visits", "Intercept"): (0.5, 1.5),
        ("visits", "sex[M]"): (0.3, 0.3),
        ("share", "Intercept"): (-1, 0.5),
        ("share", "precision"): (20, 20),
    }
    estimates = run.table("estimates").set_index(["outcome", "term"]).sort_index()
    for key, values in truth.items():
        found = estimates.loc[key].sort_values("class")
        assert (np.abs(found["mean"] - list(values)) < 3.5 * found["sd"]).all(), key
    assert ("positive", "sigma") not in estimates.index
    assert set(statuses(run).values()) == {"pass"} and run.results["verdict"] == "endotypes"
    curves = run.table("curves").query("outcome == 'positive' and `class` == 1")
    assert curves["estimate"].to_numpy() == pytest.approx(expit(1 - 0.03 * curves["at"]), abs=0.08)


def test_outcomes_that_mix_separately_prefer_the_second_model():
    rng, frame = np.random.default_rng(1), two_classes(600)
    own = rng.random((2, 600)) < 0.45
    frame = frame.assign(
        marker=np.exp(rng.normal(4 * own[0], 1)), bmi=rng.normal(24 + 9 * own[1], 2)
    )
    study = {"gate": "1", "anchor": None, "covariates": "1"}
    apart = fitted(frame, {"model": "mixture_by_outcome", "name": "apart"}, **study)
    together = fitted(frame, **study)
    assert apart.passed and apart.results["gate_only"] and not together.results["gate_only"]
    assert apart.results["log_evidence"] > together.results["log_evidence"] + 50
    means = apart.table("estimates").query("outcome == 'bmi' and term == 'Intercept'")
    assert sorted(means["mean"]) == pytest.approx([24, 33], abs=0.5) and means["sd"].max() < 0.3
    assert apart.table("membership")["p_1"].nunique() == 1
    with pytest.raises(InputError, match="no class of their own"):
        fitted(frame, {"model": "mixture_by_outcome", "name": "v"}, validate=["late"], **study)


@pytest.mark.parametrize(
    "words", [("No", "YES"), ("neg", "Pos"), ("negative", "positive"), ("0.0", "1")]
)
def test_a_bernoulli_outcome_may_be_in_words(words):
    frame = two_classes()
    frame["test"] = np.array(words)[frame["late"]]
    (outcome,) = prepared(frame, outcomes={"test": "bernoulli"}).outcomes
    assert outcome.y.tolist() == frame["late"].tolist()


@pytest.mark.parametrize(
    ("settings", "values", "message"),
    [
        ({"family": "bernoulli"}, [1, 2], "neither 0 nor 1"),
        ({"family": "bernoulli"}, ["yes", "no", "maybe"], "neither 0 nor 1"),
        ({"family": "bernoulli"}, [0] * 199 + [1], "same value"),
        ({"family": "poisson"}, [0, 1, 2.5], "negative or fractional"),
        ({"family": "poisson"}, [0, 1, ">5"], "cannot be"),
        ({"family": "beta"}, [0.2, 0.5, 1], "strictly between"),
        ({"family": "beta", "lower_limit": 0.1}, [0.2, 0.5], "takes no limits"),
        ({"family": "normal", "df": 3}, [0.2, 0.5], "df is only"),
        ({"family": "normal"}, [0, 1], 'family = "bernoulli"'),
    ],
)
def test_values_outside_a_family_are_refused(settings, values, message):
    frame = two_classes().assign(y=pd.Series(values * 400, dtype=object)[:400])
    with pytest.raises(InputError, match=message):
        prepared(frame, outcomes={"y": settings})
