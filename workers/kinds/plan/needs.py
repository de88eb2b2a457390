"""The hires that a target needs, allowing for those of them who leave or move on."""

from dataclasses import dataclass

import numpy as np

from .prospects import Habits, Ratings

_SURE = 0.9
_LEAST_SHARE = 1e-3  # of a group's hires who are still in it; with fewer, hiring cannot help


@dataclass(frozen=True)
class Cohorts:
    """What becomes of one hire, by the group that hires them."""

    rates: np.ndarray  # groups x steps served: of leaving, before the calendar's factor
    places: np.ndarray  # groups x steps served x groups: where those are who have stayed
    factors: np.ndarray  # the calendar's, by step
    mix: np.ndarray  # by group: its share of the hires that are planned only in total

    @staticmethod
    def of(donors: Ratings, habits: Habits, factors: np.ndarray, sizes: np.ndarray) -> "Cohorts":
        groups, steps = habits.groups, len(factors)
        usual, moves = factors.mean(), habits.move_factors(steps).mean()
        there = np.zeros((groups, steps, groups))
        constant = np.full(steps, usual), np.full(steps, moves)
        for people, step, each in donors.chain(habits.aftermath, *constant):
            np.add.at(there[:, step], donors.group[people], each.chances)
        staying = there.sum(axis=2).clip(min=1e-30)
        shares = staying / np.bincount(donors.group)[:, None]
        rates = -np.diff(np.log(shares), axis=1, prepend=0) / usual
        mix = habits.hiring.shares if habits.hiring else sizes / sizes.sum()
        return Cohorts(rates, there / staying[:, :, None], factors, mix)

    def following(self, step: int) -> np.ndarray:
        """Hiring group x steps from this one on x groups, with the whole firm last."""
        left = len(self.factors) - step
        staying = np.exp(-np.cumsum(self.rates[:, :left] * self.factors[step:], axis=1))[..., None]
        return np.concatenate([staying * self.places[:, :left], staying], axis=2)

    def added(self, hires: np.ndarray) -> np.ndarray:
        """Steps x groups, with the whole firm last: the people whom these hires add."""
        added = np.zeros((len(hires), hires.shape[1] + 1))
        for step, own in enumerate(hires):
            added[step:] += np.tensordot(own, self.following(step), 1)
        return added


def target_paths(target: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Straight lines from today through each column's targets, and level after its last."""
    paths, steps = np.full(target.shape, np.nan), np.arange(len(target))
    for column, today in enumerate([*sizes, sizes.sum()]):
        if (given := np.flatnonzero(~np.isnan(target[:, column]))).size:
            paths[:, column] = np.interp(
                steps, np.append(-1, given), [today, *target[given, column]]
            )
    return paths


def hires_needed(
    target: np.ndarray, paths: np.ndarray, without: np.ndarray, cohorts: Cohorts
) -> np.ndarray:
    """Steps x groups. `without` is the headcount to expect with none of these hires.

    Groups with a path hire for their own, and the others make up the whole firm's. Nobody is hired
    to keep to a path if that would overshoot the next of the `target`'s own figures.
    """
    steps, groups = len(paths), paths.shape[1] - 1
    has_path = ~np.isnan(paths[0])
    ways = {group: np.eye(groups)[group] for group in np.flatnonzero(has_path[:-1]).tolist()}
    if has_path[-1]:
        mix = cohorts.mix * ~has_path[:-1]
        mix = mix if mix.any() else 1.0 * ~has_path[:-1]
        ways[groups] = mix / mix.sum()
    hires, expected = np.zeros((steps, groups)), without.copy()
    for step in range(steps):
        following = cohorts.following(step)
        for column, way in ways.items():
            used = np.flatnonzero(way)
            adds = np.tensordot(way[used], following[used], 1)
            binding = [0, *np.flatnonzero(~np.isnan(target[step:, column]))[:1]]
            gaps = (paths - expected)[step:, column][binding]
            count = max((gaps / adds[binding, column].clip(min=_LEAST_SHARE)).min(), 0)
            hires[step] += count * way
            expected[step:] += count * adds
    return hires


def with_total(by_group: np.ndarray) -> np.ndarray:
    return np.concatenate([by_group, by_group.sum(axis=-1, keepdims=True)], axis=-1)


def safety_margin(closing: np.ndarray) -> np.ndarray:
    """How far above a target the mean must lie for nine futures in ten to reach it."""
    low = np.quantile(closing, 1 - _SURE, axis=0, method="lower")
    return (closing.mean(axis=0) - low).clip(min=0)
