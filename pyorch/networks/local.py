"""A node's distribution given its parents: a table of chances, or regressions."""

from dataclasses import dataclass

import numpy as np

FEWEST_ALIKE = 10  # people who share one value, for that to be more than chance
_LEAST_CHANCE = 1e-4  # in a density, so that no imputed value is ruled out for good


@dataclass(frozen=True)
class Local:
    """The arrays have a row for each configuration of the discrete parents that could be fitted.

    One more row, fitted to everyone, serves for any other. `values` has a row for each variable.
    """

    node: int
    discrete: np.ndarray  # parents
    continuous: np.ndarray
    configurations: np.ndarray
    people: np.ndarray
    estimates: np.ndarray  # each level's chance, or an intercept and slopes
    errors: np.ndarray
    sd: np.ndarray  # empty for a discrete node

    def log_density(self, values: np.ndarray) -> np.ndarray:
        rows = self._rows(values)
        if not len(self.sd):
            chances = self.estimates[rows, values[self.node].astype(int)]
            return np.log(np.maximum(chances, _LEAST_CHANCE))
        z = (values[self.node] - self._means(values, rows)) / self.sd[rows]
        return -0.5 * (z**2 + np.log(2 * np.pi)) - np.log(self.sd[rows])

    def draw(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rows = self._rows(values)
        if not len(self.sd):
            return choose(self.estimates[rows], rng)
        return rng.normal(self._means(values, rows), self.sd[rows])

    def _means(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        own = self.estimates[rows]
        return own[:, 0] + (own[:, 1:] * values[self.continuous].T).sum(axis=1)

    def _rows(self, values: np.ndarray) -> np.ndarray:
        known = len(self.configurations)
        if not known:
            return np.zeros(values.shape[1], int)
        group = _groups(np.hstack([self.configurations.T, values[self.discrete]]))
        rows = np.full(group.max() + 1, known)
        rows[group[:known]] = np.arange(known)
        return rows[group[known:]]


def choose(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A level for each row of chances, which need not add up to 1."""
    below = chances.cumsum(axis=1)
    return (rng.random((len(below), 1)) * below[:, -1:] >= below[:, :-1]).sum(axis=1)


def fit_locals(values: np.ndarray, levels: np.ndarray, dag: np.ndarray) -> list[Local]:
    return [_fit(values, levels, node, np.flatnonzero(own)) for node, own in enumerate(dag.T)]


def _fit(values: np.ndarray, levels: np.ndarray, node: int, parents: np.ndarray) -> Local:
    discrete, continuous = parents[levels[parents] > 0], parents[levels[parents] == 0]
    y, members = values[node], []
    if len(discrete):
        group = _groups(values[discrete])
        members = np.split(np.argsort(group, kind="stable"), np.bincount(group).cumsum()[:-1])
    members.append(np.arange(len(y)))
    if levels[node]:
        counts = np.array([np.bincount(y[own].astype(int), None, levels[node]) for own in members])
        estimates = counts / counts.sum(axis=1, keepdims=True)
        errors = np.sqrt(estimates * (1 - estimates) / counts.sum(axis=1, keepdims=True))
        sd = np.empty(0)
    else:
        x = values[continuous].T
        fits = [(own, _regression(x[own], y[own])) for own in members]
        fits = [
            fit
            for fit in fits[:-1]
            if fit[1][2] > 1e-9 * y.std() or (fit[1][2] >= 0 and len(fit[0]) >= FEWEST_ALIKE)
        ] + fits[-1:]
        members = [own for own, _ in fits]
        estimates, errors, sd = (np.array([fit[part] for _, fit in fits]) for part in range(3))
        sd = np.maximum(np.nan_to_num(sd), 1e-9 * (y.std() or 1))
    first = [own[0] for own in members[:-1]]
    configurations = values[discrete][:, first].T.astype(int)
    people = np.array([len(own) for own in members])
    return Local(node, discrete, continuous, configurations, people, estimates, errors, sd)


def _regression(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Coefficients, their errors, and the residual SD, which is NaN with too few people."""
    centre, df = x.mean(axis=0), len(y) - x.shape[1] - 1
    scale = np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    solver = np.linalg.pinv((x - centre) / scale) / scale[:, None]
    solver = np.vstack([1 / len(y) - centre @ solver, solver])
    coefficients = solver @ y
    residuals = y - coefficients[0] - x @ coefficients[1:]
    sd = np.sqrt(residuals @ residuals / df) if df > 0 else np.nan
    return coefficients, sd * np.linalg.norm(solver, axis=1), sd


def _groups(codes: np.ndarray) -> np.ndarray:
    """A number for each column's combination of codes, in their sorted order."""
    group = np.zeros(codes.shape[1], np.int64)
    for row in codes.astype(np.int64):
        wider = group * (row.max() + 1) + row
        group = (np.bincount(wider) > 0).cumsum()[wider] - 1
    return group
