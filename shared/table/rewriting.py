"""Rewrites 1.234 and 01/02/2024 beyond doubt, so that files of different habits can be stacked."""

import re
from collections.abc import Sequence
from datetime import date
from pathlib import PurePosixPath

import numpy as np

from ..errors import Question
from ..questions import ask
from ..specs.reading import ReadOptions
from .cells import NumberCells, RawTable, TextCells, Wanted
from .conventions import Convention, Conventions
from .kinds import Interpreter, Kind
from .per_file import PerFile, about_file
from .periods import period_labels

_THREE_DIGITS_AFTER = re.compile(r"(?<![\d.,])([1-9]\d{0,2})([.,])(\d{3})(?![\d.,])")
_DAY_AND_MONTH = re.compile(r"\d\d?[-/.] ?\d\d?[-/.] ?\d\d")
_MARKS = {"point": ".", "comma": ","}


def rewrite_files(
    files: Sequence[tuple[str, RawTable]], options: ReadOptions, wanted: Wanted
) -> None:
    """Each file goes by its own way of writing. One that shows none follows those of its format.

    Where all have one format and none shows anything, one question serves once they are stacked.
    """
    pages = [
        _Page(name, raw, PerFile(options).applied_to(options, name), wanted) for name, raw in files
    ]
    for kind in ("number", "date"):
        if not (unclear := [page for page in pages if page.unclear(kind)]):
            continue
        for page in unclear:
            peers = [each for each in pages if each.format == page.format]
            convention = page.convention(kind)
            shown = {way for each in peers for way in each.convention(kind).shown}
            if len(shown) == 1:
                convention.fallback = convention.fallback or next(iter(shown))
            if shown or convention.choice or len(peers) < len(pages):
                page.rewrite(kind)


def plain_number(text: str, decimal_mark: str) -> str:
    def plain(found: re.Match[str]) -> str:
        return f"{found[0]}0" if found[2] == decimal_mark else found[1] + found[3]

    return _THREE_DIGITS_AFTER.sub(plain, text)


class _Page:
    """One file's columns of text."""

    def __init__(self, name: str, raw: RawTable, options: ReadOptions, wanted: Wanted) -> None:
        self._name, self._raw = name, raw
        self.format = PurePosixPath(name).suffix.lower(), raw.usual_decimal_mark
        year = (options.today or date.today()).year
        as_text = wanted.mask(wanted.text, raw.names)
        self._columns = {
            place: Interpreter(raw.names[place], cells, (), year, raw.row_numbers)
            for place, cells in enumerate(raw.columns)
            if isinstance(cells, TextCells) and not as_text[place]
        }
        numbers = [cells for cells in raw.columns if isinstance(cells, NumberCells)]
        self._conventions = Conventions.over(
            [*self._columns.values(), *numbers],
            given={"decimal_mark": options.decimal_mark, "date_order": options.date_order},
            fallback={"decimal_mark": raw.usual_decimal_mark},
        )

    def convention(self, kind: Kind) -> Convention:
        return self._conventions.decimal_mark if kind == "number" else self._conventions.date_order

    def unclear(self, kind: Kind) -> dict[int, Interpreter]:
        looks_so = _THREE_DIGITS_AFTER.search if kind == "number" else _DAY_AND_MONTH.match
        return {
            place: column
            for place, column in self._columns.items()
            if any(map(looks_so, column.cells.texts))
            and column.kind == kind
            and column.parsed(kind).ambiguous.any()
        }

    def rewrite(self, kind: Kind) -> None:
        convention = self.convention(kind)
        for place, column in self.unclear(kind).items():
            parsed, texts = column.parsed(kind), list(column.cells.texts)
            choice, doubt = convention.settle(column, parsed)
            if doubt and doubt.answers:
                text = f"Column {column.name!r} {doubt.evidence}. {doubt.asked}"
                question = Question(column.name, text, list(doubt.answers))
                ask(about_file(question, self._name))
                choice = convention.given = next(iter(convention.wording))
            if choice is None:  # It mixes both ways, which is asked about once it is stacked.
                continue
            for index in np.flatnonzero(parsed.ambiguous):
                if kind == "number":
                    texts[index] = plain_number(texts[index], _MARKS[choice])
                else:
                    texts[index] = period_labels(parsed.by_convention[choice][[index]], "day")[0]
            self._raw.columns[place] = TextCells(column.cells.codes, texts)
