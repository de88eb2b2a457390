"""The plan's answer warns wherever survival's would."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from muster.workers.kinds.plan.headline import _warnings


def overtime_spreads():
    """Overtime raises exits from 5% to 40%. A tenth work it, until the last year, when most do."""
    rng, people, hired, years = np.random.default_rng(0), np.arange(600), 600, []
    for year in range(2020, 2025):
        overtime = rng.random(len(people)) < (0.7 if year == 2024 else 0.1)
        years.append(pd.DataFrame({"person": people, "year": year, "overtime": overtime}))
        stays = rng.random(len(people)) > np.where(overtime, 0.4, 0.05)
        new = hired + np.arange((~stays).sum())
        people, hired = np.append(people[stays], new), hired + len(new)
    frame = pd.concat(years, ignore_index=True)
    return frame.assign(person=[f"P{each}" for each in rng.permutation(hired)[frame["person"]]])


def test_exits_far_above_last_years_are_set_beside_them_and_remarked(run_job):
    frame = overtime_spreads()
    options = {"id": "person", "period": "year", "horizons": 1, "model": "logistic", "futures": 200}
    results = run_job("plan", frame, **options)
    answer = " ".join(results.summary["answer"])
    before, now = (set(frame.loc[frame["year"] == year, "person"]) for year in (2023, 2024))
    assert f"The plan has {results['plan']['exits'].iloc[0]:.0f} exits within 1 year" in answer
    assert f"Last year, {len(before - now)} of the 600 people there as of 2023 left" in answer
    assert "The forecast is well above each of those shares" in answer


def tried(*actual):
    rows = pd.DataFrame({"expected": 100.0, "low": 90, "high": 110, "actual": actual})
    return rows.assign(held=rows["actual"].between(90, 110))


SOUND, MISSED, GROSS = tried(100, 115, 95), tried(115, 85, 100), tried(100, 100, 125)


@pytest.mark.parametrize(
    ("total", "exits", "sales", "warned"),
    [
        (SOUND, SOUND, SOUND, None),
        (MISSED, SOUND, SOUND, "do not rely on the headcount,"),
        (GROSS, SOUND, SOUND, "do not rely on the headcount,"),
        (SOUND, MISSED, SOUND, "do not rely on the number of exits"),
        (SOUND, GROSS, SOUND, "do not rely on the number of exits"),
        (SOUND, SOUND, MISSED, "Do not rely on the headcount or hires for Sales (off by 10 people"),
    ],
)
def test_a_bad_record_of_the_total_the_exits_or_a_group_is_warned_of(total, exits, sales, warned):
    groups = {"all": total, "Sales": sales, "Shop": tried(100, 100, 100)}
    rows = pd.concat(each.assign(group=name) for name, each in groups.items())
    found = SimpleNamespace(
        tables={"backtest": rows},
        checks=lambda _: rows,
        leavers_tried=exits,
        year=1,
        span=str,
        study=SimpleNamespace(plan=SimpleNamespace(record_horizon=1)),
    )
    assert [warned in each for each in _warnings(found)] == ([True] if warned else [])
