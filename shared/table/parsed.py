"""Cells parsed under both of two conventions, before the file has settled which one holds."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Parsed:
    """One value for each distinct text of a column, NaN where it did not parse."""

    by_convention: dict[str, np.ndarray]
    # For each convention, a text that can be read in no other way.
    proofs: dict[str, str] = field(default_factory=dict)
    # The convention that this style of writing usually goes with.
    customary: str | None = None
    # Texts that stand for no value, such as 1900-01-01.
    placeholders: np.ndarray | None = None
    fault: str | None = None
    remarks: list[str] = field(default_factory=list)
    unit: str = "day"

    @property
    def values(self) -> np.ndarray:
        return next(iter(self.by_convention.values()))

    @property
    def understood(self) -> np.ndarray:
        found = ~np.isnan(self.values)
        return found if self.placeholders is None else found | self.placeholders

    @property
    def ambiguous(self) -> np.ndarray:
        *_, other = self.by_convention.values()
        return (self.values != other) & ~np.isnan(other)
