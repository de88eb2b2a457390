"""The units that fit models at each earlier origin, from only what was known by then."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ....people.groups import SMALLEST_GROUP
from ....stats.arrays import subsample
from ...hazards import Features, HazardSample, Member, TimeGrid
from ...hazards.ensemble import logits
from ...hazards.sample import Cells, logit
from ..calendar_counts import PastPeriods, offsets_of
from ..encoding import settled_period
from ..hazard_model import HazardModel, Staff
from ..headcount import RateError, rate_error
from .ageing import with_retirement
from .exit_kinds import CAUSE_ROWS, fit_kinds
from .mixing import ScoredCells, choose_mix
from .origins import Origin
from .study import FOLDS, SurvivalJob, SurvivalStudy, fit_family

_ROWS, _QUICK_ROWS = 30_000, 20_000
_LIFE_TABLE_ROWS = 200_000
_ROWS_FOR_ONE_NETWORK = 4000  # with fewer, only an ensemble of them is steady


@dataclass(frozen=True)
class OriginFit:
    members: dict[str, Member]
    validation: ScoredCells  # other people, before the origin
    forward: ScoredCells  # those who were there at the origin, in the year after it


@dataclass(frozen=True)
class PastModel:
    hazards: HazardModel
    error: RateError
    moment: float  # on the calendar of `Spells`


def backtest_rows(study: SurvivalStudy, back: int) -> int:
    """About how many an origin's models train on."""
    watched = _watched(Origin.of(study.histories, back))
    return min(len(watched), _most_rows(study)) * (FOLDS - 1) // FOLDS


def fit_at(job: SurvivalJob, back: int, families: list[str]) -> OriginFit:
    study = job.prepared_as(SurvivalStudy)
    origin, grid = Origin.of(study.histories, back), _grid(study, back)
    then, rng = origin.then, job.rng("origin", back)
    factor = None
    if study.plan.has_offsets:
        factor = PastPeriods(then, origin.axis, origin.moment).offsets(grid, rng)
    watched = _watched(origin)

    def sample_of(rows: np.ndarray, features: Features) -> HazardSample:
        spells = then.take(rows)
        exposure = grid.exposure(spells.time, spells.exited, spells.entry)
        offsets = offsets_of(factor, spells, grid, origin.axis, origin.moment)
        return HazardSample(
            features, exposure, spells.person, grid.intervals, offsets, study.ageing
        )

    known = subsample(watched, _most_rows(study), rng)
    sample, spells = sample_of(known, features_at(study, origin, known)), then.take(known)
    stops = _validation_rows(spells.person, spells.exited, rng)
    training, validation = np.flatnonzero(~stops), np.flatnonzero(stops)
    members = {
        family: fit_family(
            job,
            family,
            sample,
            training,
            validation,
            job.rng("origin", back, family),
            alone=family == "network" and len(training) >= _ROWS_FOR_ONE_NETWORK,
        )
        for family in families
    }

    if len(known) < len(watched):
        # The calendar is matched on the first interval, and would pass its luck on to the others.
        more = study.sample.of_some_people(watched, _LIFE_TABLE_ROWS)
        whole = sample_of(more, sample.features).cells(np.arange(len(more)))
        true, drawn = (each.baseline(grid.intervals) for each in (whole, sample.cells(training)))
        for member in members.values():
            member["shift"] += (logit(true) - logit(drawn))[: len(member["shift"])]

    def trial(cells: Cells, features: Features) -> ScoredCells:
        return ScoredCells.of(
            cells, {name: logits(each, features) for name, each in members.items()}
        )

    since, served = study.spells.take(origin.rows), origin.served
    year = served + origin.axis.time_after(np.array([study.plan.record_horizon]))
    ahead = grid.exposure(np.minimum(since.time, year), since.exited & (since.time <= year), served)
    return OriginFit(
        members,
        trial(sample.cells(validation), sample.features.take(validation)),
        trial(ahead.cells(grid.intervals), features_at(study, origin, origin.rows)),
    )


