"""Leave out the instruments that add nothing, and say if a sample cannot be analysed."""

from dataclasses import dataclass, replace

import numpy as np

from pyorch.errors import listed
from pyorch.mendelian.algebra import redundant
from pyorch.mendelian.sample import Sample

FEWEST_PEOPLE, FEWEST_EVENTS, FEWEST_CARRIERS = 50, 10, 5
_REDUNDANT = 1e-6  # of a column's variance; this also catches a total that was saved rounded


@dataclass(frozen=True)
class Screened:
    sample: Sample
    instruments: list[str]
    dropped: dict[str, str]
    problem: str = ""  # why there can be no estimate


def screen(sample: Sample, names: list[str]) -> Screened:
    """Of instruments that are collinear, the earlier ones stay."""
    parts = [sample.first] if sample.is_one else [sample.first, sample.second]
    if problem := _too_few(sample, FEWEST_PEOPLE):
        return Screened(sample, names, {}, problem)
    covariates = sample.f.shape[1] - 1
    labels = ["the covariates"] * covariates + names
    columns = np.hstack([sample.f[:, 1:], sample.g])
    reasons = [
        _lacks_variation(columns[:, at], parts, 1 if at < covariates else FEWEST_CARRIERS)
        for at in range(len(labels))
    ]
    for part in parts:
        kept = [at for at, reason in enumerate(reasons) if not reason]
        for at, others in redundant(columns[part, kept], _REDUNDANT).items():
            named = dict.fromkeys(labels[kept[other]] for other in others)
            reasons[kept[at]] = f"collinear with {listed(list(named), 4)}"
    used = np.array([not reason for reason in reasons], bool)
    f, g = sample.f[:, np.r_[True, used[:covariates]]], sample.g[:, used[covariates:]]
    # Centred, so that sums of squares lose no digits to a large mean.
    sample = replace(sample, f=f, g=np.ascontiguousarray(g - g.mean(axis=0)))
    dropped = {name: why for name, why in zip(names, reasons[covariates:], strict=True) if why}
    kept_names = [name for name in names if name not in dropped]
    return Screened(sample, kept_names, dropped, _problem(sample))


def _lacks_variation(values: np.ndarray, parts: list[slice], fewest: int) -> str:
    if np.isnan(values).all():
        return "empty"
    # A value that nearly everyone has is the commonest among the first few too.
    differing = min(
        int((values[part] != np.median(values[part][: 2 * fewest + 1])).sum()) for part in parts
    )
    if differing >= fewest:
        return ""
    where = " in one sample" * (len(parts) > 1)
    return (f"constant but for fewer than {fewest} people" if differing else "constant") + where


def _too_few(sample: Sample, needed: int) -> str:
    for part, what in ((sample.first, "exposure"), (sample.second, "outcome")):
        if len(sample.x[part]) < needed:
            return f"fewer than {needed:,} people have the {what} and complete data"
    return ""


def _problem(sample: Sample) -> str:
    x, y = sample.x[sample.first], sample.y[sample.second]
    if not sample.g.shape[1]:
        return "no instrument can be used"
    if problem := _too_few(sample, 5 * (sample.g.shape[1] + sample.f.shape[1])):
        return f"{problem}, which is five for each instrument and covariate column"
    if sample.binary and min(y.sum(), len(y) - y.sum()) < FEWEST_EVENTS:
        return f"fewer than {FEWEST_EVENTS} people have one of the outcome's two values"
    for values, part, what in ((x, sample.first, "exposure"), (y, sample.second, "outcome")):
        if _lacks_variation(values, [slice(None)], FEWEST_CARRIERS):
            return f"the {what} is the same for all, or all but a few"
        if redundant(np.column_stack([sample.f[part, 1:], sample.g[part], values]), _REDUNDANT):
            return f"the {what} is an exact sum of the instruments and covariates"
    both = ~np.isnan(sample.x + sample.y)
    if both.sum() >= FEWEST_PEOPLE:
        columns = np.column_stack([sample.f[both, 1:], sample.x[both], sample.y[both]])
        if sample.f.shape[1] in redundant(columns, _REDUNDANT):
            return "the outcome is an exact sum of the exposure and covariates"
    return ""
