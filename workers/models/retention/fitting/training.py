"""The units that fit models. Held-out people reach only the refit and the backtest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .....shared.specs.survival import SurvivalSpec
from ....kind import JobContext
from ....stats.arrays import subsample
from ...hazards import Ensemble, Exposure, HazardSample, Member, ModelFamily, fit
from ...hazards.ensemble import blend_weights, logits, shifts
from ...hazards.sample import Cells, expit
from ..encoding import settled_period
from .study import FOLDS, HELD_OUT, SurvivalStudy

SurvivalJob = JobContext[SurvivalSpec]

_BACKTEST_ROWS, _QUICK_BACKTEST_ROWS = 60_000, 20_000
_VALIDATION_ROWS, _CAUSE_ROWS = 20_000, 30_000
# These keep a few validation exits from undoing the level that training has found.
_SHIFT_PRIOR, _SHIFT_PRIOR_IN_FEW_FOLDS = 0.1, 0.015
_REFIT_TREES = 1.2  # times as many: more rows bear more trees
_LEAVERS_FOR_TREES = 300


@dataclass(frozen=True)
class Blend:
    weights: dict[str, float]  # by family; none is 0
    tuned: dict[str, float | None]  # by family: the median over the folds
    shift: float
    calendar: np.ndarray  # in a panel, the shift of log odds that each period brought to everyone
    losses: dict[str, float]  # a validation row, by family and for `blend` and `no features`


@dataclass(frozen=True)
class FoldFit:
    fold: int
    members: list[Member]  # of equal weight
    logits: np.ndarray  # rows × intervals, for the fold's own people, who only tuned it


def train(
    job: SurvivalJob, family: ModelFamily, folds: list[int], part: int | None
) -> list[FoldFit]:
    study = job.prepared_as(SurvivalStudy)
    fitted = []
    for fold in folds:
        training, validation = training_rows(study, fold), _validation(job, study, fold)
        member = _fit_part(
            job, family, study.sample, training, validation, job.rng("train", family, fold), part
        )
        fitted.append(FoldFit(fold, [member], logits(member, study.features.take(validation))))
    return fitted


def training_rows(study: SurvivalStudy, fold: int) -> np.ndarray:
    return study.informative((study.fold != fold) & (study.fold != HELD_OUT))


def _fit_part(
    job: SurvivalJob,
    family: ModelFamily,
    sample: HazardSample,
    training: np.ndarray,
    validation: np.ndarray,
    rng: np.random.Generator,
    part: int | None,
    tuned: float | None = None,
) -> Member:
    """The whole fit or, given a `part`, that network of its ensemble."""
    seed = rng if part is None else rng.spawn(part + 1)[part]
    return fit(
        family,
        sample,
        training,
        validation,
        seed=seed,
        tuned=tuned,
        host=job,
        alone=part is not None,
    )


def blend(job: SurvivalJob) -> Blend:
    study = job.prepared_as(SurvivalStudy)
    rows = np.concatenate([_validation(job, study, fold) for fold in range(study.plan.folds)])
    cells = study.sample.cells(rows)
    fitted = _by_family(job)
    scores = np.array(
        [
            np.concatenate([each.logits for each in folds])[cells.row, cells.interval]
            for folds in fitted.values()
        ],
        np.float64,
    )
    baseline = cells.baseline(study.grid.intervals)[cells.interval]
    weights = blend_weights(cells, scores, baseline)
    blended = weights @ scores
    spread = _SHIFT_PRIOR if study.plan.folds == FOLDS else _SHIFT_PRIOR_IN_FEW_FOLDS
    shift = float(shifts(cells, blended, np.zeros(len(cells), np.intp), 1, spread=spread)[0])
    hazards = {
        **dict(zip(fitted, expit(scores), strict=True)),
        "blend": expit(blended + shift),
        "no features": baseline,
    }
    return Blend(
        weights={family: w for family, w in zip(fitted, weights.tolist(), strict=True) if w},
        tuned={family: _median_tuned(folds) for family, folds in fitted.items()},
        shift=shift,
        calendar=_calendar(study, rows, cells, blended + shift),
        losses={name: cells.loss(hazard) / len(rows) for name, hazard in hazards.items()},
    )


def refit(job: SurvivalJob, family: ModelFamily, part: int | None) -> Member:
    """With everyone, at the settings that validation chose. A network still needs its fold."""
    study = job.prepared_as(SurvivalStudy)
    tuned = job.result_of(blend).tuned[family]
    stops = study.fold_of_all == 0 if tuned is None else np.zeros(len(study.spells), bool)
    if tuned and family == "boosted":
        tuned *= _REFIT_TREES
    rows, seed = study.informative(~stops), job.rng("refit", family)
    return _fit_part(job, family, study.sample, rows, study.informative(stops), seed, part, tuned)


def backtest_rows(study: SurvivalStudy) -> int:
    """About how many the backtest trains on."""
    moment = study.histories.now - study.plan.backtest_steps
    then = study.spells.as_known_at(moment, panel=study.is_panel)
    return min(int((then.time > then.entry).sum()), _BACKTEST_ROWS) * (FOLDS - 1) // FOLDS


def backtest(job: SurvivalJob, family: ModelFamily, part: int | None) -> np.ndarray:
    """Log odds for those who were there at an earlier time, learnt from what was known by then."""
    study = job.prepared_as(SurvivalStudy)
    moment = study.histories.now - study.plan.backtest_steps
    then = study.spells.as_known_at(moment, panel=study.is_panel)
    rng = job.rng("backtest", family)
    most = _QUICK_BACKTEST_ROWS if study.plan.backtests_trees_alone else _BACKTEST_ROWS
    known = subsample(np.flatnonzero(then.time > then.entry), most, rng)
    rows = np.concatenate([known, np.flatnonzero(then.current)])
    features = study.features.take(rows)
    if study.encoder.settled_period is not None:
        features.numbers[:, -1] = np.minimum(then.anchor[rows], settled_period(then, moment))
    sample = study.sample_of(then.take(rows), features)
    stops = study.fold_of_all[known] < (study.fold_of_all.max() + 1) // FOLDS
    member = _fit_part(
        job, family, sample, np.flatnonzero(~stops), np.flatnonzero(stops), rng, part
    )
    return logits(member, features.take(slice(len(known), None)))


def split_exits(job: SurvivalJob, *, everyone: bool) -> list[Member]:
    """For each kind of exit, a model of the chance that an exit in an interval is of that kind."""
    study = job.prepared_as(SurvivalStudy)
    assert study.causes
    fold = study.fold_of_all if everyone else study.fold
    exposure, rng = study.sample.exposure, job.rng("causes", everyone)
    rows = np.flatnonzero(exposure.exited & (fold != HELD_OUT))
    rows = subsample(rows[exposure.time[rows] <= study.grid.intervals], _CAUSE_ROWS, rng)
    features = study.features.take(rows)
    leavers = len(np.unique(study.spells.person[rows]))
    family = (
        "boosted"
        if leavers >= _LEAVERS_FOR_TREES and "boosted" in study.plan.families
        else "logistic"
    )
    training, validation = np.flatnonzero(fold[rows] > 0), np.flatnonzero(fold[rows] == 0)
    end = np.ceil(exposure.time[rows])
    members = []
    for cause in range(len(study.causes.labels)):
        kinds = Exposure(end - 1, end, study.causes.codes[rows] == cause)
        sample = HazardSample(features, kinds, study.spells.person[rows], study.grid.intervals)
        tuned = fit(family, sample, training, validation, seed=rng, host=job)["tuned"]
        everything = np.arange(len(rows))
        members.append(fit(family, sample, everything, everything[:0], seed=rng, tuned=tuned))
    return members


def tested_ensemble(job: SurvivalJob, *, folds: int | None = None) -> Ensemble:
    """The blend of the folds' members, or of the first few's. It never saw held-out people."""
    members = {
        family: [member for each in fits[:folds] for member in each.members]
        for family, fits in _by_family(job).items()
    }
    return _blended(job.result_of(blend), members)


def refitted_ensemble(job: SurvivalJob) -> Ensemble:
    chosen = job.result_of(blend)
    return _blended(chosen, {f: list(job.results_of(refit, family=f)) for f in chosen.weights})


def _blended(chosen: Blend, by_family: dict[str, list[Member]]) -> Ensemble:
    members, weights = [], []
    for family, weight in chosen.weights.items():
        own = by_family[family]
        members += own
        weights += [weight / len(own)] * len(own)
    return Ensemble(members, weights, chosen.shift)


def network_losses(job: SurvivalJob) -> list[dict[str, Any]]:
    """Loss by epoch in the first fold, if a network was trained."""
    firsts = [folds[0].members[0] for folds in _by_family(job).values()]
    return next((member["losses"] for member in firsts if "losses" in member), [])


def _by_family(job: SurvivalJob) -> dict[str, list[FoldFit]]:
    """Each family's folds, with their parts joined."""
    plan, joined = job.prepared_as(SurvivalStudy).plan, {}
    for family in plan.families:
        fits = [each for unit in job.results_of(train, family=family) for each in unit]
        joined[family] = []
        for fold in range(plan.folds):
            parts = [each for each in fits if each.fold == fold]
            members = [member for each in parts for member in each.members]
            scores = np.mean([each.logits for each in parts], axis=0)
            joined[family].append(FoldFit(fold, members, scores))
    return joined


