"""The features and target of a search, checked once and laid out for counting."""

import copy
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .null import Tables, tables_for

MAX_STATES = 256

Codes = NDArray[np.uint8]


class Dataset:
    """Integer codes for features (rows × features) and a target (rows).

    Any integers will do as codes: only which rows share one matters. A column may use at most
    `MAX_STATES` of them. Inside, each column's states are renumbered from the commonest down.
    """

    def __init__(self, features: ArrayLike, target: ArrayLike) -> None:
        features, target = np.asarray(features), np.asarray(target)
        if features.ndim != 2 or target.shape != features.shape[:1] or not features.size:
            raise ValueError("features must be rows × features, not empty, with one target a row")
        self.rows: int = features.shape[0]
        self.features: int = features.shape[1]
        self.columns: Codes = _renumber(features.T)
        self.states: NDArray[np.int64] = self.columns.max(axis=1).astype(np.int64) + 1
        self._aim_at(target)

    def against(self, target: ArrayLike) -> "Dataset":
        """The same features with another target, which spares laying them out again."""
        target = np.asarray(target)
        if target.shape != (self.rows,):
            raise ValueError("there must be one target a row")
        other = copy.copy(self)
        vars(other).pop("tables", None)
        other._aim_at(target)
        return other

    def among(self, features: NDArray[np.integer]) -> "Dataset":
        """Only these features, with the same target."""
        other = copy.copy(self)
        other.features = len(features)
        other.columns, other.states = self.columns[features], self.states[features]
        return other

    def _aim_at(self, target: NDArray[np.integer]) -> None:
        self.target: Codes = _renumber(target[None])[0]
        self.classes: int = int(self.target.max()) + 1
        self._sorted_target = np.sort(target)

    @cached_property
    def tables(self) -> Tables:
        return tables_for(tuple(np.bincount(self.target).tolist()))

    def shuffles(self, targets: ArrayLike) -> Codes:
        """Check that each row of `targets` is a shuffle of the target, and renumber it likewise."""
        targets = np.asarray(targets)
        if targets.ndim != 2 or targets.shape[1] != self.rows or not len(targets):
            raise ValueError("targets must be permutations × rows, and not empty")
        if (np.sort(targets, axis=1) != self._sorted_target).any():
            raise ValueError("each of the targets must be a permutation of the target")
        return _renumber(targets)

    def subsets(self, subsets: ArrayLike) -> NDArray[np.int32]:
        """Check a table of subsets, one a row, and sort each row."""
        subsets = np.asarray(subsets)
        if subsets.ndim != 2:
            raise ValueError("subsets must be a table with one subset a row")
        subsets = np.ascontiguousarray(np.sort(subsets, axis=1), np.int32)
        if ((subsets < 0) | (subsets >= self.features)).any() or (np.diff(subsets) == 0).any():
            raise ValueError(f"a subset must hold distinct features from 0 to {self.features - 1}")
        return subsets


def _renumber(columns: NDArray[np.integer]) -> Codes:
    """Each row of the array is a column of codes."""
    if columns.dtype.kind not in "iub":
        raise ValueError(f"codes must be integers, not {columns.dtype}")
    if columns.min() < 0 or columns.max() >= MAX_STATES:
        columns = np.stack([np.unique(column, return_inverse=True)[1] for column in columns])
    width = int(columns.max()) + 1
    if width > MAX_STATES:
        raise ValueError(f"a column may have at most {MAX_STATES} states")
    codes = np.array(columns, np.uint8, order="C")
    counts = np.stack([np.bincount(column, minlength=width) for column in codes])
    numbers = np.argsort(np.argsort(-counts, kind="stable")).astype(np.uint8)
    for column, own in zip(codes, numbers, strict=True):
        column[:] = own.take(column)
    return codes
