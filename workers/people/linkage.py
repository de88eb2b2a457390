"""Record linkage within one table: which rows are too alike to be different people.

Two rows are linked if they differ in at most two columns and what they share is too rare for
chance, by Fellegi and Sunter's weights. Items that go together make chance matches commoner than
any formula says, so links count only if near misses are scarce beside them: chance makes more near
misses than matches, and repeated people make far fewer.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd

from ...shared.table import Column

LEAST_REPEATED = 0.01  # of the rows
MOST_ROWS_A_PERSON = 20  # on average, for a column that only may name people
_FEWEST_REPEATED = 8  # people; a few stock patterns, such as all top marks, are no evidence
_FEWEST_COLUMNS = 4
_MOST_DIFFERING = 2
_MOST_CHANCE_MATCHES = 0.5  # expected for one row, among all the others
_MATCHES_A_NEAR_MISS = 2
_SHARE_FOR_THE_SAME = 0.5  # of the weight that other links need
_STABLE = 0.7  # the share of close pairs that agree in a column which describes the person
_BLOCKS = 8
_SAMPLED_PAIRS = 4000
_SCALE_POINTS = range(3, 12)
_STRAIGHT_LINE = 0.9  # of a row's answers on a scale are the same one


@dataclass(frozen=True)
class Records:
    codes: np.ndarray  # columns × rows, with 0 for a blank
    is_straight_line: np.ndarray  # for each row

    @classmethod
    def of(cls, columns: Sequence[Column], rows: int) -> "Records":
        codes = np.zeros((len(columns), rows), np.int32)
        scales = []
        for own, column in zip(codes, columns, strict=True):
            if column.kind == "number" and column.distinct not in _SCALE_POINTS:
                own[:] = pd.factorize(column.numbers())[0] + 1
                continue
            groups = column.groups()
            own[:] = groups.codes + 1
            if column.distinct in _SCALE_POINTS:
                scales.append((groups.labels, own))
        return cls(codes, _straight_lines(scales, rows))

    def agreement_within(self, column: int) -> float:
        """Cohen's kappa between rows that share this column's value, averaged over the others."""
        key = self.codes[column]
        first, second = neighbours(key)
        has_key = np.flatnonzero(key[first] > 0)
        sampled = has_key[:: 1 + len(has_key) // _SAMPLED_PAIRS]
        if len(sampled) < _FEWEST_REPEATED or len(self.codes) <= _FEWEST_COLUMNS:
            return 0.0
        ones, others = self.codes[:, first[sampled]], self.codes[:, second[sampled]]
        seen = (ones == others).mean(axis=1)
        chance = (ones == np.random.default_rng(0).permutation(others, axis=1)).mean(axis=1)
        kappa = (seen - chance) / np.maximum(1 - chance, 1 / len(sampled))
        return float(np.delete(kappa, column).mean())

    def link(self) -> np.ndarray:
        """For each row, the first row of its person."""
        rows = np.flatnonzero(~self.is_straight_line)
        people = np.arange(len(self.is_straight_line))
        codes, found = self.codes.take(rows, axis=1), np.arange(len(rows))
        # A column such as the wave differs every time, and would use up the differences allowed.
        for _ in range(_MOST_DIFFERING + 1):
            if len(codes) < _FEWEST_COLUMNS or len(rows) < 2 * _FEWEST_REPEATED:
                break
            first, second = _close_pairs(codes)
            if len(first) < max(LEAST_REPEATED * len(rows), _FEWEST_REPEATED):
                break
            agrees = np.array([own[first] == own[second] for own in codes])
            found = joined([found, _linked(codes, first, second, agrees)])
            shares = agrees.mean(axis=1)
            if shares.min() >= _STABLE:
                break
            codes = np.delete(codes, shares.argmin(), axis=0)
        people[rows] = rows[found]
        return people


def _linked(
    codes: np.ndarray, first: np.ndarray, second: np.ndarray, agrees: np.ndarray
) -> np.ndarray:
    """Each row's person, at the greatest distance that stands clear of chance."""
    columns, rows = codes.shape
    distance, weight = columns - agrees.sum(axis=0), np.zeros(len(first))
    for own, is_same, novelty in zip(codes, agrees, _novelty(codes), strict=True):
        rarity = np.log(rows / np.maximum(np.bincount(own), 1))
        rarity[0] = 0  # people who give up a form leave the same blanks
        weight += np.where(is_same, novelty * rarity[own[first]], 0)
    ways = np.array([math.comb(columns, count) for count in range(_MOST_DIFFERING + 1)])
    enough = np.log(rows * ways / _MOST_CHANCE_MATCHES)[np.minimum(distance, _MOST_DIFFERING)]
    for most in range(_MOST_DIFFERING, -1, -1):
        is_match = (distance <= most) & (weight >= enough)
        if is_match.sum() < _FEWEST_REPEATED:
            continue
        people = components(first[is_match], second[is_match], rows)
        is_near = distance <= most + 1
        matches = rows - _count(people)
        near_misses = _count(people) - _count(components(first[is_near], second[is_near], rows))
        if (
            matches >= max(LEAST_REPEATED * rows, _MATCHES_A_NEAR_MISS * near_misses)
            and (np.bincount(people) > 1).sum() >= _FEWEST_REPEATED
        ):
            # Once people are known to repeat, the same answers need not be so rare.
            is_match |= (distance == 0) & (weight >= _SHARE_FOR_THE_SAME * enough)
            return components(first[is_match], second[is_match], rows)
    return np.arange(rows)


