"""However a workforce is written out, Muster finds who was hired, who left and who is there."""

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from muster.shared.questions import asking
from muster.workers.stats.arrays import starts_of_runs
from tests.survival import exports
from tests.survival.cases import DATES, DURATIONS, careers, histories, joined, prepared, saved
from tests.survival.exports import MONTH_ENDS, TODAY, YEARLY_RATE, days, rosters, true_spells

SPELLS = true_spells()
MANY = true_spells(2500, seed=1)


def settled(frame, options, truths, read=histories):
    """The histories, once each question has had its true answer. Any other question fails."""
    for _ in range(3):
        try:
            with asking(options):
                return read(frame, **options)
        except UserError as error:
            assert error.questions, error
            for question in error.questions:
                true = [a for a in question.answers if a.options.items() <= truths.items()]
                assert true, question
                options = true[0].applied_to(options)
    raise AssertionError("the answers settle nothing")


def counts(found):
    """Hires, exits and the ids of current staff."""
    spells = found.spells
    current = sorted(found.id_of(spells.take(spells.current)))
    if found.layout.shape != "panel":
        return len(spells), spells.exited.sum(), current
    hires = starts_of_runs(spells.person, spells.origin - np.arange(len(spells))).sum()
    return hires, (spells.exited & (spells.time == 1)).sum(), current


def rate(found):
    """Exits for each step at risk."""
    spells = found.spells
    if found.layout.shape != "panel":
        return spells.exited.sum() / (spells.time - spells.entry).sum()
    return (spells.exited & (spells.time == 1)).sum() / (spells.time > 0).sum()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("shape", exports.SHAPES)
def test_every_export_gives_the_true_counts(shape, seed):
    export = shape(SPELLS, np.random.default_rng(seed))
    found = settled(export.frame, {"id": "who", **export.options}, export.truths)
    assert_true_counts(found, export)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("shape", "kept"),
    [
        (exports.monthly, exports.as_folder),
        (exports.with_exits_apart, exports.as_file),
        (exports.with_exits_apart, exports.as_database),
        (exports.spell_rows, exports.as_file),
        (exports.from_and_to, exports.as_database),
        (exports.actions, exports.as_file),
    ],
)
def test_every_source_gives_the_true_counts_with_or_without_ratings(shape, kept, seed, tmp_path):
    rng = np.random.default_rng([seed, len(kept.__name__)])
    export = shape(SPELLS, rng)
    data, options = kept(export, tmp_path, rng)
    joins = export.joins | ({"ratings.csv": exports.ratings(SPELLS, rng)} if seed else {})

    def read(data, **options):
        return joined(tmp_path, data, joins, **options)[1]

    found = settled(data, {"id": "who", **export.options, **options}, export.truths, read)
    assert_true_counts(found, export)


def assert_true_counts(found, export):
    hires, exits, current = counts(found)
    assert current == sorted(SPELLS.loc[SPELLS["end"].isna(), "who"])
    assert hires == len(SPELLS)
    assert exits == pytest.approx(SPELLS["end"].count(), abs=export.slack)


def test_each_period_sees_the_job_then_in_force():
    jobs = exports.true_jobs(SPELLS, np.random.default_rng(0)).drop(columns="is_last")
    found = histories(jobs, id="who", start="start", end="end")
    seen = zip(found.spells.row, found.spells.anchor.astype("datetime64[D]"), strict=True)
    true = rosters(jobs.reset_index(), MONTH_ENDS)
    assert set(seen) == set(zip(true["index"], true["date"].to_numpy("datetime64[D]"), strict=True))


def test_what_says_that_a_job_has_ended_is_no_feature():
    jobs = exports.true_jobs(SPELLS, np.random.default_rng(0)).drop(columns="is_last")
    jobs = jobs.assign(nykyinen=jobs["end"].isna(), length=(jobs["end"] - jobs["start"]).dt.days)
    study = prepared(jobs, id="who", start="start", end="end").data
    assert sorted(study.encoder.columns) == ["grade", "team"]


def test_a_job_history_is_forecast_again_by_predict(run_job, tmp_path):
    export = exports.actions(SPELLS, np.random.default_rng(0))
    data, options = saved(export.frame, tmp_path), export.options | export.truths
    results = run_job("survival", data, id="who", step="quarter", model="cox", **options)
    results.save(tmp_path / "out")
    assert results.summary["features"] == ["team", "grade"]
    again = run_job("predict", data, model=str(tmp_path / "out"))
    assert again.read("forecast.csv") == results.read("forecast.csv")


@pytest.mark.parametrize(
    "dates",
    [
        ["2020-12-31", "2021-12-31", "2022-12-31", "2023-12-31", "2024-05-17"],
        ["2020-02-01", "2020-06-01", "2021-11-01", "2022-03-01", "2023-10-01", "2024-12-01"],
    ],
)
def test_uneven_snapshots_give_the_true_rate(dates):
    frame = rosters(MANY, pd.to_datetime(dates))[["who", "date"]]
    found = histories(frame, id="who", period="date", step="year")
    assert rate(found) == pytest.approx(-np.expm1(-YEARLY_RATE), rel=0.1)
    assert counts(found)[2] == sorted(frame.loc[frame["date"] == dates[-1], "who"])


