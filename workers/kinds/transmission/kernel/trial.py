"""The search by which a GPU proves itself."""

import math

import numpy as np

from .....shared.timing import timed
from .dataset import Codes, Dataset
from .device_screen import DeviceScreen
from .searches import search_permuted, search_with
from .top import Top

_KEEP = 20
_ORDER = 3


def try_search(device: str, rows: int = 4000, features: int = 60) -> float:
    """Return the speed-up over one core. Raise unless every shape of tile gives the CPU's bits."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, rng.choice([2, 4, 5, 7], features), (rows, features))
    data = Dataset(codes, (codes[:, 0] + rng.integers(0, 2, rows)) % 3)
    targets = rng.permuted(np.tile(data.target, (16, 1)), axis=1)
    targets[0] = data.target

    def on_cpu(count: int) -> list[Top]:
        return search_permuted(data, targets[:count], _ORDER, keep=_KEEP)

    on_cpu(1)
    expected, cpu_seconds = timed(on_cpu, len(targets))
    for count in (1, 4, len(targets)):
        check_tops(search_on(device, data, targets[:count], _ORDER, _KEEP), expected[:count])
    return cpu_seconds / timed(search_on, device, data, targets, _ORDER, _KEEP)[1]


def search_on(device: str, data: Dataset, targets: Codes, order: int, keep: int) -> list[Top]:
    """Search through the GPU's screen, whether or not that is the quicker."""
    screen = DeviceScreen(data, "standardised", device, targets=len(targets), keep=keep)
    ranks = range(math.comb(data.features, order))
    return search_with(screen, data, targets, order, keep=keep, rank_by="standardised", ranks=ranks)


def check_tops(found: list[Top], expected: list[Top]) -> None:
    for one, other in zip(found, expected, strict=True):
        if not np.array_equal(one.subsets, other.subsets) or (one.scores != other.scores).any():
            raise ArithmeticError("the search's result differs from the CPU's")
