"""One-hidden-layer networks, trained case by case by back propagation with momentum.

After each case, every weight moves by `momentum * last move - rate * gradient` (Rumelhart, Hinton
and Williams, 1986). The output node is a sigmoid. Up to `lanes.WIDTH` networks train side by side.

A network's weights are one vector: each hidden node's input weights and then its bias, and last
the output node's weights and bias.
"""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....shared.errors import UserError
from ....shared.kernels import kernel
from ....shared.specs.simulation import SimulationSpec
from . import lanes
from .lanes import clip, fma, load, prefetch, store
from .regression import affine

_ORDER_LENGTH = 2**17
_WEIGHT_STEPS_PER_CALL = 10**7  # a fraction of a second
_LOOK_AHEAD = 4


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
    """What one network learns from, and where it starts."""

    inputs: np.ndarray  # predictors × cases
    success: np.ndarray
    weights: np.ndarray


def scaled_inputs(standard: np.ndarray, develop: int, training: Backpropagation) -> np.ndarray:
    """z-scores as the network takes them. The first `develop` cases set the range."""
    if training.scaling == "standard":
        return standard
    seen = standard[:, :develop]
    low, high = seen.min(axis=1, keepdims=True), seen.max(axis=1, keepdims=True)
    return (2 * standard - low - high) / np.where(high > low, high - low, 1)


def starting_weights(
    rng: np.random.Generator, predictors: int, hidden: int, training: Backpropagation
) -> np.ndarray:
    """Uniform. Input weights shrink with the root of their number, lest nodes start saturated."""
    weights = rng.uniform(-1, 1, hidden * (predictors + 2) + 1) * training.initial_weights
    weights[: -hidden - 1].reshape(hidden, -1)[:, :-1] /= np.sqrt(predictors)
    return weights


def presentation_order(rng: np.random.Generator, cases: int) -> np.ndarray:
    """Whole passes through the cases, each shuffled anew. Longer training goes round again."""
    passes = np.tile(np.arange(cases), (-(-_ORDER_LENGTH // cases), 1))
    return rng.permuted(passes, axis=1).ravel()


def train(
    lessons: Sequence[TrainingSet],
    order: np.ndarray,
    iterations: int,
    training: Backpropagation,
    on_progress: Callable[[], None] = lambda: None,
) -> np.ndarray:
    """The trained weights, a row for each lesson. The lessons all have one shape."""
    predictors, count = lessons[0].inputs.shape
    size = len(lessons[0].weights)
    hidden = (size - 1) // (predictors + 2)
    fall = training.learning_rate / iterations if training.schedule == "falling" else 0.0
    stride = max(1, _WEIGHT_STEPS_PER_CALL // size)
    trained = np.empty((len(lessons), size))
    for first in range(0, len(lessons), lanes.WIDTH):
        block = lessons[first : first + lanes.WIDTH]
        cases, weights = lanes.zeros(count, predictors + 1), lanes.zeros(size)
        moves, nodes = lanes.zeros(size), lanes.zeros(2, hidden)
        cases[:, :-1, : len(block)] = np.array([each.inputs for each in block], np.float32).T
        cases[:, -1, : len(block)] = np.array([each.success for each in block]).T
        weights[:, : len(block)] = np.array([each.weights for each in block]).T
        for start in range(0, iterations, stride):
            _present(
                cases,
                order,
                weights,
                moves,
                nodes,
                start=start,
                stop=min(start + stride, iterations),
                first_rate=training.learning_rate,
                fall=fall,
                momentum=training.momentum,
                gain=training.gain,
                is_squared=training.loss == "squared",
            )
            on_progress()
        trained[first : first + len(block)] = weights.T[: len(block)]
    if not np.isfinite(trained).all():
        raise UserError("a network's weights overflowed; lower `learning_rate` or `momentum`")
    return trained


def log_odds(weights: np.ndarray, inputs: np.ndarray, training: Backpropagation) -> np.ndarray:
    """The output node's input for each case, in float64. It ranks cases as the output does."""
    hidden = (len(weights) - 1) // (len(inputs) + 2)
    gain, output = training.gain, weights[-hidden - 1 :]
    nodes = affine(gain * weights[: -hidden - 1].reshape(hidden, -1), inputs)
    np.tanh(nodes, out=nodes)
    on_tanh = gain * output
    on_tanh[-1] = output[-1] + (1 - gain) * output[:-1].sum()
    return affine(on_tanh[None], nodes)[0]


@kernel(inline="always")
def _tanh(x: Any) -> Any:
    """Lambert's continued fraction, cut at eleven terms: within 2e-6 of tanh everywhere.

    The clip keeps it short of ±1, so no gradient is zero and no move decays to a slow denormal.
    """
    x = clip(x, -7.0, 7.0)
    s = x * x
    above = fma(fma(fma(fma(s + 2145.0, s, 675675.0), s, 64324260.0), s, 1964187225.0), s, _ODD)
    below = fma(fma(fma(s, 66.0, 45045.0), s, 7567560.0), s, 413513100.0)
    return x * above / fma(fma(below, s, 6547290750.0), s, _ODD)


_ODD = 13749310575.0  # 1 × 3 × … × 21


@kernel(inline="always")
def _move(weights: Any, moves: Any, row: int, step: Any, momentum: Any) -> None:
    move = fma(load(moves, row), momentum, step)
    store(moves, row, move)
    store(weights, row, load(weights, row) + move)


@kernel(error_model="numpy")
def _present(
    cases: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    moves: np.ndarray,
    nodes: np.ndarray,
    start: int,
    stop: int,
    first_rate: float,
    fall: float,
    momentum: float,
    gain: float,
    is_squared: bool,
) -> None:
    width, hidden = cases.shape[1], nodes.shape[1]
    last, output = width - 1, hidden * width
    place = start % len(order)
    for step in range(start, stop):
        case = order[place] * width
        coming = order[min(place + _LOOK_AHEAD, len(order) - 1)] * width
        prefetch(cases, coming)
        prefetch(cases, coming + 1)
        place = place + 1 if place + 1 < len(order) else 0

        total = load(weights, output + hidden)
        for node in range(hidden):
            net = load(weights, node * width + last)
            for column in range(last):
                net = fma(load(weights, node * width + column), load(cases, case + column), net)
            bent = _tanh(net * gain) * gain
            value, outgoing = bent + (1 - gain), load(weights, output + node)
            store(nodes, node, value)
            store(nodes, hidden + node, (gain * gain - bent * bent) * outgoing)
            total = fma(value, outgoing, total)

        bent = _tanh(total * 0.5) * 0.5
        error = (load(cases, case + last) - 0.5 - bent) * (first_rate - fall * step)
        if is_squared:
            error = error * (0.25 - bent * bent)

        _move(weights, moves, output + hidden, error, momentum)
        for node in range(hidden):
            _move(weights, moves, output + node, error * load(nodes, node), momentum)
            blame = error * load(nodes, hidden + node)
            _move(weights, moves, node * width + last, blame, momentum)
            for column in range(last):
                change = blame * load(cases, case + column)
                _move(weights, moves, node * width + column, change, momentum)
