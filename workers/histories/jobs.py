"""Rows that each hold from a day on, as a panel: every period sees the row then in force."""

from dataclasses import replace

import numpy as np

from ...shared.errors import UserError
from ..report.wording import counted
from .calendar import day_label, days_back, step_days, step_words
from .spells import Histories, Jobs, Layout, Spells

_STEPS = ("month", "quarter", "year")
# A default step gives at most this many person-periods, or so many for each of the file's rows.
_USUAL_SIZE, _USUAL_SIZE_A_ROW = 300_000, 2
_LARGEST_SIZE = 30_000_000


def default_step(jobs: Jobs, since: float, as_of: float) -> str:
    """The shortest with which the cost still follows the file's rows."""
    room = max(_USUAL_SIZE, _USUAL_SIZE_A_ROW * len(jobs.row))
    worked = _days_worked(jobs, since, as_of)
    return next((step for step in _STEPS if worked / step_days(step) <= room), _STEPS[-1])


def as_panel(
    jobs: Jobs,
    layout: Layout,
    ids: list[str],
    since: float,
    as_of: float,
    notes: list[str],
    shown: np.ndarray | None = None,
) -> Histories:
    """The periods are `layout.step` apart, and the last is `as_of`.

    `shown` is the day from which each job is on record, where its start is only an estimate.
    """
    assert layout.step
    if (size := _days_worked(jobs, since, as_of) / step_days(layout.step)) > _LARGEST_SIZE:
        raise UserError(
            f"--step {layout.step} gives {size:,.0f} person-periods, and the limit is "
            f"{_LARGEST_SIZE:,}; give a longer --step, or a later --observed-from"
        )
    days = days_back(as_of, since, layout.step)
    now = len(days) - 1
    first = np.searchsorted(days, jobs.start)
    job, period = spread(first, np.maximum(np.searchsorted(days, jobs.until) - first, 0))
    gone = np.searchsorted(days, jobs.end)  # the first period without the person
    exited = (jobs.is_exit & (gone <= now))[job]
    spells = Spells(
        row=jobs.row[job],
        last_row=jobs.last_row[job],
        person=jobs.person[job],
        entry=np.zeros(len(job)),
        time=(np.where(exited, gone[job], gone[job] - 1) - period).astype(float),
        exited=exited,
        current=period == now,
        origin=period.astype(float),
        reach=(now - period).astype(float),
        anchor=days[period],
    )
    if shown is not None:
        early = spells.anchor < shown[job]
        spells.time[early], spells.exited[early], spells.reach[early] = 0, False, -1
    if brief := np.count_nonzero(jobs.begins & (gone == first) & (first > 0) & (gone <= now)):
        notes.append(f"Left out, for lying between two periods: {counted(int(brief), 'spell')}.")
    return Histories(
        layout=replace(layout, shape="panel"),
        spells=spells,
        ids=ids,
        step=step_words(layout.step),
        now=float(now),
        now_label=day_label(as_of),
        calendar=[day_label(day) for day in days],
        dated=True,
        notes=notes,
        facts={"as_of": day_label(as_of), "observed_from": day_label(since)},
    )


def spread(first: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each place `count` times over, and beside it the periods from its `first` on."""
    place = np.repeat(np.arange(len(count)), count)
    return place, np.arange(len(place)) + (first - np.cumsum(count) + count)[place]


def _days_worked(jobs: Jobs, since: float, as_of: float) -> float:
    return float((jobs.until.clip(since, as_of) - jobs.start.clip(since, as_of)).clip(0).sum())
