"""Rows with dates: one a spell, or a job history with one for each change."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...shared.errors import Answer, Question, UserError
from ...shared.questions import ask
from ...shared.table import Table
from ..people.vocabulary import says_gone
from ..report.wording import counted
from ..stats.arrays import last_of_run, starts_of_runs
from .calendar import day_label, day_of, days_in, step_days, step_words
from .coverage import first_recorded
from .date_checks import notes_on_births, with_columns_in_order, with_rows_swapped
from .export_date import export_date, scheduled_ends
from .jobs import as_panel, default_step
from .labels import columns_telling_ends, gone_otherwise, has_few_labels, marking
from .last_seen import last_seen
from .leave import leave_days, likely_back, note_on_leave
from .lulls import is_unrecorded, lull_in_exits, with_end_moved
from .rehires import DatedRows, Reconciler, some_day, without_placeholders
from .spells import Histories, Jobs, Layout, Spells, read_people, usable_rows

_LONG_WEEKEND = 4  # days, from one row's end to the next one's start, that are no break
_SHARE_WITH_CHANGES = 0.05  # of the spells; with fewer, the file is no job history
_NEARLY_ALWAYS, _FEWEST_TO_JUDGE = 0.9, 5
_ENOUGH_ROWS = 20_000
_SLACK = 14  # days by which a yearly round of exits may move
_OFTEN_FOLLOWED = 0.3  # of a label's rows; more than rehires would explain


def read_dates(table: Table, layout: Layout, unseen: np.ndarray) -> Histories:
    """No end means still employed, and an end after `as_of` is censored there.

    A rehire is a new spell, and a row that takes over from another is a change of job. A file with
    many of those becomes a panel.
    """
    assert layout.start
    notes: list[str] = []
    people = read_people(table, layout)
    records = _records(table, layout, people.codes, notes)
    if (in_order := with_columns_in_order(table, layout, records)) is not layout:
        return read_dates(table, in_order, unseen)
    if layout.early_ends == "swap":
        records = with_rows_swapped(table, records, notes)
    notes += notes_on_births(table, layout, records)
    seen_last = last_seen(table, layout, records, notes)
    records = seen_last.records
    event = _event_of_exit_rows(table, layout, records)
    closes = table.flags(event, must_occur=False).yes[records.row] if event else None
    export = export_date(
        table, replace(layout, as_of=layout.as_of or seen_last.day), records, closes, notes
    )
    as_of, latest = export.as_of, export.latest
    if not (records.start <= as_of).any():
        raise UserError(
            f"every {layout.start!r} is after {layout.as_of or 'today'}; give a later --as-of"
        )
    reconciler = Reconciler(table, layout, latest, notes)
    if event:
        jobs = _jobs_by_action(table, replace(layout, event=event), records, notes)
        reconciler.markers.append(table.flag_column(event).name)
    else:
        jobs = _jobs_by_dates(table, layout, reconciler.reconciled(records), latest, notes)
        layout = replace(layout, status=reconciler.status)
    jobs = replace(jobs, is_exit=jobs.is_exit & ~seen_last.is_lost[jobs.last_row])

    last = last_of_run(jobs.begins)[jobs.begins]
    start, rows = jobs.start[jobs.begins], jobs.row[last]
    exited, stop = _outcomes(jobs, as_of)
    ends = stop[jobs.end[last] <= as_of]
    lull = lull_in_exits(start, ends, ends, as_of, _SLACK)
    if lull and is_unrecorded(layout, lull, day_label(lull.since), day_label(as_of)):
        cut = replace(layout, as_of=day_label(lull.since), later_ends="hidden", few_exits="real")
        return with_end_moved(read_dates(table, cut, unseen), layout, day_label(as_of))
    if (later := rows[start > as_of]).size:
        notes.append(f"Hires after {day_label(as_of)} are left out: {table.name_rows(later)}.")
    if layout.observed_from:
        since = max(day_of(layout.observed_from, "observed-from"), start.min())
        if since > as_of:
            raise UserError(
                f"--observed-from is after the forecast's date, {day_label(as_of)}; "
                "give an earlier one, or none"
            )
    else:
        seen = ~unseen[rows] & ~reconciler.undated[rows]
        since = first_recorded(start, np.where(seen, stop, start), exited & seen, notes)
        # An export that lacks its early leavers has no undated ones from before then either.
        day = some_day(np.maximum(jobs.start[last], since), latest, rows)[
            np.cumsum(jobs.begins) - 1
        ]
        jobs = replace(jobs, end=np.where(reconciler.undated[jobs.last_row], day, jobs.end))
        exited, stop = _outcomes(jobs, as_of)
    if (earlier := rows[stop < since]).size:
        notes.append(f"Exits before {day_label(since)} are left out: {table.name_rows(earlier)}.")

    is_panel = layout.shape == "panel" or (not layout.is_fixed and _has_many_changes(jobs.begins))
    step = layout.step or (default_step(jobs, since, as_of) if is_panel else "month")
    scheduled = scheduled_ends(layout, jobs, export, step)
    if is_panel:
        notes.append(
            f"The file is a job history of {len(start):,} spells. A change of job is no exit, and "
            f"each {step_words(step)} sees the values then in force."
        )
        layout = replace(layout, step=step, observed_from=day_label(since))
        found = as_panel(jobs, layout, people.labels, since, as_of, notes)
        sample = np.arange(0, len(jobs.row), len(jobs.row) // _ENOUGH_ROWS + 1)
        telling = columns_telling_ends(table, jobs.row[sample], jobs.until[sample] <= latest)
        markers = [*reconciler.markers, *telling]
        return replace(found, markers=markers, scheduled=scheduled, jobs=jobs)
    if changes := int(np.count_nonzero(~jobs.begins)):
        notes.append(
            f"A spell is carried on in {counted(changes, 'row')}, and its last row stands for it."
        )
    length = step_days(step)
    origin, now = (start - since) / length, (as_of - since) / length
    spells = Spells(
        row=rows,
        last_row=jobs.last_row[last],
        person=jobs.person[last],
        entry=np.maximum(-origin, 0),
        time=(stop - start) / length,
        exited=exited,
        current=jobs.end[last] > as_of,
        origin=origin,
        reach=np.full(len(rows), np.inf),
        anchor=start,
    ).take((start <= as_of) & (stop >= since))
    return Histories(
        layout=layout,
        spells=spells,
        ids=people.labels or None,
        step=step_words(step),
        now=now,
        now_label=day_label(as_of),
        calendar=[day_label(since + place * length) for place in range(int(now) + 1)],
        dated=True,
        notes=notes,
        facts={"as_of": day_label(as_of), "observed_from": day_label(since)},
        markers=reconciler.markers,
        scheduled=scheduled,
    )


def _records(table: Table, layout: Layout, person: np.ndarray, notes: list[str]) -> DatedRows:
    assert layout.start
    start, end = days_in(table, layout.start), np.full(len(table), np.inf)
    if layout.end and layout.end in table:
        end = np.nan_to_num(days_in(table, layout.end), nan=np.inf)
    is_exit = np.ones(len(table), bool)
    if layout.event:
        is_exit = table.flags(layout.event, must_occur=False).yes
    records = DatedRows(np.arange(len(table)), person, start, end, is_exit, np.zeros_like(is_exit))
    if len(usable := usable_rows(table, ~np.isnan(start), layout.start, notes)) < len(table):
        records = records.take(usable)
    return without_placeholders(records, layout.end or "", notes).in_order()


def _outcomes(jobs: Jobs, as_of: float) -> tuple[np.ndarray, np.ndarray]:
    """For each spell, whether it has ended in an exit, and the day until which it is watched."""
    end = jobs.end[jobs.begins]
    return jobs.is_exit[jobs.begins] & (end <= as_of), end.clip(max=as_of)


def _has_many_changes(begins: np.ndarray) -> bool:
    changed = np.count_nonzero(begins[:-1] & ~begins[1:])
    return bool(changed >= max(_SHARE_WITH_CHANGES * begins.sum(), _FEWEST_TO_JUDGE))


def _event_of_exit_rows(table: Table, layout: Layout, records: DatedRows) -> str | None:
    """What marks the exits, if each is a row of its own that starts on the day of the exit."""
    if layout.end is None:
        return layout.event
    follows = ~starts_of_runs(records.person) & starts_of_runs(records.start)
    follows &= records.start <= np.roll(records.end, 1) + _LONG_WEEKEND
    is_last, is_open = records.is_last, np.isinf(records.end)

    def are_exit_rows(marked: np.ndarray) -> bool:
        final = marked & is_last
        own = final & follows & is_open & ~np.roll(marked, 1)
        return bool(own.any() and own.sum() >= _NEARLY_ALWAYS * final.sum())

    if layout.event:
        return layout.event if are_exit_rows(records.is_exit) else None
    if layout.undated_exits or not follows.any():
        return None
    # Where no spell ever ends, a label that stands mostly on last rows must be what ends them.
    has_no_exits = is_open[is_last].mean() > _NEARLY_ALWAYS
    found: list[tuple[bool, int, str, str]] = []
    for column in filter(has_few_labels, table.columns):
        groups = column.groups()
        if not (has_no_exits or any(map(says_gone, groups.labels))):
            continue
        codes, worded = groups.codes[records.row], []
        for code, label in enumerate(groups.labels):
            marked = codes == code
            if not are_exit_rows(marked):
                continue
            if says_gone(label):
                worded.append(label)
            elif has_no_exits and is_last[marked].mean() > 0.5 and marked.sum() >= _FEWEST_TO_JUDGE:
                found.append((False, int(marked.sum()), column.name, marking(column, [label])))
        if worded:
            found.append((True, len(worded), column.name, marking(column, worded)))
    if not found:
        return None
    found.sort(reverse=True)
    *_, name, event = found[0]
    text = f"Rows with {event} close a person's history. Had they left when those rows begin?"
    answers = [Answer(f"Rows with {each} record exits", {"event": each}) for *_, each in found]
    answers.append(Answer("No, they are still employed", {"undated_exits": "stayed"}))
    ask(Question(name, text, answers))
    return event


def _jobs_by_action(table: Table, layout: Layout, records: DatedRows, notes: list[str]) -> Jobs:
    """Each row holds until the next. One that `event` marks only ends the spell."""
    assert layout.event
    codes = table.flag_column(layout.event).groups().codes[records.row] + 1
    exits = table.flags(layout.event, must_occur=False).yes[records.row]
    # A history goes on after a promotion. After a retirement it seldom does, and never to an exit.
    sizes, followed = np.bincount(codes)[1:], np.bincount(codes, ~records.is_last)[1:]
    to_an_exit = (
        ~records.is_last & np.roll(exits, -1) & (np.roll(records.start, -1) > records.start)
    )
    staying = (followed >= _OFTEN_FOLLOWED * sizes) | (np.bincount(codes, to_an_exit)[1:] > 0)
    labels = table.flag_column(layout.event).groups().labels
    going = [code for code in range(len(sizes)) if says_gone(labels[code])]
    kept = [code for code in np.flatnonzero(staying).tolist() if code not in going]
    closes = exits | gone_otherwise(table, layout, notes, staying=kept)[records.row]
    order = np.lexsort((records.row, closes, records.start, records.person))
    records, closes = records.take(order), closes[order]

    begins = starts_of_runs(records.person) | np.roll(closes, 1)
    last = last_of_run(begins)
    end = np.where(closes, records.start, np.where(records.is_last, records.end, np.inf))[last]
    if closes.all():
        raise UserError(
            f"every row is marked as an exit by {layout.event!r}; give --event as COLUMN=VALUE, "
            "with only the values that mean someone has left"
        )
    if (alone := records.row[begins & closes]).size:
        notes.append(f"Exits that follow no hire are left out: {table.name_rows(alone)}.")
    columns = (records.row, records.person, records.start, begins, end, np.ones_like(begins))
    return Jobs(*(each[~closes] for each in (*columns, records.row[last])))


def _jobs_by_dates(
    table: Table, layout: Layout, records: DatedRows, latest: float, notes: list[str]
) -> Jobs:
    is_first = starts_of_runs(records.person)
    reached = pd.Series(records.end).groupby(records.person).cummax().to_numpy()
    overlaps = ~is_first & (records.start < np.roll(reached, 1))
    if overlaps.any():
        rows = table.name_rows(
            np.union1d(records.row[overlaps], records.row[np.roll(overlaps, -1)])
        )
        people = counted(len(np.unique(records.person[overlaps])), "person", "people")
        notes.append(f"For {people}, spells overlap ({rows}), and count as one.")
        if layout.overlaps is None and (records.is_last & (reached > records.end)).any():
            text = (
                f"For {people}, spells overlap ({rows}), and the one that starts last is not "
                "always the last to end. If they are different people, leave out --id. If not, "
                "when did they leave?"
            )
            answers = [
                Answer("When all their rows have ended", {"overlaps": "merge"}),
                Answer("When the row that starts last ends", {"overlaps": "latest"}),
            ]
            ask(Question(layout.id or "id", text, answers))
    if layout.overlaps == "latest":
        reached = records.end
    away = records.start - np.roll(reached, 1)
    begins = is_first | records.is_rehire | (away > _LONG_WEEKEND)
    # Between two hire dates a gap is an exit, but in a job history a short one is leave.
    is_exit = np.ones(len(begins), bool)
    if layout.leave or layout.shape == "panel" or _has_many_changes(begins):
        may_be_leave = np.roll(begins & ~records.is_rehire, -1) & np.isfinite(reached)
        if layout.event:
            may_be_leave &= ~records.is_exit
        until = np.where(records.is_last, np.maximum(latest, reached), np.roll(records.start, -1))
        missed = np.subtract(until, reached, out=np.zeros(len(until)), where=may_be_leave)
        is_short = may_be_leave & (missed < leave_days(layout.leave))
        is_leave = is_short & ~records.is_last
        is_open = is_short & records.is_last & (reached <= latest)
        if is_leave.any():
            back = likely_back(missed.astype(np.intp), is_leave, is_open)
            is_exit[back] = False
            notes.append(note_on_leave(is_leave.sum(), is_open.sum(), len(back)))
        begins &= ~np.roll(is_leave, 1)
    last = last_of_run(begins)
    end, is_exit = reached[last], is_exit[last]
    return Jobs(records.row, records.person, records.start, begins, end, is_exit, records.row[last])
