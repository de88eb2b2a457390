"""From the best subsets to what they show: features that matter alone, and real interactions.

Beside one strong feature any other makes a high-scoring pair, so the best subsets are mostly
passengers. A subset counts as an interaction only if it transmits clearly more than its two parts
do, however it is split. All of this sees the searched rows alone.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .kernel import STEPS_PER_SECOND, Dataset, measure, search, search_cost

# A merit is z²/2 less the log of the number of subsets. On noise, about one subset of an order
# passes the first of these by luck, and one order in ten has a subset that passes the second.
_POSSIBLE, _SOLID = -2.0, 0.0
_MOST_INTERACTIONS = 30
_POOL = 100
_PEELS = 3
_SEARCH_BUDGET = 4 * STEPS_PER_SECOND


@dataclass(frozen=True)
class Finding:
    subset: list[int]
    merit: float


@dataclass(frozen=True)
class Ranking:
    features: list[int]  # best first
    solid: int  # how many of them belong to a finding that luck hardly explains
    interactions: list[list[int]]  # best first


def sift(views: Sequence[Dataset], order: int, pools: Sequence[np.ndarray] = ()) -> list[list[int]]:
    """The interactions in `pools` (the first view's best of order 1, 2, …) or hidden behind them.

    `views` hold the same features, against finer and coarser classes of the target. Each is
    searched up to `order`, as far as a small budget allows, and where passengers fill the list,
    searched again without the features that carry them.
    """
    count = views[0].features
    found = _borne_out(views, np.arange(count)[:, None])
    for size in range(2, max(min(order, count), len(pools)) + 1):
        nothing = np.empty((0, size), np.int32)
        given = pools[size - 1] if size <= len(pools) else nothing
        strong = {feature for each in found if each.merit > _SOLID for feature in each.subset}
        lists = [given]
        for data in views:
            if size <= order and search_cost(data, size) <= _SEARCH_BUDGET:
                lists += _peel(data, size, given if data is views[0] else nothing, strong)
        found += _borne_out(views, np.unique(np.vstack(lists), axis=0))
    return [each.subset for each in _by_merit(found) if len(each.subset) > 1][:_MOST_INTERACTIONS]


def rank_features(views: Sequence[Dataset], interactions: Iterable[list[int]]) -> Ranking:
    """The union of single features and of the `interactions` that these rows bear out, by merit."""
    found = _borne_out(views, np.arange(views[0].features)[:, None], least=-math.inf)
    found += [each for subset in interactions for each in _borne_out(views, np.array([subset]))]
    found = _by_merit(found)
    return Ranking(
        features=union(each.subset for each in found),
        solid=len(union(each.subset for each in found if each.merit > _SOLID)),
        interactions=[each.subset for each in found if len(each.subset) > 1],
    )


def union(subsets: Iterable[Iterable[int]]) -> list[int]:
    """The features of these subsets, in order of first appearance."""
    return list(dict.fromkeys(int(feature) for subset in subsets for feature in subset))


def best_smaller(data: Dataset, subsets: np.ndarray) -> np.ndarray:
    """Each subset less the one member that it misses least, by the standardised score."""
    smaller = np.stack([np.delete(subsets, place, axis=1) for place in range(subsets.shape[1])])
    scores = np.stack([measure(data, each).standardised for each in smaller])
    return smaller[scores.argmax(axis=0), np.arange(len(subsets))]


def _peel(data: Dataset, order: int, pool: np.ndarray, strong: set[int]) -> list[np.ndarray]:
    def best_of(features: np.ndarray) -> np.ndarray:
        return features[
            search(Dataset(data.columns[features].T, data.target), order, keep=_POOL).subsets
        ]

    features = np.arange(data.features)
    pools = [pool if len(pool) >= _POOL else best_of(features)]
    for peel in range(_PEELS):
        last = pools[-1]
        if len(last) < _POOL or _merit(data, order, _deviate(*_net(data, last))).min() < _POSSIBLE:
            break
        carriers = np.bincount(last.ravel(), minlength=data.features) >= len(last) / 10
        # The last try drops every strong feature, not only those that fill the list.
        dropped = [each for each in strong if carriers[each] or peel == _PEELS - 1]
        remaining = np.setdiff1d(features, dropped)
        if order <= len(remaining) < len(features):
            features = remaining
            pools.append(best_of(features))
    return pools


def _borne_out(
    views: Sequence[Dataset], subsets: np.ndarray, least: float = _POSSIBLE
) -> list[Finding]:
    if not len(subsets):
        return []
    merits = np.max([_merit_over_parts(data, subsets) for data in views], axis=0)
    merits -= math.log(len(views))
    return [
        Finding(subsets[at].tolist(), float(merits[at])) for at in np.flatnonzero(merits > least)
    ]


def _merit_over_parts(data: Dataset, subsets: np.ndarray) -> np.ndarray:
    """The merit of each subset's excess over its best split in two, or a bound if that is low."""
    order = subsets.shape[1]
    excess, variance = _net(data, subsets)
    merit = _merit(data, order, _deviate(excess, variance))
    for size in range(1, order // 2 + 1):
        for part in itertools.combinations(range(order), size):
            live = np.flatnonzero(merit > _POSSIBLE)
            if not len(live):
                return merit
            one, one_variance = _net(data, subsets[live][:, part])
            rest, rest_variance = _net(data, np.delete(subsets[live], part, axis=1))
            gain = excess[live] - np.maximum(one, 0) - np.maximum(rest, 0)
            # Nested statistics add like chi-squares, until their cells are nearly empty.
            left = np.maximum(variance[live] - one_variance - rest_variance, variance[live] / 2)
            merit[live] = np.minimum(merit[live], _merit(data, order, _deviate(gain, left)))
    return merit


def _net(data: Dataset, subsets: np.ndarray) -> np.ndarray:
    """Two rows: G less its null mean, and its null variance."""
    found, to_g = measure(data, subsets), 2 * data.rows * math.log(2)
    excess = (found.transmission - found.null_mean) * (found.null_spread > 0)
    return np.stack([excess * to_g, (found.null_spread * to_g) ** 2])


def _deviate(excess: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Wilson and Hilferty's normal deviate for a chi-square of this variance."""
    df = np.maximum(variance / 2, 1)
    return (np.cbrt(np.maximum(1 + excess / df, 0)) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))


def _merit(data: Dataset, order: int, deviate: np.ndarray) -> np.ndarray:
    # Among a handful of subsets, one must still stand out as if it were one in a hundred.
    return deviate * np.abs(deviate) / 2 - math.log(max(math.comb(data.features, order), 100))


def _by_merit(found: list[Finding]) -> list[Finding]:
    return sorted(found, key=lambda each: (-round(each.merit, 9), len(each.subset), each.subset))
