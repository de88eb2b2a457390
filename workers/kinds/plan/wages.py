"""Each person's FTE and yearly pay, from columns in any unit."""

from dataclasses import dataclass

import numpy as np

from ....shared.errors import Answer, Question, UserError
from ....shared.questions import ask
from ....shared.specs.plan import PlanSpec
from ....shared.table import Table
from ...histories import Histories
from ...histories.periods_ahead import steps_a_year
from ...histories.timeline import Timeline
from ...histories.unfinished import mend
from ...models.retention.encoding import Source, read_source
from ...people.groups import SMALLEST_GROUP
from ...people.vocabulary import PAY_UNITS
from ...stats.arrays import first_of_run
from .roster import Roster

_WEEKS, _DAYS_A_WEEK = 52, 5
_MOST_BLANK = 0.5
_LARGEST_FTE = 1.5  # a median above it is hours or a percentage
_LEAST_YEARLY = 15_000  # a median below it is as likely a month's or an hour's
_UNIT_GAP = 20  # between neighbouring values; more parts hourly rates from salaries
_HOURLY_TO_YEARLY = (300, 20_000)  # the ratio of their medians
_PART_TIME, _MATERIAL = 0.95, 0.005  # an FTE; a share of the payroll
_CLEAR_SLOPE = 0.35  # of log pay on log FTE, from 0 or from 1
_PART_PERIOD, _FEWEST_FIRST_ROWS = 1.2, 20  # growth from a hire's first row, over the usual


