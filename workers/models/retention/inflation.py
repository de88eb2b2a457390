"""Numbers that rise for everyone with the calendar, as pay does.

Taken as they stand, they make today's people look like the well paid of earlier years.
"""

import numpy as np

from ...histories.timeline import Timeline

_FEWEST_PERIODS, _FEWEST_ROWS, _FEWEST_VALUES = 3, 20, 50
_QUARTILES = (0.25, 0.5, 0.75)
_LEAST_RISE = 0.03  # of the log, over the records
_LEAST_CORRELATION = 0.9  # of the log with time
_LEAST_AGREEMENT = 0.5  # the slowest quartile's growth over the fastest's
_LEAST_SPREAD = 0.05  # of people's rises, as a share of the usual one; age has none


def inflation_of(values: np.ndarray, anchor: np.ndarray, timeline: Timeline) -> float:
    """The growth of the log for each unit of `anchor`; 0 unless the quartiles rise alike."""
    change = timeline.change(values)
    rises = change[change > 0]
    if len(rises) < _FEWEST_ROWS or (values < 0).any() or len(np.unique(values)) < _FEWEST_VALUES:
        return 0.0
    low, usual, high = np.quantile(rises, _QUARTILES)
    if high - low < _LEAST_SPREAD * usual:
        return 0.0
    # The last period is left out, since it may be unfinished.
    rows = np.flatnonzero((values > 0) & (anchor < anchor.max()))
    rows = rows[np.argsort(anchor[rows], kind="stable")]
    times, starts, counts = np.unique(anchor[rows], return_index=True, return_counts=True)
    is_kept = counts >= _FEWEST_ROWS
    if is_kept.sum() < _FEWEST_PERIODS:
        return 0.0
    periods = np.split(values[rows], starts[1:])
    logs = np.log([np.quantile(periods[place], _QUARTILES) for place in np.flatnonzero(is_kept)])
    times = times[is_kept] - times[is_kept].mean()
    slopes = times @ logs / (times @ times)
    growth = float(slopes.mean())
    if growth * np.ptp(times) < _LEAST_RISE or slopes.min() < _LEAST_AGREEMENT * slopes.max():
        return 0.0
    return growth if np.corrcoef(times, logs.mean(axis=1))[0, 1] >= _LEAST_CORRELATION else 0.0


def real_history(values: np.ndarray, timeline: Timeline) -> list[np.ndarray]:
    """`Timeline.of_number`, net of each period's general rise: a freeze singles nobody out."""
    rows = timeline.continuing
    rows = rows[(values[rows] > 0) & (values[rows - 1] > 0)]
    rows = rows[np.argsort(timeline.period[rows], kind="stable")]
    counts = np.bincount(timeline.period[rows], minlength=timeline.period.max() + 1)
    ratios = np.split(values[rows] / values[rows - 1].astype(float), np.cumsum(counts)[:-1])
    is_known = counts >= _FEWEST_ROWS
    known = [np.median(ratios[period]) for period in np.flatnonzero(is_known)]
    rises = np.full(len(counts), np.median(known) if known else 1.0)
    rises[is_known] = known
    index = np.cumprod(rises)[timeline.period]
    return [each * index for each in timeline.of_number(values / index)]
