"""Long groups' counts, in which each left feature's commonest state is found by subtraction."""

from typing import Any

import numpy as np

from .compiling import inner, lesser
from .dataset import Dataset
from .lanes import LONG, Words, lane_offset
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
from .workspace import Workspace

_SURE_WORDS = (2 ** (LONG_WORD * WORD_ROWS) - 1) // WORD_ROWS
"""How many words' counts are sure to fit in a long word."""


def has_long_groups(data: Dataset) -> bool:
    """Whether a search of these rows could meet one. A group lies within a class."""
    return bool(np.bincount(data.target).max() >= LONG)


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
        count, stop = zero_long_words(), lesser(word + _SURE_WORDS, end)
        while word < stop:
            count = plus(count, common_long_bits(masks, down, across, word * WIDTH))
            word += LONG_WORD
        total = plus(total, widen(count))
    return total


@inner
def count_long_groups(work: Workspace, runs: int, low: int, high: int, strip: int) -> None:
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
