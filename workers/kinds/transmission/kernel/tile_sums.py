"""The search's innermost loop: count a tile, look the counts up, and sum the entries.

Entries of small counts are summed in 16 bits, in registers. A sum's room is how much more it can
surely take. When that runs out it is measured again, and only if it is still too little is the sum
moved to `by_lane`. A run is charged beforehand for first entries alone, and higher ones as they
come. Long groups' entries, and those gathered from the wide tables, go straight into `by_lane`.
"""

import numpy as np

from .bounds import EXPECTED, JOINT, SLOPE, VARIANCE
from .compiling import greater, inner, lesser
from .lanes import ENDS_TINY, GOES_ON, ROOM, lane_offset
from .lookup import NARROW_ENTRIES, LookUps, add_narrow, are_few, gather, highest_of, widen_sums
from .null import Integers
from .tiles import (
    FIRST_ENTRIES,
    HEIGHT,
    WIDTH,
    add_rows,
    align_stack,
    common_bits,
    load,
    plus,
    store,
    to_words,
    widen,
    zero_halves,
    zero_words,
    zeros,
)
from .workspace import STRIDE, Workspace

_ONE = np.uint64(1)  # Numba would make a float of an unsigned integer plus a signed one
_WORD_STEP = np.uint64(WIDTH)


@inner
def sum_tiles(
    work: Workspace, runs: int, low: int, high: int, strip: int, tables: LookUps, kinds: int
) -> None:
    """Add to `by_lane` the first `kinds` sums of those left features with the strip."""
    align_stack()
    lanes, batch, by_lane, sizes = work.lanes, work.batch, work.by_lane, work.sizes
    masks, words = batch.masks, batch.words
    wide, narrow, shifts, limit, joint_most, size_most = tables
    across, first = strip * masks.shape[1] * WIDTH, lanes.start[low] & -HEIGHT

    for lane in range(first, lanes.start[high], HEIGHT):
        down = lane_offset(masks, lane, 1)
        places = _rows_of(lanes.feature, lane, low, high)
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
                    entries = add_narrow(zero_halves(), narrow, 0, to_words(counted), highest)
                    found = widen_sums(entries, shifts[JOINT])
                else:
                    found = gather(wide, 0, counted)
                add_rows(by_lane, places, 0, found)
                if kinds > EXPECTED:
                    store(sizes, 0, plus(load(sizes, 0), counted))
            while word < run.end:
                count = common_bits(masks, down, across, word * _WORD_STEP)
                while words[word].role == GOES_ON:
                    word += _ONE
                    count = plus(count, common_bits(masks, down, across, word * _WORD_STEP))
                size = plus(size, count)
                if words[word].role == ENDS_TINY or are_few(count):
                    joint = add_narrow(joint, narrow, 0, count, FIRST_ENTRIES - 1)
                elif highest_of(count) < limit:
                    most = joint_most[np.uint64(highest_of(count))]
                    entries = add_narrow(zero_halves(), narrow, 0, count, highest_of(count))
                    if most <= joint_room:
                        joint, joint_room = plus(joint, entries), joint_room - most
                    else:
                        found = widen_sums(entries, shifts[JOINT])
                        add_rows(by_lane, places, 0, plus(found, widen_sums(joint, shifts[JOINT])))
                        joint, joint_room = zero_halves(), ROOM - run.most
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
                        add_rows(by_lane, places, kind * STRIDE, found)
                    continue
            most = size_most[np.uint64(highest)]
            if most > size_room:
                fullest = greater(highest_of(expected), highest_of(variance))
                size_room = ROOM - greater(fullest, highest_of(slope))
            if most > size_room:
                add_rows(by_lane, places, EXPECTED * STRIDE, widen_sums(expected, shifts[EXPECTED]))
                add_rows(by_lane, places, VARIANCE * STRIDE, widen_sums(variance, shifts[VARIANCE]))
                if kinds > SLOPE:
                    add_rows(by_lane, places, SLOPE * STRIDE, widen_sums(slope, shifts[SLOPE]))
                expected = variance = slope = zero_halves()
                size_room = ROOM
            size_room -= most
            expected = add_narrow(expected, narrow, EXPECTED * NARROW_ENTRIES, size, highest)
            variance = add_narrow(variance, narrow, VARIANCE * NARROW_ENTRIES, size, highest)
            if kinds > SLOPE:
                slope = add_narrow(slope, narrow, SLOPE * NARROW_ENTRIES, size, highest)

        add_rows(by_lane, places, 0, widen_sums(joint, shifts[JOINT]))
        if kinds > EXPECTED:
            add_rows(by_lane, places, EXPECTED * STRIDE, widen_sums(expected, shifts[EXPECTED]))
            add_rows(by_lane, places, VARIANCE * STRIDE, widen_sums(variance, shifts[VARIANCE]))
        if kinds > SLOPE:
            add_rows(by_lane, places, SLOPE * STRIDE, widen_sums(slope, shifts[SLOPE]))


@inner
def _rows_of(owners: Integers, lane: int, low: int, high: int) -> tuple[int, int, int, int]:
    """Where in `by_lane` the sums of 4 left lanes go."""

    def row(lane: int) -> int:
        # Unsigned, so that lanes before the block go to the spare row, as do those after it.
        return lesser(np.uint32(owners[lane] - low), high - low) * WIDTH

    return row(lane), row(lane + 1), row(lane + 2), row(lane + 3)
