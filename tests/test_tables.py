"""Tables as people really save them."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyorch import InputError
from pyorch.tables.reader import from_frame, read_table
from pyorch.tables.table import left_join
from pyorch.tables.writer import read_csv, text_columns, write_csv

CLEAN = "id,age,sex,level\n007,41.5,F,<3\n008,,M,12.25\n009,1250,F,>90\n"


def table(content, name="t.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(Path(name), **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
        CLEAN.replace("1250", '"1,250"'),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Clinic export, March\n\n" + CLEAN,
        "Clinic export,,,\n,,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("id,age,sex", "ID, Age ,SEX"),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace(",,", ",.,"),
        CLEAN.replace("1250,F", "1.25e3,f"),
        CLEAN.replace("<3", "≤ 3").replace(">90", ">=90"),
    ],
)
def test_ordinary_variants_read_like_the_clean_file(content):
    found = table(content)
    assert found.ids("id").tolist() == ["007", "008", "009"]
    np.testing.assert_array_equal(found["age"].values(), [41.5, np.nan, 1250])
    assert found["sex"].values().tolist() == ["F", "M", "F"]
    assert np.array(found["level"].measurements()).tolist() == [[3, 12.25, 90], [1, 0, -1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n\n3,4\n5,six\n", r'column "b": 1 value is text .*\(row 5\).*"six"'),
        ("a,b\n1,2\n3,4\n5,inf\n", "text in a column of numbers"),
        ('a,b\n1,"1,234"\n2,"2,500"\n', r"ambiguous \(rows 2, 3\)"),
        ("a;b\n1;1.234\n2;2.500\n", "decimals or thousands"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "differs in row 3"),
        ("a,b,c\n1,2,x\n3,4,5,\n6,7,\n", "differs in row 3"),
        ("a,c,b\n1,2,3\n4,5,6\n7,8", "differs in row 4"),
        ('a,b,c\n1,2,"x\n3,4,y\n5,6,z\n', "row 2: a quote opens"),
        ("a,b,b\n1,2,3\n", '2 columns are named "b"'),
        ("a,b\nx,3\ny,4\nTotal:,7\n", "a summary, not a person .row 4"),
        ("a,b\n1,<3\n2,4\n", "only an outcome of a study can be"),
        ("a,b\n", "no rows of data"),
        ("", "no rows of data"),
        (b"PK\x03\x04" + bytes(range(256)) * 8, "not a text file"),
    ],
)
def test_what_cannot_be_read_safely_is_named(content, message):
    with pytest.raises(InputError, match=rf"^t\.csv.*{message}"):
        table(content)["b"].values()


def test_the_study_settles_an_ambiguous_decimal_mark():
    content = 'a,b\n1,"1,234"\n'
    assert table(content, decimal=",")["b"].numbers() == [1.234]
    assert table(content, decimal=".")["b"].numbers() == [1234]


def test_yes_and_no_are_one_and_zero():
    np.testing.assert_array_equal(table("a,b\n1,Yes\n2,no\n3,\n")["b"].values(), [1, 0, np.nan])


def test_missing_codes_apply_to_all_columns_or_to_named_ones():
    found = table("a,b\n999,999.0\n1,Unknown\n2,3\n")
    assert found.with_missing_codes([999, "unknown"])["b"].present.tolist() == [False, False, True]
    by_name = found.with_missing_codes({"B": [999]})
    assert by_name["a"].present.all() and not by_name["b"].present[0]


def test_a_join_keeps_the_first_tables_people_and_order():
    first, second = table("id,a\n03,1\n01,2\n02,3\n"), table("ID,a\n01,10\n09,90\n03,30\n", "u.csv")
    joined = left_join(first, second, "id", "s_")
    np.testing.assert_array_equal(joined["s_a"].numbers(), [30, 10, np.nan])
    with pytest.raises(InputError, match="give one table a prefix"):
        left_join(first, second, "id")["a"]
    with pytest.raises(InputError, match="but for letter case or zeros"):
        left_join(first, table("id,b\n1,10\n02,20\n", "u.csv"), "id")
    with pytest.raises(InputError, match="no id is also in"):
        left_join(first, table("id,b\n7,10\n", "u.csv"), "id")


@given(
    st.lists(st.floats(-1e12, 1e12) | st.none(), min_size=1, max_size=20),
    st.sampled_from([(",", "."), ("\t", "."), (";", ","), ("\t", ","), (",", ",")]),
)
def test_numbers_survive_any_separator_and_decimal_mark(tmp_path_factory, numbers, marks):
    text = io.StringIO()
    cells = ["" if n is None else repr(n).replace(".", marks[1]) for n in [0.5, *numbers]]
    csv.writer(text, delimiter=marks[0]).writerows([("id", "x"), *enumerate(cells)])
    path = tmp_path_factory.mktemp("t") / "t.csv"
    path.write_text(text.getvalue())
    expected = np.array([0.5, *numbers], dtype=float)
    np.testing.assert_array_equal(read_table(path)["x"].numbers(), expected)
    np.testing.assert_array_equal(
        from_frame(pd.DataFrame({"x": expected}))["x"].numbers(), expected
    )


@given(st.lists(st.text("=+-@'\"\t,\n aé01", min_size=1) | st.just("NA"), min_size=1, max_size=8))
def test_written_text_is_inert_in_a_spreadsheet_and_reads_back(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("t") / "t.csv"
    frame = pd.DataFrame({"=id": texts, "x": -1.5})
    write_csv(frame, path)
    with path.open(newline="") as file:
        assert not any(row[0].startswith(("=", "+", "-", "@", "\t")) for row in csv.reader(file))
    assert read_csv(path, text_columns(frame)).to_dict("list") == frame.to_dict("list")


def test_numbers_are_not_taken_for_categories_when_most_cells_are_one_word():
    with pytest.raises(InputError, match="text in a column of numbers"):
        table("a,b\n" + "1,unknown\n" * 9 + "1,10\n1,11\n1,12\n")["b"].values()


def test_a_quoted_missing_code_matches_the_number():
    assert not table("a,b\n1,999.0\n").with_missing_codes(["999"])["b"].present[0]


def test_a_declared_category_is_never_missing():
    frame = pd.DataFrame({"region": pd.Categorical(["NA", "EU", None])})
    assert from_frame(frame)["region"].values().tolist() == ["NA", "EU", ""]
