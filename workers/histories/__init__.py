"""From any HR export to who was there when. A kind whose spec is a `HistorySpec` needs only:

table = read_export(job.input(), spec)
table, histories = with_joins(table, histories_of(table, spec))
roles = roles_of(table, spec, histories, training=np.arange(len(histories.spells)))
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...shared.errors import UserError
from ...shared.questions import asking
from ...shared.specs.survival import HistorySpec
from ...shared.table import Table, read_table
from ..people.roles import Roles, assign_roles, ruled_on
from .dates import read_dates
from .discontinued import Discontinuations
from .joins import JoinedRecords, with_joins
from .labels import with_event_checked
from .leaks import LeakSample
from .panel import read_panel
from .repeats import with_people_found
from .spells import Histories, Layout, Spells, read_people
from .tenure import read_durations

__all__ = [
    "Histories",
    "Layout",
    "Spells",
    "histories_of",
    "read_export",
    "read_histories",
    "roles_of",
    "with_joins",
]


def read_export(path: Path, spec: HistorySpec, *, test_column: str | None = None) -> Table:
    named = [*Layout.of(spec).columns, test_column, *spec.features]
    exact = [spec.duration, spec.period]
    return read_table(
        path, spec, label=spec.data.name, named=named, ids=[spec.id], exact=exact, over_time=True
    )


def histories_of(table: Table, spec: HistorySpec, *, test_column: str | None = None) -> Histories:
    """Nothing is inferred from the exits of those whom `test_column` marks."""
    layout = Layout.of(spec)
    for name in layout.columns:
        table.flag_column(name)
    if layout.event:
        table.flags(layout.event)  # A value that no row has is more likely a slip than a fact.
    if layout.present:
        table.flags(layout.present)
    if layout.rehire_date not in (None, "none"):
        table.flag_column(layout.rehire_date)
    settled = [*spec.exclude, *(name for name in spec.include if name in table)]
    if test_column:
        settled.append(table.flag_column(test_column).name)
    unseen = _marked(table, test_column)
    histories = read_histories(table, layout, settled=set(table.resolve(settled)), unseen=unseen)
    histories = _for_newer_files(table, histories)
    if layout.id:
        return histories
    reserved = {table.flag_column(name).name for name in [*layout.columns, test_column] if name}
    return with_people_found(table, histories, reserved | ruled_on(table, spec))


def roles_of(
    table: Table,
    spec: HistorySpec,
    histories: Histories,
    *,
    training: np.ndarray,
    test_column: str | None = None,
) -> Roles:
    """`training` are the places in `histories.spells` from which leaks may be judged."""
    layout = histories.layout
    return assign_roles(
        table,
        spec,
        reserved=[*layout.columns, *histories.markers, test_column],
        people=table[layout.id].groups().codes if layout.id else None,
        rules=[
            _leak_sample(table, histories, training, test_column).leak,
            Discontinuations(histories).discontinued,
        ],
    )


def read_histories(
    table: Table, layout: Layout, *, settled: set[str], unseen: np.ndarray | None = None
) -> Histories:
    """`settled` are columns that the user has ruled on, and so are not taken for a status.

    Nothing is inferred from the exits of the `unseen` rows.
    """
    joined = JoinedRecords(table, layout) if table.joins else None
    table = joined.undated() if joined else table
    if layout.period and layout.event and table.flag_column(layout.event).joined_from:
        # The snapshots say who left, and the table of exits only says how.
        found = read_panel(table, replace(layout, event=None, present=None), settled)
        if found.layout.event:
            return found
        return replace(found, layout=replace(found.layout, event=layout.event))
    layout = with_event_checked(table, layout)
    if layout.period:
        return read_panel(table, layout, settled)
    if not layout.start:
        return read_durations(table, layout)
    unseen = np.zeros(len(table), bool) if unseen is None else unseen
    histories = read_dates(table, layout, unseen)
    may_change = histories.layout.shape == "dates" and not layout.is_fixed
    if joined and may_change and joined.need_periods(histories):
        # With one row a spell, a rating could only be seen from the hire, or with hindsight.
        in_periods = replace(layout, shape="panel", leave=layout.leave or "none")
        return read_dates(table, in_periods, unseen)
    return histories


def _for_newer_files(table: Table, histories: Histories) -> Histories:
    """Adds to the layout what this file has shown, so that another is read in the same way."""
    layout, spells = replace(histories.layout, is_fixed=True), histories.spells
    if layout.event:
        if table.flag_column(layout.event).joined_from:
            table = JoinedRecords(table, layout).undated()
        groups = table.flag_column(layout.event).groups()
        rows = spells.row if layout.shape == "panel" else spells.row[spells.current]
        codes = np.unique(groups.codes[rows])
        layout = replace(layout, staying=tuple(groups.labels[code] for code in codes[codes >= 0]))
    return replace(histories, layout=layout)


def _leak_sample(
    table: Table, histories: Histories, training: np.ndarray, test_column: str | None
) -> LeakSample:
    """Columns were filled in as of the export, so they are judged by exits after `as_of` too."""
    layout = histories.layout
    if layout.as_of and layout.shape != "durations":
        since = histories.facts["observed_from"]
        whole = replace(layout, as_of=None, observed_from=since, few_exits="real")
        held = read_people(table, layout).codes[np.delete(histories.spells.row, training)]
        with suppress(UserError):  # `as_of` may be there to leave out a faulty last period.
            with asking({}):
                later = read_histories(table, whole, settled=set(table.names))
                later_table, later = with_joins(table, later)
            table, histories = later_table, later
            unseen = _marked(table, test_column)[later.spells.row]
            training = np.flatnonzero(~np.isin(later.spells.person, held) & ~unseen)
    return LeakSample(table, histories, training)


def _marked(table: Table, test_column: str | None) -> np.ndarray:
    return table.flags(test_column).yes if test_column else np.zeros(len(table), bool)
