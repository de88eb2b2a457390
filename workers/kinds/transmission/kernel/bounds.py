"""What every screen shares: upper bounds on scores, and pools of candidates to draw on."""

import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from . import null
from .dataset import Codes, Dataset
from .exact import RankBy, deviate
from .null import Integers

Bounds = NDArray[np.float32]

# Rows of the screening tables and of their sums. The first is over groups, the rest over cells.
JOINT, EXPECTED, VARIANCE, SLOPE = range(4)


class Candidates(Protocol):
    """Candidates, numbered from 0, each with an upper bound on its score that is at least 0."""

    def take(self, count: int, floor: float) -> Integers:
        """Remove and return the `count` highest among those whose bound reaches `floor`."""
        ...


class Screen(Protocol):
    chunk: int
    """How many ranks to ask for at a time."""

    def pools(self, targets: Codes, order: int, ranks: range) -> Iterator[Candidates]:
        """Yield the subsets in `ranks` for each target; a pool lasts until the next is drawn."""
        ...


class ArrayPool:
    """A pool in an array, where −∞ marks a candidate that is gone."""

    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds

    def take(self, count: int, floor: float) -> Integers:
        sample = self._bounds[::32]
        if len(sample) > count:
            # The answer lies above the sample's own top, which spares sorting the whole pool.
            floor = max(floor, np.partition(sample, -count)[-count])
        chosen = np.flatnonzero(self._bounds >= max(floor, 0))
        if len(chosen) > count:
            chosen = chosen[np.argpartition(self._bounds[chosen], -count)[-count:]]
        self._bounds[chosen] = -np.inf
        return chosen


class NoScreen:
    """Lets every subset through, for searches that are quicker to score exactly."""

    chunk = 1 << 16

    def __init__(self, data: Dataset) -> None:
        self._features = data.features

    def pools(self, targets: Codes, order: int, ranks: range) -> Iterator[Candidates]:
        return (ArrayPool(np.full(len(ranks), np.inf, np.float32)) for _ in targets)

    def extensions(self, target: Codes, bases: NDArray[np.int32]) -> Bounds:
        return np.full((len(bases), self._features), np.inf, np.float32)


class RoundedTables:
    """The screening tables in 32 bits.

    Each is rounded in the direction that can only raise a score, so a bound needs no margin but
    that for its own last few floating-point steps.
    """

    def __init__(self, data: Dataset, rank_by: RankBy) -> None:
        self._rows, self._rank_by = data.rows, rank_by
        # No finished sum exceeds this, though its terms may wrap on the way.
        largest = data.rows * (math.log(data.classes) + 3) / data.tables.unit
        shift = math.ceil(math.log2(largest)) - 31
        self._unit = data.tables.unit * 2.0**shift
        self._entropy = -(-data.tables.entropy >> shift)
        tables = _screening_tables(data, rank_by)
        tables[[kind in (JOINT, SLOPE) for kind in range(len(tables))]] += (1 << shift) - 1
        self.tables = (tables >> shift).astype(np.int32)

    def bound(self, joint: Any, sums: Any, library: Any = np) -> Any:
        """Bound the scores from their JOINT sums, for one target or several, and the other `sums`.

        `library` is numpy or torch, whichever the arrays belong to. The margins are for float32.
        """

        def nats(values: Any) -> Any:
            if library is np:
                return np.multiply(values, self._unit, dtype=np.float32)
            return values.float() * self._unit

        excess = nats(joint - sums[EXPECTED] + self._entropy)
        if self._rank_by == "transmission":
            return excess * (1.00001 / (self._rows * math.log(2))) + 1e-12
        variance = nats(sums[VARIANCE])
        if len(sums) > SLOPE:
            variance -= nats(sums[SLOPE]) ** 2 * (1.00003 / self._rows)
        return deviate(excess.clip(min=0), variance, library) * 1.00002 + 0.005


def _screening_tables(data: Dataset, rank_by: RankBy) -> Integers:
    """Return the tables that `rank_by` needs summed: JOINT − EXPECTED + entropy is the excess."""
    n_log_n, mean, variance, slope = (
        data.tables.by_size[:, column]
        for column in (null.N_LOG_N, null.MEAN, null.VARIANCE, null.SLOPE)
    )
    if rank_by == "transmission":
        return np.stack([n_log_n, n_log_n])
    # (Σ slope)² / N is at most Σ slope² / n. With even classes that is so small that taking it off
    # each cell's variance loosens the bound by next to nothing, and saves a sum.
    linear = np.ceil(slope * (slope * data.tables.unit) / np.arange(data.rows + 1).clip(min=1))
    if linear.max() < 0.005 * variance[:3].max():
        return np.stack([n_log_n, n_log_n + mean, variance - linear.astype(np.int64)])
    return np.stack([n_log_n, n_log_n + mean, variance, np.abs(slope)])
