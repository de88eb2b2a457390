"""results.xlsx: the answer on the first sheet, and then a sheet for each table."""

import itertools
import re
from dataclasses import replace
from typing import Any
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
from .xlsx import MOST_COLUMNS, MOST_ROWS, CellStyle, SheetColumn, Worksheet, write_xlsx

WORKBOOK_FILE = "results.xlsx"

_ANSWER = "Answer"
_RESERVED = {_ANSWER.lower(), "history"}  # Excel keeps History for itself.
_TITLE = CellStyle(size=16, is_bold=True, wraps=True)
_HEADING = CellStyle(is_bold=True, is_shaded=True)
_PROSE, _TEXT = CellStyle("General", wraps=True), CellStyle()
_DAY = CellStyle("yyyy-mm-dd")
_MOMENT = CellStyle("yyyy-mm-dd hh:mm:ss")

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


def write_workbook(results: Results, summary: dict[str, Any], spec: type[Spec] = Spec) -> bytes:
    sheets, contents, taken = [], [], set()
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
            if name == "forecast" and {"risk_rank", "risk_band"} <= set(frame.columns):
                frame = _with_curve_last(frame)
                if (frame["risk_band"] != "unproven").any():  # or nobody is to be ranked
                    frame = frame.sort_values("risk_rank", kind="stable", ignore_index=True)
                    content += ", but with the highest risk first"
            sheets.append(_table_sheet(title, frame))
            contents.append(content)
    return write_xlsx([_answer_sheet(results, summary, contents, spec), *sheets])


def _with_curve_last(forecast: pd.DataFrame) -> pd.DataFrame:
    """For a manager: who, how likely and why come before the chances for each period."""
    order = sorted(forecast.columns, key=lambda name: bool(_CURVE.fullmatch(name)))
    return forecast.loc[:, order]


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
    parts = [
        [_texts([_SURROGATES.sub("\ufffd", text) for text, _ in run], style)]
        for style, run in itertools.groupby(lines, key=lambda line: line[1])
    ]
    return Worksheet(_ANSWER, [_PROSE_WIDTH], parts, heights=[_height(*line) for line in lines])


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


def _table_sheet(title: str, frame: pd.DataFrame) -> Worksheet:
    names = [str(name) for name in frame.columns]
    typed = [_typed(name, values) for name, (_, values) in zip(names, frame.items(), strict=True)]
    # A heading needs room for its filter's button.
    widths = [
        min(max(len(name) + 5, width + 2, _NARROWEST), _WIDEST)
        for name, (_, width) in zip(names, typed, strict=True)
    ]
    columns = [column for column, _ in typed]
    headings = [
        _texts([name], replace(_HEADING, is_right=column.labels is None))
        for name, column in zip(names, columns, strict=True)
    ]
    parts = [headings, columns]
    return Worksheet(title, widths, parts, frozen=(1, 1 if names[0] == "id" else 0))


def _typed(name: str, values: pd.Series) -> tuple[SheetColumn, int]:
    """The column, and the characters that it needs."""
    types = pd.api.types
    if values.dtype == object:
        values = _unboxed(values)
    if types.is_bool_dtype(values.dtype):
        return SheetColumn(pa.array(values, from_pandas=True), CellStyle("General")), len("FALSE")
    if types.is_numeric_dtype(values.dtype):
        found = _numbers(name, values)
    elif types.is_datetime64_dtype(values.dtype):
        found = _dates(values)
    else:
        found = _dates(_as_days(values)) if name in _DATES else None
    if found:
        return found
    is_text = types.infer_dtype(values) == "string"
    column = _texts(values if is_text else values.astype("string"), _TEXT)
    return column, pc.max(pc.utf8_length(column.labels)).as_py() or 0


def _unboxed(values: pd.Series) -> pd.Series:
    """Numbers or booleans that pandas holds as objects, as it does where some are missing."""
    dtypes = {"boolean": "boolean", "floating": "float64", "mixed-integer-float": "float64"}
    kind = pd.api.types.infer_dtype(values)
    if kind == "integer" and values.dropna().abs().max() < _EXACT_BELOW:
        return values.astype("Int64")
    return values.astype(dtypes[kind]) if kind in dtypes else values


def _texts(texts: list[str] | pd.Series, style: CellStyle) -> SheetColumn:
    coded = arrow_texts(texts).dictionary_encode()
    is_empty = pc.equal(pc.binary_length(coded.dictionary), 0).take(coded.indices)
    return SheetColumn(pc.if_else(is_empty, None, coded.indices), style, coded.dictionary)


def _numbers(name: str, values: pd.Series) -> tuple[SheetColumn, int] | None:
    """None for whole numbers, such as ids, that a spreadsheet would round."""
    floats = values.to_numpy(float, na_value=np.nan)
    sizes = np.abs(floats[np.isfinite(floats)])
    largest = float(sizes.max(initial=0))
    if pd.api.types.is_integer_dtype(values.dtype):
        if largest >= _EXACT_BELOW:
            return None
        code = "0"
    else:
        code = _decimal_format(name, sizes, largest)
    column = SheetColumn(arrow_numbers(values), CellStyle(code))
    return column, len(f"{-largest:,.3f}") if largest < _EXACT_BELOW else _NARROWEST


def _decimal_format(name: str, sizes: np.ndarray, largest: float) -> str:
    """Only the display is rounded."""
    if _SHARES.fullmatch(name) and largest <= 10:
        return "0.0%"
    if largest >= _EXACT_BELOW:
        return "0.00E+00"
    if (sizes == sizes.round()).all():
        return "0" if largest < 10_000 else "#,##0"
    if largest >= 100:
        return "#,##0.00"
    if largest < 0.01:
        return "0.00E+00"
    if _P_VALUES.fullmatch(name):  # A small one must not show as 0.
        return "[<0.001]0.0E+00;0.000"
    return "0.000"


def _as_days(values: pd.Series) -> pd.Series:
    """All missing, unless every text is a day."""
    codes, labels = pd.factorize(values)
    days = pd.to_datetime(labels.astype(str), format="%Y-%m-%d", errors="coerce")
    if days.hasnans or days.empty:
        return pd.Series([], dtype="datetime64[ns]")
    return pd.Series(days[codes]).mask(codes < 0)


def _dates(values: pd.Series) -> tuple[SheetColumn, int] | None:
    if not values.min() >= _FIRST_DAY:
        return None
    serials = (values.dt.as_unit("s") - _DAY_ZERO.as_unit("s")) / np.timedelta64(1, "D")
    style = _DAY if (serials.dropna() % 1 == 0).all() else _MOMENT
    return SheetColumn(pa.array(serials, from_pandas=True), style), len(style.format)
