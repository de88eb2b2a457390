"""How forecasts from earlier origins fared, overall and by group, and whether to rely on them."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
import pandas as pd

from ...models.retention.misses import counts_hold
from ...stats.intervals import Z_90
from .backtesting import OriginRecord

_COLUMNS = ["origin", "horizon", "expected", "low", "high", "actual", "auroc"]
_FURTHER = ["current", "last_rate", "held"]
_MARKED = ["marked_expected", "marked_actual"]
_FEWEST_LEAVERS = 20  # to judge a ranking by


class Verdict(Enum):
    SOUND = "sound"
    TOO_FEW = "too few leavers"
    COUNT_MISSED = "count missed"
    NO_RANKING = "no ranking"


@dataclass(frozen=True)
class Record:
    """One group's forecasts at one horizon, from every origin. All counts are of leavers."""

    by: str
    group: str
    origins: int
    held: int  # how many of the 90% intervals did
    expected: float  # summed over the origins
    actual: int
    error: float  # the mean absolute miss
    last_rate_error: float  # likewise, had the rate been taken to be the year before's
    auroc: float | None
    riskiest_fifth: float | None  # the share of leavers who were in it
    counts_hold: bool  # whether the misses are no more than chance allows
    ranks_hold: bool | None  # whether the AUROC is clearly over a half; None with too few leavers

    @property
    def verdict(self) -> Verdict:
        if not self.counts_hold:
            return Verdict.COUNT_MISSED
        if self.ranks_hold is None:
            return Verdict.TOO_FEW
        return Verdict.SOUND if self.ranks_hold else Verdict.NO_RANKING


@dataclass(frozen=True)
class TrackRecord:
    horizon: int  # of the records: a year, or as near as the past allows
    overall: Record
    groups: list[Record]
    table: pd.DataFrame
    group_table: pd.DataFrame
    marked: tuple[float, int] | None = None  # exits that `event` marks, expected and actual, in all


def track_record(origins: list[OriginRecord], horizon: int) -> TrackRecord | None:
    """`origins` come oldest first. None if nobody could be followed for `horizon` steps."""
    tables = [
        each.table if each.tells_kinds else each.table.assign(marked_expected=np.nan)
        for each in origins
    ]
    rows = pd.concat(tables, ignore_index=True)
    is_total, is_judged = rows["is_total"], rows["horizon"] == horizon
    if not (is_total & is_judged).any():
        return None
    groups = rows.loc[~is_total].groupby(["by", "group"], sort=False)
    columns, marked = _COLUMNS + _FURTHER, None
    if len(told := rows.loc[is_total & is_judged].dropna(subset="marked_expected")):
        columns += _MARKED
        marked = float(told["marked_expected"].sum()), int(told["marked_actual"].sum())
    return TrackRecord(
        horizon=horizon,
        overall=_record(rows.loc[is_total & is_judged]),
        groups=[_record(own) for _, own in groups],
        table=rows.loc[is_total, columns].reset_index(drop=True),
        group_table=rows.loc[~is_total, ["by", "group", *columns]],
        marked=marked,
    )


def _record(rows: pd.DataFrame) -> Record:
    latest, ranked = rows.iloc[-1], rows.loc[rows["is_ranked"]]
    area = riskiest = ranks_hold = None
    left = ranked["marked_actual"]
    if leavers := left.sum():
        share = left / leavers
        area, riskiest = float(share @ ranked["auroc"]), float(share @ ranked["riskiest_fifth"])
        if leavers >= _FEWEST_LEAVERS:
            pairs = (left * (ranked["current"] - left)).clip(lower=1)
            variance = share**2 @ ((ranked["current"] + 1) / (12 * pairs))  # Mann and Whitney's
            ranks_hold = bool(area - Z_90 * np.sqrt(variance) > 0.5)
    return Record(
        by=latest["by"],
        group=latest["group"],
        origins=len(rows),
        held=int(rows["held"].sum()),
        expected=float(rows["expected"].sum()),
        actual=int(rows["actual"].sum()),
        error=float((rows["expected"] - rows["actual"]).abs().mean()),
        last_rate_error=float((rows["last_rate"] - rows["actual"]).abs().mean()),
        auroc=area,
        riskiest_fifth=riskiest,
        counts_hold=counts_hold(rows),
        ranks_hold=ranks_hold,
    )
