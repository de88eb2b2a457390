"""From the units' findings to the job's tables, headline figures and saved model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ....shared.table.writing import frame_of
from ...kind import Results
from ...models.files import write_model
from ...models.retention.fitting.study import SurvivalStudy
from ...models.retention.fitting.training import Blend
from ...models.retention.forecaster import Forecast, RetentionForecaster
from ...models.retention.outlook import Outlook, headline_horizon, stay_table
from ...people.groups import taken
from ...stats.concordance import Concordance
from . import accuracy, tables
from .accuracy import Followed
from .backtesting import OriginRecord, backtest_table
from .drivers import FeatureImportance, drivers_table
from .headline import Evidence, accuracy_ahead
from .past import WhatHappened
from .plain_rates import contrary_rates
from .report import write_report
from .track_record import track_record


@dataclass(frozen=True)
class UnitResults:
    blend: Blend
    model: RetentionForecaster
    forecast: Forecast
    test_stay: np.ndarray  # from each held-out row's time 0
    watched_stay: np.ndarray  # from when each was first watched
    test_by_cause: np.ndarray
    origins: list[OriginRecord]
    drivers: list[FeatureImportance]
    effects: pd.DataFrame
    losses: list[dict[str, Any]]
    past: WhatHappened


def assemble(study: SurvivalStudy, computed: UnitResults, rng: np.random.Generator) -> Results:
    histories, panel = study.histories, study.is_panel
    test, current = study.spells.take(study.test_rows), study.spells.take(study.current_rows)
    causes = computed.model.causes
    headline = headline_horizon(histories.step, study.horizons)
    record = track_record(computed.origins, study.plan.record_horizon) if computed.origins else None
    deepest = next((o for o in computed.origins if o.back == study.plan.backtest_steps), None)
    by = taken(study.by, study.current_rows)
    model, carried = computed.model, study.for_report.carried
    outlook = Outlook.of(model, histories, current, computed.forecast, by, carried, rng)

    lasted = test.time - test.entry
    followed = Followed(computed.watched_stay, lasted, test.exited, test.reach, test.person, panel)
    metrics = accuracy.metrics_table(followed)
    measured = [int(horizon) for horizon in metrics["horizon"]]
    judged_at = min(measured, key=lambda horizon: abs(horizon - headline), default=1)
    audited = taken(study.by | study.protected, study.test_rows)
    test_forecast = stay_table(histories, test, computed.test_stay, with_period=panel)
    files = outlook.tables | computed.past.tables
    files |= {
        "test_forecast": test_forecast.sort_values("row", ignore_index=True),
        "metrics": metrics,
        "calibration": accuracy.calibration_table(followed, sorted({judged_at, *measured[-1:]})),
        "drivers": drivers_table(computed.drivers),
        "effects": computed.effects,
        "models": _models_table(computed.blend),
    }
    if audited:
        files["groups"] = accuracy.groups_table(followed, audited, judged_at)
    if study.protected:
        protected = taken(study.protected, study.current_rows)
        files["impact"] = tables.flags_table(outlook.risk, protected)
    if study.causes:
        own = Groups(study.causes.codes[study.test_rows], causes)
        files["exit_metrics"] = accuracy.causes_table(
            followed, own, computed.test_by_cause, measured
        )
    if computed.losses:
        files["losses"] = pd.DataFrame(computed.losses)
    if record and deepest:
        files["backtest"] = backtest_table(deepest)
        files["track_record"] = record.table
        if record.groups:
            files["track_record_groups"] = record.group_table

    calendar, concordance = model.hazards.calendar, followed.concordance()
    evidence = Evidence(
        concordance=concordance,
        backtest=deepest.concordance if deepest else None,
        people=len(np.unique(study.spells.person)),
        test_people=len(np.unique(test.person)),
        test_leavers=len(np.unique(test.person[test.exited])),
        judged_at=judged_at,
        record=record,
        calendar_factor=float(calendar.factors(headline).mean()) if calendar else 1.0,
        ranking=_ranking_of_held_out(study, followed, computed.test_by_cause, concordance),
        contrary=contrary_rates(study, computed.drivers, computed.effects),
    )
    figures = _figures(study, computed, evidence) | outlook.figures | computed.past.figures
    issued = outlook.issued(accuracy_ahead(outlook, evidence, files))
    model = replace(model, concordance=figures["concordance"], issued=issued)
    return Results(
        files,
        write_report(study, outlook, evidence, computed.past, files),
        figures,
        write_model(model),
    )


def _ranking_of_held_out(
    study: SurvivalStudy, followed: Followed, by_cause: np.ndarray, of_all: Concordance | None
) -> Concordance | None:
    """With competing exits it is Wolbers's: one who left in another way never leaves in this."""
    if not (study.causes and study.causes.is_last_unmarked):
        return of_all
    is_marked = study.for_report.marked_exits(study.spells.take(study.test_rows))
    time = np.where(followed.exited & ~is_marked, followed.time.max(initial=0), followed.time)
    stay = 1 - by_cause[:-1].sum(axis=0)
    return replace(followed, stay=stay, time=time, exited=is_marked).concordance()


def _models_table(blend: Blend) -> pd.DataFrame:
    weights, near = (each | {"blend": 1.0} for each in (blend.ahead.weights, blend.ahead.near))
    rows = [
        (name, weights.get(name, 0.0), loss, near.get(name, 0.0))
        for name, loss in blend.losses.items()
    ]
    return frame_of(rows, "model weight validation_loss weight_next_year")


def _figures(study: SurvivalStudy, computed: UnitResults, evidence: Evidence) -> dict[str, Any]:
    c, backtest = evidence.concordance, evidence.backtest
    return {
        "concordance": c and c.c,
        "concordance_low": c and c.low,
        "concordance_high": c and c.high,
        "backtest_concordance": backtest and backtest.c,
        "shape": study.histories.layout.shape,
        "people": evidence.people,
        "test_people": evidence.test_people,
        "features": study.encoder.columns,
        "blend": computed.blend.ahead.weights,
    }
