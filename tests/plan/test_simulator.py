"""The simulator, the forward equations and the hires needed, against a known Markov chain."""

import numpy as np
import pandas as pd
import pytest

from muster.workers.kinds.plan import simulator
from muster.workers.kinds.plan.draws import Draws, shock_variance
from muster.workers.kinds.plan.needs import Cohorts, hires_needed, target_paths, with_total
from muster.workers.kinds.plan.outcomes import Intake, Prices, run_futures
from muster.workers.kinds.plan.rounding import whole_groups, whole_periods
from muster.workers.kinds.plan.simulator import NO_BACKFILL, Prospects
from muster.workers.models.moves.aftermath import Aftermath
from muster.workers.models.moves.chain import forward
from tests.plan.workforces import Firm

FIRM, STEPS, FUTURES = Firm().scaled(0.25), 4, 2000
RATES, MOVING = -np.log1p(-FIRM.exits), FIRM.moves.sum(axis=1)
SHARES = (FIRM.moves + np.eye(3, k=-2)) / np.where(MOVING, MOVING, 1)[:, None]
ODDS = MOVING / (1 - MOVING)
AFTERMATH = Aftermath(ODDS, SHARES, RATES / RATES[:, None], np.full((3, 3), 1.1))
NONE, NEVER = np.zeros((STEPS, 3)), np.full(3, NO_BACKFILL)


def people(group, *, are_new=False):
    counted = np.arange(STEPS) >= are_new
    ones, last = np.ones(len(group)), np.full(len(group), STEPS)
    rates, odds = (each[group, None] * counted for each in (RATES, ODDS))
    shares, level = SHARES.cumsum(axis=1)[group], np.ones(rates.shape)
    return Prospects(group, rates, odds, shares, last, ones / 2, 100 * ones, level)


STAFF, DONORS = people(np.repeat(np.arange(3), FIRM.sizes)), people(np.arange(3), are_new=True)


def simulate(hires=NONE, delays=NEVER, staff=STAFF, futures=range(FUTURES), prices=None):
    rng = np.random.default_rng(0)
    none, seeds = np.zeros((FUTURES, STEPS, 3), int), rng.integers(2**63, size=FUTURES)
    draws = Draws(seeds, none + 1.0, none + 1.0, none, rng.random((FUTURES, 3)))
    intake = Intake(hires, np.zeros(3, bool), delays)
    return run_futures(staff, DONORS, AFTERMATH, draws, intake, futures, prices)


def test_closings_have_the_mean_and_variance_of_the_markov_solution():
    hires = np.tile([30, 7.5, 0], (STEPS, 1))
    closing = simulate(hires).closing
    error = closing.std(axis=0) / FUTURES**0.5
    assert (np.abs(closing.mean(axis=0) - FIRM.closing(FIRM.sizes, hires)) < 4 * error).all()
    power = np.linalg.matrix_power(FIRM.matrix, STEPS)
    variance = FIRM.sizes @ (power * (1 - power))
    assert simulate().closing[:, -1].var(axis=0) == pytest.approx(variance, rel=0.12)


def test_a_future_is_the_same_in_any_unit_and_hires_leave_the_others_luck_alone():
    whole = simulate(futures=range(100)).closing
    assert (simulate(futures=range(37, 90)).closing == whole[37:90]).all()
    added = simulate(NONE + np.array([0, 0, 1]), futures=range(100)).closing - whole
    assert not added[..., :2].any()
    assert ((added[..., 2] >= 1) & (added[..., 2] <= np.arange(1, STEPS + 1))).all()


def test_backfill_replaces_each_leaver_after_its_delay():
    assert (simulate(delays=np.zeros(3), futures=range(50)).closing.sum(axis=2) == 250).all()
    sums = simulate(delays=np.full(3, 2), futures=range(50)).sums
    assert not sums["hires"][:2].any()
    assert (sums["hires"][2:] == sums["exits"][:2]).all()


def test_a_known_end_happens_whether_or_not_the_person_has_moved():
    closing = simulate(staff=STAFF._replace(last_step=np.full(250, 2)), futures=range(50)).closing
    assert closing[:, 1].all()
    assert not closing[:, 2:].any()


def test_costs_follow_the_people():
    prices = Prices(a_year=2, an_exit=7, multiple=0.5, levels=np.ones((1, STEPS)))
    futures = simulate(NONE + 3, futures=range(1), prices=prices)
    first = {name: sums[0].sum() for name, sums in futures.sums.items()}
    closing = futures.closing[0, 0].sum()
    assert first["fte"] == closing / 2
    assert first["payroll"] == pytest.approx((25_000 + 100 * closing + 10 * first["moves_in"]) / 4)
    assert first["replacement_cost"] == pytest.approx(57 * first["exits"])


