"""What a report may say of a column's values: nothing that points to one person."""

import numpy as np

from .grouping import Groups
from .kinds import Kind
from .periods import period_labels

_FEWEST_ROWS = 5
_MOST_LABELS, _LONGEST = 5, 40


def common_labels(groups: Groups) -> str:
    counts = np.bincount(groups.codes[groups.codes >= 0], minlength=len(groups.labels))
    codes = np.flatnonzero(counts >= _FEWEST_ROWS)[:_MOST_LABELS]
    labels = [groups.labels[code] for code in codes]
    common = [each if len(each) <= _LONGEST else f"{each[:_LONGEST]}…" for each in labels]
    return ", ".join([*common, "…"] if 0 < len(common) < len(groups.labels) else common)


def span(kind: Kind, values: np.ndarray, unit: str) -> str:
    """From the fifth lowest value to the fifth highest, since an extreme is one person's."""
    known = values[~np.isnan(values)]
    if kind == "yes/no":
        yes = int(known.sum())
        return f"{yes:,} yes" if min(yes, len(known) - yes) >= _FEWEST_ROWS else ""
    if len(known) < 2 * _FEWEST_ROWS:
        return ""
    places = [_FEWEST_ROWS - 1, len(known) - _FEWEST_ROWS]
    ends = np.sort(known)[places].astype(float)  # NumPy sorts sooner than it partitions twice.
    texts = [f"{end:.7g}" for end in ends] if kind == "number" else period_labels(ends, unit)
    is_whole = ends[0] == known.min() and ends[1] == known.max()
    return " to ".join(texts) if is_whole else "mostly " + " to ".join(texts)
