"""A table's cells as text, and the width below which its rows must be stacked."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ..kind import Grid
from .wording import formatted

# In ems, with room for a broad typeface.
_CHARACTER, _PADDING, _INDENT = 0.64, 0.9, 1.0
_LONGEST_WORD = 16  # characters; a longer one may break anywhere
_MOST_STARTS = 0.6  # of the rows; with more, headings would outweigh what they head
_LINES = 3  # that a long text should need at most, up to a column of `_LONGEST_WORD`
_LONG_TEXT = 24  # characters, with its name; in a stacked row a longer cell has a line to itself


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
            "long": len(self.name) + self.longest_cell > _LONG_TEXT,
        }
        return " ".join(name for name, applies in wanted.items() if applies)


@dataclass(frozen=True)
class LaidGrid:
    grid: Grid
    headings: list[tuple[str, str]]  # each column's name and classes
    rows: list[tuple[str, ...]]
    width: int  # in ems
    starts: set[int]  # the rows that begin a group


def lay_out(grid: Grid) -> LaidGrid:
    grid, starts = _in_groups(grid)
    types, columns = pd.api.types, []
    for name, values in grid.frame.items():
        is_number = types.is_numeric_dtype(values.dtype) and not types.is_bool_dtype(values.dtype)
        form = grid.formats.get(str(name))
        columns.append(LaidColumn(str(name), [_show(each, form) for each in values], is_number))
    width = sum(_CHARACTER * column.characters + _PADDING for column in columns)
    width += _INDENT * max(map(len, grid.paths), default=0)
    headings = [(column.name, column.classes) for column in columns]
    rows = list(zip(*(column.cells for column in columns), strict=True))
    return LaidGrid(grid, headings, rows, math.ceil(width), starts)


def _in_groups(grid: Grid) -> tuple[Grid, set[int]]:
    """A first column that repeats, as `column` does beside `group`, becomes headings."""
    frame = grid.frame
    if grid.paths or frame.empty or frame.shape[1] < 3:
        return grid, set()
    groups, labels = frame.iloc[:, 0].tolist(), frame.iloc[:, 1].tolist()
    if not all(isinstance(each, str) for each in [*groups, *labels]):
        return grid, set()
    starts = {at for at, group in enumerate(groups) if at == 0 or group != groups[at - 1]}
    if len(starts) > _MOST_STARTS * len(groups) or len(starts) > len(set(groups)):
        return grid, set()
    first, second, *others = frame.columns
    rest = frame.iloc[:, 1:].set_axis([f"{first} / {second}", *others], axis=1)
    shades = None if grid.shades is None else grid.shades[:, 1:]
    paths = [[group] for group in groups]
    if groups[0] == labels[0] and 1 in starts:  # A total, as `all` of `all`, needs no heading.
        paths[0], starts = [], starts - {0}
    return replace(grid, frame=rest, paths=paths, shades=shades), starts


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
