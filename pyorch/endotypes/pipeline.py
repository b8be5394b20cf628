"""The stages of a fit, from a prepared cohort to a finished run folder."""

from functools import partial

import pandas as pd
from threadpoolctl import threadpool_limits

from pyorch.endotypes import curves, membership, predictive, profiles
from pyorch.endotypes.agreement import agreement_table
from pyorch.endotypes.cohort import Cohort
from pyorch.endotypes.doubts import model_checks
from pyorch.endotypes.estimates import Estimates, rare_terms
from pyorch.endotypes.mixture import Mixture, check_contract
from pyorch.parallel import Workers
from pyorch.runs.draft import Draft, Timings, timed, write_json
from pyorch.runs.run import Run
from pyorch.stan import summary
from pyorch.stan.build import build
from pyorch.stan.draws import Draws
from pyorch.stan.source import Source


# Idle BLAS threads would spin on the cores that Stan needs, and make sums depend on their number.
@threadpool_limits.wrap(limits=1)
def run_stages(
    draft: Draft, cohort: Cohort, source: Source, workers: Workers, timings: Timings
) -> Run:
    settings = draft.manifest["settings"]
    with timed(timings, "compile"):
        program = build(source, workers, check=partial(check_contract, source.name, cohort))
    mixture = Mixture(program, cohort, draft.scratch, workers)
    with timed(timings, "search"):
        search = mixture.search(settings["method"], settings["starts"])
    with timed(timings, "sampling"):
        posterior, anchored = mixture.sample(search.modes[0], settings["draws"])

    draws, estimates = posterior.draws, Estimates(cohort)
    with timed(timings, "summaries"), workers.progress.bar("Memberships and checks"):
        tables, entropy = _person_tables(mixture, draws)
        tables |= {
            "starts": summary.starts_table(search),
            "modes": summary.modes_table(search),
            "agreement": agreement_table(mixture, search),
            "sampling": summary.attempts_table(posterior),
            "estimates": estimates.table(draws, mixture.free.parameters(draws), anchored),
            "left_out": profiles.left_out_table(cohort),
            "left_out_profile": profiles.comparison_table(cohort),
            "cells": profiles.cells_table(cohort),
        }
        for name, table in tables.items():
            draft.write_table(name, table)
        stored = program.blocks["parameters"] + program.blocks["transformed parameters"]
        estimates.write_posterior(draft.path / "posterior.nc", draws, stored)
        source.write(draft.path / "model")
        design = {
            "gate": cohort.gate.describe(),
            "covariates": cohort.experts.describe(),
            "outcomes": [outcome.describe() for outcome in cohort.outcomes],
        }
        write_json(draft.path / "design.json", design)

    checks = [
        *summary.search_checks(search, settings["starts"] is not None),
        *summary.sampling_checks(posterior),
        *model_checks(cohort, draws, anchored, tables),
    ]
    results = {
        "people": len(cohort),
        "without_outcomes": int((~cohort.informed).sum()),
        "classes": cohort.classes,
        "elbo": search.modes[0].best.elbo,
        "elbo_se": search.modes[0].best.elbo_se,
        "shares": tables["shares"]["share"].tolist(),
        "relative_entropy": entropy,
        "anchored": anchored,
        "rare_terms": rare_terms(cohort),
        **vars(posterior.reported.diagnosis),
    }
    draft.manifest["versions"]["cmdstan"] = program.toolchain.version
    return draft.finish(checks, results, timings)


def _person_tables(mixture: Mixture, draws: Draws) -> tuple[dict[str, pd.DataFrame], float]:
    """The tables that need Stan's per-person output, and the memberships' relative entropy."""
    cohort = mixture.cohort
    probabilities, shares = membership.memberships(mixture, draws)
    replicates = predictive.replicate(mixture, draws)
    tables = {
        "membership": membership.membership_table(
            cohort.study.id or "row", cohort.ids, probabilities
        ),
        "shares": membership.shares_table(probabilities, shares),
        "certainty": membership.certainty_table(probabilities),
        "profiles": profiles.profiles_table(cohort, probabilities),
        "curves": curves.outcome_curves(mixture, draws, probabilities),
        "gate_curves": curves.gate_curves(mixture, draws),
        "ppc_distribution": predictive.distribution_table(replicates),
        **predictive.residual_tables(replicates),
    }
    return tables, membership.relative_entropy(probabilities)
