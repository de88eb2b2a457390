"""The weights, by stochastic gradient descent.

A step is the paper's, θ += α (y − θ'x) x for one period, with three changes that make it converge
on the recency-weighted optimum whatever the data. Periods are drawn in proportion to recency ×
|x|², and α is divided by the same, so no step overshoots. The step's noise is cancelled against
the gradient at the start of the pass (SVRG: Johnson and Zhang, NIPS 2013). And a weight stops at 0.
"""

from functools import lru_cache

import numpy as np

from ....shared.kernels import kernel
from .solver import solve

_RATE = 0.5
_STEPS_A_CHILD = 3
_PASSES = 1500
_TOLERANCE = 1e-12


def descend(rows: np.ndarray, gram: np.ndarray, moment: np.ndarray) -> np.ndarray:
    """The θ ≥ 0 that minimises |y − Xθ|, for X = `rows`, X'X = `gram` and X'y = `moment`.

    Columns have length 1. Where children move so alike that the descent stalls, or could stop
    anywhere along a valley, an exact solver goes on from where it stands.
    """
    weights, has_converged = passes(rows, gram, moment)
    if has_converged and np.linalg.eigvalsh(gram)[0] > 1e-4:
        return weights
    return solve(gram, moment[None], weights > 0)[0]


def passes(rows: np.ndarray, gram: np.ndarray, moment: np.ndarray) -> tuple[np.ndarray, bool]:
    """The descent alone, and whether it converged."""
    squares = np.einsum("ij,ij->i", rows, rows)
    running = np.cumsum(squares)
    picks = np.searchsorted(running, _draws(len(moment)) * running[-1], side="right")
    weights = np.zeros(len(moment))
    rows, scratch = np.ascontiguousarray(rows), np.empty((2, len(moment)))
    return weights, _run(rows, gram, moment, squares, picks, weights, scratch)


@lru_cache(maxsize=32)
def _draws(size: int) -> np.ndarray:
    """A row for each pass, used in turn. The optimum does not depend on them, so no seed does."""
    return np.random.default_rng(0).random((max(8, 128 // size), _STEPS_A_CHILD * size))


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def _run(
    rows: np.ndarray,
    gram: np.ndarray,
    moment: np.ndarray,
    squares: np.ndarray,
    picks: np.ndarray,
    weights: np.ndarray,
    scratch: np.ndarray,
) -> bool:
    size = len(weights)
    anchor, pull = scratch[0], scratch[1]
    for number in range(_PASSES):
        steepest = 0.0
        for j in range(size):
            downhill = moment[j]
            for other in range(size):
                downhill -= gram[j, other] * weights[other]
            steepest = max(steepest, abs(downhill) if weights[j] > 0 else downhill)
            anchor[j], pull[j] = weights[j], _RATE * downhill / size
        if steepest < _TOLERANCE:
            return True
        for period in picks[number % len(picks)]:
            moved = 0.0
            for j in range(size):
                moved += rows[period, j] * (weights[j] - anchor[j])
            step = _RATE * moved / squares[period]
            for j in range(size):
                weights[j] = max(0.0, weights[j] + pull[j] - step * rows[period, j])
    return False
