import numpy as np
import pandas as pd
import pytest
from scipy.stats import gamma

from muster.workers.models.hazards import Features
from muster.workers.models.hazards.sample import Cells, logit
from muster.workers.models.retention.calendar_model import CalendarAxis, CalendarFit
from muster.workers.models.retention.fitting.mixing import ScoredCells, choose_mix
from muster.workers.stats.local_level import LocalLevel
from tests.survival.calendars import (
    ENDS,
    MONTHS,
    TODAY,
    YEARS,
    log_factors,
    quick_forecast,
    staffing,
)
from tests.survival.cases import prepared

RNG = np.random.default_rng
BY_MONTH = CalendarAxis(20088.0, 365.25 / 12, 12.0, is_monthly=True)  # to the end of 2024
BY_YEAR = CalendarAxis(20088.0, 365.25, 1.0, is_monthly=False)


def calendar_of(observed, usual, axis=BY_MONTH):
    return CalendarFit(axis, len(observed), observed * 1.0, np.full(len(observed), usual)).model()


def test_a_steady_level_has_the_posterior_of_a_poisson_rate():
    level = np.exp(LocalLevel(np.full(30, 150.0), np.full(30, 100.0), 1).posterior().level)
    exact = gamma(4500, scale=1 / 3000).ppf([0.25, 0.5, 0.75])
    assert np.quantile(level, [0.25, 0.5, 0.75]) == pytest.approx(exact, abs=0.015)


def test_intervals_hold_about_nine_times_in_ten():
    rng, held = RNG(0), []
    for kind in ["steady", "drifting", "shifting", "seasonal"] * 30:
        counts = rng.poisson(6 * np.exp(log_factors(kind, rng))).reshape(-1, 12).sum(axis=1)
        futures = rng.poisson(72 * calendar_of(counts[:-1], 72, BY_YEAR).paths(1, 500, rng))
        held.append(np.quantile(futures, 0.05) <= counts[-1] <= np.quantile(futures, 0.95))
    assert 0.85 <= np.mean(held) <= 0.95


def test_steady_counts_and_one_layoff_make_no_season_and_no_trend():
    for seed in range(4):
        counts = RNG(seed).poisson(10, 60)
        counts[20] *= 1 + 3 * seed
        calendar = calendar_of(counts, 10.0)
        assert calendar.peak_month is None
        assert calendar.factors(24) == pytest.approx(np.full(24, calendar.level))
        assert calendar.level == pytest.approx(1, abs=0.15)


def test_a_peak_that_has_come_twice_is_a_season():
    usual = np.where(np.arange(26) % 12 == 7, 6000, 200)
    factors = calendar_of(RNG(0).poisson(usual), 600.0).factors(12)
    assert 600 * factors == pytest.approx(usual[2:14], rel=0.1)


def test_paths_average_the_forecast_and_spread_with_the_time_since():
    rng = RNG(1)
    logs = log_factors("seasonal", rng) + np.cumsum(rng.normal(0, 0.06, MONTHS))
    calendar = calendar_of(rng.poisson(40 * np.exp(logs)), 40.0)
    soon, later = (calendar.paths(12, 20_000, rng, elapsed) for elapsed in (0, 27))
    assert calendar.peak_month == 6
    assert soon.mean(axis=0) == pytest.approx(calendar.factors(12), rel=0.03)
    assert later.mean(axis=0) == pytest.approx(np.roll(calendar.factors(12), -3), rel=0.05)
    assert np.log(later.sum(axis=1)).std() > 1.5 * np.log(soon.sum(axis=1)).std()


def test_a_rate_that_moved_goes_to_the_calendar_and_not_to_tenure():
    logs = np.where(np.arange(MONTHS) < 60, np.log(3), 0)
    truth = staffing(logs, RNG(2), 1500)
    model, headcount = quick_forecast(*truth.dates(), RNG(0))
    rate = 0.12 * np.exp(truth.there(TODAY)["x"] / 2)
    assert headcount["leavers"].iloc[-1] == pytest.approx(-np.expm1(-rate).sum(), rel=0.12)
    # Only the last years have anyone with six years' service.
    usual = Features(np.zeros((2, 1), np.float32), np.zeros((2, 0), np.uint8), [])
    new, old = model.grid.rates(model.ensemble.hazards(usual), [24], [0, 66])[:, 0]
    assert old / new == pytest.approx(1, abs=0.3)


def test_a_layoff_that_ends_the_records_is_not_carried_on():
    day = pd.Timestamp("2024-12-15")
    frame, options = staffing(np.zeros(MONTHS), RNG(0)).dates(day)
    frame.loc[frame["gone"].isna() & (frame.index % 4 == 0), "gone"] = day
    year = quick_forecast(frame, options, RNG(0))[1].iloc[-1]
    assert year.leavers / year.current == pytest.approx(0.11, abs=0.04)


def test_a_quarterly_panel_has_its_season():
    truth = staffing(log_factors("seasonal", None), RNG(3), 300)
    frame, options = truth.panel(3)
    leavers = quick_forecast(frame, options | {"horizons": 4}, RNG(0))[1]["leavers"]
    assert np.diff(leavers, prepend=0)[1] / leavers.iloc[-1] == pytest.approx(14 / 23, abs=0.08)


@pytest.fixture(scope="module")
def school(run_job):
    truth = staffing(log_factors("seasonal", None), RNG(4), 300)
    frame, options = truth.dates()
    frame = frame.assign(team=np.where(frame.index % 2, "a", "b"))
    return truth, run_job("survival", frame, **options, by="team", model="cox")


