"""Selection rates and impact ratios, as the four-fifths rule of adverse impact reads them."""

import math
from collections.abc import Mapping, Sequence
from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...shared.table import Groups
from ..report.wording import listed
from ..stats.exact import fisher_exact
from ..stats.intervals import wilson
from .effects import effective_sizes
from .groups import (
    AND_SMALL_GROUPS,
    MISSING,
    SMALL_GROUPS,
    SMALLEST_GROUP,
    head_counts,
    merge_small,
    with_missing,
)

FOUR_FIFTHS = 0.8
SMALLEST_REFERENCE_SHARE = 0.02
SIGNIFICANT = 0.05  # two-sided
LEAST_BOUND_TO_PASS = 0.6  # an interval that reaches lower leaves a large shortfall open
UNNAMED = [MISSING, SMALL_GROUPS]  # these are neither judged nor compared with
_ROUNDING = 1e-12  # 4/10 over 5/10 is four fifths, whatever its last bit
_TIED = 1e-5  # of the scores' standard deviation
_COLUMNS = ["column", "group", "n", "selection_rate", "impact_ratio", "low", "high"]


class ImpactVerdict(StrEnum):
    PASSES = "passes"
    FAILS = "fails"
    TOO_FEW = "too few to say"


def select(scores: np.ndarray, share: float) -> np.ndarray:
    """1 for the highest `share` of scores, else 0. Ties at the cut share the places left."""
    _, place, counts = np.unique(-scores, return_inverse=True, return_counts=True)
    places_left = share * len(scores) - (np.cumsum(counts) - counts)
    return np.clip(places_left / counts, 0, 1)[place]


def cut_scores(scores: np.ndarray, shares: Sequence[float]) -> list[float]:
    """For each share, a cut that the highest so many reach, and all who tie with the last of them.

    It is a round number in the gap below them, so it is no one's own score, and the last digits of
    a prediction decide nothing.
    """
    falling = np.sort(scores)[::-1]
    least_gap = _TIED * (scores.std() if np.ptp(scores) else abs(falling[0]) or 1)
    falling = np.append(falling, falling[-1] - 1000 * least_gap)
    lasts = np.flatnonzero(falling[:-1] - falling[1:] > least_gap)
    cuts = []
    for share in shares:
        last = lasts[np.searchsorted(lasts, round(share * len(scores)) - 1)]
        above, below = float(falling[last]), float(falling[last + 1])
        places = math.ceil(-math.log10((above - below) / 2))
        cuts.append(round((above + below) / 2, places))
    return cuts


def audited_groups(groups: Groups, people: np.ndarray | None = None) -> Groups:
    """`merge_small`, but a group that takes in the last few people keeps its name.

    Otherwise two people of a third sex would take all women out of the audit.
    """
    merged, groups = merge_small(groups, people), with_missing(groups)
    sizes = head_counts(groups.codes, len(groups.labels), people)
    for label, size in zip(groups.labels, sizes, strict=True):
        if size >= SMALLEST_GROUP and label not in (*merged.labels, *UNNAMED):
            return Groups(merged.codes, [*merged.labels[:-1], label + AND_SMALL_GROUPS])
    return merged


def can_lead(labels: Sequence[str], sizes: np.ndarray) -> np.ndarray:
    """Marks the groups that others may be compared with."""
    return ~np.isin(labels, UNNAMED) & (sizes >= SMALLEST_REFERENCE_SHARE * sizes.sum())


def impact_table(
    columns: Mapping[str, Groups], selected: np.ndarray, people: np.ndarray | None = None
) -> pd.DataFrame:
    """One row a group: `column, group, n, selection_rate, impact_ratio, low, high`.

    The ratio is to the group with the highest rate, among named groups that hold 2% of the people
    or more. `low` and `high` bound it, from the two rates' Wilson intervals (Donner and Zou 2012).
    Small groups are merged, and a column that has under five people in all is passed over.
    `people` has each row's person, if some have several.
    """
    frames = [
        _ratios(groups, selected, people).assign(column=name) for name, groups in columns.items()
    ]
    count = len(selected) if people is None else len(np.unique(people))
    if not frames or count < SMALLEST_GROUP:
        return pd.DataFrame(columns=pd.Index(_COLUMNS))
    return pd.concat(frames, ignore_index=True).loc[:, _COLUMNS]


def _ratios(groups: Groups, selected: np.ndarray, people: np.ndarray | None) -> pd.DataFrame:
    groups = audited_groups(groups, people)
    codes, count = groups.codes, len(groups.labels)
    n = head_counts(codes, count, people)
    rate = np.bincount(codes, selected) / np.bincount(codes)
    lead = _leader(groups.labels, n, rate)
    sizes = effective_sizes(codes, selected - rate[codes], count, people)
    ratio, low, high = ratios_to(lead, rate, sizes)
    low[lead] = high[lead] = np.nan
    columns = {"selection_rate": rate, "impact_ratio": ratio, "low": low, "high": high}
    return pd.DataFrame({"group": groups.labels, "n": n, **columns})


