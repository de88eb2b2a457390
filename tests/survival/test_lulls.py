"""Exits that stop before the records do."""

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from tests.survival import exports
from tests.survival.cases import DATES, histories, questions_of, saved
from tests.survival.exports import MONTH_ENDS, TODAY, YEARLY_RATE, days, rosters, true_spells

SPELLS = true_spells(3000)
CUT = MONTH_ENDS[-7]
LAGGING = SPELLS.assign(end=SPELLS["end"].where(SPELLS["end"] <= CUT))
LAGGING = LAGGING.sort_values("start").drop_duplicates("who")
OPTIONS = {"id": "who", "start": "start", "end": "end"}


def dates(spells):
    return spells[["who", "start", "end"]], OPTIONS


def snapshots(spells):
    return rosters(spells, MONTH_ENDS)[["who", "date"]], {"id": "who", "period": "date"}


def job_history(spells):
    return exports.true_jobs(spells, np.random.default_rng(0)).drop(columns="is_last"), OPTIONS


@pytest.mark.parametrize("shape", [dates, snapshots, job_history])
def test_the_forecast_is_from_where_the_exits_stop(shape):
    frame, options = shape(LAGGING)
    (question,) = questions_of(histories, frame, **options)
    unrecorded, real = (histories(frame, **options, **each.options) for each in question.answers)
    assert pd.Period(unrecorded.now_label, "M") == pd.Period(CUT, "M")
    assert pd.Period(real.now_label, "M") == pd.Period(TODAY, "M")
    there = (LAGGING["start"] <= CUT) & LAGGING["end"].isna()
    assert unrecorded.spells.current.sum() == pytest.approx(there.sum(), rel=0.01)


@pytest.mark.parametrize(("size", "delay"), [(3000, 200), (20_000, 25)])
def test_a_date_long_after_the_file_was_made_is_asked_about(size, delay):
    frame, options = dates(true_spells(size))
    later = f"{TODAY + days(delay):%Y-%m-%d}"
    (question,) = questions_of(histories, frame, **options, as_of=later)
    assert f"to {later} the file has 0 exits" in question.text


def test_a_yearly_snapshot_that_is_a_copy_of_the_last_is_asked_about():
    frame = rosters(SPELLS, MONTH_ENDS[::-12][::-1])
    frame = frame.assign(year=frame["date"].dt.year)[["who", "year"]]
    assert not questions_of(histories, frame, id="who", period="year")
    copy = frame[frame["year"] == TODAY.year].assign(year=TODAY.year + 1)
    assert len(questions_of(histories, pd.concat([frame, copy]), id="who", period="year")) == 1


def test_a_yearly_round_of_exits_that_is_a_week_late_is_no_lull():
    rng = np.random.default_rng(0)
    hired = pd.Timestamp("2024-07-05") - days(rng.uniform(0, 3000, 3000))
    year = hired.year + rng.geometric(0.2, 3000)
    gone = pd.to_datetime(year * 10000 + 630, format="%Y%m%d").where(year < 2024)
    assert not questions_of(histories, pd.DataFrame({"hired": hired, "gone": gone}), **DATES)


def test_a_firm_that_has_shrunk_has_few_exits():
    rng = np.random.default_rng(0)
    closed = TODAY - days(300)
    goes = (SPELLS["start"] < closed) & (rng.random(len(SPELLS)) < 0.98)
    kept = SPELLS.assign(end=SPELLS["end"].mask(goes & ~(SPELLS["end"] < closed), closed))
    kept = kept[(kept["start"] < closed) | (rng.random(len(kept)) < 0.02)].drop_duplicates("who")
    frame, options = dates(kept)
    assert not questions_of(histories, frame, **options, as_of=f"{TODAY:%Y-%m-%d}")


def test_the_job_and_predict_give_the_true_rate(run_job, tmp_path):
    data = saved(dates(LAGGING)[0].assign(x=np.arange(len(LAGGING)) % 3), tmp_path)
    options = OPTIONS | {"model": "logistic", "horizons": 12}
    with pytest.raises(UserError, match="Did so few leave"):
        run_job("survival", data, **options)
    results = run_job("survival", data, **options, few_exits="unrecorded")
    assert 1 - results["forecast"]["stay_12"].mean() == pytest.approx(
        -np.expm1(-YEARLY_RATE), rel=0.2
    )
    results.save(tmp_path / "out")
    again = run_job("predict", data, model=str(tmp_path / "out"), few_exits="unrecorded")
    assert again.read("forecast.csv") == results.read("forecast.csv")
