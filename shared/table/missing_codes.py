"""Finds numbers such as -99 and 999 that stand for no answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import Answer
from .kinds import Doubt
from .labels import number_text

_REPEATED = [66, 77, 88, 97, 98, 99, 666, 777, 888, 997, 998, 999, 9997, 9998, 9999, 99999]
FAR_CODES = np.array([*_REPEATED, *(-code for code in _REPEATED), -9, -8, -7], float)
# Near enough to a scale to be real.
_NEAR_CODES = np.array([-2, -1, 8, 9], float)
_WIDE_CODES = np.array([-9999, -999, -99, 999, 9999, 99999], float)
_LOWEST_STEP, _HIGHEST_STEP = -5, 11
_LONGEST_SCALE_WITH_NEAR_CODES = 5
_FEWEST_NEAR, _FEWEST_WIDE = 5, 2
_TIMES_THE_LARGEST = 5
_ANY_CODE = {*FAR_CODES, *_NEAR_CODES}


@dataclass(frozen=True)
class Suspects:
    """A column's numbers that may be codes, and the ends of its other numbers."""

    codes: tuple[float, ...]
    low: float
    high: float
    # Whether the others are a short scale of whole numbers, and any codes are far from it.
    is_rating: bool = False

    def are_certain(self, columns: Sequence["Suspects"]) -> bool:
        """99 may be a real department or reason, but not in one of several like items."""
        if not self.is_rating:
            return False
        if max(self.codes) < 0 <= self.low:
            return True
        alike = [other for other in columns if other is not self and other.is_rating]
        return any(
            set(other.codes) & set(self.codes) or (other.low, other.high) == (self.low, self.high)
            for other in alike
        )

    def doubt(self, rows: str) -> Doubt:
        codes = " and ".join(map(number_text, self.codes))
        return Doubt(
            f"has {codes} in {rows}, apart from its other numbers, {self.low:g} to {self.high:g}",
            "What are such codes?",
            [
                Answer("They mean no answer", {"missing_codes": "drop"}),
                Answer("They are real values", {"missing_codes": "keep"}),
            ],
            "missing_codes",
        )


def find_suspects(values: np.ndarray, rows: np.ndarray | None) -> Suspects | None:
    """`rows` is how many have each value, where that is not one. NaN is missing."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    is_short = _LOWEST_STEP <= low <= high <= _HIGHEST_STEP and high % 1 == 0
    if not is_short and _ANY_CODE.isdisjoint([float(low), float(high)]):
        return None
    known = ~np.isnan(values)
    distinct, counts = np.unique(values[known], return_counts=True)
    if rows is not None:
        counts = np.bincount(np.searchsorted(distinct, values[known]), rows[known])
    far = _are_among(distinct, FAR_CODES)
    rest = distinct[~far]
    if len(rest) < 2:
        return None
    if rest[0] >= _LOWEST_STEP and rest[-1] <= _HIGHEST_STEP and not (rest % 1).any():
        if rest[0] < 0 and (np.abs(distinct[far]) < _HIGHEST_STEP).any():  # -7 beside -3 is real
            return None
        near = _are_among(distinct, _NEAR_CODES)
        steps = distinct[~far & ~near]
        is_gapless = np.array_equal(steps, np.arange(1, len(steps) + 1))
        if (
            is_gapless
            and 2 < len(steps) <= _LONGEST_SCALE_WITH_NEAR_CODES
            and counts[near].sum() >= _FEWEST_NEAR
        ):
            return _suspects(distinct, far | near, is_rating=False)
        return _suspects(distinct, far, is_rating=True)
    wide = _are_among(distinct, _WIDE_CODES) & (counts >= _FEWEST_WIDE)
    rest = distinct[~wide]
    wide &= (distinct < 0) | (distinct > _TIMES_THE_LARGEST * rest[-1])
    return _suspects(distinct, wide, is_rating=False) if wide.any() and rest[0] >= 0 else None


def _are_among(distinct: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """As `np.isin`, in a fifth of its time for the few points of a scale."""
    return (codes[:, None] == distinct).any(axis=0)


def _suspects(distinct: np.ndarray, are_codes: np.ndarray, *, is_rating: bool) -> Suspects:
    rest = distinct[~are_codes]
    return Suspects(tuple(distinct[are_codes].tolist()), float(rest[0]), float(rest[-1]), is_rating)
