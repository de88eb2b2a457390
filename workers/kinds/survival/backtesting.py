"""The forecast from one earlier origin, against what followed and against last year's rate."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ....shared.table.writing import frame_of
from ...histories.calendar import day_label
from ...models.retention.fitting.backtests import model_at, staff_at, with_marked_share
from ...models.retention.fitting.origins import Origin
from ...models.retention.fitting.study import SurvivalJob, SurvivalStudy
from ...models.retention.followed import followed_since, share_gone
from ...models.retention.headcount import headcount_table
from ...models.retention.outlook import HIGH_RISK
from ...people.groups import members_of, taken
from ...people.impact import audited_groups, select
from ...stats.association import auroc
from ...stats.concordance import Concordance

_COLUMNS = (
    "is_total by group origin horizon current expected low high actual held last_rate "
    "is_ranked auroc riskiest_fifth marked_expected marked_actual"
)


@dataclass(frozen=True)
class OriginRecord:
    back: int  # steps before the records end
    table: pd.DataFrame  # leavers: in all by horizon, and by group at the record's horizon
    concordance: Concordance | None
    tells_kinds: bool  # whether its risks were of the marked exits, and not of all


def follow_origin(job: SurvivalJob, back: int) -> OriginRecord:
    study, model = job.prepared_as(SurvivalStudy), job.result_of(model_at, back=back)
    origin, year = Origin.of(study.histories, back), study.plan.record_horizon
    hazards, staff = model.hazards, staff_at(study, origin)
    stay = np.concatenate([hazards.stay(each) for each in staff.blocks()])
    if study.causes and study.causes.is_last_unmarked:
        hazards = with_marked_share(job, back, hazards)
    # The ranking is judged as the list is made: by the exits that `event` marks.
    risk = 1 - stay
    if hazards.is_last_unmarked:
        risk = np.concatenate([hazards.leave_by_cause(each)[0] for each in staff.blocks()])
    is_marked = study.for_report.marked_exits(study.spells.take(origin.rows))
    followed = followed_since(study.histories, origin, stay)
    by = {name: audited_groups(groups) for name, groups in taken(study.by, origin.rows).items()}
    forecast = headcount_table(stay, by, model.error, job.rng("intervals", back), groups_at=year)
    members = {name: members_of(groups) for name, groups in by.items()}
    last_year = _YearBefore(study, origin)
    label = day_label(origin.axis.today)
    if study.is_panel:
        label = study.histories.calendar[int(origin.moment)]
    rows = []
    for place, (name, group, horizon, current, expected, _, fewest, most) in enumerate(
        forecast.itertuples(index=False)
    ):
        is_total = place < stay.shape[1]
        places = np.arange(len(stay)) if is_total else members[name][group]
        own = followed.take(places)
        if (share := share_gone(own, horizon)) is None:
            continue
        actual, low, high = round(share * current), current - most, current - fewest
        before = last_year.share_gone(horizon, None if is_total else study.by[name], group)
        counts = expected, low, high, actual, low <= actual <= high, round(before * current, 6)
        left = own.left_by(horizon) & is_marked[places]
        ranks = _ranks(risk[places, horizon - 1], left, own.weights(horizon))
        rows.append((is_total, name, group, label, horizon, current, *counts, *ranks))
    concordance = followed.concordance() if back == study.plan.backtest_steps else None
    return OriginRecord(back, frame_of(rows, _COLUMNS), concordance, hazards.is_last_unmarked)


def backtest_table(origin: OriginRecord) -> pd.DataFrame:
    """The same figures, counting those who stay."""
    rows = origin.table.loc[origin.table["is_total"]]
    leavers = {"expected": "expected", "low": "high", "high": "low", "actual": "actual"}
    stayers = {name: (rows["current"] - rows[gone]).round(6) for name, gone in leavers.items()}
    return rows.loc[:, ["horizon", "current"]].assign(**stayers, held=rows["held"])


class _YearBefore:
    """What became of those who were there a year before an origin, as far as it was known."""

    def __init__(self, study: SurvivalStudy, origin: Origin) -> None:
        self._steps = study.plan.record_horizon
        known = replace(study.histories, spells=origin.then, now=origin.moment)
        # Further back only if a panel lacks that period.
        for back in range(self._steps, max(int(origin.moment), self._steps) + 1):
            earlier = Origin.of(known, back)
            if len(earlier.rows):
                self._rows = earlier.rows
                self._all = followed_since(known, earlier, np.ones((len(self._rows), self._steps)))
                if self._all.time.any():
                    return
        self._rows = origin.rows[:0]
        self._all = followed_since(known, origin, np.ones((len(origin.rows), 1))).take(self._rows)

    def share_gone(self, horizon: int, groups: Groups | None, label: str) -> float:
        """Had every year been like it. A group that had nobody then gets everyone's rate."""
        own = self._all
        if groups is not None and label in groups.labels:
            members = np.flatnonzero(groups.codes[self._rows] == groups.labels.index(label))
            own = own.take(members) if len(members) else own
        years, rest = divmod(horizon, self._steps)
        whole, part = (share_gone(own, steps) or 0.0 for steps in (self._steps, rest))
        return 1 - (1 - whole) ** years * (1 - part)


def _ranks(
    risk: np.ndarray, left: np.ndarray, weights: np.ndarray
) -> tuple[bool, float, float, float, int]:
    """The last five of `_COLUMNS`. Those who left in another way count with those who stayed."""
    counts = round(float(risk.sum()), 6), round(np.average(left, weights=weights) * len(left))
    if (area := auroc(risk, left, weights)) is None:
        return False, np.nan, np.nan, *counts
    return True, area, float(select(risk, HIGH_RISK)[left].mean()), *counts
