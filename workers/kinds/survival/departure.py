"""Whether a forecast departs from the recent past by more than anything known explains."""

import math
from dataclasses import dataclass

_FEWEST_SPANS = 2
_LEAST_FACTOR = 1.3
_STANDARD_ERRORS = 3
_EXPLAINED = 0.5  # of the gap


@dataclass(frozen=True)
class Departure:
    is_above: bool


def departure_of(
    share: float, people: int, past: list[float], calendar: float, known: int = 0
) -> Departure | None:
    """`share` of `people` are expected to leave, where `past` shares did in spans as long.

    `calendar` is the factor that today's level and the season put on the forecast. `known`
    people have a set end date, which can explain a high forecast.
    """
    if len(past) < _FEWEST_SPANS:
        return None
    if (unannounced := share - known / people) > _LEAST_FACTOR * max(past):
        share, nearest = unannounced, max(past)
    elif share < min(past) / _LEAST_FACTOR:
        nearest = min(past)
    else:
        return None
    gap, middle = share - nearest, (share + nearest) / 2
    if abs(gap) <= _STANDARD_ERRORS * math.sqrt(middle * (1 - middle) / people):
        return None
    without_calendar = 1 - (1 - share) ** (1 / calendar)
    if (share - without_calendar) / gap >= _EXPLAINED:
        return None
    return Departure(gap > 0)
