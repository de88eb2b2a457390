"""The groups of a `by` or `protected` column, by one rule for every kind."""

import math
from dataclasses import dataclass

import numpy as np

from ...shared.table import Column, Groups
from ..stats.arrays import distinct_codes
from ..stats.bands import band_cuts
from . import vocabulary

MISSING = "(missing)"
SMALL_GROUPS = "(small groups)"
AND_SMALL_GROUPS = f" + {SMALL_GROUPS}"  # after the name of a larger group that has taken them in
SMALLEST_GROUP = 5
_BANDS = 5
_WIDEST_SCALE = 12  # from its lowest point to its highest
_ROUNDING = 0.05  # of the interquartile range, at most
_DAYS_TO_ROUND = 730  # dates that span more are given to the month
_MOST_UNBANDED, _MOST_UNNAMED_CODES = 12, 50
_OLDER_FROM = 40  # where the US Age Discrimination in Employment Act begins
_YOUNGEST, _OLDEST, _SHARE_OF_AGES = 14, 100, 0.9


def breakdown(column: Column, rows: np.ndarray) -> Groups:
    """The group of each of `rows`, or -1 where it has no value.

    An age in years parts at 40. Labels, codes such as a team number, and any column of up to 12
    values stay as they are. Other numbers and dates go in five bands, as even as ties allow.
    """
    missing = column.missing[rows]
    if column.is_ordered and not missing.all():
        values = column.positions()[rows]
        if _is_age(column, values[~missing]):
            codes = np.where(missing, -1, values >= _OLDER_FROM).astype(np.int32)
            return Groups(codes, [f"under {_OLDER_FROM}", f"{_OLDER_FROM} or over"])
        if column.distinct > _MOST_UNBANDED and not _is_code(column, values[~missing]):
            return in_bands(column, rows)
    groups = column.groups()
    return Groups(groups.codes[rows], groups.labels)


def in_bands(column: Column, rows: np.ndarray) -> Groups:
    missing = column.missing[rows]
    bands = learn_bands(column, rows[~missing], _BANDS)
    codes = np.searchsorted(bands.cuts, column.positions()[rows])
    return Groups(np.where(missing, -1, codes).astype(np.int32), bands.labels)


def _is_age(column: Column, values: np.ndarray) -> bool:
    """The values tell a person's age from an age group's number or an account's age in days."""
    if column.kind != "number" or not vocabulary.AGE.occur_in(column.name):
        return False
    return bool(np.mean((values >= _YOUNGEST) & (values <= _OLDEST)) >= _SHARE_OF_AGES)


def _is_code(column: Column, values: np.ndarray) -> bool:
    if column.kind != "number" or (values % 1).any():
        return False
    if vocabulary.CODES.end(column.name):
        return True
    return column.distinct <= _MOST_UNNAMED_CODES and not vocabulary.AMOUNTS.occur_in(column.name)


@dataclass(frozen=True)
class Bands:
    cuts: np.ndarray  # a value above cut i - 1 and up to cut i is in band i
    labels: list[str]


def learn_bands(
    column: Column, rows: np.ndarray, count: int, people: np.ndarray | None = None
) -> Bands:
    """At most `count` bands of greatest entropy, from `rows`, which all have a value.

    No label gives away one person's value. `people` has the person on each of `rows`.
    """
    values = column.positions()[rows]
    distinct, place = np.unique(values, return_inverse=True)
    cuts = band_cuts(values, count)
    edges = np.array([0, *np.searchsorted(distinct, cuts, side="right"), len(distinct)])
    lows, highs = edges[:-1], edges[1:] - 1
    holders = head_counts(place, len(distinct), people)
    is_scale = np.ptp(distinct) <= _WIDEST_SCALE and not (distinct % 1).any()
    if is_scale:
        holders[:] = SMALLEST_GROUP  # a point of a scale is no one's own
    # An extreme is known to be the best paid's, or the oldest's, so it is left open.
    below, above = np.cumsum(holders), np.cumsum(holders[::-1])[::-1]
    inner = np.flatnonzero(np.minimum(below, above) >= SMALLEST_GROUP)
    if not len(inner):
        return Bands(cuts, [f"band {number + 1}" for number in range(len(lows))])
    least, most = inner[0], inner[-1]
    ends = np.unique(np.concatenate([lows, highs]).clip(least, most))
    if column.kind == "number" and not is_scale:
        texts = _number_labels(distinct[ends], values, holders[ends] < SMALLEST_GROUP)
    else:
        holding = np.empty(len(distinct), np.intp)
        holding[place] = rows
        texts = column.texts_at(holding[ends])
    if column.kind == "date" and np.ptp(values) > _DAYS_TO_ROUND:
        texts = [text[: len("2024-01")] for text in texts]
    names = dict(zip(ends.tolist(), texts, strict=True))

    def label(low: int, high: int) -> str:
        if high < least:
            return f"under {names[least]}"
        if low > most:
            return f"over {names[most]}"
        if low < least:
            return "any value" if high > most else f"up to {names[high]}"
        if high > most:
            return f"{names[low]} or more"
        return names[low] if names[low] == names[high] else f"{names[low]} to {names[high]}"

    return Bands(cuts, told_apart(list(map(label, lows, highs))))


