"""Hazards from trained weights, in NumPy alone.

The weights hold:

    table     every category's embeddings, end to end
    columns   for each embedded input: the column of codes that it reads,
    offsets   and where that column's first state lies in the table
    states    each category's count of states
    ramps     the fields of `Ramps`
    layers    `matrix` (members x inputs x outputs), `bias` and `pieces`, with batch norm folded in
"""

from functools import reduce
from typing import Any

import numpy as np

from .ramps import Ramps

Weights = dict[str, Any]

_BLOCK = 512  # rows at a time, whose activations stay in the processor's cache
_LOGIT_LIMIT = 15  # keeps a float32 hazard from rounding to 1


def predict(weights: Weights, codes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Rows x horizons, float32: the chance to leave at each horizon, having stayed until it."""
    return 1 / (1 + np.exp(-logits(weights, codes, numbers).clip(-_LOGIT_LIMIT, _LOGIT_LIMIT)))


def logits(weights: Weights, codes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    if (codes.max(axis=0, initial=0) >= weights["states"]).any():
        raise ValueError("a code is past its category's count of states")
    scores = np.empty((weights["layers"][-1]["bias"].shape[-1], len(codes)), np.float32)
    for start in range(0, len(codes), _BLOCK):
        rows = slice(start, start + _BLOCK)
        places = embedded_places(weights, codes[rows])
        x = network_inputs(weights, weights["table"], places, numbers[rows])
        for layer in weights["layers"]:
            x = layer["matrix"].mT @ x
            x += layer["bias"].mT
            x = reduce(np.maximum, np.split(x, layer["pieces"], axis=1))
        scores[:, rows] = x.mean(axis=0)
    return scores.T


def embedded_places(weights: Weights, codes: np.ndarray) -> np.ndarray:
    """Embedded inputs x rows: where each lies in the table."""
    places = codes.T.astype(np.intp, order="C")[weights["columns"]]
    places += weights["offsets"][:, None]
    return places


def network_inputs(
    weights: Weights, table: np.ndarray, places: np.ndarray, numbers: np.ndarray
) -> np.ndarray:
    """Inputs x rows."""
    ramped = Ramps(**weights["ramps"]).apply(numbers).T
    return np.vstack([table.take(places), ramped]) if len(places) else ramped
