"""How forecasts from earlier origins fared, overall and by group, and whether to rely on them."""

from dataclasses import dataclass
from enum import Enum

import pandas as pd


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
