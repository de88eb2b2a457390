"""Age at the hire, from a column of today's ages. It does the work of a birth date."""

import numpy as np

from ...histories.calendar import DAYS_A_YEAR, step_days
from ...histories.spells import Layout, Spells

_WORKING_AGES = (13, 90)
_STRAYS = 0.005  # the share of values that may be mistakes
_MOST_TOO_YOUNG = 0.02  # of leavers, since the young do leave sooner
_ROUNDING = 1.0  # years


def age_at_hire(ages: np.ndarray, layout: Layout, spells: Spells) -> np.ndarray:
    today = (spells.anchor + spells.time * step_days(layout.step or "month")).max()
    return (ages - (today - spells.anchor) / DAYS_A_YEAR).astype(np.float32)


def is_age_today(ages: np.ndarray, layout: Layout, spells: Spells) -> bool:
    """Whether leavers too went on ageing.

    Had their ages stopped at the exit, they would seem to have been hired younger than anyone else,
    which would give them away.
    """
    at_hire = age_at_hire(ages, layout, spells)
    stayers, leavers = (at_hire[each & ~np.isnan(ages)] for each in (spells.current, spells.exited))
    if not len(stayers) or not len(leavers):
        return False
    youngest, oldest = np.quantile(stayers, [_STRAYS, 1 - _STRAYS])
    if youngest < _WORKING_AGES[0] or oldest > _WORKING_AGES[1]:
        return False
    return bool((leavers < youngest - _ROUNDING).mean() <= _MOST_TOO_YOUNG)