def ratios_to(
    lead: int, rate: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each rate over the leader's, and the ends of its 90% interval."""
    below, above = wilson(rate, sizes)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(rate[lead] > 0, rate / rate[lead], np.nan)
        down = np.hypot(np.log(rate / below), np.log(above[lead] / rate[lead]))
        up = np.hypot(np.log(above / rate), np.log(rate[lead] / below[lead]))
        low = np.where(rate > 0, ratio * np.exp(-down), ratio)
        high = np.where(rate > 0, ratio * np.exp(up), ratio + above / rate[lead])
    ratio[np.abs(ratio - FOUR_FIFTHS) < _ROUNDING] = FOUR_FIFTHS
    return ratio, low, high


def _leader(labels: Sequence[str], sizes: np.ndarray, rates: np.ndarray) -> int:
    """The group with the highest rate; of several, the largest, which gives the surest test."""
    return int(np.lexsort((-sizes, -rates, ~can_lead(labels, sizes)))[0])


def judged_impact(columns: Mapping[str, Groups], selected: np.ndarray) -> pd.DataFrame:
    """`impact_table` for one row a person, with `selected`, `p_value` and `verdict`.

    The p is Fisher's against the leading group, with places that ties share rounded to whole ones.
    That group has no p, and neither it nor an unnamed one has a verdict.
    """
    table = impact_table(columns, selected)
    table["selected"] = (table["selection_rate"] * table["n"]).astype(float).round().astype(int)
    judged = [each for _, rows in table.groupby("column", sort=False) for each in _judged(rows)]
    return table.join(pd.DataFrame(judged, columns=pd.Index(["p_value", "verdict"])))


def _judged(rows: pd.DataFrame) -> list[tuple[float, str]]:
    labels = rows["group"].tolist()
    n, hits, rate, ratio, low = (
        rows[name].to_numpy() for name in ("n", "selected", "selection_rate", "impact_ratio", "low")
    )
    # A small group may lead by luck, and must not hide a clear gap to the largest.
    lead, largest = _leader(labels, n, rate), _leader(labels, n, n)

    def p(group: int, other: int) -> float:
        return fisher_exact(hits[group], n[group], hits[other], n[other])

    def falls_short(group: int, other: int) -> bool:
        is_below = rate[group] < (FOUR_FIFTHS - _ROUNDING) * rate[other]
        return is_below and labels[other] not in UNNAMED and p(group, other) < SIGNIFICANT

    def verdict(group: int) -> str:
        if labels[group] in UNNAMED:
            return ""
        if falls_short(group, lead) or falls_short(group, largest):
            return ImpactVerdict.FAILS.value
        if ratio[group] >= FOUR_FIFTHS and low[group] >= LEAST_BOUND_TO_PASS:
            return ImpactVerdict.PASSES.value
        return ImpactVerdict.TOO_FEW.value

    return [
        (math.nan, "") if group == lead else (p(group, lead), verdict(group))
        for group in range(len(rows))
    ]


def attribute_verdict(rows: pd.DataFrame) -> ImpactVerdict:
    """That of one column's rows in `judged_impact`: the worst of its groups'.

    Doubt about a group of under 2% whose ratio is no lower than the rule's does not count.
    """
    verdicts = rows["verdict"]
    if (verdicts == ImpactVerdict.FAILS).any():
        return ImpactVerdict.FAILS
    counts = can_lead(rows["group"].tolist(), rows["n"].to_numpy())
    counts |= rows["impact_ratio"].to_numpy() < FOUR_FIFTHS
    is_open = (verdicts[counts] == ImpactVerdict.TOO_FEW).any()
    if is_open or not (verdicts == ImpactVerdict.PASSES).any():
        return ImpactVerdict.TOO_FEW
    return ImpactVerdict.PASSES


def shown_ratio(ratios: ArrayLike) -> np.ndarray:
    """For printing with two decimals: a ratio below 0.80 never rounds up to it."""
    return _kept_below(ratios, FOUR_FIFTHS, 0.79)


def shown_bound(lows: ArrayLike) -> np.ndarray:
    """The same for the low end of its interval, which has a threshold of its own too."""
    return _kept_below(shown_ratio(lows), LEAST_BOUND_TO_PASS, 0.59)


def shown_p(p_values: ArrayLike) -> np.ndarray:
    """For printing with two digits: a p below 0.05 never rounds up to it."""
    return _kept_below(p_values, SIGNIFICANT, 0.049)


def _kept_below(values: ArrayLike, threshold: float, highest: float) -> np.ndarray:
    values = np.asarray(values, float)
    return np.where(values < threshold, np.minimum(values, highest), values)


def first_rows(people: np.ndarray | None, order: np.ndarray) -> np.ndarray:
    """The place of each person's first row, by `order`, so that each counts once."""
    places = np.argsort(order, kind="stable")
    if people is None:
        return places
    return places[np.sort(np.unique(people[places], return_index=True)[1])]


def use_of_protected(names: Sequence[str]) -> list[str]:
    """For a headline."""
    if not names:
        return []
    subject = "is protected, but is" if len(names) == 1 else "are protected, but are"
    return [f"{listed(names)} {subject} used to predict, as --include asked."]
