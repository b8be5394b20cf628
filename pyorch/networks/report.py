"""The report of `pyorch network`."""

from functools import partial
from pathlib import Path

import pandas as pd

from pyorch.errors import counted, listed
from pyorch.networks import figures as draw
from pyorch.networks.labels import labels
from pyorch.options import FigureFormat
from pyorch.reporting.numbers import fixed
from pyorch.reporting.page import Grid, Plot, Section, failure_notice, warning_notice, write_page
from pyorch.reporting.privacy import about, is_small, shown_counts
from pyorch.runs.run import Run

_MOST_BARS, _MOST_COMPARED = 40, 60
_METHODS = {
    "order": "Search over orders of the variables",
    "hc": "Hill climbing",
    "hybrid": "Hill climbing within PC's edges",
    "pc": "PC-stable",
}
_ASSUMPTIONS = [
    (
        "No hidden common cause",
        "Anything unmeasured that affects two variables draws a false edge.",
    ),
    ("No feedback", "Symptoms that keep each other going, over time, do not form such a graph."),
    (
        "No selection",
        "Choosing people by a diagnosis or a total score links its causes, often negatively.",
    ),
    ("Faithfulness", "Effects that cancel, or are too small for this sample, leave no edge."),
    (
        "The local distributions",
        "Continuous variables depend linearly on their parents, with normal errors, "
        "and are measured without error.",
    ),
    ("One population", "Rows are independent, and the same network holds for everyone."),
]


def write_report(run: Run, figures: FigureFormat = "svg") -> Path:
    nodes, arcs = run.table("nodes"), run.table("arcs")
    nodes["label"] = labels(list(nodes["node"]))
    sections = [
        _network(run, nodes, arcs),
        _partial(run, nodes, arcs),
        _methods(run, nodes),
        _strengths(run, nodes),
        _duplicates(run),
        _variables(run, nodes),
        Section(
            "What a causal reading needs",
            "An edge says that two variables depend on each other directly, given the rest. An "
            "arrow is a cause only if all of these hold, and the data cannot confirm them.",
            [Grid(["Assumption", "Why it matters"], _ASSUMPTIONS, 2)],
        ),
    ]
    top = [*failure_notice(run), *_finding(run, nodes, arcs), *warning_notice(run)]
    return write_page(run, "Bayesian network", top, sections, figures)


def _finding(run: Run, nodes: pd.DataFrame, arcs: pd.DataFrame) -> list[str]:
    results, spec = run.results, run.manifest["spec"]
    edges = counted(results["edges"], "edge")
    first = f"One fit joins the {results['variables']} variables by {edges}."
    if spec["bootstrap"]:
        first = (
            f"Among {results['variables']} variables, {edges} {'is' if len(arcs) == 1 else 'are'} "
            f"stable: found in over {100 * spec['threshold']:g}% of {spec['bootstrap']:,} "
            "resamples."
        )
    found = [first]
    if len(arcs):
        assumed, undirected = int(arcs["assumed"].sum()), results["edges"] - results["directed"]
        found.append(
            f"The data favour a direction for {results['directed'] - assumed:,} and cannot decide "
            f"{undirected:,}."
            + f" Your lists or the variables' kinds fix the other {assumed:,}."
            * bool(assumed)
        )
        if sure := int((arcs["directed"] & ~arcs["assumed"] & (arcs["direction"] < 0.7)).sum()):
            found[-1] += f" Of the favoured directions, {sure:,} had under 70% of the votes."
        if len(sources := nodes[nodes["out_strength"] > 1].nlargest(3, "out_strength")):
            found[-1] += f" The most arrows leave {listed(sources['node'].tolist())}."
    return [
        *found,
        f"This is a {results['kind']} network, learned by --method {spec['method']}. Its arrows "
        "are causes only under the assumptions at the end of this report.",
    ]


def _network(run: Run, nodes: pd.DataFrame, arcs: pd.DataFrame) -> Section:
    weaker, spec = arcs[:0], run.manifest["spec"]
    if "strengths" in run.tables:
        pairs = run.table("strengths")
        between = pairs["strength"].between(0.5, spec["threshold"], "right")
        weaker = pairs[between & (pairs["from"] < pairs["to"])]
    rows = [
        [
            f"{arc['from']} {'→' if arc['directed'] else '—'} {arc['to']}",
            fixed(arc["strength"], 3),
            "assumed" if arc["assumed"] else fixed(arc["direction"], 2),
        ]
        for arc in arcs.to_dict("records")
    ]
    caption = "A line with no arrowhead is an edge whose direction the data cannot decide."
    caption += " Discrete variables are shaded." * bool((nodes["kind"] == "discrete").any())
    return Section(
        "The stable network" if spec["bootstrap"] else "The network",
        "Strength is the share of resamples that join two variables. Direction is the share of "
        "those that point this way, with an undirected edge counted as half. An edge gets an "
        "arrow if that is over 0.55, unless the fit to everyone or more resamples leave it open.",
        [
            Plot("network", caption, "arcs.csv", partial(draw.stable, nodes, arcs, weaker)),
            Grid(["Edge", "Strength", "Direction"], rows, folded="Every edge" * (len(rows) > 15)),
        ],
    )


