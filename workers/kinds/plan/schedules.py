"""A user's table of hires or targets, by group and period. A faulty row is refused by number."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ....shared.errors import UserError, did_you_mean
from ....shared.specs.plan import MOST_PEOPLE
from ....shared.table import Column, Table, fold, table_from_frame
from ....shared.table.totals import is_total_label
from ...histories.calendar import day_of, days_of, step_days
from ...histories.spells import refuse
from ...people.groups import AND_SMALL_GROUPS, MISSING, SMALL_GROUPS
from ...report.wording import listed
from .grouping import SEPARATOR, TOTAL, group_key

EVERYONE, POOL = -1, -2  # in place of a recorded group
_COUNTS = {"hires": ["hires"], "target": ["headcount", "target", "closing"]}
_MONTHS = {"month": 1, "quarter": 3, "half": 6, "year": 12}
_FIRST_OF_MONTH = re.compile(r"(\d{4}-\d\d)-01(?:[ T]00:00(?::00)?)?")
_MIDDLE = 0.45  # of a step, back from its end; one that is split evenly goes by its end


@dataclass(frozen=True)
class Schedule:
    """One entry a row of the table."""

    table: Table
    row: np.ndarray
    group: np.ndarray  # among the recorded groups, or EVERYONE or POOL
    first: np.ndarray  # the steps that its period spans, from 0
    last: np.ndarray
    count: np.ndarray

    def take(self, kept: np.ndarray) -> "Schedule":
        columns = self.row, self.group, self.first, self.last, self.count
        return Schedule(self.table, *(each[kept] for each in columns))

    def refuse(self, faulty: np.ndarray, fault: str, advice: str) -> None:
        marked = np.isin(np.arange(len(self.table)), self.row[faulty])
        refuse(self.table, marked, f"in {self.table.label}, {fault}", advice)


@dataclass(frozen=True)
class PlanFrame:
    """What a table's cells may name."""

    group_columns: list[str]
    groups: list[str]
    period_column: str | None
    as_of: str
    dates: list[str]  # of the horizons; blank for durations
    is_dated: bool

    @cached_property
    def ends(self) -> np.ndarray:
        """The last day of today's period, and of each horizon's."""
        return np.array([(_days_of(each) or (0, 0))[1] for each in [self.as_of, *self.dates]])

    @property
    def notes(self) -> list[str]:
        if not self.is_dated or str(np.datetime64(round(self.ends[0]) + 1, "D")).endswith("-01"):
            return []
        return [
            f"The plan's periods run from {self.as_of}, so a table's month or quarter goes to "
            "those that lie mostly within it. An --as-of at a month's end gives calendar months."
        ]


def read_schedule(table: Table, option: str, frame: PlanFrame) -> Schedule:
    """`option` is `hires` or `target`. A target with no periods is for the last."""
    if not len(table):
        raise UserError(f"{table.label} has no rows")
    names = ["group"] if "group" in table else frame.group_columns
    names = names if all(name in table for name in names) else []
    periods = ["period", frame.period_column, "horizon", "date"]
    period = next((table[name] for name in periods if name and name in table), None)
    used = {table[name].name for name in [*names, *periods] if name and name in table}
    others = [name for name in table.names if name not in used]
    if period is None and any(map(_days_of, others)):
        schedule = _read_wide(table, names, others, frame)
    else:
        schedule = _read_long(table, option, names, period, others, frame)
    if option == "target":
        schedule = replace(schedule, first=schedule.last)
    else:
        schedule = schedule.take(~_are_sums(schedule))
    _check_overlaps(schedule)
    return schedule


def _read_long(
    table: Table,
    option: str,
    names: list[str],
    period: Column | None,
    others: list[str],
    frame: PlanFrame,
) -> Schedule:
    if period is None and option == "hires":
        raise UserError(
            f"{table.label} has no column 'period'; give the columns group, period and hires, or "
            "one for the group and one for each period, headed as in 2026-03"
        )
    only = others[0] if len(others) == 1 else _COUNTS[option][0]
    column = table[next((name for name in _COUNTS[option] if name in table), only)]
    if (not names or period is None) and (unread := [n for n in others if n != column.name]):
        _refuse_unread(table, "period" if names else "group", unread)
    count, rows = _counts(table, column), np.arange(len(table))
    first = last = np.full(len(table), len(frame.dates) - 1)
    if period is not None:
        # A line that sums up the sheet has no period of its own.
        is_undated = np.array([not text or is_total_label(text) for text in period.text()])
        is_sum = is_undated & np.isclose(count, count[~is_undated].sum())
        rows = rows[~is_sum]
        first, last = _steps(table, period, frame, rows)
    return Schedule(table, rows, _groups(table, names, frame, rows), first, last, count[rows])


