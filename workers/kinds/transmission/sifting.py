"""Sifting as units. Its long searches are cut into parts, and what each finds decides the next.

So they go in rounds: one unit peels as far as the searches made so far allow and says which it
wants next, and many units make those. Most searches without some features need not be made,
since the shortlist of the one before has the answer.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ....shared.work import GpuPath
from ...kind import Unit
from ...models.selection.coding import CodedRows
from ...people.blanks import share_blanks
from . import kernel
from .findings import (
    POOL,
    BestAmong,
    Ranking,
    Sifted,
    best_among,
    candidates,
    holds_among,
    is_searched,
    rank_features,
    sift,
    union,
)
from .kernel import STEPS_PER_SECOND, Dataset, Shortlist, Top, merge, search_cost
from .plan import rank_runs, search_memory
from .search import SearchedPart, best_subsets, search_at_once, search_part
from .study import TransmissionJob, TransmissionStudy

_LONG_STEPS = STEPS_PER_SECOND // 25  # a longer search would hold up the stage that made it


@dataclass(frozen=True)
class PeelSearch:
    view: int
    order: int
    dropped: list[int]  # the features that it leaves out


@dataclass(frozen=True)
class PeelRound:
    made: list[tuple[PeelSearch, np.ndarray]]  # with the best subsets of each
    wanted: list[PeelSearch]


class _RecordedSearches:
    """Answers from earlier searches if it can. Else it makes a short one, or wants a long one."""

    def __init__(self, job: TransmissionJob, study: TransmissionStudy) -> None:
        self.views = views_of(study, study.searched)
        self._job, self.wanted = job, list[PeelSearch]()
        rounds = [*job.results_of(peel_ahead), *job.results_of(peel)]
        self.made = [each for earlier in rounds for each in earlier.made]
        self.known = len(self.made)
        # For a view and an order: the features of its latest search, and that search's shortlist.
        self._listed: dict[tuple[int, int], tuple[np.ndarray, Shortlist]] = {}

    def __call__(self, data: Dataset, order: int, features: np.ndarray) -> np.ndarray | None:
        dropped = np.setdiff1d(np.arange(data.features), features).tolist()
        asked = PeelSearch(self.views.index(data), order, dropped)
        for search, subsets in self.made:
            if search == asked:
                return subsets
        top = self._from_parts(asked, features) or self._from_shortlist(asked, features)
        if top is None:
            if _is_long(data, order):
                self.wanted.append(asked)
                return None
            top, shortlist = kernel.search_and_list(data.among(features), order, keep=POOL)
            self._listed[asked.view, order] = features, shortlist
        self.made.append((asked, features[top.subsets]))
        return features[top.subsets]

    def _from_parts(self, asked: PeelSearch, features: np.ndarray) -> Top | None:
        parts = list(self._job.results_of(search_view, **vars(asked)))
        if not parts:
            return None
        shortlist = Shortlist.joined([part.shortlist for part in parts])
        self._listed[asked.view, asked.order] = features, shortlist
        return merge((part.top for part in parts), keep=POOL)

    def _from_shortlist(self, asked: PeelSearch, features: np.ndarray) -> Top | None:
        data, name = self.views[asked.view], (asked.view, asked.order)
        if not asked.view and name not in self._listed:
            parts = self._job.results_of(search_part, order=asked.order)
            if shortlists := [part.shortlist for part in parts]:
                self._listed[name] = np.arange(data.features), Shortlist.joined(shortlists)
        if name not in self._listed:
            return None
        searched, shortlist = self._listed[name]
        without = np.flatnonzero(~np.isin(searched, features)).tolist()
        top = kernel.best_listed(
            data.among(searched), asked.order, shortlist, keep=POOL, without=without
        )
        if top is None:
            return None
        return Top(np.searchsorted(features, searched[top.subsets]).astype(np.int32), top.scores)


def views_of(study: TransmissionStudy, sample: CodedRows) -> list[Dataset]:
    first = study.data if sample is study.searched else Dataset(sample.codes, sample.classes)
    return [first.against(classes) for classes in study.target.views(sample.classes)]


def peeling_steps(job: TransmissionJob, study: TransmissionStudy) -> Iterator[list[Unit]]:
    """Units for stage after stage, the first beside the search. None if every search is short."""
    views = views_of(study, study.searched)
    long = [
        PeelSearch(view, order, [])
        for view, data in enumerate(views)
        for order in range(2, study.plan.order + 1)
        if is_searched(data, order) and _is_long(data, order)
    ]
    if not long:
        return
    memory = search_memory(study.data)

    def in_parts(searches: list[PeelSearch]) -> list[Unit]:
        return [
            Unit(search_view, {**vars(each), "ranks": ranks}, gpu=GpuPath.SEARCH, memory=memory)
            for each in searches
            for ranks in rank_runs(
                views[each.view], each.order, study.data.features - len(each.dropped)
            )
        ]

    # The job's own search serves for the first view.
    ahead = Unit(peel_ahead, {"order": min(each.order for each in long)}, memory=memory)
    yield [ahead, *in_parts([each for each in long if each.view])]
    for number in itertools.count():
        yield [Unit(peel, {"number": number}, memory=memory)]
        wanted = job.result_of(peel, number=number).wanted
        if not wanted:
            return
        yield in_parts(wanted)


def search_view(
    job: TransmissionJob, view: int, order: int, dropped: list[int], ranks: list[int]
) -> SearchedPart:
    """Its subsets number the features that remain."""
    study = job.prepared_as(TransmissionStudy)
    classes = study.target.views(study.searched.classes)[view]
    data = Dataset(np.delete(study.searched.codes, dropped, axis=1), classes)
    device = cast(kernel.Device, job.device)
    found = kernel.search_and_list(data, order, keep=POOL, ranks=range(*ranks), device=device)
    return SearchedPart(*found)


def peel_ahead(job: TransmissionJob, order: int) -> PeelRound:
    """Make the short searches, up to this order, while the job's own search is still running."""
    searches = _RecordedSearches(job, job.prepared_as(TransmissionStudy))
    candidates(searches.views, order, [], searches)
    return PeelRound(searches.made, [])


