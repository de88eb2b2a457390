"""One-hidden-layer networks, trained case by case by back propagation with momentum.

After each case, every weight moves by `momentum * last move - rate * gradient` (Rumelhart, Hinton
and Williams, 1986). The output node is a sigmoid. Many networks train side by side.

A network's weights are one vector: each hidden node's input weights and then its bias, and last
the output node's weights and bias.
"""

import dataclasses
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ....shared.errors import UserError
from ....shared.kernels import kernel
from ....shared.specs.simulation import SimulationSpec
from . import backpropagation, lanes
from .arithmetic import chance

SIDE_BY_SIDE = 2 * lanes.WIDEST

_ORDER_LENGTH = 2**17
_CACHED_WEIGHTS = 90  # a lane's, over the blocks that take turns
_WEIGHT_STEPS_PER_CALL = 10**7  # a fraction of a second


@dataclass(frozen=True)
class Backpropagation:
    activation: str
    loss: str
    scaling: str
    learning_rate: float
    schedule: str
    momentum: float
    initial_weights: float

    @classmethod
    def of(cls, spec: SimulationSpec) -> "Backpropagation":
        given = {field.name: getattr(spec, field.name) for field in dataclasses.fields(cls)}
        changes = {name: value for name, value in given.items() if value is not None}
        return dataclasses.replace(PRESETS[spec.preset], **changes)

    @property
    def gain(self) -> float:
        """A node gives `1 - gain + gain * tanh(gain * input)`: tanh at 1, the sigmoid at a half."""
        return 1.0 if self.activation == "tanh" else 0.5


PRESETS = {
    "modern": Backpropagation("tanh", "cross-entropy", "standard", 0.02, "falling", 0.6, 1.0),
    "period": Backpropagation("sigmoid", "squared", "range", 0.9, "constant", 0.6, 0.1),
}


@dataclass(frozen=True)
class TrainingSet:
    """What networks learn from, and where they start. Each sample's outcome gets a network."""

    inputs: np.ndarray  # samples × predictors × cases
    outcomes: np.ndarray  # samples × outcomes × cases, from 0 to 1
    weights: np.ndarray  # a row for each sample


def scaled_inputs(standard: np.ndarray, seen: np.ndarray, training: Backpropagation) -> np.ndarray:
    """z-scores as the network takes them. `seen`, those that it learns from, set the range."""
    if training.scaling == "standard":
        return standard
    low, high = seen.min(axis=-1, keepdims=True), seen.max(axis=-1, keepdims=True)
    return (2 * standard - low - high) / np.where(high > low, high - low, 1)


def starting_weights(
    rngs: Sequence[np.random.Generator], predictors: int, hidden: int, training: Backpropagation
) -> np.ndarray:
    """A row for each stream, uniform.

    Input weights shrink with the root of their number, lest nodes start saturated.
    """
    luck = np.array([rng.random(hidden * (predictors + 2) + 1) for rng in rngs])
    shrinkage = np.ones(luck.shape[1])
    shrinkage[: -hidden - 1].reshape(hidden, -1)[:, :-1] = np.sqrt(predictors)
    return (2 * luck - 1) * training.initial_weights / shrinkage


