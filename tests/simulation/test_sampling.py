import tracemalloc
from functools import partial

import numpy as np
import pytest
from scipy import stats

from muster.shared.errors import UserError
from muster.shared.specs.parsing import parse_spec
from muster.shared.specs.simulation import share_of
from muster.workers.kinds.simulation import lanes, sampling, splitting, trial
from muster.workers.kinds.simulation.design import Design
from muster.workers.kinds.simulation.sampling import Applicants, Generated
from muster.workers.kinds.simulation.splitting import DrawBatch, matched_split

FORMS = ["linear", "curvilinear"]


def streams(seed):
    return lambda *_: np.random.default_rng(seed)


@pytest.mark.parametrize("size", [4, 100, 5000])
@pytest.mark.parametrize("validity", [0, 0.05, 0.9, 0.9999])
def test_the_linear_sample_has_its_validity_and_the_curve_shares_its_predictor(size, validity):
    linear, curve = Generated(FORMS, validity, [0.25], is_exact=True).draw(streams(size), size)
    assert abs(np.corrcoef(linear.predictors[0], linear.criterion)[0, 1] - validity) <= 0.001
    assert (linear.predictors == curve.predictors).all()
    for draw in (linear, curve):
        success = draw.criterion >= draw.cuts.item()
        assert success.sum() == size // 4


def test_the_curve_and_its_noise_are_the_papers():
    (draw,) = Generated(["curvilinear"], 0.6, [0.5], is_exact=False).draw(streams(0), 200_000)
    x, scale = draw.predictors[0], (32 / 81 + 0.8**2) ** 0.5
    fit = np.polyfit(x, scale * draw.criterion, 2)
    np.testing.assert_allclose(fit, [-4 / 9, 0, 2], atol=0.01)
    assert (scale * draw.criterion - np.polyval(fit, x)).std() == pytest.approx(0.8, abs=0.01)


def test_plain_sampling_lets_the_correlation_vary():
    population = Generated(["linear"], 0.5, [0.5], is_exact=False)
    draws = [population.draw(streams(seed), 100)[0] for seed in range(400)]
    found = [np.corrcoef(each.predictors[0], each.criterion)[0, 1] for each in draws]
    assert np.std(found) == pytest.approx((1 - 0.5**2) / 10, rel=0.12)


def test_exact_samples_are_distributed_as_if_every_case_were_redrawn(monkeypatch):
    monkeypatch.setattr(sampling, "VALIDITY_TOLERANCE", 0.02)
    population, rng = Generated(["linear"], 0.6, [0.5], is_exact=True), np.random.default_rng(0)
    ours = np.array([population._linear_sample(rng, 5) for _ in range(4000)])
    tries = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], (200_000, 5)).swapaxes(1, 2)
    kept = tries[np.abs(stats.pearsonr(tries[:, 0], tries[:, 1], axis=1)[0] - 0.6) <= 0.02]
    for figure in (np.mean, np.std, np.max):
        for weights in ([1, 0], [0, 1], [1, -1]):
            samples = [figure(np.dot(weights, each), axis=1) for each in (ours, kept)]
            assert stats.ks_2samp(*samples).pvalue > 0.001


def test_redrawing_ends(monkeypatch):
    monkeypatch.setattr(sampling, "VALIDITY_TOLERANCE", 1e-15)
    with pytest.raises(UserError, match="--no-exact-validity"):
        Generated(FORMS, 0.5, [0.5], is_exact=True).draw(streams(0), 4)


def develops(rngs, ranking, share):
    first, second = matched_split(rngs, np.tile(ranking, (len(rngs), 1)), share)
    assert (np.sort(np.hstack([first, second])) == np.arange(len(ranking))).all()
    return np.array([np.isin(np.arange(len(ranking)), each) for each in first])


@pytest.mark.parametrize(("share", "group", "taken"), [(0.5, 2, 1), (0.2, 5, 1), (0.6, 5, 3)])
def test_splits_are_matched_as_in_the_paper(share, group, taken):
    rng = np.random.default_rng(0)
    ranking = rng.permutation(100)
    splits = develops([rng] * 2000, ranking, share)[:, ranking]
    assert (splits.reshape(2000, -1, group).sum(axis=2) == taken).all()
    np.testing.assert_allclose(splits.mean(axis=0), share, atol=0.045)


