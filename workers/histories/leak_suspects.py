"""The rows on which columns are judged as leaks, and a column's values on them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...shared.errors import Answer, Question
from ...shared.questions import as_pattern, ask
from ...shared.table import Column, Table
from ..people.findings import Finding, Role
from ..stats.arrays import bounded, first_of_run, golden_ratio_hash, starts_of_runs, subsample
from ..stats.association import group_means
from ..stats.bands import band_codes
from .leak_births import Lifelines
from .leak_careers import Careers
from .periods_ahead import steps_a_year
from .spells import Histories, Spells

_MOST_ROWS, _MOST_CURRENT, _MOST_TIMEKEEPERS = 12_000, 3000, 8
_MOST_PEOPLE = 20_000
_BANDS, _MOST_LABELS = 24, 16  # a number with more codes than that is a measure
_MOST_CHANGES = 0.02  # of a panel's rows, in a column that was joined on by person
_BAND_GROWTH = 1.5
_NOTICE = np.timedelta64(90, "D")


@dataclass(frozen=True)
class JudgedJobs:
    """Some rows of a job history."""

    row: np.ndarray
    start: np.ndarray
    length: np.ndarray  # in days; so far, if it is open
    has_ended: np.ndarray
    is_last: np.ndarray  # of its spell


class JudgedRows:
    """Some training people's rows, and what the rules need to know of them."""

    def __init__(
        self, table: Table, histories: Histories, training: np.ndarray, most: int = _MOST_ROWS
    ) -> None:
        self._histories, self._training = histories, training
        self.table, self.layout, self.now = table, histories.layout, histories.now
        self.steps_a_year = max(round(steps_a_year(histories.step) or 1), 1)
        self.is_panel = self.layout.shape == "panel"
        self.has_calendar = self.layout.shape != "durations"
        spells = _with_every_exit(table, histories)
        self.all_rows = spells.row
        served = np.arange(len(spells)) - first_of_run(starts_of_runs(spells.last_row))
        self.last_anchor, self.period_days = histories.spells.anchor.max(), None
        if self.is_panel and histories.dated:
            self.period_days = np.ptp(histories.spells.anchor) / max(histories.now, 1)
        self.current_rows = histories.spells.row[histories.spells.current]
        watched = training[spells.reach[training] > 0]
        if self.is_panel and histories.scheduled:  # Their columns may be a leaver's already.
            notice = histories.scheduled.day - self.last_anchor
            watched = watched[notice[spells.person[watched]] > _NOTICE.astype(float)]
        rows = subsample(watched, most, np.random.default_rng(0))
        if not self.is_panel:  # A spell that `repeats` keeps twice is no more evidence for that.
            alike = np.column_stack([spells.person[rows], spells.origin[rows], spells.time[rows]])
            rows = rows[np.sort(np.unique(alike, axis=0, return_index=True)[1])]
        self.spells, self.served = spells.take(rows), served[rows]
        current = subsample(
            training[spells.current[training]], _MOST_CURRENT, np.random.default_rng(0)
        )
        self.rows = spells.row[np.append(rows, current)]
        self.rows_before = spells.row[np.append(rows, current) - 1]  # where `served` is not 0
        self.all_served = served[np.append(rows, current)]
        self._all_origins = spells.origin[np.append(rows, current)]
        self.rows_a_person = len(rows) / len(np.unique(self.spells.person))
        self.period = np.zeros(len(rows), np.intp)
        # Who leaves in the end and, in a panel, by the next period.
        self.exits = [self.spells.exited]
        self.first_rows = self.spells
        if self.is_panel:
            self.period = self.spells.origin.astype(np.intp)
            self.exits.append(self.spells.exited & (self.spells.time == 1))
            # Those in the first period came at unknown times, and are the ones who had stayed.
            is_first = ((served == 0) | np.roll(spells.is_backdated, 1)) & ~spells.is_backdated
            firsts = training[is_first[training] & (spells.origin[training] > 0)]
            self.first_rows = spells.take(subsample(firsts, _MOST_ROWS, np.random.default_rng(0)))
        self.usual = [group_means(self.period, each) for each in self.exits]

    @cached_property
    def whole_people(self) -> "JudgedRows":
        """Fewer people, but every row of each."""
        histories, person = self._histories, self._histories.spells.person
        is_chosen = golden_ratio_hash(person) * (person.max() + 1) < _MOST_PEOPLE
        is_training = np.zeros(len(person), bool)
        is_training[self._training] = True
        chosen = replace(histories, spells=histories.spells.take(is_chosen))
        return JudgedRows(self.table, chosen, np.flatnonzero(is_training[is_chosen]), len(person))

    @cached_property
    def jobs(self) -> JudgedJobs | None:
        if (jobs := self._histories.jobs) is None:
            return None
        spells, until = self._histories.spells, jobs.until
        now = self.last_anchor
        is_training = np.zeros(jobs.person.max() + 1, bool)
        is_training[spells.person[self._training]] = True
        places = np.flatnonzero(is_training[jobs.person] & (jobs.start <= now))
        places = subsample(places, _MOST_ROWS, np.random.default_rng(0))
        start, until, is_last = jobs.start[places], until[places], np.append(jobs.begins[1:], True)
        length = np.minimum(until, now) - start
        return JudgedJobs(jobs.row[places], start, length, until <= now, is_last[places])

    @cached_property
    def service_bands(self) -> np.ndarray:
        """For each of a panel's `rows`. Each band is half as long again as the one before.

        Band 0 has the people of the first period, whose service is unknown.
        """
        bands = np.log(self.all_served + 1) / np.log(_BAND_GROWTH)
        return np.where(self._all_origins > self.all_served, bands.astype(np.intp) + 1, 0)

    @cached_property
    def careers(self) -> Careers:
        return Careers(self.first_rows, self.now, self.layout.shape)

    @cached_property
    def lifelines(self) -> Lifelines | None:
        if not self.has_calendar or not np.ptp(self.spells.origin):
            return None
        dated = self._histories.dated
        return Lifelines(self.spells, self.served, self.now, dated=dated, panel=self.is_panel)

    @cached_property
    def follows(self) -> np.ndarray:
        """For each row but the first, whether it is of the same spell as the row before."""
        return ~starts_of_runs(self.spells.last_row)[1:]

    @cached_property
    def timekeepers(self) -> list[np.ndarray]:
        """Periods on record, and the first few columns that keep time: service, age or a date."""
        if not self.is_panel:
            others = (each for each in self.table.columns if each.name not in self.layout.columns)
            dates = [each for each in others if _is_date(each)][:_MOST_TIMEKEEPERS]
            return [bounded(each.positions()[self.spells.row]) for each in dates]
        is_entrant = self.spells.origin > self.served  # so that all their service is on record
        found = [self.served.astype(float), np.where(is_entrant, self.served, np.nan)]
        for column in self.table.columns:
            if column.is_ordered and len(found) < _MOST_TIMEKEEPERS:
                values = bounded(column.positions()[self.spells.row])
                if _keeps_time(np.diff(values)[self.follows], is_date=_is_date(column)):
                    found.append(values)
        return found


