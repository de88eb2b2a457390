"""Kaplan-Meier and Nelson-Aalen estimates. Each argument is a vector, with an entry a row.

A row is at risk after its `entry` and up to its `time`, when the event `happened` or it was
censored. So a row that is censored at an event's very time counts as at risk for it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .intervals import Z_90, wilson


@dataclass(frozen=True)
class LifeTable:
    times: np.ndarray  # of the events, rising
    hazards: np.ndarray  # at each, the events over those at risk
    at_risk: np.ndarray

    @classmethod
    def of(
        cls,
        time: np.ndarray,
        happened: np.ndarray,
        *,
        entry: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> "LifeTable":
        weights = np.ones(len(time)) if weights is None else weights
        times, place = np.unique(time[happened], return_inverse=True)
        events = np.bincount(place, weights[happened], len(times))

        def reaching(moments: np.ndarray) -> np.ndarray:
            passed = np.bincount(np.searchsorted(times, moments, "right"), weights, len(times) + 1)
            return np.cumsum(passed[::-1])[::-1][1:]

        at_risk = reaching(time) if entry is None else reaching(time) - reaching(entry)
        at_risk = np.maximum(at_risk, events)
        return cls(times, events / at_risk, at_risk)

    def survival_before(self, moments: ArrayLike) -> np.ndarray:
        """Kaplan and Meier's chance of no event before each moment."""
        return np.append(1, np.cumprod(1 - self.hazards))[np.searchsorted(self.times, moments)]

    def survival_with_interval(
        self, moments: np.ndarray, watched: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The chance of no event up to and with each moment, and the ends of a 90% interval.

        The interval is Greenwood's on the log(-log) scale. That has no width where the chance is 0
        or 1, and there it is Wilson's for the number `watched` at each moment.
        """
        passed = np.searchsorted(self.times, moments, "right")
        survival = np.append(1, np.cumprod(1 - self.hazards))[passed]
        with np.errstate(divide="ignore", invalid="ignore"):
            terms = self.hazards / (self.at_risk * (1 - self.hazards))
            error = np.sqrt(np.append(0, np.cumsum(terms))[passed]) / -np.log(survival)
            low, high = (survival ** np.exp(z * error) for z in (Z_90, -Z_90))
        is_inside = (survival > 0) & (survival < 1)
        lowest, highest = wilson(survival, watched)
        return survival, np.where(is_inside, low, lowest), np.where(is_inside, high, highest)

    def cumulative_hazard(self, moments: ArrayLike) -> np.ndarray:
        """Nelson and Aalen's, up to and with each moment."""
        return np.append(0, np.cumsum(self.hazards))[np.searchsorted(self.times, moments, "right")]


def events_first(time: np.ndarray, exited: np.ndarray) -> np.ndarray:
    """Times in which, at a tie, censoring comes just after the exits."""
    return np.where(exited, time, np.nextafter(time, np.inf))
