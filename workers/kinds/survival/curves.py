"""How long people have stayed from their hire: Kaplan-Meier curves, and early attrition."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ....shared.table.writing import frame_of
from ...histories import Histories, Spells
from ...histories.calendar import DAYS_A_YEAR, step_days
from ...histories.periods_ahead import size_and_unit, steps_a_year
from ...histories.spells import Jobs
from ...models.retention.stints import Stints, has_snapshots
from ...people.groups import SMALLEST_GROUP, members_of, taken
from ...people.impact import audited_groups
from ...stats.life_tables import LifeTable

COHORT = "hire cohort"
EARLY_DAYS = {"90 days": 90.0, "1 year": DAYS_A_YEAR}
_MOST_POINTS = 600
_NEAR_ENOUGH = 0.05  # three months may stand for 90 days
_ROUNDING = 1e-9  # in steps


@dataclass(frozen=True)
class Tenures:
    """One entry a spell, in steps from its hire."""

    entry: np.ndarray  # negative for those watched from the hire, whose first day counts too
    time: np.ndarray
    exited: np.ndarray
    person: np.ndarray
    is_hire_known: np.ndarray  # it is not for those in a panel's first snapshot
    by: dict[str, Groups]  # as at the hire
    cohorts: Groups | None  # -1 for those hired before the records began


def tenures_of(
    histories: Histories, stints: Stints | None, by: dict[str, Groups], unmarked: np.ndarray
) -> Tenures:
    """`by` has a group for each stint. An exit on a row that is `unmarked` only censors."""
    spells, cohorts = histories.spells, None
    if histories.jobs and stints:
        spells, by = _from_hire(histories.jobs, stints, histories.step), taken(by, stints.begins)
    is_known = np.ones(len(spells), bool)
    if has_snapshots(histories):
        assert stints is not None
        spells, by = spells.from_first_rows(stints.begins), taken(by, stints.begins)
        # The period before shows that they were not there yet.
        is_known = np.isin(spells.origin - 1, stints.edges)
        cohorts = _panel_cohorts(histories, spells.origin, spells.anchor, is_known)
    elif stints is not None:
        cohorts = _years(spells.anchor, spells.entry == 0)
    entry = np.where(spells.entry > 0, spells.entry, -1.0)
    exited = spells.exited & ~unmarked[spells.last_row]
    return Tenures(entry, spells.time, exited, spells.person, is_known, by, cohorts)


def _from_hire(jobs: Jobs, stints: Stints, step: str) -> Spells:
    """A job history's spells. One that lies outside the records ends before it is entered."""
    since, now, length = stints.edges[0] + 1, stints.edges[-1], step_days(step)
    first = jobs.begins
    start, end = jobs.start[first], jobs.end[first]
    time = np.where(start > now, -np.inf, (np.minimum(end, now) - start) / length)
    exited = jobs.is_exit[first] & (end <= now)
    spells = Spells.undated(jobs.last_row[first], jobs.person[first], time, exited)
    return replace(spells, entry=np.maximum(since - start, 0) / length, anchor=start)


def _years(days: np.ndarray, is_counted: np.ndarray) -> Groups:
    years = days.astype("datetime64[D]").astype("datetime64[Y]")
    distinct, codes = np.unique(years, return_inverse=True)
    return Groups(np.where(is_counted, codes, -1), [str(year) for year in distinct])


def _panel_cohorts(
    histories: Histories, origin: np.ndarray, anchor: np.ndarray, is_known: np.ndarray
) -> Groups:
    """Those of the first snapshot are a cohort too, whose time runs from that snapshot."""
    if (steps_a_year(histories.step) or 1) > 1:
        cohorts = _years(anchor, is_known)
    else:
        cohorts = Groups(np.where(is_known, origin, -1).astype(np.intp), histories.calendar)
    codes = np.where(origin == 0, 0, np.where(is_known, cohorts.codes + 1, -1))
    return Groups(codes, [f"{histories.calendar[0]} or earlier", *cohorts.labels])


