"""Logistic regression, by penalised maximum likelihood. Arrays are shaped as in `regression`."""

import math

import numpy as np

from ....shared.kernels import kernel
from .arithmetic import add, chance

LOGISTIC_RIDGE = 1e-3  # on the slopes, to keep a fit finite when the classes separate

_FEW_TERMS = 24  # up to which plain sums are quicker than BLAS
_NEWTON_STEPS = 200
_SMALL_DECREMENT = 1e-6  # in log-likelihood, before a last full step


def logistic(design: np.ndarray, success: np.ndarray) -> np.ndarray:
    """By Newton's method. An outcome with one class has no fit, and gets zeros."""
    (samples, outcomes, cases), terms = success.shape, design.shape[1]
    successes = success.sum(axis=2).ravel()
    is_open = (successes > 0) & (successes < cases)
    fits, gradients, steps = np.zeros((3, len(is_open), terms))
    fits[is_open, -1] = np.log(successes[is_open] / (cases - successes[is_open]))
    hessians, steepness = np.empty((len(fits), terms, terms)), np.full(len(fits), np.inf)
    weights, residuals = np.empty((len(fits), cases)), np.empty(cases)
    for _ in range(_NEWTON_STEPS):
        _differentiate(design, success, fits, is_open, weights, residuals, gradients, hessians)
        if terms > _FEW_TERMS:
            for fit in np.flatnonzero(is_open):
                weighted = design[fit // outcomes] * np.sqrt(weights[fit])
                hessians[fit] = weighted @ weighted.T
        if not _step(fits, is_open, gradients, hessians, steps, steepness):
            break
    return fits.reshape(samples, outcomes, terms)


@kernel(error_model="numpy", _nrt=False)
def _differentiate(
    design: np.ndarray,
    success: np.ndarray,
    fits: np.ndarray,
    is_open: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
) -> None:
    """For each open fit, the cases' weights and the gradient; with few terms, the Hessian too."""
    _, terms, cases = design.shape
    outcomes = success.shape[1]
    for fit in range(fits.shape[0]):
        if not is_open[fit]:
            continue
        sample, outcome, intercept = fit // outcomes, fit % outcomes, fits[fit, terms - 1]
        for term in range(terms - 1):
            slope = fits[fit, term]
            for case in range(cases):
                so_far = residuals[case] if term else intercept
                residuals[case] = so_far + slope * design[sample, term, case]
        along = square = 0.0
        for case in range(cases):
            expected = chance(residuals[case])
            residual, weight = success[sample, outcome, case] - expected, expected * (1 - expected)
            residuals[case], weights[fit, case] = residual, weight
            along, square = add(along, residual), add(square, weight)
        gradients[fit, terms - 1], hessians[fit, terms - 1, terms - 1] = along, square
        for term in range(terms - 1):
            along = square = crossed = 0.0
            for case in range(cases):
                value = design[sample, term, case]
                weighted = value * weights[fit, case]
                along, square = add(along, value * residuals[case]), add(square, value * weighted)
                crossed = add(crossed, weighted)
            gradients[fit, term], hessians[fit, term, term] = along, square
            hessians[fit, terms - 1, term] = crossed
            for other in range(term if terms <= _FEW_TERMS else 0):
                total = 0.0
                for case in range(cases):
                    product = design[sample, term, case] * design[sample, other, case]
                    total = add(total, product * weights[fit, case])
                hessians[fit, term, other] = total


@kernel(error_model="numpy", _nrt=False)
def _step(
    fits: np.ndarray,
    is_open: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
    steps: np.ndarray,
    steepness: np.ndarray,
) -> bool:
    """Move each open fit, close those that have arrived, and say whether any is still open.

    A step that did not shrink the gradient is halved, since a full one can overshoot.
    """
    terms, is_any_open = fits.shape[1], False
    for fit in range(fits.shape[0]):
        if not is_open[fit]:
            continue
        steep = 0.0
        for row in range(terms):
            if row < terms - 1:
                gradients[fit, row] -= LOGISTIC_RIDGE * fits[fit, row]
            steep += gradients[fit, row] * gradients[fit, row]
        if steep > steepness[fit]:
            for row in range(terms):
                steps[fit, row] /= 2
                fits[fit, row] -= steps[fit, row]
            is_any_open = True
            continue
        # Cholesky's factor overwrites the lower triangle, and the forward solution the gradient.
        steepness[fit], decrement = steep, 0.0
        for row in range(terms):
            for column in range(row + 1):
                known = 0.0
                for inner in range(column):
                    known = add(known, hessians[fit, row, inner] * hessians[fit, column, inner])
                rest = hessians[fit, row, column] - known
                if column < row:
                    hessians[fit, row, column] = rest / hessians[fit, column, column]
                    gradients[fit, row] -= hessians[fit, row, column] * gradients[fit, column]
                else:
                    ridge = LOGISTIC_RIDGE if row < terms - 1 else 0.0
                    hessians[fit, row, row] = math.sqrt((rest if rest > 1e-12 else 1e-12) + ridge)
            gradients[fit, row] /= hessians[fit, row, row]
            decrement += gradients[fit, row] * gradients[fit, row]
        for row in range(terms - 1, -1, -1):
            rest = gradients[fit, row]
            for later in range(row + 1, terms):
                rest -= hessians[fit, later, row] * steps[fit, later]
            steps[fit, row] = rest / hessians[fit, row, row]
            fits[fit, row] += steps[fit, row]
        is_open[fit] = decrement >= _SMALL_DECREMENT
        is_any_open |= is_open[fit]
    return is_any_open
