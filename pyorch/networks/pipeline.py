"""The stages of `network`, from prepared variables to a finished run."""

from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pyorch.errors import InputError
from pyorch.networks import doubts, record
from pyorch.networks.cohort import Variables
from pyorch.networks.graphs import extension
from pyorch.networks.imputing import first_guess, imputed
from pyorch.networks.independence import Skeleton, skeleton
from pyorch.networks.knowledge import Knowledge
from pyorch.networks.layout import layout
from pyorch.networks.learning import BRIEF, Learned, bootstrap, learn
from pyorch.networks.likelihood import IMPOSSIBLE, node_scores, prepared
from pyorch.networks.local import fit_locals
from pyorch.networks.model import Network
from pyorch.networks.spec import Method, Spec
from pyorch.parallel import Workers
from pyorch.runs.draft import Draft, write_json
from pyorch.runs.run import Run
from pyorch.runs.timings import Timings, timed

_IMPUTING_ROUNDS = 20
# The last two methods share one skeleton.
_TASKS: list[tuple[Method, ...]] = [("order",), ("hc",), ("hybrid", "pc")]


@threadpool_limits.wrap(limits=1)
def run_stages(
    draft: Draft,
    variables: Variables,
    knowledge: Knowledge,
    spec: Spec,
    workers: Workers,
    timings: Timings,
) -> Run:
    names, levels, bar = variables.names, variables.levels, workers.progress.bar
    values, missing = variables.values, np.isnan(variables.values)
    with timed(timings, "fit"), bar("Searching (compiling on first use)"):
        if missing.any():
            rng = workers.rng("impute")
            start = first_guess(values, rng)
            values = imputed(start, missing, levels, knowledge, _IMPUTING_ROUNDS, rng)
        data = prepared(values, levels, missing)
        for node in np.flatnonzero(node_scores(data, knowledge.least_dag()) <= IMPOSSIBLE):
            raise InputError(
                f'The whitelist gives "{names[node]}" parents that cannot be fitted: they have too '
                "many combinations of levels, or determine it exactly. Remove one of those arcs."
            )

        def by(method: Method, found: Skeleton | None = None) -> Learned:
            # The others are only for comparison, so their search is as short as a resample's.
            own, effort = spec, 1
            if method != spec.method:
                own, effort = replace(spec, method=method, tabu=0, restarts=None), BRIEF
            # Each has its own memory of scores, since they run at once.
            fresh = data._replace(remembered=np.zeros_like(data.remembered))
            rng = workers.rng("fit")
            return learn(fresh, knowledge, own, rng, workers.check_running, effort, found)

        def together(methods: tuple[Method, ...]) -> dict[str, Learned]:
            tested = "pc" in methods
            found = skeleton(data, knowledge, spec.alpha, workers.check_running) if tested else None
            return {method: by(method, found) for method in methods}

        fits = {m: fit for own in workers.map(together, _TASKS) for m, fit in own.items()}

    def fitted(graph: np.ndarray, dag: np.ndarray) -> Network:
        """The usual errors would be too small where cells were imputed, so those have none."""
        gappy = missing.any(axis=1)
        gappy |= (dag & gappy[:, None]).any(axis=0)
        each = [
            replace(local, errors=np.nan * local.errors) if gappy[local.node] else local
            for local in fit_locals(values, levels, dag)
        ]
        return Network(names, variables.labels, graph, each)

    fit, votes = fits[spec.method], None
    whole = stable = fitted(fit.graph, dag := fit.member)
    if spec.bootstrap:
        with timed(timings, "bootstrap"), bar("Resampling", spec.bootstrap) as advance:
            votes = bootstrap(values, missing, levels, knowledge, spec, workers, advance)
        graph = votes.averaged(spec.threshold, fit.graph)
        stable = fitted(graph, extension(graph))

    with timed(timings, "write"):
        partial, duplicates = record.partial_tables(variables, values)
        scores = node_scores(data, dag)
        places = layout(record.closeness(stable, votes, partial))
        tables = {
            "arcs": record.stable_arcs(stable, votes, knowledge),
            "nodes": record.nodes_table(variables, stable, votes, places),
            **record.method_tables(names, fits, spec.method, data),
            "partial": partial,
            "duplicates": duplicates,
            "parameters": pd.concat(map(stable.distribution, names), ignore_index=True),
            "left_out": pd.DataFrame(variables.left_out.items(), columns=["column", "reason"]),
            **({"strengths": record.strengths_table(names, votes)} if votes else {}),
        }
        draft.write_tables(tables)
        draft.write_table("node_scores", record.scores_table(whole, scores), digits=15)
        write_json(
            draft.path / "network.json", {"stable": stable.describe(), "fit": whole.describe()}
        )
    results = {
        "people": values.shape[1],
        "rows": variables.rows,
        "imputed_cells": int(missing.sum()),
        "kind": "discrete"
        if levels.all()
        else "conditional linear Gaussian"
        if levels.any()
        else "Gaussian",
        "variables": len(names),
        "edges": len(tables["arcs"]),
        "directed": int(tables["arcs"]["directed"].sum()),
        "bic": float(scores.sum()) if scores.min() > IMPOSSIBLE else None,
    }
    return draft.finish(doubts.checks(variables, spec, fit, stable, tables), results, timings)
