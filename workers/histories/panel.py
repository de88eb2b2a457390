"""A panel as spells: each row's outcome is the count of consecutive later periods seen."""

from dataclasses import replace

import numpy as np

from ...shared.errors import Answer, Question, UserError
from ...shared.questions import ask
from ...shared.table import Groups, Periods, Table
from ..report.wording import counted
from ..stats.arrays import last_of_run, starts_of_runs
from .calendar import DAYS_A_YEAR, count_of, days_of, period_of, step_days, step_words
from .dates import read_dates
from .leave import Absences, leave_days, note_on_leave, without_exits
from .lulls import Lull, is_unrecorded, lull_in_exits, with_end_moved
from .spells import Histories, Layout, Spells, count_people, read_people, refuse
from .status import ask_about_status, exit_rows
from .uneven import in_new_steps
from .vanished import with_vanished_settled

_FEWEST_TO_JUDGE = 30  # people in a period
_FEWEST_IN_LOG = 3  # people
_INCOMPLETE = 0.5  # of the usual share who stay
# A period also looks incomplete if it loses this many times, and this much more than, any other.
_UNHEARD_OF, _LEAST_EXCESS, _FEWEST_MISSED = 3, 0.1, 20
_STEPS = ("year", "6 months", "quarter", "month", "week", "day")
_STEP_TO_GAP = 1.25  # a default step is at most this many times the usual gap between snapshots
_LEAST_CARRIED = 0.2  # of a snapshot's people are in the next; with fewer, the dates are changes'


def read_panel(table: Table, layout: Layout, settled: set[str]) -> Histories:
    """A gap that is too long for leave ends a spell, and the last period censors it.

    With `event`, exit rows give outcomes only, and a spell that stops with none is an exit too.
    A period that nobody has censors the spells that reach it, since it hides who left when.
    """
    assert layout.period
    people, periods = read_people(table, layout), table[layout.period].periods()
    refuse(
        table, periods.codes < 0, f"{layout.period!r} is empty", "fill it in, or remove those rows"
    )
    if _are_effective_dates(people, periods):
        if not layout.event:
            raise UserError(
                f"{layout.period!r} holds the dates of changes, not of snapshots; say which rows "
                "are exits, as in --event action=Termination"
            )
        dates = replace(layout, start=layout.period, period=None)
        return read_dates(table, dates, np.zeros(len(table), bool))
    first, last = 0, len(periods.labels) - 1
    if layout.observed_from:
        first = period_of(layout.observed_from, periods, "observed-from")
    if layout.as_of:
        last = period_of(layout.as_of, periods, "as-of")
    if first > last:
        raise UserError("--observed-from is after --as-of; give an earlier one, or none")
    notes: list[str] = []
    is_exit_row = exit_rows(table, layout, people.codes, periods.codes, notes)

    rows = np.lexsort((is_exit_row, periods.codes, people.codes))
    rows = rows[(periods.codes[rows] >= first) & (periods.codes[rows] <= last)]
    if not layout.event:
        person, period = people.codes[rows], periods.codes[rows]
        if event := ask_about_status(table, layout, rows, person, period, settled):
            return read_panel(table, replace(layout, event=event), settled)
    rows = _one_a_period(table, layout, rows, people, periods, is_exit_row, notes)
    steps = periods.steps[first : last + 1] - periods.steps[first]
    days, dated = days_of(periods)[first : last + 1], periods.dated or periods.unit == "year"
    if not dated and (layout.step or (layout.leave and leave_days(layout.leave))):
        raise UserError(f"{layout.period!r} holds no dates; leave out --step and --leave")
    unit = "half-year" if periods.unit == "half" else periods.unit
    own_step = count_of(1 if unit == "period" else periods.stride, unit).removeprefix("1 ")
    if new_step := _step_to_take(layout, periods, steps, days, own_step):
        steps = np.arange(len(steps))

    longest, code = leave_days(layout.leave) if dated else 0, periods.codes[rows] - first
    absences = Absences(people.codes[rows], code, is_exit_row[rows], days, longest)
    away = rows[absences.likely_back()]
    places, code = absences.filled()
    rows = rows[places]
    person = people.codes[rows]
    step, closes = steps[code], is_exit_row[rows]
    reach = steps[last_of_run(starts_of_runs(steps - np.arange(len(steps))))][code] - step

    after_exit = np.append(False, closes[:-1])
    begins = starts_of_runs(person, step - np.arange(len(rows))) | closes | after_exit
    end = last_of_run(begins)
    following = np.minimum(end + 1, len(rows) - 1)
    exited = reach[end] > 0
    if layout.event:
        is_closed = (person[following] == person) & closes[following]
        if (unmarked := np.unique(rows[end[exited & ~is_closed & ~closes]])).size:
            notes.append(
                f"Counted as exits of another kind: {counted(unmarked.size, 'spell')} with no exit "
                f"row ({table.name_rows(unmarked)})."
            )
        end_row = rows[np.where(is_closed, following, end)]
    else:
        end_row = rows[end]
    spells = Spells(
        row=rows,
        last_row=end_row,
        person=person,
        entry=np.zeros(len(rows)),
        time=(step[end] - step + exited).astype(float),
        exited=exited,
        current=step == steps[-1],
        origin=step.astype(float),
        reach=reach.astype(float),
        anchor=days[code],
    ).take(~closes)
    if not len(spells):
        raise UserError(
            f"every row is marked as an exit by {layout.event!r}; give --event as COLUMN=VALUE, "
            "with only the values that mean someone has left"
        )

    labels = periods.labels[first : last + 1]
    times = days if dated else steps * DAYS_A_YEAR  # plain periods have no season
    if not layout.is_fixed and (lull := _lull(spells, steps, times)):
        since = labels[int(np.searchsorted(times, lull.since))]
        if is_unrecorded(layout, lull, since, labels[-1]):
            cut = replace(layout, as_of=since, few_exits="real")
            return with_end_moved(read_panel(table, cut, settled), layout, labels[-1])
    calendar = dict(zip(steps.tolist(), labels, strict=True))
    spells, assumed = with_vanished_settled(table, layout, spells, calendar, notes)
    _check_calendar(table, layout, labels, steps, spells, notes)
    if absences.is_leave.any():
        spells = without_exits(spells, away)
        notes.append(note_on_leave(absences.is_leave.sum(), absences.is_open.sum(), len(away)))
    if new_step:
        found = in_new_steps(spells, days, replace(layout, step=new_step), people.labels, notes)
        return replace(found, assumed=[*found.assumed, *assumed])
    return Histories(
        layout=layout,
        spells=spells,
        ids=people.labels,
        step=own_step,
        now=float(steps[-1]),
        now_label=labels[-1] if unit != "period" else f"{layout.period} {labels[-1]}",
        calendar=[calendar.get(place, "") for place in range(steps[-1] + 1)],
        dated=dated,
        notes=notes,
        facts={"as_of": labels[-1], "observed_from": labels[0]},
        assumed=assumed,
    )


