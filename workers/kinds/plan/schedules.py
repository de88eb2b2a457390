"""A user's table of hires or targets, by group and period. A faulty row is refused by number."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ....shared.errors import UserError, did_you_mean
from ....shared.specs.plan import MOST_PEOPLE
from ....shared.table import Column, Table, fold, table_from_frame
from ...histories.calendar import day_of, days_of, step_days
from ...histories.spells import refuse
from ...people.groups import MISSING, SMALL_GROUPS
from ...report.wording import listed
from .grouping import SEPARATOR, TOTAL

EVERYONE, POOL = -1, -2  # in place of a recorded group
_COUNTS = {"hires": ["hires"], "target": ["headcount", "target", "closing"]}
_MONTHS = {"month": 1, "quarter": 3, "half": 6, "year": 12}
_SLACK = 4  # days, by which months differ in length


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


def read_schedule(table: Table, option: str, frame: PlanFrame) -> Schedule:
    """`option` is `hires` or `target`. A target with no periods is for the last."""
    if not len(table):
        raise UserError(f"{table.label} has no rows")
    names = ["group"] if "group" in table else frame.group_columns
    names = names if all(name in table for name in names) else []
    periods = ["period", frame.period_column, "horizon", "date"]
    period = next((table[name] for name in periods if name and name in table), None)
    if period is None and option == "hires":
        table["period"]  # says which columns there are
    used = {table[name].name for name in [*names, *periods] if name and name in table}
    others = [name for name in table.names if name not in used]
    only = others[0] if len(others) == 1 else _COUNTS[option][0]
    count = table[next((name for name in _COUNTS[option] if name in table), only)]
    if (not names or period is None) and (unread := [n for n in others if n != count.name]):
        lacking = "period" if names else "group"
        raise UserError(
            f"{table.label} has no column {lacking!r}; rename {listed(map(repr, unread))} to that, "
            "or remove it"
        )

    group = _groups(table, names, frame) if names else np.full(len(table), EVERYONE)
    first = last = np.full(len(table), len(frame.dates) - 1)
    if period is not None:
        first, last = _steps(table, period, frame)
    if option == "target":
        first = last
    schedule = Schedule(table, np.arange(len(table)), group, first, last, _counts(table, count))
    _check_overlaps(schedule)
    return schedule


def _counts(table: Table, column: Column) -> np.ndarray:
    where = f"in {table.label}, {column.name!r}"
    refuse(table, column.missing, f"{where} is empty", "give a number, or remove the row")
    try:
        counts = column.numbers()
    except UserError as error:
        raise UserError(f"in {table.label}, {error}", questions=error.questions) from None
    refuse(table, counts < 0, f"{where} is negative", "give 0 or more")
    refuse(table, counts > MOST_PEOPLE, f"{where} is too large", f"the most is {MOST_PEOPLE:,}")
    return counts


def _groups(table: Table, names: list[str], frame: PlanFrame) -> np.ndarray:
    def key(label: str) -> str:
        return "/".join(fold(part) for part in label.split("/"))

    known = {key(TOTAL): EVERYONE, key(SMALL_GROUPS): POOL}
    if frame.group_columns:
        known |= {key(label): code for code, label in enumerate(frame.groups)}
    cells = zip(*(table[name].text() for name in names), strict=True)
    labels = [SEPARATOR.join(part or MISSING for part in parts) for parts in cells]
    if unknown := [row for row, label in enumerate(labels) if key(label) not in known]:
        label = labels[unknown[0]]
        hint = "; give --group, or write all"
        if frame.group_columns:
            hint = did_you_mean(label, frame.groups) or "; name one that the records have, or all"
        raise UserError(
            f"{table.label} names an unknown group in {table.name_rows(unknown)}: {label!r}{hint}"
        )
    return np.array([known[key(label)] for label in labels])


def _steps(table: Table, column: Column, frame: PlanFrame) -> tuple[np.ndarray, np.ndarray]:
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
    if (unknown := np.array([*(span is None for span in spans), True])[groups.codes]).any():
        with suppress(UserError):  # Its question, if it has one, may settle how dates are read.
            column.check()
        label = column.text()[unknown.argmax()]
        ahead = f"{frame.dates[0]} to {frame.dates[-1]}, or " if frame.dates[0] else ""
        raise UserError(
            f"{table.label} names an unknown period in {table.name_rows(unknown)}: {label!r}; the "
            f"plan's are {ahead}1 to {steps}, and --horizons sets how many"
        )
    first, last = np.array(spans)[groups.codes].T
    return first, last


def _span_of(label: str, frame: PlanFrame) -> tuple[int, int] | None:
    """The steps that end within the period or, if there are none, the one that holds it."""
    if (days := _days_of(label)) is None:
        return None
    ends = frame.ends
    step = ends[-1] - ends[-2]
    inside = np.flatnonzero((ends[1:] >= days[0]) & (ends[1:] <= days[1]))
    if len(inside):
        return None if days[1] >= ends[-1] + step - _SLACK else (inside[0], inside[-1])
    if ends[0] < days[0] <= ends[-1]:
        holding = int(np.searchsorted(ends[1:], days[1]))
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
