"""The plan's simulator against a vectorised NumPy loop over the same model."""

import resource
from collections.abc import Iterator

import numpy as np

from muster.workers.kinds.plan.simulator import (
    AT_ONCE,
    EXITS,
    HIRES,
    MOVES_IN,
    MOVES_OUT,
    NO_BACKFILL,
    Conditions,
    Prospects,
    Simulator,
)
from muster.workers.models.moves.aftermath import Aftermath

from .measure import Row, timed

PEOPLE, STEPS, FUTURES, GROUPS = 100_000, 36, 2000, 8
_EXIT_RATE, _MOVE_ODDS = 0.012, 0.008  # a month: 13% and 9% a year
_RISE = 0.002  # in pay, each month


def _people(count: int, rng: np.random.Generator) -> Prospects:
    group = np.sort(rng.integers(GROUPS, size=count))
    shares = rng.random((count, GROUPS)) * (1 - np.eye(GROUPS))[group]
    rates, odds = (
        (usual * rng.gamma(4, 0.25, (count, 1)) * np.ones(STEPS)).astype(np.float32)
        for usual in (_EXIT_RATE, _MOVE_ODDS)
    )
    destinations = np.cumsum(shares / shares.sum(axis=1, keepdims=True), axis=1)
    pay = rng.lognormal(11, 0.3, count)
    last, growth = (
        np.full(count, STEPS),
        np.tile((1 + _RISE) ** np.arange(1, STEPS + 1), (count, 1)),
    )
    return Prospects(group, rates, odds, destinations, last, np.ones(count), pay, growth)


def numpy_future(
    staff: Prospects,
    donors: Prospects,
    hires: np.ndarray,
    aftermath: Aftermath,
    factors: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """One future, with everyone at once in each step: steps x groups x (four flows, FTE, pay).

    `rates` and `odds` are steps first here, and hires' are those of their first step, which spares
    this loop a gather that the simulator makes.
    """
    firsts = np.searchsorted(donors.group, np.arange(GROUPS + 1))
    hired = np.repeat(np.tile(np.arange(GROUPS), STEPS), hires.ravel())
    like = rng.integers(firsts[hired], firsts[hired + 1])
    group, fte, pay = (np.append(staff[each], donors[each][like]) for each in (0, 5, 6))
    home, ends = group.copy(), PEOPLE + np.cumsum(hires.sum(axis=1))
    risk = np.ones(len(group), np.float32)  # 0 once they have left
    first, later = risk.copy(), np.zeros(len(group), np.float32)
    hire_rates, hire_odds = donors.rates[0, like], donors.odds[0, like]
    onward, tallies = np.cumsum(aftermath.shares, axis=1), np.zeros((STEPS, GROUPS, 6))

    def tally(step: int, flow: int, who: np.ndarray, sign: int) -> None:
        tallies[step, :, flow] = np.bincount(group[who], minlength=GROUPS)
        tallies[step, :, 4] += sign * np.bincount(group[who], fte[who], GROUPS)
        tallies[step, :, 5] += sign * np.bincount(group[who], pay[who], GROUPS)

    for step, end in enumerate(ends):
        tally(step, HIRES, np.arange(end - hires[step].sum(), end), 1)
        rate = np.append(staff.rates[step], hire_rates[: end - PEOPLE]) * risk[:end]
        chance = -np.expm1(-rate * factors[0, step][group[:end]])
        leaving = np.flatnonzero(rng.random(end, np.float32) < chance)
        tally(step, EXITS, leaving, -1)
        risk[leaving] = first[leaving] = later[leaving] = 0
        odds = np.append(staff.odds[step], hire_odds[: end - PEOPLE]) * first[:end] + later[:end]
        odds *= factors[1, step][group[:end]]
        moving = np.flatnonzero(rng.random(end, np.float32) * (1 + odds) < odds)
        tally(step, MOVES_OUT, moving, -1)
        shares = onward[group[moving]]
        is_own = (first[moving] > 0) & (moving < PEOPLE)
        shares[is_own] = staff.destinations[moving[is_own]]
        arrived = (shares[:, :-1] < rng.random((len(moving), 1))).sum(axis=1)
        pay[moving] *= aftermath.pay[group[moving], arrived]
        group[moving], first[moving], later[moving] = arrived, 0, aftermath.odds[arrived]
        risk[moving] = aftermath.risk[home[moving], arrived]
        tally(step, MOVES_IN, moving, 1)
        rises = pay[:end] * (risk[:end] > 0) * _RISE
        tallies[step, :, 5] += np.bincount(group[:end], rises, GROUPS)
        pay[:end] += rises
    return tallies


def speed_rows(numpy_futures: int = 50) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    staff, donors = _people(PEOPLE, rng), _people(4000, rng)
    others = (1 - np.eye(GROUPS)) / (GROUPS - 1)
    aftermath = Aftermath(np.full(GROUPS, 0.004), others, 0.8 + 0 * others, 1.08 + 0 * others)
    hires = rng.poisson(PEOPLE * _EXIT_RATE / GROUPS, (FUTURES, STEPS, GROUPS))
    factors = rng.gamma(100, 0.01, (2, GROUPS, STEPS, FUTURES)).astype(np.float32)
    seeds = rng.integers(2**63, size=FUTURES)

    def simulate(futures: slice) -> np.ndarray:
        simulator = Simulator(Conditions(seeds[futures], *factors[..., futures]), aftermath)
        delays = np.full(GROUPS, NO_BACKFILL)
        return simulator.hire(simulator.follow(staff), donors, hires[futures], delays).mean(axis=0)

    simulate(slice(1))  # compiles
    ours = timed(lambda: [simulate(slice(n, n + AT_ONCE)) for n in range(0, FUTURES, AT_ONCE)])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    turned = [
        each._replace(rates=each.rates.T.copy(), odds=each.odds.T.copy())
        for each in (staff, donors)
    ]
    by_future = np.ascontiguousarray(factors.transpose(3, 0, 2, 1))
    plain = timed(
        lambda: [
            numpy_future(*turned, hires[n], aftermath, by_future[n], rng)
            for n in range(numpy_futures)
        ]
    )
    flows = [np.mean(each.value, axis=0)[..., :4].sum(axis=(0, 1)) for each in (ours, plain)]
    if not np.allclose(*flows, rtol=0.02):
        raise SystemExit(f"the simulator's flows are {flows[0]}, and the loop's {flows[1]}")
    seconds = plain.cpu_seconds * FUTURES / numpy_futures
    yield Row(
        f"{PEOPLE:,} people × {STEPS} months × {FUTURES:,} futures",
        f"NumPy loop, from {numpy_futures} futures",
        f"{seconds:.0f} CPU-s",
        f"{ours.cpu_seconds:.1f} CPU-s, {peak:.0f} MB",
        seconds / ours.cpu_seconds,
        "5×; 60 s on two cores; 2 GB",
    )
