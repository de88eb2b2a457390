"""From the units' findings to the job's tables, headline figures and saved model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ....shared.table.writing import frame_of
from ...kind import Results
from ...models.files import write_model
from ...models.retention.fitting.study import SurvivalStudy
from ...models.retention.fitting.training import Blend
from ...models.retention.forecaster import Forecast, RetentionForecaster
from ...models.retention.outlook import Outlook, headline_horizon
from ...people.groups import taken
from ...stats.arrays import distinct_codes
from . import tables
from .backtesting import OriginRecord, backtest_table
from .drivers import FeatureImportance, drivers_table
from .headline import Evidence, accuracy_ahead
from .held_out import HeldOutAccuracy
from .past import WhatHappened
from .plain_rates import contrary_rates
from .report import write_report
from .track_record import track_record


@dataclass(frozen=True)
class UnitResults:
    blend: Blend
    model: RetentionForecaster
    forecast: Forecast
    held_out: HeldOutAccuracy
    origins: list[OriginRecord]
    drivers: list[FeatureImportance]
    effects: pd.DataFrame
    losses: list[dict[str, Any]]
    past: WhatHappened


def assemble(study: SurvivalStudy, computed: UnitResults, rng: np.random.Generator) -> Results:
    histories, held_out = study.histories, computed.held_out
    test, current = study.spells.take(study.test_rows), study.spells.take(study.current_rows)
    headline = headline_horizon(histories.step, study.horizons)
    record = track_record(computed.origins, study.plan.record_horizon) if computed.origins else None
    deepest = next((o for o in computed.origins if o.back == study.plan.backtest_steps), None)
    by = taken(study.by, study.current_rows)
    model, carried = computed.model, study.for_report.carried
    calendar = model.hazards.calendar
    evidence = Evidence(
        concordance=held_out.concordance,
        backtest=deepest.concordance if deepest else None,
        people=len(distinct_codes(study.spells.person)),
        test_people=len(distinct_codes(test.person)),
        test_leavers=len(distinct_codes(test.person[test.exited])),
        judged_at=held_out.judged_at,
        record=record,
        calendar_factor=float(calendar.factors(headline).mean()) if calendar else 1.0,
        ranking=held_out.ranking,
        contrary=contrary_rates(study, computed.drivers, computed.effects),
    )
    model = replace(model, is_unranked=not evidence.ranks_hold)
    outlook = Outlook.of(model, histories, current, computed.forecast, by, carried, rng)

    files = outlook.tables | computed.past.tables | held_out.tables
    files |= {
        "drivers": drivers_table(computed.drivers),
        "effects": computed.effects,
        "models": _models_table(computed.blend),
    }
    if study.protected:
        protected = taken(study.protected, study.current_rows)
        files["impact"] = tables.flags_table(outlook.risk, protected)
    if computed.losses:
        files["losses"] = pd.DataFrame(computed.losses)
    if record and deepest:
        files["backtest"] = backtest_table(deepest)
        files["track_record"] = record.table
        if record.groups:
            files["track_record_groups"] = record.group_table

    figures = _figures(study, computed, evidence) | outlook.figures | computed.past.figures
    issued = outlook.issued(accuracy_ahead(outlook, evidence, files))
    model = replace(model, concordance=figures["concordance"], issued=issued)
    return Results(
        files,
        write_report(study, outlook, evidence, computed.past, files),
        figures,
        write_model(model),
    )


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
