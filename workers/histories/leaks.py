"""Finds a column which gives away who leaves, because it was not known when its row says.

Only training people are looked at. Each rule asks for more than any honest predictor would show.
"""

from dataclasses import replace

import numpy as np

from ...shared.table import Column, Table
from ..people.findings import Finding, Role, first_finding
from ..people.vocabulary import is_named_for_exit
from ..stats.association import auroc, group_means, pearson, residuals
from .leak_births import OLDEST, YOUNGEST
from .leak_coverage import covers_by_outcome
from .leak_growth import grows_with_tenure, has_a_first_posting
from .leak_jobs import marks_last_rows, measures_its_row
from .leak_late import blank_in_short_records, filled_in_later
from .leak_marks import blanks_follow_exits, marks_leavers
from .leak_suspects import JudgedRows, Suspect, leak_found
from .spells import Histories

_FEWEST_A_SIDE, _FEWEST_ENDED = 15, 30
_PANEL_AUROC, _NUMBER_AUROC, _DATE_AUROC = 0.98, 0.97, 0.9
_TIME_LEFT_CORRELATION = 0.9
_YEARS_OF_RETIREMENT = 1  # on either side of the usual age
_MOST_RETIRE, _FEW_AS_OLD = 0.5, 0.15  # shares of leavers, and of stayers
_DAYS_AFTER_HIRE, _SHARE_AFTER_HIRE = 45, 0.05
_PLANNED = 0.2  # today's share of dates that lie ahead, over that in earlier periods


class LeakSample:
    """Judges columns by the spells at the places `training`."""

    def __init__(self, table: Table, histories: Histories, training: np.ndarray) -> None:
        self.sample = JudgedRows(table, histories, training)

    def leak(self, column: Column) -> Finding | None:
        if is_named_for_exit(column.name):
            return replace(leak_found("named for an exit"), rule="named_for_exit")
        rules = PANEL_RULES if self.sample.is_panel else TENURE_RULES
        # With `as_of`, the sample's table runs on to later rows of the joined ones.
        suspect = Suspect(self.sample.table[column.name], self.sample)
        return first_finding([covers_by_outcome, *rules], suspect)


def varies_only_on_exit_rows(suspect: Suspect) -> Finding | None:
    if np.ptp(suspect.codes) or np.ptp(suspect.column.groups().codes[suspect.sample.all_rows]):
        return None
    return leak_found("it varies only on exit rows")


def restates_period(suspect: Suspect) -> Finding | None:
    if suspect.values is None or not suspect.is_date:
        return None
    period = suspect.sample.period
    by_period = np.full(period.max() + 1, np.nan)
    by_period[period] = suspect.values
    if (suspect.values != by_period[period]).any():
        return None
    if suspect.sample.layout.event is None:
        return Finding(Role.UNUSABLE, "restates the period")
    return Finding(Role.LEAK, "restates the period, and gives the outcome away on exit rows")


def separates_leavers(suspect: Suspect) -> Finding | None:
    if suspect.values is None:
        return None
    known = ~np.isnan(suspect.values)
    leaves = suspect.sample.exits[-1][known]
    if min(leaves.sum(), (~leaves).sum()) < _FEWEST_A_SIDE:
        return None
    bar = _DATE_AUROC if suspect.is_date else _NUMBER_AUROC
    if suspect.sample.is_panel:
        bar = _PANEL_AUROC
    area = auroc(suspect.values[known], leaves) or 0.0
    if max(area, 1 - area) > bar and not suspect.predates_hire:
        return leak_found("it all but separates leavers from stayers", auroc=area)
    return None


