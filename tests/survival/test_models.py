import lightgbm
import numpy as np
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter

from muster.workers.models.hazards import (
    Ageing,
    Exposure,
    Features,
    HazardSample,
    TimeGrid,
    fit,
    predict,
)
from muster.workers.models.hazards.ensemble import blend_weights
from muster.workers.models.hazards.grid import cumulative_incidence
from muster.workers.models.hazards.sample import logit
from muster.workers.models.hazards.scaling import fit_scaling, scale
from muster.workers.models.hazards.traversal import flatten, tree_sums
from tests.survival.cases import careers


def sample_of(frame, entry=None):
    time, exited = frame["months"].to_numpy(), frame["exit"].to_numpy()
    grid = TimeGrid.fitted(time, exited)
    codes = frame["team"].map({"a": 0, "b": 1, "c": 2}).to_numpy(np.uint8)[:, None]
    features = Features(frame[["x"]].to_numpy(np.float32), codes, [3])
    outcome = grid.exposure(time, exited, entry)
    return grid, HazardSample(features, outcome, np.arange(len(frame)), grid.intervals)


def test_residuals_are_sums_over_the_cells():
    rng = np.random.default_rng(0)
    entry, time = rng.integers(0, 25, (2, 2000)) / 4  # some on knots, past the grid, or unwatched
    exposure = Exposure(entry * (rng.random(2000) < 0.5), time, rng.random(2000) < 0.4)
    cells, credit = exposure.cells(5), rng.random(5)
    unexpected = cells.weight * (cells.exit - cells.baseline(5)[cells.interval])
    expected = np.bincount(cells.row, credit[cells.interval] * unexpected, 2000)
    assert exposure.residuals(credit) == pytest.approx(expected, abs=1e-12)


def test_rows_in_order_of_length_keep_their_cells_together():
    time = np.array([3, 1, 0, 2, 1.0])
    cells = Exposure(0 * time, time, time == 2).cells(3).shortest_rows_first()
    assert cells.row.tolist() == [1, 4, 3, 3, 0, 0, 0]
    assert cells.interval.tolist() == [0, 0, 0, 1, 0, 1, 2]
    assert np.flatnonzero(cells.exit).tolist() == [3]


@pytest.mark.parametrize("family", ["logistic", "boosted"])
def test_a_model_refuses_categories_of_another_size(family):
    _, sample = sample_of(careers(300))
    member = fit(family, sample, np.arange(200), np.arange(200, 300), seed=0)
    with pytest.raises(ValueError, match="other"):
        predict(member, Features(sample.features.numbers, sample.features.codes, [4]))


def test_cells_cover_the_time_at_risk():
    outcome = Exposure(
        entry=np.array([0, 0.5, 0, 0, 2.0]),
        time=np.array([2, 2.25, 0, 9, 2.5]),
        exited=np.array([True, False, False, True, True]),
    )
    cells = outcome.cells(3)
    assert list(zip(cells.row, cells.interval, cells.exit, cells.weight, strict=True)) == [
        (0, 0, False, 1),
        (0, 1, True, 1),
        (1, 0, False, 0.5),
        (1, 1, False, 1),
        (1, 2, False, 0.25),
        (3, 0, False, 1),
        (3, 1, False, 1),
        (3, 2, False, 1),
        (4, 2, True, 1),
    ]


def test_thinned_cells_keep_the_life_table():
    grid, sample = sample_of(careers(20_000))
    cells = sample.cells(np.arange(20_000))
    thinned = cells.subsample(60_000, np.random.default_rng(0))
    assert len(thinned) < 62_000 < len(cells)
    assert thinned.baseline(grid.intervals) == pytest.approx(cells.baseline(grid.intervals), 0.2)


def test_stay_is_conditional_on_time_served():
    grid, hazards = TimeGrid(np.array([0.0, 2, 6])), np.array([[0.19, 1 - 0.5**4]])
    assert grid.stay(hazards, [1, 2, 3])[0] == pytest.approx([0.9, 0.81, 0.405])
    assert grid.stay(hazards, [1, 2], served=1)[0] == pytest.approx([0.9, 0.45])
    assert grid.stay(hazards, [3], served=5)[0] == pytest.approx([0.125])  # past the last knot


def test_causes_share_out_the_leavers():
    grid, hazards = TimeGrid.regular(2), np.array([[0.1, 0.5]])
    shares = np.array([[[1.0, 0.2]], [[0.0, 0.8]]])
    leave = cumulative_incidence(grid.rates_by_cause(hazards, shares, [1, 2]))
    assert leave[:, 0] == pytest.approx(np.array([[0.1, 0.19], [0, 0.36]]))


def test_the_walk_equals_lightgbm():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2300, 3)).astype(np.float32)
    interval = rng.integers(0, 5, 2300)
    y = x[:, 0] * (interval > 1) + x[:, 1] + interval % 2
    x[rng.random(2300) < 0.2, 1] = np.nan
    settings = {"verbosity": -1, "min_data_in_leaf": 5, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(np.column_stack([x, interval]), y), 30)
    nodes = flatten(booster.dump_model()["tree_info"], interval_feature=3)
    expected = [booster.predict(np.column_stack([x, np.full(2300, k)])) for k in range(5)]
    assert tree_sums(nodes, 30, x, 5) == pytest.approx(np.transpose(expected), abs=1e-9)


