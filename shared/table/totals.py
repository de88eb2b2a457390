"""Tells a row of totals from a person in a department called Total."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import Answer, Question
from ..questions import ask
from .cells import Cells, NumberCells, RawTable, TextCells
from .kinds import Interpreter, is_word
from .labels import fold
from .numerals import parse_numbers

_WORD = (
    r"(?:(?:grand|sub|overall)[- ]?)?totals?|totale|totaal|total g[eé]n[eé]ral|gesamt\w*|summe|sum"
)
_TOTAL = re.compile(rf"(?:{_WORD}) ?:?(?: ?\(.*\))?", re.IGNORECASE)
_TOTAL_OF = re.compile(rf"(?:{_WORD})\b:? (?:for |of )?(.+)|(.+) (?:{_WORD}):?", re.IGNORECASE)
_STATISTIC = re.compile(r"(?:average|avg|mean|median|count|min|max|overall|all|ytd)[.: ]*", re.I)
_LAST_ROWS = 4
_SAMPLE_ROWS = 200


def is_total_label(text: str) -> bool:
    return _TOTAL.fullmatch(text) is not None


def mentions_a_total(text: str) -> bool:
    """`Total`, or `Sales Total`."""
    return len(text) < 60 and bool(_TOTAL.fullmatch(text) or _TOTAL_OF.fullmatch(text))


@dataclass(frozen=True, eq=False)
class _Suspects:
    """The rows that have one label, such as `Total`, `Sales Total` or `Average`, in one column."""

    column: int
    label: str
    rows: np.ndarray


def find_totals(raw: RawTable, *, drop_all: bool) -> list[int]:
    """The rows that sum up others. Asks where a last row labelled Total may or may not."""
    suspects = list(_suspects(raw))
    ordinary = np.ones(len(raw.columns[0]), bool)
    for group in suspects:
        ordinary[group.rows] = False
    if not suspects:
        ordinary[-1] = False
        return [len(ordinary) - 1] if _is_bare_sum(raw, ordinary) else []
    if not ordinary.any():
        return []
    judge = _Judge(raw, ordinary)
    totals: set[int] = set()
    for group in suspects:
        if drop_all and is_total_label(group.label):
            totals.update(group.rows.tolist())
        elif not totals.issuperset(group.rows.tolist()):
            totals.update(judge.totals(group))
    if judge.question:
        ask(judge.question)
    return sorted(totals)


def _suspects(raw: RawTable) -> Iterator[_Suspects]:
    count = len(raw.columns[0])
    for index, cells in enumerate(raw.columns):
        if not isinstance(cells, TextCells):
            continue
        codes: dict[str, list[int]] = {}
        joined = "\n".join(cells.texts).casefold()
        if "tota" in joined or "sum" in joined or "gesamt" in joined:
            for code, text in enumerate(cells.texts):
                if mentions_a_total(text):
                    codes.setdefault(text, []).append(code)
        for code in cells.codes[max(count - _LAST_ROWS, 0) :].tolist():
            if _STATISTIC.fullmatch(cells.texts[code]) and cells.counts[code] == 1:
                codes[cells.texts[code]] = [code]
        for label, some in codes.items():
            yield _Suspects(index, label, np.flatnonzero(np.isin(cells.codes, some)))


class _Judge:
    def __init__(self, raw: RawTable, ordinary: np.ndarray) -> None:
        self.question: Question | None = None
        self._grid = raw
        self._ordinary = ordinary
        self._span = np.flatnonzero(ordinary)[[0, -1]]
        sample = np.flatnonzero(ordinary)[:_SAMPLE_ROWS]
        self._filled = [not cells.blank()[ordinary].any() for cells in raw.columns]
        self._kinds = [
            Interpreter(name, TextCells.of(map(cells.at, sample))).kind
            for name, cells in zip(raw.names, raw.columns, strict=True)
        ]

    def totals(self, group: _Suspects) -> list[int]:
        plain = is_total_label(group.label)
        if shaped := self._shaped_as_totals(group, plain=plain):
            return shaped
        row = int(group.rows[0])
        at_an_end = len(group.rows) == 1 and not self._span[0] < row < self._span[1]
        if not (plain or at_an_end):
            return []
        verdicts = _compare(self._grid, group.rows, self._ordinary)
        mostly = verdicts.count(None) < len(verdicts) / 2
        if (plain and "sum" in verdicts) or (at_an_end and mostly):
            return group.rows.tolist()
        where = f"{group.label!r} in column {self._grid.names[group.column]!r}"
        if plain and at_an_end and self._gaps(row):
            return [row]
        if plain and at_an_end:
            place = self._grid.row_numbers.name([row]).capitalize()
            answers = [
                Answer("A total, to skip", {"total_rows": "drop"}),
                Answer("Data, to keep", {"total_rows": "keep"}),
            ]
            text = f"{place} has {where} but is not the sum of the others. What is it?"
            self.question = self.question or Question("total_rows", text, answers)
            return [row]
        if plain:
            self._grid.notes.append(
                f"Kept the rows with {where}: they are not sums. --total-rows drop skips them."
            )
        return []

    def _gaps(self, row: int) -> int:
        columns = zip(self._grid.columns, self._filled, strict=True)
        return sum(filled and not cells.at(row) for cells, filled in columns)

    def _shaped_as_totals(self, group: _Suspects, *, plain: bool) -> list[int]:
        """Rows with no other label, or with the word where every other row has a number or date."""
        columns = self._grid.columns
        labels = [
            cells
            for index, cells in enumerate(columns)
            if self._filled[index] and self._kinds[index] != "number" and index != group.column
        ]
        bare = np.ones(len(group.rows), bool)
        for cells in labels:
            bare &= cells.blank(group.rows)
        if self._kinds[group.column] in ("number", "date", "period") and self._filled[group.column]:
            before = columns[: group.column]
            rows = group.rows if plain else group.rows[bare]
            return [row for row in rows.tolist() if not any(c.at(row) for c in before)]
        rows = group.rows[bare].tolist() if labels else []
        if plain or not rows or self._names_a_group(group):
            return rows
        return [row for row in rows if self._gaps(row) > 1]

    def _names_a_group(self, group: _Suspects) -> bool:
        """`Sales Total` beside `Sales`, as against `Total Rewards` on its own."""
        found = _TOTAL_OF.fullmatch(group.label)
        texts = self._grid.columns[group.column].as_text().texts
        return found is not None and fold(found[1] or found[2]) in map(fold, texts)


def _is_bare_sum(raw: RawTable, others: np.ndarray) -> bool:
    """A last row of sums under any label or none, with a gap where all others have a value."""
    last = len(others) - 1
    gaps = (cells for cells in raw.columns if not cells.at(last))
    if last < 4 or all(cells.blank()[others].any() for cells in gaps):
        return False
    if sum(is_word(cells.at(last)) for cells in raw.columns) > 1:
        return False
    verdicts = _compare(raw, np.array([last]), others)
    return "sum" in verdicts and None not in verdicts


def _readings(cells: Cells) -> list[np.ndarray]:
    if isinstance(cells, NumberCells):
        return [cells.values.astype(float)]
    return [values[cells.codes] for values in parse_numbers(cells.texts).by_convention.values()]


def _compare(raw: RawTable, rows: np.ndarray, others: np.ndarray) -> list[str | None]:
    """For each column with numbers in these rows: whether they are the others' sum or mean."""
    verdicts: list[str | None] = []
    for cells in raw.columns:
        if is_word(cells.at(rows[0])) or cells.blank(rows).all():
            continue
        pairs = [(values[rows], values[others]) for values in _readings(cells)]
        if not any(np.isnan(part).all() for part in pairs[0]):
            found = {_relation(*pair) for pair in pairs}
            verdicts.append("sum" if "sum" in found else "mean" if "mean" in found else None)
    return verdicts


def _relation(values: np.ndarray, others: np.ndarray) -> str | None:
    value, total, mean = np.nansum(values), np.nansum(others), np.nanmean(others)
    # Some sum must pass every single value, or a group of like size could match by chance.
    larger = np.nanmax(np.abs(values)) > np.nanmax(np.abs(others))
    if larger and abs(value - total) <= 1e-3 * abs(total):
        return "sum"
    return "mean" if value % 1 and abs(value - mean) <= 5e-3 * abs(mean) else None
