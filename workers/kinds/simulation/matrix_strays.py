"""Rows and columns that a matrix does not account for: which they are, and what they hold."""

import re
from collections.abc import Iterable

from ....shared.errors import Answer, Question, UserError
from ....shared.questions import ask
from ....shared.specs.simulation import LARGEST_D, SimulationSpec
from ....shared.table import fold
from ...people.vocabulary import GROUP_DIFFERENCE, RELIABILITY
from ...report.wording import listed
from .matrix_cells import entry_in
from .matrix_headings import Heading, Line

_MEANINGS = {
    "group-differences": "Group differences (d)",
    "reliabilities": "Reliabilities",
    "variable": "Correlations with one more predictor",
    "ignored": "Something else, to be ignored",
}


class StrayMeanings:
    """What each stray line holds, from the job's options, a plain heading, or else a question."""

    def __init__(self, spec: SimulationSpec) -> None:
        self._spec = spec
        self._given = {_key(name): meaning for name, meaning in spec.beside.items()}
        named = [spec.target or "", *spec.features, *spec.exclude, *spec.include]
        self._variables = set(map(_key, [*named, *spec.reliabilities, *spec.group_differences]))
        self._seen: dict[str, str] = {}

    def of(self, line: Line, side: str, *, may_be_last: bool = False) -> str:
        """With `may_be_last`, the line stands where a triangle has its last variable."""
        name, key = line.heading.name, _key(line.heading.name)
        self._seen[key] = name
        if not line.numbers:
            return "ignored"
        if key in self._given:
            return self._given[key]
        if key == _key(self._spec.target or ""):
            return "variable"
        if RELIABILITY.spell(name):
            return "reliabilities"
        if GROUP_DIFFERENCE.spell(name) and line.heading.is_statistic:
            return "group-differences"
        if line.heading.is_statistic or not (possible := _possible(line)):
            return "ignored"
        # The question about the target comes first, since its answer may settle this one.
        is_likely_target = may_be_last and self._spec.target is None
        if "variable" in possible and (key in self._variables or is_likely_target):
            return "variable"
        ask(_question(line, side, possible))
        if self._spec.minority_share is not None and not self._spec.group_differences:
            return "group-differences"
        return "variable" if "variable" in possible and self._spec.target is None else "ignored"

    def check_all_found(self) -> None:
        for name in self._spec.beside:
            if _key(name) not in self._seen:
                found = listed(filter(None, self._seen.values()), 20) or "none"
                raise UserError(
                    f"beside names {name!r}, which is no row or column beside the matrix; "
                    f"it has {found}"
                )


def _key(name: str) -> str:
    return re.sub(r"[\s_,=]", "", fold(name))


def _possible(line: Line) -> list[str]:
    """The meanings that its numbers allow."""
    if not 0 < max(map(abs, line.numbers)) <= LARGEST_D:
        return []
    if not line.could_be_correlations:
        return ["group-differences"]
    if min(line.numbers) <= 0:
        return ["group-differences", "variable"]
    return ["group-differences", "reliabilities", "variable"]


def _question(line: Line, side: str, possible: list[str]) -> Question:
    name = line.heading.name
    key = re.sub(r"[,=]", " ", name)  # these would split a flag's value
    answers = [Answer(_MEANINGS[each], {"beside": {key: each}}) for each in [*possible, "ignored"]]
    if "variable" in possible:
        answers.insert(-2, Answer("Validities: correlations with the criterion", {"target": name}))
    other = "row" if side == "column" else "column"
    shown = listed([f"{number:g}" for number in line.numbers], 4)
    text = f"The {side} {name!r} ({shown}) matches no {other} of the matrix. What does it hold?"
    return Question(name, text, answers)


def stray_columns(columns: dict[int, Line], labels: list[Heading]) -> list[int]:
    """The places of those columns with numbers that are no row's, by heading or by shape."""
    if not any(labels):
        return []
    order = list(columns.values())
    rows = {
        place: row
        for place, column in enumerate(order)
        for row, label in enumerate(labels)
        if column.heading.means(label)
    }
    doubted = [
        place
        for place, column in enumerate(order)
        if place not in rows and column.numbers and not _is_counted(column.heading, len(labels))
    ]
    if rows:
        doubted = [place for place in doubted if not _fits(order, place, rows)]
    elif any(_is_counted(column.heading, len(labels)) for column in order):
        doubted = [place for place in doubted if order[place].heading]
    else:
        doubted = [place for place in _beyond_a_triangle(order) if order[place].heading]
    places = list(columns)
    return [places[place] for place in doubted]


def stray_rows(body: list[Line], columns: Iterable[Line]) -> list[int]:
    """The places of named rows beyond those for which there are columns."""
    order = list(columns)
    pairs = [
        (row, place)
        for row, line in enumerate(body)
        for place, column in enumerate(order)
        if line.heading.means(column.heading)
    ]
    counted = [place for place, each in enumerate(order) if each.heading.number is not None]
    if not pairs and counted and order[counted[0]].heading.number == 1:
        # The header counts rows that have only names.
        pairs = [
            (row, place) for row, place in enumerate(counted[: len(body)]) if body[row].heading
        ]
    if not pairs:
        return []
    (top, left), (bottom, right) = pairs[0], pairs[-1]
    doubted = list(range(bottom + len(order) - right, len(body)))
    # The first row of an upper triangle needs no column.
    if any("lower" in _halves(order[place], row) for row, place in pairs):
        doubted = [*range(top - left), *doubted]
    return [row for row in doubted if body[row].numbers and body[row].heading.number is None]


def _is_counted(heading: Heading, rows: int) -> bool:
    return heading.number is not None and (not heading.name or heading.number <= rows + 1)


def _halves(column: Line, own_row: int) -> set[str]:
    filled = [row for row, cell in enumerate(column.cells) if entry_in(cell)]
    return {"upper" if row < own_row else "lower" for row in filled if row != own_row}


def _fits(columns: list[Line], place: int, rows: dict[int, int]) -> bool:
    """Whether it is a row's column under another name: in that row's place, and of its shape."""
    nearest = min(rows, key=lambda each: abs(each - place))
    row = rows[nearest] + place - nearest
    if row in rows.values() or not 0 <= row < len(columns[place].cells):
        return False
    halves = {half for each, own in rows.items() for half in _halves(columns[each], own)}
    # A first column has no upper half to show, and a last one no lower.
    if list(rows.values()) == [0] and entry_in(columns[place].cells[0]):
        mirror = entry_in(columns[nearest].cells[row])
        return mirror in (None, entry_in(columns[place].cells[0]))
    if list(rows.values()) == [len(columns[place].cells) - 1]:
        return True
    return _halves(columns[place], row) <= halves


def _beyond_a_triangle(columns: list[Line]) -> list[int]:
    """Where headings match nothing: a lower triangle's top row has one cell, and then none."""
    top = [entry_in(column.cells[0]) is not None for column in columns]
    if all(top) or (not top[0] and top[1:2] == [True] and all(top[1:])):
        return []
    gap = top.index(False)
    return [*range(gap - 1), *(place for place in range(gap, len(top)) if top[place])]
