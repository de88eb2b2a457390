"""Whether two columns say much the same. Each argument is a vector, with an entry a person."""

import numpy as np

from .association import midranks, pearson


def rank_correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Spearman's, among those who have both numbers."""
    known = ~np.isnan(one + other)
    return pearson(midranks(one[known]), midranks(other[known]))


def adjusted_wallace(one: np.ndarray, other: np.ndarray) -> float:
    """The chance that two people with one code of `one` share their code of `other` too, from 0
    for chance to 1. Unlike entropies, it does not grow with many rare codes.
    """

    def pairs(codes: np.ndarray) -> float:
        counts = np.unique(codes, return_counts=True)[1].astype(float)
        return float(counts @ (counts - 1))

    joint = one.astype(np.int64) * 2**32 + other
    by_chance = pairs(other) / max(len(other) * (len(other) - 1), 1)
    if not pairs(one) or by_chance == 1:
        return 0.0
    return (pairs(joint) / pairs(one) - by_chance) / (1 - by_chance)
