"""Workforces whose exit rate follows a known calendar, and a quick forecast of their next year."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from muster.workers.models.hazards import Ensemble, fit
from muster.workers.models.retention.calendar_counts import PastPeriods
from muster.workers.models.retention.calendar_model import CalendarAxis
from muster.workers.models.retention.hazard_model import HazardModel, Staff
from muster.workers.models.retention.headcount import headcount_table, rate_error
from tests.survival.cases import prepared

YEARS = 8
MONTHS = 12 * (YEARS + 1)  # The last year is the one to forecast.
ENDS = pd.date_range("2016-12-31", periods=MONTHS + 1, freq="ME")
TODAY = ENDS[12 * YEARS]


def log_factors(kind, rng):
    years = np.arange(MONTHS) / 12
    if kind == "drifting":
        walk = np.cumsum(rng.normal(0, 0.1 / 12**0.5, MONTHS))
        return walk + rng.choice([-0.05, 0.05]) * (years - YEARS / 2)
    if kind == "shifting":
        return rng.choice([-0.6, 0.6]) * (years >= rng.uniform(2, YEARS + 1))
    if kind == "seasonal":
        season = np.where(np.arange(12) == 5, 12.0, 1.0)
        return np.log(np.resize(season / season.mean(), MONTHS))
    return np.zeros(MONTHS)


@dataclass(frozen=True)
class Staffing:
    people: pd.DataFrame  # `id`, `x`, `hired`, and `gone` even if that is after today

    def dates(self, day=TODAY):
        known = self.people[self.people["hired"] <= day]
        options = {"start": "hired", "end": "gone", "id": "id", "as_of": str(day.date())}
        return known.assign(gone=known["gone"].where(known["gone"] <= day)), options

    def panel(self, months, day=TODAY):
        rows = [self.there(end).assign(period=end) for end in ENDS[day >= ENDS][::months]]
        return pd.concat(rows)[["id", "period", "x"]], {"id": "id", "period": "period"}

    def there(self, day):
        return self.people[(self.people["hired"] <= day) & ~(self.people["gone"] <= day)]

    def stayers(self):
        return int(self.there(TODAY)["gone"].isna().sum())


def staffing(logs, rng, size=600):
    """Leavers are replaced. The yearly rate is 0.12 times exp(x / 2), and times the calendar's."""
    x, hired, gone = rng.normal(size=size), np.full(size, ENDS[0].to_datetime64()), {}
    there = np.arange(size)
    for log, first, last in zip(logs, ENDS, ENDS[1:], strict=False):
        leaves = rng.random(size) < -np.expm1(-0.01 * np.exp(x[there] / 2 + log))
        days = first + pd.to_timedelta(rng.integers(1, last.day + 1, leaves.sum()), "D")
        gone |= dict(zip(there[leaves].tolist(), days, strict=True))
        there[leaves] = len(x) + np.arange(leaves.sum())
        x = np.append(x, rng.normal(size=leaves.sum()))
        hired = np.append(hired, np.full(leaves.sum(), last.to_datetime64()))
    people = pd.DataFrame({"x": x.round(3), "hired": hired, "gone": pd.Series(gone)}, range(len(x)))
    return Staffing(people.assign(id=[f"E{number}" for number in people.index]))


def quick_forecast(frame, options, rng, penalty=3.0):
    """The job's own steps with one Cox model: the hazards, and the total headcount by horizon."""
    study = prepared(frame, **options).data
    rows, histories = study.informative(np.ones(len(study.spells), bool)), study.histories
    ensemble = Ensemble([fit("cox", study.sample, rows, rows[:0], seed=0, tuned=penalty)], [1.0])
    periods = PastPeriods(study.spells, CalendarAxis.of(histories), histories.now)
    ensemble, calendar = periods.matched(
        study.grid, study.encoder, ensemble, study.features.take, rng
    )
    panel, current = study.is_panel, study.current_rows
    model = HazardModel(
        study.encoder, study.grid, study.horizons, ensemble, [], [], panel, calendar=calendar
    )
    served = study.spells.take(current).served(panel=panel)
    stay = model.stay(Staff(study.features.take(current), served))
    error = rate_error(study.spells, model, {})
    return model, headcount_table(stay, {}, error, rng)
