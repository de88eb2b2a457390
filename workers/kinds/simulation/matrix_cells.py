"""The cells of a correlation table, from text or a workbook, and the number that each holds."""

import csv
import re
import zipfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from ....shared.errors import Answer, Question, UserError, did_you_mean
from ....shared.questions import ask
from ....shared.specs.reading import ReadOptions
from ....shared.table.delimited import choose_encoding
from ....shared.table.labels import NameIndex, means_no_number, number_text, tidy
from ....shared.table.workbook import check_archive

MAX_BYTES = 20 << 20
MAX_CELLS = 250_000

_WORKBOOKS = (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")
_SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_NUMBER = re.compile(
    r"(?P<open>[(\[])?(?P<sign>[-+−–—‐‑‒] ?)?(?P<digits>(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)"
    r"(?(open)[)\]])"
    r"(?: ?(?:[*∗⁎†‡+]+|\(\*+\)|n\.?s\.?))*"  # marks of significance
    r"(?:(?<=\d\d)[a-d]|[ᵃᵇᶜᵈ])?"  # of a note; `2. A` is a numbered name
    r"(?: ?[(\[][-−–\d.,; =<pn]+[)\]])?",  # an interval, a count or a p-value
    re.IGNORECASE,
)
_RULE = re.compile(r"[-–—−_:=]+")

Rows = list[list[str]]


@dataclass(frozen=True)
class StatedNumber:
    value: float
    is_bracketed: bool


def entry_in(cell: str) -> StatedNumber | None:
    """Reads `.35`, `−0,35**` and `(.85)`. Anything else is None."""
    found = _NUMBER.fullmatch(cell)
    if found is None:
        return None
    size = float(found["digits"].replace(",", "."))
    is_negative = (found["sign"] or "+").strip() != "+"
    return StatedNumber(-size if is_negative else size, found["open"] is not None)


def is_placeholder(cell: str) -> bool:
    """Blank, a dash, or another mark for no number."""
    return means_no_number(cell) or _RULE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return not is_placeholder(cell) and entry_in(cell) is None


def rows_of_file(path: Path, options: ReadOptions) -> Rows:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(
            f"it is over {MAX_BYTES >> 20} MiB; give a table of people as the main table"
        )
    content = path.read_bytes()
    if content.startswith(_WORKBOOKS):
        return _rows_of_workbook(path, options.sheet)
    try:
        text = content.decode(choose_encoding(path, options.encoding))
    except UnicodeError:
        raise UserError("it is neither a workbook nor text in one encoding") from None
    return rows_of_text(text, options.separator)


def rows_of_text(text: str, separator: str | None = None) -> Rows:
    """Split by whatever leaves the most cells that could be correlations."""
    lines = [line for line in text.splitlines() if line.strip()]
    if len(re.findall(r"\d+\.?\d*", text)) > MAX_CELLS:
        raise UserError(
            f"it has over {MAX_CELLS:,} cells; give a table of people as the main table"
        )
    try:
        splits = [_split(lines, name) for name in ([separator] if separator else _SEPARATORS)]
    except csv.Error:
        raise UserError("it is neither a workbook nor a table in text") from None
    return max(splits, key=_fit)


def _fit(rows: Rows) -> tuple[int, int]:
    """Whole numbers count only where there is no fraction, since names may hold them too."""
    split = [row for row in rows if len(row) > 1]
    if fractions := _fractions(split):
        return fractions, 0
    return 0, sum(entry_in(cell) is not None for row in split for cell in row)


def _split(lines: list[str], separator: str) -> Rows:
    if separator == "space":
        lines = [re.sub(r"\s+(?=[*†])", "", tidy(line)) for line in _unwrapped(lines)]
    reader = csv.reader(lines, delimiter=_SEPARATORS[separator], skipinitialspace=True)
    rows = [[tidy(cell) for cell in row] for row in reader]
    if separator != "space":
        return rows
    # A name may have spaces. It ends where a line's numbers begin; the header has no fractions.
    first = next((place for place, row in enumerate(rows) if _fractions([row])), 0)
    body = [_with_whole_name(row) for row in rows[first:]]
    return [_above_the_body(row, body) for row in rows[:first]] + body


def _unwrapped(lines: list[str]) -> list[str]:
    """R and pandas print a wide matrix in blocks of columns, each under an indented header."""
    words = [line.rstrip("\\ ").split() for line in lines]
    heads = [i for i, line in enumerate(lines) if line[0].isspace() and not _fractions([words[i]])]
    if len(heads) < 2:
        return lines
    header: list[str] = []
    rows: dict[str, list[str]] = {}
    for start, end in pairwise([*heads, len(lines)]):
        body = [_with_whole_name(row) for row in words[start + 1 : end]]
        block = {row[0]: row[1:] for row in body if len(row) > 1}
        if not block or len(block) < sum(len(row) > 1 for row in body):
            return lines
        if rows and not block.keys() <= rows.keys():
            return lines
        header += words[start]
        for name, cells in block.items():
            rows.setdefault(name, []).extend(cells)
    return [" ".join(header), *(" ".join([name, *cells]) for name, cells in rows.items())]


def _above_the_body(row: list[str], body: Rows) -> list[str]:
    """A header stays in cells. A title or the first variable's name becomes one."""
    if not row or (len(row) > 1 and row[0].strip("().") == "1" and is_word(row[1])):
        return _with_whole_name(row)
    names = [line[0] for line in body if line and is_word(line[0])]
    marks = [cell for cell in row if not is_word(cell)]
    if marks == row[-1:] and (marks == ["1"] or is_placeholder(row[-1])):
        return _with_whole_name(row)
    is_header = not is_word(row[-1]) or any(name.endswith(row[-1]) for name in names)
    if is_header or not (marks or any(line[0] in names for line in body[:1])):
        return row
    return [" ".join(row)]


def _with_whole_name(row: list[str]) -> list[str]:
    end = max((place + 1 for place, cell in enumerate(row) if is_word(cell)), default=0)
    return [" ".join(row[:end]), *row[end:]] if end else row


def _fractions(rows: Rows) -> int:
    cells = [cell for row in rows for cell in row if re.search(r"[.,]\d", cell)]
    return sum(abs(entry.value) <= 1 for entry in map(entry_in, cells) if entry)


def _rows_of_workbook(path: Path, sheet: str | None) -> Rows:
    try:
        if zipfile.is_zipfile(path):
            check_archive(path)
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
            names = workbook.sheet_names
            if sheet is not None:
                if (found := NameIndex(names).find(sheet)) is None:
                    raise UserError(f"it has no sheet {sheet!r}{did_you_mean(sheet, names)}")
                names = [found]
            sheets = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(f"it is a damaged workbook, or one with a password: {error}") from None
    tables = {
        name: [[_text(value) for value in row] for row in each.to_python()]
        for name, each in sheets.items()
        if each.height * each.width <= MAX_CELLS
    }
    choices = [name for name, rows in tables.items() if _fractions(rows)]
    if not choices:
        raise UserError("it has no sheet of correlations")
    if len(choices) > 1:
        answers = [Answer(name, {"sheet": name}) for name in choices]
        ask(Question("sheet", "Several sheets have numbers. Which has the matrix?", answers))
    return tables[choices[0]]


def _text(value: object) -> str:
    return number_text(value) if isinstance(value, float) else tidy(str(value))