@dataclass(frozen=True)
class Wages:
    """For each row of the spells, in the file's own units, with blanks filled in."""

    fte: np.ndarray
    pay: np.ndarray
    full_time: float
    to_yearly: np.ndarray  # from the row's pay to a year's, at its FTE
    is_filled: np.ndarray  # where the pay was blank
    assumed: str  # what the headline must say

    def of(
        self, rows: np.ndarray, fte: np.ndarray | None = None, pay: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows' FTE and yearly pay, perhaps with other values in the file's columns."""
        before = self.fte[rows]
        fte, pay = before if fte is None else fte, self.pay[rows] if pay is None else pay
        hours = np.divide(fte, before, out=np.ones(len(rows)), where=before > 0)
        return fte / self.full_time, pay * self.to_yearly[rows] * hours

    @property
    def full_time_pay(self) -> np.ndarray:
        """NaN where it is not known."""
        is_known = (self.fte > 0) & ~self.is_filled
        return self.pay * self.to_yearly / np.where(is_known, self.fte, np.nan)


def read_wages(table: Table, spec: PlanSpec, histories: Histories, roster: Roster) -> Wages:
    fte, pay = np.ones(len(roster.group)), np.zeros(len(roster.group))
    full_time, to_yearly, is_filled, assumed = 1.0, pay, pay == 0, ""
    if spec.fte:
        fte = _filled(_read(table, spec.fte, histories), spec.fte, histories, roster)
        full_time = spec.full_time or _full_time(spec.fte, fte[roster.current])
    if spec.pay:
        pay = _read(table, spec.pay, histories)
        is_filled = np.isnan(pay)
        if roster.shape == "panel":
            pay = _for_whole_periods(pay, spec.pay, histories, roster)
        pay = _filled(pay, spec.pay, histories, roster)
        unit = spec.pay_per or _unit(spec.pay, pay[roster.current], histories.step)
        to_yearly, is_by_time = _units_a_year(unit, pay, roster.current, spec, histories.step)
        share, now = fte / full_time, roster.current
        basis = spec.pay_basis or _basis(
            spec.pay, (pay * to_yearly)[now], share[now], roster, is_by_time[now]
        )
        to_yearly = to_yearly * np.where(is_by_time | (basis == "full-time"), share, 1)
        assumed = _assumed(spec, unit, basis)
    return Wages(fte, pay, full_time, to_yearly, is_filled, assumed)


def _read(table: Table, name: str, histories: Histories) -> np.ndarray:
    spells, column = histories.spells, table[name]
    values = column.numbers()[spells.row]
    if histories.layout.repeats == "sum":
        values = read_source(Source(column.name, "number"), table, histories.layout, spells)
    is_faulty = (values < 0) | np.isinf(values)
    if (rows := spells.row[is_faulty & spells.current]).size:
        raise UserError(
            f"{name!r} is negative or infinite in {table.name_rows(rows)}; "
            "correct or empty those cells"
        )
    return np.where(is_faulty, np.nan, values).astype(np.float64)


def _filled(values: np.ndarray, name: str, histories: Histories, roster: Roster) -> np.ndarray:
    """A blank takes the person's last value, or else the median of their group today."""
    now = roster.current
    if roster.shape == "panel":
        is_first = np.diff(roster.spells.person, prepend=-1) != 0
        values = values[first_of_run(is_first | ~np.isnan(values))]
    is_blank = np.isnan(values)
    if (count := int(is_blank[now].sum())) > _MOST_BLANK * len(now):
        raise UserError(
            f"{name!r} is empty for {count:,} of today's {len(now):,} people; fill it in, or name "
            "another column"
        )
    if count:
        histories.notes.append(
            f"{count:,} of today's people have no {name!r}, and count at their group's median."
        )
    known = now[~is_blank[now]]
    for group in np.unique(roster.group[is_blank]):
        own = known[roster.group[known] == group]
        usual = np.median(values[own if len(own) >= SMALLEST_GROUP else known])
        values = np.where(is_blank & (roster.group == group), usual, values)
    return values


def _for_whole_periods(
    pay: np.ndarray, name: str, histories: Histories, roster: Roster
) -> np.ndarray:
    """Earnings, unlike a rate, are short in a hire's first period and an unfinished last one."""
    timeline = Timeline(roster.spells.person, roster.spells.anchor)
    if found := mend(name, pay, np.isnan(pay), timeline):
        pay = found.values
        if found.note not in histories.notes:
            histories.notes.append(found.note)
    later = timeline.continuing
    later = later[(pay[later] > 0) & (pay[later - 1] > 0) & (roster.spells.time[later] != 1)]
    second, others = later[roster.is_hire[later - 1]], later[~roster.is_hire[later - 1]]
    if min(len(second), len(others)) < _FEWEST_FIRST_ROWS:
        return pay
    usual = np.median(pay[others] / pay[others - 1])
    if np.median(pay[second] / pay[second - 1]) < _PART_PERIOD * usual:
        return pay
    factor = pay[second].sum() / pay[second - 1].sum() / usual
    histories.notes.append(
        f"In a hire's first period {name!r} is {1 / factor:.0%} of the usual, and is scaled up."
    )
    whole = np.where(roster.is_hire, pay * factor, pay)
    whole[second - 1] = pay[second] / usual
    return whole


def _full_time(name: str, fte: np.ndarray) -> float:
    if np.median(fte) <= _LARGEST_FTE:
        return 1.0
    values, counts = np.unique(fte, return_counts=True)
    commonest = values[np.argsort(-counts, kind="stable")[:3]].tolist()
    if 100 in commonest:
        return 100.0
    answers = [Answer(f"{each:g}", {"full_time": each}) for each in sorted(commonest)[::-1] if each]
    ask(Question(name, f"{name!r} is no share of full time. Which value is full time?", answers))
    return max(commonest)


def _hourly_up_to(pay: np.ndarray) -> float | None:
    """The highest of the low values, if the column holds two sets that lie far apart."""
    values = np.sort(pay[pay > 0])
    if len(values) < 2 * SMALLEST_GROUP:
        return None
    gaps = (values[1:] / values[:-1])[SMALLEST_GROUP - 1 : len(values) - SMALLEST_GROUP]
    last = int(gaps.argmax()) + SMALLEST_GROUP
    ratio = np.median(values[last:]) / np.median(values[:last])
    if gaps.max() < _UNIT_GAP or not _HOURLY_TO_YEARLY[0] < ratio < _HOURLY_TO_YEARLY[1]:
        return None
    return float(np.sqrt(values[last] * values[last - 1]))


def _unit(name: str, pay: np.ndarray, step: str) -> str:
    """No number settles it in every currency, so only a plain case goes without a question."""
    named = [unit for unit, words in PAY_UNITS.items() if words.occur_in(name)]
    median, units = np.median(pay), ["year", "month", "week", "day", "hour"]
    if steps_a_year(step) is None:
        text = f"A period here is no known length of time. Is {name!r} the pay for one period?"
        units = ["period"]
    elif _hourly_up_to(pay):
        text = f"{name!r} holds two sets of values, far apart. Are the low ones for an hour?"
        units = ["hour-or-year", "year"]
    elif median >= _LEAST_YEARLY and named in ([], ["year"]):
        return "year"
    else:
        text = f"The median of {name!r} is about {float(f'{median:.2g}'):,g}. What is that for?"
        units.sort(key=lambda unit: unit not in named)
    words = {"hour-or-year": "An hour if it is low, and else a year", "hour": "An hour"}
    ask(Question(name, text, [Answer(words.get(u, f"A {u}"), {"pay_per": u}) for u in units]))
    return units[0]


def _units_a_year(
    unit: str, pay: np.ndarray, now: np.ndarray, spec: PlanSpec, step: str
) -> tuple[np.ndarray, np.ndarray]:
    """By row: how many of its units a full-time year has, and whether they are time worked."""
    a_year = steps_a_year(step)
    if a_year is None and unit != "period":
        raise UserError(
            "a period of these records is no known length of time; give each person's pay for one "
            "period, with --pay-per period"
        )
    counts = {"year": 1, "month": 12, "week": _WEEKS, "period": a_year or 1}
    counts |= {"day": _WEEKS * _DAYS_A_WEEK, "hour": _WEEKS * spec.hours}
    if unit != "hour-or-year":
        return np.full(len(pay), counts[unit]), np.full(len(pay), unit in ("hour", "day"))
    if (limit := _hourly_up_to(pay[now])) is None:
        raise UserError(f"{spec.pay!r} has no two sets of values; give --pay-per hour or year")
    return np.where(pay < limit, counts["hour"], 1), pay < limit


def _basis(
    name: str, pay: np.ndarray, fte: np.ndarray, roster: Roster, is_by_time: np.ndarray
) -> str:
    """Within a group, a full-time rate owes nothing to FTE, and actual pay follows it."""
    kept = (pay > 0) & (fte > 0) & ~is_by_time
    if not kept.any() or abs(1 - np.average(fte[kept], weights=pay[kept])) < _MATERIAL:
        return "full-time"
    group = np.unique(roster.group[roster.current][kept], return_inverse=True)[1]
    x, y = (
        each - (np.bincount(group, each) / np.bincount(group))[group]
        for each in (np.log(fte[kept]), np.log(pay[kept]))
    )
    if x @ x > 1e-9 and np.count_nonzero(fte[kept] < _PART_TIME) >= SMALLEST_GROUP:
        slope = x @ y / (x @ x)
        if slope < _CLEAR_SLOPE:
            return "full-time"
        if slope > 1 - _CLEAR_SLOPE:
            return "actual"
    answers = [
        Answer("A full-time rate", {"pay_basis": "full-time"}),
        Answer("What they really get", {"pay_basis": "actual"}),
    ]
    ask(Question(name, f"Part-timers' values do not show it. What is {name!r} for them?", answers))
    return "full-time"


def _assumed(spec: PlanSpec, unit: str, basis: str) -> str:
    hourly = f"an hour's, for {spec.hours:g} hours a week"
    units = {"hour": hourly, "hour-or-year": f"a year's or, where it is low, {hourly}"}
    text = f"{spec.pay!r} is taken as " + units.get(unit, f"a {unit}'s")
    if spec.fte:
        is_rate = basis == "full-time" or unit in ("hour", "day")
        text += f", times {spec.fte!r}" if is_rate else f", already reduced by {spec.fte!r}"
    return text
