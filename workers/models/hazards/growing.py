"""Trees one after another on the same binned cells, each from a fresh bag of rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...stats.arrays import golden_ratio_hash
from . import splitting
from .sample import Cells
from .splitting import BIN, COLUMN, HALF, LEFT, LOW, MISSING_LEFT, SUM

_BINS = 63  # of a row's number, beside the one for missing values
_CELL_BINS = 127  # enough for every interval to have its own
_BINNED_FROM = 20_000  # values
_READS_A_RUN = 10  # what the end of a run costs, as the processor cannot foresee it
_ABOVE_ALL = np.finfo(np.float64).max
_LONGEST_STEP = 4.0  # in log odds


@dataclass(frozen=True)
class Growth:
    rounds: int  # at most
    leaves: int
    least: float  # curvature in a leaf, which is about the exits that it expects
    penalty: float = 0.0  # on the square of a leaf's value
    rate: float = 0.0  # of boosting. At 0, a tree gives ratios of exits seen to exits expected.
    rows_a_tree: float = 1.0  # a share
    columns_a_tree: float = 1.0
    columns_a_node: float = 1.0  # of those
    aged_credit: float = 1.0  # the share of its gain that counts, for columns by cell but the first


class GrownTree(NamedTuple):
    column: np.ndarray
    value: np.ndarray  # a leaf's, or else the most that goes left
    left: np.ndarray  # 0 in a leaf. The right child comes straight after the left.
    missing_left: np.ndarray


class TreeGrower:
    def __init__(
        self,
        by_row: Iterable[np.ndarray],
        by_cell: Iterable[np.ndarray],
        firsts: np.ndarray,
        cells: Cells,
        hazard: np.ndarray,
        learnt: int,
        growth: Growth,
    ) -> None:
        """Starts from each cell's `hazard`. It learns from the first `learnt`, and predicts all.

        Each row's cells begin at `firsts`. The columns are those `by_row`, and then those
        `by_cell`, of which none may fall from one of a row's cells to the next.
        """
        self._growth, rows = growth, len(firsts)
        self._learning = int(np.searchsorted(firsts, learnt))
        self._firsts = np.append(firsts, len(cells)).astype(np.uint32)
        cuts, self._by_column = _binned(by_row, rows, self._learning, _BINS)
        self._by_row = np.ascontiguousarray(self._by_column.T)
        self._is_steady, self._runs = _steady_columns(self._by_column)
        more_cuts, self._by_cell = _binned(by_cell, len(cells), learnt, _CELL_BINS)
        cuts += more_cuts
        self._cuts = np.concatenate([[np.nan, *each, _ABOVE_ALL] for each in cuts])
        self._sizes = np.array([len(each) + 2 for each in cuts])
        self._first_cuts = np.cumsum(self._sizes) - self._sizes

        self.odds = (hazard / (1 - hazard)).astype(np.float32)
        self._exits, self._weights = cells.exit.astype(np.float32), cells.weight.astype(np.float32)
        # No sum can then overflow.
        self._unit = max(cells.weight[:learnt].sum(), 1) / growth.rows_a_tree / 2**30
        self._row_weights = np.zeros(rows, np.float32)
        self._row_weights[: self._learning] = 1 / self._unit
        self._running = np.zeros(len(cells) + 1, np.int64)
        self._stretches = np.empty((len(cells) + splitting.MOST_DEPTH * rows, 3), np.uint32)
        self._histograms = np.empty((growth.leaves, self._sizes.sum()), np.int64)
        self._nodes = np.zeros((2 * growth.leaves - 1, splitting.FIELDS), np.int64)

    def grow(self, rng: np.random.Generator) -> GrownTree:
        growth, is_boosting = self._growth, self._growth.rate > 0
        if growth.rows_a_tree < 1:
            is_bagged = rng.random(self._learning) < growth.rows_a_tree
            self._row_weights[: self._learning] = is_bagged / (growth.rows_a_tree * self._unit)
        bagged = splitting.start_tree(
            self._firsts,
            self.odds,
            self._exits,
            self._weights,
            self._row_weights,
            is_boosting,
            self._running,
            self._stretches,
        )
        width = len(self._sizes)
        columns = np.sort(rng.permutation(width)[: int(np.ceil(growth.columns_a_tree * width))])
        credit = np.where(columns > self._by_row.shape[1], growth.aged_credit, 1.0)
        credit = np.tile(credit, (len(self._nodes), 1))
        if growth.columns_a_node < 1:
            some = np.arange(len(columns)) < growth.columns_a_node * len(columns)
            credit *= rng.permuted(np.tile(some, (len(credit), 1)), axis=1)
        starts = np.append(0, np.cumsum(self._sizes[columns])).astype(np.uint32)
        of_rows = columns[columns < len(self._is_steady)]
        listed = np.column_stack([of_rows, starts[: len(of_rows)]]).astype(np.uint32)
        penalty = max(growth.penalty / self._unit, 1.0)
        count = splitting.grow_tree(
            self._by_row,
            self._by_column,
            self._by_cell,
            columns.astype(np.uint32),
            starts,
            listed[self._is_steady[of_rows]],
            listed[~self._is_steady[of_rows]],
            self._runs,
            credit,
            self._row_weights,
            self._running,
            self._stretches,
            len(self._row_weights) if is_boosting else bagged,
            penalty,
            int(growth.least / self._unit) + 1,
            self._histograms,
            self._nodes,
            np.empty(len(self._nodes)),
        )
        nodes = self._nodes[:count].copy()
        step = -(nodes[:, SUM] >> HALF) / ((nodes[:, SUM] & LOW) + penalty)
        if is_boosting:
            value = (growth.rate * step).clip(-_LONGEST_STEP, _LONGEST_STEP)
            splitting.apply_tree(nodes, np.exp(value, dtype=np.float32), self._stretches, self.odds)
        else:
            value = 1 + step
        column, is_split = nodes[:, COLUMN], nodes[:, LEFT] > 0
        return GrownTree(
            column,
            np.where(is_split, self._cuts[self._first_cuts[column] + nodes[:, BIN]], value),
            nodes[:, LEFT],
            is_split & (nodes[:, MISSING_LEFT] > 0),
        )


def _binned(
    columns: Iterable[np.ndarray], length: int, learnt: int, most: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each column's cuts, from its first `learnt` values, and then columns x values of bins."""
    some = np.flatnonzero(golden_ratio_hash(np.arange(learnt)) * learnt < _BINNED_FROM)
    cuts, bins = [], []
    for values in columns:
        values = np.array(values, np.float32)
        cuts.append(_cuts(values[some], most))
        bins.append(np.empty(length, np.uint8))
        splitting.find_bins(values, cuts[-1], bins[-1])
    return cuts, np.array(bins, np.uint8).reshape(len(bins), length)


