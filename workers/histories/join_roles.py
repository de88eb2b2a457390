"""What each joined table is: facts about people, their exits, or rows that count from a date."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ...shared.errors import Question, UserError
from ...shared.questions import as_pattern, ask
from ...shared.table import Column, Periods, Table
from ...shared.table.joins import require_one_row_each
from ...shared.table.per_file import file_answer
from ...shared.table.periods import last_days, period_labels
from ...shared.table.table import Join
from ..report.wording import listed
from .calendar import days_in
from .spells import Layout

_NEARLY_ALL = 0.98  # of a column's dates are no later than the person's first row
_MOST_UNDATED = 0.2  # of the rows, if a column is to date them
_FIRST_YEAR, _PACKED_MONTHS, _PACKED_DAYS = 1900, (190001, 210012), (19000101, 21001231)
_YOUNGEST = np.timedelta64(14 * 365, "D")
_UNITS = ("day", "week", "month", "quarter", "half", "year")


class JoinRole(Enum):
    FACTS = auto()  # one row a person, which holds throughout
    EXITS = auto()  # a row belongs to the spell that it ends
    DATED = auto()  # a row counts from its date until the person's next


@dataclass(frozen=True)
class RowTimes:
    """When each row is: its period's first and last day, or a plain period's number twice."""

    first: np.ndarray
    last: np.ndarray
    unit: str | None  # as it is written; None for plain numbers

    @staticmethod
    def of(column: Column) -> "RowTimes":
        if column.kind == "date":
            days = column.positions()
            return RowTimes(days, days, "day")
        periods = column.periods()
        first, unit = periods.positions, _written_unit(periods)
        if unit == "year" and not periods.dated:
            years = (first - 1970).astype(int).astype("datetime64[Y]")
            first = years.astype("datetime64[D]").astype(float)
        last = last_days(first, unit) if unit else first
        first, last = (np.append(days, np.nan)[periods.codes] for days in (first, last))
        return RowTimes(first, last, unit)

    def seeing(self, other: "RowTimes") -> np.ndarray:
        """The latest `other.last` that each row sees.

        A month sees its own rating, but not one that is dated within it, which may have followed
        the snapshot. It sees a year's rating from that year's last month on.
        """
        if self.unit and other.unit and _UNITS.index(other.unit) >= _UNITS.index(self.unit):
            return self.last
        return self.first


@dataclass(frozen=True)
class PlacedJoin:
    join: Join
    role: JoinRole
    date: Column | None = None  # in its own table


def place_joins(table: Table, layout: Layout) -> list[PlacedJoin]:
    return [_place(join, table, layout) for join in table.joins]


def times_of_rows(table: Table, layout: Layout) -> RowTimes | None:
    """Of DATA's own rows. Durations have none."""
    if layout.period:
        return RowTimes.of(table[layout.period])
    if not layout.start:
        return None
    days = days_in(table, layout.start)
    return RowTimes(days, days, "day")


def own_column(join: Join, table: Table, option: str | None) -> Column | None:
    """The join's column that an option such as `end` or `event` names, if it is the join's."""
    if not option or (option not in table and option.partition("=")[0] not in table):
        return None
    name = table.flag_column(option).name
    return next((join.table[own] for own, each in join.names.items() if each == name), None)


def _place(join: Join, table: Table, layout: Layout) -> PlacedJoin:
    if any(
        own_column(join, table, name) for name in (layout.start, layout.period, layout.duration)
    ):
        require_one_row_each([join], "it has the dates of service, which makes it the main table")
        return PlacedJoin(join, JoinRole.FACTS)
    if end := own_column(join, table, layout.end):
        return PlacedJoin(join, JoinRole.EXITS, end)
    has_event = own_column(join, table, layout.event) is not None
    if has_event and layout.start and not layout.end:
        raise UserError(
            f"{layout.event!r} is in {join.label}; give that table's column of exit dates as --end"
        )
    are_exits = has_event or own_column(join, table, layout.reason) is not None
    if layout.duration and (are_exits or len(join.repeats)):
        require_one_row_each([join], "durations have no calendar to place them on")
        return PlacedJoin(join, JoinRole.FACTS)
    if date := _dating_column(join, table, layout, are_exits=are_exits):
        return PlacedJoin(join, JoinRole.EXITS if are_exits else JoinRole.DATED, date)
    require_one_row_each(
        [join], f"no column dates them (--per-file '{join.label}:date=COLUMN' names one)"
    )
    return PlacedJoin(join, JoinRole.FACTS)


