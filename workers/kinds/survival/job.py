"""The survival job's stages: train, blend, test and refit, and forecast."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ....shared.errors import UserError
from ....shared.specs.survival import SurvivalSpec
from ...histories import read_export
from ...kind import FitResults, Prepared, Results, Stage, Unit
from ...models.files import write_model
from ...models.hazards import ensemble
from ...models.hazards.sample import expit
from ...models.retention.fitting import memory, training
from ...models.retention.fitting.preparation import prepare_study
from ...models.retention.fitting.stages import fitted_model, model_stages, tested_hazards
from ...models.retention.fitting.study import SurvivalJob, SurvivalStudy
from ...models.retention.fitting.training import blend
from ...models.retention.fitting.workforce import Workforce
from ...models.retention.forecaster import Forecast, RetentionForecaster
from ...models.retention.hazard_model import BLOCK, DECIMALS, Staff, Typical
from ...models.retention.outlook import headline_horizon
from .backtesting import follow_origin
from .drivers import FeatureImportance, measure_drivers, typical_values
from .held_out import HeldOutAccuracy, HeldOutForecast, judge_held_out
from .past import past_units, what_happened
from .tables import exit_rates_table

_TEST_ROWS = 25_000  # in a unit
_EFFECTS, _EFFECTS_A_UNIT = 40, 10  # drivers whose levels go in effects.csv


def prepare(job: SurvivalJob) -> Prepared:
    table = read_export(job.input(), job.spec, test_column=job.spec.test_column)
    job.advance()
    return prepare_study(table, job.spec, job.rng)


def warm_ups(spec: SurvivalSpec) -> list[Callable[[], object]]:
    return ensemble.warm_ups(with_trees=spec.model in ("auto", "boosted", "forest"))


def stages(job: SurvivalJob) -> Iterator[Stage]:
    workforce = job.prepared_as(Workforce)
    if workforce.for_report.shortfall:
        yield Stage("describe", past_units(workforce))
        return
    study = job.prepared_as(SurvivalStudy)
    starts = range(0, max(len(study.test_rows), 1), _TEST_ROWS)
    testing = [_report_unit(study, test, start=start) for start in starts]
    yield from model_stages(
        job,
        at_once=past_units(workforce),
        once_blended=[_report_unit(study, explain), *testing],
        once_refitted=[
            _report_unit(study, usual_values),
            *(_report_unit(study, follow_origin, back=back) for back in study.plan.origins),
        ],
    )
    starts = range(0, max(min(len(study.encoder.sources), _EFFECTS), 1), _EFFECTS_A_UNIT)
    units = [_report_unit(study, judge)]
    units += [_report_unit(study, exit_rates, start=start) for start in starts]
    starts = range(0, max(len(study.current_rows), 1), BLOCK)
    units += [_report_unit(study, forecast, start=start) for start in starts]
    yield Stage("forecast", units)


def _report_unit(study: SurvivalStudy, function: Callable[..., Any], **arguments: int) -> Unit:
    return Unit(function, arguments, memory=memory.to_predict(study), for_report=True)


def exit_rates(job: SurvivalJob, start: int) -> pd.DataFrame:
    study = job.prepared_as(SurvivalStudy)
    names = [driver.feature for driver in job.result_of(explain)[start : start + _EFFECTS_A_UNIT]]
    return exit_rates_table(study, names, headline_horizon(study.histories.step, study.horizons))


def explain(job: SurvivalJob) -> list[FeatureImportance]:
    model = tested_hazards(job, folds=2)
    return measure_drivers(job.prepared_as(SurvivalStudy), model, job.rng("drivers"), job.advance)


def test(job: SurvivalJob, start: int) -> HeldOutForecast:
    study = job.prepared_as(SurvivalStudy)
    rows = study.test_rows[start : start + _TEST_ROWS]
    features, spells = study.features.take(rows), study.spells.take(rows)
    tested = tested_hazards(job)
    scores = tested.ensemble.logits(features)
    if study.is_panel and (offsets := study.sample.offsets):
        is_past = spells.origin[:, None] + study.ahead <= study.histories.now
        scores += np.where(is_past, offsets.of_rows(rows), 0)
    hazards, grid = expit(scores), study.grid
    stay = grid.stay(hazards, study.ahead).round(DECIMALS)
    late = spells.entry.any()
    return HeldOutForecast(
        stay=stay,
        watched=grid.stay(hazards, study.ahead, spells.entry).round(DECIMALS) if late else stay,
        by_cause=tested.leave_by_cause(Staff(features, spells.entry), hazards),
    )


def judge(job: SurvivalJob) -> HeldOutAccuracy:
    return judge_held_out(job.prepared_as(SurvivalStudy), list(job.results_of(test)))


def forecast(job: SurvivalJob, start: int) -> Forecast:
    study = job.prepared_as(SurvivalStudy)
    rows = study.current_rows[start : start + BLOCK]
    served = study.spells.take(rows).served(panel=study.is_panel)
    return _with_reasons(job).forecast(Staff(study.features.take(rows), served), job.advance)


def finish(job: SurvivalJob) -> Results:
    from .assembly import UnitResults, assemble
    from .past_report import results_without_model

    if (workforce := job.prepared_as(Workforce)).for_report.shortfall:
        return results_without_model(workforce, what_happened(job))
    study = job.prepared_as(SurvivalStudy)
    chosen = job.result_of(blend)
    computed = UnitResults(
        blend=chosen,
        model=_with_reasons(job),
        forecast=Forecast.join(list(job.results_of(forecast))),
        held_out=job.result_of(judge),
        origins=list(job.results_of(follow_origin)),
        drivers=job.result_of(explain),
        effects=pd.concat(job.results_of(exit_rates), ignore_index=True),
        losses=training.network_losses(job),
        past=what_happened(job),
    )
    return assemble(study, computed, job.rng("headcount"))


def usual_values(job: SurvivalJob) -> list[Typical]:
    study = job.prepared_as(SurvivalStudy)
    current = study.features.take(study.current_rows)
    drivers = job.result_of(explain)
    return typical_values(study.encoder, drivers, current if len(current) else study.features)


def _with_reasons(job: SurvivalJob) -> RetentionForecaster:
    model = job.result_of(fitted_model)
    return replace(model, hazards=replace(model.hazards, typical=job.result_of(usual_values)))


def fit_results(job: SurvivalJob) -> FitResults:
    if shortfall := job.prepared_as(Workforce).for_report.shortfall:
        raise UserError(shortfall)
    figures = {"blend": job.result_of(blend).ahead.weights}
    return FitResults({}, figures, write_model(job.result_of(fitted_model)))
