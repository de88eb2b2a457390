"""Penalised linear, logistic and multinomial regression, by Newton steps of coordinate descent.

Dense inputs get the elastic net's penalty. The cells of an interaction get a fixed ridge, and since
no row is in two of them, they all move in one pass.
"""

import math
from dataclasses import dataclass

import numpy as np

from ....shared.kernels import kernel
from ...people.target import Form
from .network import CELL_DECAY, Inputs, base_rates, link, loss

_MOST_STEPS, _MOST_HALVINGS, _MOST_SWEEPS = 25, 12, 200
_LEAST_CURVATURE = 1e-4
# Shares of the outcome's sum of squares: a sweep, or a Newton step, that gains less is the last.
_SWEEP_TOLERANCE, _STEP_TOLERANCE = 1e-6, 1e-3


@dataclass(frozen=True)
class Coefficients:
    dense: np.ndarray  # inputs × outputs
    cells: np.ndarray  # cells × outputs
    intercept: np.ndarray

    def outputs(self, inputs: Inputs) -> np.ndarray:
        raw = inputs.dense @ self.dense + self.intercept
        for cells in inputs.cells:
            raw += self.cells[cells]
        return raw


class ElasticNet:
    """One regression, which each `solve` takes up where the last left it."""

    def __init__(self, inputs: Inputs, outcome: np.ndarray, form: Form, l1_ratio: float) -> None:
        self._columns = np.ascontiguousarray(inputs.dense.T, np.float32)
        self._cells, self._outcome, self._l1_ratio = inputs.cells, outcome, l1_ratio
        self._form: Form = form
        self._variance = max(float(outcome.var(axis=0).mean()), 1e-3)
        # A row for each output: its dense weights, its cells' and its intercept.
        self._width = len(self._columns)
        self._weights = np.zeros((outcome.shape[1], self._width + inputs.cell_count + 1))
        self._weights[:, -1] = base_rates(outcome, form)
        self._raw = np.tile(self._weights[:, -1], (len(outcome), 1))

    def solve(self, penalty: float) -> Coefficients:
        """The penalty is for each row, on the scale of a standardised outcome."""
        rows, variance = len(self._outcome), self._variance
        lasso, ridge = np.zeros((2, self._weights.shape[1]))
        lasso[: self._width] = rows * penalty * self._l1_ratio * np.sqrt(variance)
        ridge[: self._width] = rows * penalty * (1 - self._l1_ratio) * variance
        ridge[self._width : -1] = CELL_DECAY * variance
        # Labels take their steps in turn, and so close in more slowly.
        enough = _STEP_TOLERANCE * rows * variance / len(self._weights) ** 2
        for _ in range(_MOST_STEPS):
            gain = sum(self._step(output, lasso, ridge) for output in range(len(self._weights)))
            if self._form == "number" or gain < enough:
                break
        weights = self._weights.T.copy()
        return Coefficients(weights[: self._width], weights[self._width : -1], weights[-1])

    def _step(self, output: int, lasso: np.ndarray, ridge: np.ndarray) -> float:
        """One Newton step for one output, halved until it helps. Returns what it gained."""
        weights, raw = self._weights[output], self._raw[:, output]

        def objective() -> float:
            penalty = lasso @ np.abs(weights) + ridge @ np.square(weights) / 2
            return loss(self._raw, self._outcome, self._form) + float(penalty)

        mean = link(self._raw, self._form)[:, output]
        curvature = np.ones(len(raw), np.float32)
        if self._form != "number":
            curvature[:] = np.maximum(mean * (1 - mean), _LEAST_CURVATURE)
        residual = ((self._outcome[:, output] - mean) / curvature).astype(np.float32)
        solved, left = weights.copy(), residual.copy()
        tolerance = _SWEEP_TOLERANCE * len(raw) * self._variance
        room = np.zeros((2, len(weights)))
        _descend(
            self._columns, self._cells, curvature, left, solved, lasso, ridge, tolerance, *room
        )
        if self._form == "number":  # the descent was on the loss itself, and cannot overshoot
            weights[:] = solved
            raw += residual - left
            return 0.0
        before, step, shift = objective(), solved - weights, residual - left
        weights[:] = solved
        raw += shift
        for _ in range(_MOST_HALVINGS):
            if (gain := before - objective()) > -tolerance:
                return gain
            step, shift = step / 2, shift / 2
            weights -= step
            raw -= shift
        return 0.0


def warm_up_descent() -> None:
    """Compile the kernel, or load it from the cache."""
    inputs = Inputs(np.ones((1, 1), np.float32), np.zeros((0, 1), np.intp), 1)
    ElasticNet(inputs, np.ones((1, 1)), "number", l1_ratio=0).solve(1.0)


@kernel(fastmath=True, error_model="numpy", _nrt=False)
def _descend(
    columns: np.ndarray,
    cells: np.ndarray,
    curvature: np.ndarray,
    residual: np.ndarray,
    weights: np.ndarray,
    lasso: np.ndarray,
    ridge: np.ndarray,
    tolerance: float,
    energy: np.ndarray,
    pulls: np.ndarray,
) -> None:
    """Least squares weighted by `curvature`. Updates `weights` and `residual` in place.

    `energy` and `pulls` are room to work in, a zero for each weight.
    """
    width, rows = columns.shape
    for place in range(width):
        total = np.float32(0)
        for row in range(rows):
            total += curvature[row] * columns[place, row] * columns[place, row]
        energy[place] = total
    for interaction in range(len(cells)):
        for row in range(rows):
            energy[width + cells[interaction, row]] += curvature[row]
    for row in range(rows):
        energy[-1] += curvature[row]

    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for interaction in range(len(cells)):
            own = cells[interaction]
            first, last = len(weights), 0
            for row in range(rows):
                place = width + own[row]
                pulls[place] += curvature[row] * residual[row]
                first, last = min(first, place), max(last, place)
            for place in range(first, last + 1):  # each pull becomes its cell's move
                stiffness = energy[place] + ridge[place]
                pulls[place] = (pulls[place] - ridge[place] * weights[place]) / stiffness
                weights[place] += pulls[place]
                largest = max(largest, stiffness * (pulls[place] * pulls[place]))
            for row in range(rows):
                residual[row] -= pulls[width + own[row]]
            for place in range(first, last + 1):
                pulls[place] = 0

        for place in range(width):
            total = np.float32(0)
            for row in range(rows):
                total += curvature[row] * columns[place, row] * residual[row]
            pull = total + energy[place] * weights[place]
            shrunk = math.copysign(max(abs(pull) - lasso[place], 0.0), pull)
            new = shrunk / (energy[place] + ridge[place]) if shrunk else 0.0
            move = np.float32(new - weights[place])
            if move:
                weights[place] = new
                largest = max(largest, energy[place] * move * move)
                for row in range(rows):
                    residual[row] -= move * columns[place, row]

        total = np.float32(0)
        for row in range(rows):
            total += curvature[row] * residual[row]
        move = np.float32(total / energy[-1])
        weights[-1] += move
        for row in range(rows):
            residual[row] -= move
        if max(largest, energy[-1] * move * move) < tolerance:
            break
