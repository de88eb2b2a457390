"""Logistic and probit regression on a few terms, which should be scaled and hold the constant."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import expit, log_ndtr

_MOST_STEPS, _CONVERGED = 50, 1e-18
_RIDGE = 1e-8  # keeps a step finite where the outcomes are separated


def logistic_fit(design: np.ndarray, yes: np.ndarray) -> np.ndarray:
    def derivatives(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chance = expit(linear)
        return yes - chance, chance * (1 - chance)

    return _newton(design, derivatives)


def probit_fit(design: np.ndarray, yes: np.ndarray) -> np.ndarray:
    sign = 2 * yes - 1

    def derivatives(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        margin = sign * linear
        inverse_mills = np.exp(-(margin**2) / 2 - log_ndtr(margin)) / math.sqrt(2 * math.pi)
        return sign * inverse_mills, inverse_mills * (inverse_mills + margin)

    return _newton(design, derivatives)


def _newton(
    design: np.ndarray, derivatives: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """`derivatives` gives each row's slope of the log likelihood, and its downward curvature."""
    coefficients, ridge = np.zeros(design.shape[1]), _RIDGE * np.eye(design.shape[1])
    for _ in range(_MOST_STEPS):
        slopes, curvatures = derivatives(design @ coefficients)
        gradient = design.T @ slopes - ridge @ coefficients
        step = np.linalg.solve((design.T * curvatures) @ design + ridge, gradient)
        coefficients += step
        if step @ gradient < _CONVERGED:
            break
    return coefficients
