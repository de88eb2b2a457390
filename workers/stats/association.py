"""Ranks, AUROC, correlation and entropy. Each argument is a vector, with an entry a row."""

import numpy as np


def midranks(values: np.ndarray) -> np.ndarray:
    """How many values lie below each, ties and itself counting half."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[place]


def placements(
    scores: np.ndarray, yes: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray | None:
    """The share of the other class that each row is rightly ordered against, a tie counting half.

    A yes should score higher. None unless both classes have some weight. (DeLong et al. 1988)
    """
    weights = np.ones(len(yes)) if weights is None else weights
    rank = np.unique(scores, return_inverse=True)[1]
    yeses, others = np.bincount(rank, weights * yes), np.bincount(rank, weights * ~yes)
    if not (yeses.any() and others.any()):
        return None
    others_below = (np.cumsum(others) - others / 2) / others.sum()
    yeses_below = (np.cumsum(yeses) - yeses / 2) / yeses.sum()
    return np.where(yes, others_below[rank], 1 - yeses_below[rank])


def auroc(scores: np.ndarray, yes: np.ndarray, weights: np.ndarray | None = None) -> float | None:
    """The chance that a yes has a higher score than another row: the mean of its `placements`."""
    placed = placements(scores, yes, weights)
    if placed is None:
        return None
    return float(np.average(placed[yes], weights=None if weights is None else weights[yes]))


def pearson(one: np.ndarray, other: np.ndarray) -> float:
    """The correlation; 0 where either side is constant but for rounding, or rows are under 3."""
    if len(one) < 3:
        return 0.0
    one, other = one - one.mean(), other - other.mean()
    return float(one @ other / max(np.sqrt((one @ one) * (other @ other)), 1e-6))


def residuals(values: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Of the least-squares line through the origin, so both should be centred."""
    return values - other * (values @ other) / max(other @ other, 1e-12)


def group_means(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the mean of `values` among the rows with its code, which is 0 or more."""
    return (np.bincount(codes, values) / np.maximum(np.bincount(codes), 1))[codes]


def between_groups(codes: np.ndarray, deviations: np.ndarray) -> float:
    """The sum of squares that the groups' means explain, of values that are centred."""
    return float((np.bincount(codes, deviations) ** 2 / np.maximum(np.bincount(codes), 1)).sum())


def entropy(classes: np.ndarray) -> float:
    """In bits."""
    shares = np.unique(classes, return_counts=True)[1] / len(classes)
    return float(-(shares * np.log2(shares)).sum())