def _partial(run: Run, nodes: pd.DataFrame, arcs: pd.DataFrame) -> Section:
    table, lacking = run.table("partial"), nodes["node"][nodes["levels"] > 2].tolist()
    parts: list[str | Plot] = []
    if len(nodes) - len(lacking) > 1:
        caption = "The graphical lasso, chosen by EBIC. Its widths show the partial correlations."
        figure = partial(draw.beside_partial, nodes, arcs, table)
        parts.append(Plot("partial", caption, "arcs.csv, partial.csv", figure))
    if lacking:
        parts.append(
            f"With three or more categories, these have no correlations: {listed(lacking, 8)}."
        )
    return Section(
        "Beside the partial correlations",
        "A partial correlation holds every other variable fixed. So it also links two causes of "
        "one effect, often negatively, where a Bayesian network leaves them apart.",
        parts,
    )


def _methods(run: Run, nodes: pd.DataFrame) -> Section:
    table, chosen = run.table("methods"), run.manifest["spec"]["method"]
    rows = [
        [
            row.method,
            _METHODS[row.method],
            f"{row.edges:,}",
            f"{row.directed:,}",
            fixed(row.bic),
            f"{row.distance:,}",
        ]
        for row in table.itertuples()
    ]
    parts: list[Grid | Plot] = [
        Grid(["Method", "", "Edges", "Directed", "BIC", f"Distance from {chosen}"], rows, 2)
    ]
    if len(nodes) <= _MOST_COMPARED:
        figure = partial(draw.methods, nodes, run.table("fits"), table["method"].tolist())
        parts.append(Plot("methods", "Each method's one fit to everyone.", "fits.csv", figure))
    return Section(
        "The methods side by side",
        "A higher BIC is better. The distance counts the pairs that are joined differently. Trust "
        "most the edges on which the methods agree.",
        parts,
    )


def _strengths(run: Run, nodes: pd.DataFrame) -> Section:
    total = nodes[["in_strength", "out_strength", "undirected_strength"]].sum(axis=1)
    shown = nodes.loc[total.nlargest(_MOST_BARS).index]
    shown = shown.sort_values(["out_strength", "in_strength"], ascending=[False, True])
    unit = "Summed strength of the stable edges" if run.manifest["spec"]["bootstrap"] else "Edges"
    caption = "Arrows into each variable, and out of it."
    caption += f" The {_MOST_BARS} best connected are shown." * (len(nodes) > _MOST_BARS)
    blankets = nodes[["node", "markov_blanket"]].to_numpy().tolist()
    return Section(
        "In- and out-strength",
        "A well-connected variable may be a cause or an effect, which these tell apart as far as "
        "the directions can be trusted. Given its Markov blanket, the rest say nothing more of it.",
        [
            Plot("strengths", caption, "nodes.csv", partial(draw.strengths, shown, unit)),
            Grid(["Variable", "Markov blanket"], blankets, 2, "Each variable's Markov blanket"),
        ],
    )


def _duplicates(run: Run) -> Section:
    rows = [
        [
            row["from"],
            row["to"],
            *(fixed(row[key], 2) for key in ("correlation", "partial_correlation", "overlap")),
        ]
        for row in run.table("duplicates").to_dict("records")
    ]
    header = ["Item", "And", "Correlation", "Partial", "Overlap"]
    return Section(
        "Near-duplicate items",
        "Two items that are strongly correlated, and tied to the same others, may measure one "
        "latent variable. An arrow between them is then no cause. Consider merging them.",
        [
            Grid(header, rows, 2)
            if rows
            else "No pair has an overlap of 0.25 and a correlation of 0.5."
        ],
    )


def _variables(run: Run, nodes: pd.DataFrame) -> Section:
    results = run.results
    used, lost = shown_counts([results["people"], results["rows"] - results["people"]])
    how = "were imputed" if results["imputed_cells"] else "cost their rows"
    parts: list[str | Grid] = [
        f"People used: {used}. Left out: {lost}."
        + f" Empty cells {how}." * bool(nodes["missing"].any())
    ]
    for (kind, why), own in nodes.groupby(["kind", "why"]):
        parts.append(f"{kind.capitalize()} ({why}): {', '.join(own['node'])}.")
    if len(left_out := run.table("left_out")):
        parts.append(Grid(["Column left out", "Because it is"], left_out.to_numpy().tolist(), 2))
    # Rounded, or a count could be set against the rows that were lost.
    empty = [
        [row.node, shown_counts([row.missing])[0] if is_small(row.missing) else about(row.missing)]
        for row in nodes[nodes["missing"] > 0].itertuples()
    ]
    if empty:
        parts.append(Grid(["Variable", "Empty cells"], empty, folded="Empty cells by variable"))
    cut = nodes[
        nodes["label"].str.replace(r"\s", "", regex=True)
        != nodes["node"].str.replace(r"\s", "", regex=True)
    ]
    if len(cut):
        parts.append(
            Grid(["In the figures", "Variable"], cut[["label", "node"]].to_numpy().tolist(), 2)
        )
    parts.append(
        "The fitted distributions are in parameters.csv, since they can describe a few people."
    )
    return Section(
        "The variables",
        "Each column's kind was inferred. To change one, use --discrete or --continuous: codes "
        "such as a site's number are categories, and not a scale.",
        parts,
    )
