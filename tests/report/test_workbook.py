"""results.xlsx, as two independent readers see it."""

import datetime
import io
import time

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from python_calamine import CalamineWorkbook

from muster.workers.kind import Results
from muster.workers.report import Report, workbook, xlsx

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")

SUMMARY = {"spec": {"data": "/hr/staff.csv", "join": ["/hr/exits.csv"]}}
TEXTS = [
    "=1+1",
    "+cmd|' /C calc'!A0",
    "@SUM(A1)",
    "00123",
    "1e5",
    "2024-03-01",
    "TRUE",
    "#N/A",
    " <b>R&D</b> ",
    "a\tb\r\nc\x01",
    "_x0041_",
    "人事部 😀",
]


def workbook_of(results, summary, rows_a_stretch=100):
    plan = workbook.plan_workbook(results, summary)
    stretches = {
        name: [
            workbook.write_stretch(sheet, results.tables[name], start, start + rows_a_stretch)
            for start in range(0, len(sheet.order), rows_a_stretch)
        ]
        for name, sheet in plan.sheets.items()
    }
    return b"".join(workbook.join_workbook(plan, stretches))


def written(rows_a_stretch=100, **tables):
    report = Report("=Title", ["Expect 12 to leave."], ["Few left."], statistics=["AUROC is .7."])
    return workbook_of(Results(tables, report), SUMMARY, rows_a_stretch)


def rows_of(content, sheet):
    return CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_name(sheet).to_python()


def opened(content):
    return openpyxl.load_workbook(io.BytesIO(content))


def test_the_answer_comes_first():
    book = opened(written(forecast=pd.DataFrame({"id": ["a"]}), empty=pd.DataFrame({"n": []})))
    assert book.sheetnames == ["Answer", "forecast", "empty"]
    lines = [cell.value for cell in book["Answer"]["A"] if cell.value]
    assert lines[:4] == [
        "=Title",
        "Data: staff.csv, joined to exits.csv",
        "The answer",
        "Expect 12 to leave.",
    ]
    assert {"Few left.", "AUROC is .7.", "forecast: 1 row, as in forecast.csv"} < set(lines)
    assert book["Answer"]["A1"].data_type == "s"
    assert [book[name].freeze_panes for name in ("forecast", "empty")] == ["B2", "A2"]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_stays_text(dtype):
    content = written(people=pd.DataFrame({"=name": pd.Series([*TEXTS, None, "z"], dtype=dtype)}))
    assert [row[0] for row in rows_of(content, "people")] == ["=name", *TEXTS, "", "z"]
    cells = opened(content)["people"]["A"][: len(TEXTS) + 1]
    assert {(cell.data_type, cell.number_format) for cell in cells} == {("s", "@")}


def test_columns_of_no_text_and_a_file_name_that_is_not_unicode():
    frame = pd.DataFrame({"n": [1, 2], "none": None, "empty": "", "marks": ["<&>", "&lt;"]})
    results = Results({"table": frame}, Report("Title", [], []))
    content = workbook_of(results, {"spec": {"data": "/hr/caf\udce9.csv"}})
    assert rows_of(content, "table")[1:] == [[1, "", "", "<&>"], [2, "", "", "&lt;"]]
    assert ["Data: caf\ufffd.csv"] in rows_of(content, "Answer")


def test_texts_that_arrow_holds_give_the_same_workbook():
    days = ["2024-03-01"] * len(TEXTS)
    frame = pd.DataFrame({"name": [*TEXTS, None, ""], "as_of": [*days, None, None]})
    assert written(table=frame.astype(pd.ArrowDtype(pa.string()))) == written(table=frame)


