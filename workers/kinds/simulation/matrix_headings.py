"""The headings of a correlation table: its header, and the label of each row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ....shared.errors import UserError
from ....shared.table import fold
from ...people.vocabulary import DESCRIPTIVE, GROUP_DIFFERENCE, RELIABILITY
from .matrix_cells import Rows, entry_in, is_placeholder, is_word

_NUMBERED = re.compile(r"\(?(\d{1,3})(?:[.):]+ ?(?!\d)|[.):]* |$)(.*)")
_BESIDE = DESCRIPTIVE | GROUP_DIFFERENCE | RELIABILITY
ROUNDING = 1e-9


@dataclass(frozen=True)
class Heading:
    """Of a row or a column: `3. Interview`, `Interview`, `3` or nothing."""

    name: str = ""
    number: int | None = None
    written: str = field(default="", compare=False)

    @classmethod
    def of(cls, text: str) -> "Heading":
        found = _NUMBERED.fullmatch(text)
        return cls(found[2], int(found[1]), text) if found else cls(text)

    def __bool__(self) -> bool:
        return bool(self.name) or self.number is not None

    def means(self, other: "Heading") -> bool:
        if self.number is not None and other.number is not None:
            return self.number == other.number
        # R writes `Job performance` as `Job.performance`.
        own, theirs = (re.sub(r"[\s._]", "", fold(each.name)) for each in (self, other))
        return bool(own) and own == theirs

    def is_among(self, others: Sequence["Heading"]) -> bool:
        return any(map(self.means, others))

    @property
    def is_statistic(self) -> bool:
        # Cohen's d is never a capital, and the fourth of A, B, C and D is.
        return self.number is None and self.name != "D" and _BESIDE.spell(self.name)


@dataclass(frozen=True)
class Line:
    """A row or a column."""

    heading: Heading
    cells: list[str]

    @property
    def numbers(self) -> list[float]:
        return [entry.value for entry in map(entry_in, self.cells) if entry]

    @property
    def could_be_correlations(self) -> bool:
        return all(abs(number) <= 1 + ROUNDING for number in self.numbers)


def header_and_rows(rows: Rows) -> tuple[list[Heading], list[Line]]:
    """The rows begin with the bare label, if any, that stands just above the first numbers."""
    head, body = _head_and_body(_without_margins(rows))
    header = _header(head, body)
    before = [_labelled(row) for row in head[-1:] if _is_alone(row)]
    return header, [*before, *body]


def cell_at(cells: Sequence[str], place: int) -> str:
    return cells[place] if place < len(cells) else ""


def _without_margins(rows: Rows) -> Rows:
    """Drop blank lines, rules and the blank columns at the left."""
    rows = [row for row in rows if sum(map(bool, row)) == 1 or not all(map(is_placeholder, row))]
    margin = min((next(i for i, cell in enumerate(row) if cell) for row in rows), default=0)
    ends = [max(place for place, cell in enumerate(row) if cell) + 1 for row in rows]
    return [row[margin:end] for row, end in zip(rows, ends, strict=True)]


def _is_alone(row: list[str]) -> bool:
    """A title, a note, or the name of a variable whose correlations are all in other rows."""
    return len(row) == 1 or (len(row) == 2 and row[0].strip("().") == "1" and is_word(row[1]))


def _has_data(row: list[str], following: list[str]) -> bool:
    """Unlike a header, whose only numbers count its columns."""
    marks = [cell for cell in row if cell and not is_word(cell)]
    if not marks or is_word(row[-1]):
        return False
    counts = [number for cell in marks if (number := Heading.of(cell).number) is not None]
    is_counting = len(counts) == len(marks) and all(a < b for a, b in pairwise(counts))
    is_numbered_row = row[0] in marks and is_word(cell_at(row, 1))
    is_numbered_row = is_numbered_row or (is_word(row[0]) and Heading.of(row[0]).number == 1)
    if not is_counting or is_numbered_row or counts == [0]:
        return True
    # A lone 1 is the top of a triangle if a longer row follows.
    return marks == ["1"] and len(following) > len(row)


def _is_named_above(rows: Rows, place: int) -> bool:
    """A variable's row, even if its numbers seem to count, as a d of 0 and a diagonal of 1 do."""
    row = rows[place]
    if not place or not is_word(row[0]) or is_word(row[-1]):
        return False
    return row[0] in rows[place - 1][1:]


def _head_and_body(rows: Rows) -> tuple[Rows, list[Line]]:
    pairs = enumerate(pairwise([*rows, []]))
    first = next(
        (place for place, pair in pairs if _has_data(*pair) or _is_named_above(rows, place)), None
    )
    if first is None:
        raise UserError("it has no rows of correlations")
    head, body = rows[:first], rows[first:]
    starts = [row[0] for row in body if len(row) > 1]
    numbers = [Heading.of(cell).number for cell in starts]
    counted = [number for number in numbers if number is not None]
    is_numbered = len(counted) > 1 and counted == list(range(counted[0], counted[-1] + 1))
    if is_numbered or any(is_word(cell) for row in body if len(row) > 1 for cell in row[:2]):
        return head, [_labelled(row) for row in body]
    return head, [Line(Heading(), row) for row in body if not is_word(row[0])]


def _labelled(row: list[str]) -> Line:
    heading = Heading.of(row[0])
    if not heading.name and heading.number is not None and is_word(cell_at(row, 1)):
        return Line(Heading(row[1], heading.number), ["", *row[2:]])
    return Line(heading, row[1:])


def _without_prefix(header: list[Heading], labels: list[Heading]) -> list[Heading]:
    """R heads the columns of a matrix in a list `cov.height`, `cov.weight` and so on."""
    if any(each.is_among(labels) for each in header):
        return header
    short = [Heading(each.name.partition(".")[2]) for each in header]
    if sum(each.is_among(labels) for each in short) < 2:
        return header
    return [new if new.is_among(labels) else old for new, old in zip(short, header, strict=True)]


def _header(head: Rows, body: list[Line]) -> list[Heading]:
    """A heading for each of the rows' cells, or none."""
    labels = [row.heading for row in body]
    rows = [[Heading.of(cell) for cell in row] for row in head if not _is_alone(row)]
    width = max(len(row.cells) for row in body)
    if not rows:
        return []
    if not any(labels):
        return rows[-1] if width <= len(rows[-1]) <= width + 1 else []
    rows = [_without_prefix(row, labels) for row in rows]
    header = max(reversed(rows), key=lambda row: sum(each.is_among(labels) for each in row))
    corner = header[0]
    if corner.is_among(labels) or corner.is_statistic or corner.number == 1:
        return header
    names_above = [Heading.of(row[0]) for row in head[-1:] if _is_alone(row)]
    if corner.is_among(names_above) or (corner and len(header) == width):
        return header
    is_matched = any(each.is_among(labels) for each in header)
    return header[1:] if is_matched or len(header) - width in (1, 2) else []
