"""Look-up tables by cell size, from which T, its null mean and its null spread are summed.

With N rows, N·T in nats is Σ n ln n over the cells of features and target together, less that sum
over the cells of the features alone, plus a constant. The null is a shuffle of the target.

- The mean is exact: each class's count in a cell of size n is hypergeometric.
- The variance starts from the variance of a cell's deviance under independent draws. Fixing the
  class totals removes the part linear in them, and leaves Σ variance(n) − (Σ slope(n))² / N.
  That is (df / 2) for full cells, as chi-square says, and 0 when every row has a cell to itself.

Tables hold integers, so a sum does not depend on the order of its terms.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.int64]

# Columns of `Tables.by_size`.
N_LOG_N, MEAN, VARIANCE, SLOPE = range(4)

_NODES = 97
_GRID_RATIO = 1.01


class Tables(NamedTuple):
    """What each cell adds to the four sums, for one set of class totals."""

    by_size: Integers
    """Row n is for a cell of n rows."""
    entropy: int
    """N·H(Y), on the same scale."""
    unit: float
    """What 1 in a table is worth, in nats."""


@lru_cache(maxsize=16)  # the stratified folds of a small sample share their totals
def tables_for(totals: tuple[int, ...]) -> Tables:
    """Return the tables for a target whose classes hold `totals` rows, none of them 0."""
    rows = sum(totals)
    unit = 2.0 ** (math.ceil(math.log2(rows * (math.log(rows) + 2) ** 2)) - 62)
    sizes = np.arange(rows + 1)
    grid = _grid(rows)
    log_factorial = np.concatenate([[0.0], np.cumsum(np.log(sizes[1:]))])

    by_size = np.empty((rows + 1, 4), np.int64)
    by_size[:, N_LOG_N] = n_log_n = sizes * _additive_logs(rows, unit)
    variance, slope = _variance_and_slope(grid, totals, log_factorial)
    mean = _mean(grid, totals, log_factorial)
    for column, values in {MEAN: mean, VARIANCE: variance, SLOPE: slope}.items():
        by_size[:, column] = np.rint(np.interp(sizes, grid, values) / unit)
    return Tables(by_size, int(n_log_n[rows] - n_log_n[list(totals)].sum()), unit)


def _additive_logs(limit: int, unit: float) -> Integers:
    """Round ln n so that ln ab = ln a + ln b exactly; equal transmissions then have equal sums."""
    numbers = np.arange(limit + 1)
    logs = np.rint(np.log(np.maximum(numbers, 1)) / unit).astype(np.int64)
    factor = np.ones_like(numbers)
    for divisor in range(2, math.isqrt(limit) + 1):
        if factor[divisor] == 1:
            factor[divisor * divisor :: divisor] = divisor
    for power in range(2, limit.bit_length()):
        block = slice(1 << power, 2 << power)
        logs[block] = logs[factor[block]] + logs[numbers[block] // factor[block]]
    return logs


def _grid(rows: int) -> Integers:
    """Return every size near 0 and near `rows`, and sizes 1% apart where the tables are smooth."""
    steps = np.arange(math.ceil(math.log(rows, _GRID_RATIO)) + 1)
    low = np.rint(_GRID_RATIO**steps).astype(np.int64)
    low = np.append(low[low <= (rows + 1) // 2], 0)
    return np.unique([low, rows - low])


def _nodes(centre: Floats, variance: Floats) -> Integers:
    """Return evenly spaced counts that cover each row's distribution; some may be impossible."""
    stride = np.ceil((14 * np.sqrt(variance) + 20) / (_NODES - 1)).astype(np.int64)
    return np.rint(centre).astype(np.int64) + stride * (np.arange(_NODES) - _NODES // 2)


def _log_choose(n: Integers | int, k: Integers, log_factorial: Floats) -> Floats:
    """−∞ where k is impossible, since the factorial of a negative number is infinite."""
    padded = np.append(np.inf, log_factorial)
    return log_factorial[n] - padded.take(k + 1, mode="clip") - padded.take(n + 1 - k, mode="clip")


def _normalised(log_weight: Floats) -> Floats:
    weight = np.exp(log_weight - log_weight.max(axis=1, keepdims=True))
    return weight / weight.sum(axis=1, keepdims=True)


def _deviance(count: Integers, expected: Floats) -> Floats:
    return count.astype(float) * np.log(np.maximum(count, 1) / np.maximum(expected, 1e-300))


def _mean(grid: Integers, totals: tuple[int, ...], log_factorial: Floats) -> Floats:
    """Return the mean of Σ count · ln(count / expected) over the classes of one cell."""
    rows, size = sum(totals), grid[:, None]
    of_class = {}
    for total in set(totals):  # the quantiles of a number are often of one size
        expected = size * (total / rows)
        count = _nodes(expected, expected * (1 - total / rows) * (1 - size / rows))
        weight = _normalised(
            _log_choose(total, count, log_factorial)
            + _log_choose(rows - total, size - count, log_factorial)
        )
        of_class[total] = (weight * _deviance(count, expected)).sum(axis=1)
    return sum((of_class[total] for total in totals), np.zeros(len(grid)))


def _variance_and_slope(
    grid: Integers, totals: tuple[int, ...], log_factorial: Floats
) -> tuple[Floats, Floats]:
    """Return the two terms of the variance, splitting off one binomial class at a time."""
    rows, size = sum(totals), grid[:, None]
    first, second = np.zeros(len(grid)), np.zeros(len(grid))
    for index in range(1, len(totals)):
        share = totals[index] / sum(totals[: index + 1])
        count, weight = _binomial(size, share, log_factorial)
        rest = size - count
        own = _deviance(count, size * share) + _deviance(rest, size * (1 - share))
        rest_first, rest_second = np.interp(rest, grid, first), np.interp(rest, grid, second)
        first = (weight * (own + rest_first)).sum(axis=1)
        second = (weight * (own * own + 2 * own * rest_first + rest_second)).sum(axis=1)
    linear, slope = _linear_part(grid, totals, log_factorial)
    residual = np.maximum(second - first * first - linear, 0)
    return residual * (rows - grid) / max(rows - 1, 1) + linear, slope


def _binomial(size: Integers, share: float, log_factorial: Floats) -> tuple[Integers, Floats]:
    count = _nodes(size * share, size * share * (1 - share))
    odds = math.log(share / (1 - share))
    weight = _normalised(_log_choose(size, count, log_factorial) + count * odds)
    return np.clip(count, 0, size), weight


def _linear_part(
    grid: Integers, totals: tuple[int, ...], log_factorial: Floats
) -> tuple[Floats, Floats]:
    """Return the variance that is linear in a cell's class counts, and its signed root times √n."""
    if len(totals) == 1:
        return np.zeros(len(grid)), np.zeros(len(grid))
    shares = np.array(totals) / sum(totals)
    others = np.maximum(grid - 1, 0)[:, None]
    # What one row adds to the deviance by being in each class, given the cell's other rows.
    effect = np.empty((len(grid), len(totals)))
    for share in set(shares):
        count, weight = _binomial(others, share, log_factorial)
        expected = (others + 1) * share
        step = _deviance(count + 1, expected) - _deviance(count, expected)
        effect[:, shares == share] = (weight * step).sum(axis=1, keepdims=True)
    effect -= (effect * shares).sum(axis=1, keepdims=True)
    per_row = (effect * effect * shares).sum(axis=1)
    sign = np.where((effect * effect[1] * shares).sum(axis=1) < 0, -1, 1)
    return grid * per_row, grid * np.sqrt(per_row) * sign
