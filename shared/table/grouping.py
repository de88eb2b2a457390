"""Groups the spellings in a column of labels or ids."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import UserError
from .kinds import Interpreter
from .labels import fold
from .serials import in_natural_order

_FEW_ROUNDED = 0.05  # of the ids
_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d\d")
_WHOLE_WITH_POINT = re.compile(r"\d+\.0")
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True, eq=False)
class Groups:
    """Row i is in group `labels[codes[i]]`, or in none where its int32 code is -1.

    The order of labels does not depend on the order of rows: numbers, dates and periods ascend,
    No comes before Yes, and words sort ignoring case, with `team 2` before `team 10`.
    """

    codes: np.ndarray
    labels: list[str]

    def take(self, rows: np.ndarray) -> "Groups":
        """Of these rows, with no group for -1. Labels that none of them has are dropped."""
        codes = np.append(self.codes, np.int32(-1))[rows]
        used = np.zeros(len(self.labels) + 1, bool)
        used[codes] = True
        if used[:-1].all():
            return Groups(codes, self.labels)
        renumbered = np.append(np.cumsum(used[:-1]) - 1, -1).astype(np.int32)
        return Groups(renumbered[codes], [self.labels[code] for code in np.flatnonzero(used[:-1])])


class Labelling:
    """Matches a column's distinct texts by `fold`, or for ids exactly."""

    def __init__(self, column: Interpreter, *, exact: bool) -> None:
        self._column = column
        self._texts = column.cells.texts
        self._exact = exact

    @cached_property
    def missing(self) -> np.ndarray:
        """Among ids that all have digits, `N/A` is not one more person."""
        column = self._column
        if self._exact and (column.absent > column.blank).any():
            others = [self._texts[index] for index in np.flatnonzero(~column.absent)]
            if all(map(_DIGIT.search, others)):
                return column.absent
        return column.blank

    @cached_property
    def keys(self) -> list[str | None]:
        """What each text is matched on; None where it is missing."""
        texts: list[str | None] = list(self._texts)
        for index in np.flatnonzero(self.missing):
            texts[index] = None
        if not self._exact:
            return [text and fold(text) for text in texts]
        # Whole numbers pick up `.0` on their way through a data frame.
        if all(text is None or _WHOLE_WITH_POINT.fullmatch(text) for text in texts):
            return [text and text[:-2] for text in texts]
        return texts

    @cached_property
    def by_text(self) -> Groups:
        """The group of each distinct text, shown as its commonest spelling (of equals, the first
        in Unicode order)."""
        codes, keys = in_natural_order(self.keys)
        if self._exact:
            return Groups(codes, keys)
        return Groups(codes, self.spellings(codes, len(keys)))

    def spellings(self, codes: np.ndarray, count: int) -> list[str]:
        """The commonest text of each of `count` groups, given each distinct text's group."""
        counts: Counter[str] = Counter()
        for text, rows in zip(self._texts, self._column.cells.counts.tolist(), strict=True):
            counts[text] += rows
        spellings = zip(self._texts, codes.tolist(), strict=True)
        ranked = sorted(((-counts[text], text, code) for text, code in spellings), reverse=True)
        best = {code: text for _, text, code in ranked}
        return [best[code] for code in range(count)]

    def _are_harmless(self, rounded: np.ndarray) -> bool:
        """A few such ids merge nobody if each is on one row, or other ids as long are whole."""
        if rounded.mean() > _FEW_ROUNDED:
            return False
        lengths = {len(text) for text in self._texts if text.isdecimal()}
        return all(
            self._column.cells.counts[index] == 1
            or int(self._texts[index].rpartition("+")[2]) + 1 in lengths
            for index in np.flatnonzero(rounded)
        )

    def groups(self) -> Groups:
        column = self._column
        if self._exact:
            rounded = column.cells.where(_ROUNDED_ID.fullmatch)
            if rounded.any() and not self._are_harmless(rounded):
                raise UserError(
                    f"column {column.name!r} has {column.first(rounded)}, an id that a "
                    "spreadsheet has rounded; export the ids again as text"
                )
        return Groups(self.by_text.codes[column.cells.codes], list(self.by_text.labels))
