"""The rule that finds a joined table which has, or lacks, a person's rows because they left.

Exit interviews cover only leavers, and a system that deletes leavers covers only stayers. Either
way, having a value at all gives the outcome away, so every column of the table goes.
"""

import numpy as np
from scipy.special import pdtr

from ..people.findings import Finding
from ..stats.arrays import last_of_run, starts_of_runs
from ..stats.association import group_means
from .leak_suspects import JudgedRows, Suspect, leak_found

_HARDLY_ANY = 0.15  # of those expected
_BY_CHANCE = 0.01
_USUAL_WAIT = 0.98  # the quantile of the wait for a first row, past which one is overdue


def covers_by_outcome(suspect: Suspect) -> Finding | None:
    column, label = suspect.column, suspect.column.joined_from
    if label is None:
        return None
    sample, is_covered = suspect.sample.whole_people, column.has_joined_row
    spells, covered = sample.spells, is_covered[sample.spells.row]
    if covered.any() and not is_covered[sample.current_rows].any():
        return leak_found(f"{label} covers nobody who is still there")
    stays, usual = ~spells.exited, sample.usual[0]
    join = next(each for each in sample.table.joins if column.name in each.names.values())
    first = _once_a_person(join.last_row_of(spells.person) >= 0, sample)  # seen by a period or not
    never_left = np.bincount(spells.person, spells.exited)[spells.person] == 0  # unlike rehires
    if _hardly_any(never_left[first], group_means(sample.period, never_left)[first]):
        return leak_found(f"{label} covers hardly anyone but leavers")

    # Those who came back are in a system that deletes leavers, so only last spells are judged.
    is_final = spells.last_row == spells.last_row[last_of_run(starts_of_runs(spells.person))]
    with_row = _once_a_person(covered & is_final, sample)
    # Of late hires few have left yet, so exits are expected by the time that each was watched.
    expected = usual if sample.is_panel else spells.exited - sample.careers.exit_residuals
    if _hardly_any(spells.exited[with_row], expected[with_row]):
        return leak_found(f"{label} covers hardly any leavers")
    for are_due in _are_due(covered, sample) if column.is_dated else [is_final]:
        without = _once_a_person(~covered & are_due & is_final, sample)
        if _hardly_any(stays[without], 1 - usual[without]):
            return leak_found(f"{label} lacks hardly anyone but leavers")
    return None


def _are_due(covered: np.ndarray, sample: JudgedRows) -> list[np.ndarray]:
    """Rows of people who have waited for a first dated row longer than most did, and than any did.

    Newcomers, and everyone before the table's first date, have none for an honest reason.
    """
    if not covered.any() or not sample.is_panel:
        return []
    waited = np.minimum(sample.served, sample.period - sample.period[covered].min())
    waits = waited[_once_a_person(covered, sample)]
    return [waited > np.quantile(waits, _USUAL_WAIT), waited > waits.max()]


def _once_a_person(among: np.ndarray, sample: JudgedRows) -> np.ndarray:
    rows = np.flatnonzero(among)
    return rows[starts_of_runs(sample.spells.person[rows])]


def _hardly_any(happened: np.ndarray, chances: np.ndarray) -> bool:
    """By Poisson's distribution, which overstates the spread, and so errs towards keeping."""
    count, expected = happened.sum(), chances.sum()
    return bool(count < _HARDLY_ANY * expected and pdtr(count, expected) < _BY_CHANCE)
