"""From a table's cells to the matrix that it states: names, triangles and what stands beside."""

from dataclasses import dataclass, replace

import numpy as np

from ....shared.errors import UserError
from ....shared.specs.simulation import SimulationSpec
from ....shared.table import fold
from ...report.wording import listed
from .matrix_cells import Rows, entry_in, is_placeholder, is_word
from .matrix_headings import ROUNDING, Heading, Line, cell_at, header_and_rows
from .matrix_strays import StrayMeanings, stray_columns, stray_rows

_LEAST_RELIABILITY = 0.5  # for the edge of a triangle to be its diagonal, where nothing else tells


@dataclass(frozen=True)
class StatedMatrix:
    names: list[str]
    numbers: list[int]  # as the table counts its variables, else from 1
    values: np.ndarray  # NaN where nothing is stated, and on the diagonal
    reliabilities: dict[str, float]
    differences: dict[str, float]
    skipped: list[str]  # headings of rows and columns that are no variable


def read_layout(rows: Rows, spec: SimulationSpec) -> StatedMatrix:
    header, body = header_and_rows(rows)
    body, rows_beside = _variable_rows(body, header)
    body, meanings = _right_aligned(body, header), StrayMeanings(spec)
    columns, _ = _variable_columns(body, header)
    for place in reversed(stray_rows(body, columns.values())):
        row = _within(body[place], columns)
        if meanings.of(row, "row", may_be_last=place > 0) != "variable":
            rows_beside.append(body.pop(place))
    columns, columns_beside = _variable_columns(body, header)
    if not columns and not columns_beside:
        raise UserError("it has no columns of correlations")
    labels, header = [row.heading for row in body], [each.heading for each in columns.values()]
    grid = [[column.cells[row] for column in columns.values()] for row in range(len(body))]
    row_places, column_places = _places(labels, header, grid)
    names, numbers = _names(
        [*zip(row_places, labels, strict=True), *zip(column_places, header, strict=True)]
    )
    values, reliabilities = _values(grid, row_places, column_places, names)

    matrix = StatedMatrix(names, numbers, values, reliabilities, {}, [])
    is_numbered = any(each.number is not None for each in (*labels, *header))
    beside = [(line, "column", row_places, place) for place, line in columns_beside.items()]
    beside += [(_within(line, columns), "row", column_places, None) for line in rows_beside]
    for line, side, places, column in beside:
        entries = zip(places, map(entry_in, line.cells), strict=True)
        stated = {names[place]: entry.value for place, entry in entries if entry}
        meaning = meanings.of(line, side)
        if meaning == "reliabilities":
            matrix.reliabilities.update(stated)
        elif meaning == "group-differences":
            matrix.differences.update(stated)
        elif meaning == "variable":
            is_first = not is_numbered and column is not None and column < min(columns, default=1)
            matrix = _with_variable(matrix, line, stated, is_first=is_first)
        elif stated:
            matrix.skipped.append(line.heading.name)
    meanings.check_all_found()
    return matrix


def _within(row: Line, columns: dict[int, Line]) -> Line:
    return Line(row.heading, [cell_at(row.cells, place) for place in columns])


def _with_variable(
    matrix: StatedMatrix, line: Line, stated: dict[str, float], *, is_first: bool
) -> StatedMatrix:
    """One whose correlations are all in one line, as a criterion's validities may be."""
    name = line.heading.name
    if not line.could_be_correlations:
        raise UserError(f"{name!r} has numbers beyond -1 to 1, so they are no correlations")
    if fold(name) in map(fold, matrix.names):
        raise UserError(f"two of its variables are called {name!r}; rename one")
    place = 0 if is_first else len(matrix.names)
    names = [*matrix.names[:place], name, *matrix.names[place:]]
    values = np.pad(matrix.values, (1, 0) if is_first else (0, 1), constant_values=np.nan)
    values[place] = values[:, place] = [stated.get(each, np.nan) for each in names]
    numbers = [*matrix.numbers, max(matrix.numbers) + 1]
    return replace(matrix, names=names, numbers=numbers, values=values)


