"""The units that test, on the held-out rows, what each subset adds. No model depends on them."""

from dataclasses import dataclass, replace

import numpy as np

from ...kind import Unit
from .findings import best_smaller
from .plan import search_memory
from .search import best_subsets
from .sifting import sift_subsets
from .significance import GainTest
from .study import TransmissionJob, TransmissionStudy

# Interactions are corrected for their number, so they need the finer p.
_GAIN_SHUFFLES, _INTERACTION_SHUFFLES = 199, 3999


@dataclass(frozen=True)
class HeldOutGain:
    """What a subset adds to its best smaller part. The fields are columns of the tables."""

    smaller: str
    gain: float  # bits
    p_gain: float


def gain_units(study: TransmissionStudy) -> list[Unit]:
    memory = search_memory(study.data)
    # A test that runs to its end holds every shuffle of the held-out rows.
    shuffled = 5 * _INTERACTION_SHUFFLES * len(study.held_out)
    orders = range(2, study.plan.max_order + 1)
    units = [Unit(confirm_order, {"order": order}, memory=memory) for order in orders]
    return [Unit(confirm_interactions, memory=memory + shuffled), *units]


def confirm_interactions(job: TransmissionJob) -> list[HeldOutGain]:
    batches = [np.array([subset]) for subset in job.result_of(sift_subsets).subsets]
    return _held_out_gains(job, batches, _INTERACTION_SHUFFLES)


def confirm_order(job: TransmissionJob, order: int) -> list[HeldOutGain]:
    kept = best_subsets(job, job.prepared_as(TransmissionStudy), order).subsets
    return _held_out_gains(job, [kept], _GAIN_SHUFFLES)


def _held_out_gains(
    job: TransmissionJob, batches: list[np.ndarray], shuffles: int
) -> list[HeldOutGain]:
    study = job.prepared_as(TransmissionStudy)
    searched, held_out = (
        replace(sample, classes=study.target.coarsen(sample.classes))
        for sample in (study.searched, study.held_out)
    )
    test = GainTest(searched, held_out, job.rng("gain"))
    data = study.data.against(searched.classes)
    results = []
    for subsets in batches:
        for subset, smaller in zip(subsets, best_smaller(data, subsets), strict=True):
            job.advance()
            gain = test.gain(subset, smaller, shuffles)
            results.append(HeldOutGain(study.name(smaller), gain.bits, gain.p))
    return results
