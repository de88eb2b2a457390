"""Absences that are leave, and no exit."""

from dataclasses import replace

import numpy as np

from ...shared.errors import UserError
from ..report.wording import counted
from ..stats.arrays import golden_ratio_hash, starts_of_runs
from .calendar import step_days
from .jobs import spread
from .spells import Spells

_SLACK = 0.02  # of a length of time, since months and years differ in days


def leave_days(leave: str | None) -> float:
    """An absence of fewer days than this is leave, if the person comes back."""
    if leave in ("0", "none"):
        return 0.0
    try:
        return step_days(leave or "year") * (1 - _SLACK)
    except UserError:
        raise UserError(f"--leave is like '6 months', or none, not {leave!r}") from None


class Absences:
    """For rows in order of person and period. `days` has each period's, and `code` each row's."""

    def __init__(
        self,
        person: np.ndarray,
        code: np.ndarray,
        closes: np.ndarray,
        days: np.ndarray,
        longest: float,
    ) -> None:
        self.code, self.days, self.longest = code, days, longest
        is_last = np.append(starts_of_runs(person)[1:], True)
        back = np.where(is_last, len(days), np.roll(code, -1))
        self.missed = np.where(closes, 0, back - code - 1)  # periods, after each row
        self.began = days[np.minimum(code + 1, len(days) - 1)]
        lasted = days[np.minimum(back, len(days) - 1)] - self.began
        is_short = (self.missed > 0) & (lasted < longest)
        self.is_leave = is_short & ~is_last
        self.is_open = is_short & is_last  # too recent to tell

    def filled(self) -> tuple[np.ndarray, np.ndarray]:
        """Places of rows, and their periods. The row before a leave stands for its periods too."""
        return spread(self.code, 1 + np.where(self.is_leave, self.missed, 0))

    def likely_back(self) -> np.ndarray:
        return likely_back(self.missed, self.is_leave, self.is_open)


def likely_back(missed: np.ndarray, is_leave: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """Places of as many open absences as should end in a return, going by earlier ones.

    `missed` has each absence's whole periods or days so far, and 0 where there is none. Nothing
    tells which will end so, and they are taken evenly.
    """
    # The product-limit estimate, in which an open absence is censored.
    watched = np.bincount(missed + is_leave, minlength=missed.max() + 2)
    at_risk = np.cumsum(watched[::-1])[::-1][1:]
    returns = np.bincount(missed[is_leave], minlength=len(at_risk))
    stays_away = np.cumprod((1 - returns / np.maximum(at_risk, 1))[::-1])[::-1]
    # The longest come first, so that no remainder falls on one of them.
    open_ones = np.flatnonzero(is_open)
    open_ones = open_ones[np.lexsort((golden_ratio_hash(open_ones), -missed[open_ones]))]
    due = np.cumsum(1 - stays_away[missed[open_ones]]).round()
    return open_ones[np.diff(due, prepend=0) > 0]


def note_on_leave(leave: int, lately: int, back: int) -> str:
    return (
        f"Counted as leave: {counted(leave, 'short absence')} ending in a return; with --leave "
        f"none each is an exit. Of the {counted(lately, 'person', 'people')} who went lately, "
        f"about {back:,} should be back: so many count as no exit, but only those who are there "
        "now get a forecast."
    )


def without_exits(spells: Spells, last_rows: np.ndarray) -> Spells:
    """The spells that end in these rows are censored there."""
    away = spells.exited & np.isin(spells.last_row, last_rows)
    return replace(
        spells, exited=spells.exited & ~away, time=np.where(away, spells.time - 1, spells.time)
    )