def _variable_rows(body: list[Line], header: list[Heading]) -> tuple[list[Line], list[Line]]:
    """The rows of variables, and those of statistics. Notes and subheadings are dropped."""
    if not any(row.heading for row in body if row.numbers):
        return [row for row in body if not row.heading], []
    filled = [place for place, row in enumerate(body) if row.numbers and row.heading]
    filled = [place for place in filled if not body[place].heading.is_statistic] or filled
    is_matched = any(row.heading.is_among(header) for row in body)
    ends = [] if is_matched else _bare_ends(body, filled, header)
    is_numbered = all(body[place].heading.number is not None for place in filled[:2])
    variables, beside = [], []
    for place, row in enumerate(body):
        if not row.heading:  # a second line of a row, with p-values, counts or intervals
            continue
        if row.heading.is_among(header) or (is_numbered and row.heading.number is not None):
            variables.append(row)
        elif not row.numbers:
            if place in ends or (any(row.cells) and all(map(is_placeholder, row.cells))):
                variables.append(row)
        elif (
            is_numbered
            or (beside and len(variables) > 1)  # statistics come after the last variable
            or _is_row_beside(row, variables, is_matched=is_matched)
        ):
            beside.append(row)
        else:
            variables.append(row)
    return variables, beside


def _bare_ends(body: list[Line], filled: list[int], header: list[Heading]) -> list[int]:
    """A triangle with no diagonal has a variable with no numbers, just beyond its shortest row."""
    top, bottom = body[filled[0]], body[filled[-1]]
    if any(map(_is_diagonal, top.cells + bottom.cells)):
        return []
    if min(len(top.numbers), len(bottom.numbers)) <= sum(each.is_statistic for each in header):
        return []
    growth = len(bottom.numbers) - len(top.numbers)
    if len(filled) == 1:
        is_upper = Heading(number=2) in header[-1:] and Heading(number=1) not in header
        is_upper = is_upper or filled == [0] or not top.cells[0]
        return [filled[0] + 1 if is_upper else filled[0] - 1]
    if growth == 0:
        return []
    return [filled[0] - 1 if growth > 0 else filled[-1] + 1]


def _is_row_beside(row: Line, above: list[Line], *, is_matched: bool) -> bool:
    if row.heading.is_statistic:
        # A variable may be called N or S, but then it goes on with the triangle.
        return len(row.heading.name) > 1 or not _continues(row, above)
    return is_matched and len(above) > 1 and min(map(abs, row.numbers)) > 1


def _continues(row: Line, above: list[Line]) -> bool:
    if not row.could_be_correlations:
        return False
    if any(map(_is_diagonal, row.cells)) or not above:
        return True
    return abs(len(row.numbers) - len(above[-1].numbers)) == 1 and not any(
        map(_is_diagonal, above[-1].cells)
    )


def _is_diagonal(cell: str) -> bool:
    entry = entry_in(cell)
    if entry is None:
        return bool(cell) and is_placeholder(cell)
    return entry.is_bracketed or abs(entry.value - 1) < ROUNDING


def _right_aligned(body: list[Line], header: list[Heading]) -> list[Line]:
    """An upper triangle whose blanks were lost, as in text that spaces separate."""
    lengths = [len(row.cells) for row in body]
    if len(body) < 2 or any(np.diff(lengths) != -1) or not all(all(row.cells) for row in body):
        return body
    # Statistics keep their place at the left.
    kept = next((place for place, each in enumerate(header) if not each.is_statistic), 0)
    width = max(len(header), lengths[0])
    return [
        Line(row.heading, [*row.cells[:kept], *[""] * (width - length), *row.cells[kept:]])
        for row, length in zip(body, lengths, strict=True)
    ]


def _variable_columns(
    body: list[Line], header: list[Heading]
) -> tuple[dict[int, Line], dict[int, Line]]:
    """The columns of the rows' variables, and the others, by their place."""
    labels = [row.heading for row in body]
    width = max(len(header), *(len(row.cells) for row in body))
    header = [*header, *[Heading()] * (width - len(header))]
    first = next((place for place, each in enumerate(header) if each.means(labels[0])), 0)
    variables, beside = {}, {}
    for place, heading in enumerate(header):
        column = Line(heading, [cell_at(row.cells, place) for row in body])
        if heading.is_among(labels):
            variables[place] = column
        elif heading.is_statistic and not _is_a_variable(column, labels):
            beside[place] = column
        elif column.numbers or (
            place >= first
            and (heading or any(column.cells))
            and not any(map(is_word, column.cells))
        ):
            variables[place] = column
    for place in stray_columns(variables, labels):
        column = variables.pop(place)
        name = column.heading.written or column.heading.name or f"column {place + 2}"
        beside[place] = Line(Heading(name), column.cells)
    return variables, dict(sorted(beside.items()))


def _is_a_variable(column: Line, labels: list[Heading]) -> bool:
    """Where rows have no names, a column called N is a variable if it has a diagonal."""
    return not any(labels) and column.could_be_correlations and any(map(_is_diagonal, column.cells))