def _read_wide(table: Table, names: list[str], others: list[str], frame: PlanFrame) -> Schedule:
    """A column for each period. An empty cell gives nothing, and nor does a column of totals."""
    headings = [name for name in others if not is_total_label(name)]
    if unread := [name for name in headings if not _days_of(name)]:
        _refuse_unread(table, "period" if names else "group", unread)
    group, parts = _groups(table, names, frame, np.arange(len(table))), []
    # A spreadsheet stores the heading Jan 2026 as that month's first day.
    months = [_FIRST_OF_MONTH.fullmatch(name) for name in headings]
    labels = [each[1] for each in months if each] if all(months) else headings
    for name, label in zip(headings, labels, strict=True):
        rows = np.flatnonzero(~table[name].missing)
        if not len(rows):
            continue
        if (span := _span_of(label, frame) if frame.is_dated else None) is None:
            raise UserError(f"{table.label} has a column for {name!r}; {_periods_known(frame)}")
        count = _counts(table, table[name], may_be_empty=True)[rows]
        parts.append((rows, group[rows], *(np.full(len(rows), step) for step in span), count))
    if not parts:
        raise UserError(f"{table.label} has no numbers")
    return Schedule(table, *map(np.concatenate, zip(*parts, strict=True)))


def _refuse_unread(table: Table, lacking: str, unread: list[str]) -> None:
    raise UserError(
        f"{table.label} has no column {lacking!r}; rename {listed(map(repr, unread))} to that, "
        "or remove it"
    )


def _are_sums(schedule: Schedule) -> np.ndarray:
    """Marks the rows for everyone that only add up the groups' rows within their period."""
    is_sum, is_part = np.zeros(len(schedule.row), bool), schedule.group != EVERYONE
    for row in np.flatnonzero(~is_part):
        within = (schedule.first >= schedule.first[row]) & (schedule.last <= schedule.last[row])
        parts = schedule.count[within & is_part]
        is_sum[row] = len(parts) > 0 and np.isclose(parts.sum(), schedule.count[row])
    return is_sum


def _counts(table: Table, column: Column, *, may_be_empty: bool = False) -> np.ndarray:
    where = f"in {table.label}, {column.name!r}"
    if not may_be_empty:
        refuse(table, column.missing, f"{where} is empty", "give a number, or remove the row")
    try:
        counts = column.numbers()
    except UserError as error:
        raise UserError(f"in {table.label}, {error}", questions=error.questions) from None
    refuse(table, counts < 0, f"{where} is negative", "give 0 or more")
    refuse(table, counts > MOST_PEOPLE, f"{where} is too large", f"the most is {MOST_PEOPLE:,}")
    return counts


def _groups(table: Table, names: list[str], frame: PlanFrame, rows: np.ndarray) -> np.ndarray:
    if not names:
        return np.full(len(rows), EVERYONE)
    known = {group_key(TOTAL): EVERYONE, group_key(SMALL_GROUPS): POOL}
    if frame.group_columns:
        known |= {group_key(label): code for code, label in enumerate(frame.groups)}
    cells = list(zip(*(table[name].text() for name in names), strict=True))
    codes, unknown = [], {}
    for row in rows.tolist():
        label = SEPARATOR.join(part or MISSING for part in cells[row])
        given = [part for part in cells[row] if part]
        if group_key(label) in known:
            codes.append(known[group_key(label)])
        elif label.endswith(AND_SMALL_GROUPS):  # as plan.csv has it
            codes.append(POOL)
        elif given and all(is_total_label(part) or fold(part) == TOTAL for part in given):
            codes.append(EVERYONE)
        else:
            unknown[row] = label
    if unknown:
        label = next(iter(unknown.values()))
        hint = "; give --group, or write all"
        if frame.group_columns:
            hint = did_you_mean(label, frame.groups) or "; name one that the records have, or all."
            hint += f" If it is new, give --new-group '{label}=OLD' with a group that it resembles"
        where = table.name_rows(list(unknown))
        raise UserError(f"{table.label} names an unknown group in {where}: {label!r}{hint}")
    return np.array(codes, np.intp)


