"""Snapshots that are not a step apart, as a panel whose periods are."""

from dataclasses import replace

import numpy as np

from ..stats.arrays import starts_of_runs
from .calendar import count_of, days_back, step_words
from .jobs import as_panel
from .rehires import some_day
from .spells import Histories, Jobs, Layout, Spells

_SAME_DAY = 1  # days from a period to a snapshot, since plain years have no exact days


def in_new_steps(
    spells: Spells, days: np.ndarray, layout: Layout, ids: list[str], notes: list[str]
) -> Histories:
    """For snapshots on these days, which `spells` counts as if they were a step apart."""
    assert layout.step
    notes.append(
        f"The snapshots are not {count_of(1, step_words(layout.step))} apart. Each hire and exit "
        "is placed between the two around it, and each period sees the latest snapshot before it. "
        "The model learns nothing from a hire until a snapshot has shown them."
    )
    jobs = _as_jobs(spells, days)
    found = as_panel(jobs, layout, ids, days[0], days[-1], notes, shown=spells.anchor)
    periods = days_back(days[-1], days[0], layout.step)
    if (np.abs(periods[:, None] - days).min(axis=1) <= _SAME_DAY).all():
        return found
    estimated = "Past headcounts, hires and exits are estimates for dates between snapshots."
    return replace(found, assumed=[estimated])


def _as_jobs(spells: Spells, days: np.ndarray) -> Jobs:
    begins = starts_of_runs(spells.last_row)
    first, spell = spells.take(begins), np.cumsum(begins) - 1
    came, gone = first.origin.astype(np.intp), (first.origin + first.time).astype(np.intp)
    start = spells.anchor.astype(float)
    start[begins] = np.minimum(_days_before(came, days), first.anchor)
    end = np.where(gone == len(days) - 1, np.inf, days[gone] + 1)
    end[first.exited] = _days_before(gone[first.exited], days)
    return Jobs(
        spells.row, spells.person, start, begins, end[spell], spells.exited, spells.last_row
    )


def _days_before(snapshot: np.ndarray, days: np.ndarray) -> np.ndarray:
    """For events that these snapshots first show: days spread evenly since the snapshot before."""
    rank = np.argsort(np.argsort(snapshot, kind="stable"))
    return some_day(days[np.maximum(snapshot - 1, 0)], days[snapshot], rank)
