"""Pooled logistic regression and proportional hazards, with a ridge penalty.

`cox` is the proportional hazards model for grouped times (Prentice and Gloeckler 1978): one
coefficient for each feature, and a free baseline for each interval. `logistic` also lets each
number's effect bend, and every effect be stronger or weaker in the first intervals.
"""

from typing import Any

import numpy as np

from ....shared.kernels import kernel
from ...stats.arrays import golden_ratio_hash, subsample
from .sample import MAX_LINEAR_ENTRIES, Cells, Features, HazardSample, expit, logit
from .scaling import fit_scaling, scale

_BENDS = np.array([-1.0, 0.0, 1.0], np.float32)  # in normal scores
_PENALTIES = (1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0)
_ROWS_FOR_AXES = 5000  # from which they are found
_MANY_CELLS = 5000  # with fewer, neither those axes nor float32 would save any time
_BLOCK = 32_768  # cells at a time, which stay in the processor's cache


Linear = dict[str, Any]


def fit_linear(
    sample: HazardSample,
    training: np.ndarray,
    validation: np.ndarray,
    *,
    proportional: bool,
    rng: np.random.Generator,
    penalty: float | None = None,
) -> Linear:
    """Unless it is given, the penalty falls for as long as the validation loss does."""
    features = sample.features
    scaling = fit_scaling(features.numbers, training)
    bent = [] if proportional else [j for j, v in enumerate(scaling["values"]) if len(v) > 4]
    model: Linear = {"proportional": proportional, "scaling": scaling, "bent": bent}
    width = features.numbers.shape[1] + len(_BENDS) * len(bent) + len(features.states)
    training = subsample(training, MAX_LINEAR_ENTRIES // (width + sample.intervals), rng)
    validation = subsample(validation, 20_000, rng)
    problem = _Problem(model, features.take(training), sample.cells(training), sample.intervals)
    if penalty is not None:
        return problem.solve(penalty)

    held, cells = _Design(model, features.take(validation)), sample.cells(validation)
    best, best_loss = model, np.inf
    for penalty in _PENALTIES:
        fitted = problem.solve(penalty)
        loss = cells.loss(_hazards(fitted, held)[cells.row, cells.interval])
        if loss > best_loss - 1e-4 * loss:
            break
        best, best_loss = fitted, loss
    # Thousands of labels on few people can overfit even so, and do worse than no features.
    plain = cells.loss(problem.cells.baseline(sample.intervals)[cells.interval])
    while best_loss > 1.01 * plain and _PENALTIES[0] <= best["tuned"] < 1e6:
        best = problem.solve(10 * best["tuned"])
        best_loss = cells.loss(_hazards(best, held)[cells.row, cells.interval])
    return best


def predict_linear(model: Linear, features: Features) -> np.ndarray:
    return _hazards(model, _Design(model, features))


def compile_kernels() -> None:
    ones, values = np.zeros((1, 1), np.uint32), np.zeros(1)
    _add_by_row(ones, *np.zeros((2, 1, 1), np.float32))
    _add_by_column(ones, values, values)


class _Design:
    """A design matrix whose categories stay as codes."""

    def __init__(self, model: Linear, features: Features) -> None:
        scaled = scale(model["scaling"], features.numbers)
        bent = scaled[:, model["bent"]]
        bends = [np.maximum((bent - knot) * (1 if knot >= 0 else -1), 0) for knot in _BENDS]
        self.dense = np.hstack([scaled, *bends])
        self.starts = np.cumsum([self.dense.shape[1], *features.states])
        # Rows x categories: the column in which each has its 1.
        self.ones = (features.codes + self.starts[:-1]).astype(np.uint32, order="C")

    def times(self, weights: np.ndarray) -> np.ndarray:
        """Terms x rows, for weights of terms x columns."""
        if weights.shape[1] != self.starts[-1]:
            raise ValueError("the weights are of another count of columns")
        weights = weights.astype(np.float32, order="C")
        product = np.stack([self.dense @ term[: self.starts[0]] for term in weights])
        _add_by_row(self.ones, weights, product)
        return product

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each column's sum over the rows, weighted by `values`."""
        sums = np.zeros(self.starts[-1])
        sums[: self.starts[0]] = values.astype(np.float32) @ self.dense
        _add_by_column(self.ones, values.astype(np.float64), sums)
        return sums


@kernel(_nrt=False, nogil=True)
def _add_by_row(ones: np.ndarray, weights: np.ndarray, product: np.ndarray) -> None:
    for term in range(len(weights)):
        for row in range(len(ones)):
            total = product[term, row]
            for category in range(ones.shape[1]):
                total += weights[term, ones[row, category]]
            product[term, row] = total


@kernel(_nrt=False, nogil=True)
def _add_by_column(ones: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(ones)):
        value = values[row]
        for category in range(ones.shape[1]):
            sums[ones[row, category]] += value


def _terms(model: Linear, intervals: int) -> np.ndarray:
    """Terms x intervals: a lasting effect and, unless hazards are proportional, one that fades."""
    lasting, fading = np.ones(intervals), 1 / np.arange(1, intervals + 1)
    terms = [lasting] if model["proportional"] else [lasting, fading - fading.mean()]
    return np.array(terms, np.float32)


def _hazards(model: Linear, design: _Design) -> np.ndarray:
    baseline = model["baseline"]
    score = baseline + design.times(model["weights"]).T @ _terms(model, len(baseline))
    return -np.expm1(-np.exp(score.clip(-13, 2.5))) if model["proportional"] else expit(score)


class _Problem:
    """The penalised likelihood. Each solution starts from the one before.

    A long search runs on centred columns, the dense ones turned to their principal axes. The
    penalty is the same there, and the unknowns are nearly independent, so a few steps are enough.
    """

    def __init__(self, model: Linear, features: Features, cells: Cells, intervals: int) -> None:
        self.model, self.cells, self.intervals = model, cells, intervals
        self.design = design = _Design(model, features)
        self.terms, is_long = _terms(model, intervals), len(cells) >= _MANY_CELLS
        self.precision = np.float32 if is_long else np.float64

        def spread(values: np.ndarray) -> np.ndarray:
            table = np.zeros((len(features), intervals), self.precision)
            table[cells.row, cells.interval] = values
            return table

        self.weight, self.exit = spread(cells.weight), spread(cells.exit)
        self.offset = None if cells.offset is None else spread(cells.offset)
        hazard = cells.baseline(intervals)
        self.prior = np.log(-np.log1p(-hazard)) if model["proportional"] else logit(hazard)

        expected = self.weight * hazard.astype(self.precision)
        by_term, dense = self.terms**2 @ expected.T, design.starts[0]
        some = golden_ratio_hash(np.arange(len(features))) * len(features) < _ROWS_FOR_AXES
        self.centre, self.axes = np.zeros(design.starts[-1]), np.eye(dense)
        turned = design.dense[some]
        if is_long:
            self.centre = design.sums(by_term[0] / by_term[0].sum())
            turned -= self.centre[:dense]
            self.axes = np.linalg.eigh((turned.T * by_term[0, some]) @ turned)[1].astype(float)
            turned = turned @ self.axes.astype(np.float32)
        curvature = np.array([design.sums(each) for each in by_term]) * (1 - self.centre).clip(0)
        curvature[:, :dense] = by_term[:, some] @ turned**2 * len(some) / max(some.sum(), 1)
        self.curvature = np.append(expected.sum(axis=0), curvature)
        self.values = np.zeros(len(self.curvature))

    def solve(self, penalty: float) -> Linear:
        from scipy.optimize import minimize

        ridge = np.full(len(self.values), float(penalty))
        ridge[: self.intervals] = 0.1
        # A category's levels are 0 or 1 and mostly 0, so the same penalty would hold them tighter.
        ridge[self.intervals :].reshape(len(self.terms), -1)[:, self.design.starts[0] :] /= 4
        unit = 1 / np.sqrt(self.curvature + ridge)

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            values = scaled * unit
            loss, slope = self._likelihood(values)
            return loss + float(ridge @ values**2) / 2, (slope + ridge * values) * unit

        options = {"maxiter": 60 if len(self.weight) < 50_000 else 20, "ftol": 2e-6}
        found = minimize(
            objective, self.values / unit, jac=True, method="L-BFGS-B", options=options
        )
        self.values = found.x * unit
        baseline, weights = self._split(self.values)
        return {**self.model, "baseline": baseline, "weights": weights, "tuned": penalty}

    def _split(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The baselines and the weights, for the columns as they are."""
        weights, dense = (
            values[self.intervals :].reshape(len(self.terms), -1).copy(),
            len(self.axes),
        )
        weights[:, :dense] = weights[:, :dense] @ self.axes.T
        return self.prior + values[: self.intervals] - weights @ self.centre @ self.terms, weights

    def _likelihood(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        baseline, weights = self._split(values)
        effects, baseline = self.design.times(weights), baseline.astype(self.precision)
        loss, by_interval, by_row = 0.0, np.zeros(self.intervals), np.empty(effects.shape)
        size = _BLOCK // self.intervals
        for start in range(0, len(self.weight), size):
            rows = slice(start, start + size)
            own, slope = self._of_cells(np.dot(effects[:, rows].T, self.terms) + baseline, rows)
            loss += own
            by_interval += np.ones(len(slope), slope.dtype) @ slope
            by_row[:, rows] = self.terms @ slope.T
        slopes, dense = np.array([self.design.sums(each) for each in by_row]), len(self.axes)
        slopes -= np.outer(self.terms @ by_interval, self.centre)
        slopes[:, :dense] = slopes[:, :dense] @ self.axes
        return loss, np.append(by_interval, slopes)

    def _of_cells(self, score: np.ndarray, rows: slice) -> tuple[float, np.ndarray]:
        """The loss of these rows, and its slope in each of their scores."""
        weight, exits = self.weight[rows], self.exit[rows]
        if self.offset is not None:
            score += self.offset[rows]
        if self.model["proportional"]:
            rate = np.exp(score.clip(-13, 2.5))
            hazard = -np.expm1(-rate)
            losses = rate - exits * (rate + np.log(hazard))
            slope = rate * (1 - exits / hazard)
        else:
            score = score.clip(-13, 13)
            inverse = 1 + np.exp(score)  # of the chance to stay
            losses = np.log(inverse) - exits * score
            slope = 1 - exits - 1 / inverse
        return float(np.vdot(weight, losses)), slope * weight