def _number_labels(ends: np.ndarray, values: np.ndarray, is_rare: np.ndarray) -> list[str]:
    """An end that few people have is rounded."""
    if is_rare.any():
        spread = float(np.ptp(np.quantile(values, [0.25, 0.75])) or np.ptp(values))
        places = -math.floor(math.log10(spread) + math.log10(_ROUNDING))
        ends = np.where(is_rare, [round(end, places) + 0.0 for end in ends.tolist()], ends)
    for digits in (4, 8, 17):
        names = [f"{v:.0f}" if abs(v) >= 10**digits else f"{v:.{digits}g}" for v in ends]
        if len(set(names)) == len(set(ends)):
            return names
    raise AssertionError("17 digits tell any two floats apart")


def told_apart(labels: list[str]) -> list[str]:
    """Equal labels are numbered."""
    return [
        f"{label} ({labels[: place + 1].count(label)})" if labels.count(label) > 1 else label
        for place, label in enumerate(labels)
    ]


def head_counts(codes: np.ndarray, count: int, people: np.ndarray | None = None) -> np.ndarray:
    """How many people have each of `count` codes. `people` has each row's, if some have several."""
    if people is not None:
        codes = distinct_codes(people.astype(np.int64) * count + codes) % count
    return np.bincount(codes, minlength=count)


def with_missing(groups: Groups) -> Groups:
    """Those with no value as one more group, the last."""
    return Groups(
        np.where(groups.codes < 0, len(groups.labels), groups.codes), [*groups.labels, MISSING]
    )


def members_of(groups: Groups) -> dict[str, np.ndarray]:
    """The rows of each group that has any, with the missing last."""
    groups = with_missing(groups)
    ends = np.cumsum(np.bincount(groups.codes))[:-1]
    parts = np.split(np.argsort(groups.codes, kind="stable"), ends)
    return {label: part for label, part in zip(groups.labels, parts, strict=False) if len(part)}


def merge_small(groups: Groups, people: np.ndarray | None = None) -> Groups:
    """Pool the groups of under five people, so that a report shows no one's own result.

    If the pool is itself under five, the next smallest group joins it. Missing becomes a group.
    `people` is each row's code for its person, where one has several rows.
    """
    groups = with_missing(groups)
    sizes = head_counts(groups.codes, len(groups.labels), people)
    stands = sizes >= SMALLEST_GROUP
    pooled = head_counts(stands[groups.codes].astype(int), 2, people)[0]
    if 0 < pooled < SMALLEST_GROUP and stands.any():
        stands[np.where(stands, sizes, len(groups.codes) + 1).argmin()] = False
    labels = [groups.labels[code] for code in np.flatnonzero(stands)]
    renumbered = np.where(stands, np.cumsum(stands) - 1, len(labels)).astype(np.int32)
    if sizes[~stands].any():
        labels.append(SMALL_GROUPS)
    return Groups(renumbered[groups.codes], labels)


def taken(columns: dict[str, Groups], rows: np.ndarray) -> dict[str, Groups]:
    return {name: Groups(groups.codes[rows], groups.labels) for name, groups in columns.items()}
