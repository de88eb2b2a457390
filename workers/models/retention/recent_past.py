"""Who left in each of the last years, counted as a forecast counts them."""

import math
from dataclasses import dataclass

import numpy as np

from ...histories import Histories
from ...histories.calendar import count_of
from ...histories.periods_ahead import steps_a_year
from ...report.wording import counted
from ...stats.arrays import last_of_run
from .outlook import span_words
from .stints import Stints

_NEARLY_A_YEAR = 0.02
_SPANS_RECALLED = 3


@dataclass(frozen=True)
class PastLeavers:
    """What a forecast counts, for a span that is over: of those there at its start, who left."""

    since: str
    steps: int
    people: int
    leavers: int

    @property
    def share(self) -> float:
        return self.leavers / self.people


def recent_leavers(stints: Stints, step: str) -> list[PastLeavers]:
    """For the last few years, or periods, the latest first. A shorter past is one span."""
    steps = max(round(steps_a_year(step) or 1), 1)
    last = last_of_run(stints.begins)
    left = np.where(stints.is_lost, np.inf, stints.stop)[last]
    ago, until, found = stints.steps_ago, len(stints.moments) - 1, []
    while until > 0 and len(found) < _SPANS_RECALLED:
        earlier = np.flatnonzero(ago >= ago[until] + steps)
        if found and not len(earlier):
            break
        since = int(earlier[-1]) if len(earlier) else 0
        there = (stints.start <= stints.moments[since]) & (stints.stop > stints.moments[since])
        if not there.any():
            break
        leavers = int((left[there] <= stints.moments[until]).sum())
        span = int(ago[since] - ago[until])
        found.append(PastLeavers(stints.moment_labels[since], span, int(there.sum()), leavers))
        until = since
    return found


def last_year(recent: list[PastLeavers], histories: Histories, steps: int) -> list[str]:
    """Counted as a forecast is, so that the two can be compared. Durations have no last year, and
    give the share who leave within `steps` at their average rate."""
    if histories.layout.shape == "durations":
        spells = histories.spells
        rate = spells.exited.sum() / (spells.time - spells.entry).sum()
        share, span = -math.expm1(-rate * steps), span_words(steps, histories)
        return [f"At the average rate on record, {share:.1%} of people leave within {span}."]
    if not recent:
        return []
    last, *before = recent
    span = count_of(last.steps, histories.step)
    years = last.steps / (steps_a_year(histories.step) or math.inf)
    lead = "Last year" if abs(years - 1) < _NEARLY_A_YEAR else "Lately"
    since = last.since if histories.dated else f"{histories.layout.period} {last.since}"
    sentence = (
        f"{lead}, {last.leavers:,} of the {counted(last.people, 'person', 'people')} there as of "
        f"{since} left within {span} ({last.share:.1%})."
    )
    if shares := [f"{each.share:.1%}" for each in before if each.steps == last.steps]:
        sentence += f" Before that it was {', and before that '.join(shares)}."
    return [sentence]
