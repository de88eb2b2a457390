"""The forecast that a survival job gave, which its model keeps so that `predict` can review it."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ...histories import Histories, Spells
from ...histories.calendar import day_of
from ..schema import NAMES, by_name, record


@dataclass(frozen=True)
class IssuedForecast:
    """Arrays have an entry for each person who was there. Without ids, only `served` has any."""

    moment: float  # `moment_of` its records
    served: np.ndarray  # in steps; 0 in a panel
    digests: np.ndarray  # of the ids
    ignores_zeros: bool  # at the start of an id, which a spreadsheet drops
    risk: np.ndarray
    set_end: np.ndarray  # the first horizon without them, where that was known; else 0
    groups: dict[str, Groups]  # as in `headcount`
    headcount: pd.DataFrame  # its intervals count leavers
    marked: np.ndarray  # by horizon, the exits expected that `event` marks; empty if it marks all
    record: list[str]  # what its report said of its accuracy, in sentences

    @staticmethod
    def of(
        histories: Histories,
        current: Spells,
        risk: np.ndarray,
        known: np.ndarray,
        groups: dict[str, Groups],
        headcount: pd.DataFrame,
        marked: np.ndarray,
        record: list[str],
    ) -> "IssuedForecast":
        ids = [] if histories.ids is None else histories.id_of(current).tolist()
        ignores_zeros = len({label.lstrip("0") for label in ids}) == len(ids)
        return IssuedForecast(
            moment=moment_of(histories, current),
            served=current.served(panel=histories.layout.shape == "panel"),
            digests=digests_of(ids, ignore_zeros=ignores_zeros),
            ignores_zeros=ignores_zeros,
            risk=risk[: len(ids)],
            set_end=np.where(np.isfinite(known), known, 0)[: len(ids)],
            marked=marked,
            groups=groups if ids else {},
            headcount=headcount.drop(columns="expected").assign(
                low=headcount["current"] - headcount["high"],
                high=headcount["current"] - headcount["low"],
            ),
            record=record,
        )


SCHEMA = record(
    "served digests risk set_end marked",
    moment=float,
    ignores_zeros=bool,
    groups=by_name(record("codes", labels=NAMES)),
    headcount=pd.DataFrame,
    record=NAMES,
)


def moment_of(histories: Histories, spells: Spells) -> float:
    """The records' end, in the unit of `Spells.anchor`. Some of `spells` must be current."""
    if histories.layout.shape == "dates":
        return day_of(histories.now_label, "as-of")
    return float(spells.anchor.max())


def digests_of(ids: list[str], *, ignore_zeros: bool) -> np.ndarray:
    """64 bits of each id's hash. They keep ids from being read, though not from being guessed."""
    if ignore_zeros:
        ids = [label.lstrip("0") for label in ids]
    hashes = (blake2b(label.encode(), digest_size=8).digest() for label in ids)
    return np.frombuffer(b"".join(hashes), "<u8")