def test_those_away_in_the_last_periods_are_allowed_for():
    frame = rosters(MANY, MONTH_ENDS[-24:])[["who", "date"]].reset_index(drop=True)
    true = counts(histories(frame, id="who", period="date"))[1]
    goes = pd.Series(np.random.default_rng(0).random(len(frame)) < 0.02)
    is_away = sum(goes.groupby(frame["who"]).shift(n, fill_value=False) for n in (1, 2, 3)) > 0
    found = histories(frame[~is_away], id="who", period="date")
    assert counts(found)[1] == pytest.approx(true, rel=0.06)
    assert counts(histories(frame[~is_away], id="who", period="date", leave="none"))[1] > 2 * true


def test_those_away_from_a_job_history_are_allowed_for():
    rng = np.random.default_rng(0)
    jobs = exports.true_jobs(MANY, rng)
    jobs["end"] -= days(150 * (~jobs.pop("is_last") & (rng.random(len(jobs)) < 0.6)))
    then = TODAY - days(400)
    shown = jobs[jobs["start"] <= then].assign(
        end=lambda rows: rows["end"].mask(rows["end"] > then)
    )
    found = histories(shown, id="who", start="start", end="end")
    true = (MANY["end"] <= then).sum()
    assert counts(found)[1] == pytest.approx(true, rel=0.05)
    assert shown.drop_duplicates("who", keep="last")["end"].count() > 1.2 * true


def test_undated_exits_do_not_hide_that_early_leavers_are_missing():
    frame = careers(6000)[["hired", "gone"]]
    frame = frame[~(frame["gone"] < "2020-01-01")]
    frame = frame.assign(status=np.where(frame["gone"].isna(), "Active", "Left"))
    whole = histories(frame, **DATES)
    undated = frame.assign(gone=frame["gone"].mask(frame.index % 10 == 0))
    found = histories(undated, **DATES, undated_exits="left")
    assert found.facts["observed_from"] == whole.facts["observed_from"] == "2020-01-01"
    assert found.spells.exited.sum() == frame["gone"].count()
    assert rate(found) == pytest.approx(rate(whole), rel=0.02)


def test_a_window_gives_the_true_rate_from_one_years_leavers():
    frame = careers(20_000).assign(x=0)
    whole = frame[frame["gone"].isna() | (frame["gone"] > TODAY - days(365))]
    by_dates = histories(whole[["hired", "gone"]], **DATES, observed_from="2024-01-01")
    found = histories(whole[["months", "exit"]], **DURATIONS, window="1 year")
    assert rate(found) == pytest.approx(rate(by_dates), rel=0.02)
    assert "last 12 months" in found.assumed[0]


def test_a_cliff_is_not_taken_for_missing_leavers():
    rng = np.random.default_rng(0)
    hired = pd.Series(TODAY - days(rng.integers(0, 1800, 1500)))
    gone = hired + days(340 + rng.exponential(400, len(hired)).round())
    found = histories(pd.DataFrame({"hired": hired, "gone": gone.where(gone < TODAY)}), **DATES)
    assert found.notes == []
    assert not found.spells.entry.any()


@pytest.mark.parametrize(("label", "truths"), [("Fired", {}), ("Potkut", {"present": "s=Active"})])
def test_other_leavers_are_not_staff(label, truths):
    frame = careers()
    frame["s"] = np.where(frame["exit"], np.where(frame.index % 3, "Resigned", label), "Active")
    options = {"duration": "months", "event": "s=Resigned"}
    spells = settled(frame[["months", "s"]], options, truths).spells
    assert spells.current.sum() == (~frame["exit"]).sum()
    assert spells.exited.sum() == frame["exit"].sum()


@pytest.mark.parametrize(("answer", "more"), [("rehired", 3), ("drop", 0)])
def test_an_end_before_the_start(answer, more):
    frame = careers()[["hired", "gone"]]
    rows = frame.index[frame["gone"].isna()]
    frame.loc[rows[:3], "gone"] = frame["hired"] - days(200)
    assert (
        settled(frame, DATES, {"early_ends": answer}).spells.current.sum() == len(rows) - 3 + more
    )


def test_a_status_with_undated_exits_is_no_feature():
    frame, *_ = exports.with_status(SPELLS.drop_duplicates("who"), np.random.default_rng(0))
    frame.loc[frame.dropna().index[:8], "end"] = pd.NaT
    study = prepared(frame, id="who", start="start", end="end", undated_exits="stayed").data
    assert study.encoder.columns == ["team"]


def test_a_leak_is_found_where_1970_means_no_end():
    frame = careers()
    frame = frame.assign(badge=np.where(frame["exit"], "back", "out"))[["hired", "gone", "badge"]]
    assert "badge" in prepared(frame.fillna(pd.Timestamp("1970-01-01")), **DATES).left_out


def test_one_rounded_id_merges_nobody():
    frame = careers()[["hired", "gone"]].assign(who=[str(599_700 + n) for n in range(600)])
    assert len(histories(frame.replace("600000", "6.00E+05"), **DATES, id="who").ids) == 600