def test_pay_grows_for_those_who_stay_whether_or_not_they_move():
    growth = 1.2 ** np.arange(STEPS + 1)
    staff = STAFF._replace(growth=np.tile(growth[1:], (250, 1)))
    futures = simulate(staff=staff, prices=Prices(1, 0, 0, np.ones((FUTURES, STEPS))))
    step = FIRM.matrix * np.where(np.eye(3), 1, 1.1)
    powers = np.array([np.linalg.matrix_power(step, n) for n in range(STEPS + 1)])
    yearly = 100 * growth[:, None] * (FIRM.sizes @ powers)
    assert futures.cost.mean(axis=0) == pytest.approx((yearly[1:] + yearly[:-1]) / 2, rel=0.015)


def test_the_forward_equations_recover_the_chain_from_each_persons_chance_to_stay():
    powers = np.array([np.linalg.matrix_power(FIRM.matrix, n) for n in range(STEPS + 1)])
    rates = -np.diff(np.log(powers.sum(axis=2)), axis=0).T
    odds = ODDS[:, None] + 0 * rates
    steps = forward(np.arange(3), rates, odds, SHARES, AFTERMATH, np.ones(STEPS))
    assert np.array([each.chances for each in steps]) == pytest.approx(powers[1:], abs=1e-9)


@pytest.mark.parametrize("variance", [0, 0.2])
def test_groups_shocks_are_found_only_where_there_are_some(variance):
    rng, people = np.random.default_rng(0), np.full((10, 20), 300)
    rates = rng.uniform(0.05, 0.2, 20) * rng.uniform(0.5, 2, (10, 1))
    shocks = rng.gamma(1 / variance, variance, people.shape) if variance else 1
    assert shock_variance(rng.poisson(people * rates * shocks), people) == variance


def cohorts():
    powers = np.array([np.linalg.matrix_power(FIRM.matrix, n) for n in range(STEPS)]).swapaxes(0, 1)
    staying = powers.sum(axis=2)
    rates = -np.diff(np.log(staying), axis=1, prepend=0)
    return Cohorts(rates, powers / staying[..., None], np.ones(STEPS), np.array([0.8, 0.2, 0]))


def needed(final):
    target = np.full((STEPS, 4), np.nan)
    target[-1] = final
    without = with_total(FIRM.closing(FIRM.sizes, NONE))
    return hires_needed(target, target_paths(target, FIRM.sizes), without, cohorts())


def test_the_hires_that_keep_a_structure_are_bartholomews():
    steady = FIRM.sizes - FIRM.sizes @ FIRM.matrix
    hires = needed([*FIRM.sizes, np.nan])
    assert steady[2] < 0  # Promotions alone overfill the top grade.
    assert hires == pytest.approx(np.tile(steady.clip(min=0), (STEPS, 1)))


def test_a_total_is_reached_in_a_straight_line_and_never_overshot_by_hiring():
    hires = needed([np.nan] * 3 + [330])
    assert FIRM.closing(FIRM.sizes, hires).sum(axis=1) == pytest.approx([270, 290, 310, 330])
    assert hires[:, 0] == pytest.approx(4 * hires[:, 1])
    # Attrition is quicker at first than the line to this target, but does not reach it.
    assert not needed([np.nan] * 3 + [FIRM.closing(FIRM.sizes, NONE)[-1].sum() - 0.5]).any()


@pytest.mark.parametrize("seed", range(5))
def test_whole_numbers_add_up_across_and_down(seed):
    rng = np.random.default_rng(seed)
    moves = rng.exponential(0.1, (9, 9))
    flows = {"hires": rng.exponential(2, 9) * (seed > 0), "exits": rng.exponential(1, 9)}
    groups = pd.DataFrame(flows | {"moves_in": moves.sum(0), "moves_out": moves.sum(1)})
    groups["opening"] = rng.integers(9, 30, 9)
    identity = "opening + hires + moves_in - moves_out - exits"
    groups["closing"] = groups.eval(identity)
    total = whole_periods(groups.sum().to_frame().T).iloc[0]
    whole = whole_groups(groups, total)
    assert (whole.eval(identity) == whole["closing"]).all()
    assert (whole.sum() == total).all()
    assert (whole - groups).abs().max(axis=None) < 1.5


def test_the_warm_ups_compile_what_a_plan_calls():
    for warm_up in simulator.compilers():
        warm_up()
    ones = np.ones((3, STEPS, 2))
    real = simulator.Simulator(simulator.Conditions(np.arange(2), ones, ones), AFTERMATH)
    tallies = real.follow(people(np.arange(3)))
    real.hire(tallies, people(np.arange(3), are_new=True), np.ones((2, STEPS, 3)), NEVER)
    assert len(simulator._follow.signatures) == len(simulator._hire.signatures) == 1
