"""The fast count: for one prefix of features, the table sums of every pair that completes it.

Call the pair's features the left and the right. The count for (prefix cell, class, left state,
right state) is the number of bits that two lanes share in one group (see `lanes`), so all the
counts together are a matrix product, taken here in tiles of 4 left lanes × 32 right lanes. Each
count goes from its register through a look-up table, and only the sums are stored. Where a group is
long, each left feature's commonest state is not counted but found by subtraction.
"""

from typing import Any, NamedTuple

import numpy as np

from .bounds import EXPECTED, JOINT, SLOPE, VARIANCE
from .cells import Labels, compiled, inner, label_cells, new_labels
from .dataset import Codes, Dataset
from .lanes import (
    BATCH_WORDS,
    ENDS_TINY,
    GOES_ON,
    LONG,
    MOST_IN_A_WORD,
    NARROW_ENTRIES,
    ROOM,
    CellBatch,
    Int32s,
    Lanes,
    aligned_zeros,
    left_offset,
    new_batch,
    new_lanes,
    next_batch,
    pack,
    sort_rows,
)
from .lookup import LookUps, add_narrow, are_few, gather, highest_of, widen_sums
from .null import Integers
from .tiles import (
    FIRST_ENTRIES,
    HEIGHT,
    WIDTH,
    WORD_ROWS,
    Tile,
    add_rows,
    align_stack,
    common_bits,
    load,
    minus,
    plus,
    store,
    store_rows,
    to_words,
    widen,
    zero_halves,
    zero_words,
    zeros,
)

_BLOCK = 32
"""How many left features meet a strip while it is in the cache."""
_SURE_WORDS = MOST_IN_A_WORD // WORD_ROWS
"""How many words' counts are sure to fit in a word."""
_KIND = (_BLOCK + HEIGHT) * WIDTH
"""The length of one sum's part of `by_lane`."""
_ONE = np.uint64(1)


class Workspace(NamedTuple):
    """One dataset's lanes, and room to work in."""

    lanes: Lanes
    labels: Labels
    batch: CellBatch
    counted: Integers
    """A block's left lanes, bar the commonest."""
    long_counts: Int32s
    """Long groups × a block's left lanes × one strip."""
    by_lane: Int32s
    """The four sums × a block's left features × one strip."""
    sizes: Int32s
    """A tile, for the sizes within a cell that has more rows than a word can count."""