def _are_effective_dates(people: Groups, periods: Periods) -> bool:
    """In a log of changes, a person's next row is seldom on the file's next date.

    A log with few dates shows that too faintly, but hardly any of its dates has two people.
    """
    if not periods.dated:
        return False
    if len(periods.labels) < _FEWEST_TO_JUDGE:
        sizes = count_people(periods.codes, people.codes)
        is_own = len(people.labels) > _FEWEST_IN_LOG and np.median(sizes) == 1
        return bool(is_own and sizes.max() < len(people.labels) and sizes[-1] <= 2)
    order = np.lexsort((periods.codes, people.codes))
    gaps = np.diff(periods.codes[order])[~starts_of_runs(people.codes[order])[1:]]
    return bool(gaps.size and (gaps <= 1).mean() < _LEAST_CARRIED)


def _step_to_take(
    layout: Layout, periods: Periods, steps: np.ndarray, days: np.ndarray, own: str
) -> str | None:
    """The forecast's step, if the snapshots are unevenly spaced or `step` asks for another."""
    holes = np.count_nonzero(np.diff(steps) > 1)
    is_uneven = holes > max(len(steps) // 4, 1)
    if periods.unit != "year" and holes and 2 * holes >= len(steps) - 1:
        is_uneven = True
    if layout.step:
        step_days(layout.step)
        return layout.step if is_uneven or step_words(layout.step) != own else None
    if not is_uneven or not (periods.dated or periods.unit == "year"):
        return None
    longest = _STEP_TO_GAP * np.median(np.diff(days))
    return next((step for step in _STEPS if step_days(step) <= longest), _STEPS[-1])


def _one_a_period(
    table: Table,
    layout: Layout,
    rows: np.ndarray,
    people: Groups,
    periods: Periods,
    closes: np.ndarray,
    notes: list[str],
) -> np.ndarray:
    """Keeps one of the sorted rows for each person and period: an exit row, if there is one."""
    starts = starts_of_runs(people.codes[rows], periods.codes[rows])
    if starts.all():
        return rows
    last = rows[last_of_run(starts)]
    kept = np.where(closes[last], last, rows if layout.repeats == "first" else last)[starts]
    is_extra = (rows != last) & ~closes[last]
    extra, twin = rows[is_extra], last[is_extra]
    if layout.repeats == "stop" and extra.size:
        differs = np.zeros(len(extra), bool)
        for column in table.columns:
            codes = column.groups().codes
            differs |= codes[extra] != codes[twin]
        if differs.any():
            ask(_about_repeats(table, layout, extra[differs], twin[differs]))
    how = {"stop": "Copies count once", "sum": "They were merged, adding numbers that differ"}
    if extra.size:
        done = how.get(layout.repeats, f"The {layout.repeats} of each period stands")
        notes.append(f"A person and period are repeated in {counted(extra.size, 'row')}. {done}.")
    if (beside := rows[(rows != last) & closes[last]]).size:
        notes.append(
            f"An exit row of the same period takes the place of {table.name_rows(beside)}."
        )
    return kept


def _about_repeats(table: Table, layout: Layout, extra: np.ndarray, twin: np.ndarray) -> Question:
    assert layout.id
    text = (
        f"Some rows have the same {layout.id!r} and {layout.period!r} but differ, such as "
        f"{table.name_rows([extra[0], twin[0]])} ({len(extra):,} too many in all). A panel has one "
        "row a person and period. Which should stand?"
    )
    answers = [
        Answer("The last of each", {"repeats": "last"}),
        Answer("The first of each", {"repeats": "first"}),
        Answer("The last, with the sum of each number that differs", {"repeats": "sum"}),
    ]
    return Question(layout.id, text, answers)


def _lull(spells: Spells, steps: np.ndarray, times: np.ndarray) -> Lull | None:
    """`times` are the periods', in days. Each exit is put midway between two."""
    period = np.searchsorted(steps, spells.origin)
    last = period[spells.exited & (spells.time == 1)]
    hires = times[period[starts_of_runs(spells.last_row)]]
    unbroken = steps[-1] - steps == np.arange(len(steps))[::-1]  # a gap hides who left
    return lull_in_exits(hires, (times[last] + times[last + 1]) / 2, times[unbroken], times[-1])


def _check_calendar(
    table: Table,
    layout: Layout,
    labels: list[str],
    steps: np.ndarray,
    spells: Spells,
    notes: list[str],
) -> None:
    holes = np.flatnonzero(np.diff(steps) > 1)
    if holes.size:
        before = holes[0]
        where = f"between {labels[before]} and {labels[before + 1]}"
        if holes.size > max(len(steps) // 4, 1):
            raise UserError(
                f"the periods in {layout.period!r} are not evenly spaced: {holes.size:,} gaps, "
                f"the first {where}; give as --period an evenly spaced column, such as the year, "
                "or keep only evenly spaced periods"
            )
        if holes.size > 1:
            where += f" or in {holes.size - 1} more gaps"
        notes.append(
            f"Nobody has a row {where}. Spells are censored there; nobody is taken to have left."
        )

    # An export that lacks most of a period reads as a mass exit.
    place = spells.origin.astype(np.intp)
    present = np.bincount(place, minlength=steps[-1] + 1)
    vanishes = spells.exited & (spells.time == 1) & (spells.last_row == spells.row)
    leaving = np.bincount(place, vanishes, len(present))
    can_tell = (present >= _FEWEST_TO_JUDGE) & (np.bincount(place, spells.reach, len(present)) > 0)
    if can_tell.sum() < 2:
        return
    kept = 1 - leaving / np.maximum(present, 1)
    is_thin = kept < _INCOMPLETE * np.median(kept[can_tell])
    *others, worst = np.sort(1 - kept[can_tell])
    if worst > max(_UNHEARD_OF * others[-1], others[-1] + _LEAST_EXCESS):
        is_thin |= (1 - kept == worst) & (leaving >= _FEWEST_MISSED)
    for step in np.flatnonzero(can_tell & is_thin):
        gone = spells.person[(place == step) & vanishes]
        is_last = step + 1 == steps[-1]
        label = labels[int(np.searchsorted(steps, step + 1))]
        fault = f"{len(gone):,} of {present[step]:,} people have no row in {label}"
        if is_last and not layout.as_of:
            answers = [
                Answer(f"{label} is incomplete; leave it out", {"as_of": labels[-2]}),
                Answer("They did leave", {"as_of": label}),
            ]
            text = f"{fault}, the last period, which is far more than usual. Did they leave?"
            ask(Question(layout.period or "period", text, answers))
        if np.isin(gone, spells.person[place == step + 2]).mean() > 0.5:
            raise UserError(
                f"{fault} and most are back just after, so it looks incomplete; complete it, or "
                f"remove its {table.name_rows(spells.row[place == step + 1])}"
            )
        notes.append(f"{fault}, and count as having left.")
