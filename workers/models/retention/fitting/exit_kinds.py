"""Models of which way a leaver goes."""

import numpy as np

from ...hazards import Exposure, Features, HazardSample, Member, fit
from .study import SurvivalJob, SurvivalStudy

CAUSE_ROWS = 30_000
_LEAVERS_FOR_TREES = 300


def fit_kinds(
    job: SurvivalJob,
    rows: np.ndarray,
    features: Features,
    kinds: list[np.ndarray],
    is_validation: np.ndarray,
    intervals: int,
    rng: np.random.Generator,
) -> list[Member]:
    """For each of `kinds`, the chance that an exit in an interval is of it.

    `rows` are the study's exits to learn from, and the other arguments have an entry for each.
    """
    study = job.prepared_as(SurvivalStudy)
    person = study.spells.person[rows]
    family = "logistic"
    if len(np.unique(person)) >= _LEAVERS_FOR_TREES and "boosted" in study.plan.families:
        family = "boosted"
    training, validation = np.flatnonzero(~is_validation), np.flatnonzero(is_validation)
    end, everything = np.ceil(study.sample.exposure.time[rows]), np.arange(len(rows))
    members = []
    for is_of_kind in kinds:
        exposure = Exposure(end - 1, end, is_of_kind)
        sample = HazardSample(features, exposure, person, intervals, ageing=study.ageing)
        tuned = fit(family, sample, training, validation, seed=rng, host=job)["tuned"]
        members.append(fit(family, sample, everything, everything[:0], seed=rng, tuned=tuned))
    return members
