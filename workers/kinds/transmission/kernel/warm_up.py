"""Calls on a tiny table that compile each family of kernels, or load it from the cache."""

from functools import cache
from typing import Any, cast

import numpy as np
from numba import typeof

from .bounds import RoundedTables
from .dataset import Dataset
from .deviates import fill_bounds
from .exact import measure
from .lookup import new_look_ups
from .screen import BitScreen
from .tile_sums import sum_tiles
from .workspace import new_workspace


def warm_up_screen() -> None:
    data = _tiny()
    BitScreen(data, "standardised").extensions(data.target, np.zeros((1, 1), np.int32))


def warm_up_screen_parts() -> None:
    """Those that `warm_up_screen` comes to last, so that two processes can share its work."""
    data = _tiny()
    rounded = RoundedTables(data, "standardised")
    work, tables = new_workspace(data), new_look_ups(rounded, terms=1)
    cast(Any, sum_tiles).compile(tuple(map(typeof, (work, 0, 0, 0, 0, tables, 0))))
    fill_bounds(rounded.tables, rounded.margins, np.empty(0, np.float32))


def warm_up_scores() -> None:
    measure(_tiny(), [[0]])


@cache
def _tiny() -> Dataset:
    return Dataset(np.eye(2, dtype=np.uint8), np.arange(2))
