"""One column, and the forms in which a job can ask for it."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import UserError, did_you_mean
from .cells import NumberCells
from .dates import as_datetimes
from .details import common_labels, span
from .grouping import Groups, Labelling
from .kinds import Interpreter
from .labels import YES_NO, first_few, fold, number_text
from .numerals import parse_numbers
from .periods import (
    Periods,
    counted_periods,
    dated_periods,
    numbered_periods,
    packed_periods,
    period_labels,
)
from .record import Treatment
from .settling import SettledCells

# By the kind of array. The only mask is that of missing cells.
_BLANKS = {"f": np.nan, "i": -1, "b": True, "M": "NaT"}


@dataclass(frozen=True, eq=False)
class Flags:
    """Two masks. A missing cell is neither `yes` nor `known`."""

    yes: np.ndarray
    known: np.ndarray


class Column(SettledCells):
    """A column of a `Table`. Each conversion returns new arrays, one entry a row."""

    joined_from: str | None = None  # the label of a table other than DATA
    is_dated: bool = False  # whether each row has the value that was then the latest
    _taken: np.ndarray | None = None
    _whole: "Column | None" = None  # the file's own, whose labels need sorting only once

    def take(self, rows: np.ndarray) -> "Column":
        """A column of these rows, with a blank for -1. Its cells are read as in the whole file."""
        taken = copy(self)
        taken._taken = rows if self._taken is None else np.where(rows < 0, -1, self._taken[rows])
        taken._whole = self._whole or self
        vars(taken).pop("distinct", None)
        return taken

    @property
    def has_joined_row(self) -> np.ndarray:
        """For a joined column: where its table has a row, even one with this cell blank."""
        return self.joined_rows >= 0

    @property
    def joined_rows(self) -> np.ndarray:
        """For a joined column: its own table's row for each of these, or -1."""
        assert self._taken is not None
        return self._taken

    def name_row(self, row: int) -> str:
        return super().name_row(row if self._taken is None else self._taken[row])

    @property
    def missing(self) -> np.ndarray:
        if self._as_labels:
            return self._in_rows(self._labelling.missing)
        return self._in_rows(np.isnan(self._own_values))

    @cached_property
    def distinct(self) -> int:
        """The number of different values, missing aside."""
        if self._as_labels and self._taken is not None:
            return len(self.groups().labels)
        if self._as_labels:
            return len(set(self._labelling.keys) - {None})
        values = self._own_values
        if self._taken is not None:
            values = values[self._cells_taken]
        return len(np.unique(values[~np.isnan(values)]))

    def numbers(self) -> np.ndarray:
        """Numbers, NaN where missing. Yes is 1 and no is 0."""
        kind = "yes/no" if self.kind == "yes/no" else "number"
        return self._in_rows(self._values(kind).astype(np.float64))

    def positions(self) -> np.ndarray:
        """As `numbers`, but a date, or a period's first day, is its count of days since 1970."""
        if self.kind in ("date", "period"):
            return self._in_rows(self._values(self.kind).astype(np.float64))
        return self.numbers()

    def dates(self) -> np.ndarray:
        """Dates, NaT where missing or a placeholder. A period gives its first day.

        Numbers are taken as 20240131 or as a spreadsheet's count of days.
        """
        return self._in_rows(
            as_datetimes(self._values("period" if self.kind == "period" else "date"))
        )

    def periods(self) -> Periods:
        """Numbers, dates, `Nov 2020`, `2020-Q3` or `Wave 2`, in time order; -1 where missing."""
        if self.missing.all() or (
            isinstance(self._source, Interpreter) and self._source.absent.all()
        ):
            raise UserError(f"column {self.name!r} is empty")
        if self.kind in ("date", "period"):
            codes, days = _ranks(self._values(self.kind))
            return dated_periods(self._in_rows(codes), days, self._reading(self.kind).unit)
        if self.kind != "number" and self._reading("number").doubts:
            return self._counted_periods()
        codes, numbers = _ranks(self._values("number"))
        if packed := packed_periods(numbers, self._context.day_shift):
            codes, days = _ranks(np.append(packed.values, np.nan)[codes])
            return dated_periods(self._in_rows(codes), days, packed.unit)
        return numbered_periods(self._in_rows(codes), numbers, None)

    def groups(self) -> Groups:
        """Codes and labels. Spellings that `fold` alike are one group, shown as the commonest.

        Ids match exactly. Other kinds get one spelling: `3`, `Yes`, `2024-01-31`, `2020-Q3`.
        """
        groups = self._labelling.groups() if self._as_labels else self._value_groups()
        return groups if self._taken is None else groups.take(self._taken)

    def _value_groups(self) -> Groups:
        codes, values = _ranks(self._own_values)
        if self.kind == "yes/no":
            labels = ["Yes" if value else "No" for value in values]
        elif self.kind in ("date", "period"):
            labels = period_labels(values, self._reading(self.kind).unit)
        elif self.is_scale:
            labels = self._labelling.spellings(codes, len(values))
        else:
            labels = [number_text(value) for value in values.tolist()]
        return Groups(self._spread(codes), labels)

    def text(self) -> np.ndarray:
        """Each row's label from `groups`, in an array of objects; "" where missing."""
        groups = self.groups()
        return np.array([*groups.labels, ""], object)[groups.codes]

    def texts_at(self, rows: np.ndarray) -> list[str]:
        """`text` for a few rows that have a value. Plain numbers need no sorting of the rest."""
        if self.kind != "number" or self.is_scale or self._as_labels:
            return self.text()[rows].tolist()
        return [number_text(value) for value in self.numbers()[rows].tolist()]

    def written(self) -> np.ndarray:
        """Each row's own cell, with no spelling merged or value read; "" where it is empty."""
        cells = (
            self._source.as_text() if isinstance(self._source, NumberCells) else self._text.cells
        )
        codes = cells.codes.astype(np.int32)
        if self._taken is not None:
            codes = np.append(codes, -1)[self._taken]
        return np.array([*cells.texts, ""], object)[codes]

    def with_numbers(self, numbers: np.ndarray) -> "Column":
        """A column of the same name, with one of these for each row."""
        cells = NumberCells(numbers)
        if self._taken is None:
            return Column(self.name, cells, self._context, treatment=Treatment("number"))
        # A joined column's cells stay in its own file's rows, by which messages name them.
        own = np.full(self._taken.max() + 2, np.nan)
        own[self._taken] = numbers
        column = Column(self.name, NumberCells(own), self._context, treatment=Treatment("number"))
        return column.take(self._taken)

    def flags(self, value: str | None = None, *, must_occur: bool = True) -> Flags:
        """Yes/no or 1/0; or, given a `value`, whether each cell is it (or one of `a,b`)."""
        if value is not None:
            groups = self.groups()
            chosen = self._find_labels(groups.labels, value, must_occur=must_occur)
            return Flags(np.isin(groups.codes, chosen), groups.codes >= 0)
        reading = self._reading("number" if self.kind == "number" else "yes/no")
        if not self._doubts and (reading.doubts or np.setdiff1d(reading.values, [0, 1]).size):
            labels = self.groups().labels
            if odd := [label for label in labels if fold(label) not in YES_NO]:
                shown = _listed(labels)
                raise UserError(
                    f"column {self.name!r} is not yes/no: it has {shown}; "
                    f"say which value is yes, as in '{self.name}={odd[-1][:30]}'"
                )
        values = self._in_rows(self._values("number" if self.kind == "number" else "yes/no"))
        return Flags(values == 1, ~np.isnan(values))

    def detail(self, *, values: bool = False) -> str:
        """A few words on how the column was read, fit for anyone to see.

        With `values` they include its common labels, or a range that no one person sets.
        """
        if self.problem:
            return "unclear; a job that uses it says why"
        if self.missing.all():
            return ""
        if self.is_id:
            return f"{self.distinct:,} ids"
        if self.kind == "category":
            labels = self._labelling.by_text.labels
            merged = len(set(self._text.cells.texts)) - self._text.blank.sum() > len(labels)
            detail = f"{len(labels):,} labels" if len(labels) > 1 else "1 label"
            if values and (common := common_labels(self.groups())):
                detail += f": {common}"
            return f"{detail}; spellings merged" if merged else detail
        reading = self._reading(self.kind)
        shown = ""
        if values and self.is_scale:
            shown = common_labels(self.groups())
        elif values:
            shown = span(self.kind, self._in_rows(reading.values), reading.unit)
        rounded = ["held in 32 bits"] if reading.values.dtype == np.float32 else []
        return "; ".join(filter(None, [shown, *reading.remarks, *rounded]))

    def _in_rows(self, by_cell: np.ndarray) -> np.ndarray:
        if self._taken is None:
            return self._spread(by_cell)
        blank = np.array([_BLANKS[by_cell.dtype.kind]], by_cell.dtype)
        return np.append(self._spread(by_cell), blank).take(self._taken)

    @property
    def _cells_taken(self) -> np.ndarray:
        """A mask of the distinct cells that some row has."""
        source = self._source
        count = len(source) if isinstance(source, NumberCells) else len(source.cells.texts)
        used = np.zeros(count + 1, bool)
        used[self._in_rows(np.arange(count, dtype=np.int32))] = True
        return used[:-1]

    @property
    def _as_labels(self) -> bool:
        """Text in doubt can still be grouped as it is written."""
        if isinstance(self._source, NumberCells) or self.kind == "empty":
            return False
        return self.kind == "category" or bool(self._reading(self.kind).doubts)

    @property
    def _own_values(self) -> np.ndarray:
        if self.kind == "empty" and isinstance(self._source, Interpreter):
            return np.full(len(self._source.cells.texts), np.nan)
        return self._reading("number" if self.kind == "empty" else self.kind).values

    @cached_property
    def _labelling(self) -> Labelling:
        return self._whole._labelling if self._whole else Labelling(self._text, exact=self.is_id)

    def _counted_periods(self) -> Periods:
        present = np.flatnonzero(~self._text.absent)
        texts = [self._text.cells.texts[index] for index in present]
        counted = counted_periods(texts)
        if counted is None or self._doubts:
            codes, days = _ranks(self._values("period"))
            return dated_periods(self._in_rows(codes), days, self._reading("period").unit)
        values = np.full(len(self._text.cells.texts), np.nan)
        values[present] = counted
        codes, numbers = _ranks(values)
        spelling = dict(sorted(zip(counted.tolist(), texts, strict=True), reverse=True))
        labels = [spelling[number] for number in numbers.tolist()]
        return numbered_periods(self._in_rows(codes), numbers, labels)

    def _find_labels(self, labels: list[str], value: str, *, must_occur: bool) -> list[int]:
        def key(text: str) -> str:
            if self.kind == "yes/no":
                return str(YES_NO.get(fold(text), text))
            if self.kind == "number" and (parsed := parse_numbers([text.strip()])).understood[0]:
                return number_text(float(parsed.values[0]))
            return fold(text)

        codes = {key(label): code for code, label in enumerate(labels)}
        parts = [value] if key(value) in codes else value.split(",")
        for part in parts:
            if must_occur and key(part) not in codes:
                known = f"; it has {_listed(labels)}" if labels else ""
                raise UserError(
                    f"column {self.name!r} never has the value {part.strip()!r}"
                    + (did_you_mean(part, labels) or known)
                )
        return [codes[key(part)] for part in parts if key(part) in codes]


def _listed(labels: list[str]) -> str:
    return first_few([repr(label[:30]) for label in labels[:6]], 5)


def _ranks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's rank among the different ones (-1 for NaN), and those in ascending order."""
    distinct, codes = np.unique(values, return_inverse=True)
    codes = np.where(np.isnan(values), -1, codes).astype(np.int32)
    return codes, distinct[~np.isnan(distinct)].astype(float)
