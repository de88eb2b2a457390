"""A network with one hidden layer of tanh units, trained by conjugate gradient.

Beside the hidden layer, each cell of a known interaction has a weight straight to the output.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...people.target import Form

ITERATIONS = 80
_TOLERANCE = 1e-4  # the least share of the loss that five iterations must remove
CELL_DECAY = 6.0  # a cell's weight shrinks as if the cell had this many more rows with no effect
_CELL_SCALE = 4.0  # few rows pull on a cell's weight, so it takes longer steps
_TILT = 2.5  # cheaper first-layer weights let units leave the straight part of tanh
_SLOPE_LEFT = 0.3
_TRIES = 8


@dataclass(frozen=True)
class Inputs:
    dense: np.ndarray  # rows × inputs, float32
    cells: np.ndarray  # interactions × rows: each row's place among the cell weights
    cell_count: int


@dataclass(frozen=True)
class Weights:
    first: np.ndarray
    second: np.ndarray
    cells: np.ndarray
    first_bias: np.ndarray
    second_bias: np.ndarray


class _Point(NamedTuple):
    place: np.ndarray
    loss: float
    gradient: np.ndarray


Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


def outputs(weights: Weights, inputs: Inputs) -> np.ndarray:
    """Rows × outputs, before the link: a standardised number, log odds or softmax scores."""
    return _read_out(weights, _hidden(weights, inputs), inputs)


def outputs_without(
    weights: Weights, inputs: Inputs, dropped: Iterable[tuple[np.ndarray, np.ndarray]]
) -> Iterator[np.ndarray]:
    """`outputs` with some inputs and interactions at 0, for each pair of masks of those."""
    sums = inputs.dense @ weights.first + weights.first_bias
    for columns, interactions in dropped:
        hidden = np.tanh(sums - inputs.dense[:, columns] @ weights.first[columns])
        yield _read_out(weights, hidden, replace(inputs, cells=inputs.cells[~interactions]))


def link(raw: np.ndarray, form: Form) -> np.ndarray:
    if form == "number":
        return raw
    if form == "yes/no":
        return (1 + np.tanh(raw / 2)) / 2
    odds = np.exp(raw - raw.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def losses(raw: np.ndarray, outcome: np.ndarray, form: Form) -> np.ndarray:
    """For each row, half the squared error of a number, else the cross-entropy."""
    if form == "number":
        return np.square(raw - outcome)[:, 0] / 2
    if form == "yes/no":
        return (np.maximum(raw, 0) + np.log1p(np.exp(-np.abs(raw))) - raw * outcome)[:, 0]
    below = raw - raw.max(axis=1, keepdims=True)
    return np.log(np.exp(below).sum(axis=1)) - (below * outcome).sum(axis=1)


def loss(raw: np.ndarray, outcome: np.ndarray, form: Form) -> float:
    return float(losses(raw, outcome, form).sum(dtype=float))


def base_rates(outcome: np.ndarray, form: Form) -> np.ndarray:
    """The outputs, before the link, of a model with no inputs."""
    if form == "number":
        return np.zeros(1)
    share = (outcome.sum(axis=0) + 0.5) / (len(outcome) + 1)
    return np.log(share / (1 - share) if form == "yes/no" else share)


class Problem:
    """The penalised loss of one network on some rows, as a function of one flat vector.

    `decay` is the weight decay as a share of the pull that pure noise would have on the weights.
    """

    def __init__(
        self, inputs: Inputs, outcome: np.ndarray, form: Form, *, hidden: int, decay: float
    ) -> None:
        self.inputs, self.outcome = inputs, outcome.astype(np.float32)
        self.form: Form = form
        width, count = inputs.dense.shape[1], outcome.shape[1]
        self._shapes = [(width, hidden), (hidden, count), (inputs.cell_count, count)]
        self._shapes += [(hidden,), (count,)]
        self._ends = [0, *itertools.accumulate(map(math.prod, self._shapes))]
        self._energy = max(float(np.square(inputs.dense).sum(dtype=float)), 1.0)
        variance = max(float(outcome.var(axis=0).mean()), 1e-3)
        layers = decay * np.sqrt(self._energy * variance)
        first, second = layers / _TILT, layers * _TILT
        decays = [first, second, CELL_DECAY * variance * _CELL_SCALE**2, first / 10, 0]
        self._decays = np.repeat(decays, np.diff(self._ends)).astype(np.float32)

    def weights(self, flat: np.ndarray) -> Weights:
        """Views into `flat`."""
        parts = zip(self._ends, self._ends[1:], self._shapes, strict=False)
        return Weights(*(flat[start:end].reshape(shape) for start, end, shape in parts))

    def start(self, rng: np.random.Generator) -> np.ndarray:
        flat = np.zeros(self._ends[-1], np.float32)
        weights = self.weights(flat)
        spread = np.sqrt(len(self.outcome) / self._energy)
        weights.first[:] = rng.normal(0, spread / 2, weights.first.shape)
        weights.first_bias[:] = rng.normal(0, 0.5, weights.first_bias.shape)
        weights.second[:] = rng.normal(0, 0.05, weights.second.shape)
        weights.second_bias[:] = base_rates(self.outcome, self.form)
        return flat

    def __call__(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights, inputs = self.weights(flat), self.inputs
        hidden = _hidden(weights, inputs)
        raw = _read_out(weights, hidden, inputs)
        error = link(raw, self.form) - self.outcome
        gradient = self._decays * flat
        total = loss(raw, self.outcome, self.form) + float(gradient @ flat) / 2
        slopes = self.weights(gradient)
        slopes.second[:] += hidden.T @ error
        slopes.second_bias[:] += error.sum(axis=0)
        for cells in inputs.cells:
            for output, column in enumerate(error.T):
                slopes.cells[:, output] += _CELL_SCALE * np.bincount(
                    cells, column, inputs.cell_count
                )
        np.subtract(1, np.square(hidden, out=hidden), out=hidden)
        hidden *= np.dot(error, weights.second.T)
        slopes.first[:] += inputs.dense.T @ hidden
        slopes.first_bias[:] += np.ones(len(hidden), np.float32) @ hidden
        return total, gradient


def conjugate_gradient(
    objective: Objective,
    start: np.ndarray,
    *,
    iterations: int = ITERATIONS,
    advance: Callable[[], None] = lambda: None,
) -> np.ndarray:
    """Minimise by Polak and Ribière's method, restarting whenever the direction turns uphill."""
    here = _Point(start, *objective(start))
    direction, losses = -here.gradient, [here.loss]
    fall = 0.02 * here.loss
    for _ in range(iterations):
        advance()
        slope = float(here.gradient @ direction)
        if slope >= 0:
            direction, slope = -here.gradient, -float(here.gradient @ here.gradient)
        there = _line_search(objective, here, direction, slope, fall) if slope < 0 else here
        if there is here:
            break
        turn = there.gradient @ (there.gradient - here.gradient) / (here.gradient @ here.gradient)
        direction = max(float(turn), 0.0) * direction - there.gradient
        fall, here = here.loss - there.loss, there
        losses.append(here.loss)
        if len(losses) > 5 and losses[-6] - here.loss < _TOLERANCE * here.loss:
            break
    return here.place


