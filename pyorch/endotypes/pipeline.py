"""The stages of a fit, from a prepared cohort to a finished run folder."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pyorch.endotypes import record
from pyorch.endotypes.cohort import Cohort
from pyorch.endotypes.contract import check_behaviour, check_variables
from pyorch.endotypes.counts import Count, classes_table, settle
from pyorch.endotypes.disclosure import rare_in_class, rare_terms
from pyorch.endotypes.doubts import model_checks
from pyorch.endotypes.membership import relative_entropy
from pyorch.endotypes.mixture import Mixture
from pyorch.endotypes.rival import Rival, fit_rival
from pyorch.endotypes.stability import stability_table
from pyorch.endotypes.unseen import Unseen
from pyorch.endotypes.validation import validation_tables
from pyorch.endotypes.verdict import count_checks, stability_check, verdict
from pyorch.errors import InputError
from pyorch.parallel import Workers
from pyorch.runs.draft import Draft
from pyorch.runs.run import Check, Run
from pyorch.runs.timings import Timings, timed
from pyorch.stan.build import Program, build_all
from pyorch.stan.checks import computation_checks
from pyorch.stan.model import StanError
from pyorch.stan.source import RIVAL, Source, read_source
from pyorch.stan.weighing import Weighing


# Idle BLAS threads would spin on the cores that Stan needs, and make sums depend on their number.
@threadpool_limits.wrap(limits=1)
def run_stages(
    draft: Draft,
    cohort: Cohort,
    unseen: list[Unseen],
    source: Source,
    workers: Workers,
    timings: Timings,
) -> Run:
    settings = draft.manifest["settings"]
    with timed(timings, "compile"):
        check = partial(check_variables, source, cohort)
        program, rival_program = build_all([source, read_source(RIVAL)], workers, check=check)
        _check_model(Mixture(program, cohort, draft.scratch, workers), draft, bool(unseen))
    with timed(timings, "search"):
        counts = search_counts(program, cohort, draft.scratch, workers, settings, timings)
    with timed(timings, "sampling"):
        chosen = settle(counts, settings["quick"])
    with timed(timings, "rival"), workers.progress.bar("The one-population rival"):
        rival = _rival(rival_program, cohort, draft.scratch, workers)

    mixture, best = chosen.mixture, chosen.weighing.regions[0]
    posterior, anchored = mixture.posterior(best)
    with timed(timings, "summaries"), workers.progress.bar("Memberships and checks"):
        tables = record.write_fit(draft, counts, chosen, rival)
        tables["classes"] = classes_table(counts, chosen, rival.elpd if rival else None)
    membership = tables["membership"].iloc[:, 1:].to_numpy()
    checks = [
        *computation_checks(chosen.weighing, settings["starts"] is not None),
        *count_checks(tables["classes"], int(cohort.informed.sum())),
        *model_checks(mixture.cohort, posterior.draws, anchored, tables),
    ]
    if unseen and chosen.classes > 1:
        with timed(timings, "validation"), workers.progress.bar("Columns the model never saw"):
            tables |= validation_tables(mixture, posterior.draws, membership, unseen)
    if settings["stability"] and chosen.classes > 1:
        with timed(timings, "stability"):
            tables["stability"] = stability_table(mixture, best.optima[0].centre)
        checks.append(stability_check(tables["stability"]))
    if (unseen or settings["stability"]) and chosen.classes == 1:
        checks.append(
            Check("Skipped steps", "warn", "Validation and stability need two or more classes.")
        )

    draft.write_tables(tables)
    draft.manifest["versions"]["cmdstan"] = program.toolchain.version
    results = _results(chosen, tables) | {
        "relative_entropy": relative_entropy(membership),
        "rare_in_class": rare_in_class(mixture.cohort, membership),
        "anchored": anchored,
        **vars(posterior.reported.diagnosis),
    }
    return draft.finish(checks, results, timings)


def search_counts(
    program: Program,
    cohort: Cohort,
    scratch: Path,
    workers: Workers,
    settings: dict[str, Any],
    timings: Timings | None = None,
) -> list[Count]:
    counts: list[Count] = []
    for classes in cohort.study.counts:
        if len(cohort.study.counts) > 1:
            workers.progress.say(f"Searching with {classes}:")
        mixture = Mixture(program, replace(cohort, classes=classes), scratch, workers)
        to_beat = max((count.weighing.log_evidence for count in counts), default=-np.inf)
        search = mixture.search(settings["method"], settings["starts"], to_beat)
        weighing = Weighing(mixture.free, mixture.hooks, search, settings["draws"], timings)
        counts.append(Count(mixture, weighing))
    return counts


def _check_model(mixture: Mixture, draft: Draft, validating: bool) -> None:
    if not draft.manifest["model"]["shipped"]:
        check_behaviour(mixture)
    if validating and mixture.gate_only:
        raise InputError(
            f"{mixture.program.source.name} gives a person no class of their own, so there is none "
            "to relate to the columns under [validate]. Remove that table from the study."
        )


def _rival(program: Program, cohort: Cohort, scratch: Path, workers: Workers) -> Rival | None:
    """A rival that cannot be fitted fails a check, and does not cost the user their fit."""
    try:
        return fit_rival(program, cohort, scratch, workers)
    except StanError as error:
        workers.progress.say(f"The rival could not be fitted: {error}")
        return None


def _results(chosen: Count, tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    cohort, weighing = chosen.mixture.cohort, chosen.weighing
    found = verdict(tables["classes"])
    return {
        "people": len(cohort),
        "without_outcomes": int((~cohort.informed).sum()),
        "observations": record.fingerprint(cohort),
        "classes": cohort.classes,
        "verdict": found,
        "gate_only": chosen.mixture.gate_only,
        "shares": tables["shares"]["share"].tolist(),
        "elbo": weighing.regions[0].best.elbo,
        "elbo_se": weighing.regions[0].best.elbo_se,
        "log_evidence": weighing.log_evidence,
        "log_evidence_se": weighing.log_evidence_se,
        "elpd_loo": float(chosen.scores.elpd.sum()),
        "rare_terms": rare_terms(cohort),
        "rare_added": cohort.added.rare,
    }
