"""Everyone retires at 60, and few leave sooner, so the oldest on record have all gone."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg

from muster.shared.table import table_from_frame
from muster.workers.histories.leak_suspects import Suspect
from muster.workers.histories.leaks import LeakSample, stops_at_retirement
from muster.workers.kinds.survival.hazard_ratios import adjusted_ratios
from muster.workers.stats.cox import fit_cox
from tests.survival.cases import histories, prepared

YEAR = pd.Timedelta(days=365.25)
TODAY = pd.Timestamp("2024-12-31")


def staff(quit_rate, size=1500):
    rng = np.random.default_rng(0)
    hired = TODAY - rng.uniform(0, 45, size) * YEAR
    age = np.where(rng.random(size) < 0.7, rng.uniform(22, 30, size), rng.uniform(30, 58, size))
    gone = hired + np.minimum(rng.exponential(1 / quit_rate, size), 60 - age) * YEAR
    people = pd.DataFrame({"born": hired - age * YEAR, "hired": hired, "gone": gone})
    people = people.apply(lambda dates: dates.dt.normalize())
    return people.assign(id=people.index, gone=people["gone"].where(people["gone"] <= TODAY))


def columns(people):
    born, gone = people["born"], people["gone"]
    end, age, has_left = gone.fillna(TODAY), (TODAY - born) // YEAR, gone.notna()
    honest = {"birth date": born, "birth year": born.dt.year, "age today": age}
    honest["age at the hire"] = (people["hired"] - born) // YEAR
    if "period" in people:
        honest["age then"] = (people["period"] - born) // YEAR
    leaks = {
        "age at the exit": (end - born) // YEAR,
        "exact age at the exit": (end - born) / YEAR,
        "years short of a full pension": 60 - (end - people["hired"]) / YEAR,
        "last day": end,
        "last day, or that of retirement": gone.fillna(born + 60 * YEAR).dt.normalize(),
        "last year, or that of retirement": gone.fillna(born + 60 * YEAR).dt.year,
        "birth date, wiped": born.mask(has_left),
        "birth date, overwritten": born.mask(has_left, pd.Timestamp("1900-01-01")),
        "score": (50 + people["id"] % 20).mask(has_left, 68 + people["id"] % 12),
    }
    return honest, leaks


def snapshots(people):
    rows = [
        people[(people["hired"] <= day) & ~(people["gone"] <= day)].assign(period=day)
        for day in pd.date_range(end=TODAY, periods=15, freq="YE")
    ]
    return pd.concat(rows, ignore_index=True)


@pytest.mark.parametrize("quit_rate", [0.0005, 0.005])
@pytest.mark.parametrize("shape", ["dates", "panel", "years"])
def test_a_birth_is_no_leak_though_the_oldest_have_all_left(shape, quit_rate):
    people = staff(quit_rate)
    if shape == "dates":
        frame = people[["id", "hired", "gone"]]
        options = {"start": "hired", "end": "gone", "as_of": "2024-12-31"}
    else:
        people = snapshots(people)
        frame, options = people[["id", "period"]], {"period": "period"}
    if shape == "years":
        frame = frame.assign(period=frame["period"].dt.year)
    honest, leaks = columns(people)
    read, dropped = histories(frame, id="id", **options), set()
    for name, values in (honest | leaks).items():
        table = table_from_frame(frame.assign(c=values), ids=["id"])
        if LeakSample(table, read, np.arange(len(read.spells))).leak(table["c"]):
            dropped.add(name)
    assert dropped == set(leaks)


def test_age_at_the_exit_goes_where_it_falls_short_of_separating_leavers():
    people = staff(0.005)
    frame = people[["id", "hired", "gone"]].assign(c=columns(people)[1]["age at the exit"])
    read = histories(frame, id="id", start="hired", end="gone", as_of="2024-12-31")
    table = table_from_frame(frame.assign(d=frame["c"].sample(frac=1, random_state=0).values))
    sample = LeakSample(table, read, np.arange(len(read.spells))).sample
    assert stops_at_retirement(Suspect(table["c"], sample))
    assert not stops_at_retirement(Suspect(table["d"], sample))


def test_a_ratio_says_what_a_year_of_a_date_means():
    people = staff(0.005, size=500)
    people["applied"] = people["hired"] - pd.to_timedelta(people["id"] % 300, "D")
    study = prepared(people, id="id", start="hired", end="gone", as_of="2024-12-31").data
    table = adjusted_ratios(study.histories, study.encoder, study.features, []).table
    assert dict(zip(table["feature"], table["level"], strict=True)) == {
        "born": "a year older at the hire",
        "applied": "a year longer before the hire",
    }


def test_cox_agrees_with_statsmodels_where_risks_span_many_powers_of_ten():
    people = staff(0.002, size=800)
    time = (people["gone"].fillna(TODAY) - people["hired"]).dt.days.to_numpy() + 0.5
    entry = (TODAY - 15 * YEAR - people["hired"]).dt.days.clip(lower=0).to_numpy() + 0.25
    age = (people["hired"] - people["born"]) / YEAR
    x, seen = np.column_stack([(age - 30) / 10, people["id"] % 2]), time > entry
    x, entry, time, left = (each[seen] for each in (x, entry, time, people["gone"].notna().values))
    expected = PHReg(time, x, status=left, entry=entry, ties="efron").fit()
    found = fit_cox(x, entry, time, left)
    assert np.ptp(x @ found.coefficients) > 20
    assert found.coefficients == pytest.approx(expected.params, rel=1e-4)
    assert found.standard_errors == pytest.approx(expected.bse, rel=1e-4)
