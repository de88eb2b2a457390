"""Finds a column that dates something before the hire, as a birth date, a birth year or an age do.

Where people retire at a set age, such a column's far end has only leavers, and it tells when they
went. It was known at the hire all the same.
"""

import numpy as np

from .calendar import DAYS_A_YEAR
from .spells import Spells

_EPOCH = 1970  # the year from which days count
_STRAYS = 0.05  # the share of values that may be mistakes
YOUNGEST, OLDEST = 12, 100  # ages at work
_TOP = 0.995  # the quantile of stayers' ages that stands for the age of retirement
_ROUNDING = 1.0  # years
_FAR_OLDER = 15  # years beyond any stayer, as with a placeholder that is written on leaving
_FEWEST_LEAVERS = 15
_ALIKE = 0.5  # a ratio of interquartile ranges
_FEWEST_DUE, _FEW_OF_DUE = 5, 0.25  # leavers who were older than anyone stays


class Lifelines:
    """Rows on a calendar of years: the hire, time 0, when the person was last there, and today."""

    def __init__(
        self, spells: Spells, served: np.ndarray, now: float, *, dated: bool, panel: bool
    ) -> None:
        self.exited, self.person, self.is_panel = spells.exited, spells.person, panel
        self.is_last = np.append(np.diff(spells.person) != 0, True)  # so that each counts once
        self.start = _EPOCH + spells.anchor / DAYS_A_YEAR if dated else spells.anchor
        step = np.ptp(self.start) / np.ptp(spells.origin)
        self.hired = self.start
        # A period may be dated by its first day, though its rows hold those hired during it.
        self.leeway = step if panel else 0.0
        if panel:  # Those in the first period came at unknown times.
            self.hired = np.where(spells.origin > served, self.start - step * served, np.nan)
        # A panel's exit is timed at the first period without the person.
        lasted = np.where(spells.exited & panel, spells.time - 1, spells.time)
        self.end = self.start + step * lasted
        self.today = self.start + step * (now - spells.origin)

    def predates_hire(self, values: np.ndarray, *, is_date: bool) -> bool:
        """A number may be a year, or an age today, at the hire or as of a panel's row."""
        if is_date:
            return self._is_origin(_EPOCH + values / DAYS_A_YEAR, -self.leeway, np.inf)
        if self._is_birth(values):
            return True
        if self.is_panel and self._is_birth(self.start - values) and self._rises(values):
            return True
        if self._is_birth(self.hired - values) and self._retire_alike(values):
            return True
        return self._is_birth(self.today - values) and self._aged_since_exit(values)

    def _is_birth(self, born: np.ndarray) -> bool:
        return self._is_origin(born, YOUNGEST, OLDEST)

    def _is_origin(self, origin: np.ndarray, least: float, most: float) -> bool:
        """It is so many years before time 0, for leavers as for stayers, and never moves."""
        known = ~np.isnan(origin)
        if not (known & self.exited).any() or not (known & ~self.exited).any():
            return False
        at_start, at_end = self.start - origin, self.end - origin
        ceiling = np.quantile(at_end[known & ~self.exited], _TOP)
        is_odd = (at_start < least) | (at_start > most) | (at_end > ceiling + _FAR_OLDER)
        if any(is_odd[known & side].mean() > _STRAYS for side in (self.exited, ~self.exited)):
            return False
        moves = np.abs(self._changes(origin))
        return bool(np.count_nonzero(moves > _ROUNDING) <= _STRAYS * len(moves))

    def _rises(self, values: np.ndarray) -> bool:
        """By a year a year."""
        passed = self._changes(np.where(np.isnan(values), np.nan, self.start)).sum()
        return bool(abs(self._changes(values).sum() - passed) < _STRAYS * passed)

    def _changes(self, values: np.ndarray) -> np.ndarray:
        """From each of a person's rows in a panel to the next."""
        changes = np.diff(values)[(np.diff(self.person) == 0) & self.is_panel]
        return changes[~np.isnan(changes)]

    def _retire_alike(self, at_hire: np.ndarray) -> bool:
        """Leavers were hired at many ages and went at much the same one, unlike today's people."""
        at_end = at_hire + self.end - self.hired
        left, stayed = (side & ~np.isnan(at_end) for side in (self.exited, ~self.exited))
        left &= self.is_last
        if np.count_nonzero(left) < _FEWEST_LEAVERS:
            return False
        spread = max(_iqr(at_end[left]), _ROUNDING)
        return bool(spread < _ALIKE * min(_iqr(at_hire[left]), _iqr(at_end[stayed])))

    def _aged_since_exit(self, ages: np.ndarray) -> bool:
        """Whoever is some years older than any stayer left at least so many years ago.

        An age that stopped at the exit, or a score given then, has no such tie to the exit's date.
        """
        excess = ages - np.nanquantile(ages[~self.exited], _TOP) - _ROUNDING
        beyond = self.exited & self.is_last & (excess > 0)
        excess, since = excess[beyond], (self.today - self.end)[beyond]
        if not len(excess):
            return False
        by_chance = np.searchsorted(np.sort(since), excess).sum() / len(since)
        too_old = np.count_nonzero(excess > since)
        return bool(by_chance >= _FEWEST_DUE and too_old < _FEW_OF_DUE * by_chance)


def _iqr(values: np.ndarray) -> float:
    return float(np.ptp(np.quantile(values, [0.25, 0.75])))
