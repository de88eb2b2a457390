"""How far to search, and where to cut the work. All of it is counted, never timed."""

import math
from dataclasses import dataclass

import numpy as np

from ....shared.errors import UserError
from ....shared.specs.transmission import HIGHEST_ORDER, TransmissionSpec
from .kernel import STEPS_PER_SECOND, Dataset, growth_cost, search_cost

PERMUTATIONS = 199
ROWS_A_CELL = 5

# In the kernel's steps.
ORDER_BUDGET = 80 * STEPS_PER_SECOND  # picks the default order
PERMUTATION_BUDGET = 160 * STEPS_PER_SECOND  # picks the orders that default permutations cover
_MOST_STEPS = 10**7 * STEPS_PER_SECOND
UNIT_STEPS = STEPS_PER_SECOND // 4
LONG_UNIT_STEPS = STEPS_PER_SECOND  # for work that many units would partly repeat
_GPU_UNIT_STEPS = 16 * STEPS_PER_SECOND
_SHORT_UNIT_STEPS = STEPS_PER_SECOND // 10

_MOST_UNITS = 20_000
_MANY_CORES = 128
_ENOUGH_UNITS, _HALVED_UNITS = 64, 16
_MOST_PERMUTED_SUBSETS = 10**7
_HIGHEST_DEFAULT_ORDER = 6
_FULL_CELL = 6  # rows


@dataclass(frozen=True)
class SearchPlan:
    order: int
    max_order: int
    permutations: int
    tested_order: int  # the highest that the permutations cover; `max_order` if all, 0 if none

    @property
    def permutes_growth(self) -> bool:
        return self.tested_order > self.order


def make_plan(data: Dataset, spec: TransmissionSpec) -> SearchPlan:
    permutations = PERMUTATIONS if spec.permutations is None else spec.permutations
    states = float(np.median(data.states))
    highest = min(data.features, spec.max_order or HIGHEST_ORDER)
    if spec.cell_rule:
        highest = min(highest, _highest_order(states, data.rows / ROWS_A_CELL / data.classes))
    if spec.order:
        order = min(spec.order, data.features)
    else:
        # Past triples, an order whose cells are nearly empty only costs the lower ones power.
        sensible = min(
            max(3, _highest_order(states, data.rows / _FULL_CELL)), _HIGHEST_DEFAULT_ORDER
        )
        order = _affordable(data, min(highest, sensible), permutations, ORDER_BUDGET)
    max_order = max(order, min(highest, spec.max_order or order + 2))
    tested = max_order if permutations else 0
    if spec.permutations is None:
        covered = _affordable(data, order, permutations, PERMUTATION_BUDGET)
        tested = tested if covered == order else covered
    plan = SearchPlan(order, max_order, permutations, tested)
    if total_steps(data, plan, spec.keep) > _MOST_STEPS:
        raise UserError(
            f"order {order} of {data.features:,} features is {subset_count(data, order):.1e} "
            "subsets, too many to search; lower `order` or `permutations`, "
            "and let `max_order` grow them"
        )
    if plan.permutes_growth and permutations * spec.keep > _MOST_PERMUTED_SUBSETS:
        raise UserError(f"keep × permutations may be at most {_MOST_PERMUTED_SUBSETS:,}")
    return plan


def subset_count(data: Dataset, order: int) -> int:
    """How many subsets have up to `order` features."""
    return sum(math.comb(data.features, each) for each in range(1, order + 1))


def total_steps(data: Dataset, plan: SearchPlan, keep: int) -> int:
    return (
        _steps(data, plan.order, 0)
        + _permuted_steps(data, min(plan.order, plan.tested_order), plan.permutations)
        + growth_steps(data, plan, keep)
    )


def growth_steps(data: Dataset, plan: SearchPlan, keep: int) -> int:
    bases = min(keep, math.comb(data.features, plan.order))
    bases *= 1 + plan.permutations * plan.permutes_growth
    grown = range(plan.order + 1, plan.max_order + 1)
    return sum(growth_cost(data, order, bases=bases) for order in grown)


def cut(count: int, steps: int, unit_steps: int = UNIT_STEPS) -> list[range]:
    """Cut `count` things that take `steps` in all into equal runs of about `unit_steps`."""
    parts = min(count, _MOST_UNITS, max(1, -(-steps // unit_steps)))
    return [range(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def tapered(count: int, steps: int, later_steps: int = 0) -> list[range]:
    """Cut a search into runs that shrink as its work, and that which follows it, runs out.

    A GPU needs long units, or handing them over takes it longer than counting. Short ones at the
    end let many cores finish together. This is guided self-scheduling.
    """
    runs = cut(count, steps, LONG_UNIT_STEPS)
    each, joined, at = steps / len(runs), [], 0
    while at < len(runs):
        left = (len(runs) - at) * each + later_steps
        length = max(int(min(left / _MANY_CORES, _GPU_UNIT_STEPS) / each), 1)
        joined.append(range(runs[at].start, runs[min(at + length, len(runs)) - 1].stop))
        at += length
    return joined


def rank_runs(data: Dataset, order: int, features: int) -> list[list[int]]:
    """The ends of each part of a search among that many of the features.

    Later stages wait for it, so a short search is cut finer than a long one.
    """
    steps = search_cost(data, order)
    if steps > 2 * _MANY_CORES * LONG_UNIT_STEPS:
        return [[run.start, run.stop] for run in tapered(math.comb(features, order), steps)]
    unit_steps = min(max(steps // _ENOUGH_UNITS, _SHORT_UNIT_STEPS), LONG_UNIT_STEPS)
    # A power of two shares out evenly among the usual numbers of cores.
    parts = 2 ** round(math.log2(max(steps / unit_steps, 1)))
    # The last ranks have the fewest pairs to a prefix. They take longest, so they start first.
    runs = cut(math.comb(features, order), parts, 1)[::-1]
    if len(runs) >= _ENOUGH_UNITS:  # shorter ones at the end let the cores finish together
        runs[-_HALVED_UNITS:] = [
            run[half.start : half.stop]
            for run in runs[-_HALVED_UNITS:]
            for half in cut(len(run), 2, 1)
        ]
    return [[run.start, run.stop] for run in runs]


def search_memory(data: Dataset, shuffles: int = 1) -> int:
    """Bytes for the rows as read and as laid out, the tables by cell size, and the targets."""
    return 2**25 + data.rows * (8 * data.features + 400 + 20 * shuffles)


def _highest_order(states: float, cells: float) -> int:
    return max(1, math.floor(math.log(max(cells, 1), states) + 1e-9))


def _steps(data: Dataset, order: int, permutations: int) -> int:
    return sum(search_cost(data, each, permutations=permutations) for each in range(1, order + 1))


def _permuted_steps(data: Dataset, order: int, permutations: int) -> int:
    return _steps(data, order, permutations) if permutations else 0


def _affordable(data: Dataset, highest: int, permutations: int, budget: int) -> int:
    order = 1
    while order < highest:
        if _steps(data, order + 1, 0) + _permuted_steps(data, order + 1, permutations) > budget:
            break
        order += 1
    return order
