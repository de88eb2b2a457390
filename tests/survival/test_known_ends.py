"""Scheduled ends, competing exits and whole years of service."""

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from muster.shared.table import table_from_frame
from muster.workers.histories.calendar import day_label, day_of, days_ahead
from muster.workers.models.hazards import TimeGrid
from muster.workers.models.retention.fitting.causes import read_causes
from muster.workers.models.retention.forecaster import Forecast
from muster.workers.models.retention.scheduled import (
    unannounced_shares,
    unannounced_variance,
    with_scheduled_ends,
)
from tests.survival.cases import DATES, histories, prepared

EXPORT = pd.Timestamp("2024-12-31")


def days(counts):
    return pd.to_timedelta(np.round(counts), "D")


def roster(size=900, seed=0, notice=0, years=8, is_seasonal=False):
    """A fifth leave a year. The file shows the ends that are up to `notice` days off."""
    rng = np.random.default_rng(seed)
    hired = EXPORT - days(rng.uniform(0, years * 365, size))
    gone = hired + days(rng.exponential(1640, size) + 1)
    if is_seasonal:
        hired = hired.where(
            rng.random(size) < 0.1, pd.to_datetime(hired.year * 10000 + 901, format="%Y%m%d")
        )
        june = pd.to_datetime(
            (np.maximum(gone.year, hired.year) + 1) * 10000 + 630, format="%Y%m%d"
        )
        gone = gone.where((rng.random(size) < 0.1) & (gone > hired), june)
    return pd.DataFrame({"hired": hired, "gone": gone.where(gone <= EXPORT + days(notice))})


def with_ends(frame, offsets):
    frame = frame.copy()
    frame.loc[frame.index[frame["gone"].isna()][: len(offsets)], "gone"] = EXPORT + days(
        np.array(offsets)
    )
    return frame


def scheduled_count(found):
    return 0 if found.scheduled is None else int(np.isfinite(found.scheduled.day).sum())


@pytest.mark.parametrize("is_seasonal", [False, True])
@pytest.mark.parametrize("size", [300, 5000])
def test_a_clean_file_ends_with_its_last_event(size, is_seasonal):
    for seed in range(12):
        frame = roster(size, seed, years=2 + seed % 7, is_seasonal=is_seasonal)
        found = histories(frame, **DATES)
        assert found.now_label == f"{frame.max().max():%Y-%m-%d}"
        assert found.scheduled is None


