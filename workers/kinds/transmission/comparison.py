"""What each other method predicts for the held-out rows, having learnt from the searched ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...models.selection.fitting import DECAYS
from ...models.selection.inputs import HIDDEN_FOR_ALL, Architecture, InputEncoder
from . import rivals
from .findings import Sifted, rank_features, sift
from .procedure import Procedure, first_features, with_interactions
from .sifting import views_of

OWN = "transmission"
ON_ALL_FEATURES = ("all", "elastic_net", "unit_weights", "boosted")
_ELASTIC_NET_L1_RATIO = 0.5


@dataclass(frozen=True)
class MethodPredictions:
    method: str
    features: list[int]
    predicted: np.ndarray  # held-out rows × outputs


def all_features(procedure: Procedure) -> list[MethodPredictions]:
    """With no search, and so with no interaction's cells."""
    design = _everything(procedure)
    if procedure.job.spec.model == "network":
        design = replace(design, hidden=HIDDEN_FOR_ALL)
    return [MethodPredictions("all", design.features, _tuned_predictions(procedure, design))]


def regressions(procedure: Procedure) -> list[MethodPredictions]:
    """The paper's three, each with as many features as the chosen model."""
    study, size = procedure.study, len(procedure.design.features)
    choices = dict.fromkeys(["forward", "backward", "genetic"], _everything(procedure).features)
    if size < len(study.codings):
        regression = rivals.Regression(study.codings, study.searched, procedure.job.advance)
        choices = {
            "forward": rivals.forward(regression, size),
            "backward": rivals.backward(regression, size),
            "genetic": rivals.genetic(regression, size, procedure.job.rng("genetic")),
        }
    predicted = {
        features: _tuned_predictions(procedure, with_interactions(procedure.ranking, features))
        for features in set(map(tuple, choices.values()))
    }
    return [MethodPredictions(name, own, predicted[tuple(own)]) for name, own in choices.items()]


def elastic_net(procedure: Procedure) -> list[MethodPredictions]:
    trainer, study, folds = procedure.trainer, procedure.study, procedure.folds
    design = replace(_everything(procedure), is_straight=True)
    tuned = trainer.tune_key(folds, [design] * len(folds), _ELASTIC_NET_L1_RATIO)
    model = trainer.key(study.searched, design, tuned.setting, _ELASTIC_NET_L1_RATIO)
    return [MethodPredictions("elastic_net", design.features, model.predict(study.held_out))]


def unit_weights(procedure: Procedure) -> list[MethodPredictions]:
    """The sum of the standardised features, each turned the way that it correlates.

    A label counts 1 where the outcome is above average and -1 where it is below. The sum is only a
    ranking, and not on the outcome's scale.
    """
    study, design = procedure.study, _everything(procedure)
    searched, features = study.searched, design.features
    encoder = InputEncoder.learn(study.codings, design, searched.codes, straight=set(features))
    dense, owners = encoder.inputs(searched).dense, encoder.owners
    weights = np.sign(dense.T @ (searched.outcome - searched.outcome.mean(axis=0)))
    weights[len(encoder.ordered) :][np.isin(encoder.marked, encoder.ordered)] = 0  # blanks
    for feature in features:
        own = owners == feature
        weights[own] /= np.maximum((dense[:, own] @ weights[own]).std(axis=0), 1e-9)
    seen, unseen = dense @ weights, encoder.inputs(study.held_out).dense @ weights
    predicted = (unseen - seen.mean(axis=0)) / np.maximum(seen.std(axis=0), 1e-9)
    return [MethodPredictions("unit_weights", features, predicted)]


def boosted(procedure: Procedure) -> list[MethodPredictions]:
    study, design = procedure.study, _everything(procedure)
    rounds = procedure.tuned(procedure.trees_on_all).setting
    predicted = procedure.trainer.predict_by_trees(study.searched, design, rounds, study.held_out)
    return [MethodPredictions("boosted", design.features, predicted)]


def group(procedure: Procedure, name: str) -> list[MethodPredictions]:
    study = procedure.study
    members = study.groups[name]
    views = views_of(study, replace(study.searched, codes=study.searched.codes[:, members]))
    sifted = sift(views, study.plan.order)
    # The whole search reaches orders that the group's own may not.
    within = [
        [members.index(feature) for feature in subset]
        for subset in procedure.ranking.interactions
        if set(subset) <= set(members)
    ]
    within += [each for each in sifted.interactions if each not in within]
    ranking = rank_features(views, Sifted(within, sifted.additive))
    own = first_features(ranking, len(procedure.design.features))

    def renumber(features: Sequence[int]) -> list[int]:
        return [members[feature] for feature in features]

    design = Architecture(renumber(own.features), [renumber(each) for each in own.interactions])
    predicted = _tuned_predictions(procedure, design)
    return [MethodPredictions(f"group: {name}", design.features, predicted)]


# In the order of models.csv.
RIVALS = {
    each.__name__: each for each in (all_features, regressions, elastic_net, unit_weights, boosted)
}


def _everything(procedure: Procedure) -> Architecture:
    return Architecture(list(range(len(procedure.study.codings))))


def _tuned_predictions(procedure: Procedure, design: Architecture) -> np.ndarray:
    """From a key, or as in the paper from a network if the user asked for one."""
    trainer, study, folds = procedure.trainer, procedure.study, procedure.folds
    designs = [design] * len(folds)
    if procedure.job.spec.model != "network":
        penalty = trainer.tune_key(folds, designs).setting
        return trainer.key(study.searched, design, penalty).predict(study.held_out)
    tried = [trainer.tune_network(folds, designs, each) for each in DECAYS]
    decay = min(tried, key=lambda each: each.loss).setting
    return trainer.network(study.searched, design, decay).predict(study.held_out)
