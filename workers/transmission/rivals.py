"""The paper's other ways to select features: stepwise regression and a genetic search.

All three judge a set of features by least squares, through Mallows' Cp, so that a feature pays for
each of its columns. Ties go to the earlier feature.
"""

from collections.abc import Callable, Sequence

import numpy as np

from .binning import Coding
from .study import Sample

_RIDGE = 1e-6
_POPULATION, _GENERATIONS, _PATIENCE = 40, 150, 12


class Regression:
    """Cross-products of the features' columns and the outcome.

    An ordered feature is one column, with a second for its blanks; labels get one column each.
    """

    def __init__(
        self, codings: Sequence[Coding], sample: Sample, advance: Callable[[], None] = lambda: None
    ) -> None:
        columns: list[np.ndarray] = []
        self.blocks: list[np.ndarray] = []
        for feature, coding in enumerate(codings):
            count = len(coding.labels)
            own = [sample.values[:, feature]] * coding.is_ordered
            states = range(count - coding.has_missing if coding.is_ordered else 1, count)
            own += [sample.codes[:, feature] == state for state in states]
            self.blocks.append(np.arange(len(columns), len(columns) + len(own)))
            columns += own
        self.width = len(columns)
        table = np.vstack([*columns, sample.outcome.T], dtype=float)
        table -= table.mean(axis=1, keepdims=True)
        table /= np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-100)
        # With more columns than rows the fit is exact and says nothing, unless it is shrunk.
        ridge = _RIDGE if 2 * self.width < len(sample) else self.width / len(sample)
        self.products = table @ table.T + ridge * np.eye(len(table))
        self.advance = advance
        total = sample.outcome.shape[1]
        left = max(total - self._explained(np.arange(self.width)), 1e-9)
        variance = left / (len(sample) - self.width - 1) if ridge == _RIDGE else total / len(sample)
        self.prices = 2 * variance * np.array([len(block) for block in self.blocks])

    def worth(self, features: Sequence[int]) -> float:
        """What these features explain, less their price: Cp turned round, and rescaled."""
        columns = np.concatenate([self.blocks[feature] for feature in features])
        return self._explained(columns) - float(self.prices[list(features)].sum())

    def _explained(self, columns: np.ndarray) -> float:
        rows = self.products[columns]
        cross = rows[:, self.width :]
        return float((cross * np.linalg.solve(rows[:, columns], cross)).sum())


def forward(regression: Regression, size: int) -> list[int]:
    """Add the feature that helps most, until there are `size`."""
    matrix, outside = regression.products.copy(), list(range(len(regression.blocks)))
    for _ in range(size):
        gains = _changes(regression, matrix, outside) - regression.prices[outside]
        _eliminate(regression, matrix, outside.pop(int(gains.round(12).argmax())))
    return sorted(set(range(len(regression.blocks))) - set(outside))


def backward(regression: Regression, size: int) -> list[int]:
    """From all the features, drop the one that helps least, until there are `size`."""
    # In the inverse, with the coefficients beside it, dropping is the very step that adding was.
    width = regression.width
    matrix, inside = np.zeros_like(regression.products), list(range(len(regression.blocks)))
    matrix[:width, :width] = np.linalg.inv(regression.products[:width, :width])
    matrix[:width, width:] = matrix[:width, :width] @ regression.products[:width, width:]
    while len(inside) > size:
        losses = _changes(regression, matrix, inside) - regression.prices[inside]
        _eliminate(regression, matrix, inside.pop(-1 - int(losses[::-1].round(12).argmin())))
    return inside


def genetic(regression: Regression, size: int, rng: np.random.Generator) -> list[int]:
    """Evolve sets of `size` features, until the best has stood for a dozen generations.

    Parents win tournaments of two. A child keeps what they share, draws the rest from what either
    has, and now and then a stranger. The fittest of parents and children live on.
    """
    count, known = len(regression.blocks), {}

    def worth(features: tuple[int, ...]) -> float:
        if features not in known:
            known[features] = round(regression.worth(features), 12)
        return known[features]

    def fittest(keys: np.ndarray, elders: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        born = np.sort(np.argsort(-keys, axis=1)[:, :size], axis=1).tolist()
        ranked = sorted({*elders, *map(tuple, born)}, key=lambda each: (-worth(each), each))
        return ranked[:_POPULATION]

    population, stood = fittest(rng.random((_POPULATION, count)), []), 0
    for _ in range(_GENERATIONS):
        regression.advance()
        has = np.zeros((len(population), count))
        np.put_along_axis(has, np.array(population), 1, axis=1)
        parents = rng.integers(len(population), size=(2, 2, _POPULATION)).min(axis=0)
        keys = has[parents].sum(axis=0) + rng.random((_POPULATION, count))
        keys[rng.random(keys.shape) < 1 / count] += 3
        best, population = population[0], fittest(keys, population)
        stood = stood + 1 if population[0] == best else 0
        if stood == _PATIENCE:
            break
    return list(population[0])


def _changes(regression: Regression, matrix: np.ndarray, features: list[int]) -> np.ndarray:
    """By how much the residual sum of squares moves if each of these features is taken next."""
    regression.advance()
    widths = np.array([len(regression.blocks[feature]) for feature in features])
    starts = np.array([regression.blocks[feature][0] for feature in features])
    changes = np.empty(len(features))
    for width in np.unique(widths):
        columns = starts[widths == width, None] + np.arange(width)
        cross = matrix[:, regression.width :][columns]
        solved = np.linalg.solve(matrix[columns[:, :, None], columns[:, None, :]], cross)
        changes[widths == width] = (cross * solved).sum(axis=(1, 2))
    return changes


def _eliminate(regression: Regression, matrix: np.ndarray, feature: int) -> None:
    block = regression.blocks[feature]
    matrix -= matrix[:, block] @ np.linalg.solve(matrix[np.ix_(block, block)], matrix[block])
