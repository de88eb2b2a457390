"""The mean outcome at each level of a feature, with a 90% interval: the rows of `effects.csv`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ...shared.table import Groups

MISSING = "(missing)"
Z_90 = 1.6448536269514722

_COLUMNS = {"n": np.int64, "outcome": float, "low": float, "high": float}


def effects_table(
    levels: Mapping[str, Groups], outcome: np.ndarray, *, people: np.ndarray | None = None
) -> pd.DataFrame:
    """`level_means` for each feature in turn: `feature, level, n, outcome, low, high`."""
    frames = [
        level_means(groups, outcome, people=people).assign(feature=feature)
        for feature, groups in levels.items()
    ]
    columns = ["feature", "level", *_COLUMNS]
    if not frames:
        return pd.DataFrame(columns=pd.Index(columns)).astype(_COLUMNS)
    return pd.concat(frames, ignore_index=True).loc[:, columns]


def level_means(
    groups: Groups, outcome: np.ndarray, *, people: np.ndarray | None = None
) -> pd.DataFrame:
    """One row for each level that occurs, in the order of its labels, with code -1 last as missing.

    Rows whose outcome is NaN are skipped, and `n` counts the rest. An outcome of only 0 and 1 gets
    Wilson's interval, and any other Student's, which is NaN for a level with one person.

    `people` is each row's code for its person. One person's rows then count as a cluster: the
    variance is the sandwich estimate (Liang and Zeger 1986), and Wilson's interval takes the
    effective sample size that follows from it, at most `n` (Korn and Graubard 1998).
    """
    labels = [*groups.labels, MISSING]
    known = ~np.isnan(outcome)
    codes = np.where(groups.codes < 0, len(labels) - 1, groups.codes)[known].astype(np.int64)
    outcome = outcome[known].astype(float)

    def total(values: np.ndarray | None, level: np.ndarray = codes) -> np.ndarray:
        return np.bincount(level, values, len(labels))

    n = total(None)
    mean = total(outcome) / np.maximum(n, 1)
    residual, level = outcome - mean[codes], codes
    if people is not None:
        person = np.unique(people[known], return_inverse=True)[1]
        pairs, cluster = np.unique(person * len(labels) + codes, return_inverse=True)
        residual, level = np.bincount(cluster, residual), pairs % len(labels)
    clusters = total(None, level)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = total(residual**2, level) / n**2
        if np.isin(outcome, (0, 1)).all():
            spread = mean * (1 - mean)
            can_tell = (variance > 0) & (clusters > 1)
            low, high = wilson(mean, np.where(can_tell, np.minimum(spread / variance, n), clusters))
        else:
            half = stdtrit(clusters - 1, 0.95) * np.sqrt(variance * clusters / (clusters - 1))
            low, high = mean - half, mean + half
    frame = pd.DataFrame({"level": labels, "n": n, "outcome": mean, "low": low, "high": high})
    return frame.loc[n > 0].reset_index(drop=True)


def wilson(share: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ends of Wilson's 90% score interval for a share of `n`."""
    pull = Z_90**2 / n
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)
