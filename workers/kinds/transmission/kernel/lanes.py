"""The rows as bits, laid out for `pairs` to count.

A lane is one state of one feature. Lanes run on from feature to feature, so mixed states waste
nothing, and each 32 of them are a strip. For a prefix of features, the rows are sorted by the
prefix's cell and then by class, and each run is a group. Within a group a lane has one bit for each
row, packed in words. Cells are packed a batch at a time, so the words stay in the cache and
memory is bounded however many cells there are. A cell with one row is left out.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....shared.prefetching import prefetch
from .compiling import compiled, inner, lesser
from .dataset import Codes, Dataset
from .null import Integers
from .tiles import (
    BYTE_WORDS,
    FIRST_ENTRIES,
    HEIGHT,
    LONG_WORD,
    WIDTH,
    WORD_ROWS,
    side_by_side,
    spread_bits,
    store_rows,
    zero_words,
)

Int32s = NDArray[np.int32]
Words = NDArray[np.signedinteger]
Places = NDArray[np.uint32]

BATCH_WORDS = 8192 // WORD_ROWS
"""A batch ends with the cell that takes it to this many words."""
MOST_IN_A_WORD = 2**WORD_ROWS - 1
LONG = 256 if BYTE_WORDS else 512
"""A group is long from this many rows, and packed in long words. Other counts fit in words."""
ROOM = 2**16 - 1
"""The most that a sum of `lookup`'s narrow entries may come to."""

# What a word is to its group. A tiny group's counts are all among a table's first entries.
GOES_ON, ENDS_TINY, ENDS, ENDS_LONG_WORD = range(4)

_WORD = np.dtype([("end", np.uint32), ("rows", np.uint16), ("role", np.uint16)])
_RUN = np.dtype(
    [
        ("end", np.uint32),
        ("most", np.uint32),
        ("is_long", np.bool_),
        ("is_whole_cell", np.bool_),
        ("ends_cell", np.bool_),
    ],
    align=True,
)
_BAND = HEIGHT * WIDTH
_AHEAD = 64
"""How many rows ahead `pack` asks for memory."""


class Lanes(NamedTuple):
    """The features' lanes, closed by a made-up feature with one lane that every row is in."""

    start: Integers
    """Each feature's first lane, which is its commonest state."""
    feature: Integers
    """Each lane's feature."""
    one_hot: Int32s
    """A bit for each lane that a row is in: bands × rows × the band's 4 strips."""


class CellBatch(NamedTuple):
    """Some cells of a prefix."""

    runs: NDArray[Any]
    """One long group, or short ones of one cell: so few that their counts add up in a word, and
    the `most` that first entries could come to is within `ROOM`. A run ends at a word."""
    words: NDArray[Any]
    """A word ends at a place in `sorted_rows`."""
    sorted_rows: Places
    edges: Places
    """Where in `sorted_rows` each (cell, class) of the whole prefix starts."""
    masks: Words
    """Strips × words × 32 lanes."""


def new_lanes(data: Dataset) -> Lanes:
    states = np.append(data.states, 1)
    start = np.append(0, np.cumsum(states))
    bands = math.ceil((start[-1] + HEIGHT) / _BAND)
    feature = np.full(bands * _BAND, len(states))
    feature[: start[-1]] = np.repeat(np.arange(len(states)), states)
    lanes = Lanes(start, feature, aligned_zeros(bands, data.rows, HEIGHT))
    _set_bits(data.columns, lanes, np.empty(data.rows, np.uint32))
    return lanes


def new_batch(data: Dataset, lanes: Lanes) -> CellBatch:
    # An odd length keeps the strips from competing for the same cache sets.
    words = (BATCH_WORDS + data.rows // WORD_ROWS + LONG_WORD * data.classes) | 1
    return CellBatch(
        runs=np.empty(words, _RUN),
        words=np.empty(words, _WORD),
        sorted_rows=np.zeros(data.rows + _AHEAD, np.uint32),
        edges=np.empty(data.rows * data.classes + 2, np.uint32),
        masks=aligned_zeros(len(lanes.one_hot) * HEIGHT, words, WIDTH, bits=WORD_ROWS),
    )


def aligned_zeros(*shape: int, bits: int = 32) -> NDArray[Any]:
    """Return zeros that start on a cache line."""
    size = math.prod(shape)
    spare = np.zeros(size + 64, f"int{bits}")
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + size].reshape(shape)