class Suspect:
    """A column on the sample's rows. `all_values` and `all_codes` go on to some current people."""

    def __init__(self, column: Column, sample: JudgedRows) -> None:
        self.column, self.sample, self.spells = column, sample, sample.spells
        self.all_values, self.all_codes = read_values(column, sample.rows)
        self.values = None if self.all_values is None else self.all_values[: len(self.spells)]
        self.codes = self.all_codes[: len(self.spells)]
        self.is_date = _is_date(column)
        self.is_measure = column.is_ordered and self.all_codes.max() >= _MOST_LABELS

    @property
    def is_dated_beside_hires(self) -> bool:
        """Such as a birth date, which is earlier for earlier hires, and honestly so."""
        return self.is_date and self.sample.layout.shape == "dates"

    @cached_property
    def predates_hire(self) -> bool:
        """If so, its values are honest however well they tell who leaves. Its blanks may not be."""
        if self.values is None or (lifelines := self.sample.lifelines) is None:
            return False
        if self.is_date and not self.is_one_value_a_person:
            return False
        return lifelines.predates_hire(self.values, is_date=self.is_date)

    @cached_property
    def is_one_value_a_person(self) -> bool:
        """In a panel, a column that changes from row to row is taken to be as of its row."""
        if not self.sample.is_panel:
            return True
        changes = np.diff(self.codes)[self.sample.follows]
        return bool(np.count_nonzero(changes) <= _MOST_CHANGES * len(changes))


def read_values(column: Column, rows: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """The values, if they have an order, and a code for each label or band: 0 for a blank."""
    if not column.is_ordered:
        return None, column.groups().codes[rows].astype(np.intp) + 1
    values = bounded(column.positions()[rows])
    return values, band_codes(values, _BANDS, rough=True).astype(np.intp) + 1


def leak_found(how: str, **evidence: float) -> Finding:
    figures: dict[str, float | str] = {
        name: round(float(value), 4) for name, value in evidence.items()
    }
    return Finding(Role.LEAK, f"{Role.LEAK}: {how}", figures)


def ask_when_known(column: Column, evidence: str) -> None:
    name = as_pattern(column.name)
    answers = [
        Answer("Yes, use it", {"include": [name]}),
        Answer("No, it changes with service or at the exit", {"exclude": [name]}),
    ]
    text = f"{evidence} Does {column.name!r} hold what was known at the hire?"
    ask(Question(column.name, text, answers))


def _is_date(column: Column) -> bool:
    return column.is_ordered and column.kind != "number"


def _keeps_time(change: np.ndarray, *, is_date: bool) -> bool:
    """From one row of a person to the next, a date hardly ever moves, and a count only rises."""
    rises, falls = np.count_nonzero(change > 0), np.count_nonzero(change < 0)
    if is_date:
        return bool(rises + falls < len(change) / 50)
    return bool(rises > max(len(change) / 20, 50 * falls))


def _with_every_exit(table: Table, histories: Histories) -> Spells:
    """Records treat as leavers those whom `event` does not count, and those serving notice."""
    spells, layout = histories.spells, histories.layout
    if layout.shape == "panel":
        stops = ~spells.exited & (spells.time < spells.reach)
        return replace(spells, exited=spells.exited | stops, time=spells.time + stops)
    has_gone = ~spells.current
    if layout.end:  # An end that has passed may be a rehire's old one, or stand for none.
        now, ends = np.datetime64(histories.now_label), table[layout.end].dates()[spells.row]
        has_gone |= (ends > now) & (ends <= now + _NOTICE)
    return replace(spells, exited=has_gone)
