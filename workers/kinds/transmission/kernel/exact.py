"""Exact scores of listed subsets: the one source of every figure that the kernel returns.

The rows are labelled by cell and counted, then again with the target as one more feature, and the
counts are summed through the integer tables of `null`.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .cells import Labels, label_cells, new_labels, split_cells
from .compiling import compiled, lesser
from .dataset import Codes, Dataset
from .null import MEAN, N_LOG_N, SLOPE, VARIANCE, Floats, Integers, Tables

RankBy = Literal["standardised", "transmission"]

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
    """T against that mean and spread, as a normal deviate: see `deviate`."""
    occupied: Integers
    """How many of the subset's cells hold a row."""


def measure(data: Dataset, subsets: ArrayLike) -> Measures:
    """Measure each row of `subsets`, a table of feature indices of one order."""
    return measure_against(data, data.target, data.subsets(subsets))


def measure_against(data: Dataset, target: Codes, subsets: NDArray[np.int32]) -> Measures:
    """Measure checked subsets against the target or a shuffle of it."""
    tables = data.tables
    most_cells = int(data.states.max()) ** subsets.shape[1] * data.classes
    labels = new_labels(data.rows, room=max(min(most_cells, 1 << 18), 4 * data.rows))
    sums = np.zeros((len(subsets), 6), np.int64)
    _sum_cells(data.columns, data.states, target, data.classes, subsets, tables, labels, sums)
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
        standardised=np.where(fixed, 0, np.sign(excess) * deviate(np.abs(excess), variance)),
        occupied=sums[:, _OCCUPIED],
    )


def deviate(excess: Any, variance: Any, library: Any = np) -> Any:
    """Turn N·|T − null mean| and its null variance, in nats, into a normal deviate.

    This is excess / spread when the spread is large. When it is small the null has a long right
    tail, like chi-square's, and the plain ratio would favour few cells; the signed root of the
    deviance of a gamma distribution with that variance and chi-square's scale takes the tail out.
    `library` is numpy or torch, whichever the arrays belong to.
    """
    variance = variance.clip(min=1e-12)
    return library.sqrt(2 * (excess - variance * library.log1p(excess / variance)).clip(min=0))


@compiled
def _sum_cells(
    columns: Codes,
    states: Integers,
    target: Codes,
    classes: int,
    subsets: NDArray[np.int32],
    tables: Tables,
    labels: Labels,
    sums: Integers,
) -> None:
    cell, counts, _ = labels
    rows, by_size = len(cell), tables.by_size
    for index in range(len(subsets)):
        cells = label_cells(columns, states, subsets[index], labels)
        for row in range(rows):
            counts[cell[row]] += 1
        own = mean = variance = slope = occupied = 0
        for place in range(lesser(cells, rows)):
            at = np.uint32(place) if cells <= rows else cell[place]
            size = counts[at]
            counts[at] = 0
            own += by_size[size, N_LOG_N]
            mean += by_size[size, MEAN]
            variance += by_size[size, VARIANCE]
            slope += by_size[size, SLOPE]
            occupied += size > 0

        cells = split_cells(labels, cells, target, classes)
        for row in range(rows):
            counts[cell[row]] += 1
        joint = 0
        for place in range(lesser(cells, rows)):
            at = np.uint32(place) if cells <= rows else cell[place]
            joint += by_size[counts[at], N_LOG_N]
            counts[at] = 0

        sums[index, N_LOG_N], sums[index, MEAN] = own, mean
        sums[index, VARIANCE], sums[index, SLOPE] = variance, slope
        sums[index, _JOINT], sums[index, _OCCUPIED] = joint, occupied
