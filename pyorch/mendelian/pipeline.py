"""The stages of `mr`, from a prepared cohort to a finished run."""

from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pyorch.mendelian import doubts, record
from pyorch.mendelian.analysis import Analysis, analyse
from pyorch.mendelian.axis import Axis, exposure_axis
from pyorch.mendelian.closed_form import ClosedForm
from pyorch.mendelian.cohort import Cohort
from pyorch.mendelian.hypotheses import nonlinearity, strength
from pyorch.mendelian.screening import Screened
from pyorch.mendelian.spec import NEURAL
from pyorch.parallel import Workers
from pyorch.runs.draft import Draft
from pyorch.runs.run import Run
from pyorch.runs.timings import Timings, timed

MOST_OMITTED = 10  # instruments without which the curve is fitted again


@threadpool_limits.wrap(limits=1)
def run_stages(draft: Draft, cohort: Cohort, workers: Workers, timings: Timings) -> Run:
    spec, sample = cohort.spec, cohort.sample
    axis = exposure_axis(sample.x[sample.first], spec.contrasts)
    if spec.method in NEURAL and spec.bootstrap:
        workers.progress.say(
            f"{spec.method} trains networks for each of {spec.bootstrap:,} resamples, which can "
            "take hours. --bootstrap 0 gives the curve alone."
        )

    def fit(kind: str, label: str, screened: Screened, rows: np.ndarray | slice) -> Analysis | str:
        """Every analysis draws the same resamples of people, so that they can be compared."""
        if screened.problem:
            return screened.problem
        with workers.progress.bar(label[:36], spec.bootstrap) as advance:
            return analyse(
                screened.sample,
                spec.method,
                axis.points,
                lambda number: sample.resample(workers.rng("resample", number))[rows],
                spec.bootstrap,
                workers,
                f"{kind} {label}",
                advance,
            )

    with timed(timings, "fit"):
        main = fit(
            "main", "Fitting and resampling", Screened(sample, cohort.instruments, {}), slice(None)
        )
        assert isinstance(main, Analysis)
    with timed(timings, "subgroups"):
        groups = {
            name: fit("subgroup", name, cohort.subgroup(name), group.members)
            for name, group in cohort.subgroups.items()
        }
    with timed(timings, "controls"):
        controls = {
            c.name: fit("control", c.name, cohort.control(c), c.rows) for c in cohort.controls
        }
    with timed(timings, "diagnostics"), workers.progress.bar("Checking the instruments"):
        observed = cohort.observed()
        tables = {
            "estimates": record.estimates_table(main, axis, observed, spec.level),
            "effects": record.effects_table(cohort, main, groups, axis),
            "tests": record.tests_table(main, workers.rng("splits")),
            "anderson_rubin": record.anderson_rubin_table(main.linear, spec.level),
            "instruments": record.instruments_table(cohort, main.linear),
            "exposure": record.exposure_table(sample),
            "left_out": cohort.left_out,
            **record.side_tables("subgroup", groups, axis, spec),
            **record.side_tables("control", controls, axis, spec),
        }
        if groups:
            tables["subgroups"].insert(1, "split", [g.split for g in cohort.subgroups.values()])
        if main.method == spec.method:
            tables["curve"] = record.curve_table(main, axis, observed, spec.level)
            if spec.bootstrap:
                tables["resamples"] = record.resamples_table({"everyone": main} | groups, axis)
        if main.method != "2sls" and len(cohort.instruments) > 1:
            tables["omitted"] = _omitted(main, tables["instruments"], axis, workers)

    draft.write_tables(tables)
    first, second = len(sample.x[sample.first]), len(sample.y[sample.second])
    results = {
        "people": len(sample),
        "with_exposure": first,
        "with_outcome": second,
        "exposure": cohort.exposure,
        "outcome": cohort.outcome,
        "binary": sample.binary,
        "covariates": cohort.covariates,
        "instruments": len(cohort.instruments),
        "method": main.method,
        "no_curve": main.strength.obstacle or None,
        **record.strength_record(main),
        "p_any": main.p_any,
        "p_nonlinear": main.p_nonlinear,
    }
    checks = doubts.checks(cohort, main, [*groups.values(), *controls.values()], tables)
    return draft.finish(checks, results, timings)


def _omitted(main: Analysis, each: pd.DataFrame, axis: Axis, workers: Workers) -> pd.DataFrame:
    """The curve without each of the strongest instruments. A spline stands in for a network."""
    method = "spline" if main.method in NEURAL else main.method
    z = (each["on_exposure"] / each["on_exposure_se"]).abs().dropna()

    def without(place: int) -> pd.DataFrame:
        sample = replace(main.sample, g=np.delete(main.sample.g, place, axis=1))
        fit = ClosedForm(method, sample, axis.grid)
        identified = not strength(sample, fit).obstacle
        columns = {"without": each["instrument"][place], "exposure": axis.grid}
        columns["estimate"] = fit.curve() if identified else np.nan
        columns["p_nonlinear"] = nonlinearity(sample, fit) if identified else np.nan
        return pd.DataFrame(columns)

    return pd.concat(workers.map(without, z.nlargest(MOST_OMITTED).index), ignore_index=True)
