"""The part of a study that describes the records. A job with too few people has only this."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .....shared.specs.survival import SurvivalSpec
from .....shared.table import Groups, Table
from ....histories import Histories, Spells, roles_of
from ....kind import Prepared
from ....people.carried import carried_columns
from ....people.findings import Finding, Role
from ....people.groups import breakdown
from ....people.roles import Roles
from ...hazards import Features, TimeGrid
from ..encoding import Encoder, fit_encoder
from ..forecaster import read_groups
from .causes import Causes, read_causes
from .screening import screen_columns

_CARRIED = Finding(Role.EXCLUDED, "carried to forecast.csv, and not modelled")


@dataclass(frozen=True)
class ReportInputs:
    """What no model needs."""

    ranked: list[str]  # the modelled columns, first those that say most about exits
    carried: dict[str, list[str]]  # for each current person
    job_groups: dict[str, Groups]  # for each of `Histories.jobs`
    unmarked: np.ndarray  # by the file's row: whether an exit there is one that `event` leaves out
    shortfall: str | None  # why there is no model

    def marked_exits(self, spells: Spells) -> np.ndarray:
        """The exits that curves, drivers and reasons are about. The others censor."""
        return spells.exited & ~self.unmarked[spells.last_row]


@dataclass(frozen=True)
class Workforce:
    """A `SurvivalStudy` has these fields too, and can be read as one."""

    is_shared: ClassVar = True

    histories: Histories
    encoder: Encoder
    features: Features
    by: dict[str, Groups]
    for_report: ReportInputs


def without_carried(table: Table, spec: SurvivalSpec, roles: Roles) -> Roles:
    return roles.without(set(table.resolve(spec.carry)) & set(roles.features), _CARRIED)


def report_inputs(
    table: Table,
    spec: SurvivalSpec,
    histories: Histories,
    causes: Causes | None,
    ranked: list[str],
    shortfall: str | None = None,
) -> ReportInputs:
    spells, jobs, event = histories.spells, histories.jobs, histories.layout.event
    unmarked = np.zeros(len(table), bool)
    if event and causes and causes.is_last_unmarked:
        unmarked = ~table.flags(event).yes
    by = table.resolve(spec.by)
    return ReportInputs(
        ranked=ranked,
        carried=carried_columns(table, spec.carry, spells.row[spells.current]),
        job_groups={name: breakdown(table[name], jobs.row) for name in by} if jobs else {},
        unmarked=unmarked,
        shortfall=shortfall,
    )


def prepare_description(
    table: Table, spec: SurvivalSpec, histories: Histories, shortfall: str
) -> Prepared:
    spells, panel = histories.spells, histories.layout.shape == "panel"
    everyone = np.arange(len(spells))
    roles = roles_of(table, spec, histories, training=everyone, test_column=spec.test_column)
    roles = without_carried(table, spec, roles)
    grid = (
        TimeGrid.regular(1) if panel else TimeGrid.fitted(spells.time, spells.exited, spells.entry)
    )
    names, roles = screen_columns(table, spec, roles, spells, grid, panel=panel)
    encoder = fit_encoder(table, histories, everyone, names, paper=False)
    workforce = Workforce(
        histories,
        encoder,
        encoder.encode(table, histories.layout, spells).features,
        read_groups(table, roles.by, spells),
        report_inputs(table, spec, histories, read_causes(table, histories), names, shortfall),
    )
    work = f"Describe what happened, with no forecast, since {shortfall}."
    return Prepared(workforce, work, roles.describe(table), roles.left_out, histories.notes)
