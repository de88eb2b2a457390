"""Whether a score means the same in every protected group: `fairness.csv`."""

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ...people.groups import members_of
from ...people.impact import UNNAMED, audited_groups
from ...stats.moderation import cohens_d, compare_lines
from .cases import Cases
from .scores import score

OTHERS = "(all others)"
_FEWEST_FOR_VALIDITY = 10
_COLUMNS = [
    *["column", "group", "n", "predicted", "actual", "d", "intercept_p", "slope_p"],
    *["compared_with", "gap", "d_actual", "validity", "low", "high"],
    *["predicted_sd", "actual_sd"],
]


def fairness_table(cases: Cases) -> pd.DataFrame:
    rows = [
        {"column": column, **row}
        for column, groups in cases.protected.items()
        for row in _groups(cases, groups)
    ]
    return pd.DataFrame(rows, columns=pd.Index(_COLUMNS))


def _groups(cases: Cases, groups: Groups) -> list[dict[str, object]]:
    """Each group is compared with the largest, and that one's line with all the others'."""
    members = members_of(audited_groups(groups))
    largest = max(members, key=lambda label: (label not in UNNAMED, len(members[label])))
    reference, rows = members[largest], []
    for label, own in members.items():
        row = {"group": label, **_alone(cases, own)}
        if label != largest:
            row |= {
                "d": cohens_d(cases.predicted[own], cases.predicted[reference]),
                "d_actual": cohens_d(cases.actual[own], cases.actual[reference]),
                "compared_with": largest,
                **_lines(cases, own, reference),
            }
        elif len(others := np.setdiff1d(np.arange(len(cases)), own)):
            row |= {"d": 0, "d_actual": 0, "compared_with": OTHERS, **_lines(cases, own, others)}
        rows.append(row)
    return rows


def _alone(cases: Cases, own: np.ndarray) -> dict[str, float]:
    predicted, actual = cases.predicted[own], cases.actual[own]
    row = {"n": len(own), "predicted": predicted.mean(), "actual": actual.mean()}
    row |= {"predicted_sd": predicted.std(ddof=1), "actual_sd": actual.std(ddof=1)}
    if len(own) >= _FEWEST_FOR_VALIDITY:
        found = score(
            predicted[:, None], actual[:, None], "yes/no" if cases.is_yes_no else "number"
        )
        if found is not None:
            row |= {"validity": found.value, "low": found.low, "high": found.high}
    return row


def _lines(cases: Cases, own: np.ndarray, others: np.ndarray) -> dict[str, float]:
    both = np.concatenate([own, others])
    is_member = np.arange(len(both)) < len(own)
    return vars(
        compare_lines(cases.linear[both], cases.actual[both], is_member, is_yes_no=cases.is_yes_no)
    )
