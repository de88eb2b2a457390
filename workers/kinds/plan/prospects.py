"""From the fitted models to what the simulator takes: people's rates, and the futures' factors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ...models.hazards import Features
from ...models.moves.aftermath import Aftermath
from ...models.moves.chain import ChainStep, forward
from ...models.retention.hazard_model import HazardModel, Staff
from ...models.retention.headcount import RateError
from .habits import HiringHabit, MovingHabit
from .roster import Roster
from .simulator import Conditions, Prospects

_PRIOR_EVENTS = 10  # A group's own rate is known from its events, or else only roughly.
_HIGHEST_RATE = 7.0  # in a step; with no bound, backfill at once might never end
_CHAIN_CELLS = 200_000  # people x groups at once
_PEOPLE_TO_CALIBRATE, _FUTURES_TO_CALIBRATE = 256, 4000


@dataclass(frozen=True)
class Habits:
    hiring: HiringHabit | None
    moving: MovingHabit | None
    groups: int

    @property
    def aftermath(self) -> Aftermath:
        return self.moving.model.aftermath if self.moving else Aftermath.none(self.groups)

    def move_factors(self, steps: int) -> np.ndarray:
        return self.moving.calendar.factors(steps) if self.moving else np.ones(steps)


@dataclass(frozen=True)
class Ratings:
    """People x steps, or x groups, before the calendar's factors."""

    group: np.ndarray
    rates: np.ndarray  # of leaving, whatever moves they make
    odds: np.ndarray
    destinations: np.ndarray

    @staticmethod
    def join(parts: list["Ratings"]) -> "Ratings":
        return Ratings(
            *map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True))
        )

    def take(self, people: slice | np.ndarray) -> "Ratings":
        return Ratings(*(values[people] for values in vars(self).values()))

    def chain(
        self, aftermath: Aftermath, exits: np.ndarray, moves: np.ndarray
    ) -> Iterator[tuple[slice, int, ChainStep]]:
        """Each step of the forward equations under these factors, for a few people at a time."""
        size = _CHAIN_CELLS // self.destinations.shape[1]
        for start in range(0, len(self.group), size):
            people = slice(start, start + size)
            own = self.take(people)
            steps = forward(
                own.group, own.rates * exits, own.odds, own.destinations, aftermath, moves
            )
            yield from ((people, step, each) for step, each in enumerate(steps))

    def prospects(
        self,
        habits: Habits,
        exits: np.ndarray,
        last_step: np.ndarray,
        fte: np.ndarray,
        pay: np.ndarray,
    ) -> Prospects:
        rates = self.rates.copy()
        if habits.moving:
            moves = habits.move_factors(len(exits))
            for people, step, each in self.chain(habits.aftermath, exits, moves):
                rates[people, step] = each.unmoved_rate / exits[step]
        cumulative = np.cumsum(self.destinations, axis=1)
        return Prospects(self.group, rates, self.odds, cumulative, last_step, fte, pay)


def rate_people(
    hazards: HazardModel,
    habits: Habits,
    features: Features,
    group: np.ndarray,
    served: np.ndarray | None,
) -> Ratings:
    """Where `served` is None they are new hires.

    A panel counts those who are there at the end of their first step. In other records they
    join half way through it, on average, and may be gone by its end.
    """
    is_new, steps = served is None, hazards.horizons
    if served is None:
        served = np.full(len(group), -1.0 if hazards.panel else -0.5)
    blocks = Staff(features, served).blocks()
    rates = np.concatenate([hazards.rates(block) for block in blocks]).clip(max=_HIGHEST_RATE)
    odds, destinations = np.zeros_like(rates), np.zeros((len(group), habits.groups))
    if habits.moving:
        model = habits.moving.model
        odds = model.odds(features, group, steps)
        destinations = model.destinations.chances(features, group)
        if is_new:
            odds = np.column_stack([np.zeros(len(odds)), odds[:, :-1]])
    return Ratings(group, *(each.astype(np.float32) for each in (rates, odds, destinations)))