def _dating_column(join: Join, table: Table, layout: Layout, *, are_exits: bool) -> Column | None:
    if join.given_date:
        if join.given_date != "none" and layout.duration:
            raise UserError(
                f"durations have no calendar on which to place the rows of {join.label}"
            )
        is_named = join.given_date != "none"
        return join.table[join.table.resolve([join.given_date])[0]] if is_named else None
    if join.was_dated is False and not are_exits:
        return None
    columns = [join.table[name] for name in join.names]
    found = [column for column in columns if _may_date(column, join, layout)]
    if layout.duration:
        _ask_with_no_calendar(join, [column for column in found if column.kind != "number"])
        return None
    if not join.was_dated or len(found) > 1:
        found = [column for column in found if not _is_known_at_first(column, join, table, layout)]
    if len(found) < 2:
        return next(iter(found), None)
    times = [RowTimes.of(column).last[join.rows] for column in found]
    if all(np.array_equal(each, times[0], equal_nan=True) for each in times):
        return found[0]
    # A year beside a day of that year adds nothing, and the day is the more exact.
    days = [column for column in found if column.kind == "date"]
    if len(days) == 1 and all(_holds(column, days[0]) for column in found):
        return days[0]
    answers = [
        file_answer(f"From its {column.name!r}", {join.label: as_pattern(column.name)}, "date")
        for column in found
    ]
    if not len(join.repeats):
        answers.append(file_answer("Throughout", {join.label: "none"}, "date"))
    names = listed([repr(column.name) for column in found])
    text = f"{join.label} has the dates {names}. From when was each of its rows known?"
    ask(Question(found[0].name, text, answers))
    return found[0]


def _may_date(column: Column, join: Join, layout: Layout) -> bool:
    if column.missing.mean() > _MOST_UNDATED and not _is_blank_with_the_rest(column, join):
        return False
    if column.kind in ("date", "period"):
        return True
    if layout.period and layout.period in join.table and column is join.table[layout.period]:
        return True
    if column.kind != "number" or column.problem or column.is_scale:
        return False
    numbers = column.numbers()
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    if (numbers % 1 > 0).any():
        return False
    if low >= _FIRST_YEAR and high <= join.table.today.year + 1:
        return True
    is_packed = any(least <= low and high <= most for least, most in (_PACKED_MONTHS, _PACKED_DAYS))
    return is_packed and column.periods().dated


def _is_blank_with_the_rest(column: Column, join: Join) -> bool:
    """As in a list of everyone's last review, in which some have had none."""
    others = [join.table[name].missing for name in join.names if name != column.name]
    has_values = ~np.all(others, axis=0) if others else ~column.missing
    return bool(has_values.any() and column.missing[has_values].mean() <= _MOST_UNDATED)


def _is_known_at_first(column: Column, join: Join, table: Table, layout: Layout) -> bool:
    """Such as a date of birth or of hire, which then dates nothing and may be a feature."""
    assert layout.id
    own = RowTimes.of(column)
    days, person = own.first[join.rows], join.person[join.rows]
    if len(join.repeats):
        return bool(np.array_equal(days, own.first[join.last_row_of(person)], equal_nan=True))
    people, rows = table[layout.id].groups(), times_of_rows(table, layout)
    assert rows
    if (own.unit is None) != (rows.unit is None):
        return own.unit is not None
    earliest = np.full(len(people.labels) + 1, np.nan)
    np.fmin.at(earliest, people.codes, rows.last)
    return bool(np.mean(~(days > earliest[person])) >= _NEARLY_ALL)


def _holds(period: Column, day: Column) -> bool:
    times, days = RowTimes.of(period), day.positions()
    return not ((days < times.first) | (days > times.last)).any()


def _ask_with_no_calendar(join: Join, dates: list[Column]) -> None:
    """Dates that are all so long ago are taken for births."""
    today = np.datetime64(join.table.today)
    late = [each.name for each in dates if (each.dates() > today - _YOUNGEST).any()]
    if not late:
        return
    text = (
        f"{join.label} has dates ({listed(map(repr, late))}), but durations have no calendar. If "
        "its rows were made during people's service, they show who stayed that long: leave it "
        "out, or give --start and --end. Did they hold from each person's hire?"
    )
    ask(Question(late[0], text, [file_answer("Yes", {join.label: "none"}, "date")]))


def _written_unit(periods: Periods) -> str | None:
    if not periods.dated:
        return "year" if periods.unit == "year" else None
    first = periods.positions[:1]
    return next(unit for unit in _UNITS if period_labels(first, unit) == periods.labels[:1])
