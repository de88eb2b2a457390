"""The units that fit models. Held-out people reach only the refit and the backtests."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....histories.calendar import DAYS_A_YEAR, step_days
from ....stats.arrays import subsample
from ...hazards import Ensemble, Member
from ...hazards.ensemble import logits, shifts
from ...hazards.sample import expit
from .backtests import forward_trials
from .exit_kinds import CAUSE_ROWS, fit_kinds
from .mixing import NEXT_YEAR, Mix, ScoredCells, choose_mix
from .study import FOLDS, HELD_OUT, SurvivalJob, SurvivalStudy, fit_family

_VALIDATION_ROWS = 20_000
# These keep a few validation exits from undoing the level that training has found.
_SHIFT_PRIOR, _SHIFT_PRIOR_IN_FEW_FOLDS = 0.1, 0.015
_REFIT_TREES = 1.2  # times as many: more rows bear more trees
_RECENT_YEARS, _ENOUGH_EXITS = 5, 150


@dataclass(frozen=True)
class Blend:
    tested: Mix  # by validation people alone, since it forecasts the held-out ones
    ahead: Mix  # by the backtests too, for the forecast
    tuned: dict[str, float | None]  # by family: the median over the folds
    shift: float
    losses: dict[str, float]  # a validation row, by family and for `blend` and `no features`


@dataclass(frozen=True)
class FoldFit:
    fold: int
    member: Member
    logits: np.ndarray  # rows × intervals, for the fold's own people, who only tuned it


def train(job: SurvivalJob, family: str, folds: list[int], part: int | None) -> list[FoldFit]:
    study = job.prepared_as(SurvivalStudy)
    fitted = []
    for fold in folds:
        training, validation = training_rows(study, fold), _validation(job, study, fold)
        member = _fit_part(job, family, training, validation, job.rng("train", family, fold), part)
        fitted.append(FoldFit(fold, member, logits(member, study.features.take(validation))))
    return fitted


def training_rows(study: SurvivalStudy, fold: int) -> np.ndarray:
    return study.informative((study.fold != fold) & (study.fold != HELD_OUT))


def _fit_part(
    job: SurvivalJob,
    family: str,
    training: np.ndarray,
    validation: np.ndarray,
    rng: np.random.Generator,
    part: int | None,
    tuned: float | None = None,
) -> Member:
    """The whole fit or, given a `part`, that network of its ensemble."""
    sample = job.prepared_as(SurvivalStudy).sample
    seed = rng if part is None else rng.spawn(part + 1)[part]
    alone = part is not None
    return fit_family(job, family, sample, training, validation, seed, tuned=tuned, alone=alone)


def blend(job: SurvivalJob) -> Blend:
    study = job.prepared_as(SurvivalStudy)
    rows = np.concatenate([_validation(job, study, fold) for fold in range(study.plan.folds)])
    cells, intervals = study.sample.cells(rows), study.grid.intervals
    fitted = _by_family(job)
    trial = ScoredCells.of(cells, {name: _joined_logits(folds) for name, folds in fitted.items()})
    tested = ahead = choose_mix(trial, [], intervals, study.near_intervals)
    if forward := forward_trials(job):
        ahead = choose_mix(trial, forward, intervals, study.near_intervals)
    blended = tested.scores(trial)
    spread = _SHIFT_PRIOR if study.plan.folds == FOLDS else _SHIFT_PRIOR_IN_FEW_FOLDS
    shift = float(shifts(cells, blended, np.zeros(len(cells), np.intp), 1, spread=spread)[0])
    hazards = {
        **{name: expit(scores) for name, scores in trial.scores.items()},
        "blend": expit(ahead.scores(trial) + shift),
        "no features": cells.baseline(intervals)[cells.interval],
    }
    return Blend(
        tested=tested,
        ahead=ahead,
        tuned={family: _median_tuned(folds) for family, folds in fitted.items()},
        shift=shift,
        losses={name: cells.loss(hazard) / len(rows) for name, hazard in hazards.items()},
    )


def refit(job: SurvivalJob, family: str, part: int | None) -> Member:
    """With everyone, at the settings that validation chose, unless it stops on a fold."""
    study = job.prepared_as(SurvivalStudy)
    tuned = None if study.plan.refit_stops(family) else job.result_of(blend).tuned[family]
    stops = study.fold_of_all == 0 if tuned is None else np.zeros(len(study.spells), bool)
    if tuned and family in ("boosted", NEXT_YEAR):
        tuned *= _REFIT_TREES
    rows, seed = study.informative(~stops), job.rng("refit", family)
    return _fit_part(job, family, rows, study.informative(stops), seed, part, tuned)


def split_exits(job: SurvivalJob, *, everyone: bool) -> list[Member]:
    """For each kind of exit, a model of the chance that an exit in an interval is of that kind."""
    study = job.prepared_as(SurvivalStudy)
    assert study.causes
    fold = study.fold_of_all if everyone else study.fold
    exposure, rng = study.sample.exposure, job.rng("causes", everyone)
    rows = np.flatnonzero(exposure.exited & (fold != HELD_OUT))
    if study.histories.layout.shape == "dates":  # A panel's period is among its features.
        rows = _recent_exits(study, rows)
    rows = subsample(rows[exposure.time[rows] <= study.grid.intervals], CAUSE_ROWS, rng)
    kinds = [study.causes.codes[rows] == cause for cause in range(len(study.causes.labels))]
    features = study.features.take(rows)
    return fit_kinds(job, rows, features, kinds, fold[rows] == 0, study.grid.intervals, rng)


def _recent_exits(study: SurvivalStudy, rows: np.ndarray) -> np.ndarray:
    """The ways in which people leave change, so long records are read only as far as is needed."""
    ago = study.histories.now - (study.spells.origin + study.spells.time)[rows]
    years = ago * step_days(study.histories.layout.step or "month") / DAYS_A_YEAR
    return rows[years <= max(_RECENT_YEARS, np.sort(years)[:_ENOUGH_EXITS].max(initial=0))]


def tested_ensemble(job: SurvivalJob, *, folds: int | None = None) -> Ensemble:
    """The blend of the folds' members, or of the first few's. It never saw held-out people."""
    members = {
        family: [each.member for parts in fits[:folds] for each in parts]
        for family, fits in _by_family(job).items()
    }
    chosen = job.result_of(blend)
    return chosen.tested.ensemble(members, chosen.shift)


def forecasting_ensemble(job: SurvivalJob) -> Ensemble:
    if not job.prepared_as(SurvivalStudy).plan.refits:
        return tested_ensemble(job)
    chosen = job.result_of(blend)
    members = {each: list(job.results_of(refit, family=each)) for each in chosen.ahead.families}
    return chosen.ahead.ensemble(members, chosen.shift)


def network_losses(job: SurvivalJob) -> list[dict[str, Any]]:
    """Loss by epoch in the first fold, if a network was trained."""
    firsts = [folds[0][0].member for folds in _by_family(job).values()]
    return next((member["losses"] for member in firsts if "losses" in member), [])


def _by_family(job: SurvivalJob) -> dict[str, list[list[FoldFit]]]:
    """Each family's folds, and each fold's parts."""
    plan, found = job.prepared_as(SurvivalStudy).plan, {}
    for family in plan.families:
        fits = [each for unit in job.results_of(train, family=family) for each in unit]
        found[family] = [[each for each in fits if each.fold == fold] for fold in range(plan.folds)]
    return found


def _joined_logits(folds: list[list[FoldFit]]) -> np.ndarray:
    return np.concatenate([np.mean([each.logits for each in parts], axis=0) for parts in folds])


def _median_tuned(folds: list[list[FoldFit]]) -> float | None:
    tuned = [first.member["tuned"] for first, *_ in folds if "tuned" in first.member]
    return float(np.median(tuned)) if tuned else None


def _validation(job: SurvivalJob, study: SurvivalStudy, fold: int) -> np.ndarray:
    return subsample(study.informative(study.fold == fold), _VALIDATION_ROWS, job.rng("fold", fold))
