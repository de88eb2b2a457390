"""A small sample's model, which is fitted to everyone, and the cross-validation that scores it.

Each fold repeats the whole procedure on its own rows: the search, the sifting, the choice of
model, and every rival.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...kind import Unit
from ...models.selection.fitting import stratified_parts
from .comparison import OWN, RIVALS, MethodPredictions, group
from .modelling import fit_memory, regression_memory
from .procedure import Fitted, Procedure
from .study import TransmissionJob, TransmissionStudy

FOLDS = 5


@dataclass(frozen=True)
class FoldPredictions:
    places: np.ndarray  # of its held-out rows, in `study.everyone`
    methods: list[MethodPredictions]  # transmission's first


def cross_validation_units(study: TransmissionStudy) -> list[Unit]:
    if not study.cv_repeats:
        return []
    memory = fit_memory(study, len(study.codings)) + regression_memory(study)
    return [
        Unit(fit_everyone, memory=memory),
        *(
            Unit(run_fold, {"repeat": repeat, "fold": fold}, memory=memory, for_report=True)
            for repeat in range(study.cv_repeats)
            for fold in range(FOLDS)
        ),
    ]


def fit_everyone(job: TransmissionJob) -> Fitted:
    study = job.prepared_as(TransmissionStudy)
    return Procedure(job, _holding_out(study, np.zeros(len(study.everyone), bool))).fit()


def run_fold(job: TransmissionJob, repeat: int, fold: int) -> FoldPredictions:
    study = job.prepared_as(TransmissionStudy)
    is_held_out = stratified_parts(study.everyone, FOLDS, job.rng("repeat", repeat)) == fold
    study = _holding_out(study, is_held_out)
    procedure = Procedure(job, study)
    own = procedure.fit()
    methods = [MethodPredictions(OWN, own.design.features, own.model.predict(study.held_out))]
    methods += [each for rival in RIVALS.values() for each in rival(procedure)]
    methods += [each for name in study.groups for each in group(procedure, name)]
    return FoldPredictions(np.flatnonzero(is_held_out), methods)


def _holding_out(study: TransmissionStudy, is_held_out: np.ndarray) -> TransmissionStudy:
    everyone = study.everyone
    # A label that none of the job's searched rows has is not among the classes.
    can_train = ~is_held_out & (everyone.classes < len(study.target.classes))
    return replace(study, searched=everyone.take(can_train), held_out=everyone.take(is_held_out))
