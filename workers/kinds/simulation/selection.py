"""Selecting from the top of a ranking, and judging the decisions, for many samples at once.

Scores and outcomes are samples × rows × cases. Where two meet, one may have a single row for all.
"""

import math
from functools import cache

import numpy as np

from ....shared.kernels import kernel
from ....shared.specs.simulation import share_of
from .arithmetic import add, chance
from .regression import affine

SIGNIFICANCE = 0.001
MCNEMAR_FROM = 10  # discordant cases

# Within these, searching for the cuts is quicker than sorting.
_FEW_COUNTS, _MANY_CASES, _MOST_GUESSES = 6, 1000, 24


@cache
def selected_count(ratio: float, applicants: int) -> int:
    """The nearest whole number, but at least one is selected and at least one rejected."""
    return min(max(share_of(ratio, applicants), 1), applicants - 1)


def select(scores: np.ndarray, counts: np.ndarray, cuts: np.ndarray | None = None) -> np.ndarray:
    """Who is among each row's top `counts`, as samples × rows × counts × cases.

    Of tied cases the earlier is taken. Samples are in random order, so that is one lottery
    which all models share, and models that rank alike decide alike. `cuts`, the lowest score that
    is selected at each count, saves a sort where it is known.
    """
    cases = scores.shape[2]
    rows = np.ascontiguousarray(scores).reshape(-1, cases)
    cuts = _find_cuts(rows, counts) if cuts is None else cuts.reshape(len(rows), -1)
    selected = np.empty((*cuts.shape, cases), np.bool_)
    _mark(rows, cuts, counts, selected)
    return selected.reshape(*scores.shape[:2], -1, cases)


