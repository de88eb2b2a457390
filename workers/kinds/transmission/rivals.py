"""The paper's other ways to select features: stepwise regression and a genetic search.

All three judge a set of features by least squares, through Mallows' Cp, so that a feature pays for
each of its columns. Ties go to the earlier feature.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ...models.selection.coding import CodedRows, Coding

_RIDGE = 1e-4
_POPULATION, _GENERATIONS, _PATIENCE = 40, 150, 12
_BATCH_CELLS = 2**18  # of the matrices that are solved in one call


class Regression:
    """Cross-products of the features' columns and the outcome.

    An ordered feature is one column, with a second for its blanks; labels get one column each.
    """

    def __init__(
        self,
        codings: Sequence[Coding],
        sample: CodedRows,
        advance: Callable[[], None] = lambda: None,
    ) -> None:
        columns: list[np.ndarray] = []
        self.blocks: list[np.ndarray] = []
        for feature, coding in enumerate(codings):
            own = [sample.codes[:, feature] == state for state in coding.dummy_states]
            if coding.is_ordered:
                own.insert(0, sample.values[:, feature])
            self.blocks.append(np.arange(len(columns), len(columns) + len(own)))
            columns += own
        self.width, self.widths = len(columns), np.array([len(block) for block in self.blocks])
        table = np.vstack([*columns, sample.outcome.T], dtype=float)
        table -= table.mean(axis=1, keepdims=True)
        table /= np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-100)
        # With more columns than rows the fit is exact and says nothing, unless it is shrunk.
        ridge = _RIDGE if 2 * self.width < len(sample) else self.width / len(sample)
        self.products = table @ table.T + ridge * np.eye(len(table))
        self.advance = advance
        total = sample.outcome.shape[1]
        left = max(total - float(self._explained(np.arange(self.width)[None])[0]), 1e-9)
        variance = left / (len(sample) - self.width - 1) if ridge == _RIDGE else total / len(sample)
        self.prices = 2 * variance * self.widths

    def worths(self, sets: np.ndarray) -> np.ndarray:
        """What each row's features explain, less their price: Cp turned round, and rescaled."""
        has = np.zeros((len(sets), len(self.blocks)), bool)
        np.put_along_axis(has, sets, True, axis=1)
        has_column = has.repeat(self.widths, axis=1)
        widths, explained = has_column.sum(axis=1), np.empty(len(sets))
        for width in np.unique(widths):
            alike = np.flatnonzero(widths == width)
            for batch in np.array_split(alike, -(-len(alike) * width**2 // _BATCH_CELLS)):
                columns = np.nonzero(has_column[batch])[1].reshape(len(batch), width)
                explained[batch] = self._explained(columns)
        return explained - self.prices[sets].sum(axis=1)

    def _explained(self, columns: np.ndarray) -> np.ndarray:
        """For each row of columns."""
        own = self.products[columns[:, :, None], columns[:, None]]
        cross = self.products[columns, self.width :]
        return (cross * np.linalg.solve(own, cross)).sum(axis=(1, 2))


def forward(regression: Regression, size: int) -> list[int]:
    """Add the feature that helps most, until there are `size`."""
    steps = _Elimination(regression, regression.products)
    for _ in range(size):
        steps.take(int(np.nanargmax(steps.changes())))
    return np.flatnonzero(steps.taken).tolist()


def backward(regression: Regression, size: int) -> list[int]:
    """From all the features, drop the one that helps least, until there are `size`."""
    # In the inverse, with the coefficients beside it, dropping is the very step that adding was.
    width, count = regression.width, len(regression.blocks)
    inverse = np.linalg.inv(regression.products[:width, :width])
    coefficients = inverse @ regression.products[:width, width:]
    steps = _Elimination(regression, np.hstack([inverse, coefficients]))
    for _ in range(count - size):
        steps.take(count - 1 - int(np.nanargmin(steps.changes()[::-1])))
    return np.flatnonzero(~steps.taken).tolist()


def genetic(regression: Regression, size: int, rng: np.random.Generator) -> list[int]:
    """Evolve sets of `size` features, until the best has stood for a dozen generations.

    Parents win tournaments of two. A child keeps what they share, draws the rest from what either
    has, and now and then a stranger. The fittest of parents and children live on.
    """
    count, worth = len(regression.blocks), dict[tuple[int, ...], float]()

    def fittest(keys: np.ndarray, elders: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        highest = np.argpartition(-keys, size - 1, axis=1)[:, :size]
        born = set(map(tuple, np.sort(highest, axis=1).tolist()))
        if new := sorted(born - worth.keys()):
            found = regression.worths(np.array(new)).round(12)
            worth.update(zip(new, found.tolist(), strict=True))
        ranked = sorted({*elders, *born}, key=lambda each: (-worth[each], each))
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


class _Elimination:
    """A Cholesky factorisation that takes the features' blocks in any order.

    Only the diagonal blocks and the outcome's columns are kept up to date. The rest of a block's
    rows are brought up to date when it is taken, which spares a pass over the matrix each step.
    """

    def __init__(self, regression: Regression, matrix: np.ndarray) -> None:
        self.taken = np.zeros(len(regression.blocks), bool)
        self._regression, self._matrix = regression, matrix
        self._cross = matrix[: regression.width, regression.width :].copy()
        self._factor, self._rank = np.empty_like(matrix), 0
        self._alike = []  # features of one width, their columns and their diagonal blocks
        for width in np.unique(regression.widths):
            features = np.flatnonzero(regression.widths == width)
            columns = np.array([regression.blocks[feature] for feature in features])
            self._alike.append((features, columns, matrix[columns[:, :, None], columns[:, None]]))

    def changes(self) -> np.ndarray:
        """What taking each feature moves in the residual sum of squares, less its price."""
        self._regression.advance()
        changes = np.full(len(self.taken), np.nan)
        for features, columns, blocks in self._alike:
            free = ~self.taken[features]
            cross = self._cross[columns[free]]
            solved = np.linalg.solve(blocks[free], cross)
            changes[features[free]] = (cross * solved).sum(axis=(1, 2))
        return (changes - self._regression.prices).round(12)

    def take(self, feature: int) -> None:
        block, width = self._regression.blocks[feature], self._regression.width
        earlier = self._factor[: self._rank]
        rows = self._matrix[block] - earlier[:, block].T @ earlier
        rows = np.linalg.solve(np.linalg.cholesky(rows[:, block]), rows)
        self._factor[self._rank : self._rank + len(block)] = rows
        self._rank += len(block)
        self._cross -= rows[:, :width].T @ rows[:, width:]
        for _, columns, blocks in self._alike:
            part = rows.T[columns]
            blocks -= part @ part.swapaxes(1, 2)
        self.taken[feature] = True
