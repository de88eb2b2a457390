"""The day from which to forecast, and whether the ends after it were already known then."""

from dataclasses import dataclass

import numpy as np

from ...shared.errors import Answer, Question
from ...shared.questions import ask
from ...shared.table import Table
from .calendar import DAYS_A_YEAR, day_label, day_of, days_ahead
from .labels import blanks_are_staff, status_beside
from .lulls import THIN, YEARS_COMPARED, seen_and_usual, thins_out
from .rehires import DatedRows
from .spells import Jobs, Layout, ScheduledEnds

_HIRES_MISSED = 3  # that would usually have followed `as_of`, had the file outlived it
_EXPORT_DELAY = 14  # days by which a file may be younger than its `as_of`
_USUAL_NOTICE, _LONGEST_NOTICE = 100, 183  # days
_AS_USUAL = 2  # exits go on as before if their count is within this factor of the usual
_MOST_HORIZONS, _YEARS_OF_CONTRACTS = 120, 10
_MOST_SCHEDULED = 0.5  # of the staff; with more, these may be contracts that are renewed


@dataclass(frozen=True)
class ExportDate:
    as_of: float
    latest: float  # the last day whose events have happened
    are_ends_known: bool  # those after `as_of`


def export_date(
    table: Table, layout: Layout, records: DatedRows, closes: np.ndarray | None, notes: list[str]
) -> ExportDate:
    """Hires and exits go on at their usual rates until the export. After it come scheduled ones.

    `closes` marks the records that start with an exit, where exits are rows of their own.
    """
    today = day_of(table.today.isoformat(), "as-of")
    given = day_of(layout.as_of, "as-of") if layout.as_of else None
    opens = np.ones(len(records.row), bool) if closes is None else ~closes
    hires, ends = records.start[opens], np.where(opens, records.end, records.start)
    hires = np.sort(hires[hires <= today])
    is_past = (ends <= today) & (records.end >= records.start)
    if layout.later_ends == "hidden" or not hires.size:
        last = np.append(hires, ends[is_past]).max(initial=-np.inf if given is None else given)
        return ExportDate(last if given is None else given, last, are_ends_known=False)

    is_late = is_past & (ends > hires[-1])
    on_notice, have_left = _by_status(table, layout, records, is_late, hires[-1])
    exits = np.sort(ends[is_past & ~on_notice])
    last = _last_real_day(hires, exits)
    last_hire = thins_out(hires, last)
    # Ends that go on after the hires have stopped may be scheduled, or hiring may be frozen.
    is_doubtful = last - last_hire > _longest_gap(hires[hires <= last_hire]) and not have_left
    if given is None:
        has_future = bool((np.isfinite(ends) & (ends > today)).any())
        if is_doubtful and (
            has_future or _look_scheduled(exits, last_hire, thins_out(exits, last))
        ):
            ask(_about_export(layout, last_hire, last, int((exits > last_hire).sum())))
        elif is_doubtful:
            notes.append(
                f"Hires all but stop on {day_label(last_hire)} while exits go on, as in a freeze. "
                "If later hires are only missing from the file, give that date as --as-of."
            )
        if count := np.count_nonzero(is_past & (ends > last)):
            notes.append(
                f"The records stop on {day_label(last)}, but for {count:,} later ends, which are "
                "taken as scheduled. --as-of sets another date."
            )
        return ExportDate(last, last, are_ends_known=True)

    if layout.later_ends == "known" or last <= given + _EXPORT_DELAY:
        return ExportDate(given, min(given, last), are_ends_known=True)
    if is_doubtful and last_hire <= given + _EXPORT_DELAY:
        is_at_the_stop = given - last_hire <= _longest_gap(hires[hires <= last_hire])
        if is_at_the_stop or last - given <= _LONGEST_NOTICE:
            return ExportDate(given, given, are_ends_known=True)
    if hires[-1] <= given and last - given <= _LONGEST_NOTICE and not have_left:
        if seen_and_usual(hires, np.array([given]), last)[1][0] >= _HIRES_MISSED:
            return ExportDate(given, given, are_ends_known=True)
        ask(_about_later_ends(layout, given, int((is_past & (ends > given)).sum())))
    return ExportDate(given, last, are_ends_known=False)