def _steps(
    table: Table, column: Column, frame: PlanFrame, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A period is a label of the plan's, a count of steps ahead, or any date or span within it."""
    groups, steps = column.groups(), len(frame.dates)
    own = {fold(label): step for step, label in enumerate(frame.dates) if label}
    counts = {str(step + 1): step for step in range(steps)}
    known = counts | own
    if not frame.is_dated:  # Then both are plain numbers, and a column does not mix the two.
        named = set(map(fold, groups.labels))
        are_counts = named <= counts.keys() and not named <= own.keys()
        known = counts if are_counts or not own or fold(column.name) == "horizon" else own
    spans = []
    for label in groups.labels:
        step = known.get(fold(label))
        if step is None and frame.is_dated:
            spans.append(_span_of(label, frame))
        else:
            spans.append(None if step is None else (step, step))
    unknown = rows[np.array([*(span is None for span in spans), True])[groups.codes[rows]]]
    if len(unknown):
        with suppress(UserError):  # Its question, if it has one, may settle how dates are read.
            column.check()
        raise UserError(
            f"{table.label} names an unknown period in {table.name_rows(unknown)}: "
            f"{column.text()[unknown[0]]!r}; {_periods_known(frame)}"
        )
    first, last = np.array([span or (0, 0) for span in spans])[groups.codes[rows]].T
    return first, last


def _periods_known(frame: PlanFrame) -> str:
    ahead = f"{frame.dates[0]} to {frame.dates[-1]}, or " if frame.dates[0] else ""
    return f"the plan's are {ahead}1 to {len(frame.dates)}, and --horizons sets how many"


def _span_of(label: str, frame: PlanFrame) -> tuple[int, int] | None:
    """The steps that lie mostly within the period or, if there are none, the one that holds it."""
    if (days := _days_of(label)) is None:
        return None
    ends, lengths = frame.ends, np.diff(frame.ends)
    middles = ends[1:] - _MIDDLE * lengths
    inside = np.flatnonzero((middles >= days[0]) & (middles < days[1] + 1))
    if len(inside):
        return None if days[1] >= middles[-1] + lengths[-1] else (inside[0], inside[-1])
    if ends[0] < (middle := (days[0] + days[1]) / 2) <= ends[-1]:
        holding = int(np.searchsorted(ends[1:], middle))
        return holding, holding
    return None


def _days_of(label: str) -> tuple[float, float] | None:
    """The first and last days of a date or period, however it is written."""
    column = table_from_frame(pd.DataFrame({"period": [label]}))["period"]
    if column.problem or column.kind not in ("date", "period", "number"):
        return None
    periods = column.periods()
    if not periods.dated:
        if periods.unit != "year":
            return None
        return day_of(periods.labels[0], "period"), day_of(periods.labels[0], "as-of")
    first = float(days_of(periods)[0])
    if column.kind == "date":
        return first, first
    if periods.unit not in _MONTHS:
        return first, first + step_days(periods.unit) - 1
    after = np.datetime64(round(first), "D").astype("datetime64[M]") + _MONTHS[periods.unit]
    return first, float(after.astype("datetime64[D]").astype(np.int64)) - 1


def _check_overlaps(schedule: Schedule) -> None:
    order = np.lexsort((schedule.first, schedule.group))
    group, first, last = (each[order] for each in (schedule.group, schedule.first, schedule.last))
    twice = np.flatnonzero((group[1:] == group[:-1]) & (first[1:] <= last[:-1]))
    if twice.size:
        rows = schedule.table.name_rows(np.sort(order[twice[0] : twice[0] + 2]))
        raise UserError(
            f"{schedule.table.label} gives one group twice for a period of the plan, in {rows}; "
            "keep one row for each"
        )
