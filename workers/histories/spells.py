"""The one form into which panels, dates and durations are read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from ...shared.errors import UserError
from ...shared.specs.survival import HistorySpec, Shape
from ...shared.table import Groups, Table
from ..stats.arrays import distinct_codes, last_of_run, starts_of_runs


@dataclass(frozen=True)
class Layout:
    """The options that say what the columns mean. A saved model keeps them."""

    shape: Shape
    id: str | None
    period: str | None
    start: str | None
    end: str | None
    duration: str | None
    event: str | None
    reason: str | None
    step: str | None
    as_of: str | None
    observed_from: str | None
    repeats: str
    present: str | None = None
    leave: str | None = None
    window: str | None = None
    rehire_date: str | None = None
    undated_exits: str | None = None
    old_ends: str | None = None
    early_ends: str | None = None
    overlaps: str | None = None
    later_ends: str | None = None
    few_exits: str | None = None
    unlisted: Sequence[str] = ()
    # Not options. A job history is read as a panel, unless a model has fixed the shape.
    is_fixed: bool = False
    staying: tuple[str, ...] = ()  # labels of the event's column that current staff had
    status: str | None = None  # a column that agreed with the ends about who has left

    @staticmethod
    def of(spec: HistorySpec) -> "Layout":
        names = [each.name for each in fields(Layout) if hasattr(spec, each.name)]
        return Layout(**{name: getattr(spec, name) for name in names})

    @property
    def columns(self) -> list[str]:
        names = [self.id, self.period, self.start, self.end, self.duration, self.event, self.reason]
        return [name for name in names if name]


@dataclass(frozen=True)
class Spells:
    """One entry for each row that is modelled, watched from its time 0. Times are in steps.

    In a panel time 0 is the row's period, rows are in order of person and period, and an exit's
    `time` is that of the first period without the person. Otherwise time 0 is the hire.
    """

    row: np.ndarray  # in the file
    last_row: np.ndarray  # the file's row that would hold the reason for the exit
    person: np.ndarray
    entry: np.ndarray  # when watching began
    time: np.ndarray  # of the exit, or when watching ended
    exited: np.ndarray  # in any way, whatever `event` marks
    current: np.ndarray  # whether the person is there now
    origin: np.ndarray  # time 0 on the calendar, which starts when the records do
    reach: np.ndarray  # in a panel, how far the records would show someone who stayed
    anchor: np.ndarray  # time 0 in days since 1970, or as a plain period's number

    def __len__(self) -> int:
        return len(self.row)

    @staticmethod
    def undated(
        rows: np.ndarray, person: np.ndarray, time: np.ndarray, exited: np.ndarray
    ) -> "Spells":
        """Spells from the hire, with no calendar. Whoever has not left is there now."""
        zeros = np.zeros(len(rows))
        return Spells(
            rows, rows, person, zeros, time, exited, ~exited, zeros, zeros + np.inf, zeros
        )

    def take(self, rows: np.ndarray) -> "Spells":
        return Spells(**{name: values[rows] for name, values in vars(self).items()})

    @property
    def is_backdated(self) -> np.ndarray:
        """Rows of a hire whom no snapshot had shown yet. They count as staff, and no more.

        Their values are a later snapshot's, to which the person is bound to last, so they have no
        outcome: their `time` is 0, and their `reach` negative.
        """
        return self.reach < 0

    def from_first_rows(self, begins: np.ndarray) -> "Spells":
        """A panel's spells, which start at these rows. Each is watched once it has been seen."""
        first = np.flatnonzero(begins)
        unseen = np.bincount(np.cumsum(begins) - 1, self.is_backdated).astype(np.intp)
        seen = np.minimum(first + unseen, last_of_run(begins)[first])
        entry = (seen - first).astype(float)
        return replace(
            self.take(first), entry=entry, time=entry + self.time[seen], exited=self.exited[seen]
        )

    @property
    def leavers(self) -> int:
        return len(distinct_codes(self.person[self.exited]))

    def served(self, *, panel: bool) -> np.ndarray:
        """Where in the models' time a forecast for someone who is there now begins."""
        return np.zeros(len(self)) if panel else self.time

    def as_known_at(self, moment: float, *, panel: bool) -> "Spells":
        """The same rows as records that end at this point of the calendar would show them."""
        reach = moment - self.origin
        exited = self.exited & (self.time <= reach)
        there = (reach == 0) if panel else (reach >= 0) & (self.time >= reach) & ~exited
        there &= ~self.is_backdated
        return replace(self, time=np.clip(reach, 0, self.time), exited=exited, current=there)


