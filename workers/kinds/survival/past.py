"""What happened: the units that describe the records, and that need no model."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ....shared.specs.survival import SurvivalSpec
from ...histories.periods_ahead import steps_a_year
from ...kind import JobContext, Unit
from ...models.retention.fitting.workforce import Workforce
from ...people.groups import SMALLEST_GROUP, merge_small
from .curves import curves_table, early_attrition_table, tenures_of
from .hazard_ratios import MOST_ROWS, MOST_TERMS, AdjustedRatios, adjusted_ratios
from .stints import stints_of
from .turnover import PastLeavers, recent_leavers, turnover_table

_BYTES_A_ROW, _BYTES_A_TERM = 200, 40


@dataclass(frozen=True)
class Movements:
    tables: dict[str, pd.DataFrame]
    recent: list[PastLeavers]  # the last year, and those before


@dataclass(frozen=True)
class WhatHappened:
    movements: Movements
    ratios: AdjustedRatios

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return self.movements.tables | {"hazard_ratios": self.ratios.table}

    @property
    def figures(self) -> dict[str, Any]:
        recent = self.movements.recent
        return {"last_year": vars(recent[0]) | {"share": recent[0].share}} if recent else {}


def past_units(workforce: Workforce) -> list[Unit]:
    rows = len(workforce.histories.spells)
    to_fit = rows * _BYTES_A_ROW + min(rows, MOST_ROWS) * MOST_TERMS * _BYTES_A_TERM
    return [
        Unit(compare_hazards, memory=to_fit, for_report=True),
        Unit(count_movements, memory=rows * _BYTES_A_ROW, for_report=True),
    ]


def what_happened(job: JobContext[SurvivalSpec]) -> WhatHappened:
    return WhatHappened(job.result_of(count_movements), job.result_of(compare_hazards))


def compare_hazards(job: JobContext[SurvivalSpec]) -> AdjustedRatios:
    return ratios_of(job.prepared_as(Workforce))


def ratios_of(workforce: Workforce) -> AdjustedRatios:
    ranked = list(dict.fromkeys([*workforce.by, *workforce.for_report.ranked]))
    spells = workforce.histories.spells
    spells = replace(spells, exited=workforce.for_report.marked_exits(spells))
    histories = replace(workforce.histories, spells=spells)
    return adjusted_ratios(histories, workforce.encoder, workforce.features, ranked)


def count_movements(job: JobContext[SurvivalSpec]) -> Movements:
    return movements_of(job.prepared_as(Workforce))


def movements_of(workforce: Workforce) -> Movements:
    histories, by, inputs = workforce.histories, workforce.by, workforce.for_report
    person = histories.spells.person
    if histories.jobs:
        by, person = inputs.job_groups, histories.jobs.person
    stints = None if histories.layout.shape == "durations" else stints_of(histories)
    tenures = tenures_of(histories, stints, by, inputs.unmarked)
    tables = {
        "curves": curves_table(tenures, histories.step),
        "early_attrition": early_attrition_table(tenures, histories),
    }
    if stints is None:
        return Movements(tables, [])
    pooled = {name: merge_small(groups, person) for name, groups in by.items()}
    if len(set(person.tolist())) < SMALLEST_GROUP:
        pooled = {}
    turnover = turnover_table(stints, pooled).assign(as_of=histories.facts["as_of"])
    recent = recent_leavers(stints, max(round(steps_a_year(histories.step) or 1), 1))
    return Movements({"turnover": turnover} | tables, recent)