def new_workspace(data: Dataset) -> Workspace:
    lanes = new_lanes(data)
    block_lanes = _BLOCK * int(data.states.max()) + 2 * HEIGHT
    return Workspace(
        lanes=lanes,
        labels=new_labels(data.rows, room=data.rows),
        batch=new_batch(data, lanes),
        counted=np.zeros(block_lanes, np.int64),
        long_counts=aligned_zeros(
            BATCH_WORDS * WORD_ROWS // LONG + data.classes, block_lanes, WIDTH
        ),
        by_lane=aligned_zeros(4, _BLOCK + HEIGHT, WIDTH),
        sizes=aligned_zeros(HEIGHT * WIDTH),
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
            pack(lanes, batch, taken, (lanes.start[start], lanes.start[stop]), rising)
            place = offset
            for low in range(start, stop, _BLOCK):
                end = min(low + _BLOCK, stop)
                first_strip = lanes.start[low + 1] // WIDTH if rising else 0
                for strip in range(first_strip, (lanes.start[features] - 1) // WIDTH + 1):
                    high = min(end, lanes.feature[strip * WIDTH + WIDTH - 1]) if rising else end
                    _count_long_groups(work, taken, low, high, strip)
                    _sum_tiles(work, taken, low, high, strip, tables, len(sums))
                    _collect(work, low, high, strip, rising, sums, place)
                for left in range(low, end):
                    place += features - (left + 1 if rising else 0)
        for kind in range(1, len(sums) if lone else 1):
            for column in range(offset, place):
                sums[kind, column] += lone * tables.wide[kind, 1]
        offset = place


@inner
def _count_long(
    batch: CellBatch, lanes: tuple[int, int, int, int], strip: int, word: int, end: int
) -> Tile:
    """Count the rows that 4 lanes share with a strip's, from `word` up to `end`."""
    masks, lefts = batch.masks, batch.lefts
    a, b, c, d = lanes
    down = (
        left_offset(lefts, a),
        left_offset(lefts, b),
        left_offset(lefts, c),
        left_offset(lefts, d),
    )
    across = strip * masks.shape[1] * WIDTH
    total = zeros()
    for first in range(word, end, _SURE_WORDS):
        count = zero_words()
        for at in range(first, min(first + _SURE_WORDS, end)):
            count = plus(count, common_bits(masks, lefts, down, across, at))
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
            total = _count_long(batch, (everyone, everyone, everyone, everyone), strip, word, end)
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
                count = _count_long(batch, (a, b, c, d), strip, word, end)
                store_rows(counts, (row(a), row(b), row(c), row(d)), shift, count)
                rests = commonest(a), commonest(b), commonest(c), commonest(d)
                add_rows(counts, rests, shift, minus(zeros(), count))
            store(counts, shift + row(spare), zeros())
            shift += counts[0].size
        word = end


@inner
def _sum_tiles(
    work: Workspace, runs: int, low: int, high: int, strip: int, tables: LookUps, kinds: int
) -> None:
    """Add to `by_lane` the first `kinds` sums of those left features with the strip."""
    align_stack()
    lanes, batch, by_lane, sizes = work.lanes, work.batch, work.by_lane, work.sizes
    masks, lefts, words = batch.masks, batch.lefts, batch.words
    wide, narrow, shifts, limit, _, size_most = tables
    across, first = strip * masks.shape[1] * WIDTH, lanes.start[low] & -HEIGHT

    def row(lane: int) -> int:
        # Unsigned, so that lanes before the block go to the spare row, as do those after it.
        return min(np.uint32(lanes.feature[lane] - low), high - low) * WIDTH

    for lane in range(first, lanes.start[high], HEIGHT):
        at = left_offset(lefts, lane)
        down = at, at + 1, at + 2, at + 3
        places = row(lane), row(lane + 1), row(lane + 2), row(lane + 3)
        joint = expected = variance = slope = zero_halves()
        joint_room = size_room = ROOM
        word = np.uint64(0)
        long_count = (lane - first) * WIDTH
        for index in range(np.uint64(runs)):
            run, size = batch.runs[index], zero_words()
            if run.most > joint_room:
                joint_room = ROOM - highest_of(joint)
            if run.most > joint_room:
                add_rows(by_lane, places, 0, widen_sums(joint, shifts[JOINT]))
                joint, joint_room = zero_halves(), ROOM
            joint_room -= run.most
            if run.is_long:
                counted = load(work.long_counts, long_count)
                long_count += work.long_counts.shape[1] * WIDTH
                word, highest = np.uint64(run.end), highest_of(counted)
                if highest < limit:
                    joint = add_narrow(joint, narrow, 0, to_words(counted), highest)
                else:
                    add_rows(by_lane, places, 0, gather(wide, 0, counted))
                if kinds > EXPECTED:
                    store(sizes, 0, plus(load(sizes, 0), counted))
            while word < run.end:
                count = common_bits(masks, lefts, down, across, word)
                while words[word].role == GOES_ON:
                    word += _ONE
                    count = plus(count, common_bits(masks, lefts, down, across, word))
                size = plus(size, count)
                if words[word].role == ENDS_TINY or are_few(count):
                    joint = add_narrow(joint, narrow, 0, count, FIRST_ENTRIES - 1)
                elif highest_of(count) < limit:
                    joint = add_narrow(joint, narrow, 0, count, highest_of(count))
                else:
                    add_rows(by_lane, places, 0, gather(wide, 0, widen(count)))
                word += _ONE
            if kinds == EXPECTED:
                continue

            if run.is_whole_cell and are_few(size):
                highest = FIRST_ENTRIES - 1
            elif run.is_whole_cell and highest_of(size) < limit:
                highest = highest_of(size)
            else:
                counted = plus(load(sizes, 0), widen(size))
                if not run.ends_cell:
                    store(sizes, 0, counted)
                    continue
                store(sizes, 0, zeros())
                size, highest = to_words(counted), highest_of(counted)
                if highest >= limit:
                    for kind in range(EXPECTED, kinds):
                        found = gather(wide, kind * wide.shape[1], counted)
                        add_rows(by_lane, places, kind * _KIND, found)
                    continue
            most = size_most[np.uint64(highest)]
            if most > size_room:
                size_room = ROOM - max(
                    highest_of(expected), highest_of(variance), highest_of(slope)
                )
            if most > size_room:
                add_rows(by_lane, places, EXPECTED * _KIND, widen_sums(expected, shifts[EXPECTED]))
                add_rows(by_lane, places, VARIANCE * _KIND, widen_sums(variance, shifts[VARIANCE]))
                if kinds > SLOPE:
                    add_rows(by_lane, places, SLOPE * _KIND, widen_sums(slope, shifts[SLOPE]))
                expected = variance = slope = zero_halves()
                size_room = ROOM
            size_room -= most
            expected = add_narrow(expected, narrow, EXPECTED * NARROW_ENTRIES, size, highest)
            variance = add_narrow(variance, narrow, VARIANCE * NARROW_ENTRIES, size, highest)
            if kinds > SLOPE:
                slope = add_narrow(slope, narrow, SLOPE * NARROW_ENTRIES, size, highest)

        add_rows(by_lane, places, 0, widen_sums(joint, shifts[JOINT]))
        if kinds > EXPECTED:
            add_rows(by_lane, places, EXPECTED * _KIND, widen_sums(expected, shifts[EXPECTED]))
            add_rows(by_lane, places, VARIANCE * _KIND, widen_sums(variance, shifts[VARIANCE]))
        if kinds > SLOPE:
            add_rows(by_lane, places, SLOPE * _KIND, widen_sums(slope, shifts[SLOPE]))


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
            store(by_lane, kind * _KIND + left * WIDTH, zeros())
