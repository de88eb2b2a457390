"""A calendar for counts that may come in rounds, as promotions and graduate intakes do.

The calendar of exits needs two years to find a season, and with less would take a round for an
outlier and lose most of the year's count. So rounds are found first, and it fits what they leave.
"""

from dataclasses import replace

import numpy as np

from ...models.retention.calendar_model import CalendarAxis, CalendarFit, CalendarModel
from ...stats.seasonality import SeasonalEffects

_ROUND = 1.5  # times its year's mean, at least
_STANDARD_ERRORS = 3.0  # by which a count must pass that
_PRIOR_COUNT = 0.5


def find_rounds(
    observed: np.ndarray, expected: np.ndarray, season: np.ndarray, seasons: int, a_year: float
) -> np.ndarray:
    """By season, with a mean of 1. A round stood out in most of the years that show its season.

    All other seasons share one factor.
    """
    is_known = expected > 0
    if seasons == 1 or not np.bincount(season, is_known, seasons).all():
        return np.ones(seasons)
    # Years count back from today, and the oldest takes in what is left over.
    ago = np.arange(len(observed))[::-1] // a_year
    year = ago.clip(max=max(len(observed) // a_year - 1, 0)).astype(np.intp)

    def usual(factor: np.ndarray) -> np.ndarray:
        due = np.bincount(year, expected * factor[season]).clip(min=1e-9)
        return expected * (np.bincount(year, observed) / due)[year]

    factor = np.ones(seasons)
    least = _ROUND * usual(factor)
    stands_out = is_known & (observed > least + _STANDARD_ERRORS * np.sqrt(least + 1))
    is_round = np.bincount(season, stands_out, seasons) > np.bincount(season, is_known) / 2
    if not is_round.any():
        return factor
    kind = np.where(is_round, np.arange(seasons), seasons)
    for _ in range(3):  # iterative proportional fitting
        seen, due = (np.bincount(kind[season], v, seasons + 1) for v in (observed, usual(factor)))
        factor = ((seen + _PRIOR_COUNT) / (due + _PRIOR_COUNT))[kind]
        factor /= factor.mean()
    return factor


def fit_counts(
    axis: CalendarAxis, length: float, observed: np.ndarray, expected: np.ndarray
) -> tuple[CalendarModel, np.ndarray]:
    """The model, and each past period's factor with hindsight."""
    season = axis.season(axis.past(length), axis.seasons)
    rounds = find_rounds(observed, expected, season, axis.seasons, axis.a_year)
    fitted = CalendarFit(axis, length, observed, expected * rounds[season])
    model, hindsight = fitted.model(), fitted.hindsight() * rounds[season]
    if np.ptp(rounds) == 0:
        return model, hindsight
    factor, seen = rounds * model.season.factor, np.bincount(season, observed)
    error = np.where(rounds > 1, 1 / np.sqrt(seen + 1), 0) + model.season.error
    posterior = replace(model.posterior, level=model.posterior.level + np.log(factor.mean()))
    return CalendarModel(axis, posterior, SeasonalEffects(factor / factor.mean(), error)), hindsight
