"""Reads one sheet of a workbook: xlsx, xlsb, xls or ods."""

import datetime
import re
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, cast

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ..errors import Answer, Question, UserError, did_you_mean
from ..questions import ask
from ..specs.reading import ReadOptions
from . import limits
from .cells import Cells, NumberCells, RawTable, TextCells, Wanted
from .gathering import LONGEST_NUMBER
from .header import HEAD_ROWS, count_named, read_header
from .labels import NameIndex, number_text, tidy
from .numbering import RowNumbers
from .workbook_settings import count_hidden_rows, day_shift

_THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_DIMENSION = re.compile(rb'dimension ref="(?:[A-Z0-9]+:)?([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*><[^/]')
_TEXT_DATE = re.compile(r"\s*(\d\d?)[/.-](\d\d?)[/.-]\d{2,4}\b")


def _text(value: Any) -> str:
    if isinstance(value, float):
        text = number_text(value)
        # A number cell must not look like text with a thousands point.
        return text + "0" if _THREE_DECIMALS.fullmatch(text) else text
    return str(value)


def _unswap_dates(values: Sequence[Any]) -> Sequence[Any]:
    """Undoes a spreadsheet's reading of dates in the wrong order.

    It makes dates of those with a day up to 12, swapped, and leaves all the others as text.
    """
    distinct = set(values)
    dates = [value for value in distinct if isinstance(value, datetime.date)]
    texts = [_TEXT_DATE.match(value) for value in distinct if isinstance(value, str)]
    days = [max(int(found[1]), int(found[2])) for found in texts if found]
    # Left to chance, eight dates all fall by the 12th once in 1,700 times.
    if len(dates) < 8 or len(days) < 3 or min(days) <= 12:
        return values
    if any(date.day > 12 for date in dates) or len({date.day for date in dates}) == 1:
        return values
    return [
        value.replace(month=value.day, day=value.month)
        if isinstance(value, datetime.date)
        else value
        for value in values
    ]


def _cells(values: Sequence[Any], name: str, notes: list[str]) -> Cells:
    types = set(map(type, values))
    if types <= {float, int, str} and not any(v for v in values if type(v) is str):
        numbers = np.array([np.nan if value == "" else value for value in values], float)
        if np.fmax.reduce(np.abs(numbers), initial=0) < LONGEST_NUMBER:
            return NumberCells(numbers)
    if str in types and types & {datetime.date, datetime.datetime}:
        unswapped = _unswap_dates(values)
        if unswapped is not values:
            values = unswapped
            notes.append(
                f"In {name!r} the spreadsheet had swapped day and month where it could, and left "
                "the other dates as text; they were swapped back."
            )
    return TextCells.of(values if types == {str} else map(_text, values))


@dataclass(frozen=True)
class _Sheet:
    name: str
    sheet: Any
    head: list[list[str]]
    merged: Sequence[Any]

    def header(self, named: Sequence[str], given: int | None) -> list[str]:
        return read_header(self.head, named, given).names

    def fit(self, named: Sequence[str], given: int | None) -> tuple[int, int, int]:
        """Ranks sheets by the job's names in the header, then by size.

        A list of the columns has their names too, but in rows that would not be taken for a header
        without them.
        """
        if not any(map(any, self.head if given is None else self.head[given - 1 : given])):
            return (0, 0, 0)
        found, unaided = (count_named(self.header(help_, given), named) for help_ in (named, ()))
        return (found, unaided, self.sheet.height)


def _load(workbook: CalamineWorkbook, name: str, options: ReadOptions) -> _Sheet:
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:  # ods
        sheet, merged = workbook.get_sheet_by_name(name, load_merged_cells=False), []
    rows = sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS + (options.header_row or 0))
    return _Sheet(name, sheet, [[tidy(_text(value)) for value in row] for row in rows], merged)


