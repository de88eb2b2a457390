"""Subsets by their rank in lexicographic order, which is `itertools.combinations`' order."""

import math

import numpy as np
from numpy.typing import NDArray

from .null import Integers


def unrank(ranks: Integers, features: int, order: int) -> NDArray[np.int32]:
    """Return the subset at each rank, one a row."""
    # Mirrored, a subset's distance from the end is its number in the combinatorial number system.
    total = math.comb(features, order)
    left = total - 1 - ranks
    subsets = np.empty((len(ranks), order), np.int32)
    for position in range(order):
        below = np.array([min(math.comb(n, order - position), total) for n in range(features)])
        mirrored = np.searchsorted(below, left, side="right") - 1
        subsets[:, position] = features - 1 - mirrored
        left = left - below[mirrored]
    return subsets