@compiled
def _set_bits(columns: Codes, lanes: Lanes, words: NDArray[np.uint32]) -> None:
    everyone = lanes.start[-2]
    for strip in range(everyone // WIDTH + 1):
        first = strip * WIDTH
        for row in range(len(words)):
            words[row] = 1 << (everyone - first) if everyone - first < WIDTH else 0
        for feature in range(
            lanes.feature[first], lesser(lanes.feature[first + WIDTH - 1] + 1, len(columns))
        ):
            column, offset = columns[feature], lanes.start[feature] - first
            for row in range(len(words)):
                bit = np.uint32(offset + column[row])
                words[row] |= np.uint32(bit < WIDTH) << (bit & 31)
        for row in range(len(words)):
            lanes.one_hot[strip // HEIGHT, row, strip % HEIGHT] = words[row]


@inner
def sort_rows(cell: Places, cells: int, target: Codes, classes: int, batch: CellBatch) -> None:
    """Fill in `sorted_rows` and `edges` from each row's `cell`, which is overwritten."""
    edges = batch.edges
    for group in range(cells * classes + 2):
        edges[group] = 0
    for row in range(len(cell)):
        cell[row] = cell[row] * classes + target[row] + 1
    for group in cell:
        edges[np.uint32(group + 1)] += 1
    for group in range(cells * classes):
        edges[group + 1] += edges[group]
    for row in range(len(cell)):
        place = edges[cell[row]]
        edges[cell[row]] = place + 1
        batch.sorted_rows[place] = row


@inner
def next_batch(
    batch: CellBatch, cell: int, cells: int, classes: int, largest_entry: Integers
) -> tuple[int, int, int]:
    """Lay out cells from `cell` on; return the next cell, the runs made and the rows left out."""
    edges = batch.edges
    runs = words = lone = 0
    while cell < cells and words < BATCH_WORDS:
        size = np.int64(edges[(cell + 1) * classes] - edges[cell * classes])
        lone += size == 1
        if size > 1:
            first_run, rows_left, room = runs, 0, ROOM
            for group in range(cell * classes, (cell + 1) * classes):
                first, end = np.int64(edges[group]), np.int64(edges[group + 1])
                rows = end - first
                if not rows:
                    continue
                span = LONG_WORD if rows >= LONG else 1
                for place in range(first, end, span * WORD_ROWS):
                    for part in range(span):
                        word, start = batch.words[words], lesser(place + part * WORD_ROWS, end)
                        word.end = lesser(start + WORD_ROWS, end)
                        word.rows = word.end - start
                        word.role = ENDS_LONG_WORD if part else GOES_ON
                        words += 1
                if span == 1:
                    batch.words[words - 1].role = ENDS_TINY if rows < FIRST_ENTRIES else ENDS
                most = largest_entry[lesser(rows, FIRST_ENTRIES - 1)]
                if rows >= LONG or rows > rows_left or most > room:
                    runs, room = runs + 1, ROOM
                    rows_left = 0 if rows >= LONG else MOST_IN_A_WORD
                rows_left, room = rows_left - rows, room - most
                run = batch.runs[runs - 1]
                run.end, run.most, run.is_long = words, ROOM - room, rows >= LONG
                run.is_whole_cell = run.ends_cell = False
            run = batch.runs[runs - 1]
            run.is_whole_cell, run.ends_cell = runs == first_run + 1 and not run.is_long, True
        cell += 1
    return cell, runs, lone


@inner
def lane_offset(masks: Words, lane: int, span: int) -> int:
    """Where a lane starts, if each of its words takes the room of `span`."""
    return (lane & -WIDTH) * masks.shape[1] + (lane & (WIDTH - 1)) * span


@inner
def pack(lanes: Lanes, batch: CellBatch, runs: int, first_lane: int) -> None:
    """Fill in `masks` for the batch's `runs`, from `first_lane` on."""
    words = batch.runs[runs - 1].end if runs else 0
    bands, rows, _ = lanes.one_hot.shape
    length = batch.masks.shape[1] * WIDTH
    strips = (0, length, 2 * length, 3 * length)
    for band in range(first_lane // _BAND, bands):
        tile = zero_words()
        for word in range(words):
            end, bits = batch.words[word].end, batch.words[word].rows
            before, tile = tile, zero_words()
            for bit in range(bits):
                place = np.uint32(end - bits + bit)
                row, later = batch.sorted_rows[place], batch.sorted_rows[np.uint32(place + _AHEAD)]
                prefetch(lanes.one_hot, (band * rows + later) * HEIGHT)
                tile = spread_bits(tile, lanes.one_hot, (band * rows + row) * HEIGHT, bit)
            at = band * HEIGHT * length + word * WIDTH
            if LONG_WORD > 1 and batch.words[word].role == ENDS_LONG_WORD:
                store_rows(batch.masks, strips, at - WIDTH, side_by_side(before, tile))
            else:
                store_rows(batch.masks, strips, at, tile)
