"""Drops the rows that are not data: blanks, repeated headers, units, footnotes and totals."""

import re
from collections.abc import Sequence

import numpy as np

from ..errors import UserError
from .cells import Cells, Grid, NumberCells, TextCells
from .kinds import Interpreter
from .labels import MISSING_WORDS, fold, is_no_value
from .numerals import parse_numbers

_TOTAL_WORD = (
    r"(?:(?:grand|sub|overall)[- ]?)?totals?|totale|totaal|total g[eé]n[eé]ral|gesamt\w*|summe"
)
_TOTAL = re.compile(rf"(?:{_TOTAL_WORD}|sum) ?:?(?: ?\(.*\))?", re.IGNORECASE)
_NAMED_TOTAL = re.compile(rf"(?:{_TOTAL_WORD})\b.+|.+\b(?:{_TOTAL_WORD}):?", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(?:average|avg|mean|median|count|min|max|overall|all)\.? ?:?", re.IGNORECASE
)
_HINT = re.compile(r"tota|sum|gesamt", re.IGNORECASE)
_TAIL_ROWS = 10


def is_total_label(text: str) -> bool:
    return _TOTAL.fullmatch(text) is not None


def drop_non_data(grid: Grid, total_rows: str | None) -> None:
    """Removes such rows from the grid, and says so in its notes."""
    _drop(grid, _blank_rows(grid.columns), "blank")
    _drop(grid, _repeated_headers(grid), "repeated header")
    _drop(grid, _subheaders(grid), "units or description")
    _drop(grid, _footnotes(grid), "footnote")
    if total_rows != "keep" and len(grid.columns[0]) > 1:
        _drop(grid, _Totals(grid, drop_all=total_rows == "drop").find(), "totals")


def _drop(grid: Grid, rows: Sequence[int] | np.ndarray, what: str) -> None:
    if not len(rows):
        return
    first = next(filter(None, (cells.at(rows[0]) for cells in grid.columns)), "")
    sample = f" ({first[:40]!r})" if first else ""
    grid.notes.append(f"Skipped {len(rows):,} {what} row{'s' * (len(rows) > 1)}{sample}.")
    keep = np.ones(len(grid.columns[0]), bool)
    keep[rows] = False
    for index, cells in enumerate(grid.columns):
        grid.columns[index] = cells.take(keep)


def _blank_rows(columns: Sequence[Cells]) -> np.ndarray:
    rows = np.flatnonzero(columns[0].blank())
    for cells in columns[1:]:
        if rows.size:
            rows = rows[cells.blank(rows)]
    return rows


def _repeated_headers(grid: Grid) -> np.ndarray:
    """Rows that spell the header again, as where exports were joined or paged."""
    rows = None
    for name, cells in zip(grid.names, grid.columns, strict=True):
        if not name:
            continue
        if isinstance(cells, NumberCells):
            # A header of numbers cannot be told from a row, but may stand beside one of words.
            if parse_numbers([name]).understood[0]:
                continue
            return np.empty(0, int)
        key = name.casefold()
        matching = np.array([text.casefold() == key for text in cells.texts], bool)
        rows = np.flatnonzero(matching[cells.codes]) if rows is None else rows
        rows = rows[matching[cells.codes[rows]]]
        if not rows.size:
            break
    worded = sum(name[:1].isalpha() for name in grid.names)
    return rows if rows is not None and worded > 1 else np.empty(0, int)


def _is_word(text: str) -> bool:
    """Whether a cell could be neither a number nor a date nor a mark for missing."""
    if is_no_value(text) or fold(text) in MISSING_WORDS:
        return False
    return (
        Interpreter("", TextCells.of([text])).kind in ("category", "yes/no") and not text.isdigit()
    )


def _subheaders(grid: Grid) -> list[int]:
    """Up to two first rows with words above every column of numbers: units, or question texts."""
    count = len(grid.columns[0])
    if count < 6:
        return []
    below = np.arange(2, min(count, 50))
    rows: list[int] = []
    for row in (0, 1):
        words = 0
        for cells in grid.columns:
            if not (text := cells.at(row)):
                continue
            if not _is_word(text):
                return rows
            texts = TextCells.of(cells.at(other) for other in below)
            words += Interpreter("", texts).kind in ("number", "date")
        if words < 2:
            break
        rows.append(row)
    return rows


def _footnotes(grid: Grid) -> list[int]:
    """Last rows with a remark in the first column and nothing else."""
    first, *others = [cells for cells in grid.columns if not cells.blank().all()] or [None]
    if not isinstance(first, TextCells) or len(others) < 2:
        return []
    rows = []
    for row in range(len(first) - 1, max(len(first) - _TAIL_ROWS, 0), -1):
        if any(cells.at(row) for cells in others):
            break
        rows.append(row)
    if not rows:
        return []
    # A last person of whom nothing else is known has a cell like the others in its column.
    longest = max(len(first.at(row).split()) for row in range(min(rows[-1], 200)))
    remarks = [row for row in rows if len(first.at(row).split()) > longest or ":" in first.at(row)]
    return list(range(min(remarks), len(first))) if remarks else []


