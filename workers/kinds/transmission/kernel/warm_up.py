"""Calls on a tiny table that compile each family of kernels, or load it from the cache."""

from functools import cache

import numpy as np

from .bounds import RoundedTables
from .dataset import Dataset
from .deviates import fill_bounds
from .exact import measure
from .long_groups import has_long_groups
from .lookup import new_look_ups
from .pairs import Addresses, addresses, sum_pairs
from .workspace import new_workspace


def warm_up_pairs() -> None:
    data, rounded = _tiny(), _tables()
    no_prefixes, no_lefts = np.empty((0, 0), np.int32), np.empty((0, 2), np.int64)
    sum_pairs(
        data.columns, data.states, data.target, data.classes, no_prefixes, no_lefts, True,
        new_look_ups(rounded, terms=1), new_workspace(data), Addresses(0, 0, 0), rounded.tables,
    )  # fmt: skip


def warm_up_tiles(*, has_long_groups: bool = False) -> None:
    tables = new_look_ups(_tables(), terms=1)
    addresses(new_workspace(_tiny()), tables, has_long_groups=has_long_groups)


def warm_up_bounds() -> None:
    fill_bounds(_tables().tables, _tables().margins, np.empty(0, np.float32))


def warm_up_scores() -> None:
    measure(_tiny(), [[0]])


WARM_UPS = (warm_up_pairs, warm_up_tiles, warm_up_scores, warm_up_bounds)
"""What every search needs, the slowest to compile first."""


def warm_up_for(data: Dataset) -> None:
    for warm_up in WARM_UPS:
        warm_up()
    warm_up_tiles(has_long_groups=has_long_groups(data))


@cache
def _tiny() -> Dataset:
    return Dataset(np.eye(2, dtype=np.uint8), np.arange(2))


@cache
def _tables() -> RoundedTables:
    return RoundedTables(_tiny(), "standardised")
