"""Forecasts against what followed: by horizon, by tenth of risk, by group and by kind of exit."""

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ....shared.table.writing import frame_of
from ...models.retention.followed import Followed
from ...people.groups import SMALLEST_GROUP, members_of
from ...people.impact import audited_groups
from ...stats.arrays import distinct_codes
from ...stats.association import auroc


def metrics_table(followed: Followed) -> pd.DataFrame:
    """A row for each horizon by which some are known to have left and some to have stayed."""
    rows = []
    for horizon, stay in enumerate(followed.stay.T, 1):
        weights, left = followed.weights(horizon), followed.left_by(horizon)
        area = auroc(-stay, left, weights)
        if area is not None and (shares := followed.compare(horizon)):
            brier = np.average((stay - ~left) ** 2, weights=weights)
            plain = shares["actual"] * (1 - shares["actual"])
            found = {"horizon": horizon, "auroc": area, "brier": brier, **shares}
            rows.append({**found, "brier_no_features": plain, "n": np.count_nonzero(weights)})
    names = "horizon auroc brier predicted actual low high brier_no_features n"
    return frame_of(rows, names)


def calibration_table(followed: Followed, horizons: list[int]) -> pd.DataFrame:
    """Up to ten bands of equal size by forecast, with at least 25 rows in each."""
    rows = []
    for horizon in horizons:
        judged = np.flatnonzero(followed.reach >= horizon)
        order = judged[np.argsort(followed.stay[judged, horizon - 1], kind="stable")]
        for band, members in enumerate(np.array_split(order, np.clip(len(order) // 25, 1, 10)), 1):
            if shares := followed.take(members).compare(horizon):
                rows.append({"horizon": horizon, "band": band, "n": len(members), **shares})
    return frame_of(rows, "horizon band n predicted actual low high")


def groups_table(followed: Followed, columns: dict[str, Groups], horizon: int) -> pd.DataFrame:
    """Accuracy within each group that has a leaver to judge it by. Small ones are pooled."""
    rows = []
    for name, groups in columns.items():
        for label, members in members_of(audited_groups(groups, followed.person)).items():
            own = followed.take(members)
            if (people := len(distinct_codes(own.person))) < SMALLEST_GROUP:
                continue
            if (c := own.concordance()) and (shares := own.compare(horizon)):
                found = {"concordance": c.c, "low": c.low, "high": c.high, "horizon": horizon}
                rows.append({"by": name, "group": label, "people": people, **shares, **found})
    return frame_of(rows, "by group people concordance low high horizon predicted actual")


def causes_table(
    followed: Followed, causes: Groups, predicted: np.ndarray, horizons: list[int]
) -> pd.DataFrame:
    """Cumulative incidence of each kind of exit; the actual one is Aalen and Johansen's.

    A kind has a row only at horizons by which five people have left that way.
    """
    rows = []
    for horizon in horizons:
        weights = followed.weights(horizon)
        for cause, label in enumerate(causes.labels):
            risk = predicted[cause, :, horizon - 1]
            left = followed.left_by(horizon) & (causes.codes == cause)
            is_told = len(distinct_codes(followed.person[left & (weights > 0)])) >= SMALLEST_GROUP
            if is_told and (area := auroc(risk, left, weights)) is not None:
                mean, actual = (
                    risk[followed.reach >= horizon].mean(),
                    left @ weights / weights.sum(),
                )
                rows.append((label, horizon, area, mean, actual))
    return frame_of(rows, "reason horizon auroc predicted actual")
