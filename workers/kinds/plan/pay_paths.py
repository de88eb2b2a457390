"""What new hires start on, and how everyone's pay goes on from there."""

from dataclasses import dataclass

import numpy as np

from ...models.moves.progression import (
    Progression,
    from_changes,
    from_cross_section,
    general_level,
)
from .roster import Donors, Roster


@dataclass(frozen=True)
class PayPaths:
    progression: Progression
    served: np.ndarray  # by today's people, in steps
    starting: np.ndarray  # by donor: from the pay on their row to a starter's pay today
    first_step: float  # how much of it a new hire has served at its end

    def growth(self, staff: np.ndarray, donors: np.ndarray, steps: int) -> list[np.ndarray]:
        """For the people of these groups, and then the donors: the factor after each step."""
        ahead = np.arange(steps)
        return [
            self.progression.growth(staff, self.served, ahead + 1),
            self.progression.growth(donors, np.zeros(len(donors)), ahead + self.first_step),
        ]


def fit_pay_paths(
    roster: Roster, donors: Donors, pay: np.ndarray, a_year: float, *, is_frozen: bool
) -> PayPaths:
    """`pay` is each row's full-time rate, or NaN."""
    now, rows = roster.current, donors.rows
    if roster.shape == "panel":
        careers = roster.paths
        level = general_level(careers, pay, a_year)[careers.period]
        served, first_step = careers.service, 0.0
        progression = from_changes(careers, pay / level, a_year)
        starting = 1 / level[rows] / progression.since_hire(donors.group, served[rows])
    else:
        served, first_step = roster.spells.time, 0.5
        progression = from_cross_section(
            roster.group[now], served[now], pay[now], roster.groups, a_year
        )
        starting = _starting(roster, donors, pay, progression, a_year)
    for new, like in roster.resembles.items():
        progression.slopes[new] = progression.slopes[like]
    return PayPaths(
        progression.frozen() if is_frozen else progression, served[now], starting, first_step
    )


def _starting(
    roster: Roster, donors: Donors, pay: np.ndarray, progression: Progression, a_year: float
) -> np.ndarray:
    """Someone who left long ago has the pay of that time, and takes the other donors' instead."""
    rows, served = donors.rows, roster.spells.time[donors.rows]
    home = np.array([roster.resembles.get(each, each) for each in range(roster.groups)])
    factors = 1 / progression.since_hire(home[donors.group], served)
    starts = pay[rows] * factors
    is_known = starts > 0
    is_stale = is_known & ~roster.spells.current[rows] & (roster.start[rows] + served < -a_year)
    for group in np.unique(donors.group[is_stale]):
        own = donors.group == group
        if (recent := own & is_known & ~is_stale).any():
            factors[own & is_stale] *= starts[recent].mean() / starts[own & is_stale].mean()
    return factors
