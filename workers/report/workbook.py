"""results.xlsx: the answer on the first sheet, and then a sheet for each table.

A workbook is first planned from the whole tables. Any stretch of a sheet's rows can then be written
by itself, and the stretches are joined.
"""

import itertools
import re
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Literal
from unicodedata import east_asian_width

import numpy as np
import pandas as pd
import pyarrow as pa

from ...shared.specs.base import Spec
from ...shared.specs.mentions import with_labels
from ...shared.table.serials import pc
from ...shared.table.writing import arrow_numbers, arrow_texts
from ..kind import Results
from .sources import data_name
from .wording import counted
from .xlsx import (
    MOST_COLUMNS,
    MOST_ROWS,
    CellStyle,
    SheetColumn,
    Worksheet,
    write_line,
    write_rows,
    write_xlsx,
)
from .zipping import ZipPiece

WORKBOOK_FILE = "results.xlsx"

_ANSWER = "Answer"
_RESERVED = {_ANSWER.lower(), "history"}  # Excel keeps History for itself.
_TITLE = CellStyle(size=16, is_bold=True, wraps=True)
_HEADING = CellStyle(is_bold=True, is_shaded=True)
_RIGHT_HEADING = replace(_HEADING, is_right=True)
_PROSE = CellStyle("General", wraps=True)


class _Format(StrEnum):
    GENERAL = "General"
    TEXT = "@"
    DAY = "yyyy-mm-dd"
    MOMENT = "yyyy-mm-dd hh:mm:ss"
    WHOLE = "0"
    THOUSANDS = "#,##0"
    AMOUNT = "#,##0.00"
    DECIMAL = "0.000"
    SCIENTIFIC = "0.00E+00"
    PERCENT = "0.0%"
    P_VALUE = "[<0.001]0.0E+00;0.000"


# Every workbook has them all, so that a style's number is known wherever rows are written.
_STYLES = [*map(CellStyle, _Format), _TITLE, _HEADING, _RIGHT_HEADING, _PROSE]

# Columns that Muster itself names. Any other's format follows from its values alone.
_DATES = {"as_of", "date", "origin", "period"}
_SHARES = re.compile(
    r"(.*_)?share|(.*(annual|base|hit|selection)_)?rate"
    r"|(stay|leave)_.+|risk(_before|_change)?|staying|chance|attainment"
)
_MEANINGS = {
    "row": "the place among the rows of your data, counted from 0 below the header. With the "
    "header in row 1 and no blank or total rows, 7 here is a spreadsheet's row 9",
    "risk": "the chance to leave within a year, or by the forecast's nearest period to that",
    "risk_band": "high for the fifth of people who are likeliest to leave, low for the half who "
    "are least likely, and medium between. It compares people, so a high risk may still be small. "
    "It is unproven for all where the model is too weak to rank people",
    "rmst": "how many of the forecast's periods the person is expected to stay",
    "stay_1": "the chance to be there still after one period; stay_2 is after two, and so on",
    "risk_rank": "1 for the person who is likeliest to leave",
    "horizon": "how many periods ahead",
    "low": "with high, the range in which the figure probably lies (a 90% interval)",
    "impact_ratio": "a group's chance of being taken, over that of the group taken most",
}
_CURVE = re.compile(r"rmst|stay_[0-9]+")
_P_VALUES = re.compile(r"p_.+|.+_p")
_SURROGATES = re.compile("[\ud800-\udfff]")  # as in a file's name that is not valid Unicode
_FIRST_DAY = pd.Timestamp("1900-03-01")  # Spreadsheets take 1900 for a leap year.
_DAY_ZERO = pd.Timestamp("1899-12-30")
_EXACT_BELOW = 10**15  # A spreadsheet keeps 15 digits.
_MOST_NAME, _MOST_HEIGHT = 31, 409
_LEADING = 1.36
_NARROWEST, _WIDEST, _PROSE_WIDTH = 10, 60, 110  # characters

_Holds = Literal["booleans", "numbers", "dates", "texts"]
_Typed = tuple[_Holds, _Format, int]  # with the characters that the column needs


@dataclass(frozen=True)
class ColumnPlan:
    place: int  # in the table
    holds: _Holds
    style: int


@dataclass(frozen=True)
class SheetPlan:
    headed: Worksheet  # with its first row alone written
    columns: list[ColumnPlan]
    order: np.ndarray  # of the table's rows


@dataclass(frozen=True)
class WorkbookPlan:
    answer: Worksheet
    sheets: dict[str, SheetPlan]  # by table, for those that have one


