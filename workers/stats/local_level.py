"""A local level model of counts: log(observed / expected) is a moving level plus a passing shock.

The level takes a random walk, and may jump. A shock lasts one period, and may be an outlier. Counts
are Poisson. The level is filtered on a grid (Kitagawa 1987), which is exact for few counts and
for heavy tails, and the sizes of all four movements are averaged over by their posterior.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

# Each size that is tried, with its prior. Sizes are standard deviations of the log of the rate.
_WALKS = {0.0: 0.35, 0.03: 0.15, 0.06: 0.15, 0.11: 0.15, 0.2: 0.12, 0.35: 0.08}  # in a year
_SHOCKS = {0.0: 0.4, 0.05: 0.16, 0.1: 0.16, 0.18: 0.12, 0.3: 0.09, 0.5: 0.05, 0.8: 0.02}
_JUMP_RATES = {0.0: 0.3, 0.15: 0.7}  # a year
_OUTLIER_RATES = {0.0: 0.7, 0.12: 0.3}
_STEADY = 0.5  # the prior that nothing moves, beside the chance that all four are 0
_JUMP, _OUTLIER = 0.6, 0.8
_POINTS, _DRAWS = 96, 500
_WIDEST = 5.0  # the grid reaches no further than this from the overall log ratio
_FLOOR = 1e-14  # of a likelihood or a kernel, whose transform is no more exact than this

_MOVES = np.array(list(product(_WALKS, _JUMP_RATES)))
_NOISES = np.array(list(product(_SHOCKS, _OUTLIER_RATES)))
_MOVE_PRIOR = np.outer([*_WALKS.values()], [*_JUMP_RATES.values()]).ravel()
NOISE_PRIOR = np.outer([*_SHOCKS.values()], [*_OUTLIER_RATES.values()]).ravel()


@dataclass(frozen=True)
class LevelPosterior:
    """Equally likely draws of the level in the last period, and of how it moves."""

    level: np.ndarray  # the log of the ratio to expect, shocks included
    walk: np.ndarray
    jump_rate: np.ndarray
    shock: np.ndarray
    outlier_rate: np.ndarray

    @property
    def mean(self) -> float:
        return float(np.exp(self.level).mean())

    def blurred(self, spread: float, rng: np.random.Generator) -> "LevelPosterior":
        """With a further normal error in the level, and the same mean."""
        level = self.level + spread * rng.standard_normal(len(self.level))
        return replace(self, level=level + np.log(self.mean / np.exp(level).mean()))

    def paths(
        self, gaps: np.ndarray, a_year: float, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Count x periods: future ratios, each `gaps` periods after the one before.

        Every movement has a mean of 1, so the paths average `mean` however far they run.
        """

        def moves(variance: np.ndarray) -> np.ndarray:
            return np.sqrt(variance) * rng.standard_normal(variance.shape) - variance / 2

        drawn = np.resize(rng.permutation(len(self.level)), count)[:, None]
        years = gaps / a_year
        jumps = rng.poisson(self.jump_rate[drawn] * years)
        steps = moves(self.walk[drawn] ** 2 * years + _JUMP**2 * jumps)
        is_outlier = rng.random(steps.shape) < _chance(self.outlier_rate[drawn], a_year)
        shocks = moves(self.shock[drawn] ** 2 + np.where(is_outlier, _outlier(a_year) ** 2, 0))
        return np.exp(self.level[drawn] + np.cumsum(steps, axis=1) + shocks)


