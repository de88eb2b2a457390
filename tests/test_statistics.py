import numpy as np
import pytest
from lifelines import KaplanMeierFitter, NelsonAalenFitter
from lifelines.utils import concordance_index
from scipy import stats
from sklearn.metrics import roc_auc_score

from muster.workers.stats.association import auroc
from muster.workers.stats.concordance import concordance
from muster.workers.stats.cox import fit_cox
from muster.workers.stats.intervals import poisson_interval
from muster.workers.stats.life_tables import LifeTable


@pytest.mark.parametrize("distinct_scores", [1, 3, 40, 10**9])
@pytest.mark.parametrize("distinct_durations", [1, 2, 11, 200, 10**6])
def test_equals_lifelines_with_ties(distinct_durations, distinct_scores):
    rng = np.random.default_rng([distinct_durations, distinct_scores])
    durations = rng.integers(distinct_durations, size=700)
    scores = rng.integers(distinct_scores, size=700) / 7
    exited = rng.random(700) < 0.6
    expected = concordance_index(durations, scores, exited)
    assert concordance(durations, scores, exited).c == pytest.approx(expected, abs=1e-12)
    assert concordance(durations / 3 - 1, scores, exited).c == pytest.approx(expected, abs=1e-12)


def test_tie_rules_by_hand():
    # The two exits at 1 are not comparable; each is with the row censored at 1 and the exit at 2.
    found = concordance([1, 1, 1, 2], [1, 2, 2, 0], [True, True, False, True])
    assert (found.pairs, found.c) == (4, 1.5 / 4)


@pytest.mark.parametrize(
    ("durations", "exited"),
    [([], []), ([3], [1]), ([1, 2], [0, 0]), ([2, 2], [1, 1]), ([1, 2], [0, 1])],
)
def test_no_comparable_pair_gives_none(durations, exited):
    assert concordance(durations, durations, exited) is None


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="NaN"):
        concordance([1, 2], [0, np.nan], [1, 1])
    with pytest.raises(ValueError, match="equally long"):
        concordance([1, 2], [0], [1, 1])


def test_a_perfect_ordering_of_three_people_proves_little():
    found = concordance([1, 2, 3], [1, 2, 3], [1, 1, 1])
    assert found.c == found.high == 1
    assert found.low < 0.6


def panel(rng, persons):
    """Each person has a row for every period served, up to six, and one rounded score."""
    risk = rng.normal(size=persons)
    served = rng.geometric(1 / (1 + np.exp(1 - risk)))
    people = np.repeat(np.arange(persons), np.minimum(served, 6))
    period = np.arange(len(people)) - np.searchsorted(people, people)
    left = served[people] - period - 1
    scores = np.round(rng.normal(size=persons) - risk, 1)[people]
    return np.minimum(left, 6 - period), scores, left < 6 - period, people


def test_interval_matches_a_jackknife_over_people():
    *rows, people = panel(np.random.default_rng(0), 200)
    without = [concordance(*(x[people != person] for x in rows)).c for person in range(200)]
    found = concordance(*rows, people=[f"E{person}" for person in people])
    assert found.high - found.low == pytest.approx(2 * 1.645 * np.std(without) * 199**0.5, rel=0.03)


def test_interval_covers_nine_times_in_ten_only_when_clustered():
    rng = np.random.default_rng(1)
    truth = concordance(*panel(rng, 100_000)[:3]).c
    clustered, by_row = [], []
    for _ in range(400):
        *rows, people = panel(rng, 200)
        for covered, labels in [(clustered, people), (by_row, None)]:
            found = concordance(*rows, people=labels)
            covered.append(found.low <= truth <= found.high)
    assert 0.86 < np.mean(clustered) < 0.94
    assert np.mean(by_row) < 0.86


@pytest.mark.parametrize("seed", range(3))
def test_the_life_table_is_lifelines_with_ties_weights_and_late_entry(seed):
    rng = np.random.default_rng(seed)
    entry, weights = rng.integers(0, 3, 300) / 1.0, rng.integers(1, 4, 300) / 1.0
    time, happened = entry + rng.integers(1, 9, 300), rng.random(300) < 0.6
    moments = np.arange(1.0, 10)
    table = LifeTable.of(time, happened, entry=entry, weights=weights)
    fitted = KaplanMeierFitter().fit(time, happened, entry=entry, weights=weights)
    assert table.survival_before(moments + 0.5) == pytest.approx(fitted.predict(moments).to_numpy())
    fitted = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(time, happened)
    assert LifeTable.of(time, happened).cumulative_hazard(moments) == pytest.approx(
        fitted.predict(moments).to_numpy()
    )


def test_auroc_is_scikit_learns_with_ties_and_weights():
    rng = np.random.default_rng(0)
    yes, weights = rng.random(200) < 0.3, rng.random(200)
    scores = rng.integers(6, size=200) + yes
    assert auroc(scores, yes, weights) == pytest.approx(
        roc_auc_score(yes, scores, sample_weight=weights)
    )
    assert auroc(scores, np.zeros(200, bool)) is None


@pytest.mark.parametrize("count", [0, 3, 400])
def test_a_counts_interval_is_that_of_a_vanishing_share(count):
    share = stats.binomtest(count, 10**9).proportion_ci(0.9, "wilson")
    assert poisson_interval(count) == pytest.approx([10**9 * end for end in share], abs=1e-4)


@pytest.mark.parametrize("oddity", ["a group that all leave first", "far outliers"])
def test_rows_that_coxs_model_fits_perfectly_do_not_move_its_other_terms(oddity):
    rng = np.random.default_rng(0)
    x, entry = rng.normal(size=(2000, 2)), np.full(2000, -1.0)
    time, happened = rng.exponential(np.exp(x @ [-0.8, 0.3])), rng.random(2000) < 0.7
    odd = np.arange(2000) < 5
    time[odd], happened[odd] = 1e-9 * np.arange(1, 6), True
    plain = fit_cox(x[~odd], entry[~odd], time[~odd], happened[~odd])
    if oddity == "far outliers":
        x[odd, 0] = [80, 70, 60, 50, 40]
    else:
        x = np.column_stack([x, odd])
    found = fit_cox(x, entry, time, happened)
    np.testing.assert_allclose(found.coefficients[:2], plain.coefficients, atol=0.005)
