"""Dates that disagree with each other or with a status: rehires, and exits with no date."""

from dataclasses import dataclass, replace

import numpy as np

from ...shared.errors import Answer, Question
from ...shared.questions import ask
from ...shared.table import Table
from ..people.vocabulary import REHIRE
from ..report.wording import counted
from ..stats.arrays import golden_ratio_hash, starts_of_runs
from .calendar import day_label, days_in, person_day_keys
from .labels import Status, status_beside
from .spells import Layout

_FEWEST_PLACEHOLDERS, _NEARLY_ALL = 5, 0.9
_UNIX_EPOCH = (-1, 0)  # 1970-01-01, also as it shows west of Greenwich
EARLY_END_ANSWERS = [
    Answer("They were rehired, and are there now", {"early_ends": "rehired"}),
    Answer("The rows are faulty; leave them out", {"early_ends": "drop"}),
    Answer("In those rows alone, the two dates are swapped", {"early_ends": "swap"}),
]


@dataclass(frozen=True)
class DatedRows:
    """Rows with their days. A row that shows a rehire is here twice."""

    row: np.ndarray
    person: np.ndarray
    start: np.ndarray
    end: np.ndarray  # infinite where there is none
    is_exit: np.ndarray  # whether `event` marks the row or, without it, always
    is_rehire: np.ndarray  # whether it follows an exit, however soon

    def take(self, places: np.ndarray) -> "DatedRows":
        return DatedRows(**{name: values[places] for name, values in vars(self).items()})

    def in_order(self) -> "DatedRows":
        order = np.argsort(person_day_keys(self.person, self.start), kind="stable")
        is_first = starts_of_runs(self.person[order], self.start[order])
        # Few rows share a person and start, and only they need the slower sort by several keys.
        tied = np.flatnonzero(~(is_first & np.append(is_first[1:], True)))
        rows = order[tied]
        order[tied] = rows[np.lexsort((self.row[rows], self.end[rows], np.cumsum(is_first[tied])))]
        return self.take(order)

    @property
    def is_last(self) -> np.ndarray:
        return np.append(starts_of_runs(self.person)[1:], True)

    def with_rehires(self, places: np.ndarray, days: np.ndarray) -> "DatedRows":
        """Those at these places left at their end, and have been back since these days."""
        both = self.take(np.append(np.arange(len(self.row)), places))
        added = slice(len(self.row), None)
        both.start[added], both.end[added], both.is_rehire[added] = days, np.inf, True
        return both.in_order()


def some_day(after: np.ndarray, until: np.ndarray | float, rows: np.ndarray) -> np.ndarray:
    """Stands in for unknown days. They are spread evenly, so that rates come out right."""
    return np.ceil(after + np.maximum(until - after, 0) * golden_ratio_hash(rows + 1))


def without_placeholders(records: DatedRows, name: str, notes: list[str]) -> DatedRows:
    """One end date that is before the hire for nearly all who have it stands for no end."""
    early, end = records.end < records.start, records.end
    for day, count in zip(*np.unique(end[early], return_counts=True), strict=True):
        if day in _UNIX_EPOCH or (
            count >= _FEWEST_PLACEHOLDERS and count >= _NEARLY_ALL * (end == day).sum()
        ):
            notes.append(f"In {name!r}, {day_label(day)} is taken to mean no end.")
            end = np.where(end == day, np.inf, end)
    return replace(records, end=end)


