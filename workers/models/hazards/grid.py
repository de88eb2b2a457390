"""The intervals for which models give hazards, and survival at any time from those hazards."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .sample import TINY, Exposure

_LEAST_EVIDENCE = 8  # a log-likelihood ratio, that the rate changes within an interval
_MOST_SPLITS = 10


@dataclass(frozen=True)
class TimeGrid:
    """Intervals end at `knots[1:]`. The exit rate is constant within one, and past the last."""

    knots: np.ndarray

    @staticmethod
    def regular(intervals: int) -> "TimeGrid":
        return TimeGrid(np.arange(intervals + 1.0))

    @staticmethod
    def fitted(time: np.ndarray, exited: np.ndarray, entry: ArrayLike = 0.0) -> "TimeGrid":
        """Up to 40 intervals with about equally many exits; the last runs to the longest time.

        One whose rate is plainly not constant, as before a cliff, is then split.
        """
        exits = time[exited]
        shares = np.linspace(0, 1, np.clip(len(exits) // 20, 3, 40) + 1)[1:-1]
        inner = np.quantile(exits, shares, method="inverted_cdf")
        inner = inner[inner < exits.max()]
        knots = np.unique([0.0, *inner, time.max() or 1.0])
        return TimeGrid(_split_at_changes(knots, time, exited, np.broadcast_to(entry, len(time))))

    def ending_no_shorter_than(self, length: float) -> "TimeGrid":
        """The last interval's rate is carried on, so it should be no passing peak."""
        inner = self.knots[1:-1]
        return TimeGrid(np.array([0.0, *inner[inner <= self.knots[-1] - length], self.knots[-1]]))

    @property
    def intervals(self) -> int:
        return len(self.knots) - 1

    def place(self, time: np.ndarray) -> np.ndarray:
        """Times as counts of intervals."""
        beyond = np.maximum(time - self.knots[-1], 0) / (self.knots[-1] - self.knots[-2])
        return np.interp(time, self.knots, np.arange(len(self.knots))) + beyond

    def exposure(
        self, time: np.ndarray, exited: np.ndarray, entry: np.ndarray | None = None
    ) -> Exposure:
        """An exit at the very moment of entry counts in the interval that follows."""
        begin = np.zeros(len(time)) if entry is None else self.place(entry)
        return Exposure(begin, np.maximum(self.place(time), begin + exited * TINY), exited)

    def accrued(self, rates: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Each row's sum of `rates`, one for each interval, up to each of its times."""
        place = self.place(time)
        interval = np.minimum(place.astype(np.intp), self.intervals - 1)
        rows = np.arange(len(rates))[:, None]
        before = np.cumsum(rates, axis=1) - rates
        return before[rows, interval] + rates[rows, interval] * (place - interval)

    def rates(self, hazards: np.ndarray, ahead: ArrayLike, served: ArrayLike = 0.0) -> np.ndarray:
        """Rows x `ahead`: the exit rate summed over each stretch ahead, from `served` on."""
        times = np.reshape(served, (-1, 1)) + np.append(0.0, ahead)
        return np.diff(self.accrued(rates_of(hazards), times), axis=1).clip(min=0)

    def stay(self, hazards: np.ndarray, ahead: ArrayLike, served: ArrayLike = 0.0) -> np.ndarray:
        """Rows x `ahead`: the chance to last that much longer, having lasted for `served`."""
        return np.exp(-np.cumsum(self.rates(hazards, ahead, served), axis=1))

    def rates_by_cause(
        self, hazards: np.ndarray, shares: np.ndarray, ahead: ArrayLike, served: ArrayLike = 0.0
    ) -> np.ndarray:
        """Causes x rows x `ahead`, which add up to `rates`.

        `shares` is causes x rows x intervals: the chance that an exit is of each cause.
        """
        times, rates = np.reshape(served, (-1, 1)) + np.append(0.0, ahead), rates_of(hazards)
        return np.diff([self.accrued(rates * share, times) for share in shares], axis=2).clip(min=0)


def cumulative_incidence(rates: np.ndarray) -> np.ndarray:
    """From each cause's rates, causes x rows x steps: the chance to have left that way by then."""
    total = rates.sum(axis=0)
    leaving = -np.diff(np.exp(-np.cumsum(total, axis=1)), axis=1, prepend=1)
    return np.cumsum(leaving * rates / np.where(total > 0, total, 1), axis=2)


def _split_at_changes(
    knots: np.ndarray, time: np.ndarray, exited: np.ndarray, entry: np.ndarray
) -> np.ndarray:
    """Binary segmentation of a piecewise exponential model, at times that occur."""
    cuts = np.union1d(knots, time)
    exits = np.searchsorted(np.sort(time[exited]), cuts, side="right")
    exits[0] = 0  # An exit at time 0 counts in the first interval.
    worked = _time_since(entry, cuts) - _time_since(time, cuts)

    def likelihood(first: np.ndarray, last: np.ndarray) -> np.ndarray:
        count, at_risk = exits[last] - exits[first], worked[last] - worked[first]
        return count * np.log(np.maximum(count, 1) / np.maximum(at_risk, TINY))

    for _ in range(_MOST_SPLITS):
        inner, ends = np.flatnonzero(~np.isin(cuts, knots)), np.searchsorted(cuts, knots)
        interval = np.searchsorted(ends, inner)
        first, last = ends[interval - 1], ends[interval]
        gain = likelihood(first, inner) + likelihood(inner, last) - likelihood(first, last)
        gain[np.minimum(worked[inner] - worked[first], worked[last] - worked[inner]) < TINY] = 0
        if gain.max(initial=0) < _LEAST_EVIDENCE:
            break
        knots = np.union1d(knots, cuts[inner[gain.argmax()]])
    return knots


def _time_since(moments: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each edge, the sum of how long before it the moments lie."""
    moments = np.sort(moments)
    count = np.searchsorted(moments, edges)
    return count * edges - np.append(0, np.cumsum(moments))[count]


def rates_of(hazards: np.ndarray) -> np.ndarray:
    return -np.log1p(-np.clip(hazards.astype(np.float64), TINY, 1 - TINY))
