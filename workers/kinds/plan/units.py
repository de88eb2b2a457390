"""The units that lead from the fitted hazards to the simulated futures."""

from dataclasses import dataclass, replace

import numpy as np

from ....shared.specs.plan import BASE
from ...models.retention.calendar_model import CalendarAxis
from ...models.retention.fitting.stages import fitted_model
from ...models.retention.scheduled import known_horizons, unannounced_shares
from .changes import with_changes
from .credibility import at_levels, group_levels, shared_out
from .draws import Draws, draw_futures
from .habits import fit_hiring, fit_moving
from .needs import Cohorts, hires_needed, safety_margin, target_paths, with_total
from .outcomes import Futures, Intake, Prices, run_futures
from .preparation import PlanJob, PlanStudy
from .prospects import Habits, Ratings, rate_people
from .simulator import Prospects

PEOPLE_A_UNIT = 20_000
# A target is tried with no hires for it, and then with those that the first trial showed it needs.
FINAL = 2


@dataclass(frozen=True)
class Settled:
    staff: Prospects
    donors: Prospects
    cohorts: Cohorts


@dataclass(frozen=True)
class Needed:
    """Steps x groups."""

    hires: np.ndarray
    to_be_sure: np.ndarray


def learn_habits(job: PlanJob) -> Habits:
    study = job.prepared_as(PlanStudy)
    roster, rng = study.roster, job.rng("habits")
    if roster.shape == "durations":
        return Habits(None, None, roster.groups)
    axis = CalendarAxis.of(study.histories)
    moving = fit_moving(roster, study.features, axis, study.horizons, rng, job.advance)
    return Habits(fit_hiring(roster, axis), moving, roster.groups)


def learn_levels(job: PlanJob) -> np.ndarray:
    study, hazards = job.prepared_as(PlanStudy), job.result_of(fitted_model).hazards
    return group_levels(study, study.roster, study.features, hazards, job.rng("levels"))


def rate_staff(job: PlanJob, scenario: str, start: int) -> Ratings:
    study = job.prepared_as(PlanStudy)
    rows = study.current_rows[start : start + PEOPLE_A_UNIT]
    features = with_changes(
        study.features.take(rows),
        study.encoder,
        study.scenario(scenario).changes,
        slice(start, start + len(rows)),
    )
    served = study.spells.take(rows).served(panel=study.is_panel)
    hazards, habits = job.result_of(fitted_model).hazards, job.result_of(learn_habits)
    return rate_people(hazards, habits, features, study.group[rows], served)


def staff_ratings(job: PlanJob, scenario: str) -> tuple[Ratings, np.ndarray]:
    """With room made for the ends that are known, and the step in which each one falls."""
    study = job.prepared_as(PlanStudy)
    ratings = Ratings.join(list(job.results_of(rate_staff, scenario=scenario)))
    ratings = shared_out(ratings, job.result_of(learn_levels), exit_factors(job))
    known = known_horizons(study.histories, study.spells.take(study.current_rows))
    if (known <= study.horizons).any():
        stay = np.exp(-np.cumsum(ratings.rates * exit_factors(job), axis=1))
        ratings = replace(ratings, rates=ratings.rates * unannounced_shares(stay, known))
    return ratings, known.clip(max=study.horizons + 1).astype(np.int32) - 1


def exit_factors(job: PlanJob) -> np.ndarray:
    return job.result_of(fitted_model).error.factors(job.prepared_as(PlanStudy).horizons)


