"""The exhaustive search for the target, and its growth rounds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import cast

import numpy as np

from ....shared.work import GpuPath
from ...kind import Stage, Unit
from . import kernel
from .findings import is_searched
from .kernel import Dataset, Shortlist, Top, growth_cost, merge
from .plan import SearchPlan, cut, rank_runs, search_memory
from .study import TransmissionJob, TransmissionStudy

_FEW_PARTS = 3


@dataclass(frozen=True)
class SearchedPart:
    top: Top
    shortlist: Shortlist  # for sifting


def search_units(study: TransmissionStudy) -> list[Unit]:
    """The highest order's come last, since it is cut to end evenly."""
    data = study.data
    return [
        Unit(
            search_part,
            {"order": order, "ranks": ranks},
            gpu=GpuPath.SEARCH,
            memory=search_memory(data),
        )
        for order in range(1, study.plan.order + 1)
        for ranks in rank_runs(data, order, data.features)
    ]


def merge_units(job: TransmissionJob, study: TransmissionStudy) -> list[Unit]:
    """None if there is no short growth, and so few parts that each reader may merge them itself."""
    has_many_parts = len(search_units(study)) > study.plan.order + _FEW_PARTS
    if has_many_parts or _merged_order(job, study) > study.plan.order:
        return [Unit(merge_search, memory=search_memory(study.data))]
    return []


def growth_stages(job: TransmissionJob, study: TransmissionStudy) -> Iterator[Stage]:
    data, parts = study.data, _growth_parts(job, study)
    for order in range(_merged_order(job, study) + 1, study.plan.max_order + 1):
        units = [
            Unit(grow, {"order": order, "part": part, "parts": parts}, memory=search_memory(data))
            for part in range(parts)
        ]
        yield Stage(f"grow to {order}", units)


def search_part(job: TransmissionJob, order: int, ranks: list[int]) -> SearchedPart:
    data, spec = job.prepared_as(TransmissionStudy).data, job.spec
    run, device = range(*ranks), cast(kernel.Device, job.device)
    if spec.rank_by == "standardised" and is_searched(data, order):
        found = kernel.search_and_list(data, order, keep=spec.keep, ranks=run, device=device)
        return SearchedPart(*found)
    top = kernel.search(data, order, keep=spec.keep, rank_by=spec.rank_by, ranks=run, device=device)
    return SearchedPart(top, Shortlist.empty())


def merge_search(job: TransmissionJob) -> list[Top]:
    """The best subsets of order 1, 2 and so on."""
    study, spec = job.prepared_as(TransmissionStudy), job.spec
    tops = [_merged(job, order) for order in range(1, study.plan.order + 1)]
    while len(tops) < _merged_order(job, study):
        tops.append(kernel.grow(study.data, tops[-1].subsets, keep=spec.keep, rank_by=spec.rank_by))
    return tops


def grow(job: TransmissionJob, order: int, part: int, parts: int) -> Top:
    study, spec = job.prepared_as(TransmissionStudy), job.spec
    bases = best_subsets(job, study, order - 1).subsets[part::parts]
    return kernel.grow(study.data, bases, keep=spec.keep, rank_by=spec.rank_by)


def best_subsets(job: TransmissionJob, study: TransmissionStudy, order: int) -> Top:
    merged = next(job.results_of(merge_search), [])
    if order <= len(merged):
        return merged[order - 1]
    if order > study.plan.order:
        return merge(job.results_of(grow, order=order), keep=job.spec.keep)
    return _merged(job, order)


def search_at_once(job: TransmissionJob, data: Dataset, plan: SearchPlan) -> list[np.ndarray]:
    """The best subsets of order 1, 2 and so on, for rows other than the job's own."""
    keep, rank_by, pools = job.spec.keep, job.spec.rank_by, []
    for order in range(1, plan.order + 1):
        parts = []
        for ranks in rank_runs(data, order, data.features):
            job.advance()
            parts.append(
                kernel.search(data, order, keep=keep, rank_by=rank_by, ranks=range(*ranks))
            )
        pools.append(merge(parts, keep=keep).subsets)
    for _ in range(plan.order, plan.max_order):
        job.advance()
        pools.append(kernel.grow(data, pools[-1], keep=keep, rank_by=rank_by).subsets)
    return pools


def _growth_parts(job: TransmissionJob, study: TransmissionStudy) -> int:
    bases = min(job.spec.keep, math.comb(study.data.features, study.plan.order))
    return len(cut(bases, growth_cost(study.data, study.plan.max_order, bases=bases)))


def _merged_order(job: TransmissionJob, study: TransmissionStudy) -> int:
    """The highest that `merge_search` gives. Growth too short to cut is not worth its stages."""
    return study.plan.max_order if _growth_parts(job, study) == 1 else study.plan.order


def _merged(job: TransmissionJob, order: int) -> Top:
    parts = (part.top for part in job.results_of(search_part, order=order))
    return reduce(lambda *two: merge(two, keep=job.spec.keep), parts)