def _find_cuts(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    if len(counts) > _FEW_COUNTS or rows.shape[1] < _MANY_CASES:
        return np.sort(rows).take(-counts, axis=1)
    cuts, is_tied = np.empty((len(rows), len(counts))), np.zeros(len(rows), bool)
    _search_cuts(rows, rows.min(axis=1), rows.max(axis=1), counts, cuts, is_tied)
    if is_tied.any():
        cuts[is_tied] = np.sort(rows[is_tied]).take(-counts, axis=1)
    return cuts


@kernel(error_model="numpy", _nrt=False)
def _search_cuts(
    scores: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
    counts: np.ndarray,
    cuts: np.ndarray,
    is_tied: np.ndarray,
) -> None:
    """Values that just `counts` of each row reach, by false position with the Illinois rule.

    Where cases tie, or nearly, it gives the row up.
    """
    rows, cases = scores.shape
    for row in range(rows):
        for level in range(counts.shape[0]):
            wanted, surplus, last = counts[level], 0, 0
            low, high, over, under = lowest[row], highest[row], float(cases - wanted), float(wanted)
            if level and counts[level - 1] < wanted:  # then the last cut is a nearer bound
                high, under = cuts[row, level - 1], float(wanted - counts[level - 1])
            for _ in range(_MOST_GUESSES):
                cut, surplus = low + (high - low) * over / (over + under), -wanted
                for case in range(cases):
                    surplus += scores[row, case] >= cut
                cuts[row, level] = cut
                if surplus > 0:
                    low, over, under = cut, float(surplus), under / 2 if last > 0 else under
                elif surplus < 0:
                    high, under, over = cut, float(-surplus), over / 2 if last < 0 else over
                else:
                    break
                last = surplus
            if surplus:
                is_tied[row] = True
                break


def ends_of(predictor: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The values at each count from the top, and then from the bottom.

    A straight line on one predictor selects from an end, so this one sort serves every line.
    """
    return np.sort(predictor).take(np.concatenate([-counts, counts - 1]), axis=2)


def cuts_of_lines(lines: np.ndarray, ends: np.ndarray) -> np.ndarray:
    at_ends, levels = affine(lines, ends), ends.shape[2] // 2
    return np.where(lines[..., :1] >= 0, at_ends[..., :levels], at_ends[..., levels:])


@kernel(_nrt=False)
def _mark(scores: np.ndarray, cuts: np.ndarray, counts: np.ndarray, selected: np.ndarray) -> None:
    rows, levels, cases = selected.shape
    for row in range(rows):
        for level in range(levels):
            cut, surplus = cuts[row, level], -counts[level]
            for case in range(cases):
                is_above = scores[row, case] >= cut
                selected[row, level, case] = is_above
                surplus += is_above
            last = cases - 1
            while surplus > 0:
                if scores[row, last] == cut:
                    selected[row, level, last] = False
                    surplus -= 1
                last -= 1


def sums_over_selected(selected: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The total of `values` among the selected, as samples × rows × counts."""
    samples, rows, levels, _ = selected.shape
    sums = np.empty((samples, max(rows, values.shape[1]), levels))
    _sum(selected, np.ascontiguousarray(values, float), sums)
    return sums


@kernel(error_model="numpy", _nrt=False)
def _sum(selected: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    samples, rows, levels = sums.shape
    for sample in range(samples):
        for row in range(rows):
            chooser = row if selected.shape[1] > 1 else 0
            own = row if values.shape[1] > 1 else 0
            for level in range(levels):
                total = 0.0
                for case in range(values.shape[2]):
                    value = values[sample, own, case]
                    total = add(total, value if selected[sample, chooser, level, case] else 0.0)
                sums[sample, row, level] = total


def right_alone(
    selected: np.ndarray, rival: np.ndarray, success: np.ndarray, cases: int
) -> np.ndarray:
    """Of the first `cases`, how many only `selected` decides rightly, and how many only `rival`.

    The two counts are the last axis.
    """
    differ, ones = selected != rival, np.ones((len(selected), 1, cases))
    either = sums_over_selected(differ, ones)
    differ &= selected == success[:, :, None]
    ours = sums_over_selected(differ, ones)
    return np.stack([ours, either - ours], axis=3)


@kernel(error_model="numpy", _nrt=False)
def _count_by_group(
    selected: np.ndarray, success: np.ndarray, codes: np.ndarray, tally: np.ndarray
) -> None:
    """Add to `tally`, samples × rows × counts × groups × (cases, selected, selected successes).

    Each row of a sample's `codes` puts every case in a group.
    """
    samples, rows, levels, cases = selected.shape
    for sample in range(samples):
        for row in range(rows):
            for level in range(levels):
                for column in range(codes.shape[1]):
                    for case in range(cases):
                        group = codes[sample, column, case]
                        chosen = selected[sample, row, level, case]
                        tally[sample, row, level, group, 0] += 1
                        tally[sample, row, level, group, 1] += chosen
                        tally[sample, row, level, group, 2] += chosen & success[sample, row, case]


def rates_by_group(
    selected: np.ndarray, success: np.ndarray, codes: np.ndarray, groups: int
) -> np.ndarray:
    """Samples × rows × counts × groups × (selection rate, success ratio). That of nobody is NaN."""
    tally = np.zeros((*selected.shape[:3], groups, 3), np.int64)
    _count_by_group(selected, success, np.ascontiguousarray(codes), tally)
    with np.errstate(invalid="ignore"):
        return tally[..., 1:] / tally[..., :-1]


def correlation(a: np.ndarray, b: np.ndarray, is_log_odds: bool = False) -> np.ndarray:
    """Pearson's r, as samples × rows. It is 0 where either side is constant.

    If `a` is in log odds, this is the correlation of its chances.
    """
    found = np.empty(a.shape[:2])
    _correlate(np.ascontiguousarray(a), np.ascontiguousarray(b), is_log_odds, found)
    return found


@kernel(error_model="numpy", _nrt=False)
def _correlate(a: np.ndarray, b: np.ndarray, is_log_odds: bool, found: np.ndarray) -> None:
    samples, rows, cases = a.shape
    for sample in range(samples):
        for row in range(rows):
            other = row if b.shape[1] > 1 else 0
            # From the first case, so that a constant gives exact zeros.
            first_a, first_b = a[sample, row, 0], b[sample, other, 0]
            first_a = chance(first_a) if is_log_odds else first_a
            sum_a = sum_b = sum_aa = sum_bb = sum_ab = 0.0
            for case in range(cases):
                x, y = a[sample, row, case], b[sample, other, case] - first_b
                x = (chance(x) if is_log_odds else x) - first_a
                sum_a, sum_b = add(sum_a, x), add(sum_b, y)
                sum_aa, sum_bb, sum_ab = add(sum_aa, x * x), add(sum_bb, y * y), add(sum_ab, x * y)
            spread = (sum_aa - sum_a * sum_a / cases) * (sum_bb - sum_b * sum_b / cases)
            shared = sum_ab - sum_a * sum_b / cases
            found[sample, row] = shared / math.sqrt(spread) if spread > 0 else 0.0


def paired_p_values(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Two-sided, from the counts of cases that only the first, or the second, decides rightly.

    McNemar's test with the continuity correction from 10 such cases up, else the exact binomial.
    """
    total, fewer = (first + second).astype(int), np.minimum(first, second).astype(int)
    z = np.maximum(total - 2 * fewer - 1, 0) / np.sqrt(np.maximum(total, 1))
    tails = map(math.erfc, (z / math.sqrt(2)).ravel().tolist())
    p_values = np.fromiter(tails, float, z.size).reshape(z.shape)
    few = total < MCNEMAR_FROM
    p_values[few] = _EXACT[total[few], fewer[few]]
    return p_values


_EXACT = np.minimum(
    np.cumsum(
        [[2 * math.comb(n, k) / 2**n for k in range(MCNEMAR_FROM)] for n in range(MCNEMAR_FROM)], 1
    ),
    1,
)
