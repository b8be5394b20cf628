"""What a fit leaves in its run folder."""

import hashlib
from collections.abc import Callable
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd

from pyorch.endotypes import curves, membership, predictive, profiles
from pyorch.endotypes.agreement import start_tables
from pyorch.endotypes.cohort import Cohort
from pyorch.endotypes.counts import Count
from pyorch.endotypes.estimates import Estimates
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.prior import prior_table
from pyorch.endotypes.rival import Rival
from pyorch.runs.draft import Draft, write_json
from pyorch.stan import summary
from pyorch.stan.weighing import Region
from pyorch.tables.column import fold

Tables = dict[str, pd.DataFrame]

_RIVAL_COLUMNS = ["outcome", "errors", "centre", "spread", "elpd_loo"]


def write_fit(draft: Draft, counts: list[Count], chosen: Count, rival: Rival | None) -> Tables:
    """Write the model, the draws and the lesser modes and counts. Returns the main tables."""
    mixture, weighing, cohort = chosen.mixture, chosen.weighing, chosen.mixture.cohort
    mixture.program.source.write(draft.path / "model")
    design = {
        "gate": cohort.gate.describe(),
        "covariates": cohort.experts.describe(),
        "outcomes": [outcome.describe() for outcome in cohort.outcomes],
        "added_levels": cohort.added.levels,
    }
    write_json(draft.path / "design.json", design)
    for count in counts:
        if count is not chosen:
            draft.write_tables(_search_tables(count), f"classes_{count.classes}")
    for region in weighing.reported[1:]:
        folder = f"mode_{weighing.regions.index(region) + 1}"
        draft.write_tables(_mode_tables(draft, folder, mixture, region), folder)

    best = weighing.regions[0]
    draws = mixture.posterior(best)[0].draws
    curve_draws = draws.thin(_affordable(curves.DRAWS, best))

    def of_members() -> Tables:
        tables = _mode_tables(draft, "", mixture, best)
        probabilities = tables["membership"].iloc[:, 1:].to_numpy()
        return tables | {
            "certainty": membership.certainty_table(probabilities),
            "curves": curves.outcome_curves(mixture, curve_draws, probabilities),
        }

    def of_replicates() -> Tables:
        replicates = predictive.replicate(mixture, draws)
        distribution = predictive.distribution_table(replicates)
        return {"ppc_distribution": distribution, **predictive.residual_tables(replicates)}

    # Each part alternates between Stan and NumPy, so one alone would leave cores idle.
    parts: list[Callable[[], Tables]] = [
        of_members,
        of_replicates,
        lambda: {"loo": _loo_table(chosen, rival)},
        lambda: {"gate_curves": curves.gate_curves(mixture, curve_draws)},
        lambda: {"prior_predictive": prior_table(mixture)},
        lambda: _search_tables(chosen) | start_tables(mixture, weighing),
        lambda: {
            "rival": pd.DataFrame(rival.regressions if rival else [], columns=_RIVAL_COLUMNS),
            "left_out": profiles.left_out_table(cohort),
            "left_out_profile": profiles.comparison_table(cohort),
            "cells": profiles.cells_table(cohort),
        },
    ]
    return reduce(or_, mixture.workers.map(lambda part: part(), parts))


def _affordable(draws: int, region: Region) -> int:
    """A quick fit takes its memberships and curves from fewer draws. Its checks use as many."""
    return draws // 4 if region.posterior and region.posterior.resampled else draws


def fingerprint(cohort: Cohort) -> str:
    """Equal for two fits only if they explain the same values of the same people."""
    rows = np.flatnonzero(cohort.informed)
    rows = rows[np.argsort(cohort.ids[rows].astype(str))]
    digest = hashlib.sha256("\n".join(cohort.ids[rows].astype(str)).encode())
    for outcome in sorted(cohort.outcomes, key=lambda outcome: fold(outcome.name)):
        # A probability and a density cannot be compared.
        digest.update(str(outcome.family in ("bernoulli", "poisson")).encode())
        digest.update(
            np.nan_to_num([outcome.values[rows] + 0.0, outcome.side[rows]], nan=np.inf).tobytes()
        )
    return digest.hexdigest()


def _search_tables(count: Count) -> Tables:
    return {
        "starts": summary.starts_table(count.weighing),
        "modes": summary.modes_table(count.weighing),
    }


def _mode_tables(draft: Draft, folder: str, mixture: Mixture, region: Region) -> Tables:
    """Write one mode's draws, and return the tables that each reported mode has."""
    cohort, blocks = mixture.cohort, mixture.program.blocks
    (posterior, anchored), estimates = mixture.posterior(region), Estimates(cohort)
    stored = blocks["parameters"] + blocks["transformed parameters"]
    estimates.write_posterior(draft.path / folder / "posterior.nc", posterior, stored)
    probabilities, shares = membership.memberships(
        mixture, posterior.draws.thin(_affordable(membership.DRAWS, region))
    )
    return {
        "estimates": estimates.table(posterior, blocks["parameters"], anchored),
        "sampling": summary.attempts_table(posterior),
        "membership": membership.membership_table(
            cohort.study.id or "row", cohort.ids, probabilities
        ),
        "shares": membership.shares_table(probabilities, shares),
        "profiles": profiles.profiles_table(cohort, probabilities),
    }


def _loo_table(chosen: Count, rival: Rival | None) -> pd.DataFrame:
    cohort, scores = chosen.mixture.cohort, chosen.scores
    table = pd.DataFrame(
        {
            "elpd_loo": scores.elpd,
            "pareto_k": scores.pareto_k,
            "elpd_rival": rival.elpd if rival else np.nan,
        }
    )
    table.insert(0, cohort.study.id or "row", cohort.ids[cohort.informed], allow_duplicates=True)
    return table
