"""Seasonal effects on counts, where they recur more than chance and passing shocks explain."""

from dataclasses import dataclass

import numpy as np

from .local_level import NOISE_PRIOR, LogRatioGrid

_SPREADS = np.array([0.1, 0.2, 0.4, 0.8, 1.6])  # of the effects' logs; equally likely a priori
# Half of the time, a few seasons stand far out from the rest, as a school's June does.
_PEAK_SHARE, _PEAK_SPREAD = 0.12, 2.0
_LEAST_BAYES_FACTOR = 10.0


@dataclass(frozen=True)
class SeasonalEffects:
    factor: np.ndarray  # by season, with a mean of 1
    error: np.ndarray  # the standard deviation of each one's log

    @staticmethod
    def none() -> "SeasonalEffects":
        return SeasonalEffects(np.ones(1), np.zeros(1))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Count x seasons. Each draw has a mean of 1, since the year's total is the level's."""
        noise = self.error * rng.standard_normal((count, len(self.error))) - self.error**2 / 2
        drawn = self.factor * np.exp(noise)
        return drawn / drawn.mean(axis=1, keepdims=True)


def seasonal_effects(
    observed: np.ndarray, expected: np.ndarray, season: np.ndarray, seasons: int, a_year: float
) -> SeasonalEffects | None:
    """Random effects on the log scale, or None unless the Bayes factor is strong.

    `expected` allows for the level already. One bad month is an outlier, and makes no season.
    """
    grid = LogRatioGrid(observed, expected, a_year)
    members = (season == np.arange(seasons)[:, None]) & (expected > 0)
    logs = members @ np.log(grid.poisson @ grid.shocks())  # noises x seasons x points
    peaks = logs.max(axis=2, keepdims=True)
    # The prior's centre is a point of the grid, and is the same for all seasons.
    places = np.arange(len(grid.points))
    plain, peak = grid.normal(_SPREADS**2), grid.normal(np.array([_PEAK_SPREAD**2]))
    peaked = (1 - _PEAK_SHARE) * grid.normal((_SPREADS / 4) ** 2) + _PEAK_SHARE * peak
    priors = np.vstack([plain, peaked]).take(np.abs(places - places[:, None]), axis=1)
    likelihood = np.exp(logs - peaks)
    with_season = (np.log(likelihood @ priors[:, None]) + peaks).sum(axis=2)
    with_season += np.log(NOISE_PRIOR / len(priors))[:, None]
    without = logs.sum(axis=1) + np.log(NOISE_PRIOR)[:, None]
    evidence = np.logaddexp.reduce(with_season, axis=None) - np.logaddexp.reduce(without, axis=None)
    if evidence < np.log(_LEAST_BAYES_FACTOR):
        return None
    spread, noise, centre = np.unravel_index(with_season.argmax(), with_season.shape)
    posterior = likelihood[noise] * priors[spread, centre]
    posterior /= posterior.sum(axis=1, keepdims=True)
    factor, mean = posterior @ np.exp(grid.points), posterior @ grid.points
    error = np.sqrt((posterior * (grid.points - mean[:, None]) ** 2).sum(axis=1))
    return SeasonalEffects(factor / factor.mean(), error)