def plan_workbook(
    results: Results, summary: dict[str, Any], spec: type[Spec] = Spec
) -> WorkbookPlan:
    sheets, contents, taken = {}, [], set()
    for name, frame in results.tables.items():
        rows, columns = frame.shape
        if rows >= MOST_ROWS:
            # Part of a table would give wrong totals to anyone who missed the warning.
            contents.append(
                f"{name} is not here. Its {rows:,} rows are too many for a sheet, which holds "
                f"{MOST_ROWS - 1:,} under its header; {name}.csv has them all."
            )
        elif columns > MOST_COLUMNS:
            contents.append(
                f"{name} is not here. Its {columns:,} columns are too many for a sheet, which "
                f"holds {MOST_COLUMNS:,}; {name}.csv has them all."
            )
        elif columns:
            title = _sheet_name(name, taken)
            taken.add(title.lower())
            content = f"{title}: {counted(rows, 'row')}, as in {name}.csv"
            places, order = list(range(columns)), np.arange(rows)
            if name == "forecast" and {"risk_rank", "risk_band"} <= set(frame.columns):
                # For a manager: who, how likely and why come before the chances for each period.
                is_curve = [bool(_CURVE.fullmatch(each)) for each in frame.columns]
                places = np.argsort(is_curve, kind="stable").tolist()
                if (frame["risk_band"] != "unproven").any():  # or nobody is to be ranked
                    order = np.argsort(frame["risk_rank"].to_numpy(), kind="stable")
                    content += ", but with the highest risk first"
            sheets[name] = _plan_sheet(title, frame, places, order)
            contents.append(content)
    return WorkbookPlan(_answer_sheet(results, summary, contents, spec), sheets)


def write_stretch(plan: SheetPlan, table: pd.DataFrame, start: int, stop: int) -> ZipPiece:
    """These rows of the sheet, counted from 0 below its headings."""
    rows = plan.order[start:stop]
    values = [each for _, each in table.items()]
    columns = [
        SheetColumn(_cells(values[column.place], rows, column), column.style)
        for column in plan.columns
    ]
    return write_rows(columns, start + 2)


def join_workbook(
    plan: WorkbookPlan, stretches: dict[str, list[ZipPiece]]
) -> list[bytes | memoryview]:
    sheets = [
        replace(sheet.headed, pieces=[*sheet.headed.pieces, *stretches[name]])
        for name, sheet in plan.sheets.items()
    ]
    return write_xlsx([plan.answer, *sheets], _STYLES)


def _answer_sheet(
    results: Results, summary: dict[str, Any], contents: list[str], spec: type[Spec]
) -> Worksheet:
    """It has no job id or date, so that the same job gives the same bytes."""
    report, data = results.report, data_name(summary)
    lines = [(report.title, _TITLE)]
    if data:
        lines.append((f"Data: {data}", _PROSE))
    passages = {
        "The answer": report.answer,
        "How far to trust it": report.trust,
        "The statistics in brief": report.statistics,
        "Notes for a statistician": report.method,
        "Sheets": contents,
        "Some columns": [
            f"{name}: {meaning}"
            for name, meaning in _MEANINGS.items()
            if any(name in frame for frame in results.tables.values())
        ],
    }
    for heading, sentences in passages.items():
        if sentences:
            lines += [("", _PROSE), (heading, _HEADING)]
            lines += [(with_labels(each, spec), _PROSE) for each in sentences]
    pieces = [
        write_line(
            [(_SURROGATES.sub("\ufffd", text), _STYLES.index(style))], number, _height(text, style)
        )
        for number, (text, style) in enumerate(lines, 1)
    ]
    return Worksheet(_ANSWER, [_PROSE_WIDTH], len(lines), pieces)


def _height(text: str, style: CellStyle) -> float:
    """In points. Not every spreadsheet fits a row to its wrapped text on opening."""
    length = sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
    lines = 1 + text.count("\n") + length * style.size // (_PROSE_WIDTH * _PROSE.size)
    return min(round((lines + 0.3) * style.size * _LEADING), _MOST_HEIGHT)


def _sheet_name(name: str, taken: set[str]) -> str:
    plain = re.sub(r"[][:*?/\\'\0-\x1f]", "_", name)
    if plain.lower() in _RESERVED:
        plain += " table"
    endings = itertools.chain([""], (f" ({number})" for number in itertools.count(1)))
    names = (plain[: _MOST_NAME - len(ending)] + ending for ending in endings)
    return next(each for each in names if each and each.lower() not in taken)


