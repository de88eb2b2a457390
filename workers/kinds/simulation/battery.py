"""A population of applicants with several correlated predictors, in one group or two."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class BatteryDraw:
    predictors: np.ndarray  # predictors × people, as observed
    observed: np.ndarray  # the criterion that a study records
    true: np.ndarray  # the same without its measurement error


@dataclass(frozen=True)
class Battery:
    """Observed scores, each with mean 0 and variance 1 over all applicants. The criterion is last.

    Within a group the predictors are jointly normal. The products of predictors take their variance
    from the criterion's unexplained part, and are centred in each group. That leaves them
    uncorrelated with the predictors, so they change no correlation and no group difference.
    """

    names: list[str]
    within: np.ndarray  # the covariance within either group
    gaps: np.ndarray  # the majority's mean less the minority's
    minority_share: float  # 0 where there are no groups
    criterion_error: float  # the variance of its measurement error
    pairs: np.ndarray  # interactions × 2: the predictors that each multiplies
    pair_weights: np.ndarray
    unit_weights: np.ndarray  # equal in size on the scale of the user's matrix

    @property
    def count(self) -> int:
        """Of predictors."""
        return len(self.names) - 1

    @property
    def has_groups(self) -> bool:
        return self.minority_share > 0

    @cached_property
    def overall(self) -> np.ndarray:
        """The correlations among all applicants."""
        share = self.minority_share
        return self.within + share * (1 - share) * np.outer(self.gaps, self.gaps)

    @property
    def differences(self) -> np.ndarray:
        """Each variable's d."""
        return self.gaps / np.sqrt(np.diag(self.within))

    @cached_property
    def best_weights(self) -> np.ndarray:
        """Those of the regression among all applicants."""
        return np.linalg.solve(self.overall[:-1, :-1], self.overall[:-1, -1])

    @property
    def linear_share(self) -> float:
        """The squared multiple correlation."""
        return float(self.best_weights @ self.overall[:-1, -1])

    def validity_of(self, weights: np.ndarray) -> float:
        spread = np.sqrt(weights @ self.overall[:-1, :-1] @ weights)
        return float(weights @ self.overall[:-1, -1] / spread)

    def difference_of(self, weights: np.ndarray) -> float:
        return float(weights @ self.gaps[:-1] / np.sqrt(weights @ self.within[:-1, :-1] @ weights))

    @cached_property
    def product_covariance(self) -> np.ndarray:
        """Of the interactions' products, pooled within groups (Bohrnstedt and Goldberger, 1969)."""
        within, between = self.within, self.overall - self.within
        a, b = self.pairs.T
        total = np.zeros((len(a), len(a)))
        for first, second in ((within, within), (within, between), (between, within)):
            total += first[np.ix_(a, a)] * second[np.ix_(b, b)]
            total += first[np.ix_(a, b)] * second[np.ix_(b, a)]
        return total

    @property
    def interaction_share(self) -> float:
        return float(self.pair_weights @ self.product_covariance @ self.pair_weights)

    @property
    def unexplained(self) -> float:
        """The variance of the true criterion that neither predictors nor group account for."""
        linear = self._slopes @ self.within[:-1, -1]
        return float(self.within[-1, -1] - self.criterion_error - linear - self.interaction_share)

    def products(self, predictors: np.ndarray) -> np.ndarray:
        return predictors[self.pairs[:, 0]] * predictors[self.pairs[:, 1]]

    def draw(self, rng: np.random.Generator, is_minority: np.ndarray) -> BatteryDraw:
        group = is_minority.astype(int)
        normal = rng.standard_normal((self.count + 2, len(group)))
        predictors = self._factor @ normal[:-2] + self._means[:-1].take(group, axis=1)
        true = self._signal(predictors) + self._intercepts[group]
        true += np.sqrt(self.unexplained) * normal[-2]
        return BatteryDraw(predictors, true + np.sqrt(self.criterion_error) * normal[-1], true)

    def expected_criterion(self, predictors: np.ndarray) -> np.ndarray:
        """The best score that knows a person's predictors, but not their group."""
        if not self.has_groups:
            return self._signal(predictors)
        share, means = self.minority_share, self._means[:-1]
        discriminant = np.linalg.solve(self.within[:-1, :-1], -self.gaps[:-1])
        log_odds = discriminant @ predictors - discriminant @ means.mean(axis=1)
        chance = (1 + np.tanh((log_odds + np.log(share / (1 - share))) / 2)) / 2
        majority, minority = self._intercepts
        return self._signal(predictors) + majority + chance * (minority - majority)

    def _signal(self, predictors: np.ndarray) -> np.ndarray:
        return self._slopes @ predictors + self.pair_weights @ self.products(predictors)

    @cached_property
    def _factor(self) -> np.ndarray:
        return np.linalg.cholesky(self.within[:-1, :-1])

    @cached_property
    def _slopes(self) -> np.ndarray:
        return np.linalg.solve(self.within[:-1, :-1], self.within[:-1, -1])

    @cached_property
    def _means(self) -> np.ndarray:
        """Variables × (majority, minority)."""
        return np.outer(self.gaps, [self.minority_share, self.minority_share - 1])

    @cached_property
    def _intercepts(self) -> np.ndarray:
        means, (a, b) = self._means, self.pairs.T
        products = self.within[a, b][:, None] + self.products(means)
        return means[-1] - self._slopes @ means[:-1] - self.pair_weights @ products


@dataclass(frozen=True)
class StatedBattery:
    """What `prepare` makes of the user's matrix."""

    battery: Battery
    reading: list[str]  # how the matrix was taken, in sentences
