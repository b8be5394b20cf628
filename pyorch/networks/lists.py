"""Blacklists, whitelists and tiers, from the user's names to what is allowed and required."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pyorch.errors import InputError, suggestion
from pyorch.networks.cohort import Variables
from pyorch.networks.spec import Spec
from pyorch.tables.column import fold
from pyorch.tables.reader import open_table
from pyorch.tables.table import matching

_ARROW = re.compile(r"\s*(<->|->|→|--|<-)\s*")


def parse_arcs(given: Any, option: str) -> list[tuple[str, str]]:
    """Text such as "a->b, c--d", a table with columns from and to, pairs, or a list of those."""
    if isinstance(given, str) and not given.strip():
        return []
    if isinstance(given, str) and _ARROW.search(given) and not os.path.isfile(given):  # noqa: PTH113
        arcs = []
        for item in filter(str.strip, given.split(",")):
            if len(parts := _ARROW.split(item.strip())) != 3 or not all(parts):
                raise InputError(
                    f'{option} cannot hold "{item}". Write a->b, or a--b for both ways.'
                )
            a, arrow, b = parts
            arcs += [(a, b)] * (arrow != "<-") + [(b, a)] * (arrow not in ("->", "→"))
        return arcs
    if isinstance(given, str | os.PathLike) or hasattr(given, "to_csv"):
        if isinstance(given, str) and not Path(given).is_file():
            raise InputError(f"{option}: \"{given}\" is neither a file nor arcs, such as 'a->b'.")
        table = open_table(given, ["from", "to"])
        return list(zip(table["from"].cells, table["to"].cells, strict=True))
    arcs = []
    for item in given:
        if isinstance(item, list | tuple):
            if len(item) != 2:
                raise InputError(f"{option} cannot hold {item}. Give pairs: from and to.")
            arcs.append((str(item[0]), str(item[1])))
        else:
            arcs += parse_arcs(item, option)
    return arcs


def constraints(variables: Variables, spec: Spec) -> tuple[np.ndarray, np.ndarray]:
    """The arcs that are allowed, and those that are required."""
    names, levels = variables.names, variables.levels
    black, white = (
        _marked(variables, name, getattr(spec, name)) for name in ("blacklist", "whitelist")
    )
    tier = _tiers(variables, spec.tiers)
    either_way = white & white.T
    barred = {
        "it is in the blacklist too": black,
        "it points from a later tier to an earlier one": tier[:, None] > tier,
        "a discrete variable can have no continuous parent. Change the kind of one, with "
        "--discrete or --continuous": np.outer(levels == 0, levels > 0),
    }
    forbidden = np.any(list(barred.values()), axis=0)
    for reason, arcs in barred.items():
        # An edge that may point either way needs only one of them.
        for a, b in np.argwhere(white & arcs & (~either_way | forbidden.T)):
            raise InputError(f"The whitelist cannot hold {names[a]} -> {names[b]}: {reason}.")
    required = white & ~forbidden
    arcs = required & ~required.T
    if arcs.any():
        import networkx as nx

        for cycle in nx.simple_cycles(nx.DiGraph(arcs)):
            path = " -> ".join(names[node] for node in [*cycle, cycle[0]])
            raise InputError(f"The whitelist forces a cycle: {path}. Remove one of these arcs.")
    return ~forbidden & ~arcs.T & ~np.eye(len(names), dtype=bool), required


def _marked(variables: Variables, option: str, arcs: Sequence[tuple[str, str]]) -> np.ndarray:
    marked = np.zeros((len(variables.names),) * 2, bool)
    places = {
        name: _places(variables, name, option)
        for name in dict.fromkeys(n for arc in arcs for n in arc)
    }
    for a, b in arcs:
        if option == "whitelist" and places[a] == places[b] and len(places[a]) == 1:
            raise InputError(f"The whitelist forces a cycle: {a} -> {b}. Remove this arc.")
        marked[np.ix_(places[a], places[b])] = True
    np.fill_diagonal(marked, False)
    return marked


def _tiers(variables: Variables, tiers: Sequence[Sequence[str]]) -> np.ndarray:
    """Each variable's tier, or NaN. A name outranks a pattern, and a pattern outranks a lone *."""
    found = np.full(len(variables.names), np.nan)
    for rank in range(3):
        own: dict[int, int] = {}
        for number, tier in enumerate(tiers):
            for name in tier:
                if (name == "*") + ("*" in name) != rank:
                    continue
                for place in _places(variables, name, "tiers"):
                    if np.isnan(found[place]) and own.setdefault(place, number) != number:
                        raise InputError(f'"{variables.names[place]}" is in two tiers. Keep one.')
        found[list(own)] = list(own.values())
    return found


def _places(variables: Variables, name: str, option: str) -> list[int]:
    if found := matching(name, variables.names):
        return [variables.names.index(each) for each in found]
    flaws = {fold(column): flaw for column, flaw in variables.left_out.items()}
    if fold(name) in flaws:
        raise InputError(f'In the {option}, "{name}" is not a variable: it is {flaws[fold(name)]}.')
    raise InputError(
        f'In the {option}, "{name}" is not a variable. {suggestion(name, variables.names)}'
    )
