import io
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from muster.shared.errors import UserError
from muster.shared.table import frames, read_table, table_from_frame

STAFF = [
    ["id", "team", "hired", "pay", "left"],
    ["007", "a", date(2020, 1, 31), 1.234, True],
    [8, "b", datetime(2021, 2, 15, 9, 30), "#N/A", False],
    [9, "a", "2019-07-04", "2.5", False],
]


def workbook(change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(book)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def rows_of(table):
    return [list(row) for row in zip(*(column.text() for column in table.columns), strict=True)]


def test_a_sheet_with_a_margin_a_title_and_totals(read):
    rows = [
        [],
        [None, "Staff"],
        [],
        *([None, *row] for row in STAFF),
        [None, "Total", None, None, 3.7],
    ]
    assert rows_of(read(workbook(staff=rows))) == [
        ["007", "a", "2020-01-31", "1.234", "Yes"],
        ["8", "b", "2021-02-15", "", "No"],
        ["9", "a", "2019-07-04", "2.5", "No"],
    ]


def test_the_sheet_with_the_named_columns_is_read(read):
    dictionary = [["column", "meaning"], *([name, "text"] for name in STAFF[0])]
    saved = workbook(blank=[], dictionary=dictionary, staff=STAFF)
    assert len(read(saved, named=["team", "left=yes"])) == 3
    assert len(read(saved, named=["team"])) == 3
    assert len(read(saved, sheet="Dictionary")) == 5
    with pytest.raises(UserError, match="no sheet 'stuff'; did you mean 'staff'"):
        read(saved, sheet="stuff")
    with pytest.raises(UserError, match="it is empty"):
        read(saved, sheet="blank")


def test_rows_split_over_sheets_are_asked_about(read):
    with pytest.raises(UserError, match=r"(?s)'active' and 'leavers' have the same.*--sheet"):
        read(workbook(active=STAFF, leavers=STAFF[:2]), named=["team"])


def test_a_merged_cell_holds_for_each_of_its_rows(read):
    rows = [["team", "pay"], ["a", 1], [None, 2], ["b", 3]]
    table = read(workbook(lambda book: book["s"].merge_cells("A2:A3"), s=rows))
    assert table["team"].text().tolist() == ["a", "a", "b"]


def test_dates_that_a_spreadsheet_swapped_are_put_right(read):
    truth = [date(2020, month, day) for month in (3, 7, 11) for day in (1, 2, 5, 20, 28)]
    cells = [f"{d:%d/%m/%Y}" if d.day > 12 else date(d.year, d.day, d.month) for d in truth]
    table = read(workbook(s=[["hired", "n"], *([cell, 1] for cell in cells)]))
    assert table["hired"].dates().tolist() == truth
    assert "swapped back" in table.describe()["notes"][-1]


def test_a_far_cell_is_refused_before_the_sheet_is_loaded_and_a_far_format_is_not(read):
    def write(book):
        book["s"].cell(20_000, 16_000, "x")

    def embolden(book):
        book["s"].cell(20_000, 16_000).font = openpyxl.styles.Font(bold=True)

    with pytest.raises(UserError, match="stray cells"):
        read(workbook(write, s=STAFF))
    assert len(read(workbook(embolden, s=STAFF))) == 3


@pytest.mark.parametrize(
    ("member", "size", "message"),
    [("xl/workbook.xml", 70 << 20, "500 times"), ("xl/a", 9, "damaged"), ("a.csv", 9, "is empty")],
)
def test_other_archives_are_refused(read, member, size, message):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, b" " * size)
    with pytest.raises(UserError, match=message):
        read(saved.getvalue())


FRAME = pd.DataFrame(
    {
        "id": [2**53, 2**53 + 1, 5],
        "team": pd.Categorical(["b ", "B ", None]),
        "count": pd.array([1, None, 3], "Int64"),
        "score": [0.1, np.nan, 1.234],
        "pay": [Decimal("1.234"), Decimal("2.000"), None],
        "left": [True, False, True],
        "hired": pd.to_datetime(["2020-01-31 23:30", None, "1969-12-31 12:00"]).tz_localize(
            "-08:00"
        ),
        "quarter": pd.period_range("2020Q4", periods=3, freq="Q"),
        "tenure": pd.to_timedelta([36, 0, None], "h"),
        "nothing": [None] * 3,
    },
    index=[7, 3, 4],
)


@pytest.mark.parametrize("through_parquet", [True, False])
def test_typed_columns(read, through_parquet):
    table = read(FRAME.to_parquet()) if through_parquet else table_from_frame(FRAME)
    assert table.names == list(FRAME)
    assert rows_of(table) == [
        [str(2**53), "B", "1", "0.1", "1.234", "Yes", "2020-01-31", "2020-Q4", "1.5", ""],
        [str(2**53 + 1), "B", "", "", "2", "No", "", "2021-Q1", "0", ""],
        ["5", "", "3", "1.234", "", "Yes", "1969-12-31", "2021-Q2", "", ""],
    ]


def test_a_frame_keeps_every_row_and_takes_mixed_objects():
    table = table_from_frame(pd.DataFrame({0: [1, "2.5", None], 1: ["a", "Total", None]}))
    np.testing.assert_array_equal(table["0"].numbers(), [1, 2.5, np.nan])


def test_broken_parquet(read):
    with pytest.raises(UserError, match="damaged Parquet"):
        read(FRAME.to_parquet()[:-20])
    with pytest.raises(UserError, match="no rows"):
        read(FRAME[:0].to_parquet())


@pytest.mark.parametrize("cells", [1, 4, 10**6])
def test_parquet_reads_alike_however_many_columns_it_takes_at_once(tmp_path, monkeypatch, cells):
    monkeypatch.setattr(frames, "_CELLS_AT_ONCE", cells)
    columns = {"pay": [1, 2], "a": [{"b": 5}, {"b": 6}], "a.b": [7, 8], "team": ["x", "y"]}
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    table = read_table(tmp_path / "data.parquet")
    assert table.names == list(columns)
    assert table["a.b"].numbers().tolist() == [7, 8]
    assert table["team"].text().tolist() == ["x", "y"]
