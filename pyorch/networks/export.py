"""Write a network for other programs. The files hold its structure, and nothing of any person."""

from pathlib import Path

import networkx as nx
import pandas as pd

from pyorch.errors import InputError
from pyorch.networks.model import load_network
from pyorch.runs.output import replacing
from pyorch.runs.run import Run


def export_network(run: Run, out: Path, overwrite: bool) -> Path:
    """The name's ending chooses the format."""
    nodes, arcs = run.table("nodes"), run.table("arcs")
    suffix = out.suffix.lower()
    if suffix == ".graphml":
        text = _graphml(nodes, arcs)
    elif suffix in (".dot", ".gv"):
        text = _dot(nodes, arcs)
    elif suffix == ".txt":
        text = load_network(run).model_string()
    else:
        raise InputError(
            f"{out.name}: end the name with .graphml, .dot, or .txt for bnlearn's model string."
        )
    with replacing(out, overwrite) as temporary:
        temporary.write_text(f"{text}\n", encoding="utf-8")
    return out


def _graphml(nodes: pd.DataFrame, arcs: pd.DataFrame) -> str:
    """Few programs read mixed graphs, so an undirected edge is two arcs, marked as such."""
    graph: nx.DiGraph = nx.DiGraph()
    for node in nodes.to_dict("records"):
        graph.add_node(node["node"], **{key: node[key] for key in ("kind", "x", "y")})
    for arc in arcs.to_dict("records"):
        own = {"undirected": not arc["directed"]}
        own |= {key: arc[key] for key in ("strength", "direction") if pd.notna(arc[key])}
        graph.add_edge(arc["from"], arc["to"], **own)
        if not arc["directed"]:
            back = {"direction": 1 - own["direction"]} if "direction" in own else {}
            graph.add_edge(arc["to"], arc["from"], **own | back)
    return "\n".join(nx.generate_graphml(graph))


def _dot(nodes: pd.DataFrame, arcs: pd.DataFrame) -> str:
    def quoted(name: str) -> str:
        return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'

    lines = [
        f"{quoted(node)} [shape={'box' if kind == 'discrete' else 'ellipse'}];"
        for node, kind in zip(nodes["node"], nodes["kind"], strict=True)
    ]
    for arc in arcs.to_dict("records"):
        own = [f"dir={'forward' if arc['directed'] else 'none'}"]
        own += [f"{key}={arc[key]:.4f}" for key in ("strength", "direction") if pd.notna(arc[key])]
        lines.append(f"{quoted(arc['from'])} -> {quoted(arc['to'])} [{', '.join(own)}];")
    return "\n  ".join(["digraph network {", *lines]) + "\n}"
