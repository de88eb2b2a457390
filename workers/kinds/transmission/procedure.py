"""From a study's searched rows to its model: rank the features, try the candidates, choose one.

Nothing here reads a held-out row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ...models.selection.fitting import DECAYS, DecayRange, Fold, NetworkTotals, Trainer, Tuned
from ...models.selection.inputs import Architecture
from ...models.selection.model import FittedModel
from .findings import Ranking, rank_features, tell_together, union, with_trends
from .scores import standard_error_of_mean
from .sifting import search_and_rank, views_of
from .study import TransmissionJob, TransmissionStudy

ModelFamily = Literal["key", "network", "boosted"]
_SIMPLEST_FIRST: tuple[ModelFamily, ...] = ("key", "network", "boosted")
_SIZES = (2, 4, 8, 16, 32, 64)
_AS_GOOD_AS_PERFECT = 0.01  # a loss, as a share of the outcome's variance
_AS_GOOD_AS_BEST = 0.005  # a share of the least loss
_CLEAR = 2  # standard errors
_MOST_TO_GIVE_UP = 0.02  # of the loss, for fewer features, however few people there are to tell by


@dataclass(frozen=True)
class ModelTrial:
    """One cross-validation, of the first `size` features."""

    family: ModelFamily
    size: int
    decays: DecayRange | None = None  # of a network


@dataclass(frozen=True)
class Candidate:
    """A family and a size, at its best setting."""

    family: ModelFamily
    size: int
    setting: float
    key_penalty: float | None  # for trees that do better averaged with the key of their size
    loss: float
    error: float  # the standard error of its loss less the best candidate's
    is_chosen: bool


@dataclass(frozen=True)
class Fitted:
    family: ModelFamily
    design: Architecture
    model: FittedModel
    candidates: list[Candidate]


class Procedure:
    """Does each step itself, and once."""

    def __init__(self, job: TransmissionJob, study: TransmissionStudy) -> None:
        self.job, self.study = job, study
        self.trainer = Trainer(study.codings, study.target.form, job.rng, job.advance)
        self._tuned: dict[ModelTrial, Tuned] = {}

    @cached_property
    def folds(self) -> list[Fold]:
        return self.trainer.folds(self.study.searched)

    @cached_property
    def ranking(self) -> Ranking:
        if self.job.spec.rank_by != "standardised":
            return self._sifted()
        return with_trends(self._sifted(), self.study.searched.values, self.study.searched.outcome)

    @cached_property
    def fold_rankings(self) -> list[Ranking]:
        return [self.rank_in(fold) for fold in self.folds]

    def rank_in(self, fold: Fold) -> Ranking:
        """Each fold ranks the features again, from its own rows and the coarser classes."""
        if self.job.spec.rank_by != "standardised":
            return self.ranking
        ranking = rank_features(views_of(self.study, fold.training)[-1:], self.ranking)
        return with_trends(ranking, fold.training.values, fold.training.outcome)

    @property
    def trees_on_all(self) -> ModelTrial:
        """The one trial that needs no ranking. It is a rival as well."""
        return ModelTrial("boosted", len(self.study.codings))

    def trials(self) -> list[ModelTrial]:
        """Slowest first, which keeps the workers busy to the end."""
        spec, count, ranking = self.job.spec, len(self.study.codings), self.ranking

        def sizes(*usual: int) -> list[int]:
            return sorted({min(size, count) for size in spec.sizes or usual}, reverse=True)

        solid = max(len(union(ranking.solid)), 1)
        ladder = [solid, *(size for size in _SIZES if size > min(solid / 4, 4))]
        if spec.model == "network":
            return [ModelTrial("network", size, each) for size in sizes(*ladder) for each in DECAYS]
        keys = [ModelTrial("key", size) for size in sizes(count, *ladder)]
        if spec.model == "key":
            return keys
        # With no interaction, a network has nothing to add to a key, and trees pick for themselves.
        interacts = any(len(subset) > 1 for subset in ranking.solid)
        trees = [
            ModelTrial("boosted", size) for size in sizes(count, solid if interacts else count)
        ]
        if spec.model == "boosted":
            return [*trees, *(ModelTrial("key", each.size) for each in trees)]
        networks = [ModelTrial("network", size, "weak") for size in sizes(solid) if interacts]
        return [*networks, *trees, *keys]

    def tuned(self, trial: ModelTrial) -> Tuned:
        if trial not in self._tuned:
            self._tuned[trial] = self._tune(trial)
        return self._tuned[trial]

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Simplest first. The first family that cannot be told from the best is chosen.

        That is one within a standard error of the least loss. Where the outcome is all but
        determined, losses are near zero and their differences mean nothing.
        """
        tried = {(trial.family, trial.size) for trial in self.trials()}
        found: dict[tuple[ModelFamily, int], tuple[Tuned, float | None]] = {}
        for family in _SIMPLEST_FIRST:
            if self.job.spec.model not in ("auto", family):
                continue
            for size in sorted(size for each, size in tried if each == family):
                found[family, size] = self._best_setting(family, size)
        best = min((tuned for tuned, _ in found.values()), key=lambda each: each.loss)
        errors = {name: self._error(tuned, best) for name, (tuned, _) in found.items()}
        family = next(
            name[0]
            for name, (tuned, _) in found.items()
            if tuned.loss <= max(best.loss + errors[name], self._perfect_loss)
        )
        by_size = {name[1]: tuned for name, (tuned, _) in found.items() if name[0] == family}
        chosen = family, self._best_size(by_size)
        return [
            Candidate(*name, tuned.setting, penalty, tuned.loss, errors[name], name == chosen)
            for name, (tuned, penalty) in found.items()
        ]

    @property
    def chosen(self) -> Candidate:
        return next(each for each in self.candidates if each.is_chosen)

    @cached_property
    def design(self) -> Architecture:
        """The chosen features. A key drops those with no points, unless the user gave sizes."""
        chosen = self.chosen
        design = first_features(self.ranking, chosen.size)
        if chosen.family != "key" or self.job.spec.sizes:
            return design
        key = self.trainer.key(self.study.searched, design, chosen.setting)
        scoring = key.encoder.owners[key.coefficients.dense.any(axis=1)]
        features = sorted(union([scoring, *design.interactions]))
        return replace(design, features=features or design.features)

    def fit(self) -> Fitted:
        chosen, trainer, sample = self.chosen, self.trainer, self.study.searched
        design = self.design
        if chosen.family == "key":
            model = trainer.key(sample, design, chosen.setting)
        elif chosen.family == "network":
            model = trainer.network(sample, design, chosen.setting)
        else:
            penalty = chosen.key_penalty
            key = None if penalty is None else trainer.key(sample, design, penalty)
            model = trainer.trees(sample, design, chosen.setting, key)
        return Fitted(chosen.family, design, model, self.candidates)

    def _sifted(self) -> Ranking:
        return search_and_rank(self.job, self.study)

    def _networks(self, trial: ModelTrial) -> NetworkTotals:
        """Those of this trial that have been fitted elsewhere."""
        return {}

    def _tune(self, trial: ModelTrial) -> Tuned:
        if trial == self.trees_on_all:
            designs = [Architecture(list(range(trial.size)))] * len(self.folds)
        else:
            designs = [first_features(each, trial.size) for each in self.fold_rankings]
        if trial.family == "key":
            return self.trainer.tune_key(self.folds, designs)
        if trial.decays is None:
            return self.trainer.tune_trees(self.folds, designs)
        return self.trainer.tune_network(self.folds, designs, trial.decays, self._networks(trial))

    def _best_setting(self, family: ModelFamily, size: int) -> tuple[Tuned, float | None]:
        """With the penalty of the key that it is averaged with, if any."""
        own = [each for each in self.trials() if (each.family, each.size) == (family, size)]
        tuned = min(map(self.tuned, own), key=lambda each: each.loss)
        if family != "boosted":
            return tuned, None
        key = self.tuned(ModelTrial("key", size))
        both = self.trainer.scored(self.folds, tuned.setting, (tuned.totals + key.totals) / 2)
        return (both, key.setting) if both.loss < tuned.loss else (tuned, None)

    def _best_size(self, by_size: dict[int, Tuned]) -> int:
        """All the features where selection does not pay, else the fewest that do as well as any.

        Cross-validation is too noisy to see many small effects. So unless it is clear, all are
        kept if those that do not stand out still tell something together.
        """
        spec, count = self.job.spec, len(self.study.codings)
        if spec.sizes or spec.model == "network" or len(by_size) == 1:
            return self._fewest(by_size)
        fewer = {size: each for size, each in by_size.items() if size < count}
        size = self._fewest(fewer)
        if by_size[size].loss <= self._perfect_loss:
            return size
        cost = by_size[count].loss - by_size[size].loss
        if abs(cost) > _CLEAR * self._error(by_size[count], by_size[size]):
            return size if cost > 0 else count
        if -cost > _MOST_TO_GIVE_UP * by_size[count].loss:
            return count
        others = np.setdiff1d(np.arange(count), union(self.ranking.solid))
        if not len(others) or tell_together(views_of(self.study, self.study.searched), others):
            return count
        return size

    def _fewest(self, by_size: dict[int, Tuned]) -> int:
        least = min(each.loss for each in by_size.values())
        enough = max((1 + _AS_GOOD_AS_BEST) * least, self._perfect_loss)
        return min(size for size, each in by_size.items() if each.loss <= enough)

    @property
    def _perfect_loss(self) -> float:
        return _AS_GOOD_AS_PERFECT * float(self.study.searched.outcome.var(axis=0).sum())

    def _error(self, one: Tuned, other: Tuned) -> float:
        """The standard error of the difference between their losses."""
        first, second = (self.trainer.row_losses(self.folds, each.totals) for each in (one, other))
        people = [fold.validation.people for fold in self.folds]
        known = [each for each in people if each is not None]
        return standard_error_of_mean(first - second, np.concatenate(known) if known else None)


def first_features(ranking: Ranking, size: int) -> Architecture:
    return with_interactions(ranking, ranking.features[:size])


def with_interactions(ranking: Ranking, features: Sequence[int]) -> Architecture:
    """These features, and the clear interactions that lie among them."""
    within = [each for each in ranking.solid if len(each) > 1 and set(each) <= set(features)]
    return Architecture(sorted(features), within)
