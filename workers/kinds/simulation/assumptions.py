"""What is assumed beside a correlation matrix, and the observed scores that follow from both."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ....shared.errors import UserError
from .battery import Battery
from .nearest import SMALLEST_EIGENVALUE, Requirement

_LEAST_TRUE_VARIANCE = 0.01  # within a group


@dataclass(frozen=True)
class Assumptions:
    """Arrays run over the predictors and then the criterion.

    The matrix's scale is that on which an observed score has variance 1: among all applicants if
    `is_overall`, and else within a group.
    """

    names: list[str]
    reliabilities: np.ndarray
    scores: str  # observed, operational or true
    differences: np.ndarray  # d of observed scores; the criterion's may be NaN
    minority_share: float
    is_overall: bool

    @property
    def is_corrected(self) -> np.ndarray:
        """Whose unreliability has been taken out of the matrix."""
        is_corrected = np.full(len(self.names), self.scores == "true")
        is_corrected[-1] = self.scores != "observed"
        return is_corrected

    @property
    def attenuation(self) -> np.ndarray:
        return np.where(self.is_corrected, np.sqrt(self.reliabilities), 1)

    @property
    def _between(self) -> float:
        """The variance between groups whose means are 1 apart."""
        return self.minority_share * (1 - self.minority_share)

    @property
    def _gaps(self) -> np.ndarray:
        """The differences between the groups' means, on the matrix's scale."""
        if self.is_overall:
            return self.differences / np.sqrt(1 + self._between * self.differences**2)
        return self.differences.copy()

    def requirements(self) -> list[Requirement]:
        """True scores must have a covariance matrix: as stated, and then within groups."""
        error = np.diag(np.where(self.is_corrected, 0, 1 - self.reliabilities))
        requirements = [Requirement(np.arange(len(self.names)), error)]
        if self.is_overall and self.minority_share:
            known = np.flatnonzero(~np.isnan(self.differences))
            gaps = (self._gaps / self.attenuation)[known]
            taken = error[np.ix_(known, known)] + self._between * np.outer(gaps, gaps)
            if np.diag(taken).max() > 1 - _LEAST_TRUE_VARIANCE:
                name = self.names[known[np.diag(taken).argmax()]]
                raise UserError(
                    f"{name} is too unreliable for its d: the groups alone would differ by more "
                    "than its true scores vary; lower the d or raise the reliability"
                )
            requirements.append(Requirement(known, taken))
        return requirements

    def why_impossible(self, correlations: np.ndarray) -> str:
        smallest = np.linalg.eigvalsh(correlations)[0]
        if smallest < -SMALLEST_EIGENVALUE:
            return (
                "no variables can have all these correlations at once "
                f"(its smallest eigenvalue is {smallest:.3g})"
            )
        if smallest < SMALLEST_EIGENVALUE:
            return "one variable is a weighted sum of others, as a total is; exclude can drop it"
        if not self.requirements()[0].is_met(correlations):
            return (
                "scores with these reliabilities cannot correlate so, unless the correlations are "
                "corrected already (see `scores`)"
            )
        return (
            "groups that differ so much cannot give these correlations overall, though they could "
            "within groups (see `matrix_is`)"
        )

    def battery(
        self,
        correlations: np.ndarray,
        interactions: Mapping[tuple[int, int], float],
        *,
        is_reversed: bool,
    ) -> Battery:
        """With `is_reversed` the criterion is turned round, so that more of it is better."""
        observed = correlations * np.outer(self.attenuation, self.attenuation)
        np.fill_diagonal(observed, 1)
        gaps = self._gaps
        if np.isnan(gaps[-1]):  # the groups share one regression line
            gaps[-1] = np.linalg.solve(observed[:-1, :-1], observed[:-1, -1]) @ gaps[:-1]
        between = self._between * np.outer(gaps, gaps)
        within = observed - between if self.is_overall else observed
        spread = np.sqrt(np.diag(within + between))
        sign = -1 if is_reversed else 1
        scale = np.append(1 / spread[:-1], sign / spread[-1])
        return Battery(
            names=self.names,
            within=within * np.outer(scale, scale),
            gaps=gaps * scale,
            minority_share=self.minority_share,
            criterion_error=float((1 - self.reliabilities[-1]) / spread[-1] ** 2),
            pairs=np.array(list(interactions), np.int64).reshape(-1, 2),
            pair_weights=sign * np.array(list(interactions.values()), float),
            unit_weights=np.where(sign * correlations[:-1, -1] < 0, -1, 1) * spread[:-1],
        )
