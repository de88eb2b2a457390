"""Whole plans, on generated workforces whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from tests.plan.workforces import GRADES, PANEL, Firm, by_grade, sizes_in

FIRM = Firm()
RECORDS = FIRM.panel(5, seed=1)
RECORDS["salary"] = RECORDS["grade"].map({"A": 40_000, "B": 50_000, "C": 60_000})
SIZES = sizes_in(RECORDS, 2014)
QUICK = {"model": "logistic", "futures": 500}


def adds_up(plan):
    flows = plan.eval("opening + hires + moves_in - moves_out - exits")
    assert flows.to_numpy() == pytest.approx(plan["closing"], abs=1e-6)
    assert plan.eval("(low <= closing) & (closing <= high)").all()
    counts = plan.drop(columns=["date", "low", "high", "cost_low", "cost_high"], errors="ignore")
    counts = counts.set_index(["scenario", "horizon", "group"]).sort_index()
    sums = counts.drop(index="all", level="group").groupby(["scenario", "horizon"]).sum()
    assert sums.to_numpy() == pytest.approx(counts.xs("all", level="group").to_numpy(), abs=1e-3)


def total(results, column, scenario="base", table="plan"):
    return results[table].query("scenario == @scenario and group == 'all'")[column].to_numpy()


@pytest.fixture(scope="module")
def planned(run_job, tmp_path_factory):
    target = tmp_path_factory.mktemp("plan") / "target.csv"
    rows = [(grade, 2016, size) for grade, size in zip(GRADES, [*SIZES[:2], 100], strict=True)]
    pd.DataFrame(rows, columns=["group", "period", "headcount"]).to_csv(target, index=False)
    scenarios = {
        "freeze": {"hiring": "none"},
        "hold": {"target": target},
        "raise": {"change": "salary * 1.05", "where": "grade = A"},
    }
    options = {"horizons": 2, "pay": "salary", "replacement_cost": 1000, "scenarios": scenarios}
    return run_job("plan", RECORDS, **PANEL, **QUICK, **options)


def test_every_row_adds_up_and_is_near_the_markov_solution(planned):
    adds_up(planned["plan"])
    for scenario, hires in {"base": FIRM.hires, "freeze": 0 * FIRM.hires}.items():
        exact = FIRM.closing(SIZES, [hires] * 2)
        assert by_grade(planned["plan"], "closing", scenario) == pytest.approx(exact, rel=0.07)
    assert total(planned, "date").tolist() == ["2015", "2016"]
    rates = planned["moves"].set_index(["from", "to"])["rate"].to_dict()
    assert rates == pytest.approx({("A", "B"): 0.16, ("A", "C"): 0.016, ("B", "C"): 0.09}, abs=0.02)


def test_with_no_hiring_the_plan_and_each_person_agree_with_survival(planned, run_job):
    options = {"id": "person", "period": "year", "horizons": 2, "model": "logistic"}
    survival = run_job("survival", RECORDS, **options)
    expected = survival["headcount"]["expected"].to_numpy()
    assert total(planned, "closing", "freeze") == pytest.approx(expected, abs=2)
    assert survival.summary["answer"][1] in planned.summary["answer"]  # last year's leavers
    assert not [each for each in planned.summary["answer"] if "The forecast is well" in each]
    tried = survival["track_record"].query("horizon == 1")
    miss = (tried["expected"] - tried["actual"]).abs().mean()
    assert (
        f"off by {miss:.0f} of about {tried['actual'].mean():.0f} on average, and their interval "
        f"held {tried['held'].sum()} of {len(tried)} times"
    ) in planned.summary["trust"][0]
    stay = planned["states"].query("horizon == 2").groupby("id")["chance"].sum()
    forecast = survival["forecast"].set_index("id")["stay_2"]
    assert stay.sum() == pytest.approx(forecast.sum(), abs=0.01)
    assert stay[forecast.index].to_numpy() == pytest.approx(forecast, abs=0.03)
    states = planned["states"].pivot_table("chance", "horizon", "group", "sum")
    assert by_grade(planned["plan"], "closing", "freeze") == pytest.approx(states.to_numpy(), abs=3)


def test_a_target_is_met_or_said_to_be_out_of_attritions_reach(planned):
    closing = by_grade(planned["plan"], "closing", "hold")
    assert closing[:, :2] == pytest.approx(np.tile(SIZES[:2], (2, 1)), abs=0.5)
    hires, sure = (by_grade(planned["needed"], name, "hold") for name in ("hires", "hires_sure"))
    assert hires[:, 0] == pytest.approx((SIZES - SIZES @ FIRM.matrix)[0], rel=0.12)
    assert (sure[:, :2] > hires[:, :2]).all()
    assert not hires[:, 2].any()
    over = f"attrition alone: with no more hires for it, C is {closing[1, 2] - 100:.0f} over"
    assert over in planned.read("report.html").decode()


def test_a_changed_column_is_costed_and_called_an_association(planned):
    rows = planned["scenarios"].query("scenario == 'raise' and horizon == 1").set_index("group")
    assert rows.loc["A", "cost_difference"] == pytest.approx(SIZES[0] * 2000, rel=0.2)
    assert rows.loc["C", "high"] - rows.loc["C", "low"] < 5
    assert rows["is_association"].all()
    assert "an association, not an effect" in planned.read("report.html").decode()
    assert total(planned, "replacement_cost") == pytest.approx(1000 * total(planned, "exits"))


def test_the_backtest_has_the_hires_that_came_and_the_headcount_that_followed(planned):
    rows = planned["backtest"].query("origin == '2013' and horizon == 1").set_index("group")
    first = RECORDS.groupby("person").first().query("year == 2014")
    assert rows.loc["all", "hires"] == len(first)
    assert rows.loc[GRADES, "actual"].tolist() == SIZES.tolist()
    assert rows.loc[GRADES, "expected"].to_numpy() == pytest.approx(SIZES, rel=0.1)


def seasonal_dates():
    """The shop hires in November, and the office evenly. The depot has closed."""
    rng, days = np.random.default_rng(0), pd.date_range("2021-01-01", "2024-12-31")
    rates = {"shop": np.where(days.month == 11, 3, 0.1), "office": 0.3 + 0 * days.day}
    rates["depot"] = 0.2 * (days.year < 2023)
    starts = {team: days.repeat(rng.poisson(rate)) for team, rate in rates.items()}
    frame = pd.concat(pd.DataFrame({"team": t, "start": each}) for t, each in starts.items())
    end = frame["start"] + pd.to_timedelta(rng.exponential(900, len(frame)).round() + 1, "D")
    end = end.where(frame["team"] != "depot", end.clip(upper=pd.Timestamp("2023-06-30")))
    frame = frame.assign(end=end.where(end <= days[-1])).reset_index(drop=True)
    frame.loc[frame.query("end.isna() and team == 'office'").index[:40], "end"] = "2025-02-14"
    return frame


def test_dates_keep_the_season_of_hiring_and_known_ends_and_have_no_moves(run_job):
    options = {"start": "start", "end": "end", "as_of": "2024-12-31", "later_ends": "known"}
    results = run_job("plan", seasonal_dates(), group="team", **options, **QUICK)
    adds_up(results["plan"])
    hires, exits = (results["plan"].pivot_table(v, "horizon", "group") for v in ("hires", "exits"))
    assert hires.columns.tolist() == ["all", "office", "shop"]
    assert hires.loc[11, "shop"] == pytest.approx(90, rel=0.3)
    assert hires.loc[11, "office"] < 18
    assert hires["all"].sum() == pytest.approx(233, rel=0.15)
    assert 39 < exits.loc[2, "office"] < 48
    assert results["moves"].empty
    assert "The plan has no moves" in results.read("report.html").decode()


def test_durations_replace_their_leavers_and_cannot_hire_as_before(run_job):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"months": rng.exponential(30, 200).round(1), "left": rng.random(200) < 0.4}
    )
    options = {"duration": "months", "event": "left", "horizons": 3, **QUICK}
    results = run_job("plan", frame, **options)
    assert (results["plan"]["closing"] == (~frame["left"]).sum()).all()
    assert (results["plan"]["hires"] > 0).all()
    with pytest.raises(UserError, match="give --hiring backfill or none"):
        run_job("plan", frame, hiring="as-before", **options)
