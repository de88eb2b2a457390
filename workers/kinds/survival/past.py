"""What happened: the units that describe the records, and that need no model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ....shared.specs.survival import SurvivalSpec
from ....shared.table import Groups
from ...kind import JobContext, Unit
from ...models.retention.fitting import memory
from ...models.retention.fitting.workforce import Workforce
from ...models.retention.recent_past import PastLeavers, recent_leavers
from ...models.retention.stints import stints_of
from .curves import curves_table, early_attrition_table, tenures_of
from .hazard_ratios import MOST_ROWS, MOST_TERMS, AdjustedRatios, adjusted_ratios
from .turnover import turnover_table

_BYTES_A_ROW, _BYTES_A_TERM = 320, 40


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
    to_count = memory.to_read(workforce) + rows * _BYTES_A_ROW
    to_fit = to_count + min(rows, MOST_ROWS) * MOST_TERMS * _BYTES_A_TERM
    return [
        Unit(compare_hazards, memory=to_fit, for_report=True),
        Unit(count_movements, memory=to_count, for_report=True),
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
    if histories.jobs and _are_within(by, person, inputs.job_groups, histories.jobs.person):
        by, person = inputs.job_groups, histories.jobs.person
    else:
        histories = replace(histories, jobs=None)
    stints = None if histories.layout.shape == "durations" else stints_of(histories)
    tenures = tenures_of(histories, stints, by, inputs.unmarked)
    tables = {
        "curves": curves_table(tenures, histories.step),
        "early_attrition": early_attrition_table(tenures, histories),
    }
    if stints is None:
        return Movements(tables, [])
    turnover = turnover_table(stints, by, person).assign(as_of=histories.facts["as_of"])
    recent = recent_leavers(stints, histories.step)
    return Movements({"turnover": turnover} | tables, recent)


def _are_within(
    by: dict[str, Groups], person: np.ndarray, job_groups: dict[str, Groups], job_person: np.ndarray
) -> bool:
    """Whether a job history's own rows show everyone's groups. A joined table may hold moves."""

    def pairs(groups: Groups, people: np.ndarray) -> np.ndarray:
        return people.astype(np.int64) * 2**32 + groups.codes

    return all(
        groups.labels == job_groups[name].labels
        and np.isin(pairs(groups, person), pairs(job_groups[name], job_person)).all()
        for name, groups in by.items()
    )
