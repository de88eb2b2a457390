"""Who moves when and where, and the rounds in which moves and hires come."""

import numpy as np
import pytest

from muster.workers.kinds.plan.rounds import fit_counts
from muster.workers.models.hazards import Features
from muster.workers.models.moves.careers import CareerPaths
from muster.workers.models.moves.model import fit_moves
from muster.workers.models.moves.progression import from_changes, general_level
from muster.workers.models.retention.calendar_model import CalendarAxis


def test_features_say_who_moves_and_where_and_a_move_changes_risk_and_pay():
    """The well rated move at 30% and the rest at 5%, each to the group of their trade."""
    rng, count, periods = np.random.default_rng(0), 1500, 4
    rated, trade = rng.integers(2, size=(2, count))
    group, there = np.zeros((count, periods), int), np.ones((count, periods), bool)
    for period in range(1, periods):
        before = group[:, period - 1]
        stays = rng.random(count) > np.where(before, 0.1, 0.2)
        there[:, period] = there[:, period - 1] & stays
        moves = (before == 0) & (rng.random(count) < np.where(rated, 0.3, 0.05))
        group[:, period] = np.where(moves, 1 + trade, before)
    group[:10] = [[1], [2]] * 5  # Neither group is new.
    there[:10] = True
    person, period = np.nonzero(there)
    continues = np.roll(person, -1) == person
    careers = CareerPaths(group[there], 3, person, period, continues, ~continues & (period < 3))
    features = Features(rated[person, None].astype(np.float32), trade[person, None], [2])
    pay = 1.03**period * np.where(careers.group, 1.1, 1)
    model = fit_moves(careers, features, 2, rng)
    level = general_level(careers, pay, 1)[period]

    cases = Features(np.array([[0], [1]], np.float32), np.array([[0], [1]]), [2])
    odds = model.odds(cases, np.zeros(2, int))[:, 0]
    assert odds / (1 + odds) == pytest.approx([0.05, 0.3], abs=0.04)
    assert model.destinations.chances(cases, np.zeros(2, int)) == pytest.approx(
        np.eye(3)[1:], abs=0.03
    )
    assert model.aftermath.risk[0, 1:] == pytest.approx(0.5, abs=0.25)
    assert from_changes(careers, pay / level, 1).moves[0, 1:] == pytest.approx(1.1, abs=0.005)


@pytest.mark.parametrize(
    ("months", "spikes", "to_come"),
    [(26, [-1, -13, -25], 6000), (14, [-1, -13], 6000), (36, [-13], 200)],
)
def test_a_yearly_round_comes_again_and_one_intake_in_three_years_does_not(months, spikes, to_come):
    means = np.full(months, 200)
    means[spikes] = 6000
    observed = np.random.default_rng(0).poisson(means)
    axis = CalendarAxis(19_843.0, 30.4375, 12.0, is_monthly=False)
    model = fit_counts(axis, months, observed, np.full(months, observed.mean()))[0]
    assert model.factors(12) * observed.mean() == pytest.approx([200] * 11 + [to_come], rel=0.15)
