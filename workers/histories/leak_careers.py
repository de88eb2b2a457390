"""Two accounts of a column that follows the length of people's records: hire date, or service.

For those who are still there the two are the same. Leavers tell them apart: one who was hired long
ago and soon left has an old hire's traits, but a newcomer's grade. Each account is a set of
regressors, worked out once, so that judging a column takes only a few sums.
"""

from functools import cached_property

import numpy as np

from ...shared.specs.survival import Shape
from ..stats.life_tables import LifeTable, events_first
from .spells import Spells

_KNOTS = np.array([0, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 1])  # quantiles of service
_ROUNDING = 1e-8  # of a term's size, below which what varies in it is no direction


class Careers:
    """One entry a spell: how long it lasted, and how long it could have been watched."""

    def __init__(self, spells: Spells, now: float, shape: Shape) -> None:
        self.exited, self.entry, self.time = spells.exited, spells.entry, spells.time
        self.service = self.time
        if shape == "panel":  # An exit's time is that of the first period without the person.
            self.service = np.where(self.exited, self.time - 0.5, self.time)
        self.watched = None if shape == "durations" else now - spells.origin
        self.exit_residuals = self._martingale_residuals(self.exited)
        # High where a record ends early with no exit.
        self.censoring_residuals = self._martingale_residuals(~self.exited)

    @cached_property
    def by_service(self) -> np.ndarray:
        """An orthonormal basis for what grows with service."""
        return _basis(self._spline(self.service), *self._in_both)

    @cached_property
    def by_hire(self) -> np.ndarray:
        """The same for what was fixed at the hire, and drifts from one year's hires to the next."""
        return _basis(self._hire_spline, *self._in_both)

    @cached_property
    def by_either(self) -> np.ndarray:
        return _basis(self.by_service, self.by_hire)

    @cached_property
    def service_alone(self) -> np.ndarray:
        """What of service neither the hire date nor a true effect on leaving accounts for."""
        centred = self.service - self.service.mean()
        return centred - self.by_hire @ (self.by_hire.T @ centred)

    @property
    def _in_both(self) -> list[np.ndarray]:
        """A trait with a proportional effect on leaving follows the exits' martingale residuals.

        With no hire dates, a drift with such an effect could pass for any growth, so none is tried.
        """
        return [] if self.watched is None else [self.exit_residuals]

    @property
    def _hire_spline(self) -> np.ndarray:
        if self.watched is not None:
            return self._spline(self.watched)
        # A leaver could have been watched for longer: the mean over the stayers who were, weighted
        # by Kaplan and Meier's estimate of when watching ends.
        own = self._spline(self.time)
        time = events_first(self.time, self.exited)
        table = LifeTable.of(time, ~self.exited)
        mass = table.survival_before(table.times) * table.hazards
        terms = np.column_stack([self._spline(table.times), np.ones(len(mass))]) * mass[:, None]
        tails = np.vstack([np.cumsum(terms[::-1], axis=0)[::-1], np.zeros(terms.shape[1])])
        later = tails[np.searchsorted(table.times, time)]
        is_unknown = self.exited & (later[:, -1] > 0)
        own[is_unknown] = later[is_unknown, :-1] / later[is_unknown, -1:]
        return own

    def _spline(self, times: np.ndarray) -> np.ndarray:
        """Linear B-splines. Both accounts have the same knots, and so fit stayers equally well."""
        knots = np.unique(np.quantile(self.time, _KNOTS))
        return np.column_stack([np.interp(times, knots, peak) for peak in np.eye(len(knots))])

    def _martingale_residuals(self, happened: np.ndarray) -> np.ndarray:
        entry = np.where(self.entry > 0, self.entry, -1)
        time = events_first(self.time, self.exited)
        table = LifeTable.of(time, happened, entry=entry)
        return happened - table.cumulative_hazard(time) + table.cumulative_hazard(entry)


def _basis(*terms: np.ndarray) -> np.ndarray:
    matrix = np.column_stack(terms).astype(float)
    vectors, sizes, _ = np.linalg.svd(matrix - matrix.mean(axis=0), full_matrices=False)
    return vectors[:, sizes > _ROUNDING * np.linalg.norm(matrix)]
