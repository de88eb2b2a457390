"""Whether a forecast departs from the recent past by more than anything known explains."""

import math
from dataclasses import dataclass

from .recent_past import PastLeavers

_FEWEST_SPANS = 2
_LEAST_FACTOR = 1.3
_STANDARD_ERRORS = 3
_EXPLAINED = 0.5  # of the gap


@dataclass(frozen=True)
class Departure:
    is_above: bool


@dataclass(frozen=True)
class ExpectedLeavers:
    """Of today's people, within so many steps."""

    steps: int
    people: int
    leavers: float
    known: int  # with a set end date
    calendar: float  # the mean factor on exit rates

    @property
    def share(self) -> float:
        return self.leavers / self.people


def departure_warning(ahead: ExpectedLeavers, recent: list[PastLeavers]) -> list[str]:
    """To follow `last_year`'s sentence."""
    shares = [each.share for each in recent if each.steps == ahead.steps]
    found = departure_of(ahead.share, ahead.people, shares, ahead.calendar, ahead.known)
    if found is None:
        return []
    return [
        f"The forecast is well {'above' if found.is_above else 'below'} each of those shares "
        f"({min(shares):.1%} to {max(shares):.1%}), and no trend or season explains it: it comes "
        "from how today's people differ from earlier ones. Check that the main drivers are "
        "recorded for them as they were before."
    ]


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
