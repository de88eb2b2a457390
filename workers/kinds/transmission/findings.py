"""From the best subsets to what they show: features that matter alone, and real interactions.

Beside one strong feature any other makes a high-scoring pair, so the best subsets are mostly
passengers. A subset is of interest only if it transmits clearly more than its two parts do, however
it is split, and is an interaction only if their effects do not just add up. All of this sees the
searched rows alone.

`views` hold the same features against finer and coarser classes of the target; the best one counts.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .kernel import STEPS_PER_SECOND, Dataset, measure, search, search_cost
from .significance import additive_g

# A merit is z²/2 less the log of the number of subsets. On noise, about one order in two has a
# subset that passes the first of these by luck, and one in ten has one that passes the second.
_POSSIBLE, _SOLID = -2.0, 0.0
_NOT_ADDITIVE = 3.5  # a normal deviate
_MORE_THAN_LUCK = 1.645  # another, for one test that is named in advance
_FEWEST_RIVALS = 100  # among a handful of subsets, one must still stand out as if among this many
_MOST_EXAMINED, _MOST_KEPT = 300, 30
POOL = 100
_PEELS = 3
_SEARCH_BUDGET = 4 * STEPS_PER_SECOND

# The best subsets of one order among some features, or None if that search is yet to be made.
BestAmong = Callable[[Dataset, int, np.ndarray], np.ndarray | None]

# The rows that `_g` returns.
_EXCESS, _VARIANCE, _MEAN = range(3)


@dataclass(frozen=True)
class ScoredSubset:
    subset: list[int]
    merit: float


@dataclass(frozen=True)
class _Split:
    """G less its null mean, for two parts of a subset."""

    added: float  # with their effects added in one model
    apart: float  # each taken alone


@dataclass(frozen=True)
class Sifted:
    """Subsets that transmit more than their parts, best first."""

    interactions: list[list[int]]
    # Their parts' effects add up, yet hide each other, as when a difference is what matters.
    additive: list[list[int]]

    @property
    def subsets(self) -> list[list[int]]:
        return self.interactions + self.additive


@dataclass(frozen=True)
class Ranking(Sifted):
    features: list[int]  # best first
    solid: list[list[int]]  # the single features and the subsets that luck hardly explains


def best_among(data: Dataset, order: int, features: np.ndarray) -> np.ndarray:
    fewer = Dataset(data.columns[features].T, data.target)
    return features[search(fewer, order, keep=POOL).subsets]


def is_searched(data: Dataset, order: int) -> bool:
    """Whether sifting can afford searches of its own at this order."""
    return search_cost(data, order) <= _SEARCH_BUDGET


def candidates(
    views: Sequence[Dataset], order: int, pools: Sequence[np.ndarray], best_of: BestAmong
) -> list[ScoredSubset] | None:
    """Those of `pools`, and of the subsets that they hide, which transmit more than their parts.

    Each view is searched up to `order`, as far as a small budget allows, and where passengers fill
    the list, searched again without the features that carry them. None if a search is yet to come.
    """
    count = views[0].features
    found = _borne_out(views, np.arange(count)[:, None])
    for size in range(2, max(min(order, count), len(pools)) + 1):
        nothing = np.empty((0, size), np.int32)
        given = pools[size - 1] if size <= len(pools) else nothing
        strong = {feature for each in found if each.merit > _SOLID for feature in each.subset}
        lists: list[np.ndarray | None] = [given]
        for data in views:
            if size <= order and is_searched(data, size):
                lists += _peel(data, size, given if data is views[0] else nothing, strong, best_of)
        made = [each for each in lists if each is not None]
        if len(made) < len(lists):
            return None
        found += _borne_out(views, np.unique(np.vstack(made), axis=0))
    return found


def sift(
    views: Sequence[Dataset],
    order: int,
    pools: Sequence[np.ndarray] = (),
    best_of: BestAmong = best_among,
) -> Sifted:
    """Sift `pools` (the first view's best subsets of order 1, 2, …) and what they hide."""
    found = candidates(views, order, pools, best_of)
    assert found is not None, "every search must have been made"
    interactions, additive = [], []
    for each in [each for each in _by_merit(found) if len(each.subset) > 1][:_MOST_EXAMINED]:
        splits = [_additive_split(data, each.subset) for data in views]
        if not all(splits):
            interactions.append(each.subset)
        elif any(split and split.added > 2 * split.apart + _NOT_ADDITIVE**2 for split in splits):
            additive.append(each.subset)
    return Sifted(interactions[:_MOST_KEPT], additive[:_MOST_KEPT])


def holds_among(views: Sequence[Dataset], subset: list[int], rows: np.ndarray) -> bool:
    """Whether, on these rows alone, the subset still transmits more than its parts."""
    fewer = [
        Dataset(data.columns.T[rows], data.target[rows])
        for data in views
        if len(np.unique(data.target[rows])) > 1
    ]
    return bool(fewer and _borne_out(fewer, np.array([subset])))


def rank_features(views: Sequence[Dataset], sifted: Sifted) -> Ranking:
    """The union of single features and of the sifted subsets that these rows bear out, by merit."""
    found = _borne_out(views, np.arange(views[0].features)[:, None], least=-math.inf)
    subsets = sorted(sifted.subsets, key=len)
    for _, batch in itertools.groupby(subsets, key=len):
        found += _borne_out(views, np.array(list(batch)))
    found = _by_merit(found)
    return Ranking(
        interactions=[each.subset for each in found if each.subset in sifted.interactions],
        additive=[each.subset for each in found if each.subset in sifted.additive],
        features=union(each.subset for each in found),
        solid=[each.subset for each in found if each.merit > _SOLID],
    )


def with_trends(ranking: Ranking, values: np.ndarray, outcome: np.ndarray) -> Ranking:
    """Count as solid each feature whose plain correlation with the outcome is clear.

    Transmission spreads a steady trend over many degrees of freedom, and can miss it. `values` is
    rows × features, and `outcome` rows × outputs.
    """
    x, y = (each - each.mean(axis=0) for each in (values, outcome.astype(values.dtype)))
    spreads = np.outer(np.linalg.norm(x, axis=0), np.linalg.norm(y, axis=0))
    squared = len(x) * np.square(x.T @ y / np.maximum(spreads, 1e-9)).max(axis=1)
    merits = squared / 2 - math.log(max(x.shape[1], _FEWEST_RIVALS) * y.shape[1])
    solid = union(ranking.solid)
    order = np.argsort(-merits, kind="stable").tolist()
    trends = [[each] for each in order if merits[each] > _SOLID and each not in solid]
    features = union([solid, *trends, ranking.features])
    return replace(ranking, features=features, solid=ranking.solid + trends)


def tell_together(views: Sequence[Dataset], features: np.ndarray) -> bool:
    """Whether these features' own transmissions, summed, are more than luck."""
    totals = _g(views[-1], features[:, None]).sum(axis=1)
    return bool(_deviate(totals[_EXCESS], totals[_VARIANCE]) > _MORE_THAN_LUCK)


def union(subsets: Iterable[Iterable[int]]) -> list[int]:
    """The features of these subsets, in order of first appearance."""
    return list(dict.fromkeys(int(feature) for subset in subsets for feature in subset))


def best_smaller(data: Dataset, subsets: np.ndarray) -> np.ndarray:
    """Each subset less the one member that it misses least, by the standardised score."""
    smaller = np.stack([np.delete(subsets, place, axis=1) for place in range(subsets.shape[1])])
    scores = np.stack([measure(data, each).standardised for each in smaller])
    return smaller[scores.argmax(axis=0), np.arange(len(subsets))]


def _peel(
    data: Dataset, order: int, pool: np.ndarray, strong: set[int], best_of: BestAmong
) -> list[np.ndarray | None]:
    features = np.arange(data.features)
    pools = [pool if len(pool) >= POOL else best_of(data, order, features)]
    for peel in range(_PEELS):
        last = pools[-1]
        if last is None:
            break
        if len(last) < POOL or _merit(data, order, *_g(data, last)[:2]).min() < _POSSIBLE:
            break
        carriers = np.bincount(last.ravel(), minlength=data.features) >= len(last) / 10
        # The last try drops every strong feature, not only those that fill the list.
        dropped = [each for each in strong if carriers[each] or peel == _PEELS - 1]
        remaining = np.setdiff1d(features, dropped)
        if order <= len(remaining) < len(features):
            features = remaining
            pools.append(best_of(data, order, features))
    return pools


def _borne_out(
    views: Sequence[Dataset], subsets: np.ndarray, least: float = _POSSIBLE
) -> list[ScoredSubset]:
    if not len(subsets):
        return []
    merits = np.max([_merit_over_parts(data, subsets) for data in views], axis=0)
    merits -= math.log(len(views))
    kept = np.flatnonzero(merits > least)
    return [ScoredSubset(subsets[at].tolist(), float(merits[at])) for at in kept]


def _merit_over_parts(data: Dataset, subsets: np.ndarray) -> np.ndarray:
    """The merit of each subset's excess over its best split in two, or a bound if that is low."""
    order = subsets.shape[1]
    whole = _g(data, subsets)
    merit = _merit(data, order, whole[_EXCESS], whole[_VARIANCE])
    for places in _splits(order):
        live = np.flatnonzero(merit > _POSSIBLE)
        if not len(live):
            break
        parts = np.stack([_g(data, subsets[live][:, each]) for each in places])
        gain = whole[_EXCESS, live] - np.maximum(parts[:, _EXCESS], 0).sum(axis=0)
        variance = _variance_left(whole[:, live], parts)
        merit[live] = np.minimum(merit[live], _merit(data, order, gain, variance))
    return merit


def _additive_split(data: Dataset, subset: list[int]) -> _Split | None:
    """A split in two whose added effects leave no more than luck, if there is one."""
    whole = _g(data, np.array([subset]))
    for places in _splits(len(subset)):
        one, other = ([subset[place] for place in each] for each in places)
        parts = np.stack([_g(data, np.array([each])) for each in (one, other)])
        added = additive_g(data.columns.T, data.target, one, other) - parts[:, _MEAN].sum()
        if _deviate(whole[_EXCESS] - added, _variance_left(whole, parts))[0] < _NOT_ADDITIVE:
            return _Split(added, np.maximum(parts[:, _EXCESS], 0).sum())
    return None


def _splits(order: int) -> Iterator[list[list[int]]]:
    """Each way to part `order` places in two, the most lopsided first."""
    for size in range(1, order // 2 + 1):
        for part in itertools.combinations(range(order), size):
            if 2 * size < order or 0 in part:
                yield [list(part), [place for place in range(order) if place not in part]]


def _g(data: Dataset, subsets: np.ndarray) -> np.ndarray:
    """Three rows: G less its null mean, its null variance and its null mean."""
    found, to_g = measure(data, subsets), 2 * data.rows * math.log(2)
    excess = np.where(found.null_spread > 0, found.transmission - found.null_mean, 0)
    return np.stack([excess * to_g, (found.null_spread * to_g) ** 2, found.null_mean * to_g])


def _variance_left(whole: np.ndarray, parts: np.ndarray) -> np.ndarray:
    # Nested statistics add like chi-squares, until their cells are nearly empty.
    return np.maximum(whole[_VARIANCE] - parts[:, _VARIANCE].sum(axis=0), whole[_VARIANCE] / 2)


def _deviate(excess: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Wilson and Hilferty's normal deviate for a chi-square of this variance."""
    df = np.maximum(variance / 2, 1)
    return (np.cbrt(np.maximum(1 + excess / df, 0)) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))


def _merit(data: Dataset, order: int, excess: np.ndarray, variance: np.ndarray) -> np.ndarray:
    deviate = _deviate(excess, variance)
    return deviate * np.abs(deviate) / 2 - math.log(
        max(math.comb(data.features, order), _FEWEST_RIVALS)
    )


def _by_merit(found: list[ScoredSubset]) -> list[ScoredSubset]:
    return sorted(found, key=lambda each: (-round(each.merit, 9), len(each.subset), each.subset))
