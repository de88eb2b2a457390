"""Forecasts beside what became of the people, some of whom may be lost to view."""

from dataclasses import dataclass

import numpy as np

from ...histories import Histories
from ...stats.arrays import distinct_codes
from ...stats.concordance import Concordance, concordance
from ...stats.intervals import wilson
from ...stats.life_tables import LifeTable, events_first
from .fitting.origins import Origin
from .hazard_model import rmst_of


@dataclass(frozen=True)
class Followed:
    """Forecasts, and how long each row lasted from the moment of its forecast."""

    stay: np.ndarray
    time: np.ndarray
    exited: np.ndarray
    reach: np.ndarray  # a row is judged at no horizon beyond this
    person: np.ndarray
    panel: bool

    def take(self, rows: np.ndarray) -> "Followed":
        arrays = (self.stay, self.time, self.exited, self.reach, self.person)
        return Followed(*(array[rows] for array in arrays), panel=self.panel)

    def concordance(self) -> Concordance | None:
        """Harrell's c of RMST. A panel's outcome is the count of consecutive later periods seen."""
        lasted = (self.time - self.exited).astype(np.intp) if self.panel else self.time
        if not self.exited.any():
            return None
        return concordance(lasted, rmst_of(self.stay), self.exited, people=self.person)

    def left_by(self, horizon: int) -> np.ndarray:
        return self.exited & (self.time <= horizon)

    def weights(self, horizon: int) -> np.ndarray:
        """The inverse of each row's chance that its fate by then is known; 0 where it is not.

        With these, the share who stay is the Kaplan-Meier estimate (Graf et al. 1999).
        """
        judged, left = self.reach >= horizon, self.left_by(horizon)
        lost = judged & ~left & (self.time < horizon)
        if not lost.any():
            return judged.astype(float)
        time = events_first(self.time, self.exited)
        censoring = LifeTable.of(time[judged], lost[judged])
        if censoring.survival_before(np.inf) == 0:  # Nobody was followed so far.
            return np.zeros(len(lost))
        return (judged & ~lost) / censoring.survival_before(np.minimum(self.time, horizon))

    def compare(self, horizon: int) -> dict[str, float] | None:
        """The mean forecast and the share that stayed, with an interval by person."""
        weights = self.weights(horizon)
        if not weights.any():
            return None
        actual = np.average(~self.left_by(horizon), weights=weights)
        # A person's rows at one horizon overlap, so only every so many are fresh evidence.
        count = np.count_nonzero(weights) / (horizon if self.panel else 1)
        count = max(count, len(distinct_codes(self.person[weights > 0])))
        low, high = wilson(np.array(actual), np.array(count))
        predicted = self.stay[self.reach >= horizon, horizon - 1].mean()
        return {"predicted": predicted, "actual": actual, "low": float(low), "high": float(high)}


def followed_since(histories: Histories, origin: Origin, stay: np.ndarray) -> Followed:
    since, steps = histories.spells.take(origin.rows), stay.shape[1]
    whole = int(np.ceil(histories.now - origin.moment)) + 1
    lasted, reach = origin.lasted(histories.spells, whole), np.full(len(stay), steps)
    return Followed(stay, lasted, since.exited, reach, since.person, origin.panel)


def share_gone(followed: Followed, horizon: int) -> float | None:
    """Kaplan and Meier's, since some may be lost to view."""
    weights = followed.weights(horizon)
    return float(np.average(followed.left_by(horizon), weights=weights)) if weights.any() else None
