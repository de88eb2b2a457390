"""Exits seen and exits expected in each period of the calendar, and the calendar that they show.

It is fitted twice. First, from tenure alone, it gives the offsets under which hazard models are
trained. Then, from what those models expect, it gives the level and season to forecast with.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...histories import Spells
from ...stats.arrays import subsample
from ..hazards import Ensemble, Features, Offsets, TimeGrid
from ..hazards.grid import rates_of
from ..hazards.sample import expit
from .calendar_model import CalendarAxis, CalendarFit, CalendarModel
from .encoding import Encoder
from .later_horizons import with_horizons_matched

_TENURE_ROWS = 100_000
_RECENT_ROWS = _EARLIER_ROWS = 25_000  # that are predicted, and stand for all
# Features can shift without meaning what they did. So where a panel's people look riskier or safer
# than those of its last years, this share of the difference is a standard deviation of the level.
_DOUBTED_SHARE, _RECENT_YEARS = 0.5, 3
_MOST_CHANGE = 1.5
_FLAT = 0.01  # a range of log factors that is not worth allowing for
_SCALING_ROUNDS, _MATCHING_ROUNDS = 30, 6
_NEARLY = 1e-6


class PastPeriods:
    """The calendar's periods up to `now`, in records that end there."""

    def __init__(self, spells: Spells, axis: CalendarAxis, now: float) -> None:
        self._axis, self._now, self._spells = axis, now, spells
        periods = axis.past(now)
        self.edges = now + axis.time_at(np.append(periods, periods[-1] + 1))
        self._count = len(periods)
        # A panel's exit is counted once, from its person's last row.
        self._watched = spells.time if axis.is_monthly else np.minimum(spells.time, 1)
        self._leaves = spells.exited & (spells.time == self._watched)
        self._end = spells.origin + self._watched
        is_watched = (self._watched > spells.entry) | self._leaves
        self._rows = np.flatnonzero(is_watched & (self._end > self.edges[0] + _NEARLY))
        self._observed = self._by_period(self._rows, self._leaves[self._rows])

    def offsets(self, grid: TimeGrid, rng: np.random.Generator) -> np.ndarray | None:
        """Each period's factor, with a mean of 1 over the time at risk; None if all are alike."""
        if self._axis.is_monthly:
            rows = self._rows[rng.random(len(self._rows)) * len(self._rows) < _TENURE_ROWS]
            expected = self._by_tenure_alone(grid, rows)
        else:
            expected = self._by_period(self._rows, None) - self._observed / 2
        expected *= self._observed.sum() / expected.sum()
        factor = CalendarFit(self._axis, self._now, self._observed, expected).hindsight()
        if np.ptp(np.log(factor)) < _FLAT:
            return None
        return factor / np.average(factor, weights=expected)

    def matched(
        self,
        grid: TimeGrid,
        encoder: Encoder,
        ensemble: Ensemble,
        features_of: Callable[[np.ndarray], Features],
        rng: np.random.Generator,
    ) -> tuple[Ensemble, CalendarModel]:
        """The ensemble to forecast with, and what it leaves to the calendar as it stands today.

        Told each row's own period, it would explain away what no forecast could have known.
        """
        rows, weight = self._sample(rng)
        scores = ensemble.logits(encoder.in_latest_period(features_of(rows)))
        rates = rates_of(expit(scores))
        if self._axis.is_monthly:
            per_step = weight[:, None] * rates / np.diff(grid.knots)
            expected = self._lexis(grid, rows, per_step).sum(axis=0) * self._coverage(rows, weight)
            return ensemble, CalendarFit(self._axis, self._now, self._observed, expected).model()
        if len(rows) == len(self._rows):  # A sample would bring more luck than it took out.
            ensemble = with_horizons_matched(ensemble, grid, self._spells.take(rows), scores)
        counts = self._as_poisson(rows, weight, rates[:, 0])
        model = CalendarFit(self._axis, self._now, *counts).model()
        current = subsample(np.flatnonzero(self._spells.current), _RECENT_ROWS, rng)
        is_recent = self._end[rows] > self._end[rows].max() - _RECENT_YEARS * self._axis.a_year
        if not len(current):
            return ensemble, model
        today = rates_of(ensemble.hazards(features_of(current)))[:, 0]
        change = _change_in_rate(rates[is_recent, 0], weight[is_recent], today)
        posterior = model.posterior.blurred(_DOUBTED_SHARE * change, rng)
        return ensemble, replace(model, posterior=posterior)

    def _sample(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Rows and their weights. The last year's count most towards today's level."""
        a_year = self._axis.a_year / self._axis.periods_a_step
        is_recent = self._end[self._rows] > self._now - a_year + _NEARLY
        recent, earlier = max(is_recent.sum(), 1), max((~is_recent).sum(), 1)
        chance = np.where(is_recent, _RECENT_ROWS / recent, _EARLIER_ROWS / earlier).clip(max=1)
        is_kept = rng.random(len(chance)) < chance
        return self._rows[is_kept], 1 / chance[is_kept]

    def _by_tenure_alone(self, grid: TimeGrid, rows: np.ndarray) -> np.ndarray:
        """From a Poisson model of tenure and period, fitted by iterative proportional scaling."""
        spells = self._spells.take(rows)
        at_risk = self._lexis(grid, rows, np.ones((len(rows), grid.intervals)))
        interval = np.searchsorted(grid.knots[1:-1], spells.time[spells.exited])
        by_tenure = np.bincount(interval, minlength=grid.intervals)
        by_period, factor = self._by_period(rows, spells.exited), np.ones(self._count)
        rate = by_tenure
        for _ in range(_SCALING_ROUNDS):
            rate = (by_tenure + 0.5) / (at_risk @ factor + 0.5 * at_risk.sum() / by_tenure.sum())
            factor = by_period / np.maximum(rate @ at_risk, _NEARLY)
        return rate @ at_risk * self._coverage(rows, np.ones(len(rows)))

    def _lexis(self, grid: TimeGrid, rows: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """Intervals x periods: the time at risk, each row's at its `rates` in the intervals."""
        spells, knots = self._spells.take(rows), np.append(grid.knots[:-1], np.inf)
        table = np.empty((grid.intervals, self._count))
        for interval in range(grid.intervals):
            begin = np.maximum(spells.entry, knots[interval])
            end = np.minimum(spells.time, knots[interval + 1])
            inside = np.flatnonzero(end > begin)
            origin, rate = spells.origin[inside], rates[inside, interval]
            table[interval] = self._time_in(origin + begin[inside], origin + end[inside], rate)
        return table

    def _coverage(self, rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """In each period, everyone's time at risk over that of these weighted rows."""
        begin, everyone = self._spells.origin + self._spells.entry, self._rows
        whole = self._time_in(begin[everyone], self._end[everyone], np.ones(len(everyone)))
        return whole / np.maximum(self._time_in(begin[rows], self._end[rows], weight), _NEARLY)

    def _as_poisson(
        self, rows: np.ndarray, weight: np.ndarray, rate: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Counts whose Poisson likelihood has the slope and curvature of a panel's yes and no.

        Someone who is nearly sure to leave says little about the calendar.
        """
        period, factor = self._period_of(rows), np.ones(self._count)
        weight = weight * self._coverage(rows, weight)[period]

        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(period, weight * values, self._count)

        for _ in range(_MATCHING_ROUNDS):
            factor *= (self._observed + 1) / (total(-np.expm1(-factor[period] * rate)) + 1)
        rate = factor[period] * rate
        stay = np.exp(-rate)
        slope, variance = total(rate * stay), np.maximum(total(stay * (1 - stay)), 1e-12)
        information = slope**2 / variance
        excess = (self._observed - total(1 - stay)) * slope / variance
        return np.maximum(information + excess, 0), information / factor

    def _time_in(self, begin: np.ndarray, end: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The weighted length of these stretches within each period."""
        moments, weight = np.append(begin, end), np.append(weight, -weight)
        after = np.searchsorted(self.edges, moments)  # the first edge that is no earlier
        count, total = (
            np.bincount(after, each, self._count + 2)[:-1].cumsum()
            for each in (weight, weight * moments)
        )
        lengths = np.diff(count * self.edges - total)
        return np.where(lengths > _NEARLY, lengths, 0)

    def _period_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], self._end[rows] - _NEARLY)

    def _by_period(self, rows: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        return np.bincount(self._period_of(rows), values, self._count).astype(float)


def _change_in_rate(before: np.ndarray, weight: np.ndarray, today: np.ndarray) -> float:
    """About the log of the factor on today's rates that would give the earlier share of leavers."""
    share, earlier = -np.expm1(-today).mean(), np.average(-np.expm1(-before), weights=weight)
    elasticity = (today * np.exp(-today)).mean() / share
    return float(min(abs(np.log(share / earlier)) / elasticity, _MOST_CHANGE))


def offsets_of(
    factor: np.ndarray | None, spells: Spells, grid: TimeGrid, axis: CalendarAxis, now: float
) -> Offsets | None:
    """For these spells, from the factors of `PastPeriods.offsets`."""
    if factor is None:
        return None
    periods = axis.past(now)
    edges = now + axis.time_at(np.append(periods, periods[-1] + 1))
    return Offsets(spells.origin, grid.knots, edges.clip(max=now), factor)