class _Totals:
    """Tells a row of totals from a person in a department called Total."""

    def __init__(self, grid: Grid, *, drop_all: bool) -> None:
        self._grid = grid
        self._drop_all = drop_all
        self._count = len(grid.columns[0])
        self._numbers: dict[int, np.ndarray | None] = {}

    def find(self) -> list[int]:
        labelled = self._labelled()
        ordinary = np.ones(self._count, bool)
        ordinary[list(labelled)] = False
        if not ordinary.any():
            return []
        if not labelled:
            ordinary[-1] = False
            last = self._count - 1
            return [last] if self._is_bare_sum(last, ordinary) else []
        self._ordinary = ordinary
        self._rest = [cells.take(ordinary) for cells in self._grid.columns]
        self._always_filled = [not cells.blank().any() for cells in self._rest]
        self._kinds = [
            "number" if isinstance(cells, NumberCells) else Interpreter(name, cells).kind
            for name, cells in zip(self._grid.names, self._rest, strict=True)
        ]
        return [row for row, column in sorted(labelled.items()) if self._is_total(row, column)]

    def _labelled(self) -> dict[int, int]:
        """The rows with a label like Total, and the first column that has it."""
        found: dict[int, int] = {}
        tail = range(max(self._count - 4, 0), self._count)
        for index, cells in reversed(list(enumerate(self._grid.columns))):
            if not isinstance(cells, TextCells):
                continue
            if _HINT.search("\n".join(cells.texts)):
                like = [bool(_TOTAL.fullmatch(t) or _NAMED_TOTAL.fullmatch(t)) for t in cells.texts]
                rows = np.flatnonzero(np.array(like)[cells.codes])
                found.update(dict.fromkeys(rows.tolist(), index))
            for row in tail:
                if _STATISTIC.fullmatch(cells.at(row)) and cells.counts[cells.codes[row]] == 1:
                    found[row] = index
        return found

    def _is_total(self, row: int, column: int) -> bool:
        columns = self._grid.columns
        cells = columns[column]
        assert isinstance(cells, TextCells)
        plain = is_total_label(cells.at(row))
        if plain and self._drop_all:
            return True
        leading = not any(_is_word(other.at(row)) for other in columns[:column])
        labels = [
            index
            for index, kind in enumerate(self._kinds)
            if kind != "number" and index != column and self._always_filled[index]
        ]
        if labels and not any(columns[index].at(row) for index in labels):
            return True
        if (
            leading
            and self._kinds[column] in ("number", "date", "period")
            and (plain or not labels)
        ):
            return self._always_filled[column]
        once = cells.counts[cells.codes[row]] == 1
        at_end = not self._ordinary[row:].any() or not self._ordinary[:row].any()
        if not (once and at_end):
            return False
        sums = self._sums(row, self._ordinary)
        if sums and sum(sums) > len(sums) / 2:
            return True
        if plain:
            raise UserError(
                f"row {row} has {cells.at(row)!r} in column {self._grid.names[column]!r} but is "
                "not the sum of the others; give --total-rows drop or --total-rows keep"
            )
        return False

    def _is_bare_sum(self, row: int, others: np.ndarray) -> bool:
        """A last row with no label, only sums, and a gap where every other row has a value."""
        columns = self._grid.columns
        gaps = (cells for cells in columns if not cells.at(row))
        if self._count < 5 or not any(not cells.blank()[others].any() for cells in gaps):
            return False
        if any(_is_word(cells.at(row)) for cells in columns):
            return False
        sums = self._sums(row, others, means=False)
        return bool(sums) and all(sums)

    def _sums(self, row: int, others: np.ndarray, *, means: bool = True) -> list[bool]:
        """For each number in the row, whether it is its column's sum or mean, as rounded."""
        verdicts = []
        for cells in self._grid.columns:
            if isinstance(cells, NumberCells):
                readings = [cells.values.astype(float)]
            else:
                parsed = parse_numbers(cells.texts).by_convention.values()
                readings = [values[cells.codes] for values in parsed]
            if np.isnan(readings[0][row]) or np.isnan(readings[0][others]).all():
                continue
            verdicts.append(
                any(_sums_up(values[row], values[others], means) for values in readings)
            )
        return verdicts


def _sums_up(value: float, others: np.ndarray, means: bool) -> bool:
    total, mean = np.nansum(others), np.nanmean(others)
    if abs(value - total) <= 1e-3 * abs(total) and value > np.nanmax(others):
        return True
    return means and value % 1 != 0 and abs(value - mean) <= 5e-3 * abs(mean)