def peel(job: TransmissionJob, number: int) -> PeelRound:
    study = job.prepared_as(TransmissionStudy)
    searches, order = _RecordedSearches(job, study), study.plan.order
    candidates(searches.views, order, _pools(job, study, order), searches)
    return PeelRound(searches.made[searches.known :], searches.wanted)


def sift_subsets(job: TransmissionJob) -> Ranking:
    study = job.prepared_as(TransmissionStudy)
    searches, pools = _RecordedSearches(job, study), _pools(job, study, study.plan.max_order)
    return _ranked(job, study, searches.views, pools, searches)


def search_and_rank(job: TransmissionJob, study: TransmissionStudy) -> Ranking:
    """What the stages up to `sift_subsets` do, in one call and on any study's searched rows."""
    views = views_of(study, study.searched)
    return _ranked(job, study, views, search_at_once(job, views[0], study.plan), best_among)


def _ranked(
    job: TransmissionJob,
    study: TransmissionStudy,
    views: list[Dataset],
    pools: list[np.ndarray],
    best_of: BestAmong,
) -> Ranking:
    sifted = sift(views, study.plan.order, pools, best_of)
    found = rank_features(views, _not_of_blanks(study, views, sifted))
    if job.spec.rank_by == "standardised":
        return found
    # The paper's list: the union of the best subsets, from the highest order down.
    subsets = [subset for pool in reversed(pools) for subset in pool]
    return replace(found, features=union([*subsets, found.features]))


def _not_of_blanks(study: TransmissionStudy, views: list[Dataset], sifted: Sifted) -> Sifted:
    """Blanks that columns share tell who skipped a block, so a subset must hold without them."""
    # A tick box has one state beside its blank, which is an answer.
    features = [
        feature
        for feature, coding in enumerate(study.codings)
        if coding.has_missing and len(coding.labels) > 2
    ]
    blank_states = np.array([len(study.codings[each].labels) - 1 for each in features], np.uint8)
    blanks = (study.searched.codes[:, features] == blank_states).T
    members = set(union(sifted.subsets))
    skipped = {
        feature: own
        for feature, own in zip(features, blanks, strict=True)
        if feature in members and share_blanks(blanks, own).sum() > 1
    }

    def holds(subset: list[int]) -> bool:
        own = [skipped[feature] for feature in subset if feature in skipped]
        return not own or holds_among(views, subset, np.flatnonzero(~np.any(own, axis=0)))

    return Sifted(list(filter(holds, sifted.interactions)), list(filter(holds, sifted.additive)))


def _pools(job: TransmissionJob, study: TransmissionStudy, highest: int) -> list[np.ndarray]:
    return [best_subsets(job, study, order).subsets for order in range(1, highest + 1)]


def _is_long(data: Dataset, order: int) -> bool:
    return search_cost(data, order) > _LONG_STEPS
