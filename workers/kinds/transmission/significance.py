"""Tests: of the whole search, of a subset's gain on held-out rows, and of effects that add up."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...models.selection.coding import CodedRows, cell_keys
from ...people.resampling import one_row_each

_SWEEPS = 40
_SETTLED = 0.05  # a change in G

_SMOOTHING = 2.0  # rows a class that pull a cell's shares toward those of the smaller subset
_ENOUGH_AS_LARGE = 10
_BLOCK = 40


@dataclass(frozen=True)
class FamilywiseTest:
    """Westfall and Young's single-step test on the largest statistic of the whole search.

    Orders have maxima of different sizes, so each order's scores are first put on the scale of its
    own maxima: less their median, over their interquartile range. The real target's maxima count
    among them like any shuffle's, which keeps the test exact.
    """

    centre: np.ndarray
    spread: np.ndarray
    largest: np.ndarray  # one for each permutation, rising

    @classmethod
    def of(cls, observed: np.ndarray, permuted: np.ndarray) -> "FamilywiseTest":
        """From the best score at each order, and the same for each permutation (a row)."""
        pooled = np.vstack([observed, permuted])
        low, centre, high = np.quantile(pooled, [0.25, 0.5, 0.75], axis=0)
        spread = np.where(high - low > 1e-9, high - low, np.maximum(pooled.std(axis=0), 1e-6))
        return cls(centre, spread, np.sort(((permuted - centre) / spread).max(axis=1)))

    def p(self, order: int, scores: np.ndarray) -> np.ndarray:
        """(1 + b) / (1 + B), where b of the B permutations did as well at some order."""
        scaled = (scores - self.centre[order - 1]) / self.spread[order - 1]
        as_large = len(self.largest) - np.searchsorted(self.largest, scaled - 1e-9)
        return (1 + as_large) / (1 + len(self.largest))


@dataclass(frozen=True)
class Gain:
    bits: float
    p: float


class GainTest:
    """Whether a subset predicts held-out rows better than a smaller subset of it does.

    The gain is the mean log ratio, in bits, of the chances that the two subsets' tables from the
    searched rows give to each held-out row's class. Its null is a shuffle of the held-out classes
    within the smaller subset's cells, which keeps all that the smaller subset knows. Shuffling
    stops at the tenth gain as large as the real one (Besag and Clifford 1991). It takes one
    row of each held-out person, since only those can be shuffled freely.
    """

    def __init__(self, searched: CodedRows, held_out: CodedRows, rng: np.random.Generator) -> None:
        if held_out.people is not None:
            held_out = held_out.take(one_row_each(held_out.people, rng))
        self._columns = np.concatenate([searched.codes, held_out.codes]).T.copy()
        self._states = self._columns.max(axis=1).astype(np.intp) + 1
        self._known, self._classes = searched.classes.astype(int), held_out.classes
        self._width = 1 + int(max(self._known.max(), self._classes.max()))
        overall = np.bincount(self._known, minlength=self._width) + 0.5
        self._overall = overall / overall.sum()
        self._rng = rng
        self._blocks: list[tuple[np.ndarray, np.ndarray]] = []

    def gain(self, subset: np.ndarray, smaller: np.ndarray, shuffles: int) -> Gain:
        coarse = self._split(np.zeros(self._columns.shape[1], np.intp), smaller)
        fine = self._split(coarse, [feature for feature in subset if feature not in smaller])
        without = self._shares(coarse, self._overall)
        ratio = np.log2(self._shares(fine, without) / without)
        cell = coarse[len(self._known) :]
        cell = cell.astype(np.min_scalar_type(cell.max()))  # small integers sort by radix
        by_cell = np.argsort(cell, kind="stable")
        starts, table = by_cell * self._width, ratio.ravel()
        real = table[starts + self._classes[by_cell]].mean()
        hits: list[int] = []
        for done in range(0, shuffles, _BLOCK):
            rows, classes = self._block(done // _BLOCK)
            places = np.argsort(cell.take(rows), axis=1, kind="stable")
            places += len(cell) * np.arange(_BLOCK)[:, None]
            gains = table.take(starts + classes.take(places)).mean(axis=1)
            hits += (done + np.flatnonzero(gains[: shuffles - done] >= real - 1e-12)).tolist()
            if len(hits) >= _ENOUGH_AS_LARGE:
                return Gain(real, _ENOUGH_AS_LARGE / (hits[_ENOUGH_AS_LARGE - 1] + 1))
        return Gain(real, (1 + len(hits)) / (1 + shuffles))

    def _split(self, cell: np.ndarray, features: Iterable[int]) -> np.ndarray:
        """Each row's cell with these features as well. Cells keep their order, and stay few."""
        for feature in features:
            cell = cell * self._states[feature] + self._columns[feature]
            if cell.max() >= len(cell):
                cell = _renumbered(cell)
        return cell

    def _shares(self, cell: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """For each held-out row, the shares of the classes among searched rows in its cell."""
        searched, held_out = cell[: len(self._known)], cell[len(self._known) :]
        size = (cell.max() + 1) * self._width
        counts = np.bincount(searched * self._width + self._known, minlength=size)
        counts = counts.reshape(-1, self._width).take(held_out, axis=0)
        counts = counts + _SMOOTHING * self._width * prior
        return counts / counts.sum(axis=1, keepdims=True)

    def _block(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Shuffles of the held-out rows, and their classes."""
        if number == len(self._blocks):
            rows = np.tile(np.arange(len(self._classes), dtype=np.int32), (_BLOCK, 1))
            rows = self._rng.permuted(rows, axis=1)
            self._blocks.append((rows, self._classes.take(rows)))
        return self._blocks[number]


def _renumbered(cell: np.ndarray) -> np.ndarray:
    """As `np.unique`'s inverse, without sorting."""
    is_seen = np.zeros(cell.max() + 1, bool)
    is_seen[cell] = True
    return (np.cumsum(is_seen) - 1)[cell]


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjustment for testing all of these."""
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def additive_g(codes: np.ndarray, classes: np.ndarray, one: list[int], other: list[int]) -> float:
    """G against independence for the model in which two sets of features add their log odds.

    That is the log-linear model with no three-way term, fitted by iterative proportional fitting.
    """
    _, first, cell = np.unique(cell_keys(codes, one + other), True, True)
    width = int(classes.max()) + 1
    seen = np.bincount(cell * width + classes, minlength=len(first) * width).reshape(-1, width)
    sizes = seen.sum(axis=1, keepdims=True)
    fitted = independent = sizes * seen.sum(axis=0) / len(classes)
    margins = []
    for part in (one, other):
        own = np.unique(cell_keys(codes[first], part), return_inverse=True)[1]
        margins.append((own[:, None] * width + np.arange(width)).ravel())
    g, occupied = 0.0, seen > 0
    for _ in range(_SWEEPS):
        for margin in margins:
            wanted, got = np.bincount(margin, seen.ravel()), np.bincount(margin, fitted.ravel())
            fitted = fitted * (wanted / np.maximum(got, 1e-300))[margin].reshape(seen.shape)
            fitted *= sizes / fitted.sum(axis=1, keepdims=True)
        before, g = g, 2 * float(seen[occupied] @ np.log(fitted[occupied] / independent[occupied]))
        if g - before < _SETTLED:
            break
    return g
