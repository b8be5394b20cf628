"""Read one table or two, and those joined to them, as one with a row for each person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyorch.errors import InputError
from pyorch.mendelian.spec import Spec
from pyorch.tables.column import Column, fold
from pyorch.tables.expression import is_missing, is_text
from pyorch.tables.spelling import spell
from pyorch.tables.table import Table, left_join

MOST_INSTRUMENTS = 500
MOST_CELLS = 100_000_000  # people times instruments


@dataclass(frozen=True)
class People:
    table: Table  # the columns that play a part, already parsed
    ids: np.ndarray  # or else row numbers
    sources: np.ndarray  # the file that each came from
    exposure: str
    outcome: str
    instruments: list[str]
    controls: list[str]


def gather(
    first: Table, second: Table | None, joins: Sequence[Table], spec: Spec, others: Sequence[str]
) -> People:
    """`others` are the columns of the covariates and the subgroups."""
    if joins and not spec.id:
        raise InputError("Give --id, the column by which --join finds each person.")
    tables = [first] if second is None else [first, second]
    ids = [table.ids(spec.id) if spec.id else table.rows.astype(str) for table in tables]
    sources = [np.full(len(table), table.source, object) for table in tables]
    tables = [t.with_missing_codes(spec.missing_codes) for t in _joined(tables, joins, spec)]
    first, last = tables[0], tables[-1]
    exposure, outcome = first[spec.exposure], last[spec.outcome]
    if fold(exposure.name) == fold(outcome.name):
        raise InputError(f'"{outcome.name}" cannot be both the exposure and the outcome.')
    for name in others:
        if fold(name) in (fold(exposure.name), fold(outcome.name)):
            raise InputError(
                f'"{name}" cannot be a covariate or define a subgroup: to condition on the '
                "exposure or the outcome undoes the randomization."
            )
    taken = [exposure.name, outcome.name, *([first[spec.id].name] if spec.id else [])]
    controls = last.select(spec.negative_controls, taken) if spec.negative_controls else []
    others = list(dict.fromkeys(first[name].name for name in others))
    instruments = first.select(spec.instruments, [*taken, *others, *controls])
    people = sum(map(len, tables))
    if len(instruments) > MOST_INSTRUMENTS or people * len(instruments) > MOST_CELLS:
        raise InputError(
            f"There are {people:,} people and {len(instruments):,} instruments. The limits are "
            f"{MOST_INSTRUMENTS} instruments, and {MOST_CELLS:,} for people times instruments. "
            "Sum the variants into scores, as `pyorch score` does."
        )

    places = _places(ids, spec.id)
    size = max(int(own.max()) for own in places) + 1
    rows, names, files = (
        _spread(each, places, size) for each in ([t.rows for t in tables], ids, sources)
    )

    def column(name: str, parts: list[np.ndarray], where: list[np.ndarray]) -> Column:
        source = first[name] if name in first else last[name]
        return Column(source.source, name, _spread(parts, where, size), rows, levels=source.levels)

    columns = [
        column(exposure.name, [exposure.without_stray_codes(exposure.numbers())], places[:1]),
        column(outcome.name, [_outcome(outcome)], places[-1:]),
    ]
    for name in instruments:
        parts = [_instrument(table[name]) for table in tables]
        columns.append(column(name, parts, places))
        if second is not None:
            _check_same(last[name], parts[1], columns[-1].stored[places[1]])
    for name in others:
        numeric = all(table[name].is_numeric for table in tables)
        parts = [_covariate(table[name], numeric) for table in tables]
        _check_coded_alike(last[name], parts)
        columns.append(column(name, parts, places))
    for name in controls:
        if fold(name) not in map(fold, others):
            columns.append(
                column(name, [_covariate(last[name], last[name].is_numeric)], places[-1:])
            )
    table = Table(" and ".join(table.source for table in tables), columns)
    return People(table, names, files, exposure.name, outcome.name, instruments, controls)


def _joined(tables: list[Table], joins: Sequence[Table], spec: Spec) -> list[Table]:
    """A further table may serve both samples, or only one."""
    key = spec.id or ""
    for other in joins:
        theirs = set(other.join_key(key).cells)
        shared = [not theirs.isdisjoint(table.ids(key)) for table in tables]
        tables = [
            left_join(table, other, key) if shares or not any(shared) else table
            for table, shares in zip(tables, shared, strict=True)
        ]
    return tables


def _places(ids: list[np.ndarray], id_name: str | None) -> list[np.ndarray]:
    """Where each table's rows go. Without ids, two tables hold different people."""
    if len(ids) == 1:
        return [np.arange(len(ids[0]))]
    known = {person: row for row, person in enumerate(ids[0])} if id_name else {}
    places = np.array([known.get(person, -1) for person in ids[1]])
    places[places < 0] = len(ids[0]) + np.arange((places < 0).sum())
    return [np.arange(len(ids[0])), places]


def _spread(parts: list[np.ndarray], places: list[np.ndarray], size: int) -> np.ndarray:
    """For someone in both tables, the first one's value, unless it is missing."""
    if len(parts) == 1 and len(parts[0]) == size and (np.diff(places[0]) == 1).all():
        return parts[0]
    kind = parts[0].dtype.kind
    whole = np.full(size, {"f": np.nan, "i": 0}.get(kind, ""), kind if kind in "fi" else object)
    for values, where in reversed(list(zip(parts, places, strict=True))):
        values = values.astype(whole.dtype)
        whole[where[~is_missing(values)]] = values[~is_missing(values)]
    return whole


def _outcome(column: Column) -> np.ndarray:
    values = column.responses()
    if set(np.unique(values[column.present])) == {1, 2}:
        raise InputError(
            f'{column.source}, column "{column.name}": its values are 1 and 2. Code a binary '
            "outcome as 1 and 0, so that its direction is known."
        )
    return column.without_stray_codes(values, (0, 1))


def _covariate(column: Column, numeric: bool) -> np.ndarray:
    values = column.numbers() if numeric else column.categories()
    return values if is_text(values) else column.without_stray_codes(values)


def _instrument(column: Column) -> np.ndarray:
    return column.without_stray_codes(column.numbers(), (0, 1, 2))


def _check_coded_alike(column: Column, parts: list[np.ndarray]) -> None:
    codes = [
        sorted({fold(spell(v)) for v in np.unique(own[~is_missing(own)])[:3]}) for own in parts
    ]
    if len(codes[0]) == len(codes[-1]) == 2 and codes[0] != codes[-1]:
        raise InputError(
            f'{column.source}, column "{column.name}": its values are {" and ".join(codes[-1])}, '
            f"but in the exposure's table they are {' and '.join(codes[0])}. Code them alike."
        )


def _check_same(column: Column, own: np.ndarray, first: np.ndarray) -> None:
    if (differs := np.abs(own - first) > 1e-3 * np.nanstd(np.r_[own, 0])).any():
        raise column.error(
            differs,
            "not as in the exposure's table for the same id",
            ". Count the same allele in both. If the tables hold different people, leave out --id "
            "or make their ids differ.",
        )
