"""Pay that grows with service, in workforces that are in a steady state."""

import numpy as np
import pandas as pd
import pytest

from muster.workers.models.moves.progression import from_cross_section

QUICK = {"model": "logistic", "futures": 100, "pay": "pay", "hiring": "backfill", "group": "team"}


def scale(years, team):
    return np.where(team == "a", 30_000, 50_000) * 1.15 ** np.minimum(years, 8)


def steady_panel():
    """A fifth are replaced each year, and all pay rises by 4% a year besides."""
    rng, count, rows = np.random.default_rng(0), 800, []
    person, service = rng.permutation(count), rng.geometric(0.2, count) - 1
    team = rng.choice(["a", "b"], count)
    for year in range(7):
        pay = scale(service, team) * 1.04**year
        rows.append(pd.DataFrame({"id": person, "year": 2010 + year, "team": team, "pay": pay}))
        leaves = rng.random(count) < 0.2
        person = np.where(leaves, (year + 1) * count + np.arange(count), person)
        service = np.where(leaves, 0, service + 1)
    return pd.concat(rows, ignore_index=True)


def payroll(results):
    return results["plan"].query("group == 'all' and scenario == 'base'")["payroll"].to_numpy()


def test_a_steady_panel_keeps_a_level_payroll_and_a_new_group_is_budgeted(run_job, tmp_path):
    panel, hires = steady_panel(), tmp_path / "hires.csv"
    hires.write_text("team,period,hires\nc,2017,40\n")
    today = panel.query("year == 2016")["pay"].sum()
    options = {"id": "id", "period": "year", "horizons": 4, **QUICK}
    opening = {"new_group": ["c=b"], "scenarios": {"open": {"hires": hires}}}
    results = run_job("plan", panel, pay_rise="10%", **options, **opening)
    assert payroll(results) / 1.1 ** np.arange(0.5, 4) == pytest.approx(today, rel=0.03)
    new = results["plan"].query("scenario == 'open' and group == 'c'").iloc[0]
    assert new["closing"] == 40
    assert new["payroll"] == pytest.approx(20 * 50_000 * 1.04**6 * 1.1**0.5, rel=0.01)
    text = results.read("report.html").decode()
    assert "Pay progresses with service" in text
    assert "pay per head" not in text

    frozen = run_job("plan", panel, pay_progression="none", **options)
    assert payroll(frozen)[-1] < 0.85 * today
    assert "pay per head is" in frozen.read("report.html").decode()


def test_one_row_a_person_keeps_a_level_payroll_too(run_job):
    rng, today = np.random.default_rng(0), pd.Timestamp("2024-12-31")
    ago, stay = rng.uniform(0, 25, 4000), rng.exponential(5, 4000)
    team = rng.choice(["a", "b"], 4000)
    start, end = (today - pd.to_timedelta((365 * t).round(), "D") for t in (ago, ago - stay))
    pay = scale(np.minimum(ago, stay), team).round()
    frame = pd.DataFrame({"start": start, "end": end.where(stay < ago), "team": team, "pay": pay})
    options = {"start": "start", "end": "end", "as_of": "2024-12-31", "step": "year"}
    results = run_job("plan", frame, horizons=4, **options, **QUICK)
    assert payroll(results) == pytest.approx(pay[stay >= ago].sum(), rel=0.04)


def test_a_cross_section_gives_a_starters_pay_and_no_slope_from_groups_or_noise():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=600)
    served = rng.uniform(0, 6, 600) + 4 * group
    pay = (1 + group) * rng.lognormal(10, 0.1, 600)
    assert not from_cross_section(group, served, pay, 2, 1).slopes.any()
    rising = from_cross_section(group, served, pay * 1.05**served, 2, 1)
    assert rising.since_hire(np.array([0]), np.array([5.0])) == pytest.approx(1.05**5, rel=0.05)
