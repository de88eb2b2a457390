"""Tiny calls of the kernels, so that an idle process can compile them before a unit needs them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ....shared.specs.simulation import SimulationSpec
from ....shared.startup import import_for_good
from . import network, regression, selection
from .logistic import logistic
from .network import Backpropagation, TrainingSet

_VALUES = np.array([[[0.0, 1.0, 1.0, 0.0]]])
_LARGEST = 5000  # a long row is selected from by another kernel


def warm_ups(spec: SimulationSpec) -> list[Callable[[], object]]:
    """From those that a unit needs last, so that the two processes meet in the middle."""
    training, is_study = Backpropagation.of(spec), spec.correlations is not None
    is_generated = spec.data is None and not is_study
    reporting = [".study_report"] if is_study else [".tables", ".report"]
    return [
        partial(network.log_odds, np.zeros((1, 1, 4)), _VALUES, training),
        *([] if is_study else [partial(logistic, regression.with_intercept(_VALUES), _VALUES)]),
        partial(regression.affine, np.zeros((1, 1, 2)), _VALUES),
        partial(_select, min(max(spec.sample_sizes), _LARGEST)),
        partial(selection.correlation, _VALUES, _VALUES),
        *(partial(_train, 1 if is_generated else 2, each, training) for each in spec.hidden),
        *(partial(import_for_good, f"{__package__}{name}") for name in reporting),
    ]


def _select(size: int) -> None:
    scores = np.arange(float(size)).reshape(1, 1, -1)
    selection.sums_over_selected(selection.select(scores, np.array([1])), scores)


def _train(predictors: int, hidden: int, training: Backpropagation) -> None:
    weights = np.zeros((1, hidden * (predictors + 2) + 1))
    lessons = TrainingSet(_VALUES.repeat(predictors, axis=1), _VALUES, weights)
    network.train(lessons, np.arange(4), 1, training)
