"""Records of any shape with a calendar, as the stretches of time for which each row held."""

from dataclasses import dataclass

import numpy as np

from ....shared.table.periods import period_labels
from ...histories import Histories
from ...histories.calendar import DAYS_A_YEAR, day_label, day_of, days_back, step_days
from ...histories.periods_ahead import steps_a_year
from ...stats.arrays import starts_of_runs

_UNITS = {1: "month", 3: "quarter", 6: "half", 12: "year"}  # by their months


@dataclass(frozen=True)
class Stints:
    """Each is in force from its `start` up to, but not with, its `stop`. A spell's are in order.

    Times are days since 1970 where the records have dates, and steps for snapshots.
    """

    start: np.ndarray
    stop: np.ndarray  # after now if it holds still
    begins: np.ndarray  # whether it is a spell's first
    is_lost: np.ndarray  # for a spell's last: whether it stops with no known exit
    year: float  # in the unit of the times; one step, where periods are plain numbers
    edges: np.ndarray  # the start of the records, and the end of each period
    periods: list[str]
    # The times from which a forecast could have been made, the last being now.
    moments: np.ndarray
    moment_labels: list[str]
    steps_ago: np.ndarray

    @property
    def is_last(self) -> np.ndarray:
        return np.append(self.begins[1:], True)


def has_snapshots(histories: Histories) -> bool:
    """Whether the records show only who was there in each period, and not on which days."""
    return histories.layout.shape == "panel" and histories.jobs is None


def stints_of(histories: Histories) -> Stints:
    if jobs := histories.jobs:
        return _dated(histories, jobs.start, jobs.until, jobs.begins, ~jobs.is_exit)
    if histories.layout.shape == "panel":
        return _of_snapshots(histories)
    spells = histories.spells
    stop = np.round(spells.anchor + spells.time * step_days(histories.step))
    stop = np.where(spells.current, np.inf, stop)
    return _dated(histories, spells.anchor, stop, np.ones(len(stop), bool), ~spells.exited)


def _dated(
    histories: Histories,
    start: np.ndarray,
    stop: np.ndarray,
    begins: np.ndarray,
    is_lost: np.ndarray,
) -> Stints:
    since, now = (day_of(histories.facts[name], "as-of") for name in ("observed_from", "as_of"))
    ends, periods = _periods(since, now, histories.step)
    moments = days_back(now, since - 1, histories.step)
    return Stints(
        start=start,
        stop=stop,
        begins=begins,
        is_lost=is_lost,
        year=DAYS_A_YEAR,
        edges=np.append(since - 1, ends),
        periods=periods,
        moments=moments,
        moment_labels=[day_label(day) for day in moments],
        steps_ago=np.arange(len(moments))[::-1],
    )


def _periods(since: float, now: float, step: str) -> tuple[np.ndarray, list[str]]:
    """Their last days and labels. They are the calendar's own months, quarters or years if they can
    be, and the first and last may then be part periods."""
    months = step_days(step) / step_days("month")
    if months not in _UNITS:
        ends = days_back(now, since, step)
        return ends, [day_label(day) for day in ends]
    size = int(months)
    first, last = np.array([since, now]).astype("datetime64[D]").astype("datetime64[M]").view(int)
    counts = np.arange(first // size, last // size + 2) * size
    starts = counts.astype("datetime64[M]").astype("datetime64[D]").astype(float)
    return np.minimum(starts[1:] - 1, now), period_labels(starts[:-1], _UNITS[size])


def _of_snapshots(histories: Histories) -> Stints:
    """Each row holds until the next snapshot, even across a period that nobody has."""
    spells = histories.spells
    edges = np.flatnonzero([bool(label) for label in histories.calendar]).astype(float)
    place = np.searchsorted(edges, spells.origin)
    begins = starts_of_runs(spells.person, place - np.arange(len(place)))
    begins |= np.roll(spells.exited & (spells.time == 1), 1)
    labels = [histories.calendar[int(edge)] for edge in edges]
    return Stints(
        start=spells.origin,
        stop=np.append(edges, np.inf)[place + 1],
        begins=begins,
        is_lost=~spells.exited & (spells.reach > 0),
        year=steps_a_year(histories.step) or 1.0,
        edges=edges,
        periods=labels[1:],
        moments=edges,
        moment_labels=labels,
        steps_ago=(edges[-1] - edges).astype(np.int64),
    )
