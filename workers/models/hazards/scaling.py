"""Numbers as normal scores, so that skew and outliers do not sway a linear model or a network."""

from statistics import NormalDist
from typing import Any

import numpy as np

from ....shared.kernels import kernel

_SHARES = np.array([0.002, 0.01, *np.linspace(0.03, 0.97, 27), 0.99, 0.998])
_SCORES = np.array([NormalDist().inv_cdf(share) for share in _SHARES])
_ENOUGH_ROWS = 20_000
_PIECES, _HALVES = 32, (16, 8, 4, 2, 1)

Scaling = dict[str, Any]


def fit_scaling(numbers: np.ndarray, rows: np.ndarray) -> Scaling:
    """For each column, a rising map from its quantiles on these rows to their normal scores."""
    sample = numbers[rows[:: len(rows) // _ENOUGH_ROWS + 1]]
    values, scores = [], []
    for column in sample.T:
        known = np.sort(column[~np.isnan(column)])
        quantiles = known[(_SHARES * len(known)).astype(int)] if len(known) else 0 * _SHARES
        distinct, tie = np.unique(quantiles, return_inverse=True)
        values.append(distinct.astype(np.float64))
        scores.append(np.bincount(tie, _SCORES) / np.bincount(tie))
    return {"values": values, "scores": scores, "gaps": np.flatnonzero(np.isnan(sample).any(0))}


def scale(scaling: Scaling, numbers: np.ndarray) -> np.ndarray:
    """The scores, 0 where missing, then a mark for each column that had missing values."""
    count, gaps = numbers.shape[1], scaling["gaps"]
    if len(scaling["values"]) != count:
        raise ValueError("the scaling is of another count of columns")
    scaled = np.empty((len(numbers), count + len(gaps)), np.float32)
    _interpolate(np.require(numbers, np.float32, ["C", "W"]), *_pieces(scaling), scaled)
    scaled[:, count:] = np.isnan(numbers[:, gaps])
    return scaled


def _pieces(scaling: Scaling) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Columns x pieces: starts, scores and slopes. The first and the last are flat."""
    starts, scores = np.full((2, len(scaling["values"]), _PIECES), np.nan)
    for column, (values, own) in enumerate(zip(scaling["values"], scaling["scores"], strict=True)):
        starts[column, 1 : len(values) + 1], scores[column, 1 : len(values) + 1] = values, own
    scores[:, 0] = scores[:, 1]
    slopes = np.diff(scores, append=np.nan) / np.diff(starts, append=np.nan)
    return starts, scores, np.where(np.isnan(slopes), 0, slopes)


def compile_kernel() -> None:
    numbers = np.zeros((1, 1), np.float32)
    scale(fit_scaling(numbers, np.arange(1)), numbers)


@kernel(_nrt=False, nogil=True)
def _interpolate(
    numbers: np.ndarray,
    starts: np.ndarray,
    scores: np.ndarray,
    slopes: np.ndarray,
    scaled: np.ndarray,
) -> None:
    """As `np.interp`, whose search mispredicts a branch at most of its steps."""
    for row in range(len(numbers)):
        for column in range(numbers.shape[1]):
            value, piece = numbers[row, column], np.uint64(0)
            for half in _HALVES:
                piece += np.uint64(half) * np.uint64(
                    starts[column, piece + np.uint64(half)] <= value
                )
            score, slope = scores[column, piece], slopes[column, piece]
            score += slope * (value - starts[column, piece]) if slope else 0.0
            scaled[row, column] = score if value == value else 0.0
