"""The stages that fit a retention model, for any job that has prepared a `SurvivalStudy`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from .....shared.work import GpuPath
from ....kind import Stage, Unit
from ..calendar_counts import PastPeriods
from ..calendar_model import CalendarAxis
from ..drift import profile
from ..forecaster import RetentionForecaster
from ..hazard_model import HazardModel
from ..headcount import rate_error
from . import backtests, memory, training
from .ageing import with_retirement
from .study import NETWORKS, SurvivalJob, SurvivalStudy

_QUICK_ROWS = 5000
# With fewer, a core has trained the network in about the time that a GPU takes to start.
_GPU_ROWS = {"network": 300_000, "paper": 30_000}


def model_stages(
    job: SurvivalJob,
    *,
    at_once: Sequence[Unit] = (),
    once_blended: Sequence[Unit] = (),
    once_refitted: Sequence[Unit] = (),
) -> Iterator[Stage]:
    """They end with `fitted_model` and each origin's `model_at`. A job's own units run beside."""
    study = job.prepared_as(SurvivalStudy)
    yield Stage("train", [*_training_units(study), *at_once])
    need = memory.to_predict(study)
    yield Stage("blend", [Unit(training.blend, memory=need)])
    past = [Unit(backtests.model_at, {"back": back}, memory=need) for back in study.plan.origins]
    if units := [*_refitting_units(job, study), *past, *once_blended]:
        yield Stage("test and refit", units)
    yield Stage("model", [Unit(fitted_model, memory=need), *once_refitted])


def _training_units(study: SurvivalStudy) -> list[Unit]:
    """All that needs nothing but the study, the longest first."""
    plan, folds, units = study.plan, list(range(study.plan.folds)), []
    rows = len(training.training_rows(study, 0))
    for family in plan.families:
        is_network = family in NETWORKS
        if plan.refits and plan.refit_stops(family):
            everyone = len(study.informative(study.fold_of_all > 0))
            units += _fitting_units(study, training.refit, family, everyone)
        # A network has a unit, and so checkpoints, to itself. Quick fits share one.
        apart = is_network or len(study.spells) > _QUICK_ROWS
        for group in [[fold] for fold in folds] if apart else [folds]:
            units += _fitting_units(study, training.train, family, rows, folds=group)
    networks = [family for family in plan.backtest_families if family in NETWORKS]
    others = [family for family in plan.backtest_families if family not in NETWORKS]
    backtesting = []
    for back in plan.origins:
        rows = backtests.backtest_rows(study, back)
        for families in filter(None, [others, networks]):
            need = max(memory.to_fit(study, family, rows) for family in families)
            arguments = {"back": back, "families": families}
            backtesting.append(_unit(backtests.fit_at, arguments, families, rows, need))
    first = sum(unit.arguments["family"] in NETWORKS for unit in units)
    units[first:first] = backtesting
    if study.causes:
        need = memory.to_fit(study, "boosted", study.spells.leavers)
        units += [Unit(training.split_exits, {"everyone": e}, memory=need) for e in (False, True)]
    return units


def _refitting_units(job: SurvivalJob, study: SurvivalStudy) -> list[Unit]:
    chosen, units = job.result_of(training.blend).ahead.families, []
    rows = len(study.informative(study.fold_of_all >= 0))
    for family in study.plan.families:
        if study.plan.refits and family in chosen and not study.plan.refit_stops(family):
            units += _fitting_units(study, training.refit, family, rows)
    return units


def _fitting_units(
    study: SurvivalStudy, function: Callable[..., Any], family: str, rows: int, **more: Any
) -> list[Unit]:
    """One fit on this many rows."""
    parts = study.parts(family, rows)
    need = memory.to_fit(study, family, rows)
    return [
        _unit(function, {"family": family, "part": part, **more}, [family], rows, need)
        for part in (range(parts) if parts > 1 else [None])
    ]


def _unit(
    function: Callable[..., Any],
    arguments: dict[str, Any],
    families: list[str],
    rows: int,
    need: int,
) -> Unit:
    is_long = any(rows >= _GPU_ROWS[family] for family in families if family in NETWORKS)
    return Unit(
        function,
        arguments,
        gpu=GpuPath.TRAINING if is_long else False,
        memory=need,
        needs_process="paper" in families,  # for torch's random stream
    )


def fitted_model(job: SurvivalJob) -> RetentionForecaster:
    """It gives no reasons, and has no concordance, until a job that measures those adds them."""
    study = job.prepared_as(SurvivalStudy)
    histories, panel = study.histories, study.is_panel
    ensemble, calendar = training.forecasting_ensemble(job), None
    if histories.layout.shape != "durations":
        periods = PastPeriods(study.spells, CalendarAxis.of(histories), histories.now)
        ensemble, calendar = periods.matched(
            study.grid, study.encoder, ensemble, study.features.take, job.rng("calendar")
        )
    causes = next(job.results_of(training.split_exits, everyone=True), [])
    hazards = replace(tested_hazards(job), ensemble=ensemble, causes=causes, calendar=calendar)
    hazards = with_retirement(hazards, study, study.spells, histories.now, job.rng("retirement"))
    return RetentionForecaster(
        hazards=hazards,
        layout=histories.layout,
        reading=study.reading,
        columns=study.columns,
        step=histories.step,
        dated=histories.dated,
        as_of=histories.now_label,
        causes=study.causes.labels if study.causes else [],
        by=list(study.by),
        error=rate_error(study.spells, hazards, study.by),
        profile=profile(study.encoder, study.features.take(study.current_rows)),
        concordance=None,
        ids=histories.ids if panel else None,
        past=study.encoder.past(study.spells, study.features) if panel else None,
        carry=list(study.for_report.carried),
    )


def tested_hazards(job: SurvivalJob, *, folds: int | None = None) -> HazardModel:
    """The model that never saw the held-out people, from all the folds or the first few."""
    study = job.prepared_as(SurvivalStudy)
    return HazardModel(
        study.encoder,
        study.grid,
        study.horizons,
        training.tested_ensemble(job, folds=folds),
        next(job.results_of(training.split_exits, everyone=False), []),
        [],
        study.is_panel,
        is_last_unmarked=study.causes is not None and study.causes.is_last_unmarked,
    )