def _novelty(codes: np.ndarray) -> np.ndarray:
    """The share of each column's evidence that no one earlier column gives, as a code its label's.

    It is judged on pairs of rows taken at random, but for those that may be one person's.
    """
    first, second = np.random.default_rng(0).integers(codes.shape[1], size=(2, _SAMPLED_PAIRS))
    agrees = (codes[:, first] == codes[:, second]).astype(np.float32)
    agrees = agrees[:, agrees.sum(axis=0) < len(codes) - _MOST_DIFFERING]
    both = agrees @ agrees.T
    alone = (both.diagonal() + 1) / (agrees.shape[1] + 2)
    given_earlier = np.triu(both / (both.diagonal()[:, None] + 1), 1).max(axis=0)
    return np.log(np.maximum(given_earlier, alone)) / np.log(alone)


def _close_pairs(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows that are the same outside two blocks of columns, so never all pairs."""
    rows = codes.shape[1]
    count = min(_BLOCKS, len(codes))
    blocks = np.zeros((count, rows), np.uint64)
    multipliers = np.random.default_rng(0).integers(2**63, size=len(codes), dtype=np.uint64)
    for place, own in enumerate(codes):
        blocks[place % count] += own.astype(np.uint64) * multipliers[place]
    whole = blocks.sum(axis=0)
    pairs = [neighbours(whole)]
    unlike = np.delete(np.arange(rows), pairs[0][1])
    # Any other pair agrees throughout one of three parts, which in many tables none does.
    parts = [blocks[part :: _MOST_DIFFERING + 1].sum(axis=0) for part in range(_MOST_DIFFERING + 1)]
    if all(_are_distinct(part[unlike]) for part in parts):
        unlike = unlike[:0]
    whole, blocks = whole[unlike], blocks.take(unlike, axis=1)
    for size in range(1, _MOST_DIFFERING + 1):
        for dropped in combinations(blocks, size):
            first, second = neighbours(reduce(np.subtract, dropped, whole))
            pairs.append((unlike[first], unlike[second]))
    keys = pd.unique(np.concatenate([first * rows + second for first, second in pairs]))
    return keys // rows, keys % rows


def neighbours(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row that has a later one with its key, and the next such row."""
    if _are_distinct(keys):  # the usual case, and many times quicker to tell
        return np.empty(0, np.intp), np.empty(0, np.intp)
    order = np.argsort(keys, kind="stable")
    same = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
    return order[same], order[same + 1]


def _are_distinct(keys: np.ndarray) -> bool:
    return bool(np.diff(np.sort(keys)).all())


def joined(ties: list[np.ndarray]) -> np.ndarray:
    """Rows are one person's if any of these says so. Each has every row's first row."""
    rows = len(ties[0])
    return components(np.tile(np.arange(rows), len(ties)), np.concatenate(ties), rows)


def components(first: np.ndarray, second: np.ndarray, rows: int) -> np.ndarray:
    """For each row, the first that these pairs connect it with."""
    if (first == second).all():  # the usual case, which need not wait 0.1 s for these imports
        return np.arange(rows)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(rows, rows))
    labels = connected_components(graph, directed=False)[1]
    return np.unique(labels, return_index=True)[1][labels]


def _count(people: np.ndarray) -> int:
    return int((people == np.arange(len(people))).sum())


def _straight_lines(scales: list[tuple[list[str], np.ndarray]], rows: int) -> np.ndarray:
    """Those who give one answer throughout look alike without being one person."""
    uses = Counter(label for labels, _ in scales for label in labels)
    common = [label for label, count in uses.items() if count >= _FEWEST_COLUMNS]
    shared = {label: place for place, label in enumerate(common)}
    counts = np.zeros((len(shared) + 1, rows), np.int16)  # the last is for any other answer
    for labels, codes in scales:
        places = np.array([-1, *(shared.get(label, -1) for label in labels)])
        counts[places[codes], np.arange(rows)] += 1
    answered = counts[:-1].sum(axis=0)
    commonest = counts[:-1].max(axis=0, initial=0)
    return (answered >= _FEWEST_COLUMNS) & (commonest >= _STRAIGHT_LINE * answered)
