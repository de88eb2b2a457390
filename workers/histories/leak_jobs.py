"""Rules for a job history, whose rows are often written up when they end.

Each period sees the row then in force, so what a row says of its own end is hindsight.
"""

import numpy as np

from ..people.findings import Finding
from ..stats.association import midranks, pearson, residuals
from .labels import kappa
from .leak_suspects import Suspect, leak_found, read_values

_FEWEST_ROWS, _MOST_CODES = 30, 30
_RESTATES = 0.9  # Cohen's kappa
_FOLLOWS_LENGTH = 0.5  # a rank correlation, among rows that have ended
_AS_CLOSELY = 0.8  # the same among open rows, as a share of that


def marks_last_rows(suspect: Suspect) -> Finding | None:
    """Such as a flag for each person's latest record, or the job that came next."""
    if (jobs := suspect.sample.jobs) is None or jobs.is_last.all():
        return None
    codes = read_values(suspect.column, jobs.row)[1]
    if len(np.unique(codes)) > min(_MOST_CODES, len(codes) / _FEWEST_ROWS + 2):
        codes = (codes > 0).astype(np.intp)
    says_last = np.bincount(codes, jobs.is_last) > np.bincount(codes) / 2
    if (agreement := kappa(says_last[codes], jobs.is_last)) < _RESTATES:
        return None
    return leak_found("it tells whether another job will follow", kappa=agreement)


def measures_its_row(suspect: Suspect) -> Finding | None:
    """Such as time or earnings in the job, or the date of the row's last change.

    A term that was agreed at the start also tells how long a row lasts. But it does not keep pace
    with the rows that are still open, as a running total does, nor is it the same for them all.
    """
    if (jobs := suspect.sample.jobs) is None or suspect.values is None:
        return None
    values = read_values(suspect.column, jobs.row)[0]
    assert values is not None
    if suspect.is_date:
        values = values - jobs.start
    ended, still_open = (~np.isnan(values) & (jobs.has_ended == each) for each in (True, False))
    if ended.sum() < _FEWEST_ROWS:
        return None
    # Rows that began lately cannot have lasted long, whatever they hold.
    own, length, start = (_ranks(each[ended]) for each in (values, jobs.length, jobs.start))
    correlation = pearson(residuals(own, start), residuals(length, start))
    if correlation < _FOLLOWS_LENGTH:
        return None
    if still_open.sum() >= _FEWEST_ROWS and np.ptp(values[still_open]):
        so_far = pearson(_ranks(values[still_open]), _ranks(jobs.length[still_open]))
        if so_far < _AS_CLOSELY * correlation:
            return None
    return leak_found("it was measured when its row ended", correlation=correlation)


def _ranks(values: np.ndarray) -> np.ndarray:
    return (ranks := midranks(values)) - ranks.mean()
