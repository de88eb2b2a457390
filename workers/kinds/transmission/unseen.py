"""What a validation study needs of the models: honest predictions, and other forms to compare."""

from dataclasses import dataclass

import numpy as np

from ...models.selection.coding import CodedRows
from ...models.selection.fitting import Architecture, FittedNetwork, Trainer
from .modelling import Fitted, fit_own
from .sifting import sift_subsets
from .study import TransmissionJob, TransmissionStudy
from .tuning import STRONG_DECAYS


@dataclass(frozen=True)
class Unseen:
    """Each prediction is from a model that did not see that person."""

    places: np.ndarray  # in `study.everyone`
    predicted: np.ndarray  # places × outputs


def unseen(job: TransmissionJob, study: TransmissionStudy) -> Unseen:
    places = np.arange(len(study.searched), len(study.everyone))
    return Unseen(places, saved_fit(job).model.predict(study.held_out))


def saved_fit(job: TransmissionJob) -> Fitted:
    return job.result_of(fit_own)[0]


def fit_form(
    job: TransmissionJob, study: TransmissionStudy, features: list[int], rows: CodedRows
) -> FittedNetwork:
    """An untuned model of these features, with the interactions that lie among them."""
    solid = job.result_of(sift_subsets).solid
    within = [each for each in solid if len(each) > 1 and set(each) <= set(features)]
    trainer = Trainer(study.codings, study.target.form, job.rng, job.advance)
    return trainer.fit(rows, Architecture(sorted(features), within), STRONG_DECAYS[-1])
