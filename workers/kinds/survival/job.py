"""The survival job's stages: train, blend, test and refit, and forecast."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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
from ...models.retention.hazard_model import DECIMALS, Staff, Typical
from ...models.retention.outlook import headline_horizon
from .backtesting import follow_origin
from .drivers import FeatureImportance, Shuffles, measure_drivers, rank_drivers, typical_values
from .held_out import HeldOutAccuracy, HeldOutForecast, judge_held_out
from .past import past_units, what_happened
from .tables import exit_rates_table

_TEST_ROWS = 6250  # in a unit
_LONG, _SHUFFLING_UNITS = 30_000, 8  # rows, from which so many units share the drivers
_PEOPLE, _MOST_FORECAST_UNITS = 1024, 64  # A unit forecasts a multiple of so many.
_OTHER_COLUMNS = 6  # about so many, in a table of people, beside one for each horizon
_EFFECTS, _EFFECTS_A_UNIT = 40, 10  # drivers whose levels go in effects.csv


@dataclass(frozen=True)
class Drivers:
    ranked: list[FeatureImportance]
    typical: list[Typical]  # of the main ones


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
        once_blended=[*_shuffling_units(study), *testing],
        once_refitted=[
            _report_unit(study, explain),
            *(_report_unit(study, follow_origin, back=back) for back in study.plan.origins),
        ],
    )
    starts = range(0, max(min(len(study.encoder.sources), _EFFECTS), 1), _EFFECTS_A_UNIT)
    units = [_report_unit(study, judge)]
    units += [_report_unit(study, exit_rates, start=start) for start in starts]
    count = max(len(study.current_rows), 1)
    size = _PEOPLE * math.ceil(count / (_PEOPLE * _MOST_FORECAST_UNITS))
    units += [
        _report_unit(study, forecast, start=at, stop=at + size) for at in range(0, count, size)
    ]
    yield Stage("forecast", units)


def _report_unit(study: SurvivalStudy, function: Callable[..., Any], **arguments: int) -> Unit:
    return Unit(function, arguments, memory=memory.to_predict(study), for_report=True)


def _shuffling_units(study: SurvivalStudy) -> list[Unit]:
    count = max(len(study.encoder.sources), 1)
    size = math.ceil(count / _SHUFFLING_UNITS) if len(study.spells) >= _LONG else count
    return [_report_unit(study, shuffle, start=at, stop=at + size) for at in range(0, count, size)]


def exit_rates(job: SurvivalJob, start: int) -> pd.DataFrame:
    study = job.prepared_as(SurvivalStudy)
    drivers = job.result_of(explain).ranked[start : start + _EFFECTS_A_UNIT]
    names = [driver.feature for driver in drivers]
    return exit_rates_table(study, names, headline_horizon(study.histories.step, study.horizons))


def shuffle(job: SurvivalJob, start: int, stop: int) -> list[FeatureImportance]:
    study, model = job.prepared_as(SurvivalStudy), tested_hazards(job, folds=2)
    shuffles = Shuffles.draw(study, job.rng("drivers"))
    return measure_drivers(study, model, shuffles, slice(start, stop), job.advance)


def explain(job: SurvivalJob) -> Drivers:
    study, rng = job.prepared_as(SurvivalStudy), job.rng("main drivers")
    measured = [driver for part in job.results_of(shuffle) for driver in part]
    ranked = rank_drivers(study, tested_hazards(job, folds=2), measured, rng)
    current = study.features.take(study.current_rows)
    people = current if len(current) else study.features
    return Drivers(ranked, typical_values(study.encoder, ranked, people))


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


def forecast(job: SurvivalJob, start: int, stop: int) -> Forecast:
    study = job.prepared_as(SurvivalStudy)
    rows = study.current_rows[start:stop]
    served = study.spells.take(rows).served(panel=study.is_panel)
    return _with_reasons(job).forecast(Staff(study.features.take(rows), served), job.advance)


def table_cells(job: SurvivalJob) -> int:
    if job.prepared_as(Workforce).for_report.shortfall:
        return 0
    study = job.prepared_as(SurvivalStudy)
    return (len(study.current_rows) + len(study.test_rows)) * (study.horizons + _OTHER_COLUMNS)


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
        drivers=job.result_of(explain).ranked,
        effects=pd.concat(job.results_of(exit_rates), ignore_index=True),
        losses=training.network_losses(job),
        past=what_happened(job),
    )
    return assemble(study, computed, job.rng("headcount"))


def _with_reasons(job: SurvivalJob) -> RetentionForecaster:
    model = job.result_of(fitted_model)
    return replace(model, hazards=replace(model.hazards, typical=job.result_of(explain).typical))


def fit_results(job: SurvivalJob) -> FitResults:
    if shortfall := job.prepared_as(Workforce).for_report.shortfall:
        raise UserError(shortfall)
    figures = {"blend": job.result_of(blend).ahead.weights}
    return FitResults({}, figures, write_model(job.result_of(fitted_model)))