def _median_tuned(folds: list[FoldFit]) -> float | None:
    tuned = [each.members[0]["tuned"] for each in folds if "tuned" in each.members[0]]
    return float(np.median(tuned)) if tuned else None


def _validation(job: SurvivalJob, study: SurvivalStudy, fold: int) -> np.ndarray:
    return subsample(study.informative(study.fold == fold), _VALIDATION_ROWS, job.rng("fold", fold))


def _calendar(
    study: SurvivalStudy, rows: np.ndarray, cells: Cells, scores: np.ndarray
) -> np.ndarray:
    """What a layoff or an early-retirement offer added to everyone's odds of leaving in its period.

    It applies to the past alone. Shifts shrink to 0 unless periods differ by more than chance.
    """
    calendar = np.zeros(int(study.histories.now) + study.horizons + 1)
    if not study.is_panel:
        return calendar
    is_next = cells.interval == 0  # Each exit is counted once.
    cells, scores = cells.take(is_next), scores[is_next]
    period = study.spells.origin[rows][cells.row].astype(np.intp)
    hazard = expit(scores)
    excess_exits, variance = (
        np.bincount(period, v) for v in (cells.exit - hazard, hazard * (1 - hazard))
    )
    excess = (excess_exits**2 - variance).sum() / (variance**2).sum()
    if excess <= 0:
        return calendar
    return shifts(cells, scores, period, len(calendar), spread=excess**0.5)
