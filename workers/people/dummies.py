"""Yes/no columns that are the groups of one attribute: at most one of them is ticked."""

from collections.abc import Sequence

import numpy as np

from ...shared.table import Column, Groups
from ..stats.exact import fisher_exact

NONE_OF_THESE, SEVERAL = "(none of these)", "(several)"
_MOST_OVERLAP = 1 / 3  # of a dummy's ticks are on rows that others of its set tick
_MOST_SLIPS = 0.05  # of the overlap with a whole set that chance would give


def is_dummy(column: Column) -> bool:
    if column.problem or column.distinct > 2:
        return False
    if column.kind == "number":
        return bool(np.isin(column.numbers()[~column.missing], (0, 1)).all())
    return column.kind in ("yes/no", "empty") or column.distinct == 1


def keeps_apart(dummy: Column, others: Sequence[Column]) -> bool:
    """Unlike `minority` beside `black`, or `pregnant` beside `female`."""
    ticks = _ticks(dummy)
    return all(
        (ticks & other).sum() <= _MOST_OVERLAP * min(ticks.sum(), other.sum())
        for other in map(_ticks, others)
    )


def further_members(
    members: Sequence[Column],
    candidates: Sequence[Column],
    level: float,
    once: np.ndarray | slice = slice(None),
) -> list[Column]:
    """The candidates that exclude this set beyond chance, by Fisher's test at p < `level`.

    The surest joins first, and the next must exclude that too. `once` has a row for each person.
    """
    members, found = list(members), []
    while candidates:
        in_set = np.any([_ticks(column) for column in members], axis=0)
        is_asked = np.any([_is_answered(column) for column in members], axis=0)
        slips = _MOST_SLIPS if len(members) > 1 else 0.0
        excluding = []
        for column in candidates:
            known = (is_asked & _is_answered(column))[once]
            own, theirs = _ticks(column)[once][known], in_set[once][known]
            ticked, both, rest = int(own.sum()), int((own & theirs).sum()), int((~own).sum())
            if ticked and rest and both <= slips * ticked * theirs.mean():
                p = fisher_exact(both, ticked, int(theirs.sum()) - both, rest)
                excluding.append((p, column))
        excluding.sort(key=lambda each: each[0])
        if not excluding or excluding[0][0] >= level:
            break
        surest, *candidates = (column for _, column in excluding)
        members.append(surest)
        found.append(surest)
    return found


def as_one(dummies: Sequence[Column], rows: np.ndarray) -> Groups:
    ticks = np.array([_ticks(column)[rows] for column in dummies])
    is_blank = np.all([column.missing[rows] for column in dummies], axis=0)
    if all(column.distinct <= 1 for column in dummies):  # tick boxes, whose blank is a no
        is_blank[:] = False
    count = ticks.sum(axis=0)
    codes = np.select(
        [is_blank, count == 0, count > 1],
        [-1, len(dummies), len(dummies) + 1],
        ticks.argmax(axis=0),
    )
    labels = [*(column.name for column in dummies), NONE_OF_THESE, SEVERAL]
    return Groups(codes.astype(np.int32), labels)


def _ticks(column: Column) -> np.ndarray:
    return column.numbers() == 1 if column.kind in ("number", "yes/no") else ~column.missing


def _is_answered(column: Column) -> np.ndarray:
    """The blank of a tick box is a no."""
    return ~column.missing | (column.distinct <= 1)