def model_at(job: SurvivalJob, back: int) -> PastModel:
    """Blended as today's is, by the origins that came before it."""
    study = job.prepared_as(SurvivalStudy)
    origin, grid, fitted = Origin.of(study.histories, back), _grid(study, back), _joined(job, back)
    earlier = [_joined(job, each).forward for each in study.plan.origins if each > back]
    near = min(study.near_intervals, grid.intervals)
    ensemble = choose_mix(fitted.validation, earlier, grid.intervals, near).ensemble(
        {name: [member] for name, member in fitted.members.items()}, 0.0
    )
    ensemble, calendar = PastPeriods(origin.then, origin.axis, origin.moment).matched(
        grid,
        study.encoder,
        ensemble,
        partial(features_at, study, origin),
        job.rng("calendar", back),
    )
    horizons, panel = min(study.horizons, back), study.is_panel
    hazards = HazardModel(study.encoder, grid, horizons, ensemble, [], [], panel, calendar=calendar)
    rng = job.rng("retirement", back)
    hazards = with_retirement(hazards, study, origin.then, origin.moment, rng)
    error = rate_error(origin.then, hazards, study.by)
    learnt_from = min(_most_rows(study) / len(_watched(origin)), 1)
    error = replace(error, leavers=max(round(learnt_from * error.leavers), 1))
    return PastModel(hazards, error, origin.moment)


def with_marked_share(job: SurvivalJob, back: int, hazards: HazardModel) -> HazardModel:
    """An origin's model, with the chance that an exit is one that `event` marks.

    As a job would have then, it goes without if too few had left either way.
    """
    study = job.prepared_as(SurvivalStudy)
    origin, rng = Origin.of(study.histories, back), job.rng("marked", back)
    exposure, intervals = study.sample.exposure, hazards.grid.intervals
    rows = np.flatnonzero(origin.then.exited & exposure.exited & (exposure.time <= intervals))
    rows = subsample(rows, CAUSE_ROWS, rng)
    exits = study.spells.take(rows)
    is_marked = study.for_report.marked_exits(exits)
    kinds = [is_marked, ~is_marked]
    if min(len(np.unique(exits.person[each])) for each in kinds) < SMALLEST_GROUP:
        return hazards
    stops, features = (
        _validation_rows(exits.person, is_marked, rng),
        features_at(study, origin, rows),
    )
    causes = fit_kinds(job, rows, features, kinds, stops, intervals, rng)
    rules = [
        replace(rule, kinds=np.array([rule.kinds[:-1].sum(), rule.kinds[-1]]))
        for rule in hazards.retirement
    ]
    return replace(hazards, causes=causes, is_last_unmarked=True, retirement=rules)


def _validation_rows(person: np.ndarray, event: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Dealt afresh, since the study's folds know who has left since."""
    people, person = np.unique(person, return_inverse=True)
    has_event = np.bincount(person, event) > 0
    return np.argsort(np.lexsort((rng.random(len(people)), has_event)))[person] % FOLDS == 0


def forward_trials(job: SurvivalJob) -> list[ScoredCells]:
    """None unless every family was tried, since they could not be compared."""
    plan = job.prepared_as(SurvivalStudy).plan
    if plan.backtests_trees_alone:
        return []
    return [_joined(job, back).forward for back in plan.origins]


def staff_at(study: SurvivalStudy, origin: Origin) -> Staff:
    return Staff(features_at(study, origin, origin.rows), origin.served)


def features_at(study: SurvivalStudy, origin: Origin, rows: np.ndarray) -> Features:
    features = study.features.take(rows)
    if study.encoder.settled_period is not None:
        settled = settled_period(origin.then, origin.moment)
        features.numbers[:, -1] = np.minimum(origin.then.anchor[rows], settled)
    return features


def _watched(origin: Origin) -> np.ndarray:
    return np.flatnonzero(origin.then.time > origin.then.entry)


def _most_rows(study: SurvivalStudy) -> int:
    return _QUICK_ROWS if study.plan.backtests_trees_alone else _ROWS


def _grid(study: SurvivalStudy, back: int) -> TimeGrid:
    """A panel's models learn only the horizons that can be checked."""
    return TimeGrid.regular(min(study.horizons, back)) if study.is_panel else study.grid


def _joined(job: SurvivalJob, back: int) -> OriginFit:
    """From the units of all the families."""
    parts = list(job.results_of(fit_at, back=back))

    def merged(trials: list[ScoredCells]) -> ScoredCells:
        return replace(trials[0], scores={k: v for t in trials for k, v in t.scores.items()})

    return OriginFit(
        {name: member for part in parts for name, member in part.members.items()},
        merged([part.validation for part in parts]),
        merged([part.forward for part in parts]),
    )
