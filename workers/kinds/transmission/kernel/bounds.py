"""What every screen shares: upper bounds on scores, and pools of candidates to draw on."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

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


class Margins(NamedTuple):
    """What turns a subset's sums into a bound, with room for the rounding of float32."""

    unit: np.float32
    entropy: np.int32
    per_nat: np.float32
    """Bits of T, or 0 if the score is standardised."""
    slope_weight: np.float32
    """0 if the slope is not summed."""
    scale: np.float32
    margin: np.float32


class RoundedTables:
    """The screening tables in 32 bits.

    Each is rounded in the direction that can only raise a score, so a bound needs no margin but
    that for its own last few floating-point steps.
    """

    def __init__(self, data: Dataset, rank_by: RankBy) -> None:
        # No finished sum exceeds this, though its terms may wrap on the way.
        largest = data.rows * (math.log(data.classes) + 3) / data.tables.unit
        shift = math.ceil(math.log2(largest)) - 31
        self.unit = data.tables.unit * 2.0**shift
        tables = enumerate(_screening_tables(data, rank_by))
        self.unwrapped = np.stack([self.coarser(table, kind, shift) for kind, table in tables])
        self.tables = self.unwrapped.astype(np.int32)
        is_plain, has_slope = rank_by == "transmission", len(self.tables) > SLOPE
        self.margins = Margins(
            unit=np.float32(self.unit),
            entropy=np.int32(-(-data.tables.entropy >> shift)),
            per_nat=np.float32(1.00001 / (data.rows * math.log(2)) if is_plain else 0),
            slope_weight=np.float32(1.00003 / data.rows if has_slope else 0),
            scale=np.float32(1.00002),
            margin=np.float32(1e-12 if is_plain else 0.005),
        )

    @staticmethod
    def coarser(table: Integers, kind: int, shift: int) -> Integers:
        """Drop `shift` bits of each entry."""
        return -(-table >> shift) if kind in (JOINT, SLOPE) else table >> shift

    def bound(self, joint: Any, sums: Any, library: Any) -> Any:
        """Bound the scores from their JOINT sums, for one target or several, and the other `sums`.

        These are arrays of `library`, which is torch.
        """
        unit, entropy, per_nat, slope_weight, scale, margin = (each.item() for each in self.margins)
        excess = (joint - sums[EXPECTED] + entropy).float() * unit
        if per_nat:
            return excess * per_nat + margin
        variance = sums[VARIANCE].float() * unit
        if slope_weight:
            variance -= (sums[SLOPE].float() * unit) ** 2 * slope_weight
        return deviate(excess.clip(min=0), variance, library) * scale + margin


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
