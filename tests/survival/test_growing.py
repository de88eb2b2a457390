from dataclasses import replace

import lightgbm
import numpy as np
import pytest

from muster.workers.models.hazards import (
    Ageing,
    Exposure,
    Features,
    HazardSample,
    fit,
    growing,
    predict,
)
from muster.workers.models.hazards.growing import Growth, TreeGrower
from muster.workers.models.hazards.sample import expit, logit
from muster.workers.models.hazards.traversal import tree_sums
from muster.workers.models.hazards.trees import _flat
from muster.workers.stats.arrays import starts_of_runs

INTERVALS = 6
AGEING = Ageing(np.array([2]), np.arange(INTERVALS, dtype=np.float32)[None])
BOOSTING = Growth(rounds=12, leaves=7, least=1e-3, penalty=5.0, rate=0.3)


def lives(rows=1500):
    """With late entry, missing values, parts of intervals, and a rule about the age attained."""
    rng = np.random.default_rng(0)
    x = rng.integers(0, 12, (rows, 3)).astype(np.float32)
    ahead = np.arange(INTERVALS)
    score = -3 + x[:, :1] / 6 * (ahead < 2) + (x[:, 1:2] > 7) + 2 * (x[:, 2:] + ahead == 13)
    leaves = rng.random(score.shape) < expit(score)
    x[rng.random(rows) < 0.2, 1] = np.nan
    exited = leaves.any(axis=1)
    time = np.where(exited, leaves.argmax(axis=1) + 1, rng.uniform(3, INTERVALS, rows))
    cells = Exposure(time * rng.choice([0, 0.5], rows), time, exited).cells(INTERVALS)
    return x, cells, np.column_stack([cells.interval, x[cells.row, 2] + cells.interval])


def grown(x, cells, by_cell, growth, learnt=None):
    firsts, hazard = np.flatnonzero(starts_of_runs(cells.row)), np.full(len(cells), 0.15)
    grower = TreeGrower(x.T, by_cell.T, firsts, cells, hazard, learnt or len(cells), growth)
    rng = np.random.default_rng(0)
    nodes = _flat([grower.grow(rng) for _ in range(growth.rounds)], x.shape[1])
    sums = tree_sums(nodes, growth.rounds, x, INTERVALS, AGEING)
    return grower, sums[cells.row, cells.interval]


def test_boosting_equals_lightgbm_on_a_line_for_each_cell():
    x, cells, by_cell = lives()
    lines, start = np.hstack([x[cells.row], by_cell]), np.full(len(cells), logit(np.array(0.15)))
    settings = {"objective": "binary", "num_leaves": 7, "lambda_l2": 5, "learning_rate": 0.3}
    settings |= {"min_data_in_leaf": 1, "min_data_in_bin": 1, "num_threads": 1, "verbosity": -1}
    data = lightgbm.Dataset(lines, cells.exit, weight=cells.weight, init_score=start)
    theirs = lightgbm.train(settings, data, 12).predict(lines, raw_score=True)
    assert grown(x, cells, by_cell, BOOSTING)[1] == pytest.approx(theirs, abs=1e-3)


def test_rows_outside_the_bag_move_as_they_are_predicted_and_teach_nothing():
    x, cells, by_cell = lives()
    growth, learnt = replace(BOOSTING, rows_a_tree=0.5), int(np.searchsorted(cells.row, 1000))
    grower, sums = grown(x, cells, by_cell, growth, learnt)
    assert np.log(grower.odds) == pytest.approx(logit(np.array(0.15)) + sums, abs=1e-4)
    flipped = replace(cells, exit=cells.exit ^ (cells.row >= 1000))
    assert (grown(x, flipped, by_cell, growth, learnt)[1] == sums).all()


@pytest.mark.parametrize("rows_a_tree", [1.0, 0.5])
def test_reading_steady_columns_once_a_run_changes_no_tree(monkeypatch, rows_a_tree):
    x, cells, by_cell = lives()
    x[:, :2] = x[::30, :2].repeat(30, axis=0)
    growth = replace(BOOSTING, rows_a_tree=rows_a_tree, columns_a_tree=0.8)
    learnt = int(np.searchsorted(cells.row, 1000))  # within a run
    grower, by_run = grown(x, cells, by_cell, growth, learnt)
    assert grower._is_steady.tolist() == [True, True, False]
    monkeypatch.setattr(growing, "_READS_A_RUN", np.inf)
    grower, by_row = grown(x, cells, by_cell, growth, learnt)
    assert not grower._is_steady.any() and (by_run == by_row).all()


def test_a_split_on_an_attained_value_needs_more_gain_with_less_credit():
    x, cells, by_cell = lives()
    firsts, hazard = np.flatnonzero(starts_of_runs(cells.row)), np.full(len(cells), 0.15)

    def aged_splits(credit):
        growth = replace(BOOSTING, leaves=30, aged_credit=credit)
        grower = TreeGrower(x.T, by_cell.T, firsts, cells, hazard, len(cells), growth)
        tree = grower.grow(np.random.default_rng(0))
        return ((tree.column == 4) & (tree.left > 0)).sum()

    assert aged_splits(1) > aged_splits(0.3) > aged_splits(0) == 0


def test_hazards_below_the_unit_of_the_sums_still_count():
    rows, hazard = np.arange(200_000), np.full(200_000, 5e-5)
    cells = Exposure(0.0 * rows, np.ones(len(rows)), rows < 20).cells(1)
    grower = TreeGrower([], [cells.interval], rows, cells, hazard, len(rows), Growth(1, 2, 1.0))
    assert grower.grow(np.random.default_rng(0)).value == pytest.approx([2], rel=0.01)


def test_a_forests_leaf_is_its_ratio_of_exits_seen_to_expected():
    x, cells, by_cell = lives()
    ratios = grown(x, cells, by_cell, Growth(rounds=1, leaves=20, least=25))[1]
    values, leaf = np.unique(ratios.round(9), return_inverse=True)
    expected = np.bincount(leaf, 0.15 * cells.weight)
    assert len(values) > 10 and expected.min() >= 24.99
    assert values == pytest.approx(np.bincount(leaf, cells.exit) / expected, abs=1e-4)


@pytest.mark.parametrize("family", ["boosted", "forest"])
@pytest.mark.parametrize("others", [[], [np.nan], [1.0]])
def test_trees_find_a_risk_in_missing_values_or_do_without_features(family, others):
    rng = np.random.default_rng(0)
    is_missing = rng.random(4000) < 0.3
    exited = rng.random(4000) < np.where(is_missing, 0.4, 0.1)
    x = np.tile(np.array(others, np.float32), (4000, 1))
    if others:
        x = np.column_stack([x, np.where(is_missing, np.nan, 3).astype(np.float32)])
    features, rows = Features(x, np.empty((4000, 0), np.uint8), []), np.arange(4000)
    sample = HazardSample(features, Exposure(0.0 * rows, np.ones(4000), exited), rows, 1)
    hazard = predict(fit(family, sample, rows[800:], rows[:800], seed=0), features)[:, 0]
    truth = np.where(is_missing, 0.4, 0.1) if others else np.full(4000, 0.19)
    assert hazard == pytest.approx(truth, abs=0.06)