def _choose_sheet(
    workbook: CalamineWorkbook, options: ReadOptions, named: Sequence[str], notes: list[str]
) -> _Sheet:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if options.sheet is not None:
        name = NameIndex(names).find(options.sheet)
        if name is None:
            hint = did_you_mean(options.sheet, names) or f"; it has {', '.join(map(repr, names))}"
            raise UserError(f"it has no sheet {options.sheet!r}{hint}")
        return _load(workbook, name, options)
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    loaded = [_load(workbook, name, options) for name in visible or names]
    if not loaded:
        raise UserError("it has no sheet of cells")
    fits = [sheet.fit(named, options.header_row) for sheet in loaded]
    best = loaded[fits.index(max(fits))]
    rivals = [
        sheet
        for sheet, fit in zip(loaded, fits, strict=True)
        if sheet is not best and fit[0] > 0 and fit[:2] == max(fits)[:2]
    ]
    if parts := [each for each in rivals if _has_other_rows(best, each, named, options.header_row)]:
        choices = [best, *parts]
        listed = " and ".join(repr(sheet.name) for sheet in choices)
        text = (
            f"Sheets {listed} have the same columns but other rows. Unless you put all the rows "
            "on one sheet, which is meant?"
        )
        ask(Question("sheet", text, [Answer(each.name, {"sheet": each.name}) for each in choices]))
    if rivals:
        others = ", ".join(repr(sheet.name) for sheet in rivals)
        notes.append(f"The named columns are also in {others}; --sheet picks another sheet.")
    return best


def _has_other_rows(one: _Sheet, other: _Sheet, named: Sequence[str], given: int | None) -> bool:
    """As sheets of staff and of leavers do; unlike a copy with a column added, or a summary."""
    headers = [read_header(sheet.head, named, given) for sheet in (one, other)]
    if headers[0].names == headers[1].names:
        return (one.head, one.sheet.end) != (other.head, other.sheet.end)
    first, second = (set(header.names) - {""} for header in headers)
    is_alike = len(first & second) > max(len(first), len(second)) / 2
    return is_alike and one.sheet.end[0] - headers[0].last != other.sheet.end[0] - headers[1].last


def _area(references: Iterable[tuple[bytes, bytes]]) -> int:
    """Cells from A1 to the last row and the last column among these references."""
    rows = columns = 0
    for letters, number in references:
        rows = max(rows, int(number))
        columns = max(columns, reduce(lambda total, letter: total * 26 + letter - 64, letters, 0))
    return rows * columns


def _check_extent(archive: zipfile.ZipFile, member: str) -> None:
    """A sheet is loaded as a full rectangle, so one far cell could take all the memory."""
    with archive.open(member) as file:
        stated = _DIMENSION.findall(file.read(4096))
    if stated and 1 < _area(stated) <= limits.MAX_SHEET_CELLS:
        return
    # The stated extent counts cells that have only a format, so look at those with a value.
    filled = (found.groups() for found in _FILLED_CELL.finditer(archive.read(member)))
    if _area(cast(Iterable[tuple[bytes, bytes]], filled)) > limits.MAX_SHEET_CELLS:
        raise UserError(
            f"a sheet spans more than the limit of {limits.MAX_SHEET_CELLS:,} cells; "
            "clear any stray cells far from the table, or save it as CSV"
        )


def check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check_unpacked(size, packed=path.stat().st_size, limit=limits.MAX_WORKBOOK_BYTES)
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                _check_extent(archive, member)


def read_workbook(path: Path, options: ReadOptions, wanted: Wanted) -> RawTable:
    if zipfile.is_zipfile(path):
        check_archive(path)
    notes: list[str] = []
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
            chosen = _choose_sheet(workbook, options, wanted.named, notes)
    except CalamineError as error:
        raise UserError(f"it is a damaged workbook, or one with a password: {error}") from None
    header = read_header(chosen.head, wanted.named, options.header_row)
    number = header.last
    rows = chosen.sheet.to_python(skip_empty_area=False)
    _fill_merged(rows, chosen.merged, number)
    names = header.names
    if header.first == header.last:  # Merged cells have been filled since.
        names = [tidy(_text(value)) for value in rows[number]]
    limits.check_shape(len(rows), len(names))
    if len(rows) == number + 1:
        raise UserError("it has a header but no rows")
    notes = [f"Read sheet {chosen.name!r}.", *notes, *header.notes]
    if hidden := count_hidden_rows(path, chosen.name):
        notes.append(f"The sheet has filtered or hidden rows ({hidden:,}); they were read too.")
    by_column = zip(*rows[number + 1 :], strict=True)
    columns = [_cells(values, name, notes) for name, values in zip(names, by_column, strict=True)]
    return RawTable(
        names, columns, notes, row_numbers=RowNumbers(number + 2), day_shift=day_shift(path)
    )


def _fill_merged(rows: list[list[Any]], ranges: Sequence[Any], header: int) -> None:
    """A cell merged down a column is shown, and meant, for each of its rows."""
    for (top, left), (bottom, _) in ranges:
        if top < len(rows) and left < len(rows[top]):
            last = bottom if top > header else min(bottom, header)
            for row in rows[top + 1 : last + 1]:
                row[left] = rows[top][left]
