"""Exhaustive search and growth, for the target and for shuffles of it.

A screen bounds every candidate's score from above. Candidates are then scored exactly, highest
bound first, until no bound reaches the last score kept. The result is that of scoring them all,
whichever screen ran, or none.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .bounds import ArrayPool, Bounds, Candidates, NoScreen, Screen
from .cost import plan_growth, plan_search, suits_gpu
from .dataset import Codes, Dataset
from .exact import RankBy, measure_against
from .null import Floats, Integers
from .ranks import unrank
from .screen import BitScreen
from .shortlist import ListingScreen, Shortlist
from .top import Top, best, merge

Subsets = NDArray[np.int32]
Device = Literal["cpu", "cuda"]


def search(
    data: Dataset,
    order: int,
    *,
    keep: int,
    rank_by: RankBy = "standardised",
    ranks: range | None = None,
    device: Device = "cpu",
) -> Top:
    """Return the `keep` best subsets of `order` features among `ranks` (default: all of them)."""
    return _search(data, data.target[None], order, keep, rank_by, ranks, device)[0]


def search_permuted(
    data: Dataset,
    targets: ArrayLike,
    order: int,
    *,
    keep: int,
    rank_by: RankBy = "standardised",
    ranks: range | None = None,
    device: Device = "cpu",
) -> list[Top]:
    """Return what `search` would for each row of `targets`, a permutation of the target."""
    return _search(data, data.shuffles(targets), order, keep, rank_by, ranks, device)


def search_and_list(
    data: Dataset, order: int, *, keep: int, ranks: range | None = None, device: Device = "cpu"
) -> tuple[Top, Shortlist]:
    """`search` by the standardised score, and a shortlist, which only the CPU's screen can fill."""
    ranks = _checked_ranks(data, order, ranks)
    if device != "cpu" or not plan_search(data, order, len(ranks), 1, keep).screened:
        return search(data, order, keep=keep, ranks=ranks, device=device), Shortlist.empty()
    screen = ListingScreen(data, order, len(ranks))
    (top,) = search_with(
        screen, data, data.target[None], order, keep=keep, rank_by="standardised", ranks=ranks
    )
    return top, screen.shortlist


def best_listed(
    data: Dataset, order: int, shortlist: Shortlist, *, keep: int, without: Sequence[int]
) -> Top | None:
    """What the search would keep if it lacked those features. None if the list cannot tell."""
    subsets = unrank(shortlist.ranks, data.features, order)
    is_allowed = ~np.isin(subsets, without).any(axis=1)
    subsets, pool = subsets[is_allowed], ArrayPool(shortlist.bounds[is_allowed])
    if len(subsets) < keep:
        return None
    score = partial(_scores, data, data.target, "standardised")
    top = _improve(_nothing(order), pool, lambda places: subsets[places], score, keep)
    return top if top.scores[-1] > shortlist.floor else None


def grow(
    data: Dataset,
    bases: ArrayLike,
    *,
    keep: int,
    rank_by: RankBy = "standardised",
) -> Top:
    """Extend each base by its best feature, and keep the best distinct."""
    return _grow(data, data.target[None], [bases], keep, rank_by)[0]


def grow_permuted(
    data: Dataset,
    targets: ArrayLike,
    bases: Sequence[ArrayLike],
    *,
    keep: int,
    rank_by: RankBy = "standardised",
) -> list[Top]:
    """Return what `grow` would for each row of `targets`, from that permutation's own bases."""
    return _grow(data, data.shuffles(targets), bases, keep, rank_by)


def search_with(
    screen: Screen,
    data: Dataset,
    targets: Codes,
    order: int,
    *,
    keep: int,
    rank_by: RankBy,
    ranks: range,
) -> list[Top]:
    """Search through a given screen, for each of `targets` as `Dataset` numbers them."""
    tops = [_nothing(order)] * len(targets)
    for start in range(0, len(ranks), screen.chunk):
        chunk = ranks[start : start + screen.chunk]

        def subsets_at(places: Integers, first: int = chunk.start) -> Subsets:
            return unrank(first + places, data.features, order)

        pools = screen.pools(targets, order, chunk)
        tops = [
            _improve(top, pool, subsets_at, partial(_scores, data, target, rank_by), keep)
            for top, pool, target in zip(tops, pools, targets, strict=True)
        ]
    return tops


