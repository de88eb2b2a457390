"""Exact scores of listed subsets: the one source of every figure that the kernel returns.

Each row gets the mixed-radix number of its cell. Whenever those numbers would outgrow a few times
the row count they are renumbered through a hash table, so memory and time follow the rows and never
the cells. The cell sizes are then summed through the integer tables of `null`.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from .dataset import Codes, Dataset
from .null import MEAN, N_LOG_N, SLOPE, VARIANCE, Floats, Integers

_JOINT, _OCCUPIED = 4, 5


@dataclass(frozen=True)
class Measures:
    """Figures for a list of subsets, one entry each."""

    transmission: Floats
    """T(subset : target), in bits."""
    null_mean: Floats
    """The mean of T over all shuffles of the target, in bits."""
    null_spread: Floats
    """The standard deviation of T over those shuffles, in bits; a close approximation."""
    standardised: Floats
    """T against that mean and spread, as a normal deviate: see `standardise`."""
    occupied: Integers
    """How many of the subset's cells hold a row."""


def measure(data: Dataset, subsets: ArrayLike) -> Measures:
    """Measure each row of `subsets`, a table of feature indices of one order."""
    subsets = data.subsets(subsets)
    return measure_against(data, subsets, data.target[None], np.zeros(len(subsets), np.int32))


def measure_against(
    data: Dataset, subsets: NDArray[np.int32], targets: Codes, which: NDArray[np.int32]
) -> Measures:
    """Measure subset i against the target `targets[which[i]]`."""
    tables = data.tables
    room = 1 << max(16, (2 * data.rows).bit_length())
    sums = np.zeros((len(subsets), 6), np.int64)
    _sum_cells(
        data.columns,
        data.states,
        targets,
        data.classes,
        subsets,
        which,
        tables.by_size,
        tables.n_log_n,
        np.empty(data.rows, np.uint32),
        np.zeros(room, np.uint32),
        np.empty(1 << (2 * data.rows).bit_length(), np.uint32),
        sums,
    )
    information = sums[:, _JOINT] - sums[:, N_LOG_N] + tables.entropy
    slope = sums[:, SLOPE] * tables.unit
    variance = np.maximum(sums[:, VARIANCE] * tables.unit - slope * slope / data.rows, 0)
    excess = (information - sums[:, MEAN]) * tables.unit
    bits = 1 / (data.rows * math.log(2))
    # One cell, or a cell for each row: every shuffle gives the same T, and the rest is rounding.
    fixed = (sums[:, _OCCUPIED] == 1) | (sums[:, _OCCUPIED] == data.rows)
    return Measures(
        transmission=np.maximum(information, 0) * (tables.unit * bits),
        null_mean=sums[:, MEAN] * (tables.unit * bits),
        null_spread=np.where(fixed, 0, np.sqrt(variance) * bits),
        standardised=np.where(fixed, 0, standardise(excess, variance)),
        occupied=sums[:, _OCCUPIED],
    )


def standardise(excess: Floats, variance: Floats) -> Floats:
    """Turn N·(T − null mean) and its null variance, in nats, into a normal deviate.

    This is excess / spread when the spread is large. When it is small the null has a long right
    tail, like chi-square's, and the plain ratio would favour few cells; the signed root of the
    deviance of a gamma distribution with that variance and chi-square's scale takes the tail out.
    """
    size, variance = np.abs(excess), np.maximum(variance, 1e-12)
    return np.sign(excess) * np.sqrt(2 * np.maximum(size - variance * np.log1p(size / variance), 0))


@njit(cache=True, error_model="numpy")
def _sum_cells(
    columns: Codes,
    states: Integers,
    targets: Codes,
    classes: int,
    subsets: NDArray[np.int32],
    which: NDArray[np.int32],
    by_size: Integers,
    n_log_n: Integers,
    cell: NDArray[np.uint32],
    counts: NDArray[np.uint32],
    keys: NDArray[np.uint32],
    sums: Integers,
) -> None:
    rows, order = len(cell), subsets.shape[1]
    for index in range(len(subsets)):
        for row in range(rows):
            cell[row] = 0
        cells = 1
        for position in range(order):
            feature = subsets[index, position]
            cells = _split(cell, cells, columns[feature], states[feature], counts, keys)

        for row in range(rows):
            counts[cell[row]] += 1
        own = mean = variance = slope = occupied = 0
        for place in range(min(cells, rows)):
            at = np.uint32(place) if cells <= rows else cell[place]
            size = counts[at]
            counts[at] = 0
            own += by_size[size, N_LOG_N]
            mean += by_size[size, MEAN]
            variance += by_size[size, VARIANCE]
            slope += by_size[size, SLOPE]
            occupied += size > 0

        cells = _split(cell, cells, targets[which[index]], classes, counts, keys)
        for row in range(rows):
            counts[cell[row]] += 1
        joint = 0
        for place in range(min(cells, rows)):
            at = np.uint32(place) if cells <= rows else cell[place]
            joint += n_log_n[counts[at]]
            counts[at] = 0

        sums[index, N_LOG_N], sums[index, MEAN] = own, mean
        sums[index, VARIANCE], sums[index, SLOPE] = variance, slope
        sums[index, _JOINT], sums[index, _OCCUPIED] = joint, occupied


@njit(cache=True, error_model="numpy")
def _split(
    cell: NDArray[np.uint32],
    cells: int,
    column: Codes,
    states: int,
    counts: NDArray[np.uint32],
    keys: NDArray[np.uint32],
) -> int:
    """Split each cell by `column`, and return a bound on the new cell numbers."""
    if cells * states <= len(counts):
        radix = np.uint32(states)
        for row in range(len(cell)):
            cell[row] = cell[row] * radix + column[row]
        return cells * states
    # A slot holds the first row of its cell, plus 1; `counts` holds the rows' new numbers for now.
    mask = len(keys) - 1
    for slot in range(len(keys)):
        keys[slot] = 0
    cells = 0
    for row in range(len(cell)):
        slot = ((cell[row] * states + column[row]) * 0x61C8864680B583EB >> 32) & mask
        while keys[slot] and (
            cell[keys[slot] - 1] != cell[row] or column[keys[slot] - 1] != column[row]
        ):
            slot = (slot + 1) & mask
        if keys[slot]:
            counts[row] = counts[keys[slot] - 1]
        else:
            keys[slot], counts[row] = row + 1, cells
            cells += 1
    for row in range(len(cell)):
        cell[row], counts[row] = counts[row], 0
    return cells
