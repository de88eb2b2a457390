"""The exits that the plan rests on, counted as survival counts them: among those already there.

A headcount can hide a miss in these, since new hires' exits may be off the other way.
"""

from dataclasses import dataclass

import numpy as np

from ....shared.specs.plan import BASE
from ...models.retention.departure import ExpectedLeavers
from ...models.retention.fitting.backtests import PastModel
from ...models.retention.fitting.origins import Origin
from ...models.retention.fitting.stages import fitted_model
from ...models.retention.followed import followed_since, share_gone
from ...models.retention.hazard_model import retirement_words
from ...models.retention.headcount import headcount_table
from ...models.retention.outlook import headline_horizon
from ...models.retention.recent_past import PastLeavers, recent_leavers
from ...models.retention.stints import stints_of
from .preparation import PlanJob, PlanStudy
from .units import exit_factors, staff_ratings


@dataclass(frozen=True)
class LeaversCompared:
    ahead: ExpectedLeavers
    recent: list[PastLeavers]
    retirement: list[str]  # `retirement_words`


@dataclass(frozen=True)
class LeaversTried:
    """From one earlier origin, up to the record's horizon."""

    expected: float
    low: int
    high: int
    actual: int
    held: bool


def compare_leavers(job: PlanJob) -> LeaversCompared:
    study = job.prepared_as(PlanStudy)
    histories, recent = study.histories, []
    steps = headline_horizon(histories.step, study.horizons)
    (staff, last_step), factors = staff_ratings(job, BASE), exit_factors(job)[:steps]
    is_known = last_step < steps
    stay = np.where(is_known, 0, np.exp(-staff.rates[:, :steps] @ factors))
    leavers, known = float((1 - stay).sum()), int(is_known.sum())
    if histories.layout.shape != "durations":
        recent = recent_leavers(stints_of(histories), histories.step)
    ahead = ExpectedLeavers(steps, len(stay), leavers, known, float(factors.mean()))
    model = job.result_of(fitted_model)
    return LeaversCompared(ahead, recent, retirement_words(model.hazards, model.as_of))


def try_leavers(job: PlanJob, back: int, past: PastModel, rates: np.ndarray) -> LeaversTried | None:
    """`rates` are of the origin's rows. None if nobody could be followed for long enough."""
    study = job.prepared_as(PlanStudy)
    origin, horizon = Origin.of(study.histories, back), study.plan.record_horizon
    stay = np.exp(-np.cumsum(rates * past.error.factors(rates.shape[1]), axis=1))
    if (share := share_gone(followed_since(study.histories, origin, stay), horizon)) is None:
        return None
    # Survival's own stream, so that the two kinds judge a near miss alike.
    row = headcount_table(stay, {}, past.error, job.rng("intervals", back)).iloc[horizon - 1]
    low, high = int(row.current - row.high), int(row.current - row.low)
    actual = round(share * len(stay))
    return LeaversTried(float(row.leavers), low, high, actual, low <= actual <= high)
