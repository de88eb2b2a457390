"""Stretches at the end of the records with far fewer hires or exits than in earlier years."""

from dataclasses import dataclass, replace

import numpy as np

from ...shared.errors import Answer, Question
from ...shared.questions import ask
from ..report.wording import counted
from .calendar import DAYS_A_YEAR
from .spells import Histories, Layout

THIN = 0.25  # of the usual events; with fewer, the records have stopped
_LEAST_EVIDENCE = 5  # a log-likelihood ratio, that they have
# Exits alone must fall further, since their rate does move.
_THIN_EXITS, _LEAST_EVIDENCE_OF_EXITS = 0.1, 10
YEARS_COMPARED = 2


@dataclass(frozen=True)
class Lull:
    since: float
    seen: int
    usual: float


def thins_out(days: np.ndarray, until: float) -> float:
    """The day after which these sorted days are plainly rarer than usual; `until` if none is."""
    starts = np.unique(days[days < until])
    place = _plainest_fall(*seen_and_usual(days, starts, until), THIN, _LEAST_EVIDENCE)
    return until if place is None else float(starts[place])


def lull_in_exits(
    hires: np.ndarray, exits: np.ndarray, starts: np.ndarray, until: float, slack: float = 0
) -> Lull | None:
    """The one from any of `starts` to `until`, if there is one.

    A yearly round of exits may come `slack` days earlier or later than it did before.
    """
    hires, exits = np.sort(hires), np.sort(exits)
    starts = np.unique(starts[starts < until - slack])
    seen = seen_and_usual(exits, starts, until)[0]
    # A stretch of about a year holds the round however it is moved, so it is also trimmed.
    trim = np.minimum(slack, (until - starts) / 4)
    moves = [(-slack, -slack), (0, 0), (slack, slack), (trim, -trim)]
    usual = np.min([seen_and_usual(exits, starts + a, until + b)[1] for a, b in moves], axis=0)
    staff, before = (
        np.searchsorted(hires, days, side="right") - np.searchsorted(exits, days, side="right")
        for days in (starts, starts - _shift(until - starts))
    )
    usual = usual * np.minimum(staff / np.maximum(before, 1), 1)
    place = _plainest_fall(seen, usual, _THIN_EXITS, _LEAST_EVIDENCE_OF_EXITS)
    if place is None:
        return None
    return Lull(float(starts[place]), int(seen[place]), float(usual[place]))


def is_unrecorded(layout: Layout, lull: Lull, first: str, last: str) -> bool:
    """Whether the lull's exits are missing from the file. It asks, unless `few_exits` says."""
    if layout.few_exits is None:
        text = (
            f"From {first} to {last} the file has {counted(lull.seen, 'exit')}, where the same "
            f"season of earlier years had {lull.usual:,.0f} or more. Did so few leave?"
        )
        answers = [
            Answer(f"No, some are not yet recorded; go from {first}", {"few_exits": "unrecorded"}),
            Answer("Yes, every exit is there", {"few_exits": "real"}),
        ]
        ask(Question(layout.end or layout.event or layout.period or "end", text, answers))
    return layout.few_exits == "unrecorded"


def with_end_moved(found: Histories, given: Layout, until: str) -> Histories:
    """For records that were read again up to their lull. `given` has the user's own answers."""
    layout = replace(found.layout, later_ends=given.later_ends, few_exits=given.few_exits)
    moved = (
        f"Exits are not all recorded after {found.facts['as_of']}, so the forecast is from then, "
        f"and not from {until}."
    )
    return replace(found, layout=layout, notes=[moved, *found.notes])


def seen_and_usual(
    days: np.ndarray, starts: np.ndarray, until: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The count of days from each start on, and the least in the same season of earlier years."""

    def count(back: np.ndarray | float) -> np.ndarray:
        first, last = (np.searchsorted(days, day - back, side="right") for day in (starts, until))
        return last - first

    shift, earliest = _shift(until - starts), days.min(initial=np.inf)
    usual = count(shift)
    for years in range(1, YEARS_COMPARED):
        back = shift + years * DAYS_A_YEAR
        usual = np.where(starts - back >= earliest, np.minimum(usual, count(back)), usual)
    return count(0.0), usual


def _shift(length: np.ndarray) -> np.ndarray:
    """The whole years, in days, by which a stretch must go back to be clear of itself."""
    return np.ceil(length / DAYS_A_YEAR) * DAYS_A_YEAR


def _plainest_fall(seen: np.ndarray, usual: np.ndarray, share: float, least: float) -> int | None:
    evidence = usual - seen - seen * np.log(np.maximum(usual, 1) / np.maximum(seen, 1))
    # This peaks where the rate falls below `share`, so no stretch of real records is given away.
    shortfall = share * usual - seen
    is_thin = (shortfall >= 0) & (evidence >= least)
    return int(np.argmax(np.where(is_thin, shortfall, -1))) if is_thin.any() else None
