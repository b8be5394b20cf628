"""Prior predictive checks: the cohorts that the model expects before it sees any outcome."""

import numpy as np
import pandas as pd

from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.predictive import usual_limits
from pyorch.endotypes.stan_data import REPLICATES, stan_data, without_outcomes
from pyorch.stan.model import StanError

_DRAWS = 200
_PEOPLE = 150
_QUANTILES = {
    "lowest": 0.005,
    "lower": 0.025,
    "q25": 0.25,
    "median": 0.5,
    "q75": 0.75,
    "upper": 0.975,
    "highest": 0.995,
}
_COLUMNS = ["outcome", "statistic", "observed", *_QUANTILES]


def prior_table(mixture: Mixture) -> pd.DataFrame:
    """Quantiles of each outcome's centre and spread over cohorts drawn from the prior.

    The table is empty if the prior cannot be sampled.
    """
    cohort, seed = mixture.cohort, mixture.workers.seed("prior")
    people = mixture.sample_of_people(_PEOPLE)
    try:
        prior = mixture.model(stan_data(cohort, people) | {"use_likelihood": 0})
        draws, _ = prior.run(f"sample num_warmup=150 num_samples={_DRAWS}", seed, 1.0)
        blank = without_outcomes(stan_data(cohort, people, per_person=REPLICATES))
        replicates = mixture.model(blank).generate(draws, seed)["replicate"]
    except StanError:
        return pd.DataFrame(columns=_COLUMNS)

    rows = []
    for j, outcome in enumerate(cohort.outcomes):
        own, observed = replicates[:, :, j].clip(*usual_limits(outcome)), outcome.y[outcome.present]
        statistics = {"mean": lambda y, outcome=outcome: outcome.to_user(y.mean(axis=-1))}
        if outcome.family != "bernoulli":
            unit = 1 if outcome.linked else outcome.scale
            statistics["sd"] = lambda y, unit=unit: unit * y.std(axis=-1)
        with np.errstate(all="ignore"):  # a vague prior can overflow
            for name, statistic in statistics.items():
                quantiles = np.quantile(statistic(own), list(_QUANTILES.values()))
                rows.append((outcome.name, name, float(statistic(observed)), *quantiles))
    return pd.DataFrame(rows, columns=_COLUMNS)
