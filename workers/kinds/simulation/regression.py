"""Least squares and logistic regression of success on standardised predictors.

Predictors are rows and cases are columns. Coefficients end with the intercept.
"""

import numpy as np

from ....shared.kernels import kernel

# Ridge penalties on the slopes. The first only settles collinear predictors, as the minimum-norm
# solution would; the second keeps a logistic fit finite when the classes separate.
LEAST_SQUARES_RIDGE = 1e-7
LOGISTIC_RIDGE = 1e-3

_RIDGE_PENALTIES = np.geomspace(1e-4, 100, 49)  # for each case
_NEWTON_STEPS = 200
_SMALL_DECREMENT = 1e-6  # in log-likelihood, before a last full step
_SUMS = {"reassoc", "contract"}


@kernel
def affine(coefficients: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """A row of scores for each row of coefficients. Unlike in BLAS, equal cases tie exactly."""
    scores = np.empty((len(coefficients), predictors.shape[1]))
    for row in range(len(coefficients)):
        score, intercept = scores[row], coefficients[row, -1]
        for case in range(len(score)):
            score[case] = intercept
        for column in range(len(predictors)):
            slope, values = coefficients[row, column], predictors[column]
            for case in range(len(score)):
                score[case] += slope * values[case]
    return scores


def with_intercept(predictors: np.ndarray) -> np.ndarray:
    design = np.ones((len(predictors) + 1, predictors.shape[1]))
    design[:-1] = predictors
    return design


@kernel(fastmath=_SUMS)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total


@kernel
def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T`, which is symmetric. BLAS is slow to start on a few long rows."""
    if len(left) > 8:
        return np.dot(left, right.T)
    products = np.empty((len(left), len(left)))
    for row in range(len(left)):
        for column in range(row + 1):
            products[row, column] = products[column, row] = _dot(left[row], right[column])
    return products


@kernel(error_model="numpy")
def _factor(matrix: np.ndarray, ridge: float) -> np.ndarray:
    """Overwrite the lower triangle with its Cholesky factor, the ridge added to the slopes."""
    size = len(matrix)
    for row in range(size):
        for column in range(row + 1):
            rest = matrix[row, column] - _dot(matrix[row, :column], matrix[column, :column])
            if column < row:
                matrix[row, column] = rest / matrix[column, column]
            else:
                matrix[row, row] = np.sqrt(max(rest, 1e-12) + (ridge if row < size - 1 else 0.0))
    return matrix


@kernel(error_model="numpy")
def _solve(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    solution = np.empty(len(right))
    for row in range(len(right)):
        solution[row] = (right[row] - _dot(factor[row, :row], solution[:row])) / factor[row, row]
    for row in range(len(right) - 1, -1, -1):
        solution[row] /= factor[row, row]
        for column in range(row):
            solution[column] -= factor[row, column] * solution[row]
    return solution


@kernel
def least_squares(design: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """A row of coefficients for each row of outcomes. `design` is from `with_intercept`."""
    factor = _factor(_products(design, design), LEAST_SQUARES_RIDGE)
    coefficients = np.empty((len(outcomes), len(design)))
    for row in range(len(outcomes)):
        for column in range(len(design)):
            coefficients[row, column] = _dot(design[column], outcomes[row])
        solution = _solve(factor, coefficients[row])
        for column in range(len(design)):
            coefficients[row, column] = solution[column]
    return coefficients


def ridge(standard: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """A row of coefficients for each row of outcomes, from predictors whose means are zero.

    Each penalty is chosen by generalised cross-validation (Golub, Heath and Wahba, 1979).
    """
    cases, means = standard.shape[1], outcomes.mean(axis=1, keepdims=True)
    centred = outcomes - means
    spread, axes = np.linalg.eigh(standard @ standard.T)
    along = centred @ standard.T @ axes
    inverse = 1 / (spread + cases * _RIDGE_PENALTIES[:, None])
    explained = along**2 @ (inverse * (2 - spread * inverse)).T
    residual = np.square(centred).sum(axis=1, keepdims=True) - explained
    freedom = cases - 1 - inverse @ spread
    # A fit that all but passes through every case says nothing of its own error.
    error = np.where(freedom >= 0.5, residual / np.maximum(freedom, 0.5) ** 2, np.inf)
    return np.hstack([(along * inverse[error.argmin(axis=1)]) @ axes.T, means])


def unit_weights(standard: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """As `ridge`, but each slope is only the sign of that predictor's own correlation."""
    centred = outcomes - outcomes.mean(axis=1, keepdims=True)
    signs = np.sign((centred @ standard.T).round(9))  # no correlation at all gives no weight
    return np.hstack([signs, np.zeros((len(outcomes), 1))])


@kernel(error_model="numpy", fastmath={"contract"})
def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    """To a relative error of 1e-11. Written without `exp`, which Numba cannot vectorise."""
    chances = np.empty(len(log_odds))
    for case in range(len(log_odds)):
        # The (4, 4) Padé approximant of exp(-x / 256), squared eight times.
        x = min(max(log_odds[case], -50.0), 50.0) / 256
        even, odd = (x * x + 180) * x * x + 1680, (20 * x * x + 840) * x
        against, toward = even - odd, even + odd
        against, toward = against / 2048, toward / 2048
        for _ in range(8):
            against, toward = against * against, toward * toward
        chances[case] = toward / (toward + against)
    return chances


@kernel(error_model="numpy")
def logistic(design: np.ndarray, success: np.ndarray) -> np.ndarray:
    """Penalised maximum likelihood, by Newton's method. `success` must hold both 0 and 1.

    A step that does not shrink the gradient is halved, since a full one can overshoot.
    """
    size, cases = design.shape
    fit, gradient, step = np.zeros((1, size)), np.zeros(size), np.zeros(size)
    successes = _dot(success, success)
    fit[0, -1] = np.log(successes / (cases - successes))
    weighted, residual = np.empty((size, cases)), np.empty(cases)
    steepness = np.inf
    for _ in range(_NEWTON_STEPS):
        chance = sigmoid(affine(fit, design[:-1])[0])
        for case in range(cases):
            residual[case] = success[case] - chance[case]
        for row in range(size):
            penalty = LOGISTIC_RIDGE * fit[0, row] if row < size - 1 else 0.0
            gradient[row] = _dot(design[row], residual) - penalty
        if _dot(gradient, gradient) > steepness:
            for row in range(size):
                step[row] /= 2
                fit[0, row] -= step[row]
            continue
        steepness = _dot(gradient, gradient)
        for row in range(size):
            for case in range(cases):
                weighted[row, case] = design[row, case] * chance[case] * (1 - chance[case])
        step = _solve(_factor(_products(weighted, design), LOGISTIC_RIDGE), gradient)
        for row in range(size):
            fit[0, row] += step[row]
        if _dot(step, gradient) < _SMALL_DECREMENT:
            break
    return fit[0]
