"""A table that has been read: its columns by name, and an account of what was decided."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import UserError, did_you_mean
from ..specs.reading import ReadOptions
from .column import Column, Flags
from .labels import NameIndex, first_few, number_text
from .namesakes import Namesakes
from .settling import FileContext


class Table:
    """The data rows of a file. Row 0 is the first; titles, blanks and totals are not counted."""

    def __init__(
        self,
        columns: Sequence[Column],
        *,
        split: Sequence[Column],
        rows: int,
        label: str,
        notes: Sequence[str],
        options: ReadOptions,
        today: date,
        context: FileContext,
        namesakes: Namesakes,
    ) -> None:
        """`split` are multi-select answers, still found by name. Their options are columns."""
        self.label, self.today = label, today
        self.joins: list[Join] = []
        self._split = list(split)
        self._set_columns(columns)
        self._file: Table | None = None
        self._by_person: Table | None = None
        self._file_rows: np.ndarray | None = None
        self._namesakes = namesakes
        self._rows = rows
        self._row_numbers = context.row_numbers
        self.notes = list(notes)
        self._options = options
        self._conventions = context.conventions

    def __len__(self) -> int:
        return self._rows

    def __contains__(self, name: str) -> bool:
        return self._index.find(name) is not None or bool(self._namesakes.all_called(name))

    def __getitem__(self, name: str) -> Column:
        """The column of this name, ignoring case and stray spaces."""
        found = self._index.find(name) or next(iter(self._namesakes.meant_by(name)), None)
        if found is None:
            raise self._no_column(name)
        return self._by_name[found]

    def resolve(self, patterns: Iterable[str]) -> list[str]:
        """The names that these names and globs give, once each. One that gives none is an error.

        They come in the order asked for, and a glob's in the file's order. A multi-select answer
        gives its options.
        """
        names: list[str] = []
        for pattern in patterns:
            if not (matched := self._namesakes.meant_by(pattern) or self._index.match(pattern)):
                raise self._no_column(pattern)
            names += [part for name in matched for part in self._options_of.get(name, [name])]
        return list(dict.fromkeys(names))

    def flag_column(self, expression: str) -> Column:
        """The column that `COLUMN` or `COLUMN=VALUE` names."""
        return self[expression if expression in self else expression.partition("=")[0]]

    def flags(self, expression: str, *, must_occur: bool = True) -> Flags:
        """A yes/no column, or where `COLUMN=VALUE` holds. `COLUMN=A,B` takes either value.

        A value that no row has is an error, unless `must_occur` is false.
        """
        value = None if expression in self else expression.partition("=")[2]
        return self.flag_column(expression).flags(value, must_occur=must_occur)

    def name_rows(self, rows: Sequence[int] | np.ndarray) -> str:
        """`rows 5, 9 and 12 more`, as the user's spreadsheet numbers them. Takes a mask too."""
        if self._file_rows is not None and len(rows):
            rows = self._file_rows[rows]
        return self._row_numbers.name(rows)

    @property
    def file(self) -> "Table":
        """DATA alone, with nothing joined to it."""
        return self._file or self

    @property
    def by_person(self) -> "Table":
        """As it was read: DATA's rows, with each person's last row of each joined table."""
        return self._by_person or self

    def joined(
        self,
        joins: Sequence["Join"],
        columns: Sequence[Column],
        notes: Sequence[str] = (),
        rows: np.ndarray | None = None,
    ) -> "Table":
        """DATA's columns, and these in place of any that were joined before.

        `rows` says which of DATA's rows each row is, if some are repeated.
        """
        table, file = copy(self), self.file
        table.joins, table.notes = list(joins), [*self.notes, *notes]
        table._file, table._file_rows = file, rows
        table._by_person = self.by_person if self.joins else None
        table._rows = len(file) if rows is None else len(rows)
        own, split = (
            each if rows is None else [column.take(rows) for column in each]
            for each in (file.columns, file._split)
        )
        table._split = split
        table._set_columns([*own, *columns])
        return table

    def with_numbers(self, numbers: Mapping[str, np.ndarray]) -> "Table":
        """With these in place of the values of the columns that they name."""
        table = copy(self)
        table._set_columns(
            [c.with_numbers(numbers[c.name]) if c.name in numbers else c for c in self.columns]
        )
        return table

    def describe(self, shown: Iterable[str] = ()) -> dict[str, Any]:
        """What was decided for the file and for each column, as JSON data.

        Only the columns in `shown` give values: common labels, or a range.
        """
        with_values = {self._index.find(name) for name in shown}
        columns = [
            {
                "name": column.name,
                "kind": "id" if column.is_id else column.kind,
                "missing": int(column.missing.sum()),
                "detail": column.detail(values=column.name in with_values),
            }
            for column in self._as_in_files()
        ]
        size = f"{len(self.file):,} rows and {len(columns):,} columns."
        split = [f"Made a yes/no column of each option in {name!r}." for name in self._options_of]
        return {"notes": [size, *self.notes, *split], "columns": columns}

    def record(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """The decisions as JSON data, for `read_table(..., like=record)` on another file."""
        columns = self.columns if names is None else [self[name] for name in names]
        codes = [
            f"{each.name}={number_text(code)}" for each in columns for code in each.missing_codes
        ]
        return {
            "kinds": {
                column.name: replace(
                    column.treatment(), joined_from=column.joined_from, is_dated=column.is_dated
                ).to_text()
                for column in columns
                if column.kind != "empty" and not column.problem
            },
            "ids": [column.name for column in columns if column.is_id],
            "date_order": self._conventions.date_order.choice,
            "decimal_mark": self._conventions.decimal_mark.choice,
            "missing_values": [*self._options.missing_values, *codes],
        }

    def _as_in_files(self) -> list[Column]:
        """Its columns, each with its own file's rows, which joins repeat or pass over."""
        own = {column.name: column for column in self.file.columns}
        for join in self.joins:
            every = np.arange(len(join.table))
            own |= {column.name: column for column in join.columns_at(every)}
        return [own.get(column.name, column) for column in self.columns]

    def _set_columns(self, columns: Sequence[Column]) -> None:
        self.names = [column.name for column in columns]
        self.columns = list(columns)
        self._by_name = {column.name: column for column in [*columns, *self._split]}
        self._index = NameIndex(list(self._by_name))
        self._options_of = {
            whole.name: [column.name for column in columns if column.option_of == whole.name]
            for whole in self._split
        }

    def _no_column(self, name: str) -> UserError:
        shown = first_few([repr(name[:30]) for name in self.names], 8)
        hint = did_you_mean(name, self.names) or f"; it has {shown}"
        return UserError(f"{self.label} has no column {name!r}{hint}")


@dataclass(frozen=True, eq=False)
class Join:
    """A further table, matched to DATA by id."""

    table: Table  # as it was read
    person: np.ndarray  # for each of its rows, the code of that id in DATA, or -1
    is_unmatched: np.ndarray  # whether a row has an id that DATA lacks
    names: dict[str, str]  # of its columns but the id: from each one's own to the job's
    was_dated: bool | None  # as a model's job took it
    given_date: str | None  # the column that the user says dates its rows, or `none`
    drops_unmatched: bool

    @property
    def label(self) -> str:
        return self.table.label

    @cached_property
    def rows(self) -> np.ndarray:
        """Those that match someone, less mere copies of a person's earlier row."""
        rows = np.flatnonzero(self.person >= 0)
        group = self.person[rows].astype(np.int64)
        # Each column splits the groups further, and only rows that still share one are kept on.
        is_copy = np.zeros(len(self.person), bool)
        shared = rows
        for name in self.names:
            codes = self.table[name].groups().codes[shared] + 1
            group = group * (int(codes.max(initial=0)) + 1) + codes
            if np.diff(np.sort(group)).all():
                return rows
            _, group, sizes = np.unique(group, return_inverse=True, return_counts=True)
            shared, group = shared[sizes[group] > 1], group[sizes[group] > 1]
        is_copy[np.delete(shared, np.unique(group, return_index=True)[1])] = True
        return rows[~is_copy[rows]]

    @cached_property
    def repeats(self) -> np.ndarray:
        """The rows of people who have several."""
        person = self.person[self.rows]
        return self.rows[np.bincount(person)[person] > 1]

    def last_row_of(self, person: np.ndarray) -> np.ndarray:
        """For each of these codes of people; -1 where there is none."""
        last = np.full(max(person.max(), self.person.max()) + 2, -1, np.int32)
        last[self.person[self.rows]] = self.rows
        return last[person]

    def columns_at(self, rows: np.ndarray, *, is_dated: bool = False) -> list[Column]:
        """Its columns with a value for each of `rows`, and a blank for -1."""
        columns = []
        for own, name in self.names.items():
            column = self.table[own].take(rows)
            column.name, column.joined_from, column.is_dated = name, self.label, is_dated
            columns.append(column)
        return columns