def test_the_track_record_counts_who_left_and_last_years_rate(school):
    truth, results = school

    def left(origin, months):
        return (truth.there(ENDS[origin])["gone"] <= ENDS[origin + months]).sum()

    record = results["track_record"]
    assert list(record["origin"].unique()) == ["2021-12-31", "2022-12-31", "2023-12-31"]
    for row in record.itertuples():
        origin = ENDS.get_loc(row.origin)
        assert row.actual == left(origin, row.horizon)
        assert row.last_rate == pytest.approx(left(origin - 12, row.horizon))
    assert record["held"].mean() > 0.7
    groups = results["track_record_groups"].groupby("origin")[["expected", "actual"]].sum()
    year = record.query("horizon == 12")[["expected", "actual"]]
    np.testing.assert_allclose(groups, year, atol=1e-4)


def test_a_later_file_gets_its_own_season(school, run_job, tmp_path):
    truth, results = school
    results.save(tmp_path)
    frame, options = truth.dates(ENDS[12 * YEARS + 4])
    later = run_job("predict", frame.assign(team="a"), model=tmp_path, as_of=options["as_of"])
    for forecast, june in ((results, 6), (later, 2)):
        leavers = np.diff(forecast["headcount"].query("by == 'all'")["leavers"], prepend=0)
        assert leavers.argmax() + 1 == june
        assert leavers.max() / leavers.sum() == pytest.approx(12 / 23, abs=0.1)


def test_pay_that_inflates_does_not_lower_the_forecast():
    truth = staffing(np.zeros(MONTHS), RNG(5), 1000)
    frame, options = truth.panel(12)
    years, ages = frame["period"].dt.year - 2016, frame["id"].str[1:].astype(int) % 900 / 30
    pay = 50_000 * np.exp(0.05 * years - 0.15 * frame["x"])
    frame = frame.assign(pay=pay.round(), months=12 * (ages + years)).drop(columns="x")
    model, headcount = quick_forecast(frame, options | {"horizons": 1}, RNG(0))
    growth = {source.name: 365.25 * source.growth for source in model.encoder.sources}
    assert (growth["pay"], growth["months"]) == pytest.approx((0.05, 0), abs=0.01)
    rate = 0.12 * np.exp(truth.there(TODAY)["x"] / 2)
    assert headcount["leavers"].iloc[0] == pytest.approx(-np.expm1(-rate).sum(), rel=0.1)


def test_a_freeze_for_everyone_does_not_raise_the_forecast():
    truth = staffing(np.zeros(MONTHS), RNG(5), 1000)
    frame, options = truth.panel(12)
    year = frame["period"].dt.year
    rise = (0.04 - 0.01 * frame["x"]).where(year < year.max(), 0)  # Leavers get smaller rises.
    first = 0.04 * (year.groupby(frame["id"]).transform("min") - 2016)
    first += frame["id"].str[1:].astype(int) % 50 / 100
    pay = 50_000 * np.exp(first + rise.groupby(frame["id"]).cumsum())
    frame = frame.assign(pay=pay.round()).drop(columns="x")
    _, headcount = quick_forecast(frame, options | {"horizons": 1}, RNG(0))
    rate = 0.12 * np.exp(truth.there(TODAY)["x"] / 2)
    assert headcount["leavers"].iloc[0] == pytest.approx(-np.expm1(-rate).sum(), rel=0.15)


def test_the_blend_prefers_the_model_that_did_well_in_years_ahead():
    def scored(seed, right):
        rng, zeros = RNG(seed), np.zeros(4000, np.intp)
        x = dict(zip("ab", logit(np.array(0.1)) + rng.normal(size=(2, 4000)), strict=True))
        exits = rng.logistic(size=4000) < x[right]
        return ScoredCells(Cells(np.arange(4000), zeros, exits, np.ones(4000)), x)

    assert choose_mix(scored(0, "a"), [], 1, 1).near["a"] >= 0.9
    assert choose_mix(scored(0, "a"), [scored(1, "b"), scored(2, "b")], 1, 1).near["b"] > 0.5


def test_a_saved_model_keeps_no_label_of_under_five_people():
    frame, options = staffing(np.zeros(MONTHS), RNG(6), 100).panel(12)
    teams = pd.cut(frame["id"].str[1:].astype(int), [-1, 3, 80, 999], labels=["rare", "a", "b"])
    encoder = prepared(frame.assign(team=teams.astype(str)), **options).data.encoder
    assert [source.labels for source in encoder.sources if source.name == "team"] == [["a", "b"]]


@pytest.mark.parametrize("early", [1, 5])
def test_a_panels_later_horizons_owe_nothing_to_the_luck_of_its_first_months(early):
    # Nobody joins and all are alike, so every horizon has the same exits in the same months.
    exits = np.array([early] * 4 + [3] * 19)
    last = np.append(np.repeat(np.arange(23), exits), np.full(900 - exits.sum(), 23))
    rows = [(f"E{n}", ENDS[month]) for n, end in enumerate(last) for month in range(end + 1)]
    panel = pd.DataFrame(rows, columns=["id", "period"])
    _, table = quick_forecast(panel, {"id": "id", "period": "period"}, RNG(0), penalty=1e9)
    stay = table["expected"].to_numpy() / table["current"].to_numpy()
    rates = -np.diff(np.log(stay), prepend=0)
    assert len(rates) == 12
    assert rates == pytest.approx(rates[0], rel=0.03)
