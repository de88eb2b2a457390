"""The xlsx format (ECMA-376), written from Arrow columns.

Libraries take a Python call for each cell, and a forecast has millions. Here Arrow makes the XML of
a batch of rows at once. Nothing comes from the clock, so the same sheets give the same bytes.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pyarrow as pa

from ...shared.table.serials import pc
from ...shared.table.writing import end_to_end, number_texts
from .zipping import ZipMember, ZipPiece, deflated, write_zip

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_576, 16_384, 32_767
_BATCH_CELLS = 200_000
_CUT = "… [cut: too long for a cell]"
# What XML cannot hold or would alter, and text that would be read as the escape for such.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_MAY_BE_UNSAFE = r"[\x00-\x08\x0b-\x1f\x{fffe}\x{ffff}]|_x"  # Arrow cannot look ahead.
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}

_HEAD = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPES = "application/vnd.openxmlformats-"
_FIRST_OWN_FORMAT = 164
_TEXT_OPENING = '<c s="{}" t="inlineStr"><is><t xml:space="preserve">'
_TEXT_CLOSING = "</t></is></c>"


@dataclass(frozen=True)
class CellStyle:
    format: str = "@"  # text, which stays so even when its cell is edited
    size: int = 11
    is_bold: bool = False
    is_shaded: bool = False
    wraps: bool = False
    is_right: bool = False  # aligned to the right, clear of a filter's button


@dataclass(frozen=True)
class SheetColumn:
    """Numbers, booleans or texts. A null or an empty text is an empty cell."""

    values: pa.Array
    style: int  # its place among the workbook's


@dataclass(frozen=True)
class Worksheet:
    name: str
    widths: list[float]  # in characters
    rows: int
    pieces: list[ZipPiece]  # from `write_rows`, from the top down
    frozen: tuple[int, int] = (0, 0)  # rows and columns; a sheet with a frozen row has a filter


def write_xlsx(
    sheets: Sequence[Worksheet], styles: Sequence[CellStyle]
) -> list[bytes | memoryview]:
    """The first style is that of empty cells."""
    paths = [f"worksheets/sheet{number}.xml" for number in range(1, len(sheets) + 1)]
    parts = [*((path, "worksheet") for path in paths), ("styles.xml", "styles")]
    texts = {
        "[Content_Types].xml": _content_types(parts),
        "_rels/.rels": _relationships([("xl/workbook.xml", "officeDocument")]),
        "xl/workbook.xml": _workbook([sheet.name for sheet in sheets]),
        "xl/_rels/workbook.xml.rels": _relationships(parts),
        "xl/styles.xml": _styles(styles),
    }
    files = {path: [deflated([_HEAD + "".join(text)])] for path, text in texts.items()}
    files |= {f"xl/{path}": _sheet(sheet) for path, sheet in zip(paths, sheets, strict=True)}
    return write_zip([ZipMember(path, pieces, is_deflated=True) for path, pieces in files.items()])


def _sheet(sheet: Worksheet) -> list[ZipPiece]:
    whole = f"A1:{_letters(len(sheet.widths) - 1)}{max(sheet.rows, 1)}"
    columns = "".join(
        f'<col min="{number}" max="{number}" width="{width:g}" customWidth="1"/>'
        for number, width in enumerate(sheet.widths, 1)
    )
    opening = (
        f'{_HEAD}<worksheet {_MAIN}><sheetPr><pageSetUpPr fitToPage="1"/></sheetPr>'
        f'<dimension ref="{whole}"/><sheetViews>{_view(*sheet.frozen)}</sheetViews>'
        f"<cols>{columns}</cols><sheetData>"
    )
    filtered = f'<autoFilter ref="{whole}"/>' if sheet.frozen[0] else ""
    closing = (
        f'</sheetData>{filtered}<pageSetup orientation="landscape" fitToHeight="0"/><ignoredErrors>'
        f'<ignoredError sqref="{whole}" numberStoredAsText="1"/></ignoredErrors></worksheet>'
    )
    return [deflated([opening]), *sheet.pieces, deflated([closing])]


def write_rows(columns: Sequence[SheetColumn], first: int) -> ZipPiece:
    """Rows from the number `first` on. Each cell holds its own text, so a piece needs no other."""
    return deflated(_batches(columns, first))


def write_line(
    texts: Sequence[tuple[str, int]], number: int, height: float | None = None
) -> ZipPiece:
    """One row of texts, each with its style. The height is in points."""
    cells = [
        f"{_TEXT_OPENING.format(style)}{escape(_cell_text(text))}{_TEXT_CLOSING}"
        if text
        else "<c/>"
        for text, style in texts
    ]
    tall = f' customHeight="1" ht="{height:g}"' if height else ""
    return deflated([f'<row r="{number}"{tall}>{"".join(cells)}</row>'])


def _batches(columns: Sequence[SheetColumn], first: int) -> Iterator[pa.Buffer]:
    """A cell without an address follows the one before it, so an empty one is written too."""
    count, size = len(columns[0].values), max(_BATCH_CELLS // len(columns), 1)
    for start in range(0, count, size):
        numbers = np.arange(first + start, first + min(start + size, count))
        pieces = ['<row r="', pa.array(numbers).cast(pa.string()), '">']
        for column in columns:
            values = column.values.slice(start, size)
            cells = _text_cells if values.type == pa.string() else _number_cells
            pieces += cells(values, column.style)
        yield end_to_end(pc.binary_join_element_wise(*_merged([*pieces, "</row>"]), ""))


def _number_cells(values: pa.Array, style: int) -> list[str | pa.Array]:
    """Pieces that join up to a cell in each row."""
    opening = f'<c s="{style}"><v>'
    if pa.types.is_boolean(values.type):
        opening, values = f'<c s="{style}" t="b"><v>', values.cast(pa.int8())
    texts, is_finite = number_texts(values), pc.is_finite(values)
    if pc.all(is_finite, skip_nulls=False).as_py():
        return [opening, texts, "</v></c>"]
    cells = pc.binary_join_element_wise(opening, texts, "</v></c>", "")
    # No cell can hold infinity as a number.
    words = pc.binary_join_element_wise('<c t="str"><v>', texts, "</v></c>", "")
    return [pc.if_else(is_finite, cells, words).fill_null("<c/>")]


def _text_cells(texts: pa.Array, style: int) -> list[str | pa.Array]:
    texts = texts.fill_null("")
    pieces = [_TEXT_OPENING.format(style), _cell_texts(texts), _TEXT_CLOSING]
    is_filled = pc.not_equal(pc.binary_length(texts), 0)
    if pc.all(is_filled).as_py():
        return pieces
    return [pc.if_else(is_filled, pc.binary_join_element_wise(*pieces, ""), "<c/>")]


def _styles(styles: Sequence[CellStyle]) -> Iterator[str]:
    own = dict.fromkeys(s.format for s in styles if s.format not in ("General", "@"))
    numbers = {code: number for number, code in enumerate(own, _FIRST_OWN_FORMAT)}
    formats = [f'<numFmt numFmtId="{n}" formatCode={quoteattr(c)}/>' for c, n in numbers.items()]
    numbers |= {"General": 0, "@": 49}
    fonts, cells = [], []
    for place, style in enumerate(styles):
        bold = "<b/>" if style.is_bold else ""
        side = 'horizontal="right" indent="2" ' if style.is_right else ""
        fonts.append(f'<font>{bold}<sz val="{style.size}"/><name val="Calibri"/></font>')
        cells.append(
            f'<xf numFmtId="{numbers[style.format]}" fontId="{place}" '
            f'fillId="{2 if style.is_shaded else 0}" borderId="0" xfId="0" '
            'applyNumberFormat="1" applyFont="1" applyFill="1" applyAlignment="1">'
            f'<alignment {side}vertical="top" wrapText="{style.wraps:d}"/></xf>'
        )
    fills = [
        '<fill><patternFill patternType="none"/></fill>',
        '<fill><patternFill patternType="gray125"/></fill>',  # the format reserves these two
        '<fill><patternFill patternType="solid"><fgColor rgb="FFE4ECF6"/></patternFill></fill>',
    ]
    lists = {
        "numFmts": formats,
        "fonts": fonts,
        "fills": fills,
        "borders": ["<border/>"],
        "cellStyleXfs": ['<xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>'],
        "cellXfs": cells,
        "cellStyles": ['<cellStyle name="Normal" xfId="0" builtinId="0"/>'],
    }
    yield f"<styleSheet {_MAIN}>"
    for tag, items in lists.items():
        if items:
            yield f'<{tag} count="{len(items)}">{"".join(items)}</{tag}>'
    yield "</styleSheet>"


def _merged(pieces: list[str | pa.Array]) -> list[str | pa.Array]:
    """With each run of texts as one, since a join takes its time by the piece."""
    merged = pieces[:1]
    for piece in pieces[1:]:
        if isinstance(piece, str) and isinstance(merged[-1], str):
            merged[-1] += piece
        else:
            merged.append(piece)
    return merged


def _cell_texts(texts: pa.Array) -> pa.Array:
    """All at once where none is long or unsafe, as is usual."""
    is_long = pc.max(pc.binary_length(texts)).as_py() > MOST_CHARACTERS
    if is_long or pc.any(pc.match_substring_regex(texts, _MAY_BE_UNSAFE)).as_py():
        texts = pa.array(map(_cell_text, texts.to_pylist()), pa.string())
    whole = bytes(end_to_end(texts))
    for character, entity in _ENTITIES.items():
        if character.encode() in whole:
            texts = pc.replace_substring(texts, character, entity)
    return texts


def _cell_text(text: str) -> str:
    # The limit counts UTF-16 units, of which a character may have two.
    if 2 * len(text) > MOST_CHARACTERS:
        units = text.encode("utf-16-le")
        if len(units) > 2 * MOST_CHARACTERS:
            text = units[: 2 * (MOST_CHARACTERS - len(_CUT))].decode("utf-16-le", "ignore") + _CUT
    return _UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _letters(column: int) -> str:
    """0 is A, and 26 is AA."""
    higher, last = divmod(column, 26)
    return (_letters(higher - 1) if higher else "") + chr(ord("A") + last)


def _view(rows: int, columns: int) -> str:
    if not rows:
        return '<sheetView showGridLines="0" workbookViewId="0"/>'
    across, pane = (f'xSplit="{columns}" ', "bottomRight") if columns else ("", "bottomLeft")
    return (
        f'<sheetView workbookViewId="0"><pane {across}ySplit="{rows}" '
        f'topLeftCell="{_letters(columns)}{rows + 1}" activePane="{pane}" state="frozen"/>'
        "</sheetView>"
    )


def _workbook(names: list[str]) -> Iterator[str]:
    yield f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><bookViews><workbookView/></bookViews><sheets>'
    for number, name in enumerate(names, 1):
        yield f'<sheet name={quoteattr(name)} sheetId="{number}" r:id="rId{number}"/>'
    yield "</sheets></workbook>"


def _relationships(parts: list[tuple[str, str]]) -> Iterator[str]:
    yield f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
    for number, (path, kind) in enumerate(parts, 1):
        yield f'<Relationship Id="rId{number}" Type="{_RELATIONS}/{kind}" Target="{path}"/>'
    yield "</Relationships>"


def _content_types(parts: list[tuple[str, str]]) -> Iterator[str]:
    yield f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
    yield f'<Default Extension="rels" ContentType="{_TYPES}package.relationships+xml"/>'
    yield '<Default Extension="xml" ContentType="application/xml"/>'
    for path, kind in [("workbook.xml", "sheet.main"), *parts]:
        content = f"{_TYPES}officedocument.spreadsheetml.{kind}+xml"
        yield f'<Override PartName="/xl/{path}" ContentType="{content}"/>'
    yield "</Types>"
