"""Whether two groups differ in a score, or in its regression line (Cleary 1968).

Each argument is a vector with an entry a person, but for `design`, which has a column a term.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, expit, stdtr

from .binary import logistic_fit

_MEMBER = 2  # its place among the terms
_LEAST_EXPECTED = 2  # of each outcome in each group, without which chi-square is a poor guide
_NOTHING_LEFT = 1e-10  # a share of a sum of squares


def cohens_d(one: np.ndarray, other: np.ndarray) -> float:
    """The first mean less the second, in pooled standard deviations. NaN if there is no spread."""
    if not np.ptp(one) and not np.ptp(other):
        return math.nan
    squares = len(one) * one.var() + len(other) * other.var()
    return float((one.mean() - other.mean()) / math.sqrt(squares / (len(one) + len(other) - 2)))


@dataclass(frozen=True)
class LineComparison:
    """Two-sided p's, which are NaN where the data are too few to tell a term from the others."""

    gap: float  # members' mean residual from the common line, less the others'
    intercept_p: float  # under a common slope
    slope_p: float


def compare_lines(
    score: np.ndarray, outcome: np.ndarray, member: np.ndarray, *, is_yes_no: bool
) -> LineComparison:
    """A number gets least squares and Student's t.

    Yes/no gets logistic regression and Rao's score test, which holds where a whole group has one
    outcome.
    """
    score = (score - score.mean()) / score.std() if np.ptp(score) else np.zeros(len(score))
    terms = np.column_stack([np.ones(len(score)), score, member, score * member])
    line = terms[:, :2]
    if is_yes_no:
        left, test = outcome - expit(line @ logistic_fit(line, outcome)), _score_test
    else:
        left, test = outcome - line @ np.linalg.lstsq(line, outcome)[0], _t_test
    gap = float(left[member].mean() - left[~member].mean())
    return LineComparison(gap, test(terms[:, :3], outcome), test(terms, outcome))


def _residual(values: np.ndarray, design: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """What weighted least squares on `design` leaves. None if that is nothing."""
    root = np.sqrt(weights)
    left = values - design @ np.linalg.lstsq(design * root[:, None], values * root)[0]
    return left if weights @ left**2 > _NOTHING_LEFT * (weights @ values**2) else None


def _t_test(design: np.ndarray, outcome: np.ndarray) -> float:
    """Of the last term."""
    ones, others = np.ones(len(outcome)), design[:, :-1]
    term = _residual(design[:, -1], others, ones)
    left = _residual(outcome - outcome.mean(), others, ones)
    df = len(outcome) - np.linalg.matrix_rank(design)
    if term is None or left is None or df < 1:
        return math.nan
    explained = (term @ left) ** 2 / (term @ term)
    unexplained = max(left @ left - explained, _NOTHING_LEFT * explained)
    return float(2 * stdtr(df, -math.sqrt(df * explained / unexplained)))


def _score_test(design: np.ndarray, yes: np.ndarray) -> float:
    """Of the last term."""
    if not np.ptp(yes):
        return math.nan
    others = design[:, :-1]
    chance = expit(others @ logistic_fit(others, yes))
    variance = chance * (1 - chance)
    term = _residual(design[:, -1], others, variance)
    expected = [np.bincount(design[:, _MEMBER] > 0, each) for each in (chance, 1 - chance)]
    if term is None or np.min(expected) < _LEAST_EXPECTED:
        return math.nan
    statistic = (term @ (yes - chance)) ** 2 / (term**2 @ variance)
    return float(chdtrc(1, statistic))
