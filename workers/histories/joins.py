"""Gives each spell or period the rows of the joined tables that belong to it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...shared.errors import Answer, Question, UserError
from ...shared.questions import ask
from ...shared.table import Column, Table, table_from_frame
from ...shared.table.per_file import file_answer
from ...shared.table.table import Join
from ..stats.arrays import starts_of_runs
from .calendar import days_in, person_day_keys
from .join_roles import JoinRole, PlacedJoin, RowTimes, own_column, place_joins, times_of_rows
from .spells import Histories, Layout

# Shares of a table of exits whose ids match nothing: to say in the headline, and to ask about.
_MANY_UNMATCHED, _TOO_MANY_UNMATCHED = 0.1, 1 / 3
_MOST_TIED = 0.02  # of a dated table's rows, which share a person and date with another
_LEAST_COVERAGE = 0.1  # of current staff, as a share of that of leavers


class JoinedRecords:
    """A table's joins, each placed by what it holds."""

    def __init__(self, table: Table, layout: Layout) -> None:
        assert layout.id
        table = table.by_person
        self._table, self._layout = table, layout
        self._placed = place_joins(table, layout)
        self._person = table[layout.id].groups().codes
        self.notes: list[str] = []
        self.assumed: list[str] = []

    def undated(self) -> Table:
        """All that may say who has left: DATA, with the tables of facts and of exits."""
        return self._table.joined(self._table.joins, self._fixed_columns(None))

    def need_periods(self, histories: Histories) -> bool:
        """Whether a dated table speaks of staff, unlike one of exit interviews."""
        spells = histories.spells
        for placed in self._having(JoinRole.DATED):
            is_covered = placed.join.last_row_of(spells.person) >= 0
            staff, leavers = is_covered[spells.current], is_covered[~spells.current]
            if staff.any() and staff.mean() >= _LEAST_COVERAGE * leavers.sum() / max(
                len(leavers), 1
            ):
                return True
        return False

    def over_time(self, histories: Histories) -> tuple[Table, Histories]:
        """Where a row is in force while its person's joined rows change, it is repeated.

        Its last version keeps its place, so a forecast's `row` is still the file's.
        """
        spells, dated, rows = histories.spells, self._having(JoinRole.DATED), None
        if not dated or self._layout.period or histories.layout.shape != "panel":
            own = times_of_rows(self._table, self._layout) if dated else None
            seen = [self._latest(each, self._person, own) for each in dated if own]
        else:
            times = RowTimes(spells.anchor, spells.anchor, "day")
            seen = [self._latest(each, spells.person, times) for each in dated]
            rows, row, seen = _repeated(spells.row, seen, len(self._table))
            spells = replace(spells, row=row)
        columns, markers = self._fixed_columns(rows), list(histories.markers)
        for placed, found in zip(dated, seen, strict=True):
            assert placed.date
            columns += placed.join.columns_at(found, is_dated=True)
            markers += [placed.join.names[name] for name in _telling_when(placed)]
            self._note_use(placed, found)
        markers += [each.name for each in columns if each.joined_from is None]
        kinds = [self._layout.reason, self._layout.period and self._layout.event]
        not_needed = {self._table.flag_column(name).name for name in kinds if name}
        for column in columns:
            if column.name in not_needed:  # so that `predict` does not ask for their table
                column.joined_from = None
        notes, assumed = [*histories.notes, *self.notes], [*histories.assumed, *self.assumed]
        return (
            self._table.joined(self._table.joins, columns, rows=rows),
            replace(histories, spells=spells, markers=markers, notes=notes, assumed=assumed),
        )

    def _having(self, role: JoinRole) -> list[PlacedJoin]:
        return [each for each in self._placed if each.role is role]

    def _fixed_columns(self, rows: np.ndarray | None) -> list[Column]:
        columns = []
        for placed in self._placed:
            if placed.role is JoinRole.FACTS:
                columns += placed.join.columns_at(placed.join.last_row_of(self._person))
            elif placed.role is JoinRole.EXITS:
                columns += self._exit_columns(placed)
        return columns if rows is None else [column.take(rows) for column in columns]

    def _exit_columns(self, placed: PlacedJoin) -> list[Column]:
        """A row gets the last exit before the person's next row starts, or else the first after."""
        join, starts = placed.join, times_of_rows(self._table, self._layout)
        assert placed.date and starts
        gives_ends = own_column(join, self._table, self._layout.end) is not None
        days = days_in(join.table, placed.date.name) if gives_ends else _beside(placed, starts).last
        is_dated = ~np.isnan(days[join.rows])
        exits, keys = _in_order(join.rows[is_dated], join.person, days)
        own = person_day_keys(self._person, starts.first)
        order = np.argsort(own, kind="stable")
        in_order = own[order]
        following = np.append(in_order, np.inf)[np.searchsorted(in_order, in_order, side="right")]
        following = np.minimum(following, person_day_keys(self._person[order], np.inf))
        first = np.searchsorted(keys, in_order)
        places = np.maximum(np.searchsorted(keys, following) - 1, first)
        found = np.empty(len(own), np.int32)
        found[order] = np.append(exits, -1)[places]
        found[join.person[found] != self._person] = -1

        # An exit with no date, or from before every row, is left for the rules on dates to judge.
        is_used = np.zeros(self._person.max() + 2, bool)
        is_used[self._person[found >= 0]] = True
        last = join.last_row_of(self._person)
        is_undated = (last >= 0) & np.isnan(days[last])
        found = np.where(
            (found < 0) & (is_undated | (gives_ends & ~is_used[self._person])), last, found
        )
        columns = join.columns_at(found)
        if gives_ends and not self._layout.is_fixed:
            self._check_unmatched(join)
        if gives_ends and 0 < (~is_dated).sum() < is_dated.sum():
            listing = table_from_frame(pd.DataFrame({f"listed in {join.label}": ["listed"]}))
            columns.append(listing.columns[0].take(np.where(found < 0, -1, 0)))
        return columns

    def _check_unmatched(self, join: Join) -> None:
        count, share = int(join.is_unmatched.sum()), join.is_unmatched.mean()
        fault = f"the main table lacks the people of {count:,} of the exits in {join.label}"
        if share > _TOO_MANY_UNMATCHED and not join.drops_unmatched:
            text = (
                f"{fault}. If it has only current staff, give {join.label} the same columns, "
                "with the hire dates, and its people are added. Are they outside this workforce?"
            )
            answer = file_answer("Yes, leave them out", {join.label: "drop"}, "unmatched")
            ask(Question(self._layout.id or "id", text, [answer]))
        if share > _MANY_UNMATCHED:
            self.assumed = [f"{fault}, and those are not counted."]

    def _latest(self, placed: PlacedJoin, person: np.ndarray, times: RowTimes) -> np.ndarray:
        """For each person and moment, the join's last row by then; -1 where there is none."""
        join, own = placed.join, _beside(placed, times)
        rows = join.rows[~np.isnan(own.last[join.rows])]
        if self._layout.repeats == "first":
            rows = rows[::-1]
        rows, keys = _in_order(rows, join.person, own.last)
        self._check_ties(join, rows[~starts_of_runs(keys)] if len(keys) else rows)
        places = np.searchsorted(keys, person_day_keys(person, times.seeing(own)), side="right") - 1
        found = np.append(rows, -1).astype(np.int32)[places]
        found[join.person[found] != person] = -1
        return found

    def _check_ties(self, join: Join, tied: np.ndarray) -> None:
        if not len(tied):
            return
        fault = f"In {join.label}, a person and date recur with other values "
        fault += f"({join.table.name_rows(tied)})"
        if self._layout.repeats == "stop" and len(tied) > _MOST_TIED * len(join.rows):
            answers = [
                Answer(f"The {each} of each", {"repeats": each}) for each in ("last", "first")
            ]
            ask(
                Question(
                    join.label, f"{fault}. A period sees one row. Which should stand?", answers
                )
            )
        self.notes.append(
            f"{fault}; the {'first' if self._layout.repeats == 'first' else 'last'} stands."
        )

    def _note_use(self, placed: PlacedJoin, seen: np.ndarray) -> None:
        assert placed.date
        join = placed.join
        is_seen = np.zeros(len(join.person) + 1, bool)
        is_seen[seen] = True
        note = f"Each row of {join.label} counts from its {placed.date.name!r} until the next."
        if count := np.count_nonzero(~is_seen[join.rows]):
            note += (
                f" No period sees {count:,} of them, for being undated, soon replaced, or later "
                "than the person's last period."
            )
        self.notes.append(note)


