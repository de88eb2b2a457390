"""What each future draws once: the calendar's paths, each group's own error, and its hires."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...models.retention.headcount import RateError
from .credibility import scale_to_keep
from .prospects import Habits, Ratings
from .roster import Roster
from .simulator import Conditions

_PRIOR_EVENTS = 10  # A group's own rate is known from its events, or else only roughly.
_MOST_EVENTS = 1000  # However many there are, a model may miss a group's rate by some 3%.
_YEARS = 10  # of the past, in which groups' shocks are measured
_SHOCKS = np.array([0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5])  # variances of a year's factor
_LEAST_EVIDENCE = 2.0  # a log-likelihood ratio, that there are any
_PEOPLE_TO_CALIBRATE, _FUTURES_TO_CALIBRATE = 256, 4000


@dataclass(frozen=True)
class Draws:
    """The same in every scenario."""

    seeds: np.ndarray  # by future
    # Futures x steps x groups: factors on exit rates and on odds of moving; hires as before.
    exits: np.ndarray
    moves: np.ndarray
    hires: np.ndarray
    rounding: np.ndarray  # futures x groups: decides whether part of a hire is one

    def conditions(self, futures: slice) -> Conditions:
        return Conditions(self.seeds[futures], self.exits[futures].T, self.moves[futures].T)

    def whole(self, hires: np.ndarray, futures: slice) -> np.ndarray:
        """Steps x groups of any numbers as whole people, whose running total keeps to theirs."""
        so_far = np.floor(np.cumsum(hires, axis=0).round(9) + self.rounding[futures, None])
        return np.diff(so_far, axis=1, prepend=0).astype(np.int64)


def draw_futures(
    count: int,
    error: RateError,
    habits: Habits,
    roster: Roster,
    staff: Ratings,
    a_year: float,
    rng: Callable[[str], np.random.Generator],
) -> Draws:
    steps, groups = staff.rates.shape[1], roster.groups
    span = max(round(a_year), 1)
    year, spells = np.arange(steps) // span, roster.spells

    def with_groups(
        paths: np.ndarray, marked: np.ndarray, weights: np.ndarray, name: str
    ) -> np.ndarray:
        events = np.bincount(roster.group[marked], minlength=groups + 1)[:groups]
        shock = shock_variance(*roster.by_year(marked, span, _YEARS))
        factors = _group_factors(events, weights, shock, (count, year[-1] + 1), rng(name))
        return paths.astype(np.float32)[..., None] * factors[:, year]

    leaves = spells.exited & ((spells.time == 1) | (roster.shape != "panel"))
    weights = np.bincount(staff.group, staff.rates.sum(axis=1), groups)
    exits = with_groups(error.paths(steps, count, rng("exits")), leaves, weights, "exits by group")
    _calibrate(exits, error.factors(steps), staff)
    moves, hires = np.ones_like(exits), np.zeros(exits.shape, np.int32)
    if (moving := habits.moving) and (careers := roster.careers()):
        paths = moving.calendar.paths(steps, count, rng("moves"))
        paths *= moving.calendar.factors(steps) / paths.mean(axis=0)
        moves = with_groups(paths, careers.moves, moving.counts.sum(axis=1), "moves by group")
    if habits.hiring:
        hires[:] = habits.hiring.draw(steps, count, rng("hires"))
    # Evenly spread, so that the mean over the futures is the very number that was planned.
    evenly = np.tile((np.arange(count)[:, None] + 0.5) / count, groups)
    seeds = rng("people").integers(2**63, size=count)
    return Draws(seeds, exits, moves, hires, rng("rounding").permuted(evenly, axis=0))


def shock_variance(events: np.ndarray, people: np.ndarray) -> float:
    """From years x groups: how far a group's year strays from its own rate times that year's.

    It is a negative binomial's, and 0 unless that fits clearly better than a Poisson count.
    """
    from scipy.special import gammaln, xlogy

    events, expected = events * (people > 0), people.astype(float)
    for axis in (0, 1) * 3:  # iterative proportional fitting
        expected *= events.sum(axis, keepdims=True) / expected.sum(axis, keepdims=True).clip(
            min=1e-9
        )
    seen, mean, size = events[expected > 0], expected[expected > 0], 1 / _SHOCKS[:, None]
    mixed = gammaln(seen + size) - gammaln(size) + size * np.log(size)
    mixed += xlogy(seen, mean) - (seen + size) * np.log(mean + size)
    gains = (mixed - xlogy(seen, mean) + mean).sum(axis=1)
    return float(_SHOCKS[gains.argmax()]) if gains.max() > _LEAST_EVIDENCE else 0.0


def _group_factors(
    events: np.ndarray,
    weights: np.ndarray,
    shock: float,
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> np.ndarray:
    """Futures x years x groups, beside each other. The error of their total is the calendar's."""
    known = np.minimum(events + _PRIOR_EVENTS, _MOST_EVENTS)
    factors = rng.gamma(known, 1 / known, (shape[0], 1, len(known))) * np.ones((shape[1], 1))
    if shock:
        factors *= rng.gamma(1 / shock, shock, factors.shape)
    factors /= np.average(factors, axis=2, weights=weights + 1e-9, keepdims=True)
    return (factors / factors.mean(axis=0)).astype(np.float32)


def _calibrate(exits: np.ndarray, factors: np.ndarray, staff: Ratings) -> None:
    """Scales each step so that, over the futures, as many stay as under the mean factors.

    An uncertain rate keeps more people than its mean would, and the plan must agree with survival.
    """
    order = np.lexsort((staff.rates.sum(axis=1), staff.group))
    shares = (np.arange(_PEOPLE_TO_CALIBRATE) + 0.5) / _PEOPLE_TO_CALIBRATE
    typical = staff.take(order[(shares * len(order)).astype(np.intp)])
    wanted = np.exp(-np.cumsum(typical.rates * factors, axis=1)).mean(axis=0)
    some = exits[:_FUTURES_TO_CALIBRATE]
    staying = np.ones((len(some), _PEOPLE_TO_CALIBRATE))
    for step, share in enumerate(wanted):
        rates = some[:, step, typical.group] * typical.rates[:, step].astype(float)
        scale = scale_to_keep(staying, rates, share)
        exits[:, step] *= scale
        staying *= np.exp(-scale * rates)
