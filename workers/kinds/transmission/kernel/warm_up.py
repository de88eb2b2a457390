"""Calls on a tiny table that compile each family of kernels, or load it from the cache."""

from functools import cache

import numpy as np

from .dataset import Dataset
from .exact import measure
from .screen import BitScreen


def warm_up_screen() -> None:
    data = _tiny()
    BitScreen(data, "standardised").extensions(data.target, np.zeros((1, 1), np.int32))


def warm_up_scores() -> None:
    measure(_tiny(), [[0]])


@cache
def _tiny() -> Dataset:
    return Dataset(np.eye(2, dtype=np.uint8), np.arange(2))
