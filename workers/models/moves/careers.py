"""A panel's rows as stays in groups, and the moves between them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...histories import Spells
from ...stats.arrays import first_of_run, last_of_run
from ..hazards import Exposure

CLOSED = -1  # in place of the code of a group that nobody is in any more
_FORERUNNERS, _FOUNDED_SHARE, _FEWEST_FOUNDERS = 5, 0.25, 10


def is_being_founded(sizes: np.ndarray, span: int) -> np.ndarray:
    """Periods x groups: whether it has so far had only a few, ahead of the first real intake.

    That is under a quarter of the people that it has `span` periods on.
    """
    later = sizes[(np.arange(len(sizes)) + span).clip(max=len(sizes) - 1)]
    is_early = (sizes < _FOUNDED_SHARE * later) & (later >= _FEWEST_FOUNDERS)
    so_far = np.logical_and.accumulate(is_early | (sizes < _FORERUNNERS), axis=0)
    return is_early & so_far & (sizes[0] < _FORERUNNERS)


@dataclass(frozen=True)
class CareerPaths:
    """One entry for each row of a panel, in order of person and period."""

    group: np.ndarray
    groups: int
    person: np.ndarray
    period: np.ndarray
    continues: np.ndarray  # whether the next row is of the same spell, one step on
    leaves: np.ndarray  # whether the person is gone one step on

    @staticmethod
    def of(spells: Spells, group: np.ndarray, groups: int) -> "CareerPaths":
        period = spells.origin.astype(np.intp)
        leaves = spells.exited & (spells.time == 1)
        follows = np.append((np.diff(spells.person) == 0) & (np.diff(period) == 1), False)
        return CareerPaths(group, groups, spells.person, period, follows & ~leaves, leaves)

    @cached_property
    def destination(self) -> np.ndarray:
        """The group one step on, where the row `continues`."""
        return np.roll(self.group, -1)

    @cached_property
    def at_risk(self) -> np.ndarray:
        """Marks the rows that show an ordinary step: a stay, or a move that could happen again.

        Emptying a group that has closed, or staffing one as it opens, happens only once.
        """
        sizes = np.zeros((self.period.max() + 1, self.groups + 1), int)
        np.add.at(sizes, (self.period, self.group), 1)
        staffed = (sizes > 0) & ~is_being_founded(sizes, 1)
        staffed[:, CLOSED] = False
        return self.continues & (self.group != CLOSED) & staffed[self.period, self.destination]

    @cached_property
    def moves(self) -> np.ndarray:
        return self.at_risk & (self.destination != self.group)

    @cached_property
    def service(self) -> np.ndarray:
        """Steps since the spell's first row."""
        return self.period - self.period[first_of_run(~np.roll(self.continues, 1))]

    def until_move(self) -> Exposure:
        """From each row, the steps to the next move. An exit or the end of the records censors."""
        end = last_of_run(self._begins_stay)
        time = self.period[end] - self.period + self.moves[end]
        return Exposure(np.zeros(len(time)), time.astype(float), self.moves[end])

    def recent_movers(self, horizons: int) -> np.ndarray:
        """How much each row resembles those who move in a plan of this length, from 0 to 1.

        Of the plan's movers all can be seen just after their move, and few long after it.
        """
        first = first_of_run(self._begins_stay)
        since = self.period - self.period[first]
        return np.where(np.roll(self.moves, 1)[first], (1 - since / horizons).clip(min=0), 0)

    def move_counts(self, weights: np.ndarray) -> np.ndarray:
        """From x to: the sum of the moving rows' weights."""
        pairs = self.group[self.moves].astype(np.intp) * self.groups + self.destination[self.moves]
        counts = np.bincount(pairs, weights[self.moves], self.groups**2)
        return counts.reshape(self.groups, self.groups)

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """By group, the sum of its rows' weights."""
        return np.bincount(self.group - CLOSED, weights, self.groups + 1)[1:]

    @cached_property
    def _begins_stay(self) -> np.ndarray:
        return np.roll(~self.at_risk | self.moves, 1)
