"""The monthly re-run: a model's own forecast against a later file, in each way of writing one."""

import numpy as np
import pandas as pd
import pytest

from muster.workers.models.files import read_model
from tests.survival import exports

THEN, NOW = pd.Timestamp("2024-06-30"), exports.TODAY
STAFF = exports.true_spells(400).drop_duplicates("who").reset_index(drop=True)
STAFF["who"] = "Zq" + STAFF["who"]
STAFF["name"] = "Name of " + STAFF["who"]
STAFF["boss"] = np.where(STAFF.index % 2, "=Ann", "Bo")
STAFF["x"] = np.random.default_rng(0).normal(size=len(STAFF)).round(2) + STAFF["end"].notna()
THERE = exports.rosters(STAFF, [THEN])
LEFT = THERE["end"].notna()
DATES = {"start": "start", "end": "end"}


def as_exported(day):
    frame = STAFF[STAFF["start"] <= day]
    return frame.assign(end=frame["end"].where(frame["end"] <= day))


def snapshots(last):
    days = pd.date_range("2021-12-31", last, freq="QE")
    return exports.rosters(STAFF, days).drop(columns=["start", "end"])


def lengths(day):
    frame = as_exported(day)
    months = (frame["end"].fillna(day) - frame["start"]).dt.days / 30.4375
    return frame.assign(months=months, left=frame["end"].notna()).drop(columns=["start", "end"])


@pytest.fixture(scope="module")
def trained(run_job):
    options = {"id": "who", "by": "team", "carry": ["name", "boss"], "model": "cox"}
    return run_job("survival", as_exported(THEN), **DATES, **options, as_of="2024-06-30")


def assert_reviews(later, trained, horizon):
    review = later["review"].set_index("group")
    actual = LEFT.groupby(THERE["team"]).sum().to_dict() | {"all": LEFT.sum()}
    assert review["actual"].to_dict() == {group: actual[group] for group in review.index}
    issued = trained["headcount"].query("horizon == @horizon").set_index("group").loc[review.index]
    assert list(review["expected"]) == pytest.approx(list(issued["leavers"]), rel=0.01)
    assert list(review["high"]) == pytest.approx(list(issued["current"] - issued["low"]), abs=1)
    return review


def test_the_list_has_ranks_bands_dates_and_carried_columns(trained):
    forecast = trained["forecast"].sort_values("risk_rank")
    assert list(forecast["risk"]) == pytest.approx(list(1 - forecast["stay_12"]), abs=1e-6)
    assert forecast["risk"].is_monotonic_decreasing
    shares = forecast["risk_band"].value_counts(normalize=True, sort=False)
    assert shares.to_dict() == pytest.approx({"high": 0.2, "medium": 0.3, "low": 0.5}, abs=0.01)
    assert list(forecast["name"]) == list("Name of " + forecast["id"])
    assert list(forecast.columns[:4]) == ["id", "row", "name", "boss"]
    assert set(trained.summary["features"]) == {"team", "x"}
    assert set(forecast["as_of"]) == set(trained["headcount"]["as_of"]) == {"2024-06-30"}
    assert list(trained["headcount"]["date"][:2]) == ["2024-07-31", "2024-08-31"]
    assert not forecast["reasons"].str.contains("team").any()
    file = trained.read("model.safetensors")
    assert b"Zq" not in file
    assert read_model(file).issued.risk.sum() == pytest.approx(forecast["risk"].sum())


@pytest.mark.parametrize("keeps_leavers", [True, False])
def test_a_later_file_is_held_against_the_forecast(run_job, trained, keeps_leavers):
    frame = as_exported(NOW)
    if not keeps_leavers:
        frame = frame[frame["end"].isna()].drop(columns="end")
    riser = THERE.loc[~LEFT, "who"].iloc[3]
    later = run_job(
        "predict", frame.assign(x=frame["x"] + 4 * frame["who"].eq(riser)), model=trained
    )
    review = assert_reviews(later, trained, 6)
    assert len(review) == 4
    assert review.loc["all", ["as_of", "date"]].tolist() == ["2024-06-30", "2024-12-31"]
    before = trained["forecast"].set_index("id")
    flagged = before["risk_band"][THERE.loc[LEFT, "who"]].eq("high").mean()
    assert later.summary["review"]["riskiest_fifth"] == pytest.approx(flagged, abs=0.05)
    movers = later["movers"]
    assert movers.loc[0, ["id", "name"]].tolist() == [riser, f"Name of {riser}"]
    assert set(movers["id"]) == set(THERE.loc[~LEFT, "who"])
    assert list(movers["risk_before"]) == list(before["risk"][movers["id"]])


def test_a_wave_of_exits_is_called_a_miss_and_its_group_is_named(run_job, trained):
    frame = as_exported(NOW)
    frame.loc[THERE.query("team == 'a'").index[:45], "end"] = pd.Timestamp("2024-08-15")
    headline = " ".join(run_job("predict", frame, model=trained).summary["headline"])
    assert "missed: more people left" in headline
    assert "than expected in team = a (" in headline


def test_one_teams_file_reviews_that_team_alone(run_job, trained):
    later = run_job("predict", as_exported(NOW).query("team == 'b'"), model=trained, as_of="2024")
    assert list(assert_reviews(later, trained, 6).index) == ["b"]


def test_past_the_last_horizon_only_dated_exits_can_be_reviewed(run_job, trained):
    frame = as_exported(NOW)
    frame.loc[THERE.index[~LEFT][:30], "end"] = pd.Timestamp("2025-09-01")
    options = {"model": trained, "as_of": "2025-12-31", "today": "2026-01-05"}
    assert set(assert_reviews(run_job("predict", frame, **options), trained, 12)["date"]) == {
        "2025-06-30"
    }
    assert "review" not in run_job("predict", frame[frame["end"].isna()], **options)


def test_without_ids_the_total_is_reviewed(run_job):
    columns = ["start", "end", "x"]
    trained = run_job("survival", as_exported(THEN)[columns], **DATES, model="cox", as_of="2024-06")
    later = run_job("predict", as_exported(NOW).query("end != end")[columns], model=trained)
    assert list(assert_reviews(later, trained, 6).index) == ["all"]
    assert "movers" not in later


def test_a_job_history(run_job):
    jobs = exports.true_jobs(STAFF[["who", "start", "end", "team"]], np.random.default_rng(0))
    jobs = jobs.drop(columns="is_last")
    options = {"id": "who", "by": "team", "model": "cox", "step": "quarter", "horizons": 3}
    trained = run_job("survival", jobs, **DATES, **options, as_of="2024-06-30")
    assert_reviews(run_job("predict", jobs, model=trained, as_of="2024-12-31"), trained, 2)


def test_snapshots_and_lengths_of_service(run_job):
    options = {"id": "who", "by": "team", "model": "cox", "horizons": 3}
    trained = run_job("survival", snapshots(THEN), period="date", **options)
    for frame in (snapshots(NOW), snapshots(NOW).query("date == @NOW")):
        assert_reviews(run_job("predict", frame, model=trained), trained, 2)
    trained = run_job("survival", lengths(THEN), duration="months", event="left", step=3, **options)
    assert_reviews(run_job("predict", lengths(NOW), model=trained), trained, 2)
