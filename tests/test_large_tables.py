"""A large file takes a faster way through the reader, to the same table or the same error."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pyorch import InputError
from pyorch.tables import reader
from pyorch.tables.table import left_join

NUMBERS = ["1", "007", "1.50", "0.125", "1.234", "-3e2", "+.5", "999", "", "NA", '"2.5"']
ODD = ["x", " 4 ", " ", "1,5", "1_0", "inf", "nan", "<3", "é", '"a,b"', '"a""b"', '"', '""', "x^"]


def column_of(cells):
    return st.lists(st.sampled_from(cells), min_size=4, max_size=4)


def attempt(function):
    try:
        return repr(np.array(function()).tolist())
    except InputError as error:
        return str(error)


def reading(large):
    """All that an analysis can learn from t.csv."""
    with patch.object(reader, "_is_large", return_value=large):
        try:
            table = reader.read_table(Path("t.csv"), ["a"]).with_missing_codes(["999"])
        except InputError as error:
            return str(error)
    return [
        (c.name, c.rows.tolist(), c.cells[c.present].tolist(), c.is_numeric) for c in table.columns
    ] + [attempt(way) for c in table.columns for way in (c.measurements, c.categories, c.responses)]


@settings(max_examples=200)
@given(
    columns=st.lists(column_of(NUMBERS) | column_of(NUMBERS + ODD), min_size=2, max_size=2),
    separator=st.sampled_from(",;\t"),
    title=st.sampled_from(["", "Export\n\n", '"Two\nlines"\n']),
    ending=st.sampled_from(["\n", "\n", "\r\n", "\r"]),
    extra=st.sampled_from(["", "", "", "\n", "7\n", ",\n", "1,2,3\n", "7\n1,2,3\n"]),
)
@example([["x^", "1", "2", "3"], ["1", "2", "3", "4"]], ",", "", "\n", "")
@example([["1", "2", "3", "4"], ["1", "2", "3", "4"]], ",", "", "\n", "7\n1,2,3\n")
def test_both_ways_agree(columns, separator, title, ending, extra):
    lines = [separator.join(row) + "\n" for row in [("a", "b"), *zip(*columns, strict=True)]]
    lines.insert(3, extra.replace(",", separator))
    Path("t.csv").write_bytes((title + "".join(lines)).replace("\n", ending).encode())
    assert reading(large=True) == reading(large=False)


def test_a_large_file_keeps_every_digit_its_ids_and_its_row_numbers():
    values = np.random.default_rng(1).uniform(0, 2, (5000, 50))
    lines = [",".join(f'"{name}"' for name in ["id", "sex", *range(50)])]
    lines += [f'{n:05},"F",' + ",".join(map(repr, row)) for n, row in enumerate(values.tolist())]
    Path("t.csv").write_text("Export\n" + "\n".join(lines) + "\n", newline="\r\n")
    with patch.object(reader, "_body", side_effect=AssertionError("the slow way")):
        table = reader.read_table(Path("t.csv"))
    assert (np.transpose([table[str(n)].numbers() for n in range(50)]) == values).all()
    assert table.ids("id")[[0, -1]].tolist() == ["00000", "04999"]
    assert set(table["sex"].values()) == {"F"}
    Path("few.csv").write_text("id\n00002\nother\n")
    joined = left_join(reader.read_table(Path("few.csv")), table, "id")
    assert joined["0"].cells.tolist() == [repr(values[2, 0].item()), ""]

    lines[100] = lines[100].rpartition(",")[0]
    Path("t.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="differs in row 101"):
        reader.read_table(Path("t.csv"))