def settle(job: PlanJob, scenario: str) -> Settled:
    """Their FTE and pay are left for each scenario that has these rates to fill in."""
    study, habits = job.prepared_as(PlanStudy), job.result_of(learn_habits)
    factors, blank = exit_factors(job), np.zeros(0)
    staff, last_step = staff_ratings(job, scenario)
    features = with_changes(
        study.features.take(study.donors.rows),
        study.encoder,
        study.scenario(scenario).changes,
        slice(len(last_step), None),
    )
    hazards = job.result_of(fitted_model).hazards
    donors = rate_people(hazards, habits, features, study.donors.group, None)
    donors = at_levels(donors, job.result_of(learn_levels))
    never = np.full(len(donors.group), study.horizons)
    return Settled(
        staff.prospects(habits, factors, last_step, blank, blank),
        donors.prospects(habits, factors, never, blank, blank),
        Cohorts.of(donors, habits, factors, study.roster.sizes),
    )


def draw(job: PlanJob) -> Draws:
    error, habits = job.result_of(fitted_model).error, job.result_of(learn_habits)
    study, staff = job.prepared_as(PlanStudy), staff_ratings(job, BASE)[0]
    return draw_futures(job.spec.futures, error, habits, study.roster, staff, study.a_year, job.rng)


def simulate(job: PlanJob, scenario: str, trial: int, first: int, stop: int) -> Futures:
    study, spec = job.prepared_as(PlanStudy), job.spec
    own = study.scenario(scenario)
    settled, policy = job.result_of(settle, scenario=own.rated_as), own.policy
    hires = policy.fixed[:, :-1] + policy.fixed[:, -1:] * settled.cohorts.mix
    if policy.has_target and trial:
        hires = hires + job.result_of(solve, scenario=scenario, trial=trial - 1).hires
    count, aftermath = len(settled.staff.group), job.result_of(learn_habits).aftermath
    staff = settled.staff._replace(fte=own.fte[:count], pay=own.pay[:count])
    donors = settled.donors._replace(fte=own.fte[count:], pay=own.pay[count:])
    growth = [np.ones_like(each.rates) for each in (staff, donors)]
    if paths := study.pay_paths:
        growth = paths.growth(staff.group, donors.group, study.horizons)
        donors = donors._replace(pay=donors.pay * paths.starting)
        aftermath = replace(aftermath, pay=paths.progression.moves)
    has_prices = trial == FINAL and (spec.pay or spec.replacement_cost is not None)
    return run_futures(
        staff._replace(growth=growth[0]),
        donors._replace(growth=growth[1]),
        aftermath,
        job.result_of(draw),
        Intake(hires, policy.as_before, policy.delays),
        range(first, stop),
        _prices(job) if has_prices else None,
        job.advance,
    )


def _prices(job: PlanJob) -> Prices:
    study, spec = job.prepared_as(PlanStudy), job.spec
    years = (np.arange(study.horizons) + 0.5) / study.a_year
    levels = np.tile((1 + spec.pay_rise) ** years, (spec.futures, 1))
    if study.pay_paths:
        levels *= study.pay_paths.progression.errors(spec.futures, study.horizons, job.rng("pay"))
    price = spec.replacement_cost or 0.0
    an_exit, multiple = (0.0, price) if spec.costs_a_multiple else (price, 0.0)
    return Prices(study.a_year, an_exit, multiple, levels)


def futures_of(job: PlanJob, scenario: str, trial: int = FINAL) -> Futures:
    return Futures.join(list(job.results_of(simulate, scenario=scenario, trial=trial)))


def solve(job: PlanJob, scenario: str, trial: int) -> Needed:
    """The second trial corrects what the cohorts' equations leave out, and shows the spread."""
    study = job.prepared_as(PlanStudy)
    own = study.scenario(scenario)
    cohorts, target = job.result_of(settle, scenario=own.rated_as).cohorts, own.policy.target
    closing = with_total(futures_of(job, scenario, trial).closing)
    without = closing.mean(axis=0)
    if trial:
        without -= cohorts.added(job.result_of(solve, scenario=scenario, trial=trial - 1).hires)
    paths = target_paths(target, study.roster.sizes)
    return Needed(
        hires_needed(target, paths, without, cohorts),
        hires_needed(target, paths + safety_margin(closing), without, cohorts),
    )
