"""Drops the rows that are not data: blanks, repeated headers, units, footnotes and totals."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np

from ..errors import UserError
from .cells import Cells, RawTable, TextCells
from .kinds import Interpreter, is_word
from .labels import fold, means_no_number
from .scales import extend_scale
from .totals import find_totals

_TAIL_ROWS = 10
# Words after the mark, unlike the id #104, the colour #ff0000 or the error #N/A.
_COMMENT = re.compile(r"(#+|//)(\s|$|[^\W\d_]+[:;,.]?\s)")


def drop_non_data(raw: RawTable, total_rows: str | None) -> None:
    """Removes such rows from the grid, and says so in its notes."""
    _drop(raw, blank_rows(raw.columns), "blank")
    _drop(raw, _comments(raw), "comment")
    _drop(raw, _repeated_headers(raw), "repeated header")
    _drop(raw, _import_ids(raw), "survey header")
    _drop(raw, _subheaders(raw), "units or description")
    _drop(raw, _footnotes(raw), "footnote")
    if total_rows != "keep" and len(raw.columns[0]) > 1:
        _drop(raw, find_totals(raw, drop_all=total_rows == "drop"), "totals")


def _drop(raw: RawTable, rows: Sequence[int] | np.ndarray, what: str) -> None:
    if not len(rows):
        return
    # The place and not the text, which may name a person.
    noun = "rows" if len(rows) > 1 else "row"
    raw.notes.append(f"Skipped {len(rows):,} {what} {noun} ({raw.row_numbers.name(rows)}).")
    raw.row_numbers = raw.row_numbers.without(rows)
    keep = np.ones(len(raw.columns[0]), bool)
    keep[rows] = False
    for index, cells in enumerate(raw.columns):
        raw.columns[index] = cells.take(keep)


def blank_rows(columns: Sequence[Cells]) -> np.ndarray:
    rows = np.flatnonzero(columns[0].blank())
    for cells in columns[1:]:
        if rows.size:
            rows = rows[cells.blank(rows)]
    return rows


def is_comment(text: str) -> bool:
    return bool(_COMMENT.match(text))


def starts_like_comments(cells: Cells) -> bool:
    """Whether most of a column does, as the ids `# 104` do, so that the mark means nothing."""
    return isinstance(cells, TextCells) and cells.where(is_comment)[cells.codes].mean() > 0.5


def _comments(raw: RawTable) -> np.ndarray:
    """Those that a spreadsheet has filled out with empty cells."""
    first, *others = raw.columns
    if not others or not isinstance(first, TextCells) or not len(first):
        return np.empty(0, np.intp)
    rows = np.flatnonzero(first.where(is_comment)[first.codes])
    if not rows.size or starts_like_comments(first):
        return rows[:0]
    return rows[np.all([cells.blank(rows) for cells in others], axis=0)]


def _repeated_headers(raw: RawTable) -> np.ndarray:
    """Rows that spell the header again, as where exports were joined or paged."""
    worded = [
        (name.casefold(), cells)
        for name, cells in zip(raw.names, raw.columns, strict=True)
        if name[:1].isalpha()
    ]
    names = {name for name, _ in worded}
    in_place = np.zeros(len(raw.columns[0]), np.int32)
    anywhere = in_place.copy()
    for name, cells in worded:
        if isinstance(cells, TextCells) and _may_hold_a_name(cells, names):
            texts = [text.casefold() for text in cells.texts]
            if not names.isdisjoint(texts):
                in_place += np.array([text == name for text in texts])[cells.codes]
                anywhere += np.array([text in names for text in texts])[cells.codes]
    rows = np.flatnonzero(anywhere > max(1, len(worded) / 2))
    # A row of data may name other columns, as a ranking of them does, but not its own.
    for row in rows[(in_place[rows] > 0) & (in_place[rows] < len(worded))]:
        cells = ", ".join(cells.at(row) for cells in raw.columns)
        raise UserError(
            f"{raw.row_numbers.name([row])} is the header of a second table with other "
            f"columns ({cells[:60]}); give both the same columns in the same order, or keep one"
        )
    return rows[in_place[rows] == len(worded)]


def _may_hold_a_name(cells: TextCells, names: set[str]) -> bool:
    """A name such as Q1 looks like a serial number."""
    has_digits = any(character.isdigit() for name in names for character in name)
    return has_digits or bool(cells.where(lambda text: text.casefold() in names).any())


def _import_ids(raw: RawTable) -> list[int]:
    """Qualtrics writes the questions' texts, and then a row of `{"ImportId":"QID1"}`."""
    for row in range(min(2, len(raw.columns[0]))):
        tagged = sum(cells.at(row).startswith('{"ImportId"') for cells in raw.columns)
        if tagged > len(raw.columns) / 2:
            return list(range(row + 1))
    return []


def _is_heading(cells: Cells, row: int) -> bool:
    """Whether the cell stands above numbers, dates or a scale's words, and is no step of that."""
    below = [cells.at(other) for other in range(2, min(len(cells), 50))]
    column = Interpreter("", TextCells.of(below))
    scale = column.scale and extend_scale(column.scale, [fold(cells.at(row))])
    return column.kind in ("number", "date") and not (scale and fold(cells.at(row)) in scale)


def _subheaders(raw: RawTable) -> list[int]:
    """Up to two first rows of units or question texts: words above numbers, and no number."""
    count = len(raw.columns[0])
    if count < 6:
        return []
    rows: list[int] = []
    for row in (0, 1):
        filled = [cells for cells in raw.columns if cells.at(row)]
        if not all(is_word(cells.at(row)) or means_no_number(cells.at(row)) for cells in filled):
            break
        numeric = [_is_heading(cells, row) for cells in filled]
        words = [is_word(cells.at(row)) for cells in filled]
        # One person's row may say `refused` throughout, but then the word comes again.
        unique = all(
            isinstance(cells, TextCells) and cells.counts[cells.codes[row]] == 1
            for cells, word in zip(filled, words, strict=True)
            if word
        )
        above_numbers = {
            cells.at(row) for cells in compress(filled, np.logical_and(numeric, words))
        }
        if not (unique and (all(numeric) or len(above_numbers) >= 2)):
            break
        rows.append(row)
    return rows


def _footnotes(raw: RawTable) -> list[int]:
    """Last rows with a remark in the first column and nothing else."""
    used = [cells for cells in raw.columns if not cells.blank().all()]
    if len(used) < 3 or not isinstance(used[0], TextCells):
        return []
    first, others = used[0], used[1:]
    rows = []
    for row in range(len(first) - 1, max(len(first) - _TAIL_ROWS, 0), -1):
        if any(cells.at(row) for cells in others):
            break
        rows.append(row)
    if not rows:
        return []
    # A last person of whom nothing else is known has a cell like the others in its column.
    above = [first.at(row) for row in range(min(rows[-1], 200))]
    longest = max(len(text.split()) for text in above)
    all_have_digits = all(any(map(str.isdigit, text)) for text in above)

    def is_remark(text: str) -> bool:
        return len(text.split()) > longest or ":" in text or (all_have_digits and text.isalpha())

    remarks = [row for row in rows if is_remark(first.at(row))]
    return list(range(min(remarks), len(first))) if remarks else []
