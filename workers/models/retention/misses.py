"""Whether counts that were forecast from earlier origins missed by more than chance allows."""

import pandas as pd

_MOST_MISSES = 1  # of three 90% intervals, two miss by chance 3 times in 100
_GROSS_MISS = 2.0  # times as far from the expected count as the interval's end


def counts_hold(rows: pd.DataFrame) -> bool:
    """A row for each origin, oldest first, has `expected`, `low`, `high`, `actual` and `held`."""
    latest = rows.iloc[-1]
    misses = int((~rows["held"]).sum())
    margin = max(latest.high - latest.expected, 1)
    if latest.actual < latest.expected:
        margin = max(latest.expected - latest.low, 1)
    is_gross = abs(latest.actual - latest.expected) > _GROSS_MISS * margin
    return misses <= _MOST_MISSES and not is_gross
