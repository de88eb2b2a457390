"""Where a mover goes: a multinomial logit around the shares that moves from each group show."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...stats.arrays import golden_ratio_hash, subsample
from ..hazards import Features
from ..hazards.scaling import fit_scaling, scale

_PRIOR_MOVES = 2.0 ** np.arange(-4, 7)  # the weights that the shares of all moves may get
_PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1)
_CATEGORY_SCALE = 3.0  # A level is mostly 0, and one penalty would hold it tighter than a number.
_FEWEST_MOVES, _MOST_CELLS, _MOST_WEIGHTS = 30, 1_000_000, 500_000
_FOLDS, _MOVES_FOR_ONE_FOLD = 3, 3000
_SMALL = 1e-12


@dataclass(frozen=True)
class Destinations:
    shares: np.ndarray  # from x to
    scaling: dict[str, Any]
    weights: np.ndarray | None  # design columns x groups; None where features tell nothing more

    def chances(self, features: Features, group: np.ndarray) -> np.ndarray:
        """People x groups, given that they move."""
        if self.weights is None:
            return self.shares[group]
        return _softmax(_logs(self.shares)[group] + _design(self.scaling, features) @ self.weights)


def fit_destinations(
    features: Features,
    origin: np.ndarray,
    destination: np.ndarray,
    people: np.ndarray,
    groups: int,
    rng: np.random.Generator,
) -> Destinations:
    """From one entry a move. The penalty falls for as long as the held-out loss does."""
    counts = np.zeros((groups, groups))
    np.add.at(counts, (origin, destination), 1)
    prior = _prior(counts)
    shares = _normalised(counts + prior)
    width = features.numbers.shape[1] + sum(features.states)
    is_settled = (np.count_nonzero(counts, axis=1) <= 1).all()
    if len(origin) < _FEWEST_MOVES or is_settled or width * groups > _MOST_WEIGHTS:
        return Destinations(shares, {}, None)

    rows = subsample(np.arange(len(origin)), _MOST_CELLS // groups, rng)
    scaling = fit_scaling(features.numbers, rows)
    design, chosen = _design(scaling, features.take(rows)), np.eye(groups)[destination[rows]]
    # Each move is left out of its own shares, or the features would have nothing to add.
    offset = _logs(_normalised(counts[origin[rows]] - chosen + prior[origin[rows]]))
    fold = (_FOLDS * golden_ratio_hash(people[rows])).astype(np.intp)
    tried = [fold == each for each in range(_FOLDS if len(rows) < _MOVES_FOR_ONE_FOLD else 1)]
    best, least = None, sum(_loss(offset[held], chosen[held]) for held in tried)
    for penalty in _PENALTIES:
        loss = 0.0
        for held in tried:
            weights = _solve(design[~held], offset[~held], chosen[~held], penalty)
            loss += _loss(offset[held] + design[held] @ weights, chosen[held])
        if loss >= least:
            break
        best, least = penalty, loss
    return Destinations(shares, scaling, _solve(design, offset, chosen, best) if best else None)


def _prior(counts: np.ndarray) -> np.ndarray:
    """A Dirichlet prior at the shares of all moves, with the weight that leave-one-out prefers."""
    groups = len(counts)
    usual = _normalised((counts.sum(axis=0) + 1 / groups) * (1 - np.eye(groups)))
    origin, destination = np.nonzero(counts)
    seen, total = counts[origin, destination], counts.sum(axis=1)[origin]
    weight = _PRIOR_MOVES[:, None]
    left_out = (seen - 1 + weight * usual[origin, destination]) / (total - 1 + weight)
    return usual * _PRIOR_MOVES[np.argmax(np.log(left_out) @ seen)]


def _solve(design: Any, offset: np.ndarray, chosen: np.ndarray, penalty: float) -> np.ndarray:
    from scipy.optimize import minimize

    shape = design.shape[1], offset.shape[1]
    # In units of each weight's curvature, roughly, so that few steps are needed.
    unit = 1 / np.sqrt(design.power(2).T @ (_softmax(offset) / 2) + penalty)

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        weights = scaled.reshape(shape) * unit
        scores = offset + design @ weights
        slope = design.T @ (_softmax(scores) - chosen) + penalty * weights
        return _loss(scores, chosen) + penalty * (weights**2).sum() / 2, (slope * unit).ravel()

    options = {"maxiter": 40, "ftol": 1e-5}
    found = minimize(objective, np.zeros(unit.size), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(shape) * unit


def _design(scaling: dict[str, Any], features: Features) -> Any:
    """Sparse: normal scores, then a column for each level of each category."""
    from scipy import sparse

    levels = [
        sparse.csr_array(sparse.eye_array(states))[codes.astype(np.intp)] * _CATEGORY_SCALE
        for codes, states in zip(features.codes.T, features.states, strict=True)
    ]
    numbers = sparse.csr_array(scale(scaling, features.numbers).astype(np.float64))
    return sparse.hstack([numbers, *levels], format="csr")


def _loss(scores: np.ndarray, chosen: np.ndarray) -> float:
    return -float(np.log((_softmax(scores) * chosen).sum(axis=1).clip(min=_SMALL)).sum())


def _softmax(scores: np.ndarray) -> np.ndarray:
    return _normalised(np.exp(scores - scores.max(axis=1, keepdims=True)))


def _logs(shares: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(shares)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True)
