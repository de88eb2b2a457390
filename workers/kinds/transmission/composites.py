"""Proposes shorter and fairer sets of features, by what they do to a ridge regression.

Everything comes from one matrix of cross-products, so a step costs nothing that grows with the
rows. The regression only proposes: each set is then fitted and scored as a key.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ....shared.table import Groups
from ...models.selection.coding import CodedRows, Coding, cell_keys
from ...people.groups import members_of
from ...people.impact import audited_groups, can_lead

_LEAST_RIDGE = 1e-3
_MOST_CELLS = 64  # of an interaction, the commonest
_FEWEST_MEMBERS = 10
_STEP = 0.1  # of a long form's features, dropped at once
_SMALL_LOSS = 0.002  # of validity; without it, items of no weight would seem the best bargains
_LEAST_GAIN = 0.005  # of validity, for which an item is added
_SLACK = 0.02  # standard deviations by which an added item may widen the gap


@dataclass(frozen=True)
class Composite:
    features: tuple[int, ...]
    validity: float
    # Between each column's highest and lowest group, in standard deviations: the root of the sum
    # of their squares. It is the same from either end of the scores.
    gap: float


class Composites:
    """`features` are all that a set may hold. `rows` are of different people."""

    def __init__(
        self,
        codings: Sequence[Coding],
        rows: CodedRows,
        features: Sequence[int],
        interactions: Sequence[Sequence[int]],
        protected: Iterable[Groups],
        advance: Callable[[], None] = lambda: None,
    ) -> None:
        blocks = [((each,), terms_of(codings[each], rows, each)) for each in features]
        blocks += [
            (tuple(each), _cells(rows, each)) for each in interactions if set(each) <= set(features)
        ]
        # A term belongs to a feature or to an interaction, which goes with any of its members.
        owners = [members for members, terms in blocks for _ in terms]
        self._needs = {each: np.array([each in own for own in owners]) for each in features}
        table = np.vstack([*(terms for _, terms in blocks), rows.outcome[:, 0]], dtype=float)
        table -= table.mean(axis=1, keepdims=True)
        table /= np.maximum(table.std(axis=1, keepdims=True), 1e-100)
        terms, outcome = table[:-1], table[-1]
        self._ridge = max(len(terms) / len(rows), _LEAST_RIDGE)
        self._products = terms @ terms.T / len(rows) + self._ridge * np.eye(len(terms))
        self._cross = terms @ outcome / len(rows)
        self._means = [means for groups in protected if len(means := _means(terms, groups)) > 1]
        self._advance = advance

    def neighbours(
        self, features: Sequence[int], spare: Sequence[int] = ()
    ) -> tuple[Composite, dict[int, Composite], dict[int, Composite]]:
        """The set itself, the set without each of its features, and with each spare one."""
        self._advance()
        held = self._held(features)
        inverse = np.linalg.inv(self._products[np.ix_(held, held)])
        weights = inverse @ self._cross[held]
        without, added = {}, {}
        for feature in features if len(features) > 1 else []:
            gone = self._needs[feature][held]
            pull = np.linalg.solve(inverse[np.ix_(gone, gone)], weights[gone])
            rest = [each for each in features if each != feature]
            without[feature] = self._composite(rest, held, weights - inverse[:, gone] @ pull)
        for feature in spare:
            new = np.setdiff1d(self._held([*features, feature]), held)
            border = self._products[np.ix_(held, new)]
            through = inverse @ border
            own = np.linalg.solve(
                self._products[np.ix_(new, new)] - border.T @ through,
                self._cross[new] - border.T @ weights,
            )
            added[feature] = self._composite(
                [*features, feature], np.append(held, new), np.append(weights - through @ own, own)
            )
        return self._composite(features, held, weights), without, added

    def shortened(self, features: Sequence[int], sizes: Iterable[int]) -> list[Composite]:
        """A set of each size, by dropping the features that add least validity."""
        found = []
        whole, without, _ = self.neighbours(features)
        for size in sorted(sizes, reverse=True):
            while len(whole.features) > size:
                count = min(len(whole.features) - size, _at_once(whole))
                order = sorted(without, key=lambda each: -without[each].validity)
                whole, without, _ = self.neighbours(sorted(order[count:]))
            found.append(whole)
        return found

    def narrowed(self, features: Sequence[int]) -> list[Composite]:
        """Each step drops what narrows the gap most for the validity lost, while anything does."""
        path = []
        whole, without, _ = self.neighbours(features)
        while bargains := _bargains(whole, without):
            dropped = bargains[: _at_once(whole)]
            whole, without, _ = self.neighbours([e for e in whole.features if e not in dropped])
            path.append(whole)
        return path

    def refilled(self, form: Composite, spare: Sequence[int], size: int) -> Composite:
        """With spare features that win validity back and keep the gap, up to `size` in all."""
        widest = form.gap + _SLACK
        while len(form.features) < size:
            unused = [each for each in spare if each not in form.features]
            added = self.neighbours(form.features, unused)[2].values()
            least = form.validity + _LEAST_GAIN
            good = [each for each in added if each.gap <= widest and each.validity >= least]
            if not good:
                break
            form = max(good, key=lambda each: each.validity)
        return form

    def _held(self, features: Sequence[int]) -> np.ndarray:
        is_held = np.ones(len(self._cross), bool)
        for feature in self._needs.keys() - set(features):
            is_held &= ~self._needs[feature]
        return np.flatnonzero(is_held)

    def _composite(
        self, features: Sequence[int], held: np.ndarray, weights: np.ndarray
    ) -> Composite:
        covariance = float(weights @ self._cross[held])
        spread = math.sqrt(max(covariance - self._ridge * float(weights @ weights), 1e-24))
        gap = math.hypot(*(np.ptp(means[:, held] @ weights) for means in self._means))
        return Composite(tuple(sorted(features)), covariance / spread, gap / spread)


def terms_of(coding: Coding, rows: CodedRows, feature: int) -> np.ndarray:
    """Terms × rows: the feature's value if it is ordered, and its dummies."""
    dummies = np.equal.outer(np.array(coding.dummy_states, int), rows.codes[:, feature])
    return np.vstack([rows.values[:, feature], dummies]) if coding.is_ordered else dummies


def _cells(rows: CodedRows, members: Sequence[int]) -> np.ndarray:
    keys = cell_keys(rows.codes, list(members))
    cells, counts = np.unique(keys, return_counts=True)
    return np.equal.outer(cells[np.argsort(-counts, kind="stable")[:_MOST_CELLS]], keys)


def _means(terms: np.ndarray, groups: Groups) -> np.ndarray:
    """Groups × terms, for the groups that are large enough to steer a search."""
    members = members_of(audited_groups(groups))
    sizes = np.array([len(each) for each in members.values()])
    steers = can_lead(list(members), sizes) & (sizes >= _FEWEST_MEMBERS)
    chosen = [each for each, does in zip(members.values(), steers, strict=True) if does]
    return np.array([terms[:, each].mean(axis=1) for each in chosen])


def _at_once(form: Composite) -> int:
    return max(int(_STEP * len(form.features)), 1)


def _bargains(whole: Composite, without: dict[int, Composite]) -> list[int]:
    """The features whose loss narrows the gap, the best first."""
    worth = {
        feature: (whole.gap - rest.gap) / (max(whole.validity - rest.validity, 0) + _SMALL_LOSS)
        for feature, rest in without.items()
        if rest.gap < whole.gap
    }
    return sorted(worth, key=lambda feature: -worth[feature])