def with_joins(table: Table, histories: Histories) -> tuple[Table, Histories]:
    """The table in which each of the spells' rows has what was known of its person then."""
    if not table.joins:
        return table, histories
    return JoinedRecords(table, histories.layout).over_time(histories)


def _beside(placed: PlacedJoin, times: RowTimes) -> RowTimes:
    assert placed.date
    own = RowTimes.of(placed.date)
    if (own.unit is None) != (times.unit is None):
        raise UserError(
            f"{placed.date.name!r} in {placed.join.label} cannot be compared with the periods of "
            "the main table; give both as dates, or both as the same periods"
        )
    return own


def _telling_when(placed: PlacedJoin) -> list[str]:
    """A dated table's date, and any that follows it, such as the day on which a row ended."""
    assert placed.date
    table, own = placed.join.table, RowTimes.of(placed.date)
    names = [placed.date.name]
    for name in placed.join.names:
        column = table[name]
        if column.kind in ("date", "period") and (column.positions() >= own.first).any():
            names.append(name)
    return names


def _in_order(
    rows: np.ndarray, person: np.ndarray, days: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    keys = person_day_keys(person[rows], days[rows])
    order = np.argsort(keys, kind="stable")
    return rows[order], keys[order]


def _repeated(
    row: np.ndarray, seen: list[np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """For periods in order, each with its `row` among the file's `count` and its joined rows.

    Gives the new table's rows as the file's, each period's new row, and each new row's joined ones.
    """
    begins = starts_of_runs(row, *seen)
    runs = np.flatnonzero(begins)
    of_file = row[runs]
    last_run = np.full(count, -1)
    last_run[of_file] = np.arange(len(runs))
    is_added = last_run[of_file] != np.arange(len(runs))
    new_row = np.where(is_added, count + np.cumsum(is_added) - 1, of_file)
    rows = np.append(np.arange(count), of_file[is_added]).astype(np.int32)
    joined = [np.full(len(rows), -1, np.int32) for _ in seen]
    for each, found in zip(joined, seen, strict=True):
        each[new_row] = found[runs]
    return rows, new_row[np.cumsum(begins) - 1], joined
