"""What a score leads one to expect, and whom each cut on it takes: `expectancy.csv`, `cuts.csv`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ...models.selection.audit import ScoreEnd
from ...people.effects import level_means
from ...people.groups import SMALLEST_GROUP
from ...people.impact import cut_scores, judged_impact
from .cases import Cases

TOTAL = "all"
SELECTION_RATIOS = tuple(tenths / 10 for tenths in range(1, 10))
_BANDS = 5
_OF_A_CUT = ["cut", "outcome"]
_OF_A_GROUP = ["selected", "selection_rate", "impact_ratio", "p_value", "low", "high", "verdict"]


def expectancy_table(cases: Cases) -> pd.DataFrame:
    """Fifths of the predictions from the highest down, or fewer bands where people tie or are few.

    A band holds predictions of `from` or more, and below `to`.
    """
    shares = [band / _BANDS for band in range(1, _BANDS)]
    cuts, placed = [], 0
    for cut in cut_scores(cases.predicted, shares):
        reaching = int((cases.predicted >= cut).sum())
        if min(reaching - placed, len(cases) - reaching) >= SMALLEST_GROUP:
            cuts.append(cut)
            placed = reaching
    band = np.less.outer(cases.predicted, cuts).sum(axis=1)
    means = level_means(Groups(band, [""] * (len(cuts) + 1)), cases.actual)
    sizes = means["n"].to_numpy()
    table = pd.DataFrame(
        {
            "band": np.arange(1, len(sizes) + 1),
            "from": [*cuts, np.nan],
            "to": [np.nan, *cuts],
            "n": sizes,
            "predicted": np.bincount(band, cases.predicted) / sizes,
            "actual": means["outcome"],
            "low": means["low"],
            "high": means["high"],
        }
    )
    if not cases.is_yes_no:
        table["above_average"] = np.bincount(band, cases.actual > cases.actual.mean()) / sizes
    return table


def cuts_table(
    cases: Cases, ratios: Sequence[float], ends: tuple[ScoreEnd, ScoreEnd]
) -> pd.DataFrame:
    """For each selection ratio, a row for everyone and one for each protected group."""
    first, other = (_from_one_end(cases, ratios, end) for end in ends)
    reverse = other.loc[:, [*_OF_A_CUT, *_OF_A_GROUP]].add_suffix(ends[1].suffix)
    return first.assign(end=ends[0].name).join(reverse)


def _from_one_end(cases: Cases, ratios: Sequence[float], end: ScoreEnd) -> pd.DataFrame:
    merit, rows = end.sign * cases.predicted, []
    for ratio, cut in zip(ratios, cut_scores(merit, ratios), strict=True):
        passes = merit >= cut
        count = int(passes.sum())
        # Where a handful are left out, the mean of the others gives theirs away.
        can_show = count >= SMALLEST_GROUP and not 0 < len(cases) - count < SMALLEST_GROUP
        shared = {
            "selection_ratio": ratio,
            "cut": end.sign * cut + 0.0,
            "outcome": cases.actual[passes].mean() if can_show else np.nan,
        }
        total = {"column": TOTAL, "group": TOTAL, "n": len(cases), "selected": count}
        rows.append(shared | total | {"selection_rate": count / len(cases), "verdict": ""})
        if cases.protected:
            groups = judged_impact(cases.protected, passes.astype(float))
            rows += [shared | each for each in groups.to_dict("records")]
    columns = ["selection_ratio", *_OF_A_CUT, "column", "group", "n", *_OF_A_GROUP]
    return pd.DataFrame(rows, columns=pd.Index(columns))
