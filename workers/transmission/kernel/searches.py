"""Exhaustive search and growth, for the target and for shuffles of it."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .dataset import Codes, Dataset
from .exact import measure_against
from .null import Floats
from .ranks import unrank
from .top import Top, best, merge

RankBy = Literal["standardised", "transmission"]
Device = Literal["cpu", "cuda"]


def search(
    data: Dataset,
    order: int,
    *,
    keep: int,
    rank_by: RankBy = "standardised",
    ranks: range | None = None,
    device: Device = "cpu",
) -> Top:
    """Return the `keep` best subsets of `order` features among `ranks` (default: all of them)."""
    return _search(data, data.target[None], order, keep, rank_by, ranks, device)[0]


def search_permuted(
    data: Dataset,
    targets: ArrayLike,
    order: int,
    *,
    keep: int,
    rank_by: RankBy = "standardised",
    ranks: range | None = None,
    device: Device = "cpu",
) -> list[Top]:
    """Return what `search` would for each row of `targets`, a permutation of the target."""
    return _search(data, data.shuffles(targets), order, keep, rank_by, ranks, device)


def grow(
    data: Dataset,
    bases: ArrayLike,
    *,
    keep: int,
    rank_by: RankBy = "standardised",
    per_base: int = 1,
) -> Top:
    """Extend each base by its `per_base` best features, one at a time; keep the best distinct."""
    return _grow(data, data.target, data.subsets(bases), keep, rank_by, per_base)


def grow_permuted(
    data: Dataset,
    targets: ArrayLike,
    bases: Sequence[ArrayLike],
    *,
    keep: int,
    rank_by: RankBy = "standardised",
    per_base: int = 1,
) -> list[Top]:
    """Return what `grow` would for each row of `targets`, from that permutation's own bases."""
    return [
        _grow(data, target, data.subsets(own), keep, rank_by, per_base)
        for target, own in zip(data.shuffles(targets), bases, strict=True)
    ]


def _scores(data: Dataset, subsets: NDArray[np.int32], target: Codes, rank_by: RankBy) -> Floats:
    measures = measure_against(data, subsets, target[None], np.zeros(len(subsets), np.int32))
    return getattr(measures, rank_by)


def _search(
    data: Dataset,
    targets: Codes,
    order: int,
    keep: int,
    rank_by: RankBy,
    ranks: range | None,
    device: Device,
) -> list[Top]:
    ranks = range(math.comb(data.features, order)) if ranks is None else ranks
    tops = [Top(np.empty((0, order), np.int32), np.empty(0))] * len(targets)
    for start in range(ranks.start, ranks.stop, 1 << 16):
        subsets = unrank(np.arange(start, min(start + (1 << 16), ranks.stop)), data.features, order)
        tops = [
            merge([top, Top(subsets, _scores(data, subsets, target, rank_by))], keep=keep)
            for top, target in zip(tops, targets, strict=True)
        ]
    return tops


def _grow(
    data: Dataset,
    target: Codes,
    bases: NDArray[np.int32],
    keep: int,
    rank_by: RankBy,
    per_base: int,
) -> Top:
    tops = [Top(np.empty((0, bases.shape[1] + 1), np.int32), np.empty(0))]
    for base in bases:
        others = np.setdiff1d(np.arange(data.features), base)
        subsets = data.subsets(np.column_stack([np.tile(base, (len(others), 1)), others]))
        tops.append(best(subsets, _scores(data, subsets, target, rank_by), per_base))
    return merge(tops, keep=keep)
