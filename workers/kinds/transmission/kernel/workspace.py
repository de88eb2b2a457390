"""The arrays that `pairs` works in, made once for a dataset."""

from typing import NamedTuple

import numpy as np

from .cells import Labels, new_labels
from .dataset import Dataset
from .lanes import (
    BATCH_WORDS,
    LONG,
    CellBatch,
    Int32s,
    Lanes,
    aligned_zeros,
    new_batch,
    new_lanes,
)
from .null import Integers
from .tiles import (
    HEIGHT,
    WIDTH,
    WORD_ROWS,
)

BLOCK = 32
"""How many left features meet a strip while it is in the cache."""
STRIDE = (BLOCK + HEIGHT) * WIDTH
"""The length of one sum's part of `by_lane`."""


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
    block_lanes = BLOCK * int(data.states.max()) + 2 * HEIGHT
    return Workspace(
        lanes=lanes,
        labels=new_labels(data.rows, room=data.rows),
        batch=new_batch(data, lanes),
        counted=np.zeros(block_lanes, np.int64),
        long_counts=aligned_zeros(
            BATCH_WORDS * WORD_ROWS // LONG + data.classes, block_lanes, WIDTH
        ),
        by_lane=aligned_zeros(4, BLOCK + HEIGHT, WIDTH),
        sizes=aligned_zeros(HEIGHT * WIDTH),
    )
