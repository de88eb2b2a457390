"""A ranking is judged by what it ranks, and a driver is named once and as the tables show it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from muster.workers.kinds.survival.drivers import UNCLEAR
from muster.workers.kinds.survival.plain_rates import contrary_shape
from muster.workers.models.retention.outlook import span_words
from tests.survival.cases import DATES, histories

THEN, NOW = pd.Timestamp("2023-12-31"), pd.Timestamp("2024-12-31")
OPTIONS = {"id": "who", **DATES, "model": "logistic", "step": "year", "horizons": 1}


def workforce(rates, rng, **columns):
    """Hired over twelve years. `rates` has each kind of exit's yearly rates."""
    years = pd.DataFrame({why: rng.exponential(1 / rate) for why, rate in rates.items()})
    hired = NOW - pd.to_timedelta(rng.integers(1, 12 * 365, len(years)), "D")
    gone = hired + pd.to_timedelta(np.ceil(years.min(axis=1).clip(upper=50) * 365).to_numpy(), "D")
    frame = pd.DataFrame({"hired": hired, "gone": gone, "why": years.idxmin(axis=1), **columns})
    return frame.assign(who=[f"p{n}" for n in frame.index])


def exported(frame, day):
    frame = frame[frame["hired"] <= day].copy()
    frame.loc[frame["gone"] > day, ["gone", "why"]] = None
    return frame


@pytest.fixture(scope="module")
def two_ways(run_job):
    """A few resign, and many others retire, so that the two rankings are opposed."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500).round(2)
    rates = {"Quit": 0.04 * np.exp(1.5 * x), "Retired": 0.1 * np.exp(-1.5 * x)}
    frame = workforce(rates, rng, x=x)
    options = {"event": "why=Quit", "old_ends": "stayed", "as_of": "2023-12-31"}
    return frame, run_job("survival", exported(frame, THEN), **OPTIONS, **options)


def test_the_track_record_ranks_the_marked_exits(two_ways):
    frame, trained = two_ways
    for row in trained["track_record"].itertuples():
        origin = pd.Timestamp(row.origin)
        there = frame[(frame["hired"] <= origin) & (frame["gone"] > origin)]
        quit = (there["why"] == "Quit") & (there["gone"] <= origin + pd.DateOffset(years=1))
        assert row.marked_actual == quit.sum()
        assert row.marked_expected == pytest.approx(quit.sum(), rel=0.5)
        assert row.auroc == pytest.approx(roc_auc_score(quit, there["x"]), abs=0.03)
    assert "of the leavers by Quit were among" in " ".join(trained.summary["headline"])


def test_the_review_counts_and_ranks_the_marked_exits(run_job, two_ways):
    frame, trained = two_ways
    later, options = exported(frame, NOW), {"model": trained, "as_of": "2024-12-31"}
    review = run_job("predict", later, **options).summary["review"]
    before = trained["forecast"]
    quit = before["id"].isin(later.query("why == 'Quit'")["who"])
    assert review["marked_actual"] == quit.sum() < review["actual"]
    assert review["marked_expected"] == pytest.approx(before["risk"].sum(), abs=0.01)
    flagged = before.loc[quit, "risk_band"].eq("high").mean()
    assert review["riskiest_fifth"] == pytest.approx(flagged, abs=0.04)

    untold = run_job("predict", later[later["gone"].isna()], **options).summary
    assert not {"marked_actual", "riskiest_fifth"} & untold["review"].keys()
    assert f"does not say how {review['actual']} leavers went" in " ".join(untold["headline"])


@pytest.fixture(scope="module")
def with_notice(run_job):
    """Clerks leave less than others in all, but more at any pay. Pilots are the hangar's people."""
    rng, size = np.random.default_rng(1), 2500
    is_clerk, is_pilot = rng.random(size) < 0.5, rng.random(size) < 0.15
    pay = (rng.normal(size=size) * 0.7 + 2 * is_clerk).round(2)
    frame = workforce(
        {"Quit": 0.15 * np.exp(1.3 * is_clerk - 1.2 * pay + 1.5 * is_pilot)},
        rng,
        pay=pay,
        role=np.where(is_clerk, "Clerk", "Other"),
        craft=np.where(is_pilot, "Pilot", rng.choice(list("ABC"), size)),
        site=np.where(is_pilot, "Hangar", rng.choice(list("XYZ"), size)),
    ).drop(columns="why")
    first = frame[frame["hired"] <= THEN]
    first = first.assign(gone=first["gone"].where(first["gone"] <= "2024-05-31"))
    return frame, run_job("survival", first, **OPTIONS, as_of="2023-12-31", later_ends="known")


