import numpy as np
import pytest
from lifelines import AalenJohansenFitter, KaplanMeierFitter
from sklearn.metrics import brier_score_loss, roc_auc_score

from muster.shared.table import Groups
from muster.workers.kinds.survival.accuracy import causes_table, metrics_table
from muster.workers.models.retention.followed import Followed
from muster.workers.models.retention.headcount import RateError, headcount_table

RNG = np.random.default_rng


def followed(time, exited, reach=np.inf):
    stay = np.sort(RNG(1).random((len(time), 4)).round(2))[:, ::-1]
    reach = np.broadcast_to(reach, len(time))
    return Followed(stay, time, exited, reach, np.arange(len(time)), panel=False)


def test_without_censoring_the_scores_are_scikit_learns():
    time, reach = RNG(0).integers(1, 7, 500).astype(float), RNG(2).integers(1, 6, 500)
    rows = followed(np.minimum(time, reach), time <= reach, reach)
    for row in metrics_table(rows).itertuples():
        judged = reach >= row.horizon
        stayed, stay = time[judged] > row.horizon, rows.stay[judged, row.horizon - 1]
        assert row.auroc == pytest.approx(roc_auc_score(stayed, stay))
        assert row.brier == pytest.approx(brier_score_loss(stayed, stay))
        assert (row.predicted, row.actual) == pytest.approx((stay.mean(), stayed.mean()))


def test_the_actual_share_is_kaplan_meiers_with_ties():
    time, exited = RNG(0).integers(0, 12, 400) / 2, RNG(3).random(400) < 0.6
    expected = KaplanMeierFitter().fit(time, exited).predict([1, 2, 3, 4])
    assert list(metrics_table(followed(time, exited))["actual"]) == pytest.approx(list(expected))


def test_incidence_is_aalen_and_johansens():
    time, kind = RNG(0).exponential(3, 400), RNG(3).integers(0, 3, 400)
    rows = followed(time, kind > 0)
    table = causes_table(rows, Groups(kind - 1, ["a", "b"]), np.array([1 - rows.stay] * 2), [3])
    peer = AalenJohansenFitter(calculate_variance=False).fit(time, kind, event_of_interest=2)
    assert table["actual"].iloc[1] == pytest.approx(peer.cumulative_density_.loc[:3].iloc[-1, 0])


def test_with_an_exact_model_the_interval_is_that_of_chance():
    stay = RNG(0).uniform(0.4, 1, (400, 1))
    row = headcount_table(stay, {}, RateError(np.zeros(1), 10**9, {}), RNG(0)).iloc[0]
    counts = (RNG(1).random((20_000, 400)) < stay[:, 0]).sum(axis=1)
    assert [row.low, row.high] == pytest.approx(np.quantile(counts, [0.05, 0.95]), abs=1.5)
    assert row.expected == pytest.approx(stay.sum())
    assert row.leavers + row.expected == pytest.approx(400)


def test_a_group_that_has_taken_in_small_ones_is_known_from_its_own_leavers():
    error = RateError(np.zeros(1), 10**9, {"team": {"sales": 390}})
    assert error.spread("team", "Sales + (small groups)") == pytest.approx(0.05, abs=1e-6)
