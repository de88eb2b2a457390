"""Names rows as the user sees them, with titles, the header and skipped rows counted."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

_ROWS_NAMED = 2


@dataclass(frozen=True, eq=False)
class RowNumbers:
    """The number of the first row below the header, and those of skipped rows, ascending.

    A data frame has no header row, and counts from 0.
    """

    first: int = 0
    skipped: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    def of(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """The numbers of the rows at these positions."""
        positions = np.asarray(rows, np.int64)
        kept_before = self.skipped - self.first - np.arange(len(self.skipped))
        return self.first + positions + np.searchsorted(kept_before, positions, side="right")

    def without(self, rows: Sequence[int] | np.ndarray) -> "RowNumbers":
        return RowNumbers(self.first, np.union1d(self.skipped, self.of(rows)))

    def name(self, rows: Sequence[int] | np.ndarray) -> str:
        """`row 5`, `rows 5 and 9` or `rows 5, 9 and 12 more`, for positions or a mask."""
        chosen = np.asarray(rows)
        positions = np.flatnonzero(chosen) if chosen.dtype == bool else np.unique(chosen)
        words = self._words(positions[: _ROWS_NAMED + 1])
        if len(words) < 2:
            return f"row {words[0]}" if words else "no row"
        if len(positions) > len(words):
            words[-1] = f"{len(positions) - _ROWS_NAMED:,} more"
        return f"rows {', '.join(words[:-1])} and {words[-1]}"

    def _words(self, positions: np.ndarray) -> list[str]:
        return [str(number) for number in self.of(positions)]


@dataclass(frozen=True, eq=False)
class StackedRowNumbers(RowNumbers):
    """For files end to end, in which a row is `row 5 of 2024-01.csv`."""

    files: Sequence[tuple[str, RowNumbers]] = ()
    starts: Sequence[int] = ()

    def _words(self, positions: np.ndarray) -> list[str]:
        words = []
        for position in positions.tolist():
            place = bisect_right(self.starts, position) - 1
            name, numbers = self.files[place]
            words.append(f"{numbers.of([position - self.starts[place]])[0]} of {name}")
        return words
