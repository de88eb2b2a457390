"""Whether correlations can all hold at once, and the nearest that can."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

SMALLEST_EIGENVALUE = 1e-6  # below it, one variable is all but a sum of others

_MARGIN = 2e-4  # of the nearest matrix's eigenvalues, so that it can be rounded
_STEPS = 5000
_SETTLED = 1e-9


@dataclass(frozen=True)
class Requirement:
    """Among `members`, the correlations less `taken` must leave a covariance matrix."""

    members: np.ndarray
    taken: np.ndarray  # what measurement error or group differences account for

    def remainder(self, correlations: np.ndarray) -> np.ndarray:
        return correlations[np.ix_(self.members, self.members)] - self.taken

    def is_met(self, correlations: np.ndarray) -> bool:
        return bool(np.linalg.eigvalsh(self.remainder(correlations))[0] >= SMALLEST_EIGENVALUE)

    def project(self, correlations: np.ndarray) -> np.ndarray:
        values, vectors = np.linalg.eigh(self.remainder(correlations))
        projected = correlations.copy()
        allowed = (vectors * np.maximum(values, _MARGIN)) @ vectors.T
        projected[np.ix_(self.members, self.members)] = allowed + self.taken
        return projected


def nearest_possible(correlations: np.ndarray, requirements: Sequence[Requirement]) -> np.ndarray:
    """Nearest in the sum of squared changes, to the fewest decimals, from 4, that keep it possible.

    Alternating projections with Dykstra's correction (Higham, 2002).
    """
    nearest = correlations.copy()
    corrections = [np.zeros_like(nearest) for _ in requirements]
    for _ in range(_STEPS):
        for place, requirement in enumerate(requirements):
            corrected = nearest - corrections[place]
            nearest = requirement.project(corrected)
            corrections[place] = nearest - corrected
        gap = np.abs(np.diag(nearest) - 1).max()
        np.fill_diagonal(nearest, 1)
        if gap < _SETTLED and all(each.is_met(nearest) for each in requirements):
            break
    nearest = (nearest + nearest.T) / 2
    for decimals in range(4, 9):
        if all(each.is_met(nearest.round(decimals)) for each in requirements):
            return nearest.round(decimals)
    return nearest
