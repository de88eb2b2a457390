"""The saved model, and predictions for people whom a model did not see, at any size of sample."""

from dataclasses import dataclass

import numpy as np

from ...models.selection.coding import CodedRows
from ...models.selection.key import FittedKey
from .comparison import OWN, MethodPredictions
from .cross_validation import FoldPredictions, fit_everyone, run_fold
from .modelling import StagedProcedure, fit_own, rivals_predictions
from .procedure import Fitted, with_interactions
from .study import TransmissionJob, TransmissionStudy

_USUAL_PENALTY = 60  # over the number of rows, for a key that is not tuned


@dataclass(frozen=True)
class Unseen:
    """Each prediction is from a model that did not see that person."""

    places: np.ndarray  # in `study.everyone`, rising
    predicted: np.ndarray  # places × outputs

    @classmethod
    def of(cls, folds: list[FoldPredictions], method: int = 0) -> "Unseen":
        places = np.concatenate([fold.places for fold in folds])
        predicted = np.vstack([fold.methods[method].predicted for fold in folds])
        order = np.argsort(places)
        return cls(places[order], predicted[order])


def saved_fit(job: TransmissionJob) -> Fitted:
    return next(job.results_of(fit_everyone), None) or job.result_of(fit_own)


def repeats(job: TransmissionJob, study: TransmissionStudy) -> list[list[FoldPredictions]]:
    """The folds of each repeat. A plain hold-out is one repeat of one fold."""
    if study.cv_repeats:
        return [list(job.results_of(run_fold, repeat=each)) for each in range(study.cv_repeats)]
    fitted = saved_fit(job)
    own = MethodPredictions(OWN, fitted.design.features, fitted.model.predict(study.held_out))
    places = np.arange(len(study.searched), len(study.everyone))
    return [[FoldPredictions(places, [own, *rivals_predictions(job)])]]


def unseen(job: TransmissionJob, study: TransmissionStudy) -> Unseen:
    return Unseen.of(repeats(job, study)[0])


def fit_form(
    job: TransmissionJob, study: TransmissionStudy, features: list[int], rows: CodedRows
) -> FittedKey:
    """An untuned key of these features, with the interactions that lie among them."""
    procedure = StagedProcedure(job)
    design = with_interactions(procedure.ranking, features)
    return procedure.trainer.key(rows, design, _USUAL_PENALTY / len(rows))
