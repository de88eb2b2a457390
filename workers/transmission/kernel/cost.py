"""How much work a search is, as a count that depends on the data's shape and on no clock."""

import math

from .dataset import Dataset

STEPS_PER_SECOND = 10**9
"""About how many steps one core with AVX-512 takes in a second."""


def search_cost(data: Dataset, order: int, *, permutations: int = 0) -> int:
    """Return the steps in `search` over all ranks, or in `search_permuted` if `permutations`."""
    cells = min(float(data.states.mean()) ** order, data.rows)
    each = data.rows / 16 + cells * data.classes / 20
    return math.ceil(math.comb(data.features, order) * each * max(1, permutations / 2))


def growth_cost(data: Dataset, order: int, *, bases: int) -> int:
    """Return the steps in growing `bases` subsets to `order`, counting all permutations' bases."""
    return bases * data.rows * (data.features // 3 + 4 * order)
