"""Numbers as ramps between their quantiles.

A first layer over these can bend at every quantile, so it finds thresholds as a tree does, and
outliers have no pull (the piecewise-linear encoding of Gorishniy et al., 2022).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

_ATOM = 0.02  # a lowest value that this share of rows have, such as "missing", gets its own ramp


@dataclass(frozen=True)
class Ramps:
    """Each input is one column, clipped to `low` and `high`, less `centre`, times `gain`."""

    columns: np.ndarray
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    gain: np.ndarray

    @classmethod
    def unchanged(cls, columns: int) -> Self:
        ones = np.ones(columns, np.float32)
        return cls(np.arange(columns), -np.inf * ones, np.inf * ones, 0 * ones, ones)

    @classmethod
    def fitted(cls, sample: np.ndarray, count: int) -> Self:
        """About `count` ramps for each column; fewer where values tie, none for a constant."""
        ordered = np.sort(sample.T.astype(np.float32, order="C"))
        knots = [_knots(values, count) for values in ordered]
        columns = np.repeat(np.arange(len(knots)), [len(each) - 1 for each in knots])
        low = np.array([knot for each in knots for knot in each[:-1]], np.float32)
        high = np.array([knot for each in knots for knot in each[1:]], np.float32)
        means = [ordered[j].clip(a, b).mean() for j, a, b in zip(columns, low, high, strict=True)]
        return cls(columns, low, high, np.array(means, np.float32), 2 / (high - low).clip(1e-30))

    def apply(self, numbers: np.ndarray) -> np.ndarray:
        """Rows x inputs, of which each is one block of memory."""
        inputs = numbers.T.astype(np.float32, order="C")[self.columns]
        inputs.clip(self.low[:, None], self.high[:, None], out=inputs)
        inputs -= self.centre[:, None]
        inputs *= self.gain[:, None]
        return inputs.T


def _knots(ordered: np.ndarray, count: int) -> np.ndarray:
    above = ordered[ordered > ordered[0]]
    is_atom = 0 < len(above) < (1 - _ATOM) * len(ordered)
    rest = above if is_atom else ordered
    quantiles = rest[np.rint(np.linspace(0.005, 0.995, count + 1) * (len(rest) - 1)).astype(int)]
    knots = np.unique(np.append(quantiles, ordered[0]) if is_atom else quantiles)
    return knots if len(knots) > 1 else np.unique(ordered[[0, -1]])  # A rare flag still counts.