def _plan_sheet(title: str, frame: pd.DataFrame, places: list[int], order: np.ndarray) -> SheetPlan:
    named, columns, headings, widths = list(frame.items()), [], [], []
    for place in places:
        name, values = str(named[place][0]), named[place][1]
        holds, code, width = _typed(name, values)
        columns.append(ColumnPlan(place, holds, _STYLES.index(CellStyle(code))))
        headings.append((name, _STYLES.index(_HEADING if holds == "texts" else _RIGHT_HEADING)))
        # A heading needs room for its filter's button.
        widths.append(min(max(len(name) + 5, width + 2, _NARROWEST), _WIDEST))
    frozen = (1, 1 if headings[0][0] == "id" else 0)
    headed = Worksheet(title, widths, len(frame) + 1, [write_line(headings, 1)], frozen)
    return SheetPlan(headed, columns, order)


def _typed(name: str, values: pd.Series) -> _Typed:
    types = pd.api.types
    if values.dtype == object:
        values = _unboxed(values)
    if types.is_bool_dtype(values.dtype):
        return "booleans", _Format.GENERAL, len("FALSE")
    if types.is_numeric_dtype(values.dtype):
        found = _numbers(name, values)
    elif types.is_datetime64_dtype(values.dtype):
        found = _dates(values)
    else:
        found = _dates(_distinct_days(values)) if name in _DATES else None
    return found or ("texts", _Format.TEXT, pc.max(pc.utf8_length(_texts(values))).as_py() or 0)


def _cells(values: pd.Series, rows: np.ndarray, plan: ColumnPlan) -> pa.Array:
    values = pd.Series(values.array.take(rows))
    if plan.holds == "booleans":
        return pa.array(values, pa.bool_(), from_pandas=True)
    if plan.holds == "numbers":
        return arrow_numbers(values.astype("Float64") if values.dtype == object else values)
    if plan.holds == "dates":
        return pa.array(_serials(_as_times(values)), from_pandas=True)
    return _texts(values)


def _unboxed(values: pd.Series) -> pd.Series:
    """Numbers or booleans that pandas holds as objects, as it does where some are missing."""
    dtypes = {"boolean": "boolean", "floating": "float64", "mixed-integer-float": "float64"}
    kind = pd.api.types.infer_dtype(values)
    if kind == "integer" and values.dropna().abs().max() < _EXACT_BELOW:
        return values.astype("Int64")
    return values.astype(dtypes[kind]) if kind in dtypes else values


def _texts(values: pd.Series) -> pa.Array:
    is_text = pd.api.types.infer_dtype(values) == "string"
    return arrow_texts(values if is_text else values.astype("string"))


def _numbers(name: str, values: pd.Series) -> _Typed | None:
    """None for whole numbers, such as ids, that a spreadsheet would round."""
    floats = values.to_numpy(float, na_value=np.nan)
    sizes = np.abs(floats[np.isfinite(floats)])
    largest = float(sizes.max(initial=0))
    if pd.api.types.is_integer_dtype(values.dtype):
        if largest >= _EXACT_BELOW:
            return None
        code = _Format.WHOLE
    else:
        code = _decimal_format(name, sizes, largest)
    return "numbers", code, len(f"{-largest:,.3f}") if largest < _EXACT_BELOW else _NARROWEST


def _decimal_format(name: str, sizes: np.ndarray, largest: float) -> _Format:
    """Only the display is rounded."""
    if _SHARES.fullmatch(name) and largest <= 10:
        return _Format.PERCENT
    if largest >= _EXACT_BELOW:
        return _Format.SCIENTIFIC
    if (sizes == sizes.round()).all():
        return _Format.WHOLE if largest < 10_000 else _Format.THOUSANDS
    if largest >= 100:
        return _Format.AMOUNT
    if largest < 0.01:
        return _Format.SCIENTIFIC
    if _P_VALUES.fullmatch(name):  # A small one must not show as 0.
        return _Format.P_VALUE
    return _Format.DECIMAL


def _as_times(values: pd.Series) -> pd.Series:
    """Missing for a text that is no day."""
    if pd.api.types.is_datetime64_dtype(values.dtype):
        return values
    codes, labels = pd.factorize(values)
    days = pd.to_datetime(labels.astype(str), format="%Y-%m-%d", errors="coerce")
    return pd.Series(days.take(codes, allow_fill=True, fill_value=pd.NaT))


def _distinct_days(values: pd.Series) -> pd.Series:
    """None at all, unless every text is a day."""
    days = _as_times(values.drop_duplicates().dropna())
    return days.iloc[:0] if days.hasnans else days


def _dates(values: pd.Series) -> _Typed | None:
    if not values.min() >= _FIRST_DAY:
        return None
    code = _Format.DAY if np.all(_serials(values).dropna() % 1 == 0) else _Format.MOMENT
    return "dates", code, len(code)


def _serials(times: pd.Series) -> pd.Series:
    return (times.dt.as_unit("s") - _DAY_ZERO.as_unit("s")) / np.timedelta64(1, "D")
