"""What a search keeps of its bounds, so that it need not run again without some features."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from .bounds import ArrayPool, Bounds, Candidates
from .dataset import Codes, Dataset
from .null import Integers
from .screen import BitScreen

_LUCKY = 1000  # about how many subsets of pure noise a whole search lists
_MOST_LISTED, _ALWAYS_ROOM = 1 / 32, 1 << 16  # a share of the ranks searched, and a count


@dataclass(frozen=True)
class Shortlist:
    """Ranks and bounds. Of the subsets searched, none that is missing scores above `floor`."""

    ranks: Integers
    bounds: Bounds
    floor: float

    @classmethod
    def empty(cls, floor: float = math.inf) -> "Shortlist":
        return cls(np.empty(0, np.int64), np.empty(0, np.float32), floor)

    @classmethod
    def joined(cls, parts: Sequence["Shortlist"]) -> "Shortlist":
        return cls(
            np.concatenate([part.ranks for part in parts]),
            np.concatenate([part.bounds for part in parts]),
            max(part.floor for part in parts),
        )

    def highest(self, count: int) -> "Shortlist":
        if len(self.ranks) <= count:
            return self
        floor = max(self.floor, float(np.partition(self.bounds, -count)[-count]))
        return replace(self.where(self.bounds > floor), floor=floor)

    def where(self, is_kept: np.ndarray) -> "Shortlist":
        return Shortlist(self.ranks[is_kept], self.bounds[is_kept], self.floor)


class ListingScreen(BitScreen):
    """Lists the high bounds of the target's standardised scores as they pass."""

    def __init__(self, data: Dataset, order: int, subsets: int) -> None:
        super().__init__(data, "standardised")
        lucky = min(_LUCKY / math.comb(data.features, order), 0.5)
        self.shortlist = Shortlist.empty(float(np.float32(-NormalDist().inv_cdf(lucky))))
        self._room = max(round(subsets * _MOST_LISTED), _ALWAYS_ROOM)

    def pools(self, targets: Codes, order: int, ranks: range) -> Iterator[Candidates]:
        for bounds in self.bounds(targets, order, ranks):
            places = np.flatnonzero(bounds > self.shortlist.floor)
            own = Shortlist(ranks.start + places, bounds[places], self.shortlist.floor)
            self.shortlist = Shortlist.joined([self.shortlist, own]).highest(self._room)
            yield ArrayPool(bounds)
