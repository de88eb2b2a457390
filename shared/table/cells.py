"""A column as the file has it, held compactly: codes into its distinct texts, or plain numbers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .labels import NameIndex, number_text, tidy
from .numbering import RowNumbers
from .serials import other_than_serials


def code_type(count: int) -> np.dtype:
    return np.min_scalar_type(max(count - 1, 0))


@dataclass(frozen=True, eq=False)
class TextCells:
    """Row i holds `texts[codes[i]]`. Texts are tidy, may repeat, and each is in some row."""

    codes: np.ndarray
    texts: list[str]
    # Cells that held a line break, as they were.
    multiline: Sequence[str] = ()
    known_worded: list[int] | None = None  # `worded`, where the reader has found it already

    @classmethod
    def of(cls, cells: Iterable[str]) -> "TextCells":
        index: dict[str, int] = {}
        codes = [index.setdefault(cell, len(index)) for cell in cells]
        return cls(np.array(codes, code_type(len(index))), [tidy(text) for text in index])

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts))

    @cached_property
    def worded(self) -> list[int]:
        """The places of the texts that may be more than a serial number."""
        return other_than_serials(self.texts) if self.known_worded is None else self.known_worded

    def where(self, holds: Callable[[str], object]) -> np.ndarray:
        """A mask of the texts, for a test that no serial number such as E00123 passes."""
        found = np.zeros(len(self.texts), bool)
        found[[place for place in self.worded if holds(self.texts[place])]] = True
        return found

    def blank(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.where(lambda text: not text)[self.codes[rows]]

    def at(self, row: int) -> str:
        return self.texts[self.codes[row]]

    def take(self, rows: np.ndarray | slice) -> "TextCells":
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        renumbered = (np.cumsum(used) - 1).astype(codes.dtype)
        return TextCells(renumbered[codes], [self.texts[i] for i in np.flatnonzero(used)])

    def as_text(self) -> "TextCells":
        return self


@dataclass(frozen=True, eq=False)
class NumberCells:
    """Finite numbers that leave no doubt, and NaN for blanks."""

    values: np.ndarray
    # The decimal mark that the file's text proved, if it did.
    decimal_mark: str | None = None

    def __len__(self) -> int:
        return len(self.values)

    def blank(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.isnan(self.values[rows])

    def at(self, row: int) -> str:
        value = float(self.values[row])
        return "" if value != value else number_text(value)

    def take(self, rows: np.ndarray) -> "NumberCells":
        return NumberCells(self.values[rows], self.decimal_mark)

    def as_text(self) -> TextCells:
        values, codes = np.unique(self.values, return_inverse=True)
        texts = ["" if value != value else number_text(value) for value in values.tolist()]
        return TextCells(codes.astype(code_type(len(texts))), texts)


Cells = TextCells | NumberCells


@dataclass(frozen=True)
class Wanted:
    """What the job says of its columns, as names or globs."""

    named: Sequence[str] = ()
    text: Sequence[str] = ()
    exact: Sequence[str] = ()
    id: str | None = None  # the column that tells people apart
    are_rosters: bool = True  # whether each of a folder's files should have everyone

    @staticmethod
    def mask(patterns: Sequence[str], names: Sequence[str]) -> list[bool]:
        matched = NameIndex(names).match_all(patterns) if patterns else ()
        return [name in matched for name in names]


@dataclass
class RawTable:
    """What a file holds below its header, before any cell is interpreted."""

    names: list[str]
    columns: list[Cells]
    notes: list[str] = field(default_factory=list)
    # What the format implies of `1.234` when no cell says.
    usual_decimal_mark: str | None = None
    row_numbers: RowNumbers = field(default_factory=RowNumbers)
    # What to add to a bare count of days, in a workbook that counts from 1904.
    day_shift: int = 0
