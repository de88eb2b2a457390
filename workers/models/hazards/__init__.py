"""Discrete-time survival models, as plain functions on arrays.

    grid = TimeGrid.fitted(time, exited)              or TimeGrid.regular(10) for a panel
    sample = HazardSample(features, grid.exposure(time, exited), people, grid.intervals)
    member = fit("boosted", sample, training_rows, validation_rows, seed=0)
    stay = grid.stay(predict(member, features), ahead=[1, 2, 3])

Every model gives a hazard for each interval of a `TimeGrid`. `ensemble` blends them. Fitted models
are dicts of arrays, which go into a bundle as they are and predict without torch.
"""

from .ensemble import Ensemble, Member, ModelFamily, fit, predict
from .grid import TimeGrid
from .sample import Ageing, Exposure, Features, HazardSample, Offsets

__all__ = [
    "Ageing",
    "Ensemble",
    "Exposure",
    "Features",
    "HazardSample",
    "Member",
    "ModelFamily",
    "Offsets",
    "TimeGrid",
    "fit",
    "predict",
]