def test_a_usual_gap_between_classes_of_hires_is_no_stop():
    frame = roster(20_000)
    classes = EXPORT - days(19 + (EXPORT - frame["hired"]).dt.days // 20 * 20)
    assert histories(frame.assign(hired=classes), **DATES).now_label == "2024-12-31"


def test_a_lull_in_a_small_file_is_seldom_taken_for_its_end():
    doubted = 0
    for seed in range(60):
        try:
            doubted += (
                histories(roster(60, seed, years=2 + seed % 7), **DATES).scheduled is not None
            )
        except UserError:
            doubted += 1
    assert doubted <= 2


@pytest.mark.parametrize("offsets", [[75], [20, 45, 300], [200, 400, 600]])
def test_a_few_scheduled_ends_do_not_move_the_date(offsets):
    frame = roster()
    found = histories(with_ends(frame, offsets), **DATES)
    assert "2024-12-15" <= found.now_label <= "2024-12-31"
    assert scheduled_count(found) >= len(offsets)


def test_many_ends_after_the_last_hire_raise_a_question_whose_answers_settle_it():
    frame = with_ends(roster(), np.linspace(5, 85, 40))
    with pytest.raises(UserError) as caught:
        histories(frame, **DATES)
    before, after = (
        histories(frame, **DATES, **a.options) for a in caught.value.questions[0].answers
    )
    assert scheduled_count(before) >= 40
    assert after.scheduled is None
    assert before.spells.current.sum() - after.spells.current.sum() == scheduled_count(before)


def test_a_freeze_on_hiring_gets_no_question():
    assert histories(roster(3000).query("hired < '2024-04-01'"), **DATES).now_label > "2024-12-20"


def test_a_status_says_whether_late_ends_have_happened():
    frame = with_ends(roster(), np.linspace(5, 85, 40))
    early = frame.assign(status=np.where(frame["gone"] <= EXPORT, "Poistunut", "Töissä"))
    late = frame.assign(status=np.where(frame["gone"].notna(), "Poistunut", "Töissä"))
    assert scheduled_count(histories(early, **DATES)) == 40
    assert histories(late, **DATES).now_label == "2025-03-26"


def test_ends_are_hidden_once_the_file_has_outlived_the_date():
    frame = roster(notice=60)
    assert (
        scheduled_count(histories(frame, **DATES, as_of="2024-12-31"))
        == (frame["gone"] > EXPORT).sum()
    )
    assert histories(frame, **DATES, as_of="2024-09-30").scheduled is None
    closed = roster().query("hired < '2020-01-01'")
    assert histories(closed, **DATES, as_of="2023-12-31").scheduled is None
    assert histories(closed, **DATES).now_label > "2024-11"


def test_one_later_end_for_everyone_is_not_believed_unasked():
    frame = roster().fillna({"gone": pd.Timestamp.today().normalize() + days(90)})
    with pytest.raises(UserError, match="Will they leave then"):
        histories(frame, **DATES)


def test_an_end_that_is_the_day_last_seen_is_no_exit():
    frame = roster()
    filled = frame.assign(left=frame["gone"].notna()).fillna({"gone": EXPORT})
    there = frame["gone"].isna().sum()
    assert histories(filled, **DATES, event="left").spells.current.sum() == there
    with pytest.raises(UserError, match="Did they leave then"):
        histories(filled.drop(columns="left"), **DATES)


def test_the_last_day_is_doubted_however_long_the_records():
    with pytest.raises(UserError, match="Did they leave then"):
        histories(roster(years=100).fillna({"gone": EXPORT}), **DATES)


def test_known_ends_keep_to_their_people_among_repeated_rows():
    frame = with_ends(roster(400), [20, 45, 75])
    answers = np.random.default_rng(0).integers(9, size=(400, 12))
    answers[300:] = answers[200:300]  # alike, but hired on other days
    frame = frame.join(pd.DataFrame(answers).add_prefix("q"))
    again = pd.concat([frame[100:200], frame], ignore_index=True)
    found = prepared(again, **DATES, as_of="2024-12-31", repeats="last").data.histories
    current = found.spells.take(found.spells.current)
    assert len(current) == (~(frame["gone"] <= EXPORT)).sum()
    is_set = np.isfinite(found.scheduled.day[current.person])
    assert sorted(current.row[is_set]) == list(again.index[again["gone"] > EXPORT])


def test_months_ahead_keep_their_ends():
    ahead = days_ahead(day_of("2023-12-31", "as-of"), 3, "month")
    assert list(map(day_label, ahead)) == ["2024-01-31", "2024-02-29", "2024-03-31"]


def test_known_ends_happen_and_nobody_counts_twice():
    frame = roster(20_000, notice=31)
    gave_notice = (frame["gone"] > EXPORT) & (frame.index % 2 == 0)
    frame["gone"] = frame["gone"].where((frame["gone"] <= EXPORT) | gave_notice)
    found = histories(frame, **DATES, as_of="2024-12-31")
    current = found.spells.take(found.spells.current)
    stay = np.tile(np.exp(-np.arange(1, 4) * 30.44 / 1640), (len(current), 1))
    plain = Forecast(stay, np.array([0.25, 0.75])[:, None, None] * (1 - stay), [""] * len(stay), [])
    forecast = with_scheduled_ends(plain, found, current)
    is_known = gave_notice.to_numpy()[current.row]
    assert not forecast.stay[is_known].any()
    assert np.array(forecast.reasons)[is_known][0].startswith("leaves on 2025-01")
    np.testing.assert_allclose(len(stay) - forecast.stay.sum(0), len(stay) - stay.sum(0), rtol=0.01)
    np.testing.assert_allclose(forecast.leave_by_cause.sum(0), 1 - forecast.stay, atol=1e-6)


def test_a_layoff_leaves_room_for_some_who_give_no_notice():
    stay, known = np.full((100, 1), 0.98), np.r_[np.ones(40), np.full(60, np.inf)]
    assert unannounced_shares(stay, known).tolist() == [0.2]


def test_the_more_exits_known_ends_replace_the_less_sure_are_the_rest():
    stay = np.tile([0.9, 0.81], (1000, 1))
    none, few, many = (
        unannounced_variance(stay, np.where(np.arange(1000) < count, 1, np.inf))
        for count in (0, 10, 300)
    )
    assert none.tolist() == [0, 0]
    assert 0 < few[0] < 0.01
    assert many[0] == pytest.approx((np.log(5) / 2) ** 2)
    assert many[1] < many[0]


def test_exits_that_the_event_does_not_mark_compete_with_it():
    frame = roster()
    kind = np.random.default_rng(1).choice(["Voluntary", "Fired", "Retired"], len(frame))
    frame["kind"] = pd.Series(kind).where(frame["gone"].notna())
    found = histories(frame, **DATES, event="kind=Voluntary")
    causes = read_causes(table_from_frame(frame), found)
    assert found.spells.exited.sum() == frame["gone"].notna().sum()
    assert (causes.labels, causes.is_last_unmarked) == (["Voluntary", "other"], True)
    assert (causes.codes == 0).sum() == (frame["kind"] == "Voluntary").sum()


def test_the_kinds_of_exit_are_those_of_recent_years(run_job):
    frame = roster(1500, years=40)
    why = np.where(frame["gone"] < "2015", "Death", np.where(frame.index % 5, "Retired", "Quit"))
    frame["why"] = pd.Series(why).where(frame["gone"].notna())
    exits = run_job("survival", frame, **DATES, reason="why", model="cox")["exits"]
    leavers = exits.query("horizon == 12").set_index("reason")["leavers"]
    np.testing.assert_allclose(leavers[["Death", "Retired"]] / leavers.sum(), [0, 0.8], atol=0.08)


@pytest.mark.parametrize("rounded", [np.ceil, np.asarray])
def test_the_grid_has_a_knot_at_a_cliff(rounded):
    rng = np.random.default_rng(0)
    lasts = np.where(rng.random(1500) < 0.004, 1.5, 2 + rng.exponential(3, 1500))
    time = rounded(np.minimum(lasts, rng.uniform(0, 12, 1500)))
    knots = TimeGrid.fitted(time, rounded(lasts) == time).knots
    assert np.abs(knots - 2).min() < 0.02


def test_noise_gives_nobody_a_high_band_and_notices_are_explained(run_job):
    frame = roster(notice=90, seed=3).assign(x=np.random.default_rng(0).normal(size=900))
    results = run_job("survival", frame, **DATES, as_of="2024-12-31", model="cox")
    headline = " ".join(results.summary["headline"])
    assert "Do not rank" in headline
    assert set(results["forecast"]["risk_band"]) == {"unproven"}
    assert "Were they on top of those" in headline
