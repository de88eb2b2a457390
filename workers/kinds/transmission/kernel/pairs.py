"""The fast count: for one prefix of features, the table sums of every pair that completes it.

Call the pair's features the left and the right. The count for (prefix cell, class, left state,
right state) is the number of bits that two lanes share in one group (see `lanes`), so all the
counts together are a matrix product, taken here in tiles of 4 left lanes × 32 right lanes. Each
count goes from its register through a look-up table, and only the sums are stored.
"""

from typing import NamedTuple

import numpy as np

from .bounds import EXPECTED, JOINT, SLOPE, VARIANCE
from .cells import label_cells
from .compiling import address_of, call_at, compiled, greater, inner, lesser
from .dataset import Codes
from .lanes import Int32s, Lanes, next_batch, pack, sort_rows
from .long_groups import count_long_groups
from .lookup import LookUps
from .null import Integers
from .tile_sums import sum_tiles
from .tiles import HEIGHT, WIDTH, store, zeros
from .workspace import BLOCK, STRIDE, Workspace


class Addresses(NamedTuple):
    """Of the functions that `sum_pairs` calls for each strip."""

    count_long_groups: int
    """0 if no group can be long."""
    sum_tiles: int
    collect: int


def addresses(work: Workspace, tables: LookUps, *, has_long_groups: bool) -> Addresses:
    sums = np.empty((1, 1), np.int32)
    return Addresses(
        address_of(count_long_groups, work, 0, 0, 0, 0) if has_long_groups else 0,
        address_of(sum_tiles, work, 0, 0, 0, 0, tables, 0),
        address_of(_collect, work.lanes, work.by_lane, 0, 0, 0, True, sums, 0),
    )


@compiled
def sum_pairs(
    columns: Codes,
    states: Integers,
    target: Codes,
    classes: int,
    prefixes: Int32s,
    lefts: Integers,
    rising: bool,
    tables: LookUps,
    work: Workspace,
    at: Addresses,
    sums: Int32s,
) -> None:
    """Add to `sums` a column for each (prefix, left feature, right feature), in that order.

    A row of `lefts` is the start and stop of that prefix's left features. The right feature runs
    over those after the left if `rising`, and otherwise over all. Only as many kinds of sum are
    taken as `sums` has rows.
    """
    lanes, batch, by_lane, features = work.lanes, work.batch, work.by_lane, len(columns)
    offset = place = np.int64(0)
    for task in range(len(prefixes)):
        start, stop = lefts[task, 0], lefts[task, 1]
        cells = label_cells(columns, states, prefixes[task], work.labels)
        sort_rows(work.labels.cell, cells, target, classes, batch)
        cell = lone = np.int64(0)
        while cell < cells:
            cell, taken, left_out = next_batch(batch, cell, cells, classes, tables.joint_most)
            lone += left_out
            pack(lanes, batch, taken, lanes.start[start] if rising else 0)
            place = offset
            for low in range(start, stop, BLOCK):
                end = lesser(low + BLOCK, stop)
                first_strip = lanes.start[low + 1] // WIDTH if rising else 0
                for strip in range(first_strip, (lanes.start[features] - 1) // WIDTH + 1):
                    high = lesser(end, lanes.feature[strip * WIDTH + WIDTH - 1]) if rising else end
                    if at.count_long_groups:
                        call_at(at.count_long_groups, (work, taken, low, high, strip))
                    call_at(at.sum_tiles, (work, taken, low, high, strip, tables, len(sums)))
                    call_at(at.collect, (lanes, by_lane, low, high, strip, rising, sums, place))
                for left in range(low, end):
                    place += features - (left + 1 if rising else 0)
        for kind in range(1, len(sums) if lone else 1):
            for column in range(offset, place):
                sums[kind, column] += lone * tables.wide[kind, 1]
        offset = place


@inner
def _collect(
    lanes: Lanes,
    by_lane: Int32s,
    low: int,
    high: int,
    strip: int,
    rising: bool,
    sums: Int32s,
    place: int,
) -> None:
    """Move `by_lane` into `sums`, where the pairs of feature `low` start at column `place`."""
    features, base = len(lanes.start) - 2, strip * WIDTH
    for left in range(high - low):
        right = low + left + 1 if rising else 0
        first = greater(lanes.start[right] - base, 0)
        stop = lesser(lanes.start[features] - base, WIDTH)
        for lane in range(np.uint32(first), np.uint32(stop)):
            column = np.uint64(place + lanes.feature[np.uint64(base + lane)] - right)
            sums[JOINT, column] += by_lane[JOINT, left, lane]
            if len(sums) > EXPECTED:
                sums[EXPECTED, column] += by_lane[EXPECTED, left, lane]
            if len(sums) > VARIANCE:
                sums[VARIANCE, column] += by_lane[VARIANCE, left, lane]
            if len(sums) > SLOPE:
                sums[SLOPE, column] += by_lane[SLOPE, left, lane]
        place += features - right
    for kind in range(len(sums)):
        for left in range(0, high - low + 1, HEIGHT):
            store(by_lane, kind * STRIDE + left * WIDTH, zeros())
