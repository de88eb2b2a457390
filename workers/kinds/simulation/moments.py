"""Running means and their Monte Carlo errors, in memory that does not grow with replications."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Moments:
    count: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # summed squared deviations from the mean

    @classmethod
    def of(cls, replications: np.ndarray) -> "Moments":
        """Over the first axis, passing over NaN."""
        mean = replications.sum(axis=0) / len(replications)
        if not np.isnan(mean).any():
            gaps = replications - mean
            squares = np.einsum("i...,i...->...", gaps, gaps)
            return cls(np.full(mean.shape, len(replications)), mean, squares)
        known = ~np.isnan(replications)
        count = known.sum(axis=0)
        mean = replications.sum(axis=0, where=known) / np.maximum(count, 1)
        return cls(count, mean, np.square(replications - mean).sum(axis=0, where=known))

    def __add__(self, other: "Moments") -> "Moments":
        """The moments of both together (Chan, Golub and LeVeque, 1979)."""
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / np.maximum(count, 1)
        squares = self.squares + other.squares + gap * gap * self.count * share
        return Moments(count, self.mean + gap * share, squares)

    @property
    def estimate(self) -> np.ndarray:
        return np.where(self.count > 0, self.mean, np.nan)

    @property
    def error_variance(self) -> np.ndarray:
        """The squared standard error of the mean; NaN with fewer than two replications."""
        return self.squares / np.where(self.count > 1, self.count * (self.count - 1), np.nan)


def merge(total: Moments | None, part: Moments) -> Moments:
    return part if total is None else total + part
