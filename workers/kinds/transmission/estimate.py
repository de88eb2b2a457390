"""How long the search will take on this machine. No plan depends on it, only a sentence."""

import math
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from . import kernel
from .findings import is_searched
from .kernel import STEPS_PER_SECOND, Dataset, growth_cost, search_cost
from .plan import SearchPlan, growth_steps, total_steps

_TOO_SHORT_TO_TIME = STEPS_PER_SECOND // 12
_SAMPLED_SHARE, _LEAST_SAMPLE, _MOST_SAMPLE = 0.0005, STEPS_PER_SECOND // 50, STEPS_PER_SECOND // 4
_SAMPLED_SHUFFLES = 4
_SAMPLED_A_ROW = 250  # more steps, so that laying out many rows is not most of the sample

# A thread's own time is not lengthened by other work, but Windows counts it in steps of 16 ms.
_clock = time.perf_counter if sys.platform == "win32" else time.thread_time


def search_seconds(views: list[Dataset], plan: SearchPlan, keep: int) -> float:
    """Count the steps, and time a small piece of the kind of work that has most of them."""
    data, orders = views[0], range(2, plan.order + 1)
    steps = total_steps(data, plan, keep) + sum(
        search_cost(view, order)
        for view in views[1:]
        for order in orders
        if is_searched(view, order)
    )
    if steps < _TOO_SHORT_TO_TIME:
        return steps / STEPS_PER_SECOND
    least = _LEAST_SAMPLE + _SAMPLED_A_ROW * data.rows
    wanted = min(max(steps * _SAMPLED_SHARE, least), _MOST_SAMPLE)
    sample = _growth_sample if 2 * growth_steps(data, plan, keep) > steps else _search_sample
    run, sampled = sample(data, plan, wanted)
    # Neither compiling nor making the tables is part of the pace.
    kernel.warm_up_for(data)
    kernel.measure(data, [[0]])
    started = _clock()
    run()
    return (_clock() - started) * steps / sampled


def _search_sample(
    data: Dataset, plan: SearchPlan, steps: float
) -> tuple[Callable[[], object], int]:
    order, shuffles = plan.order, 1
    tested = min(plan.order, plan.tested_order)
    if tested and search_cost(data, tested, permutations=plan.permutations) > search_cost(
        data, order
    ):
        order, shuffles = tested, min(plan.permutations, _SAMPLED_SHUFFLES)
    total = math.comb(data.features, order)
    count = min(math.ceil(total * steps / search_cost(data, order, permutations=shuffles)), total)
    # The first ranks have the longest runs of last features, and the last the shortest.
    ranks = range((total - count) // 2, (total + count) // 2)
    rng = np.random.default_rng(0)
    data = data.against(data.target)  # shuffles must be of the codes as they were given
    targets = [rng.permutation(data.target) for _ in range(shuffles)]
    run = partial(kernel.search_permuted, data, targets, order, keep=1, ranks=ranks)
    return run, search_cost(data, order, permutations=shuffles, subsets=count)


def _growth_sample(
    data: Dataset, plan: SearchPlan, steps: float
) -> tuple[Callable[[], object], int]:
    many, order, rng = 10_000, plan.max_order, np.random.default_rng(0)
    count = math.ceil(many * steps / growth_cost(data, order, bases=many))
    bases = rng.random((count, data.features)).argsort(axis=1)[:, : order - 1]
    return partial(kernel.grow, data, bases, keep=count), growth_cost(data, order, bases=count)