def _places(
    labels: list[Heading], header: list[Heading], grid: Rows
) -> tuple[list[int], list[int]]:
    """Which variable each row is, and each column."""
    rows, columns = len(labels), len(header)
    matches = [(i, j) for i in range(rows) for j in range(columns) if labels[i].means(header[j])]
    offsets = {column - row for row, column in matches}
    if len(offsets) > 1:
        if sorted(row for row, _ in matches) != list(range(rows)) or len(matches) != columns:
            raise UserError("its rows and columns do not name the same variables, once each")
        return list(range(rows)), [row for row, _ in sorted(matches, key=lambda pair: pair[1])]
    offset = offsets.pop() if offsets else _offset_by_shape(labels, header, grid)
    if abs(offset) > 1 or abs(rows - columns) > 1:
        extra = [each.name for each in header if each.name and not each.is_among(labels)]
        hint = f" (no row is called {listed(extra, 20)})" if extra and any(labels) else ""
        raise UserError(
            f"it has {rows} rows and {columns} columns of numbers, which is neither a square nor "
            f"a triangle; take out any row or column that is not a variable{hint}"
        )
    first_row, first_column = max(offset, 0), max(-offset, 0)
    return [first_row + each for each in range(rows)], [first_column + j for j in range(columns)]


def _offset_by_shape(labels: list[Heading], header: list[Heading], grid: Rows) -> int:
    """How far right of the grid's own diagonal the matrix's lies."""
    numbers = [each.number for each in (labels[0], *header[:1])]
    if 2 in numbers:  # the first variable has no row, or no column
        return 1 if numbers[0] == 2 else -1
    edge = [grid[place][place] for place in range(min(len(labels), len(header)))]
    if any(not cell or _is_diagonal(cell) for cell in edge):
        return 0
    filled = np.array([[entry_in(cell) is not None for cell in row] for row in grid])
    has_upper, has_lower = np.triu(filled, 1).any(), np.tril(filled, -1).any()
    if has_upper and has_lower:
        return 0
    if len(labels) != len(header):
        return -1 if len(labels) > len(header) else 1
    has_every_name = any(all(each.name for each in side) for side in (labels, header))
    if has_every_name and min(Line(Heading(), edge).numbers, default=0) >= _LEAST_RELIABILITY:
        return 0
    return -1 if has_upper else 1


def _names(headings: list[tuple[int, Heading]]) -> tuple[list[str], list[int]]:
    """Each variable's name and number: its row's, else its column's. A number can be the name."""
    named_rows = [each for _, each in headings if each.name]
    if sum(each.number is not None for each in named_rows) < len(named_rows) / 2:
        # Few have a number, so the 360 of `360 feedback` is part of a name.
        headings = [
            (place, Heading(each.written) if each.name and each.written else each)
            for place, each in headings
        ]
    places = range(max(place for place, _ in headings) + 1)
    named = {place: each.name for place, each in reversed(headings) if each.name}
    counted = {place: each.number for place, each in reversed(headings) if each.number is not None}
    numbers = [counted.get(place, place + 1) for place in places]
    names = [named.get(place, str(numbers[place])) for place in places]
    folded = [fold(name) for name in names]
    if twice := [name for name in names if folded.count(fold(name)) > 1]:
        raise UserError(f"two of its variables are called {twice[0]!r}; rename one")
    return names, numbers


def _values(
    grid: Rows, rows: list[int], columns: list[int], names: list[str]
) -> tuple[np.ndarray, dict[str, float]]:
    values, reliabilities = np.full((len(names), len(names)), np.nan), {}
    for row, cells in zip(rows, grid, strict=True):
        for column, cell in zip(columns, cells, strict=True):
            if is_placeholder(cell):
                continue
            entry = entry_in(cell)
            if entry is None or abs(entry.value) > 1 + ROUNDING:
                raise UserError(
                    f"it has {cell!r} for {names[row]} with {names[column]}, where a correlation "
                    "from -1 to 1 belongs; write .35, not 35, and give no covariances"
                )
            if row != column and entry.is_bracketed:
                raise UserError(
                    f"it has {cell!r} for {names[row]} with {names[column]}, but brackets mark a "
                    "reliability on the diagonal; write a negative number with a minus"
                )
            if row != column:
                values[row, column] = entry.value
            elif 0 < abs(entry.value) < 1 - ROUNDING:
                # A spreadsheet takes (.85) for a negative number.
                reliabilities[names[row]] = abs(entry.value)
    return values, reliabilities
