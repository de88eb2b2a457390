"""The kinds of exit, which compete: those of `reason`, and those that `event` does not mark."""

from dataclasses import dataclass

import numpy as np

from .....shared.table import Groups, Table
from ....histories import Histories, Spells
from ....histories.spells import count_people
from ....people.groups import SMALLEST_GROUP
from ....stats.arrays import distinct_codes

_MAX_CAUSES = 6
_OTHER = "other"


@dataclass(frozen=True)
class Causes:
    codes: np.ndarray  # of each row's exit; -1 where nobody left
    labels: list[str]
    is_last_unmarked: bool  # whether the last kind is the exits that `event` does not mark


def read_causes(table: Table, histories: Histories) -> Causes | None:
    layout, spells, notes = histories.layout, histories.spells, histories.notes
    marked = spells.exited
    if layout.event:
        marked = marked & table.flags(layout.event, must_occur=False).yes[spells.last_row]
    counts = [
        len(distinct_codes(spells.person[rows])) for rows in (marked, spells.exited & ~marked)
    ]
    is_split = min(counts) >= SMALLEST_GROUP
    if not is_split:
        if counts[1]:
            notes.append(
                f"Too few exits are, or are not, {layout.event!r} to tell them apart, so the "
                "forecast is of all exits."
            )
        marked = spells.exited
    kinds = Groups(np.zeros(len(spells), np.int32), [_event_label(layout.event or "")])
    if layout.reason:
        reasons = _commonest(table[layout.reason].groups(), spells, marked, is_split=is_split)
        if len(reasons.labels) > 1:
            kinds = reasons
        elif not is_split:
            notes.append(
                f"{layout.reason!r} has no two kinds of exit with 5 leavers each, so is not used."
            )
    labels = [*kinds.labels, _OTHER] if is_split else kinds.labels
    if len(labels) < 2:
        return None
    codes = np.where(marked, kinds.codes, np.where(spells.exited, len(kinds.labels), -1))
    return Causes(codes.astype(np.int32), labels, is_split)


def _event_label(event: str) -> str:
    label = event.rpartition("=")[2].replace(",", " or ")
    return event if label.casefold() in (_OTHER, "1", "yes", "true") else label


def _commonest(groups: Groups, spells: Spells, among: np.ndarray, *, is_split: bool) -> Groups:
    """The commonest reasons for these rows' exits, and then the rare and the missing as one."""
    codes = groups.codes[spells.last_row]
    exits = groups.codes[np.unique(spells.last_row[among])]
    counts = np.bincount(exits + 1, minlength=len(groups.labels) + 1)[1:]
    people = count_people(codes[among] + 1, spells.person[among])[1:]
    common = [
        code
        for code in np.argsort(-counts, kind="stable")[:_MAX_CAUSES]
        if counts[code] and people[code] >= SMALLEST_GROUP
        if groups.labels[code].casefold() != _OTHER
    ]
    labels = [groups.labels[code] for code in common]
    if counts[common].sum() < len(exits):
        labels.append("other reasons" if is_split else _OTHER)
    renumber = np.full(len(counts) + 1, len(common), np.int32)
    renumber[common] = np.arange(len(common))
    return Groups(renumber[codes], labels)
