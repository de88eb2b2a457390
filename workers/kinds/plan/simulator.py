"""Futures of a workforce, person by person.

Every random number is a hash of the future, the person and what it decides. So a future is the
same whichever unit runs it, and two scenarios differ only where their options do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ....shared.kernels import kernel
from ...models.moves.aftermath import Aftermath

# What is tallied for each future, step and group. The last three are sums of the people's values.
# Numba would compile a kernel again for each plain constant, and each width of integer, that it is
# given. So what kernels pass to each other is always an int64.
HIRES, MOVES_IN, MOVES_OUT, EXITS, FTE_CHANGE, PAY_CHANGE, LEAVERS_PAY = np.arange(7)
TALLIES = 7
NO_BACKFILL = -1
AT_ONCE = 32  # futures: enough to fill vectors, and few enough that their tallies stay in the cache

# The kernels allocate nothing, so they need not count references to arrays.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_compiled: Any = kernel(**_OPTIONS)
# With no wrappers for Python to call, these compile in half the time.
_inlined: Any = kernel(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)
_NEXT_KEY, _FATE, _DESTINATION, _DONOR = np.array([-2, 0, 1, 2])  # what a random number decides


class Prospects(NamedTuple):
    """Today's people, or the recent hires whom new ones resemble. Steps count from their start."""

    group: np.ndarray
    rates: np.ndarray  # people x steps: of leaving, while still in their own group
    odds: np.ndarray  # people x steps: of a first move
    destinations: np.ndarray  # people x groups, cumulative
    last_step: np.ndarray  # in which they are known to leave, or past the end
    fte: np.ndarray
    pay: np.ndarray  # a year, at their FTE
    growth: np.ndarray  # people x steps: the factor on that pay at the step's end


class Conditions(NamedTuple):
    """What all the people of a future share."""

    seeds: np.ndarray  # by future
    exits: np.ndarray  # groups x steps x futures: the factor on exit rates
    moves: np.ndarray  # likewise, on the odds of a move


class _Onward(NamedTuple):
    """What one life needs, as it goes on by itself."""

    factors: np.ndarray  # futures x groups x steps x (exits, moves)
    odds: np.ndarray
    destinations: np.ndarray
    risk: np.ndarray
    pay: np.ndarray


@dataclass(frozen=True)
class Simulator:
    conditions: Conditions
    aftermath: Aftermath

    def follow(self, staff: Prospects) -> np.ndarray:
        """Futures x steps x groups x `TALLIES`, for today's people."""
        groups, steps, futures = self.conditions.exits.shape
        tallies = np.zeros((futures, steps, groups, TALLIES))
        budgets, counts = np.empty((2, futures), np.float32), np.empty((2, futures), np.int32)
        rises = np.zeros((groups, steps, futures))
        _follow(_typed(staff), *self._shared(), tallies, budgets, counts, rises)
        tallies[..., PAY_CHANGE] += rises.T
        return tallies

    def hire(
        self, tallies: np.ndarray, donors: Prospects, planned: np.ndarray, delays: np.ndarray
    ) -> np.ndarray:
        """The tallies with new hires too. `donors` are in order of group.

        `planned` is futures x steps x groups. A group with a delay also replaces each of its
        leavers that many steps later.
        """
        tallies = tallies.copy()
        firsts = np.searchsorted(donors.group, np.arange(len(delays) + 1))
        counts = np.array(planned, np.int64), np.array(delays, np.int64)
        _hire(_typed(donors), *self._shared(), tallies, firsts, *counts)
        return tallies

    def _shared(self) -> tuple[Conditions, _Onward]:
        after = self.aftermath
        seeds, *factors = self.conditions
        by_future = _fixed(np.transpose(factors, (3, 1, 2, 0)), np.float32)
        onward = after.odds, np.cumsum(after.shares, axis=1), after.risk, after.pay
        return (
            Conditions(_fixed(seeds, np.uint64), *(_fixed(each, np.float32) for each in factors)),
            _Onward(by_future, *(_fixed(each, np.float64) for each in onward)),
        )


