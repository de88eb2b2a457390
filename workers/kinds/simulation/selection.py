"""Selecting from the top of a ranking, judging the decisions, and what theory expects of them."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from ....shared.kernels import kernel
from ....shared.specs.simulation import share_of
from .regression import sigmoid

_NORMAL = NormalDist()
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)

SIGNIFICANCE = 0.001
MCNEMAR_FROM = 10  # discordant cases

_SUMS = {"reassoc", "contract"}


@cache
def selected_count(ratio: float, applicants: int) -> int:
    """The nearest whole number, but at least one is selected and at least one rejected."""
    return min(max(share_of(ratio, applicants), 1), applicants - 1)


def select(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Who is among each model's top `counts`, as models × counts × cases.

    Of tied cases the earlier is taken. Samples are in random order, so that is one lottery
    which all models share, and models that rank alike decide alike.
    """
    return _mark(scores, np.sort(scores, axis=1), counts)


@kernel
def _mark(scores: np.ndarray, ascending: np.ndarray, counts: np.ndarray) -> np.ndarray:
    models, cases = scores.shape
    selected = np.empty((models, len(counts), cases), np.bool_)
    for model in range(models):
        score = scores[model]
        for level in range(len(counts)):
            chosen, cut = selected[model, level], ascending[model, cases - counts[level]]
            surplus = -counts[level]
            for case in range(cases):
                chosen[case] = score[case] >= cut
                surplus += score[case] >= cut
            case = cases - 1
            while surplus > 0:
                if score[case] == cut:
                    chosen[case] = False
                    surplus -= 1
                case -= 1
    return selected


@kernel(fastmath=_SUMS)
def sums_over_selected(selected: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The total of `values` among the selected, as models × counts."""
    sums = np.empty(selected.shape[:2])
    for model in range(selected.shape[0]):
        for level in range(selected.shape[1]):
            chosen, total = selected[model, level], 0.0
            for case in range(len(values)):
                total += values[case] * chosen[case]
            sums[model, level] = total
    return sums


@kernel
def right_alone(selected: np.ndarray, rival: np.ndarray, success: np.ndarray) -> np.ndarray:
    """For each count: how many cases only `selected` decides rightly, and how many only `rival`.

    Only as many cases as `success` has are counted.
    """
    alone = np.empty((len(selected), 2))
    for level in range(len(selected)):
        ours, theirs = selected[level], rival[level]
        differ = right = 0
        for case in range(len(success)):
            differ += ours[case] != theirs[case]
            right += (ours[case] != theirs[case]) & (ours[case] == (success[case] > 0))
        alone[level, 0], alone[level, 1] = right, differ - right
    return alone


@kernel(error_model="numpy")
def rates_by_group(
    selected: np.ndarray, success: np.ndarray, codes: np.ndarray, rates: np.ndarray
) -> None:
    """Fill `rates`, models × counts × groups, with the selection rate and the success ratio.

    Each row of `codes` puts every case in a group. A rate of nobody is NaN.
    """
    groups = rates.shape[2]
    for model in range(selected.shape[0]):
        for level in range(selected.shape[1]):
            chosen, tally = selected[model, level], np.zeros((groups, 3))
            for column in range(len(codes)):
                for case in range(len(success)):
                    tally[codes[column, case], 0] += 1
                    tally[codes[column, case], 1] += chosen[case]
                    tally[codes[column, case], 2] += chosen[case] * success[case]
            for group in range(groups):
                rates[model, level, group, 0] = tally[group, 1] / tally[group, 0]
                rates[model, level, group, 1] = tally[group, 2] / tally[group, 1]


@kernel(fastmath=_SUMS)
def correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Pearson's r, taken as 0 where either side is constant."""
    cases = len(a)
    sum_a = sum_b = sum_aa = sum_bb = sum_ab = 0.0
    for case in range(cases):
        x, y = _less(a[case], a[0]), _less(b[case], b[0])
        sum_a, sum_b = sum_a + x, sum_b + y
        sum_aa, sum_bb, sum_ab = sum_aa + x * x, sum_bb + y * y, sum_ab + x * y
    spread = (sum_aa - sum_a * sum_a / cases) * (sum_bb - sum_b * sum_b / cases)
    return (sum_ab - sum_a * sum_b / cases) / math.sqrt(spread) if spread > 0 else 0.0


@kernel(fastmath=False)
def _less(value: float, origin: float) -> float:
    """A subtraction that the compiler may not regroup, so that a constant gives exact zeros."""
    return value - origin


@kernel
def correlations(
    scores: np.ndarray, success: np.ndarray, develop: int, in_log_odds: np.ndarray
) -> np.ndarray:
    """Each model's correlation of prediction and success: in development, then in evaluation."""
    found = np.empty((len(scores), 2))
    for model in range(len(scores)):
        predicted = sigmoid(scores[model]) if in_log_odds[model] else scores[model]
        found[model, 0] = correlation(predicted[:develop], success[:develop])
        found[model, 1] = correlation(predicted[develop:], success[develop:])
    return found


def paired_p_values(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Two-sided, from the counts of cases that only the first, or the second, decides rightly.

    McNemar's test with the continuity correction from 10 such cases up, else the exact binomial.
    """
    total, fewer = (first + second).astype(int), np.minimum(first, second).astype(int)
    z = np.maximum(total - 2 * fewer - 1, 0) / np.sqrt(np.maximum(total, 1))
    p_values = np.vectorize(math.erfc, otypes=[float])(z / math.sqrt(2))
    few = total < MCNEMAR_FROM
    p_values[few] = _EXACT[total[few], fewer[few]]
    return p_values


_EXACT = np.minimum(
    np.cumsum(
        [[2 * math.comb(n, k) / 2**n for k in range(MCNEMAR_FROM)] for n in range(MCNEMAR_FROM)], 1
    ),
    1,
)


@cache
def taylor_russell(validity: float, base_rate: float, selection_ratio: float) -> float:
    """The share of the selected who succeed (Taylor and Russell, 1939), by Sheppard's integral."""
    h, k = _NORMAL.inv_cdf(base_rate), _NORMAL.inv_cdf(selection_ratio)
    half = math.asin(validity) / 2
    angles = half * (_NODES + 1)
    density = np.exp(-(h * h + k * k - 2 * h * k * np.sin(angles)) / (2 * np.cos(angles) ** 2))
    excess = half * float(_WEIGHTS @ density) / (2 * math.pi)
    return min(1.0, base_rate + excess / selection_ratio)


@cache
def criterion_gain(validity: float, selection_ratio: float) -> float:
    """The mean criterion of the selected, in standard deviations (Brogden, 1949)."""
    return validity * _NORMAL.pdf(_NORMAL.inv_cdf(selection_ratio)) / selection_ratio
