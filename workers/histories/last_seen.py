"""Files in which everyone has an end, because for those who stayed it is the day last seen."""

from dataclasses import dataclass, replace

import numpy as np

from ...shared.errors import Answer, Question
from ...shared.questions import ask
from ...shared.table import Table
from ..people.vocabulary import says_gone
from .calendar import DAYS_A_YEAR, day_label, day_of
from .rehires import DatedRows
from .spells import Layout

_TOO_MANY_AT_ONCE = 0.2  # of the last year's people, to have left on the file's last day
_FEWEST_AT_ONCE = 5


@dataclass(frozen=True)
class LastSeen:
    records: DatedRows  # those of people who were seen on the last day are open
    is_lost: np.ndarray  # by the file's row: whether the person was lost to view, and did not leave
    day: str | None = None


def last_seen(table: Table, layout: Layout, records: DatedRows, notes: list[str]) -> LastSeen:
    """In any other file a past end is an exit, of the event's kind or of another."""
    is_lost, stayed = np.zeros(len(table), bool), records.is_last
    if records.end[stayed].max() > day_of(table.today.isoformat(), "as-of"):
        return LastSeen(records, is_lost)
    if layout.event:
        groups = table.flag_column(layout.event).groups()
        is_gone = np.array([*map(says_gone, groups.labels), False])[groups.codes[records.row]]
        stayed = stayed & ~records.is_exit & ~is_gone
        if not stayed.any():
            return LastSeen(records, is_lost)
        is_lost[records.row[stayed]] = True
    day = records.end[stayed].max()
    is_there = stayed & (records.end == day)
    lately = int((stayed & (records.end > day - DAYS_A_YEAR)).sum())
    if not layout.event and not _have_stayed(layout, day, int(is_there.sum()), lately):
        return LastSeen(records, is_lost)
    notes.append(
        f"Everyone has an end, so the {is_there.sum():,} whose {layout.end!r} is {day_label(day)} "
        "count as there then."
    )
    opened = replace(records, end=np.where(is_there, np.inf, records.end))
    return LastSeen(opened, is_lost, day_label(day))


def _have_stayed(layout: Layout, day: float, count: int, people: int) -> bool:
    if count < max(_TOO_MANY_AT_ONCE * people, _FEWEST_AT_ONCE):
        return False
    if layout.old_ends is None:
        text = (
            f"Everyone has an end, and for {count:,} people it is {day_label(day)}, the file's "
            "last day. Did they leave then?"
        )
        answers = [
            Answer("No, that is the day of the export", {"old_ends": "stayed"}),
            Answer("Yes", {"old_ends": "left"}),
        ]
        ask(Question(layout.end or "end", text, answers))
    return layout.old_ends != "left"