class Reconciler:
    """Makes one account of records in order. `latest` is the file's last day that has passed."""

    def __init__(self, table: Table, layout: Layout, latest: float, notes: list[str]) -> None:
        self.table, self.layout, self.latest, self.notes = table, layout, latest, notes
        self.markers: list[str] = []  # columns that were found to say who has left
        self.status = layout.status
        self.undated = np.zeros(len(table), bool)  # the rows whose end only stands in for one

    def reconciled(self, records: DatedRows) -> DatedRows:
        records = self._rehire_dates(records)
        judged = records.is_last & (records.end >= records.start)
        judged &= np.isinf(records.end) | (records.end <= self.latest)
        ended = np.isfinite(records.end[judged])
        status = status_beside(self.table, self.layout, records.row[judged], ended)
        records = self._early_ends(records, status)
        records = self._same_starts(records)
        if status:
            self.status = status.name
            records = self._old_ends(records, status)
        return self._undated_exits(records, status)

    def _rehire_dates(self, records: DatedRows) -> DatedRows:
        name = self.layout.rehire_date or self._ask_about_rehire_dates(records)
        if name is None or name not in self.table:
            return records
        self.markers.append(self.table[name].name)
        days = days_in(self.table, name)[records.row]
        back = np.flatnonzero(records.is_last & (days > records.end))
        if back.size:
            self.notes.append(
                f"{counted(back.size, 'person', 'people')} left and came back, as {name!r} shows."
            )
        # Where the first exit was overwritten, only the spell since the rehire is known.
        is_alone = records.is_last & starts_of_runs(records.person)
        is_later = is_alone & (days > records.start) & (days <= records.end)
        records = replace(records, start=np.where(is_later, days, records.start))
        return records.with_rehires(back, days[back])

    def _ask_about_rehire_dates(self, records: DatedRows) -> str | None:
        """A date such as that of the last pay also follows exits, but most leavers have one."""
        has_left = records.is_last & (records.end <= self.latest)
        leavers = records.take(has_left)
        for column in self.table.columns:
            if column.kind != "date" or column.problem:
                continue
            days = days_in(self.table, column.name)[records.row]
            if np.count_nonzero(days < records.start) > np.count_nonzero(days >= records.start):
                continue  # mostly before the hire, as a birth is, so the others are slips
            days = days[has_left]
            after = (days > leavers.end) & (days > leavers.start) & (leavers.end >= leavers.start)
            is_rare = np.count_nonzero(days > leavers.start) < len(days) / 2
            if after.any() and (is_rare or REHIRE.occur_in(column.name)):
                text = (
                    f"{column.name!r} is after {self.layout.end!r} in "
                    f"{self.table.name_rows(leavers.row[after])}. Did those people come back then?"
                )
                answers = [
                    Answer("Yes, it is the date of a rehire", {"rehire_date": column.name}),
                    Answer("No", {"rehire_date": "none"}),
                ]
                ask(Question(column.name, text, answers))
                return column.name
        return None

    def _early_ends(self, records: DatedRows, status: Status | None) -> DatedRows:
        """A rehire's date may overwrite the hire's, and leave the old end standing."""
        early = records.end < records.start
        if not early.any():
            return records
        layout, choice = self.layout, self.layout.early_ends
        fault = f"{layout.end!r} is before {layout.start!r} in "
        fault += self.table.name_rows(records.row[early])
        is_back = early & records.is_last
        if choice is None and status and (status.there | status.gone)[records.row[is_back]].all():
            is_back &= status.there[records.row]
        elif choice == "drop":
            is_back[:] = False
        elif choice is None and is_back.any():
            ask(Question(layout.end or "end", f"{fault}. Why is that?", EARLY_END_ANSWERS))
        self.notes.append(
            f"{fault}. Counted as rehires who are there now: {is_back.sum():,}. "
            f"Left out: {(early & ~is_back).sum():,}."
        )
        records = replace(records, end=np.where(is_back, np.inf, records.end))
        return records.take(~early | is_back)

    def _same_starts(self, records: DatedRows) -> DatedRows:
        """Rows of one person and start are records of one spell, or else a rehire's two spells."""
        count = len(records.row)
        first = starts_of_runs(records.person, records.start)
        if first.all():
            return records
        # Where current staff are on several rows too, an open row is only an earlier record.
        is_open = np.isinf(records.end)
        open_rows = np.bincount(np.cumsum(first), is_open)
        are_periodic = np.count_nonzero(open_rows > 1) > np.count_nonzero(open_rows) / 2
        is_followed = np.append(~first[1:], False)
        is_copy = np.append(~starts_of_runs(records.person, records.start, records.end)[1:], False)
        records = records.take(~is_copy & ~(is_followed & (records.end == records.start)))
        again = ~starts_of_runs(records.person, records.start)
        choice = "left" if are_periodic and not self.layout.old_ends else self.layout.old_ends
        if choice is None and again.any():
            second = int(again.argmax())
            rows = self.table.name_rows(records.row[[second - 1, second]])
            people = counted(len(np.unique(records.person[again])), "person", "people")
            choice = self._ask_about_old_ends(
                f"For {people}, a row ends while another with the same {self.layout.start!r} "
                f"goes on after it, as in {rows}."
            )
        if choice == "rehired":
            day = some_day(np.roll(records.end, 1), records.end.clip(max=self.latest), records.row)
            start = np.where(again, np.minimum(day, records.end), records.start)
            records = replace(records, start=start, is_rehire=records.is_rehire | again).in_order()
            self._note_rehires(records.row[again])
        else:
            if choice == "left":
                records = records.take(~(again & np.isinf(records.end)))
            is_last = np.append(starts_of_runs(records.person, records.start)[1:], True)
            records = records.take(is_last)
        if repeated := count - len(records.row):
            self.notes.append(
                f"A person and hire date are repeated in {counted(repeated, 'row')}, and the last "
                "of each stands for the spell. If they are periods, --period in place of --start "
                "and --end makes use of them all."
            )
        return records

    def _old_ends(self, records: DatedRows, status: Status) -> DatedRows:
        """An end after the last hire may be a notice period's, so it contradicts no status."""
        last_hire = records.start[records.start <= self.latest].max(initial=-np.inf)
        old = records.is_last & status.there[records.row] & (records.end < last_hire)
        if not old.any():
            return records
        self.markers.append(status.name)
        choice = self.layout.old_ends or self._ask_about_old_ends(
            f"{status.name!r} shows {counted(old.sum(), 'person', 'people')} as still employed "
            f"although their {self.layout.end!r} has passed "
            f"({self.table.name_rows(records.row[old])})."
        )
        if choice == "stayed":
            return replace(records, end=np.where(old, np.inf, records.end))
        if choice == "left":
            return records
        self._note_rehires(records.row[old])
        days = some_day(records.end[old], self.latest, records.row[old])
        records = replace(records, is_exit=records.is_exit | old)
        return records.with_rehires(np.flatnonzero(old), days)

    def _ask_about_old_ends(self, evidence: str) -> str:
        answers = [
            Answer("They left, and were rehired", {"old_ends": "rehired"}),
            Answer("They left for good", {"old_ends": "left"}),
            Answer("They never left", {"old_ends": "stayed"}),
        ]
        ask(Question(self.layout.end or "end", f"{evidence} What became of them?", answers))
        return "rehired"

    def _note_rehires(self, rows: np.ndarray) -> None:
        if rows.size:
            self.notes.append(
                f"Spread over the time since each exit: {counted(rows.size, 'undated rehire')}."
            )

    def _undated_exits(self, records: DatedRows, status: Status | None) -> DatedRows:
        layout = self.layout
        is_open = records.is_last & np.isinf(records.end) & ~records.is_rehire
        is_open &= records.start <= self.latest
        undated = is_open & records.is_exit if layout.event else np.zeros(len(is_open), bool)
        name = self.table.flag_column(layout.event).name if layout.event else ""
        if status and (is_open & status.gone[records.row]).any():
            undated, name = undated | (is_open & status.gone[records.row]), status.name
        if not undated.any():
            return records
        self.markers.append(name)
        evidence = (
            f"By {name!r}, {counted(undated.sum(), 'person', 'people')} left with no "
            f"{layout.end!r} ({self.table.name_rows(records.row[undated])})."
        )
        if layout.undated_exits is None:
            answers = [
                Answer("They have left", {"undated_exits": "left"}),
                Answer("They are still employed", {"undated_exits": "stayed"}),
            ]
            ask(Question(name, f"{evidence} Have they left?", answers))
        if layout.undated_exits == "stayed":
            self.notes.append(f"{evidence} They count as still employed.")
            return records
        self.notes.append(f"{evidence} Their exits are spread over their time on record.")
        self.undated[records.row[undated]] = True
        days = some_day(records.start, self.latest, records.row)
        return replace(records, end=np.where(undated, days, records.end))