def _line_search(
    objective: Objective, here: _Point, direction: np.ndarray, slope: float, fall: float
) -> _Point:
    """The lowest point that secant steps on the slope find; `here` if none is lower."""
    best, step = here, -2 * fall / slope  # the step that would repeat the last fall
    near, near_slope = 0.0, slope
    far = far_slope = None
    for _ in range(_TRIES):
        place = here.place + step * direction
        tried = _Point(place, *objective(place))
        tried_slope = float(tried.gradient @ direction)
        is_lower = tried.loss < best.loss
        if is_lower:
            best = tried
            if abs(tried_slope) <= -_SLOPE_LEFT * slope:
                break
        if is_lower and tried_slope < 0:
            near, near_slope = step, tried_slope
        else:
            far, far_slope = step, tried_slope
        if far is None or far_slope is None:
            step *= min(slope / min(slope - tried_slope, slope / 8), 8)
        else:
            share = near_slope / (near_slope - far_slope) if far_slope > 0 else 0.25
            step = near + (far - near) * min(max(share, 0.05), 0.95)
    return best


def _hidden(weights: Weights, inputs: Inputs) -> np.ndarray:
    sums = inputs.dense @ weights.first
    sums += weights.first_bias
    return np.tanh(sums, out=sums)


def _read_out(weights: Weights, hidden: np.ndarray, inputs: Inputs) -> np.ndarray:
    raw = hidden @ weights.second + weights.second_bias
    for cells in inputs.cells:
        raw += _CELL_SCALE * weights.cells.take(cells, axis=0)
    return raw
