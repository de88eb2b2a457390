"""Selection rates and impact ratios, as the four-fifths rule of adverse impact reads them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...shared.table import Groups
from .effects import MISSING, wilson

FOUR_FIFTHS = 0.8
SMALLEST_GROUP = 5
SMALL_GROUPS = "(small groups)"
_SMALLEST_REFERENCE_SHARE = 0.02
_COLUMNS = ["column", "group", "n", "selection_rate", "impact_ratio", "low", "high"]


def select(scores: np.ndarray, share: float) -> np.ndarray:
    """1 for the highest `share` of scores, else 0. Ties at the cut share the places left."""
    _, place, counts = np.unique(-scores, return_inverse=True, return_counts=True)
    places_left = share * len(scores) - (np.cumsum(counts) - counts)
    return np.clip(places_left / counts, 0, 1)[place]


def merge_small(groups: Groups) -> Groups:
    """Pool the groups of under five people, so that a report shows no one's own result.

    If the pool is itself under five, the next smallest group joins it. Missing becomes a group.
    """
    labels = [*groups.labels, MISSING]
    codes = np.where(groups.codes < 0, len(labels) - 1, groups.codes)
    counts = np.bincount(codes, minlength=len(labels))
    stands = counts >= SMALLEST_GROUP
    if 0 < counts[~stands].sum() < SMALLEST_GROUP and stands.any():
        stands[np.where(stands, counts, len(codes) + 1).argmin()] = False
    kept = [labels[code] for code in np.flatnonzero(stands)]
    renumbered = np.where(stands, np.cumsum(stands) - 1, len(kept)).astype(np.int32)
    return Groups(renumbered[codes], kept + [SMALL_GROUPS] * bool(counts[~stands].any()))


def impact_table(columns: Mapping[str, Groups], selected: np.ndarray) -> pd.DataFrame:
    """One row a group: `column, group, n, selection_rate, impact_ratio, low, high`.

    The ratio is to the group with the highest rate, among named groups that hold 2% of the people
    or more. `low` and `high` bound it, from the two rates' Wilson intervals (Donner and Zou 2012).
    Small groups are merged, and a column that has under five people in all is passed over.
    """
    frames = [_ratios(groups, selected).assign(column=name) for name, groups in columns.items()]
    if not frames or len(selected) < SMALLEST_GROUP:
        return pd.DataFrame(columns=pd.Index(_COLUMNS))
    return pd.concat(frames, ignore_index=True).loc[:, _COLUMNS]


def _ratios(groups: Groups, selected: np.ndarray) -> pd.DataFrame:
    groups = merge_small(groups)
    n = np.bincount(groups.codes)
    rate = np.bincount(groups.codes, selected) / n
    can_lead = ~np.isin(groups.labels, [MISSING, SMALL_GROUPS])
    can_lead &= n >= _SMALLEST_REFERENCE_SHARE * n.sum()
    lead = np.where(can_lead, rate, rate - 2).argmax()
    below, above = wilson(rate, n)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(rate[lead] > 0, rate / rate[lead], np.nan)
        down = np.hypot(np.log(rate / below), np.log(above[lead] / rate[lead]))
        up = np.hypot(np.log(above / rate), np.log(rate[lead] / below[lead]))
        low = np.where(rate > 0, ratio * np.exp(-down), ratio)
        high = np.where(rate > 0, ratio * np.exp(up), ratio + above / rate[lead])
    low[lead] = high[lead] = np.nan
    columns = {"selection_rate": rate, "impact_ratio": ratio, "low": low, "high": high}
    return pd.DataFrame({"group": groups.labels, "n": n, **columns})
