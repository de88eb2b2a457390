"""The xlsx format (ECMA-376), written from Arrow columns.

Libraries take a Python call for each cell, and a forecast has millions. Here Arrow makes the XML of
a batch of rows at once. Nothing comes from the clock, so the same sheets give the same bytes.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from xml.sax.saxutils import quoteattr

import numpy as np
import pyarrow as pa
from isal import isal_zlib

from ...shared.table.serials import pc
from ...shared.table.writing import end_to_end, number_texts

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_576, 16_384, 32_767
_BATCH_CELLS, _BATCH_TEXTS = 200_000, 5000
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
    """Numbers, booleans, or texts as codes into `labels`. A null is an empty cell."""

    values: pa.Array
    style: CellStyle
    labels: pa.Array | None = None


@dataclass(frozen=True)
class Worksheet:
    name: str
    widths: Sequence[float]  # in characters
    parts: Iterable[Sequence[SheetColumn]]  # runs of rows, from the top down
    frozen: tuple[int, int] = (0, 0)  # rows and columns; a sheet with a frozen row has a filter
    heights: Sequence[float] = ()  # of every row, in points, if any has wrapped text


def write_xlsx(sheets: Sequence[Worksheet]) -> bytes:
    buffer, book, names = io.BytesIO(), _Book(), [sheet.name for sheet in sheets]
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:

        def add(path: str, pieces: Iterable[str | pa.Buffer]) -> None:
            with zipped.open(path, "w") as file:  # dated 1980
                # Three times as quick as zlib, but zipfile has no option for it.
                vars(file)["_compressor"] = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS)
                file.write(_HEAD.encode())
                for piece in pieces:
                    file.write(piece.encode() if isinstance(piece, str) else piece)

        parts = [(f"worksheets/sheet{n}.xml", "worksheet") for n in range(1, len(names) + 1)]
        shared = [("styles.xml", "styles"), ("sharedStrings.xml", "sharedStrings")]
        add("[Content_Types].xml", _content_types([*parts, *shared]))
        add("_rels/.rels", _relationships([("xl/workbook.xml", "officeDocument")]))
        add("xl/workbook.xml", _workbook(names))
        add("xl/_rels/workbook.xml.rels", _relationships([*parts, *shared]))
        for (path, _), sheet in zip(parts, sheets, strict=True):
            add(f"xl/{path}", book.sheet(sheet))
        add("xl/styles.xml", book.styles())
        add("xl/sharedStrings.xml", book.strings())
    return buffer.getvalue()


class _Book:
    """The texts and styles that sheets share, each with its number."""

    def __init__(self) -> None:
        self._texts: list[pa.Array] = []
        self._text_count = 0
        self._styles = {CellStyle("General"): 0}

    def sheet(self, sheet: Worksheet) -> Iterator[str | pa.Buffer]:
        parts = list(sheet.parts)
        count = max(sum(len(part[0].values) for part in parts), 1)
        whole = f"A1:{_letters(len(sheet.widths) - 1)}{count}"
        yield f'<worksheet {_MAIN}><sheetPr><pageSetUpPr fitToPage="1"/></sheetPr>'
        yield f'<dimension ref="{whole}"/><sheetViews>{_view(*sheet.frozen)}</sheetViews><cols>'
        for number, width in enumerate(sheet.widths, 1):
            yield f'<col min="{number}" max="{number}" width="{width:g}" customWidth="1"/>'
        yield "</cols><sheetData>"
        first = 1
        for part in parts:
            yield from self._rows(part, first, sheet.heights)
            first += len(part[0].values)
        yield "</sheetData>"
        if sheet.frozen[0]:
            yield f'<autoFilter ref="{whole}"/>'
        yield '<pageSetup orientation="landscape" fitToHeight="0"/><ignoredErrors>'
        yield f'<ignoredError sqref="{whole}" numberStoredAsText="1"/></ignoredErrors></worksheet>'

    def _rows(
        self, columns: Sequence[SheetColumn], first: int, heights: Sequence[float]
    ) -> Iterator[pa.Buffer]:
        """A cell without an address follows the one before it, so an empty one is written too."""
        stored = [self._stored(column) for column in columns]
        count, size = len(columns[0].values), max(_BATCH_CELLS // len(columns), 1)
        for start in range(0, count, size):
            numbers = np.arange(first + start, first + min(start + size, count))
            pieces = ['<row r="', pa.array(numbers).cast(pa.string())]
            if heights:
                own = pa.array(np.asarray(heights)[numbers - 1])
                pieces += ['" customHeight="1" ht="', own.cast(pa.string())]
            pieces.append('">')
            for opening, values in stored:
                pieces += self._cells(opening, values.slice(start, size))
            yield end_to_end(pc.binary_join_element_wise(*_merged([*pieces, "</row>"]), ""))

    def _cells(self, opening: str, values: pa.Array) -> list[str | pa.Array]:
        """Pieces that join up to a cell in each row."""
        texts = number_texts(values)
        is_finite = pc.is_finite(values)
        if pc.all(is_finite, skip_nulls=False).as_py():
            return [opening, texts, "</v></c>"]
        cells = pc.binary_join_element_wise(opening, texts, "</v></c>", "")
        # No cell can hold infinity as a number.
        words = pc.binary_join_element_wise('<c t="str"><v>', texts, "</v></c>", "")
        return [pc.if_else(is_finite, cells, words).fill_null("<c/>")]

    def _stored(self, column: SheetColumn) -> tuple[str, pa.Array]:
        """How each cell opens, and the numbers that follow."""
        style = self._styles.setdefault(column.style, len(self._styles))
        if column.labels is not None:
            numbers = pc.add(column.values, self._text_count)
            self._texts.append(column.labels)
            self._text_count += len(column.labels)
            return f'<c s="{style}" t="s"><v>', numbers
        if pa.types.is_boolean(column.values.type):
            return f'<c s="{style}" t="b"><v>', column.values.cast(pa.int8())
        return f'<c s="{style}"><v>', column.values

    def strings(self) -> Iterator[str | pa.Buffer]:
        yield f'<sst {_MAIN} uniqueCount="{self._text_count}">'
        opening, closing = '<si><t xml:space="preserve">', "</t></si>"
        whole = pa.table({"text": pa.chunked_array(self._texts)}).combine_chunks()
        for batch in whole.to_batches(_BATCH_TEXTS):
            texts = _cell_texts(batch["text"])
            yield end_to_end(pc.binary_join_element_wise(opening, texts, closing, ""))
        yield "</sst>"

    def styles(self) -> Iterator[str]:
        own = dict.fromkeys(s.format for s in self._styles if s.format not in ("General", "@"))
        numbers = {code: number for number, code in enumerate(own, _FIRST_OWN_FORMAT)}
        formats = [
            f'<numFmt numFmtId="{n}" formatCode={quoteattr(c)}/>' for c, n in numbers.items()
        ]
        numbers |= {"General": 0, "@": 49}
        fonts, cells = [], []
        for place, style in enumerate(self._styles):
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