def presentation_order(rng: np.random.Generator, cases: int, iterations: int) -> np.ndarray:
    """Whole passes through the cases, each shuffled anew. Longer training goes round again."""
    passes = -(-min(iterations, _ORDER_LENGTH) // cases)
    return _shuffled(json.dumps(rng.bit_generator.state), cases, passes)


@lru_cache(maxsize=8)
def _shuffled(state: str, cases: int, passes: int) -> np.ndarray:
    """Kept, since the next unit is likely to have the same stream."""
    rng = np.random.default_rng(0)
    rng.bit_generator.state = json.loads(state)
    return rng.permuted(np.tile(np.arange(cases), (passes, 1)), axis=1).ravel()


def train(
    lessons: TrainingSet,
    order: np.ndarray,
    iterations: int,
    training: Backpropagation,
    on_progress: Callable[[], None] = lambda: None,
) -> np.ndarray:
    """The trained weights, as samples × outcomes × weights."""
    samples, each, count = lessons.outcomes.shape
    predictors, size = lessons.inputs.shape[1], lessons.weights.shape[1]
    hidden = (size - 1) // (predictors + 2)
    is_squared = training.loss == "squared"
    present = backpropagation.presenter(predictors, hidden, training.gain, is_squared)
    scales = backpropagation.weight_scales(predictors, hidden, training.gain)
    fades = backpropagation.fades_of(training.momentum)
    rate, momentum = float(training.learning_rate), float(training.momentum)
    fall = rate / iterations if training.schedule == "falling" else 0.0
    stride = max(1, _WEIGHT_STEPS_PER_CALL // size)
    trained = np.repeat(lessons.weights * scales, each, axis=0)
    inputs, outcomes = lessons.inputs.astype(np.float32), lessons.outcomes.reshape(-1, count)
    every = np.split(np.arange(len(trained)), range(lanes.WIDTH, len(trained), lanes.WIDTH))
    for group in _groups(len(every), size):
        blocks = [every[index] for index in group]
        cases = lanes.zeros(count, len(blocks), predictors + 1)
        state = lanes.zeros(len(blocks), 2 * size + hidden + 1)
        for index, block in enumerate(blocks):
            cases[:, index, :-1, : len(block)] = inputs[block // each].T
            cases[:, index, -1, : len(block)] = backpropagation.targets(outcomes[block].T.copy())
            state[index, :size, : len(block)] = trained[block].T
        for start in range(0, iterations + 1, stride):
            stop = min(start + stride, iterations + 1)
            present(cases, order, state, fades, hidden, start, stop, rate, fall, momentum)
            on_progress()
        for index, block in enumerate(blocks):
            trained[block] = state[index, :size, : len(block)].T
        del cases  # before the next group makes its own
    if not np.isfinite(trained).all():
        raise UserError("a network's weights overflowed; lower `learning_rate` or `momentum`")
    return (trained / scales).reshape(samples, each, size)


def _groups(blocks: int, weights: int) -> list[np.ndarray]:
    """A block waits on its own results, a small network's most, so a few take turns."""
    together = min(max(_CACHED_WEIGHTS // weights, 2), 6)
    return np.array_split(range(blocks), max(1, blocks // together))


def training_memory(networks: int, predictors: int, hidden: int, cases: int) -> int:
    """Bytes that `train` needs beyond its lessons. Each lane, used or not, has its own cases."""
    weights = hidden * (predictors + 2) + 1
    blocks = len(_groups(-(-networks // lanes.WIDEST), weights)[0])
    filling = min(networks, lanes.WIDEST) * cases * (predictors + 1)
    return 4 * (blocks * lanes.WIDEST * (cases * (predictors + 1) + 2 * weights) + filling)


def log_odds(weights: np.ndarray, inputs: np.ndarray, training: Backpropagation) -> np.ndarray:
    """The output node's input, which ranks as its output does, as samples × outcomes × cases."""
    scores, nets = np.empty((*weights.shape[:2], inputs.shape[2])), np.empty(inputs.shape[2])
    weights, inputs = np.ascontiguousarray(weights), np.ascontiguousarray(inputs)
    _feed_forward(weights, inputs, 2 * training.gain, nets, scores)
    return scores


@kernel(error_model="numpy", _nrt=False)
def _feed_forward(
    weights: np.ndarray, inputs: np.ndarray, stretch: float, nets: np.ndarray, scores: np.ndarray
) -> None:
    """A node gives `1 - stretch + stretch * sigmoid(stretch * input)`: tanh at 2."""
    samples, networks, size = weights.shape
    _, predictors, cases = inputs.shape
    hidden = (size - 1) // (predictors + 2)
    for sample in range(samples):
        for row in range(networks):
            bias = weights[sample, row, size - 1]
            for node in range(hidden):
                first = node * (predictors + 1)
                node_bias = stretch * weights[sample, row, first + predictors]
                for column in range(predictors):
                    slope = stretch * weights[sample, row, first + column]
                    for case in range(cases):
                        so_far = nets[case] if column else node_bias
                        nets[case] = so_far + slope * inputs[sample, column, case]
                outgoing = weights[sample, row, size - 1 - hidden + node]
                for case in range(cases):
                    value = 1 - stretch + stretch * chance(nets[case])
                    so_far = scores[sample, row, case] if node else bias
                    scores[sample, row, case] = so_far + outgoing * value
