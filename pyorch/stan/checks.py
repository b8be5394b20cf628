"""The checks on a computation: its search, its evidence and its draws."""

from pyorch.errors import counted, listed
from pyorch.runs.run import Check
from pyorch.stan.diagnostics import APART, LEAST_ESS, MOST_R_HAT
from pyorch.stan.sampling import Posterior
from pyorch.stan.search import REPEATS, arrivals
from pyorch.stan.weighing import LEAST_WEIGHT, Weighing


def computation_checks(weighing: Weighing, starts_were_fixed: bool) -> list[Check]:
    best = weighing.regions[0]
    assert best.posterior is not None
    return [
        _search(weighing, starts_were_fixed),
        _other_modes(weighing),
        _evidence(weighing),
        *sampling_checks(best.posterior),
    ]


def _search(weighing: Weighing, starts_were_fixed: bool) -> Check:
    starts, reached = weighing.search.starts, arrivals(weighing.regions[0].optima)
    failed = sum(bool(start.error) for start in starts)
    returned = len(weighing.regions[0].starts) - reached
    message = f"{reached} of {counted(len(starts) - returned, 'start')} reached the best mode"
    message += f", and {failed} failed." if failed else "."
    if returned:
        message += f" Another {returned} began as a rearrangement of it, and came back."
    if reached >= REPEATS:
        return Check("Search", "pass", message)
    advice = f" It was not reached {REPEATS} times, so a better one may exist. Use more --starts."
    cut_short = starts_were_fixed or weighing.search.repeated
    return Check("Search", "warn" if cut_short else "fail", message + advice)


def _other_modes(weighing: Weighing) -> Check:
    name, (best, *others) = "Other modes", weighing.regions
    if not others:
        optima = len(best.optima)
        overlap = f"The chains move between {optima} optima, so they count as one mode."
        return Check(name, "pass", overlap if optima > 1 else "The starts found no other mode.")
    heavy = {n: region for n, region in enumerate(others, 2) if region.weight > LEAST_WEIGHT}
    if not heavy:
        gap = best.evidence.log - max(region.evidence.log for region in others)
        message = f"None holds over 1% of the mass. The next is {gap:,.1f} log units behind."
        return Check(name, "pass", message)
    weights = listed([f"mode {n} holds {region.weight:.0%}" for n, region in heavy.items()])
    message = f"The best mode holds {best.weight:.0%} of the mass, and {weights}. "
    if unsampled := [n for n, region in heavy.items() if not region.in_full]:
        return Check(name, "fail", f"{message}Too many have weight to sample {listed(unsampled)}.")
    for number, region in heavy.items():
        assert region.posterior is not None
        if any(check.status == "fail" for check in sampling_checks(region.posterior)):
            return Check(name, "fail", f"{message}The chains in mode {number} failed their checks.")
    return Check(name, "warn", f"{message}Each is reported on its own.")


def _evidence(weighing: Weighing) -> Check:
    message = (
        f"The log evidence is {weighing.log_evidence:z,.2f} (standard error "
        f"{weighing.log_evidence_se:.2f}), by {weighing.regions[0].evidence.method} sampling."
    ).replace("-", "−")
    if weighing.reliable:
        return Check("Evidence", "pass", message)
    return Check("Evidence", "warn", f"{message} It is not reliable: do not quote it.")


def sampling_checks(posterior: Posterior) -> list[Check]:
    found = posterior.reported.diagnosis
    if posterior.resampled:  # it would not have been kept with too few
        message = f"{len(posterior.draws):,} weighted draws are worth {int(found.least_ess):,}."
        return [Check("Importance sampling", "pass", f"{message} HMC was not needed.")]
    apart = " The chains have settled in different places." if found.r_hat > APART else ""
    return [
        Check(name, "pass" if passed else "fail", message)
        for name, passed, message in (
            (
                "R-hat",
                found.r_hat <= MOST_R_HAT,
                f"The largest is {found.r_hat:.4f}; the limit is {MOST_R_HAT}.{apart}",
            ),
            (
                "Effective sample size",
                found.least_ess >= LEAST_ESS,
                f"The least is {int(found.ess_bulk):,} in the bulk and {int(found.ess_tail):,} in "
                f"the tails; {LEAST_ESS} are needed.",
            ),
            (
                "Divergences",
                found.divergences == 0,
                f"{found.divergences or 'None'} in {len(posterior.draws):,} draws.",
            ),
        )
    ]