def stops_at_retirement(suspect: Suspect) -> Finding | None:
    """Age at the exit, where most retire: they are at the top, and stayers just short of it.

    A true cause of leaving that singled them out so well would have shortened their service.
    """
    values, spells = suspect.values, suspect.spells
    if values is None or suspect.is_date or not suspect.is_measure:
        return None
    left, stayed = (side & ~np.isnan(values) for side in (spells.exited, ~spells.exited))
    if min(left.sum(), stayed.sum()) < _FEWEST_ENDED:
        return None
    usual = np.median(values[left])
    if not YOUNGEST < usual < OLDEST:
        return None
    retired = left & (np.abs(values - usual) <= _YEARS_OF_RETIREMENT)
    share = retired.sum() / left.sum()
    if (
        share < _MOST_RETIRE
        or np.mean(values[stayed] >= usual - _YEARS_OF_RETIREMENT) > _FEW_AS_OLD
    ):
        return None
    if np.median(spells.time[retired]) < np.median(spells.time[stayed]) or suspect.predates_hire:
        return None
    return leak_found("it was measured when the record ended", share=share)


def tells_time_left(suspect: Suspect) -> Finding | None:
    """Service or age as of the exit tells the time left, once that of the row is taken off."""
    sample, spells = suspect.sample, suspect.spells
    if suspect.values is None or suspect.is_dated_beside_hires or not sample.has_calendar:
        return None
    for keeper in [np.zeros(len(spells)), *sample.timekeepers]:
        known = np.flatnonzero(spells.exited & ~np.isnan(suspect.values + keeper))
        if len(known) > _FEWEST_ENDED * sample.rows_a_person:
            own, ahead, so_far = (
                _beyond_the_date(each[known], sample, known)
                for each in (suspect.values, spells.time, keeper)
            )
            partial = pearson(residuals(own, so_far), residuals(ahead, so_far))
            if abs(partial) > _TIME_LEFT_CORRELATION and not suspect.predates_hire:
                return leak_found("it tells when the spell will end", correlation=partial)
    return None


def dated_after_hire(suspect: Suspect) -> Finding | None:
    if suspect.values is None or not suspect.is_dated_beside_hires:
        return None
    known = ~np.isnan(suspect.values)
    later = np.count_nonzero(
        suspect.values[known] > suspect.spells.anchor[known] + _DAYS_AFTER_HIRE
    )
    if later > _SHARE_AFTER_HIRE * known.sum():
        wording = "dated after the hire, so it shows how long the person stayed"
        return Finding(Role.LEAK, wording, {"rows": int(later)})
    return None


def dated_after_its_period(suspect: Suspect) -> Finding | None:
    """Such as the last promotion, as of the export. A date that was planned is ahead today too."""
    sample = suspect.sample
    if suspect.all_values is None or not suspect.is_date or sample.period_days is None:
        return None
    then, today = np.split(suspect.all_values, [len(suspect.spells)])
    slack = sample.period_days + _DAYS_AFTER_HIRE
    later = np.mean(then > suspect.spells.anchor + slack)
    is_planned = np.count_nonzero(today > sample.last_anchor + slack) > _PLANNED * later * len(
        today
    )
    if later <= _SHARE_AFTER_HIRE or is_planned:
        return None
    wording = "dated after its row's period, so it shows how long the person stayed"
    return Finding(Role.LEAK, wording, {"share": round(float(later), 4)})


def _beyond_the_date(values: np.ndarray, sample: JudgedRows, rows: np.ndarray) -> np.ndarray:
    """What the rows' period, or their hire date, does not account for."""
    if sample.is_panel:
        return values - group_means(sample.period[rows], values)
    hired = sample.spells.origin[rows]
    return residuals(values - values.mean(), hired - hired.mean())


PANEL_RULES = (
    marks_leavers,
    blanks_follow_exits,
    varies_only_on_exit_rows,
    restates_period,
    dated_after_its_period,
    marks_last_rows,
    measures_its_row,
    separates_leavers,
    tells_time_left,
    filled_in_later,
    grows_with_tenure,
    has_a_first_posting,
)
TENURE_RULES = (
    marks_leavers,
    blanks_follow_exits,
    separates_leavers,
    dated_after_hire,
    tells_time_left,
    stops_at_retirement,
    grows_with_tenure,
    has_a_first_posting,
    blank_in_short_records,
)