def curves_table(tenures: Tenures, step: str) -> pd.DataFrame:
    """At each whole step at which five or more were being watched."""
    size, unit = size_and_unit(step)
    longest = int(tenures.time.max())
    steps = np.arange(0.0, longest + 1, longest // _MOST_POINTS + 1)
    rows = []
    for name, label, members in _parts(tenures):
        points = zip(*_estimates(tenures, members, steps, steps + _ROUNDING), strict=True)
        rows += [(name, label, round(at * size, 9), *rest, unit) for at, *rest in points]
    return frame_of(rows, "by group tenure at_risk staying low high unit")


def early_attrition_table(tenures: Tenures, histories: Histories) -> pd.DataFrame:
    """The share of hires who left within each span that the records are fine enough to show."""
    spans = _early_spans(tenures, histories)
    words = {moment: name for name, moment in spans.items()}
    moments = np.array(list(spans.values()))
    # A length of service of 12 months means that they were completed.
    margin = -_ROUNDING if histories.layout.shape == "durations" else _ROUNDING
    rows = []
    for name, label, members in _parts(tenures):
        if tenures.is_hire_known[members].all():
            hires = int((tenures.entry[members] < 0).sum())
            points = zip(*_estimates(tenures, members, moments, moments + margin), strict=True)
            rows += [
                (name, label, words[at], hires, *np.round([1 - stay, 1 - high, 1 - low], 9))
                for at, _, stay, low, high in points
            ]
    return frame_of(rows, "by group within hires left low high")


def _early_spans(tenures: Tenures, histories: Histories) -> dict[str, float]:
    """In steps."""
    if not (per_year := steps_a_year(histories.step)):
        return {}
    spans = {name: days / DAYS_A_YEAR * per_year for name, days in EARLY_DAYS.items()}
    size, _ = size_and_unit(histories.step)
    if has_snapshots(histories):
        grain = 1.0
    elif histories.layout.shape == "durations" and not (np.round(tenures.time * size, 6) % 1).any():
        grain = 1 / size
    else:
        return spans
    whole = {name: round(span / grain) * grain for name, span in spans.items()}
    return {name: at for name, at in whole.items() if abs(at / spans[name] - 1) < _NEAR_ENOUGH}


def _parts(tenures: Tenures) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each curve's column, group and members. A curve needs five who were watched from its start,
    since one of late entrants alone would leave out the exits of the first years."""
    is_watched = tenures.time > tenures.entry
    hires = np.flatnonzero(is_watched & tenures.is_hire_known)
    columns = {"all": (Groups(np.zeros(len(is_watched), np.int32), ["all"]), hires)}
    columns |= {name: (groups, hires) for name, groups in tenures.by.items()}
    if tenures.cohorts:
        columns[COHORT] = tenures.cohorts, np.flatnonzero(is_watched & (tenures.cohorts.codes >= 0))
    for name, (groups, rows) in columns.items():
        pooled = audited_groups(Groups(groups.codes[rows], groups.labels), tenures.person[rows])
        for label, places in members_of(pooled).items():
            members = rows[places]
            from_start = tenures.person[members[tenures.entry[members] < 0]]
            if len(np.unique(from_start)) >= SMALLEST_GROUP:
                yield name, label, members


def _estimates(
    tenures: Tenures, members: np.ndarray, moments: np.ndarray, through: np.ndarray
) -> list[np.ndarray]:
    """The moments with five at risk, how many were, and the share staying `through` each."""
    entry, time = tenures.entry[members], tenures.time[members]
    entered, gone = (np.searchsorted(np.sort(each), moments - _ROUNDING) for each in (entry, time))
    at_risk = entered - gone
    shown = at_risk >= SMALLEST_GROUP
    table = LifeTable.of(time, tenures.exited[members], entry=entry)
    shares = table.survival_with_interval(through[shown], at_risk[shown])
    return [moments[shown], at_risk[shown], *(each.round(9) for each in shares)]
