"""Large groups whose people all stop appearing at once: closed, or only dropped from the export."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice

import numpy as np

from ...shared.errors import UserError
from ...shared.questions import as_pattern
from ...shared.table import Column, Table, fold
from ..report.wording import listed
from .leave import without_exits
from .spells import Layout, Spells

_LARGE, _NEARLY_ALL = 20, 0.95  # people in a group, and the share of them who go
_MOST_USUAL = 0.4  # of everyone else go in that period, and of the group in any other
_DWINDLING = 0.2  # more of the group than of everyone had gone in the period before
_MOST_OF_EXITS = 0.75  # are in a column's vanished groups; with more, it records the exits
_LEAP_YEAR = 366  # days
_MOST_COLUMNS, _MOST_CODES, _SAMPLED = 60, 200, 2000


@dataclass(frozen=True)
class VanishedGroup:
    column: str
    label: str
    period: int  # the last that has it
    places: np.ndarray  # in the spells, of the last rows of those who go

    @property
    def entry(self) -> str:
        return as_pattern(f"{self.column}={self.label}")

    def is_named_by(self, entry: str) -> bool:
        name = fold(f"{self.column}={self.label}")
        return name == fold(entry) or fnmatchcase(name, fold(entry))

    def described(self, labels: dict[int, str]) -> str:
        return (
            f"{len(self.places):,} people with {self.column!r} = {self.label} who were last seen "
            f"in {labels[self.period]}"
        )


def with_vanished_settled(
    table: Table, layout: Layout, spells: Spells, labels: dict[int, str], notes: list[str]
) -> tuple[Spells, list[str]]:
    """They have left, like anyone who stops appearing, unless `unlisted` names them.

    Also gives what the headline must say of that. `labels` are the periods', by step.
    """
    if layout.is_fixed:  # Only today's people matter then.
        return spells, []
    goes = spells.exited & (spells.time == 1) & (spells.last_row == spells.row)
    if layout.reason and layout.reason in table:
        goes &= table[layout.reason].missing[spells.row]
    if not (groups := _vanished_groups(table, layout, spells, goes)):
        return spells, []
    entries, recent = layout.unlisted, []
    for entry in entries:
        if not any(each.is_named_by(entry) for each in groups):
            raise UserError(
                f"--unlisted takes a group that vanishes, not {entry!r}; those are "
                f"{listed(each.entry for each in groups)}"
            )
    for group in groups:
        fate = "count as having left"
        if any(map(group.is_named_by, entries)):
            spells, fate = without_exits(spells, spells.row[group.places]), "count as no exit"
        elif spells.anchor.max() - spells.anchor[group.places[0]] <= _LEAP_YEAR:
            recent.append(group)
        notes.append(f"The {group.described(labels)} {fate}.")
    return spells, _assumed(recent)


def _assumed(recent: list[VanishedGroup]) -> list[str]:
    if not recent:
        return []
    count = len(np.unique(np.concatenate([each.places for each in recent])))
    return [
        f"Last year's leavers include {count:,} whose whole group went at once: "
        f"{listed([each.entry for each in recent], 3)}. If they only left the export, name the "
        "group with --unlisted."
    ]


def _vanished_groups(
    table: Table, layout: Layout, spells: Spells, goes: np.ndarray
) -> list[VanishedGroup]:
    """The largest first, less those that are part of another, as a division's departments are."""
    if np.bincount(spells.origin[goes].astype(np.intp)).max(initial=0) < _LARGE:
        return []
    columns = islice(_naming_groups(table, layout), _MOST_COLUMNS)
    found = [group for column in columns for group in _in_column(column, spells, goes)]
    kept, is_counted = [], np.zeros(len(spells), bool)
    for group in sorted(found, key=lambda group: -len(group.places)):
        if np.count_nonzero(~is_counted[group.places]) >= _LARGE:
            kept.append(group)
            is_counted[group.places] = True
    return kept


def _naming_groups(table: Table, layout: Layout) -> Iterator[Column]:
    """Those with labels, and then whole numbers that may be codes."""
    reserved = {table.flag_column(name).name for name in (layout.id, layout.period) if name}
    columns = [each for each in table.columns if each.name not in reserved and not each.problem]
    yield from (each for each in columns if each.kind == "category")
    for column in [each for each in columns if each.kind == "number"][:_MOST_COLUMNS]:
        values = np.unique(column.numbers()[:: len(table) // _SAMPLED + 1])
        if len(values) <= _MOST_CODES and not (values % 1 > 0).any():
            yield column


def _in_column(column: Column, spells: Spells, goes: np.ndarray) -> list[VanishedGroup]:
    groups, period = column.groups(), spells.origin.astype(np.intp)
    codes, periods = groups.codes[spells.row].astype(np.int64), period.max() + 1
    cells, counts = np.unique((codes * periods + period)[goes & (codes >= 0)], return_counts=True)
    large, found = cells[counts >= _LARGE], []
    if not large.size:
        return []
    everyone, all_going = np.bincount(period), np.bincount(period, goes)
    # The rows of each label that ever loses so many, by period.
    suspects = np.unique(large // periods)
    place = np.full(len(groups.labels) + 1, len(suspects))
    place[suspects] = np.arange(len(suspects))
    there, going = (
        np.bincount(place[codes] * periods + period, weights, (len(suspects) + 1) * periods)
        for weights in (None, goes)
    )
    there, going = there.reshape(-1, periods), going.reshape(-1, periods)
    for code, last in zip(*np.divmod(large, periods), strict=True):
        size, gone = there[place[code]], going[place[code]]
        if gone[last] < _NEARLY_ALL * size[last] or size[last + 1] > size[last] / 2:
            continue
        # Seasonal staff and those under notice all go every time.
        is_habit = gone.sum() - gone[last] > _MOST_USUAL * (size[:-1].sum() - size[last])
        is_general = all_going[last] - gone[last] >= _MOST_USUAL * (everyone[last] - size[last])
        # A mark that only leavers get dwindles, as does a site that is wound down.
        is_dwindling = last > 0 and gone[last - 1] > size[last - 1] * (
            all_going[last - 1] / max(everyone[last - 1], 1) + _DWINDLING
        )
        if not (is_habit or is_general or is_dwindling):
            places = np.flatnonzero(goes & (codes == code) & (period == last))
            found.append(VanishedGroup(column.name, groups.labels[code], int(last), places))
    # A year of leaving has a label that vanishes in each period, and hardly any other exits.
    records_exits = sum(len(each.places) for each in found) > _MOST_OF_EXITS * goes.sum()
    return [] if records_exits and len({each.period for each in found}) > 1 else found
