"""The search again for each shuffle of the target, which only the report waits for.

A unit takes a few shuffles through every order, growth included. An order too long for that is
first searched in parts, for a whole block of shuffles.
"""

import itertools
import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from ....shared.work import GpuPath
from ...kind import Unit
from . import kernel
from .kernel import Top, growth_cost, merge, search_cost
from .plan import LONG_UNIT_STEPS, UNIT_STEPS, cut, search_memory, tapered
from .study import TransmissionJob, TransmissionStudy

# Shuffles that are searched together share the work that does not depend on the target.
_MOST_UNSHARED = 0.2  # what smaller blocks may add, as a share of the search
_MOST_SHUFFLES_A_UNIT = 256
_SHUFFLES_A_CUT_SEARCH = 64
_MANY_UNITS = 16


@dataclass(frozen=True)
class ShuffleTops:
    """The `Top` of each shuffle in a run, end to end, which is much the quicker to store."""

    subsets: np.ndarray
    scores: np.ndarray
    ends: list[int]

    @classmethod
    def of(cls, tops: list[Top]) -> "ShuffleTops":
        subsets = np.concatenate([top.subsets for top in tops])
        scores = np.concatenate([top.scores for top in tops])
        return cls(subsets, scores, list(itertools.accumulate(map(len, tops))))

    def tops(self) -> list[Top]:
        return [
            Top(self.subsets[start:end], self.scores[start:end])
            for start, end in itertools.pairwise([0, *self.ends])
        ]


def shuffle_units(job: TransmissionJob, study: TransmissionStudy) -> tuple[list[Unit], list[Unit]]:
    """The units that search in parts, and then those that may run in any later stage."""
    plan, data = study.plan, study.data
    if not plan.permutations:
        return [], []
    orders = range(1, min(plan.order, plan.tested_order) + 1)
    bases = min(job.spec.keep, math.comb(data.features, plan.order)) * plan.permutations
    grown = range(plan.order + 1, plan.tested_order + 1)
    growth = sum(growth_cost(data, order, bases=bases) for order in grown) // plan.permutations

    def steps(shuffles: int) -> int:
        return sum(search_cost(data, order, permutations=shuffles) for order in orders)

    each = steps(_MOST_SHUFFLES_A_UNIT) / _MOST_SHUFFLES_A_UNIT
    size = min(max(round(UNIT_STEPS / (each + growth)), 1), _MOST_SHUFFLES_A_UNIT)
    while steps(size) > size * (each + _MOST_UNSHARED * (each + growth)):
        size += 1
    is_cut = steps(size) > LONG_UNIT_STEPS
    if is_cut:
        size = _SHUFFLES_A_CUT_SEARCH
        blocks = [
            range(plan.permutations)[at : at + size] for at in range(0, plan.permutations, size)
        ]
    else:
        # A power of two shares out evenly among the usual numbers of cores. Among many units,
        # one place is left for the stage's other work.
        count = 2 ** round(math.log2(max(plan.permutations / size, 1)))
        if count >= _MANY_UNITS:
            count -= 1
        blocks = sorted(cut(plan.permutations, count, 1), key=len, reverse=True)

    gpu = False if is_cut else GpuPath.SEARCH  # after a cut search, only growth is left
    parts, wholes, memory = [], [], search_memory(data, len(blocks[0]))
    for own in blocks:
        start, count, block = own.start, len(own), [own.start, own.stop]
        for order in orders if is_cut else []:
            cost = search_cost(data, order, permutations=count)
            later = cost * (plan.permutations - block[1]) // count
            for ranks in tapered(math.comb(data.features, order), cost, later):
                arguments = {"order": order, "ranks": [ranks.start, ranks.stop], "block": block}
                parts.append(Unit(search_shuffles, arguments, gpu=GpuPath.SEARCH, memory=memory))
        for run in cut(count, count * growth, LONG_UNIT_STEPS) if is_cut else [range(count)]:
            arguments = {"shuffles": [start + run.start, start + run.stop], "block": block}
            wholes.append(Unit(shuffle_maxima, arguments, gpu=gpu, memory=memory))
    return parts, wholes


def search_shuffles(
    job: TransmissionJob, order: int, ranks: list[int], block: list[int]
) -> ShuffleTops:
    return ShuffleTops.of(_search(job, _shuffled(job, block), order, range(*ranks)))


def shuffle_maxima(job: TransmissionJob, shuffles: list[int], block: list[int]) -> np.ndarray:
    """Shuffles × tested orders: the best score."""
    study, spec = job.prepared_as(TransmissionStudy), job.spec
    plan, targets = study.plan, _shuffled(job, shuffles)
    own = slice(shuffles[0] - block[0], shuffles[1] - block[0])
    maxima, tops = [], []
    for order in range(1, plan.tested_order + 1):
        job.advance()
        keep = _keep(job, order)
        if order > plan.order:
            bases = [top.subsets for top in tops]
            tops = kernel.grow_permuted(study.data, targets, bases, keep=keep, rank_by=spec.rank_by)
        else:
            tops = []
            for part in job.results_of(search_shuffles, order=order, block=block):
                found = part.tops()[own]
                tops = [merge(two, keep=keep) for two in zip(tops or found, found, strict=True)]
            tops = tops or _search(job, targets, order)
        maxima.append([top.scores[0] for top in tops])
    return np.array(maxima).T


def permutation_maxima(job: TransmissionJob, study: TransmissionStudy) -> np.ndarray:
    """Permutations × tested orders: the best score."""
    return np.vstack(list(job.results_of(shuffle_maxima)))


def _search(
    job: TransmissionJob, targets: np.ndarray, order: int, ranks: range | None = None
) -> list[Top]:
    return kernel.search_permuted(
        job.prepared_as(TransmissionStudy).data,
        targets,
        order,
        keep=_keep(job, order),
        rank_by=job.spec.rank_by,
        ranks=ranks,
        device=cast(kernel.Device, job.device),
    )


def _keep(job: TransmissionJob, order: int) -> int:
    """Only the best score matters, unless the next order grows from these subsets."""
    plan = job.prepared_as(TransmissionStudy).plan
    return job.spec.keep if plan.order <= order < plan.tested_order else 1


def _shuffled(job: TransmissionJob, shuffles: list[int]) -> np.ndarray:
    study = job.prepared_as(TransmissionStudy)
    return np.stack([study.shuffled_classes(job.rng("shuffle", each)) for each in range(*shuffles)])