def scheduled_ends(
    layout: Layout, jobs: Jobs, export: ExportDate, step: str
) -> ScheduledEnds | None:
    there = jobs.begins & (jobs.start <= export.as_of) & (jobs.end > export.as_of)
    ending = there & jobs.is_exit & (jobs.end <= export.as_of + _YEARS_OF_CONTRACTS * DAYS_A_YEAR)
    if not export.are_ends_known or not ending.any():
        return None
    if layout.later_ends is None and ending.sum() > _MOST_SCHEDULED * there.sum():
        text = (
            f"{ending.sum():,} of the {there.sum():,} people there on {day_label(export.as_of)} "
            "have a later end. Will they leave then?"
        )
        answers = [
            Answer("Yes", {"later_ends": "known"}),
            Answer(
                "No, such ends are moved on or stand for none",
                {"later_ends": "hidden", "as_of": day_label(export.as_of)},
            ),
        ]
        ask(Question(layout.end or "end", text, answers))
    day = np.full(jobs.person.max() + 1, np.inf)
    day[jobs.person[ending]] = jobs.end[ending]
    horizon = np.searchsorted(days_ahead(export.as_of, _MOST_HORIZONS, step), day) + 1
    return ScheduledEnds(day, np.where(np.isinf(day), np.inf, horizon))


def _by_status(
    table: Table, layout: Layout, records: DatedRows, is_late: np.ndarray, last_hire: float
) -> tuple[np.ndarray, bool]:
    """Which late ends are those of people who are still staff, and whether all the rest have left.

    A reason for an exit may be filled in when notice is given, so it does not show that.
    """
    if not is_late.any():
        return is_late, False
    judged = records.is_last & (np.isinf(records.end) | (records.end <= last_hire))
    status = status_beside(table, layout, records.row[judged], np.isfinite(records.end[judged]))
    if status is None:
        return np.zeros_like(is_late), False
    on_notice = is_late & records.is_last & status.there[records.row]
    rest = records.row[is_late & records.is_last & ~on_notice]
    return on_notice, bool(status.gone[rest].all()) and not blanks_are_staff(table[status.name])


def _look_scheduled(exits: np.ndarray, last_hire: float, last_exit: float) -> bool:
    """Exits that go on as usual, for longer than notice runs, show a freeze on hiring instead."""
    if last_exit - last_hire <= _USUAL_NOTICE:
        return True
    seen, usual = seen_and_usual(exits, np.array([last_hire]), last_exit)
    is_as_usual = usual[0] / _AS_USUAL <= seen[0] <= usual[0] * _AS_USUAL
    return last_exit - last_hire <= DAYS_A_YEAR and not is_as_usual


def _last_real_day(hires: np.ndarray, exits: np.ndarray) -> float:
    """The last of these sorted days, unless hires and exits all but stop together before it."""
    events = np.sort(np.append(hires, exits))
    day = thins_out(events, events[-1])
    seen, usual = seen_and_usual(exits, np.array([day]), events[-1])
    before = hires[hires <= day]
    if before.size and seen[0] <= THIN * usual[0] and day - before[-1] <= _longest_gap(before):
        return day
    return float(events[-1])


def _longest_gap(days: np.ndarray) -> float:
    """Between the sorted days of their last two years."""
    recent = days[days >= days[-1] - YEARS_COMPARED * DAYS_A_YEAR]
    return float(np.diff(recent).max(initial=_EXPORT_DELAY))


def _about_export(layout: Layout, last_hire: float, last: float, count: int) -> Question:
    first, second = day_label(last_hire), day_label(last)
    text = (
        f"Hires stop on {first}, but {count:,} ends follow, until {second}. Had those people left "
        "when the file was made?"
    )
    answers = [
        Answer(f"No, their ends were scheduled by {first}", {"as_of": first}),
        Answer(f"Yes, the file runs to {second}", {"as_of": second}),
    ]
    return Question(layout.end or "end", text, answers)


def _about_later_ends(layout: Layout, as_of: float, count: int) -> Question:
    text = f"{count:,} ends and no hires come after {day_label(as_of)}. Were they known by then?"
    answers = [
        Answer("Yes, they were scheduled; put them in the forecast", {"later_ends": "known"}),
        Answer("No, the file was made later; hide them", {"later_ends": "hidden"}),
    ]
    return Question(layout.end or "end", text, answers)
