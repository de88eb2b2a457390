"""Hazards from trained weights, in NumPy alone."""

from typing import Any

import numpy as np

Weights = dict[str, Any]


def predict(weights: Weights, codes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Rows x horizons, float32: the chance to leave at each horizon, having stayed until it."""
    hazards = np.empty((len(codes), len(weights["layers"][-1]["bias"])), np.float32)
    for start in range(0, len(codes), 2048):
        rows = slice(start, start + 2048)
        embedded = weights["table"][codes[rows] + weights["offsets"]]
        x = np.hstack([embedded, numbers[rows], np.zeros((len(embedded), 1))], dtype=np.float32)
        for layer in weights["layers"]:
            x = (x @ layer["matrix"] + layer["bias"]).reshape(len(x), layer["pieces"], -1).max(1)
        hazards[rows] = 1 / (1 + np.exp(-x.clip(-15, 15)))
    return hazards
