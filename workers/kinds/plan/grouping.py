"""The groups that a plan is made for, and the names by which a user's table can mean them."""

from dataclasses import dataclass, field, replace

import numpy as np

from ....shared.errors import UserError, did_you_mean
from ....shared.table import Groups, Table, fold
from ...histories import Histories
from ...people.groups import (
    SMALL_GROUPS,
    SMALLEST_GROUP,
    breakdown,
    told_apart,
    with_missing,
)
from ...people.impact import audited_groups
from ...stats.arrays import first_of_run, last_of_run, starts_of_runs

TOTAL = "all"
SEPARATOR = " / "
_MOST_GROUPS = 400


@dataclass(frozen=True)
class RecordedGroups:
    """Every group that the records hold, however small and whether or not it is still there."""

    codes: np.ndarray  # of each row of the spells
    labels: list[str]
    sizes: np.ndarray  # today
    resembles: dict[int, int] = field(default_factory=dict)  # for each that the user has added


@dataclass(frozen=True)
class PlanGroups:
    """Those with under five people today are pooled. The closed share a code after the last."""

    labels: list[str]
    of_recorded: np.ndarray  # each recorded group's code here

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def pool(self) -> int | None:
        """The code of the one that has the small groups."""
        return next(
            (c for c, label in enumerate(self.labels) if label.endswith(SMALL_GROUPS)), None
        )


def recorded_groups(table: Table, names: list[str], histories: Histories) -> RecordedGroups:
    spells = histories.spells
    codes, parts = np.zeros(len(spells), np.int64), [[]]
    for name in names:
        column = breakdown(table[name], spells.row)
        if histories.layout.shape == "panel":
            column = Groups(_without_gaps(column.codes, spells.person), column.labels)
        column = with_missing(column)
        count = len(column.labels)
        pairs, codes = np.unique(codes * count + column.codes, return_inverse=True)
        parts = [[*parts[pair // count], column.labels[pair % count]] for pair in pairs.tolist()]
    labels = [SEPARATOR.join(each) for each in parts]
    if names:
        labels = [f"{each} (group)" if each.casefold() == TOTAL else each for each in labels]
    sizes = np.bincount(codes[spells.current], minlength=len(labels))
    return RecordedGroups(codes, told_apart(labels) if names else [TOTAL], sizes)


def group_key(label: str) -> str:
    return "/".join(fold(part) for part in label.split("/"))


def with_new_groups(recorded: RecordedGroups, declared: list[str]) -> RecordedGroups:
    """Each is declared as NEW=OLD."""
    labels, resembles = list(recorded.labels), {}
    staffed = {group_key(labels[code]): code for code in np.flatnonzero(recorded.sizes).tolist()}
    for entry in declared:
        new, _, old = (part.strip() for part in entry.partition("="))
        if not new or not old:
            raise UserError(
                f"--new-group takes NEW=OLD, with the group it resembles, not {entry!r}"
            )
        if group_key(new) in map(group_key, [*labels, TOTAL, SMALL_GROUPS]):
            raise UserError(f"{new!r} is a group already; leave it out of --new-group")
        if group_key(old) not in staffed:
            hint = did_you_mean(old, [labels[code] for code in staffed.values()])
            raise UserError(f"--new-group needs a group with people today, not {old!r}{hint}")
        resembles[len(labels)] = staffed[group_key(old)]
        labels.append(new)
    sizes = np.pad(recorded.sizes, (0, len(resembles)))
    return replace(recorded, labels=labels, sizes=sizes, resembles=resembles)


def _without_gaps(codes: np.ndarray, person: np.ndarray) -> np.ndarray:
    """A blank is no move: it stands for the person's last group, or else for their next."""
    is_first = starts_of_runs(person)
    codes = codes[first_of_run(is_first | (codes >= 0))]
    return codes[last_of_run(is_first | np.roll(codes >= 0, 1))]


def plan_groups(recorded: RecordedGroups, reopened: set[int], names: list[str]) -> PlanGroups:
    """`reopened` are the recorded groups that a table of hires or targets names."""
    if unused := sorted(recorded.resembles.keys() - reopened):
        raise UserError(
            f"the new group {recorded.labels[unused[0]]!r} would stay empty; give it a row in a "
            "table of --hires or --target"
        )
    staffed = np.flatnonzero(recorded.sizes)
    if recorded.sizes.sum() < SMALLEST_GROUP:  # Even their pool would be too small to name.
        return PlanGroups([TOTAL], np.zeros(len(recorded.labels), np.int32))
    people = Groups(np.repeat(np.arange(len(recorded.labels)), recorded.sizes), recorded.labels)
    pooled = audited_groups(people)
    empty = sorted(reopened - set(staffed.tolist()))
    labels = [*pooled.labels, *(recorded.labels[code] for code in empty)]
    if len(labels) > _MOST_GROUPS:
        raise UserError(
            f"--group {','.join(names)} gives {len(labels):,} groups, and the limit is "
            f"{_MOST_GROUPS}; give fewer or broader columns"
        )
    codes = np.full(len(recorded.labels), len(labels), np.int32)
    codes[people.codes] = pooled.codes
    codes[empty] = np.arange(len(pooled.labels), len(labels))
    return PlanGroups(labels, codes)


def grouping_notes(recorded: RecordedGroups, groups: PlanGroups) -> list[str]:
    notes = []
    if (pool := groups.pool) is not None:
        count = np.count_nonzero(groups.of_recorded == pool)
        notes.append(
            f"The {count:,} smallest groups are planned as one, {groups.labels[pool]}, so that no "
            f"row is about fewer than {SMALLEST_GROUP} of today's people."
        )
    for new, old in recorded.resembles.items():
        like = groups.labels[groups.of_recorded[old]]
        notes.append(f"{recorded.labels[new]} is new, and its hires resemble those of {like}.")
    if closed := np.count_nonzero(groups.of_recorded == len(groups)):
        notes.append(
            f"Groups that have nobody today count as closed, and get no hires or moves: "
            f"{closed:,} of {len(recorded.labels):,}."
        )
    return notes
