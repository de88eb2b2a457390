"""An age at which everyone leaves, learnt from records with dates.

The hazard models know it only to within an interval of service, which may be years long. So they
spread each retirement over the years around it, and a forecast for next year misses both ways.
"""

from dataclasses import dataclass

import numpy as np

from ...histories import Spells
from ...histories.calendar import DAYS_A_YEAR
from ...stats.arrays import subsample
from ..hazards import Ageing, Ensemble, Features, TimeGrid
from ..hazards.grid import rates_of

_RECENT_YEARS = 5  # Rules change.
_WINDOW = 35 / DAYS_A_YEAR  # People leave on the birthday, or at the end of its month.
_LEAST_SHARE = 0.8  # of those who reach the age; with fewer, the models tell better who goes
_FEWEST_DAYS = 10  # on which someone retired, so that one layoff makes no rule
_STRAYS = 0.02  # the share of exits in the window that may precede the age itself
_BANDS = np.array([-8, -4, -2, -1, -0.5, 0, _WINDOW, 0.5, 1, 2])  # edges, in years from the age
_WINDOW_BAND = int(np.searchsorted(_BANDS, _WINDOW))
_MOST_ROWS = 50_000


@dataclass(frozen=True)
class Retirement:
    column: int  # of `Features.numbers`: the age at hire
    years_a_step: float
    age: float
    share: float  # of those who reach it, that leave then
    factors: np.ndarray  # on the models' rates, in each band of age

    def sharpened(
        self,
        rates: np.ndarray,
        features: Features,
        served: np.ndarray,
        calendar: np.ndarray | float,
    ) -> np.ndarray:
        """People × steps. A rule holds whatever the times, so the calendar's factors are undone."""
        steps = served[:, None] + np.arange(rates.shape[1] + 1)
        ages = features.numbers[:, [self.column]] + steps * self.years_a_step
        band = np.searchsorted(self.age + _BANDS, ages[:, :-1] + self.years_a_step / 2)
        factors = np.where(np.isnan(ages[:, :1]), 1, self.factors[band])
        # Someone who is just past the age today is serving out the month.
        has_reached = (ages[:, 1:] >= self.age) & (ages[:, :1] < self.age + _WINDOW)
        is_due = np.diff(has_reached, axis=1, prepend=False)
        return rates * factors - is_due * np.log1p(-self.share) / calendar


def fit_retirement(
    spells: Spells,
    now: float,
    features: Features,
    ageing: Ageing,
    grid: TimeGrid,
    ensemble: Ensemble,
    rng: np.random.Generator,
) -> Retirement | None:
    """None unless the recent records show such an age, by one of the `ageing` columns."""
    pace = float(ageing.gains[0, -1] / grid.knots[-2:].mean())
    entry = np.maximum(spells.entry, now - _RECENT_YEARS / pace - spells.origin)
    for column in ageing.columns.tolist():
        at_hire = features.numbers[:, column].astype(float)
        rows = np.flatnonzero((spells.time > entry) & ~np.isnan(at_hire))
        first, last = (at_hire[rows] + each[rows] * pace for each in (entry, spells.time))
        days = (spells.origin + spells.time)[rows] * pace * DAYS_A_YEAR
        if rule := _rule(first, last, spells.exited[rows], days.round()):
            age, share = rule
            rows = subsample(rows, _MOST_ROWS, rng)
            ends = np.concatenate([[-np.inf], age + _BANDS, [np.inf]])
            times = (ends - at_hire[rows, None]) / pace
            seen = np.diff(times > spells.time[rows, None], axis=1)[spells.exited[rows]].sum(axis=0)
            times = times.clip(entry[rows, None], spells.time[rows, None])
            rates = rates_of(ensemble.hazards(features.take(rows)))
            expected = np.diff(grid.accrued(rates, times), axis=1).sum(axis=0)
            expected *= seen.sum() / expected.sum()  # The level is the calendar's.
            factors = (seen + 1) / (expected + 1)
            factors[_WINDOW_BAND] = 0  # Those exits are the rule's own.
            return Retirement(column, pace, age, share, factors)
    return None


def _rule(
    first: np.ndarray, last: np.ndarray, exited: np.ndarray, days: np.ndarray
) -> tuple[float, float] | None:
    """The age and the share, from the ages between which each row was watched."""
    order = np.argsort(last[exited])
    ages, days = last[exited][order], days[exited][order]
    ends = ages + _WINDOW
    left = np.searchsorted(ages, ends) - np.arange(len(ages))
    stayed = np.searchsorted(np.sort(first), ends) - np.searchsorted(np.sort(last), ends)
    share = left / (left + stayed + 0.5)
    if not (share >= _LEAST_SHARE).any():
        return None
    best = np.where(share >= _LEAST_SHARE, left, 0).argmax()
    window = slice(best, best + left[best])
    if len(np.unique(days[window])) < _FEWEST_DAYS:
        return None
    return float(np.quantile(ages[window], _STRAYS, method="higher")), float(share[best])
