"""Every format of table gives what its clean CSV file does."""

import gzip
import sys
import zipfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from cohorts import two_classes
from hypothesis import given, settings
from hypothesis import strategies as st

from pyorch import InputError
from pyorch.tables import reader
from pyorch.tables.reader import from_frame, read_table

FRAME = pd.DataFrame(
    {
        "person": ["000123", "000124", "A7", "0"],
        "sex": ["M", "F", "", "F"],
        "smokes": ["yes", "no", "no", "yes"],
        "bmi": [21.125, np.nan, 1.234, 1e-7],
        "age": [30.0, 41.0, 52.0, 63.0],
    }
)


def workbook(frame, path, **other_sheets):
    book = openpyxl.Workbook()
    for row in [
        ["Our cohort"],
        [],
        list(frame),
        *frame.astype(object).where(frame.notna(), None).to_numpy().tolist(),
    ]:
        book.active.append(row)
    for name, rows in other_sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def zipped(frame, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("table.csv", frame.to_csv(index=False))


WRITERS = {
    "t.xlsx": workbook,
    "t.parquet": lambda f, path: pl.DataFrame(f.to_dict("list"), nan_to_null=True).write_parquet(
        path
    ),
    "t.dta": pyreadstat.write_dta,
    "T.SAV": pyreadstat.write_sav,
    "t.xpt": pyreadstat.write_xport,
    "t.tsv.gz": lambda f, path: f.to_csv(path, sep="\t", index=False),
    "t.csv.xz": lambda f, path: f.to_csv(path, index=False),
    "t.zip": zipped,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_keeps_ids_categories_and_missing_cells(name):
    WRITERS[name](FRAME, name)
    table = read_table(Path(name))
    assert table.ids("PERSON").tolist() == FRAME["person"].tolist()
    assert table["sex"].values().tolist() == FRAME["sex"].tolist()
    assert table["smokes"].values().tolist() == [1, 0, 0, 1]
    for column in ("bmi", "age"):
        assert table[column].values() == pytest.approx(FRAME[column].to_numpy(), nan_ok=True)


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=15)
@given(
    st.lists(
        st.none() | st.integers(-(10**9), 10**9).map(lambda n: n / 1000), min_size=1, max_size=8
    )
)
def test_any_numbers_come_back(name, values):
    frame = pd.DataFrame(
        {"row": [f"r{n}" for n in range(len(values))], "x": np.array(values, float)}
    )
    WRITERS[name](frame, name)
    found = read_table(Path(name), ["x"])["x"].numbers()
    assert found == pytest.approx(frame["x"].to_numpy(), nan_ok=True, rel=1e-12)


def test_a_workbooks_numbers_are_never_ambiguous():
    workbook(pd.DataFrame({"note": ["1,5", "2,5"], "x": [1.234, 5.678]}), "t.xlsx")
    assert read_table(Path("t.xlsx"))["x"].numbers().tolist() == [1.234, 5.678]


@pytest.mark.parametrize("name", ["t.dta", "t.parquet"])
def test_a_single_precision_number_equals_the_typed_one(name):
    values = np.array([6.1, 0.1], np.float32)
    pd.DataFrame({"x": values}).to_stata("t.dta", write_index=False)
    others = {"stay": [timedelta(days=2)] * 2, "hash": [b"\xff", b"\xfe"], "list": [[1], [2]]}
    pl.DataFrame({"x": values, **others}).write_parquet("t.parquet")
    assert read_table(Path(name))["x"].numbers().tolist() == [6.1, 0.1]


def test_labels_decide_what_codes_mean():
    labels = {
        "case": {0: "Yes", 1: "No"},
        "site": {1: "York", 2: "Bath", 3: "Hull"},
        "pain": {0: "none", 3: "worst"},
        "age": {999: "Refused"},
    }
    frame = pd.DataFrame(
        {"case": [0, 1, 1, 0], "site": [3, 1, 2, 1], "pain": [0, 1, 2, 3], "age": [40, 50, 60, 999]}
    )
    pyreadstat.write_sav(frame, "t.sav", variable_value_labels=labels)
    table = read_table(Path("t.sav"))
    assert table["case"].responses().tolist() == [1, 0, 0, 1]
    assert table["site"].values().tolist() == ["Hull", "York", "Bath", "York"]
    assert table["site"].levels == ["York", "Bath", "Hull"]
    assert table["site"].numbers().tolist() == [3, 1, 2, 1]
    assert table["pain"].values().tolist() == [0, 1, 2, 3]
    with pytest.raises(InputError, match='such as "Refused"'):
        table["age"].values()
    assert table.with_missing_codes(["refused"])["age"].present.sum() == 3


def test_a_workbooks_error_cells_are_as_in_its_csv_file():
    workbook(pd.DataFrame({"x": [1, 2, "#N/A", 4], "y": [1, 2, 3, "#VALUE!"]}), "t.xlsx")
    table = read_table(Path("t.xlsx"), ["x"])
    assert table["x"].present.tolist() == [True, True, False, True]
    with pytest.raises(InputError, match="#VALUE!"):
        table["y"].numbers()


@pytest.mark.parametrize(
    "word", ["años", "Ålder", "højde", "età", "duração", "°C", "Genève", "µg/L"]
)
def test_one_accent_in_a_windows_file_survives(word):
    table = two_classes().rename(columns={"bmi": word})
    table.to_csv("t.csv", sep=";", decimal=",", encoding="cp1252", index=False)
    assert word in read_table(Path("t.csv"))


@pytest.mark.parametrize("label", ["Total (n=400)", "Gesamt", ""])
@pytest.mark.parametrize("kinds", [["sum"], ["mean"], ["mean", "std"]])
def test_closing_rows_of_sums_or_means_are_refused(label, kinds):
    table = two_classes()
    closing = table.select_dtypes("number").agg(kinds).round(2).assign(person=label)
    pd.concat([table, closing]).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="a summary, not a person"):
        read_table(Path("t.csv"))