@dataclass(frozen=True)
class Jobs:
    """Rows in order of person and `start`. Days count from 1970."""

    row: np.ndarray
    person: np.ndarray
    start: np.ndarray
    begins: np.ndarray  # whether the row is a spell's first
    # The rest are the same for all the rows of a spell.
    end: np.ndarray  # infinite if the person is still there
    is_exit: np.ndarray  # whether the end counts as an exit
    last_row: np.ndarray

    @property
    def until(self) -> np.ndarray:
        """The day on which each row is no longer in force."""
        is_last = last_of_run(self.begins) == np.arange(len(self.row))
        return np.where(is_last, self.end, np.minimum(np.roll(self.start, -1), self.end))


@dataclass(frozen=True)
class ScheduledEnds:
    """By person, the ends that today's people are known to have; infinite where there is none."""

    day: np.ndarray
    horizon: np.ndarray  # the first without the person


@dataclass(frozen=True)
class Histories:
    """Who was there when. The table's rows say what was known of them then."""

    layout: Layout
    spells: Spells
    ids: list[str] | None  # by `Spells.person`; None where each row is a person
    step: str  # one step in words, such as `month` or `6 months`
    now: float  # the calendar's end; 0 for durations, which have no calendar
    now_label: str
    calendar: list[str]  # a label for each whole step of the calendar
    dated: bool  # whether `Spells.anchor` is in days
    notes: list[str]
    facts: dict[str, Any]  # for summary.json
    markers: list[str] = field(default_factory=list)  # further columns that said who has left
    assumed: list[str] = field(default_factory=list)  # what the headline must say
    scheduled: ScheduledEnds | None = None
    jobs: Jobs | None = None  # a job history's own rows, whose days its periods round off

    def id_of(self, spells: Spells) -> np.ndarray:
        """Each row's id, or its row number where the file has no ids."""
        return spells.row if self.ids is None else np.array(self.ids, object)[spells.person]


def refuse(table: Table, faulty: np.ndarray, fault: str, advice: str) -> None:
    """Stops the job if any of the file's rows is faulty, and says which and what to do."""
    if faulty.any():
        raise UserError(f"{fault} in {table.name_rows(faulty)}; {advice}")


def usable_rows(table: Table, known: np.ndarray, name: str, notes: list[str]) -> np.ndarray:
    if not known.any():
        raise UserError(f"column {name!r} is empty; fill it in, or name another column")
    if not known.all():
        notes.append(f"Left out, with no {name!r}: {table.name_rows(np.flatnonzero(~known))}.")
    return np.flatnonzero(known)


def read_people(table: Table, layout: Layout) -> Groups:
    if layout.id is None:
        return Groups(np.arange(len(table), dtype=np.int32), [])
    people = table[layout.id].groups()
    refuse(table, people.codes < 0, f"{layout.id!r} is empty", "fill it in, or remove those rows")
    return people


def count_people(codes: np.ndarray, person: np.ndarray) -> np.ndarray:
    """How many different people have each code, from 0 up."""
    count = int(codes.max(initial=0)) + 1
    pairs = np.sort(person.astype(np.int64) * count + codes)
    return np.bincount(pairs[starts_of_runs(pairs)] % count, minlength=count)
