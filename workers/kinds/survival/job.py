"""The survival job's stages: train, blend, test and refit, and forecast."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ....shared.errors import UserError
from ...histories import read_export
from ...kind import FitResults, Prepared, Results, Stage, Unit
from ...models.files import write_model
from ...models.hazards import ModelFamily
from ...models.hazards.sample import expit
from ...models.retention.drift import profile
from ...models.retention.fitting import memory, training
from ...models.retention.fitting.preparation import prepare_study
from ...models.retention.fitting.study import SurvivalStudy
from ...models.retention.fitting.training import Blend, SurvivalJob, blend
from ...models.retention.fitting.workforce import Workforce
from ...models.retention.forecaster import Forecast, RetentionForecaster
from ...models.retention.hazard_model import BLOCK, DECIMALS, HazardModel, Staff
from ...models.retention.headcount import rate_error
from ...models.retention.outlook import headline_horizon
from .drivers import FeatureImportance, measure_drivers, typical_values
from .past import past_units, what_happened
from .tables import exit_rates_table

_NETWORKS = ("network", "paper")
_QUICK_ROWS = 5000
_TEST_ROWS = 25_000  # in a unit
_EFFECTS, _EFFECTS_A_UNIT = 40, 10  # drivers whose levels go in effects.csv


@dataclass(frozen=True)
class HeldOutForecast:
    stay: np.ndarray  # rows × horizons, from each row's time 0
    watched: np.ndarray  # likewise, from when each was first watched
    by_cause: np.ndarray  # causes × rows × horizons


def prepare(job: SurvivalJob) -> Prepared:
    table = read_export(job.input(), job.spec, test_column=job.spec.test_column)
    job.advance()
    return prepare_study(table, job.spec, job.rng)


def stages(job: SurvivalJob) -> Iterator[Stage]:
    workforce = job.prepared_as(Workforce)
    if workforce.for_report.shortfall:
        yield Stage("describe", past_units(workforce))
        return
    study = job.prepared_as(SurvivalStudy)
    yield Stage("train", _training_units(study) + past_units(workforce))
    yield Stage("blend", [Unit(blend)])
    yield Stage("test and refit", _testing_units(job, study))
    yield Stage("model", [Unit(final_model)])
    starts = range(0, max(len(study.current_rows), 1), BLOCK)
    units = [_report_unit(study, forecast, start=start) for start in starts]
    starts = range(0, max(min(len(study.encoder.sources), _EFFECTS), 1), _EFFECTS_A_UNIT)
    units += [_report_unit(study, exit_rates, start=start) for start in starts]
    yield Stage("forecast", units)


def _report_unit(study: SurvivalStudy, function: Callable[..., Any], **arguments: int) -> Unit:
    return Unit(function, arguments, memory=memory.to_predict(study), for_report=True)


def _training_units(study: SurvivalStudy) -> list[Unit]:
    plan, folds, units = study.plan, list(range(study.plan.folds)), []
    rows = len(training.training_rows(study, 0))
    for family in plan.families:
        # A network has a unit, and so checkpoints, to itself. Quick fits share one.
        apart = family in _NETWORKS or len(study.spells) > _QUICK_ROWS
        for group in [[fold] for fold in folds] if apart else [folds]:
            units += _fitting_units(study, training.train, family, rows, folds=group)
    if plan.backtests_trees_alone:  # It need not wait for the blend, and fills an idle core.
        units += _fitting_units(study, training.backtest, "boosted", training.backtest_rows(study))
    if study.causes:
        need = memory.to_fit(study, "boosted", study.spells.leavers)
        units += [Unit(training.split_exits, {"everyone": e}, memory=need) for e in (False, True)]
    return units


def _testing_units(job: SurvivalJob, study: SurvivalStudy) -> list[Unit]:
    """All that needs only the blend, the longest first."""
    plan, weights, units = study.plan, job.result_of(blend).weights, []
    for family in plan.families:
        if family not in weights:
            continue
        if plan.refits:
            # A network stops on one fold, and other families use every row.
            marked = study.fold_of_all > 0 if family in _NETWORKS else study.fold_of_all >= 0
            units += _fitting_units(study, training.refit, family, len(study.informative(marked)))
        if plan.backtest_steps and not plan.backtests_trees_alone:
            units += _fitting_units(study, training.backtest, family, training.backtest_rows(study))
    units.append(_report_unit(study, explain))
    starts = range(0, max(len(study.test_rows), 1), _TEST_ROWS)
    return units + [_report_unit(study, test, start=start) for start in starts]


def _fitting_units(
    study: SurvivalStudy, function: Callable[..., Any], family: ModelFamily, rows: int, **more: Any
) -> list[Unit]:
    """One fit on this many rows."""
    parts = study.parts(family, rows)
    return [
        Unit(
            function,
            {"family": family, "part": part, **more},
            gpu=family in _NETWORKS,
            memory=memory.to_fit(study, family, rows),
            for_report=function is training.backtest,
        )
        for part in (range(parts) if parts > 1 else [None])
    ]


def _backtest_hazards(job: SurvivalJob, study: SurvivalStudy, chosen: Blend) -> np.ndarray | None:
    if not study.plan.backtest_steps:
        return None
    weights = {"boosted": 1.0} if study.plan.backtests_trees_alone else chosen.weights
    scores = [
        weight * np.mean(list(job.results_of(training.backtest, family=family)), axis=0)
        for family, weight in weights.items()
    ]
    return expit(np.sum(scores, axis=0))


def exit_rates(job: SurvivalJob, start: int) -> pd.DataFrame:
    study = job.prepared_as(SurvivalStudy)
    names = [driver.feature for driver in job.result_of(explain)[start : start + _EFFECTS_A_UNIT]]
    return exit_rates_table(study, names, headline_horizon(study.histories.step, study.horizons))


def explain(job: SurvivalJob) -> list[FeatureImportance]:
    ensemble = training.tested_ensemble(job, folds=2)
    model = replace(_tested_hazards(job), ensemble=ensemble)
    return measure_drivers(job.prepared_as(SurvivalStudy), model, job.rng("drivers"), job.advance)


def test(job: SurvivalJob, start: int) -> HeldOutForecast:
    study = job.prepared_as(SurvivalStudy)
    rows = study.test_rows[start : start + _TEST_ROWS]
    features, spells = study.features.take(rows), study.spells.take(rows)
    tested = _tested_hazards(job)
    scores = tested.ensemble.logits(features)
    if study.is_panel:
        periods = spells.origin.astype(np.intp)[:, None] + np.arange(study.horizons)
        scores += job.result_of(blend).calendar[periods]
    hazards, grid = expit(scores), study.grid
    stay = grid.stay(hazards, study.ahead).round(DECIMALS)
    late = spells.entry.any()
    return HeldOutForecast(
        stay=stay,
        watched=grid.stay(hazards, study.ahead, spells.entry).round(DECIMALS) if late else stay,
        by_cause=tested.leave_by_cause(Staff(features, spells.entry), hazards),
    )


def forecast(job: SurvivalJob, start: int) -> Forecast:
    study = job.prepared_as(SurvivalStudy)
    rows = study.current_rows[start : start + BLOCK]
    served = study.spells.take(rows).served(panel=study.is_panel)
    return job.result_of(final_model).forecast(
        Staff(study.features.take(rows), served), job.advance
    )


def finish(job: SurvivalJob) -> Results:
    from .assembly import UnitResults, assemble
    from .past_report import results_without_model

    if (workforce := job.prepared_as(Workforce)).for_report.shortfall:
        return results_without_model(workforce, what_happened(job))
    study = job.prepared_as(SurvivalStudy)
    chosen = job.result_of(blend)
    tests = list(job.results_of(test))
    computed = UnitResults(
        blend=chosen,
        model=job.result_of(final_model),
        forecast=Forecast.join(list(job.results_of(forecast))),
        test_stay=np.concatenate([part.stay for part in tests]),
        watched_stay=np.concatenate([part.watched for part in tests]),
        test_by_cause=np.concatenate([part.by_cause for part in tests], axis=1),
        backtest_hazards=_backtest_hazards(job, study, chosen),
        drivers=job.result_of(explain),
        effects=pd.concat(job.results_of(exit_rates), ignore_index=True),
        losses=training.network_losses(job),
        past=what_happened(job),
    )
    return assemble(study, computed, job.rng("headcount"))


def final_model(job: SurvivalJob) -> RetentionForecaster:
    """But for its concordance and the backtest's widening of its error, which `finish` adds."""
    study = job.prepared_as(SurvivalStudy)
    histories, panel = study.histories, study.is_panel
    hazards = _tested_hazards(job)
    if study.plan.refits:
        hazards = replace(hazards, ensemble=training.refitted_ensemble(job))
    current = study.features.take(study.current_rows)
    drivers = next(job.results_of(explain), [])
    return RetentionForecaster(
        hazards=replace(
            hazards,
            causes=next(job.results_of(training.split_exits, everyone=True), []),
            typical=typical_values(
                study.encoder, drivers, current if len(current) else study.features
            ),
        ),
        layout=histories.layout,
        reading=study.reading,
        columns=study.columns,
        step=histories.step,
        dated=histories.dated,
        as_of=histories.now_label,
        causes=study.causes.labels if study.causes else [],
        by=list(study.by),
        error=rate_error(study.spells, histories.now, study.horizons, study.by, panel=panel),
        profile=profile(study.encoder, current),
        concordance=None,
        ids=histories.ids if panel else None,
        past=study.encoder.past(study.spells, study.features) if panel else None,
        carry=list(study.for_report.carried),
    )


def fit_results(job: SurvivalJob) -> FitResults:
    if shortfall := job.prepared_as(Workforce).for_report.shortfall:
        raise UserError(shortfall)
    figures = {"blend": job.result_of(blend).weights}
    return FitResults({}, figures, write_model(job.result_of(final_model)))


def _tested_hazards(job: SurvivalJob) -> HazardModel:
    """The model that never saw the held-out people."""
    study, ensemble = job.prepared_as(SurvivalStudy), training.tested_ensemble(job)
    causes = next(job.results_of(training.split_exits, everyone=False), [])
    return HazardModel(
        study.encoder,
        study.grid,
        study.horizons,
        ensemble,
        causes,
        [],
        study.is_panel,
        is_last_unmarked=study.causes is not None and study.causes.is_last_unmarked,
    )