def compilers() -> list[Callable[[], object]]:
    """A call of each kernel, on one future of one step and nobody."""
    ones, row, rows = np.ones((1, 1, 1)), np.zeros(0), np.zeros((0, 1))
    simulator = Simulator(Conditions(np.zeros(1), ones, ones), Aftermath.none(1))
    nobody = Prospects(row, rows, rows, rows, row, row, row, rows)
    tallies, delays = np.zeros((1, 1, 1, TALLIES)), np.array([NO_BACKFILL])
    return [
        partial(simulator.follow, nobody),
        partial(simulator.hire, tallies, nobody, np.zeros((1, 1, 1)), delays),
    ]


def _typed(people: Prospects) -> Prospects:
    types = np.int32, np.float32, np.float32, np.float32, np.int32, np.float64, np.float64
    return Prospects(*map(_fixed, people, (*types, np.float32)))


def _fixed(array: np.ndarray, dtype: type) -> np.ndarray:
    """Read-only, as a stored array is, so that stored and fresh ones share one compiled kernel."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@_inlined
def _mixed(key: np.uint64, count: int) -> np.uint64:
    """SplitMix64's output for this key and count."""
    z = key + np.uint64(count + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@_inlined
def _uniforms(key: np.uint64, purpose: int) -> tuple[np.float32, np.float32]:
    """Two, each strictly between 0 and 1."""
    bits, scale, half = _mixed(key, purpose), np.float32(2.0**-23), np.float32(0.5)
    high, low = np.int32(bits >> np.uint64(41)), np.int32(bits & np.uint64(2**23 - 1))
    return (np.float32(high) + half) * scale, (np.float32(low) + half) * scale


@_compiled
def _follow(
    staff: Prospects,
    conditions: Conditions,
    onward: _Onward,
    tallies: np.ndarray,
    budgets: np.ndarray,
    counts: np.ndarray,
    rises: np.ndarray,
) -> None:
    """Someone leaves when their summed rate passes an exponential draw, and moves when their
    chance not to have moved falls below a uniform one.

    Until then all their futures take the same steps with no branch, side by side in vectors.
    """
    futures, steps = tallies.shape[:2]
    to_exit, to_move, exit_step, move_step = budgets[0], budgets[1], counts[0], counts[1]
    for person in range(len(staff.group)):
        for future in range(futures):
            key = _mixed(conditions.seeds[future], person)
            to_exit[future], to_move[future] = _uniforms(key, _FATE)
        for future in range(futures):
            to_exit[future] = -np.log(to_exit[future])
            exit_step[future] = move_step[future] = 0
        group = np.int64(staff.group[person])
        for step in range(min(steps, staff.last_step[person])):
            rate, odds = staff.rates[person, step], staff.odds[person, step]
            exits, moves = conditions.exits[group, step], conditions.moves[group, step]
            for future in range(futures):
                to_exit[future] -= rate * exits[future]
                exit_step[future] += to_exit[future] > 0
            for future in range(futures):
                to_move[future] *= np.float32(1) + odds * moves[future]
                move_step[future] += to_move[future] < 1
            rise = _pay(staff, person, step + 1) - _pay(staff, person, step)
            risen = rises[group, step]
            for future in range(futures):
                if exit_step[future] > step and move_step[future] > step:
                    risen[future] += rise
        for future in range(futures):
            leaves, moves_at = np.int64(exit_step[future]), np.int64(move_step[future])
            if moves_at < leaves:
                key = _mixed(conditions.seeds[future], person)
                _move(staff, onward, tallies, person, future, np.int64(0), moves_at, key)
            elif leaves < steps:
                _leave(
                    tallies, future, leaves, group, staff.fte[person], _pay(staff, person, leaves)
                )


@_compiled
def _hire(
    donors: Prospects,
    conditions: Conditions,
    onward: _Onward,
    tallies: np.ndarray,
    firsts: np.ndarray,
    planned: np.ndarray,
    delays: np.ndarray,
) -> None:
    futures, steps, groups = planned.shape
    for future in range(futures):
        for step in range(steps):
            for group in range(groups):
                cohort = _mixed(conditions.seeds[future], -2 - step * groups - group)
                delay, hired = delays[group], 0
                while True:
                    wanted = planned[future, step, group]
                    # With no delay this counts the hires who have just left, too.
                    if delay != NO_BACKFILL and delay <= step:
                        wanted += int(tallies[future, step - delay, group, EXITS])
                    if hired >= wanted:
                        break
                    key = _mixed(cohort, hired)
                    place = np.float64(_uniforms(key, _DONOR)[0])
                    donor = firsts[group] + int(place * (firsts[group + 1] - firsts[group]))
                    _join(donors, onward, tallies, donor, future, step, key)
                    hired += 1


@_inlined
def _join(
    donors: Prospects,
    onward: _Onward,
    tallies: np.ndarray,
    donor: int,
    future: int,
    start: int,
    key: np.uint64,
) -> None:
    group, fte, pay = np.int64(donors.group[donor]), donors.fte[donor], donors.pay[donor]
    _tally(tallies, future, start, group, HIRES, fte, pay)
    to_exit, to_move = _uniforms(key, _FATE)
    to_exit = -np.log(to_exit)
    for step in range(start, tallies.shape[1]):
        to_exit -= donors.rates[donor, step - start] * onward.factors[future, group, step, 0]
        if to_exit <= 0:
            _leave(tallies, future, step, group, fte, pay)
            return
        odds = donors.odds[donor, step - start] * onward.factors[future, group, step, 1]
        to_move *= np.float32(1) + odds
        if to_move >= 1:
            _move(donors, onward, tallies, donor, future, start, step, key)
            return
        risen = _pay(donors, donor, step - start + 1)
        tallies[future, step, group, PAY_CHANGE] += risen - pay
        pay = risen


@_inlined
def _move(
    people: Prospects,
    onward: _Onward,
    tallies: np.ndarray,
    person: int,
    future: int,
    start: int,
    step: int,
    key: np.uint64,
) -> None:
    """The rest of the career of someone who first moves in this step."""
    steps, home = tallies.shape[1], np.int64(people.group[person])
    group, fte, pay = home, people.fte[person], _pay(people, person, step - start)
    by_moves = 1.0
    destinations, is_moving = people.destinations[person], True
    arrived = _chosen(destinations, _uniforms(key, _DESTINATION)[0])
    while is_moving:
        _tally(tallies, future, step, group, MOVES_OUT, -fte, -pay)
        by_moves *= onward.pay[group, arrived]
        pay = by_moves * _pay(people, person, step - start + 1)
        group, is_moving = arrived, False
        _tally(tallies, future, step, group, MOVES_IN, fte, pay)
        key = _mixed(key, _NEXT_KEY)
        to_exit, to_move = _uniforms(key, _FATE)
        to_exit = -np.log(to_exit) / np.float32(onward.risk[home, group])
        odds = np.float32(onward.odds[group])
        while not is_moving and step + 1 < steps:
            step += 1
            to_exit -= people.rates[person, step - start] * onward.factors[future, group, step, 0]
            if to_exit <= 0 or step == people.last_step[person]:
                _leave(tallies, future, step, group, fte, pay)
                return
            to_move *= np.float32(1) + odds * onward.factors[future, group, step, 1]
            is_moving = to_move >= 1
            if not is_moving:
                risen = by_moves * _pay(people, person, step - start + 1)
                tallies[future, step, group, PAY_CHANGE] += risen - pay
                pay = risen
        if is_moving:
            arrived = _chosen(onward.destinations[group], _uniforms(key, _DESTINATION)[0])


@_inlined
def _pay(people: Prospects, person: int, steps: int) -> float:
    """After so many steps, but for any move."""
    if steps == 0:
        return people.pay[person]
    return people.pay[person] * people.growth[person, steps - 1]


@_inlined
def _chosen(cumulative: np.ndarray, uniform: np.float32) -> int:
    """Never one whose own share is 0, however the last sum has been rounded."""
    mark, place = np.float64(uniform) * cumulative[-1], 0
    for value in cumulative:
        place += value <= mark
    return place


@_inlined
def _leave(tallies: np.ndarray, future: int, step: int, group: int, fte: float, pay: float) -> None:
    _tally(tallies, future, step, group, EXITS, -fte, -pay)
    tallies[future, step, group, LEAVERS_PAY] += pay


@_inlined
def _tally(
    tallies: np.ndarray, future: int, step: int, group: int, flow: int, fte: float, pay: float
) -> None:
    tallies[future, step, group, flow] += 1
    tallies[future, step, group, FTE_CHANGE] += fte
    tallies[future, step, group, PAY_CHANGE] += pay