def _steady_columns(by_column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Marks the columns that are best read once for each run of rows, and numbers those runs.

    In a panel much stays the same from one of a person's rows to the next.
    """
    changes = by_column[:, 1:] != by_column[:, :-1]
    order = np.argsort([np.count_nonzero(each) for each in changes], kind="stable")
    ends = best_ends = np.zeros(changes.shape[1], bool)
    best, most_saved = 0, 0
    for count, column in enumerate(order, 1):
        ends = ends | changes[column]
        runs = np.count_nonzero(ends)
        if (saved := count * (len(ends) - runs) - _READS_A_RUN * runs) > most_saved:
            best, most_saved, best_ends = count, saved, ends
    is_steady = np.isin(np.arange(len(by_column)), order[:best])
    return is_steady, np.cumsum(np.append(False, best_ends), dtype=np.uint32)


def _cuts(values: np.ndarray, bins: int) -> np.ndarray:
    """Midway between values, into bins that are about equally full. A common value takes one."""
    values = np.sort(values)
    values = values[: np.searchsorted(values, np.float32(np.nan))]
    lasts = np.flatnonzero(values[:-1] != values[1:])
    if len(lasts) >= bins:
        counts = np.diff(lasts, prepend=-1, append=len(values) - 1)
        filled = np.cumsum(np.minimum(counts, len(values) / bins))
        places = np.searchsorted(filled[:-2], filled[-1] * np.arange(1, bins) / bins)
        lasts = lasts[np.unique(places)]
    return (values[lasts].astype(np.float64) + values[lasts + 1]) / 2
