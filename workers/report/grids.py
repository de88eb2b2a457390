"""A table's cells as text, and the width below which its rows must be stacked."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..kind import Grid
from .wording import formatted

# In ems, with room for a broad typeface.
_CHARACTER, _PADDING, _INDENT = 0.64, 0.9, 1.0
_LONGEST_WORD = 16  # characters; a longer one may break anywhere
_LINES = 3  # that a long text should need at most, up to a column of `_LONGEST_WORD`
_LONG_TEXT = 16  # characters; in a stacked row such a column has a line to itself


@dataclass(frozen=True)
class LaidColumn:
    name: str
    cells: list[str]
    is_number: bool

    @property
    def longest_word(self) -> int:
        whole = self.cells if self.is_number else " ".join(self.cells).split(" ")
        return max(map(len, [*self.name.split(), *whole]), default=0)

    @property
    def longest_cell(self) -> int:
        return max(map(len, self.cells), default=0)

    @property
    def characters(self) -> int:
        if self.is_number:
            return max(self.longest_cell, min(self.longest_word, _LONGEST_WORD))
        return min(max(self.longest_word, self.longest_cell // _LINES), _LONGEST_WORD)

    @property
    def classes(self) -> str:
        wanted = {
            "number": self.is_number,
            "breaks": self.longest_word > _LONGEST_WORD,
            "long": self.longest_cell > _LONG_TEXT,
        }
        return " ".join(name for name, applies in wanted.items() if applies)


@dataclass(frozen=True)
class LaidGrid:
    grid: Grid
    headings: list[tuple[str, str]]  # each column's name and classes
    rows: list[tuple[str, ...]]
    width: int  # in ems


def lay_out(grid: Grid) -> LaidGrid:
    types, columns = pd.api.types, []
    for name, values in grid.frame.items():
        is_number = types.is_numeric_dtype(values.dtype) and not types.is_bool_dtype(values.dtype)
        form = grid.formats.get(str(name))
        columns.append(LaidColumn(str(name), [_show(each, form) for each in values], is_number))
    width = sum(_CHARACTER * column.characters + _PADDING for column in columns)
    width += _INDENT * max(map(len, grid.paths), default=0)
    headings = [(column.name, column.classes) for column in columns]
    rows = list(zip(*(column.cells for column in columns), strict=True))
    return LaidGrid(grid, headings, rows, math.ceil(width))


def _show(value: Any, form: str | None) -> str:
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if not isinstance(value, numbers.Real):
        return str(value)
    is_round = isinstance(value, numbers.Integral) or abs(float(value)) >= 1000
    return formatted(value, form or (",.0f" if is_round else ".3g"))