class LogRatioGrid:
    """The log ratios that some period may have had, and the counts' likelihood at each."""

    def __init__(self, observed: np.ndarray, expected: np.ndarray, a_year: float) -> None:
        self._a_year = a_year
        centre = np.log((observed.sum() + 1e-3) / (expected.sum() + 1e-3))
        own = np.log((observed + 0.5) / (expected * np.exp(centre) + 0.5))
        margin = 4 / np.sqrt(observed + 1)
        low = max((own - margin)[expected > 0].min(initial=-0.1), -_WIDEST)
        high = min((own + margin)[expected > 0].max(initial=0.1), _WIDEST)
        self.spacing = (high - low) / (_POINTS - 1)
        self.points = centre + self.spacing * (np.arange(_POINTS) + round(low / self.spacing))
        logs = observed[:, None] * self.points - expected[:, None] * np.exp(self.points)
        # A likelihood that is narrower than the grid would fall between its points.
        logs /= np.maximum(observed * self.spacing**2 / 4, 1)[:, None]
        self.poisson = np.exp(logs - logs.max(axis=1, keepdims=True))  # periods x points

    def normal(self, variance: np.ndarray) -> np.ndarray:
        """For each variance, the chance to move by 0, 1, 2... points in one direction.

        This discrete kernel has the right variance even when that is less than the spacing.
        """
        size = 16 * _POINTS
        waves = 1 - np.cos(2 * np.pi * np.arange(size // 2 + 1) / size)
        kernel = np.fft.irfft(np.exp(-np.outer(variance / self.spacing**2, waves)))[:, :_POINTS]
        steps = self.spacing * np.arange(_POINTS)
        wide = np.maximum(variance, self.spacing**2)[:, None]
        density = self.spacing * np.exp(-(steps**2) / (2 * wide)) / np.sqrt(2 * np.pi * wide)
        return np.where(wide > (2 * self.spacing) ** 2, density, kernel).clip(min=_FLOOR)

    def mixture(self, variance: np.ndarray, rate: np.ndarray, size: float) -> np.ndarray:
        """Kernels x points x points: normal moves, and at a yearly `rate` one of `size` besides."""
        chance = _chance(rate, self._a_year)[:, None]
        kernel = (1 - chance) * self.normal(variance) + chance * self.normal(variance + size**2)
        places = np.arange(_POINTS)
        return kernel.take(np.abs(places - places[:, None]), axis=1)

    def shocks(self) -> np.ndarray:
        """Kinds of noise x points x points: from a level to its period's own log ratio."""
        return self.mixture(_NOISES[:, 0] ** 2, _NOISES[:, 1], _outlier(self._a_year))


class LocalLevel:
    """Filters the counts of consecutive periods, of which there are `a_year` in a year."""

    def __init__(self, observed: np.ndarray, expected: np.ndarray, a_year: float) -> None:
        self._a_year = a_year
        self._grid = grid = LogRatioGrid(observed, expected, a_year)
        self._moves = grid.mixture(_MOVES[:, 0] ** 2 / a_year, _MOVES[:, 1], _JUMP)
        self._shocks = grid.shocks()
        self._likelihood = (grid.poisson @ self._shocks).swapaxes(0, 1)  # periods first
        # A period with nobody at risk says nothing, even of shocks that leave the grid.
        self._likelihood[expected <= 0] = 1
        state = np.ones((len(_MOVES), len(_NOISES), _POINTS))
        prior = (1 - _STEADY) * np.outer(_MOVE_PRIOR, NOISE_PRIOR)
        prior[0, 0] += _STEADY
        evidence = np.log(prior)
        for period, likelihood in enumerate(self._likelihood):
            if period:
                state = state @ self._moves
            state *= likelihood
            total = state.sum(axis=2)
            state /= total[..., None]
            evidence += np.log(total)
        weights = np.exp(evidence - evidence.max())
        self._weights, self._state = weights / weights.sum(), state

    def posterior(self) -> LevelPosterior:
        joint = (self._weights[..., None] * self._state).ravel()
        # In order of level, so that evenly spaced draws have the posterior's own quantiles.
        order = np.arange(len(joint)).reshape(-1, _POINTS).T.ravel()
        drawn = order[np.searchsorted(np.cumsum(joint[order]), (np.arange(_DRAWS) + 0.5) / _DRAWS)]
        move, noise, point = np.unravel_index(drawn, self._state.shape)
        shock, outlier_rate = _NOISES[noise].T
        outliers = _chance(outlier_rate, self._a_year) * np.expm1(_outlier(self._a_year) ** 2 / 2)
        level = self._grid.points[point] + shock**2 / 2 + np.log1p(outliers)
        return LevelPosterior(level, _MOVES[move, 0], _MOVES[move, 1], shock, outlier_rate)

    def smoothed(self) -> tuple[np.ndarray, np.ndarray]:
        """With hindsight, at the likeliest sizes: each period's log level, and that plus its shock.

        Both are constant if the likeliest sizes are 0.
        """
        move, noise = np.unravel_index(self._weights.argmax(), self._weights.shape)
        moves, likelihood = self._moves[move], self._likelihood[:, noise]
        others = np.ones_like(likelihood)  # what all other periods say of each one's level
        for order in (range(len(others)), range(len(others) - 1, -1, -1)):
            state = np.ones(_POINTS)
            for period in order:
                others[period] *= state
                state = (state * likelihood[period]) @ moves
                state /= state.sum()
        level, own = others * likelihood, others @ self._shocks[noise] * self._grid.poisson
        points = self._grid.points
        return level @ points / level.sum(axis=1), own @ points / own.sum(axis=1)


def _chance(rate: np.ndarray, a_year: float) -> np.ndarray:
    return -np.expm1(-rate / a_year)


def _outlier(a_year: float) -> float:
    """A layoff stands out more in its month than in its year."""
    return _OUTLIER * max(a_year, 1) ** 0.25
