"""The stages of `deconfound`, from a prepared cohort to a finished run."""

import numpy as np
from threadpoolctl import threadpool_limits

from pyorch.deconfounder import doubts, record
from pyorch.deconfounder.cohort import Cohort
from pyorch.deconfounder.engine import Engine, build_checked
from pyorch.deconfounder.estimate import estimate, factor_model
from pyorch.deconfounder.factors import check_factor_model
from pyorch.deconfounder.interventions import curves_table, settings_table
from pyorch.deconfounder.predictive import p_values, predictive_check
from pyorch.deconfounder.regression import regressions
from pyorch.parallel import Workers
from pyorch.runs.draft import Draft
from pyorch.runs.run import Run
from pyorch.runs.timings import Timings, timed
from pyorch.stan.source import Source


@threadpool_limits.wrap(limits=1)
def run_stages(
    draft: Draft, cohort: Cohort, sources: dict[str, Source], workers: Workers, timings: Timings
) -> Run:
    spec, people, bar = cohort.spec, cohort.people, workers.progress.bar
    with timed(timings, "compile"):
        programs = build_checked(sources, workers)
    ppca, outcome = (
        Engine(programs[role], draft.scratch, workers) for role in ("factor", "outcome")
    )

    edited = [role for role, model in draft.manifest["models"].items() if not model["shipped"]]
    with timed(timings, "factors"):
        if "factor" in edited:
            check_factor_model(ppca, people.residuals)
        factors, held_out = factor_model(ppca, people, spec.factors, spec.noise == "shared")
    count = factors.loadings.shape[2] if factors else 0
    check, factor_fits = None, {}
    if factors:
        with timed(timings, "check"), bar("Checking the factor model"):
            check, fit = predictive_check(
                ppca.part("check"), people.residuals, count, spec.noise == "shared"
            )
        factor_fits = {"all people": factors.fit, "the check": fit}

    with timed(timings, "effects"), bar("Fitting the outcome models"):
        each = regressions(outcome, people)
        if "outcome" in edited:
            each["adjusted"].check_log_lik()
        effects = estimate(each, factors, workers)
        shifts = doubts.influence(cohort, effects)
    with timed(timings, "averages"), bar("Averaging over people"):
        curves = curves_table(cohort, effects, workers)
        settings = settings_table(cohort, effects, workers) if cohort.settings else None

    with timed(timings, "write"):
        fits = {m: (r.fit, outcome.program.blocks["parameters"]) for m, r in each.items()}
        if factors:
            fits["factors"] = factors.fit, ppca.program.blocks["parameters"]
        optional = {"settings": settings, "factors": held_out, "check": check, "influence": shifts}
        draft.write_tables(
            {
                "effects": record.effects_table(cohort, effects),
                "curves": curves,
                "estimates": record.estimates_table(fits),
                "left_out": cohort.left_out,
                "outliers": cohort.outliers,
                **(record.factor_tables(cohort, effects, factors) if factors else {}),
                **{name: table for name, table in optional.items() if table is not None},
            }
        )
        record.write_draws(draft, cohort, effects, factors)
        for role, source in sources.items():
            source.write(draft.path / "model" / role)

    checks = [
        *([doubts.computation("Factor model", factor_fits)] if factors else []),
        doubts.computation("Outcome models", {method: r.fit for method, r in each.items()}),
        *doubts.factor_checks(check, held_out, count),
        *(doubts.sparse_checks(effects.sparse, count) if effects.sparse else []),
        *doubts.weights_check(each["ipw"]),
        doubts.outlier_check(cohort, shifts),
        *([] if settings is None else [doubts.settings_check(settings)]),
    ]
    results = {
        "people": len(people),
        "outcome": people.outcome.name,
        "family": people.outcome.family,
        "max": people.outcome.scale if people.outcome.family == "beta" else None,
        "at_floor": cohort.at_ends[0],
        "at_ceiling": cohort.at_ends[1],
        "causes": cohort.causes,
        "covariates": cohort.design.variables,
        "factors": count,
        "check": None if check is None else p_values(check),
        "residual_sd": effects.residual_sd * people.outcome.link_unit,
        "sparse_r2": float(np.median(effects.sparse.r2)) if effects.sparse else None,
    }
    draft.manifest["versions"]["cmdstan"] = ppca.program.toolchain.version
    return draft.finish(checks, results, timings)
