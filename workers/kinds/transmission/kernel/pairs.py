"""The fast count: for one prefix of features, the table sums of every pair that completes it.

Call the pair's features the left and the right. The count for (prefix cell, class, left state,
right state) is the number of bits that two lanes share in one group (see `lanes`), so all the
counts together are a matrix product, taken here in tiles of 4 left lanes × 32 right lanes. Each
count goes from its register through a look-up table, and only the sums are stored. Where a group is
long, each left feature's commonest state is not counted but found by subtraction.
"""

from typing import Any

import numpy as np

from .bounds import EXPECTED, JOINT, SLOPE, VARIANCE
from .cells import compiled, inner, label_cells
from .dataset import Codes
from .lanes import Int32s, Words, lane_offset, next_batch, pack, sort_rows
from .lookup import LookUps
from .null import Integers
from .tile_sums import sum_tiles
from .tiles import (
    HEIGHT,
    LONG_WORD,
    WIDTH,
    WORD_ROWS,
    Tile,
    add_rows,
    common_long_bits,
    minus,
    plus,
    store,
    store_rows,
    widen,
    zero_long_words,
    zeros,
)
from .workspace import BLOCK, STRIDE, Workspace

_SURE_WORDS = (2 ** (LONG_WORD * WORD_ROWS) - 1) // WORD_ROWS
"""How many words' counts are sure to fit in a long word."""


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
    sums: Int32s,
) -> None:
    """Add to `sums` a column for each (prefix, left feature, right feature), in that order.

    A row of `lefts` is the start and stop of that prefix's left features. The right feature runs
    over those after the left if `rising`, and otherwise over all. Only as many kinds of sum are
    taken as `sums` has rows.
    """
    lanes, batch, features = work.lanes, work.batch, len(columns)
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
                end = min(low + BLOCK, stop)
                first_strip = lanes.start[low + 1] // WIDTH if rising else 0
                for strip in range(first_strip, (lanes.start[features] - 1) // WIDTH + 1):
                    high = min(end, lanes.feature[strip * WIDTH + WIDTH - 1]) if rising else end
                    _count_long_groups(work, taken, low, high, strip)
                    sum_tiles(work, taken, low, high, strip, tables, len(sums))
                    _collect(work, low, high, strip, rising, sums, place)
                for left in range(low, end):
                    place += features - (left + 1 if rising else 0)
        for kind in range(1, len(sums) if lone else 1):
            for column in range(offset, place):
                sums[kind, column] += lone * tables.wide[kind, 1]
        offset = place


@inner
def _count_long(
    masks: Words, lanes: tuple[int, int, int, int], strip: int, word: int, end: int
) -> Tile:
    """Count the rows that 4 lanes share with a strip's, from `word` up to `end`."""

    def offset(lane: int) -> int:
        return lane_offset(masks, lane, LONG_WORD)

    down = offset(lanes[0]), offset(lanes[1]), offset(lanes[2]), offset(lanes[3])
    across = strip * masks.shape[1] * WIDTH
    total = zeros()
    while word < end:
        count, stop = zero_long_words(), min(word + _SURE_WORDS, end)
        while word < stop:
            count = plus(count, common_long_bits(masks, down, across, word * WIDTH))
            word += LONG_WORD
        total = plus(total, widen(count))
    return total


@inner
def _count_long_groups(work: Workspace, runs: int, low: int, high: int, strip: int) -> None:
    """Fill in `long_counts` for the left features from `low` up to `high`."""
    lanes, batch, counted, counts = work.lanes, work.batch, work.counted, work.long_counts
    first, spare, everyone = lanes.start[low] & -HEIGHT, lanes.start[high], lanes.start[-2]
    listed = 0
    for lane in range(lanes.start[low], spare):
        counted[listed] = lane
        listed += lane != lanes.start[lanes.feature[lane]]
    for place in range(listed, listed + HEIGHT):
        counted[place] = spare

    def row(lane: Any) -> int:
        return (lane - first) * WIDTH

    def commonest(lane: int) -> int:
        return row(lanes.start[lanes.feature[lane]])

    word = shift = np.int64(0)
    for run in range(runs):
        end = np.int64(batch.runs[run].end)
        if batch.runs[run].is_long:
            # Tiles overhang the block at both ends, and what they find there indexes the tables.
            store(counts, shift, zeros())
            total = _count_long(
                batch.masks, (everyone, everyone, everyone, everyone), strip, word, end
            )
            for left in range(low, high):
                place = row(lanes.start[left])
                store_rows(counts, (place, place, place, place), shift, total)
            for place in range(0, listed, HEIGHT):
                a, b, c, d = (
                    counted[place],
                    counted[place + 1],
                    counted[place + 2],
                    counted[place + 3],
                )
                count = _count_long(batch.masks, (a, b, c, d), strip, word, end)
                store_rows(counts, (row(a), row(b), row(c), row(d)), shift, count)
                rests = commonest(a), commonest(b), commonest(c), commonest(d)
                add_rows(counts, rests, shift, minus(zeros(), count))
            store(counts, shift + row(spare), zeros())
            shift += counts[0].size
        word = end


@inner
def _collect(
    work: Workspace, low: int, high: int, strip: int, rising: bool, sums: Int32s, place: int
) -> None:
    """Move `by_lane` into `sums`, where the pairs of feature `low` start at column `place`."""
    lanes, by_lane = work.lanes, work.by_lane
    features, base = len(lanes.start) - 2, strip * WIDTH
    for left in range(high - low):
        right = low + left + 1 if rising else 0
        first, stop = max(lanes.start[right] - base, 0), min(lanes.start[features] - base, WIDTH)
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