@pytest.mark.parametrize("label", ["Total", None])
def test_a_data_frames_totals_are_refused_and_its_imputed_or_average_people_are_not(label):
    table = two_classes()
    numbers = table.select_dtypes("number")
    with pytest.raises(InputError, match="a summary, not a person"):
        from_frame(pd.concat([table, numbers.agg(["sum"]).assign(person=label)]))
    assert len(from_frame(pd.concat([table, numbers.agg(["mean"]).assign(person="P9")]))) == 401
    assert len(from_frame(pd.DataFrame({"id": ["old", "average"], "age": [70, 50]}))) == 2


@given(st.integers(0, 10**6), st.sampled_from([0.01, 0.1, 0.5]), st.integers(14, 200))
def test_no_persons_counts_are_taken_for_totals(seed, share, people):
    counts = np.random.default_rng(seed).binomial(2, share, (people, 4))
    pd.DataFrame(counts).add_prefix("v").to_csv("t.csv")
    assert len(read_table(Path("t.csv"))) == people


def test_values_that_spss_declares_missing_are_missing():
    pyreadstat.write_sav(pd.DataFrame({"x": [1.0, 77, 3]}), "t.sav", missing_ranges={"x": [77]})
    assert read_table(Path("t.sav"))["x"].present.tolist() == [True, False, True]


def test_a_long_id_in_parquet_keeps_its_digits():
    pl.DataFrame({"id": [2**60 + 1, None], "x": [1, 2]}).write_parquet("t.parquet")
    assert read_table(Path("t.parquet"))["id"].cells.tolist() == [str(2**60 + 1), ""]


def test_the_sheet_is_the_one_with_the_names_or_else_ambiguous():
    workbook(FRAME, "t.xlsx", notes=[["Variable", "Meaning"], ["bmi", "kg/m2"]], empty=[])
    assert read_table(Path("t.xlsx"), ["bmi", "age"]).rows.tolist() == [4, 5, 6, 7]
    with pytest.raises(InputError, match="any of the sheets Sheet, notes"):
        read_table(Path("t.xlsx"))


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_was_cut_short_or_is_absent_is_refused(name):
    with pytest.raises(InputError, match="No such file"):
        read_table(Path(name))
    WRITERS[name](pd.concat([FRAME] * 50, ignore_index=True), name)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: len(whole) * 2 // 3 + 1])
    with pytest.raises(InputError, match="damaged"):
        read_table(Path(name))


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r'pip install ".\[formats\]"'):
        read_table(Path("t.dta"))


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("ROWS", 3, "3 rows"),
        ("COLUMNS", 4, "4 columns"),
        ("CELLS", 19, "19 cells"),
        ("BYTES", 99, "GB"),
    ],
)
def test_a_table_past_a_limit_is_refused(monkeypatch, limit, value, message):
    Path("t.gz").write_bytes(gzip.compress(FRAME.to_csv(index=False).encode()))
    monkeypatch.setattr(reader, f"MOST_{limit}", value)
    with pytest.raises(InputError, match=f"over the limit of .*{message}"):
        read_table(Path("t.gz"))
