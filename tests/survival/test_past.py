"""What happened: against the true workforce, and against lifelines."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter

from muster.scheduler import RetentionModel
from muster.shared.errors import UserError
from muster.workers.histories.periods_ahead import dates_ahead
from muster.workers.kinds.survival.past import movements_of, ratios_of
from tests.survival import exports
from tests.survival.cases import DATES, DURATIONS, PANEL, dated, histories, panel, prepared, timed

SPELLS = exports.true_spells(200)
MONTH = 30.4375
BY_DATES = {"id": "who", "start": "start", "end": "end", "by": ["team"]}


def movements(frame, **options):
    return movements_of(prepared(frame, **options).data)


def with_moves():
    """A job history in which everyone changes team with each grade, and some stay only for days."""
    brief = SPELLS.head(9).assign(
        who=lambda rows: rows["who"] + "b", start=pd.Timestamp("2022-03-03")
    )
    spells = pd.concat([SPELLS, brief.assign(end=pd.Timestamp("2022-03-20"))])
    jobs = exports.true_jobs(spells, np.random.default_rng(0))
    return spells, jobs.assign(team=np.array(list("abc"))[jobs["grade"] % 3])


def written_as(shape):
    if shape == "dates":
        return SPELLS, SPELLS, SPELLS, BY_DATES
    if shape == "snapshots":
        frame = exports.rosters(SPELLS, exports.MONTH_ENDS).drop(columns=["start", "end"])
        return SPELLS, SPELLS, frame, {"id": "who", "period": "date", "by": ["team"]}
    spells, jobs = with_moves()
    return spells, jobs, jobs.drop(columns="is_last"), BY_DATES


@pytest.mark.parametrize("shape", ["dates", "snapshots", "job history"])
def test_turnover_has_the_true_counts_and_adds_up(shape):
    spells, jobs, frame, options = written_as(shape)
    found = movements(frame, **options)
    turnover = found.tables["turnover"].assign(month=lambda rows: rows["period"].str[:7])
    assert turnover.eval("opening + hires - exits == closing and opening >= 0").all()
    total = turnover.query("by == 'all'").set_index("month")
    assert list(total["opening"][1:]) == list(total["closing"][:-1])
    for name, column in {"hires": "start", "exits": "end"}.items():
        true = spells[column].dt.strftime("%Y-%m").value_counts()
        assert list(total[name]) == list(true.reindex(total.index, fill_value=0))

    teams = turnover.query("by == 'team'")
    there = exports.rosters(jobs, exports.MONTH_ENDS[2:])
    true = there.groupby(["team", there["date"].dt.strftime("%Y-%m")]).size()
    assert list(teams.set_index(["group", "month"])["closing"][true.index]) == list(true)
    carried_over = teams.groupby("group")["closing"].shift().dropna()
    assert list(teams.eval("opening - moves")[carried_over.index]) == list(carried_over)
    assert teams["moves"].any() == (shape == "job history")
    sums = teams.groupby("month")[["hires", "exits", "closing"]].sum()
    assert sums.equals(total.loc[sums.index, list(sums)])

    year, first = total.loc["2024-01":], pd.Timestamp("2023-12-31")
    days = spells["end"].fillna(exports.TODAY).clip(first) - spells["start"].clip(first)
    rate = np.average(year["annual_rate"], weights=year["person_years"])
    assert rate == pytest.approx(year["exits"].sum() / (days.dt.days.sum() / 365.25), rel=0.02)
    then, last_year = exports.rosters(spells, [first]), found.recent[0]
    assert (last_year.people, last_year.leavers) == (len(then), then["end"].count())


def test_a_post_that_many_have_held_in_turn_is_a_small_group():
    start = pd.date_range("2019-06-01", periods=8, freq="200D")
    chiefs = pd.DataFrame({"who": list("ABCDEFGH"), "start": start, "end": start.shift(1)})
    turnover = movements(pd.concat([SPELLS, chiefs.assign(team="chief")]), **BY_DATES).tables[
        "turnover"
    ]
    assert {label[0] for label in turnover["group"]} == set("abc")  # no team loses its name
    assert turnover["group"].str.endswith(" + (small groups)").any()
    assert not turnover["group"].str.contains("chief").any()


def test_a_period_that_nobody_has_is_spanned():
    frame = panel(120).query("year != 2021")
    turnover = movements(frame, **PANEL).tables["turnover"].set_index("period")
    before, after = (set(frame.query("year == @year")["employee"]) for year in (2020, 2022))
    row = turnover.loc["2022"]
    assert (row.opening, row.hires, row.exits) == tuple(
        map(len, (before, after - before, before - after))
    )
    assert row.annual_rate == pytest.approx(row.exits / row.opening / 2, abs=1e-6)


def with_late_entry():
    frame = dated(900).assign(size=np.arange(900) % 7 * 1000.0)
    frame = frame[~(frame["gone"] < "2015-01-01")].reset_index(drop=True)
    study = prepared(frame, **DATES, by=["team"], observed_from="2015-01-01", as_of="2024-12-31")
    lives = frame.assign(
        time=(frame["gone"].fillna(exports.TODAY) - frame["hired"]).dt.days / MONTH,
        entry=(pd.Timestamp("2015-01-01") - frame["hired"]).dt.days.clip(lower=0) / MONTH,
        exit=frame["gone"].notna(),
    )
    return study.data, lives.query("time > entry")


def test_curves_and_early_attrition_are_lifelines_with_late_entry():
    study, lives = with_late_entry()
    tables = movements_of(study).tables
    parts = {
        "all": lives,
        "b": lives.query("team == 'b'"),
        "2018": lives.query("hired.dt.year == 2018"),
    }
    for group, own in parts.items():
        fitted = KaplanMeierFitter(alpha=0.1).fit(own["time"], own["exit"], entry=own["entry"])
        curve = tables["curves"].query(f"group == '{group}' and staying < 1")
        expected = fitted.confidence_interval_.join(fitted.survival_function_).asof(curve["tenure"])
        np.testing.assert_allclose(curve[["low", "high", "staying"]], expected, atol=1e-8)
        at_risk = [((own["entry"] < at) & (own["time"] >= at)).sum() for at in curve["tenure"]]
        assert list(curve["at_risk"]) == at_risk
        early = tables["early_attrition"].query(f"group == '{group}'")
        assert list(early["within"]) == ["90 days", "1 year"]
        np.testing.assert_allclose(early["left"], 1 - fitted.predict([90 / MONTH, 12]), atol=1e-8)
    # Of those hired before the records, only survivors are seen.
    assert tables["curves"].query("by == 'hire cohort'")["group"].min() == "2015"


def assert_is_lifelines(ratios, lives, **columns):
    fitted = CoxPHFitter(alpha=0.1).fit(
        lives, "time", "exit", **columns, fit_options={"precision": 1e-12, "r_precision": 1e-14}
    )
    ratios = ratios.query("level != against")
    names = ratios["feature"].where(ratios["level"] == "one more", ratios["level"])
    expected = fitted.summary.loc[names].filter(like="exp(coef)")
    assert len(expected) == len(fitted.summary)
    np.testing.assert_allclose(ratios[["hazard_ratio", "low", "high"]], expected, rtol=1e-4)


def test_hazard_ratios_are_lifelines_with_late_entry():
    study, lives = with_late_entry()
    ratios = ratios_of(study).table
    teams = pd.get_dummies(lives["team"]).drop(columns=ratios["against"].iloc[0])
    lives = lives[["time", "entry", "exit", "x", "size"]].join(teams)
    assert_is_lifelines(ratios, lives, entry_col="entry")


def test_hazard_ratios_with_ties_a_twin_column_and_a_level_that_nobody_left():
    frame = timed().drop(columns="team").assign(months=lambda rows: rows["months"] // 12 + 1)
    frame["twin"] = (40 - 3 * frame["x"]).round()
    found = ratios_of(prepared(frame, **DURATIONS, include=["x", "twin"]).data)
    assert (list(found.table["feature"]), len(found.repeating)) in ((["x"], 1), (["twin"], 1))
    kept = frame[["months", "exit", found.table["feature"][0]]]
    assert_is_lifelines(found.table, kept.rename(columns={"months": "time"}))

    frame["site"] = np.where(~frame["exit"] & (frame.index < 90), "safe", frame.index % 2)
    table = ratios_of(prepared(frame, **DURATIONS, include=["site"]).data).table
    assert set(table.query("feature == 'site'")["level"]) == {"0", "1"}


def test_a_panels_ratios_compare_people_in_the_same_period():
    frame = panel(250, 6)[["employee", "year", "engagement"]].dropna()
    frame = frame[frame.groupby("employee")["year"].transform(lambda y: np.ptp(y) + 1 == len(y))]
    last = frame.groupby("employee")["year"].transform("max")
    lives = frame.assign(time=1, exit=frame["year"] == last)
    lives["years of service on record"] = frame.groupby("employee").cumcount()
    lives = lives.query("year < 2024").drop(columns="employee")
    assert_is_lifelines(ratios_of(prepared(frame, **PANEL).data).table, lives, strata="year")


def test_columns_that_differ_only_by_the_period_are_one():
    frame = panel(250, 6)[["employee", "year", "engagement"]].dropna()
    frame["twin"] = frame["engagement"] - 7.0 * frame["year"]
    frame["unit"] = np.where(frame["year"] < 2022, "old ", "new ") + frame["employee"].str[-1]
    frame["index of prices"] = frame["year"] ** 2 % 7
    found = ratios_of(prepared(frame, **PANEL, include=["*"]).data)
    assert len({"engagement", "twin"} & set(found.repeating)) == 1
    assert "index of prices" in found.repeating and "unit" not in found.repeating


def test_a_panels_curve_is_of_those_whose_hire_it_shows():
    frame = panel(250, 6)
    years = frame.groupby("employee")["year"].agg(["min", "max"]).query("min > 2019")
    left = years["max"] < 2024
    fitted = KaplanMeierFitter().fit(years["max"] - years["min"] + left, left)
    tables = movements(frame, **PANEL).tables
    curve = tables["curves"].query("by == 'all'")
    np.testing.assert_allclose(curve["staying"], fitted.predict(curve["tenure"]), atol=1e-8)
    assert set(tables["early_attrition"]["within"]) == {"1 year"}
    assert "2019 or earlier" in set(tables["curves"]["group"])


def test_exits_that_the_event_does_not_mark_censor_the_curves_but_count_in_turnover():
    frame = dated().assign(kind=np.where(np.arange(600) % 3, "Quit", "Fired"))
    frame["kind"] = frame["kind"].where(frame["gone"].notna())
    tables = movements(frame, **DATES, event="kind=Quit", as_of="2024-12-31").tables
    assert tables["turnover"]["exits"].sum() == frame["gone"].count()
    months = (frame["gone"].fillna(exports.TODAY) - frame["hired"]).dt.days / MONTH
    fitted, curve = KaplanMeierFitter().fit(months, frame["kind"] == "Quit"), tables["curves"]
    curve = curve.query("by == 'all'")
    np.testing.assert_allclose(curve["staying"], fitted.predict(curve["tenure"]), atol=1e-8)


def test_too_few_for_a_model_still_get_what_happened_with_small_groups_hidden(run_job):
    frame = dated(24)
    frame.loc[:1, "team"] = "Zqx"
    results = run_job("survival", frame, **DATES, by="team")
    assert results["turnover"].query("by == 'all'")["exits"].sum() == frame["gone"].count()
    assert results["curves"]["at_risk"].min() >= 5
    assert "x" in set(results["hazard_ratios"]["feature"])
    assert not {"forecast.csv", "model.safetensors"} & set(results.files)
    assert "at least 30 people" in results.summary["headline"][-1]
    assert b"Zqx" not in b"".join(
        results.read(name) for name in results.files if "xlsx" not in name
    )
    with pytest.raises(UserError, match="at least 30 people"):
        RetentionModel(n_jobs=1).fit(timed(20)[["x"]], timed(20)[["months", "exit"]])


@pytest.mark.parametrize(
    ("periods", "ahead"),
    [
        ([2022, 2023, 2024], ["2025", "2026"]),
        ([2020, 2022, 2024], ["2026", "2028"]),
        (["Oct 2024", "Nov 2024", "Dec 2024"], ["2025-01", "2025-02"]),
        (["2024 Q2", "2024 Q3", "2024 Q4"], ["2025-Q1", "2025-Q2"]),
        (["2023-H2", "2024-H1", "2024-H2"], ["2025-H1", "2025-H2"]),
        (["2024-W50", "2024-W51", "2024-W52"], ["2025-W01", "2025-W02"]),
        (["2023-10-31", "2023-11-30", "2023-12-31"], ["2024-01-31", "2024-02-29"]),
        ([5, 10, 15], ["20", "25"]),
        (["Wave 1", "Wave 2", "Wave 3"], ["Wave 3 + 1", "Wave 3 + 2"]),
    ],
)
def test_horizons_are_dated_as_the_periods_are(periods, ahead):
    frame = pd.DataFrame({"employee": list("aaabb"), "year": [*periods, *periods[:2]]})
    assert dates_ahead(histories(frame, **PANEL), 2) == ahead
