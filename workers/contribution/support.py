"""Whether children explain their parent better than chance.

Any two series that trend, wander or share a season fit each other well. So time's patterns are
taken out of both sides, and the parent's surprises are then shuffled (Freedman and Lane, 1983).
The statistic is the R² of the same fit as the shares': recency-weighted and non-negative.
"""

from dataclasses import dataclass

import numpy as np

from .patterns import persistence, span, time_patterns, whiten, without
from .solver import RIDGE, solve

LEVEL = 0.05
_SHUFFLES, _BATCH = 999, 111
_ENOUGH = 100  # shuffles that fit as well: the verdict is then beyond doubt


@dataclass(frozen=True)
class Support:
    p_value: float
    against: np.ndarray  # for each child, the one-sided p-value of its moving the parent down


def weigh_support(
    children: np.ndarray,
    parent: np.ndarray,
    steps: np.ndarray,
    recency: np.ndarray,
    paid: np.ndarray,
) -> Support:
    """`children` has a row for each period, and `paid` marks those with a weight above zero."""
    count, size = children.shape
    both = np.column_stack([children, parent])
    both = (both - both.mean(axis=0)) / both.std(axis=0)
    patterns = time_patterns(np.column_stack([both[:, -1], both[:, :-1].mean(axis=1)]), steps)
    rho = persistence(without(patterns, both[:, -1]), patterns)
    patterns = span(whiten(patterns, rho))
    both = without(patterns, whiten(both, rho))
    both[:, both.std(axis=0) < 1e-7] = 0  # all pattern: what is left is rounding
    surprises = both[:, -1]
    if count - patterns.shape[1] < size + 2 or not surprises.any():
        return Support(1.0, np.ones(size))

    root = np.sqrt(recency)[:, None]
    nuisance = span(root * patterns)
    design = without(nuisance, root * both[:, :-1])
    design /= np.linalg.norm(design, axis=0).clip(1e-100)
    gram = design.T @ design
    inverse = np.linalg.inv(gram + RIDGE * np.eye(size))

    def r_squared(outcomes: np.ndarray, *, above: float = 0.0) -> np.ndarray:
        outcomes = without(nuisance, root * outcomes)
        moments = (outcomes / np.linalg.norm(outcomes, axis=0).clip(1e-100)).T @ design
        # A free fit is never worse, so most shuffles of a good fit need no solving.
        moments = moments[np.vecdot(moments @ inverse, moments) >= above]
        return np.vecdot(solve(gram, moments), moments) if len(moments) else np.empty(0)

    observed = r_squared(surprises[:, None], above=-1)[0] - 1e-9
    # Always the same shuffles, so that nobody's pay turns on a choice of seed.
    rng = np.random.default_rng(0)
    as_good = tried = 0
    while tried < _SHUFFLES and as_good < _ENOUGH:
        shuffled = rng.permuted(np.tile(surprises, (_BATCH, 1)), axis=1).T
        as_good += int((r_squared(shuffled, above=observed) >= observed).sum())
        tried += _BATCH
    spare = count - patterns.shape[1] - size
    return Support((as_good + 1) / (tried + 1), _against(both[:, :-1], surprises, paid, spare))


def _against(children: np.ndarray, parent: np.ndarray, paid: np.ndarray, spare: int) -> np.ndarray:
    """t tests of weights that may be negative: the smaller p of two for each unpaid child.

    It is tested beside all its siblings, and beside the paid ones alone, since two that work
    against the parent can hide each other.
    """
    from scipy.special import stdtr

    ridge = RIDGE * len(parent)
    inverse = np.linalg.inv(children.T @ children + ridge * np.eye(len(paid)))
    weights = inverse @ (children.T @ parent)
    variance = max(((parent - children @ weights) ** 2).sum() / spare, 1e-12)
    beside_all = stdtr(spare, weights / np.sqrt(variance * np.diagonal(inverse)))

    left = np.column_stack([children, parent])
    left = without(span(children[:, paid]), left) if paid.any() else left
    left /= np.sqrt((left**2).sum(axis=0) + ridge)
    correlations = left[:, -1] @ left[:, :-1]
    spare += int((~paid).sum()) - 1
    beside_paid = stdtr(spare, correlations * np.sqrt(spare / (1 - correlations**2).clip(1e-12)))
    return np.where(paid, 1.0, np.minimum(beside_all, beside_paid))
