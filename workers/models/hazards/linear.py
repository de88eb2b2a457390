"""Pooled logistic regression and proportional hazards, with a ridge penalty.

`cox` is the proportional hazards model for grouped times (Prentice and Gloeckler 1978): one
coefficient for each feature, and a free baseline for each interval. `logistic` also lets each
number's effect bend, and every effect be stronger or weaker in the first intervals.
"""

from typing import Any

import numpy as np

from ...stats.arrays import subsample
from .sample import Cells, Features, HazardSample, expit, logit
from .scaling import fit_scaling, scale

_BENDS = np.array([-1.0, 0.0, 1.0], np.float32)  # in normal scores
_PENALTIES = (1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0)
MAX_ENTRIES = 25_000_000  # of the design matrix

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
    training = subsample(training, MAX_ENTRIES // (width + sample.intervals), rng)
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


class _Design:
    """A design matrix whose categories stay as codes."""

    def __init__(self, model: Linear, features: Features) -> None:
        scaled = scale(model["scaling"], features.numbers)
        bent = scaled[:, model["bent"]]
        bends = [np.maximum((bent - knot) * (1 if knot >= 0 else -1), 0) for knot in _BENDS]
        self.dense = np.hstack([scaled, *bends])
        self.starts = np.cumsum([self.dense.shape[1], *features.states])
        self.codes = np.ascontiguousarray(features.codes.T)

    def times(self, weights: np.ndarray) -> np.ndarray:
        """Terms x rows, for weights of terms x columns."""
        weights = weights.astype(np.float32)
        product = np.stack([self.dense @ term[: self.starts[0]] for term in weights])
        for start, codes in zip(self.starts, self.codes, strict=False):
            product += weights[:, start:].take(codes, axis=1)
        return product

    def sums(self, values: np.ndarray, *, squared: bool = False) -> np.ndarray:
        """Each column's sum over the rows, weighted by `values`."""
        dense = values.astype(np.float32) @ (self.dense**2 if squared else self.dense)
        pairs = zip(self.codes, np.diff(self.starts), strict=True)
        return np.concatenate([dense, *(np.bincount(codes, values, n) for codes, n in pairs)])


def _terms(model: Linear, intervals: int) -> np.ndarray:
    """Terms x intervals: a lasting effect and, unless hazards are proportional, one that fades."""
    lasting, fading = np.ones(intervals), 1 / np.arange(1, intervals + 1)
    return np.array([lasting] if model["proportional"] else [lasting, fading - fading.mean()])


def _hazards(model: Linear, design: _Design) -> np.ndarray:
    baseline = model["baseline"]
    score = baseline + design.times(model["weights"]).T @ _terms(model, len(baseline))
    return -np.expm1(-np.exp(score.clip(-13, 2.5))) if model["proportional"] else expit(score)


class _Problem:
    """The penalised likelihood. Each solution starts from the one before."""

    def __init__(self, model: Linear, features: Features, cells: Cells, intervals: int) -> None:
        self.model, self.cells, self.intervals = model, cells, intervals
        self.design = _Design(model, features)
        self.rows = len(features)
        self.terms = _terms(model, intervals)[:, cells.interval].astype(np.float32)
        hazard = cells.baseline(intervals)
        self.prior = np.log(-np.log1p(-hazard)) if model["proportional"] else logit(hazard)
        self.curvature = self._gather(cells.weight * hazard[cells.interval], squared=True)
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

        options = {"maxiter": 60 if self.rows < 50_000 else 20, "ftol": 2e-6}
        found = minimize(
            objective, self.values / unit, jac=True, method="L-BFGS-B", options=options
        )
        self.values = found.x * unit
        baseline, weights = self._split(self.values)
        return {**self.model, "baseline": baseline, "weights": weights, "tuned": penalty}

    def _split(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = values[self.intervals :].reshape(len(self.terms), -1)
        return self.prior + values[: self.intervals], weights

    def _likelihood(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        cells = self.cells
        baseline, weights = self._split(values)
        effects = self.design.times(weights).take(cells.row, axis=1)
        score = cells.with_offset(baseline[cells.interval] + (effects * self.terms).sum(axis=0))
        if self.model["proportional"]:
            rate = np.exp(score.clip(-13, 2.5))
            hazard = -np.expm1(-rate)
            slope = rate * (1 - cells.exit / hazard)
        else:
            hazard = expit(score)
            slope = hazard - cells.exit
        return cells.log_loss(hazard), self._gather(slope * cells.weight)

    def _gather(self, by_cell: np.ndarray, *, squared: bool = False) -> np.ndarray:
        """Carries a value for each cell to the baselines and weights that act on it."""
        parts = [np.bincount(self.cells.interval, by_cell, self.intervals)]
        for term in self.terms**2 if squared else self.terms:
            by_row = np.bincount(self.cells.row, by_cell * term, self.rows)
            parts.append(self.design.sums(by_row, squared=squared))
        return np.concatenate(parts)
