"""A panel's later horizons, matched to its first over the same periods.

Only the later periods' exits can teach a later horizon. Left alone, it would take the luck of those
periods for an effect of looking further ahead.
"""

import numpy as np

from ...histories import Spells
from ..hazards import Ensemble, TimeGrid
from ..hazards.ensemble import shifts

# Of normal priors on log odds. A period's effect is a nuisance, and is left nearly free.
_PERIOD_SPREAD, _HORIZON_SPREAD = 3.0, 0.5


def with_horizons_matched(
    ensemble: Ensemble, grid: TimeGrid, spells: Spells, scores: np.ndarray
) -> Ensemble:
    """`scores` are the ensemble's log odds for these spells. The first horizon does not move."""
    cells = grid.exposure(spells.time, spells.exited, spells.entry).cells(grid.intervals)
    own = scores[cells.row, cells.interval]
    origin = np.rint(spells.origin - spells.origin.min()).astype(np.intp)
    period, first = origin[cells.row] + cells.interval, cells.interval == 0
    by_period = shifts(
        cells.take(first), own[first], period[first], period.max() + 1, spread=_PERIOD_SPREAD
    )
    own = own + by_period[period]
    by_horizon = shifts(cells, own, cells.interval, grid.intervals, spread=_HORIZON_SPREAD)
    by_horizon[0] = 0
    return ensemble.shifted(by_horizon)
