"""What would flatter the results: columns that restate the outcome, and copied rows."""

import math

import numpy as np
import pandas as pd

from ...shared.table import Column, Table
from .binning import MOST_LABELS
from .kernel import Dataset, measure
from .scores import midranks, score

GIVES_AWAY = "gives the outcome away"

_SHARE_OF_ENTROPY = 0.9
_RANK_CORRELATION = 0.98
_AUROC = 0.995
_DEVIATES = 5  # in a small table, a close match may be luck
_SPARE_BITS = 20


def gives_away(
    column: Column, rows: np.ndarray, classes: np.ndarray, numbers: np.ndarray | None = None
) -> bool:
    """Whether the column alone all but settles the `classes`, or the `numbers`, of these rows."""
    known = ~column.missing[rows]
    values = (column.groups().codes if column.kind == "category" else column.positions())[rows]
    codes = np.zeros(len(rows), np.int64)
    _, place, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if column.kind == "category" or len(counts) <= MOST_LABELS:
        commonness = np.argsort(np.argsort(-counts, kind="stable"))
        codes[known] = 1 + np.minimum(commonness, 4 * MOST_LABELS)[place]
    else:
        codes[known] = 1 + midranks(values[known]) * MOST_LABELS // known.sum()
    found = measure(Dataset(codes[:, None], classes), [[0]])
    if found.standardised[0] < _DEVIATES:
        return False
    chance = found.null_mean[0]
    if found.transmission[0] - chance >= _SHARE_OF_ENTROPY * (entropy(classes) - chance):
        return True
    if column.kind == "category" or known.mean() < 0.5:
        return False
    ranks = midranks(values[known])[:, None]
    if numbers is not None:
        match = score(ranks, midranks(numbers[known])[:, None], "number")
        return match is not None and abs(match.value) >= _RANK_CORRELATION
    match = score(ranks, 1.0 * classes[known, None], "yes/no") if classes.max() == 1 else None
    return match is not None and max(match.value, 1 - match.value) >= _AUROC


def copied_rows(table: Table) -> np.ndarray:
    """Rows that repeat an earlier one but for an id, if they are over 1% and chance is ruled out.

    In a narrow table different people often answer alike, so there no row counts as a copy.
    """
    rows = len(table)
    same, bits = np.zeros(rows, np.int64), 0.0
    for column in table.columns:
        if column.problem:
            continue
        values = column.groups().codes if column.kind == "category" else column.positions()
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        if column.distinct == rows and not (values % 1).any():
            continue
        same = pd.factorize(same * rows + codes)[0]
        if same.max() + 1 >= 0.99 * rows:
            return np.zeros(rows, bool)
        bits -= math.log2(np.square(np.bincount(codes) / rows).sum())
    return pd.Series(same).duplicated().to_numpy() & (bits > 2 * math.log2(rows) + _SPARE_BITS)


def entropy(classes: np.ndarray) -> float:
    """In bits."""
    shares = np.unique(classes, return_counts=True)[1] / len(classes)
    return float(-(shares * np.log2(shares)).sum())
