"""A roster of current staff, joined to a file of leavers with the same columns: one table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..specs.reading import ReadOptions
from .cells import Cells, RawTable, Wanted
from .ids import match_ids
from .per_file import PerFile
from .snapshots import bare_name, stack_parts

_MOST = 0.5


@dataclass(frozen=True)
class ReadTable:
    """DATA or a joined table, before its cells are interpreted, with how it is to be read."""

    label: str
    raw: RawTable
    options: ReadOptions
    wanted: Wanted
    ids: list[str]
    like: Mapping[str, Any]

    @property
    def by_name(self) -> dict[str, Cells]:
        return dict(zip(map(bare_name, self.raw.names), self.raw.columns, strict=True))

    @property
    def people(self) -> list[str]:
        cells = self.by_name.get(bare_name(self.wanted.id or ""))
        return [] if cells is None else [text for text in cells.as_text().texts if text]


def with_leavers_added(tables: list[ReadTable]) -> list[ReadTable]:
    """DATA comes first. Any table of its leavers becomes more of its rows, and is no join."""
    data, *others = tables
    leavers = [each for each in others if _has_leavers_of(data, each)]
    if not leavers:
        return tables
    for each in leavers:  # DATA's spellings hold, so that a model fits a later roster alone.
        names = {bare_name(name): name for name in data.raw.names}
        names[bare_name(each.wanted.id or "")] = names[bare_name(data.wanted.id or "")]
        each.raw.names = [names.get(bare_name(name), name) for name in each.raw.names]
    parts = [(each.label, each.raw) for each in [data, *leavers]]
    raw = stack_parts(parts, data.options, data.wanted)
    raw.notes += [
        f"{each.label} has the columns of {data.label} and other people, so they are added."
        for each in leavers
    ]
    joins = [each for each in others if not any(each is added for added in leavers)]
    return [replace(data, raw=raw), *joins]


def _has_leavers_of(data: ReadTable, other: ReadTable) -> bool:
    """It has other people, the job's columns that vary in DATA, and one that does not: the exit.

    A company's ratings, joined to one team's roster, have other people too, but no hire dates.
    """
    if PerFile(other.options).get(other.label, "unmatched") or not data.wanted.id:
        return False
    own, theirs = data.by_name, other.by_name
    named = {bare_name(name.partition("=")[0]) for name in data.wanted.named}
    named.discard(bare_name(data.wanted.id))
    in_data = {name for name in named & own.keys() if _varies(own[name])}
    if not in_data or not in_data <= theirs.keys():
        return False
    if all(_is_mostly_blank(theirs[name]) for name in (named - in_data) & theirs.keys()):
        return False
    people, known = other.people, data.people
    return bool(people and known and np.mean(match_ids(people, known) < 0) > _MOST)


def _varies(cells: Cells) -> bool:
    """Unlike a roster's exit dates or status, which are blank, 9999-12-31 or Active."""
    return bool(cells.as_text().counts.max() <= _MOST * len(cells))


def _is_mostly_blank(cells: Cells) -> bool:
    return bool(cells.blank().mean() > _MOST)
