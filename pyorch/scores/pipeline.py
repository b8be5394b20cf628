"""The stages of a score: select, match, solve, sum and record."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
from threadpoolctl import threadpool_limits

from pyorch.errors import InputError
from pyorch.parallel import Workers
from pyorch.runs.draft import Draft
from pyorch.runs.run import Run
from pyorch.runs.timings import Timings, timed
from pyorch.scores import doubts
from pyorch.scores.inputs import Inputs
from pyorch.scores.matching import Matcher
from pyorch.scores.record import result_tables
from pyorch.scores.spec import Spec
from pyorch.scores.statistics import read_statistics
from pyorch.scores.strand import PANEL
from pyorch.scores.sums import weighted_sums
from pyorch.scores.variants import Ledger
from pyorch.scores.weights import keep_whole_regions, solve_regions


@threadpool_limits.wrap(limits=1)
def run_stages(draft: Draft, inputs: Inputs, spec: Spec, workers: Workers, timings: Timings) -> Run:
    @contextmanager
    def stage(name: str, label: str) -> Iterator[None]:
        with timed(timings, name), workers.progress.bar(label):
            yield

    panel, cohort = inputs.panel, inputs.cohort
    with stage("select", "Reading the statistics"):
        statistics = read_statistics(inputs.stream, inputs.layout, inputs.mapping, spec.p_variant)
        ledger = Ledger(statistics.selected)
        _drop_unusable(ledger, statistics.source, spec)
    with stage("match", "Matching alleles"):
        reference, final = statistics.source, panel is None
        joint = not final or ledger.kept["share"].is_not_null().any()
        if panel:
            Matcher(panel, reference, spec, final, joint, draft.scratch).match(ledger)
            _set_panel_aside(ledger)
            reference = PANEL
        Matcher(cohort, reference, spec, final, joint, draft.scratch).match(ledger)
        ledger.end_step("in the cohort")
    if panel:
        with stage("solve", "Solving each region's LD"):
            solve_regions(ledger, panel, spec)
    else:
        keep_whole_regions(ledger)
    with stage("sum", "Scoring the cohort"):
        sums = weighted_sums(cohort, ledger.kept)
    with stage("write", "Writing the tables"):
        tables = result_tables(statistics, ledger, sums, cohort.people)
        draft.write_frames(tables)
        checks = doubts.checks(statistics, ledger, tables, panel, cohort, spec)
    results = {
        "people": len(cohort.people),
        "panel_people": panel and len(panel.people),
        "format": statistics.layout.name,
        "effect_allele": statistics.layout.heading("effect_allele"),
        "rows": statistics.rows,
        "selected": ledger.selected.height,
        "variants": ledger.kept.height,
        "regions": len(sums.regions) if joint else 0,
        "frequency_pairs": doubts.frequency_pairs(tables["frequencies"], panel, cohort),
        "ids_unique": not ledger.kept["shared_id"].any(),
    }
    return draft.finish(checks, results, timings)


def _drop_unusable(ledger: Ledger, source: str, spec: Spec) -> None:
    ledger.kept = ledger.kept.with_columns(lookup="source_id", given_frequency="frequency")
    effect = pl.col("beta")
    if "z" in ledger.kept.columns:
        effect = effect.fill_null(pl.col("z") / pl.col("n").sqrt())
    ledger.drop(pl.col("effect_allele").is_null(), "no effect allele")
    ledger.drop(
        pl.col("effect_allele") == pl.col("other_allele"), "its alleles contradict each other"
    )
    ledger.drop(~effect.is_finite().fill_null(False), "no finite effect")
    ledger.drop(pl.col("site").is_null() & pl.col("lookup").is_null(), "no position and no name")
    if spec.match == "position":
        ledger.drop(pl.col("chromosome") == 0, "not on chromosomes 1 to 22 or X")
    ledger.end_step("readable")
    if ledger.kept.is_empty():
        raise InputError(f"{source} has no variant that can be used: {ledger.summary()}.")


def _set_panel_aside(ledger: Ledger) -> None:
    """The panel's frequencies are those that the cohort's are compared with."""
    ledger.drop(~pl.col("varies"), "does not vary in the panel")
    ledger.end_step("in the panel")
    if ledger.kept.is_empty():
        raise InputError(f"No variant is left after matching to the panel: {ledger.summary()}.")
    own = ("file", "index", "allele", "sign", "flipped")
    ledger.kept = (
        ledger.kept.drop("frequency", "calls", "varies", "ambiguous", "multiallelic", "shared_id")
        .rename({name: f"panel_{name}" for name in own})
        .rename({"own_frequency": "frequency"})
    )
