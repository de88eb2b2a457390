"""The earlier moments from which forecasts are tried, and the records as they stood at each."""

from dataclasses import dataclass

import numpy as np

from ....histories import Histories, Spells
from ..calendar_model import CalendarAxis

_ORIGINS = 3
_FEWEST_LEAVERS, _FEWEST_PEOPLE = 20, 10
_SAME_DAY = 1e-9  # in steps: an exit on the origin's own day is known by then


@dataclass(frozen=True)
class Origin:
    moment: float  # on the calendar of `Spells`
    axis: CalendarAxis  # whose today it is
    then: Spells  # all the rows, as records that ended there would show them
    panel: bool

    @staticmethod
    def of(histories: Histories, back: int) -> "Origin":
        """So many steps before the records end."""
        axis, panel = CalendarAxis.of(histories), histories.layout.shape == "panel"
        time = float(axis.time_after(np.array([-back]))[0])
        moment = histories.now + time if panel else histories.now + time + _SAME_DAY
        then = histories.spells.as_known_at(moment, panel=panel)
        return Origin(moment, axis.moved(time), then, panel)

    @property
    def rows(self) -> np.ndarray:
        """Of those who were there."""
        return np.flatnonzero(self.then.current)

    @property
    def served(self) -> np.ndarray:
        return self.then.take(self.rows).served(panel=self.panel)

    def lasted(self, spells: Spells, steps: int) -> np.ndarray:
        """For how many more steps `spells` show each of `rows`; over `steps` if it is longer."""
        ahead = np.arange(steps + 2)
        time = spells.time[self.rows] - self.served
        return np.interp(time, self.axis.time_after(ahead), ahead).round(6)


def choose_origins(histories: Histories, horizons: int, a_year: int) -> list[int]:
    """Steps back. The first goes as far as the horizons do, and the rest are the last years."""
    spells, now = histories.spells, histories.now
    unbroken = int(now)
    if histories.layout.shape == "panel":  # A backtest cannot cross a period that nobody has.
        unbroken = int(spells.reach[spells.origin + spells.reach == now].max(initial=0))
    deepest = min(horizons, int(now + 1) // 3, unbroken)
    if not deepest:
        return []
    apart = min(a_year, deepest)
    recent = [apart * count for count in range(1, _ORIGINS + 1)]
    # Each origin's year has ended by the next origin.
    wanted = [deepest, *(back for back in recent if abs(back - deepest) >= apart)][:_ORIGINS]
    origins = []
    for back in wanted:
        if back <= unbroken and now - back >= apart:
            then = Origin.of(histories, back).then
            if then.leavers >= _FEWEST_LEAVERS and then.current.sum() >= _FEWEST_PEOPLE:
                origins.append(back)
    return origins