@pytest.mark.parametrize("share", [0.03, 0.333, 0.37, 0.5, 0.97])
@pytest.mark.parametrize("size", [51, 100, 997])
def test_any_split_has_its_size_and_follows_the_ranks(share, size):
    chosen = develops([np.random.default_rng(0)], np.arange(size), share)[0]
    assert chosen.sum() == share_of(share, size)
    assert np.abs(chosen.cumsum() - share * np.arange(1, size + 1)).max() < 5


@pytest.mark.parametrize("size", [20, 30, 500])
def test_nobody_is_in_both_samples(size):
    person = np.repeat(np.arange(30.0), 3)
    criterion = np.random.default_rng(0).normal(size=90)
    population = Applicants(
        person[None], np.ones(1, bool), criterion, np.zeros(1), np.empty((0, 90)), np.arange(31) * 3
    )
    (draw,) = population.draw(streams(1), size)
    seen, sample = DrawBatch([draw]).split([np.random.default_rng(2)], size, 0.6)
    rows = [
        [criterion.tolist().index(each) for each in part.criterion.flat] for part in (seen, sample)
    ]
    first, second = (person[each] for each in rows)
    assert (len(first), len(second)) == (size * 6 // 10, size * 4 // 10)
    assert not set(first) & set(second)
    assert len(set(second[: sample.different])) == sample.different == len(set(second))


def test_predictors_are_standardised_by_the_development_sample_alone():
    raw = np.array([[1, 3, np.nan, 100, np.nan], [0.1, 0.1, 0.1, 7, 8], [np.nan] * 3 + [1, 2]])
    expected = [[-1, 1, 0, 98, 0], [0] * 5, [0] * 5]
    parts = splitting._standardise(raw[None, :, :3].copy(), raw[None, :, 3:].copy())
    np.testing.assert_allclose(np.dstack(parts)[0], expected)


@pytest.mark.parametrize("replications", [1, 100, 10_000])
def test_units_cover_each_replication_once(replications):
    spec = parse_spec("simulation", {"replications": replications, "first_replication": 5})
    covered = {}
    for unit in Design(spec, spec.base_rates).units():
        assert unit["stop"] - unit["start"] <= 400
        numbers = covered.setdefault((unit["validity"], unit["size"]), [])
        numbers += range(unit["start"], unit["stop"])
    assert list(covered.values()) == [list(range(5, 5 + replications))] * 15


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validities": [1]}, "`validities` cannot be 1"),
        ({"validities": [-0.2]}, "`validities` cannot be -0.2"),
        ({"validities": []}, "at least one value"),
        ({"selection_ratios": [0]}, "`selection_ratios` cannot be 0"),
        ({"base_rates": [50]}, "`base_rates` cannot be 50"),
        ({"forms": ["cubic"]}, "'linear' or 'curvilinear'"),
        ({"momentum": 1}, "`momentum` cannot be 1"),
        ({"replications": 0}, "`replications` cannot be 0"),
        ({"splits": [0.01]}, "leaves 1 of 100 cases to develop"),
        ({"splits": [0.999]}, "0 to evaluate"),
        ({"base_rates": [0.001]}, "nobody in a sample of 100 succeeds"),
        ({"base_rates": [0.999]}, "nobody in a sample of 100 fails"),
        ({"hidden": list(range(1, 40))}, "56,160 cells"),
        ({"target": "y"}, "needs their table"),
        ({"data": "a.csv"}, "needs a `target`"),
        ({"data": "a.csv", "target": "y", "validities": [0.5]}, "takes no table"),
    ],
)
def test_impossible_designs_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        parse_spec("simulation", options)


@pytest.mark.parametrize(
    ("predictors", "size", "replications"), [(300, 30, 1), (100, 1500, 1), (5, 20_000, 3)]
)
def test_a_unit_states_the_memory_that_it_takes(predictors, size, replications, monkeypatch):
    monkeypatch.setattr(trial, "_LARGEST_KEPT_BYTES", 0)
    options = {"data": __file__, "target": "y", "iterations": [5], "splits": [0.5, 0.8]}
    spec = parse_spec("simulation", {**options, "replications": replications})
    design, rng = Design(spec, [0.25, 0.5], predictors), np.random.default_rng(0)
    values, curved = rng.normal(size=(predictors + 1, 500)), np.ones(predictors, bool)
    population = Applicants(
        values[1:], curved, values[0], np.array([0.7, 0]), np.empty((0, 500)), np.arange(501)
    )
    work = partial(trial.Trial(design, population, size, streams(0)).run, range(replications))
    work()  # compiles
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The statement is for any worker, and so for the widest lanes.
    assert peak <= design.memory(size) <= 2 * peak * lanes.WIDEST / lanes.WIDTH
