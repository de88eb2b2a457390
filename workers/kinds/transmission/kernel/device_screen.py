"""The GPU's screen: it sorts the rows by prefix in torch, and has `fused` sum the CPU's own tables.

The sums, the bounds and the choice of the highest stay on the device. What comes back is a short
list for each target, all in one copy.
"""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .bounds import EXPECTED, ArrayPool, Bounds, Candidates, RoundedTables
from .dataset import Codes, Dataset
from .exact import RankBy
from .null import Integers
from .ranks import PairRuns, pair_runs

_SIDE = 128  # of a program's tile of counts
_ALIGNMENT = 8  # lanes, which are loaded 16 bytes at a time
_MOST_SUMS = 1 << 26
_MOST_SORTED = 1 << 24  # rows, over the prefixes of one launch
_SPARE_CANDIDATES = 64


def tile_shape(targets: int) -> dict[str, int]:
    """The kernel's constants. Each shape is compiled apart, so there are only three."""
    stack = 1 if targets < 3 else 4 if targets < 13 else 16
    return {"STACK": stack, "LEFT": _SIDE // stack, "RIGHT": _SIDE, "DEPTH": 32, "num_warps": 8}


class DeviceScreen:
    """Bounds on a torch device for subsets of two or more features, where `suits_gpu`."""

    def __init__(
        self, data: Dataset, rank_by: RankBy, device: str, *, targets: int, keep: int
    ) -> None:
        self.chunk = max(_MOST_SUMS // (targets + 3), 1)
        self._data, self._device, self._listed = data, device, keep + _SPARE_CANDIDATES
        self._rounded = RoundedTables(data, rank_by)
        self._tables = [self._send(table) for table in self._rounded.tables]
        self._columns, self._states = self._send(data.columns), self._send(data.states)

        # Empty lanes follow the last, so that a tile may overhang.
        self._first_lanes = np.append(0, np.cumsum(data.states))
        lanes = int(self._first_lanes[-1])
        width = (lanes // _SIDE + 2) * _SIDE
        owners = np.repeat(np.arange(data.features + 1), [*data.states, width - lanes])
        self._owners = self._send(owners.astype(np.int32))
        self._lanes = torch.zeros((data.rows, width), dtype=torch.float16, device=device)
        self._lanes.scatter_(1, self._columns.T + self._send(self._first_lanes[:-1]), 1)

    def pools(self, targets: Codes, order: int, ranks: range) -> Iterator[Candidates]:
        bounds = self.bounds(targets, order, ranks)
        highest = bounds.topk(min(self._listed, len(ranks)), sorted=False)
        values, places = (each.cpu().numpy() for each in highest)
        return map(_Shortlist, bounds, values, places)

    def bounds(self, targets: Codes, order: int, ranks: range) -> Tensor:
        """Return targets × ranks."""
        data = self._data
        runs = pair_runs(ranks, data.features, order)
        origins = _origins(runs, data.features)
        joint, sums = (
            torch.zeros((count, len(ranks)), dtype=torch.int32, device=self._device)
            for count in (len(targets), len(self._tables))
        )
        # Cell sizes are the counts of a target with one class, and serve every target.
        labels, one_class = self._send(targets.T), self._send(np.zeros((data.rows, 1), np.uint8))
        passes = [(labels, data.classes, self._tables[0], joint)]
        passes += [(one_class, 1, self._tables[n], sums[n]) for n in range(EXPECTED, len(sums))]

        step = max(_MOST_SORTED // data.rows, 1)
        for part in (slice(start, start + step) for start in range(0, len(origins), step)):
            sorted_rows, edges = self._sort(runs.prefixes[part])
            tiles = {
                count: self._send(self._tiles(runs.lefts[part], origins[part], count))
                for count in {1, len(targets)}
            }
            for own_labels, classes, table, found in passes:
                count = own_labels.shape[1]
                shape = tile_shape(count)
                _launch(
                    (len(tiles[count]), -(-count // shape["STACK"])),
                    self._lanes, self._owners, own_labels, sorted_rows, edges, tiles[count],
                    table, found, self._lanes.shape[1], data.rows, data.features,
                    edges.shape[1] - 1, classes, count, len(ranks), **shape,
                )  # fmt: skip
        return self._rounded.bound(joint, sums, torch)

    def _sort(self, prefixes: NDArray[np.int32]) -> tuple[Tensor, Tensor]:
        """Return each prefix's rows in order of their cell, and where each cell starts."""
        shape = len(prefixes), self._data.rows
        cell = torch.zeros(shape, dtype=torch.int32, device=self._device)
        for features in self._send(prefixes.T):
            states = self._states.index_select(0, features).int()
            cell = cell * states[:, None] + self._columns.index_select(0, features)
        cell, rows = cell.sort(dim=1)
        cells = int(self._data.states[prefixes].prod(axis=1).max())
        numbers = torch.arange(cells + 1, dtype=torch.int32, device=self._device)
        return rows.int(), torch.searchsorted(cell, numbers.repeat(len(cell), 1), out_int32=True)

    def _tiles(self, lefts: Integers, origins: Integers, targets: int) -> Integers:
        """Cover each prefix's left lanes, and for each block of those the lanes that follow."""
        shape, lanes = tile_shape(targets), self._first_lanes
        prefix, left = _blocks(lanes[lefts[:, 0]], lanes[lefts[:, 1]], shape["LEFT"])
        block, right = _blocks(left, np.full(len(left), lanes[-1]), shape["RIGHT"])
        prefix = prefix[block]
        return np.column_stack([prefix, origins[prefix], lefts[prefix, 0], left[block], right])

    def _send(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(np.array(array, order="C")).to(self._device)


def _launch(grid: tuple[int, int], *arguments: Any, **shape: int) -> None:
    from .fused import sum_tiles

    cast(Any, sum_tiles)[grid](*arguments, **shape)


def _origins(runs: PairRuns, features: int) -> Integers:
    """For each prefix, what turns a pair's rank among all pairs into its subset's place."""
    first, stop = (runs.lefts * (2 * features - runs.lefts - 1) // 2).T
    return np.cumsum(stop - first) - stop - runs.before


def _blocks(starts: Integers, stops: Integers, size: int) -> tuple[Integers, Integers]:
    """Cover each range with aligned blocks. Return each block's range, and its start."""
    starts = starts - starts % _ALIGNMENT
    counts = -((starts - stops) // size)
    owner = np.repeat(np.arange(len(starts)), counts)
    within = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    return owner, starts[owner] + size * within


class _Shortlist:
    """The highest bounds of one target. The others are fetched only if ties reach past these."""

    def __init__(self, everything: Tensor, bounds: Bounds, places: Integers) -> None:
        self._everything, self._places = everything, places
        self._pool, self._lowest = ArrayPool(bounds), float(bounds.min())
        self._is_whole = len(places) == len(everything)

    def take(self, count: int, floor: float) -> Integers:
        taken = self._places[self._pool.take(count, floor)]
        if self._is_whole or len(taken) == count or self._lowest < floor:
            return taken
        rest = self._everything.cpu().numpy()
        rest[self._places] = -np.inf
        self._pool, self._places, self._is_whole = ArrayPool(rest), np.arange(len(rest)), True
        return np.append(taken, self._pool.take(count - len(taken), floor))
