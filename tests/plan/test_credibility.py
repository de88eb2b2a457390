"""Each group leaves at its own recorded rate, where the records can tell it from the others'."""

import numpy as np
import pandas as pd
import pytest

from muster.workers.kinds.plan.credibility import credible_factors
from tests.plan.workforces import GRADES, PANEL, Firm, by_grade, sizes_in

RECORDS = Firm().panel(8, seed=3)
# Columns that say nothing call for a strong penalty, which falls on the grades too.
RECORDS[[f"q{each}" for each in range(30)]] = np.random.default_rng(0).random((len(RECORDS), 30))
FROZEN = {"hiring": "none", "horizons": 1, "futures": 2000}


def test_the_factors_are_buhlmann_and_straubs():
    average, seen = np.array([400.0, 400, 200]), np.array([440.0, 380, 180])
    modelled = np.array([420.0, 390, 190])
    between = (4 + 1 + 2 - 2) / (1000 - 360)
    weight = modelled / (modelled + 1 / between)
    expected = weight * seen / modelled + 1 - weight
    assert credible_factors(seen, modelled, average) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("seen", "average"), [([105, 95], [100, 100]), ([0, 0], [1, 1]), ([9, 0], [9, 0])]
)
def test_groups_that_cannot_be_told_apart_keep_the_models_rates(seen, average):
    seen, average = np.array(seen, float), np.array(average, float)
    assert credible_factors(seen, average, average).tolist() == [1, 1]


def leavers_by_grade(run_job, **options):
    """Survival's, and the plan's."""
    people = {"id": "person", "period": "year", "horizons": 1}
    forecast = run_job("survival", RECORDS, **people, **options)["forecast"].set_index("id")
    grade = RECORDS.query("year == 2017").set_index("person")["grade"]
    states = run_job("plan", RECORDS, **PANEL, **FROZEN, **options)["states"]
    stays = forecast["stay_1"], states.groupby("id")["chance"].sum()
    return [(1 - stay).groupby(grade).sum()[GRADES].to_numpy() for stay in stays]


def test_a_model_that_pulls_grades_together_is_undone_and_the_total_is_kept(run_job):
    wide = RECORDS.pivot(index="person", columns="year", values="grade").to_numpy()
    rates = pd.Series(pd.isna(wide[:, 1:].ravel())).groupby(wide[:, :-1].ravel()).mean()
    recorded = rates[GRADES].to_numpy() * sizes_in(RECORDS, 2017)
    modelled, planned = leavers_by_grade(run_job, model="logistic")
    assert planned.sum() == pytest.approx(modelled.sum(), abs=0.01)
    recorded *= planned.sum() / recorded.sum()
    assert np.abs(planned - recorded).sum() < 0.75 * np.abs(modelled - recorded).sum()


def test_a_protected_group_moves_nobodys_chance(run_job):
    modelled, planned = leavers_by_grade(run_job, model="logistic", protected=["grade"])
    assert planned == pytest.approx(modelled, abs=0.01)


def test_with_dates_each_department_leaves_at_its_own_rate(run_job):
    rng, people = np.random.default_rng(0), 6000
    grade, start = rng.integers(3, size=people), rng.uniform(0, 8, people)
    rates = np.array([0.4, 0.15, 0.05])
    end = start + rng.exponential(1 / rates[grade])
    hired, left = (
        (pd.Timestamp("2016-01-01") + pd.to_timedelta(each.clip(max=9) * 365.25, "D")).date
        for each in (start, end)
    )
    records = pd.DataFrame(
        {"hired": hired, "left": np.where(end < 8, left, None), "grade": np.array(GRADES)[grade]}
    )
    options = {"start": "hired", "end": "left", "group": "grade", "step": "year"}
    plan = run_job("plan", records, **options, **FROZEN, model="forest")["plan"]
    share = by_grade(plan, "exits") / by_grade(plan, "opening")
    assert share[0] == pytest.approx(-np.expm1(-rates), rel=0.1)