def test_notice_that_was_already_given_earns_the_ranking_nothing(run_job, with_notice):
    frame, trained = with_notice
    later = exported(frame, NOW).drop(columns="why")
    review = run_job("predict", later, model=trained, as_of="2024-12-31").summary["review"]
    rest = trained["forecast"].query("risk < 1")
    assert len(rest) < len(trained["forecast"]) - 20
    left = rest["id"].isin(later.dropna(subset="gone")["who"])
    flagged = rest["risk"] > rest["risk"].quantile(0.8)
    assert review["riskiest_fifth"] == pytest.approx(flagged[left].mean(), abs=0.02)


def test_labels_of_the_same_people_are_one_driver(with_notice):
    drivers = with_notice[1]["drivers"].set_index("feature").loc[["craft", "site"]]
    assert drivers["supported"].all()
    assert drivers["main"].sum() == 1


def test_a_direction_that_plain_rates_contradict_comes_with_them(with_notice):
    trained = with_notice[1]
    rates = trained["effects"].set_index("level")["outcome"]
    assert rates["Clerk"] < rates["Other"]
    headline = " ".join(trained.summary["headline"])
    assert "role (riskiest: Clerk)" in headline
    assert "looks different: of today's groups, Other has the highest rate." in headline
    assert "pay (lower is riskier)" in headline


@pytest.mark.parametrize(
    ("direction", "rates", "plain"),
    [
        ("higher is riskier", [0.3, 0.2, 0.1], "lower is riskier"),
        ("higher is riskier", [0.1, 0.3, 0.2], None),
        ("the middle is riskier", [0.3, 0.1, 0.3], "both ends are riskier"),
        ("a fall is riskier", [0.1, 0.2, 0.3], None),
    ],
)
def test_a_numbers_direction_is_held_against_its_bands(direction, rates, plain):
    bands = pd.DataFrame({"level": [*"123", "(missing)"], "outcome": [*rates, 0.9], "n": 50})
    assert contrary_shape(direction, bands, ("lower", "higher")) == plain


def test_part_of_a_step_is_said_in_months_or_days(two_ways):
    found = histories(exported(two_ways[0], THEN)[["hired", "gone"]], **DATES, step="quarter")
    words = [span_words(steps, found) for steps in (0.337, 0.5, 2, 2.7)]
    assert words == ["1 month", "46 days", "2 quarters", "8 months"]


def test_a_label_that_no_leaver_had_is_not_the_riskiest(run_job):
    team = np.repeat(["Steady", "Troubled", "New"], [600, 300, 60])
    rates = {"Quit": np.where(team == "Troubled", 1.0, 0.15)}
    frame = workforce(rates, np.random.default_rng(0), team=team).drop(columns="why")
    frame.loc[team == "New", ["hired", "gone"]] = NOW - pd.Timedelta(days=20), pd.NaT
    frame["gone"] = frame["gone"].where(frame["gone"] <= NOW)
    frame = frame[(team != "Troubled") | (frame["hired"] < "2018")]
    trained = run_job("survival", frame, **OPTIONS, as_of="2024-12-31", include="team")
    assert trained["drivers"].set_index("feature")["direction"]["team"] == UNCLEAR
