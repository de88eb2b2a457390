"""The CPU's screen: an upper bound on each subset's score, from the 32-bit sums of `pairs`."""

from collections.abc import Iterator

import numpy as np

from .bounds import ArrayPool, Bounds, Candidates, RoundedTables
from .cost import joint_terms
from .dataset import Codes, Dataset
from .deviates import fill_bounds
from .exact import RankBy
from .lanes import Int32s
from .long_groups import has_long_groups
from .lookup import LookUps, new_look_ups
from .null import Integers
from .pairs import addresses, sum_pairs
from .ranks import pair_runs
from .workspace import new_workspace


class BitScreen:
    """Bounds for one dataset, against its target or shuffles of it."""

    def __init__(self, data: Dataset, rank_by: RankBy) -> None:
        # Every chunk packs the rows afresh, which takes longer the more features there are.
        self.chunk = max(1 << 18, 512 * data.features)
        self._data = data
        self._work = new_workspace(data)
        self._rounded = RoundedTables(data, rank_by)
        self._has_long_groups = has_long_groups(data)
        self._look_ups: dict[int, LookUps] = {}
        self._sums = np.empty((len(self._rounded.tables), 0), np.int32)
        self._found = np.empty(0, np.float32)

    def pools(self, targets: Codes, order: int, ranks: range) -> Iterator[Candidates]:
        return map(ArrayPool, self.bounds(targets, order, ranks))

    def bounds(self, targets: Codes, order: int, ranks: range) -> Iterator[Bounds]:
        """Each target's, which last until the next are drawn."""
        features = self._data.features
        if order == 1:
            everything = self._bounds(targets, *self._tasks(np.empty((1, 0), np.int32)), features)
            return (bounds[ranks.start : ranks.stop] for bounds in everything)

        # Sum whole runs of last features, and trim the first and last runs afterwards.
        prefixes, lefts, before, after = pair_runs(ranks, features, order)
        runs = self._bounds(targets, prefixes, lefts, before + len(ranks) + after, rising=True)
        return (bounds[before : before + len(ranks)] for bounds in runs)

    def extensions(self, target: Codes, bases: Int32s) -> Bounds:
        """Return a bound for each base (down) with each feature added (across)."""
        features = self._data.features
        (bounds,) = self._bounds(target[None], *self._tasks(bases), len(bases) * features)
        return bounds.reshape(len(bases), features)

    def _tasks(self, bases: Int32s) -> tuple[Int32s, Integers]:
        """Split each base into a prefix and a run of one left feature."""
        if bases.shape[1]:
            # Work is in proportion to the left feature's states, so take the one with fewest.
            bases = np.take_along_axis(bases, np.argsort(self._data.states[bases], axis=1), axis=1)
        else:
            bases = np.full((len(bases), 1), self._data.features, np.int32)
        return bases[:, 1:].copy(), bases[:, :1].astype(np.int64) + np.arange(2)

    def _bounds(
        self, targets: Codes, prefixes: Int32s, lefts: Integers, count: int, *, rising: bool = False
    ) -> Iterator[Bounds]:
        data, order = self._data, prefixes.shape[1] + 2
        if order not in self._look_ups:
            self._look_ups[order] = new_look_ups(self._rounded, joint_terms(data, order))
        tables = self._look_ups[order]
        at = addresses(self._work, tables, has_long_groups=self._has_long_groups)
        if self._sums.shape[1] < count:
            self._sums = np.empty((len(self._sums), count + 2 * data.features), np.int32)
            self._found = np.empty(self._sums.shape[1], np.float32)
        for index, target in enumerate(targets):
            # Cell sizes do not depend on the target, so only the first one's pass sums them.
            sums = self._sums[:1] if index else self._sums
            sums[:, :count] = 0
            sum_pairs(
                data.columns, data.states, target, data.classes,
                prefixes, lefts, rising, tables, self._work, at, sums,
            )  # fmt: skip
            bounds = self._found[:count]
            fill_bounds(self._sums, self._rounded.margins, bounds)
            yield bounds
