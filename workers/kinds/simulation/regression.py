"""Least squares and its steadier rivals, on standardised predictors, for many samples at once.

Predictors are samples × predictors × cases, and outcomes are samples × outcomes × cases.
Coefficients are samples × outcomes × (slopes, then the intercept).
"""

import numpy as np

from ....shared.kernels import kernel

# A penalty on the slopes that only settles collinear ones, as the minimum-norm solution would.
LEAST_SQUARES_RIDGE = 1e-7

_FEW_TERMS = 8  # BLAS is slow to start on so few long rows
_RIDGE_PENALTIES = np.geomspace(1e-4, 100, 49)  # for each case


def affine(coefficients: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """Scores, as samples × outcomes × cases. Unlike in BLAS, equal cases tie exactly."""
    scores = np.empty((*coefficients.shape[:2], predictors.shape[2]))
    _affine(np.ascontiguousarray(coefficients), np.ascontiguousarray(predictors), scores)
    return scores


@kernel(_nrt=False)
def _affine(coefficients: np.ndarray, predictors: np.ndarray, scores: np.ndarray) -> None:
    samples, outcomes, cases = scores.shape
    slopes = predictors.shape[1]
    for sample in range(samples):
        for row in range(outcomes):
            intercept = coefficients[sample, row, slopes]
            for column in range(slopes):
                slope = coefficients[sample, row, column]
                for case in range(cases):
                    so_far = scores[sample, row, case] if column else intercept
                    scores[sample, row, case] = so_far + slope * predictors[sample, column, case]


def with_intercept(predictors: np.ndarray) -> np.ndarray:
    samples, count, cases = predictors.shape
    design = np.empty((samples, count + 1, cases))
    design[:, :-1], design[:, -1] = predictors, 1
    return design


def least_squares(design: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """`design` is from `with_intercept`."""
    terms = design.shape[1]
    if terms <= _FEW_TERMS:
        products = np.vecdot(design[:, None], design[:, :, None])
    else:
        products = design @ design.mT
    products += np.diag([LEAST_SQUARES_RIDGE] * (terms - 1) + [0])
    along = np.vecdot(design[:, :, None], outcomes[:, None])
    return np.linalg.solve(products, along).mT


def ridge(standard: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """From predictors whose means are zero.

    Each penalty is chosen by generalised cross-validation (Golub, Heath and Wahba, 1979).
    """
    cases, means = standard.shape[2], outcomes.mean(axis=2, keepdims=True)
    centred = outcomes - means
    spread, axes = np.linalg.eigh(standard @ standard.mT)
    along, spread = centred @ standard.mT @ axes, spread[:, None]
    inverse = 1 / (spread + cases * _RIDGE_PENALTIES[:, None])
    explained = along**2 @ (inverse * (2 - spread * inverse)).mT
    residual = np.square(centred).sum(axis=2, keepdims=True) - explained
    freedom = cases - 1 - spread @ inverse.mT
    # A fit that all but passes through every case says nothing of its own error.
    error = np.where(freedom >= 0.5, residual / np.maximum(freedom, 0.5) ** 2, np.inf)
    best = np.take_along_axis(inverse, error.argmin(axis=2, keepdims=True), axis=1)
    return np.concatenate([(along * best) @ axes.mT, means], axis=2)


def unit_weights(standard: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """As `ridge`, but each slope is only the sign of that predictor's own correlation."""
    centred = outcomes - outcomes.mean(axis=2, keepdims=True)
    signs = np.sign((centred @ standard.mT).round(9))  # no correlation at all gives no weight
    return np.concatenate([signs, np.zeros((*outcomes.shape[:2], 1))], axis=2)
