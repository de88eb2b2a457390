"""The training kernel: blocks of networks, a lane each, that all meet their cases in one order.

It takes the textbook's steps in fewer operations:

- `bend` is tanh without its two constant factors. The weights carry those, and the nodes' gain.
- Moves are kept divided by `fade`, the momentum to the power of the steps since they were last
  brought to size. A gradient is then just added to its move.
- A step applies the last case's error and at once feeds the next case forward, so each weight is
  read once. Training on n cases thus takes n + 1 steps.

A block's state is its weights, their moves, its nodes' last values and its last error.
"""

from functools import cache
from typing import Any

import numpy as np

from ....shared.kernels import kernel
from .lanes import (
    TANH_IN,
    TANH_OUT,
    bend,
    fma,
    less_square,
    load,
    minus,
    plus,
    prefetch,
    store,
    times,
)

_PAPER_WIDTH, _PAPER_HIDDEN = 2, 3  # a case's predictor and target; hidden nodes
_LOOK_AHEAD = 6  # cases
_MOST_SQUARE = TANH_OUT**-2  # of what `bend` gives
_LEAST_FADE, _MOST_FADES = 1e-9, 256


def weight_scales(predictors: int, hidden: int, gain: float) -> np.ndarray:
    """The kernel holds each weight multiplied by this."""
    counts = [hidden * (predictors + 1), hidden, 1]
    return TANH_IN * np.repeat([gain, gain * TANH_OUT / 2, 0.5], counts)


def targets(outcomes: np.ndarray) -> np.ndarray:
    """What `bend` gives when the output node gives these."""
    values = outcomes.astype(np.float32)
    values -= 0.5
    values *= 2 / TANH_OUT
    return values


def fades_of(momentum: float) -> np.ndarray:
    powers = momentum ** np.arange(_MOST_FADES, dtype=float)
    return powers[powers >= _LEAST_FADE]


def presenter(predictors: int, hidden: int, gain: float, is_squared: bool) -> Any:
    """The kernel for these networks. One that knows its shape is a fifth quicker, but each takes
    time to compile, so only the paper's has its own."""
    is_papers = (predictors + 1, hidden) == (_PAPER_WIDTH, _PAPER_HIDDEN)
    return _presenter(is_papers, gain, is_squared)


@cache
def _presenter(is_papers: bool, gain: float, is_squared: bool) -> Any:
    offset = (1 - gain) / (gain * TANH_OUT)  # a node's value, less what `bend` gives
    error_scale = TANH_OUT**3 / 8 if is_squared else TANH_OUT / 2
    inner_scale, outer_scale = 2 * gain**2 * TANH_OUT, TANH_IN / 2 * (gain * TANH_OUT) ** 2

    @kernel(error_model="numpy", _nrt=False)
    def present(
        cases: np.ndarray,
        order: np.ndarray,
        state: np.ndarray,
        fades: np.ndarray,
        nodes: int,
        start: int,
        stop: int,
        first_rate: float,
        fall: float,
        momentum: float,
    ) -> None:
        """Take steps `start` to `stop`. `cases` is case × block × (inputs, then the target)."""
        width = _PAPER_WIDTH if is_papers else cases.shape[2]
        hidden = _PAPER_HIDDEN if is_papers else nodes
        blocks, last, output = cases.shape[1], width - 1, hidden * width
        size = output + hidden + 1
        rows, length, period = 2 * size + hidden + 1, order.shape[0], fades.shape[0]
        place, phase = (start - 1) % length, (start - 1) % period
        for step in range(start, stop):
            fade, before = fades[phase], order[place] * width * blocks
            if phase == 0:
                for block in range(blocks):
                    for row in range(block * rows + size, block * rows + 2 * size):
                        store(state, row, times(load(state, row), momentum * fades[period - 1]))
            place = place + 1 if place + 1 < length else 0
            phase = phase + 1 if phase + 1 < period else 0
            ahead = place + _LOOK_AHEAD if place + _LOOK_AHEAD < length else 0
            case, coming = order[place] * width * blocks, order[ahead] * width * blocks
            rate = (first_rate - fall * step) * error_scale / fades[phase]
            inner, outer = fade * inner_scale, fade * outer_scale

            # A network's next step waits on its last, so other blocks fill the time.
            for block in range(blocks):
                first, at = block * rows, block * width
                prefetch(cases, coming + at)
                prefetch(cases, coming + at + 1)
                error, row = load(state, first + rows - 1), first + size - 1
                move = plus(load(state, row + size), error)
                total = fma(move, fade * (TANH_IN / 2), load(state, row))
                store(state, row + size, move)
                store(state, row, total)
                for node in range(hidden):
                    value, row = load(state, first + 2 * size + node), first + output + node
                    outgoing = load(state, row)
                    blame = times(times(less_square(_MOST_SQUARE, value), outgoing), error)
                    value = plus(value, offset) if offset else value
                    move = fma(value, error, load(state, row + size))
                    outgoing = fma(move, outer, outgoing)
                    store(state, row + size, move)
                    store(state, row, outgoing)

                    row = first + node * width + last
                    move = plus(load(state, row + size), blame)
                    net = fma(move, inner, load(state, row))
                    store(state, row + size, move)
                    store(state, row, net)
                    for column in range(last):
                        row = first + node * width + column
                        move = fma(
                            blame, load(cases, before + at + column), load(state, row + size)
                        )
                        weight = fma(move, inner, load(state, row))
                        store(state, row + size, move)
                        store(state, row, weight)
                        net = fma(weight, load(cases, case + at + column), net)
                    value = bend(net)
                    store(state, first + 2 * size + node, value)
                    total = fma(plus(value, offset) if offset else value, outgoing, total)
                store(state, first + rows - 1, total)

            # The output waits on every node, so it has a loop of its own.
            for block in range(blocks):
                row = (block + 1) * rows - 1
                value = bend(load(state, row))
                error = times(minus(load(cases, case + block * width + last), value), rate)
                if is_squared:
                    error = times(error, less_square(_MOST_SQUARE, value))
                store(state, row, error)

    return present