def test_the_walk_equals_lightgbm_where_numbers_age():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2300, 3)).astype(np.float32)
    ageing = Ageing(np.array([2, 0]), np.outer([0.3, 0.1], np.arange(13)).astype(np.float32))
    x[rng.random(2300) < 0.2, 2] = np.nan

    def lines(interval):
        return np.column_stack([x, interval, x[:, [2, 0]] + ageing.gains.T[interval]])

    seen = lines(rng.integers(0, 13, 2300))
    y = np.nan_to_num(np.sin(2 * seen[:, 4]), nan=3) + (seen[:, 5] > 1) * (seen[:, 3] > 4) + x[:, 1]
    settings = {"verbosity": -1, "min_data_in_leaf": 5, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(seen, y), 30)
    nodes = flatten(booster.dump_model()["tree_info"], interval_feature=3)
    expected = [booster.predict(lines(np.full(2300, k))) for k in range(13)]
    assert tree_sums(nodes, 30, x, 13, ageing) == pytest.approx(np.transpose(expected), abs=1e-9)


def test_scaling_interpolates_normal_scores_and_marks_gaps():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.exponential(size=900), rng.integers(0, 3, 900), np.zeros((900, 2))])
    x[::7, 0] = x[:, 3] = np.nan
    scaling = fit_scaling(x.astype(np.float32), np.arange(900))
    x = np.vstack([x, [[-np.inf, -1, 5, 2], [np.inf, np.nan, -5, 0]]]).astype(np.float32)
    expected = np.transpose(list(map(np.interp, x.T, scaling["values"], scaling["scores"])))
    expected = np.hstack([np.where(np.isnan(x), 0, expected), np.isnan(x[:, [0, 3]])])
    assert scale(scaling, x) == pytest.approx(expected, abs=1e-6)


def test_cox_agrees_with_lifelines():
    frame = careers(4000)
    grid, sample = sample_of(frame)
    rows = np.arange(len(frame))
    member = fit("cox", sample, rows, rows[:0], seed=0, tuned=1e-3)
    ours = grid.stay(predict(member, sample.features), [12, 60])
    peer = CoxPHFitter().fit(frame[["x", "months", "exit"]], "months", "exit")
    theirs = peer.predict_survival_function(frame, times=[12, 60]).to_numpy().T
    assert np.abs(ours - theirs).mean() < 0.01


@pytest.mark.parametrize("family", ["logistic", "cox", "boosted", "forest", "network"])
def test_every_family_recovers_known_survival_with_late_entry(family):
    frame = careers(5000)
    entry = np.where(frame.index % 2, 0, 40.0)
    kept = (frame["months"] > entry).to_numpy()
    frame, entry = frame[kept], entry[kept]
    grid, sample = sample_of(frame, entry)
    rows = np.arange(len(frame))
    member = fit(family, sample, rows[rows % 5 > 0], rows[rows % 5 == 0], seed=0)
    stay = grid.stay(predict(member, sample.features), [36])[:, 0]
    truth = np.exp(-0.36 * np.exp(frame["x"]))
    assert np.abs(stay - truth).mean() < 0.045
    assert stay.mean() == pytest.approx(truth.mean(), abs=0.025)


def test_with_no_features_the_model_is_kaplan_meier():
    frame = careers(3000)
    grid, sample = sample_of(frame.assign(x=0.0, team="a"))
    rows = np.arange(len(frame))
    member = fit("logistic", sample, rows, rows[:0], seed=0, tuned=10)
    times = [6, 24, 60, 120]
    expected = KaplanMeierFitter().fit(frame["months"], frame["exit"]).predict(times).to_numpy()
    stay = grid.stay(predict(member, sample.features.take(rows[:1])), times)[0]
    assert stay == pytest.approx(expected, abs=0.01)


def test_a_useless_family_gets_no_weight():
    rng = np.random.default_rng(0)
    truth = rng.uniform(0.02, 0.6, 4000)
    cells = Exposure(np.zeros(4000), np.ones(4000), rng.random(4000) < truth).cells(1)
    noisy = [logit(truth) + rng.normal(0, 0.3, 4000) for _ in range(2)]
    scores = np.array([*noisy, logit(rng.permutation(truth))])
    weights = blend_weights(cells, scores, np.full(4000, truth.mean()))
    assert weights.sum() == pytest.approx(1)
    assert min(weights[:2]) >= 0.2 and weights[2] == 0


def test_a_linear_model_of_many_useless_labels_is_no_worse_than_none():
    rng = np.random.default_rng(0)
    people, lasts = np.repeat(np.arange(300), 12), np.repeat(rng.geometric(0.2, 300), 12)
    codes = rng.integers(0, 60, (300, 200)).astype(np.uint8)[people]
    features = Features(np.empty((len(people), 0), np.float32), codes, [60] * 200)
    sample = HazardSample(features, TimeGrid.regular(8).exposure(lasts, lasts > 0), people, 8)
    training, validation = np.flatnonzero(people < 200), np.flatnonzero(people >= 200)
    hazards = predict(fit("cox", sample, training, validation, seed=0), features.take(validation))
    cells = sample.cells(validation)
    plain = cells.loss(sample.cells(training).baseline(8)[cells.interval])
    assert cells.loss(hazards[cells.row, cells.interval]) < 1.011 * plain
