"""How much work a search is, as a count that depends on the data's shape and on no clock.

The same count decides whether to screen or to score every subset exactly. Its weights are roughly
nanoseconds with AVX-512. Plans rest on them, so they do not follow the machine.
"""

import math
from typing import NamedTuple

import numpy as np

from .dataset import Dataset

STEPS_PER_SECOND = 10**9
"""About how many steps one core with AVX-512 takes in a second."""

_SCREEN_SET_UP = 5_000_000
_EACH_TARGET = 200_000
_CACHED_ROWS = 100_000

# A GPU's weights are cautious guesses. The scheduler times the units that it really runs.
_GPU_SET_UP = 5_000_000
_GPU_PRODUCTS_A_STEP = 20_000
_GPU_ROWS_A_CELL = 128  # what a cell's padding and look-ups cost, as so many more rows
_MOST_GPU_ROWS = 1 << 22  # counts must be exact in float32
_MOST_GPU_CODES = 1 << 30  # offsets must fit in 32 bits


class Strategy(NamedTuple):
    steps: int
    screened: bool


def search_cost(data: Dataset, order: int, *, permutations: int = 0, subsets: int = 0) -> int:
    """Return the steps in `search`, or in `search_permuted`, over all ranks or so many."""
    subsets = subsets or math.comb(data.features, order)
    return plan_search(data, order, subsets, max(permutations, 1), keep=1).steps


def growth_cost(data: Dataset, order: int, *, bases: int) -> int:
    """Return the steps in growing `bases` subsets to `order`, counting all permutations' bases."""
    return plan_growth(data, order, bases).steps


def plan_search(data: Dataset, order: int, subsets: int, targets: int, keep: int) -> Strategy:
    exact, states = _exact(data, order), float(data.states.mean())
    # On average a left feature has this many features after it, and a prefix this many pairs.
    run = max(data.features - order + 1, 1) / order
    pairs = max(run * (data.features - order + 2) / max(order - 1, 1), 1)
    tiles = (states if order > 1 else 4) * (states + 20 / run) / 128
    prefixes = subsets / pairs + 1
    per_target = (
        prefixes * _prefix(data, lanes=states * data.features * min(2 / order, 1))
        + subsets * (tiles * _joint_tile(data, order) + 2 * states)
        + keep * exact
    )
    screened = targets * per_target + subsets * tiles * _null_tile(data, order)
    return _cheaper(data, screened, targets * subsets * exact, extra=targets * _EACH_TARGET)


def suits_gpu(data: Dataset, order: int, subsets: int, targets: int) -> bool:
    """Say whether the GPU's kernel can take a search, and in fewer steps than the CPU."""
    prefix_states = sorted(data.states.tolist(), reverse=True)[: max(order - 2, 0)]
    cells, lanes = math.prod(prefix_states), int(data.states.sum())
    if order < 2 or not cells <= data.rows <= _MOST_GPU_ROWS:
        return False
    if data.rows * max(lanes, targets) > _MOST_GPU_CODES:
        return False
    passes = data.classes * targets + 3  # the last are for the sums over cell sizes
    depth = data.rows + _GPU_ROWS_A_CELL * _cells(data, order - 2)
    products = subsets * (lanes / data.features) ** 2 * passes * depth
    steps = _GPU_SET_UP + targets * _EACH_TARGET + products / _GPU_PRODUCTS_A_STEP
    return steps < plan_search(data, order, subsets, targets, keep=1).steps


def plan_growth(data: Dataset, order: int, bases: int) -> Strategy:
    exact, lanes = _exact(data, order), int(data.states.sum())
    tiles = math.ceil(_typical_states(data) / 4) * math.ceil(lanes / 32)
    tile = _joint_tile(data, order) + _null_tile(data, order)
    screened = bases * (_prefix(data, lanes) + tiles * tile + exact)
    return _cheaper(data, screened, bases * data.features * exact, extra=0)


def _cheaper(data: Dataset, screened: float, exact: float, extra: int) -> Strategy:
    screened += _SCREEN_SET_UP + _uncached_rows(data) * (30 + 0.5 * data.features)
    return Strategy(math.ceil(min(screened, exact)) + extra, screened < exact)


def joint_terms(data: Dataset, order: int) -> float:
    """Return about the most cells of a subset and the target that can hold two rows or more."""
    return min(_cells(data, order) * data.classes, data.rows / 2)


def _uncached_rows(data: Dataset) -> int:
    """Return how many rows are past what the cache holds, and what the fixed set-up allows for."""
    return max(data.rows - _CACHED_ROWS, 0)


def _typical_states(data: Dataset) -> float:
    return round(float(np.exp(np.log(data.states).mean())), 3)


def _cells(data: Dataset, order: int) -> float:
    """Return about how many cells a subset has, up to far more than the rows."""
    return math.exp(min(max(order, 0) * math.log(_typical_states(data)), 50))


def _occupied(cells: float, rows: float) -> float:
    return -cells * math.expm1(-rows / cells)


def _exact(data: Dataset, order: int) -> float:
    cells = _cells(data, order)
    hashed = cells * data.classes > max(1 << 18, 4 * data.rows)
    walk = 1.5 * min(cells, data.rows) + 0.5 * min(cells * data.classes, data.rows)
    return 300 + data.rows * (1 + 0.1 * order + 5 * hashed) + walk


def _prefix(data: Dataset, lanes: float) -> float:
    return data.rows * (2 + 1.6 * math.ceil(lanes / 128)) + 3 * _uncached_rows(data)


def _joint_tile(data: Dataset, order: int) -> float:
    cells = _cells(data, order - 2)
    shared_rows = max(-data.rows * math.expm1(-data.rows / cells), 1)
    groups = _occupied(cells * data.classes, shared_rows)
    return 10 + 1.4 * shared_rows / 32 + groups * _look_up(data, shared_rows / groups)


def _null_tile(data: Dataset, order: int) -> float:
    cells = _cells(data, order - 2)
    shared_rows = max(-data.rows * math.expm1(-data.rows / cells), 1)
    shared = min(cells, shared_rows / 2)
    return 3 * shared * _look_up(data, shared_rows / shared)


def _look_up(data: Dataset, rows: float) -> float:
    """Return the cost of one tile's look-up in a group or cell of `rows`."""
    typical_count = rows / _typical_states(data) ** 2
    return 3 if typical_count < 8 else 8 if typical_count < 50 else 25
