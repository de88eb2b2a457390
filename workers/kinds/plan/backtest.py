"""The plan as it would have been made at an earlier origin, given the hires that really came."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...models.retention.fitting.backtests import features_at, model_at
from ...models.retention.fitting.origins import Origin
from ...people.groups import SMALLEST_GROUP
from .credibility import at_levels, group_levels, shared_out
from .draws import draw_futures
from .grouping import TOTAL
from .habits import fit_moving
from .leavers import LeaversTried, try_leavers
from .needs import with_total
from .outcomes import Intake, run_futures
from .preparation import PlanJob, PlanStudy
from .prospects import Habits, rate_people
from .simulator import NO_BACKFILL
from .tables import by_group_and_step, count_interval

_MOST_FUTURES = 500


@dataclass(frozen=True)
class PlanTried:
    table: pd.DataFrame
    leavers: LeaversTried | None


def backtest(job: PlanJob, back: int) -> PlanTried:
    """Groups that have closed since, or had under five people then, are in the total alone."""
    study, past = job.prepared_as(PlanStudy), job.result_of(model_at, back=back)
    origin, today = Origin.of(study.histories, back), study.roster
    then, rows = today.at(origin.moment)
    features, steps = features_at(study, origin, rows), past.hazards.horizons

    def rng(name: str) -> np.random.Generator:
        return job.rng("backtest", back, name)

    moving = fit_moving(then, features, origin.axis, steps, rng("habits"), job.advance)
    habits, like = Habits(None, moving, then.groups), then.donors(study.a_year, rng("donors"))
    served = then.spells.take(then.current).served(panel=study.is_panel)
    staff = rate_people(
        past.hazards, habits, features.take(then.current), then.group[then.current], served
    )
    donors = rate_people(past.hazards, habits, features.take(like.rows), like.group, None)
    is_scored = origin.then.current[rows[then.current]]
    leavers = try_leavers(job, back, past, staff.rates[is_scored])
    levels = group_levels(study, then, features, past.hazards, rng("levels"))
    staff, donors = shared_out(staff, levels, past.error.factors(steps)), at_levels(donors, levels)

    times = origin.moment - today.now + origin.axis.time_after(np.arange(steps + 1))
    hires, actual = today.hires(times)[:, : then.groups], with_total(today.headcount(times))
    count = min(job.spec.futures, _MOST_FUTURES)
    people = []
    for each in (staff, donors):
        never, zeros = np.full(len(each.group), steps), np.zeros(len(each.group))
        people.append(each.prospects(habits, past.error.factors(steps), never, zeros, zeros))
    futures = run_futures(
        people[0],
        people[1],
        habits.aftermath,
        draw_futures(count, past.error, habits, then, staff, study.a_year, rng),
        Intake(hires, np.zeros(then.groups, bool), np.full(then.groups, NO_BACKFILL)),
        range(count),
        advance=job.advance,
    )

    shown = [*range(today.groups), -1]
    closing = with_total(futures.closing)[..., shown]
    low, high = count_interval(closing)
    actual = actual[:, shown]
    columns = {
        "opening": np.tile(actual[0], (steps, 1)),
        "hires": np.cumsum(with_total(hires), axis=0)[:, shown],
        "expected": closing.mean(axis=0),
        "low": low,
        "high": high,
        "actual": actual[1:],
        "held": (low <= actual[1:]) & (actual[1:] <= high),
    }
    frame = by_group_and_step(study.labels, columns)
    frame.insert(0, "origin", study.dates_back[back])
    is_shown = (frame["opening"] >= SMALLEST_GROUP) | (frame["group"] == TOTAL)
    return PlanTried(frame.loc[is_shown], leavers)
