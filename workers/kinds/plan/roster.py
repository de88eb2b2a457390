"""Who was in which group when, as the records would have shown it at some moment."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ...histories import Spells
from ...models.moves.careers import CLOSED, CareerPaths
from ...stats.arrays import starts_of_runs, subsample

_NEARLY = 1e-6
_FEWEST_DONORS, _DONORS_WANTED, _MOST_DONORS, _MOST_DONORS_IN_ALL = 5, 30, 1000, 20_000


@dataclass(frozen=True)
class Donors:
    """The people whom new hires resemble, in order of the group for which they stand."""

    rows: np.ndarray
    group: np.ndarray


@dataclass(frozen=True)
class Roster:
    """One entry for each row of the spells. Times are in steps from `now`, so none is positive."""

    spells: Spells
    group: np.ndarray
    groups: int  # A code past the last is for those that have closed.
    now: float
    shape: str
    resembles: dict[int, int] = field(default_factory=dict)  # for each new group

    def at(self, moment: float) -> tuple["Roster", np.ndarray]:
        """As it stood then, with the places of its rows in this one. No group had closed yet."""
        rows = np.flatnonzero(self.spells.origin <= moment)
        spells = self.spells.take(rows).as_known_at(moment, panel=self.shape == "panel")
        # A hire between two snapshots is in the headcount, though no forecast of them is scored.
        is_there = spells.current | (spells.is_backdated & (spells.origin == moment))
        spells = replace(spells, current=is_there)
        groups = max(self.groups, int(self.group.max()) + 1)
        return Roster(spells, self.group[rows], groups, moment, self.shape), rows

    @cached_property
    def current(self) -> np.ndarray:
        return np.flatnonzero(self.spells.current)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.group[self.current], minlength=self.groups)

    @cached_property
    def start(self) -> np.ndarray:
        return -self.spells.time if self.shape == "durations" else self.spells.origin - self.now

    @cached_property
    def is_hire(self) -> np.ndarray:
        """Marks the rows that show someone arriving. Those there when records begin did not."""
        spells = self.spells
        if self.shape != "panel":
            return spells.origin > 0
        is_new = starts_of_runs(spells.person, spells.origin - np.arange(len(spells)))
        is_new |= np.roll(spells.exited & (spells.time == 1), 1)
        return is_new & np.isin(spells.origin - 1, spells.origin)

    def headcount(self, times: np.ndarray) -> np.ndarray:
        """Times x groups, with the closed last. The times ascend."""
        stop, everyone = self._stop, np.ones(len(self.group), bool)
        changes = self._tally(self.start, everyone, times) - self._tally(stop, everyone, times)
        return np.cumsum(changes, axis=0)

    def hires(self, edges: np.ndarray) -> np.ndarray:
        """Periods x groups, with the closed last: after each edge, and up to the next."""
        return self._tally(self.start, self.is_hire, edges)[1:]

    def by_year(self, ending: np.ndarray, span: int, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Years of `span` steps x groups: how many of the marked rows ended, and the people."""
        years = min(int(self.now) // span, most)
        times = np.arange(-years * span, 1.0)
        people = self.headcount(times)[:-1].reshape(years, span, self.groups + 1).sum(axis=1)
        ended = self._tally(self._stop, ending, times[::span])[1:]
        return ended[:, :-1], people[:, :-1]

    @cached_property
    def _stop(self) -> np.ndarray:
        length = 1 if self.shape == "panel" else self.spells.time
        return np.where(self.spells.current, np.inf, self.start + length)

    def _tally(self, moments: np.ndarray, marked: np.ndarray, times: np.ndarray) -> np.ndarray:
        cells = np.searchsorted(times + _NEARLY, moments[marked]) * (self.groups + 1)
        counts = np.bincount(cells + self.group[marked], None, (len(times) + 1) * (self.groups + 1))
        return counts.reshape(len(times) + 1, -1)[:-1]

    @cached_property
    def paths(self) -> CareerPaths:
        """A panel's."""
        is_open = np.append(self.sizes > 0, False)[self.group]
        return CareerPaths.of(self.spells, np.where(is_open, self.group, CLOSED), self.groups)

    def careers(self) -> CareerPaths | None:
        """None unless the records show someone changing group."""
        return self.paths if self.shape == "panel" and self.paths.moves.any() else None

    def donors(self, a_year: float, rng: np.random.Generator) -> Donors:
        """Each group's hires of the last year, or of longer if they are few.

        A group that has hardly ever hired stands for itself, and an empty one takes anyone's.
        """
        hired = np.flatnonzero(self.is_hire)
        if self.shape == "durations":  # A short stay that has ended may have begun at any time.
            hired = self.current
        most = min(_MOST_DONORS, _MOST_DONORS_IN_ALL // self.groups)
        chosen = []
        for group in range(self.groups):
            like = self.resembles.get(group, group)
            choices = [each[self.group[each] == like] for each in (hired, self.current)]
            rows = next((c for c in [*choices, hired] if len(c) >= _FEWEST_DONORS), None)
            rows = np.arange(len(self.group)) if rows is None else rows
            start = self.start[rows]
            since = min(np.sort(start)[-_DONORS_WANTED:][0] - _NEARLY, _NEARLY - a_year)
            chosen.append(subsample(rows[start > since], most, rng))
        sizes = [len(each) for each in chosen]
        return Donors(np.concatenate(chosen), np.repeat(np.arange(self.groups), sizes))