@dataclass(frozen=True)
class Draws:
    """What is drawn once for a future, and is the same in every scenario. Futures come first."""

    seeds: np.ndarray
    exits: np.ndarray  # by step
    exits_by_group: np.ndarray
    moves: np.ndarray
    moves_by_group: np.ndarray
    hires: np.ndarray  # by step and group, with hiring as before
    rounding: np.ndarray  # by group: decides whether part of a hire is one

    def conditions(self, futures: slice) -> Conditions:
        pairs = (self.exits, self.exits_by_group), (self.moves, self.moves_by_group)
        factors = (by_step[futures].T * by_group[futures].T[:, None] for by_step, by_group in pairs)
        return Conditions(self.seeds[futures], *factors)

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
    rng: Callable[[str], np.random.Generator],
) -> Draws:
    steps, groups, spells = staff.rates.shape[1], roster.groups, roster.spells
    leaves = spells.exited & ((spells.time == 1) | (roster.shape != "panel"))
    leavers = np.bincount(roster.group[leaves], minlength=groups + 1)[:groups]
    weights = np.bincount(staff.group, staff.rates.sum(axis=1), groups)
    by_group = _group_factors(leavers, weights, count, rng("exits by group"))
    exits = _calibrated(
        error.paths(steps, count, rng("exits")), by_group, error.factors(steps), staff
    )
    moves, moves_by_group = np.ones((count, steps)), np.ones((count, groups))
    if moving := habits.moving:
        moves = moving.calendar.paths(steps, count, rng("moves"))
        moves *= moving.calendar.factors(steps) / moves.mean(axis=0)
        movers = moving.counts.sum(axis=1)
        moves_by_group = _group_factors(movers, movers, count, rng("moves by group"))
    hires = np.zeros((count, steps, groups), np.int32)
    if habits.hiring:
        hires[:] = habits.hiring.draw(steps, count, rng("hires"))
    # Evenly spread, so that the mean over the futures is the very number that was planned.
    evenly = np.tile((np.arange(count)[:, None] + 0.5) / count, groups)
    return Draws(
        seeds=rng("people").integers(2**63, size=count),
        exits=exits,
        exits_by_group=by_group,
        moves=moves,
        moves_by_group=moves_by_group,
        hires=hires,
        rounding=rng("rounding").permuted(evenly, axis=0),
    )


def _group_factors(
    events: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Each group's error beside the others'. That of their total is the calendar's already."""
    known = events + _PRIOR_EVENTS
    factors = rng.gamma(known, 1 / known, (count, len(known)))
    factors /= np.average(factors, axis=1, weights=weights + 1e-9)[:, None]
    return factors / factors.mean(axis=0)


def _calibrated(
    paths: np.ndarray, by_group: np.ndarray, factors: np.ndarray, staff: Ratings
) -> np.ndarray:
    """Scales each step so that, over the futures, as many stay as under the mean factors.

    An uncertain rate keeps more people than its mean would, and the plan must agree with survival.
    """
    order = np.lexsort((staff.rates.sum(axis=1), staff.group))
    typical = staff.take(
        order[
            ((np.arange(_PEOPLE_TO_CALIBRATE) + 0.5) * len(order)).astype(np.intp)
            // _PEOPLE_TO_CALIBRATE
        ]
    )
    wanted = np.exp(-np.cumsum(typical.rates * factors, axis=1)).mean(axis=0)
    some = slice(_FUTURES_TO_CALIBRATE)
    own, paths = by_group[some][:, typical.group], paths.copy()
    staying = np.ones(own.shape)
    for step, share in enumerate(wanted):
        rates, scale = paths[some, step, None] * own * typical.rates[:, step], 1.0
        for _ in range(3):  # Newton's method
            after = staying * np.exp(-scale * rates)
            scale += (after.mean() - share) / max((after * rates).mean(), 1e-30)
            scale = float(np.clip(scale, 0.5, 2))
        paths[:, step] *= scale
        staying *= np.exp(-scale * rates)
    return paths
