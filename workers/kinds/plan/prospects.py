"""From the fitted models to what the simulator takes of each person."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...models.hazards import Features
from ...models.moves.aftermath import Aftermath
from ...models.moves.chain import ChainStep, forward
from ...models.retention.hazard_model import HazardModel, Staff
from .habits import HiringHabit, MovingHabit
from .simulator import Prospects

_HIGHEST_RATE = 7.0  # in a step; with no bound, backfill at once might never end
_CHAIN_CELLS = 200_000  # people x groups at once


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
        level = np.ones((len(pay), len(exits)), np.float32)
        return Prospects(self.group, rates, self.odds, cumulative, last_step, fte, pay, level)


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
    is_new = served is None
    if served is None:
        served = np.full(len(group), -1.0 if hazards.panel else -0.5)
    blocks = Staff(features, served).blocks()
    rates = np.concatenate([hazards.rates(block) for block in blocks]).clip(max=_HIGHEST_RATE)
    odds, destinations = np.zeros_like(rates), np.zeros((len(group), habits.groups))
    if habits.moving:
        model = habits.moving.model
        odds = model.odds(features, group)
        destinations = model.destinations.chances(features, group)
        if is_new:
            odds = np.column_stack([np.zeros(len(odds)), odds[:, :-1]])
    return Ratings(group, *(each.astype(np.float32) for each in (rates, odds, destinations)))