def _search(
    data: Dataset,
    targets: Codes,
    order: int,
    keep: int,
    rank_by: RankBy,
    ranks: range | None,
    device: Device,
) -> list[Top]:
    _check(rank_by, order=order, keep=keep)
    ranks = _checked_ranks(data, order, ranks)
    if device not in get_args(Device):
        raise ValueError(f"device must be one of {get_args(Device)}")

    def through(screen: Screen) -> list[Top]:
        return search_with(screen, data, targets, order, keep=keep, rank_by=rank_by, ranks=ranks)

    if device == "cuda" and suits_gpu(data, order, len(ranks), len(targets)):
        from .device_screen import DeviceScreen

        return through(DeviceScreen(data, rank_by, device, targets=len(targets), keep=keep))
    if plan_search(data, order, len(ranks), len(targets), keep).screened:
        return through(BitScreen(data, rank_by))
    return through(NoScreen(data))


def _grow(
    data: Dataset,
    targets: Codes,
    bases: Sequence[ArrayLike],
    keep: int,
    rank_by: RankBy,
) -> list[Top]:
    _check(rank_by, keep=keep)
    checked = [data.subsets(own) for own in bases]
    order = max((own.shape[1] for own in checked), default=0) + 1
    screened = plan_growth(data, order, sum(len(own) for own in checked)).screened
    screen = BitScreen(data, rank_by) if screened else NoScreen(data)
    tops = []
    for target, own in zip(targets, checked, strict=True):
        bounds = screen.extensions(target, own)
        np.put_along_axis(bounds, own, -np.inf, axis=1)
        tops.append(_extend(own, bounds, partial(_scores, data, target, rank_by), keep))
    return tops


def _extend(
    bases: Subsets,
    bounds: Bounds,
    score: Callable[[Subsets], Floats],
    keep: int,
) -> Top:
    """Choose among the extensions of `bases`; a bound of −∞ marks a feature already in its base."""
    features = bounds.shape[1]

    def subsets_at(places: Integers) -> Subsets:
        base, added = np.divmod(places, features)
        return np.sort(np.column_stack([bases[base], added.astype(np.int32)]), axis=1)

    if keep == 1:  # The best of all is also its own base's best.
        return _improve(
            _nothing(bases.shape[1] + 1), ArrayPool(bounds.ravel()), subsets_at, score, 1
        )

    # The exact score of a base's likeliest extension sets the floor for its others.
    scores = np.full(bounds.shape, -np.inf)
    likeliest = _highest(bounds)
    scores.flat[likeliest] = score(subsets_at(likeliest))
    floors = scores.max(axis=1, keepdims=True)
    others = np.flatnonzero((bounds >= floors.clip(min=0)) & np.isneginf(scores))
    scores.flat[others] = score(subsets_at(others))
    chosen = _highest(scores)
    return best(subsets_at(chosen), scores.flat[chosen], keep)


def _highest(values: NDArray[np.floating]) -> Integers:
    """Return the flat place of each row's highest value, the leftmost of equals, bar any −∞."""
    places = values.argmax(axis=1) + values.shape[1] * np.arange(len(values))
    return places[values.flat[places] > -np.inf]


def _improve(
    top: Top,
    pool: Candidates,
    subsets_at: Callable[[Integers], Subsets],
    score: Callable[[Subsets], Floats],
    keep: int,
) -> Top:
    """Return the best `keep` of `top` and the pool."""
    count = keep
    while len(places := pool.take(count, float(top.scores[-1]) if len(top) == keep else -math.inf)):
        subsets = subsets_at(places)
        top = merge([top, Top(subsets, score(subsets))], keep=keep)
        if len(places) < count:
            break
        count = min(4 * count, max(keep, 1 << 16))
    return top


def _scores(data: Dataset, target: Codes, rank_by: RankBy, subsets: Subsets) -> Floats:
    return getattr(measure_against(data, target, subsets), rank_by)


def _nothing(order: int) -> Top:
    return Top(np.empty((0, order), np.int32), np.empty(0))


def _checked_ranks(data: Dataset, order: int, ranks: range | None) -> range:
    total = math.comb(data.features, order)
    ranks = range(total) if ranks is None else ranks
    if total >= 1 << 63:
        raise ValueError(f"{data.features} features have too many subsets of {order} to number")
    if ranks.step != 1 or ranks.start < 0 or ranks.stop > total:
        raise ValueError(f"ranks must be a run within range({total})")
    return ranks


def _check(rank_by: RankBy, **counts: int) -> None:
    if rank_by not in get_args(RankBy):
        raise ValueError(f"rank_by must be one of {get_args(RankBy)}")
    for name, count in counts.items():
        if count < 1:
            raise ValueError(f"{name} must be at least 1")
