"""The mean outcome at each level of a feature, with a 90% interval: the rows of `effects.csv`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ...shared.table import Groups
from ..stats.intervals import wilson
from .groups import head_counts, with_missing

_COLUMNS = {"n": np.int64, "outcome": float, "low": float, "high": float}


def effects_table(
    levels: Mapping[str, Groups], outcome: np.ndarray, people: np.ndarray | None = None
) -> pd.DataFrame:
    """`level_means` for each feature in turn: `feature, level, n, outcome, low, high`."""
    if not levels:
        return pd.DataFrame(columns=pd.Index(["feature", "level", *_COLUMNS])).astype(_COLUMNS)
    parts = [_level_columns(groups, outcome, people) for groups in levels.values()]
    features = np.array(list(levels), object).repeat([len(part["n"]) for part in parts])
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return pd.DataFrame({"feature": features, **columns})


def level_means(
    groups: Groups, outcome: np.ndarray, people: np.ndarray | None = None
) -> pd.DataFrame:
    """One row for each level that occurs, in the order of its labels, with the missing last.

    Rows whose outcome is NaN are skipped, and `n` counts the rest. An outcome of only 0 and 1 gets
    Wilson's interval, and any other Student's, which is NaN for a level with one row. With
    `people`, each row's person, `n` counts people and the interval allows for their rows.
    """
    return pd.DataFrame(_level_columns(groups, outcome, people))


def _level_columns(
    groups: Groups, outcome: np.ndarray, people: np.ndarray | None
) -> dict[str, np.ndarray]:
    groups, known = with_missing(groups), ~np.isnan(outcome)
    codes, outcome, count = groups.codes[known], outcome[known].astype(float), len(groups.labels)
    people = None if people is None else people[known]
    rows, n = np.bincount(codes, minlength=count), head_counts(codes, count, people)
    mean = np.bincount(codes, outcome, count) / np.maximum(rows, 1)
    size = effective_sizes(codes, outcome - mean[codes], count, people)
    with np.errstate(divide="ignore", invalid="ignore"):
        if np.isin(outcome, (0, 1)).all():
            low, high = wilson(mean, size)
        else:
            variance = np.bincount(codes, (outcome - mean[codes]) ** 2, count) / rows * n / (n - 1)
            half = stdtrit(n - 1, 0.95) * np.sqrt(variance / size)
            low, high = mean - half, mean + half
    labels = np.array(groups.labels, object)
    columns = {"level": labels, "n": n, "outcome": mean, "low": low, "high": high}
    return {name: values[n > 0] for name, values in columns.items()}


def effective_sizes(
    codes: np.ndarray, deviations: np.ndarray, count: int, people: np.ndarray | None
) -> np.ndarray:
    """Each group's rows over its design effect (Kish): as many independent rows tell as much."""
    rows = np.bincount(codes, minlength=count)
    if people is None:
        return rows
    pairs, pair = np.unique(people.astype(np.int64) * count + codes, return_inverse=True)
    by_row = np.bincount(codes, deviations**2, count)
    by_person = np.bincount(pairs % count, np.bincount(pair, deviations) ** 2, count)
    sizes = np.bincount(pairs % count, minlength=count).astype(float)
    np.divide(rows * by_row, by_person, out=sizes, where=by_person > 0)
    return np.minimum(sizes, rows)
