"""Subsets by their rank in lexicographic order, which is `itertools.combinations`' order.

With the features numbered backwards, a subset's distance from the last rank is its number in the
combinatorial number system.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .null import Integers


def unrank(ranks: Integers, features: int, order: int) -> NDArray[np.int32]:
    """Return the subset at each rank, one a row."""
    left = math.comb(features, order) - 1 - ranks
    subsets = np.empty((len(ranks), order), np.int32)
    for position, binomials in enumerate(_binomials(features, order)):
        backwards = np.searchsorted(binomials, left, side="right") - 1
        subsets[:, position] = features - 1 - backwards
        left = left - binomials[backwards]
    return subsets


class PairRuns(NamedTuple):
    """Some ranks as prefixes, each with a run of left features and every right one after those."""

    prefixes: NDArray[np.int32]
    lefts: Integers
    """The start and stop of each prefix's run."""
    before: int
    """How many of these subsets come before the ranks."""
    after: int


def pair_runs(ranks: range, features: int, order: int) -> PairRuns:
    prefixes = heads_of(ranks, features, order, order - 2)
    first, last = unrank(np.array([ranks[0], ranks[-1]]), features, order).tolist()
    lefts = np.full((len(prefixes), 2), features - 1)
    lefts[:, 0] = prefixes.max(axis=1, initial=-1) + 1
    lefts[0, 0], lefts[-1, 1] = first[-2], last[-2] + 1
    return PairRuns(prefixes, lefts, first[-1] - first[-2] - 1, features - 1 - last[-1])


def heads_of(ranks: range, features: int, order: int, length: int) -> NDArray[np.int32]:
    """Return the distinct first `length` features of the subsets in `ranks`, in order."""
    room = features - (order - length)
    ends = unrank(np.array([ranks[0], ranks[-1]]), features, order)[:, :length]
    first, last = (rank(head, room) for head in ends)
    return unrank(np.arange(first, last + 1), room, length)


def rank(subset: NDArray[np.int32], features: int) -> int:
    order = len(subset)
    after = sum(math.comb(features - 1 - f, order - at) for at, f in enumerate(subset.tolist()))
    return math.comb(features, order) - 1 - after


@lru_cache(maxsize=16)
def _binomials(features: int, order: int) -> list[Integers]:
    total = math.comb(features, order)
    return [
        np.array([min(math.comb(n, size), total) for n in range(features)])
        for size in range(order, 0, -1)
    ]
