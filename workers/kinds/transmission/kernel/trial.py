"""The search by which a GPU proves itself."""

import math

import numpy as np

from .....shared.timing import timed
from .dataset import Codes, Dataset
from .device_screen import DeviceScreen
from .exact import measure_against
from .null import Integers
from .ranks import unrank
from .searches import search_permuted, search_with
from .top import Top

_KEEP = 20
_ORDER = 3
_MOST_SLACK = 0.05


def try_search(device: str, rows: int = 4000, features: int = 60) -> float:
    """Return the speed-up over one core. Raise unless every shape of tile is right."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, rng.choice([2, 4, 5, 7], features), (rows, features))
    target = (codes[:, 0] + rng.integers(0, 2, rows)) % 3
    data = Dataset(codes, target)
    targets = np.stack([target, *(rng.permutation(target) for _ in range(15))])

    def on_cpu(count: int) -> list[Top]:
        return search_permuted(data, targets[:count], _ORDER, keep=_KEEP)

    on_cpu(1)
    expected, cpu_seconds = timed(on_cpu, len(targets))
    for count in (1, 4, len(targets)):
        _check_bounds(device, data, data.shuffles(targets[:count]))
    check_tops(search_on(device, data, targets, _ORDER, _KEEP), expected)
    return cpu_seconds / timed(search_on, device, data, targets, _ORDER, _KEEP)[1]


def _check_bounds(device: str, data: Dataset, targets: Codes) -> None:
    """Every subset's, for the last target: a few wrong ones would seldom show among the best."""
    ranks = range(math.comb(data.features, _ORDER))
    screen = DeviceScreen(data, "standardised", device, targets=len(targets), keep=_KEEP)
    bounds = screen.bounds(targets, _ORDER, ranks)[-1].cpu().numpy()
    subsets = unrank(np.array(ranks), data.features, _ORDER)
    slack = bounds - measure_against(data, targets[-1], subsets).standardised.clip(min=0)
    if not ((slack >= 0) & (slack < _MOST_SLACK)).all():
        raise ArithmeticError("the search's bounds differ from the CPU's scores")


def search_on(device: str, data: Dataset, targets: Integers, order: int, keep: int) -> list[Top]:
    """Search through the GPU's screen, whether or not that is the quicker."""
    screen = DeviceScreen(data, "standardised", device, targets=len(targets), keep=keep)
    ranks, shuffles = range(math.comb(data.features, order)), data.shuffles(targets)
    return search_with(
        screen, data, shuffles, order, keep=keep, rank_by="standardised", ranks=ranks
    )


def check_tops(found: list[Top], expected: list[Top]) -> None:
    for one, other in zip(found, expected, strict=True):
        if not np.array_equal(one.subsets, other.subsets) or (one.scores != other.scores).any():
            raise ArithmeticError("the search's result differs from the CPU's")
