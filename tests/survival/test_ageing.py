"""Everyone retires at 65, and otherwise leaves at 5% a year."""

import numpy as np
import pandas as pd
import pytest

from muster.workers.models.hazards import Ensemble, fit, predict
from muster.workers.models.retention.fitting.ageing import with_retirement
from muster.workers.models.retention.hazard_model import HazardModel, Staff
from tests.survival.cases import prepared

YEAR = pd.Timedelta(days=365.25)
TODAY = pd.Timestamp("2024-12-31")


def staff(size=2500):
    rng = np.random.default_rng(0)
    hired = TODAY - rng.uniform(0, 20, size) * YEAR
    age = rng.uniform(40, 62, size)
    gone = hired + np.minimum(rng.exponential(20, size), 65 - age) * YEAR
    people = pd.DataFrame({"born": hired - age * YEAR, "hired": hired, "gone": gone})
    people = people.apply(lambda dates: dates.dt.normalize())
    return people.assign(id=[f"E{number}" for number in people.index], x=rng.normal(size=size))


def panel(months):
    people, rows = staff(), []
    for end in pd.date_range(end=TODAY, periods=120 // months, freq=f"{months}ME"):
        there = people[(people["hired"] <= end) & (people["gone"] > end)]
        rows.append(there[["id", "x"]].assign(period=end, age=(end - there["born"]) // YEAR))
    return pd.concat(rows, ignore_index=True)


def chance_to_stay(study, ahead):
    folds, rows = study.fold_of_all, study.current_rows
    training, validation = study.informative(folds > 0), study.informative(folds == 0)
    member = fit("boosted", study.sample, training, validation, seed=0)
    served = study.spells.take(rows).served(panel=study.is_panel)
    stay = study.grid.stay(predict(member, study.features.take(rows)), [ahead], served)
    return pd.Series(stay[:, 0], study.spells.row[rows])


def ageing_names(study):
    columns = study.ageing.columns.tolist()
    return [each.name for each in study.encoder.sources if set(each.numbers) & set(columns)]


def test_a_panel_foresees_retirement_years_ahead():
    frame = panel(12)
    study = prepared(frame, id="id", period="period", horizons=6).data
    stay = chance_to_stay(study, 6)
    age = frame["age"].iloc[stay.index].to_numpy()
    assert ageing_names(study) == ["age", "years of service on record"]
    assert stay[age == 59].mean() < 0.05
    assert stay[age == 58].mean() == pytest.approx(np.exp(-0.3), abs=0.1)


def test_age_in_whole_years_advances_in_a_quarterly_panel():
    study = prepared(panel(3), id="id", period="period", horizons=8).data
    assert ageing_names(study)[0] == "age"
    assert study.ageing.gains[0] == pytest.approx(np.arange(8) / 4)


def dated_study(column):
    people = staff()
    frame = people.assign(gone=people["gone"].where(people["gone"] <= TODAY))
    frame["age"] = (TODAY - people["born"]) // YEAR
    frame["age_at_exit"] = (frame["gone"].fillna(TODAY) - people["born"]) // YEAR
    options = {"id": "id", "start": "hired", "end": "gone", "as_of": "2024-12-31"}
    return prepared(frame[["id", "hired", "gone", "x", column]], include=[column], **options).data


@pytest.mark.parametrize("column", ["born", "age"])
def test_dates_foresee_retirement(column):
    study = dated_study(column)
    stay = chance_to_stay(study, 36)
    age = ((TODAY - staff()["born"]) / YEAR).iloc[stay.index].to_numpy()
    assert ageing_names(study) == [column]
    assert stay[age > 63].mean() < 0.25
    assert stay[(age > 58) & (age < 61)].mean() == pytest.approx(np.exp(-0.15), abs=0.06)


def with_rule(people):
    frame = people.assign(gone=people["gone"].where(people["gone"] <= TODAY))
    study = prepared(frame, id="id", start="hired", end="gone", as_of="2024-12-31").data
    rows = study.informative(study.fold_of_all >= 0)
    ensemble = Ensemble([fit("cox", study.sample, rows, rows[:0], seed=0, tuned=3.0)], [1.0])
    model = HazardModel(study.encoder, study.grid, 24, ensemble, [], [], panel=False)
    rng = np.random.default_rng(0)
    return study, with_retirement(model, study, study.spells, study.histories.now, rng)


@pytest.mark.parametrize(
    "day", [pd.offsets.Day(0), pd.offsets.MonthEnd(0)], ids=["birthday", "end"]
)
def test_people_leave_in_the_month_in_which_they_reach_the_age(day):
    people = staff().assign(gone=lambda people: people["gone"] + day)
    study, model = with_rule(people)
    current = study.spells.take(study.current_rows)
    stay = model.stay(Staff(study.features.take(study.current_rows), current.time))
    months = 12 * (65 - (TODAY - people["born"]) / YEAR).iloc[current.row].to_numpy()
    early = months[:, None] - np.arange(1, 25)
    assert model.retirement[0].age == pytest.approx(65, abs=0.01)
    assert stay[early < -0.1].max() < 0.01
    about_to = (early[:, 11] > 0.1) & (early[:, 11] < 24)
    assert stay[about_to, 11].mean() == pytest.approx(np.exp(-0.05), abs=0.03)


def test_retiring_over_some_years_or_in_one_layoff_is_no_rule():
    people = staff()
    loose = people["gone"] + np.random.default_rng(1).uniform(0, 2, len(people)) * YEAR
    assert with_rule(people.assign(gone=loose.dt.normalize()))[1].retirement == []
    # All of the oldest, whose birth date is one placeholder, go on one day.
    people = people.assign(gone=loose.dt.normalize())
    is_oldest = people.index.isin(people.index[people["hired"] < "2020"][:60])
    people.loc[is_oldest, ["born", "gone"]] = pd.Timestamp("1950-01-01"), pd.Timestamp("2023-05-31")
    assert with_rule(people)[1].retirement == []


def test_a_rule_that_the_latest_people_have_not_followed_has_ended():
    people = staff().assign(court=np.resize(list("abcdefghijklmnop"), 2500))
    is_kept_on = people["born"] > TODAY - 66.1 * YEAR
    has_retired = people["gone"] - people["born"] > 64.99 * YEAR
    assert with_rule(people)[1].retirement
    people.loc[is_kept_on & has_retired, "gone"] += pd.Timedelta(days=1096)
    assert with_rule(people)[1].retirement == []


def test_a_group_has_no_age_of_its_own_where_others_leave_then_nearly_as_often():
    people = staff(6000).assign(initial=np.resize(list("abcdefghij"), 6000))
    has_retired = people["gone"] - people["born"] > 64.99 * YEAR
    rng = np.random.default_rng(0)
    stays_on = has_retired & (rng.random(6000) < 0.4)
    people["gone"] += pd.to_timedelta(stays_on * rng.integers(100, 3000, 6000), "D")
    assert with_rule(people)[1].retirement == []


def test_groups_have_their_own_ages_and_a_saved_model_keeps_them(run_job, tmp_path):
    people = staff(900).assign(bench=np.resize(["high", "high", "supreme"], 900))
    due = people["born"] + people["bench"].map({"high": 63, "supreme": 65}) * YEAR
    people["gone"] = np.minimum(people["gone"], due.dt.normalize())
    people["why"] = np.where(people["gone"] >= due - YEAR / 100, "retired", "resigned")
    frame = people.assign(
        **{name: people[name].where(people["gone"] <= TODAY) for name in ("gone", "why")}
    )
    options = {"id": "id", "start": "hired", "end": "gone", "as_of": "2024-12-31", "model": "cox"}
    trained = run_job("survival", frame, **options, reason="why")
    forecast, years = trained["forecast"], ((due - TODAY) / YEAR).to_numpy()
    years = years[forecast["row"]]
    soon = forecast.loc[years < 0.99]
    assert len(soon) > 10
    assert soon["stay_12"].max() < 0.03
    assert soon["leave_retired"].min() > 0.9
    assert soon["reasons"].str.match("reaches 6[35] years by born").all()
    assert forecast.loc[(years > 1.01) & (years < 3), "stay_12"].mean() > 0.9

    trained.save(tmp_path / "out")
    again = run_job("predict", frame, model=tmp_path / "out", as_of="2024-12-31")
    assert "63 years by born where bench is high" in " ".join(again.summary["headline"])
    assert again["forecast"]["stay_12"].tolist() == forecast["stay_12"].tolist()


def test_an_age_that_stopped_at_the_exit_gives_no_age_at_hire():
    study = dated_study("age_at_exit")
    assert study.encoder.columns == ["x", "age_at_exit"]
    assert study.ageing is None
