"""Which cell of a subset each row is in, with memory that follows the rows and never the cells.

A row's label is the mixed-radix number of its cell. Whenever those numbers would outgrow the room
given, the occupied cells are renumbered from 0 through a hash table.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .compiling import inner
from .dataset import Codes
from .null import Integers


class Labels(NamedTuple):
    cell: NDArray[np.uint32]
    """Each row's label."""
    counts: NDArray[np.uint32]
    """A zero for each possible label. Whoever counts in it clears it again."""
    slots: NDArray[np.uint32]


def new_labels(rows: int, room: int) -> Labels:
    """Make space for labels below `room`, which must be at least `rows`."""
    slots = np.empty(1 << (2 * rows).bit_length(), np.uint32)
    return Labels(np.empty(rows, np.uint32), np.zeros(room, np.uint32), slots)


@inner
def label_cells(columns: Codes, states: Integers, subset: NDArray[np.int32], labels: Labels) -> int:
    """Label the rows by their cell of `subset`, and return a bound on the labels."""
    for row in range(len(labels.cell)):
        labels.cell[row] = 0
    cells: Any = np.int64(1)  # A plain 1 would have Numba compile `split_cells` twice.
    for feature in subset:
        cells = split_cells(labels, cells, columns[feature], states[feature])
    return cells


@inner
def split_cells(labels: Labels, cells: int, column: Codes, states: int) -> int:
    """Split each cell by `column`, and return a bound on the new labels."""
    cell, counts, slots = labels
    if cells * states <= len(counts):
        radix = np.uint32(states)
        for row in range(len(cell)):
            cell[row] = cell[row] * radix + column[row]
        return cells * states

    # A slot holds the first row of its cell, plus 1; `counts` holds the new labels for now.
    mask = len(slots) - 1
    for slot in range(len(slots)):
        slots[slot] = 0
    cells = 0
    for row in range(len(cell)):
        slot = ((cell[row] * states + column[row]) * 0x61C8864680B583EB >> 32) & mask
        while slots[slot] and (
            cell[slots[slot] - 1] != cell[row] or column[slots[slot] - 1] != column[row]
        ):
            slot = (slot + 1) & mask
        if slots[slot]:
            counts[row] = counts[slots[slot] - 1]
        else:
            slots[slot], counts[row] = row + 1, cells
            cells += 1
    for row in range(len(cell)):
        cell[row], counts[row] = counts[row], 0
    return cells