@pytest.mark.parametrize("rows_a_stretch", [1, 3])
def test_cells_are_typed_and_formatted(rows_a_stretch):
    frame = pd.DataFrame(
        {
            "n": pd.array([3, None, -5], "Int64"),
            "risk": np.array([0.1, np.nan, 0.25], np.float32),
            "payout": [1234.5, np.inf, 1 / 3],
            "last_rate": [0.5, 1.5, 2.5],  # a count of leavers
            "p_value": [1e-300, 0.5, 1],
            "passes": [True, None, False],
            "as_of": ["2024-02-29", None, "1999-12-31"],
            "period": ["2024-03-01", "2024-Q1", "2024"],
            "hired": pd.to_datetime(["2020-01-02 03:04:05", None, "2021-01-01 00:00:00"]),
            "badge": [10**17 + 1, 2, 3],
            "mixed": [True, 1, "1.0"],
        }
    )
    sheet = opened(written(rows_a_stretch, table=frame))["table"]
    found = {head.value: cells for head, *cells in sheet.columns}
    assert {name: [cell.value for cell in cells] for name, cells in found.items()} == {
        "n": [3, None, -5],
        "risk": [0.1, None, 0.25],
        "payout": [1234.5, "inf", 1 / 3],
        "last_rate": [0.5, 1.5, 2.5],
        "p_value": [1e-300, 0.5, 1],
        "passes": [True, None, False],
        "as_of": [datetime.datetime(2024, 2, 29), None, datetime.datetime(1999, 12, 31)],
        "period": ["2024-03-01", "2024-Q1", "2024"],
        "hired": [datetime.datetime(2020, 1, 2, 3, 4, 5), None, datetime.datetime(2021, 1, 1)],
        "badge": ["100000000000000001", "2", "3"],
        "mixed": ["True", "1", "1.0"],
    }
    formats = [
        found[name][0].number_format for name in ("n", "risk", "payout", "last_rate", "as_of")
    ]
    assert formats == ["0", "0.0%", "#,##0.00", "0.000", "yyyy-mm-dd"]
    assert sheet["A1"].font.bold and sheet.auto_filter.ref == "A1:K4"


@pytest.mark.parametrize(
    ("bands", "order"), [(["low", "high", "medium"], "bca"), (["unproven"] * 3, "abc")]
)
def test_a_forecast_is_laid_out_for_a_manager(bands, order):
    people = {"id": list("abc"), "row": range(3), "rmst": 1.5, "stay_1": 0.9, "stay_plan": "x"}
    risks = {"risk": [0.1, 0.5, 0.2], "risk_rank": [3, 1, 2], "risk_band": bands}
    content = written(2, forecast=pd.DataFrame(people | risks))
    header, *rows = rows_of(content, "forecast")
    assert header == ["id", "row", "stay_plan", *risks, "rmst", "stay_1"]
    assert [row[0] for row in rows] == list(order)
    assert {row[0]: row[3] for row in rows} == {"a": 0.1, "b": 0.5, "c": 0.2}
    assert {"row", *risks} < {row[0].partition(":")[0] for row in rows_of(content, "Answer")}


def test_batches_join_up_and_lose_no_digit(monkeypatch):
    monkeypatch.setattr(xlsx, "_BATCH_CELLS", 200)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(251, 30)) * 10.0 ** rng.integers(-20, 12, 30))
    frame = frame.mask(rng.random(frame.shape) < 0.02).add_prefix("x")
    frame["id"] = [f"E{n}" for n in range(len(frame))]
    found = pd.read_excel(io.BytesIO(written(table=frame)), "table", engine="calamine")
    pd.testing.assert_frame_equal(found.astype(frame.dtypes), frame, check_exact=True)


def test_what_no_sheet_can_hold_is_said(monkeypatch):
    monkeypatch.setattr(workbook, "MOST_COLUMNS", 2)
    content = written(
        long=pd.DataFrame({"n": np.zeros(1_048_576)}),
        wide=pd.DataFrame([[1, 2, 3]]),
        essay=pd.DataFrame({"text": ["😀" * 20_000]}),
    )
    assert opened(content).sheetnames == ["Answer", "essay"]
    answer = " ".join(row[0] for row in rows_of(content, "Answer"))
    assert "1,048,576 rows are too many" in answer and "long.csv has them all" in answer
    assert "3 columns are too many" in answer
    text = rows_of(content, "essay")[1][0]
    assert text.endswith("too long for a cell]") and len(text.encode("utf-16-le")) <= 2 * 32_767


def test_sheets_have_names_that_excel_takes():
    names = ["history", "answer", "a/b", "x" * 40, "x" * 41]
    book = opened(written(**{name: pd.DataFrame({"n": [1]}) for name in names}))
    assert book.sheetnames[1:] == [
        "history table",
        "answer table",
        "a_b",
        "x" * 31,
        "x" * 27 + " (1)",
    ]


def test_the_bytes_owe_nothing_to_the_clock(monkeypatch):
    frame = pd.DataFrame({"text": TEXTS})
    first = written(table=frame)
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert written(table=frame) == first
